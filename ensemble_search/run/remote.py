"""Opening a run at a path or a URI. A search works in a local copy of the latter, which a thread mirrors."""

import os
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Event, Thread

from ensemble_search.errors import UserError, writing_to
from ensemble_search.progress import say, showing_as
from ensemble_search.run.database import DATABASE
from ensemble_search.run.finding import RECORD, is_our_record, local_run
from ensemble_search.run.folder import MODEL, OWN_NAMES, TOP_FILE, Run, locking, require_free
from ensemble_search.run.mirror import Mirror
from ensemble_search.storage.files import content_key
from ensemble_search.storage.lease import Lease
from ensemble_search.storage.store import Store, StoreError
from ensemble_search.storage.uri import Location, Uri

PATIENCE_SECONDS = 120.0
"""How long a finished search keeps trying a store that takes nothing."""
RETRY_SECONDS = 2.0


@contextmanager
def open_for_search(location: Location) -> Iterator[Run]:
    """Open a run for this process alone. If the block ends without an error, all that it wrote has arrived."""
    if not isinstance(location, Uri):
        with writing_to(location), Run.locked(location) as run:
            yield run
        return
    store = Store(location)
    _require_run_or_free(store)
    copy = _folder_of_copy(location)
    with Lease.held(store) as lease, writing_to(copy):
        copy.mkdir(mode=0o700, parents=True, exist_ok=True)
        # A search that names a `file://` folder by its path knows of no lease, but takes the folder's own lock.
        with locking(store.local_folder or copy, location):
            _keep_only_results(copy)
            mirror = Mirror(store, copy, lease.require)
            mirror.download()
            with _Uploader(mirror, location, copy).running() as changed, showing_as(copy, location):
                yield Run(copy, changed.set, store.local_folder)


@contextmanager
def open_finished(location: Location) -> Iterator[Run]:
    """Open a run that a search wrote. That of a URI is a private copy, from which nothing goes back."""
    if not isinstance(location, Uri):
        with Run.locked(local_run(location)) as run:
            yield run
        return
    store = Store(location)
    with TemporaryDirectory(prefix="ensemble-search-") as temporary, showing_as(Path(temporary), location):
        if store.is_file(RECORD):
            Mirror(store, Path(temporary)).download()
        yield Run(local_run(temporary))


@contextmanager
def open_memory(location: Location) -> Iterator[Path]:
    """Give a folder from which to read a run's database, if it has one, before the run is opened."""
    if not isinstance(location, Uri):
        yield location
        return
    store = Store(location)
    with TemporaryDirectory(prefix="ensemble-search-") as temporary:
        if not store.local_folder and store.is_file(DATABASE):
            store.download(DATABASE, Path(temporary, DATABASE))
        yield store.local_folder or Path(temporary)


def _require_run_or_free(store: Store) -> None:
    if store.is_file():
        raise UserError(f"--out {store.uri} is a file. Give a folder for the run.")
    if not is_our_record(store.read(RECORD), was_locked=Lease.was_ever_held(store)):
        require_free(store.uri, store.children() & OWN_NAMES)


def _folder_of_copy(uri: Uri) -> Path:
    """Name the local copy, alike for every search of this URI, so that what one could not upload is not lost."""
    import pooch

    endpoint = os.environ.get("AWS_ENDPOINT_URL_S3") or os.environ.get("AWS_ENDPOINT_URL")
    return Path(pooch.os_cache("ensemble-search")).absolute() / "runs" / content_key([str(uri), endpoint])


def _keep_only_results(copy: Path) -> None:
    """Remove an earlier search's models, record and report from the copy. The store may have later ones."""
    for path in copy.iterdir():
        if path.is_dir() and (MODEL.fullmatch(path.name) or path.name.startswith(".")):
            shutil.rmtree(path)
        elif MODEL.fullmatch(path.name) or TOP_FILE.fullmatch(path.name) or path.name.startswith(DATABASE):
            path.unlink()


class _Uploader:
    """Uploads a run's changes in a thread, so that a slow or failing store never holds up the search."""

    def __init__(self, mirror: Mirror, uri: Uri, copy: Path) -> None:
        self._mirror, self._uri, self._copy = mirror, uri, copy
        self._changed, self._stopped = Event(), Event()

    @contextmanager
    def running(self) -> Iterator[Event]:
        """Give an event to set after each change. At the end, upload the rest, or raise UserError."""
        thread = Thread(target=self._follow_changes, daemon=True)
        thread.start()
        try:
            yield self._changed
        except BaseException:
            self._stop(thread)
            try:
                self._finish(patience=0)
            except (UserError, OSError) as error:  # the search's own error matters more
                say(f"Warning: {error}")
            raise
        self._stop(thread)
        self._finish(PATIENCE_SECONDS)

    def _follow_changes(self) -> None:
        is_behind = False
        while self._changed.wait():
            # Cleared first, or the signal of a stop could be wiped out unseen.
            self._changed.clear()
            if self._stopped.is_set():
                return
            try:
                self._mirror.upload()
            except StoreError as error:
                if not is_behind:
                    say(f"Warning: {error} The search goes on, and the upload will be tried again.")
                is_behind = True
                self._changed.set()
                self._stopped.wait(RETRY_SECONDS)
            except (UserError, OSError) as error:
                say(f"Warning: {error} The search goes on, but is no longer uploaded.")
                return
            else:
                if is_behind:
                    say(f"{self._uri} has caught up.")
                is_behind = False

    def _stop(self, thread: Thread) -> None:
        self._stopped.set()
        self._changed.set()
        thread.join(RETRY_SECONDS)
        if thread.is_alive():
            say(f"Waiting for the upload to {self._uri}")
            thread.join()

    def _finish(self, patience: float) -> None:
        """Upload the rest and remove the local copy. Give up once nothing has arrived for `patience` seconds."""
        uploads, progressed = self._mirror.uploads, time.monotonic()
        while True:
            try:
                self._mirror.upload()
                break
            except UserError as error:
                if self._mirror.uploads > uploads:
                    uploads, progressed = self._mirror.uploads, time.monotonic()
                if not isinstance(error, StoreError) or time.monotonic() - progressed >= patience:
                    raise UserError(
                        f"{error} So the run has not all arrived, and is kept in {self._copy}. "
                        "Run the same command again on this machine to upload it."
                    ) from None
            time.sleep(RETRY_SECONDS)
        shutil.rmtree(self._copy, ignore_errors=True)
