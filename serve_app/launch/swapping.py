"""Watching the served path or URI for a new model. Nothing here knows of Ray."""

import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TypeGuard

from ensemble_search.errors import UserError
from ensemble_search.model.folder import find_model, read_manifest, verify
from ensemble_search.model.manifest import MANIFEST
from ensemble_search.model.remote import find_manifest, local_model
from ensemble_search.progress import say
from ensemble_search.run.finding import has_record
from ensemble_search.run.releases import live_or_latest, open_store, read_history
from ensemble_search.storage.store import StoreError
from ensemble_search.storage.uri import Location, Uri

_WATCH_SECONDS = 1.0
_STORE_WATCH_SECONDS = 5.0
"""A store charges for each request."""

_Snapshot = dict[str, tuple[float, ...]] | str
"""For each file of a model, its inode, size and times of change, as far as they can be had."""


def is_local_run(model: Location) -> TypeGuard[Path]:
    return isinstance(model, Path) and has_record(model)


def begin(model: Location) -> None:
    """Promote the model of a local run that has no release yet, so that later searches do not go live unchecked."""
    if not is_local_run(model) or read_history(model).live:
        return
    from ensemble_search.traffic.promotion import promote_first

    try:
        promote_first(model)
    except OSError as error:
        say(f"{model} cannot be written ({error.strerror}), so its last model is served, and each later one too.")
    else:
        say(f"Promoted the model of {model}. A later one goes live only by `ensemble-search promote`.")


def follow(
    model: Location,
    seen: _Snapshot,
    serving: str,
    swap: Callable[[Path], None],
    on_failure: Callable[[], None] = lambda: None,
) -> None:
    """Swap in each new model that appears at `model`, or that goes live there, for ever.

    Anything else there gets one warning, and one call of `on_failure`.
    """
    warned = None
    for now in _steady_snapshots(model, seen):
        if now == seen:
            continue
        try:
            serving = _swap_if_new(model, serving, swap)
        except (UserError, OSError) as error:
            if now != warned:
                say(f"Warning: keeping model {serving[:12]}. {error}")
                on_failure()
            if isinstance(error, StoreError):  # the download may work at the next look
                warned = now
                continue
        seen, warned = now, None


def _swap_if_new(model: Location, serving: str, swap: Callable[[Path], None]) -> str:
    """Verify the model, swap it in unless it is the one `serving`, and give its id."""
    with local_model(live_or_latest(model)) as folder:
        model_id = verify(folder).id
        if model_id != serving:
            say(f"{model} has changed. Swapping in model {model_id[:12]}...")
            swap(folder)
            say(f"Now serving model {model_id[:12]}.")
    return model_id


def _steady_snapshots(model: Location, last: _Snapshot) -> Iterator[_Snapshot]:
    """Yield the state of the model's files whenever they have stood still, as they do at the end of a copy."""
    while True:
        time.sleep(_STORE_WATCH_SECONDS if isinstance(model, Uri) else _WATCH_SECONDS)
        now = snapshot(model)
        if now == last:
            yield now
        last = now


def snapshot(model: Location) -> _Snapshot:
    """Note the state of the files that the manifest lists, through any links, or else why it cannot be read."""
    try:
        model = live_or_latest(model)
        if isinstance(model, Uri):
            return _snapshot_of_store(model)
        folder = find_model(model)
        names = (MANIFEST, *read_manifest(folder).files)
        found = {name: (folder / name).stat() for name in names if (folder / name).exists()}
    except (UserError, OSError) as error:
        return str(error)
    # On Windows, st_ctime is when a file was created. Elsewhere, a new release's hard links change it too.
    return {name: (stat.st_ino, stat.st_size, stat.st_ctime_ns, stat.st_mtime_ns) for name, stat in found.items()}


def _snapshot_of_store(uri: Uri) -> _Snapshot:
    store = open_store(uri)
    folder, manifest = find_manifest(store)
    # A store's times may be whole seconds, so the manifest's content counts too.
    return {name: (written, hash(manifest)) for name, written in store.files(folder).items()}
