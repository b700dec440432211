"""The one training loop, and batched prediction, for every torch family."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from functools import partial
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import save
from torch import Tensor, nn

from trainables.arrays import Floats
from trainables.member import DivergedError, Task
from trainables.neural.batching import Batch, Encoded, shuffled_buckets, sorted_buckets
from trainables.neural.forking import survive_forks
from trainables.neural.graphs import StepGraphs, training_on_gpu
from trainables.neural.schedule import MIN_STEPS_PER_EPOCH, Schedule

Criterion = Callable[[Tensor, Tensor], Tensor]
"""The objective's loss, of logits and targets."""

WEIGHTS = "weights.safetensors"
_AVERAGE_EVERY = 4
_MIN_GAIN = 1e-3


class Network(nn.Module):
    """`forward` takes a batch and gives logits, (batch, intents). Build it after `torch.manual_seed`.

    On a GPU, `loss` is recorded once for each shape of batch and then replayed. So whatever changes from step to step
    must be in a tensor: a Python counter or random number would keep the value that it had in the recording.
    """

    gains_from_half_precision = False
    """On a GPU. A small network loses more time to converting its weights than it saves on their products."""

    def __init__(self) -> None:
        super().__init__()
        survive_forks()

    def loss(self, batch: Batch, labels: Tensor, criterion: Criterion) -> Tensor:
        return criterion(self(batch), labels)

    def save(self, folder: Path) -> None:
        (folder / WEIGHTS).write_bytes(save({name: value.cpu().clone() for name, value in self.state_dict().items()}))


def train(
    network: Network,
    rows: Encoded,
    watch: Encoded,
    task: Task,
    schedule: Schedule,
    watch_loss: Callable[[Encoded, Tensor, Criterion], float] | None = None,
) -> None:
    """Fit `network` in place, and leave it on the task's device with the weights of its best epoch.

    `watch_loss` is for a network that learns more than intents.
    """

    def intent_loss(watch: Encoded, labels: Tensor, criterion: Criterion) -> float:
        return criterion(torch.from_numpy(predict(network, watch, len(task.intents))), labels).item()

    # With no rows to spare, training stops once the training rows themselves are learned.
    watch, watch_labels = (watch, task.watch.labels) if len(task.watch.labels) else (rows, task.train.labels)
    trainer = Trainer(network, rows, task, schedule)
    fixed = {name for name, weight in network.named_parameters() if not weight.requires_grad}
    best, best_loss, stale = {}, math.inf, 0
    for epoch in range(1, (task.epochs or schedule.epochs) + 1):
        trainer.epoch()
        if task.epochs and epoch < task.epochs:
            continue
        with trainer.averaged():
            loss = (watch_loss or intent_loss)(watch, torch.tensor(watch_labels), trainer.criterion)
            if not math.isfinite(loss):
                raise DivergedError(f"the loss was {loss} after epoch {epoch}")
            stale = 0 if loss < best_loss - _MIN_GAIN else stale + 1
            if loss < best_loss or not schedule.patience:
                best = {name: value.clone() for name, value in network.state_dict().items() if name not in fixed}
                best_loss = loss
        if task.on_epoch:
            task.on_epoch(epoch, loss)
        if schedule.patience and stale >= schedule.patience:
            break
    network.load_state_dict(best, strict=False)
    network.zero_grad()
    network.eval()


def predict(network: Network, rows: Encoded, intents: int, tokens: int = 2048) -> Floats:
    """Logits in the rows' order, in full precision. `tokens` bounds a batch."""
    if network.training:
        network.eval()
    device = next(network.parameters()).device
    logits = np.empty((len(rows.lengths), intents), dtype=np.float32)
    with torch.no_grad():
        for bucket in sorted_buckets(rows.lengths, tokens):
            logits[bucket] = network(_to(rows.batch(bucket), device)).float().cpu().numpy()
    return logits


