"""The fine-tuned family: a pretrained encoder trained on the task. Its member holds its own copy of the encoder."""

from __future__ import annotations

import math
import shutil
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Literal, Self

import numpy as np
from pydantic import Field
from safetensors.numpy import load_file, save_file

from trainables.arrays import Floats
from trainables.encoders.encoder import Encoder
from trainables.encoders.folder import EncoderFolder
from trainables.encoders.hub import settle_precision
from trainables.finetuned.matching import WordMatcher, matching_share
from trainables.intent_names import with_intent_phrases
from trainables.member import TYPICAL_TOKENS, LabelledTexts, Range, Recipe, Shape, SharedEncoders, Space, Task
from trainables.neural.schedule import Schedule
from trainables.objective import Objective
from trainables.tags import token_counts

_HEAD, _MATCHER = "head.safetensors", "matcher.safetensors"
_CHUNK = 512
_CHECKED_TEXTS = 32
_MINILM_MULTIPLY_ADDS = 10_616_832
"""The six-layer MiniLM's, on which the costs were measured."""
_ADAPTED_SHARE, _MATCHING_SHARE = 0.55, 0.15
"""The times of a low-rank epoch, and of reading the rows' words, as shares of an epoch that trains all layers whole."""

_SCHEDULE = Schedule(
    epochs=4, patience=0, learning_rate=2e-4, warmup=0.1, weight_decay=0.01, label_smoothing=0.1, clip_norm=1.0,
    bfloat16=True,
)  # fmt: skip
QUICK = _SCHEDULE.model_copy(update={"epochs": 2, "batch_size": 64, "learning_rate": 3e-4})
"""A schedule with half the work."""
SHORT = _SCHEDULE.model_copy(update={"epochs": 3})


class FinetunedSettings(Recipe):
    encoder: str = Field(min_length=1)
    scale: float = Field(8.0, gt=0)
    """A logit is this times the cosine between a text's vector and an intent's."""
    schedule: Schedule = _SCHEDULE
    """The rate is for an encoder of width 384, and falls in proportion for wider ones."""

    def suited(self, objective: Objective) -> Self:
        """Double the scale for several intents a row, where each must pass a fixed bar and not just its rivals."""
        return self if objective.competing else self.model_copy(update={"scale": 2 * self.scale})

    @property
    def space(self) -> Space:
        return {
            "schedule.learning_rate": Range(5e-5, 5e-4, log=True),
            "schedule.batch_size": [16, 32, 64],
            "scale": Range(4.0, 20.0, log=True),
        }

    def seconds(self, shape: Shape) -> float:
        size = shape.encoder.multiply_adds / _MINILM_MULTIPLY_ADDS
        return 4 + self._work(shape) * (2 + 1.15 * shape.tokens) * 8e-4 * size

    def _work(self, shape: Shape) -> float:
        """Count the work, in rows that train all layers whole."""
        return self.schedule.epochs * shape.rows

    @property
    def pace_group(self) -> str:
        return "finetuned"

    def memory(self, shape: Shape) -> int:
        # The layers need gradients, Adam's moments and their activations. The word table is only held, and copied.
        layers = int(2**30 * shape.encoder.multiply_adds / _MINILM_MULTIPLY_ADDS / 3)
        others = 8 * (shape.encoder.weights - shape.encoder.multiply_adds)
        return super().memory(shape) + layers + max(2**30, others)

    @property
    def needs_watch_rows(self) -> bool:
        return self.schedule.patience > 0

    @property
    def pretrained(self) -> str:
        return self.encoder


