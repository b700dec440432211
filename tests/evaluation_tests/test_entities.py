"""Entity figures, for a model whose entities are given."""

import json
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ensemble_search.evaluation import comparison, metrics
from ensemble_search.evaluation.entities.matching import match
from ensemble_search.model.classifier import Classifier
from ensemble_search.report.comparison import render as render_comparison
from ensemble_search.report.evaluation import render
from tests.report_tests.results import annotated, entities_in
from trainables.entity_lists.gazetteer import Gazetteer, Reliability
from trainables.spans import Span

MARKED = [
    "play [Blue](song) in [Oslo](city)",
    "play [Let It Be](song)",
    "play [Paris](song)",
    "rain in [Rome](city)",
    "hello there",
]
FOUND = [
    "play [Blue](song) in [Oslo](city)",
    "play [Let It](song) Be",
    "play [Paris](city)",
    "rain in Rome",
    "hello [there](city)",
]


@pytest.fixture(scope="module")
def model(tiny_model):
    return Classifier.load(tiny_model)


def finding(model, marked_up, types=("city", "song")):
    """The model, with a tagger that finds what these texts mark."""
    answers = dict(zip(annotated(marked_up).texts, entities_in(marked_up), strict=True))

    class Tagging(Classifier):
        def _decide(self, texts, tags=True):
            return model._decide(texts)._replace(entities=[answers[text] for text in texts])

    return Tagging(model.manifest.model_copy(update={"entity_types": types}), model.members, model.encoders)


def test_each_kind_of_fault_is_counted_and_shown(model):
    found = metrics.evaluate(finding(model, FOUND), annotated(MARKED))
    figures = json.loads(found.model_dump_json())["entities"]
    assert (figures["precision"], figures["recall"], figures["f1"], figures["roles"]) == (0.4, 0.4, 0.4, None)
    assert figures["interval"][0] < 0.4 < figures["interval"][1]
    scores = {name: (each["precision"], each["recall"]) for name, each in figures["types"].items()}
    assert scores == {"city": (1 / 3, 1 / 2), "song": (1 / 2, 1 / 3)}
    faults = [(each["line"], each["fault"]) for each in figures["wrong"]]
    assert faults == [(3, "wrong boundary"), (4, "wrong type"), (5, "missed"), (6, "spurious")]
    assert "test.yml:3 wrong boundary play [Let It Be](song) [Let It](song)" in " ".join(render(found).split())


SPANS = st.lists(
    st.builds(
        lambda at, size, kind: Span(at, at + size, kind), st.integers(0, 6), st.integers(1, 3), st.sampled_from("ab")
    ),
    unique=True,
)


@settings(derandomize=True, deadline=None)
@given(SPANS, SPANS)
def test_every_span_is_in_one_match_and_the_exact_ones_are_the_shared_ones(marked, found):
    matches = match(marked, found)
    assert sorted(each.marked for each in matches if each.marked) == sorted(marked)
    assert sorted(each.found for each in matches if each.found) == sorted(found)
    assert {each.marked for each in matches if each.exact} == set(marked) & set(found)


def test_roles_are_scored_apart_and_only_where_the_file_marks_them(model):
    tagger = finding(model, ["[Oslo](city:from) to [Rome](city:from)"])
    found = metrics.evaluate(tagger, annotated(["[Oslo](city:from) to [Rome](city:to)"]))
    assert (found.entities.f1, found.entities.roles.value, found.entities.faults["wrong role"]) == (1, 0.5, 1)
    assert "right on 1 of 2 spans" in render(found)
    plain = metrics.evaluate(tagger, annotated(["[Oslo](city) to [Rome](city)"])).entities
    assert (plain.f1, plain.roles, plain.wrong) == (1, None, [])


def test_a_file_that_marks_nothing_is_not_scored(model):
    found = metrics.evaluate(finding(model, FOUND), annotated(["hello there"]))
    assert "entities" not in json.loads(found.model_dump_json())
    assert found.warnings == [
        "The model finds entities, but the test rows mark none, so entities are not scored on them."
    ]


