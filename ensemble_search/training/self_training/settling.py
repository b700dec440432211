"""Guessing the logs' intents from descriptions, with too few labelled rows to tell a good guess by."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ensemble_search.model.classifier import scores
from ensemble_search.training.self_training.spreading import NEIGHBOURS, link, smooth
from trainables.arrays import Floats
from trainables.encoders.pooling import unit
from trainables.frozen.nearest import SCALE
from trainables.frozen.recipe import FrozenRecipe
from trainables.member import Task

_ROUNDS, _EVENING_STEPS = 4, 15
_GROUP_SHARE = 0.4
"""Of a text's likeness to an intent, so much is that to the logs that have the intent. The rest is to its rows."""
_KERNEL_WEIGHT = 1.5
_WORDING_SPREAD = 0.4
"""Where all intents are equally common, their guessed shares vary by this much of the mean, as some names draw more."""


class Settled(NamedTuple):
    probabilities: Floats
    """(logs, intents)"""
    closeness: Floats
    """Each text's cosine with the rows of the intent that it is closest to."""
    points: Floats
    """The logs as centred unit vectors."""


def settle(task: Task, encoder: str, logs: Sequence[str]) -> Settled:
    """Let each intent move from its description to the group of logs around it, in rounds of soft guesses."""
    from scipy.special import softmax

    texts, intents = [*task.train.texts, *logs], len(task.intents)
    nearest, kernel = (
        scores(FrozenRecipe(encoder=encoder, head=head).fit(task), texts) for head in ("nearest", "kernel")
    )
    # The kernel head follows single rows. That misleads where they are descriptions, and helps as labels come.
    from_rows = (1 - _GROUP_SHARE) * nearest + _KERNEL_WEIGHT * max(0, 1 - intents / len(task.train.texts)) * kernel
    vectors = task.encoders.embed(encoder, texts)
    points = unit(vectors - vectors.mean(axis=0))
    links = link(points, min(NEIGHBOURS, len(texts) // intents))

    from_groups = nearest
    shares = _likely_shares(smooth(links, softmax(from_rows + _GROUP_SHARE * from_groups, axis=1)).mean(axis=0))
    for _ in range(_ROUNDS):
        beliefs = smooth(links, _with_shares(softmax(from_rows + _GROUP_SHARE * from_groups, axis=1), shares))
        from_groups = SCALE * points @ unit(np.square(beliefs).T @ points).T
    closeness = nearest.max(axis=1) / SCALE
    return Settled(*(each[len(task.train.texts) :] for each in (beliefs, closeness, points)))


def _likely_shares(guessed: Floats) -> Floats:
    """Even out the intents' guessed shares by as much as wording explains. Very uneven ones are mostly real."""
    variation = guessed.std() / guessed.mean()
    shares = guessed ** (1 - (_WORDING_SPREAD / max(variation, _WORDING_SPREAD)) ** 2)
    return shares / shares.sum()


def _with_shares(probabilities: Floats, shares: Floats) -> Floats:
    """Scale each intent's probabilities until it has its share of the texts (Sinkhorn's method)."""
    for _ in range(_EVENING_STEPS):
        probabilities *= shares / (probabilities.mean(axis=0) + 1e-9)
        probabilities /= probabilities.sum(axis=1, keepdims=True)
    return probabilities
