"""What is particular to each platform, and to its older and newer versions."""

import pytest

from ensemble_search.data.labels import OUT_OF_SCOPE_LABEL
from ensemble_search.errors import UserError
from tests.data_tests.exports_tests import samples
from tests.data_tests.exports_tests.samples import (
    FLIGHT,
    from_file,
    from_folder,
    from_zip,
    marked,
    patterns,
    values,
    warned,
)
from tests.data_tests.files import write


def test_dialogflow_es_roles_templates_and_kinds_of_entity(tmp_path):
    date = {"text": "today", "meta": "@sys.date", "alias": "date"}
    files = samples.DIALOGFLOW_ES | {
        "intents/book.json": {"name": "book", "contexts": ["trip"]},
        "intents/book_usersays_en.json": [
            {"data": [{"text": "to "}, {"text": "Oslo", "meta": "@city", "alias": "goal"}, {"text": " "}, date]},
            {"data": [{"text": "leave @sys.date:day, says a@b"}], "isTemplate": True},
        ],
        "intents/welcome.json": {"name": "welcome"},
        "entities/code.json": {"name": "code", "isRegexp": True},
        "entities/code_entries_en.json": [{"value": r"[A-Z]\d+", "synonyms": [r"[A-Z]\d+"]}],
        "entities/trip_entries_en.json": [{"value": "@city:from to @city:to"}],
    }
    dataset = from_zip(tmp_path, files)
    assert marked(dataset)[:2] == ["to [Oslo](city:goal) [today](sys.date)", "leave [today](sys.date:day), says a@b"]
    assert (patterns(dataset), list(values(dataset))) == ({"code": (r"[A-Z]\d+",)}, ["city"])
    assert (dataset.values.kinds, dataset.values.builtin) == ({"sys.date": "date"}, ("date",))
    assert "could fill" not in warned(dataset)
    assert "left out 1 intent with no examples: 'welcome'." in warned(dataset)
    assert "left out 1 composite value." in warned(dataset)
    assert "matched 1 intent only in a context" in warned(dataset)


def test_api_ai_keeps_phrases_and_entries_in_the_same_files(tmp_path):
    intent = {"name": "greet", "userSays": [{"data": [{"text": "hi"}]}]}
    city = {"name": "city", "entries": [{"value": "Oslo", "synonyms": None}]}
    dataset = from_zip(tmp_path, {"agent.json": {"language": "en"}, "intents/a.json": intent, "entities/c.json": city})
    assert (dataset.texts, dataset.labels, values(dataset)) == (["hi"], ["greet"], {"city": {"Oslo": ()}})
    assert from_file(tmp_path, intent).labels == ["greet"]


def test_dialogflow_cx_patterns_and_excluded_phrases(tmp_path):
    files = samples.DIALOGFLOW_CX | {
        "entityTypes/code/code.json": {"displayName": "code", "kind": "KIND_REGEXP"},
        "entityTypes/code/entities/en.json": {"entities": [{"value": r"\d+"}]},
        "entityTypes/city/excludedPhrases/en.json": {"excludedPhrases": [{"value": "Europe"}]},
    }
    dataset = from_zip(tmp_path, files)
    assert patterns(dataset) == {"code": (r"\d+",)}
    assert dataset.warnings == ("export.zip: left out 1 excluded phrase.",)


def luis(text, *marks, **more):
    return samples.LUIS | {"utterances": [{"text": text, "intent": "book", "entities": list(marks)}]} | more


def mark(entity, start, last, **more):
    return {"entity": entity, "startPos": start, "endPos": last, **more}


