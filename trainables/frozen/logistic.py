"""Logistic regression on an encoder's vectors, as NumPy arrays."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from trainables.arrays import Floats
from trainables.frozen.examples import EmbeddedRows

_STEPS = 60
_ROWS_AT_ONCE, _LOGITS_AT_ONCE = 4096, 2**22
_LEAST_AXES = 384
_PRIOR_ROWS = 15


@dataclass(frozen=True)
class LogisticHead:
    origin: Floats
    """(width,)"""
    weights: Floats
    """(width, intents)"""
    bias: Floats

    @classmethod
    def fit(cls, data: EmbeddedRows, c: float, shrinkage: float) -> Self:
        objective = data.objective
        axes, variances = data.principal_axes(shrinkage)
        kept = max(_LEAST_AXES, len(axes) // 2)  # half of the axes hold nearly all that tells intents apart
        axes, variances = axes[:, :kept], variances[:kept]
        points = data.vectors @ axes
        weights, bias = _regression(points, variances, data, c / objective.linear_penalty)
        if objective.competing:
            # A small count says little of how often an intent is meant, so each counts as if it had some rows more.
            bias += np.log1p(_PRIOR_ROWS / data.rows_per_intent.clip(min=1)) * (data.rows_per_intent > 0)
        return cls(data.origin, axes @ weights, bias)

    @classmethod
    def of(cls, arrays: dict[str, np.ndarray]) -> Self:
        return cls(**arrays)

    def arrays(self) -> dict[str, np.ndarray]:
        return vars(self)

    @property
    def multiply_adds(self) -> int:
        return sum(array.size for array in vars(self).values())

    def logits(self, vectors: Floats, texts: object) -> Floats:
        return (vectors[:, -len(self.origin) :] - self.origin) @ self.weights + self.bias


def _regression(points: Floats, variances: Floats, data: EmbeddedRows, c: float) -> tuple[Floats, Floats]:
    """Minimise the weighted log loss plus |weights|^2 / 2c. The columns of `points` are uncorrelated."""
    from scipy.optimize import minimize

    objective, intents = data.objective, len(data.rows_per_intent)
    # In these units the loss curves about equally in every direction, so L-BFGS needs few steps.
    curvature = np.append(variances, 1) * len(points) * 0.1 / intents + 1 / c
    units = (curvature**-0.5).astype(np.float32)[:, None]
    chunk = min(_ROWS_AT_ONCE, 1 + _LOGITS_AT_ONCE // intents)
    chunks = []  # each has rows of one weight
    for share in np.unique(data.weights).tolist():
        own = slice(None) if (data.weights == share).all() else data.weights == share
        rows, labels = points[own], data.labels[own]
        chunks += [(share, rows[at : at + chunk], labels[at : at + chunk]) for at in range(0, len(rows), chunk)]

    def unpack(flat: NDArray[np.float64]) -> Floats:
        return flat.reshape(-1, intents).astype(np.float32) * units  # (axes + 1, intents), the bias last

    def loss_and_gradient(flat: NDArray[np.float64]) -> tuple[float, NDArray[np.float64]]:
        weights = unpack(flat)
        loss, gradient = float(np.square(weights).sum(dtype=np.float64)) / (2 * c), weights / c
        for share, rows, labels in chunks:
            gold = objective.indicators(labels, intents)
            part, errors = objective.loss_and_gradient(rows @ weights[:-1] + weights[-1], gold)
            loss += share * part
            errors *= share
            gradient[:-1] += rows.T @ errors
            gradient[-1] += errors.sum(axis=0)
        return loss, (gradient * units).ravel().astype(np.float64)

    options = {"maxiter": _STEPS, "maxcor": 5, "ftol": 1e-3}
    best = minimize(loss_and_gradient, np.zeros(len(units) * intents), jac=True, method="L-BFGS-B", options=options)
    weights = unpack(best.x)
    return weights[:-1], weights[-1].copy()
