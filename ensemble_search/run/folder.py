"""A run's folder: its record, its report, and the jobs, vectors and encoders that its searches store."""

import json
import re
import shutil
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np
from filelock import FileLock, Timeout

from ensemble_search.errors import UserError
from ensemble_search.model.export import require_replaceable
from ensemble_search.progress import say
from ensemble_search.run.finding import LOCK, RECORD, has_record
from ensemble_search.run.jobs import GUESSES, LOGITS, MEMBER, TAG_LOGITS, Guessed, JobResult
from ensemble_search.run.records import Completion, JobRef, RunRecord, TrialRecord
from ensemble_search.storage import arrow, stored
from ensemble_search.storage.files import digest, folder_digests, restore, write_whole
from ensemble_search.storage.outputs import has_checksum, keep_if_edited, write_to_free_name, write_with_checksum
from ensemble_search.storage.uri import Location
from ensemble_search.storage.versions import possible_keys
from trainables.arrays import Floats, Halves
from trainables.tags import TagSet

MARKER = "done.json"
_SUSPECTS = "suspects.csv"
_VECTORS = "vectors.arrow"
_TEXTS = "texts.json"
REPORT_NAMES = ("report.json", "report.html", _SUSPECTS, "ensembles.parquet", "trials.parquet", "optuna-journal.log")
RESULTS = ("jobs", "vectors", "encoders")
"""Each has a folder a result, which is named for its inputs and finished once it has its marker."""
TRIALS = "trials"
OWN_NAMES = {*RESULTS, TRIALS, "model", RECORD, *REPORT_NAMES}
MODEL = re.compile(r"model|previous(-\d+)?")
TOP_FILE = re.compile(
    r"(run|model-rows)\.json|\.?(factors|report|suspects|ensembles|trials|optuna-journal)(-edited)?(-\d+)?"
    r"\.(json|html|csv|parquet|log)(\.sha256)?"
)
"""The record, drafted factor tables and the report's files, with their checksums and edited copies."""


