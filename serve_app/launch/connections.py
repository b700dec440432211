"""Closing idle connections, which Uvicorn keeps for ever if they have sent no request, or only part of one."""

import asyncio
import socket
import sys
import time
from collections import OrderedDict
from contextlib import suppress
from typing import Any, Self

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

IDLE_SECONDS = 90
"""Longer than a request may take, and than the 60 seconds for which load balancers keep an idle connection."""

# A connection that has been silent for less is probably about to send its request.
_GRACE_SECONDS = 0.5
# For a new model's files.
_SPARE_DESCRIPTORS = 64

_waiting: OrderedDict["Connection", float] = OrderedDict()
"""The connections that are waiting for their clients, and since when, from the longest wait."""


class Connection(HttpToolsProtocol):
    """Cuts off a client when IDLE_SECONDS pass in which no request begins and no answer ends."""

    _deadline: asyncio.TimerHandle | None = None

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        # Without this, an answer's body waits 40 ms for the client to acknowledge its headers.
        with suppress(OSError):  # The client may have gone already.
            transport.get_extra_info("socket").setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._extend_deadline()
        self._mark_as_waiting()

    def on_headers_complete(self) -> None:
        super().on_headers_complete()
        self._extend_deadline()

    def data_received(self, data: bytes) -> None:
        super().data_received(data)
        if self.cycle is None or self.cycle.more_body or self.cycle.response_complete:
            self._mark_as_waiting()
        else:
            _waiting.pop(self, None)

    def on_response_complete(self) -> None:
        super().on_response_complete()
        if self in self.connections:
            self._extend_deadline()
            if self.cycle.response_complete:  # or the client has sent its next request already
                self._mark_as_waiting()

    def connection_lost(self, exc: Exception | None) -> None:
        super().connection_lost(exc)
        _waiting.pop(self, None)
        if self._deadline:
            self._deadline.cancel()

    def cut_off(self) -> None:
        _waiting.pop(self, None)
        if self in self.connections:  # or it has become a WebSocket, of another application on the cluster
            self.transport.abort()  # `close` would wait for a client that has stopped reading

    def _mark_as_waiting(self) -> None:
        _waiting[self] = time.monotonic()
        _waiting.move_to_end(self)

    def _extend_deadline(self) -> None:
        if self._deadline:
            self._deadline.cancel()
        self._deadline = self.loop.call_later(max(IDLE_SECONDS, self.timeout_keep_alive), self.cut_off)


class ListeningSocket(socket.socket):
    """Near the limit on open files, closes the connection that has been silent longest to make room for a new one.

    At the limit itself, asyncio would stop accepting for a second at a time, and log thousands of errors.
    """

    @classmethod
    def taking_over(cls, listening: socket.socket) -> Self:
        return cls(fileno=listening.detach())

    def accept(self) -> tuple[socket.socket, Any]:
        if self._has_spare_descriptors():
            return super().accept()
        connection, since = next(iter(_waiting.items()), (None, 0.0))
        if connection and time.monotonic() - since > _GRACE_SECONDS:
            connection.cut_off()
        else:
            time.sleep(0.001)  # or the event loop would spin, and take the model's time
        raise BlockingIOError  # The new client stays in the queue until the event loop's next turn.

    def _has_spare_descriptors(self) -> bool:
        if sys.platform == "win32":
            return True
        import resource

        limit = resource.getrlimit(resource.RLIMIT_NOFILE)[0]
        try:
            with self.dup() as lowest_free:
                return lowest_free.fileno() < max(limit // 2, limit - _SPARE_DESCRIPTORS)
        except OSError:
            return False
