"""The script that checks a GPU, run on the CPU."""

import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch

from benchmarks import gpu_check
from tests.tiny_encoder import make_tiny_encoder
from trainables.catalog import CATALOG, TAGGERS
from trainables.objective import ONE_INTENT
from trainables.tfidf.recipe import TfidfRecipe

ONE_OF_EACH_FAMILY = ["gru", "textcnn", "leam", "l-mixed", "ciba", "tfidf", "small-kernel", "small-finetuned"]
ONE_OF_EACH_FAMILY += ["crf-tagger", "small-tagger", "small-joint", "slot-gated"]


def run(monkeypatch, *arguments):
    monkeypatch.setattr(sys, "argv", ["gpu_check", "--rows", "160", *arguments])
    monkeypatch.setattr(gpu_check, "limit_kernel_cache", lambda: None)  # it would reach later tests' processes
    gpu_check.main()


def passed(output):
    return [line.split()[1] for line in output.splitlines() if line.endswith("| ok |")]


def test_every_family_passes(monkeypatch, capsys):
    recipes = gpu_check.recipes()
    assert {recipes[name].family for name in ONE_OF_EACH_FAMILY} == {recipe.family for recipe in recipes.values()}
    run(monkeypatch, "--device", "cpu", "--members", *ONE_OF_EACH_FAMILY)
    assert passed(capsys.readouterr().out) == ONE_OF_EACH_FAMILY


def test_a_member_that_answers_otherwise_once_loaded_fails(monkeypatch, capsys):
    def load(*arguments, load=TfidfRecipe.load):
        member = load(*arguments)
        member.logits = lambda texts, logits=member.logits: logits(texts) / 4
        return member

    monkeypatch.setattr(TfidfRecipe, "load", load)
    with pytest.raises(SystemExit, match=r"^Failed: tfidf$"):
        run(monkeypatch, "--device", "cpu", "--members", "tfidf", "small-logistic")
    output = capsys.readouterr().out
    assert "FAILED to agree" in output
    assert passed(output) == ["small-logistic"]


def test_with_several_intents_a_family_that_takes_none_is_passed_over(monkeypatch, capsys):
    run(monkeypatch, "--device", "cpu", "--multi-label", "--members", "l-mixed", "tfidf")
    assert passed(capsys.readouterr().out) == ["tfidf"]


def test_a_file_is_judged_on_rows_that_were_not_trained_on(tmp_path):
    file = tmp_path / "train.csv"
    file.write_text("text,intent\n" + "".join(f"text {row},{'ab'[row % 2]}\n" for row in range(50)))
    encoder = make_tiny_encoder(tmp_path / "source")
    task, judged = gpu_check.real_task(file, str(encoder), ONE_INTENT, tmp_path / "encoder")
    parts = [judged, task.watch, task.train]
    assert [len(part.texts) for part in parts] == [10, 5, 35]
    labels = {text: label for part in parts for text, label in zip(part.texts, part.labels, strict=True)}
    assert labels == {f"text {row}": row % 2 for row in range(50)}


def test_a_member_that_learns_far_less_than_on_the_cpu_fails(monkeypatch, tmp_path, capsys):
    def fit(recipe, task, device, fit=gpu_check.fit):
        mislabelled = replace(task, train=replace(task.train, labels=np.roll(task.train.labels, 1)))
        return fit(recipe, task if device == "cpu" else mislabelled, device)

    monkeypatch.setattr(gpu_check, "fit", fit)
    task, rows = gpu_check.made_up_task(40, ONE_INTENT, tmp_path)
    assert not gpu_check.check("tfidf", gpu_check.recipes()["tfidf"], task, rows, "cuda", floor=0)
    assert "FAILED to learn" in capsys.readouterr().out


def test_the_cpu_does_not_stand_in_for_a_missing_gpu(monkeypatch, capsys):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    with pytest.raises(SystemExit, match="2"):
        run(monkeypatch)
    assert "finds no CUDA card" in capsys.readouterr().err


@pytest.mark.slow
def test_the_whole_script_passes_without_ray():
    code = "import sys; sys.modules['ray'] = None; from benchmarks.gpu_check import main; main()"
    command = [sys.executable, "-c", code, "--device", "cpu"]
    output = subprocess.check_output(command, cwd=Path(__file__).parents[2], text=True)
    assert passed(output) == [*CATALOG, *TAGGERS, *(f"{name}-paper" for name in gpu_check.AT_PAPER_SIZE)]
