"""The rule of `fast` and `best`: a weighted mean, with weights that are shrunk towards a plain mean."""

from collections.abc import Collection, Sequence
from functools import partial

import numpy as np

from ensemble_search.model.policy import Mean
from ensemble_search.selection.intents.pool import PARTS, Pool, View, blocks
from trainables.arrays import Ints

_PRIOR_ROWS = 30
"""The belief that cheap members have equal weights, and costly ones none, counts for so many select rows."""
_LEVELLING_ROWS = 1000
"""The belief that TF-IDF and the first encoder's heads are level counts for more. TF-IDF thus keeps a weight: it
bears typos, which real traffic has and select rows seldom do."""
_LEVELLING_ROWS_FOR_LOG_LOSS = 100
"""Log loss feels a weak member on every row, and not only on the few whose guess it changes."""
_LEAST_WEIGHT = 0.04


class BrierScores:
    """Gives the Brier score of any mean of a pool's members: the squared error of its probabilities.

    That is a proper loss which follows accuracy more closely than log loss, since a few hopeless rows cannot rule it.
    It keeps no logits.
    """

    def __init__(self, pool: Pool) -> None:
        self.members = list(pool.entry)
        self._cheap = np.array([float(entry.cheap) for entry in pool.entries])
        first_encoder = next((entry.encoder for entry in pool.entries if entry.cheap and entry.encoder), None)
        self._levelled = self._cheap * [entry.encoder in (None, first_encoder) for entry in pool.entries]
        self._levelling_rows = _LEVELLING_ROWS_FOR_LOG_LOSS if pool.goal == "log-loss" else _LEVELLING_ROWS
        known = pool.objective.known(pool.gold)
        parts = [np.flatnonzero(known & (pool.parts == part)) for part in range(PARTS)]
        self._rows = np.array([len(rows) for rows in parts])
        # A part's loss under weights w is w @ products @ w: (parts, members, members).
        self._products = np.stack([_error_products(pool, rows) for rows in parts])

    @property
    def rows(self) -> int:
        return int(self._rows.sum())

    def weights(self, allowed: Collection[str], without_part: int | None = None) -> dict[str, float]:
        """Fit the weights of the `allowed` members, dropping those whose weight is too small."""
        kept, parts = np.flatnonzero(np.isin(self.members, list(allowed))), np.arange(PARTS) != without_part
        products = self._products[parts].sum(axis=0)
        prior, levelled = self._cheap, self._levelled
        if not prior[kept].any():
            prior = levelled = np.ones(len(self.members))
        prior = prior / prior[kept].sum()
        # One more wrong row, so that a member with none is not trusted without limit.
        row = (products.diagonal()[kept].min() + 1) / max(1, self._rows[parts].sum())
        shrinkage, levelling = row * _PRIOR_ROWS, row * (self._levelling_rows - _PRIOR_ROWS)
        while True:
            # w @ spread @ w is the squared distance of the levelled members' weights from their own mean.
            level = levelled[kept]
            spread = np.diag(level) - np.outer(level, level) / max(1, level.sum())
            penalty = shrinkage * np.eye(len(kept)) + levelling * spread
            weights = _minimise(products[np.ix_(kept, kept)] + penalty, shrinkage * prior[kept])
            if weights.min() >= _LEAST_WEIGHT:
                return {self.members[each]: weight for each, weight in zip(kept, weights.tolist(), strict=True)}
            kept = np.delete(kept, weights.argmin())

    def loss(self, allowed: Collection[str]) -> float:
        """Score the `allowed` members' weighted mean, per row and cross-fitted. One wrong row more keeps it above 0."""
        total = 1.0
        for part in range(PARTS):
            fitted = self.weights(allowed, without_part=part)
            weights = np.array([fitted.get(name, 0.0) for name in self.members])
            total += weights @ self._products[part] @ weights
        return float(total / max(1, self.rows))

    def gain(self, added: Collection[str], others: Collection[str]) -> float:
        """Measure the share of the `others`' loss that goes when these members are added. It may be negative."""
        return 1 - self.loss([*others, *added]) / self.loss(others)


class MeanFitter:
    """Makes the weighted means that have the lowest Brier score."""

    def __init__(self, pool: Pool) -> None:
        self._pool, self._scores = pool, BrierScores(pool)

    def rule(self, allowed: Sequence[str], without_part: int | None = None) -> Mean:
        weights = self._scores.weights(allowed, without_part)
        return self._pool.mean(map(self._pool.part, weights, weights.values()), without_part)

    def cross_fitted(self, allowed: Sequence[str] | None = None) -> View:
        """Answer each row by the mean that is fitted without the row's part. By default it is of all the members."""
        return self._pool.cross_fitted(partial(self.rule, allowed or self._scores.members))


def _error_products(pool: Pool, rows: Ints) -> np.ndarray:
    products = np.zeros((len(pool.entries),) * 2)
    for block in blocks(len(rows), pool.intents * len(pool.entries)):
        logits, gold = {name: pool.logits[name][rows[block]] for name in pool.entry}, pool.gold[rows[block]]
        each = [pool.part(name).probabilities(logits, pool.objective) for name in pool.entry]
        errors = np.array(each, dtype=np.float64) - pool.objective.indicators(gold, pool.intents)
        products += np.tensordot(errors, errors, ((1, 2), (1, 2)))
    return products


def _minimise(quadratic: np.ndarray, linear: np.ndarray) -> np.ndarray:
    """Find the w that sums to 1 and has the least w @ quadratic @ w - 2 * linear @ w. Rounded, so that it repeats."""
    free, spread = np.linalg.solve(quadratic, np.stack([linear, np.ones(len(linear))], axis=1)).T
    return (free + spread * (1 - free.sum()) / spread.sum()).round(6)