@pytest.mark.parametrize(
    ("app", "expected"),
    [
        (luis("to Oslo", mark("city", 3, 6, role="goal")), "to [Oslo](city:goal)"),
        (luis("to Oslo", mark("city::goal", 3, 6)), "to [Oslo](city:goal)"),
        (luis("to Oslo", mark("goal", 3, 6, children=[mark("city", 3, 6)])), "to [Oslo](city:goal)"),
        (
            luis("2 big teas", mark("n", 0, 0), mark("size", 2, 4), mark("order", 0, 9)),
            "[2](n:order) [big](size:order) teas",
        ),
        (luis(FLIGHT, mark("city", 9, 11)), "🛫 fly to [NYC](city) now"),
        (luis("fly to New York", mark("city", 2, 3), luis_schema_version="1.3.0"), "fly to [New York](city)"),
        (luis("to Oslo", mark("city", 3, 6))["utterances"], "to [Oslo](city)"),
        ({"LabeledTestSetUtterances": luis("to Oslo", mark("city", 3, 6))["utterances"]}, "to [Oslo](city)"),
    ],
)
def test_luis_marks(tmp_path, app, expected):
    assert marked(from_file(tmp_path, app)) == [expected]


def test_luis_patterns_and_features(tmp_path):
    app = luis(
        "hi",
        patterns=[{"pattern": "^[please] (go|fly) to {city:goal}", "intent": "book"}],
        entities=[{"name": "trip", "children": [{"name": "stop", "instanceOf": "city"}]}],
        regex_entities=[{"name": "code", "regexPattern": r"(?<n>\d+)"}],
        prebuiltEntities=[{"name": "datetimeV2"}],
        phraselists=[{"name": "verbs", "words": "go,fly"}],
    )
    dataset = from_file(tmp_path, app)
    cities = ["[NYC](city:goal)", "[New York](city:goal)"]
    possible = {f"{a}{b} to {c}" for a in ("", "please ") for b in ("go", "fly") for c in cities}
    assert len(set(marked(dataset)[1:]) & possible) == 5 == len(dataset) - 1
    assert values(dataset) == {"city": samples.CITIES, "stop": samples.CITIES}
    assert patterns(dataset) == {"code": (r"(?<n>\d+)",)}
    assert dataset.values.builtin == ("date", "time")
    assert "left out 1 phrase list." in warned(dataset)


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("to {city=Oslo}", ["to [Oslo](city)"]),
        ("to {@city:goal=Oslo}", ["to [Oslo](city:goal)"]),
        ("from {@origin=Oslo}", ["from [Oslo](city:origin)"]),
        ("get {@order = {@n=2} big {@drink=teas} } now", ["get [2](n:order) big [teas](drink:order) now"]),
        (r"a (very) odd \{one\} 2^3", ["a (very) odd {one} 2^3"]),
        ("wake me at {@alarmTime}", ["wake me at alarm time"]),
        ("stop [it [now]]", ["stop", "stop it", "stop it now"]),
    ],
)
def test_lu_markup(tmp_path, line, expected):
    content = f"# book\n- {line}\n@ ml city hasRoles origin, goal usesFeature verbs\n"
    assert sorted(marked(from_file(tmp_path, content, "app.lu"))) == expected


def test_lu_definitions_end_an_intent_and_what_is_not_read_is_counted(tmp_path):
    content = r"""[more](./other.lu)
# book
- fly
- [theirs](./other.lu#greet)
$city:New York=
- NYC
$code:/\d+=x/
$PREBUILT:number
# greet
- hi {@name=Ann
@ phraselist verbs(interchangeable) =
    - go, fly
@ list "cup size"
@ "cup size" =
    - large:
        - big, XL
    - small :
@ regex zip = /[0-9]{5}/
@ ml order
    - @ "cup size" size
# ? opening hours
- when are you open
```markdown
# Hours
- nine to five
```
"""
    dataset = from_file(tmp_path, content, "app.lu")
    assert (dataset.texts, dataset.labels) == (["fly", "hi Ann"], ["book", "greet"])
    sizes = {"large": ("big", "XL"), "small": ()}
    assert values(dataset) == {"city": samples.CITIES, "cup size": sizes, "size": sizes}
    assert patterns(dataset) == {"code": (r"\d+=x",), "zip": ("[0-9]{5}",)}
    assert "left out 2 file links, 1 phrase list, 1 unclosed bracket, 1 QnA pair." in warned(dataset)
    assert dataset.values.builtin == ("number",)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("app.json", luis("hi", composites=[{"name": "To", "children": ["city"]}])),
        ("app.json", luis("hi", composites=[{"name": "To", "children": [{"name": "city"}]}])),
        ("app.lu", "# book\n- hi\n$city:New York=\n- NYC\n@ composite To = [city]\n@ composite trip = [city, To]"),
        ("app.lu", "# book\n- hi\n$city:New York=\n- NYC\n$To:[city]"),
    ],
)
def test_a_luis_composite_of_one_list_has_its_values(tmp_path, name, content):
    """Or the list's matches would take the place of every mark of the composite."""
    assert values(from_file(tmp_path, content, name)) == {"city": samples.CITIES, "To": samples.CITIES}


