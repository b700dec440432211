"""Where replicas go on a cluster of test hosts, whose GPUs are only logical."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from ensemble_search import search
from tests import toy
from tests.cluster_tests import searches
from tests.cluster_tests.hosts import network, until
from tests.cluster_tests.test_kubernetes import read

pytestmark = pytest.mark.slow

NEURAL_MODEL = Path(__file__).parents[2] / "formats/1/model"
MAIN = "from ensemble_search.cli import main; main()"
SERVE = f"python3 -c '{MAIN}' serve model --replicas 2"
LOGGED = "import pathlib, ensemble_search.run.messages as log; print(log.count(pathlib.Path('run')))"
# How Ray's launcher hands a node the labels of its type.
SPOT = """RAY_OVERRIDE_LABELS='{"ray.io/market-type": "spot"}'"""
REPLICAS = """
import json, ray
from ensemble_search.execution.private import serve_applications
ray.init("auto")
(deployment,) = serve_applications()["ensemble-search"]["deployments"].values()
gpus = deployment["deployment_config"]["ray_actor_options"]["num_gpus"]
print(json.dumps([(each["node_ip"], gpus) for each in deployment["replicas"] if each["state"] == "RUNNING"]))
"""
IN_USE = """
import json, ray
ray.init("auto")
total, free = ray.cluster_resources(), ray.available_resources()
print(json.dumps({name: total[name] - free.get(name, 0) for name in ("CPU", "GPU")}))
"""


def test_replicas_keep_off_spot_machines_and_use_the_cpu_where_a_gpu_is_no_cuda_card(tmp_path):
    with network(tmp_path) as hosts:
        head, spot, lasting = (hosts.host(name) for name in ("head", "spot", "lasting"))
        shutil.copytree(NEURAL_MODEL, head.home / "model")
        searches.start_head(head, 1)
        spot.run(f"{SPOT} ray start --address={head.address}:6379 --num-cpus=1 --num-gpus=1 --disable-usage-stats")
        head.run(SERVE)
        assert head.python(REPLICAS) == [[head.address, 0]] * 2

        searches.start_worker(lasting, head, gpus=1)
        head.run(SERVE)
        assert head.python(REPLICAS) == [[lasting.address, 0.25]] * 2
        assert "ranking" in head.run("""curl --silent --data '{"text": "hello"}' http://127.0.0.1:8000/predict""")
        assert [host.packets_without_route() for host in (head, spot, lasting)] == [0, 0, 0]


def test_replicas_log_to_the_node_that_has_the_run_and_follow_its_releases(tmp_path, in_process):
    run, ids = tmp_path / "run", []
    for intents in toy.INTENTS, toy.PHRASES:
        ids.append(
            search(toy.write_csv(tmp_path / "data.csv", toy.rows(intents)), out=run, members="tfidf").manifest.id
        )
        subprocess.run([sys.executable, "-c", MAIN, "promote", run, "--force"], check=True)
    with network(tmp_path) as hosts:
        head, worker = hosts.host("head"), hosts.host("worker")
        shutil.copytree(run, worker.home / "run")
        searches.start_head(head, 1)
        searches.start_worker(worker, head)
        worker.run(f"ENSEMBLE_SEARCH_TOKEN=sesame python3 -c '{MAIN}' serve run --log --replicas 2")
        assert {address for address, _ in head.python(REPLICAS)} == {head.address, worker.address}
        replies = []

        def ask(token="sesame"):
            return head.run(f"""curl -si --data '{{"text": "hello"}}' 127.0.0.1:8000/predict?token={token}""")

        def answers_with(model_id):
            replies.append(ask())
            return model_id in replies[-1]

        assert all(answers_with(ids[1]) for _ in range(10))
        worker.run(f"python3 -c '{MAIN}' rollback run")
        until(lambda: answers_with(ids[0]), "the rollback")
        assert all(reply.startswith("HTTP/1.1 200") for reply in replies)
        until(lambda: worker.python(LOGGED) == len(replies), "every replica's messages")
        assert all(ask("wrong").startswith("HTTP/1.1 401") for _ in range(10))


def test_the_ray_services_replicas_reserve_what_its_arguments_say_and_keep_off_a_head_with_no_cpus(tmp_path):
    config = yaml.safe_load(read("rayservice")[0]["spec"]["serveConfigV2"])
    arguments = config["applications"][0]["args"]
    with network(tmp_path) as hosts:
        head, worker = hosts.host("head"), hosts.host("worker")
        shutil.copytree(NEURAL_MODEL, head.home / "model")
        head.run("ray start --head --port=6379 --num-cpus=0 --disable-usage-stats")
        worker.run(f"ray start --address={head.address}:6379 --num-cpus=8 --num-gpus=1 --disable-usage-stats")
        for gpus in 0, 0.5:
            arguments |= {"model": "~/model", "gpus": gpus}
            (head.home / "serve.yaml").write_text(yaml.safe_dump(config))
            head.run("python3 -c 'from ray.serve.scripts import cli; cli()' deploy serve.yaml")
            used = {"CPU": 2 * arguments["cpus"], "GPU": 2 * gpus}
            until(lambda used=used: head.python(IN_USE) == used, "the replicas to be placed")
            until(lambda gpus=gpus: head.python(REPLICAS) == [[worker.address, gpus]] * 2, "the replicas to run")
        assert "ranking" in head.run(f"""curl --silent --data '{{"text": "hello"}}' {worker.address}:8000/predict""")
