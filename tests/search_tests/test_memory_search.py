"""Whole searches on rows in memory, and on logs for L-Mixed."""

import html
from dataclasses import replace
from pathlib import Path

import pandas as pd

from ensemble_search import retrain, search
from ensemble_search.data.dataset import ReadOptions
from ensemble_search.data.sources import read_labelled
from ensemble_search.data.splits import Rows
from ensemble_search.run.jobs import Job, TrainingData
from ensemble_search.storage.files import content_key
from tests import toy
from tests.search_tests.runs import model_id, noisy_rows, report, trained_now
from trainables.catalog import CATALOG
from trainables.encoders.hub import DEFAULT_ENCODERS


def frame(pairs):
    return pd.DataFrame(pairs, columns=["text", "label"])


def test_frames_give_the_model_that_files_do_and_the_reports_next_search_runs(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    parts = {
        name: noisy_rows(60, seed) for seed, name in enumerate(["data", "test", "validation", "add", "unlabelled"])
    }
    files = {name: toy.write_csv(f"{name}.csv", pairs) for name, pairs in parts.items()}
    search(**files, members="tfidf", out="files")
    held = {name: frame(pairs) for name, pairs in parts.items()} | {"unlabelled": frame(parts["unlabelled"])["text"]}
    classifier = search(**held, members="tfidf")
    (run,) = Path("runs").iterdir()
    assert f"go to {run}." in capsys.readouterr().err
    assert classifier.manifest.id == model_id(run) == model_id(Path("files"))
    assert report(run)["test"] == report(Path("files"))["test"]

    page = html.unescape((run / "report.html").read_text("utf-8"))
    assert f"retrain {run} --add review.csv" in page
    toy.write_csv("review.csv", [(f"order a pizza{ending}", "pizza") for ending in toy.ENDINGS])
    assert "pizza" in retrain(run, add="review.csv").intents
    assert model_id(run) != classifier.manifest.id and (run / "previous").is_dir()


def test_logs_are_in_the_keys_of_l_mixed_alone(tmp_path):
    rows = Rows.in_folds(read_labelled(toy.write_csv(tmp_path / "a.csv", toy.rows()), ReadOptions()), None, 3, seed=0)

    def keys(name):
        recipe, data = CATALOG[name]("compact", DEFAULT_ENCODERS["en"]), TrainingData(rows, "en", None)
        job = Job(name=name, recipe=recipe, seed=1, held_out=(0,), keeps="logits")
        sources = {recipe.pretrained: ""}
        return {content_key(replace(data, logs=logs).inputs(job, sources)) for logs in [(), ("a",), ("b",)]}

    assert {name: len(keys(name)) for name in CATALOG} == dict.fromkeys(CATALOG, 1) | {"l-mixed": 3}


def test_l_mixed_is_given_the_logs(tmp_path):
    config = tmp_path / "config.toml"
    config.write_text("seeds = 1\n[member.l-mixed]\nhidden = 8\nschedule = {epochs = 1}")
    logs = [f"zork {text}" for text, _ in noisy_rows(20, seed=1)]
    classifier = search(
        frame(toy.rows()), preset="compact", members="l-mixed", unlabelled=logs, config=config, out=tmp_path / "run"
    )
    assert trained_now(tmp_path / "run")
    assert "zork" in classifier.members["l-mixed-1"].vocabulary.tokens
