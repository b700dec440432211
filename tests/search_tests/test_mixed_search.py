"""`fast` and `best`, with a tiny encoder."""

import random
import shutil
from types import SimpleNamespace

import numpy as np
import pytest

from ensemble_search import Classifier, search
from ensemble_search.errors import UserError
from ensemble_search.model.policy import Mean, Part, Stage
from ensemble_search.reselect import select
from ensemble_search.run import shipping
from ensemble_search.run.folder import Run
from tests import toy
from tests.search_tests.runs import model_id, noisy_rows, report, trained_now, used_ray

pytestmark = pytest.mark.usefixtures("in_process")


def gibberish(count, seed):
    rng = random.Random(seed)
    return [" ".join("".join(rng.choices("qxzvkw", k=5)) for _ in range(3)) for _ in range(count)]


@pytest.fixture(scope="module")
def flags(tmp_path_factory, tiny_config):
    data = tmp_path_factory.mktemp("data")
    toy.write_csv(data / "train.csv", [*noisy_rows(500), *((text, "oos") for text in gibberish(30, 0))])
    toy.write_csv(data / "validation.csv", [*noisy_rows(100, seed=1), ("only in validation", "late")])
    toy.write_csv(data / "test.csv", [*noisy_rows(200, seed=2), *((text, "oos") for text in gibberish(30, 1))])
    return {"data": data, "config": tiny_config(), "oos_label": "oos", "reject_rate": 0.1}


@pytest.fixture(scope="module")
def finished(in_process, flags, tmp_path_factory):
    run = tmp_path_factory.mktemp("runs") / "fast"
    search(out=run, **flags)
    return run


def test_fast_is_the_default_and_fits_each_member_in_folds_and_on_all_rows(finished):
    record = Run(finished).record()
    assert record.settings["preset"] == "fast"
    assert [member.entry.name for member in record.finished.members] == ["tfidf", "small-logistic", "small-kernel"]
    assert len(trained_now(finished)) == 3 * (5 + 1)
    assert max(job["rows"] for job in report(finished)["jobs"]) == 601
    assert "late" in record.finished.subject.intents
    assert len(list(finished.glob("encoders/*"))) == 1
    assert len(list(finished.glob("model/encoders/*"))) <= 1


def test_out_of_scope_rows_are_no_intent_and_are_rejected(finished):
    classifier = Classifier.load(finished)
    strange, usual = classifier.predict(gibberish(50, 2)), classifier.predict([t for t, _ in noisy_rows(400, seed=3)])
    assert "oos" not in {each["intent"] for each in strange[0]["ranking"]}
    assert sum(each["intent"] is None for each in strange) >= 45
    assert 0.03 < sum(each["intent"] is None for each in usual) / 400 < 0.17


def test_resuming_neither_embeds_nor_trains_and_gives_the_same_model(finished, flags, tmp_path, capsys):
    copy = shutil.copytree(finished, tmp_path / "run")
    search(out=copy, **{**flags, "data": flags["data"] / "train.csv"}, validation=flags["data"] / "validation.csv")
    assert "Embedding" not in capsys.readouterr().err
    assert trained_now(copy) == []
    assert model_id(copy) == model_id(finished)
    assert report(copy)["headline"]["source"] != report(finished)["headline"]["source"]


def test_select_under_a_latency_limit(finished, tmp_path):
    with Run.locked(finished) as run:
        assert select(run, 60_000, None, tmp_path / "model").option.score > 0.8
        with pytest.raises(UserError, match="The closest is"):
            select(run, 1e-6, None, tmp_path / "model")
    assert Classifier.load(tmp_path / "model").predict(["will it rain item3"])[0]["ranking"][0]["intent"] == "weather"


def test_latency_counts_the_stages_that_new_texts_reach_though_learned_ones_leave_early(finished, monkeypatch):
    loaded, clock = Classifier.load(finished), SimpleNamespace(now=0.0)
    monkeypatch.setattr(shipping, "time", SimpleNamespace(perf_counter=lambda: clock.now))

    def slow_logits(texts):
        clock.now += 0.01
        return loaded.members["tfidf"].logits(texts)

    stages = [Stage(rule=Mean(parts=(Part(member=name),))) for name in ("tfidf", "slow")]
    manifest = loaded.manifest.model_copy(update={"policy": loaded.manifest.policy.with_stages(*stages)})
    cascade = Classifier(manifest, {**loaded.members, "slow": SimpleNamespace(logits=slow_logits)}, loaded.encoders)
    texts = [text for text, _ in noisy_rows(20)]
    assert shipping.latency_ms(cascade, texts, exits=np.array([0, 0, 0, 0])) == 0
    assert shipping.latency_ms(cascade, texts, exits=np.array([0, 0, 0, 1])) == pytest.approx(2.5)


def test_the_report_plots_the_ensemble_as_its_members_joined(finished):
    steps = report(finished)["progress"]
    assert sorted(each["member"] for each in steps) == ["small-kernel", "small-logistic", "tfidf"]
    assert [each["seconds"] for each in steps] == sorted(each["seconds"] for each in steps)
    assert steps[-1]["score"] == pytest.approx(report(finished)["estimate"]["value"])
    assert "Seconds of search" in (finished / "report.html").read_text()


