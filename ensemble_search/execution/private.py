"""Every private Ray API that the product imports. A new version of Ray may change any of them, so each has a test."""

import os
import signal
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, ExitStack, contextmanager
from functools import partial
from importlib import import_module
from pathlib import Path
from types import SimpleNamespace
from typing import Any
from unittest.mock import DEFAULT, patch

import ray
from ray._private import node, ray_constants, state, utils
from ray._raylet import AuthenticationTokenLoader  # type: ignore[attr-defined]
from ray.experimental import internal_kv

HEAD = "node:__internal_head__"
"""The resource that only the head has."""
ON_HEAD = {"num_cpus": 0, "resources": {HEAD: 0.001}}
"""The options of a task that must run on the head."""

# The modules that read or write environment variables: while Ray starts, and in Tune's loop.
_STARTING = ("_private.services", "_private.worker", "_common.usage.usage_lib")
_TUNING = ("tune.execution.tune_controller", "tune.experimental.output", "tune.utils.callback")


def single_machine() -> AbstractContextManager[Any]:
    """Make Ray bind to loopback and ignore `uv run`. It read the variables for both when it was imported."""
    return patch.multiple(ray_constants, ENABLE_RAY_CLUSTER=False, RAY_ENABLE_UV_RUN_RUNTIME_ENV=False)


def without_monitors() -> AbstractContextManager[Any]:
    """Keep Ray from starting its autoscaler, log monitor and API server.

    The API server starts even with `include_dashboard=False`, and is what probes cloud metadata addresses.
    """
    return patch.multiple(node.Node, start_monitor=DEFAULT, start_api_server=DEFAULT, start_log_monitor=DEFAULT)


def with_memory(available: int) -> AbstractContextManager[Any]:
    """Make a starting Ray divide `available` bytes between its object store and what jobs may ask for."""
    return patch.object(utils, "estimate_available_memory", lambda: available)


@contextmanager
def using_token(token: str) -> Iterator[None]:
    """Make Ray authenticate with `token`. Its C++ reads the variable once, so it never enters `os.environ`."""
    name = "RAY_AUTH_TOKEN"
    loader = AuthenticationTokenLoader.instance()
    loader.reset_cache()
    os.putenv(name, token)
    try:
        loader.has_token(ignore_auth_mode=True)
    finally:
        if name in os.environ:
            os.putenv(name, os.environ[name])
        else:
            os.unsetenv(name)
    try:
        yield
    finally:
        loader.reset_cache()


def init(variables: Mapping[str, str], folder: Path | None = None, **options: Any) -> None:
    """Call `ray.init`, with `variables` for the processes that it starts, and `folder` for their files.

    The caller's environment and signal handlers stay. Ray gets SIGTERM only if nothing handles it, to clear up.
    """
    with ExitStack() as stack:
        stack.enter_context(_own_environment(_STARTING, variables))
        stack.enter_context(patch.object(ray_constants, "RAY_DISABLE_FAILURE_SIGNAL_HANDLER", True))
        if signal.getsignal(signal.SIGTERM) != signal.SIG_DFL:
            stack.enter_context(patch.object(utils, "set_sigterm_handler"))
        ray.init(_temp_dir=folder and str(folder), **options)


def tune_variables(variables: Mapping[str, str]) -> AbstractContextManager[None]:
    """Show these environment variables to Tune alone. It takes some settings in no other way."""
    return _own_environment(_TUNING, variables)


def actors_on_plain_workers() -> AbstractContextManager[Any]:
    """Let Tune's actors take the workers that Ray has ready, by dropping the variable that Tune sets on them.

    An actor with any variables needs a new process, which imports Ray twice and torch again.
    """
    return patch("ray.tune.execution.class_cache.DEFAULT_ENV_VARS", {})


def without_trackers() -> AbstractContextManager[Any]:
    """Keep Tune from importing MLflow, W&B, Comet and Aim. Importing MLflow would start its telemetry client."""
    return patch("ray.air._internal.usage.tag_callbacks")


def kill_actor_of(trial: Any) -> None:
    if actor := trial.temporary_state.ray_actor:
        ray.kill(actor)


def free_resources() -> list[Mapping[str, float]]:
    """List what nobody uses of each live node."""
    return list(state.available_resources_per_node().values())


def get_ray_cluster(namespace: str, name: str) -> dict[str, Any]:
    """Ask Kubernetes for a RayCluster, as this pod's service account."""
    from ray.autoscaler._private.kuberay.node_provider import KubernetesHttpApiClient

    return KubernetesHttpApiClient(namespace).get(f"rayclusters/{name}")


def as_cluster_file(ray_cluster: dict[str, Any]) -> dict[str, Any]:
    """Translate a RayCluster into the form of the cluster launcher's file."""
    from ray.autoscaler._private.kuberay.autoscaling_config import _derive_autoscaling_config_from_ray_cr

    return _derive_autoscaling_config_from_ray_cr(ray_cluster)


