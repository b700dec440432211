import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest

from ensemble_search import Classifier
from ensemble_search.errors import UserError
from ensemble_search.model.agreement import SavedMember
from ensemble_search.model.export import write_model
from ensemble_search.model.folder import verify
from ensemble_search.model.manifest import ModelInfo
from ensemble_search.storage import stored
from ensemble_search.storage.files import restore
from tests import toy


@pytest.fixture
def model(tiny_model, tmp_path):
    return Path(shutil.copytree(tiny_model, tmp_path / "moved model"))


def edit_manifest(model, change):
    manifest = json.loads((model / "manifest.json").read_bytes())
    change(manifest)
    (model / "manifest.json").write_text(json.dumps(manifest))


def test_a_prediction(model):
    (prediction,) = Classifier.load(model).predict(["will it rain today"])
    assert list(prediction) == ["text", "intent", "confidence", "ranking"]
    assert prediction["ranking"][0] == {"intent": "weather", "confidence": prediction["confidence"]}
    confidences = [each["confidence"] for each in prediction["ranking"]]
    assert confidences == sorted(confidences, reverse=True)
    assert sum(confidences) == pytest.approx(1, abs=1e-4)


def test_any_texts_get_as_many_answers_in_order(model):
    classifier = Classifier.load(model)
    texts = ["play a song", "", "\ud800", " \t\u3000", "hi friend", "\x00", "rain " * 9000, "👋"] * 300
    predictions = classifier.predict(iter(texts))
    assert [each["text"] for each in predictions] == texts
    assert all(0 <= each["confidence"] <= 1 for each in predictions)
    assert predictions[1] == {"text": "", "intent": None, "confidence": 0.0, "ranking": []}
    assert predictions[3]["ranking"] == []
    assert predictions[-8:] == predictions[:8] == [classifier.predict([text])[0] for text in texts[:8]]
    assert classifier.predict([]) == []


def test_a_rejection_keeps_its_best_guess(tmp_path):
    known, strange = Classifier.load(toy.build_model(tmp_path / "m", reject=True)).predict(["play a song", "zzz qqq"])
    assert known["intent"] == "music"
    assert strange["intent"] is None
    assert len(strange["ranking"]) == 3


@pytest.mark.parametrize(
    ("texts", "message"), [("hello", "not one str"), (None, "not one NoneType"), (["a", 1], "item 1 is int")]
)
def test_predict_takes_only_a_list_of_strings(model, texts, message):
    with pytest.raises(TypeError, match=message):
        Classifier.load(model).predict(texts)


def test_loading_needs_neither_ray_nor_torch(model):
    script = (
        "import sys; from ensemble_search import Classifier; Classifier.load(sys.argv[1]).predict(['hi']);"
        "print(sorted({'ray', 'torch', 'huggingface_hub'} & set(sys.modules)))"
    )
    assert subprocess.check_output([sys.executable, "-c", script, model], text=True) == "[]\n"


def weights(model):
    return next((model / "members").rglob("*.safetensors"))


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda model: weights(model).write_bytes(weights(model).read_bytes()[:-9]), "does not match its hash"),
        (lambda model: weights(model).unlink(), "safetensors is missing"),
        (lambda model: (model / "manifest.json").unlink(), "has no manifest.json"),
        (lambda model: (model / "manifest.json").write_text('{"format": 1, "int'), "cannot be read as JSON"),
        (lambda model: (model / "manifest.json").write_text("[]"), "no format version"),
        (lambda model: edit_manifest(model, lambda m: m.update(format=99)), "format version 99.*Upgrade"),
        (lambda model: edit_manifest(model, lambda m: m.pop("policy")), "policy: Field required"),
        (lambda model: edit_manifest(model, lambda m: m["intents"].reverse()), "changed after it was written"),
        (lambda model: edit_manifest(model, lambda m: m["files"].update({"../x": ""})), "outside its folder: '../x'"),
        (lambda model: edit_manifest(model, lambda m: m["members"]["tfidf"].update(folder="/etc")), "outside its"),
        (shutil.rmtree, "does not exist"),
    ],
)
def test_a_damaged_model_is_refused(model, damage, message):
    damage(model)
    with pytest.raises(UserError, match=message):
        Classifier.load(model)


def test_a_member_whose_files_are_not_listed_is_refused(model):
    (model / "manifest.json").write_bytes(stored.dump(verify(model).model_copy(update={"files": {}})))
    with pytest.raises(UserError, match="lists no file in members/tfidf"):
        Classifier.load(model)


def test_a_model_that_answers_differently_when_reloaded_never_replaces_the_old_one(model, tiny_model):
    manifest = verify(model)
    wrong = np.array([[9, 0, 0]], dtype=np.float32)
    member = SavedMember(manifest.members["tfidf"].recipe, tiny_model / "members/tfidf", ["will it rain"], wrong)
    with pytest.raises(UserError, match="tfidf answers differently here"):
        write_model(model, ModelInfo(intents=("a", "b", "c"), language="en"), manifest.policy, {"tfidf": member}, {})
    assert verify(model) == manifest
    assert [path.name for path in model.parent.iterdir()] == [model.name]


