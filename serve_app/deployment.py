"""The import path of a Serve config file."""

from pathlib import Path

from pydantic import BaseModel, ConfigDict, Field, PositiveInt
from ray import serve

from ensemble_search.model.remote import local_model
from ensemble_search.storage.uri import locate
from serve_app.http.auth import TokenCheck
from serve_app.http.options import Options
from serve_app.launch import releases, replica
from serve_app.launch.proxies import on_head


class Arguments(BaseModel):
    """The `args` of an application in a Serve config file."""

    model_config = ConfigDict(extra="forbid")

    model: str | Path
    """A model folder or a run: a path on the head node, or a URI."""
    replicas: PositiveInt = 1
    cpus: float = Field(0, ge=0, allow_inf_nan=False)
    """What each replica reserves. Only a reservation makes an autoscaler start a node for it."""
    gpus: float | None = Field(None, ge=0, le=1)
    """Each replica's part of a GPU, if its model has a neural member. With None, a part of those that are free."""


def build(arguments: Arguments) -> serve.Application:
    """Build the application of a config file. Serve calls this on any node, and the head publishes the model."""
    model = arguments.model
    releases.discard_unused(application.key for application in releases.deployed().values())
    release = on_head(lambda: _publish(model))
    return replica.bind(release, arguments.replicas, arguments.cpus, arguments.gpus)


def _publish(model: str | Path) -> releases.Release:
    location = locate(model)
    with local_model(location.expanduser() if isinstance(location, Path) else location) as folder:
        return releases.publish(folder, Options(token=TokenCheck.from_environment()))
