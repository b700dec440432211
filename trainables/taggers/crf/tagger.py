"""A trained CRF: its features, and how they score tags."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
from safetensors.numpy import load_file, save_file

from trainables.arrays import Flags, Floats, Ints
from trainables.taggers.chain import Chain
from trainables.taggers.features import PREFIX_2, PREFIX_4, SHAPE, SUFFIX_2, SUFFIX_3, WORD, Template, TokenFeatures

_FILE = "crf.safetensors"
_FADING = np.float32(0.75) ** np.arange(41, dtype=np.float32) * (np.arange(41) > 0)
"""A word's weight for the token so far from it. The last stands for all that are farther."""

# Saved taggers rest on this order. Other templates need a new setting.
_NEAR: tuple[Template, ...] = (
    (),
    *(((0, attribute),) for attribute in (WORD, SHAPE, PREFIX_2, PREFIX_4, SUFFIX_2, SUFFIX_3)),
    *(((ahead, WORD),) for ahead in (-2, -1, 1, 2)),
    *(((ahead, WORD), (ahead + 1, WORD)) for ahead in (-2, -1, 0, 1)),
    ((-1, WORD), (1, WORD)),
    ((-1, SHAPE), (0, SHAPE), (1, SHAPE)),
)
TEMPLATES = (*_NEAR, *[((0, WORD),)] * 3)
"""The last three also count for the text's other tokens, as `context_weights` says."""
NEAR = len(_NEAR)


def context_weights(real: Flags) -> Floats:
    """Weigh each word, in columns, for each token of its text, in rows: (3, texts, length, length).

    A word counts for all tokens alike, which tells the intent; and, fading, for those after it and those before it.
    """
    steps, weights = np.arange(real.shape[1]), np.empty((3, *real.shape, real.shape[1]), dtype=np.float32)
    fading = _FADING.take(steps[:, None] - steps, mode="clip")
    weights[0] = 1 / np.sqrt(real.sum(axis=1, dtype=np.float32))[:, None, None]
    weights[1], weights[2] = fading, fading.T
    return weights * real[:, None]


@dataclass
class CrfWeights:
    features: Floats
    """(features, parts)"""
    matches: Floats
    """(flags, parts)"""
    parts: Floats
    """(parts, tags), which is not learned."""
    transitions: Floats
    """(tags, tags)"""

    def part_scores(self, ids: Ints, matches: Flags, context: Floats) -> Floats:
        """Score the tags' parts, (texts, length, parts), from `ids` and `matches` that are padded likewise."""
        weights = self.features.take(ids.transpose(2, 0, 1), axis=0)  # (templates, texts, length, parts)
        return weights[:NEAR].sum(axis=0) + (context @ weights[NEAR:]).sum(axis=0) + matches @ self.matches


class CrfTagger:
    def __init__(self, features: TokenFeatures, weights: CrfWeights) -> None:
        self._features, self._weights, self._chain = features, weights, Chain(weights.transitions)

    @classmethod
    def load(cls, folder: Path) -> Self:
        arrays = {name: array.astype(np.float32) for name, array in load_file(folder / _FILE).items()}
        return cls(TokenFeatures.load(TEMPLATES, folder), CrfWeights(**arrays))

    @property
    def cost(self) -> float:
        return 2_000_000 + 30 * self._weights.transitions.size + 5_000 * len(self._weights.parts)

    def tag_logits(self, texts: Sequence[str]) -> Floats:
        ids, matches = self._features.ids(texts), self._features.matches(texts)

        def scores(at: Ints, real: Flags) -> Floats:
            return self._weights.part_scores(ids[at], matches[at], context_weights(real)) @ self._weights.parts

        return self._chain.tag_logits(texts, scores)

    def save(self, folder: Path) -> None:
        self._features.save(folder)
        save_file({name: array.astype(np.float16) for name, array in vars(self._weights).items()}, folder / _FILE)