def kv_put(namespace: str, key: str, value: str | bytes) -> None:
    """Store a value in the cluster's key-value store, which lasts as long as the head."""
    internal_kv._internal_kv_put(key, value, namespace=namespace)


def kv_get(namespace: str, key: str) -> bytes | None:
    return internal_kv._internal_kv_get(key, namespace=namespace)


def kv_keys(namespace: str) -> list[str]:
    return sorted(key.decode() for key in internal_kv._internal_kv_list("", namespace=namespace))


def kv_delete(namespace: str, key: str, *, as_prefix: bool = False) -> None:
    internal_kv._internal_kv_del(key, del_by_prefix=as_prefix, namespace=namespace)


def calling_at_start(import_path: str) -> dict[str, str]:
    """Return the environment variables that make a worker call a function before it does anything else.

    This is `worker_process_setup_hook`, which Serve's controller does not take. Its proxies and replicas inherit them.
    """
    return {ray_constants.WORKER_PROCESS_SETUP_HOOK_ENV_VAR: import_path}


def keep_serve_on_loopback() -> None:
    """Make this process bind a replica's gRPC port and HAProxy's metrics port to loopback. Serve has no setting."""
    from ray.serve._private import haproxy, replica

    add_port = replica.add_port_to_grpc_server
    replica.add_port_to_grpc_server = lambda server, address: add_port(server, address.replace("[::]", "127.0.0.1"))
    haproxy.start_metrics_wsgi_server = partial(haproxy.start_metrics_wsgi_server, addr="127.0.0.1")
    # Otherwise, with Ray's token turned off, HAProxy itself opens two ports on all interfaces.
    haproxy.haproxy_metrics_auth_required = lambda: True


def wrap_serve_proxy(app: Any, wrap: Callable[..., Any]) -> Any:
    """In the application that Serve gives to middleware, replace its proxy by `wrap(proxy, match_route, timeout)`."""
    if router := getattr(app._app, "proxy_router", None):  # Behind HAProxy, replicas run the middleware too.
        app._app = wrap(app._app, router.match_route, app._app.request_timeout_s)
    return app


def serve_listener() -> tuple[str, int, bool] | None:
    """Return the host and port of the Serve that runs, if one does, and whether its proxy is HAProxy."""
    if (client := _serve_client(required=False)) is None:
        return None
    proxies = ray.get(client._controller.get_proxies.remote()).values()
    return client.http_config.host, client.http_config.port, any("HAProxy" in repr(proxy) for proxy in proxies)


def serve_applications() -> dict[str, Any]:
    """Return the running Serve's applications by name, with the settings that `serve.status` leaves out."""
    return _serve_client().get_serve_details()["applications"]


def rebuild_from_config(name: str, **arguments: str) -> bool:
    """Apply Serve's config again, with more `args` for one application. False if that one is from no config."""
    from ray.serve.schema import ServeDeploySchema

    details = _serve_client().get_serve_details()
    declared = [each for each in details["applications"].values() if each["source"] == "declarative"]
    configs = {each["name"]: each["deployed_app_config"] for each in declared if each["deployed_app_config"]}
    if name in configs:
        configs[name]["args"] |= arguments
        kept = {"target_capacity": details["target_capacity"], "config_id": details["applied_config_id"]}
        _serve_client().deploy_apps(ServeDeploySchema(applications=list(configs.values()), **kept))
    return name in configs


def drain_serve(seconds: float) -> None:
    """Let the replicas finish their requests, then stop Serve. Raises a RayError once the time is over.

    `serve.shutdown` ends the proxies first, may wait 30 seconds, and prints that it retries its last call.
    """
    controller = _serve_client()._controller
    deadline = time.monotonic() + seconds

    def call(method: Any, *arguments: object) -> Any:
        reply = method.options(max_task_retries=0).remote(*arguments)
        return ray.get(reply, timeout=max(0.0, deadline - time.monotonic()))

    call(controller.delete_apps, list(call(controller.get_serve_instance_details)["applications"]))
    while call(controller.list_serve_statuses) and time.monotonic() < deadline:
        time.sleep(0.1)
    call(controller.graceful_shutdown)


@contextmanager
def _own_environment(modules: tuple[str, ...], variables: Mapping[str, str]) -> Iterator[None]:
    """Give these modules of Ray a copy of the environment with `variables`. The caller's threads share the real one."""
    environ = {**os.environ, **variables}
    own_os = SimpleNamespace(**{**vars(os), "environ": environ, "getenv": environ.get})
    with ExitStack() as stack:
        for module in modules:
            stack.enter_context(patch.object(import_module(f"ray.{module}"), "os", own_os))
        yield


def _serve_client(required: bool = True) -> Any:
    from ray.serve.context import _get_global_client

    return _get_global_client(raise_if_no_controller_running=required)
