"""A local server through its life: swaps, faults, overload and stopping, with real processes and real load."""

import os
import re
import shutil
import signal
import socket
import time

import psutil
import pytest

from serve_app.http.schemas import MAX_TEXTS
from testbed.servers import load, put_in_place, rewritten, serving, statuses, wait_for
from tests.serve_tests.links import mount, point
from tests.serve_tests.proxies import HAPROXY
from tests.toy import build_model

CLIENTS = 4
HELLO = [{"text": "hello there"}]


@pytest.fixture(scope="module")
def folder(tiny_model, tmp_path_factory):
    return shutil.copytree(tiny_model, tmp_path_factory.mktemp("live") / "run with spaces" / "model")


@pytest.fixture(scope="class", params=["standalone", pytest.param("ray", marks=pytest.mark.slow), HAPROXY])
def server(request, tiny_model, folder):
    put_in_place(tiny_model, folder)
    with serving(folder.parent, request.param, replicas=1 if request.param == "standalone" else 2) as running:
        yield running


def gentle_load(server):
    return load(server, HELLO, clients=CLIENTS, per_second=10)


def wait_for_more(replies):
    count = len(replies)
    wait_for(lambda: len(replies) > count + 10, "more answers")


class TestUnderLoad:
    def test_a_new_model_swaps_in_with_no_failed_request(self, server, folder, tmp_path):
        new = build_model(tmp_path / "new", intents=("greet", "alarm"))
        with gentle_load(server) as replies:
            wait_for_more(replies)
            put_in_place(new, folder)
            server.wait_for_output("Now serving model")
            wait_for_more(replies)
        assert set(statuses(replies)) == {200}
        assert [server.get("/model")["intents"] for _ in range(10)] == [["alarm", "greet"]] * 10

    def test_a_damaged_or_broken_model_leaves_the_old_one_serving(self, server, folder, tiny_model, tmp_path):
        before = server.get("/model")
        with gentle_load(server) as replies:
            (folder / "README.md").write_text("changed")
            server.wait_for_output("does not match its hash")
            put_in_place(rewritten(tiny_model, tmp_path / "broken", broken=True), folder)
            server.wait_for_output("The previous model is still serving.")
            wait_for_more(replies)
        assert set(statuses(replies)) == {200}
        assert server.get("/model") == before
        assert re.search(r"could not be deployed: [\w.]+Error", server.output())
        assert "Traceback" not in server.output()

    def test_a_killed_replica_comes_back_though_its_folder_is_gone(self, server, folder):
        if len(server.processes()) == 1:
            pytest.skip("the standalone server has no replicas")
        before = server.get("/model")
        shutil.rmtree(folder)
        wait_for(lambda: len(server.replicas()) == 2, "two replicas")
        with gentle_load(server) as replies:
            wait_for_more(replies)
            known = server.answers_by_replica()
            server.replicas()[0].kill()
            wait_for(lambda: set(+server.answers_by_replica()) - set(known), "a new replica to answer")
        assert set(statuses(replies)) == {200}
        assert len(server.replicas()) == 2
        assert server.get("/model") == before

    @pytest.mark.slow
    def test_overload_gets_429_and_the_server_recovers(self, server):
        with load(server, [{"texts": ["hello there"] * MAX_TEXTS}], clients=16) as replies:
            wait_for(lambda: {200, 429} <= set(statuses(list(replies))), "answers and refusals")
            assert server.get("/health") == {"status": "ok"}
        assert set(statuses(replies)) == {200, 429}
        assert {result.retry_after for result in replies if result.status == 429} == {"1"}
        with gentle_load(server) as replies:
            wait_for_more(replies)
        assert set(statuses(replies)) == {200}

    @pytest.mark.slow
    def test_a_crowd_of_clients_gets_429(self, server):
        with load(server, [{"texts": ["hello there"] * 50}], clients=800) as replies:
            wait_for(lambda: {200, 429} <= set(statuses(list(replies))), "answers and refusals")
        assert set(statuses(replies)) == {200, 429}
        assert {result.retry_after for result in replies if result.status == 429} == {"1"}

    @pytest.mark.slow
    def test_rasa_is_never_refused_even_beside_a_flood(self, server):
        with (
            load(server, [{"texts": ["hello there"] * 50}], clients=800) as flood,
            load(server, HELLO, clients=400, path="/model/parse") as replies,
        ):
            wait_for(lambda: len(replies) > 400 and 429 in statuses(list(flood)), "answers and refusals")
        assert set(statuses(replies)) == {200}

    @pytest.mark.slow
    def test_sigterm_lets_a_request_finish_and_leaves_no_process(self, server):
        def stop():
            with socket.create_connection(("127.0.0.1", server.port), timeout=120) as connection:
                head = b"POST /predict HTTP/1.1\r\nHost: test\r\nExpect: 100-continue\r\nContent-Length: 12\r\n\r\n"
                connection.sendall(head)
                assert connection.recv(1000).startswith(b"HTTP/1.1 100")
                server.process.send_signal(signal.SIGTERM)
                time.sleep(0.5)
                connection.sendall(b'{"text": ""}')
                assert connection.recv(12) == b"HTTP/1.1 200"

        said = server.output()
        assert_stops_cleanly(server, stop)
        assert server.output() == said


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["standalone", "ray"])
def test_a_model_of_links_is_served_and_swapped_and_a_missing_one_warns(tiny_model, tmp_path, kind):
    volume = mount(tiny_model, tmp_path / "volume")
    with serving(point(tmp_path / "live", volume), kind) as server:
        assert server.get("/model")["intents"] == ["greet", "music", "weather"]
        mount(build_model(tmp_path / "new", intents=("greet", "alarm")), volume)
        server.wait_for_output("Now serving model")
        point(tmp_path / "live", tmp_path / "missing")
        server.wait_for_output("does not exist")
        assert server.get("/model")["intents"] == ["alarm", "greet"]


def assert_stops_cleanly(server, stop):
    started = server.processes()
    stop()
    assert server.process.wait(120) == 0, server.output()
    assert not [process for process in started if process.is_running()]
    # Also those that were started after the signal.
    assert not [pid for pid in psutil.pids() if session_of(pid) == server.process.pid]
    assert "Traceback" not in server.output()
    socket.create_server(("127.0.0.1", server.port)).close()


def session_of(pid):
    try:
        return os.getsid(pid)
    except ProcessLookupError:
        return None


@pytest.mark.slow
@pytest.mark.parametrize(
    ("appears", "number"),
    [("gcs_server", signal.SIGTERM), ("raylet", signal.SIGINT), ("ServeController", signal.SIGTERM)],
)
def test_a_signal_during_start_up_leaves_no_process(tiny_model, appears, number):
    with serving(tiny_model, "ray", wait=False) as server:
        wait_for(lambda: server.running(appears), appears)
        assert_stops_cleanly(server, lambda: server.process.send_signal(number))


@pytest.mark.parametrize("kind", ["standalone", pytest.param("ray", marks=pytest.mark.slow)])
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_to_the_whole_process_group_leaves_no_process(tiny_model, kind, number):
    """As a terminal sends Ctrl-C, and a service manager SIGTERM."""
    with serving(tiny_model, kind) as server:
        assert_stops_cleanly(server, lambda: os.killpg(server.process.pid, number))
