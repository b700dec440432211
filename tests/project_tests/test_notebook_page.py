"""The examples of the page on notebooks run, one after another."""

import re
from functools import partial
from pathlib import Path

import pytest

import ensemble_search
from tests import toy

PAGE = Path(__file__).parents[2] / "docs/how-to/notebook.md"


@pytest.mark.slow
def test_its_examples_run_and_ray_data_needs_no_folder(local_ray, tmp_path, monkeypatch):
    import ray.data

    monkeypatch.setenv("RAY_DATA_USAGE_DISABLED", "1")  # or it keeps asking a Prometheus on localhost
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(ensemble_search, "search", partial(ensemble_search.search, members="tfidf"))  # no download
    toy.write_csv("train.csv", toy.rows())
    blocks, cell = re.findall(r"```python\n(.*?)```", PAGE.read_text("utf-8"), re.S), {"__name__": "__main__"}
    assert len(blocks) == 3
    exec("\n".join(blocks), cell)
    assert cell["probabilities"].idxmax(axis=1).tolist() == cell["data"]["label"].tolist()
    Path("runs").rename("gone")
    rows = ray.data.from_items([{"text": "will it rain"}, {"text": " "}], override_num_blocks=1)
    assert [row["intent"] for row in cell["label"](rows).take_all()] == ["weather", ""]
