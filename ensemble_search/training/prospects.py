"""What a candidate is likely to add to the ensemble, and whether that is worth its time."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import cache, cached_property

from ensemble_search.planning.candidates import Candidate, Candidates
from ensemble_search.planning.plan import Plan
from ensemble_search.planning.rounds import Round
from ensemble_search.run.jobs import Job
from ensemble_search.selection.intents.weights import BrierScores
from ensemble_search.training.budget import TimeBudget
from ensemble_search.training.standings import Standings

_UNMEASURED_GAIN = 0.05
"""What a member that is not in the portfolio, such as the user's own, is taken to add."""
_PORTFOLIO_ROWS = 150
"""The portfolio's gain counts for as much as one that is measured on this many of the data's own rows."""
_LEAST_GAIN = 0.003
# A gain of 1% is worth this many counted seconds of the whole cluster. Those who have more rows expect to wait longer.
_SECONDS_FOR_ONE_PERCENT, _ROWS_FOR_THOSE_SECONDS = 45, 1500
_SMALL_LOSS = 0.02
"""Below this Brier score, which is about one error in a hundred, ever less is left to gain."""


class Prospects:
    """Weighs the portfolio's gains with what the finished jobs show on this data. It holds until another job ends."""

    def __init__(self, plan: Plan, standings: Standings, budget: TimeBudget, planned: Candidates) -> None:
        self._plan, self._standings, self._budget, self._planned = plan, standings, budget, planned
        self._complete = standings.complete(planned)
        self._members = [each for each in self._complete if each.recipe.classifies]
        self._group_gain, self._first_fold_gain = cache(self._measure_group), cache(self._measure_first_fold)
        self._unfinished = cache(standings.unfinished)

    def groups(self) -> Counter[str]:
        """Count the complete candidates of each group."""
        return Counter(each.recipe.group for each in self._complete)

    def gain(self, candidate: Candidate, trained: Counter[str]) -> float:
        """Estimate the share of the loss that it would remove, if each group had so many members `trained`.

        A group's members make much the same mistakes, so one more adds 1 / (n * (n + 2)) of what n of them have, as
        a term of a mean does. Seeds of one architecture are closer still.
        """
        gains, group = self._plan.gains, candidate.recipe.group
        untuned = gains.get(candidate.architecture.removesuffix("-tuned"), _UNMEASURED_GAIN)
        gain = gains.get(candidate.architecture, untuned)
        if not candidate.recipe.gains_from_seeds:
            return gain
        gain = _blended(gain, *self._group_gain(group))
        if count := trained[group]:
            gain /= count * (count + 2) * candidate.number
        return _blended(gain, *self._first_fold_gain(candidate))

    def is_worthwhile(self, candidate: Candidate, trained: Counter[str] | None = None) -> bool:
        """Tell whether its gain pays for its unfinished jobs. By default, the complete candidates are `trained`."""
        if candidate.tuned and candidate.number == 1:
            return True  # its trials have been paid for
        gain = self.gain(candidate, self.groups() if trained is None else trained)
        return self._pays(gain if candidate.recipe.tags else gain * self._headroom, self._unfinished(candidate))

    def worth_tuning(self, this: Round) -> list[str]:
        """Name the round's architectures that have been trained, and whose trials were asked for or would pay."""
        firsts = {each.architecture: each for each in reversed(self._complete)}

        def pays(name: str) -> bool:
            # Where tuning has not been measured, the tuned member counts as one more seed.
            first = firsts[name]
            gain = self._plan.gains.get(f"{name}-tuned") or self.gain(replace(first, number=2), self.groups())
            return self._pays(gain * self._headroom, [first.refit] * (this.trials[name] + len(first.folds)))

        trained = [name for name in this.spaces if name in firsts]
        return [name for name in trained if self._plan.config.trials or this.spaces[name].own or pays(name)]

    def _pays(self, gain: float, jobs: Sequence[Job]) -> bool:
        patience = _SECONDS_FOR_ONE_PERCENT * max(1, len(self._plan.data.rows.texts) / _ROWS_FOR_THOSE_SECONDS)
        return gain >= max(_LEAST_GAIN, 0.01 * self._budget.cluster_seconds(jobs) / patience)

    @cached_property
    def _scores(self) -> BrierScores:
        return self._standings.scores(self._standings.members(self._planned))

    @cached_property
    def _headroom(self) -> float:
        """1, or less if the ensemble has hardly a mistake left."""
        return min(1.0, self._scores.loss(self._scores.members) / _SMALL_LOSS) if self._members else 1.0

    def _measure_group(self, group: str) -> tuple[float, int]:
        """Give what the group's complete members add to the others, and on how many rows that is measured."""
        alike = {each.name for each in self._members if each.recipe.group == group}
        others = {each.name for each in self._members} - alike
        return (self._scores.gain(alike, others), self._scores.rows) if alike and others else (0.0, 0)

    def _measure_first_fold(self, candidate: Candidate) -> tuple[float, int]:
        """Give the same for a candidate that has finished its first fold, and not all its others."""
        unfinished = [job for job in candidate.folds if job in self._unfinished(candidate)]
        if not candidate.can_race or not self._members or not unfinished or candidate.folds[0] in unfinished:
            return 0.0, 0
        scores = self._standings.scores(self._standings.on_first_fold([*self._members, candidate]))
        return scores.gain([candidate.name], [each.name for each in self._members]), scores.rows


def _blended(expected: float, measured: float, rows: int) -> float:
    return (_PORTFOLIO_ROWS * expected + rows * max(0, measured)) / (_PORTFOLIO_ROWS + rows)
