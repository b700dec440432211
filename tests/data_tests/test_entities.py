"""Entities, lists and out-of-scope rows, from Rasa's files and from our JSON Lines."""

import json

import pytest

from ensemble_search.data import checks, limits
from ensemble_search.data.dataset import ReadOptions, Splits, joined
from ensemble_search.data.labels import OUT_OF_SCOPE_LABEL, respell
from ensemble_search.data.sources import load_splits, read_labelled
from ensemble_search.errors import UserError
from tests.data_tests.files import as_lines, as_parquet, as_rasa, read, write
from trainables.entity_lists.entity_list import EntityList
from trainables.spans import Span, without_overlaps

NLU = r"""nlu:
- intent: book
  examples: |
    - fly from [Oslo](city) to [NYC](city:New York)
    - [two]{"entity": "count", "value": 2, "group": 1} to [Rome]{"entity": "city", "role": "to", "value": "Rome"}
    - visit [Nice][{"entity": "city"}, {"entity": "resort", "role": "to"}] with [01234](zip)
    - a bare [word]
- synonym: New York
  examples: |
    - NYC
    - the big apple
- lookup: airline
  examples: |
    - KLM
- lookup: airline
  examples:
  - text: SAS
- regex: zip
  examples: |
    - \d{5}
- regex: greeting
  examples: |
    - hey+
"""
LISTS = (
    EntityList(values={"New York": ("NYC", "the big apple")}),
    EntityList(entity="airline", values={"KLM": (), "SAS": ()}),
    EntityList(entity="zip", patterns=(r"\d{5}",)),
)


def row(text, *spans, intent="book"):
    """Each span is a piece of the text and its type."""
    marks = [{"start": text.index(piece), "end": text.index(piece) + len(piece), "entity": e} for piece, e in spans]
    return {"text": text, "intent": intent, "entities": marks}


def marked(dataset):
    rows = zip(dataset.texts, dataset.entities, strict=True)
    return [[text[span.start : span.end] for span in spans] for text, spans in rows]


def warnings_of(dataset, **others):
    return "\n".join(checks.check(Splits("data", dataset, **others)).warnings)


def test_rasa_markup_and_lists(tmp_path):
    write(tmp_path, "domain.yml", "entities: [airline]")
    dataset = read(tmp_path, "nlu.yml", NLU)
    assert dataset.texts == ["fly from Oslo to NYC", "two to Rome", "visit Nice with 01234", "a bare [word]"]
    assert dataset.entities == [
        (Span(9, 13, "city"), Span(17, 20, "city", value="New York")),
        (Span(0, 3, "count", group="1", value="2"), Span(7, 11, "city", role="to")),
        (Span(6, 10, "city"), Span(6, 10, "resort", role="to"), Span(16, 21, "zip")),
        (),
    ]
    assert without_overlaps(dataset.entities[2]) == (Span(6, 10, "city"), Span(16, 21, "zip"))
    assert (dataset.lists, dataset.entity_types) == (LISTS, ("airline", "city", "count", "resort", "zip"))
    [warning] = dataset.warnings
    assert "regexes that are not named after an entity type are not used: 'greeting'." in warning


@pytest.mark.parametrize("braces", ["{'entity': 'city'}", "{“entity”: “city”}", '{"role": "to"}', '[{"entity": }]'])
def test_braces_that_cannot_be_read_get_a_warning(tmp_path, braces):
    dataset = read(tmp_path, "nlu.yml", as_rasa([(f"to [Oslo]{braces} by [bus](mode)", "book")]))
    assert (dataset.texts, marked(dataset)) == (["to Oslo by bus"], [["bus"]])
    assert "in an entity's braces is left out in 1 row, on line 5" in dataset.warnings[0]


def test_rasa_json(tmp_path):
    write(tmp_path, "domain.yml", "entities: [airline]")
    spans = [{"start": 3, "end": 6, "entity": "zip", "value": "New York", "role": "to", "group": "1"}]
    sections = {
        "common_examples": [{"text": "to NYC", "intent": "faq/fly", "entities": spans}],
        "entity_synonyms": [{"value": "New York", "synonyms": ["NYC", "the big apple"]}],
        "lookup_tables": [{"name": "airline", "elements": ["KLM", "SAS"]}, {"name": "food", "elements": "food.txt"}],
        "regex_features": [{"name": "zip", "pattern": r"\d{5}"}, {"name": "hi", "pattern": "hi"}, {"regex": "x"}],
    }
    dataset = read(tmp_path, "nlu.json", json.dumps({"rasa_nlu_data": sections}))
    assert (dataset.entities, dataset.lists) == ([(Span(3, 6, "zip", "to", "1", "New York"),)], LISTS)
    assert dataset.retrieval_intents == ("faq",)
    for message in ("that name a file are not read", "lack the keys of Rasa's format", "are not used: 'hi'"):
        assert message in " ".join(dataset.warnings)


