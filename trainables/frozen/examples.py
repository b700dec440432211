"""What a head learns from, and the axes along which it looks at that."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from trainables.arrays import Floats
from trainables.encoders.pooling import unit
from trainables.frozen.centres import group_means
from trainables.intent_names import sparse_indicators, with_intent_phrases
from trainables.member import LabelledTexts, Task

_EVEN_ROWS = 30
"""That all columns spread alike counts for as much as this many rows."""


class EmbeddedRows:
    """A task's training rows and its intents' names, as centred vectors."""

    def __init__(self, task: Task, encoder: str, first_column: int = 0) -> None:
        rows = with_intent_phrases(task)
        self.texts: Sequence[str] = rows.texts
        self.labels, self.objective = rows.labels, task.objective
        self.indicators = sparse_indicators(task, rows)
        self.names = len(rows.texts) - len(task.train.texts)
        """So many of the last rows are intents' names."""
        vectors = task.encoders.embed(encoder, rows.texts)[:, first_column:]
        self.origin: Floats = vectors.mean(axis=0, dtype=np.float64).astype(np.float32)
        self.vectors = vectors - self.origin
        self._half = (first_column + vectors.shape[1]) // 2
        self.weights = rows.row_weights
        self.outside = task.outside or LabelledTexts([], rows.labels[:0])
        """The out-of-scope rows. They are no part of the other fields, and so shape no axis."""
        self.outside_vectors = (
            task.encoders.embed(encoder, self.outside.texts)[:, first_column:] - self.origin
            if task.outside
            else vectors[:0].copy()
        )
        self.rows_per_intent = np.bincount(self.indicators.indices, minlength=len(task.intents))

    @property
    def intents_per_row(self) -> float:
        """The mean number of intents of the training rows that have any."""
        counts = np.diff(self.indicators.indptr)[: len(self.texts) - self.names]
        return float(counts[counts > 0].mean()) if counts.any() else 1.0

    def topics(self) -> Floats:
        """Return the latter half of each row's vector, not centred. That is the last layer's, which holds the topic."""
        return unit(self.vectors[:, -self._half :] + self.origin[-self._half :])

    def whitening(self, shrinkage: float) -> Floats:
        """Find axes, (width, width), that play down the directions in which one intent's rows vary.

        A higher `shrinkage` weakens that. The scale is the data's own, so one setting serves encoders whose vectors
        crowd together and those that spread out.
        """
        from scipy.linalg import cholesky, lapack

        total = self._scatter
        _, groups, counts = np.unique(self.objective.combinations(self.labels), return_inverse=True, return_counts=True)
        means = (group_means(groups) @ self.vectors) * np.sqrt(counts)[:, None]
        within = total - means.T @ means
        # The floor is for data with one row per intent, or with only equal rows.
        floor = shrinkage * max(np.trace(within), 0.05 * np.trace(total), 1e-6) / len(total)
        # It follows each column's own spread, so that the middle layer, whose vectors crowd, counts as much.
        spreads = total.diagonal() + max(np.trace(total), 1e-6) / len(total) * _EVEN_ROWS / len(self.texts)
        floor *= spreads / spreads.mean()
        within[np.diag_indices(len(total))] += floor
        return np.ascontiguousarray(lapack.dtrtri(cholesky(within, check_finite=False))[0], dtype=np.float32)

    def principal_axes(self, shrinkage: float) -> tuple[Floats, Floats]:
        """Find whitened principal axes, and the rows' falling variances along them, which sum to 1.

        Axes along which no row varies may be left out.
        """
        from scipy.linalg import eigh

        whitening = self.whitening(shrinkage)
        rows, width = self.vectors.shape
        if rows >= width:
            squares, turn = eigh(whitening.T @ self._scatter.astype(np.float32) @ whitening, driver="evd")
        else:
            points = self.vectors @ whitening
            squares, mixes = eigh(points @ points.T, driver="evd")
            varies = squares >= 1e-5 * squares[-1]
            squares, turn = squares[varies], unit(mixes[:, varies].T @ points).T
        variances = np.maximum(squares[::-1] / rows, 1e-9 / width)
        return whitening @ np.ascontiguousarray(turn[:, ::-1] / np.sqrt(variances.sum())), variances / variances.sum()

    @cached_property
    def _scatter(self) -> NDArray[np.float64]:
        return (self.vectors.T @ self.vectors).astype(np.float64)
