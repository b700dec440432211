"""One-against-the-rest linear SVMs on sparse rows, solved for many intents at once.

The loss is the squared hinge. Its dual (Hsieh et al. 2008, equation 4) is descended one block of rows at a time:
a block's own small problem is dense, so nearly all of the work is matrix products.
"""

import math
from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array, hstack

from trainables.arrays import Flags, Floats, Ints

_BLOCK = 128
_STEPS = 12
_INTENTS_AT_ONCE = 192
_ROWS_PER_OWN = 3
_MIN_ROWS = 6000
_COMMON = 512
"""The first features are in so many rows that dense products are quicker."""


@dataclass(frozen=True)
class _Block:
    """Some rows, whose dual variables are solved for together."""

    own: Flags
    """(block, intents): which intents each row has."""
    common: Floats
    """(block, common features)"""
    rare: csr_array
    """(block, the other features)"""
    columns: Ints
    """The rare features that these rows have."""
    transposed: csr_array
    """(columns, block)"""
    gram: Floats
    """The dual's Hessian, (block, block)."""
    step: float
    ridges: Floats
    """(block, 1)"""


def fit_svm(rows: csr_array, targets: csr_array, c: float | Floats, limit: int, epochs: int) -> csr_array:
    """Fit the weights, (features, intents), of which at most `limit` are not zero. A score is `row @ weights - 1`.

    The offset is fixed, so a text that resembles no training text sits on every intent's negative margin, and so does
    every text for an intent that has no rows. `c` is the penalty on errors, for all rows or for each.
    """
    ridges = np.broadcast_to(1 / (2 * c), rows.shape[0]).astype(np.float32)
    rng = np.random.default_rng(0)
    intents = targets.shape[1]
    parts = []
    for some in np.array_split(np.arange(intents), math.ceil(intents / _INTENTS_AT_ONCE)):
        group = targets[:, some].astype(bool).toarray()
        order = rng.permutation(_rows_that_matter(rows, group))
        pieces = np.array_split(order, math.ceil(len(order) / _BLOCK))
        blocks = [_block(rows[piece], group[piece], ridges[piece]) for piece in pieces]
        parts.append(_keep_largest(_descend_by_blocks(blocks, epochs), limit * group.shape[1] // intents))
    return hstack(parts, format="csr")


def _rows_that_matter(rows: csr_array, group: Flags) -> Ints:
    """Pick the rows of a group of intents, and the other rows that most resemble one of those intents.

    Without this choice, the time would grow with rows times intents.
    """
    own = group.any(axis=1)
    wanted = max(_MIN_ROWS, _ROWS_PER_OWN * int(own.sum()))
    if wanted >= len(group):
        return np.arange(len(group))
    membership = csr_array(group[own].T.astype(np.float32))  # (group, own rows)
    directions = (membership @ rows[own]).T.toarray(order="C")  # (features, group)
    directions /= np.sqrt(np.einsum("fg,fg->g", directions, directions)) + 1e-12
    likeness = np.where(own, np.inf, (rows @ directions).max(axis=1))
    return np.argsort(-likeness, kind="stable")[:wanted]


def _block(rows: csr_array, own: Flags, ridges: Floats) -> _Block:
    common, rare = rows[:, :_COMMON].toarray(), rows[:, _COMMON:]
    columns, positions = np.unique(rare.indices, return_inverse=True)
    compact = csr_array((rare.data, positions.astype(np.int32), rare.indptr), shape=(len(own), len(columns)))
    transposed = compact.T.tocsr()
    gram = common @ common.T + (compact @ transposed).toarray() + np.diag(ridges)
    # No entry is negative, so a few power iterations bound the largest eigenvalue from above (Collatz-Wielandt).
    vector = gram @ gram.sum(axis=1)
    return _Block(
        own, common, rare, columns, transposed, gram, 1 / float((gram @ vector / vector).max()), ridges[:, None]
    )


def _descend_by_blocks(blocks: list[_Block], epochs: int) -> Floats:
    first = blocks[0]
    weights = np.zeros((first.common.shape[1] + first.rare.shape[1], first.own.shape[1]), dtype=np.float32)
    common, rare = np.split(weights, [_COMMON])
    # Signed dual variables, (block, intents): at least 0 for a row's own intent, at most 0 for the others.
    duals = [np.zeros(block.own.shape, dtype=np.float32) for block in blocks]
    rng = np.random.default_rng(0)
    for _ in range(epochs):
        for position in rng.permutation(len(blocks)):
            block, old = blocks[position], duals[position]
            gradient = block.common @ common + block.rare @ rare + block.ridges * old - np.float32(2) * block.own
            duals[position] = _solve(block, old, gradient, np.where(block.own, np.float32(1), np.float32(-1)))
            change = duals[position] - old
            common += block.common.T @ change
            rare[block.columns] += block.transposed @ change
    return weights


def _solve(block: _Block, start: Floats, gradient: Floats, signs: Floats) -> Floats:
    """Take accelerated projected gradient steps on one block's dual variables."""
    current = ahead = start
    # A step takes x to x - step * (gradient + gram @ (x - start)), of which only one product changes.
    kept = np.eye(len(start), dtype=np.float32) - np.float32(block.step) * block.gram
    fixed = np.float32(block.step) * (block.gram @ start - gradient)
    for step in range(_STEPS):
        moved = kept @ ahead + fixed
        moved *= moved * signs > 0
        current, ahead = moved, moved + step / (step + 3) * (moved - current)
    return current


def _keep_largest(weights: Floats, limit: int) -> csr_array:
    at = np.flatnonzero(weights != 0)
    if len(at) > limit:
        sizes = np.abs(weights.ravel()[at])
        at = at[sizes > np.partition(sizes, -limit - 1)[-limit - 1]]
    starts = np.searchsorted(at, np.arange(0, weights.size + 1, weights.shape[1])).astype(np.int32)
    return csr_array((weights.ravel()[at], (at % weights.shape[1]).astype(np.int32), starts), shape=weights.shape)
