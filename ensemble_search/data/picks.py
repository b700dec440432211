"""What a row may decide, which follows from how it was picked."""

from collections import defaultdict
from collections.abc import Collection, Sequence

import numpy as np

from ensemble_search.data.dataset import Dataset, Pick
from trainables.arrays import Flags
from trainables.text import normalise

UNCHECKED: tuple[Pick, ...] = ("feedback", "llm", "description")
"""The picks that are not the owner's labels of real texts. Their rows train, and are never held out."""
UNCHECKED_WEIGHTS: dict[Pick, float] = {"feedback": 0.5, "llm": 0.5}
"""What such a label counts for in training, where the owner's counts for 1."""
TRAFFIC: tuple[Pick, ...] = ("random", "added")
"""The picks whose rows stand for real traffic, and so place the rejection rule."""


def picked(dataset: Dataset, picks: Collection[Pick]) -> Flags:
    """Flag the rows that were picked in one of these ways."""
    return np.array([pick in picks for pick in dataset.picks or ["given"] * len(dataset)], dtype=bool)


def pinned_labels(dataset: Dataset, intents: Sequence[str], oos_label: str | None) -> dict[str, tuple[int, ...] | None]:
    """Find the texts that people gave just one label: its intents' positions, or None for out of scope.

    Feedback counts only for a text that the owner has not labelled. Data with nothing to tell apart pins nothing.
    """
    if len(dataset.intents) < 2 and not dataset.has_rows_without_intent:
        return {}
    by_owner, by_feedback = defaultdict[str, set[frozenset[str]]](set), defaultdict[str, set[frozenset[str]]](set)
    names = dataset.row_intents or [(label,) for label in dataset.labels]
    for text, own, pick in zip(dataset.texts, names, dataset.picks or ["given"] * len(dataset), strict=True):
        if pick not in ("llm", "description"):
            (by_feedback if pick == "feedback" else by_owner)[normalise(text)].add(frozenset(own))
    positions = {intent: at for at, intent in enumerate(intents)}
    pinned: dict[str, tuple[int, ...] | None] = {}
    for text, (label, *others) in (by_feedback | by_owner).items():
        inside = {name for name in label if name != oos_label}
        if not others and inside <= positions.keys():
            pinned[text] = None if label and not inside else tuple(sorted(positions[name] for name in inside))
    return pinned
