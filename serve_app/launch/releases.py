"""Models on their way to replicas. They are kept in Ray's own key-value store, which lasts as long as the cluster."""

import secrets
import time
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from ensemble_search.errors import UserError
from ensemble_search.execution import private
from ensemble_search.model.folder import verify
from ensemble_search.model.manifest import MANIFEST
from serve_app.http.options import Options
from trainables.value import Frozen

MARK = "ensemble_search_release"
"""Under this name, a deployment's `user_config` holds the key of its release."""

_NAMESPACE = "ensemble-search-releases"
_CHUNK_BYTES = 8 * 2**20
# A younger release may be one that somebody else is about to deploy.
_GRACE_SECONDS = 600


class Release(Frozen):
    """All that a replica needs to serve one model."""

    key: str
    """The time of publishing in seconds, a dash, and a random part."""
    name: str
    model_id: str
    uses_gpu: bool
    options: Options
    chunks: dict[str, int]
    """For each file of the model folder, how many pieces it is stored in."""


class Deployed(NamedTuple):
    """What one Serve application has been told to run."""

    key: str
    replicas: int
    cpus: float
    gpus: float
    """Like `cpus`, what each replica reserves."""
    failed: bool


def publish(folder: Path, options: Options) -> Release:
    """Copy a model folder into the cluster, with the options to serve it by."""
    manifest = verify(folder)
    key = f"{int(time.time())}-{secrets.token_hex(8)}"
    try:
        chunks = {name: _upload(folder / name, f"{key}/{name}") for name in (MANIFEST, *manifest.files)}
    except OSError as error:
        discard(key)
        raise UserError(f"Could not read the model in {folder}: {error}. Try again once it is complete.") from error
    release = Release(
        key=key,
        name=folder.resolve().name,
        model_id=manifest.id,
        uses_gpu=manifest.uses_gpu,
        options=options,
        chunks=chunks,
    )
    private.kv_put(_NAMESPACE, key, release.model_dump_json())
    return release


def look_up(key: str) -> Release:
    return Release.model_validate_json(_get(key))


def download(release: Release, folder: Path) -> None:
    """Write the model's files into `folder`. Loading them checks their hashes."""
    for name, count in release.chunks.items():
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("wb") as file:
            file.writelines(_get(f"{release.key}/{name}/{index}") for index in range(count))


def deployed() -> dict[str, Deployed]:
    """Return our applications on the running Serve, by name."""
    found = {}
    for name, application in private.serve_applications().items():
        for deployment in application["deployments"].values():
            config = deployment["deployment_config"]
            settings, actor = config.get("user_config"), config["ray_actor_options"]
            if isinstance(settings, dict) and MARK in settings:
                found[name] = Deployed(
                    key=settings[MARK],
                    replicas=deployment["target_num_replicas"],
                    cpus=actor.get("num_cpus", 0),
                    gpus=actor.get("num_gpus", 0),
                    failed=application["status"] == "DEPLOY_FAILED",
                )
    return found


def discard(key: str) -> None:
    private.kv_delete(_NAMESPACE, key, as_prefix=True)


def stored() -> set[str]:
    """Return the keys of all releases, half-uploaded ones included."""
    return {key.partition("/")[0] for key in private.kv_keys(_NAMESPACE)}


def discard_unused(in_use: Iterable[str]) -> None:
    """Delete the old releases that are not in use, which config files and interrupted commands leave behind."""
    for key in stored().difference(in_use):
        if int(key.partition("-")[0]) < time.time() - _GRACE_SECONDS:
            discard(key)


def _upload(path: Path, prefix: str) -> int:
    """Store a file in chunks, and return how many."""
    count = 0
    with path.open("rb") as file:
        while chunk := file.read(_CHUNK_BYTES):
            private.kv_put(_NAMESPACE, f"{prefix}/{count}", chunk)
            count += 1
    return count


def _get(key: str) -> bytes:
    value = private.kv_get(_NAMESPACE, key)
    if value is None:
        raise LookupError(f"The cluster no longer holds {key}. Deploy the model again.")
    return value
