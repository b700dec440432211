"""The `serve` command: hosting a model on a local Ray, on a cluster, or in this process."""

from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack
from pathlib import Path
from typing import Any

from ensemble_search.errors import UserError
from ensemble_search.progress import say
from ensemble_search.storage.uri import locate
from ensemble_search.threads import limit_server_threads
from serve_app.http.auth import TOKEN_VARIABLE
from serve_app.http.options import Options
from serve_app.launch.listener import Listener
from serve_app.launch.stopping import until_stopped


def serve(
    model: str,
    *,
    host: str,
    port: int,
    replicas: int,
    address: str | None,
    haproxy: bool,
    standalone: bool = False,
    **flags: Any,
) -> None:
    """On this machine, serve `model` until stopped. On a cluster, deploy it and return once it is healthy."""
    if replicas < 1:
        raise UserError(f"--replicas must be 1 or more, not {replicas}.")
    for flag, given in {"--replicas": replicas > 1, "--address": address is not None, "--haproxy": haproxy}.items():
        if standalone and given:
            raise UserError(f"{flag} needs Ray Serve, and --standalone is one process without Ray. Drop one of them.")
    listener = Listener.checked(host, port, haproxy)
    if standalone:
        limit_server_threads()
    # These import NumPy, which starts its threads as it loads.
    from ensemble_search.model.folder import verify
    from ensemble_search.model.remote import local_model
    from ensemble_search.run.releases import live_or_latest
    from serve_app.http.metrics import Counts
    from serve_app.launch import swapping
    from serve_app.launch.flags import announce, read_flags

    location = locate(model)
    options = read_flags(flags, location, loopback=listener.loopback)
    swapping.begin(location)
    seen = swapping.snapshot(location)
    with ExitStack() as loading:
        folder = loading.enter_context(local_model(live_or_latest(location)))
        model_id = verify(folder).id
        _warn_if_open(listener, options)
        announce(options)

        server: AbstractContextManager[Callable[[Path], None]]
        if standalone:
            from serve_app.launch.standalone import in_this_process

            counts = Counts()
            server, on_failure = in_this_process(folder, listener, options, counts), counts.add_failed_swap
        else:
            from serve_app.launch import on_ray, shared_counts

            is_run = swapping.is_local_run(location)
            if on_ray.deploy_on_cluster(folder, listener, replicas, address, options, follows=is_run):
                print(f"Serving model {model_id[:12]} at {listener.url} on the cluster's head node.", flush=True)
                return
            server, on_failure = on_ray.locally(folder, listener, replicas, options), shared_counts.add_failed_swap
        with until_stopped(), server as swap:
            loading.close()
            url = listener.url
            print(f"Serving model {model_id[:12]} at {url} (try {url}/docs). Ctrl-C stops.", flush=True)
            swapping.follow(location, seen, model_id, swap, on_failure)


def _warn_if_open(listener: Listener, options: Options) -> None:
    if not listener.loopback and options.token is None:
        can = "use the model and send it labels" if options.log else "use the model"
        say(
            f"Warning: {listener.url} is open beyond this machine with no token, so anyone who reaches it can "
            f"{can}. Set {TOKEN_VARIABLE} to require one."
        )
