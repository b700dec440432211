"""A head start for intents that have only a description, which would otherwise lose to any intent with examples."""

from collections.abc import Mapping, Sequence

import numpy as np

from ensemble_search.model.policy import Part
from trainables.arrays import Floats

_TAKEN_BY_ONE, _TAKEN_BY_ALL = 0.005, 0.02
"""The shares of the held-out rows that such intents may take, each and together. Members were unsure of those."""
_MOST = 5.0


def head_starts(logits: Mapping[str, Floats], parts: Sequence[Part], described: Sequence[int]) -> Floats:
    """Find what to add to each intent's log-odds. No held-out row has a `described` one, so only the cost is known."""
    starts = np.zeros(logits[parts[0].member].shape[1], dtype=np.float32)
    lags = [
        (logits[part.member].max(axis=1, keepdims=True) - logits[part.member][:, described]) / part.temperature
        for part in parts
    ]
    share = min(_TAKEN_BY_ONE, _TAKEN_BY_ALL / len(described))
    starts[list(described)] = np.quantile(np.mean(lags, axis=0), share, axis=0).clip(max=_MOST)
    return starts
