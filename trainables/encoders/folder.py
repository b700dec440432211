"""An encoder on disk: three files in the Hugging Face layout, and perhaps its int8 weights and a projection."""

import json
import math
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import safe_open
from safetensors.numpy import load_file
from tokenizers import Encoding, Tokenizer

from trainables.arrays import Floats
from trainables.encoders.pooling import Dense, Pooling
from trainables.encoders.tokenizer import lower_case, open_for, open_tokenizer
from trainables.tags import tokenise
from trainables.text import MAX_TOKENS, clip

CONFIG = "config.json"
TOKENIZER = "tokenizer.json"
WEIGHTS = "model.safetensors"
INT8_WEIGHTS = "int8.safetensors"
"""In a run, which also fine-tunes, this lies beside the weights. In a model, it takes their place and name."""
DENSE_WEIGHTS = "dense.safetensors"
"""Each `Dense` layer's arrays, as NUMBER.FIELD."""

# Our additions to a config. An encoder that does not need a key keeps its hash, and a stored one reads as it did.
POOLING_KEY = "sentence_pooling"
"""A pooling mode, or a list of several. Its absence means "mean"."""
SKIPPED_KEY = "sentence_pooling_skips"
"""The number of subwords at the start that pooling leaves out."""
DENSE_KEY = "sentence_dense"
"""For each `Dense` layer, its fields that are no arrays."""
LOWER_CASE_KEY = "lower_cases_texts"
"""True where texts are lower-cased for a tokeniser that would keep their capitals."""
PACKED_KEY = "packs_words"
"""True where the word table is stored as a `PackedTable`."""
PROMPT_KEY = "sentence_prompt"
"""What goes before every text; nothing, if it is absent."""
TORCH_KEY = "needs_torch"
"""True where the ONNX graph would compute something else than transformers does."""
SOURCE_KEY = "downloaded_from"
"""`owner/model@commit`, the name that fetches these files again."""

_FEW_TEXTS = 32
_CAPITALISED = re.compile(r"[A-Z\u0410-\u042f]\w{3,}$")  # NFKC makes shorter ones of signs such as ℃ and ™


def most_subwords(config: dict[str, Any]) -> int:
    """Count the subwords that an encoder reads of a text. RoBERTa and those like it spend two positions on padding."""
    return min(MAX_TOKENS, config.get("max_position_embeddings", 512) - 2)


class EncoderFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.config: dict[str, Any] = json.loads((path / CONFIG).read_bytes())
        self.width = self._first_in_config("hidden_size", "dim", "d_model", "n_embd")
        self.depth = self._first_in_config("num_hidden_layers", "n_layers", "num_layers", "n_layer")
        self.pooling = self._read_pooling()
        self.pooled_width = self.pooling.width(self.width)
        self.prompt: str = self.config.get(PROMPT_KEY, "")
        self._tokenizer: Tokenizer | None = None
        self._held, self._has_read = b"", False

    @property
    def multiply_adds(self) -> int:
        """The work of the dense layers for one token."""
        inner = self.config.get("intermediate_size") or self.config.get("hidden_dim") or 4 * self.width
        return self.depth * self.width * (4 * self.width + 2 * inner)

    def count_weights(self) -> int:
        with safe_open(self.path / WEIGHTS, "np") as file:
            stored = sum(math.prod(file.get_slice(name).get_shape()) for name in file.keys())  # noqa: SIM118 (no dict)
        return stored + (self.config["vocab_size"] * self.width if self.config.get(PACKED_KEY) else 0)

    @property
    def has_int8_file(self) -> bool:
        return (self.path / INT8_WEIGHTS).is_file()

    def weights(self, int8: bool) -> Path:
        return self.path / (INT8_WEIGHTS if int8 and self.has_int8_file else WEIGHTS)

    def shipped(self, exact: bool) -> dict[str, Path]:
        """List the files that a model needs, by the names that they have there."""
        names = [CONFIG, TOKENIZER, DENSE_WEIGHTS] if self.pooling.layers else [CONFIG, TOKENIZER]
        return {name: self.path / name for name in names} | {WEIGHTS: self.weights(int8=not exact)}

    def tokenise(self, texts: Sequence[str]) -> list[Encoding]:
        """Cut texts into subwords. Offsets count characters of the prompt and then of `clip(text)`."""
        texts = [clip(text) for text in texts]
        if self.config.get(LOWER_CASE_KEY):
            texts = [lower_case(text) for text in texts]
        texts = [self.prompt + text for text in texts]
        # One by one, because the batch call starts a thread pool as wide as the machine.
        encodings = list(map(self._tokenizer_for(texts).encode, texts))
        for encoding in encodings:
            encoding.pad(1)  # a tokeniser with no special tokens makes nothing of an empty text
        return encodings

    def shares(self, text: str, encoding: Encoding) -> Floats:
        """Build the (tokens, subwords) matrix that makes each of the taggers' tokens the mean of its subwords."""
        tokens = np.array([token[:2] for token in tokenise(text)], dtype=np.int64).reshape(-1, 2, 1)
        subwords = np.array(encoding.offsets, dtype=np.int64) + len(text) - len(text.lstrip()) - len(self.prompt)
        overlaps = (tokens[:, 0] < subwords[:, 1]) & (subwords[:, 0] < tokens[:, 1])
        return (overlaps / overlaps.sum(axis=1, keepdims=True).clip(min=1)).astype(np.float32)

    def unread_pieces(self) -> list[int]:
        """List the ids of the pieces that no text can have, since it is lower-cased."""
        pieces = self._tokenizer_for([]).get_vocab(with_added_tokens=False)
        has_capitals = self.prompt or not self.config.get(LOWER_CASE_KEY)
        return [] if has_capitals else [row for piece, row in pieces.items() if _CAPITALISED.search(piece)]

    def hold_tokenizer(self) -> None:
        """Read the tokeniser's file now. If the first texts are few, it is then opened for them alone."""
        self._held = (self.path / TOKENIZER).read_bytes()

    def _read_pooling(self) -> Pooling:
        layers = []
        tensors = load_file(self.path / DENSE_WEIGHTS) if DENSE_KEY in self.config else {}
        for number, fields in enumerate(self.config.get(DENSE_KEY, ())):
            weight, bias = tensors[f"{number}.weight"], tensors[f"{number}.bias"]
            layers.append(Dense(weight, bias, tensors.get(f"{number}.residual"), **fields))
        named = self.config.get(POOLING_KEY, "mean")
        modes = (named,) if isinstance(named, str) else tuple(named)
        return Pooling(modes, self.config.get(SKIPPED_KEY, 0), tuple(layers))

    def _tokenizer_for(self, texts: Sequence[str]) -> Tokenizer:
        """Give the tokeniser. If its file is held, a first call with few texts gets a quick one for them alone."""
        length = most_subwords(self.config)
        is_first, self._has_read = not self._has_read, True
        if self._held and is_first and len(texts) <= _FEW_TEXTS:
            return open_for(texts, self._held, length)
        if self._tokenizer is None:
            self._tokenizer = open_tokenizer(self._held or (self.path / TOKENIZER).read_bytes(), length)
        return self._tokenizer

    def _first_in_config(self, *names: str) -> int:
        for name in names:
            if name in self.config:
                return int(self.config[name])
        raise ValueError(f"{CONFIG} gives no {names[0]}")
