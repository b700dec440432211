"""Label propagation: texts that lie close together correct each other's guesses."""

import numpy as np

from trainables.arrays import Flags, Floats, Sparse
from trainables.encoders.pooling import unit

NEIGHBOURS = 12
_THEIR_SHARE, _STEPS = 0.7, 15
_CHUNK = 256


def spread(vectors: Floats, known: Flags, guessed: Floats) -> Floats:
    """Mix each row of `guessed` with its neighbours'. `vectors` are of the labelled rows, then of the guessed ones.

    The intents' shares are not evened out: that gains on a benchmark, and loses far more on logs that are as uneven
    as real ones.
    """
    # The logs' own mean may lie inside their commonest intent, whose texts would then point every way.
    return smooth(link(unit(vectors - vectors[: len(known)].mean(axis=0))), guessed, known)


def link(points: Floats, count: int = NEIGHBOURS) -> Sparse:
    """Link each unit vector with its `count` nearest, both ways, in a (points, points) matrix."""
    from scipy.sparse import csr_array

    count, nearest, closeness = min(count, len(points) - 1), [], []
    for start in range(0, len(points), _CHUNK):
        cosines = points[start : start + _CHUNK] @ points.T
        np.fill_diagonal(cosines[:, start:], -1)
        nearest.append(np.argpartition(cosines, -count, axis=1)[:, -count:].copy())
        closeness.append(np.take_along_axis(cosines, nearest[-1], axis=1).clip(1e-3) ** 3)
    rows = np.arange(len(points)).repeat(count)
    links = csr_array((np.vstack(closeness).ravel(), (rows, np.vstack(nearest).ravel())), shape=(len(points),) * 2)
    return links + links.T


def smooth(links: Sparse, guessed: Floats, known: Flags | None = None) -> Floats:
    """Mix each row of `guessed` with its neighbours'. `links` are of any `known` rows, then of the guessed ones."""
    beliefs = np.vstack([guessed] if known is None else [known, guessed], dtype=np.float32)
    first = len(beliefs) - len(guessed)
    links = links[first:]  # (guessed, known + guessed)
    shares = _THEIR_SHARE / links.sum(axis=1)[:, None]
    for _ in range(_STEPS):
        beliefs[first:] = (1 - _THEIR_SHARE) * guessed + shares * (links @ beliefs)
    return beliefs[first:]
