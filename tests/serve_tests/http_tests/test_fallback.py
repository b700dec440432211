"""Which texts are handed on, what is asked, and what the LLM's answer changes."""

import pytest

from ensemble_search.data.labels import NO_INTENT_LABEL
from ensemble_search.model.dialogue import NO_STATE, DialogueState
from ensemble_search.model.folder import verify
from ensemble_search.model.policy import UNSURE_BELOW
from serve_app.http.fallback import SENT_CHARACTERS, is_unsure, overruled, question_about, rows_to_hand_on
from trainables.objective import SeveralIntents


@pytest.fixture
def manifest(tiny_model):
    return verify(tiny_model)


def predicted(intent="greet", confidence=0.3, **more):
    ranking = [{"intent": "greet", "confidence": confidence}, {"intent": "music", "confidence": 0.1}]
    return {"text": "hm", "intent": intent, "confidence": confidence, "ranking": ranking, **more}


@pytest.mark.parametrize(
    ("prediction", "unsure"),
    [
        (predicted(confidence=UNSURE_BELOW), False),
        (predicted(confidence=UNSURE_BELOW - 0.001), True),
        (predicted(None, 0.9), True),
        (predicted(source="label"), False),
        (predicted(None, source="label"), False),
        (predicted(None, 0.0, ranking=[]), False),
    ],
)
def test_rejected_and_unsure_texts_are_handed_on_but_never_labelled_or_blank_ones(prediction, unsure):
    assert is_unsure(prediction) == unsure


def test_a_bare_answer_to_the_bots_question_is_not_handed_on(manifest):
    predictions = [predicted(None, entities=[{"entity": "city"}]), predicted(None, entities=[{"entity": "date"}])]
    assert rows_to_hand_on(predictions, DialogueState(expect="city:to"), manifest) == [1]
    assert rows_to_hand_on(predictions, NO_STATE, manifest) == [0, 1]
    assert rows_to_hand_on(predictions, NO_STATE, manifest.model_copy(update={"intents": (NO_INTENT_LABEL,)})) == []


def test_the_shortlist_has_the_ten_best_intents_and_their_descriptions(manifest):
    described = manifest.model_copy(update={"descriptions": {"1": "The second"}})
    ranking = [{"intent": str(number), "confidence": 0.05} for number in range(20)]
    options = question_about(predicted(ranking=ranking), described).options
    assert [(each.intent, each.description) for each in options[:2]] == [("0", ""), ("1", "The second")]
    assert len(options) == 10


@pytest.mark.parametrize(("before", "after"), [(0, 20_000), (10_000, 10_000), (20_000, 0), (3_000, 100)])
def test_of_a_very_long_text_only_the_part_around_its_passage_is_sent(manifest, before, after):
    text = f"{'a' * before}play{'z' * after}"
    sent = question_about(predicted(text=text, passage={"start": before, "end": before + 4}), manifest).text
    assert "play" in sent and len(sent) == min(len(text), SENT_CHARACTERS)


def test_a_multi_label_answer_becomes_the_llms_one_intent(manifest):
    policy = manifest.policy.model_copy(update={"objective": SeveralIntents.of([("greet", "music")])})
    several, prediction = manifest.model_copy(update={"policy": policy}), predicted(None, intents=[])
    assert overruled(prediction, "music", several)["intents"] == [{"intent": "music", "confidence": 0.1}]
    assert overruled(prediction, None, several) == {**prediction, "source": "fallback"}
