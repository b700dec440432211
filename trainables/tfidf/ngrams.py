"""Texts to TF-IDF rows over hashed word and character n-grams, a whole batch at a time."""

from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Self
from zlib import crc32

import numpy as np
from numpy.typing import NDArray

from trainables.arrays import Floats, Ints, Sparse
from trainables.text import MAX_CHARACTERS, normalise, units
from trainables.tfidf.sparse import SparseRows

_BITS = 23
_HASH_BITS = 21
"""A bucket is a kind of n-gram in its top two bits, and a hash in the others."""
_WORD, _PHRASE, _SHORT, _LONG = range(4)
_SHARES = np.array([0.3, 0.15, 0.2, 0.35], dtype=np.float32)
"""Each kind's share of a row's squared length: words, runs of words, one or two characters, longer runs of them."""
_IDF_POWER = 0.7
_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)
_CHUNK = 512
_LAST_KEY = np.array([_CHUNK << _BITS])


class Ngrams:
    """The n-grams that a model knows: column j is bucket `buckets[j]`, with weight `idf[j]`."""

    def __init__(self, buckets: NDArray[np.int32], idf: Floats, words: int, characters: int) -> None:
        self.buckets, self.idf = buckets, idf
        self._longest = words, characters
        # Column 0 stands for every unknown n-gram, which lengthens a row as the rarest known one would.
        self._columns = np.zeros(2**_BITS, dtype=np.min_scalar_type(len(buckets)))
        self._columns[buckets] = np.arange(1, len(buckets) + 1)
        self._weights = np.concatenate([[idf.max(initial=1.0)], idf], dtype=np.float32)

    @classmethod
    def fit(cls, texts: Sequence[str], words: int, characters: int, limit: int) -> tuple[Self, Sparse]:
        """Choose the `limit` n-grams that are in the most texts, and also give those texts' TF-IDF rows."""
        from scipy.sparse import vstack

        counted = [_count(chunk, words, characters) for chunk in _chunks(texts)]
        buckets, frequency = np.unique(np.concatenate([found for _, found, _ in counted]), return_counts=True)
        kept = np.argsort(-frequency, kind="stable")[:limit]
        idf = (1 + np.log((1 + len(texts)) / (1 + frequency[kept]))) ** _IDF_POWER
        ngrams = cls(buckets[kept], idf.astype(np.float32), words, characters)
        rows = [ngrams._tfidf(len(chunk), *counts) for chunk, counts in zip(_chunks(texts), counted, strict=True)]
        return ngrams, vstack([each.for_scipy() for each in rows], format="csr")

    def rows(self, texts: Sequence[str]) -> Iterator[tuple[Floats, NDArray[np.integer]]]:
        """Yield each text's TF-IDF values and their columns. A row's length is 1, less its unknown n-grams' share."""
        for chunk in _chunks(texts):
            yield from self._tfidf(len(chunk), *_count(chunk, *self._longest)).each()

    def _tfidf(self, texts: int, rows: NDArray[np.int32], buckets: NDArray[np.int32], counts: Floats) -> SparseRows:
        columns = self._columns.take(buckets)
        values = (1 + np.log(counts)) * self._weights.take(columns)
        parts = 4 * rows + (buckets >> _HASH_BITS)
        squares = np.bincount(parts, values * values, 4 * texts).reshape(texts, 4)
        values /= np.sqrt(squares / _SHARES, dtype=np.float32).take(parts)
        known = columns > 0
        starts = rows[known].searchsorted(np.arange(texts + 1, dtype=np.int32)).astype(np.int32)
        return SparseRows(values[known], columns[known] - 1, starts, len(self.buckets))


def _chunks(texts: Sequence[str]) -> Iterator[Sequence[str]]:
    return (texts[start : start + _CHUNK] for start in range(0, len(texts), _CHUNK))


def _count(texts: Sequence[str], words: int, characters: int) -> tuple[NDArray[np.int32], NDArray[np.int32], Floats]:
    """Count the texts' n-grams, as sorted arrays of rows, buckets and counts."""
    cut = [["^", *units(text), "$"] for text in texts]
    spelled = [f" {normalise(text, MAX_CHARACTERS)} " for text in texts] if characters else []
    word_symbols = np.fromiter(map(crc32, map(str.encode, chain.from_iterable(cut))), dtype=np.uint64)
    character_symbols = np.frombuffer("".join(spelled).encode("utf-32-le"), dtype="<u4").astype(np.uint64)
    keys = [
        *_hash_ngrams(word_symbols, [len(text) for text in cut], words, (_WORD, _PHRASE)),
        *_hash_ngrams(character_symbols, [len(text) for text in spelled], characters, (_SHORT, _SHORT, _LONG)),
    ]
    ordered = np.concatenate([*keys, _LAST_KEY])
    ordered.sort()
    lasts = (ordered[1:] != ordered[:-1]).nonzero()[0]  # `np.unique` takes twice as long on one text
    found, counts = ordered[lasts], lasts + 1
    counts[1:] = lasts[1:] - lasts[:-1]
    return (found >> _BITS).astype(np.int32), (found & (2**_BITS - 1)).astype(np.int32), counts.astype(np.float32)


def _hash_ngrams(symbols: NDArray[np.uint64], lengths: list[int], longest: int, kinds: Sequence[int]) -> Iterator[Ints]:
    """Yield, for each length of n-gram, the row and the bucket of every occurrence, packed into one number.

    `kinds` go with the lengths from 1 up, and the last stands for all longer ones.
    """
    prefixes = (np.arange(len(lengths)) << _BITS).repeat(lengths)
    hashes = np.ones(len(symbols) + 1, dtype=np.uint64)
    for extra in range(min(longest, len(symbols))):
        hashes = (hashes[:-1] + symbols[extra:]) * _MULTIPLIER
        first = prefixes[: len(hashes)]
        kind = kinds[min(extra, len(kinds) - 1)] << _HASH_BITS
        yield (first | kind | (hashes >> (64 - _HASH_BITS)).view(np.int64))[first == prefixes[extra:]]