class FinetunedRecipe(FinetunedSettings):
    family: Literal["finetuned"] = "finetuned"
    rank: int = Field(16, ge=0)
    """The rank of the change that is trained for each matrix of the upper layers. 0 trains all layers whole."""
    rows_read: int | None = Field(None, ge=1)
    """With a number, there are only as many of the schedule's epochs as read about so many rows in all, or one."""
    matching: float = Field(0.0, ge=0, lt=1)
    """The share of a logit that comes from matching words, where rows are few and have one intent each."""

    def fit(self, task: Task) -> FinetunedMember:
        from trainables.finetuned.network import finetune

        # The member is read back from its saved form, so that the search scores just what will be served.
        scratch = TemporaryDirectory(prefix="finetuned-")
        folder = Path(scratch.name)
        # The learning rate would turn negative if a refit, which trains as long as its fold did, outran the schedule.
        epochs = max(self._epochs(len(task.train.texts)), task.epochs or 0)
        schedule = self.schedule.model_copy(update={"epochs": epochs})
        rows, exact = with_intent_phrases(task), self.encoder in task.encoders.exact
        task = replace(task, train=rows)
        head = finetune(task.encoders.locate(self.encoder), folder, task, schedule, self.scale, self.rank)
        words = int(token_counts(rows.texts).sum())
        share = self.matching * matching_share(words) if words and task.objective.competing else 0.0
        save_head((1 - share) * head, folder, task, self.encoder)
        member = FinetunedMember(folder, task.device, exact, scratch)
        if share:
            member.learn_words(rows, share * self.scale)
        return member

    def _work(self, shape: Shape) -> float:
        passes = self._epochs(shape.rows) * (_ADAPTED_SHARE if self.rank else 1)
        passes += _MATCHING_SHARE * bool(self.matching and matching_share(shape.rows * shape.tokens))
        return passes * (shape.rows + shape.intents)

    def _epochs(self, rows: int) -> int:
        most = self.schedule.epochs
        return min(most, max(1, round(self.rows_read / rows))) if self.rows_read else most

    @property
    def learns_out_of_scope(self) -> bool:
        return True

    def load(self, folder: Path, encoders: SharedEncoders, device: str = "cpu") -> FinetunedMember:
        return FinetunedMember(folder, device, self.encoder in encoders.exact)


def save_head(head: Floats, folder: Path, task: Task, encoder: str) -> None:
    """Write the head beside its encoder, with whether that encoder keeps its vectors in int8."""
    source = EncoderFolder(task.encoders.locate(encoder))
    sample = task.train.texts[:: math.ceil(len(task.train.texts) / _CHECKED_TEXTS)]
    shrink = source.has_int8_file and encoder not in task.encoders.exact
    save_file({"intents": head, "int8": np.array([settle_precision(folder, sample, shrink)])}, folder / _HEAD)


class FinetunedMember:
    """A fine-tuned encoder and its head. `scratch` is a temporary folder that must last as long as the member."""

    def __init__(self, folder: Path, device: str, exact: bool, scratch: TemporaryDirectory[str] | None = None) -> None:
        head = load_file(folder / _HEAD)
        self._folder, self._scratch = folder, scratch
        self._intents = head["intents"]  # (width, intents)
        self._encoder = Encoder(folder, device, exact or not head["int8"].item())
        self._encoder.load()
        self._matcher = WordMatcher.of(load_file(folder / _MATCHER)) if (folder / _MATCHER).is_file() else None

    def learn_words(self, rows: LabelledTexts, weight: float) -> None:
        """Keep the rows' words, so that their matches with a text's, times `weight`, add to its logits."""
        _, words = self._encoder.pooled_with_tokens(rows.texts)
        arrays = WordMatcher.fit(words, rows.labels, self._intents.shape[1], weight).arrays()
        save_file(arrays, self._folder / _MATCHER)
        self._matcher = WordMatcher.of(arrays)

    @property
    def cost(self) -> float:
        matching = TYPICAL_TOKENS * self._matcher.words.size if self._matcher else 0
        return self._encoder.cost() + self._intents.size + matching

    def logits(self, texts: Sequence[str]) -> Floats:
        if not self._matcher:
            return self._encoder.pooled(texts) @ self._intents
        logits = np.empty((len(texts), self._intents.shape[1]), dtype=np.float32)
        for start in range(0, len(texts), _CHUNK):
            pooled, words = self._encoder.pooled_with_tokens(texts[start : start + _CHUNK])
            logits[start : start + _CHUNK] = pooled @ self._intents + list(map(self._matcher.scores, words))
        return logits

    def save(self, folder: Path) -> None:
        heads = [_HEAD, _MATCHER] if self._matcher else [_HEAD]
        for name in [*self._encoder.folder.shipped(exact=True), *heads]:
            shutil.copyfile(self._folder / name, folder / name)
