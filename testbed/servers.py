"""A server in a process of its own, on loopback, and clients that load it."""

import asyncio
import itertools
import os
import random
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import aiohttp
import httpx
import numpy as np
import psutil
from prometheus_client.parser import text_string_to_metric_families

from ensemble_search.model.folder import verify
from ensemble_search.model.manifest import MANIFEST
from ensemble_search.storage import stored
from ensemble_search.storage.files import file_digest

SERVE = (sys.executable, "-c", "from ensemble_search.cli import main; main()", "serve")
KINDS = {"standalone": ["--standalone"], "ray": ["--address=local"], "haproxy": ["--address=local", "--haproxy"]}
"""The servers, and their flags."""
NO_ANSWER = 0
"""The status of a request whose connection broke or timed out."""

Found = TypeVar("Found")


def free_port() -> int:
    """Find a free port below those that the system hands out, which one of Ray's processes could get first."""
    while True:
        port = random.SystemRandom().randrange(20_000, 30_000)
        with suppress(OSError), socket.create_server(("127.0.0.1", port)):
            return port


def wait_for(condition: Callable[[], object], what: str, seconds: float = 240) -> None:
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError(f"Waited {seconds} s for {what}.")
        time.sleep(0.2)


@dataclass(frozen=True)
class Server:
    process: subprocess.Popen[bytes]
    port: int
    log: Path

    @property
    def url(self) -> str:
        return f"http://127.0.0.1:{self.port}"

    def output(self) -> str:
        return self.log.read_text()

    def wait_for_output(self, text: str, times: int = 1) -> None:
        wait_for(lambda: self.output().count(text) >= times or self.process.poll() is not None, repr(text))
        if self.output().count(text) < times:
            raise RuntimeError(f"The server exited before it said {text!r}:\n{self.output()}")

    def get(self, path: str) -> Any:
        return httpx.get(self.url + path, timeout=60, trust_env=False).raise_for_status().json()

    def metric(self, name: str, **labels: str) -> float:
        """Read from /metrics the sum of the series that have this name, less its prefix, and these labels."""
        text = httpx.get(f"{self.url}/metrics", timeout=60, trust_env=False).raise_for_status().text
        samples = [sample for family in text_string_to_metric_families(text) for sample in family.samples]
        named = [sample for sample in samples if sample.name == f"ensemble_search_{name}"]
        return sum(sample.value for sample in named if labels.items() <= sample.labels.items())

    def processes(self) -> list[psutil.Process]:
        own = psutil.Process(self.process.pid)
        return [own, *own.children(recursive=True)]

    def replicas(self) -> list[psutil.Process]:
        return self.running("ServeReplica")

    def running(self, title: str) -> list[psutil.Process]:
        return self.gather(lambda process: [process] if title in "".join(process.cmdline()[:1]) else [])

    def gather(self, look: Callable[[psutil.Process], Iterable[Found]]) -> list[Found]:
        """Join what `look` finds in each process. Ray's idle workers may exit at any moment."""
        found: list[Found] = []
        for process in self.processes():
            with suppress(psutil.NoSuchProcess):
                found += look(process)
        return found

    def answers_by_replica(self) -> Counter[str]:
        """Read from /metrics how many texts each replica has answered."""
        lines = httpx.get(f"{self.url}/metrics", timeout=60, trust_env=False).raise_for_status().text.splitlines()
        counted = [line for line in lines if line.startswith("ensemble_search_texts_total")]
        return Counter({line.split('"')[1]: int(float(line.split()[-1])) for line in counted})


@contextmanager
def launched(command: Sequence[str], port: int, variables: Mapping[str, str] | None = None) -> Iterator[Server]:
    """Run a command that listens on `port`, and stop it afterwards."""
    inherited = {name: value for name, value in os.environ.items() if name != "ENSEMBLE_SEARCH_TOKEN"}
    with tempfile.NamedTemporaryFile(suffix=".log") as log:
        process = subprocess.Popen(
            command, stdout=log, stderr=log, env={**inherited, **(variables or {})}, start_new_session=True
        )
        server = Server(process, port, Path(log.name))
        try:
            yield server
        finally:
            if process.poll() is None:
                started = server.processes()
                process.send_signal(signal.SIGTERM)
                with suppress(subprocess.TimeoutExpired):
                    process.wait(60)
                for leftover in started:
                    with suppress(psutil.NoSuchProcess):
                        leftover.kill()
                process.wait()


