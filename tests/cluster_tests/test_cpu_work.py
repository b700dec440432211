"""Work that needs no GPU starts no GPU machine. Ray's autoscaler is the judge, with the machines of cluster.yaml."""

import json
import shlex
import time
from collections import Counter
from functools import partial

import pytest
from ray.autoscaler._private import resource_demand_scheduler as scheduler

from ensemble_search.execution.capacity import Capacity
from ensemble_search.execution.fleet import UNUSABLE_GPU, Fleet
from ensemble_search.execution.private import HEAD
from ensemble_search.planning.config import Config
from tests.cluster_tests import searches
from tests.cluster_tests.hosts import network
from tests.cluster_tests.test_cluster_files import read
from tests.cluster_tests.test_gpus import AUTOSCALER

GB = 2**30


def aws(head_cpus=7, cpu_workers=1):
    """With the memory that `ray up` fills in."""
    config = read("cluster.yaml")
    kinds = config["available_node_types"]
    kinds["head"] |= {"max_workers": 0, "resources": {"CPU": head_cpus, "memory": 21 * GB}}
    kinds["gpu_worker"]["resources"]["memory"] = 22 * GB
    kinds["cpu_worker"]["resources"]["memory"] = 44 * GB
    kinds["cpu_worker"]["max_workers"] = cpu_workers
    return config


def started_for(config, memory=2 * GB, busy=0, up=(), gpu=False, surplus=0, **options):
    """Keep asking for all that there is room for. Give the workers that Ray starts, and the jobs that then run."""
    kinds = config["available_node_types"]
    nodes = [{**kinds["head"]["resources"], HEAD: 1}, *up]
    free = [dict(node) for node in nodes]
    free[0]["CPU"] -= busy
    capacity = Capacity(Config(), Fleet.of_config(config), None, lambda: nodes, free_resources=lambda: free, **options)
    scorer = partial(scheduler._default_utilization_scorer, node_availability_summary=None)
    started, running = Counter(), 0
    for _ in range(12):
        request = capacity.request(gpu, memory)
        asked = [request] * (capacity.room(request).free + surplus)
        waiting, free[:] = scheduler.get_bin_pack_residual(free, asked)
        running += len(asked) - len(waiting)
        most = config["max_workers"] + 1 - len(nodes)
        new, _ = scheduler.get_nodes_for(kinds, {"head": 1, **started}, "head", most, waiting, scorer)
        for kind in Counter(new).elements():
            started[kind] += 1
            # A real machine has less memory than its type lists.
            nodes.append({**kinds[kind]["resources"], "memory": kinds[kind]["resources"]["memory"] - GB})
            free.append(dict(nodes[-1]))
    return dict(started), running


def test_one_request_too_many_would_start_every_gpu_machine():
    assert started_for(aws(), surplus=1)[0] == {"cpu_worker": 1, "gpu_worker": 9}


@pytest.mark.parametrize(
    ("config", "case", "cpu_workers", "running"),
    [
        pytest.param(aws(), {}, 1, 23, id="TF-IDF"),
        pytest.param(aws(), {"gpu": True, "use_gpus": False}, 1, 23, id="networks with --device cpu"),
        pytest.param(aws(), {"memory": 11 * GB}, 1, 4, id="large jobs"),
        pytest.param(aws(), {"busy": 7}, 1, 16, id="a busy head"),
        pytest.param(aws(head_cpus=0), {}, 1, 16, id="a head with no CPUs"),
        pytest.param(aws(cpu_workers=3), {}, 3, 55, id="several CPU workers"),
        pytest.param(aws(cpu_workers=0), {}, 0, 7, id="no CPU worker"),
        pytest.param(aws(cpu_workers=0), {"busy": 7}, 0, 0, id="no CPU worker and a busy head"),
        pytest.param(aws(cpu_workers=0), {"memory": 22 * GB}, 0, 1, id="only a GPU machine has the memory"),
        pytest.param(aws(), {"up": [{"CPU": 8, "GPU": 1, "memory": 22 * GB}]}, 1, 31, id="a GPU machine is up"),
        pytest.param(
            aws(), {"gpu": True, "up": [{"CPU": 8, UNUSABLE_GPU: 1, "memory": 22 * GB}]}, 1, 31, id="bad card"
        ),
    ],
)
def test_cpu_work_fills_the_other_machines_and_starts_no_gpu_machine(config, case, cpu_workers, running):
    assert started_for(config, **case) == ({"cpu_worker": cpu_workers} if cpu_workers else {}, running)


def test_where_only_gpu_machines_have_cpus_one_is_started():
    assert started_for(aws(head_cpus=0, cpu_workers=0)) == ({"gpu_worker": 1}, 8)


