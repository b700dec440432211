"""The objective of rows that have one intent each."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, ClassVar, Literal

import numpy as np
from numpy.typing import NDArray

from trainables.arrays import Flags, Floats, Ints, Targets, Tensor
from trainables.objective.base import EVEN, MAX_CELLS, OUT_OF_SCOPE, UNSEEN, Label, Objective, Score

_LOG_SHARPNESS_RANGE = (-6.0, 8.0)


class OneIntent(Objective):
    """A target is the intent's position, UNSEEN or OUT_OF_SCOPE. Offsets and thresholds change nothing here."""

    kind: Literal["one"] = "one"

    metric: ClassVar[str] = "accuracy"
    promise: ClassVar[str] = "It gives a text one intent."
    competing: ClassVar[bool] = True
    linear_penalty: ClassVar[float] = 1.0

    def targets(self, labels: Sequence[Label], intents: Sequence[str], oos_label: str | None = None) -> Targets:
        positions: dict[Label | None, int] = {intent: position for position, intent in enumerate(intents)}
        positions[oos_label] = OUT_OF_SCOPE
        return np.array([positions.get(label, UNSEEN) for label in labels], dtype=np.int64)

    def known(self, targets: Targets) -> Flags:
        return targets >= 0

    def in_scope(self, targets: Targets) -> Flags:
        return targets != OUT_OF_SCOPE

    def indicators(self, targets: Targets, intents: int) -> Flags:
        return targets[:, None] == np.arange(intents)

    def pairs(self, targets: Targets) -> tuple[Ints, Ints]:
        rows = np.flatnonzero(self.known(targets))
        return rows, targets[rows]

    def strata(self, targets: Targets) -> Ints:
        return targets

    def combinations(self, targets: Targets) -> Ints:
        return targets

    def loss(self, logits: Tensor, targets: Tensor, smoothing: float) -> Tensor:
        """Compute the cross-entropy. A row that is out of scope should make all intents equally likely."""
        from torch.nn import functional

        logits = logits.float()
        own = functional.cross_entropy(logits, targets.clamp(min=0), reduction="none", label_smoothing=smoothing)
        return own.where(targets >= 0, logits.logsumexp(dim=1) - logits.mean(dim=1)).mean()

    def loss_and_gradient(self, logits: Floats, indicators: Flags) -> tuple[float, Floats]:
        logits -= logits.max(axis=1, keepdims=True)
        errors = np.exp(np.maximum(logits, -30))  # any lower, and denormal numbers slow later products down
        totals = errors.sum(axis=1)
        loss = float((np.log(totals) - logits[indicators]).sum(dtype=np.float64))
        errors /= totals[:, None]
        errors -= indicators
        return loss, errors

    def probabilities(self, logits: Floats, temperature: float = 1.0, offset: float = 0.0) -> Floats:
        scaled = np.exp((logits - logits.max(axis=-1, keepdims=True)) / np.float32(temperature))
        return scaled / scaled.sum(axis=-1, keepdims=True)

    def logits(self, probabilities: Floats) -> Floats:
        return np.log(np.maximum(probabilities, np.float32(1e-30)))

    def log_loss(self, logits: Floats, targets: Targets) -> float:
        probabilities = self.probabilities(logits, self.fit_temperature(logits, targets))
        return float(-np.log(probabilities[np.arange(len(logits)), targets] + 1e-3).mean())

    def chances(self, probabilities: Floats, targets: Targets) -> Floats:
        return (self.certainty(targets.clip(min=0), probabilities) * self.known(targets))[:, None]

    def fit_temperature(self, logits: Floats, targets: Targets) -> float:
        rows = np.flatnonzero(self.known(targets))
        if not len(rows):
            return 1.0
        rows = rows[:: math.ceil(len(rows) * logits.shape[1] / MAX_CELLS)]
        scores, own = logits[rows], (np.arange(len(rows)), targets[rows])
        scores = scores - scores.max(axis=1, keepdims=True)
        rivals = scores.copy()
        rivals[own] = -np.inf
        # As in Platt's scaling, one row in n + 2 is given to its best rival, so that no errors do not mean certainty.
        doubt = 1 / (len(rows) + 2)
        goal = (1 - doubt) * scores[own].mean(dtype=np.float64) + doubt * rivals.max(axis=1).mean(dtype=np.float64)
        # The loss is convex in 1 / temperature, and is least where the expected score meets the goal.
        low, high = _LOG_SHARPNESS_RANGE
        for _ in range(15):
            middle = (low + high) / 2
            weights = np.exp(np.maximum(scores * np.float32(np.exp(middle)), -60))
            expected = (np.einsum("ij,ij->i", weights, scores) / weights.sum(axis=1)).mean(dtype=np.float64)
            low, high = (middle, high) if expected < goal else (low, middle)
        return float(np.exp(-(low + high) / 2))

    def calibrate(self, logits: Floats, targets: Targets) -> tuple[float, float]:
        return self.fit_temperature(logits, targets), 0.0

    def fit_threshold(self, probabilities: Callable[[], Floats], targets: Targets, score: Score | None = None) -> float:
        return EVEN

    def decide(self, scores: Floats, threshold: float = EVEN) -> Targets:
        return scores.argmax(axis=1)

    def ballot(self, logits: Floats) -> tuple[Targets, NDArray[np.float64]]:
        rows, label, rest = np.arange(len(logits)), logits.argmax(axis=1), logits.astype(np.float64)
        top = rest[rows, label]
        rest[rows, label] = -1e30  # finite, for a model with a single intent
        second = rest.max(axis=1)
        return label, top - second - np.log(np.exp(rest - second[:, None]).sum(axis=1))

    def completed(self, choices: Targets, probabilities: Floats) -> Targets:
        return choices

    def best(self, guesses: Targets, probabilities: Floats) -> Ints:
        return guesses

    def certainty(self, guesses: Targets, probabilities: Floats) -> Floats:
        return probabilities[np.arange(len(guesses)), guesses]

    def margin(self, guesses: Targets, probabilities: Floats) -> Floats:
        others = probabilities.copy()
        others[np.arange(len(guesses)), guesses] = 0
        return self.logits(self.certainty(guesses, probabilities)) - self.logits(others.max(axis=1))

    def correct(self, guesses: Targets, targets: Targets) -> Flags:
        return guesses == targets

    def tallies(self, guesses: Targets, targets: Targets) -> tuple[Ints, Ints]:
        won = self.correct(guesses, targets).astype(np.int64)
        return won, np.ones_like(won)

    def answer_keys(self, chosen: Iterable[Mapping[str, Any]]) -> dict[str, Any]:
        return {}
