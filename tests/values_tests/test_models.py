"""Values in predictions: kinds, `--builtin`, `now`, `expect`, and Duckling's shapes. Rows are model-written."""

import json
import re
from datetime import datetime

import pytest

from ensemble_search import Classifier, search
from ensemble_search.errors import UserError
from serve_app.http.rasa.results import from_prediction
from serve_app.http.rasa.schemas import ParseResult
from tests.cli_tests.test_cli import call
from tests.data_tests.exports_tests import samples
from tests.data_tests.files import read, write
from tests.search_tests.runs import report

pytestmark = pytest.mark.usefixtures("in_process")

NOW = "2022-03-15T09:00"
CITIES = ["Oslo", "Lima", "Rome", "Paris", "Quito", "Berlin"]
DAYS = ["tomorrow", "Friday", "May 5", "next Monday", "June 2nd", "Sunday"]
COUNTS = ["2", "3", "four", "5", "6", "two"]
CHAT = {"greet": ["hello there", "hi", "good to see you", "hello"], "quit": ["abort", "abort it", "quit", "quit that"]}


def row(marked, intent):
    text, entities = "", []
    for plain, value, entity, role in re.findall(r"([^[]*)(?:\[(.*?)\]\((\w+):?(\w*)\))?", marked):
        text += plain + value
        if value:
            entities.append({"start": len(text) - len(value), "end": len(text), "entity": entity, "role": role or None})
    return {"text": text, "intent": intent, "entities": entities}


def records():
    for at, (city, day, count) in enumerate(zip(CITIES, DAYS, COUNTS, strict=True)):
        yield row(f"fly from [{CITIES[at - 1]}](city:from) to [{city}](city:to) on [{day}](day)", "book")
        yield row(f"a flight to [{city}](city:to) for [{count}](guests) people", "book")
        yield row(f"stay [{count}](nights) nights from [{day}](day)", "book")
        yield row(f"leaving from [{city}](city:from) at gate [B{at}](gate)", "book")
        yield row(f"[{count}](guests)", "book")
    yield from ({"text": text, "intent": intent} for intent, texts in CHAT.items() for text in texts)
    yield {"entity": "mood", "values": {"nice": ["good"]}}
    yield {"entity": "budget", "kind": "money"}


def jsonl(lines):
    return "".join(f"{json.dumps(line)}\n" for line in lines)


@pytest.fixture(scope="module")
def run(in_process, tmp_path_factory):
    folder = tmp_path_factory.mktemp("values")
    data = write(folder, "train.jsonl", jsonl(records()))
    test = write(
        folder,
        "test.jsonl",
        jsonl([row("fly from [Oslo](city:from) to [Rome](city:to) on [Friday](day) for 7pm", "book")]),
    )
    search(data, test=test, out=folder / "run", members="tfidf,crf-tagger", builtin="date,time,money")
    return folder / "run"


@pytest.fixture(scope="module")
def model(run):
    return Classifier.load(run)


@pytest.fixture(scope="module")
def plain(in_process, tmp_path_factory):
    """A model of data with no entities."""
    return search(out=tmp_path_factory.mktemp("plain") / "run", members="tfidf", builtin="all")


def entities(model, text, **state):
    [prediction] = model.predict([text], now=NOW, **state)
    assert all(each["value"] in (text[each["start"] : each["end"]], "nice") for each in prediction["entities"])
    return [
        (each["entity"] + (f":{each['role']}" if "role" in each else ""), each.get("resolved", each)["value"])
        for each in prediction["entities"]
    ]


def test_types_get_their_kinds_from_their_values_or_from_a_line(model):
    assert model.manifest.values.kinds == {"day": "date", "guests": "number", "nights": "number", "budget": "money"}
    assert model.manifest.values.locale == "en-US"


def test_a_kind_that_no_row_uses_gets_a_warning(run):
    assert any("only an answer to `expect` can have them: 'budget'" in each for each in report(run)["warnings"])


def test_a_learned_entity_is_resolved_and_wins_an_overlap(model):
    found = entities(model, "  for $20 at 7pm, stay four nights from Sunday")
    assert found == [("money", 20), ("time", "19:00"), ("nights", 4), ("day", "2022-03-20")]


def test_now_defaults_to_the_clock(plain):
    before = datetime.now().date().isoformat()
    [[entity]] = [each["entities"] for each in plain.predict(["today"])]
    assert before <= entity["resolved"]["value"] <= datetime.now().date().isoformat()


def test_what_no_row_marks_does_not_count_against_the_model(run):
    figures = report(run)["test"]["entities"]
    assert (figures["precision"], set(figures["types"])) == (1, {"city", "day"})


def test_data_with_no_entities_gets_those_of_builtin(plain):
    blank, none, some = plain.predict(["", "where is my card", "send $20.50"])
    assert blank["entities"] == none["entities"] == []
    resolved = {"kind": "money", "value": 20.5, "currency": "USD"}
    found = {"entity": "money", "start": 5, "end": 11, "value": "$20.50", "confidence": 1.0, "resolved": resolved}
    assert some["entities"] == [found]


@pytest.mark.parametrize(
    ("text", "expect", "expected"),
    [
        ("2", None, [("guests", 2)]),
        ("2", "nights", [("nights", 2)]),
        ("Um, twenty-two please!", "nights", [("nights", 22)]),
        ("for 2 people", "nights", [("guests", 2)]),
        ("the 5th", "day", [("day", "2022-04-05")]),
        ("7", "time", [("time", "07:00")]),
        ("200", "budget", [("budget", 200)]),
        ("Oslo", "city:to", [("city:to", "Oslo")]),
        ("Oslo, thanks", "city:from", [("city:from", "Oslo")]),
        ("it's Ouagadougou", "city:to", [("city:to", "Ouagadougou")]),
        ("leaving from Oslo", "city:to", [("city:from", "Oslo")]),
        ("in Oslo", "city:from", [("city:from", "Oslo")]),
        ("Addis Ababa", "city:to", [("city:to", "Addis Ababa")]),
        ("Good", "mood", [("mood", "nice")]),
    ],
)
def test_a_bare_answer_gets_the_type_that_was_asked_for(model, text, expect, expected):
    assert entities(model, text, expect=expect) == expected


