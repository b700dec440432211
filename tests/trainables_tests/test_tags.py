"""The taggers' tokens, and the way from spans to tags and back."""

import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from trainables.spans import Span
from trainables.tags import Kind, TagSet, token_counts, tokenise

TAGS = TagSet(kinds=(Kind("city"), Kind("city", "to")))


@pytest.mark.parametrize(
    ("text", "pieces", "words"),
    [
        ("  London's 5kg", "London ' s 5 kg", "london ' s 5 kg"),
        ("去ＮＹＣ12点", "去 ＮＹＣ 12 点", "去 nyc 12 点"),
        ("Cafe\u0301👋🏽\u200b!", "Cafe\u0301 👋🏽 !", "café 👋🏽 !"),
        ("서울에 ไปดี", "서 울 에 ไ ป ดี", "서 울 에 ไ ป ดี"),
        ("नमस्ते Straße", "नमस्ते Straße", "नमस्ते strasse"),
    ],
)
def test_tokens_point_into_the_text_as_it_is(text, pieces, words):
    assert [text[token.start : token.end] for token in tokenise(text)] == pieces.split()
    assert [token.word for token in tokenise(text)] == words.split()


def test_a_word_that_the_limit_would_cut_is_left_out():
    assert [token.word for token in tokenise(" " * 9 + "a" * 99_995 + " oslo x")][1:] == ["oslo"]
    assert [token.word for token in tokenise("a" * 99_996 + " oslo")][1:] == []


def test_every_entity_has_a_plain_kind():
    tags = TagSet.of([[Span(0, 1, "city", "to", "1")], []], ["zip", None])
    assert tags.kinds == (Kind("city"), Kind("city", "to", "1"), Kind("zip"))
    assert (tags.size, tags.entities) == (7, ("city", "zip"))
    assert TagSet.model_validate_json(tags.model_dump_json()) == tags


def test_cut_overlapping_and_unknown_spans():
    spans = [Span(0, 3, "city"), Span(0, 7, "city", "to"), Span(9, 13, "day"), Span(14, 18, "city")]
    assert TAGS.encode(["New York noon Oslo"], [spans]).tolist() == [3, 4, 0, 1]


@settings(max_examples=50, derandomize=True, deadline=None)
@given(st.lists(st.text(max_size=12), max_size=4), st.randoms(use_true_random=False))
def test_spans_come_back_from_their_tags(texts, random):
    spans = []
    for tokens in map(tokenise, texts):
        groups = [tokens[at : at + random.randint(1, 2)] for at in range(0, len(tokens), 2)]
        spans.append([Span(group[0].start, group[-1].end, *random.choice(TAGS.kinds)) for group in groups])
    found = TAGS.decode(texts, np.eye(TAGS.size, dtype=np.float32)[TAGS.encode(texts, spans)])
    assert found == [[(span, 1.0) for span in row] for row in spans]


def test_decoding_finds_the_best_valid_tags():
    texts = ["a b c d", "", "a", "a b c"] * 10
    probabilities = np.random.default_rng(0).dirichlet([0.5] * 5, token_counts(texts).sum()).astype(np.float32)
    best = []
    for own in np.split(probabilities, token_counts(texts).cumsum())[:-1]:
        paths = itertools.product(range(5), repeat=len(own))
        valid = [p for p in paths if all(b not in (2, 4) or a in (b - 1, b) for a, b in itertools.pairwise((0, *p)))]
        best += max(valid, key=lambda path, own=own: own[np.arange(len(own)), list(path)].prod())
    spans = [[each.span for each in row] for row in TAGS.decode(texts, probabilities)]
    assert TAGS.encode(texts, spans).tolist() == best != probabilities.argmax(axis=1).tolist()


def test_confidence_falls_if_the_span_may_go_on():
    probabilities = np.array([[0.1, 0.9, 0, 0, 0], [0.7, 0, 0.3, 0, 0]], dtype=np.float32)
    assert TAGS.decode(["New York"], probabilities) == [[(Span(0, 3, "city"), pytest.approx(0.7))]]
    with pytest.raises(ValueError, match="Expected 1 tokens by 5 tags"):
        TAGS.decode(["York"], probabilities)