def test_the_lu_files_of_a_folder_are_one_app(tmp_path):
    files = {"a.en-us.lu": "[all](./*)\n# book\n- to {city}", "b.lu": "$city:Oslo=", "a.fr-fr.lu": "# book\n- va"}
    assert marked(from_folder(tmp_path, files)) == ["to [Oslo](city)"]
    assert from_folder(tmp_path, files, language="fr").texts == ["va"]


def test_clu_patterns_and_prebuilts(tmp_path):
    entity = {
        "category": "code",
        "regex": {"expressions": [{"language": "en-us", "regexPattern": r"\d+"}]},
        "prebuilts": [{"category": "Quantity.Number"}],
    }
    rows = [{"text": "a", "intent": "x", "dataset": "Train"}, {"text": "b", "intent": "x", "dataset": "Test"}]
    dataset = from_file(tmp_path, samples.CLU | {"assets": {"entities": [entity], "utterances": rows}})
    assert (dataset.texts, patterns(dataset)) == (["a"], {"code": (r"\d+",)})
    assert dataset.values.kinds["code"] == "number"


def test_clu_utterances_alone(tmp_path):
    dataset = from_file(tmp_path, samples.CLU["assets"]["utterances"])
    assert (marked(dataset)[0], dataset.labels[2]) == ("🛫 fly to [NYC](city) now", OUT_OF_SCOPE_LABEL)


def test_lex_slots_without_values_and_their_answers(tmp_path):
    book = f"{samples.LOCALE}/Intents/book"
    files = samples.LEX_V2 | {
        f"{book}/Intent.json": {"name": "book", "sampleUtterances": [{"utterance": "leave on {DepartureDate}"}]},
        f"{book}/Slots/DepartureDate/Slot.json": {
            "name": "DepartureDate",
            "slotTypeName": "AMAZON.Airport",
            "valueElicitationSetting": {"sampleUtterances": [{"utterance": "on {DepartureDate}"}]},
        },
        f"{samples.LOCALE}/SlotTypes/code/SlotType.json": {"valueSelectionSetting": {"regexFilter": {"pattern": "A+"}}},
    }
    dataset = from_zip(tmp_path, files)
    assert (marked(dataset)[0], patterns(dataset)) == ("leave on departure date", {})
    assert "filled with their own names, which are not marked as entities: 'AMAZON.Airport'" in warned(dataset)
    assert "only Lex could fill these built-in entity types: 'AMAZON.Airport'" in warned(dataset)
    assert "left out 1 validating pattern, 1 slot answer." in warned(dataset)


def test_a_lex_composite_slot_is_filled_part_by_part(tmp_path):
    parts = {"subSlots": [{"name": "goal", "slotTypeId": "X1"}]}
    towns = [{"sampleValue": {"value": "Oslo"}, "synonyms": [{"value": "oslo"}]}]
    files = {
        "Intents/book/Intent.json": {"sampleUtterances": [{"utterance": "to {trip.goal}"}]},
        "Intents/book/Slots/trip/Slot.json": {"slotTypeName": "Trip"},
        "SlotTypes/Trip/SlotType.json": {"compositeSlotTypeSetting": parts},
        "SlotTypes/town/SlotType.json": {"identifier": "X1", "slotTypeValues": towns},
    }
    assert marked(from_zip(tmp_path, files)) == ["to [oslo](town:trip.goal)"]


def test_alexa_s_older_model_and_literal_slots(tmp_path):
    intent = {
        "name": "say",
        "samples": ["say {good day|Words}"],
        "slots": [{"name": "Words", "type": "AMAZON.LITERAL"}],
    }
    dataset = from_file(tmp_path, {"languageModel": {"intents": [intent]}})
    assert marked(dataset) == ["say [good day](AMAZON.LITERAL:Words)"]


