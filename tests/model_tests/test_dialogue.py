"""The dialogue's state, sent with a text."""

import json

import pytest

from ensemble_search import Classifier, search
from ensemble_search.cli.predict import predict_rows
from ensemble_search.data.dataset import ReadOptions
from ensemble_search.model.classifier import answer
from ensemble_search.model.dialogue import NO_STATE, DialogueState, dialogue_state
from tests import toy

INTENTS = (*toy.PHRASES, "yes, please", *(f"topic{letter}" for letter in "abcdefg"))


@pytest.fixture(scope="module")
def run(in_process, tmp_path_factory):
    folder = tmp_path_factory.mktemp("dialogue")
    search(toy.write_csv(folder / "rows.csv", toy.rows(INTENTS)), out=folder / "run", members="tfidf")
    return folder / "run"


@pytest.fixture(scope="module")
def model(run):
    return Classifier.load(run)


def ranked(prediction):
    return [each["intent"] for each in prediction["ranking"]]


def test_among_limits_the_ranking_and_shares_the_probability(model):
    (prediction,) = model.predict(["play a jazz album"], among=["alarm", "music"])
    assert (prediction["intent"], ranked(prediction)) == ("music", ["music", "alarm"])
    assert sum(each["confidence"] for each in prediction["ranking"]) == pytest.approx(1, abs=1e-5)


def test_a_text_that_fits_no_allowed_intent_is_rejected(model):
    assert model.predict(["play a jazz album"], among=["weather"])[0]["intent"] is None


def test_a_label_counts_only_if_among_allows_it(model):
    (allowed,), (barred,) = (model.predict(["Play  a SONG"], among=[intent]) for intent in ("music", "weather"))
    assert (allowed["intent"], allowed["source"]) == ("music", "label")
    assert (barred["intent"], "source" in barred) == (None, False)
    assert model.predict_proba(["Play  a SONG"]).max() == 1


def test_texts_with_different_states_share_a_batch(model):
    states = [dialogue_state(model.manifest, among=["weather", "greet"]), NO_STATE, DialogueState(whole_ranking=True)]
    texts = ["is it cold", "play a jazz album", "play a jazz album"]
    together = answer(model, ["", *texts], [NO_STATE, *states]).predictions[1:]
    assert together == [
        answer(model, [text], [state]).predictions[0] for text, state in zip(texts, states, strict=True)
    ]
    assert [len(ranked(each)) for each in together] == [2, 10, 12]


@pytest.mark.parametrize(
    ("state", "message"),
    [
        ({"among": ["musik"]}, "'musik'.*Did you mean 'music'"),
        ({"among": "music"}, "Give a list of intents"),
        ({"among": []}, "`among` is empty"),
        ({"among": [["music"]]}, "not one of the model's intents"),
        ({"now": "Friday"}, "ISO 8601"),
        ({"now": "9999-12-31"}, "year 9999"),
        ({"expect": "city"}, "finds no entities"),
    ],
)
def test_a_state_that_the_model_cannot_use_is_refused(model, state, message):
    with pytest.raises(ValueError, match=message):
        model.predict([], **state)


def test_the_command_takes_an_intent_whose_name_has_a_comma(run, tmp_path, capsys):
    (tmp_path / "texts.txt").write_text("play a jazz album\n")
    predict_rows(str(run), tmp_path / "texts.txt", ReadOptions(), None, among="yes, please, music")
    assert ranked(json.loads(capsys.readouterr().out)) == ["music", "yes, please"]
