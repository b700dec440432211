"""What Ray Serve's processes call as they start, and the environment variables that tell them to."""

from starlette.middleware import Middleware
from uvicorn.config import HTTP_PROTOCOLS

from ensemble_search.execution import private
from serve_app.launch.connections import Connection
from serve_app.launch.relay import Relay

PROXY = {
    "RAY_SERVE_HTTP_PROXY_CALLBACK_IMPORT_PATH": f"{__name__}.prepare_proxy",
    # uvloop accepts one connection a turn, and a flood's turns are long, so new clients would wait until it ends.
    "RAY_USE_UVLOOP": "0",
}
LOCAL = {
    **private.calling_at_start(f"{private.__name__}.keep_serve_on_loopback"),
    # These make calls cheaper. On a cluster they would reach other applications too, and need more ports open.
    "RAY_SERVE_RUN_ROUTER_IN_SEPARATE_LOOP": "0",
    "RAY_SERVE_PROXY_USE_GRPC": "1",
    "RAY_SERVE_REPLICA_GRPC_MAX_MESSAGE_LENGTH": str(2**30),
    # Or gRPC would send those calls through the machine's `http_proxy`.
    "no_grpc_proxy": "127.0.0.1",
}


def prepare_proxy() -> list[Middleware]:
    """Make the proxy's Uvicorn use `Connection`, and return the middleware that bundles requests."""
    HTTP_PROTOCOLS["auto"] = f"{Connection.__module__}:{Connection.__name__}"
    return [Middleware(private.wrap_serve_proxy, Relay)]
