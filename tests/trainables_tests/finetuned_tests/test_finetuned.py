import shutil
from dataclasses import replace

import numpy as np
import pytest
from safetensors.numpy import load_file

from tests.tiny_encoder import make_tiny_encoder
from trainables.encoders.encoder import Encoders
from trainables.finetuned import matching
from trainables.finetuned.recipe import FinetunedRecipe
from trainables.member import LabelledTexts, Task

TEXTS = ["hi", "hi there", "oh hi", "play jazz", "jazz now", "some jazz", "下雨吗", "今天下雨", "明天下雨吗"]
LABELS = np.arange(3).repeat(3)


@pytest.fixture
def source(tmp_path):
    return make_tiny_encoder(tmp_path / "source")


def fit(source, recipe, **changes):
    train, watch = LabelledTexts(TEXTS, LABELS), LabelledTexts([], LABELS[:0])
    task = Task(("greet", "music", "rain", "absent"), train, watch, "en", 0, Encoders(lambda name: source))
    return recipe.fit(replace(task, **changes))


@pytest.mark.parametrize("settings", [{"rank": 0}, {"matching": 0.5}])
def test_the_saved_member_holds_a_trained_encoder_of_its_own(settings, source, tmp_path):
    recipe, saved = FinetunedRecipe(encoder="e", **settings), tmp_path / "member"
    member = fit(source, recipe)
    saved.mkdir()
    member.save(saved)
    before, after = (load_file(folder / "model.safetensors") for folder in (source, saved))
    name = "encoder.layer.1.output.dense.weight"
    assert not np.array_equal(after[name], before[name].astype(np.float16))
    lowest = "encoder.layer.0.attention.self.value.weight"
    assert np.array_equal(after[lowest], before[lowest].astype(np.float16)) == bool(recipe.rank)

    shutil.rmtree(source)
    loaded = recipe.load(saved, Encoders({}.__getitem__))
    exact = recipe.load(saved, Encoders({}.__getitem__, exact=["e"]))
    shutil.rmtree(saved)
    assert np.array_equal(loaded.logits(TEXTS), member.logits(TEXTS))
    assert (loaded.logits(TEXTS).argmax(axis=1) == LABELS).all()
    assert 0 < np.abs(exact.logits(TEXTS) - loaded.logits(TEXTS)).max() < 0.1


@pytest.mark.parametrize(("rows_read", "expected"), [(1, 1), (18, 2), (1000, 4)])
def test_more_rows_get_fewer_epochs(rows_read, expected, source):
    epochs = []
    fit(source, FinetunedRecipe(encoder="e", rows_read=rows_read), on_epoch=lambda epoch, loss: epochs.append(epoch))
    assert epochs[-1] == expected


def test_a_refit_that_is_as_long_as_its_fold_has_a_schedule_of_that_length(source):
    cut, whole = (fit(source, FinetunedRecipe(encoder="e", rows_read=rows), epochs=4) for rows in (1, None))
    assert np.array_equal(cut.logits(TEXTS), whole.logits(TEXTS))


def test_words_are_matched_only_while_they_are_few(source, monkeypatch):
    plain, recipe = fit(source, FinetunedRecipe(encoder="e")), FinetunedRecipe(encoder="e", matching=0.99)
    matched = fit(source, recipe)
    assert matched.cost > plain.cost
    assert (matched.logits(TEXTS).argmax(axis=1) == LABELS).all()
    assert (matched.logits([]).shape, matched.logits([]).dtype) == ((0, 4), np.float32)
    np.testing.assert_allclose(matched.logits([""]), 0.01 * plain.logits([""]), atol=1e-6)
    np.testing.assert_allclose(matched.logits(TEXTS)[-1], matched.logits(TEXTS[-1:])[0], atol=1e-4)

    monkeypatch.setattr(matching, "_FEW_WORDS", 5)
    assert np.array_equal(fit(source, recipe).logits(TEXTS), plain.logits(TEXTS))
