"""Training the quick members again with guessed labels for the logs, and keeping them unless they got worse."""

import time
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ensemble_search.planning.candidates import Candidate, Candidates, with_replaced
from ensemble_search.run.jobs import Guessed, Guesses, Job
from ensemble_search.selection.intents.weights import MeanFitter
from ensemble_search.training.runner import Runner
from trainables.catalog import AnyRecipe
from trainables.encoders.hub import DEFAULT_ENCODERS
from trainables.objective import Metric

_TOLERATED_LOSS = 0.01
"""A smaller fall of the score on the select rows is mostly chance."""
_WITH_LOGS = ", with the logs"
_STUDENT, _DISTILLED = "small-finetuned", "small-distilled"
_MANY_ROWS, _LOGS_PER_ROW = 1500, 2
"""Distilling pays with three texts of the logs for each row, and not with one. See benchmarks/distilling.py."""
_MOST_DISTILLED = 3000
"""So many guesses bound the time of each of the student's trainings."""


class SelfTraining:
    """The teachers guess for themselves and for all that follow.

    They are the first members to finish and, with few rows and many logs, later the large encoder's heads. The
    small encoder's members then learn from those, which distils the large encoder into a model that does without it.
    """

    def __init__(self, runner: Runner) -> None:
        self._runner, self._plan = runner, runner.plan
        self._teachers: list[AnyRecipe] = []
        self._guessing: dict[tuple[int, ...], Job] = {}
        """By the folds that it holds out."""
        self._large_heads_teach = False
        self.was_cut_short = False
        """Whether the time ran out, or a training failed, before some student was ready."""

    def teach(self, finished: Sequence[Candidate], planned: Candidates) -> list[Candidate]:
        """Retrain the finished members with guessed labels for the logs. Give those that are to take their places.

        If the finished members become the teachers, the earlier ones are retrained too.
        """
        learners = [each for each in finished if each.recipe.learns_from_guesses]
        if not learners or not self._plan.data.logs:
            return []
        if self._would_teach_better(learners) and (students := self._hand_over(learners, planned)):
            return students
        self._teachers = self._teachers or [each.recipe for each in learners]
        return self._accepted_students(learners, planned, "--unlabelled")

    def distil(self, planned: Candidates) -> list[Candidate]:
        """Fine-tune the small encoder on the large encoder's guesses, if the plan has it and time is left."""
        runner, grid = self._runner, self._plan.grid
        recipe = next((each.recipes[_STUDENT] for each in self._plan.rounds if _STUDENT in each.recipes), None)
        if not self._large_heads_teach or not recipe or recipe.pretrained not in runner.pretrained.found:
            return []
        untaught = replace(grid.candidates(_DISTILLED, recipe, seeds=1)[0], name=_DISTILLED)
        student = self._student(untaught, most=_MOST_DISTILLED)
        jobs = [*student.folds, student.refit]  # it may ship without winning, so it is refitted now
        ends_at = time.monotonic() + runner.budget.wall_seconds(runner.tracker.missing(jobs))
        if ends_at < runner.deadline_before_refits(planned):
            runner.run_in_order([jobs], planned)
        if runner.tracker.missing(jobs):
            self.was_cut_short = True
            runner.notes.add(f"There is no {_DISTILLED}: the time ran out, or a training failed.")
            return []
        runner.notes.add(
            f"{_DISTILLED} is the small encoder, taught by the large one on the logs. "
            "`select --max-size-mb` writes the most accurate model that is small enough."
        )
        return [student]

    def _would_teach_better(self, learners: Sequence[Candidate]) -> bool:
        """Tell whether these bring the large encoder's kernel head, and there are few rows and many logs."""
        data = self._plan.data
        large = self._plan.config.encoders.large or DEFAULT_ENCODERS[data.language].large
        is_new = bool(self._teachers) and all(each.shared_encoder != large for each in self._teachers)
        has_large = any(each.recipe.shared_encoder == large and each.recipe.measures_closeness for each in learners)
        return is_new and has_large and len(data.rows.texts) < min(_MANY_ROWS, len(data.logs) / _LOGS_PER_ROW)

    def _hand_over(self, learners: Sequence[Candidate], planned: Candidates) -> list[Candidate]:
        """Let the learners teach every quick member. If that fails, the teachers stay as they were."""
        before = self._teachers, self._guessing
        self._teachers, self._guessing = [*self._teachers, *(each.recipe for each in learners)], {}
        quick = [each for each in self._runner.standings.complete(planned) if each.recipe.learns_from_guesses]
        students = self._accepted_students(quick, planned, "The large encoder's teaching")
        self._large_heads_teach = bool(students)
        if not students:
            self._teachers, self._guessing = before
        return students

    def _accepted_students(self, learners: Sequence[Candidate], planned: Candidates, topic: str) -> list[Candidate]:
        """Retrain the learners on the teachers' guesses, unless the ensemble gets worse. `topic` begins the note."""
        for job in (job for each in learners for job in each.jobs):
            self._guessing.setdefault(job.held_out, self._plan.grid.guessing_job(self._teachers, job.held_out))

        notes, names = self._runner.notes, ", ".join(each.name for each in learners)
        can_settle = self._plan.data.rows.objective.competing and any(each.shared_encoder for each in self._teachers)
        if not can_settle and not all(len(self._plan.data.split(job).watch) for job in self._guessing.values()):
            notes.add(f"{topic} was not used: there are too few labelled rows to tell a good guess by.")
            return []
        students = self._trained_students(learners, planned)
        if not students:
            self.was_cut_short = True
            notes.add(f"{topic} was not used for {names}: the time ran out, or a training failed.")
            return []

        count = max(len(each.refit.guesses.rows) for each in students if each.refit.guesses)
        note = (
            f"{topic}: {names} also learned from guessed labels for up to {count:,} of "
            f"{len(self._plan.data.logs):,} new texts, leaving out the unfamiliar ones."
        )
        if not self._plan.is_day_one:
            before, after = self._score(planned), self._score(with_replaced(planned, students))
            change = f"{self._metric.title} on held-out rows went from {before:.1%} to {after:.1%}"
            if after < before - self._tolerated_loss():
                notes.add(f"{topic} was not used for {names}: with guessed labels, {change}.")
                return []
            note += f" The {change}."
        notes.add(note)
        return students

    def familiarity(self) -> list[float] | None:
        """Say how familiar each text of the logs is to the teachers. The shipped model has learned from the logs."""
        finished = [job for job in self._guessing.values() if self._runner.tracker.completion(job)]
        told = [each for job in finished if (each := self._guessed(job).familiarity)]
        return np.mean(told, axis=0).tolist() if told else None

    def _tolerated_loss(self) -> float:
        """Give the fall that is put down to chance. Rows that are too few to guess by are too few to veto a guess."""
        data = self._plan.data
        return 1 / np.sqrt(np.sum(data.rows.folds >= 0)) if data.leans_on_descriptions else _TOLERATED_LOSS

    def _trained_students(self, learners: Sequence[Candidate], planned: Candidates) -> list[Candidate]:
        """Embed the logs, guess their labels, and train on those. Give none if any step is left unfinished."""
        runner = self._runner
        for encoder in dict.fromkeys(filter(None, (each.recipe.shared_encoder for each in learners))):
            deadline = runner.deadline_before_refits(planned)
            if not runner.embedder.share((encoder, "logs"), self._plan.data.logs, deadline):
                return []
        guessing = list(self._guessing.values())
        runner.run_in_order([guessing], planned)
        if runner.tracker.missing(guessing):
            return []
        students = [self._student(each) for each in learners]
        runner.run_in_order([each.jobs for each in students], planned)
        return [] if any(runner.tracker.missing(each.jobs) for each in students) else students

    def _student(self, learner: Candidate, most: int | None = None) -> Candidate:
        """Give each of the candidate's jobs the guesses that were made without its held-out folds, up to `most`."""
        # A member with no encoder begins a cascade. The more it agrees with the rest, the more texts leave there.
        imitates = not learner.recipe.pretrained and any(each.shared_encoder for each in self._teachers)

        def taught(job: Job) -> Job:
            guessed = self._guessed(self._guessing[job.held_out])
            guesses = guessed.familiar if imitates else guessed.sure
            name = job.name.removesuffix(_WITH_LOGS) + _WITH_LOGS
            return job.model_copy(update={"name": name, "guesses": _sample(guesses, most)})

        return replace(learner, folds=tuple(map(taught, learner.folds)), refit=taught(learner.refit))

    def _guessed(self, job: Job) -> Guessed:
        return self._runner.run.guessed(self._runner.tracker.key(job))

    def _score(self, candidates: Candidates) -> float:
        """Score the weighted mean of the complete members on the select rows."""
        standings = self._runner.standings
        pool = standings.pool(standings.members(candidates))
        return self._metric.score(MeanFitter(pool).cross_fitted().guesses, pool.gold)

    @property
    def _metric(self) -> Metric:
        """The search's metric, if it is a share: only that can fall by a point."""
        name = self._plan.settings.metric
        return Metric(self._plan.data.rows.objective, None if name == "log-loss" else name)


def _sample(guesses: Guesses, most: int | None) -> Guesses:
    """Keep up to `most` of the guesses, evenly spaced."""
    if most is None or len(guesses.rows) <= most:
        return guesses
    kept = np.linspace(0, len(guesses.rows) - 1, most).round().astype(int).tolist()
    return Guesses(rows=[guesses.rows[at] for at in kept], intents=[guesses.intents[at] for at in kept])
