"""The sidecar on Ray: an actor on the node that has the run. On a cluster it also follows the run's releases.

It outlives the command that starts it, and ends itself a while after the last release that names it has gone.
"""

import os
import secrets
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path
from threading import Event, Thread
from typing import Any

import ray
from ray import serve
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from ensemble_search.errors import UserError, failing_as
from ensemble_search.llm.endpoint import KEY_VARIABLE, Endpoint
from ensemble_search.progress import say
from serve_app.http.options import Options
from serve_app.http.sidecar import Sidecar
from serve_app.launch import proxies, releases, rollout, shared_counts, swapping
from serve_app.launch.replica import SIDECARS

_WARNING_SECONDS = 2
_LOOK_SECONDS = 10
_UNUSED_SECONDS = 300


def start(options: Options, model_id: str, *, follows: bool = False) -> Options:
    """Start the actor on this node, if there is work for one, and return the options that name it."""
    if not (options.waiting_requests or follows):
        return options
    options = options.model_copy(update={"sidecar": secrets.token_hex(8)})
    here = NodeAffinitySchedulingStrategy(ray.get_runtime_context().get_node_id(), soft=False)
    settings = {"name": options.sidecar, "namespace": SIDECARS, "lifetime": "detached", "scheduling_strategy": here}
    actor = ray.remote(num_cpus=0, max_restarts=-1)(SidecarActor).options(**settings).remote(options, model_id, follows)
    try:
        # Ray keeps a constructor's arguments and an actor's variables, but not a method's arguments.
        ray.get(actor.begin.remote(Endpoint.of(options.fallback).key() if options.fallback else ""))
    except ray.exceptions.RayError as error:
        ray.kill(actor)
        raise UserError(f"The server's sidecar could not start: {proxies.last_line(error)}") from error
    return options


@contextmanager
def showing_warnings(options: Options) -> Iterator[None]:
    """Print the actor's warnings during the block, such as that of a wrong key. Nobody reads a local Ray's logs."""
    stop = Event()

    def show(actor: Any) -> None:
        while not stop.wait(_WARNING_SECONDS):
            with suppress(ray.exceptions.RayError):
                for warning in ray.get(actor.take_warnings.remote(), timeout=_WARNING_SECONDS):
                    say(warning)

    with ThreadPoolExecutor(1) as thread:
        if options.sidecar:
            thread.submit(show, ray.get_actor(options.sidecar, SIDECARS))
        try:
            yield
        finally:
            stop.set()


class SidecarActor:
    def __init__(self, options: Options, model_id: str, follows: bool) -> None:
        self._options, self._model_id, self._last_used = options, model_id, time.monotonic()
        self._warnings: list[str] = []
        Thread(target=self._end_when_unused, args=[ray.get_runtime_context().current_actor], daemon=True).start()
        if follows:
            Thread(target=self._follow, args=[options.run], daemon=True).start()

    async def begin(self, key: str) -> None:
        """Take the LLM's key from the command. After a restart, there is only the one in the node's environment."""
        if key:
            os.environ[KEY_VARIABLE] = key
        await self._sidecar.start(self._model_id)

    async def call(self, method: str, *arguments: object) -> Any:
        self._last_used = time.monotonic()
        return await getattr(self._sidecar, method)(*arguments)

    async def take_warnings(self) -> list[str]:
        taken, self._warnings = self._warnings, []
        return taken

    @cached_property
    def _sidecar(self) -> Sidecar:
        return Sidecar(self._options, self._warn)

    def _warn(self, warning: str) -> None:
        self._warnings.append(warning)
        say(warning)

    def _follow(self, run: Path) -> None:
        _, serving = self._wait_for_deployment()
        swapping.follow(run, "", serving, self._swap, shared_counts.add_failed_swap)

    def _swap(self, folder: Path) -> None:
        with failing_as("The swap"):
            rollout.swap(self._wait_for_deployment()[0], folder, self._options)

    def _wait_for_deployment(self) -> tuple[str, str]:
        """Wait until our release is deployed, with no rollout under way. So another `serve` is never undone."""
        while True:
            with suppress(Exception):  # Serve may have been shut down.
                if (found := self._deployment()) and serve.status().applications[found[0]].status != "DEPLOYING":
                    return found
            time.sleep(1)

    def _deployment(self) -> tuple[str, str] | None:
        """Find the application whose release names this actor, and give its name and its model's id."""
        running = {name: releases.look_up(each.key) for name, each in releases.deployed().items()}
        return next(((name, each.model_id) for name, each in running.items() if each.options == self._options), None)

    def _end_when_unused(self, actor: Any) -> None:
        while time.monotonic() - self._last_used < _UNUSED_SECONDS:
            time.sleep(_LOOK_SECONDS)
            with suppress(Exception):  # Serve may have been shut down.
                if self._deployment():
                    self._last_used = time.monotonic()
        ray.kill(actor)
