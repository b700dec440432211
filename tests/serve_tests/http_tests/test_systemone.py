"""/v1/systemone, through the decision model's own SDK and through our client, on loopback."""

import asyncio
import json

import httpx
import pytest
from typesafe_sdk import (
    Choice,
    Noul,
    RetryPolicy,
    TypeSafeAuthenticationError,
    TypeSafeClient,
    TypeSafeUnprocessableEntityError,
)
from typesafe_sdk._core.compression import COMPRESSORS

from ensemble_search.llm.client import Llm
from ensemble_search.llm.endpoint import KEY_VARIABLE
from ensemble_search.llm.question import Option, Question
from ensemble_search.model.classifier import Classifier
from serve_app.http.schemas import MAX_BODY_BYTES
from testbed.servers import serving
from tests.toy import INTENTS, build_model, rows

KEY = "dummy-key"
TEXT, INTENT = rows()[0]
STRANGE = "qqq zzz xxx"


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return build_model(tmp_path_factory.mktemp("served") / "model", reject=True)


@pytest.fixture(scope="module")
def url(model):
    with serving(model, "standalone", variables={"ENSEMBLE_SEARCH_TOKEN": KEY}) as server:
        yield server.url


def ask(url, state, key=KEY, **questions):
    with TypeSafeClient(api_key=key, base_url=url, retry=RetryPolicy(max_retries=0), compression="zstd") as client:
        return client.system_one(state=state, questions=questions).choices


def among(*options):
    return Choice(instructions="What does the user want?", criteria=dict.fromkeys(options))


@pytest.mark.parametrize("state", [TEXT, {"ticket": TEXT, "number": 4}, [TEXT]])
def test_a_choice_gets_the_models_probabilities(url, model, state):
    answer = ask(url, state, intent=among(*INTENTS))["intent"]
    classifier = Classifier.load(model)
    expected = dict(zip(classifier.intents, classifier.predict_proba([TEXT])[0], strict=True))
    assert answer.choice == INTENT
    assert answer.probabilities == pytest.approx(expected, abs=1e-4)
    assert answer.confidence == answer.probabilities[INTENT]


def test_a_request_that_the_sdk_compresses_is_read(url):
    question = Choice(criteria=dict.fromkeys(INTENTS, "A long description. " * 100))
    assert ask(url, TEXT, intent=question)["intent"].choice == INTENT


def test_a_compressed_body_keeps_to_the_limits(url):
    headers = {"Content-Encoding": "zstd", "Authorization": f"Bearer {KEY}"}
    large = COMPRESSORS["zstd"](json.dumps({"state": " " * MAX_BODY_BYTES}).encode())
    for body, status in (large, 413), (large[:20], 400), (b"plain text", 400):
        assert httpx.post(f"{url}/v1/systemone", content=body, headers=headers, trust_env=False).status_code == status


def test_each_question_has_its_own_options(url):
    other = next(intent for intent in INTENTS if intent != INTENT)
    answers = ask(url, TEXT, two=among(other, INTENT, "other"), one=among(other))
    assert (answers["two"].choice, answers["one"].choice) == (INTENT, other)
    assert list(answers["two"].probabilities) == [other, INTENT, "other"]
    assert sum(answers["two"].probabilities.values()) == pytest.approx(1, abs=1e-4)


@pytest.mark.parametrize("none", ["none", "None of the above", "none_of_the_above", "other", "(out of scope)"])
def test_a_rejected_text_takes_none_of_the_above(url, none):
    answer = ask(url, STRANGE, intent=among(*INTENTS, none))["intent"]
    assert answer.choice == none == max(answer.probabilities, key=answer.probabilities.get)


def test_a_rejected_text_that_must_choose_has_no_confidence(url):
    answer = ask(url, STRANGE, intent=among(*INTENTS))["intent"]
    assert answer.choice in INTENTS and answer.confidence == 0


@pytest.mark.parametrize(
    ("state", "question", "words"),
    [
        (TEXT, Noul(instructions="Is it urgent?"), "not a `choice`"),
        (TEXT, among("angry", "calm"), "'angry', which is not one of the intents"),
        (TEXT, among(*INTENTS, f"{INTENT}s"), f"Did you mean '{INTENT}'"),
        (TEXT, among("none"), "some of the model's intents"),
        (TEXT, among(INTENT, "none", "other"), "at most one"),
        ({"turns": [{"user": TEXT}]}, among(*INTENTS), "nested"),
        (" ", among(*INTENTS), "must hold a text"),
    ],
)
def test_any_other_question_is_refused(url, state, question, words):
    with pytest.raises(TypeSafeUnprocessableEntityError, match=words):
        ask(url, state, asked=question)


def test_the_key_is_the_servers_token(url):
    with pytest.raises(TypeSafeAuthenticationError):
        ask(url, TEXT, key="another-key", intent=among(*INTENTS))


def test_our_client_speaks_the_protocol_that_the_sdk_does(url, monkeypatch):
    monkeypatch.setenv(KEY_VARIABLE, KEY)

    async def choose():
        async with Llm(f"{url}/v1/systemone", "any") as llm:
            return [await llm.choose(Question(text, tuple(map(Option, INTENTS)))) for text in (TEXT, STRANGE)]

    assert asyncio.run(choose()) == [INTENT, None]
