"""Telling a file's true labels from ones that have slipped by a row or by an intent."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from ensemble_search.model.policy import log_odds
from ensemble_search.run.model_rows import ModelRow
from trainables.arrays import Flags, Floats

_SURE = 0.9
_LEAST_FIT = 0.8
"""True labels fit better than when swapped in nearly every pair of rows, and shifted ones in half."""
_ALLOWANCE_FOR_RIVALS = 0.4
"""With few intents, a hard text's rival is often the other row's label. So the bar drops by this over their number."""
_FEW_INTENTS, _MOST_SURE_MISTAKES = 15, 0.2
"""With more intents, a mistake's true label is among the model's next guesses, and so fits well enough."""


def look_shifted(probabilities: Floats, labelled: Flags, intents: int) -> bool:
    """Tell whether labels fit their texts badly, by a model that has not learned them. Both arrays are (rows, intents).

    A list of the model's mistakes passes. It agrees with hardly any of those, where chance would make it agree with
    some, and is sure of few.
    """
    agreed = labelled[np.arange(len(labelled)), probabilities.argmax(axis=1)].mean()
    sure = (probabilities.max(axis=1) > _SURE).mean()
    if intents <= _FEW_INTENTS and agreed < 1 / (4 * intents) and sure < _MOST_SURE_MISTAKES:
        return False
    return bool(_fit(probabilities, labelled) < _LEAST_FIT - _ALLOWANCE_FOR_RIVALS * (1 - sure) / intents)


def agree_among_themselves(rows: Sequence[ModelRow]) -> bool:
    """Tell whether most of these rows were guessed rightly when they were held out, well beyond chance."""
    right = [row.held_out.guess == row.intents for row in rows if row.held_out]
    chance = sum((count / len(rows)) ** 2 for count in Counter(row.intents for row in rows).values())
    return bool(right) and sum(right) / len(right) >= (1 + chance) / 2


def _fit(probabilities: Floats, labelled: Flags) -> float:
    """Find in what share of the pairs of rows their own labels are likelier than each other's."""
    # (texts, labels): how much more a text likes its own label than each other row's
    liking = log_odds(probabilities) @ (labelled / labelled.sum(axis=1, keepdims=True).clip(min=1)).T
    lead = liking.diagonal()[:, None] - liking
    leads = (lead + lead.T)[np.abs(lead + lead.T) > 1e-6]
    return float((leads > 0).mean()) if len(leads) else 1.0