@contextmanager
def serving(
    model: Path,
    kind: str,
    *flags: str,
    replicas: int = 1,
    variables: Mapping[str, str] | None = None,
    wait: bool = True,
) -> Iterator[Server]:
    """Run `ensemble-search serve` during the block, as one of KINDS."""
    port = free_port()
    command = [*SERVE, str(model), f"--port={port}", f"--replicas={replicas}", *KINDS[kind], *flags]
    with launched(command, port, variables) as server:
        if wait:
            server.wait_for_output("Serving model")
        yield server


def put_in_place(source: Path, target: Path) -> None:
    """Replace the model at `target` with a copy of `source`, by renaming, as a search does."""
    with tempfile.TemporaryDirectory(dir=target.parent) as aside:
        shutil.copytree(source, Path(aside, "new"))
        if target.exists():
            target.rename(Path(aside, "old"))
        Path(aside, "new").rename(target)


def rewritten(source: Path, target: Path, *, broken: bool, padding: int = 0) -> Path:
    """Copy a model so that it has a new id. A broken copy passes every hash check, and fails only when it is loaded."""
    shutil.copytree(source, target)
    manifest = verify(target)
    changed = [name for name in manifest.files if name.startswith("members/")] if broken else ["README.md"]
    for name in changed:
        (target / name).write_text(f"Rewritten at {time.time_ns()}.".ljust(padding))
    files = {name: file_digest(target / name) for name in manifest.files}
    (target / MANIFEST).write_bytes(stored.dump(manifest.model_copy(update={"files": files}).with_id()))
    return target


@dataclass(frozen=True, slots=True)
class Reply:
    status: int
    started: float
    seconds: float
    retry_after: str | None = None


def statuses(replies: Sequence[Reply]) -> dict[int, int]:
    return dict(sorted(Counter(result.status for result in replies).items()))


def summary(replies: Sequence[Reply]) -> str:
    parts = []
    for status, count in statuses(replies).items():
        times = [1000 * result.seconds for result in replies if result.status == status]
        p50, p99, slowest = np.percentile(times, [50, 99, 100])
        name = "no answer" if status == NO_ANSWER else status
        parts.append(f"{count:,} x {name} (p50 {p50:,.0f} ms, p99 {p99:,.0f} ms, slowest {slowest:,.0f} ms)")
    return "; ".join(parts)


@contextmanager
def load(
    server: Server, bodies: Sequence[object], *, clients: int, per_second: float | None = None, path: str = "/predict"
) -> Iterator[list[Reply]]:
    """Post `bodies` to `path`, round and round, during the block. Nothing is retried.

    Each of `clients` sends its next request once the last is answered. With `per_second`, requests instead start on
    a fixed schedule whatever the server does, except that none starts while `clients` are unanswered.
    """
    replies: list[Reply] = []
    stop = threading.Event()
    cycle = itertools.cycle(bodies)

    async def post(session: aiohttp.ClientSession) -> None:
        started = time.monotonic()
        try:
            async with session.post(server.url + path, json=next(cycle)) as response:
                await response.read()
            status, retry_after = response.status, response.headers.get("Retry-After")
        except (aiohttp.ClientError, TimeoutError):
            status, retry_after = NO_ANSWER, None
        replies.append(Reply(status, started, time.monotonic() - started, retry_after))

    async def client(session: aiohttp.ClientSession) -> None:
        while not stop.is_set():
            await post(session)

    async def run() -> None:
        connector, timeout = aiohttp.TCPConnector(limit=clients), aiohttp.ClientTimeout(total=90)
        async with aiohttp.ClientSession(connector=connector, timeout=timeout) as session, asyncio.TaskGroup() as group:
            due, sent = time.monotonic(), 0
            while per_second and not stop.is_set():
                if sent - len(replies) < clients:
                    group.create_task(post(session))
                    sent += 1
                due += 1 / per_second
                if due > time.monotonic() or sent % 20 == 0 or sent - len(replies) >= clients:
                    await asyncio.sleep(due - time.monotonic())
            for _ in range(clients):
                group.create_task(client(session))

    thread = threading.Thread(target=asyncio.run, args=(run(),))
    thread.start()
    try:
        yield replies
    finally:
        stop.set()
        thread.join()
