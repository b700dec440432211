"""The time limit, and how long work is likely to take on this cluster."""

import heapq
import math
from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass

from ensemble_search.data.splits import Rows
from ensemble_search.run.jobs import Job
from ensemble_search.training.executor import Executor

# A GPU's speed against one core, until a finished job tells better.
_GPU_SPEED = 10
_BENEFIT_OF_DOUBT = 2.0


@dataclass(frozen=True)
class Lanes:
    """The places where jobs run."""

    busy: tuple[float, ...]
    """In how many seconds each is free."""
    end: float = 0.0
    """In how many seconds the jobs that were added last are done."""

    def after(self, seconds: Iterable[float]) -> "Lanes":
        """With these jobs added, the longest first."""
        busy, end = sorted(self.busy), 0.0
        for each in sorted(seconds, reverse=True):
            end = max(end, busy[0] + each)
            heapq.heapreplace(busy, busy[0] + each)
        return Lanes(tuple(busy), end)


class TimeBudget:
    def __init__(self, started: float, limit: float | None, rows: Rows, executor: Executor, logs: int = 0) -> None:
        self._logs = logs
        self.started, self.limit, self._rows, self._executor = started, limit, rows, executor
        self._counted: dict[tuple[Hashable, bool], float] = defaultdict(float)
        self._measured: dict[tuple[Hashable, bool], float] = defaultdict(float)
        self._counts: dict[Job, float] = {}

    def deadline(self, share: float) -> float:
        """The `time.monotonic` at which this share of the limit is spent."""
        return math.inf if self.limit is None else self.started + share * self.limit

    def learn(self, kind: Hashable, gpu: bool, counted: float, measured: float) -> None:
        self._counted[kind, gpu] += counted
        self._measured[kind, gpu] += measured

    def expect(self, kind: Hashable, gpu: bool, counted: float) -> float:
        """Seconds for work that was counted as `counted`. Before any has finished, it errs towards trying."""
        if self._counted[kind, gpu]:
            return counted * self._measured[kind, gpu] / self._counted[kind, gpu]
        return counted / _BENEFIT_OF_DOUBT / (_GPU_SPEED if gpu else 1)

    def observe(self, job: Job, seconds: float) -> None:
        for kind in job.recipe, job.recipe.pace_group:
            self.learn(kind, self.on_gpu(job), self.counted(job), seconds)

    def expected(self, job: Job) -> float:
        """Seconds, at the pace of the same recipe's finished jobs or, failing those, of its pace group's."""
        gpu = self.on_gpu(job)
        kind = job.recipe if self._counted[job.recipe, gpu] else job.recipe.pace_group
        return self.expect(kind, gpu, self.counted(job))

    def knows_pace(self, job: Job) -> bool:
        return bool(self._counted[job.recipe.pace_group, self.on_gpu(job)])

    def counted(self, job: Job) -> float:
        if job not in self._counts:
            self._counts[job] = self._count(job)
        return self._counts[job]

    def _count(self, job: Job) -> float:
        rows = len(self._rows.outside_of(job.held_out))
        if job.teachers:
            return sum(recipe.seconds(self._rows.shape(rows + self._logs // 2)) for recipe in job.teachers)
        return job.recipe.seconds(self._rows.shape(rows + len(job.guesses.rows if job.guesses else ())))

    def seconds(self, jobs: Sequence[Job]) -> float:
        """The wall time of these jobs, if they had the cluster to themselves."""
        return Lanes((0.0,) * self.slots(jobs)).after(map(self.expected, jobs)).end if jobs else 0.0

    def slots(self, jobs: Sequence[Job]) -> int:
        return self._executor.slots(any(map(self.on_gpu, jobs)), self.memory(jobs))

    def memory(self, jobs: Sequence[Job]) -> int:
        logs = self._logs if any(job.teachers or job.guesses for job in jobs) else 0
        return max(job.recipe.memory(self._rows.shape(len(self._rows.texts) + logs)) for job in jobs)

    def on_gpu(self, job: Job) -> bool:
        return self._executor.has_gpus and not job.recipe.cheap
