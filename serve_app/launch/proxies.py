"""Starting Ray Serve's HTTP side: where it listens, and which proxy stands in front of the replicas."""

import ipaddress
import socket
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import ray
from ray import serve

from ensemble_search.errors import UserError
from ensemble_search.execution import private
from serve_app.http.routing import REQUEST_SECONDS
from serve_app.launch import hooks
from serve_app.launch.connections import IDLE_SECONDS
from serve_app.launch.listener import Listener

# Proxies and replicas inherit these from Serve's controller.
_ALWAYS = {
    **hooks.PROXY,
    # By default, a proxy that a busy machine takes 15 seconds to start is killed.
    "RAY_SERVE_PROXY_READY_CHECK_TIMEOUT_S": "60",
}
_HAPROXY = {
    "RAY_SERVE_ENABLE_HA_PROXY": "1",
    # Serve appends "local0 info" to this, which logs each URL, and so a token in it. The "#" cuts that off.
    "RAY_SERVE_HAPROXY_LOG_TARGET": "stderr local0 notice #",
    # These would have a Python process parse a log line for each request.
    "RAY_SERVE_HAPROXY_METRICS_ENABLED": "0",
    "RAY_SERVE_HAPROXY_NBTHREAD": "1",
    # By default, a client that sends nothing keeps its place among HAProxy's connections for an hour.
    "RAY_SERVE_HAPROXY_TIMEOUT_CLIENT_S": str(IDLE_SECONDS),
    # Every request is safe to repeat, so one whose replica died goes to another.
    "RAY_SERVE_HAPROXY_RETRY_ON": "conn-failure empty-response",
    # A replaced replica stays up this long; the default of 30 is for load balancers outside the cluster.
    "RAY_SERVE_DIRECT_INGRESS_MIN_DRAINING_PERIOD_S": "2",
}


def start(listener: Listener, variables: Mapping[str, str]) -> None:
    """Start Serve on the connected Ray. `variables` are more settings for the proxy."""
    everywhere = ipaddress.ip_address(listener.host).is_unspecified
    settings = {**_ALWAYS, **(_HAPROXY if listener.haproxy else {}), **variables}
    try:
        serve.start(
            proxy_location="EveryNode" if everywhere else "HeadOnly",
            http_options={"host": listener.host, "port": listener.port, "request_timeout_s": REQUEST_SECONDS},
            logging_config={"enable_access_log": False},
            controller_options={"runtime_env": {"env_vars": settings}},
        )
    except (ray.exceptions.RayError, TimeoutError) as error:
        serve.shutdown()
        raise UserError(f"Ray Serve could not start on {listener.url}: {last_line(error)}") from error


def start_or_join(wanted: Listener) -> None:
    """On a cluster, start Serve or use the one that runs, whose address and proxy cannot be changed."""
    current = running_listener()
    if current is None:
        if wanted.haproxy and wanted.loopback and sum(node["Alive"] for node in ray.nodes()) > 1:
            raise UserError("On several nodes, HAProxy must reach replicas over the network. Add --host 0.0.0.0.")
        if reason := on_head(wanted.why_unusable):
            raise UserError(f"On the head node: {reason}")
        start(wanted, {})
    elif (current.host, current.port) != (wanted.host, wanted.port) or (wanted.haproxy and not current.haproxy):
        raise UserError(
            f"Ray Serve already runs on this cluster with --host {current.host} --port {current.port}, "
            f"{'with' if current.haproxy else 'without'} --haproxy. Give the same, or first run `serve shutdown`."
        )


def running_listener() -> Listener | None:
    found = private.serve_listener()
    return Listener(*found) if found else None


def local_haproxy_variables(folder: Path) -> dict[str, str]:
    """Return settings that keep a HAProxy's files in `folder`, and its side ports clear of another server's."""
    files = {
        "CONFIG_FILE_LOC": "haproxy.cfg",
        "SOCKET_PATH": "admin.sock",
        "EXPORTER_SOCKET_PATH": "exporter.sock",
        "METRICS_SOCKET_PATH": "metrics.sock",
        "SERVER_STATE_FILE": "server-state",
        "SERVER_STATE_BASE": "",
    }
    variables = {f"RAY_SERVE_HAPROXY_{name}": str(folder / file) for name, file in files.items()}
    with ExitStack() as held:
        for name in ("HAPROXY_METRICS_PORT", "FALLBACK_PROXY_HTTP_PORT"):
            free = held.enter_context(socket.create_server(("127.0.0.1", 0)))
            variables[f"RAY_SERVE_{name}"] = str(free.getsockname()[1])
    return variables


def last_line(error: Exception | str) -> str:
    """Return the cause in one of Ray's errors, which hold a whole remote traceback."""
    return str(error).strip().rpartition("\n")[2]


def on_head(function: Callable[[], Any]) -> Any:
    """Call a function on the cluster's head, and return its result."""
    return ray.get(ray.remote(lambda: function()).options(**private.ON_HEAD).remote())
