"""Where a real server of each kind listens, and how long it keeps a connection that asks nothing."""

import socket
from collections import defaultdict
from contextlib import ExitStack

import httpx
import psutil
import pytest

from serve_app.launch.connections import IDLE_SECONDS
from testbed.servers import serving
from tests.serve_tests.proxies import HAPROXY, linux_only
from tests.toy import build_model


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return build_model(tmp_path_factory.mktemp("served") / "model")


@pytest.fixture(scope="module", params=["standalone", "ray", HAPROXY])
def server(request, model):
    with serving(model, request.param) as running:
        yield running


def listening(server):
    """The ports that the server's processes listen on, by their address."""
    ports = defaultdict(set)
    for connection in server.gather(lambda process: process.net_connections("tcp")):
        if connection.status == psutil.CONN_LISTEN:
            ports[connection.laddr.ip.removeprefix("::ffff:")].add(connection.laddr.port)
    return ports


def test_every_port_is_on_loopback(server):
    ports = listening(server)
    assert set(ports) == {"127.0.0.1"} and server.port in ports["127.0.0.1"]


@pytest.mark.parametrize("kind", [HAPROXY])
def test_every_port_is_on_loopback_without_rays_token_too(model, kind):
    with serving(model, kind, variables={"RAY_AUTH_MODE": "disabled"}) as server:
        assert set(listening(server)) == {"127.0.0.1"}


@pytest.mark.slow
@linux_only
def test_a_named_host_gets_the_one_port_and_the_others_stay_on_loopback(model):
    with serving(model, "ray", "--host=127.0.0.2") as server:
        ports = listening(server)
        assert set(ports) == {"127.0.0.1", "127.0.0.2"} and ports["127.0.0.2"] == {server.port}
        assert httpx.get(f"http://127.0.0.2:{server.port}/health", trust_env=False).is_success


@pytest.mark.slow
def test_a_connection_that_sends_no_request_is_closed(server):
    with ExitStack() as stack:
        address = ("127.0.0.1", server.port)
        silent, halting = (stack.enter_context(socket.create_connection(address, IDLE_SECONDS + 30)) for _ in range(2))
        halting.sendall(b"GET /health HTTP/1.1\r\nHo")
        # HAProxy says why.
        assert {each.recv(12) for each in (silent, halting)} <= {b"", b"HTTP/1.1 408"}
