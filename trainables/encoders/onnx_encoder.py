"""A BERT-like encoder on ONNX Runtime, in int8 or float32.

The graph is put together as the encoder loads, since the best kernels for its weights depend on the CPU.
"""

from collections.abc import Iterator, Sequence
from functools import cache
from itertools import pairwise

import numpy as np

from trainables.arrays import Floats, Ints
from trainables.encoders.bert_weights import ATTENTION, BertWeights
from trainables.encoders.int8 import TINY, Int8Matrix
from trainables.encoders.onnx_graph import CONTRIB, TYPES, Graph
from trainables.encoders.onnx_runtime import onnxruntime, open_session

_ZERO_POINT = np.uint8(128)
# GELU gives nothing below -0.17, so only a few of a byte's values are kept for what is negative.
_GELU_LOWEST, _GELU_ZERO_POINT = 0.17, np.uint8(20)


class OnnxEncoder:
    """An encoder that gives the states of `layers`. They rise, and count from 1; 0 is the embeddings."""

    def __init__(self, weights: BertWeights, layers: Sequence[int], int8: bool) -> None:
        self._words, self._positions, self._bias = weights.words(), weights.positions(), weights.attention_bias()
        self._sessions: list[onnxruntime.InferenceSession] = []
        for start, end in pairwise([0, *layers]):
            graph = _BertGraph(weights, int8, biased=self._bias is not None)
            states = "states" if self._sessions else graph.norm("states", *weights.first_norm())
            for layer in range(start, end):
                states = graph.layer(layer, states)
            self._sessions.append(open_session(graph.model([states])))

    def states(self, ids: Ints) -> Iterator[Floats]:
        """Yield each layer's states, (texts, length, width), for ids with no padding. Each is computed on demand."""
        length = ids.shape[1]
        embedded = self._words(ids) + self._positions[:length]
        inputs: dict[str, np.ndarray] = {
            "states": embedded.reshape(ids.size, -1),
            "shape": np.array(embedded.shape, dtype=np.int64),
            "zero_points": np.full(ids.size, _ZERO_POINT),
            "gelu_zero_points": np.full(ids.size, _GELU_ZERO_POINT),
        }
        if self._bias is not None:
            inputs["bias"] = np.ascontiguousarray(self._bias[None, :, :length, :length])
        for session in self._sessions:
            (inputs["states"],) = session.run(None, inputs)
            yield inputs["states"].reshape(embedded.shape)


@cache
def signed_weights_are_exact() -> bool:
    """Test whether this CPU multiplies uint8 by int8 exactly.

    An x86 CPU without VNNI sums pairs of such products in 16 bits, which saturates. uint8 by uint8 is slower, and exact
    everywhere.
    """
    graph = Graph({"left": "uint8"})
    product = graph.node("MatMulInteger", "left", np.full((64, 64), 127, dtype=np.int8))
    session = open_session(graph.model([graph.node("Cast", product, to=TYPES["float32"])]))
    sums = [session.run(None, {"left": np.full((rows, 64), 255, dtype=np.uint8)})[0] for rows in (1, 16)]
    return bool((np.concatenate(sums) == 64 * 127 * 255).all())


