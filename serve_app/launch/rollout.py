"""Rolling a model out on the running Serve, and back again if it does not come up."""

import secrets
import time
from pathlib import Path

import ray
from ray import serve

from ensemble_search.errors import UserError
from ensemble_search.execution import private
from serve_app.http.options import Options
from serve_app.launch import proxies, releases, replica

APPLICATION = "ensemble-search"


def deploy(folder: Path, replicas: int, options: Options) -> None:
    """Deploy a model, and return once it is healthy. If it does not come up, the one before it goes on serving."""
    before = releases.deployed()
    releases.discard_unused(application.key for application in before.values())
    previous = before.get(APPLICATION)
    release = releases.publish(folder, options)
    try:
        serve.run(replica.bind(release, replicas), name=APPLICATION)
    except (RuntimeError, ray.exceptions.RayError, serve.exceptions.RayServeException) as error:
        cause = _cause(APPLICATION, error)
        if previous is None or previous.failed:
            serve.delete(APPLICATION)
        else:
            _restore(previous)
            cause += " The previous model is still serving."
        releases.discard(release.key)
        raise UserError(f"The model in {folder} could not be deployed: {cause}") from error
    if previous is not None:
        releases.discard(previous.key)


def swap(name: str, folder: Path, options: Options) -> None:
    """Give an application its run's live model. One from a config file is built again, so it keeps its settings."""
    if not private.rebuild_from_config(name, revision=secrets.token_hex(8)):
        deploy(folder, releases.deployed()[name].replicas, options)
        return
    while (application := serve.status().applications[name]).status == "DEPLOYING":
        time.sleep(1)
    if application.status == "DEPLOY_FAILED":
        raise UserError(f"The model in {folder} could not be deployed: {_cause(name, application.message)}")


def _restore(previous: releases.Deployed) -> None:
    """Deploy the previous model again. Its replicas still answer, but Serve would replace one with the broken model."""
    application = replica.bind(releases.look_up(previous.key), previous.replicas, previous.cpus, previous.gpus)
    # New replicas start beside the old ones, so with a reservation there may be no room until an old one dies.
    reserves = bool(previous.cpus or previous.gpus)
    serve.run_many([serve.RunTarget(application, APPLICATION)], wait_for_applications_running=not reserves)


def _cause(name: str, error: Exception | str) -> str:
    """Find why a deployment failed. Serve's error does not say, but its status holds the replica's traceback."""
    status = serve.status().applications.get(name)
    deployments = status.deployments.values() if status else ()
    reasons = [deployment.message for deployment in deployments if deployment.status == "DEPLOY_FAILED"]
    return proxies.last_line(reasons[0] if reasons else error).rstrip(".") + "."
