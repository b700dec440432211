"""Training the quick members again with guessed labels for the logs, and keeping them unless they got worse."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ensemble_search.planning.candidates import Candidate, Candidates, with_replaced
from ensemble_search.run.jobs import Guessed, Job
from ensemble_search.selection.intents.weights import MeanFitter
from ensemble_search.training.runner import Runner
from trainables.catalog import AnyRecipe
from trainables.objective import Metric

_TOLERATED_LOSS = 0.01
"""A smaller fall of the score on the select rows is mostly chance."""


class SelfTraining:
    """The first members to finish are the teachers, which guess for themselves and for all that follow."""

    def __init__(self, runner: Runner) -> None:
        self._runner, self._plan = runner, runner.plan
        self._teachers: list[AnyRecipe] = []
        self._guessing: dict[tuple[int, ...], Job] = {}
        """By the folds that it holds out."""

    def teach(self, finished: Sequence[Candidate], planned: Candidates) -> list[Candidate]:
        """Retrain the finished members with guessed labels for the logs. Give those that are to take their places."""
        learners = [each for each in finished if each.recipe.learns_from_guesses]
        if not learners or not self._plan.data.logs:
            return []
        self._teachers = self._teachers or [each.recipe for each in learners]
        for job in (job for each in learners for job in each.jobs):
            self._guessing.setdefault(job.held_out, self._plan.grid.guessing_job(self._teachers, job.held_out))

        notes, names = self._runner.notes, ", ".join(each.name for each in learners)
        can_settle = self._plan.data.rows.objective.competing and any(each.shared_encoder for each in self._teachers)
        if not can_settle and not all(len(self._plan.data.split(job).watch) for job in self._guessing.values()):
            notes.add("--unlabelled was not used: there are too few labelled rows to tell a good guess by.")
            return []
        students = self._trained_students(learners, planned)
        if not students:
            notes.add(f"--unlabelled was not used for {names}: the time ran out, or a training failed.")
            return []

        count = max(len(each.refit.guesses.rows) for each in students if each.refit.guesses)
        note = (
            f"--unlabelled: {names} also learned from guessed labels for up to {count:,} of "
            f"{len(self._plan.data.logs):,} new texts, leaving out the unfamiliar ones."
        )
        if not self._plan.is_day_one:
            before, after = self._score(planned), self._score(with_replaced(planned, students))
            change = f"{self._metric.title} on held-out rows went from {before:.1%} to {after:.1%}"
            if after < before - self._tolerated_loss():
                notes.add(f"--unlabelled was not used for {names}: with guessed labels, {change}.")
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

    def _student(self, learner: Candidate) -> Candidate:
        """Give each of the candidate's jobs the guesses that were made without its held-out folds."""
        # A member with no encoder begins a cascade. The more it agrees with the rest, the more texts leave there.
        imitates = not learner.recipe.shared_encoder and any(each.shared_encoder for each in self._teachers)

        def taught(job: Job) -> Job:
            guessed = self._guessed(self._guessing[job.held_out])
            guesses = guessed.familiar if imitates else guessed.sure
            return job.model_copy(update={"name": f"{job.name}, with the logs", "guesses": guesses})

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
