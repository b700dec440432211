"""Passing requests from Ray Serve's proxy to our replicas in bundles.

By itself the proxy makes several of Ray's calls for each request, which cost more than the model does. Here the
requests that arrive together share one call, and each is answered as soon as it is ready. A large or slow body is
left to the proxy, which streams it.
"""

import asyncio
import logging
from collections import deque
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import suppress
from contextvars import Context
from typing import Any

from starlette.datastructures import Headers
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from serve_app.http.routing import BODY_SECONDS, REQUEST_SECONDS, reply, timed_out
from serve_app.http.schemas import MAX_BODY_BYTES, TOO_BUSY

DEPLOYMENT = "Replica"
"""Serve's name for our deployment, which tells it from other applications behind the same proxy."""
HOLD_SECONDS = 0.25
"""A body that takes longer is streamed, since a stopping server waits only for requests that have reached a replica."""

_SMALL_BYTES = 2**17
# Streamed bodies take memory, and a replica's places, before any lane can refuse them. Together they get this much.
_STREAMED_BYTES = 2**26
# Larger bundles would not spread over several replicas. So a large batch of texts travels alone.
_BUNDLE_REQUESTS, _BUNDLE_BYTES = 16, 2**12
# While a bundle is unanswered, the next one gathers requests for this long.
_GATHER_SECONDS = 0.005

logger = logging.getLogger(__name__)

Messages = list[Message]
Request = tuple[Scope, Messages]
# With the future of its response, which has no messages if the call fails.
_Waiting = tuple[Request, asyncio.Future[Messages]]


class Relay:
    """ASGI middleware around Serve's `proxy`, whose `match_route` gives a path's prefix and deployment handle."""

    def __init__(
        self, proxy: ASGIApp, match_route: Callable[[str], tuple[str, Any, bool] | None], timeout: float | None
    ) -> None:
        self._proxy, self._match_route, self._timeout = proxy, match_route, timeout or REQUEST_SECONDS
        self._waiting: dict[Any, list[_Waiting]] = {}
        self._sender: asyncio.Task[None] | None = None
        self._calls: set[asyncio.Task[None]] = set()
        self._room = _STREAMED_BYTES

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        path = scope["path"].removeprefix(scope["root_path"])
        # The proxy answers the paths under /-/ itself.
        route = self._match_route(path) if scope["type"] == "http" and not path.startswith("/-/") else None
        if route and route[1].deployment_name == DEPLOYMENT:
            await self._relay(*route[:2], scope, receive, send)
        else:
            await self._proxy(scope, receive, send)

    async def _relay(self, prefix: str, handle: Any, scope: Scope, receive: Receive, send: Send) -> None:
        body: Messages = []
        if not await _receive_small_body(body, receive, HOLD_SECONDS):
            if await self._stream_if_room(scope, _replaying(body, receive), send):
                return
            # A small body is not refused for being late: it may be Rasa's, which never retries.
            if not await _receive_small_body(body, receive, BODY_SECONDS):
                await reply({"detail": TOO_BUSY}, 429)(scope, receive, send)
                return
        mounted = {**scope, "root_path": scope["root_path"] + prefix.rstrip("/")}
        if not await self._send_when_ready(self._enqueue(handle, (mounted, body)), scope, receive, send):
            # Its replica has died. A repeat may store a correction twice or ask the LLM again, but changes no label.
            await self._proxy(scope, _replaying(body, receive), send)

    async def _stream_if_room(self, scope: Scope, receive: Receive, send: Send) -> bool:
        declared = int(Headers(scope=scope).get("content-length", MAX_BODY_BYTES))
        size = max(_SMALL_BYTES, min(declared, MAX_BODY_BYTES))
        if size > self._room:
            return False
        self._room -= size
        try:
            await self._proxy(scope, _within_limit(receive), send)
        finally:
            self._room += size
        return True

    async def _send_when_ready(
        self, response: asyncio.Future[Messages], scope: Scope, receive: Receive, send: Send
    ) -> bool:
        """Send a response, but cancel it if its client hangs up or its time is over. False if its call has failed."""
        hang_up: asyncio.Future[Any] = asyncio.ensure_future(receive())
        await asyncio.wait([response, hang_up], timeout=self._timeout, return_when=asyncio.FIRST_COMPLETED)
        hang_up.cancel()
        if response.cancel():
            await timed_out(self._timeout)(scope, receive, send)
            return True
        for message in response.result():
            await send(message)
        return bool(response.result())

    def _enqueue(self, handle: Any, request: Request) -> asyncio.Future[Messages]:
        response = asyncio.Future[Messages]()
        self._waiting.setdefault(handle, []).append((request, response))
        if self._sender is None or self._sender.done():
            # In the context of a request that the proxy has handled, Serve would take a bundle for such a request.
            self._sender = asyncio.create_task(self._send_bundles(), context=Context())
        return response

    async def _send_bundles(self) -> None:
        while self._waiting:
            by_handle, self._waiting = self._waiting, {}
            for handle, waiting in by_handle.items():
                for bundle in _bundles(waiting):
                    call = asyncio.create_task(_call(handle, bundle))
                    self._calls.add(call)
                    call.add_done_callback(self._calls.discard)
            await asyncio.wait([call], timeout=_GATHER_SECONDS)


