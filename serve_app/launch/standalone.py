"""Uvicorn as the server, in this process. Nothing here knows of Ray."""

import asyncio
import gc
import socket
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import uvicorn
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from ensemble_search.errors import UserError
from ensemble_search.model.classifier import answer, load_model
from serve_app.http.api import create_api
from serve_app.http.batcher import Batcher
from serve_app.http.fallback import Fallback
from serve_app.http.message_log import MessageLog
from serve_app.http.metrics import Counts
from serve_app.http.options import Options
from serve_app.http.routing import REQUEST_SECONDS, Service, timed_out
from serve_app.http.sidecar import Sidecar
from serve_app.launch import connections
from serve_app.launch.listener import Listener
from serve_app.launch.stopping import DRAIN_SECONDS


@contextmanager
def in_this_process(
    folder: Path, listener: Listener, options: Options, counts: Counts
) -> Iterator[Callable[[Path], None]]:
    """Serve the model during the block, which gets a function that swaps in another."""
    with connections.ListeningSocket.taking_over(listener.open()) as listening, ThreadPoolExecutor(1, "http") as thread:
        app = _SwappableApp(options, counts)
        config = uvicorn.Config(
            app,
            # uvloop accepts one connection a turn, so under a flood new clients would wait long even to be refused.
            loop="asyncio",
            http=connections.Connection,
            ws="none",
            lifespan="off",
            proxy_headers=False,
            access_log=False,
            log_level="error",
            timeout_keep_alive=connections.IDLE_SECONDS,
            timeout_graceful_shutdown=DRAIN_SECONDS,
        )
        config.load()
        server = _Server(config, app, folder)
        try:
            running = thread.submit(server.run, [listening])
            while not server.started and not running.done():
                time.sleep(0.005)
            if running.done():
                running.result()
            yield app.swap
        finally:
            server.should_exit = True


class _Server(uvicorn.Server):
    def __init__(self, config: uvicorn.Config, app: "_SwappableApp", folder: Path) -> None:
        super().__init__(config)
        self._app, self._folder = app, folder

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        await self._app.start(self._folder)
        await super().startup(sockets)

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        """Shut down, and cut off clients that have stopped reading, for which Uvicorn would wait for ever."""
        await super().shutdown(sockets)
        await asyncio.sleep(0.01)  # The requests that it has cancelled send their 503.
        for connection in list(self.server_state.connections):
            connection.transport.abort()
        await asyncio.gather(*self.server_state.tasks, return_exceptions=True)
        await self._app.close()


class _ServedModel:
    """One loaded model, and its routes."""

    def __init__(
        self, folder: Path, options: Options, counts: Counts, log: MessageLog | None, fallback: Fallback | None
    ) -> None:
        async def all_counts() -> dict[str, Counts]:
            return {"standalone": counts}

        try:
            self._classifier = load_model(folder)
        except Exception as error:
            cause = str(error) if isinstance(error, UserError) else f"{type(error).__name__}: {error}"
            raise UserError(f"The model in {folder} could not be deployed: {cause.rstrip('.')}.") from error
        self._thread = ThreadPoolExecutor(1, "model")
        batcher = Batcher(lambda texts, states: answer(self._classifier, texts, states), self._thread, counts)
        manifest, name = self._classifier.manifest, folder.resolve().name
        self.api = create_api(Service(manifest, name, options, batcher, all_counts, log, fallback))
        counts.set_model(manifest)
        self.requests = 0

    def retire(self) -> None:
        """Wait for its last request, and free it. Dropping it would not do: FastAPI keeps routes in its caches."""
        while self.requests:
            time.sleep(0.1)
        self._thread.shutdown()
        del self._classifier
        gc.collect()


class _SwappableApp:
    """The ASGI application. Each request is answered by the model that was being served when it came."""

    def __init__(self, options: Options, counts: Counts) -> None:
        self._options, self._counts = options, counts

    async def start(self, folder: Path) -> None:
        """Load the first model. The log and the fallback belong to the server, and so outlast each swap."""
        options, counts, sidecar = self._options, self._counts, Sidecar(self._options)
        self._log = MessageLog(sidecar, counts) if options.log else None
        fallback = Fallback(sidecar, options, counts) if options.fallback else None
        self._load = partial(_ServedModel, options=options, counts=counts, log=self._log, fallback=fallback)
        self._model = self._load(folder)
        await sidecar.start(str(counts.model_id))

    async def close(self) -> None:
        if self._log:
            await self._log.close()

    def swap(self, folder: Path) -> None:
        try:
            new = self._load(folder)
        except UserError as error:
            raise UserError(f"{error} The previous model is still serving.") from error
        old, self._model = self._model, new
        old.retire()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await _answer_or_cancel(self._answer, scope, receive, send)

    async def _answer(self, scope: Scope, receive: Receive, send: Send) -> None:
        """Answer with the current model. A 408 or 503 is sent outside this, so a stuck client holds up no swap."""
        model = self._model
        model.requests += 1
        try:
            await model.api(scope, receive, send)
        finally:
            model.requests -= 1


async def _answer_or_cancel(api: ASGIApp, scope: Scope, receive: Receive, send: Send) -> None:
    """Answer a request, but cancel it if its client hangs up or its time is over, as Ray Serve does."""
    watcher: asyncio.Task[None] | None = None

    async def watch() -> None:
        await receive()  # After the body, the only message is a disconnect.
        limit.reschedule(0)

    async def receive_then_watch() -> Message:
        nonlocal watcher
        message = await receive()
        # Only a POST gives the model work. The answer that is a file watches for itself.
        if scope["method"] == "POST" and not message.get("more_body"):
            watcher = asyncio.create_task(watch())
        return message

    try:
        async with asyncio.timeout(REQUEST_SECONDS) as limit:
            try:
                await api(scope, receive_then_watch, send)
            finally:
                if watcher:
                    watcher.cancel()
    except TimeoutError:
        await timed_out(REQUEST_SECONDS)(scope, receive, send)
    except asyncio.CancelledError:
        await PlainTextResponse("The server is stopping.", 503)(scope, receive, send)