def many(templates):
    towns = [{"name": {"value": f"town{n}"}} for n in range(40)]
    texts = [f"way {n} from {{a}} to {{b}}" for n in range(templates)]
    slots = [{"name": name, "type": "town"} for name in "ab"]
    return samples.alexa([{"name": "go", "samples": texts, "slots": slots}], [{"name": "town", "values": towns}])


def test_templates_are_filled_alike_each_time_with_every_value_in_turn(tmp_path):
    dataset = from_file(tmp_path, many(4))
    assert dataset == from_file(tmp_path, many(4))
    assert dataset.templates == [f"way {n} from {{a}} to {{b}}" for n in range(4) for _ in range(5)]
    fillers = [
        text[s.start : s.end] for text, spans in zip(dataset.texts, dataset.entities, strict=True) for s in spans
    ]
    assert sorted(fillers) == sorted(f"town{n}" for n in range(40))


@pytest.mark.parametrize(("templates", "rows"), [(200, 1000), (201, 804), (1001, 1001)])
def test_an_intent_with_many_templates_gets_fewer_rows_of_each(tmp_path, templates, rows):
    assert len(from_file(tmp_path, many(templates))) == rows


def test_watson_references_patterns_and_system_entities(tmp_path):
    texts = ["to @city", "to @city:(San Jose)", "ask @bob or a@city"]
    skill = samples.WATSON | {
        "intents": [{"intent": "book", "examples": [{"text": text} for text in texts]}],
        "entities": [
            {"entity": "city", "values": []},
            {"entity": "sys-date", "values": []},
            {"entity": "code", "values": [{"type": "patterns", "value": "short", "patterns": [r"\d+"]}]},
        ],
    }
    dataset = from_file(tmp_path, skill)
    assert marked(dataset)[:3] == ["to [San Jose](city)", "to [San Jose](city)", texts[2]]
    assert (values(dataset), patterns(dataset)) == ({}, {"code": (r"\d+",)})
    assert dataset.values.kinds == {"sys-date": "date"}


def test_a_watson_action_names_its_intent(tmp_path):
    workspace = {
        "actions": [{"title": "Pay a bill", "condition": {"intent": "action_1_intent_2"}}, {"title": "Welcome"}],
        "intents": [{"intent": "action_1_intent_2", "examples": [{"text": "pay"}]}],
        "counterexamples": [{"text": "sing"}],
    }
    dataset = from_file(tmp_path, {"type": "action", "language": "en", "workspace": workspace})
    assert dataset.labels == ["Pay a bill", OUT_OF_SCOPE_LABEL]


def test_wit_roles_inner_entities_traits_and_wrong_offsets(tmp_path):
    size = {"entity": "size:size", "start": 2, "end": 5, "body": "big"}
    marks = [
        {"entity": "order:order", "start": 4, "end": 13, "body": "a big tea", "entities": [size]},
        {"entity": "wit$location:goal", "start": 1, "end": 5, "body": "Oslo"},
        {"entity": "city:city", "start": 0, "end": 4, "body": "Rome"},
    ]
    row = {"text": "get a big tea to Oslo", "intent": "buy", "entities": marks, "traits": [{"trait": "mood"}]}
    dataset = from_file(tmp_path, {"utterances": [row]})
    assert marked(dataset) == ["get a [big](size:order) tea to [Oslo](wit$location:goal)"]
    assert "left out 1 trait label, 1 unplaced entity mark, 1 outer entity mark." in warned(dataset)
    assert "'wit$location'" in warned(dataset)


def test_wit_s_older_format_has_intents_among_its_entities(tmp_path):
    marks = [{"entity": "intent", "value": '"book"'}, {"entity": "city", "role": "goal", "start": 3, "end": 7}]
    files = {
        "app.json": {"version": 20160513, "data": {"lang": "en"}},
        "expressions.json": {"data": [{"text": "to Oslo", "entities": marks}]},
        "entities/intent.json": {"data": {"name": "intent", "values": [{"value": "book", "expressions": ["to Oslo"]}]}},
        "entities/city.json": {"data": {"name": "city", "values": [{"value": "New York", "expressions": ["NYC"]}]}},
    }
    dataset = from_zip(tmp_path, files)
    assert (marked(dataset), dataset.labels) == (["to [Oslo](city:goal)"], ["book"])
    assert values(dataset) == {"city": samples.CITIES}
    assert from_file(tmp_path, files["expressions.json"]).labels == ["book"]