WORK = """
import json, os, time, ray
import numpy as np
from types import SimpleNamespace
from ensemble_search.execution.capacity import Capacity
from ensemble_search.execution.executor import RayExecutor
from ensemble_search.execution.fleet import Fleet
from ensemble_search.execution.tasks import FanOut
from ensemble_search.execution.trials import run_trials
from ensemble_search.execution.worker import WorkerContext
from ensemble_search.model.vote import Ballots
from ensemble_search.planning.config import Config
from ensemble_search.run.jobs import Job
from trainables.scratch.recipe import compact_size
from trainables.tfidf.recipe import TfidfRecipe

def split(job):
    return SimpleNamespace(train=[], watch=[], outside=[])

def train(recipes, use_gpus):
    jobs = (Job(name=str(n), recipe=each, seed=n, held_out=(0,), keeps="member") for n, each in enumerate(recipes))
    queue = SimpleNamespace(next=lambda: next(jobs, None), finished=lambda *_: None, expired=lambda: False)
    # With no rows each job fails at once, and is finished like any other.
    rows = SimpleNamespace(intents=(), examples=lambda rows: None, objective=None)
    data = SimpleNamespace(split=split, rows=rows, language="en", factors=None)
    with WorkerContext.opened(1, {}) as context:
        run_trials(queue, 2**20, capacity(use_gpus), context, data, {})

def capacity(use_gpus=True):
    return Capacity(Config(threads_per_job=4), Fleet.of_cluster(), use_gpus=use_gpus)

def keep_head_busy():
    other_work = ray.util.placement_group([{"CPU": 7, "node:__internal_head__": 0.01}])
    ray.get(other_work.ready())
    time.sleep(1)

ray.init("auto")
"""
STARTED = """
time.sleep(3)
gpus = sorted(node["Resources"].get("GPU", 0) for node in ray.nodes())
ray.shutdown()
print(json.dumps(gpus))
"""


@pytest.fixture
def head(tmp_path):
    """Its autoscaler simulates the workers of cluster.yaml. Each job takes four CPUs, to keep the processes few."""
    config, kinds = read("cluster.yaml"), {}
    for name, kind in config["available_node_types"].items():
        resources = {**kind["resources"], "object_store_memory": 10**8}
        kinds[name] = {"resources": resources, "node_config": {}, "max_workers": kind.get("max_workers", 0)}
    kinds[AUTOSCALER["head_node_type"]] = kinds.pop("head")
    simulated = {**AUTOSCALER, "available_node_types": kinds, "max_workers": config["max_workers"]}
    with network(tmp_path) as hosts:
        head = hosts.host("head")
        (head.home / "autoscaler.yaml").write_text(json.dumps(simulated | {"idle_timeout_minutes": 5}))
        with (head.home / ".bashrc").open("a") as file:
            file.write("export RAY_FAKE_CLUSTER=1 RAY_enable_autoscaler_v2=0 RAY_enable_worker_prestart=0\n")
        searches.start_head(head, 7, "--autoscaling-config=~/autoscaler.yaml")
        yield head


@pytest.mark.slow
def test_200_trials_on_cpus_start_the_cpu_worker_alone_and_reuse_their_actors(head):
    (head.probe / "hold").touch()
    search = head.start("python3 -c " + shlex.quote(f"{WORK}train([compact_size('cnn')] * 200, False){STARTED}"))
    search.until(lambda: len(head.records("started")) == 1 + 4, "a job in every place")
    time.sleep(5)  # the autoscaler looks every second
    (head.probe / "hold").unlink()
    assert search.finish().endswith("\n[0, 0]\n")
    started = head.records("started")
    assert len({each["job"] for each in started}) == 200
    assert len({each["node"] for each in started}) == 2
    assert len({each["pid"] for each in started}) == 1 + 4


@pytest.mark.slow
def test_a_mixed_round_starts_a_gpu_machine_only_for_its_network(head):
    gpus = head.python(f"{WORK}train([compact_size('cnn')] + [TfidfRecipe()] * 30, use_gpus=True){STARTED}")
    assert gpus in ([0, 1], [0, 0, 1])  # the CPU work may end before the CPU worker is up
    assert [each["share"] > 0 for each in head.records("started")].count(True) == 1


@pytest.mark.slow
def test_beside_a_busy_head_tasks_scoring_and_trials_start_the_cpu_worker_alone(head):
    steps = """
keep_head_busy()
ballots = Ballots.cast(np.random.default_rng(0).normal(size=(11, 50, 4)))
RayExecutor.score_subsets(ballots, np.zeros(50, int), np.zeros(50, int), np.arange(1, 2**11))
assert len(ray.nodes()) == 1
assert len(list(FanOut("Waiting", time.sleep, capacity()).run(range(40), lambda name: (0.5,)))) == 40
train([TfidfRecipe()] * 30, use_gpus=True)
"""
    assert head.python(WORK + steps + STARTED) == [0, 0]
    assert len(head.records("started")) == 30