def test_a_regex_may_be_named_in_another_file_or_in_the_domain(tmp_path):
    regexes = "".join(f"- regex: {name}\n  examples: '- x+'\n" for name in ("zip", "iban", "code", "other"))
    write(tmp_path, "data/a.yml", "nlu:\n" + regexes)
    write(tmp_path, "data/b.yml", as_rasa([("to [01234](zip)", "book")]))
    write(tmp_path, "domain.yml", "entities:\n- iban\n- code:\n    roles: [old]\n")
    assert [each.entity for each in read_labelled(tmp_path, ReadOptions()).lists] == ["zip", "iban", "code"]


@pytest.mark.parametrize(
    ("before", "piece", "after", "expected"),
    [
        ("👩‍🔧😀 to ", "Oslo", " 😀", "Oslo"),
        ("cafe\u0301 in ", "Orle\u0301ans", " please", "Orléans"),
        ("ｆｌｙ ｔｏ ", "ＮＹＣ", "！", "ＮＹＣ"),
        ("  \u200b to", " Oslo ", "now  ", "Oslo"),
        ("明天去", "北京", "的机票", "北京"),
        ("\u1112\u1161\u11ab ", "\u1109\u1165", "", "서"),
    ],
)
def test_offsets_survive_cleaning(tmp_path, before, piece, after, expected):
    ours = read(tmp_path, "a.jsonl", as_lines([row(before + piece + after, (piece, "city"))]))
    rasa = read(tmp_path, "a.yml", as_rasa([(f"{before}[{piece}](city){after}", "book")]))
    assert marked(ours) == marked(rasa) == [[expected]]
    assert (ours.texts, ours.entities, ours.warnings) == (rasa.texts, rasa.entities, ())
    assert "cut a word" not in warnings_of(ours)


def test_offsets_survive_escapes(tmp_path):
    dataset = read(tmp_path, "a.yml", as_rasa([(r"\ud83d\ude00 caf\u00e9 [Malm\u00f6](city) now", "book")]))
    assert (dataset.texts, dataset.entities) == (["😀 café Malmö now"], [(Span(7, 12, "city"),)])


OURS = [
    {"text": "fly to NYC", "intent": "book", "entities": [{"start": 7, "end": 10, "entity": "city", "role": "to"}]},
    {"text": "cancel it and refund me", "intents": ["refund", "cancel"]},
    {"text": "tell me a joke", "out_of_scope": True},
    {"entity": "city", "values": {"New York": ["NYC"], "Oslo": []}, "patterns": []},
]


@pytest.mark.parametrize("write_as", [as_lines, json.dumps])
@pytest.mark.parametrize("order", [1, -1])
def test_our_json_lines(tmp_path, write_as, order):
    dataset = read(tmp_path, "a.jsonl", write_as(OURS[::order]))
    assert dataset.labels[::order] == ["book", "cancel#refund", OUT_OF_SCOPE_LABEL]
    assert dataset.entities[::order] == [(Span(7, 10, "city", "to"),), (), ()]
    assert dataset.lists == (EntityList(entity="city", values={"New York": ("NYC",), "Oslo": ()}),)
    assert (dataset.oos_label, dataset.warnings, dataset.assistant) == (OUT_OF_SCOPE_LABEL, (), None)


def test_out_of_scope_rows_take_the_label_of_the_flag_or_the_model(tmp_path):
    dataset = read(tmp_path, "a.jsonl", as_lines(OURS[2:3]), oos_label="other")
    assert (dataset.labels, Splits("a", dataset).oos_label) == (["other"], "other")
    assert respell([OUT_OF_SCOPE_LABEL], ["book"], "other") == ["other"]
    with pytest.raises(UserError, match="has no row with an intent"):
        checks.require_trainable(Splits("a", dataset))


def test_out_of_scope_may_still_be_the_label_column(tmp_path):
    content = as_lines([{"text": "a", "out_of_scope": True}, {"text": "b", "out_of_scope": False}])
    assert read(tmp_path, "a.jsonl", content, label_column="out_of_scope").labels == ["true", "false"]


def test_entities_in_parquet_and_as_labelling_tools_write_them(tmp_path):
    span = {"start": 3, "end": 7, "entity": "city", "role": None}
    table = read(tmp_path, "a.parquet", as_parquet([("to Oslo", "book", [span])], ("text", "label", "entities")))
    forms = [[[3, 7, "city"]], [{"start": 3.0, "end": 7.0, "label": "city"}]]
    lines = read(tmp_path, "a.jsonl", as_lines({"utterance": "to Oslo", "label": "a", "entities": e} for e in forms))
    assert [*table.entities, *lines.entities] == [(Span(3, 7, "city"),)] * 3


