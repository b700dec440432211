"""The models that a run has promoted, in RUN/releases. One file lists them, and so says which is live.

A release's files are whole before that file names them, and it is replaced in one step. So a kill at any moment
leaves one whole live model, and reading takes no lock.
"""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

from pydantic import Field

from ensemble_search.errors import UserError
from ensemble_search.model.folder import read_manifest, verify
from ensemble_search.model.manifest import MANIFEST
from ensemble_search.progress import showing_as
from ensemble_search.run.finding import is_run
from ensemble_search.storage import stored
from ensemble_search.storage.files import file_digest, locked, replacing, write_whole
from ensemble_search.storage.store import Store
from ensemble_search.storage.uri import Location, Uri
from ensemble_search.storage.versions import FORMAT
from trainables.value import Frozen

_RELEASES = "releases"
_HISTORY = f"{_RELEASES}/history.json"
_REMEDY = "Restore it from a backup, or delete it and promote again."
open_store = cache(Store)
"""A server looks at one store again and again."""


class Release(Frozen):
    id: Annotated[str, Field(pattern=r"^[0-9a-f]+$")]
    """The model's."""
    date: datetime
    intents: int
    rows: dict[str, int]
    """How many labelled rows it was given, by how they were picked."""
    accuracy: float | None
    """Of its best guess, on held-out rows of DATA."""
    served_rightly: float | None
    """On held-out traffic that was drawn at random."""
    forced: bool = False
    """Whether it went live though the check refused it."""
    rolled_back: datetime | None = None


class History(Frozen):
    format: int = FORMAT
    releases: tuple[Release, ...] = ()
    """The oldest first. A model that was promoted twice is there twice."""

    @property
    def standing(self) -> list[Release]:
        """Those that have not been rolled back."""
        return [each for each in self.releases if each.rolled_back is None]

    @property
    def live(self) -> Release | None:
        return self.standing[-1] if self.standing else None


def read_history(run: Path) -> History:
    """Read the list of a run's releases. It is empty if there is none, and for a folder that is no run."""
    return stored.load(run / _HISTORY, History, _REMEDY) if os.path.isfile(run / _HISTORY) else History()  # noqa: PTH113


def release_folder(run: Path, model_id: str) -> Path:
    return run / _RELEASES / model_id[:12]


def live_or_latest(model: Location) -> Location:
    """Give the folder of the live model, if `model` is a run that has one, and else `model` itself."""
    if isinstance(model, Uri):
        with TemporaryDirectory(prefix="ensemble-search-") as copy, showing_as(Path(copy), model):
            open_store(model).download(_HISTORY, Path(copy, _HISTORY))
            live = read_history(Path(copy)).live
    else:
        live = read_history(model).live
    return model / _RELEASES / live.id[:12] if live else model


def run_of(model: Location) -> Path | None:
    """Find the local run that `model` is, or that holds it as its model, its previous one or a release."""
    if isinstance(model, Uri):
        return None
    path = model.resolve()
    holder = path.parent.parent if path.parent.name == _RELEASES else path.parent
    return next(filter(is_run, (path, holder)), None)


@contextmanager
def changing(run: Path) -> Iterator[History]:
    """Keep other commands from changing the run's releases during the block, which gets their list."""
    (run / _RELEASES).mkdir(exist_ok=True)
    with locked(run / _HISTORY):
        yield read_history(run)


def add_release(run: Path, model: Path, release: Release) -> None:
    """Keep a copy of `model`, and make it the live one."""
    with changing(run) as history:
        keep_model(run, model)
        _write(run, *history.releases, release)


def roll_back(run: Path, expected: str | None = None) -> Release:
    """Make the release before the live one live again, and return it. `expected` is the id that must be live."""
    with changing(run) as history:
        if len(history.standing) < 2:
            found = "only one release that has not been rolled back" if history.live else "no release"
            raise UserError(f"{run} has {found}, so there is none to go back to. `status` lists the releases.")
        *_, earlier, live = history.standing
        if expected not in (None, live.id):
            raise UserError("Another model has gone live meanwhile, so nothing was rolled back.")
        verify(release_folder(run, earlier.id))
        withdrawn = live.model_copy(update={"rolled_back": now()})
        _write(run, *(withdrawn if each is live else each for each in history.releases))
    return earlier


def now() -> datetime:
    return datetime.now(UTC).replace(microsecond=0)


def _write(run: Path, *releases: Release) -> None:
    write_whole(run / _HISTORY, stored.dump(History(releases=releases)))


def keep_model(run: Path, model: Path) -> None:
    """Copy a model among the releases, unless it is there and whole.

    A file that an earlier one has too, as an encoder's, is a hard link to that. Nothing is linked to `model` itself,
    which the user may overwrite in place.
    """
    manifest = verify(model)
    with suppress(UserError):
        if verify(release_folder(run, manifest.id)).id == manifest.id:
            return
    earlier: dict[str, Path] = {}
    for folder in (release_folder(run, each.id) for each in read_history(run).releases):
        with suppress(UserError):
            earlier |= {digest: folder / name for name, digest in read_manifest(folder).files.items()}
    with replacing(release_folder(run, manifest.id), like=model) as aside:
        for name, digest in manifest.files.items():
            (aside / name).parent.mkdir(parents=True, exist_ok=True)
            if not (digest in earlier and _link_if_intact(earlier[digest], digest, aside / name)):
                shutil.copyfile(model / name, aside / name)
        shutil.copyfile(model / MANIFEST, aside / MANIFEST)
        verify(aside)


def _link_if_intact(source: Path, digest: str, target: Path) -> bool:
    """Make a hard link if the source has this hash and the file system allows it, and tell whether that was so."""
    with suppress(OSError):
        if os.access(source, os.W_OK) and file_digest(source) == digest:  # `replacing` opens each file to flush it
            target.hardlink_to(source)
            return True
    return False
