"""Temperatures: one number that makes scores read as probabilities."""

import numpy as np

from trainables.member import Floats, Ints

_MAX_CELLS = 2_000_000
_LOG_SHARPNESS_RANGE = (-6.0, 8.0)


def softmax(logits: Floats, temperature: float = 1.0) -> Floats:
    scaled = np.exp((logits - logits.max(axis=-1, keepdims=True)) / np.float32(temperature))
    return scaled / scaled.sum(axis=-1, keepdims=True)


def log(probabilities: Floats) -> Floats:
    return np.log(np.maximum(probabilities, np.float32(1e-30)))


def fit_temperature(logits: Floats, gold: Ints) -> float:
    """The temperature with the least log loss. Rows whose gold label is negative are left out.

    As in Platt's scaling, one row in n + 2 is taken to belong to its best rival, so that rows that are all right do not
    lead to certainty.
    """
    rows = np.flatnonzero(gold >= 0)
    if not len(rows):
        return 1.0
    rows = rows[:: -(-len(rows) * logits.shape[1] // _MAX_CELLS)]
    scores, own = logits[rows], (np.arange(len(rows)), gold[rows])
    scores = scores - scores.max(axis=1, keepdims=True)
    rivals = scores.copy()
    rivals[own] = -np.inf
    doubt = 1 / (len(rows) + 2)
    target = (1 - doubt) * scores[own].mean(dtype=np.float64) + doubt * rivals.max(axis=1).mean(dtype=np.float64)
    # The loss is convex in 1 / temperature, and is least where the expected score meets the target.
    low, high = _LOG_SHARPNESS_RANGE
    for _ in range(15):
        middle = (low + high) / 2
        weights = np.exp(np.maximum(scores * np.float32(np.exp(middle)), -60))
        expected = (np.einsum("ij,ij->i", weights, scores) / weights.sum(axis=1)).mean(dtype=np.float64)
        low, high = (middle, high) if expected < target else (low, middle)
    return float(np.exp(-(low + high) / 2))


def losses(gold_probabilities: np.ndarray) -> np.ndarray:
    """Log loss per row, bounded so that a few wrong labels cannot decide a choice."""
    return -np.log(gold_probabilities + 1e-3)