@pytest.mark.parametrize(
    ("entities", "message"),
    [
        ([{"start": 3, "end": 8, "entity": "city"}], "out of range"),
        ([{"start": -1, "end": 2, "entity": "city"}], "out of range"),
        ([{"start": 5, "end": 3, "entity": "city"}], "out of range"),
        ([{"start": 2, "end": 3, "entity": "city"}], "are empty"),
        ([{"start": 3.5, "end": 7, "entity": "city"}], "whole numbers as offsets"),
        ([{"entity": "city", "value": "Oslo"}], "whole numbers as offsets"),
        ([{"start": 3, "end": 7}], "lack a type"),
        ({"city": "Oslo"}, "whole numbers as offsets"),
        (["city"], "whole numbers as offsets"),
    ],
)
def test_a_bad_span_is_left_out_and_its_row_kept(tmp_path, entities, message):
    dataset = read(tmp_path, "a.jsonl", as_lines([row("hi"), {**row("to Oslo"), "entities": entities}]))
    [warning] = dataset.warnings
    assert (len(dataset), dataset.entities) == (2, ())
    assert message in warning
    assert "in 1 row, on line 2" in warning


@pytest.mark.parametrize("bad", [{"values": "Oslo"}, {"values": {"a": {"b": 1}}}, {"entity": None, "patterns": ["a"]}])
def test_a_bad_list_is_refused_with_its_line(tmp_path, bad):
    with pytest.raises(UserError, match="line 2 is not a valid list of an entity type's values"):
        read(tmp_path, "a.jsonl", as_lines([row("hi"), {"entity": "city", **bad}]))


def test_patterns_that_do_not_compile_get_a_warning(tmp_path):
    patterns = {"entity": "zip", "patterns": ["(a", r"\d+", "a{100000000}"]}
    dataset = read(tmp_path, "a.jsonl", as_lines([row("hi"), patterns]))
    assert dataset.lists == (EntityList(entity="zip", patterns=(r"\d+",)),)
    assert "left out 2 patterns that cannot be compiled: '(a' of 'zip' (missing )" in dataset.warnings[0]


def test_too_many_types_are_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MAX_ENTITY_TYPES", 2)
    assert read(tmp_path, "a.jsonl", as_lines(row("hi", ("hi", name)) for name in "ab")).entity_types == ("a", "b")
    with pytest.raises(UserError, match="past the limit of 2 entity types"):
        read(tmp_path, "a.jsonl", as_lines(row("hi", ("hi", name)) for name in "abc"))


def test_joined_rows_keep_their_entities(tmp_path):
    both = joined([read(tmp_path, "a.jsonl", as_lines([row("hi")])), read(tmp_path, "b.jsonl", as_lines(OURS))])
    assert (marked(both), len(both.lists), both.oos_label) == ([[], ["NYC"], [], []], 1, OUT_OF_SCOPE_LABEL)


CLEAN = [row(f"fly to {city}", (city, "city")) for city in ("Oslo", "Rome", "Bern", "New York", "Riga")]


def test_an_affix_of_several_values_gets_no_warning_but_a_miscounted_offset_does(tmp_path):
    def warnings(*words):
        rows = [row(f"{word} hava", (word[:4], "city")) for word in words]
        return warnings_of(read(tmp_path, "a.jsonl", as_lines([*CLEAN, *rows])))

    assert "cut a word" not in warnings("Limada", "Bonnda")
    assert "2 training spans would cut a word" in warnings("Limada", "Bonnda", "Paris", "Tunis")


def test_one_intent_with_entities_is_valid_and_counted(tmp_path):
    splits = Splits("a", read(tmp_path, "a.jsonl", as_lines([*CLEAN, *OURS[2:]])))
    checks.require_trainable(splits)
    found = checks.check(splits)
    assert (found.rows, found.intents, found.entities, found.out_of_scope) == (5, {"book": 5}, {"city": 5}, 1)
    assert checks.render(found) == (
        "5 rows, 1 intent, and 1 out-of-scope row\n\n  5  100.0%  book\n\n5 entity spans, 1 type\n\n  5  city\n\n"
        "1 entity list\n\n  city: 2 values, 1 synonym\n\nNo warnings."
    )


