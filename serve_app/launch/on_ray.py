"""Ray Serve as the server: on a cluster, or on a local Ray."""

import logging
import os
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import ray

from ensemble_search.errors import UserError
from ensemble_search.execution import private
from ensemble_search.execution.address import cluster_address
from ensemble_search.execution.connection import connect
from ensemble_search.model.folder import read_manifest
from ensemble_search.progress import log_level, say
from serve_app.http.options import Options
from serve_app.launch import hooks, proxies, relay, shared_counts, sidecar_actor
from serve_app.launch.listener import Listener
from serve_app.launch.rollout import deploy
from serve_app.launch.stopping import DRAIN_SECONDS


def deploy_on_cluster(
    folder: Path, listener: Listener, replicas: int, address: str | None, options: Options, *, follows: bool
) -> bool:
    """Deploy a model on the named cluster, or on the one that this machine is a node of. False if there is none.

    If it `follows`, the cluster goes on swapping in each model that the run promotes.
    """
    cluster = cluster_address(address)
    if cluster is None:
        return False
    with log_level("ray.serve", logging.ERROR), connect(cluster):
        proxies.start_or_join(listener)
        options = sidecar_actor.start(options, read_manifest(folder).id, follows=follows)
        try:
            deploy(folder, replicas, options)
        except UserError:
            shared_counts.add_failed_swap()
            raise
    return True


@contextmanager
def locally(folder: Path, listener: Listener, replicas: int, options: Options) -> Iterator[Callable[[Path], None]]:
    """Serve the model on a local Ray during the block, which gets a function that swaps in another."""
    listener.open().close()
    say("Starting Ray Serve...")
    with log_level("ray.serve", logging.ERROR), ExitStack() as stack:
        variables = dict(hooks.LOCAL)
        if listener.haproxy:
            # Not TMPDIR, which may be too long for the sockets that HAProxy keeps there. HAProxy means Linux.
            files = stack.enter_context(tempfile.TemporaryDirectory(prefix="es", dir="/tmp"))
            variables |= proxies.local_haproxy_variables(Path(files))
        # By default, Ray's workers give way to every other process on the machine.
        os.environ.update(RAY_worker_niceness="0")
        stack.enter_context(connect(None))
        proxies.start(listener, variables)
        options = sidecar_actor.start(options, read_manifest(folder).id)
        stack.enter_context(sidecar_actor.showing_warnings(options))
        stack.callback(_drain)  # Replicas answer, and have messages to log, a moment before `deploy` returns.
        deploy(folder, replicas, options)
        yield lambda new: deploy(new, replicas, options)


def _drain() -> None:
    time.sleep(2 * relay.HOLD_SECONDS)  # for the requests that the proxy holds to reach a replica
    with suppress(ray.exceptions.RayError):
        private.drain_serve(DRAIN_SECONDS)
