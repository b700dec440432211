"""How the ensemble improved as the search went on."""

from collections.abc import Mapping

from ensemble_search.selection.intents.pool import Pool
from ensemble_search.selection.intents.weights import MeanFitter
from trainables.value import Frozen


class Step(Frozen):
    seconds: float
    """From the search's start until the member was ready."""
    member: str
    score: float
    """The cross-fitted accuracy or micro-F1 of the weighted mean of this member and those before it."""


def progress(pool: Pool, ready_at: Mapping[str, float], started: float) -> tuple[Step, ...]:
    """Add the members one by one, in the order in which they were ready."""
    fitter, members, steps = MeanFitter(pool), sorted(pool.entry, key=ready_at.__getitem__), []
    for count, member in enumerate(members, start=1):
        score = pool.objective.score(fitter.cross_fitted(members[:count]).guesses, pool.gold)
        steps.append(Step(seconds=round(ready_at[member] - started, 1), member=member, score=score))
    return tuple(steps)