@pytest.mark.parametrize(
    ("extra", "message"),
    [
        (row("see Los Angeles", ("Los Angeles", "city"), ("Angeles", "city")), "Entities overlap in 1 training row"),
        (row("see Paris", ("Pari", "city")), "1 training span would cut a word: 'Pari' as 'city' in a.jsonl line 6"),
        (row("see 👩‍🔧", ("👩", "city")), "would cut a word"),
        (row("by bus", ("bus", "mode")), "1 rare entity type, with fewer than 5 spans and no list"),
        (row("see NEW  york"), "'New York' as 'city' in a.jsonl line 4, but not in a.jsonl line 6"),
    ],
)
def test_warnings(tmp_path, extra, message):
    [warning] = checks.check(Splits("a", read(tmp_path, "a.jsonl", as_lines([*CLEAN, extra])))).warnings
    assert message in warning


def test_a_value_inside_a_word_or_another_entity_is_not_unmarked(tmp_path):
    rows = [*CLEAN, row("see Romeo"), row("see York", ("York", "city")), row("去北京", ("北京", "city"))]
    assert warnings_of(read(tmp_path, "a.jsonl", as_lines(rows))) == ""
    assert "'北京' as 'city'" in warnings_of(read(tmp_path, "a.jsonl", as_lines([*rows, row("北京的天气")])))


def test_a_span_may_end_where_a_tagger_can_end_one(tmp_path):
    rows = [
        *CLEAN,
        row("서울에 가요", ("서울", "city")),
        row("Riga's gate", ("Riga", "city")),
        row("to LA1", ("LA", "city")),
    ]
    assert warnings_of(read(tmp_path, "a.jsonl", as_lines(rows))) == ""


def test_types_that_training_never_saw(tmp_path):
    test = read(tmp_path, "test.jsonl", as_lines([row("by bus", ("bus", "mode")), OURS[2]]))
    warning = warnings_of(read(tmp_path, "a.jsonl", as_lines(CLEAN)), test=test)
    assert "never saw" in warning and "'mode' (1 span, test.jsonl line 1)" in warning


CONFIG = """pipeline:
- name: DIETClassifier
- name: DucklingEntityExtractor
  dimensions: ["time", "count", "distance"]
- name: SpacyEntityExtractor
- name: addons.Sentiment
- name: FallbackClassifier
  threshold: 0.7
"""


@pytest.mark.parametrize("data", ["", "data", "data/nlu/a.yml"])
def test_what_an_outside_server_bypasses(tmp_path, data):
    write(tmp_path, "data/nlu/a.yml", NLU)
    write(tmp_path, "config.yml", CONFIG)
    found = checks.check(load_splits(str(tmp_path / data), None, None, ReadOptions())).warnings
    duckling, spacy, fallback, custom = (warning for warning in found if warning.startswith("config.yml"))
    assert "DucklingEntityExtractor is bypassed. These entity types will not be filled: 'distance'." in duckling
    assert "such as PERSON and GPE, will not be filled" in spacy
    assert "FallbackClassifier is bypassed. For answers of nlu_fallback, train with --reject-rate" in fallback
    assert "'addons.Sentiment'" in custom


@pytest.mark.parametrize(
    ("config", "expected"),
    [
        ("language: en\npipeline: null\n", ["FallbackClassifier is bypassed"]),
        ("pipeline:\n- name: DIETClassifier\n# - name: FallbackClassifier\n", []),
        ("recipe: default.v1\npipeline: []\n", []),
        ("theme: dark\n", []),
        ("pipeline:\n\t- name", ["line 2 is not valid YAML"]),
    ],
)
def test_other_configs(tmp_path, config, expected):
    write(tmp_path, "config.yml", config)
    found = [line for line in warnings_of(read(tmp_path, "nlu.yml", NLU)).split("\n") if line.startswith("config.yml")]
    assert all(part in line for part, line in zip(expected, found, strict=True))


def test_only_rasa_files_have_retrieval_intents(tmp_path):
    rows = [("a", "faq/hours"), ("b", "greet+chat/name"), ("c", "a/b/c")]
    assert read(tmp_path, "a.yml", as_rasa(rows), multi_label=True).retrieval_intents == ("chat", "faq")
    assert read(tmp_path, "a.csv", "text,intent\na,faq/hours\n").retrieval_intents == ()


def test_spans_in_out_of_scope_rows_are_said_not_to_be_learned(tmp_path):
    outside = {"text": "a joke today", "out_of_scope": True, "entities": [{"start": 7, "end": 12, "entity": "day"}]}
    path = write(tmp_path, "rows.jsonl", "\n".join(map(json.dumps, [{"text": "hi", "intent": "greet"}, outside])))
    found = checks.check(Splits("rows", read_labelled(path, ReadOptions()))).warnings
    assert any("No tagger learns from 1 span in out-of-scope rows: 'today' as 'day'" in each for each in found)
