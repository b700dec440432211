"""Getting jobs done on the executor, within the time limit."""

import math
import time
from collections.abc import Sequence
from functools import partial

from ensemble_search.planning.candidates import Candidate, Candidates
from ensemble_search.planning.plan import Plan
from ensemble_search.progress import Notes, say
from ensemble_search.run.folder import Run
from ensemble_search.run.jobs import Job
from ensemble_search.run.records import FinishedSearch
from ensemble_search.training.agenda import Agenda
from ensemble_search.training.budget import TimeBudget
from ensemble_search.training.embedding import Embedder
from ensemble_search.training.executor import Executor
from ensemble_search.training.job_queue import Take, TrainingQueue, in_order
from ensemble_search.training.pretrained import Pretrained
from ensemble_search.training.prospects import Prospects
from ensemble_search.training.standings import Standings
from ensemble_search.training.tracker import JobTracker
from trainables.arrays import Floats
from trainables.catalog import AnyRecipe

# As shares of the time limit. Between them, the winner is chosen and written, and the test rows are scored.
_END_OF_TRAINING = 0.93
_END_OF_COMPARISONS = 0.98
_SECONDS_TO_WIND_DOWN = 3


class Runner:
    """Holds what changes while a search runs: the finished jobs, the time, and the notes. It plans no candidate.

    Its methods take the candidates `planned` so far, since no deadline holds until those make a model.
    """

    def __init__(self, plan: Plan, run: Run, pretrained: Pretrained, executor: Executor, started: float) -> None:
        self.plan, self.run, self.pretrained, self.executor = plan, run, pretrained, executor
        self.notes = Notes()
        self.lacks_an_encoder = False
        """Whether members were skipped because their encoder could not be fetched."""
        self.budget = TimeBudget(plan, executor, started, pretrained.sizes)
        self.tracker = JobTracker(run, plan.data, pretrained, self.notes)
        self.standings = Standings(plan, run, self.tracker, pretrained)
        self.prospects = partial(Prospects, plan, self.standings, self.budget)
        self.embedder = Embedder(plan.data.rows, run, pretrained, executor, self.budget)
        self._deadline = self.budget.deadline(_END_OF_TRAINING) - _SECONDS_TO_WIND_DOWN
        self._announced: set[str] = set()
        """The keys of the jobs that the user has been told of, as run or as skipped."""
        self._embedded: set[str] = set()

    def deadline_before_refits(self, planned: Candidates) -> float:
        """Give the deadline for work that does not keep room for the refits itself."""
        return self._deadline - self.budget.wall_seconds(self._refits_to_come(planned))

    def prepare(self, recipe: AnyRecipe, planned: Candidates, deadline: float) -> bool:
        """Fetch the recipe's encoder, and embed the rows with it. False if it is too late for that."""
        deadline = self._deadline_in_force(deadline, planned)
        if time.monotonic() > deadline and self.pretrained.must_fetch(recipe):
            return False
        self.pretrained.require(recipe)
        encoder = recipe.shared_encoder
        if encoder is None or encoder in self._embedded or not (recipe.reads_vectors or recipe.reads_token_vectors):
            return True
        tokens = any(each.reads_token_vectors and each.shared_encoder == encoder for each in self.plan.recipes)
        if self.embedder.share((encoder, "texts"), self.plan.data.embedded_texts, deadline, tokens=tokens):
            self._embedded.add(encoder)
        return encoder in self._embedded

    def train(self, candidates: Sequence[Candidate], planned: Candidates, *, optional: bool) -> list[Candidate]:
        """Train a round's candidates, the most useful first, and list those that the time limit leaves out.

        Winners' refits may go before them.
        """
        agenda = Agenda(
            candidates, planned, optional, self.standings, self.tracker, self.budget, self.prospects, self._deadline
        )
        if jobs := [job for batch in self._unfinished([each.jobs for each in candidates]) for job in batch]:
            refits = self._refits_to_come(planned)
            sure, possible = ([], [*jobs, *refits]) if optional else (jobs, refits)
            self._run(sure, agenda.take, planned, may_also_start=possible)
        return agenda.left_out()

    def run_in_order(self, batches: Sequence[Sequence[Job]], planned: Candidates) -> None:
        """Run each batch that can end in time. A batch is of use only when whole."""
        if waiting := self._unfinished(batches):
            take = in_order(waiting, self.budget, partial(self._deadline_in_force, self._deadline, planned))
            self._run([job for batch in waiting for job in batch], take, planned)

    def predict(self, finished: FinishedSearch, texts: Sequence[str]) -> dict[str, Floats] | None:
        """Give every member's logits for the texts, or None if the time limit leaves no room."""
        deadline = self.budget.deadline(_END_OF_COMPARISONS)
        if time.monotonic() > deadline:
            return None
        vectors = {}
        heads = [each.recipe for each in finished.members if each.recipe.reads_vectors]
        for encoder in dict.fromkeys(str(recipe.shared_encoder) for recipe in heads):
            if (embedded := self.embedder.embed(encoder, texts, deadline)) is None:
                return None
            vectors[encoder] = embedded
        saved = {each.entry.name: (each.recipe, self.run.member(each.shipped.key)) for each in finished.members}
        logits = dict(self.executor.predict(saved, texts, vectors, deadline))
        return {name: logits[name] for name in saved} if len(logits) == len(saved) else None

    def _unfinished(self, batches: Sequence[Sequence[Job]]) -> list[list[Job]]:
        """List the missing jobs of each batch that has not failed, and print how many an earlier search finished."""
        tracker = self.tracker
        new = {tracker.key(job): job for batch in batches for job in batch if tracker.key(job) not in self._announced}
        self._announced.update(new)
        if finished := len(new) - len(tracker.missing(list(new.values()))):
            say(f"Skipping {finished} finished trainings")
        return [missing for batch in batches if not tracker.has_failed(batch) and (missing := tracker.missing(batch))]

    def _run(self, jobs: list[Job], take: Take, planned: Candidates, may_also_start: Sequence[Job] = ()) -> None:
        possible = [*jobs, *may_also_start]
        deadline = partial(self._deadline_in_force, self._deadline, planned)
        queue = TrainingQueue(jobs, take, self.budget.slots(possible), self.tracker, self.budget, deadline)
        if queue.has_work():
            with queue.bar.shown():
                self.executor.run(queue, self.budget.memory(possible))
            self._announced.update(map(self.tracker.key, queue.started))

    def _refits_to_come(self, planned: Candidates) -> list[Job]:
        """List the refits that a time limit has to keep room for, and can."""
        if not self.budget.limit:
            return []
        refits = [each.refit for each in self.standings.likely_refits(planned)]
        return [job for job in refits if self.budget.expected(job) < self._deadline - time.monotonic()]

    def _deadline_in_force(self, deadline: float, planned: Candidates) -> float:
        """Give the deadline, or infinity as long as there is no model to return."""
        return deadline if math.isinf(deadline) or self.standings.has_model(planned) else math.inf
