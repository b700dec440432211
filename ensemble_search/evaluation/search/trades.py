"""What answering fewer texts gains: the figures that `calibrate --reject-rate` gives on a search's own rows."""

from typing import Literal

from ensemble_search.evaluation.search.result import SearchResult
from ensemble_search.evaluation.statistics import Rate
from ensemble_search.selection.intents.adapting import Traffic, cross_fitted_answers
from trainables.value import Frozen

_REJECT_RATES = (0, 0.04, 0.1, 0.2, 0.3, 0.5)


class Trade(Frozen):
    reject_rate: float
    answered: Rate
    accuracy_of_answers: Rate
    """An answer to a row that is out of scope is a wrong one."""


class Trades(Frozen):
    source: Literal["test", "select"]
    listed: list[Trade]
    """From answering all texts to answering half, or until no answer is wrong."""


def find_trades(result: SearchResult) -> Trades | None:
    """Calibrate on the test rows, or else the select rows, at each reject rate. Give None if there is no choice."""
    policy = result.manifest.policy
    on_test = result.test.traffic if result.test else None
    traffic = on_test or Traffic.of(result.votes.pool, policy.members)
    rows = len(traffic.gold)
    if not traffic.is_enough(policy.objective):
        return None
    listed: list[Trade] = []
    for rate, right in zip(_REJECT_RATES, cross_fitted_answers(policy, traffic, _REJECT_RATES), strict=True):
        if not len(right) or (listed and len(right) >= listed[-1].answered.count):
            continue
        answered = Rate.of_counts(len(right), rows)
        listed.append(Trade(reject_rate=rate, answered=answered, accuracy_of_answers=Rate.of(right)))
        if right.all():
            break
    return Trades(source="test" if on_test else "select", listed=listed) if len(listed) > 1 else None
