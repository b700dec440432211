"""The large encoder teaches the small one on the logs, and `select` ships what has learned. The encoders are tiny."""

import json
import shutil
import time
from contextlib import nullcontext
from dataclasses import replace

import numpy as np
import pytest

from ensemble_search import search
from ensemble_search.execution.in_process import InProcessExecutor
from ensemble_search.model.folder import verify
from ensemble_search.reselect import select
from ensemble_search.run.folder import Run
from ensemble_search.selection.intents.choice import options
from ensemble_search.traffic.held_out import rows_of
from ensemble_search.traffic.promotion import promote
from ensemble_search.training.pretrained import Pretrained
from ensemble_search.training.runner import Runner
from ensemble_search.training.self_training import teaching
from ensemble_search.training.train import train
from tests import toy
from tests.plans import plan_of
from tests.search_tests.runs import model_id, noisy_rows, report, trained_now

pytestmark = pytest.mark.slow


@pytest.fixture
def flags(tmp_path, tiny_config, monkeypatch):
    monkeypatch.setattr(teaching, "_TOLERATED_LOSS", 1)  # a random encoder's neighbours are no help
    config = tiny_config("folds = 3\nseeds = 1\ntrials = 0")
    large = shutil.copytree(config.parent / "encoder", tmp_path / "large") / "config.json"
    large.write_text(json.dumps(json.loads(large.read_text()) | {"layer_norm_eps": 0.5}))
    config.write_text(config.read_text().replace('large = "encoder"', f"large = '{large.parent}'"))
    (tmp_path / "logs.txt").write_text("\n".join(text for text, _ in noisy_rows(150, seed=1)))
    return {
        "data": toy.write_csv(tmp_path / "train.csv", noisy_rows(60)),
        "unlabelled": tmp_path / "logs.txt",
        "preset": "best",
        "members": "tfidf,small-kernel,large-kernel,small-finetuned",
        "config": config,
    }


def trained(plan, folder):
    pretrained = Pretrained(plan, Run(folder))
    runner = Runner(plan, Run(folder), pretrained, InProcessExecutor(plan, pretrained.found), time.monotonic())
    return runner, {each.name: each for each in train(runner).candidates}


def test_the_student_is_refitted_and_can_go_live_alone(flags, tmp_path, monkeypatch):
    def without_ray(address, plan, run, pretrained):
        return nullcontext(InProcessExecutor(plan, pretrained.found))

    def only_the_student(*given):
        return [each for each in options(*given) if each.policy.members == ("small-distilled",)]

    monkeypatch.setattr("ensemble_search.pipeline.open_executor", without_ray)
    run = Run(tmp_path / "run")
    search(**flags, out=run.folder)
    shipped = {each.entry.name: run.job(each.shipped.key).log for each in run.record().finished.members}
    assert shipped["small-distilled"].name.endswith("on all rows, with the logs")
    assert any("`select --max-size-mb`" in note for note in report(run.folder)["notes"])

    first = model_id(run.folder)
    search(**flags, out=run.folder)
    assert (trained_now(run.folder), model_id(run.folder)) == ([], first)

    monkeypatch.setattr("ensemble_search.reselect.options", only_the_student)
    select(run, None, 1, run.model)
    manifest = verify(run.model)
    assert manifest.policy.rejects
    assert promote(run.folder).latest == manifest.id != first
    assert all(row.held_out for row in rows_of(run.folder, manifest))


def test_students_learn_the_large_encoders_guesses_which_their_own_fold_has_no_say_in(flags, tmp_path, monkeypatch):
    monkeypatch.setattr(teaching, "_MOST_DISTILLED", 30)
    plan = plan_of(**flags)
    rows = plan.data.rows
    wrong = replace(rows, labels=np.where(rows.folds == 0, (rows.labels + 1) % len(rows.intents), rows.labels))
    runner, before = trained(plan, tmp_path / "run")
    _, after = trained(replace(plan, data=replace(plan.data, rows=wrong)), tmp_path / "run")

    job = plan.grid.guessing_job([before[name].recipe for name in ("tfidf", "large-kernel")], (0,))
    sure = runner.run.guessed(runner.tracker.key(job)).sure
    assert before["small-kernel"].folds[0].guesses == sure
    some = before["small-distilled"].folds[0].guesses
    assert len(some.rows) == 30
    assert set(zip(some.rows, some.intents, strict=True)) < set(zip(sure.rows, sure.intents, strict=True))
    for name in "tfidf", "small-kernel", "small-distilled":
        assert before[name].folds[0].guesses == after[name].folds[0].guesses
        assert before[name].folds[1].guesses != after[name].folds[1].guesses


def test_if_the_large_encoder_teaches_badly_the_first_teachers_stay(flags, tmp_path, monkeypatch):
    tolerated = iter([1, -1, 1])
    monkeypatch.setattr(teaching.SelfTraining, "_tolerated_loss", lambda self: next(tolerated))
    runner, found = trained(plan_of(**flags), tmp_path / "run")
    assert "small-distilled" not in found
    assert found["large-kernel"].refit.guesses == found["small-kernel"].refit.guesses is not None
    assert any(note.startswith("The large encoder's teaching was not used") for note in runner.notes)


def test_few_logs_for_each_row_are_not_worth_distilling(flags, tmp_path):
    flags["unlabelled"].write_text("\n".join(text for text, _ in noisy_rows(100, seed=1)))
    runner, found = trained(plan_of(**flags), tmp_path / "run")
    assert "small-distilled" not in found
    assert not any("large encoder" in note for note in runner.notes)


def test_rows_with_several_intents_are_distilled_too(flags, tmp_path):
    toy.write_csv(flags["data"], [(text, "#".join(intents)) for text, intents in toy.combined_rows(60)])
    flags["unlabelled"].write_text("\n".join(text for text, _ in toy.combined_rows(300, seed=1)))
    runner, found = trained(plan_of(**flags, multi_label=True), tmp_path / "run")
    assert runner.standings.is_refitted(found["small-distilled"])
    assert found["small-distilled"].refit.guesses.rows
