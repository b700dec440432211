"""Texts as the CIBA paper's networks read them: token ids, a frozen BERT's states and, for training, query types."""

from collections.abc import Sequence

import numpy as np
import torch

from trainables.arrays import Floats, Ints
from trainables.member import SharedEncoders, TokenStates
from trainables.neural.batching import Batch, pad, padded_length
from trainables.neural.vocabulary import Vocabulary
from trainables.text import MAX_CHARACTERS, MAX_TOKENS, normalise, units

_TEXTS_PER_PASS = 512


def tokenise(texts: Sequence[str]) -> list[list[str]]:
    return [units(text)[:MAX_TOKENS] or [""] for text in texts]


class WordRows:
    """Texts as padded word ids. `states` holds each text's (tokens, width) from `bert_states`."""

    def __init__(self, texts: list[list[str]], vocabulary: Vocabulary, states: list[Floats] | None) -> None:
        self.lengths = np.array([len(text) for text in texts], dtype=np.int64)
        self.words = pad([vocabulary.ids(text) for text in texts])
        self._states = states
        self.query_types: Ints | None = None

    def batch(self, rows: Ints, few_shapes: bool = False) -> Batch:
        words = self.words[rows, : padded_length(self.lengths[rows], few_shapes)]  # (batch, length)
        batch = {"words": torch.from_numpy(words)}
        if self._states is not None:
            states = np.zeros((*words.shape, self._states[0].shape[1]), dtype=np.float32)  # (batch, length, width)
            for padded, row in zip(states, rows, strict=True):
                padded[: self.lengths[row]] = self._states[row]
            batch["states"] = torch.from_numpy(states)
        if self.query_types is not None:
            batch["query_types"] = torch.from_numpy(self.query_types[rows])
        return batch


def bert_states(encoders: SharedEncoders, name: str, texts: Sequence[str]) -> list[Floats]:
    """Compute, for each text, the encoder's state for each of `tokenise`'s tokens."""
    states: list[Floats] = []
    for start in range(0, len(texts), _TEXTS_PER_PASS):
        part = texts[start : start + _TEXTS_PER_PASS]
        normalised = [normalise(text, MAX_CHARACTERS) for text in part]
        states.extend(map(align, normalised, tokenise(part), encoders.tokens(name, normalised)))
    return states


def align(text: str, tokens: Sequence[str], subwords: TokenStates) -> Floats:
    """Average the states of the subwords that overlap each token in `text`. A token that BERT never read gets zeros."""
    spans, end = [], 0
    for token in tokens:
        start = text.find(token, end)
        end = start + len(token)
        spans.append((start, end))
    starts, ends = np.array(spans).T[..., None]
    overlap = ((subwords.offsets[:, 0] < ends) & (subwords.offsets[:, 1] > starts)).astype(np.float32)
    return overlap / overlap.sum(axis=1, keepdims=True).clip(min=1) @ subwords.states
