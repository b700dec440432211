"""The TF-IDF family: word and character n-grams with a linear SVM. It needs no download and no torch."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import ClassVar, Literal

import numpy as np
from pydantic import Field
from safetensors.numpy import load_file, save_file

from trainables.arrays import Floats
from trainables.intent_names import sparse_indicators, with_intent_phrases
from trainables.member import Range, Recipe, Shape, SharedEncoders, Space, Task
from trainables.tfidf.ngrams import Ngrams
from trainables.tfidf.sparse import NgramTable, SparseRows

_FILE = "tfidf.safetensors"
_MAX_NGRAMS = 300_000
_MAX_WEIGHTS = 4_000_000
_MAX_DENSE = 2**24
_FEW_ROWS = 4000
_LOGIT_SCALE = 5.0
"""Brings margins to about the size of log-odds, which a vote compares between members."""


class TfidfRecipe(Recipe):
    family: Literal["tfidf"] = "tfidf"
    words: int = Field(2, ge=1, le=4)
    """The longest word n-gram. A Chinese character counts as a word."""
    characters: int = Field(4, ge=1, le=8)
    """The longest character n-gram."""
    c: float = Field(2.0, gt=0)
    """The SVM's penalty on errors."""

    cheap: ClassVar[bool] = True

    def fit(self, task: Task) -> TfidfMember:
        from trainables.tfidf.svm import fit_svm

        train = with_intent_phrases(task.with_outside_rows())
        ngrams, rows = Ngrams.fit(train.texts, self.words, self.characters, _MAX_NGRAMS)
        penalties = self.c * train.row_weights
        weights = fit_svm(rows, sparse_indicators(task, train), penalties, _MAX_WEIGHTS, self._epochs(len(train.texts)))
        return TfidfMember(ngrams, SparseRows.rounded(weights))

    def load(self, folder: Path, encoders: SharedEncoders, device: str = "cpu") -> TfidfMember:
        saved = load_file(folder / _FILE)
        weights = SparseRows(
            saved["weights"].astype(np.float32), saved["intents"], saved["starts"], int(saved["shape"][1])
        )
        return TfidfMember(Ngrams(saved["buckets"], saved["idf"], self.words, self.characters), weights)

    @property
    def space(self) -> Space:
        return {"words": Range(1, 3), "characters": Range(3, 6), "c": Range(0.2, 10.0, log=True)}

    @property
    def learns_out_of_scope(self) -> bool:
        return True

    def _epochs(self, rows: int) -> int:
        """Choose the number of passes. Among many rows most repeat what others have taught, so fewer will do."""
        return 3 if rows > _FEW_ROWS else 6

    def seconds(self, shape: Shape) -> float:
        per_token = 5e-6 + 3e-8 * self._epochs(shape.rows) * min(shape.intents, 1200)
        return 0.05 + shape.rows * shape.tokens * per_token

    def memory(self, shape: Shape) -> int:
        # The rows, the weights of a group of intents, and a fold's logits on their way to the run.
        tokens = int(shape.rows * shape.tokens)
        return 2**30 + 1000 * tokens + 1200 * min(tokens, _MAX_NGRAMS) + 4 * shape.rows * shape.intents


class TfidfMember:
    def __init__(self, ngrams: Ngrams, weights: SparseRows) -> None:
        self._ngrams, self._weights = ngrams, weights  # (n-grams, intents)
        self._table = NgramTable(weights, _MAX_DENSE // weights.width)

    @property
    def cost(self) -> float:
        # Cutting and hashing a text, then some 250 scattered rows of weights.
        return 1_700_000 + 6_000 * self._weights.width

    def logits(self, texts: Sequence[str]) -> Floats:
        logits = np.empty((len(texts), self._weights.width), dtype=np.float32)
        for at, row in enumerate(self._ngrams.rows(texts)):
            logits[at] = self._table.weighted_sum(*row)
        logits -= 1
        logits *= _LOGIT_SCALE
        return logits

    def save(self, folder: Path) -> None:
        arrays: dict[str, np.ndarray] = {
            "buckets": self._ngrams.buckets,
            "idf": self._ngrams.idf,
            "weights": self._weights.values.astype(np.float16),
            "intents": self._weights.columns,
            "starts": self._weights.starts,
            "shape": np.array([len(self._ngrams.buckets), self._weights.width]),
        }
        save_file(arrays, folder / _FILE)
