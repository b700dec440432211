"""What /model/parse and /predict make of a model's predictions, which each test dictates."""

import asyncio
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest
from jsonschema import validate

from ensemble_search.model.classifier import Answers
from ensemble_search.model.folder import verify
from serve_app.http.api import create_api
from serve_app.http.batcher import Batcher
from serve_app.http.options import Options
from serve_app.http.routing import Service
from trainables.objective import SeveralIntents

FAQ = {"retrieval_intents": ("chat", "faq")}
OSLO = {"entity": "city", "start": 3, "end": 7, "value": "Oslo", "confidence": 0.9}


def ranked(confidences):
    return [{"intent": intent, "confidence": confidence} for intent, confidence in confidences.items()]


def predicted(ranking, found=None, **more):
    """`found` names the intents of a multi-label model."""
    intent, confidence = next(iter(ranking.items()))
    if found is not None:
        more |= {"intent": found[0] if found else None, "intents": ranked({name: ranking[name] for name in found})}
    return {"intent": intent, "confidence": confidence, "ranking": ranked(ranking)[:10], **more}


def names(result):
    assert result["intent"] == result["intent_ranking"][0]
    return [(entry["name"], entry["confidence"]) for entry in result["intent_ranking"]]


@pytest.fixture
def ask(tiny_model):
    def post(prediction, text="to Oslo", path="/model/parse", rows=None, **fields):
        """With the training `rows`' intents, the model is multi-label. The answer must fit the OpenAPI spec."""
        manifest = verify(tiny_model)
        if rows:
            fields["policy"] = manifest.policy.model_copy(update={"objective": SeveralIntents.of(rows)})
        with ThreadPoolExecutor(1) as thread:
            batcher = Batcher(lambda texts, _: Answers([{"text": texts[0], **prediction}], [0]), thread)
            api = create_api(Service(manifest.model_copy(update=fields), "model", Options(), batcher, None))
            client = httpx.AsyncClient(transport=httpx.ASGITransport(api), base_url="http://127.0.0.1")
            result = asyncio.run(client.post(path, json={"text": text})).raise_for_status().json()
        spec = api.openapi()
        for schema in spec["components"]["schemas"].values():
            schema.setdefault("additionalProperties", False)
        schema = spec["paths"][path]["post"]["responses"]["200"]["content"]["application/json"]["schema"]
        validate(result, {**schema, "components": spec["components"]})
        return result

    return post


def test_predict_carries_entities_intents_and_full_names(ask):
    entities = [OSLO, {**OSLO, "role": "to", "group": "1"}]
    prediction = predicted({"faq/hours": 0.9, "book": 0.8}, ["faq/hours", "book"], entities=entities)
    assert ask(prediction, path="/predict", **FAQ) == {"text": "to Oslo", **prediction}


def test_entities_have_rasas_shape(ask):
    nyc = {"entity": "city", "start": 11, "end": 14, "value": "New York", "role": "from", "group": "1"}
    result = ask(predicted({"book": 1.0}, entities=[OSLO, {**nyc, "confidence": 0.5}]), "  to Oslo or NYC\n")
    plain, full = result["entities"]
    assert result["text"][plain["start"] : plain["end"]] == "Oslo"
    place = {"entity": "city", "start": 3, "end": 7, "value": "Oslo"}
    assert plain == {**place, "confidence_entity": 0.9, "extractor": "EnsembleSearch"}
    confidences = {"confidence_entity": 0.5, "confidence_role": 0.5, "confidence_group": 0.5}
    assert full == {**nyc, **confidences, "extractor": "EnsembleSearch", "processors": ["EntitySynonymMapper"]}


@pytest.mark.parametrize(("rows", "empty"), [(None, {"intent": None}), ([("book",), ()], {"found": []})])
def test_no_intent_is_a_fallback_that_keeps_its_entities(ask, rows, empty):
    result = ask(predicted({"book": 0.25, "faq/hours": 0.125}, entities=[OSLO], **empty), rows=rows, **FAQ)
    assert names(result) == [("nlu_fallback", 0.75), ("book", 0.25), ("faq", 0.125)]
    assert result["entities"][0]["value"] == "Oslo"


