"""The `serve` command: hosting a model on a local Ray, on a cluster, or in this process."""

from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack
from pathlib import Path

from ensemble_search.errors import UserError
from ensemble_search.progress import say
from ensemble_search.storage.uri import locate
from ensemble_search.threads import limit_server_threads
from serve_app.http.auth import TOKEN_VARIABLE, TokenCheck
from serve_app.http.options import Options
from serve_app.launch.listener import Listener
from serve_app.launch.stopping import until_stopped


def serve(
    model: str, *, host: str, port: int, replicas: int, address: str | None, haproxy: bool, standalone: bool = False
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
    from serve_app.launch import swapping

    location = locate(model)
    seen = swapping.snapshot(location)
    with ExitStack() as loading:
        folder = loading.enter_context(local_model(location))
        model_id = verify(folder).id
        _warn_if_open(listener)
        options = Options(token=TokenCheck.from_environment())

        server: AbstractContextManager[Callable[[Path], None]]
        if standalone:
            from serve_app.launch.standalone import in_this_process

            server = in_this_process(folder, listener, options)
        else:
            from serve_app.launch import on_ray

            if on_ray.deploy_on_cluster(folder, listener, replicas, address, options):
                print(f"Serving model {model_id[:12]} at {listener.url} on the cluster's head node.", flush=True)
                return
            server = on_ray.locally(folder, listener, replicas, options)
        with until_stopped(), server as swap:
            loading.close()
            url = listener.url
            print(f"Serving model {model_id[:12]} at {url} (try {url}/docs). Ctrl-C stops.", flush=True)
            swapping.follow(location, seen, model_id, swap)


def _warn_if_open(listener: Listener) -> None:
    if not listener.loopback and TokenCheck.from_environment() is None:
        say(
            f"Warning: {listener.url} is open beyond this machine with no token, so anyone who reaches it can use "
            f"the model. Set {TOKEN_VARIABLE} to require one."
        )
