"""The ensembling paper's search, on a real Ray."""

import json
import random
import shutil

import numpy as np
import pyarrow as pa
import pytest
from pyarrow import parquet

from ensemble_search import Classifier, search
from ensemble_search.errors import UserError
from ensemble_search.model.classifier import decide
from ensemble_search.reselect import select
from ensemble_search.run.folder import Run
from ensemble_search.run.shipping import sample_texts
from ensemble_search.selection.held_out import load_pool
from ensemble_search.storage.arrow import load_logits
from tests import toy
from tests.search_tests.runs import model_id, noisy_rows, report, trained_now, used_ray

pytestmark = pytest.mark.usefixtures("local_ray")

TRAIN = [*noisy_rows(300), ("an intent of one row", "rare")]
TEST = [*noisy_rows(80, seed=1), ("never seen", "unseen")]


@pytest.fixture(scope="module")
def flags(tmp_path_factory, tiny_config):
    data = tmp_path_factory.mktemp("data")
    toy.write_csv(data / "train.csv", TRAIN)
    toy.write_csv(data / "test.csv", TEST)
    return {"data": data, "preset": "compact", "config": tiny_config()}


@pytest.fixture(scope="module")
def finished(local_ray, flags, tmp_path_factory):
    run = tmp_path_factory.mktemp("runs") / "with spaces"
    search(out=run, **flags)
    return run


@pytest.fixture
def copy(finished, tmp_path):
    return shutil.copytree(finished, tmp_path / "run")


def test_36_trainings_and_4083_ensembles(finished):
    assert used_ray(finished)
    assert len(trained_now(finished)) == len(list(finished.glob("jobs/*/logits.arrow")))
    assert sum("on all rows" not in name for name in trained_now(finished)) == 36
    ensembles = parquet.read_table(finished / "ensembles.parquet").to_pylist()
    assert len({frozenset(each["members"]) for each in ensembles}) == len(ensembles) == 4083
    assert all(each["size"] == len(each["members"]) >= 2 for each in ensembles)
    kinds = {path.suffix for path in finished.rglob("[!.]*") if path.is_file()}
    assert kinds == {".json", ".arrow", ".parquet", ".safetensors", ".html", ".csv", ".md", ".sqlite"}


def test_the_winner_and_the_best_single_member_alone_are_refitted_on_every_row(finished):
    found = report(finished)
    rows = {job["name"]: job["rows"] for job in found["jobs"]}
    refitted = {*found["winner"]["members"], *found["verdict"]["best_single"]["names"]}
    assert {name for name in rows if rows[name] == len(TRAIN)} == {f"{name} on all rows" for name in refitted}
    assert found["data"]["trained_rows"] == len(TRAIN)
    assert max(rows[name] for name in refitted) < len(TRAIN) - found["select"]["rows"]


def test_the_model_answers_as_the_search_scored(finished):
    run, classifier = Run(finished), Classifier.load(finished)
    stored = run.record().finished
    intents = stored.subject.intents
    shipped = [each.model_copy(update={"folds": (each.shipped,)}) for each in stored.members]
    shipped = [each for each in shipped if each.entry.name in classifier.members]
    decision = load_pool(run, shipped, intents, stored.objective).decide(classifier.manifest.policy)
    served = decide(classifier, run.logits(shipped[0].shipped, intents).texts)
    assert (served.best == decision.best).all()
    np.testing.assert_allclose(served.confidence, decision.confidence, atol=1e-4)
    assert "rare" in intents

    guesses = decide(classifier, [text for text, _ in TEST]).best
    right = sum(intents[guess] == label for guess, (_, label) in zip(guesses, TEST, strict=True))
    assert report(finished)["headline"]["accuracy"] == pytest.approx(right / len(TEST))
    assert right / len(TEST) > 0.7
    assert any("unseen" in warning for warning in report(finished)["warnings"])


