"""What is decided without Ray: refusals, and the share of each replica."""

import os
import shutil
import socket
import subprocess
import sys
from pathlib import Path
from unittest import mock

import pytest
import ray

from ensemble_search.cli.commands import serve
from ensemble_search.errors import UserError
from ensemble_search.threads import cores_per_replica, limit_server_threads, thread_variables
from serve_app.launch.listener import Listener
from serve_app.launch.replica import gpu_share
from testbed.servers import free_port, rewritten


@pytest.fixture(autouse=True)
def own_process():
    """The standalone server takes over these settings of its process."""
    with mock.patch.dict(os.environ), mock.patch("sys.setswitchinterval"):
        yield


@pytest.fixture
def no_ray(monkeypatch):
    monkeypatch.setattr(ray, "init", lambda **_: pytest.fail("Ray was started"))
    monkeypatch.setattr(ray, "is_initialized", lambda: False)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"port": 0}, "--port must be from 1 to 65535, not 0"),
        ({"port": 65536}, "--port must be from 1 to 65535, not 65536"),
        ({"replicas": 0}, "--replicas must be 1 or more, not 0"),
        ({"standalone": True, "replicas": 2}, "--replicas needs Ray Serve, and --standalone is one process"),
        ({"standalone": True, "address": "local"}, "--address needs Ray Serve"),
        ({"standalone": True, "haproxy": True}, "--haproxy needs Ray Serve"),
        ({"standalone": True, "host": "192.0.2.1"}, "Cannot listen on --host 192.0.2.1"),
        ({"log": True}, "--log needs a local run"),
        ({"log_days": 3}, "--log-days needs --log"),
        ({"log": True, "log_days": 0}, "--log-days is 0"),
        ({"fallback": "http://127.0.0.1:9/v1"}, "--fallback needs --fallback-model"),
        ({"fallback_model": "tiny"}, "--fallback-model needs --fallback"),
        ({"fallback": "localhost", "fallback_model": "tiny"}, "--fallback must be an http or https URL"),
        ({"fallback": "http://127.0.0.1:9", "fallback_model": "a", "fallback_timeout": 99}, "--fallback-timeout is 99"),
        ({"cors": ["*"]}, "no path or wildcard"),
        ({"cors": ["https://a.example,https://b.example/page"]}, "--cors has 'https://b.example/page'"),
        ({"host": ""}, "--host '' is not an IP address"),
        ({"host": "127..0.1"}, "--host '127..0.1' is not an IP address"),
        ({"host": "192.0.2.1"}, "Cannot listen on --host 192.0.2.1"),
        ({"host": "127.0.0.2", "haproxy": True}, "--haproxy (works with --host 127.0.0.1 or 0.0.0.0|needs)"),
    ],
)
def test_bad_flags_are_refused_before_ray_starts(tiny_model, no_ray, options, message):
    with pytest.raises(UserError, match=message):
        serve(tiny_model, **{"port": free_port(), **options})


@pytest.mark.parametrize("standalone", [False, True])
def test_a_busy_port_is_refused_even_if_its_owner_would_share_it(tiny_model, no_ray, standalone):
    with socket.create_server(("127.0.0.1", 0), reuse_port=True) as taken:
        port = taken.getsockname()[1]
        with pytest.raises(UserError, match=f"Port {port} is already in use"):
            serve(tiny_model, port=port, standalone=standalone)


def test_a_missing_or_damaged_model_is_refused(tiny_model, no_ray, tmp_path):
    with pytest.raises(UserError, match="does not exist"):
        serve(tmp_path / "model", port=free_port())
    shutil.copytree(tiny_model, tmp_path / "model")
    (tmp_path / "model" / "README.md").write_text("changed")
    with pytest.raises(UserError, match="does not match its hash"):
        serve(tmp_path, port=free_port())


def test_a_model_that_does_not_load_stops_the_standalone_server(tiny_model, tmp_path):
    with pytest.raises(UserError, match=r"broken could not be deployed: \w+Error"):
        serve(rewritten(tiny_model, tmp_path / "broken", broken=True), port=free_port(), standalone=True)


@pytest.mark.parametrize(
    ("host", "token", "warned"), [("0.0.0.0", "", True), ("0.0.0.0", "secret", False), ("localhost", "", False)]
)
def test_binding_beyond_loopback_without_a_token_warns(tiny_model, no_ray, monkeypatch, capsys, host, token, warned):
    monkeypatch.setenv("ENSEMBLE_SEARCH_TOKEN", token)
    with pytest.raises(pytest.fail.Exception, match="Ray was started"):
        serve(tiny_model, host=host, port=free_port())
    assert ("Set ENSEMBLE_SEARCH_TOKEN" in capsys.readouterr().err) == warned


def test_only_haproxy_needs_the_folder_tmp(tiny_model, monkeypatch):
    def mkdir(path, *rest):
        assert Path(path).parent != Path("/tmp"), "Windows has no /tmp"
        real(path, *rest)

    real = os.mkdir
    monkeypatch.setattr(os, "mkdir", mkdir)
    monkeypatch.setattr("serve_app.launch.on_ray.connect", lambda _: pytest.fail("Ray was started"))
    with pytest.raises(pytest.fail.Exception, match="Ray was started"):
        serve(tiny_model, port=free_port())


def test_an_ipv6_url_has_brackets():
    assert Listener("::1", 80, haproxy=False).url == "http://[::1]:80"


@pytest.mark.parametrize(
    ("cores", "replicas", "threads"),
    [
        ([1], 1, "1 1"),
        ([2], 1, "2 1"),
        ([2], 8, "1 1"),
        ([8], 2, "4 3"),
        ([8, 8], 4, "4 3"),
        ([64], 1, "4 4"),
        ([0, 16], 1, "1 1"),
    ],
)
def test_threads_fit_the_cores(cores, replicas, threads):
    variables = thread_variables(cores_per_replica(cores, replicas))
    assert [variables["OMP_NUM_THREADS"], variables["OPENBLAS_NUM_THREADS"]] == threads.split()


@pytest.mark.parametrize(("asked", "threads"), [("", ["3", "2"]), ("2", ["2", "1"]), ("7", ["3", "2"])])
def test_the_standalone_server_takes_its_cores_or_as_few_as_it_is_told(monkeypatch, asked, threads):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: {0, 1, 2}, raising=False)
    os.environ["OMP_NUM_THREADS"] = asked
    limit_server_threads()
    assert [os.environ["OMP_NUM_THREADS"], os.environ["OPENBLAS_NUM_THREADS"]] == threads


def test_torch_leaves_a_core_for_http():
    command = [sys.executable, "-c", "import torch; print(torch.get_num_threads())"]
    assert subprocess.check_output(command, env=os.environ | thread_variables(2), text=True) == "1\n"


def test_numpy_is_not_imported_before_its_threads_are_limited():
    script = "import sys, ensemble_search.cli.commands, serve_app.launch.serving; print('numpy' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "False"


@pytest.mark.parametrize("gpus", [1, 2, 3, 8])
@pytest.mark.parametrize("replicas", [1, 2, 3, 7])
def test_a_swap_fits_on_the_gpus_beside_the_old_replicas(gpus, replicas):
    share = gpu_share(gpus, gpus, replicas)
    assert gpus * int(1 / share) >= 2 * replicas
    assert gpu_share(gpus, gpus - share * replicas, replicas) == share


def test_replicas_use_the_cpu_when_no_gpu_is_free():
    assert gpu_share(0, 0, 1) == gpu_share(1, 0.25, 1) == 0
