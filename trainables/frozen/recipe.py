"""The frozen family: a light head on a pretrained encoder's vectors. Heads share one pass of their encoder."""

from collections.abc import Sequence
from pathlib import Path
from typing import ClassVar, Literal

import numpy as np
from pydantic import Field
from safetensors.numpy import load_file, save_file

from trainables.arrays import Floats
from trainables.frozen.examples import EmbeddedRows
from trainables.frozen.kernel import KernelHead, centre_count
from trainables.frozen.logistic import LogisticHead
from trainables.frozen.nearest import NearestHead
from trainables.member import Member, Range, Recipe, Shape, SharedEncoders, Space, Task

_FILE = "head.safetensors"
_CHUNK = 512
_SHRINKAGE = {"logistic": 5.0, "kernel": 20.0}

Head = KernelHead | LogisticHead | NearestHead
_HEADS: dict[str, type[Head]] = {"kernel": KernelHead, "logistic": LogisticHead, "nearest": NearestHead}


class FrozenRecipe(Recipe):
    family: Literal["frozen"] = "frozen"
    encoder: str = Field(min_length=1)
    head: Literal["logistic", "kernel", "nearest"] = "logistic"
    layers: Literal["both", "last"] = "both"
    """Whether a logistic or kernel head reads the encoder's middle layer too, which tells how a text is worded."""
    whitening: float = Field(1.0, gt=0, le=100)
    """How much the directions in which one intent's rows vary are played down."""
    c: float = Field(20.0, gt=0)
    """The logistic head's inverse penalty on weights."""
    sharpness: float = Field(1.5, gt=0, le=20)
    """The kernel is exp(sharpness * (cosine - 1))."""
    ridge: float = Field(0.05, ge=0.005)
    """The kernel head's penalty on weights."""
    centres: int = Field(8192, ge=1)
    """With more rows than this, the kernel head merges the closest rows of each intent."""

    cheap: ClassVar[bool] = True
    reads_vectors: ClassVar[bool] = True

    def fit(self, task: Task) -> Member:
        skips_middle = self.layers == "last" and self.head != "nearest"
        data = EmbeddedRows(task, self.encoder, task.encoders.width(self.encoder) if skips_middle else 0)
        if self.head == "nearest":
            return FrozenMember(self.encoder, task.encoders, NearestHead.fit(data, task.encoders.width(self.encoder)))
        shrinkage = _SHRINKAGE[self.head] / self.whitening
        if self.head == "logistic":
            return FrozenMember(self.encoder, task.encoders, LogisticHead.fit(data, self.c, shrinkage))
        head = KernelHead.fit(data, self.sharpness, self.ridge, shrinkage, self.centres)
        return FrozenMember(self.encoder, task.encoders, head)

    def load(self, folder: Path, encoders: SharedEncoders, device: str = "cpu") -> Member:
        return FrozenMember(self.encoder, encoders, _HEADS[self.head].of(load_file(folder / _FILE)))

    @property
    def space(self) -> Space:
        kernel = {"sharpness": Range(0.7, 3.5, log=True), "ridge": Range(0.01, 0.3, log=True)}
        own = kernel if self.head == "kernel" else {"c": Range(3.0, 200.0, log=True)}
        return {"whitening": Range(0.2, 10.0, log=True), **own}

    def seconds(self, shape: Shape) -> float:
        if self.head != "kernel":
            return 0.06 + shape.rows * (5e-5 + 5e-7 * shape.intents)
        centres = centre_count(shape.rows, self.centres)
        return 0.06 + 6e-5 * shape.rows + centres**2 * (centres / 6 + 500 + shape.intents) / 5e10

    def memory(self, shape: Shape) -> int:
        # In floats: the solver's own, copies of the vectors, and a fold's logits on their way to the run.
        centres, width = centre_count(shape.rows, self.centres), shape.encoder.vector_width
        own = centres * (centres + 3 * shape.intents) if self.head == "kernel" else 40 * width * shape.intents
        return shape.encoder.memory + 4 * (own + shape.rows * (4 * width + shape.intents))

    @property
    def shared_encoder(self) -> str:
        return self.encoder

    @property
    def learns_out_of_scope(self) -> bool:
        return self.head != "logistic"

    @property
    def measures_closeness(self) -> bool:
        return self.head == "kernel"


class FrozenMember:
    def __init__(self, encoder: str, encoders: SharedEncoders, head: Head) -> None:
        self._encoder, self._encoders, self._head = encoder, encoders, head
        self._intents = head.intents if isinstance(head, KernelHead) else head.weights.shape[1]

    @property
    def cost(self) -> float:
        return 100_000 + 1.3 * self._head.multiply_adds

    def logits(self, texts: Sequence[str]) -> Floats:
        vectors = self._encoders.embed(self._encoder, texts)
        logits = np.empty((len(texts), self._intents), dtype=np.float32)
        for start in range(0, len(texts), _CHUNK):
            some = slice(start, start + _CHUNK)
            logits[some] = self._head.logits(vectors[some], texts[some])
        return logits

    def save(self, folder: Path) -> None:
        save_file(self._head.arrays(), folder / _FILE)
