"""What the standalone server does in Ray Serve's place, in this process and with a model that can be held still."""

import http.client
import json
import shutil
import socket
import sys
import threading
import time
import weakref
from contextlib import ExitStack, closing

import httpx
import pytest

from ensemble_search.model.classifier import answer
from serve_app.http.lanes import BATCH_TEXTS, LANE_REQUESTS
from serve_app.http.metrics import Counts
from serve_app.http.options import Options
from serve_app.launch import connections, standalone
from serve_app.launch.listener import Listener
from testbed.servers import SERVE, free_port, launched, put_in_place, wait_for
from tests.toy import build_model

HEALTH = b"GET /health HTTP/1.1\r\nHost: test\r\n\r\n"
HALF_A_BODY = b"POST /predict HTTP/1.1\r\nContent-Length: 9\r\n\r\n{"


class Held:
    """A server whose model stops at the text "hold", until `go` is set."""

    def __init__(self, stack):
        self.stack, self.port, self.texts = stack, free_port(), []
        self.holding, self.go = threading.Event(), threading.Event()

    def answer(self, classifier, texts, states):
        self.texts += texts
        if "hold" in texts:
            self.model = weakref.ref(classifier)
            self.holding.set()
            assert self.go.wait(120)
        return answer(classifier, texts, states)

    def send(self, path="/predict", **body):
        connection = self.stack.enter_context(closing(http.client.HTTPConnection("127.0.0.1", self.port, timeout=120)))
        connection.request(*(("POST", path, json.dumps(body)) if body else ("GET", path)))
        return connection

    def connect(self):
        return self.stack.enter_context(socket.create_connection(("127.0.0.1", self.port), timeout=30))

    def hold(self, size):
        connection = self.send(texts=["hold"] * size)
        assert self.holding.wait(120)
        return connection

    def read(self, path):
        return self.send(path).getresponse().read().decode()

    def wait_for_count(self, route):
        wait_for(lambda: f'route="{route}",status="200"' in self.read("/metrics"), f"a request to {route}")

    def clogged(self):
        """A connection whose client has not read an answer that is larger than the system's buffers."""
        connection = self.stack.enter_context(socket.socket())
        connection.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
        connection.connect(("127.0.0.1", self.port))
        body = json.dumps({"texts": [" " * 830] * 5000}).encode()
        connection.sendall(b"POST /predict HTTP/1.1\r\nHost: test\r\nContent-Length: %d\r\n\r\n%b" % (len(body), body))
        self.wait_for_count("/predict")
        return connection


def begin(function, *arguments):
    thread = threading.Thread(target=function, args=arguments, daemon=True)
    thread.start()
    return thread


def ends(thread):
    thread.join(120)
    return not thread.is_alive()


@pytest.fixture
def server(request, tiny_model, monkeypatch):
    monkeypatch.setattr(standalone, "DRAIN_SECONDS", getattr(request, "param", 0.1))
    monkeypatch.setattr(standalone, "REQUEST_SECONDS", 600)
    with ExitStack() as clients, ExitStack() as running:
        held = Held(clients)
        monkeypatch.setattr(standalone, "answer", held.answer)
        held.swap = running.enter_context(
            standalone.in_this_process(tiny_model, Listener("127.0.0.1", held.port, False), Options(), Counts())
        )
        held.stop = running.close
        yield held
        held.go.set()


def test_a_hang_up_is_counted_and_its_texts_are_skipped(server):
    server.hold(1000).close()
    wait_for(lambda: 'status="499"} 1.0' in server.read("/metrics"), "the hang-up")
    server.go.set()
    assert server.send(texts=["later"] * 1000).getresponse().status == 200
    assert server.texts.count("hold") <= BATCH_TEXTS


def test_a_request_that_takes_too_long_gets_408(server, monkeypatch):
    server.hold(1)
    monkeypatch.setattr(standalone, "REQUEST_SECONDS", 0.01)
    response = server.send(text="hello").getresponse()
    assert (response.status, response.read()) == (408, b"Request timed out after 0.01 seconds.")


def test_a_full_lane_refuses_while_the_model_is_busy_and_the_other_lanes_stay_open(server):
    begun = server.hold(5000)
    refused = server.send(texts=["x" * 800] * 5000).getresponse()
    assert (refused.status, refused.getheader("Retry-After")) == (429, "1")
    assert "too busy" in json.load(refused)["detail"]
    admitted = [begun, server.send(text="hello"), server.send(texts=["hello"] * 100)]
    assert "ok" in server.read("/health")
    server.go.set()
    assert [each.getresponse().status for each in admitted] == [200] * 3


