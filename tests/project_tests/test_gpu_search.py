"""The command that proves a GPU, run on a CPU at a tiny size."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from tests import toy

COMMAND = [sys.executable, "-m", "benchmarks.gpu_search", "--device", "cpu"]
ROOT = Path(__file__).parents[2]


@pytest.mark.slow
def test_it_times_the_search_the_server_and_the_epochs(tmp_path, tiny_config):
    data, out = toy.write_csv(tmp_path / "train.csv", toy.rows()), tmp_path / "out"
    flags = ["--data", data, "--out", out, "--config", tiny_config("seeds = 1"), "--seconds", "0.5"]
    printed = subprocess.check_output([*COMMAND, *flags], cwd=ROOT, text=True)

    figures = json.loads((out / "figures.json").read_text())
    assert [line.partition(": ")[0] for line in printed.splitlines()] == list(figures)
    stages = list(figures.values())[: list(figures).index("the whole search")]
    assert len(stages) == 5
    assert abs(sum(stage["seconds"] for stage in stages) - figures["the whole search"]["seconds"]) < 1
    assert figures["the whole search"]["ensembles"] == 4083
    assert figures["the server"]["same_intent_as_a_cpu_percent"] == 100
    assert figures["an epoch of all 12 networks"]["times_as_fast"] > 0

    again = subprocess.run([*COMMAND, *flags], cwd=ROOT, capture_output=True, text=True)
    assert again.returncode == 1
    assert "cannot be timed" in again.stderr
