"""Matching a text with each intent word by word, which tells close intents apart where they have few rows."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from trainables.arrays import Floats, Ints
from trainables.encoders.pooling import unit

_AXES = 192
_FEW_WORDS = 20_000


def matching_share(words: float) -> float:
    """Give 1 for rows with few words in all, falling to 0 at twice as many, where matching would be slow and large.

    It falls slowly, so that a member and its refit on more rows have logits of one scale.
    """
    return min(1.0, max(0.0, 2 - words / _FEW_WORDS))


@dataclass(frozen=True)
class WordMatcher:
    """Scores an intent by the mean, over a text's words, of the cosine with the closest word in any of its rows."""

    origin: Floats
    """(width,)"""
    axes: Floats
    """(width, axes): the principal ones."""
    words: Floats
    """(axes, words): unit vectors, by intent. Each intent has one of zeros too, in case it has no row."""
    starts: Ints
    """Where each intent's words begin."""

    @classmethod
    def fit(cls, rows: Sequence[Floats], labels: Ints, intents: int, weight: float) -> Self:
        """Keep the vectors of the rows' words, each row's being (words, width). Scores are multiplied by `weight`."""
        vectors = np.concatenate(rows)
        origin = vectors.mean(axis=0)
        vectors = unit(vectors - origin)
        axes = np.ascontiguousarray(np.linalg.eigh(vectors.T @ vectors)[1][:, -_AXES:])
        words = np.pad(weight * unit(vectors @ axes), [(0, intents), (0, 0)])
        owners = np.append(np.repeat(labels, [len(row) for row in rows]), np.arange(intents))
        order = np.lexsort([words[:, -1], owners])  # so that the model does not keep the texts' word order
        starts = np.searchsorted(owners[order], np.arange(intents))
        return cls(origin, axes, np.ascontiguousarray(words[order].T), starts)

    @classmethod
    def of(cls, arrays: dict[str, np.ndarray]) -> Self:
        return cls(arrays["origin"], arrays["axes"], arrays["words"].astype(np.float32), arrays["starts"])

    def arrays(self) -> dict[str, np.ndarray]:
        return vars(self) | {"words": self.words.astype(np.float16)}

    def scores(self, text: Floats) -> Floats:
        """Score each intent for one text's words, (words, width). With no words, all scores are 0."""
        cosines = unit((text - self.origin) @ self.axes) @ self.words
        return np.maximum.reduceat(cosines, self.starts, axis=1).sum(axis=0) / max(1, len(text))