class Run:
    def __init__(self, folder: Path, on_change: Callable[[], None] = lambda: None, memory: Path | None = None) -> None:
        """`on_change` is called once a result, a trial, an LLM's answer or the record is stored."""
        self.on_change = on_change
        self.folder = folder.absolute()
        self.model = self.folder / "model"
        self.memory = memory or self.folder
        """The folder of its database. A `file://` run has it in place, since a server may be writing to it."""

    @classmethod
    @contextmanager
    def locked(cls, folder: Path) -> Iterator[Self]:
        """Open a run for this process alone. The lock is released when the process ends, however that happens."""
        if folder.exists() and not folder.is_dir():
            raise UserError(f"--out {folder} is a file. Give a folder for the run.")
        run = cls(folder)
        if not has_record(folder):
            require_free(folder, {name for name in OWN_NAMES if (folder / name).exists()})
        folder.mkdir(parents=True, exist_ok=True)
        with locking(run.folder, folder):
            restore(run.model)
            yield run

    def record(self) -> RunRecord:
        return stored.load(self.folder / RECORD, RunRecord, "Run the search again; it keeps finished jobs.")

    def begin(self, record: RunRecord) -> None:
        """Start a search here. An earlier search's record, model and report stay until this one has its own."""
        require_replaceable(self.model)
        try:
            outdated = self.record().outdated
        except stored.UnknownFormatError:
            raise
        except UserError:
            self.write_record(record)
            return
        if outdated:
            say(f"An earlier release trained these in another way, so they are trained again: {'; '.join(outdated)}.")

    def write_record(self, record: RunRecord) -> None:
        write_whole(self.folder / RECORD, stored.dump(record))
        self.on_change()

    def write_report(self, files: Mapping[str, bytes | None]) -> None:
        """Write the report's files, and remove those that are None. An edited one is kept as a copy."""
        for name, content in files.items():
            path = self.folder / name
            # Earlier releases noted no checksums, and of their files only the suspects were meant for editing.
            if (name == _SUSPECTS or has_checksum(path)) and (kept := keep_if_edited(path, content, "run")):
                say(f"{path} may hold your corrections, so it is kept as {kept.name}.")
            if content is None:
                path.unlink(missing_ok=True)
            else:
                write_with_checksum(path, content, "run")

    def keep_draft(self, write: Callable[[Path], None]) -> Path:
        """Save a drafted factor table, never over a file that the user may have edited."""
        draft = self.folder / ".draft.csv"
        write(draft)
        content = draft.read_bytes()
        draft.unlink()
        return write_to_free_name(self.folder / "factors.csv", content)

    def key(self, kind: Literal["Job", "Study"], inputs: dict[str, Any]) -> str:
        """Find the key under which this run holds the result for these inputs, or else the key to store it under."""
        keys = possible_keys(kind, inputs)
        for key in keys:
            if (self.folder / "jobs" / key).exists() or (self.folder / TRIALS / key).exists():
                return key
        return keys[0]

    def job(self, key: str) -> Completion | None:
        """Read a job's completion. It is None unless the job is finished and all its files are intact."""
        return _intact_completion(self.folder / "jobs" / key)

    def has_damaged_job(self, key: str) -> bool:
        return (self.folder / "jobs" / key / MARKER).exists() and self.job(key) is None

    def store_job(self, key: str, result: JobResult) -> Completion:
        completion = _store_result(self.folder / "jobs" / key, result.files, log=result.log, cost=result.cost)
        self.on_change()
        return completion

    def logits(self, job: JobRef, intents: Sequence[str]) -> arrow.Scored:
        return arrow.load_logits(self.folder / "jobs" / job.key / LOGITS, intents, job.fingerprint)

    def tag_logits(self, job: JobRef, tags: TagSet) -> arrow.Tagged:
        return arrow.load_tag_logits(self.folder / "jobs" / job.key / TAG_LOGITS, tags, job.fingerprint)

    def guessed(self, key: str) -> Guessed:
        return Guessed.model_validate_json((self.folder / "jobs" / key / GUESSES).read_bytes())

    def member(self, key: str) -> Path:
        return self.folder / "jobs" / key / MEMBER

    def vectors(self, key: str) -> np.ndarray | None:
        folder = self.folder / "vectors" / key
        return arrow.load_vectors(folder / _VECTORS) if _intact_completion(folder) else None

    def embedded_texts(self, name: str) -> Iterator[tuple[str, list[str]]]:
        """Yield the key and the texts of each intact chunk of vectors that was stored under this name."""
        for path in sorted(self.folder.glob(f"vectors/*/{MARKER}")):
            completion = _load_if_intact(path, Completion)
            if completion and completion.name == name and _intact_completion(path.parent):
                yield completion.key, json.loads((path.parent / _TEXTS).read_bytes())

    def store_vectors(
        self, key: str, vectors: Floats | Halves, name: str | None = None, texts: Sequence[str] = ()
    ) -> None:
        files = {_VECTORS: arrow.dump_vectors(vectors)}
        if name:
            files[_TEXTS] = json.dumps(list(texts)).encode()
        _store_result(self.folder / "vectors" / key, files, name=name)
        self.on_change()

    def encoder(self, key: str) -> Path:
        return self.folder / "encoders" / key / "files"

    def encoder_files(self, key: str) -> dict[str, str]:
        """Read the hash of each of an encoder's files, as noted when it was stored."""
        noted = stored.load(self.encoder(key).parent / MARKER, Completion, "Run the search again.")
        return {name.removeprefix("files/"): value for name, value in noted.files.items()}

    def has_encoder(self, key: str) -> bool:
        return _intact_completion(self.encoder(key).parent) is not None

    def encoder_keys(self, name: str) -> list[str]:
        """List the intact encoders that were stored under this name."""
        markers = (_load_if_intact(path, Completion) for path in sorted(self.folder.glob(f"encoders/*/{MARKER}")))
        return [each.key for each in markers if each and each.name == name and self.has_encoder(each.key)]

    def store_encoder(self, name: str, prepare: Callable[[Path], None]) -> str:
        """Store the files that `prepare` writes, and give their hash as the encoder's key."""
        aside = self.folder / "encoders" / ".new"
        shutil.rmtree(aside, ignore_errors=True)
        try:
            prepare(aside / "files")
            files = folder_digests(aside)
            key = digest(repr(files).encode())[:24]
            if not self.has_encoder(key):
                (aside / MARKER).write_bytes(stored.dump(Completion(key=key, files=files, name=name)))
                shutil.rmtree(self.encoder(key).parent, ignore_errors=True)
                aside.rename(self.encoder(key).parent)
                self.on_change()
            return key
        finally:
            shutil.rmtree(aside, ignore_errors=True)

    def trials(self, study: str) -> list[TrialRecord]:
        records = (_load_if_intact(path, TrialRecord) for path in sorted(self.folder.glob(f"{TRIALS}/{study}/*.json")))
        return [record for record in records if record]

    def store_trial(self, study: str, record: TrialRecord) -> None:
        folder = self.folder / TRIALS / study
        folder.mkdir(parents=True, exist_ok=True)
        paths = (folder / f"{number:05}.json" for number in count())
        write_whole(next(path for path in paths if not path.exists()), stored.dump(record))
        self.on_change()


@contextmanager
def locking(folder: Path, out: Location) -> Iterator[None]:
    """Keep other processes out of the folder that holds the run `out`."""
    lock = FileLock(folder / LOCK, blocking=False)
    try:
        lock.acquire()
    except Timeout:
        raise UserError(f"Another search is using {out}. Wait for it to end, or choose another --out.") from None
    try:
        yield
    finally:
        lock.release()


def require_free(out: Location, taken: Collection[str]) -> None:
    """Refuse a folder that is not a run, if any of a run's names are `taken` in it."""
    if taken:
        raise UserError(f"--out {out} is not a run, and its {min(taken)!r} would be lost. Choose another folder.")


def _store_result(folder: Path, files: Mapping[str, bytes], **details: Any) -> Completion:
    """Write a result's files, and last the marker that has their hashes and these `details`."""
    shutil.rmtree(folder, ignore_errors=True)
    digests = {name: digest(content) for name, content in files.items()}
    completion = Completion(key=folder.name, files=digests, **details)
    try:
        for name, content in files.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(content)
        write_whole(folder / MARKER, stored.dump(completion))
    except OSError:
        shutil.rmtree(folder, ignore_errors=True)
        raise
    return completion


def _intact_completion(folder: Path) -> Completion | None:
    """Read a result's marker, or give None unless the folder holds just the files that it lists, unchanged."""
    completion = _load_if_intact(folder / MARKER, Completion)
    if completion is None or completion.key != folder.name:
        return None
    # A file manager may leave hidden files behind.
    found = {name: value for name, value in folder_digests(folder).items() if not Path(name).name.startswith(".")}
    del found[MARKER]
    return completion if found == completion.files else None


def _load_if_intact(path: Path, kind: type[stored.Stored]) -> stored.Stored | None:
    try:
        return stored.load(path, kind, "")
    except UserError:
        return None
