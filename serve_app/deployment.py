"""The import path of a Serve config file."""

from pathlib import Path
from typing import Any

from pydantic import Field, PositiveInt
from ray import serve

from ensemble_search.model.folder import read_manifest
from ensemble_search.model.remote import local_model
from ensemble_search.run.releases import live_or_latest
from ensemble_search.storage.uri import locate
from serve_app.http.options import Flags
from serve_app.launch import releases, replica, sidecar_actor, swapping
from serve_app.launch.flags import announce, read_flags
from serve_app.launch.proxies import on_head, running_listener


class Arguments(Flags):
    """The `args` of an application in a Serve config file."""

    model: str | Path
    """A model folder or a run: a path on the head node, or a URI."""
    replicas: PositiveInt = 1
    cpus: float = Field(0, ge=0, allow_inf_nan=False)
    """What each replica reserves. Only a reservation makes an autoscaler start a node for it."""
    gpus: float | None = Field(None, ge=0, le=1)
    """Each replica's part of a GPU, if its model has a neural member. With None, a part of those that are free."""
    revision: str = ""
    """Serve builds an application again when its `args` change, so the sidecar changes this to follow a run."""


def build(arguments: Arguments) -> serve.Application:
    """Build the application of a config file. Serve calls this on any node, and the head publishes the model."""
    model, flags = arguments.model, arguments.model_dump(include=set(Flags.model_fields), exclude_unset=True)
    releases.discard_unused(application.key for application in releases.deployed().values())
    release = on_head(lambda: _publish(model, flags))
    return replica.bind(release, arguments.replicas, arguments.cpus, arguments.gpus)


def _publish(model: str | Path, flags: dict[str, Any]) -> releases.Release:
    location, listener = locate(model), running_listener()
    if isinstance(location, Path):
        location = location.expanduser()
    options = read_flags(flags, location, loopback=listener is not None and listener.loopback)
    swapping.begin(location)
    with local_model(live_or_latest(location)) as folder:
        announce(options)
        options = sidecar_actor.start(options, read_manifest(folder).id, follows=swapping.is_local_run(location))
        return releases.publish(folder, options)
