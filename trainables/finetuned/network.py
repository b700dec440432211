"""Training an encoder with a cosine head, which starts from the mean vector of each intent's rows."""

import math
import shutil
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import save_file
from torch import Tensor, nn
from torch.nn import functional

from trainables.arrays import Floats, Ints
from trainables.encoders.encoder import Encoder
from trainables.encoders.folder import WEIGHTS, EncoderFolder
from trainables.encoders.pooling import unit
from trainables.encoders.torch_encoder import load_transformer
from trainables.finetuned.adapters import adapt
from trainables.finetuned.pooling import PaddedPooling
from trainables.member import LabelledTexts, Task
from trainables.neural.batching import Batch, pad, padded_length
from trainables.neural.loop import Network, train
from trainables.neural.schedule import Schedule

_REFERENCE_WIDTH = 384
_ROWS_PER_MEAN = 20
_HEAD_WEIGHT_SIZE = 0.01
_STAND_IN_WATCH_ROWS = 8


def finetune(source: Path, target: Path, task: Task, schedule: Schedule, scale: float, rank: int) -> Floats:
    """Write the trained encoder into `target`. Its unit vectors times the result, (width, intents), are the logits."""
    encoder = Encoder(source, task.device)
    folder = encoder.folder
    torch.manual_seed(task.seed)
    network = CosineClassifier(folder, intent_means(encoder, task), scale)
    del encoder
    adapted = adapt(network.encoder, rank) if rank else []
    if task.device == "cpu":  # torch's fused attention takes ten times as long there, on short texts in bfloat16
        network.encoder.set_attn_implementation("eager")
    task = task.with_outside_rows()
    if not len(task.watch.labels):
        # The loop would score every training row after each epoch, which costs more than the training.
        step = math.ceil(len(task.train.labels) / _STAND_IN_WATCH_ROWS)
        task = replace(task, watch=LabelledTexts(task.train.texts[::step], task.train.labels[::step]))
    rows, watch = Subwords(folder, task.train.texts), Subwords(folder, task.watch.texts)
    train(network, rows, watch, task, schedule_for_width(schedule, folder))
    for layer in adapted:
        layer.merge()
    return save_encoder(network, source, target)


def schedule_for_width(schedule: Schedule, folder: EncoderFolder) -> Schedule:
    """Lower the learning rate in proportion for an encoder that is wider than the reference."""
    rate = schedule.learning_rate * min(1.0, _REFERENCE_WIDTH / folder.width)
    return schedule.model_copy(update={"learning_rate": rate})


def save_encoder(network: "CosineClassifier", source: Path, target: Path) -> Floats:
    """Write the trained encoder into `target`, and give its head, (width, intents)."""
    for name, file in EncoderFolder(source).shipped(exact=True).items():
        if name != WEIGHTS:
            shutil.copyfile(file, target / name)
    weights = {name: _to_float16(tensor) for name, tensor in network.encoder.state_dict().items()}
    save_file(weights, target / WEIGHTS, {"format": "pt"})
    return np.ascontiguousarray(network.head().detach().cpu().numpy())


class Subwords:
    def __init__(self, folder: EncoderFolder, texts: Sequence[str]) -> None:
        self._ids = [encoding.ids for encoding in folder.tokenise(texts)]
        self.lengths: Ints = np.array([len(ids) for ids in self._ids], dtype=np.int64)
        self._longest = int(self.lengths.max(initial=1))

    def batch(self, rows: Ints, few_shapes: bool = False) -> Batch:
        # The encoder may have no position beyond the longest text.
        length = min(padded_length(self.lengths[rows], few_shapes), self._longest)
        ids = pad([self._ids[row] for row in rows], length)
        mask = np.arange(ids.shape[1]) < self.lengths[rows, None]
        return {"input_ids": torch.from_numpy(ids), "attention_mask": torch.from_numpy(mask).long()}


class CosineClassifier(Network):
    gains_from_half_precision = True

    def __init__(self, folder: EncoderFolder, means: Floats, scale: float) -> None:
        super().__init__()
        self.encoder = load_transformer(folder.path)
        # Most of a small encoder's weights are its word table. A few thousand rows would move only the words in them.
        self.encoder.get_input_embeddings().requires_grad_(False)
        # Only a row's direction counts. Its length sets how fast it turns under Adam's steps of fixed size.
        self.intents = nn.Parameter(torch.from_numpy(means) * folder.pooled_width**0.5 * _HEAD_WEIGHT_SIZE)
        self.pooling = PaddedPooling(folder.pooling)
        self._scale = scale

    def head(self) -> Tensor:
        return self._scale * functional.normalize(self.intents, dim=1).T  # (width, intents)

    def forward(self, batch: Batch) -> Tensor:
        return self.logits(self.states(batch), batch)

    def states(self, batch: Batch) -> Tensor:
        """Run the encoder, and give its last layer, (batch, length, width)."""
        read = self.encoder(input_ids=batch["input_ids"], attention_mask=batch["attention_mask"])
        return read.last_hidden_state.float()

    def logits(self, states: Tensor, batch: Batch) -> Tensor:
        with torch.autocast(states.device.type, enabled=False):
            return self.pooling(states, batch["attention_mask"]) @ self.head()


def intent_means(encoder: Encoder, task: Task) -> Floats:
    """Find the direction of each intent's rows from the middle of all, (intents, width). With no rows, it is random."""
    rng = np.random.default_rng(task.seed)
    means = rng.normal(size=(len(task.intents), encoder.folder.pooled_width)).astype(np.float32)
    targets = task.indicators(task.train)
    present = np.flatnonzero(targets.any(axis=0))
    for intent in present:
        rows = rng.permutation(np.flatnonzero(targets[:, intent]))[:_ROWS_PER_MEAN]
        means[intent] = encoder.pooled([task.train.texts[row] for row in rows]).mean(axis=0)
    if len(present) > 1:
        means[present] -= means[present].mean(axis=0)
    return unit(means)


def _to_float16(tensor: Tensor) -> Tensor:
    """Copy a weight in float16, which is far finer than the int8 that it is served in."""
    return tensor.to("cpu", torch.float16 if tensor.is_floating_point() else tensor.dtype, copy=True).contiguous()