def test_a_model_is_recovered_from_a_kill_between_the_two_renames(model):
    model.rename(model.with_name(f".{model.name}.ensemble-search.old"))
    restore(model)
    assert verify(model).intents == ("greet", "music", "weather")


def test_a_model_under_version_control_is_never_overwritten(model):
    (model / ".DS_Store").touch()
    toy.build_model(model)
    (model / ".git").mkdir()
    with pytest.raises(UserError, match=r"would be lost: \.git"):
        toy.build_model(model)
    assert (model / ".git").is_dir()


def test_a_folder_of_other_things_is_never_overwritten(tmp_path):
    (tmp_path / "README.md").write_text("mine")
    with pytest.raises(UserError, match="is not a model, and would be lost"):
        toy.build_model(tmp_path)
    assert (tmp_path / "README.md").read_text() == "mine"


def test_a_model_of_links_loads_and_its_hashes_still_count(model, tmp_path):
    linked = shutil.copytree(model, tmp_path / "linked", copy_function=os.symlink)
    assert weights(linked).is_symlink()
    assert Classifier.load(linked).predict(["hi friend"]) == Classifier.load(model).predict(["hi friend"])
    weights(model).write_bytes(b"other")
    with pytest.raises(UserError, match="does not match its hash"):
        Classifier.load(linked)


@pytest.mark.parametrize(
    "files",
    [
        ["README.md", "members/team.csv"],
        ["README.md", "manifest.json", "members/anna/profile.json"],
        ["members/anna/profile.json", "encoders/0/config.json"],
    ],
)
def test_a_folder_that_only_looks_like_a_model_is_never_overwritten(tmp_path, files):
    for name in files:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text('{"format": 1}')
    with pytest.raises(UserError, match="would be lost"):
        toy.build_model(tmp_path)
    assert [(tmp_path / name).read_text() for name in files] == ['{"format": 1}'] * len(files)


@pytest.mark.parametrize("manifest", ["whole", "damaged"])
def test_a_model_is_replaced_unless_a_file_of_the_users_is_in_it(model, manifest):
    backup = shutil.copytree(model, model.with_name(f".{model.name}.old"))
    if manifest == "damaged":
        (model / "manifest.json").write_text("{")
    (model / "members/tfidf/notes.txt").touch()
    with pytest.raises(UserError, match=r"would be lost: members/tfidf/notes\.txt"):
        toy.build_model(model)
    (model / "members/tfidf/notes.txt").unlink()
    assert verify(toy.build_model(model, ("alarm", "music"))).intents == ("alarm", "music")
    assert verify(backup).intents == ("greet", "music", "weather")


class Frame:
    """As a pandas frame does, it yields the names of its columns."""

    columns = ("text",)

    def __iter__(self):
        return iter(self.columns)


@pytest.mark.parametrize("table", [Frame(), pa.table({"text": ["hi"]}), pa.record_batch({"text": ["hi"]})])
def test_predict_refuses_a_table(model, table):
    with pytest.raises(TypeError, match=r"not a table.*Give it one column"):
        Classifier.load(model).predict(table)


def test_a_text_is_cleaned_as_the_readers_clean_it_and_returned_as_it_was_sent(model):
    texts = ["hi café", "\ufeffhi cafe\u0301\u200b", "\ufeff\u200b"]
    plain, dirty, blank = Classifier.load(model).predict(texts)
    assert dirty == {**plain, "text": texts[1]}
    assert blank == {"text": texts[2], "intent": None, "confidence": 0.0, "ranking": []}


def test_a_model_card_that_the_user_rewrote_is_never_overwritten(model):
    (model / "README.md").write_text("My notes")
    with pytest.raises(UserError, match=r"would be lost: README\.md\. Move that away"):
        toy.build_model(model)


def test_a_prediction_tells_its_familiarity_if_the_model_can(tmp_path):
    classifier = Classifier.load(toy.build_model(tmp_path / "model", familiarity=True))
    usual, strange, blank = classifier.predict(["will it rain", "zzz qqq", " "])
    assert list(usual) == ["text", "intent", "confidence", "ranking", "familiarity"]
    assert 1 >= usual["familiarity"] > strange["familiarity"] == blank["familiarity"] == 0
    assert strange["intent"] is not None


def test_a_model_knows_its_training_texts_without_holding_them(model):
    asked = ["Will it rain", "will it rain tomorrow"]
    manifest = Classifier.load(model).manifest
    assert manifest.trained.has(asked).tolist() == [True, False]
    assert "will it rain" not in manifest.model_dump_json()
    assert type(manifest.trained)().has(asked).tolist() == [False, False]
