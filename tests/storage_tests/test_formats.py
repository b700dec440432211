"""Every released format version still opens, whole. Its folder here is never rewritten."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from ensemble_search import Classifier
from ensemble_search.model.folder import verify
from ensemble_search.reselect import select
from ensemble_search.run import labels, messages, releases
from ensemble_search.run.folder import Run
from ensemble_search.storage.versions import FORMAT
from trainables.catalog import CATALOG, TAGGERS
from trainables.encoders.encoder import Encoders
from trainables.encoders.hub import DEFAULT_ENCODERS
from trainables.objective import ONE_INTENT

HERE = Path(__file__).parents[1] / "formats"
VERSIONS = sorted(path for path in HERE.iterdir() if path.name.isdigit())
MODELS = [file.parent / name for file in sorted(HERE.glob("*/expected.json")) for name in json.loads(file.read_bytes())]
# Encoders run in int8, and these files were written on another CPU.
TOLERANCE = 1e-2


def test_every_released_version_has_examples_and_the_last_has_every_family():
    """The version that is being written gets its examples when it is released."""
    assert {int(path.name) for path in VERSIONS} | {FORMAT} == set(range(1, FORMAT + 1))
    models = [verify(VERSIONS[-1] / name) for name in ("model", "tagged/model")]
    stored = {member.recipe.family for model in models for member in model.members.values()}
    assert stored == {build("compact", DEFAULT_ENCODERS["en"]).family for build in (CATALOG | TAGGERS).values()}


@pytest.mark.parametrize("model", MODELS, ids=lambda path: f"{path.parent.name}/{path.name}")
def test_a_stored_model_gives_its_expected_predictions(model):
    expected = json.loads((model.parent / "expected.json").read_bytes())[model.name]
    found = Classifier.load(model).predict([each["text"] for each in expected])
    for now, then in zip(found, expected, strict=True):
        assert (list(now), now["intent"], now.get("factors")) == (list(then), then["intent"], then.get("factors"))
        for key in "entities", "intents":
            assert now.get(key, []) == [pytest.approx(each, abs=3 * TOLERANCE) for each in then.get(key, [])]
        confidences = [{each["intent"]: each["confidence"] for each in one["ranking"]} for one in (now, then)]
        assert confidences[0] == pytest.approx(confidences[1], abs=TOLERANCE)


@pytest.mark.parametrize("version", VERSIONS, ids=lambda path: path.name)
def test_a_stored_run_opens_whole(version, tmp_path):
    with Run.locked(shutil.copytree(version / "run", tmp_path / "run")) as run:
        finished = run.record().finished
        encoders = Encoders(lambda name: run.encoder(finished.encoders[name]), exact=finished.subject.exact_encoders)
        for member in finished.members:
            stored = run.logits(member.shipped, finished.subject.intents)
            logits = member.recipe.load(run.member(member.shipped.key), encoders).logits(stored.texts)
            np.testing.assert_allclose(
                ONE_INTENT.probabilities(logits), ONE_INTENT.probabilities(stored.logits), atol=TOLERANCE
            )
        studies = list(run.folder.glob("trials/*"))
        assert [len(run.trials(study.name)) for study in studies] == [2] * len(finished.members)
        assert [run.vectors(chunk.name) is not None for chunk in run.folder.glob("vectors/*")] == [True]
        select(run, None, None, tmp_path / "selected")
    assert verify(tmp_path / "selected").policy.members == verify(version / "run" / "model").policy.members


@pytest.mark.parametrize("version", VERSIONS[1:], ids=lambda path: path.name)
def test_a_stored_run_with_taggers_works_with_select(version, tmp_path):
    with Run.locked(shutil.copytree(version / "tagged", tmp_path / "run")) as run:
        select(run, None, None, tmp_path / "selected")
    (prediction,) = Classifier.load(tmp_path / "selected").predict(["will it rain in Oslo today"])
    assert (prediction["intents"][0]["intent"], prediction["entities"][0]["value"]) == ("weather", "Oslo")


@pytest.mark.parametrize("version", VERSIONS[2:], ids=lambda path: path.name)
def test_a_stored_run_keeps_its_labels_its_release_and_its_log(version, tmp_path):
    run = shutil.copytree(version / "live", tmp_path / "run")
    ((label, _),) = labels.history(run).labels.values()
    assert (label.text, label.intents) == ("zzz qqq", ("music",))
    assert messages.count(run) == 1
    live = Classifier.load(releases.release_folder(run, releases.read_history(run).live.id))
    added, timed = live.predict(["zzz qqq", "play for ten minutes"])
    assert (added["intent"], added["source"]) == ("music", "label")
    assert [each["entity"] for each in timed["entities"]] == ["duration"]