class Trainer:
    """The optimiser and the moving average of one training."""

    def __init__(self, network: Network, rows: Encoded, task: Task, schedule: Schedule) -> None:
        self._device = torch.device(task.device)
        self._network = network.to(self._device)
        self._rows, self._schedule = rows, schedule
        self.criterion = partial(task.objective.loss, smoothing=schedule.label_smoothing)
        self._labels = task.train.labels
        self._rng = np.random.default_rng(task.seed)
        # Small files get small batches, or an epoch would be too few steps to judge progress by.
        self._batch_size = min(schedule.batch_size, max(4, len(self._labels) // MIN_STEPS_PER_EPOCH))
        self._steps_per_epoch = -(-len(self._labels) // self._batch_size)
        self._step = 0
        self._weights: list[Tensor] = [weight for weight in network.parameters() if weight.requires_grad]
        self._average = [weight.detach().clone() for weight in self._weights] if schedule.average_epochs else []
        self._optimizer = _adam(network, schedule, self._device)
        self.graphs = StepGraphs() if self._device.type == "cuda" else None
        self._precision = _precision(network, self._device, schedule)
        self._scaler = torch.GradScaler(self._device.type, enabled=self._precision == torch.float16)

    def epoch(self) -> None:
        self._network.train()
        with training_on_gpu() if self.graphs else nullcontext():
            for bucket in shuffled_buckets(self._rows.lengths, self._batch_size, self._rng):
                batch = self._rows.batch(bucket, few_shapes=bool(self.graphs))
                batch["labels"] = torch.from_numpy(self._labels[bucket])
                if self._schedule.warmup:
                    self._set_learning_rate()
                if self.graphs:
                    self.graphs.run(self._train_on, batch)
                else:
                    self._train_on(batch)
                self._step += 1
                if self._average and self._step % _AVERAGE_EVERY == 0:
                    self._update_average()

    @contextmanager
    def averaged(self) -> Iterator[None]:
        """The network holds the averaged weights inside this block."""
        self._swap()
        yield
        self._swap()

    def _train_on(self, batch: Batch) -> None:
        self._optimizer.zero_grad()
        with torch.autocast(self._device.type, self._precision, enabled=self._precision is not None):
            loss = self._network.loss(batch, batch["labels"], self.criterion)
        self._scaler.scale(loss).backward()
        self._scaler.unscale_(self._optimizer)
        self._clip()
        self._scaler.step(self._optimizer)  # a fused optimiser skips an overflow itself, so the host never looks
        self._scaler.update()

    def _set_learning_rate(self) -> None:
        """Climb over the warm-up, and then fall to 0 at the last epoch's end."""
        warmup, steps = self._schedule.warmup, self._steps_per_epoch * self._schedule.epochs
        share = min(1.0, (self._step + 1) / (warmup * steps), (steps - self._step) / ((1 - warmup) * steps))
        for group in self._optimizer.param_groups:
            if self.graphs:
                group["lr"].fill_(self._schedule.learning_rate * share)
            else:
                group["lr"] = self._schedule.learning_rate * share

    def _clip(self) -> None:
        gradients = [weight.grad for weight in self._weights if weight.grad is not None]
        norm = nn.utils.get_total_norm(gradients, foreach=True)
        # On a CPU, looking at the norm is free and spares most steps a pass over the gradients.
        if self._device.type != "cpu" or norm > self._schedule.clip_norm:
            nn.utils.clip_grads_with_norm_(self._weights, self._schedule.clip_norm, norm, foreach=True)

    @torch.no_grad()
    def _update_average(self) -> None:
        # A short window at first, so that the random start is soon forgotten.
        window = min(self._schedule.average_epochs * self._steps_per_epoch, self._step / 3)
        torch._foreach_lerp_(self._average, self._weights, min(1.0, _AVERAGE_EVERY / window))

    @torch.no_grad()
    def _swap(self) -> None:
        if self._step >= _AVERAGE_EVERY:
            for average, weight in zip(self._average, self._weights, strict=False):
                held = weight.clone()
                weight.copy_(average)
                average.copy_(held)


def _adam(network: Network, schedule: Schedule, device: torch.device) -> torch.optim.Optimizer:
    embeddings = {id(module.weight) for module in network.modules() if isinstance(module, nn.Embedding)}
    weights = [weight for weight in network.parameters() if weight.requires_grad]
    decayed = {id(weight) for weight in weights if weight.ndim > 1} - embeddings
    groups = [
        {"params": [weight for weight in weights if id(weight) in decayed], "weight_decay": schedule.weight_decay},
        {"params": [weight for weight in weights if id(weight) not in decayed], "weight_decay": 0.0},
    ]
    if device.type == "cpu":
        return torch.optim.AdamW(groups, lr=schedule.learning_rate, fused=True)
    # A graph would keep the number that it was recorded with, but it reads a tensor afresh.
    return torch.optim.AdamW(
        groups, lr=torch.tensor(schedule.learning_rate, device=device), fused=True, capturable=True
    )


def _precision(network: Network, device: torch.device, schedule: Schedule) -> torch.dtype | None:
    if device.type == "cuda":
        if not network.gains_from_half_precision:
            return None
        # Autocast runs cuDNN's RNNs in float16 whatever it is asked for, and only float16 gets the gradient scaler.
        recurrent = any(isinstance(module, nn.RNNBase) for module in network.modules())
        has_bfloat16 = torch.cuda.is_bf16_supported(including_emulation=False)
        return torch.bfloat16 if has_bfloat16 and not recurrent else torch.float16
    return torch.bfloat16 if schedule.bfloat16 and torch.cpu._is_avx512_bf16_supported() else None


def _to(batch: Batch, device: torch.device) -> Batch:
    return {name: tensor.to(device) for name, tensor in batch.items()}
