"""What a run remembers from one search to the next, on model-written rows."""

import csv
import json
import shutil
import stat
import time
from pathlib import Path

import pytest

from ensemble_search import Classifier, retrain, search
from ensemble_search.data.dataset import Description, ReadOptions
from ensemble_search.data.labels import OUT_OF_SCOPE_LABEL
from ensemble_search.data.sources import load_splits
from ensemble_search.errors import UserError
from ensemble_search.planning.remembered import add_file, current_rows
from ensemble_search.run import labels, messages
from ensemble_search.run.labels import Label
from ensemble_search.storage.store import Store
from tests import toy
from tests.cli_tests.test_cli import call
from tests.search_tests.runs import model_id, report, trained_now

pytestmark = pytest.mark.usefixtures("in_process")
RUN = Path("run")
FLAGS = {"members": "tfidf", "config": "quick.toml", "out": RUN, "seed": 3}


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    (tmp_path / "project").mkdir()
    monkeypatch.chdir(tmp_path / "project")
    Path("quick.toml").write_text("folds = 3")
    toy.write_csv("train.csv", toy.rows())
    toy.write_csv("week.csv", toy.rows(["refund"]))


def intents(run=RUN):
    return set(Classifier.load(run).manifest.intents)


def test_added_rows_are_kept_once_for_the_same_data_until_they_are_forgotten(capsys):
    search("train.csv", add="week.csv", **FLAGS)
    first = model_id(RUN)
    assert stat.S_IMODE((RUN / "run.sqlite").stat().st_mode) == 0o600
    shutil.copy("week.csv", "copy.csv")
    search("./train.csv", add="copy.csv", **FLAGS)
    assert (model_id(RUN), trained_now(RUN), len(labels.batches(RUN))) == (first, [], 1)

    toy.write_csv("train.csv", toy.rows()[1:])
    assert "refund" in search("train.csv", **FLAGS).manifest.intents
    assert "refund" not in search(toy.write_csv("other.csv", toy.rows()), **FLAGS).manifest.intents
    assert "another DATA" in capsys.readouterr().err

    assert call(capsys, "forget", RUN, "week.csv")[0] == 0
    assert "refund" not in search("train.csv", add="week.csv", **FLAGS).manifest.intents
    assert "which was forgotten" in capsys.readouterr().err
    assert call(capsys, "forget", RUN, "1", "--undo")[0] == 0
    assert "refund" in current_rows(RUN).train.intents
    status, _, err = call(capsys, "forget", RUN, "7")
    assert status == 2 and "1 (week.csv)" in err


def test_retrain_works_from_anywhere_once_the_project_has_moved_and_once_its_files_have_gone(
    tmp_path, monkeypatch, capsys
):
    test = toy.write_csv("test.csv", toy.rows(endings=[" mate"]))
    search("train.csv", test=test, metric="macro-f1", **FLAGS)
    before = report(RUN)["settings"]
    monkeypatch.chdir(tmp_path)
    Path("project").rename("moved")
    toy.write_csv("moved/train.csv", [*toy.rows(), ("one more song", "music")])
    run = Path("moved/run")
    assert call(capsys, "retrain", run, "--add", "moved/week.csv")[0] == 0
    assert "refund" in intents(run) and "one more song" in current_rows(run).train.texts

    kept = model_id(run)
    for name in ("train.csv", "test.csv", "week.csv", "quick.toml"):
        Path("moved", name).unlink()
    status, _, err = call(capsys, "retrain", run)
    assert (status, model_id(run), trained_now(run)) == (0, kept, []) and "train.csv has gone" in err
    assert len(current_rows(run).test) == len(toy.rows(endings=[" mate"]))
    assert {name: report(run)["settings"][name] for name in before} == before


def test_rows_in_memory_outlast_several_retrainings():
    test = [{"text": text, "label": label} for text, label in toy.rows(endings=[" mate"])]
    search("train.csv", test=test, **FLAGS)
    retrain(RUN, add=[{"text": text, "label": label} for text, label in toy.rows(["refund"])])
    assert "refund" in retrain(RUN).manifest.intents and len(current_rows(RUN).test) == len(test)
    with pytest.raises(UserError, match="keeps the run's seed"):
        retrain(RUN, seed=1)


