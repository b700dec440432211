"""The frozen family: a light head on a pretrained encoder's vectors. Heads share one pass of their encoder."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar, Literal, Self

import numpy as np
from pydantic import Field
from safetensors.numpy import load_file, save_file

from trainables.member import Floats, Recipe, Shape, Task

if TYPE_CHECKING:
    from optuna import Trial

    from trainables.encoders import Encoders


class FrozenRecipe(Recipe):
    family: Literal["frozen"] = "frozen"
    encoder: str = Field(min_length=1)
    head: Literal["logistic", "kernel"] = "logistic"

    cheap: ClassVar[bool] = True

    def fit(self, task: Task) -> FrozenMember:
        vectors = task.encoders.embed(self.encoder, task.train.texts)
        targets = np.eye(len(task.intents), dtype=np.float32)[task.train.labels]
        if self.head == "kernel":
            from scipy.linalg import solve

            gram = np.exp(2 * (vectors @ vectors.T - 1)) + np.float32(0.1) * np.eye(len(vectors), dtype=np.float32)
            arrays = {"centres": vectors, "weights": np.ascontiguousarray(solve(gram, targets, assume_a="pos"))}
        else:
            from sklearn.linear_model import LogisticRegression

            model = LogisticRegression(C=20, fit_intercept=False, max_iter=300).fit(vectors, task.train.labels)
            weights = np.zeros((vectors.shape[1], len(task.intents)), dtype=np.float32)
            weights[:, model.classes_] = model.coef_.T * ([-0.5, 0.5] if len(model.classes_) == 2 else 1)
            arrays = {"weights": weights}
        return FrozenMember(self.encoder, task.encoders, arrays)

    def load(self, folder: Path, encoders: Encoders, device: str = "cpu") -> FrozenMember:
        return FrozenMember(self.encoder, encoders, load_file(folder / "head.safetensors"))

    def suggest(self, trial: Trial) -> Self:
        return self

    def seconds(self, shape: Shape) -> float:
        return 0.1 + shape.rows * 4e-4

    @property
    def pretrained(self) -> str:
        return self.encoder

    @property
    def shared_encoder(self) -> str:
        return self.encoder

    @property
    def reads_vectors(self) -> bool:
        return True

    @property
    def measures_closeness(self) -> bool:
        return self.head == "kernel"


class FrozenMember:
    def __init__(self, encoder: str, encoders: Encoders, arrays: dict[str, Floats]) -> None:
        self._encoder, self._encoders, self._arrays = encoder, encoders, arrays

    @property
    def cost(self) -> float:
        return sum(array.size for array in self._arrays.values())

    def logits(self, texts: Sequence[str]) -> Floats:
        vectors = self._encoders.embed(self._encoder, texts)
        if "centres" in self._arrays:
            vectors = np.exp(2 * (vectors @ self._arrays["centres"].T - 1))
        return vectors @ self._arrays["weights"]

    def save(self, folder: Path) -> None:
        save_file(self._arrays, folder / "head.safetensors")
