"""A stand-in for an LLM, on loopback, which speaks both of the client's protocols."""

import json
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, NamedTuple


class Call(NamedTuple):
    text: str
    options: list[str]
    """The last is "none"."""
    body: dict[str, Any]
    authorization: str | None
    path: str


class Raw(NamedTuple):
    """A reply exactly as it is to be sent, such as an error."""

    status: int
    body: Any = None
    headers: Mapping[str, str] = {}


@dataclass
class MockLlm:
    answer: Callable[[Call], str | Raw]
    """Gives the option to choose. It may sleep, and may be replaced."""
    url: str = ""
    """For chat. Add /systemone for the other protocol."""
    calls: list[Call] = field(default_factory=list)

    def reply(self, path: str, body: dict[str, Any], authorization: str | None) -> Raw:
        if "state" in body:
            text, options = body["state"], list(body["questions"]["intent"]["criteria"])
        else:
            text = json.loads(body["messages"][-1]["content"])["message"]
            options = body["response_format"]["json_schema"]["schema"]["properties"]["intent"]["enum"]
        call = Call(text, options, body, authorization, path)
        self.calls.append(call)
        chosen = self.answer(call)
        if isinstance(chosen, Raw):
            return chosen
        if "state" in body:
            return Raw(200, {"answers": {"intent": {"type": "choice", "choice": chosen}}})
        message = {"role": "assistant", "content": json.dumps({"intent": chosen})}
        return Raw(200, {"choices": [{"message": message, "finish_reason": "stop"}]})


class _Server(ThreadingHTTPServer):
    request_queue_size = 256


@contextmanager
def mock_llm(answer: Callable[[Call], str | Raw]) -> Iterator[MockLlm]:
    mock = MockLlm(answer)

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            reply = mock.reply(self.path, body, self.headers["Authorization"])
            with suppress(ConnectionError):  # the client may have given up
                self.send_response(reply.status)
                for name, value in reply.headers.items():
                    self.send_header(name, value)
                self.end_headers()
                self.wfile.write(json.dumps(reply.body).encode())

        def log_message(self, *arguments: Any) -> None:
            pass

    with _Server(("127.0.0.1", 0), Handler) as server:
        mock.url = f"http://127.0.0.1:{server.server_port}/v1"
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield mock
        finally:
            server.shutdown()
