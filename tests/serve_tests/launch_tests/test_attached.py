"""Deploying to a Ray that outlives the command, by the command and by the config file."""

import os
import shutil
import subprocess
import time
from pathlib import Path
from types import SimpleNamespace

import httpx
import pytest
import ray
from ray import serve
from ray.serve.context import _get_global_client
from ray.serve.schema import ServeDeploySchema
from ruamel.yaml import YAML

from ensemble_search import search
from ensemble_search.execution.connection import LOCAL_TOKEN, connect
from ensemble_search.model.folder import verify
from ensemble_search.run.releases import roll_back
from ensemble_search.traffic.promotion import promote
from serve_app.http.options import Options
from serve_app.launch import hooks, proxies, releases, replica, rollout
from serve_app.launch.listener import Listener
from testbed.servers import SERVE, free_port, load, rewritten, statuses, wait_for
from tests import toy

CONFIG = Path(__file__).parents[3] / "serve.yaml"
TOKEN = "open-sesame-77ab"


@pytest.fixture(scope="module")
def cluster():
    with connect(None):
        yield ray.get_runtime_context().gcs_address


@pytest.fixture
def port(cluster):
    yield free_port()
    serve.shutdown()


def get(port, path):
    return httpx.get(f"http://127.0.0.1:{port}{path}", timeout=120, trust_env=False)


def config():
    return ServeDeploySchema.model_validate(YAML(typ="safe").load(CONFIG))


