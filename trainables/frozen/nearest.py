"""A head that gives a text the intent whose rows it is closest to. One row an intent is enough for it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from trainables.arrays import Floats
from trainables.encoders.pooling import unit
from trainables.frozen.examples import EmbeddedRows
from trainables.frozen.words import SharedWords
from trainables.tfidf.ngrams import Ngrams
from trainables.tfidf.sparse import SparseRows

SCALE = 20.0
"""A logit is this many times a cosine."""
_LONGEST = {"words": 1, "characters": 4}
_MAX_NGRAMS = 100_000
_OVERLAP_WEIGHT = 0.25
_MOST_OUTSIDE = 4096
_NEAR_OUTSIDE = 0.45
"""From this cosine on, an out-of-scope row counts against a text."""


@dataclass(frozen=True)
class NearestHead:
    """The cosine with the mean of each intent's rows, plus the overlap of words and their parts."""

    weights: Floats
    """(last layer's width, intents). The middle layer tells how a text is worded, and no description is worded so."""
    outside: Floats
    """(last layer's width, rows): the latest out-of-scope rows."""
    words: SharedWords

    @classmethod
    def fit(cls, data: EmbeddedRows, middle_width: int) -> Self:
        weighted = data.indicators * data.weights[:, None]
        means = (weighted / weighted.sum(axis=0).clip(min=1e-6)).T.tocsr()  # (intents, rows)
        outside = unit((data.outside_vectors[-_MOST_OUTSIDE:] + data.origin)[:, middle_width:])
        directions = unit(means @ unit((data.vectors + data.origin)[:, middle_width:]))
        ngrams, rows = Ngrams.fit(data.texts, **_LONGEST, limit=_MAX_NGRAMS)
        overlaps = SparseRows.rounded((means @ rows).T.tocsr() * np.float32(_OVERLAP_WEIGHT))
        return cls(np.ascontiguousarray(directions.T), np.ascontiguousarray(outside.T), SharedWords(ngrams, overlaps))

    @classmethod
    def of(cls, arrays: dict[str, np.ndarray]) -> Self:
        return cls(arrays["weights"], arrays["outside"], SharedWords.of(arrays, arrays["weights"].shape[1], _LONGEST))

    def arrays(self) -> dict[str, np.ndarray]:
        return {"weights": self.weights, "outside": self.outside, **self.words.arrays()}

    @property
    def multiply_adds(self) -> int:
        return self.weights.size + self.outside.size + self.words.multiply_adds

    def logits(self, vectors: Floats, texts: Sequence[str]) -> Floats:
        points = unit(vectors[:, -len(self.weights) :])
        likeness = points @ self.weights
        self.words.add_overlaps(texts, likeness)
        # One term for all intents changes no probability, and lowers the top logit near an out-of-scope row.
        excess = (points @ self.outside).max(axis=1, initial=-1) - _NEAR_OUTSIDE
        return (likeness - excess.clip(min=0)[:, None]) * np.float32(SCALE)
