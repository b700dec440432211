"""What a candidate is likely to add to the ensemble, and whether that is worth its time."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

from ensemble_search.planning.candidates import Candidate, Candidates
from ensemble_search.planning.plan import Plan
from ensemble_search.planning.rounds import Round
from ensemble_search.run.jobs import Job
from ensemble_search.training.budget import TimeBudget
from ensemble_search.training.pretrained import Pretrained
from ensemble_search.training.standings import Standings
from ensemble_search.training.tracker import JobTracker

_UNMEASURED_GAIN = 0.05
"""What a member that is not in the portfolio, such as the user's own, is taken to add."""
_PORTFOLIO_ROWS = 150
"""The portfolio's gain counts for as much as one that is measured on this many of the data's own rows."""
_LEAST_GAIN = 0.003
# A gain of 1% is worth this much of the whole cluster's time. Those who have more rows expect to wait longer.
_SECONDS_FOR_ONE_PERCENT, _ROWS_FOR_THOSE_SECONDS = 30, 1500
_SMALL_LOSS = 0.02
"""Below this Brier score, which is about one error in a hundred, ever less is left to gain."""


@dataclass(frozen=True)
class Prospects:
    """Weighs the portfolio's gains with what the finished jobs show on this data. It changes nothing."""

    plan: Plan
    standings: Standings
    tracker: JobTracker
    pretrained: Pretrained
    budget: TimeBudget

    def gain(self, candidate: Candidate, planned: Candidates, trained: Counter[str]) -> float:
        """Estimate the share of the loss that it would remove, if each group had so many members `trained`.

        A group's members make much the same mistakes, so one more adds 1 / (n * (n + 2)) of what n of them have, as
        a term of a mean does. Seeds of one architecture are closer still.
        """
        untuned = self.plan.gains.get(candidate.architecture.removesuffix("-tuned"), _UNMEASURED_GAIN)
        gain = self.plan.gains.get(candidate.architecture, untuned)
        if not candidate.recipe.gains_from_seeds:
            return gain
        complete = self.standings.complete_members(planned)
        alike = [each.name for each in complete if each.group == candidate.group]
        if 0 < len(alike) < len(complete):
            scores = self.standings.scores(self.standings.members(planned))
            gain = _blended(gain, scores.gain(alike, set(scores.members) - set(alike)), scores.rows)
        if count := trained[candidate.group]:
            gain /= count * (count + 2) * candidate.number
        if complete and self.is_raced(candidate) and candidate.folds[0] not in self._unfinished(candidate):
            scores = self.standings.scores(self.standings.on_first_fold([*complete, candidate]))
            gain = _blended(gain, scores.gain([candidate.name], [each.name for each in complete]), scores.rows)
        return gain

    def is_raced(self, candidate: Candidate) -> bool:
        """Tell whether its first fold can show if the others are worth training. It shows nothing of a tagger."""
        return candidate.recipe.is_network and not candidate.recipe.tags and len(candidate.folds) > 1

    def is_worthwhile(self, candidate: Candidate, planned: Candidates, trained: Counter[str] | None = None) -> bool:
        """Tell whether its gain pays for its unfinished jobs. By default, the complete members count as `trained`."""
        if candidate.tuned and candidate.number == 1:
            return True  # its trials have been paid for
        gain = self.gain(candidate, planned, self.groups(planned) if trained is None else trained)
        headroom = 1.0 if candidate.recipe.tags else self._headroom(planned)
        return self._pays(gain * headroom, self._unfinished(candidate))

    def worth_tuning(self, this: Round, planned: Candidates) -> list[str]:
        """Name the round's architectures that have been trained, and whose trials were asked for or would pay."""
        firsts = {each.architecture: each for each in reversed(self.standings.complete(planned))}

        def pays(name: str) -> bool:
            # Where tuning has not been measured, the tuned member counts as one more seed.
            tuned = replace(firsts[name], architecture=f"{name}-tuned")
            if tuned.architecture not in self.plan.gains:
                tuned = replace(firsts[name], number=2)
            gain = self.gain(replace(tuned, folds=tuned.folds[:1]), planned, self.groups(planned))
            return self._pays(gain * self._headroom(planned), [tuned.refit] * (this.trials[name] + len(tuned.folds)))

        trained = [name for name in this.spaces if name in firsts]
        return [name for name in trained if self.plan.config.trials or this.spaces[name].own or pays(name)]

    def groups(self, planned: Candidates) -> Counter[str]:
        """Count the complete candidates of each group."""
        return Counter(each.group for each in self.standings.complete(planned))

    def _unfinished(self, candidate: Candidate) -> list[Job]:
        """List its folds and its refit, but for those that are finished. None has a key until its encoder is here."""
        jobs = [*candidate.folds, candidate.refit]
        return self.tracker.missing(jobs) if candidate.recipe.pretrained in (None, *self.pretrained.found) else jobs

    def _pays(self, gain: float, jobs: Sequence[Job]) -> bool:
        patience = _SECONDS_FOR_ONE_PERCENT * max(1, len(self.plan.data.rows.texts) / _ROWS_FOR_THOSE_SECONDS)
        return gain >= max(_LEAST_GAIN, 0.01 * self.budget.cluster_seconds(jobs) / patience)

    def _headroom(self, planned: Candidates) -> float:
        """Give 1, or less if the ensemble has hardly a mistake left."""
        if not self.standings.complete_members(planned):
            return 1.0
        scores = self.standings.scores(self.standings.members(planned))
        return min(1.0, scores.loss(scores.members) / _SMALL_LOSS)


def _blended(expected: float, measured: float, rows: int) -> float:
    return (_PORTFOLIO_ROWS * expected + rows * max(0, measured)) / (_PORTFOLIO_ROWS + rows)
