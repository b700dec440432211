"""`explain`: the nearest texts, the words that counted, and why a text was rejected."""

import json

import pytest

from ensemble_search.run import labels, releases
from tests.cli_tests import promoted
from tests.cli_tests.promoted import TRAFFIC, train
from tests.cli_tests.test_cli import call

pytestmark = pytest.mark.usefixtures("in_process")
run = promoted.run


def test_explain_names_the_nearest_texts_and_the_words(run, capsys):
    found = json.loads(call(capsys, "explain", run, "  could you put on JAZZ", "--json")[1])
    assert found["prediction"]["intent"] == found["guess"] == found["nearest"][0]["intent"] == "music"
    assert "jazz" in found["nearest"][0]["text"] and found["why_rejected"] is None
    similarities = [each["similarity"] for each in found["nearest"]]
    assert similarities == sorted(similarities, reverse=True) and len(similarities) == 5
    words = {each["word"]: each for each in found["words"]}
    assert (words["JAZZ"]["start"], words["JAZZ"]["end"]) == (19, 23)
    assert words["JAZZ"]["weight"] > max(0, words["could"]["weight"])


def test_explain_weighs_chinese_by_its_words(run, capsys):
    found = json.loads(call(capsys, "explain", run, "明天天气 play", "--json")[1])
    assert [each["word"] for each in found["words"]] == ["明天", "天气", "play"]


def test_explain_says_why_a_text_was_rejected_and_who_labelled(run, capsys):
    labels.add(run, [labels.Label("spin a record", ("music",), "llm")], "llm")
    train(run, add=[(f"order a pizza {n}", "(out of scope)") for n in range(8)], reject_rate=0.02)
    reasons = {
        "zzz qqq": "too unlike the labelled texts",
        "Order a pizza 3": "You labelled this text",
        "order a pizza 33": "which is labelled out of scope",
        " ": "It is blank",
    }
    for text, reason in reasons.items():
        code, out, err = call(capsys, "explain", run, text)
        assert code == 0 and reason in out.splitlines()[0] and "This is the latest model" in err
    assert "spin a record  " in (out := call(capsys, "explain", run, "spin the record")[1]) and "by an LLM" in out
    assert "\x1b" not in call(capsys, "explain", run, "play \x1b[2J a song")[1]


def test_explain_gives_an_llms_label_its_present_name(run, capsys):
    labels.add(run, [labels.Label("spin a record", ("music",), "llm")], "llm")
    call(capsys, "relabel", run, "music", "songs")
    train(run)
    nearest = json.loads(call(capsys, "explain", run, "spin a record", "--json")[1])["nearest"][0]
    assert (nearest["pick"], nearest["intent"]) == ("llm", "songs")


def test_explain_takes_a_uri_a_release_or_a_bare_model(run, tiny_model, capsys):
    train(run, add=TRAFFIC)
    for model, nearest in (run.as_uri(), "will it rain mate"), (releases.live_or_latest(run), "will it rain"):
        assert (
            json.loads(call(capsys, "explain", model, "will it rain mate", "--json")[1])["nearest"][0]["text"]
            == nearest
        )
    code, out, err = call(capsys, "explain", tiny_model, "will it rain", "--json")
    assert (code, json.loads(out)["nearest"]) == (0, []) and "A model holds no texts" in err
