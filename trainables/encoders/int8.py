"""Weights that are rounded to int8, each row with a step of its own."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from trainables.arrays import Floats

TINY = np.float32(1e-12)


@dataclass(frozen=True)
class Int8Matrix:
    """A rounded matrix. States are multiplied by `sizes` if there are any, then by `values`, then by `steps`."""

    values: NDArray[np.int8]
    """(inputs, outputs)"""
    steps: Floats
    sizes: Floats | None = None

    @classmethod
    def of(cls, matrix: Floats, sizes: Floats | None = None) -> Self:
        """Round a matrix that is (outputs, inputs), as torch has it."""
        values, steps = round_rows(matrix if sizes is None else matrix / sizes)
        return cls(np.ascontiguousarray(values.T), steps, sizes)

    def floats(self) -> Floats:
        """Restore the matrix in float32, (outputs, inputs)."""
        matrix = np.multiply(self.values.T, self.steps[:, None], order="C")
        return matrix if self.sizes is None else matrix * self.sizes


def input_sizes(matrix: Floats) -> Floats:
    """Measure the size of each input dimension's weights.

    After a norm, a few dimensions are huge and have tiny weights. Moving these sizes onto the states evens them out,
    which halves the rounding error.
    """
    return np.linalg.norm(matrix, axis=0) + TINY


def round_rows(matrix: Floats) -> tuple[NDArray[np.int8], Floats]:
    steps = np.abs(matrix).max(axis=1) / 127 + TINY
    return np.rint(matrix / steps[:, None]).astype(np.int8), steps
