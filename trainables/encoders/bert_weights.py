"""The weights of BERT and of the architectures like it, under one set of names, read without torch."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np
from safetensors import safe_open

from trainables.arrays import Floats, Ints
from trainables.encoders.folder import TORCH_KEY, WEIGHTS, EncoderFolder
from trainables.encoders.int8 import Int8Matrix, input_sizes, round_rows
from trainables.encoders.packed_table import PackedTable, pack
from trainables.text import MAX_TOKENS


@dataclass(frozen=True)
class _Names:
    """What an architecture calls the parts of a layer."""

    layer: str = "encoder.layer"
    query: str = "attention.self.query"
    key: str = "attention.self.key"
    value: str = "attention.self.value"
    mix: str = "attention.output.dense"
    mix_norm: str = "attention.output.LayerNorm"
    up: str = "intermediate.dense"
    down: str = "output.dense"
    down_norm: str = "output.LayerNorm"


ARCHITECTURES = {
    "bert": _Names(),
    "roberta": _Names(),
    "xlm-roberta": _Names(),
    "mpnet": _Names(
        query="attention.attn.q",
        key="attention.attn.k",
        value="attention.attn.v",
        mix="attention.attn.o",
        mix_norm="attention.LayerNorm",
    ),
    "distilbert": _Names(
        layer="transformer.layer",
        query="attention.q_lin",
        key="attention.k_lin",
        value="attention.v_lin",
        mix="attention.out_lin",
        mix_norm="sa_layer_norm",
        up="ffn.lin1",
        down="ffn.lin2",
        down_norm="output_layer_norm",
    ),
}
ATTENTION = ("query", "key", "value")
_AFTER_A_NORM = (*ATTENTION, "up")
_MATRICES = (*_AFTER_A_NORM, "mix", "down")
_WORDS, _POSITIONS, _TYPES = (f"embeddings.{kind}_embeddings.weight" for kind in ("word", "position", "token_type"))
_FIRST_NORM, _DISTANCES = "embeddings.LayerNorm", "encoder.relative_attention_bias.weight"
_PACKED = "packed_words."
_MAX_WEIGHTS = 450_000_000  # an ONNX graph holds at most 2 GB


def is_bert(folder: EncoderFolder) -> bool:
    """Tell whether `BertWeights` describes all that this encoder computes."""
    config = folder.config
    if (
        config.get("model_type") not in ARCHITECTURES
        or config.get("hidden_act", config.get("activation", "gelu")) != "gelu"
        or config.get("position_embedding_type", "absolute") != "absolute"
        or config.get(TORCH_KEY)
        or config.get("is_decoder")
        or config.get("auto_map")
        or folder.multiply_adds > _MAX_WEIGHTS
    ):
        return False
    with safe_open(folder.path / WEIGHTS, "np") as file:
        return all(file.get_slice(name).get_dtype() != "BF16" for name in file.keys())  # noqa: SIM118 (no dict)


def needs_torch(config: dict[str, Any]) -> bool:
    """Tell whether transformers reads this config otherwise than `BertWeights`, in a way that `is_bert` lets pass.

    The answer is stored with an encoder when it is fetched, so that a member keeps the vectors that it was trained on.
    """
    kind = config.get("model_type")
    assumed: dict[str, Any] = {"is_causal": False, "add_cross_attention": False, "quantization_config": None}
    if kind == "mpnet":
        assumed["pad_token_id"] = 1  # transformers counts its positions from 2 in any case
    if kind == "distilbert":
        assumed |= {"activation": "gelu", "layer_norm_eps": 1e-12, "num_attention_heads": config.get("n_heads")}
    has_heads = ("n_heads" if kind == "distilbert" else "num_attention_heads") in config
    differs = any(config.get(name, value) != value for name, value in assumed.items())
    return kind in ARCHITECTURES and (differs or not has_heads)


class BertWeights:
    """An encoder's tensors. With `int8`, they come from its int8 file, if any. A missing one raises a KeyError.

    That file has transformers' names for what the graph reads. NAME.steps, and perhaps NAME.sizes, lie beside the
    tensors that are rounded. In either file, a `PackedTable` may stand for the word table.
    """

    def __init__(self, folder: EncoderFolder, int8: bool = False) -> None:
        self._config, self._depth = folder.config, folder.depth
        self._kind = folder.config["model_type"]
        self._file = safe_open(folder.weights(int8), "np")
        # Checkpoints with a task head prefix every name, and old ones call a norm's weights gamma and beta.
        self._stored = {
            name.removeprefix(f"{self._kind.removeprefix('xlm-')}.")
            .replace("Norm.gamma", "Norm.weight")
            .replace("Norm.beta", "Norm.bias"): name
            for name in self._file.keys()  # noqa: SIM118 (no dict)
        }
        self.heads = int(self._config["n_heads" if self._kind == "distilbert" else "num_attention_heads"])
        self.epsilon = float(self._config.get("layer_norm_eps", 1e-12))
        self.is_int8 = f"{self._name(0, 'up')}.weight.steps" in self._stored
        self._table = [name for name in self._stored if name.startswith(_PACKED)]
        self.is_packed = bool(self._table)
        self._first_position = 0 if self._kind in ("bert", "distilbert") else self._config.get("pad_token_id", 1) + 1

    def words(self) -> Callable[[Ints], Floats]:
        """Give a function from token ids to their vectors. A rounded table stays as small in memory."""
        if self.is_packed:
            return PackedTable(**{name.removeprefix(_PACKED): self._file.get_tensor(name) for name in self._table}).rows
        if not self.is_int8:
            return self._read(_WORDS).__getitem__
        values, steps = self._file.get_tensor(_WORDS), self._read(f"{_WORDS}.steps")
        return lambda ids: values[ids] * steps[ids, None]

    def positions(self) -> Floats:
        """Sum all that is added to a token's vector at each position, (positions, width)."""
        added = self._read(_POSITIONS)[self._first_position : self._first_position + MAX_TOKENS]
        return added.copy() if self._kind in ("mpnet", "distilbert") else added + self._read(_TYPES)[0]

    def first_norm(self) -> tuple[Floats, Floats]:
        return self._read(f"{_FIRST_NORM}.weight"), self._read(f"{_FIRST_NORM}.bias")

    def weight(self, layer: int, part: str) -> Floats:
        """Read the weight of a layer's part, which `_Names` lists. A matrix is (outputs, inputs)."""
        if self.is_int8 and part in _MATRICES:
            return self.rounded(layer, part).floats()
        return self._read(f"{self._name(layer, part)}.weight")

    def bias(self, layer: int, part: str) -> Floats:
        return self._read(f"{self._name(layer, part)}.bias")

    def rounded(self, layer: int, part: str) -> Int8Matrix:
        """Read one of a layer's matrices in int8. Weights that are stored as floats are rounded now."""
        name = f"{self._name(layer, part)}.weight"
        if not self.is_int8:
            matrix = self._read(name)
            return Int8Matrix.of(matrix, input_sizes(matrix) if part in _AFTER_A_NORM else None)
        sizes = self._read(f"{name}.sizes") if part in _AFTER_A_NORM else None
        return Int8Matrix(self._file.get_tensor(name), self._read(f"{name}.steps"), sizes)

    def attention_bias(self) -> Floats | None:
        """Build MPNet's term for the distance between two tokens, (heads, queries, keys)."""
        if self._kind != "mpnet":
            return None
        ahead = np.arange(MAX_TOKENS) - np.arange(MAX_TOKENS)[:, None]
        # 16 buckets each way: one for each distance below 8, then two for each doubling.
        edges = [*range(1, 8), *(8 * 2 ** (step / 2) for step in range(8))]
        buckets = np.searchsorted(edges, np.abs(ahead), side="right") + 16 * (ahead > 0)
        return self._read(_DISTANCES)[buckets].transpose(2, 0, 1)

    def int8_tensors(self) -> dict[str, np.ndarray]:
        """Round the weights, and give the tensors of the int8 file."""
        tensors: dict[str, np.ndarray] = self._small_tensors()
        tensors[_POSITIONS] = tensors[_POSITIONS][: self._first_position + MAX_TOKENS]
        if self.is_packed:
            tensors |= {name: self._file.get_tensor(name) for name in self._table}
        else:
            tensors[_WORDS], tensors[f"{_WORDS}.steps"] = round_rows(self._read(_WORDS))
        for layer in range(self._depth):
            matrices = {part: self.weight(layer, part) for part in _MATRICES}
            # With the same sizes, these three read the same rounded states. Errors in the values matter most.
            weighted = np.vstack([matrices["query"] / 20, matrices["key"] / 20, matrices["value"]])
            sizes = dict.fromkeys(ATTENTION, input_sizes(weighted))
            sizes["up"] = input_sizes(matrices["up"])
            for part, matrix in matrices.items():
                name, rounded = f"{self._name(layer, part)}.weight", Int8Matrix.of(matrix, sizes.get(part))
                tensors |= {name: rounded.values, f"{name}.steps": rounded.steps}
                tensors |= {f"{name}.sizes": sizes[part]} if part in sizes else {}
        return tensors

    def packed_tensors(self, unread: list[int]) -> dict[str, np.ndarray]:
        """Give the file's tensors as they are, but for the word table, which is packed."""
        table = {_PACKED + name: each for name, each in pack(self._read(_WORDS), unread).items()}
        return table | {name: self._file.get_tensor(own) for name, own in self._stored.items() if name != _WORDS}

    def float_tensors(self, positions: int) -> dict[str, Floats]:
        """Give the tensors in float32, as transformers takes them. Positions that no text reaches are zeros."""
        tensors = self._small_tensors()
        tensors[_POSITIONS] = np.pad(tensors[_POSITIONS], [(0, positions - len(tensors[_POSITIONS])), (0, 0)])
        words, ids = self.words(), np.arange(self._config["vocab_size"])
        tensors[_WORDS] = np.concatenate([words(some) for some in np.array_split(ids, 2000)])  # each fits the cache
        matrices = product(range(self._depth), _MATRICES)
        return tensors | {f"{self._name(*each)}.weight": self.weight(*each) for each in matrices}

    def _small_tensors(self) -> dict[str, Floats]:
        """Read the tensors that are never rounded: biases, norms, and the tables of positions, types and distances."""
        layers = range(self._depth)
        norms = [_FIRST_NORM, *(self._name(*each) for each in product(layers, ("mix_norm", "down_norm")))]
        names = [f"{name}.bias" for name in [*norms, *(self._name(*each) for each in product(layers, _MATRICES))]]
        names += [*(f"{name}.weight" for name in norms), _POSITIONS, *({_TYPES, _DISTANCES} & set(self._stored))]
        return {name: self._read(name) for name in names}

    def _name(self, layer: int, part: str) -> str:
        names = ARCHITECTURES[self._kind]
        return f"{names.layer}.{layer}.{getattr(names, part)}"

    def _read(self, name: str) -> Floats:
        return self._file.get_tensor(self._stored[name]).astype(np.float32, copy=False)