def _bundles(waiting: list[_Waiting]) -> Iterator[list[_Waiting]]:
    start = size = 0
    for index, ((_, body), _) in enumerate(waiting):
        size += _size(body)
        if index > start and (index - start == _BUNDLE_REQUESTS or size > _BUNDLE_BYTES):
            yield waiting[start:index]
            start, size = index, _size(body)
    yield waiting[start:]


async def _call(handle: Any, bundle: list[_Waiting]) -> None:
    """Have a replica answer a bundle. The call is cancelled once only requests that nobody waits for are left."""
    requests, responses = zip(*bundle, strict=True)

    def cancel_if_abandoned(_: object) -> None:
        if any(response.cancelled() for response in responses):
            stream.cancel()

    try:
        stream = handle.answer_bundle.remote(requests)
        asyncio.gather(*responses, return_exceptions=True).add_done_callback(cancel_if_abandoned)
        async for ready in stream:
            for index, messages in ready.items():
                if not responses[index].done():
                    responses[index].set_result(messages)
    except Exception as error:
        logger.warning("The call for a bundle of requests ended with %s.", type(error).__name__)
    finally:
        for response in responses:
            if not response.done():
                response.set_result([])


async def answer_bundle(app: ASGIApp, requests: tuple[Request, ...]) -> AsyncIterator[dict[int, Messages]]:
    """In a replica, run a bundle's requests side by side, and yield the responses by index as they are ready."""
    running = {asyncio.create_task(_answer(app, *request)): index for index, request in enumerate(requests)}
    try:
        while running:
            done, _ = await asyncio.wait(running, return_when=asyncio.FIRST_COMPLETED)
            yield {running.pop(task): task.result() for task in done}
    finally:
        for task in running:
            task.cancel()


async def _answer(app: ASGIApp, scope: Scope, body: Messages) -> Messages:
    response: Messages = []

    async def keep(message: Message) -> None:
        response.append(message)

    try:
        await app(scope, _replaying(body, asyncio.Future), keep)
    except Exception:  # Starlette has answered with 500, and the bundle's other requests go on.
        logger.exception("A request failed.")
    return response


async def _receive_small_body(body: Messages, receive: Receive, seconds: float) -> bool:
    """Receive the rest of `body`. False if it is large, its client hangs up, or the time is over first."""
    size = _size(body)
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            while not body or (body[-1].get("more_body") and size <= _SMALL_BYTES):
                body.append(await receive())
                size += _size(body[-1:])
            return size <= _SMALL_BYTES and body[-1]["type"] == "http.request"
    return False


def _size(body: Messages) -> int:
    return sum(len(message.get("body", b"")) for message in body)


def _within_limit(receive: Receive) -> Receive:
    """Return a `receive` that drops the rest of a body once it is too large, as the proxy would keep all of it."""
    size = 0

    async def receive_or_drop() -> Message:
        nonlocal size
        message = await receive()
        while size > MAX_BODY_BYTES and message["type"] == "http.request":
            message = await receive()
        size += _size([message])
        return message

    return receive_or_drop


def _replaying(messages: Messages, receive: Receive) -> Receive:
    """Return a `receive` that gives `messages` first."""
    left = deque(messages)

    async def receive_again() -> Message:
        return left.popleft() if left else await receive()

    return receive_again