def test_snips_without_synonyms_and_its_benchmark(tmp_path):
    entities = {"city": samples.SNIPS["entities"]["city"] | {"use_synonyms": False}, "snips/datetime": {}}
    dataset = from_file(tmp_path, samples.SNIPS | {"entities": entities})
    assert values(dataset) == {"city": {"New York": (), "NYC": ()}}
    assert dataset.values.kinds == {"snips/datetime": "datetime"}
    benchmark = {"Play": [{"data": [{"text": "play "}, {"text": "jazz", "entity": "genre"}]}]}
    assert marked(from_file(tmp_path, benchmark)) == ["play [jazz](genre)"]


MARKDOWN = """## intent:book
- to [NYC](city:New York) or [Rome]{"entity": "city", "role": "goal"}
oops
## regex:city
- [A-Z]{3}
## lookup:city
- Oslo
  data/cities.txt
  ../secret.txt
"""


@pytest.mark.parametrize("save", [from_zip, from_folder])
def test_markdown_lookups_are_read_only_from_inside_the_project(tmp_path, save):
    write(tmp_path, "secret.txt", samples.SECRET)
    dataset = save(tmp_path, {"data/nlu.md": MARKDOWN, "data/cities.txt": "Lima\nQuito\n"})
    assert marked(dataset) == ["to [NYC](city) or [Rome](city:goal)"]
    assert dataset.entities[0][0].value == "New York"
    assert (list(values(dataset)["city"]), patterns(dataset)) == (["Oslo", "Lima", "Quito"], {"city": ("[A-Z]{3}",)})
    assert "skipped what is not an item of a section, on line 3." in warned(dataset)
    assert "left out the lookup files named on line 9." in warned(dataset)


GERMAN = samples.DIALOGFLOW_ES | {
    "intents/greet_usersays_de.json": [{"data": [{"text": text}]} for text in ("hallo", "moin", "servus", "tag")],
    "entities/city_entries_de.json": [{"value": "Wien"}],
}


def test_the_default_language_is_read_and_the_others_are_counted(tmp_path):
    dataset = from_zip(tmp_path, GERMAN)
    assert (len(dataset), values(dataset)) == (3, {"city": samples.CITIES})
    assert "read the language en, and left out 4 utterances in de (4). --language picks others" in warned(dataset)


@pytest.mark.parametrize("language", ["de", "DE", "de_AT"])
def test_language_picks_rows_and_lists(tmp_path, language):
    dataset = from_zip(tmp_path, GERMAN, language=language)
    assert (dataset.texts[0], len(dataset), values(dataset)) == ("hallo", 4, {"city": {"Wien": ()}})
    assert "left out 1 intent with no examples: 'book'" in warned(dataset)


def test_several_languages_are_read_together(tmp_path):
    english, german = (from_zip(tmp_path, GERMAN, language=code).texts for code in ("en", "de"))
    assert from_zip(tmp_path, GERMAN, language="en,fr,de,de-AT").texts == english + german


def test_a_language_that_is_not_there_is_refused(tmp_path):
    with pytest.raises(UserError, match=r"no utterances in --language 'fr'\. Its languages: de, en\."):
        from_zip(tmp_path, GERMAN, language="fr")


@pytest.mark.parametrize(
    "files",
    [
        {"models/en-US.json": samples.ALEXA, "models/de-DE.json": samples.alexa([{"name": "a", "samples": ["hallo"]}])},
        samples.LEX_V2
        | {"Shop/BotLocales/de_DE/Intents/a/Intent.json": {"sampleUtterances": [{"utterance": "hallo"}]}},
    ],
)
def test_without_a_default_language_the_largest_is_read(tmp_path, files):
    assert samples.HELLO in from_folder(tmp_path, files).texts
    assert from_folder(tmp_path, files, language="de").texts == ["hallo"]
