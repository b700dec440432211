"""The trained network on a frozen encoder, which runs on ONNX Runtime."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
from safetensors.numpy import load_file, save_file

from trainables.arrays import Flags, Floats, Ints
from trainables.encoders.onnx_graph import TYPES, Graph
from trainables.member import TYPICAL_TOKENS, SharedEncoders
from trainables.taggers.chain import Chain
from trainables.taggers.features import SHAPE, SUFFIX_3, WORD, Template, TokenFeatures

_FILE = "tagger.safetensors"

# Saved taggers rest on this order. Other templates need a new setting.
TEMPLATES: tuple[Template, ...] = (((0, WORD),), ((0, SHAPE),), ((0, SUFFIX_3),), ((-1, WORD), (0, WORD)))


@dataclass(frozen=True)
class LstmWeights:
    """A trained `FrozenNetwork`. An axis of 2 is the LSTM's directions, and its four gates are in torch's order."""

    narrow: Floats
    """(encoder's width + flags, width)"""
    spellings: Floats
    """(features, width)"""
    inputs: Floats
    """(2, width, 4 * hidden)"""
    recurrent: Floats
    """(2, hidden, 4 * hidden)"""
    gate_bias: Floats
    """(2, 4 * hidden)"""
    head: Floats
    """(2 * hidden + encoder's width + flags, tags)"""
    context: Floats
    """(2 * hidden, tags), for the whole text's state."""
    bias: Floats
    transitions: Floats

    def graph(self) -> bytes:
        """Build the graph that scores the tags as `FrozenNetwork` does. Its arrays are (length, texts, ...)."""
        graph = Graph({"given": "float16", "spelt": "float32", "real": "bool", "lengths": "int32"})
        node, hidden = graph.node, self.recurrent.shape[1]
        gates = np.arange(4 * hidden).reshape(4, hidden)[[0, 3, 1, 2]].ravel()  # in ONNX's order
        bias = np.pad(self.gate_bias[:, gates], ((0, 0), (0, 4 * hidden)))  # it takes two, and adds them
        weights = self.inputs.mT[:, gates], self.recurrent.mT[:, gates], bias
        given = node("Cast", "given", to=TYPES["float32"])  # far quicker than NumPy's
        read = node("Add", node("MatMul", given, self.narrow), "spelt")
        both = node("LSTM", read, *weights, "lengths", direction="bidirectional", hidden_size=hidden)
        states = node("Reshape", node("Transpose", both, perm=[0, 2, 1, 3]), [0, 0, -1])  # (length, texts, 2 * hidden)
        whole = node("ReduceMax", node("Where", "real", states, np.float32(-1)), axes=[0])
        by_token = node("MatMul", node("Concat", states, given, axis=2), self.head)
        return graph.model([node("Add", by_token, node("Add", node("MatMul", whole, self.context), self.bias))])


class FrozenTagger:
    def __init__(self, encoder: str, encoders: SharedEncoders, features: TokenFeatures, weights: LstmWeights) -> None:
        from trainables.encoders.onnx_runtime import open_session

        self._encoder, self._encoders, self._features, self._weights = encoder, encoders, features, weights
        self._session, self._chain = open_session(weights.graph()), Chain(weights.transitions)

    @classmethod
    def load(cls, encoder: str, encoders: SharedEncoders, folder: Path) -> Self:
        return cls(encoder, encoders, TokenFeatures.load(TEMPLATES, folder), LstmWeights(**load_file(folder / _FILE)))

    @property
    def cost(self) -> float:
        dense = sum(array.size for array in vars(self._weights).values()) - self._weights.spellings.size
        return 2_000_000 + 1.3 * TYPICAL_TOKENS * dense

    def tag_logits(self, texts: Sequence[str]) -> Floats:
        given, ids = self._encoders.token_vectors(self._encoder, texts), self._features.ids(texts)
        if self._features.flags:
            given = np.concatenate([given, self._features.matches(texts)], axis=1)

        def scores(at: Ints, real: Flags) -> Floats:
            inputs = {
                "given": given.take(at.T, axis=0),
                "spelt": self._weights.spellings.take(ids.take(at.T, axis=0), axis=0).sum(axis=2),
                "real": real.T[..., None],
                "lengths": real.sum(axis=1, dtype=np.int32),
            }
            return self._session.run(None, inputs)[0].transpose(1, 0, 2)

        return self._chain.tag_logits(texts, scores)

    def save(self, folder: Path) -> None:
        self._features.save(folder)
        save_file(vars(self._weights), folder / _FILE)
