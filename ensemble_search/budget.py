"""The time limit, and how long work is likely to take on this cluster."""

import math
import time
from collections import defaultdict

# A GPU's speed against one core, until a finished job tells better.
_GPU_SPEED = 10
_BENEFIT_OF_DOUBT = 2.0


class Budget:
    def __init__(self, started: float, limit: float | None) -> None:
        self.started, self.limit = started, limit
        self._counted: dict[tuple[str, bool], float] = defaultdict(float)
        self._measured: dict[tuple[str, bool], float] = defaultdict(float)

    @property
    def elapsed(self) -> float:
        return time.monotonic() - self.started

    def deadline(self, share: float) -> float:
        """The `time.monotonic` at which this share of the limit is spent."""
        return math.inf if self.limit is None else self.started + share * self.limit

    def learn(self, kind: str, gpu: bool, counted: float, measured: float) -> None:
        self._counted[kind, gpu] += counted
        self._measured[kind, gpu] += measured

    def expect(self, kind: str, gpu: bool, counted: float) -> float:
        """Seconds for work that was counted as `counted`. Before any has finished, it errs towards trying."""
        if self._counted[kind, gpu]:
            return counted * self._measured[kind, gpu] / self._counted[kind, gpu]
        return counted / _BENEFIT_OF_DOUBT / (_GPU_SPEED if gpu else 1)
