"""The words and word pairs that a text shares with a kernel head's centres, which an encoder's vector blurs."""

from collections.abc import Sequence
from typing import Self

import numpy as np

from trainables.arrays import Floats, Sparse
from trainables.tfidf.ngrams import Ngrams
from trainables.tfidf.sparse import NgramTable, SparseRows

_WEIGHT = 0.35
_LONGEST = {"words": 2, "characters": 0}
_MAX_NGRAMS = 300_000
_COMMON = 96
"""The first n-grams are in so many rows that dense products are quicker."""
_BLOCK = 512


class SharedWords:
    def __init__(self, ngrams: Ngrams, centres: SparseRows) -> None:
        self._ngrams, self._centres = ngrams, NgramTable(centres, _COMMON)  # (n-grams, centres)

    @classmethod
    def fit(cls, texts: Sequence[str], merging: Sparse, gram: Floats) -> tuple[Self, float]:
        """Add the centres' word overlaps to the upper triangle of `gram`. Also give a text's overlap with itself."""
        ngrams, rows = Ngrams.fit(texts, **_LONGEST, limit=_MAX_NGRAMS)
        centres = merging @ rows
        common, rare = centres[:, :_COMMON].toarray(), centres[:, _COMMON:]
        for start in range(0, len(gram), _BLOCK):
            block = slice(start, start + _BLOCK)
            overlaps = common[block] @ common[start:].T + (rare[block] @ rare[start:].T).toarray()
            gram[block, start:] += _WEIGHT * overlaps
        own = _WEIGHT * float(np.square(rows.data).sum(dtype=np.float64)) / len(texts)
        return cls(ngrams, SparseRows.rounded(centres.T.tocsr() * np.float32(_WEIGHT))), own

    @classmethod
    def of(cls, arrays: dict[str, np.ndarray], centres: int, longest: dict[str, int] = _LONGEST) -> Self:
        by_ngram = SparseRows(arrays["values"].astype(np.float32), arrays["columns"], arrays["starts"], centres)
        return cls(Ngrams(arrays["buckets"], arrays["idf"], **longest), by_ngram)

    def arrays(self) -> dict[str, np.ndarray]:
        values, columns, starts, _ = self._centres.rows
        own = {"values": values.astype(np.float16), "columns": columns, "starts": starts}
        return {"buckets": self._ngrams.buckets, "idf": self._ngrams.idf, **own}

    @property
    def multiply_adds(self) -> int:
        # Cutting and hashing a text, then the scattered centres that have its words.
        return 1_500_000 + 100 * self._centres.rows.width

    def add_overlaps(self, texts: Sequence[str], likeness: Floats) -> None:
        for row, (values, columns) in zip(likeness, self._ngrams.rows(texts), strict=True):
            row += self._centres.weighted_sum(values, columns)