def test_relabelling_reaches_test_rows_and_later_files_and_can_be_taken_back(capsys):
    search("train.csv", test=toy.write_csv("test.csv", toy.rows(endings=[" mate"])), add="week.csv", **FLAGS)
    files = Path("train.csv").read_bytes()
    assert "renamed as 'songs'" in call(capsys, "relabel", RUN, "music", "songs")[1]
    assert "is out of scope" in call(capsys, "relabel", RUN, "refund", OUT_OF_SCOPE_LABEL)[1]
    model = retrain(RUN, add=toy.write_csv("later.csv", [("some jazz", "music")]))
    rows = current_rows(RUN)
    assert set(model.manifest.intents) == set(rows.test.intents) == {"greet", "weather", "songs"}
    assert (rows.train.labels[-1], Path("train.csv").read_bytes()) == ("songs", files)
    assert model.predict([toy.rows(["refund"])[0][0]])[0]["intent"] is None

    for old, new, message in [("music", "x", "relabelled as 'songs'"), ("greet", "music", "Choose another")]:
        status, _, err = call(capsys, "relabel", RUN, old, new)
        assert status == 2 and message in err
    assert "merged into" in call(capsys, "relabel", RUN, "songs", "greet")[1]
    assert labels.history(RUN).renames == {"music": "greet", "songs": "greet", "refund": OUT_OF_SCOPE_LABEL}
    call(capsys, "forget", RUN, "songs to greet")
    assert "songs" in current_rows(RUN).train.intents


def test_an_empty_run_trains_on_what_it_was_given():
    labels.add(RUN, [Label("yo", ("greet",), "written"), Description("greet", "Says hello")], "sitting")
    add_file(RUN, Path("train.csv"))
    assert current_rows(RUN).train.descriptions == {"greet": "Says hello"}


def test_an_earlier_releases_run_is_told_what_to_do(capsys):
    shutil.copytree(next(Path(toy.__file__).parent.glob("formats/2/**/run.json")).parent, RUN)
    for command in (["retrain", RUN], ["relabel", RUN, "a", "b"]):
        status, _, err = call(capsys, *command)
        assert status == 2 and "run DATA --out run" in err
    assert "is not a run" in call(capsys, "retrain", "nowhere")[2] and not Path("nowhere").exists()


@pytest.mark.parametrize("is_far", [False, True])
def test_a_run_at_a_uri_remembers(is_far, monkeypatch, tmp_path):
    monkeypatch.setattr("pooch.os_cache", lambda name: tmp_path / "cache")
    if is_far:  # as in a bucket, the database is then reached only by copying it
        monkeypatch.setattr(Store, "local_folder", property(lambda _: None, lambda *_: None), raising=False)
    flags = FLAGS | {"out": RUN.absolute().as_uri()}
    search("train.csv", add="week.csv", **flags)
    assert "refund" in search("train.csv", **flags).manifest.intents
    assert [each.name for each in labels.batches(RUN)] == ["week.csv"]
    with pytest.raises(UserError, match="needs a local run"):
        retrain(flags["out"])


def test_calibrating_in_place_keeps_the_rows_as_a_random_sample(capsys):
    search("train.csv", **FLAGS)
    rows = toy.rows(endings=[" mate", " pal", " then"]) + [(text, "oos") for text, _ in toy.rows(["refund"])]
    toy.write_csv("traffic.csv", rows)
    for out, batches in (("elsewhere", 0), (RUN, 1), (RUN, 1)):
        assert call(capsys, "calibrate", RUN, "traffic.csv", "--oos-label", "oos", "--out", out)[0] == 0
        assert len(labels.batches(RUN)) == batches
    assert retrain(RUN).predict([rows[-1][0]])[0]["intent"] is None
    assert current_rows(RUN).train.picks.count("random") == len(rows) and "oos" not in intents()


def log(texts, age=0.0, intent="greet", source=None):
    messages.append(RUN, [messages.Message(time.time() - age, "id", text, intent, 0.9, source) for text in texts])


