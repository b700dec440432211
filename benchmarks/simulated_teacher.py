"""A stand-in for an LLM that labels texts. Every figure that rests on it is to be called simulated."""

from collections.abc import Collection, Sequence

import numpy as np

from trainables.arrays import Floats
from trainables.encoders.pooling import unit

ACCURACY = 0.85
_WHIM = 0.1
"""The standard deviation of its own leanings, beside cosines."""


class SimulatedTeacher:
    """Is right on 85% of the texts that it is made with, and errs towards similar intents, alike for similar texts.

    An intent appeals to it by the text's cosine with that intent's mean text, plus a random leaning that is linear in
    the text's vector. The true intent gets a bonus, which is just large enough for the stated accuracy.
    """

    def __init__(self, texts: Sequence[str], labels: Sequence[str], vectors: Floats, seed: int = 0) -> None:
        names, gold = np.unique(labels, return_inverse=True)
        self._intents: list[str] = names.tolist()
        self._rows, self._labels = {text: row for row, text in enumerate(texts)}, labels
        points, is_gold = unit(vectors - vectors.mean(axis=0)), np.eye(len(names), dtype=bool)[gold]
        leanings = np.random.default_rng(seed).normal(scale=_WHIM, size=(len(names), points.shape[1]))
        appeal = points @ (unit(is_gold.T @ points) + leanings).T  # (texts, intents)
        shortfall = np.where(is_gold, -np.inf, appeal).max(axis=1) - appeal[is_gold]
        self._appeal = appeal + is_gold * np.quantile(shortfall, ACCURACY)

    def choose(self, text: str, options: Collection[str] | None = None) -> str | None:
        """Name the text's intent among `options`, or among all. None if it knows the intent, and that is no option."""
        row = self._rows[text]
        ranked = [self._intents[at] for at in np.argsort(-self._appeal[row])]
        if options is None or ranked[0] in options:
            return ranked[0]
        return None if ranked[0] == self._labels[row] else next((each for each in ranked if each in options), None)
