"""Where candidates stand: which are complete, the pool that those make, and which of them would win."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache

import numpy as np

from ensemble_search.model.policy import Part
from ensemble_search.planning.candidates import Candidate, Candidates
from ensemble_search.planning.plan import Plan
from ensemble_search.run.folder import Run
from ensemble_search.run.jobs import Job
from ensemble_search.run.records import JobRef, MemberInfo, PoolMember
from ensemble_search.selection.held_out import load_pool
from ensemble_search.selection.intents.pool import Pool
from ensemble_search.selection.intents.votes import score_votes
from ensemble_search.selection.intents.weights import BrierScores
from ensemble_search.training.pretrained import Pretrained
from ensemble_search.training.tracker import JobTracker

_Judged = tuple[str, tuple[JobRef, ...]]
"""A member's name, and the folds that it is judged on."""


class Standings:
    """Reads the finished jobs, and changes nothing. It only caches what it has worked out."""

    def __init__(self, plan: Plan, run: Run, tracker: JobTracker, pretrained: Pretrained) -> None:
        self._plan, self._run, self._tracker, self._pretrained = plan, run, tracker, pretrained
        self._ref = cache(tracker.ref)
        self._calibrations: dict[_Judged, Part] = {}
        self._winners: dict[tuple[_Judged, ...], set[str]] = {}
        self._scores: dict[tuple[_Judged, ...], BrierScores] = {}

    def complete(self, candidates: Candidates) -> list[Candidate]:
        """List the candidates whose jobs for entering the pool have all finished."""
        return [each for each in candidates if not self._tracker.missing(each.jobs)]

    def complete_members(self, candidates: Candidates) -> list[Candidate]:
        """List the complete candidates that give intents, which a joint tagger does too."""
        return [each for each in self.complete(candidates) if each.recipe.classifies]

    def is_pending(self, candidate: Candidate) -> bool:
        return bool(self._tracker.missing(candidate.jobs)) and not self._tracker.has_failed(candidate.jobs)

    def unfinished(self, candidate: Candidate) -> list[Job]:
        """List its folds and its refit, but for the finished. A job has no key until its encoder is fetched."""
        jobs = [*candidate.folds, candidate.refit]
        return self._tracker.missing(jobs) if candidate.recipe.pretrained in (None, *self._pretrained.found) else jobs

    def has_model(self, candidates: Candidates) -> bool:
        """Say whether a model could be written now, with the quick tagger if one is being trained."""
        quick_taggers = (each for each in candidates if each.recipe.tags and not each.recipe.is_network)
        return bool(self.complete_members(candidates)) and not any(map(self.is_pending, quick_taggers))

    def refit_job(self, candidate: Candidate) -> Job:
        """Give the job that fits it on all rows. A network trains as long as its fold did, and so watches no rows."""
        if not candidate.recipe.needs_watch_rows or candidate.recipe.tags:
            return candidate.refit
        fold = self._tracker.completion(candidate.folds[0])
        if fold is None or fold.log is None or not fold.log.epochs:
            return candidate.refit
        return candidate.refit.model_copy(update={"epochs": fold.log.epochs})

    def is_refitted(self, candidate: Candidate) -> bool:
        return not self._tracker.missing([self.refit_job(candidate)])

    def shipped_job(self, candidate: Candidate) -> Job:
        return self.refit_job(candidate) if self.is_refitted(candidate) else candidate.folds[0]

    def members(self, candidates: Candidates) -> tuple[PoolMember, ...]:
        """Describe every complete member, on the folds that all of them predicted and that no tuning has seen."""
        complete = self.complete_members(candidates)
        folds = min(len(each.folds) for each in complete)
        if any(each.tuned and each.recipe.classifies for each in candidates):
            folds = min(folds, len(self._plan.grid.shared_folds))
        return tuple(self._as_pool_member(each, folds) for each in complete)

    def members_with_most_folds(self, candidates: Candidates) -> tuple[PoolMember, ...]:
        complete = self.complete_members(candidates)
        folds = max(len(each.folds) for each in complete)
        return tuple(self._as_pool_member(each, folds) for each in complete if len(each.folds) == folds)

    def taggers(self, candidates: Candidates) -> tuple[PoolMember, ...]:
        """Describe every complete tagger, on the folds that all taggers and all members predicted."""
        folds = len(self._plan.grid.tagger_folds)
        return tuple(self._as_pool_member(each, folds) for each in self.complete(candidates) if each.recipe.tags)

    def pool(self, members: Sequence[PoolMember]) -> Pool:
        rows = self._plan.data.rows
        positions = np.concatenate([np.flatnonzero(rows.folds == fold) for fold in range(len(members[0].folds))])
        pool = load_pool(self._run, members, rows.intents, rows.objective, self._plan.settings.metric, positions)
        return replace(pool, described=self._plan.selection.described)

    def scores(self, members: Sequence[PoolMember]) -> BrierScores:
        if (judged := _judged(members)) not in self._scores:
            self._scores[judged] = BrierScores(self._calibrated_pool(members))
        return self._scores[judged]

    def on_first_fold(self, candidates: Sequence[Candidate]) -> tuple[PoolMember, ...]:
        """Describe members on their first fold alone, which may be all that one has finished."""
        return tuple(self._as_pool_member(each, 1) for each in candidates)

    def likely_refits(self, candidates: Candidates) -> list[Candidate]:
        """List those that would need a refit if the search ended here, taking one seed of each tagger to win."""
        members = self._likely_winners(candidates)
        complete = self.complete(candidates)
        winners = [each for each in complete if each.name in members or (each.recipe.tags and each.number == 1)]
        return [each for each in winners if not self.is_refitted(each)]

    def _likely_winners(self, candidates: Candidates) -> set[str]:
        """Name the members that would win if the search ended here. The best single member is among them."""
        if all(each.recipe.is_always_refitted for each in self.complete_members(candidates)):
            return set()  # none awaits a refit
        members = self.members(candidates)
        if (judged := _judged(members)) not in self._winners:
            pool = self._calibrated_pool(members)
            if self._plan.preset.rule == "vote":
                votes = score_votes(pool)
                winners = [part.member for part in votes.rule(votes.best()).parts]
            else:
                winners = list(self.scores(members).weights(pool.entry))
            self._winners[judged] = {pool.best_single(), *winners}
        return self._winners[judged]

    def _calibrated_pool(self, members: Sequence[PoolMember]) -> Pool:
        """Load the pool, and calibrate only the members that are new on these folds."""
        pool, judged = self.pool(members), _judged(members)
        for name, folds in set(judged) - set(self._calibrations):
            self._calibrations[name, folds] = replace(pool, logits={name: pool.logits[name]}).calibrated[name]
        return replace(pool, fixed_calibration={name: self._calibrations[name, folds] for name, folds in judged})

    def _as_pool_member(self, candidate: Candidate, folds: int) -> PoolMember:
        recipe, encoder = candidate.recipe, candidate.recipe.shared_encoder
        completion = self._tracker.completion(candidate.refit if recipe.is_always_refitted else candidate.folds[0])
        assert completion is not None
        entry = MemberInfo(
            name=candidate.name,
            architecture=candidate.architecture,
            cost=completion.cost,
            encoder=encoder,
            encoder_cost=self._pretrained.cost(encoder) if encoder else 0.0,
            closeness=recipe.measures_closeness,
            cheap=recipe.has_prior_weight,
        )
        refs = tuple(map(self._ref, candidate.folds[:folds]))
        return PoolMember(entry=entry, recipe=recipe, folds=refs, shipped=self._ref(self.shipped_job(candidate)))


def _judged(members: Sequence[PoolMember]) -> tuple[_Judged, ...]:
    return tuple((each.entry.name, each.folds) for each in members)