def test_review_draws_from_the_log_and_its_file_brings_the_picks_back(capsys):
    search("train.csv", **FLAGS)
    assert "holds no logged messages" in call(capsys, "review", RUN, "--out", "a.csv")[2]
    truth = dict(toy.rows(endings=[f" {number}" for number in range(8)])) | {"hi hi": "greet"}
    log([*truth, *["hi hi", "Hi  hi"] * 500, toy.rows()[0][0]])
    log(["by the llm"], source="fallback")
    status, out, _ = call(capsys, "review", RUN, "--out", "a.csv", "--count", "30", "--json")
    picks = {row["text"].lower().replace("  ", " "): row["pick"] for row in json.loads(out)["rows"]}
    assert (status, len(picks), json.loads(out)["labelled"], picks["hi hi"]) == (0, 30, 1, "random")
    assert [list(picks.values())[:end].count("random") for end in (9, 30)] == [3, 10]

    with Path("a.csv").open(encoding="utf-8-sig") as file:
        rows = [row | {"label": truth.get(row["text"], "greet")} for row in csv.DictReader(file)]
    with Path("a.csv").open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([rows[0], *(row.values() for row in rows)])
    retrain(RUN, add="a.csv")
    train = current_rows(RUN).train
    assert picks.items() <= {
        (text.lower().replace("  ", " "), pick) for text, pick in zip(train.texts, train.picks, strict=True)
    }
    (week,) = messages.weeks(RUN)
    greetings = sum(truth.get(text, "greet") == "greet" for text, pick in picks.items() if pick == "random")
    assert (week.labels, week.judged, week.served_rightly) == (30, 10, greetings / 10)
    assert week.handed_on == 1 / week.messages
    assert f"Handed on to the fallback, by week: 0.1% from {week.week}." in report(RUN)["notes"]

    again = json.loads(call(capsys, "review", RUN / "model", "--out", "b.csv", "--json")[1])
    assert {row["text"] for row in again["rows"]} == {*truth, "by the llm"} - set(picks)


def test_review_begins_with_an_intent_that_has_no_example_and_names_a_foreign_language(capsys):
    search("train.csv", add="week.csv", **FLAGS)
    labels.forget(RUN, 1)
    labels.add(RUN, [Description("refund", "Wants money back")], "sitting")
    log(text for text, _ in toy.rows(["greet", "refund"], endings=[" mate", " pal"]))
    log([f"Je voudrais savoir pourquoi ma carte ne fonctionne plus depuis {days} jours" for days in range(20)])
    found = json.loads(call(capsys, "review", RUN, "--out", "a.csv", "--count", "3", "--json")[1])
    assert found["rows"][0]["suggested"] == "refund" and "--language en,fr" in found["warnings"][0]


def test_convert_writes_a_runs_rows_with_how_each_was_picked(capsys):
    call(capsys, "convert", "train.csv", "--out", "train.jsonl")
    search("train.jsonl", add="week.csv", **FLAGS)
    labels.add(RUN, [Label("by the llm", ("music",), "llm")], "llm")
    call(capsys, "relabel", RUN, "music", "songs")
    assert "never overwrites" in call(capsys, "convert", RUN, "--out", "train.jsonl")[2]
    assert call(capsys, "convert", RUN, "--out", "all.jsonl")[0] == 0
    written, rows = load_splits("all.jsonl", None, None, ReadOptions()).train, current_rows(RUN).train
    assert (written.texts, written.labels, written.picks) == (rows.texts, rows.labels, rows.picks)
    assert (written.labels[-1], written.picks[-1]) == ("songs", "llm")


def test_retrain_goes_on_once_the_only_out_of_scope_rows_are_forgotten():
    search("train.csv", add="week.csv", oos_label="refund", **FLAGS)
    labels.forget(RUN, 1)
    assert retrain(RUN).predict(["play a song"])[0]["intent"] == "music"


def test_retrain_finds_an_encoder_that_the_config_names_by_a_relative_path(tiny_config, monkeypatch):
    config = tiny_config("folds = 3")
    shutil.copytree(config.parent / "encoder", "encoder")
    shutil.copy(config, "quick.toml")
    search("train.csv", **FLAGS | {"members": "small-kernel"})
    Path("quick.toml").unlink()
    monkeypatch.chdir("..")
    assert "refund" in retrain("project/run", add="project/week.csv").manifest.intents


def test_no_copy_of_a_logged_text_outlasts_the_retention(tiny_config):
    search("train.csv", **FLAGS | {"config": tiny_config("folds = 3"), "members": "small-kernel"})
    log(["my secret is xyzzy"], age=3600, source="fallback")
    log(["a later one"])
    retrain(RUN)

    def copies():
        return {path.relative_to(RUN).parts[0] for path in RUN.rglob("*.*") if b"is xyzzy" in path.read_bytes()}

    assert {"run.sqlite", "vectors"} <= copies()
    messages.set_retention(RUN, messages.Retention(days=0.01))
    assert (copies(), messages.count(RUN), messages.weeks(RUN)[-1].messages > 0) == (set(), 1, True)
    assert "my secret is xyzzy" not in current_rows(RUN).train.texts
    assert retrain(RUN).predict(["play a song"])[0]["intent"] == "music"