def test_rasas_messages_wait_in_a_full_lane(server):
    server.hold(1)
    waiting = [server.send("/model/parse", text="will it rain") for _ in range(LANE_REQUESTS + 10)]
    assert "ok" in server.read("/health")
    assert server.send(text="hello").getresponse().status == 429
    server.go.set()
    assert {json.load(each.getresponse())["intent"]["name"] for each in waiting} == {"weather"}


def test_an_answers_body_does_not_wait_for_its_headers_to_be_acknowledged(server):
    client = server.connect().getsockname()

    def accepted():
        return [each for each in list(connections._waiting) if each.client == client]

    wait_for(accepted, "the connection")
    assert accepted()[0].transport.get_extra_info("socket").getsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY)


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr(connections, "IDLE_SECONDS", 1)


def test_idle_connections_are_closed_and_one_in_use_is_kept(impatient, server):
    silent, halting, clogged = server.connect(), server.connect(), server.clogged()
    halting.sendall(HEALTH + HEALTH[:10])
    used = server.send("/health")
    for _ in range(15):
        assert used.getresponse().read()
        time.sleep(0.1)
        used.request("GET", "/health")
    assert silent.makefile("rb").read() == b""
    assert halting.makefile("rb").read().count(b"HTTP/1.1 ") == 1
    assert not clogged.makefile("rb").read().endswith(b"]}")


@pytest.mark.skipif(sys.platform == "win32", reason="there is no limit on open files here")
@pytest.mark.parametrize("sent", [b"", pytest.param(HALF_A_BODY, marks=pytest.mark.slow)], ids=["silent", "halting"])
def test_at_the_limit_on_open_files_it_still_answers_and_swaps(sent, tiny_model, tmp_path):
    limited = "import resource; resource.setrlimit(resource.RLIMIT_NOFILE, (128, 128));"
    port, model = free_port(), shutil.copytree(tiny_model, tmp_path / "model")
    command = [*SERVE[:2], limited + SERVE[2], "serve", model, "--standalone", f"--port={port}"]
    with launched(command, port) as server, ExitStack() as clients:
        server.wait_for_output("Serving model")
        for _ in range(140):
            clients.enter_context(socket.create_connection(("127.0.0.1", port))).sendall(sent)
        assert httpx.get(f"{server.url}/health", timeout=15, trust_env=False).is_success
        put_in_place(build_model(tmp_path / "new", ("greet", "alarm")), model)
        server.wait_for_output("Now serving model")
        assert len(server.output().splitlines()) == 3


def test_a_request_in_flight_ends_on_the_old_model_which_is_then_freed(server, tmp_path):
    begun = server.hold(200)
    swapping = begin(server.swap, build_model(tmp_path / "new", ("greet", "alarm")))
    wait_for(lambda: "alarm" in server.read("/model"), "the new model")
    server.go.set()
    assert {len(each["ranking"]) for each in json.load(begun.getresponse())["predictions"]} == {3}
    assert ends(swapping)
    assert server.model() is None
    assert 'ensemble_search_texts_total{replica="standalone"} 200.0' in server.read("/metrics")


@pytest.mark.parametrize("server", [pytest.param(600, id="patient")], indirect=True)
def test_a_stop_closes_idle_connections_and_lets_a_request_finish(server):
    begun, idle = server.hold(1), server.send("/health")
    idle.getresponse().read()
    stopping = begin(server.stop)
    assert idle.sock.recv(1) == b""
    server.go.set()
    assert begun.getresponse().status == 200
    assert ends(stopping)


def test_a_client_that_stops_reading_does_not_hold_up_the_stop(server, capfd):
    server.clogged().sendall(HEALTH)
    server.wait_for_count("/health")
    assert ends(begin(server.stop))
    assert "Traceback" not in capfd.readouterr().err


def test_a_client_that_stops_reading_holds_up_a_swap_only_until_its_time_is_over(server, tiny_model, monkeypatch):
    connection = server.clogged()
    monkeypatch.setattr(standalone, "REQUEST_SECONDS", 0.01)
    connection.sendall(HEALTH)
    server.wait_for_count("/health")
    assert ends(begin(server.swap, tiny_model))


def test_a_request_that_outlasts_the_stop_gets_503(server, capfd):
    begun = server.hold(1000)
    server.stop()
    assert begun.getresponse().status == 503
    assert "Traceback" not in capfd.readouterr().err


def test_the_command_needs_none_of_the_heavy_libraries(tiny_model):
    absent = "import sys; sys.modules.update(dict.fromkeys(['ray', 'torch', 'scipy', 'pyarrow', 'onnx']));"
    port = free_port()
    command = [*SERVE[:2], absent + SERVE[2], "serve", tiny_model, "--standalone", f"--port={port}"]
    with launched(command, port) as server:
        server.wait_for_output("Serving model")
        assert (
            httpx.post(f"{server.url}/predict", json={"text": "play a song"}, trust_env=False).json()["intent"]
            == "music"
        )
        assert len(server.processes()) == 1