def test_a_model_without_entities_gets_a_note_and_no_new_key(model):
    found = metrics.evaluate(model, annotated(MARKED))
    assert not {"entities", "micro_f1", "micro_f1_interval"} & set(json.loads(found.model_dump_json()))
    assert "mark 5 entity spans, but the model finds no entities" in found.warnings[0]


def test_a_type_that_the_model_lacks_is_named(model):
    found = metrics.evaluate(finding(model, ["play Blue"]), annotated(["play [Blue](album)"]))
    assert (found.entities.f1, found.entities.types["album"].unseen) == (0, True)
    assert found.warnings == ["The model was never trained on 1 entity type (1 span, counted as missed): 'album'."]


@pytest.mark.parametrize(
    ("has_examples", "song", "f1"), [(False, "Blue", 1), (True, "Blue", 0.5), (False, "[Blue](song)", 0.8)]
)
def test_a_type_from_a_list_alone_is_scored_only_if_the_file_marks_it(model, has_examples, song, f1):
    rows = annotated([f"play {song} in [Oslo](city)", "hello there"])
    plain = finding(model, [f"play {song} in [Oslo](city)", "hello there"])
    tagger = finding(model, ["play [Blue](song) in [Oslo](city)", "[hello](song) there"])
    gazetteer = Gazetteer(reliability={"song": Reliability(has_examples=has_examples)})
    tagger.manifest = tagger.manifest.model_copy(update={"gazetteer": gazetteer})
    found, compared = metrics.evaluate(tagger, rows), comparison.compare(plain, tagger, rows)
    assert found.entities.f1 == compared.entities.f1.after == f1
    assert found.warnings == compared.warnings
    assert ["are not scored: 'song'." in warning for warning in found.warnings] == [True] * (f1 == 1)


def test_an_out_of_scope_row_that_marks_nothing_is_left_out(model):
    rows = replace(
        annotated([MARKED[0], "hello there"]), labels=["music", "(out of scope)"], oos_label="(out of scope)"
    )
    found = metrics.evaluate(finding(model, FOUND), rows)
    assert (found.in_scope_rows, found.warnings, found.entities.rows, found.entities.f1) == (1, [], 1, 1)
    assert found.rejection.out_of_scope_recall.value == 0


def test_a_span_far_into_a_long_text_is_quoted_with_its_surroundings(model):
    start, end = "😀 play " * 200, " now" * 200
    found = metrics.evaluate(finding(model, [f"{start}Oslo{end}"]), annotated([f"{start}[Oslo](city){end}"]))
    [wrong] = found.entities.wrong
    assert (len(wrong.text), wrong.text[wrong.marked.start : wrong.marked.end]) == (500, "Oslo")
    assert "play [Oslo](city) now" in render(found)


def test_texts_and_types_cannot_steer_the_terminal(model):
    rows = annotated(["a \x1b]0; [x\x1by](\x1bc)"])
    tagger = finding(model, rows.texts)
    found = metrics.evaluate(tagger, rows)
    assert r"[x\x1by](\x1bc)" in render(found)
    assert "\x1b" not in render(found) + found.warnings[0] + render_comparison(comparison.compare(model, tagger, rows))


def test_compare_shows_what_changed_in_entities(model):
    found = comparison.compare(finding(model, MARKED), finding(model, FOUND), annotated(MARKED * 3))
    entities = found.entities
    assert (entities.f1.before, entities.f1.after, entities.f1.lost, entities.fixed) == (1, 0.4, 12, [])
    assert ([each.name for each in entities.worse], len(entities.broken)) == (["song", "city"], 12)
    assert "worse: it wins 0 rows and loses 12" in render_comparison(found)


def test_compare_says_which_side_has_no_entities(model):
    tagger = finding(model, MARKED)
    lost = comparison.compare(tagger, model, annotated(MARKED))
    assert (lost.entities.f1.after, lost.warnings[0][:35]) == (0, "The new model finds no entities, so")
    for old, rows, warning in (
        (model, MARKED, "neither model finds any"),
        (tagger, ["hello there"], "mark no entities"),
    ):
        found = comparison.compare(old, model, annotated(rows))
        assert found.entities is None
        assert warning in found.warnings[0]
