"""The time limit, and how long work is likely to take on this cluster."""

import heapq
import math
from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from functools import cache, partial

from ensemble_search.planning.plan import EncoderSizes, Plan
from ensemble_search.run.jobs import Job
from ensemble_search.training.executor import Executor

# A GPU's speed against one core, until a finished job tells better.
_GPU_SPEED = 10
_BENEFIT_OF_DOUBT = 2.0


@dataclass(frozen=True)
class Timetable:
    """When each worker will be free, in seconds from now."""

    busy: tuple[float, ...]
    end: float = 0.0
    """When the jobs that were added last are done."""

    def after(self, seconds: Iterable[float]) -> "Timetable":
        """Add jobs of these lengths, the longest first, each to the worker that is free soonest."""
        busy, end = sorted(self.busy), 0.0
        for each in sorted(seconds, reverse=True):
            end = max(end, busy[0] + each)
            heapq.heapreplace(busy, busy[0] + each)
        return Timetable(tuple(busy), end)


class TimeBudget:
    """Turns the plan's counted seconds into expected ones, at the pace that finished work has shown."""

    def __init__(self, plan: Plan, executor: Executor, started: float, encoders: EncoderSizes) -> None:
        self.limit = plan.settings.time_limit
        self.counted = cache(partial(plan.seconds, encoders=encoders))
        self.memory = partial(plan.memory, encoders=encoders)
        self._executor, self._started = executor, started
        self._counted: dict[tuple[Hashable, bool], float] = defaultdict(float)
        self._measured: dict[tuple[Hashable, bool], float] = defaultdict(float)

    def deadline(self, share: float) -> float:
        """Give the `time.monotonic` at which this share of the limit is spent."""
        return math.inf if self.limit is None else self._started + share * self.limit

    def learn_pace(self, kind: Hashable, gpu: bool, counted: float, measured: float) -> None:
        self._counted[kind, gpu] += counted
        self._measured[kind, gpu] += measured

    def at_pace(self, kind: Hashable, gpu: bool, counted: float) -> float:
        """Estimate the real seconds of counted work.

        Before any of its kind has finished, it errs towards trying, unless embedding has shown the CPU to be slow.
        """
        if self._counted[kind, gpu]:
            return counted * self._measured[kind, gpu] / self._counted[kind, gpu]
        hopeful = counted / _BENEFIT_OF_DOUBT / (_GPU_SPEED if gpu else 1)
        has_embedded = not gpu and self._counted["embedding", False]
        return max(hopeful, self.at_pace("embedding", False, counted)) if has_embedded else hopeful

    def learn_from(self, job: Job, seconds: float) -> None:
        """Note a finished job's real seconds in the pace of its recipe and of its pace group."""
        for kind in job.recipe, job.recipe.pace_group:
            self.learn_pace(kind, self._on_gpu(job), self.counted(job), seconds)

    def expected(self, job: Job) -> float:
        """Estimate the job's seconds from its recipe's finished jobs or, failing those, from its pace group's."""
        gpu = self._on_gpu(job)
        kind = job.recipe if self._counted[job.recipe, gpu] else job.recipe.pace_group
        return self.at_pace(kind, gpu, self.counted(job))

    def knows_pace(self, job: Job) -> bool:
        return bool(self._counted[job.recipe.pace_group, self._on_gpu(job)])

    def wall_seconds(self, jobs: Sequence[Job]) -> float:
        """Estimate how long these jobs would take if they had the cluster to themselves."""
        if not jobs:
            return 0.0
        return Timetable((0.0,) * self.slots(jobs)).after(map(self.expected, jobs)).end

    def cluster_seconds(self, jobs: Sequence[Job]) -> float:
        """Count the seconds of the whole cluster that these jobs use up. No timing enters it, so it repeats."""
        if not jobs:
            return 0.0
        return sum(self.counted(job) / (_GPU_SPEED if self._on_gpu(job) else 1) for job in jobs) / self.slots(jobs)

    def slots(self, jobs: Sequence[Job]) -> int:
        """Count how many of these jobs can run at once."""
        return self._executor.slots(any(map(self._on_gpu, jobs)), self.memory(jobs))

    def _on_gpu(self, job: Job) -> bool:
        return job.recipe.is_network and self._executor.has_gpus
