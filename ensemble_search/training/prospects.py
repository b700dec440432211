"""What a candidate is likely to add to the ensemble, and whether that is worth its time."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import cache, cached_property
from typing import NamedTuple

from ensemble_search.planning.candidates import Candidate, Candidates
from ensemble_search.planning.plan import Plan
from ensemble_search.planning.portfolio import INTENT_TWINS
from ensemble_search.planning.rounds import Round
from ensemble_search.run.jobs import Job
from ensemble_search.selection.intents.weights import BrierScores
from ensemble_search.training.budget import TimeBudget
from ensemble_search.training.standings import Standings

_UNMEASURED_GAIN = 0.05
"""What a member that is not in the portfolio, such as the user's own, is taken to add."""
_PORTFOLIO_ROWS = 300
"""The portfolio's gain counts for as much as one that is measured on this many of the data's own rows."""
_LEAST_GAIN = 0.005
# A gain of 1% is worth this many counted seconds of the whole cluster. Those who have more rows expect to wait longer.
_SECONDS_FOR_ONE_PERCENT, _ROWS_FOR_THOSE_SECONDS = 100, 1500
_SMALL_LOSS = 0.02
"""Below this Brier score, which is about one error in a hundred, ever less is left to gain."""


class _Measured(NamedTuple):
    gain: float
    rows: int


class Prospects:
    """Weighs the portfolio's gains with what the finished jobs show on this data. It holds until another job ends."""

    def __init__(self, plan: Plan, standings: Standings, budget: TimeBudget, planned: Candidates) -> None:
        self._plan, self._standings, self._budget, self._planned = plan, standings, budget, planned
        self._complete = standings.complete(planned)
        self._members = [each for each in self._complete if each.recipe.classifies]
        self._group_gain, self._unfinished = cache(self._measure_group), cache(standings.unfinished)

    def groups(self) -> Counter[str]:
        """Count the complete candidates of each group."""
        return Counter(group for each in self._complete for group in each.groups)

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
        # What a joint model adds to the entities does not show in the intents, and only another tagger can supply it.
        for_intents = min(gain, gains.get(INTENT_TWINS.get(candidate.architecture, ""), gain))
        for_entities = 0 if trained[candidate.groups[-1]] or candidate.number > 1 else gain - for_intents
        raced = dict(self._raced[group])
        own = raced.pop(candidate.name, None)
        gain = _blended(for_intents, self._group_gain(group) or max(raced.values(), default=None))
        if count := max(trained[group], candidate.number - 1):
            gain /= count * (count + 2) * candidate.number
        return _blended(gain, own) + for_entities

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

    @cached_property
    def _raced(self) -> dict[str, dict[str, _Measured]]:
        """By group and name, what each incomplete candidate that has finished its first fold adds there."""
        raced: dict[str, dict[str, _Measured]] = defaultdict(dict)
        names = [each.name for each in self._members]
        for each in self._planned:
            if names and each.name not in names and each.can_race and each.folds[0] not in self._unfinished(each):
                scores = self._standings.scores(self._standings.on_first_fold([*self._members, each]))
                raced[each.recipe.group][each.name] = _Measured(scores.gain([each.name], names), scores.rows)
        return raced

    def _measure_group(self, group: str) -> _Measured | None:
        """Measure what the group's complete members add to the others."""
        alike = {each.name for each in self._members if each.recipe.group == group}
        others = {each.name for each in self._members} - alike
        return _Measured(self._scores.gain(alike, others), self._scores.rows) if alike and others else None


def _blended(expected: float, measured: _Measured | None) -> float:
    if measured is None:
        return expected
    return (_PORTFOLIO_ROWS * expected + measured.rows * max(0, measured.gain)) / (_PORTFOLIO_ROWS + measured.rows)