def test_tuning_keeps_its_trials_and_selects_on_rows_that_it_never_saw(flags, tiny_config, tmp_path):
    def tuned(trials):
        search(flags["data"] / "train.csv", out=tmp_path, members="tfidf", config=tiny_config(f"trials = {trials}"))
        return [name for name in trained_now(tmp_path) if "trial" in name]

    assert len(tuned(3)) == 1 + 3
    assert len(Run(tmp_path).record().finished.members[0].folds) == 2
    assert len(tuned(5)) == 2


@pytest.mark.slow
@pytest.mark.parametrize("address", [None, "local"])
def test_weak_trials_are_stopped_early(address, flags, tiny_config, tmp_path):
    config = tiny_config("seeds = 1\ntrials = 10", "[member.cnn.schedule]\nepochs = 10\npatience = 0")
    search(flags["data"] / "train.csv", out=tmp_path, preset="compact", members="cnn", config=config, address=address)
    assert used_ray(tmp_path) == bool(address)
    epochs = [job["epochs"] for job in report(tmp_path)["jobs"] if "trial" in job["name"]]
    assert len(epochs) == 11
    assert min(epochs) < max(epochs) == 10


@pytest.mark.slow
def test_a_time_limit_returns_what_there_is_and_a_larger_one_builds_on_it(flags, tiny_config, tmp_path):
    data = toy.write_csv(tmp_path / "t.csv", [(text, f"{label}_ask") for text, label in noisy_rows(120)])
    common = {"out": tmp_path / "run", "preset": "best", "config": tiny_config("seeds = 1\nfolds = 3")}
    common["members"] = ["tfidf", "small-kernel", "small-finetuned", "bigru", "ciba", "ciba-bert"]
    search(data, time_limit=0.01, **common)
    assert {name.split()[0] for name in trained_now(tmp_path / "run")} == {"tfidf"}
    assert any("time limit left out" in note and "bigru" in note for note in report(tmp_path / "run")["notes"])

    draft = tmp_path / "run" / "factors.csv"
    draft.write_text("the user's edits")
    classifier = search(data, time_limit=3000, **common)
    assert len(Run(tmp_path / "run").record().finished.members) == 6
    assert not any(name.startswith("tfidf") for name in trained_now(tmp_path / "run"))
    assert not any("left out" in note for note in report(tmp_path / "run")["notes"])
    assert "weather" in classifier.predict(["will it rain"])[0]["factors"].values()
    assert draft.read_text() == "the user's edits"

    search(data, time_limit=0.01, **common)
    assert len(Run(tmp_path / "run").record().finished.members) == 6, "a shorter limit drops nothing that is finished"


@pytest.mark.slow
def test_a_job_that_is_still_running_at_the_limit_is_dropped(flags, tiny_config, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr("ensemble_search.training.budget.TimeBudget.at_pace", lambda *_: 0.0)
    config = tiny_config("seeds = 1", "[member.cnn.schedule]\nepochs = 100_000_000\npatience = 0")
    search(
        flags["data"] / "train.csv", out=tmp_path, preset="compact", members="tfidf,cnn", config=config, time_limit=20
    )
    assert sorted(trained_now(tmp_path)) == ["tfidf", "tfidf on all rows"]
    assert any("time limit left out cnn." in note for note in report(tmp_path)["notes"])
    assert "Skipping" not in capsys.readouterr().err


def test_best_skips_ciba_where_intent_names_are_opaque(tiny_config, tmp_path):
    data = toy.write_csv(tmp_path / "t.csv", toy.rows(["17", "18"]))
    classifier = search(data, out=tmp_path / "run", preset="best", time_limit=0.01, config=tiny_config())
    assert any("Skipped ciba" in note for note in report(tmp_path / "run")["notes"])
    assert "factors" not in classifier.predict(["about 17"])[0]


def test_thirty_rows_of_awkward_labels(tiny_config, tmp_path, monkeypatch):
    labels = ["../x", "a/b/c", "why?", "007", "None", "<script>", "=SUM(A1)", "नमस्ते", "z", "b#a"]
    pairs = [
        (f"{word} {word * 2} {rest}", label) for label, word in zip(labels, "qwertyuiop", strict=True) for rest in "123"
    ]
    monkeypatch.chdir(tmp_path)
    classifier = search(toy.write_csv("few.csv", [*pairs, ("a single row", "one")]), config=tiny_config())
    assert [each["intent"] for each in classifier.predict(["q qq", "p pp", "a single row"])] == ["../x", "a#b", "one"]
    assert (tmp_path / "runs" / "few" / "report.html").is_file()


@pytest.mark.slow
def test_two_thousand_intents_of_ten_rows(tiny_config, tmp_path):
    pairs = [
        (f"{word} {ending} {row}", f"intent {n}")
        for n, word in enumerate(gibberish(2000, 0))
        for row, ending in enumerate([*toy.ENDINGS, "a", "b"])
    ]
    classifier = search(toy.write_csv(tmp_path / "t.csv", pairs), out=tmp_path / "run", config=tiny_config("folds = 3"))
    assert classifier.predict([pairs[-1][0]])[0]["intent"] == "intent 1999"
    assert (tmp_path / "run" / "report.html").stat().st_size < 5e6
