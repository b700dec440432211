"""Picking texts to label that are uncertain, frequent and unlike each other (Zhdanov, 2019)."""

import numpy as np

from ensemble_search.traffic.guesses import LogGuesses
from trainables.arrays import Floats, Ints
from trainables.encoders.pooling import unit

_CANDIDATES_PER_PICK = 5
_BORDER_WIDTH = 0.1
"""About this share of the texts, on each side of the rejection's threshold, could well belong on the other."""
_ROUNDS = 8
_BLOCK = 1024


def margin_as_served(guesses: LogGuesses) -> Floats:
    """Give each text's margin between its two best intents, or between an answer and a rejection if that is less.

    Which intent a surely rejected text is nearest to matters little, though the model doubts that most of all.
    """
    if not guesses.rejected.any():
        return guesses.margin
    ranks = np.lexsort((guesses.confidence, guesses.familiarity, ~guesses.rejected)).argsort() / len(guesses.margin)
    answered = 1 / (1 + np.exp((guesses.rejected.mean() - ranks) / _BORDER_WIDTH))
    return np.minimum(np.abs(2 * answered - 1), 1 - answered * (1 - guesses.margin)).astype(np.float32)


def pick(vectors: Floats, margin: Floats, counts: Ints, wanted: int) -> Ints:
    """Cluster the texts that are most worth a label, and take one from the middle of each cluster, weightiest first."""
    worth = (1.001 - margin) * (1 + np.log(counts))
    rows = np.argsort(-worth, kind="stable")[: _CANDIDATES_PER_PICK * wanted]
    if len(rows) <= wanted:
        return rows
    vectors, worth = vectors[rows], worth[rows]
    centres = vectors[_first_centres(vectors, worth, wanted)]
    for _ in range(_ROUNDS):
        cluster = _nearest_centres(vectors, centres)
        centres = np.zeros_like(centres)
        np.add.at(centres, cluster, vectors * worth[:, None].astype(np.float32))
        centres = unit(centres)
    fit = np.einsum("ij,ij->i", vectors, centres[cluster]) * (1 + np.log(counts[rows]))
    order = np.lexsort((-fit, cluster))
    chosen = order[np.unique(cluster[order], return_index=True)[1]]
    chosen = chosen[np.argsort(-np.bincount(cluster, worth)[cluster[chosen]], kind="stable")]
    # Texts with equal vectors leave clusters empty.
    return rows[np.concatenate([chosen, np.setdiff1d(np.arange(len(rows)), chosen)])[:wanted]]


def _first_centres(vectors: Floats, worth: Floats, wanted: int) -> list[int]:
    """Draw rows as k-means++ does: a row's chance grows with its distance from those drawn before it."""
    distance, chosen = np.full(len(vectors), 2.0), []
    rng = np.random.default_rng(0)
    for _ in range(wanted):
        chances = worth * distance + 1e-12
        chosen.append(int(rng.choice(len(vectors), p=chances / chances.sum())))
        distance = np.minimum(distance, (1 - vectors @ vectors[chosen[-1]]).clip(min=0))
    return chosen


def _nearest_centres(vectors: Floats, centres: Floats) -> Ints:
    blocks = (vectors[start : start + _BLOCK] @ centres.T for start in range(0, len(vectors), _BLOCK))
    return np.concatenate([block.argmax(axis=1) for block in blocks])
