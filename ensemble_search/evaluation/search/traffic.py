"""How a model serves real traffic, estimated from the labelled messages that were held out."""

from typing import Literal

import numpy as np

from ensemble_search.data.dataset import Dataset
from ensemble_search.data.picks import TRAFFIC, picked
from ensemble_search.evaluation.statistics import Rate
from ensemble_search.selection.intents.choice import HeldOutAnswers
from trainables.objective import Objective
from trainables.value import Frozen

LEAST_MESSAGES = 30
_REFIT_GAIN = 0.1
"""The model that ships has learned the held-out rows too, and makes up to about this share fewer errors."""


class TrafficFigures(Frozen):
    source: Literal["random", "added"]
    """With `added`, the new texts of `--add` are taken for a random sample."""
    served: Rate
    """The share that gets its intent or, if out of scope, none. The upper end allows for the refit."""
    in_scope_served: Rate | None
    out_of_scope_rejected: Rate | None


def traffic_figures(known: Dataset, answers: HeldOutAnswers, objective: Objective) -> TrafficFigures | None:
    """Score the held-out rows that were drawn at random, or give None if they are too few.

    Added rows fill up too small a draw if some are out of scope. Without any, they are more likely written examples.
    """
    inside = objective.in_scope(answers.gold)
    rows = picked(known, ["random"])[answers.rows]
    source: Literal["random", "added"] = "random"
    if rows.sum() < LEAST_MESSAGES:
        added = picked(known, ["added"])[answers.rows]
        rows, source = picked(known, TRAFFIC)[answers.rows], "added"
        if rows.sum() < LEAST_MESSAGES or inside[added].all() or not inside[added].any():
            return None
    numbers = np.arange(len(inside))
    silent = answers.rejected | ~np.isin(numbers, objective.pairs(answers.guesses)[0])
    wants_none = ~inside | objective.known(answers.gold) & ~np.isin(numbers, objective.pairs(answers.gold)[0])
    right = np.where(silent, wants_none, objective.correct(answers.guesses, answers.gold))
    served = Rate.of(right[rows])
    return TrafficFigures(
        source=source,
        served=served.model_copy(update={"high": served.high + _REFIT_GAIN * (1 - served.high)}),
        in_scope_served=Rate.if_any(right[rows & inside]),
        out_of_scope_rejected=Rate.if_any(right[rows & ~inside]),
    )
