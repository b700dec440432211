"""Which of a search's jobs are finished, and the pool that they make."""

from collections.abc import Sequence

import numpy as np

from ensemble_search.candidates import Candidate
from ensemble_search.jobs import Job, Material, Result
from ensemble_search.outcome import JobLog
from ensemble_search.pretrained import Pretrained
from ensemble_search.progress import say
from ensemble_search.records import JobRef, Marker, PoolMember
from ensemble_search.run import Run
from ensemble_search.selection.pool import Entry, Pool
from ensemble_search.shipping import load_pool
from trainables.encoders import Encoders


class Ledger:
    def __init__(self, run: Run, material: Material, pretrained: Pretrained) -> None:
        self._run, self._material, self._pretrained = run, material, pretrained
        self._keys: dict[Job, str] = {}
        self._markers: dict[str, Marker | None] = {}
        self._failed: set[str] = set()
        self.candidates: dict[str, Candidate] = {}
        """In the order in which they were planned, which never depends on the order in which jobs end."""
        self.select_folds = material.rows.fold_count
        """How many of the folds may be selected on: fewer, once tuning has seen the others."""
        self.logs: list[JobLog] = []
        self.notes: list[str] = []

    def note(self, message: str) -> None:
        if message not in self.notes:
            self.notes.append(message)
            say(message)

    def key(self, job: Job) -> str:
        if job not in self._keys:
            self._keys[job] = self._material.key(job, self._pretrained.hashes)
        return self._keys[job]

    def marker(self, job: Job) -> Marker | None:
        key = self.key(job)
        if key not in self._markers:
            marker = self._markers[key] = self._run.job(key)
            if marker and marker.log:
                self.logs.append(marker.log.model_copy(update={"name": job.name, "reused": True}))
            elif self._run.has_damaged_job(key):
                self.note(f"The stored result of {job.name} was damaged, and is trained again.")
        return self._markers[key]

    def has_failed(self, jobs: Sequence[Job]) -> bool:
        return any(self.key(job) in self._failed for job in jobs)

    def missing(self, jobs: Sequence[Job]) -> list[Job]:
        return [job for job in jobs if self.marker(job) is None]

    def record(self, job: Job, result: Result) -> None:
        self.logs.append(result.log)
        if result.log.failure:
            self._failed.add(self.key(job))
            self.note(f"{job.name} failed and is left out: {result.log.failure}")
        else:
            self._markers[self.key(job)] = self._run.store_job(self.key(job), result)

    def complete(self) -> list[Candidate]:
        return [candidate for candidate in self.candidates.values() if not self.missing(candidate.jobs)]

    def is_refitted(self, candidate: Candidate) -> bool:
        return candidate.refit is not None and self.marker(candidate.refit) is not None

    def members(self) -> tuple[PoolMember, ...]:
        """Every finished candidate, on the folds that all of them predicted."""
        complete = self.complete()
        folds = min(self.select_folds, *(len(candidate.folds) for candidate in complete))
        return tuple(self._member(candidate, folds) for candidate in complete)

    def widest(self) -> tuple[PoolMember, ...]:
        """The candidates that predicted the most folds, on all of those."""
        complete = self.complete()
        folds = max(len(candidate.folds) for candidate in complete)
        return tuple(self._member(candidate, folds) for candidate in complete if len(candidate.folds) == folds)

    def pool(self, members: Sequence[PoolMember]) -> Pool:
        rows = self._material.rows
        positions = np.concatenate([np.flatnonzero(rows.folds == fold) for fold in range(len(members[0].folds))])
        return load_pool(self._run, members, rows.intents, positions)

    def _member(self, candidate: Candidate, folds: int) -> PoolMember:
        recipe, encoder = candidate.recipe, candidate.recipe.shared_encoder
        shipped = candidate.refit if candidate.refit and self.is_refitted(candidate) else candidate.folds[0]
        marker = self.marker(candidate.jobs[-1] if recipe.cheap else candidate.folds[0])
        assert marker is not None
        entry = Entry(
            name=candidate.name,
            architecture=candidate.architecture,
            cost=marker.cost,
            encoder=encoder,
            encoder_cost=self._encoders(encoder).cost(encoder) if encoder else 0.0,
            closeness=recipe.measures_closeness,
            cheap=recipe.cheap,
        )
        refs = tuple(self._ref(job) for job in candidate.folds[:folds])
        return PoolMember(entry=entry, recipe=recipe, folds=refs, shipped=self._ref(shipped))

    def _ref(self, job: Job) -> JobRef:
        return JobRef(key=self.key(job), fingerprint=self._material.rows.fingerprint(self._material.split(job).predict))

    def _encoders(self, name: str) -> Encoders:
        source = self._pretrained.found[name]
        return Encoders(lambda _: source.path, exact=[name] if source.exact else [])
