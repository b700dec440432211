"""A multilingual encoder's word table in a few bits a weight: the commoner a piece, the more."""

import numpy as np
from numpy.typing import NDArray

from trainables.arrays import Floats, Halves, Ints
from trainables.encoders.int8 import TINY

_COMMON, _RARE = 16_384, 65_536
"""A vocabulary lists its commonest pieces first. Rows get four bits before the one, and two from the other on."""
_PLANES = np.arange(4)
_STEPS = np.array([1, 1.596, 0.996, 0.586, 0.335], np.float32)
"""For each number of bits, the step that rounds a standard normal variable with the least error."""
_ROWS_AT_ONCE = 256  # they stay in the cache


class PackedTable:
    """Row by row, `planes` holds each bit of a row's weights, the lowest bit first. A row with no bits is the mean."""

    def __init__(self, planes: NDArray[np.uint8], bits: NDArray[np.uint8], steps: Halves, columns: Floats) -> None:
        self._planes, self._bits, self._steps = planes, bits, steps
        self._mean, self._spread = columns
        self._starts = bits.cumsum(dtype=np.int64) - bits

    def rows(self, ids: Ints) -> Floats:
        """Unpack the rows with these ids, (*ids.shape, width)."""
        planes = self._planes.take(self._starts[ids, None] + _PLANES, axis=0, mode="clip")
        signs = np.unpackbits(planes, axis=-1, count=len(self._mean)) - np.float32(0.5)
        worth = np.exp2(_PLANES, dtype=np.float32) * (self._bits[ids, None] > _PLANES) * self._steps[ids, None]
        return (worth[..., None] * signs).sum(axis=-2) * self._spread + self._mean


def pack(table: Floats, unread: list[int]) -> dict[str, np.ndarray]:
    """Round a table, and give the arrays of its `PackedTable`. The `unread` rows get no bits."""
    bits = (4 - np.digitize(np.arange(len(table)), [_COMMON, _RARE])).astype(np.uint8)
    bits[unread] = 0
    sample = table[np.flatnonzero(bits)[:: 1 + len(table) // _COMMON]]
    mean, spread = sample.mean(axis=0), sample.std(axis=0) + TINY
    planes, steps = [], []
    for start in range(0, len(table), _ROWS_AT_ONCE):
        rows, own = (table[start : start + _ROWS_AT_ONCE] - mean) / spread, bits[start : start + _ROWS_AT_ONCE, None]
        sizes, top = _sizes(rows), np.exp2(own, dtype=np.float32) - 1
        levels = np.rint(rows / (sizes * _STEPS[own]) + top / 2).clip(0, top)
        steps.append(sizes / _sizes(levels - top / 2) * (own > 0))  # so that a row keeps its length
        packed = np.packbits(levels.astype(np.uint8)[:, None] & (1 << _PLANES[:, None]).astype(np.uint8), axis=-1)
        planes.append(packed[own > _PLANES])
    halves = np.concatenate(steps).ravel().astype(np.float16)
    return {"planes": np.concatenate(planes), "bits": bits, "steps": halves, "columns": np.stack([mean, spread])}


def _sizes(rows: Floats) -> Floats:
    return np.sqrt(np.square(rows).mean(axis=1, keepdims=True)) + TINY