class _BertGraph(Graph):
    """The graph of some layers. States are (tokens, width), with the batch's texts end to end.

    Weights that are stored in int8 take some shortcuts. Each changes how sums are rounded, so weights that are stored
    as floats, whose members were trained without them, do not.
    """

    def __init__(self, weights: BertWeights, int8: bool, biased: bool) -> None:
        inputs = {"states": "float32", "shape": "int64", "zero_points": "uint8", "gelu_zero_points": "uint8"}
        super().__init__(inputs | ({"bias": "float32"} if biased else {}))
        self._weights, self._int8, self._shortcuts = weights, int8, int8 and weights.is_int8
        self._masks = ["", "bias"] if biased else []

    def norm(self, states: str, weight: Floats, bias: Floats) -> str:
        return self.node("LayerNormalization", states, weight, bias, epsilon=self._weights.epsilon)

    def layer(self, layer: int, states: str) -> str:
        weights = self._weights

        def add_and_norm(result: str, bias: Floats, residual: str, norm: str) -> str:
            added = self.node("Add", self.node("Add", result, bias), residual)
            return self.norm(added, weights.weight(layer, norm), weights.bias(layer, norm))

        states = add_and_norm(*self._attention(layer, states), states, "mix_norm")
        (up,), bias = self._products(states, layer, "up"), weights.bias(layer, "up")
        (down,) = self._products(self.node("BiasGelu", up, bias, domain=CONTRIB), layer, "down")
        return add_and_norm(down, weights.bias(layer, "down"), states, "down_norm")

    def _attention(self, layer: int, states: str) -> tuple[str, Floats]:
        """Add a layer's attention. Give its result, and the bias that is still to be added."""
        weights, mix_bias = self._weights, self._weights.bias(layer, "mix")
        query, key, value = self._products(states, layer, *ATTENTION)
        biases: Floats | str = np.concatenate([weights.bias(layer, part) for part in ATTENTION])
        if self._shortcuts:
            # The softmax cancels the keys' bias, and passes that of the values on whole.
            query, biases = self.node("Add", query, weights.bias(layer, "query")), ""
            mix_bias = mix_bias + (weights.weight(layer, "mix") * weights.bias(layer, "value")).sum(axis=1)
        operands = [*(self.node("Reshape", each, "shape") for each in (query, key, value)), biases, *self._masks]
        attended = self.node("MultiHeadAttention", *operands, domain=CONTRIB, num_heads=weights.heads)
        return self._products(self.node("Flatten", attended, axis=2), layer, "mix")[0], mix_bias

    def _products(self, states: str, layer: int, *parts: str) -> list[str]:
        """Add nodes that multiply the states by each of these parts' matrices, without the bias. Give their names."""
        if not self._int8:
            return [self.node("Gemm", states, self._weights.weight(layer, part), transB=1) for part in parts]
        found: list[str] = []
        for part in parts:
            matrix = self._weights.rounded(layer, part)
            if not (found and self._shortcuts):
                balanced = states if matrix.sizes is None else self.node("Mul", states, matrix.sizes)
                rounded, steps, zero_point = self._round(balanced, after_gelu=self._shortcuts and part == "down")
            found.append(self.node("Mul", self._integer_product(rounded, zero_point, matrix), steps))
        return found

    def _round(self, states: str, after_gelu: bool) -> tuple[str, str, np.uint8]:
        """Round states to bytes, with a step for each token so that no text depends on its neighbours."""
        zero_point, per_token = (_GELU_ZERO_POINT, "gelu_zero_points") if after_gelu else (_ZERO_POINT, "zero_points")
        largest = self.node("ReduceMax", states if after_gelu else self.node("Abs", states), axes=[1])
        steps = self.node("Div", largest, np.float32(255 - zero_point))  # (tokens, 1)
        if after_gelu:
            steps = self.node("Max", steps, np.float32(_GELU_LOWEST / zero_point))
        else:
            steps = self.node("Add", steps, TINY)
        rounded = self.node("QuantizeLinear", states, self.node("Reshape", steps, [-1]), per_token, axis=0)
        return rounded, steps, zero_point

    def _integer_product(self, rounded: str, zero_point: np.uint8, matrix: Int8Matrix) -> str:
        scales = [np.float32(1), matrix.steps, zero_point]
        if signed_weights_are_exact():
            return self.node("MatMulIntegerToFloat", rounded, matrix.values, *scales, domain=CONTRIB)
        unsigned = matrix.values.view(np.uint8) ^ _ZERO_POINT
        return self.node("MatMulIntegerToFloat", rounded, unsigned, *scales, _ZERO_POINT, domain=CONTRIB)
