"""Pooling an encoder's last layer into one vector a text, and projecting it, as sentence-transformers does."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from trainables.arrays import Floats

_ERF = np.vectorize(math.erf, otypes=[np.float32])
ACTIVATIONS: dict[str, Callable[[Floats], Floats]] = {
    "Identity": lambda vectors: vectors,
    "Tanh": np.tanh,
    "ReLU": lambda vectors: vectors.clip(min=0),
    "GELU": lambda vectors: vectors * (1 + _ERF(vectors / math.sqrt(2))) / 2,
    "Sigmoid": lambda vectors: (1 + np.tanh(vectors / 2)) / 2,
    "SiLU": lambda vectors: vectors * (1 + np.tanh(vectors / 2)) / 2,
}
"""By their names in `torch.nn`."""

MODES = {
    "cls": "pooling_mode_cls_token",
    "max": "pooling_mode_max_tokens",
    "mean": "pooling_mode_mean_tokens",
    "mean_sqrt_len_tokens": "pooling_mode_mean_sqrt_len_tokens",
    "weightedmean": "pooling_mode_weightedmean_tokens",
    "lasttoken": "pooling_mode_lasttoken",
}
"""Each mode, and the flag that turns it on in older configs. Flagged modes are joined in this order."""


@dataclass(frozen=True)
class Dense:
    """A projection of pooled vectors. Its matrices are (outputs, inputs)."""

    weight: Floats
    bias: Floats
    residual: Floats | None
    activation: str
    normalises_input: bool

    def __call__(self, vectors: Floats) -> Floats:
        if self.normalises_input:
            vectors = unit(vectors)
        projected = ACTIVATIONS[self.activation](vectors @ self.weight.T + self.bias)
        return projected if self.residual is None else projected + vectors @ self.residual.T


@dataclass(frozen=True)
class Pooling:
    """The results of `modes` side by side, passed through `layers`."""

    modes: tuple[str, ...]
    skipped: int
    """How many subwords at the start are left out, as they are the prompt."""
    layers: tuple[Dense, ...]

    def __call__(self, states: Floats) -> Floats:
        """Pool (texts, length, width), with no padding, into (texts, `width`)."""
        vectors = np.concatenate([self.by_mode(mode, states) for mode in self.modes], axis=1)
        for layer in self.layers:
            vectors = layer(vectors)
        return vectors

    def width(self, states_width: int) -> int:
        return len(self.layers[-1].bias) if self.layers else len(self.modes) * states_width

    def by_mode(self, mode: str, states: Floats) -> Floats:
        length = states.shape[1]
        first = min(self.skipped, length - 1)
        kept = states[:, first:]
        match mode:
            case "cls":
                return kept[:, 0].copy()
            case "max":
                return kept.max(axis=1)
            case "mean":
                return kept.sum(axis=1) / (length - first)
            case "mean_sqrt_len_tokens":
                return kept.sum(axis=1) / math.sqrt(length - first)
            case "weightedmean":
                return np.average(kept, axis=1, weights=np.arange(first + 1, length + 1, dtype=np.float32))
            case "lasttoken":
                return kept[:, -1].copy()
        raise ValueError(f"{mode!r} is no pooling mode")


def unit(vectors: Floats) -> Floats:
    """Scale each row to length 1. A row of zeros stays as it is."""
    return vectors / np.maximum(np.sqrt((vectors * vectors).sum(axis=-1, keepdims=True)), 1e-12)
