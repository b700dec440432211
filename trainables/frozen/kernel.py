"""Kernel ridge regression on an encoder's vectors, as NumPy arrays."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from trainables.arrays import Floats
from trainables.encoders.pooling import unit
from trainables.frozen.centres import group_means, merge_rows
from trainables.frozen.examples import EmbeddedRows
from trainables.frozen.words import SharedWords

_BALANCE = 0.15
_SCORE_NOISE = 0.08
_LOGIT_SCALE = 2.0
_FEW_OUTSIDE = 3
"""With so many out-of-scope rows, the evidence for and against being one of them has half its weight."""
_TOP_SCORE = 1.5
"""In that evidence the best intent's score counts so many times, and each other term once."""
_FARTHEST = 1.5
"""No text counts as more than so many usual distances from the rows, which are all close where they are few."""
_DOUBTED_RIDGE = 0.5
"""A row of weight w has (1 / w - 1) times this added to its ridge. The plain ridge is too small to outvote a label."""
_UNMERGED_ROWS, _ROWS_PER_FURTHER_CENTRE = 4096, 4
_BLOCK = 512
_HALVED = ("axes", "centres", "means", "weights")


def centre_count(rows: int, limit: int) -> int:
    """Choose how many centres to keep. Many rows hold many near copies, and a fit takes the cube of this number."""
    return min(rows, limit, _UNMERGED_ROWS + (rows - _UNMERGED_ROWS) // _ROWS_PER_FURTHER_CENTRE)


@dataclass(frozen=True)
class KernelHead:
    """Kernel ridge regression. The kernel is exp(sharpness * (cosine - 1)), plus the overlap of the words."""

    origin: Floats
    """(width,)"""
    axes: Floats
    """(width, width), those that are kept first."""
    centres: Floats
    """(centres, kept axes): the training rows or, if there are too many, means of close ones."""
    means: Floats
    """(intents, kept axes): each intent's direction. Empty if intents do not compete."""
    weights: Floats
    """(centres, intents), and a last column for being out of scope if any centre is."""
    sharpness: Floats
    """(1,)"""
    words: SharedWords | None
    """None if the stored head has none."""
    topics: Floats | None = None
    """(centres in scope, half the width): their plain vectors. No columns if intents do not compete.

    The centres after these are out of scope. None if there are no such.
    """

    @property
    def intents(self) -> int:
        return self.weights.shape[1] - (self.topics is not None)

    @classmethod
    def fit(cls, data: EmbeddedRows, sharpness: float, ridge: float, shrinkage: float, limit: int) -> Self:
        from scipy.linalg import cho_factor, cho_solve
        from scipy.sparse import block_diag

        axes = data.whitening(shrinkage)
        axes = _rounded(axes / np.abs(axes).max())
        points = unit(data.vectors @ axes)
        means = _rounded(unit(data.indicators.T @ points)) if data.objective.competing else points[:0].copy()
        strata, inside, outside = data.objective.strata(data.labels), len(points), len(data.outside_vectors)
        if outside:
            points = np.concatenate([points, unit(data.outside_vectors @ axes)])
            strata = np.append(strata, np.full(outside, strata.max() + 1))
        groups = merge_rows(points, strata, centre_count(len(points), limit))
        merging = group_means(groups)
        centres = _rounded(merging @ points)
        del points

        # A text with several intents shows only a part of each, and is less close to the texts that share one with it.
        # So the kernel reaches further, and a name, which shows its intent whole, has a higher target.
        sharpness /= data.intents_per_row
        targets = data.indicators.copy()
        targets.data[targets.indptr[inside - data.names] :] *= data.intents_per_row
        # The ridge holds a rare intent's scores down most, so its target is a little higher.
        heights = (data.rows_per_intent.clip(min=1) * len(data.rows_per_intent) / inside) ** -_BALANCE
        targets.data *= heights[targets.indices]
        if outside:
            targets = block_diag([targets, np.ones((outside, 1), dtype=np.float32)], format="csr")

        gram = np.zeros((len(centres), len(centres)), dtype=np.float32)  # only its upper triangle is read
        for start in range(0, len(gram), _BLOCK):
            block = slice(start, start + _BLOCK)
            gram[block, start:] = _kernel(centres[block] @ centres[start:].T, sharpness)
        words, self_overlap = SharedWords.fit([*data.texts, *data.outside.texts], merging, gram)
        # A centre stands for several rows, so its target is that much surer. A single row gains the ridge.
        doubts = _DOUBTED_RIDGE * (merging @ (1 / np.append(data.weights, data.outside.row_weights) - 1))
        gram[np.diag_indices(len(gram))] += (1 + self_overlap - gram.diagonal() + ridge + doubts) / np.bincount(groups)
        # The transpose is the same matrix in LAPACK's order, so it is factorised where it lies.
        factor = cho_factor(gram.T, lower=True, overwrite_a=True, check_finite=False)
        weights = cho_solve(factor, (merging @ targets).toarray(order="F"), overwrite_b=True, check_finite=False)
        del gram, factor
        weights = _rounded(np.ascontiguousarray(weights))
        topics = None
        if outside:
            topics = _rounded(group_means(groups[:inside]) @ (data.topics() if len(means) else data.vectors[:, :0]))
        return cls(data.origin, axes, centres, means, weights, np.array([sharpness], dtype=np.float32), words, topics)

    @classmethod
    def of(cls, arrays: dict[str, np.ndarray]) -> Self:
        own = {name: arrays.pop(name).astype(np.float32, copy=False) for name in ("origin", "sharpness", *_HALVED)}
        topics = arrays.pop("topics").astype(np.float32) if "topics" in arrays else None
        return cls(**own, words=SharedWords.of(arrays, len(own["centres"])) if arrays else None, topics=topics)

    def arrays(self) -> dict[str, np.ndarray]:
        halved = {name: getattr(self, name).astype(np.float16) for name in _HALVED}
        words = self.words.arrays() if self.words else {}
        topics = {} if self.topics is None else {"topics": self.topics.astype(np.float16)}
        return {"origin": self.origin, "sharpness": self.sharpness, **halved, **words, **topics}

    @property
    def multiply_adds(self) -> int:
        own = sum(getattr(self, name).size for name in ("origin", "sharpness", *_HALVED))
        return own + (self.words.multiply_adds if self.words else 0) + (0 if self.topics is None else self.topics.size)

    def logits(self, vectors: Floats, texts: Sequence[str]) -> Floats:
        points = unit((vectors[:, -len(self.origin) :] - self.origin) @ self.axes)[:, : self.centres.shape[1]]
        cosines = points @ self.centres.T  # (texts, centres)
        inside = len(self.centres if self.topics is None else self.topics)
        nearest, nearest_outside = cosines[:, :inside].max(axis=1), cosines[:, inside:].max(axis=1, initial=0)
        likeness = _kernel(cosines, self.sharpness.item())
        if self.words:
            self.words.add_overlaps(texts, likeness)
        scores, outside = np.split(likeness @ self.weights, [self.intents], axis=1)
        # The scores estimate probabilities, so their logits are a logarithm, bent to pass through 0 where noise rules.
        logits: Floats = np.arcsinh(scores / _SCORE_NOISE)
        logits *= _LOGIT_SCALE
        if not len(self.means):
            return logits
        closeness = nearest + (points @ self.means.T).max(axis=1)
        if self.topics is not None:
            # Whitening plays down a topic that all intents share, so the plain cosine takes the place of `nearest`.
            distance = 1 - (unit(vectors[:, -self.topics.shape[1] :]) @ self.topics.T).max(axis=1)
            for_scope = (
                1 - (distance / self._usual_distance).clip(max=_FARTHEST) - nearest + _TOP_SCORE * scores.max(axis=1)
            )
            count = len(self.centres) - inside
            closeness += (for_scope - outside[:, 0] - nearest_outside) * np.float32(count / (count + _FEW_OUTSIDE))
        # One term for all intents changes no probability, and makes the top logit a sign of being in scope.
        return logits + (closeness + scores.max(axis=1) - logits.max(axis=1))[:, None]

    @cached_property
    def _usual_distance(self) -> float:
        """One less the mean cosine between two topics. It is small for encoders whose vectors crowd together."""
        assert self.topics is not None
        return max(0.05, 1 - float(np.square(self.topics.mean(axis=0)).sum()))


def _rounded(array: Floats) -> Floats:
    """Round to float16's values, in place. It is done before fitting, so the search scores just what is served."""
    array[:] = array.astype(np.float16)
    return array


def _kernel(cosines: Floats, sharpness: float) -> Floats:
    """Turn cosines into the kernel's values, in place."""
    cosines -= 1
    cosines *= sharpness
    return np.exp(cosines, out=cosines)
