"""The queue from which the executor takes trainings, as opposed to tuning trials."""

import time
from collections import deque
from collections.abc import Callable, Sequence

from ensemble_search.progress import ProgressBar
from ensemble_search.run.jobs import Job, JobResult
from ensemble_search.training.budget import TimeBudget, Timetable
from ensemble_search.training.tracker import JobTracker

Take = Callable[[Timetable], Sequence[Job]]
"""Gives the next batch of jobs, or none. A batch is of use only when whole, so it is admitted as one."""

_LEAST_SHARE_LEFT = 0.1


def in_order(batches: Sequence[Sequence[Job]], budget: TimeBudget, deadline: Callable[[], float]) -> Take:
    """Hand the batches out in turn, skipping those that would end too late."""
    waiting = iter(batches)

    def take(timetable: Timetable) -> Sequence[Job]:
        left = deadline() - time.monotonic()
        in_time = (batch for batch in waiting if timetable.after(map(budget.expected, batch)).end <= left)
        return next(in_time, ())

    return take


class TrainingQueue:
    """Feeds the executor what `take` hands out. `jobs` are those that only a lack of time would keep it from."""

    def __init__(
        self,
        jobs: Sequence[Job],
        take: Take,
        slots: int,
        tracker: JobTracker,
        budget: TimeBudget,
        deadline: Callable[[], float],
    ) -> None:
        self._jobs, self._take, self._tracker, self._budget, self._deadline = jobs, take, tracker, budget, deadline
        self._slots, self._admitted, self._exhausted = slots, deque[Job](), False
        self._open: dict[Job, float] = {}
        """When each began. An executor asks ahead, so those beyond the slots are still waiting."""
        self.started: list[Job] = []
        self.bar = ProgressBar("Training", len(jobs), sum(map(budget.counted, jobs)))

    def has_work(self) -> bool:
        """Tell whether a job is ready to start, first admitting the next batch if none is waiting."""
        if not self._admitted and not self._exhausted:
            self._admitted.extend(self._take(self._timetable()))
            self._exhausted = not self._admitted
            if further := [job for job in self._admitted if job not in self._jobs]:
                self.bar.extend(len(further), sum(map(self._budget.counted, further)))
        return bool(self._admitted)

    def next(self) -> Job | None:
        if not self.has_work():
            return None
        job = self._admitted.popleft()
        self._open[job] = time.monotonic()
        self.started.append(job)
        return job

    def goes_on(self, job: Job, epoch: int, loss: float) -> bool:
        return True

    def finished(self, job: Job, result: JobResult) -> None:
        self._tracker.record(job, result)
        if not result.log.failure:
            self._budget.learn_from(job, result.log.seconds)
        self._open |= dict.fromkeys(list(self._open)[self._slots :], time.monotonic())
        del self._open[job]
        self._exhausted = False
        self.bar.advance(self._budget.counted(job))

    def expired(self) -> bool:
        return time.monotonic() > self._deadline()

    def _timetable(self) -> Timetable:
        """Estimate when each worker will be free. A job that is overdue is taken to have a little left."""
        timetable, now = Timetable((0.0,) * self._slots), time.monotonic()
        for position, (job, began) in enumerate(self._open.items()):
            seconds = self._budget.expected(job)
            spent = now - began if position < self._slots else 0
            timetable = timetable.after([max(seconds - spent, _LEAST_SHARE_LEFT * seconds)])
        return timetable
