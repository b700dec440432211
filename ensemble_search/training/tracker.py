"""Which jobs are finished, in this search or an earlier one in the same run, and which have failed."""

import time
from collections.abc import Sequence
from typing import Any

from ensemble_search.progress import Notes
from ensemble_search.run.folder import Run
from ensemble_search.run.jobs import Job, JobResult, TrainingData
from ensemble_search.run.records import Completion, JobLog, JobRef
from ensemble_search.training.pretrained import Pretrained


class JobTracker:
    def __init__(self, run: Run, data: TrainingData, pretrained: Pretrained, notes: Notes) -> None:
        self._run, self._data, self._pretrained, self._notes = run, data, pretrained, notes
        self._keys: dict[Job, str] = {}
        self._completions: dict[str, Completion | None] = {}
        self._failed: set[str] = set()
        self._ended: dict[str, float] = {}
        self.logs: list[JobLog] = []

    def inputs(self, job: Job) -> dict[str, Any]:
        return self._data.inputs(job, self._pretrained.hashes)

    def key(self, job: Job) -> str:
        if job not in self._keys:
            self._keys[job] = self._run.key("Job", self.inputs(job))
        return self._keys[job]

    def ref(self, job: Job) -> JobRef:
        return JobRef(key=self.key(job), fingerprint=self._data.rows.fingerprint(self._data.split(job).predict))

    def completion(self, job: Job) -> Completion | None:
        """Read a job's completion, or None. The first read logs a stored result as reused, or notes its damage."""
        key = self.key(job)
        if key not in self._completions:
            completion = self._completions[key] = self._run.job(key)
            self._ended[key] = time.monotonic()
            if completion and completion.log:
                self.logs.append(completion.log.model_copy(update={"name": job.name, "reused": True}))
            elif self._run.has_damaged_job(key):
                self._notes.add(f"The stored result of {job.name} was damaged, and is trained again.")
        return self._completions[key]

    def has_failed(self, jobs: Sequence[Job]) -> bool:
        return any(self.key(job) in self._failed for job in jobs)

    def missing(self, jobs: Sequence[Job]) -> list[Job]:
        return [job for job in jobs if self.completion(job) is None]

    def ended(self, jobs: Sequence[Job]) -> float:
        """Give the `time.monotonic` at which the last of these finished jobs ended, or was found in the run."""
        return max(self._ended[self.key(job)] for job in jobs)

    def record(self, job: Job, result: JobResult) -> None:
        """Log a job's result, and store it in the run or else note that it failed."""
        self.logs.append(result.log)
        if result.log.failure:
            self._failed.add(self.key(job))
            self._notes.add(f"{job.name} failed and is left out: {result.log.failure}")
        else:
            self._completions[self.key(job)] = self._run.store_job(self.key(job), result)
            self._ended[self.key(job)] = time.monotonic()