def serve_on(cluster, model, port, **variables):
    arguments = [*SERVE, model, f"--port={port}", f"--address={cluster}"]
    # This cluster listens on loopback alone. Ray would look up the machine's own address, and dial that.
    variables |= {"RAY_AUTH_TOKEN": LOCAL_TOKEN, "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}
    return subprocess.run(arguments, env=os.environ | variables, capture_output=True, text=True, timeout=400)


def serve_deploy(settings, port):
    """Do what the dashboard does for `serve deploy`. A local Ray has no dashboard."""
    name, http_options = settings.applications[0].name, {**settings.http_options.model_dump(), "port": port}
    serve.start(settings.proxy_location, http_options, controller_options=settings.controller_options)
    _get_global_client().deploy_apps(settings)
    wait_for(lambda: serve.status().applications[name].status != "DEPLOYING", "the deployment")
    assert serve.status().applications[name].status == "RUNNING", serve.status()
    wait_for(lambda: get(port, "/health").is_success, "the route")


def test_the_config_file_is_valid_and_stays_on_loopback():
    assert config().http_options.host == "127.0.0.1"
    assert config().applications[0].import_path == "serve_app.deployment:build"
    assert config().controller_options.runtime_env["env_vars"] == hooks.PROXY


@pytest.mark.slow
def test_the_command_deploys_swaps_and_leaves_the_model_serving(cluster, port, tiny_model, tmp_path):
    def command(model, port=port):
        return serve_on(cluster, model, port, ENSEMBLE_SEARCH_TOKEN=TOKEN)

    def served():
        response = get(port, f"/model?token={TOKEN}")
        return response.json()["id"] if response.is_success else None

    failed = command(rewritten(tiny_model, tmp_path / "broken", broken=True))
    assert "could not be deployed" in failed.stderr
    assert "Traceback" not in failed.stderr
    assert not serve.status().applications

    assert command(tiny_model).returncode == 0
    assert served() == verify(tiny_model).id
    assert get(port, "/model").status_code == 401
    assert TOKEN not in str(_get_global_client().get_serve_details())
    assert (
        f"already runs on this cluster with --host 127.0.0.1 --port {port}" in command(tiny_model, free_port()).stderr
    )

    new = rewritten(tiny_model, tmp_path / "new", broken=False)
    new_id = verify(new).id
    assert f"Serving model {new_id[:12]}" in command(new).stdout
    assert served() == new_id
    assert releases.stored() == {releases.deployed()[rollout.APPLICATION].key}

    shutil.rmtree(new)
    (name,) = [actor for actor in ray.util.list_named_actors(all_namespaces=True) if "REPLICA" in actor["name"]]
    ray.kill(ray.get_actor(**name))
    wait_for(lambda: name not in ray.util.list_named_actors(all_namespaces=True), "the replica to die")
    wait_for(lambda: served() == new_id, "the replica to come back")


@pytest.mark.slow
def test_the_config_file_hosts_a_model_whose_reservation_outlasts_a_failed_swap(port, tiny_model, tmp_path):
    settings, all_cpus = config(), ray.cluster_resources()["CPU"]
    settings.applications[0].args |= {"model": str(tiny_model), "cpus": all_cpus}
    serve_deploy(settings, port)
    assert get(port, "/model").json()["id"] == verify(tiny_model).id
    before = releases.deployed()["ensemble-search"]
    assert before.cpus == all_cpus

    with pytest.raises(ValueError, match="previous model is still serving"):
        rollout.deploy(rewritten(tiny_model, tmp_path / "broken", broken=True), 1, Options())
    wait_for(lambda: releases.deployed()["ensemble-search"] == before, "the rollback", seconds=30)
    assert get(port, "/model").json()["id"] == verify(tiny_model).id
    assert before.key in releases.stored()


@pytest.mark.slow
@pytest.mark.parametrize("by", ["command", "config"])
def test_no_request_fails_while_a_cluster_follows_promote_and_rollback(cluster, port, tmp_path, in_process, by):
    def retrain(endings):
        data = toy.write_csv(tmp_path / "train.csv", toy.rows(endings=toy.ENDINGS[:endings]))
        return search(data, out=run, members=["tfidf"]).manifest.id

    run, settings = tmp_path / "run", config()
    first = retrain(4)
    if by == "command":
        assert serve_on(cluster, run, port).returncode == 0
    else:
        settings.applications[0].name = "bot"
        settings.applications[0].args |= {"model": str(run), "log": True}
        serve_deploy(settings, port)
    second, server = retrain(5), SimpleNamespace(url=f"http://127.0.0.1:{port}")
    with load(server, [{"text": "play jazz"}], clients=2, per_second=20) as replies:
        assert get(port, "/model").json()["id"] == first
        for change, wanted in (promote, second), (roll_back, first):
            change(run)
            wait_for(lambda wanted=wanted: get(port, "/model").json()["id"] == wanted, "the swap")
    assert set(statuses(replies)) == {200}
    assert len(serve.status().applications) == 1


@pytest.mark.slow
def test_unused_releases_are_freed_once_they_are_old(cluster, tiny_model, monkeypatch, tmp_path):
    model = rewritten(tiny_model, tmp_path / "model", broken=False, padding=2 * 10**7)
    used, unused = releases.publish(model, Options()), releases.publish(model, Options())
    releases.discard_unused([used.key])
    assert {used.key, unused.key} <= releases.stored()
    monkeypatch.setattr(releases, "time", SimpleNamespace(time=lambda: time.time() + 3600))
    releases.discard_unused([used.key])
    assert releases.stored() == {used.key}
    assert max(used.chunks.values()) > 1
    releases.download(releases.look_up(used.key), tmp_path / "copy")
    assert verify(tmp_path / "copy") == verify(model)


@pytest.mark.slow
def test_a_clusters_proxy_serves_a_prefix_beside_another_application_and_never_refuses_rasa(port, tiny_model):
    proxies.start_or_join(Listener("127.0.0.1", port, False))
    ours = replica.bind(releases.publish(tiny_model, Options()), 1)
    other = serve.deployment(name="Echo", ray_actor_options={"num_cpus": 0})(lambda request: "hello").bind()
    serve.run_many([serve.RunTarget(ours, "ours", "/bot"), serve.RunTarget(other, "other", "/")])
    wait_for(lambda: get(port, "/bot/health").text == '{"status":"ok"}', "the route")
    assert get(port, "/health").text == "hello" and get(port, "/-/healthz").text == "success"
    assert "/bot/openapi.json" in get(port, "/bot/docs").text
    server = SimpleNamespace(url=f"http://127.0.0.1:{port}/bot")
    with (
        load(server, [{"texts": ["hello there"] * 50}], clients=800) as flood,
        load(server, [{"text": "hello there"}], clients=20, path="/model/parse") as replies,
    ):
        wait_for(lambda: len(replies) > 20 and 429 in statuses(list(flood)), "answers and refusals")
    assert set(statuses(replies)) == {200}
