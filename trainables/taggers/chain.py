"""A linear-chain conditional random field over BIO tags (Lafferty et al. 2001), in NumPy.

Scores are (texts, length, tags), padded at the end, and `real`, (texts, length), says which tokens are there.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from trainables.arrays import Flags, Floats, Ints
from trainables.tags import TagSet, padded_batches, token_counts

FLOOR = -20.0
"""No score counts as further below the best, so that some valid path always has a probability."""


def tag_parts(tags: TagSet) -> Floats:
    """Mark what each tag is made of, (parts, tags). Tags that share a part, such as a role, share its weights."""
    parts: list[list[object]] = [["outside"]]
    for kind in tags.kinds:
        named = [pair for pair in zip(kind._fields, kind, strict=True) if pair[1] is not None]
        shared = [*named, kind] if len(named) > 1 else named
        parts += [["begins", *shared], ["continues", *shared]]
    names = dict.fromkeys(part for each in parts for part in each)
    return np.array([[name in each for each in parts] for name in names], dtype=np.float32)


class Gradients(NamedTuple):
    loss: float
    """The negative log-likelihood of the tags, summed over the texts."""
    scores: Floats
    transitions: Floats


class Chain:
    """The field with these `transitions`, (tag, next tag). Steps that BIO forbids are never taken."""

    def __init__(self, transitions: Floats) -> None:
        tags = np.arange(len(transitions))
        starts = (tags % 2 == 1) | (tags == 0)
        allowed = starts | (tags[:, None] == tags) | (tags[:, None] == tags - 1)
        self._starts: Floats = starts.astype(np.float32)
        self._steps = np.exp(transitions.clip(FLOOR, -FLOOR)) * allowed

    def log_marginals(self, scores: Floats, real: Flags) -> Floats:
        """Compute each tag's log-probability at each token, over all valid paths."""
        _, forward, backward, _ = self._passes(scores, real)
        return np.log(np.maximum(forward * backward, 1e-12)).transpose(1, 0, 2)

    def tag_logits(self, texts: Sequence[str], score: Callable[[Ints, Flags], Floats]) -> Floats:
        """Compute `log_marginals` in batches, (tokens, tags). `score` is given a batch's token positions and `real`."""
        counts = token_counts(texts)
        logits = np.empty((counts.sum(), len(self._steps)), dtype=np.float32)
        for at in padded_batches(counts):
            real = at >= 0
            logits[at[real]] = self.log_marginals(score(at, real), real)[real]
        return logits

    def gradients(self, scores: Floats, real: Flags, gold: Ints) -> Gradients:
        odds, forward, backward, totals = self._passes(scores, real)
        real, gold, size = real.T, gold.T, len(self._steps)
        errors = forward * backward * real[..., None]
        errors[real, gold[real]] -= 1
        follows = real[1:]
        expected = forward[:-1][follows].T @ (odds * backward / totals)[1:][follows] * self._steps
        pairs = gold[:-1][follows] * size + gold[1:][follows]
        seen = np.bincount(pairs, minlength=size * size).reshape(size, size).astype(np.float32)
        loss = np.log(totals[real][:, 0] / odds[real, gold[real]]).sum() - np.log(self._steps.ravel()[pairs]).sum()
        return Gradients(float(loss), errors.transpose(1, 0, 2), expected - seen)

    def _passes(self, scores: Floats, real: Flags) -> tuple[Floats, Floats, Floats, Floats]:
        """Run the forward and backward passes, scaled at each step by `totals`. The results have the length first."""
        odds = np.ascontiguousarray(scores.transpose(1, 0, 2))
        odds = np.exp(np.maximum(odds - odds.max(axis=2, keepdims=True), FLOOR))
        forward, backward, totals = np.empty_like(odds), np.ones_like(odds), np.empty_like(odds[..., :1])
        reached = self._starts
        for own, total, found in zip(odds, totals, forward, strict=True):
            np.multiply(own, reached, out=found)
            found /= np.add.reduce(found, axis=1, keepdims=True, out=total)
            reached = found.dot(self._steps)
        scaled, steps_back, is_real = odds / totals, self._steps.T, real.T[..., None]
        for step in range(len(odds) - 1, 0, -1):
            np.copyto(backward[step - 1], (scaled[step] * backward[step]).dot(steps_back), where=is_real[step])
        return odds, forward, backward, totals