def test_the_test_file_cannot_change_the_model_and_finished_jobs_are_skipped(finished, copy, flags, tmp_path):
    labels = random.Random(0).sample([label for _, label in TEST], len(TEST))
    other = toy.write_csv(tmp_path / "t.csv", zip((text for text, _ in noisy_rows(81, seed=2)), labels, strict=True))
    shutil.rmtree(copy / "model")
    search(out=copy, test=other, **flags)
    assert report(copy)["headline"]["accuracy"] < 0.5
    assert trained_now(copy) == []
    assert model_id(copy) == model_id(finished)


@pytest.mark.slow
def test_damaged_jobs_are_redone_and_give_the_same_model(finished, copy, flags):
    first, second, third, *_ = sorted(copy.glob("jobs/*"))
    (first / "logits.arrow").write_bytes((first / "logits.arrow").read_bytes()[:-20])
    (second / "member/weights.safetensors").write_bytes((third / "member/weights.safetensors").read_bytes())
    (third / "done.json").unlink()
    with Run.locked(copy) as run, pytest.raises(UserError, match="missing or damaged"):
        select(run, None, None, copy / "selected")
    search(out=copy, **flags)
    assert len(trained_now(copy)) == 3
    assert sum("was damaged" in note for note in report(copy)["notes"]) == 2
    assert model_id(copy) == model_id(finished)


def test_other_data_in_the_same_run_does_not_mix_and_a_diverged_job_is_left_out(copy, tiny_config, tmp_path):
    chinese = [
        (f"{start}{rest}", intent)
        for intent, rests in {
            "查询天气": ["天气", "会下雨吗", "冷不冷"],
            "播放音乐": ["放首歌", "听音乐", "来点音乐"],
        }.items()
        for rest in rests
        for start in ("", "今天", "明天", "请问", "现在")
    ]
    config = tiny_config("seeds = 1", "[member.cnn.schedule]\nlearning_rate = 1e30\n[member.gru.schedule]\nepochs = 9")
    data = toy.write_csv(tmp_path / "chinese.csv", chinese)
    classifier = search(data, out=copy, preset="compact", members=["cnn", "gru"], config=config)
    assert classifier.predict(["后天天气"])[0]["intent"] == "查询天气"
    assert sorted(trained_now(copy)) == ["cnn-1", "gru-1", "gru-1 on all rows"]
    assert [member.entry.name for member in Run(copy).record().finished.members] == ["gru-1"]
    assert any("cnn-1 failed" in note and "diverged" in note for note in report(copy)["notes"])


def test_logits_of_other_intents_or_rows_are_refused(finished):
    path = next(finished.glob("jobs/*/logits.arrow"))
    metadata = pa.ipc.open_file(path).schema.metadata
    intents, fingerprint = json.loads(metadata[b"intents"]), metadata[b"fingerprint"].decode()
    with pytest.raises(UserError, match="other intents"):
        load_logits(path, intents[::-1], fingerprint)
    with pytest.raises(UserError, match="other rows"):
        load_logits(path, intents, "0")


def test_select_keeps_to_a_size_or_says_what_comes_closest(copy):
    members = [path.parent for path in copy.glob("jobs/*/member/weights.safetensors")]
    smallest = min(sum(file.stat().st_size for file in member.iterdir()) for member in members) / 1e6
    limit = smallest * 1.9 + len(Classifier.load(copy).manifest.pinned.model_dump_json()) / 1e6
    with Run.locked(copy) as run:
        select(run, None, None, copy / "same")
        chosen = select(run, None, limit, copy / "small")
        with pytest.raises(UserError, match=r"No model of this run keeps to the limits. The closest is \w+-\d: "):
            select(run, None, smallest / 2, copy / "none")
        texts = sample_texts(run, run.record().finished)
    assert Classifier.load(copy / "same").predict(texts) == Classifier.load(copy).predict(texts)
    assert len(chosen.option.policy.members) == 1
    assert sum(path.stat().st_size for path in (copy / "small").rglob("*") if path.is_file()) <= limit * 1e6
    assert not (copy / "none").exists()
