"""Copying a run between a store and a local folder. The store holds the same files as the folder."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path, PurePosixPath

from ensemble_search.errors import UserError
from ensemble_search.model.folder import verify
from ensemble_search.model.manifest import MANIFEST
from ensemble_search.model.remote import files_of_model, finish_replacing, upload_model
from ensemble_search.progress import say
from ensemble_search.run.database import DATABASE, snapshot
from ensemble_search.run.finding import RECORD
from ensemble_search.run.folder import MARKER, MODEL, REPORT_NAMES, RESULTS, TOP_FILE, TRIALS
from ensemble_search.storage.files import digest, file_digest
from ensemble_search.storage.outputs import edited_name, numbered_names
from ensemble_search.storage.store import Store, in_parallel

_Stamp = tuple[int, int, int]
"""A file's inode, time of change and size."""


class Mirror:
    """Knows which of the folder's files the store has. A result stands or falls by its marker, a model by its manifest.

    `require_lease` is called before each write to the store.
    """

    def __init__(self, store: Store, folder: Path, require_lease: Callable[[], None] = lambda: None) -> None:
        self._store, self._folder, self._require_lease = store, folder, require_lease
        self._stored: dict[str, _Stamp] = {}
        self._begun: set[str] = set()
        """The results of which the store had any file at the start."""
        self._whole_models: dict[str, bytes] = {}
        """By folder, the manifests of the store's models that were whole at the start."""
        self._model_files: dict[str, set[str]] = {}
        self._known_contents: set[str] = set()
        """The hashes of the report's files that this search has seen."""
        self.uploads = 0

    def download(self) -> None:
        """Fetch the store's run over the folder's files, but for results that are not finished."""
        children = self._store.children()
        sources = {name: name for name in children if TOP_FILE.fullmatch(name)}
        if DATABASE in children and not self._store.local_folder:
            sources[DATABASE] = DATABASE
        sources |= {f"{TRIALS}/{name}": f"{TRIALS}/{name}" for name in self._store.files(TRIALS)}
        for kind in RESULTS:
            listed = {f"{kind}/{name}" for name in self._store.files(kind)}
            self._begun |= set(map(_result_of, listed))
            sources |= {name: name for name in listed if f"{_result_of(name)}/{MARKER}" in listed}
        for model in filter(MODEL.fullmatch, children):
            if self._store.is_file(model):
                sources[model] = model
                continue
            files = files_of_model(self._store, model)
            self._model_files[model] = set(files)
            sources |= {f"{model}/{name}": source for name, source in files.items()}

        in_parallel(lambda name: self._store.download(sources[name], self._folder / name), sources)
        self._stored = {name: stamp for name, stamp in self._stamps().items() if name in sources}
        self._known_contents = {file_digest(self._folder / name) for name in REPORT_NAMES if name in self._stored}
        for model in self._model_files:
            with suppress(UserError):
                verify(self._folder / model)
                self._whole_models[model] = (self._folder / model / MANIFEST).read_bytes()

    def upload(self) -> None:
        """Send what has changed. Wherever this is cut short, the store holds a run that can be resumed."""
        stamps = self._stamps()
        changed = [name for name, stamp in stamps.items() if self._stored.get(name) != stamp]
        send = partial(self._send, stamps)
        if RECORD in changed and RECORD not in self._stored:  # without it, the rest would be taken for someone else's
            changed.remove(RECORD)
            send(self._upload_file, RECORD)
        if DATABASE in changed:
            send(self._upload_database, DATABASE)
        in_parallel(partial(send, self._upload_result), [name for name in changed if _top(name) in RESULTS])
        in_parallel(partial(send, self._upload_file), [name for name in changed if _top(name) == TRIALS])
        # `previous` before `model`, so that the model which is replaced is never lost.
        for name in sorted((name for name in changed if MODEL.fullmatch(_top(name))), reverse=True):
            send(self._upload_model, name)
        # Edited copies and checksums before the files that they are about.
        for name in sorted(filter(TOP_FILE.fullmatch, changed), key=lambda name: name in REPORT_NAMES):
            send(self._upload_report_file if name in REPORT_NAMES else self._upload_file, name)
        for name in (self._stored.keys() - stamps.keys()).intersection(REPORT_NAMES):
            self._keep_if_edited(name)
            self._require_lease()
            self._store.delete(name)
            del self._stored[name]

    def _stamps(self) -> dict[str, _Stamp]:
        """Note the state of the folder's files, in the reverse of the order in which a search writes them.

        So whatever is noted, all that was written before it is noted too.
        """
        stamps: dict[str, _Stamp] = {}

        def note(pattern: str, is_wanted: Callable[[str], object] = bool) -> None:
            for path in sorted(self._folder.glob(pattern)):
                name = path.relative_to(self._folder).as_posix()
                if is_wanted(name) and "/." not in name:
                    with suppress(FileNotFoundError):
                        stat = path.stat()
                        stamps[name] = stat.st_ino, stat.st_mtime_ns, stat.st_size

        note("*", TOP_FILE.fullmatch)
        note(f"*/{MANIFEST}", lambda name: MODEL.fullmatch(_top(name)))
        note(f"{TRIALS}/*/*.json")
        for kind in RESULTS:
            note(f"{kind}/*/{MARKER}")
        note(DATABASE)
        return stamps

    def _send(self, stamps: dict[str, _Stamp], upload: Callable[[str], None], name: str) -> None:
        upload(name)
        self._stored[name] = stamps[name]
        self.uploads += 1

    def _upload_file(self, name: str) -> None:
        self._require_lease()
        self._store.upload(self._folder / name, name)

    def _upload_database(self, name: str) -> None:
        self._require_lease()
        self._store.write(name, snapshot(self._folder))

    def _upload_result(self, marker: str) -> None:
        result = _result_of(marker)
        if result in self._begun:  # a stray file would make it count as damaged
            self._require_lease()
            self._store.delete_folder(result)
        names = {path.relative_to(self._folder).as_posix() for path in (self._folder / result).rglob("[!.]*")}
        for name in [*sorted(names - {marker}), marker]:
            if (self._folder / name).is_file():
                self._upload_file(name)

    def _upload_model(self, manifest: str) -> None:
        model = _top(manifest)
        self._require_lease()
        finish_replacing(self._store, model)
        if self._whole_models.get(model) == (self._folder / manifest).read_bytes():
            return
        known = self._model_files.setdefault(model, set())
        known |= {MANIFEST, *verify(self._folder / model).files}
        if foreign := sorted(files_of_model(self._store, model).keys() - known):
            raise UserError(f"{self._store.uri / model} has gained a file that would be lost: {foreign[0]}.")
        upload_model(self._store, self._folder / model, model, self._require_lease)

    def _upload_report_file(self, name: str) -> None:
        self._known_contents.add(file_digest(self._folder / name))
        self._keep_if_edited(name)
        self._upload_file(name)

    def _keep_if_edited(self, name: str) -> None:
        """Copy a file that was edited in the store while the search ran, as `Run.write_report` would have."""
        found = self._store.read(name)
        if not found or digest(found) in self._known_contents:
            return
        names = map(str, numbered_names(edited_name(PurePosixPath(name))))
        kept = next(each for each in names if not self._store.is_file(each))
        self._require_lease()
        self._store.write(kept, found)
        self._known_contents.add(digest(found))
        say(f"{self._store.uri / name} may hold your corrections, so it is kept as {kept}.")


def _top(name: str) -> str:
    return name.partition("/")[0]


def _result_of(name: str) -> str:
    """Name the folder of the job, vectors or encoder that a file belongs to."""
    return "/".join(PurePosixPath(name).parts[:2])