def test_a_retrieval_intent_merges_its_responses(ask):
    ranking = {"faq/hours": 0.3, "book": 0.2, "chat/joke": 0.15, "faq/bags": 0.1, "chat/name": 0.1, "tcp/ip": 0.1}
    result = ask(predicted(ranking), **FAQ)
    assert names(result) == [("faq", 0.4), ("chat", 0.25), ("book", 0.2), ("tcp/ip", 0.1)]
    selector = result["response_selector"]
    hours = {"intent_response_key": "faq/hours", "confidence": 0.75}
    assert selector["all_retrieval_intents"] == ["chat", "faq"]
    assert selector["faq"] == {
        "response": {**hours, "utter_action": "utter_faq/hours"},
        "ranking": [hours, {"intent_response_key": "faq/bags", "confidence": 0.25}],
    }
    assert selector["chat"]["response"]["utter_action"] == "utter_chat/joke"


def test_many_unlikely_responses_do_not_outvote_the_answer(ask):
    result = ask(predicted({"book": 0.4, "faq/hours": 0.3, "faq/bags": 0.3, "chat/joke": 0.0}), **FAQ)
    assert names(result) == [("book", 0.4), ("faq", 0.6), ("chat", 0.0)]


def test_a_model_that_records_no_retrieval_intents_keeps_full_names(ask):
    for result in (ask(predicted({"faq/hours": 1.0})), ask({}, "/faq/hours")):
        assert names(result) == [("faq/hours", 1.0)]
        assert set(result) == {"text", "intent", "entities", "intent_ranking"}


def test_a_button_may_name_a_response(ask):
    result = ask({}, '/faq/hours@0.5{"city": "Oslo", "far": 1e999}', **FAQ)
    assert names(result) == [("faq", 0.5)]
    assert [entity["value"] for entity in result["entities"]] == ["Oslo", None]
    assert result["response_selector"]["faq"]["response"]["utter_action"] == "utter_faq/hours"
    assert ask({}, "/faq", **FAQ)["response_selector"] == {"all_retrieval_intents": ["chat", "faq"]}


@pytest.mark.parametrize(
    ("found", "expected"),
    [
        (["cancel", "refund"], [("refund+cancel", 0.8), ("cancel", 0.9), ("refund", 0.8), ("greet", 0.7)]),
        (
            ["cancel", "refund", "greet"],
            [("greet+refund+cancel", 0.7), ("cancel", 0.9), ("refund", 0.8), ("greet", 0.7)],
        ),
        (["cancel"], [("cancel", 0.9), ("refund", 0.8), ("greet", 0.7)]),
    ],
    ids=["seen", "unseen", "one"],
)
def test_several_intents_are_joined_in_the_training_order(ask, found, expected):
    prediction = predicted({"cancel": 0.9, "refund": 0.8, "greet": 0.7}, found)
    assert names(ask(prediction, rows=[("refund", "cancel"), ("greet", "refund")])) == expected


def test_a_retrieval_intent_is_joined_once(ask):
    ranking = {"greet": 0.9, "faq/hours": 0.6, "faq/bags": 0.5}
    result = ask(predicted(ranking, list(ranking)), rows=[("greet", "faq/hours"), ("greet", "faq/bags")], **FAQ)
    assert names(result) == [("greet+faq", 0.8), ("greet", 0.9), ("faq", 0.8)]
    assert result["response_selector"]["faq"]["response"]["utter_action"] == "utter_faq/hours"


def test_more_intents_are_joined_than_a_ranking_holds(ask):
    ranking = dict.fromkeys("abcdefghijkl", 0.9)
    result = ask(predicted(ranking, list(ranking)), rows=[("a",), ("b",)])
    assert (result["intent"]["name"], len(result["intent_ranking"])) == ("+".join(ranking), 10)