@pytest.mark.parametrize(
    ("text", "expect"),
    [
        ("abort", "city"),
        ("I don't know", "city"),
        ("yes", "city"),
        ("tomorrow", "city"),
        ("tomorrow", "time"),
        ("grumpy", "mood"),
        ("lots", "budget"),
    ],
)
def test_what_is_no_answer_is_left_as_it_is(model, text, expect):
    assert entities(model, text, expect=expect) == entities(model, text)


def test_an_unknown_kind_is_refused(tmp_path):
    with pytest.raises(UserError, match=r"is 'dates'\. 'dates' is not one of number, ordinal"):
        search(out=tmp_path, builtin="dates")
    with pytest.raises(UserError, match=r"line 2 does not give an entity type a kind.*datetime, interval"):
        read(tmp_path, "a.jsonl", jsonl([row("hi", "greet"), {"entity": "day", "kind": ["date"]}]))


WATSON = {
    "language": "en-gb",
    "intents": [
        {"intent": intent, "description": f"To {intent}", "examples": [{"text": text} for text in texts]}
        for intent, texts in CHAT.items()
    ],
    "entities": [{"entity": "sys-date", "values": []}],
}


def test_an_exports_system_entities_are_found_unasked_in_its_locale(tmp_path):
    export = write(tmp_path, "skill.json", json.dumps(WATSON))
    model = search(export, out=tmp_path / "run", members="tfidf")
    assert entities(model, "2 on 3/4/2022") == [("date", "2022-04-03")]
    assert entities(model, "the 5th", expect="sys-date") == [("sys-date", "2022-04-05")]
    assert model.manifest.descriptions == {"greet": "To greet", "quit": "To quit"}
    assert (
        "entities" not in search(export, out=tmp_path / "run", members="tfidf", no_entities=True).predict(["today"])[0]
    )


def test_convert_writes_kinds_back(tmp_path, capsys):
    export = write(tmp_path, "skill.json", json.dumps(WATSON))
    call(capsys, "convert", export, "--out", tmp_path / "out.jsonl")
    assert '{"entity": "sys-date", "kind": "date"}' in (tmp_path / "out.jsonl").read_text()
    assert samples.load(tmp_path / "out.jsonl").values.builtin == ("date",)


@pytest.mark.parametrize(
    ("settings", "builtin", "locale"),
    [
        ("dimensions: [time, amount-of-money, distance]\n  locale: en_GB", ("money", "date", "time"), "en-gb"),
        ("url: unused", ("number", "ordinal", "money", "date", "time", "duration", "email", "phone", "url"), "de"),
    ],
)
def test_ducklings_dimensions_turn_builtin_on(tmp_path, settings, builtin, locale):
    write(tmp_path, "data/nlu.yml", "nlu:\n- intent: greet\n  examples: |\n    - hi\n")
    write(tmp_path, "config.yml", f"language: de\npipeline:\n- name: DucklingEntityExtractor\n  {settings}\n")
    values = samples.load(tmp_path).values
    assert (values.builtin, values.locale) == (builtin, locale)


@pytest.mark.parametrize(
    ("text", "name", "value", "details"),
    [
        ("twenty-two", "number", 22, {}),
        ("€20.50", "amount-of-money", 20.5, {"unit": "EUR"}),
        ("48 hours", "duration", 48, {"unit": "hour", "hour": 48, "normalized": {"value": 172800, "unit": "second"}}),
        ("1.5 hours", "duration", 90, {"unit": "minute"}),
        ("tomorrow", "time", "2022-03-16T00:00:00.000+01:00", {"grain": "day"}),
        ("8:30am", "time", "2022-03-16T08:30:00.000+01:00", {"grain": "minute"}),
        ("8:30", "time", "2022-03-15T20:30:00.000+01:00", {"grain": "minute"}),
        ("next week", "time", "2022-03-21T00:00:00.000+01:00", {"type": "value", "grain": "week"}),
        ("May 2 to 8", "time", {"from": "2022-05-02T00:00:00.000+01:00", "to": "2022-05-09T00:00:00.000+01:00"}, {}),
        ("10pm to 2am", "time", {"from": "2022-03-15T22:00:00.000+01:00", "to": "2022-03-16T03:00:00.000+01:00"}, {}),
        ("(415) 555-2671", "phone-number", "4155552671", {}),
        ("+44 20 7946 0958", "phone-number", "(+44) 2079460958", {}),
        ("www.example.com/a", "url", "www.example.com/a", {"domain": "example.com"}),
    ],
)
def test_rasa_gets_ducklings_names_and_shapes(plain, text, name, value, details):
    now = datetime.fromisoformat(f"{NOW}+01:00")
    result = from_prediction(plain.predict([text], now=now)[0], plain.manifest, now)
    ParseResult.model_validate(result)
    [entity] = result["entities"]
    assert (entity["entity"], entity["value"], entity["text"]) == (name, value, text)
    assert entity["extractor"] == "DucklingEntityExtractor"
    assert entity["additional_info"].items() >= details.items()


def test_rasa_gets_a_learned_entity_as_before(model):
    [prediction] = model.predict(["stay four nights from Friday"])
    found = from_prediction(prediction, model.manifest)["entities"]
    assert [(each["entity"], each["value"]) for each in found] == [("nights", "four"), ("day", "Friday")]
