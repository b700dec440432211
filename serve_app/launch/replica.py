"""The Serve deployment: a replica that loads a release, and the settings that it runs under."""

import asyncio
import logging
import math
import sys
import tempfile
from collections.abc import AsyncIterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any, cast

import ray
from fastapi import FastAPI
from ray import serve

from ensemble_search.execution.cuda import has_usable_card
from ensemble_search.model.classifier import Classifier, answer, load_model
from ensemble_search.threads import SWITCH_SECONDS, cores_per_replica, thread_variables
from serve_app.http.api import create_api
from serve_app.http.batcher import Batcher
from serve_app.http.fallback import Fallback
from serve_app.http.lanes import LANE_REQUESTS, PATIENCE
from serve_app.http.message_log import MessageLog
from serve_app.http.routing import REQUEST_SECONDS, Service
from serve_app.http.sidecar import Sidecar
from serve_app.launch import relay, releases
from serve_app.launch.releases import Release
from serve_app.launch.shared_counts import SharedCounts

SIDECARS = "ensemble-search-sidecars"
"""The namespace of their actors."""
# The highest limit that Serve accepts.
_MOST_REPLICAS_PER_NODE = 100
# Ray's own label for how a node is paid for. cluster.yaml sets it.
_MARKET = "ray.io/market-type"


@serve.deployment(
    name=relay.DEPLOYMENT,
    # New replicas start beside the old ones, which stop only once the new ones are healthy.
    max_surge_percent=100,
    max_constructor_retry_count=2,
    health_check_period_s=2,
    graceful_shutdown_wait_loop_s=0.5,
    graceful_shutdown_timeout_s=REQUEST_SECONDS,
    logging_config={"enable_access_log": False, "log_level": "WARNING"},
)
@serve.ingress()
class Replica:
    """One copy of the model. Serve sends it no request until it is loaded and warm."""

    _log: MessageLog | None = None

    async def __init__(self, key: str) -> None:  # type: ignore[misc]
        # What the HTTP application logs goes into the replica's own log.
        logging.getLogger("serve_app").parent = logging.getLogger("ray.serve")
        release = releases.look_up(key)
        # The model has one thread of its own, so that the event loop stays free to answer.
        sys.setswitchinterval(SWITCH_SECONDS)
        thread = ThreadPoolExecutor(max_workers=1, thread_name_prefix="model")
        classifier = await asyncio.get_running_loop().run_in_executor(thread, _load, release)
        batcher = Batcher(partial(answer, classifier), thread)
        counts, options = batcher.counts, release.options
        counts.set_model(classifier.manifest)
        shared_counts = SharedCounts(counts)
        self._posting = asyncio.create_task(shared_counts.keep_posting())
        sidecar = cast(Sidecar, _RemoteSidecar(options.sidecar))
        self._log = MessageLog(sidecar, counts) if options.log else None
        fallback = Fallback(sidecar, options, counts) if options.fallback else None
        service = Service(classifier.manifest, release.name, options, batcher, shared_counts.read, self._log, fallback)
        self._api = create_api(service)

    async def __del__(self) -> None:
        """Serve calls this once the replica's last request is answered."""
        if log := self._log:
            self._log = None
            await log.close()

    def __serve_build_asgi_app__(self) -> FastAPI:
        return self._api

    def answer_bundle(self, requests: tuple[relay.Request, ...]) -> AsyncIterator[dict[int, relay.Messages]]:
        return relay.answer_bundle(self._api, requests)

    def reconfigure(self, _: dict[str, str]) -> None:
        """Do nothing. Serve demands this of a deployment with a `user_config`, which only marks our release."""


class _RemoteSidecar:
    """Has the sidecar's methods, and calls them in its actor. That is sought on first use: a replica can do without."""

    def __init__(self, name: str | None) -> None:
        self._name = name
        self._actor: Any = None

    def __getattr__(self, method: str) -> Any:
        return partial(self._call, method)

    async def _call(self, method: str, *arguments: object) -> Any:
        self._actor = self._actor or await asyncio.to_thread(ray.get_actor, str(self._name), SIDECARS)
        return await self._actor.call.remote(method, *arguments)


def bind(release: Release, replicas: int, cpus: float = 0, gpus: float | None = None) -> serve.Application:
    """Build the Serve application for `release`, sized for the cluster's nodes.

    Each replica reserves `cpus` and, if its model can use one, `gpus`. With None, it takes a part of the free GPUs.
    """
    nodes = [node for node in ray.nodes() if node["Alive"]]
    # A spot machine is there for a search. It may be taken away, and a replica would keep it running, and paid for.
    lasting = [node for node in nodes if node["Labels"].get(_MARKET) != "spot"]
    cores = [int(node["Resources"].get("CPU", 0)) for node in lasting or nodes]
    if gpus is None:
        cards = sum(node["Resources"].get("GPU", 0) for node in lasting or nodes)
        # Ray does not say on which nodes the GPUs in use are, so all are taken to be on ours.
        busy = ray.cluster_resources().get("GPU", 0) - ray.available_resources().get("GPU", 0)
        gpus = gpu_share(cards, round(cards - busy, 4), replicas)
    variables = {
        **thread_variables(int(cpus) if cpus else cores_per_replica(cores, replicas)),
        # Our handlers never block, so they can share Serve's event loop and save two thread switches a request.
        "RAY_SERVE_RUN_USER_CODE_IN_SEPARATE_THREAD": "0",
        "RAY_SERVE_METRICS_EXPORT_INTERVAL_MS": "1000",
    }
    actor: dict[str, Any] = {
        # Unless nodes start on demand, reserved CPUs can stall a swap, which needs room for twice the replicas.
        "num_cpus": cpus,
        "num_gpus": gpus if release.uses_gpu else 0,
        "label_selector": {_MARKET: "!spot"} if lasting else {},
        "runtime_env": {"env_vars": variables},
    }
    return Replica.options(  # type: ignore[attr-defined]
        num_replicas=replicas,
        # Ray puts an actor that asks for nothing on a random node. Under a limit each asks for a part of its node,
        # and so they are spread. The limit must never hold up a swap.
        max_replicas_per_node=_MOST_REPLICAS_PER_NODE if 2 * replicas <= _MOST_REPLICAS_PER_NODE else None,
        # A replica takes more than its lanes and the sidecar hold. So the lanes refuse first, and /health gets through.
        max_ongoing_requests=(len(PATIENCE) + 1) * LANE_REQUESTS + release.options.waiting_requests,
        ray_actor_options=actor,
        user_config={releases.MARK: release.key},
    ).bind(release.key)


def gpu_share(gpus: float, free: float, replicas: int) -> float:
    """Choose each replica's part of a GPU: together they take at most half, so that the next model fits beside them.

    It is 0, for the CPU, when that much is not free, since the replicas would otherwise wait for ever.
    """
    if gpus < 1:
        return 0
    # Ray counts resources in steps of 1/10,000.
    share = math.floor(10_000 / (2 * math.ceil(replicas / gpus))) / 10_000
    return share if share * replicas <= free else 0


def _load(release: Release) -> Classifier:
    """Download and load a release. Loading warms every member, after which the files are not needed."""
    device = "cuda" if ray.get_gpu_ids() and has_usable_card() else "cpu"
    context = ray.get_runtime_context()
    session = Path(context.get_temp_dir(), context.get_session_name())
    # Windows cannot delete a file that is still mapped into memory.
    with tempfile.TemporaryDirectory(prefix="model-", dir=session, ignore_cleanup_errors=True) as folder:
        releases.download(release, Path(folder))
        return load_model(Path(folder), device)
