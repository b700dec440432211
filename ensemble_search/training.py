"""Working through a preset's rounds within the time limit: embed, tune, then train the seed x architecture grid."""

import math
import time
from collections.abc import Mapping, Sequence
from dataclasses import replace

from ensemble_search.brief import Brief
from ensemble_search.budget import Budget
from ensemble_search.candidates import Candidate, GridFeed, candidates_of, shared_folds
from ensemble_search.cluster.trials import Workers
from ensemble_search.cluster.tuning import Study, TuningFeed
from ensemble_search.embedding import embed
from ensemble_search.errors import UserError
from ensemble_search.jobs import Job, Result
from ensemble_search.ledger import Ledger
from ensemble_search.presets import Round
from ensemble_search.pretrained import Pretrained
from ensemble_search.progress import Meter, say
from ensemble_search.records import TrialRecord
from ensemble_search.run import Run
from trainables.catalog import AnyRecipe

# Shares of the time limit. What follows the last is for choosing, and for scoring the test rows.
_END_OF_TRAINING = 0.95
_END_BEFORE_REFITS = 0.8
_TUNING_SHARE_OF_REST = 0.4
_SECONDS_TO_WIND_DOWN = 3


class Training:
    def __init__(self, brief: Brief, run: Run, pretrained: Pretrained, workers: Workers, budget: Budget) -> None:
        self._brief, self._run, self._pretrained, self._workers, self._budget = brief, run, pretrained, workers, budget
        self._rows = brief.material.rows
        self._wanted: dict[str, None] = {}
        self._untuned: dict[str, None] = {}
        self._seen: set[str] = set()
        self.ledger = Ledger(run, brief.material, pretrained)

    def run_rounds(self) -> list[Candidate]:
        """The candidates that are finished when the rounds or the time run out; at least one."""
        for each in self._brief.rounds:
            # Under a limit, what needs no embedding goes first, so that there soon is a model to fall back on.
            plain = {name: recipe for name, recipe in each.recipes.items() if not recipe.reads_vectors and recipe.cheap}
            if self._budget.limit and plain and len(plain) < len(each.recipes) and not self.ledger.complete():
                self._round(replace(each, recipes=plain))
                each = replace(each, recipes={k: v for k, v in each.recipes.items() if k not in plain})
            self._round(each)
        complete = self.ledger.complete()
        if not complete:
            raise UserError("Every training failed, so there is no model. The messages above give the causes.")
        self._note_left_out(complete)
        return complete

    def refit(self, winners: Sequence[Candidate]) -> None:
        """Fit the winner's costly members on all rows, where time allows."""
        jobs = [candidate.refit for candidate in winners if candidate.refit]
        self._train([[job] for job in sorted(jobs, key=self._counted, reverse=True)], self._end(_END_OF_TRAINING))
        if late := [each.name for each in winners if each.refit and not self.ledger.is_refitted(each)]:
            self.ledger.note(f"These ship as trained in their first fold, without its rows: {', '.join(late)}.")

    def _round(self, plan: Round) -> None:
        costly = not all(recipe.cheap for recipe in plan.recipes.values())
        deadline = self._end(_END_BEFORE_REFITS if costly and self._brief.settings.in_folds else _END_OF_TRAINING)
        recipes = {
            name: recipe for name, recipe in plan.recipes.items() if self._is_ready(name, recipe, plan, deadline)
        }
        tuned = self._tune(recipes, plan.trials, deadline) if plan.trials else {}
        trained = {candidate.architecture for candidate in self.ledger.candidates.values()}
        grid = []
        for name, recipe in recipes.items():
            best = tuned.get(name, recipe)
            # An architecture that has already been trained keeps those members, beside the tuned ones.
            architecture = f"{name}-tuned" if best != recipe and name in trained else name
            grid.append(candidates_of(architecture, best, plan.seeds, best != recipe, self._rows, self._brief.settings))
        for candidate in (candidate for seeds in grid for candidate in seeds):
            self.ledger.candidates.setdefault(candidate.name, candidate)
        self._train(self._ordered(grid, deadline), deadline)

    def _is_ready(self, name: str, recipe: AnyRecipe, plan: Round, deadline: float) -> bool:
        """Fetch the recipe's encoder, and embed the rows with it, unless it is too late for that."""
        self._wanted[name] = None
        deadline = self._kept(deadline)
        if time.monotonic() > deadline and self._pretrained.must_fetch(recipe):
            return False
        try:
            self._pretrained.require(recipe)
        except UserError as error:
            if not plan.optional:
                raise
            del self._wanted[name]
            self.ledger.note(f"Skipped the members that need {recipe.pretrained}. {error}")
            return False
        encoder = recipe.shared_encoder
        if recipe.reads_vectors and encoder and encoder not in self._workers.vectors:
            texts = self._brief.material.embedded_texts
            if (vectors := embed(self._workers, self._budget, encoder, texts, deadline, self._run)) is None:
                return False
            self._workers.share_vectors(encoder, vectors)
        return True

    def _tune(self, recipes: Mapping[str, AnyRecipe], trials: int, deadline: float) -> dict[str, AnyRecipe]:
        """The best recipe of each architecture that has had trials, in this search or an earlier one."""
        held_out, studies = shared_folds(self._rows, self._brief.settings), {}
        for name, recipe in sorted(recipes.items(), key=lambda item: not item[1].cheap):
            baseline = Job(name=name, recipe=recipe, seed=self._brief.settings.seed, held_out=held_out, keeps="score")
            if len(held_out) == self._rows.fold_count > 1 or not len(self._brief.material.split(baseline).watch):
                self.ledger.note("Nothing was tuned: there are too few rows to set some aside for it.")
                return {}
            studies[name] = Study(baseline, trials, self._run.trials(self.ledger.key(baseline)))
            self.ledger.logs += [record.log.model_copy(update={"reused": True}) for record in studies[name].records]

        now = time.monotonic()
        room, chosen = (deadline - now) * _TUNING_SHARE_OF_REST, []
        for study in (study for study in studies.values() if study.wanted):
            if (seconds := self._expected([study.baseline] * study.wanted)) <= room:
                room -= seconds
                chosen.append(study)
        if chosen:
            work = sum(self._counted(study.baseline) * study.wanted for study in chosen)
            end = now + (deadline - now) * 1.5 * _TUNING_SHARE_OF_REST
            with Meter("Tuning", sum(study.wanted for study in chosen), work, end).shown() as meter:

                def done(study: Study, record: TrialRecord) -> None:
                    self._run.store_trial(self.ledger.key(study.baseline), record)
                    self.ledger.logs.append(record.log)
                    meter.advance(self._counted(study.baseline))

                self._workers.run(TuningFeed(chosen, end, done), self._memory([study.baseline for study in chosen]))
        if any(study.records for study in studies.values()):
            self.ledger.select_folds = len(held_out)
        self._untuned |= {name: None for name, study in studies.items() if len(study.records) <= trials}
        return {name: study.best() for name, study in studies.items() if study.records}

    def _ordered(self, grid: list[list[Candidate]], deadline: float) -> list[Sequence[Job]]:
        """Longest first if all will finish. If not, every architecture's first seed comes before any second seed."""
        jobs = [job for seeds in grid for candidate in seeds for job in self.ledger.missing(candidate.jobs)]
        if time.monotonic() + 3 * self._expected(jobs) < deadline:
            batches = [candidate.jobs for seeds in grid for candidate in seeds]
            return sorted(batches, key=lambda batch: -max(map(self._counted, batch)))
        if self._brief.settings.preset != "best" or not self.ledger.complete():
            grid = sorted(grid, key=lambda seeds: self._counted(seeds[0].folds[0]))
        rank = range(max(map(len, grid), default=0))
        return [seeds[number].jobs for number in rank for seeds in grid if number < len(seeds)]

    def _train(self, batches: Sequence[Sequence[Job]], deadline: float) -> None:
        ledger = self.ledger
        waiting = [jobs for batch in batches if not ledger.has_failed(batch) and (jobs := ledger.missing(batch))]
        jobs = [job for batch in waiting for job in batch]
        new = {ledger.key(job): job for batch in batches for job in batch if ledger.key(job) not in self._seen}
        self._seen |= set(new)
        if finished := len(new) - len(ledger.missing(list(new.values()))):
            say(f"Skipping {finished} finished trainings")
        if not any(time.monotonic() + self._expected(batch) <= self._kept(deadline) for batch in waiting):
            return
        with Meter("Training", len(jobs), sum(map(self._counted, jobs)), deadline).shown() as meter:

            def admits(batch: Sequence[Job]) -> bool:
                if time.monotonic() + self._expected(batch) <= self._kept(deadline):
                    return True
                meter.drop(len(batch), sum(map(self._counted, batch)))
                return False

            def done(job: Job, result: Result) -> None:
                ledger.record(job, result)
                if not result.log.failure:
                    self._budget.learn(job.recipe.family, self._on_gpu(job), self._counted(job), result.log.seconds)
                meter.advance(self._counted(job))

            self._workers.run(GridFeed(waiting, admits, done, lambda: self._kept(deadline)), self._memory(jobs))

    def _note_left_out(self, complete: list[Candidate]) -> None:
        planned = self.ledger.candidates.values()
        begun = {each.architecture for each in complete}
        late = [
            each.name if each.architecture in begun else each.architecture
            for each in planned
            if each not in complete and not self.ledger.has_failed(each.jobs)
        ]
        late += [name for name in self._wanted if all(each.architecture != name for each in planned)]
        parts = [", ".join(dict.fromkeys(late))] if late else []
        parts += [f"some or all of the tuning of {', '.join(self._untuned)}"] if self._untuned else []
        if parts:
            self.ledger.note(
                f"The time limit left out {'; and '.join(parts)}. "
                "The same command with a larger --time-limit builds on what is finished."
            )

    def _end(self, share: float) -> float:
        return self._budget.deadline(share) - _SECONDS_TO_WIND_DOWN

    def _kept(self, deadline: float) -> float:
        """No deadline holds until there is a model to return."""
        return deadline if math.isinf(deadline) or self.ledger.complete() else math.inf

    def _counted(self, job: Job) -> float:
        return job.recipe.seconds(self._rows.shape(len(self._rows.outside_of(job.held_out))))

    def _expected(self, jobs: Sequence[Job]) -> float:
        """Wall seconds for these jobs, if they had the cluster to themselves."""
        if not jobs:
            return 0.0
        seconds = [self._budget.expect(job.recipe.family, self._on_gpu(job), self._counted(job)) for job in jobs]
        capacity = self._workers.capacity
        return max(*seconds, sum(seconds) / capacity.slots(capacity.request(self._on_gpu(jobs[0]), self._memory(jobs))))

    def _memory(self, jobs: Sequence[Job]) -> int:
        return max(job.recipe.memory(self._rows.shape(len(self._rows.texts))) for job in jobs)

    def _on_gpu(self, job: Job) -> bool:
        return self._workers.capacity.has_gpus and not job.recipe.cheap
