"""Finding listed values and patterns."""

import pytest

from trainables.entity_lists.entity_list import EntityList, compile_pattern
from trainables.entity_lists.matcher import ListMatcher
from trainables.entity_lists.patterns import drop_slow_patterns
from trainables.spans import Span

CITIES = EntityList(entity="city", values={"New York": ("NYC",), "York": (), "北京": ()})
ZIP = EntityList(entity="zip", patterns=(r"\d{5}", r"x*"))
SLOW = r"(a|aa)+\1b$"


def test_values_match_whole_tokens_in_any_case_and_width():
    assert ListMatcher([CITIES]).matches([" new  YORK's", "Yorkshire", "去北京ｎｙｃ"]) == [
        [Span(1, 10, "city", value="New York"), Span(6, 10, "city", value="York")],
        [],
        [Span(1, 3, "city", value="北京"), Span(3, 6, "city", value="New York")],
    ]


def test_patterns_match_whole_tokens():
    assert ListMatcher([ZIP]).matches(["邮编10115。", "1011567", ""]) == [[Span(2, 7, "zip")], [], []]


def test_synonyms_for_every_type_give_values_but_no_matches():
    matcher = ListMatcher([EntityList(entity="city", values={"LA": ()}), EntityList(values={"Los Angeles": ("LA",)})])
    assert [matcher.canonical(entity, "la") for entity in ("city", "team")] == ["Los Angeles"] * 2
    assert matcher.canonical("city", "Oslo") is None
    assert matcher.matches(["Los Angeles"]) == [[]]


def test_texts_on_which_a_pattern_is_slow_take_no_match_from_their_neighbours():
    matcher = ListMatcher([EntityList(entity="slow", patterns=(SLOW,)), ZIP])
    slow = [f"{'a' * 80}c b {10100 + number}" for number in range(40)]
    assert matcher.matches([*slow, "aab"]) == [*[[Span(84, 89, "zip")]] * 40, [Span(0, 3, "slow")]]


def test_a_pattern_that_is_slow_on_the_training_texts_is_dropped():
    lists = [EntityList(entity="slow", patterns=(SLOW, "b")), ZIP]
    kept, slow = drop_slow_patterns(lists, ["aab", *["a" * 80 + "c b"] * 10_000])
    assert ([each.patterns for each in kept], slow) == ([("b",), ZIP.patterns], (SLOW,))


def test_values_match_whatever_their_accents_and_the_dots_of_their_i():
    values = {"AT": ("Österreich",), "IST": ("İstanbul",), "light": ("Işık",), "LCJ": ("Łódź",), "yes": ("👍",)}
    matcher = ListMatcher([EntityList(entity="any", values=values)])
    texts = ["Osterreich", "istanbul", "ISTANBUL", "ışık", "IŞIK", "lodz", "👍🏽"]
    expected = ["AT", "IST", "IST", "light", "light", "LCJ", "yes"]
    assert [matcher.canonical("any", text) for text in texts] == expected
    assert [span.value for spans in matcher.matches(texts) for span in spans] == expected


def test_the_spelling_as_listed_wins_and_marks_that_make_a_letter_count():
    matcher = ListMatcher([EntityList(entity="any", values={"má": (), "ma": (), "mà": (), "कुल": (), "мой": ()})])
    found = [matcher.canonical("any", text) for text in ("ma", "mà", "má", "कल", "мои")]
    assert found == ["ma", "mà", "má", None, None]


def test_a_value_matches_after_an_arabic_or_hebrew_prefix():
    texts = ["كعكة بالشوكولاتة", "وشوكولاتة", "مشوكولاتة", "לתל אביב"]
    assert matched(texts, values={"شوكولاتة": (), "תל אביב": ()}) == [["شوكولاتة"], ["شوكولاتة"], [], ["תל אביב"]]


@pytest.mark.parametrize(
    ("pattern", "reason"),
    [("(a", "missing \\)"), ("((a{999}){999}){999}", "over 100,000"), ("(?x)(a{999} # :)\n) {999}", "over 100,000")],
)
def test_a_broken_or_enormous_pattern_is_refused(pattern, reason):
    with pytest.raises(ValueError, match=reason):
        compile_pattern(pattern)


def test_repeats_in_a_row_are_not_enormous():
    assert compile_pattern(r"(\d{40}-){4}[({]{30}\w{50}\d{99}")


def matched(texts, **listed):
    found = ListMatcher([EntityList(entity="any", **listed)]).matches(texts)
    return [[text[span.start : span.end] for span in spans] for text, spans in zip(texts, found, strict=True)]


def test_patterns_match_in_either_width():
    texts = ["订单ＱＸ－１２３４。", "见（12）"]
    assert matched(texts, patterns=(r"[A-Z]{2}-[0-9]{4}", r"（\d+）")) == [["ＱＸ－１２３４"], ["（12）"]]


def test_a_pattern_for_capitals_does_not_find_ordinary_words():
    texts = ["Please cancel flight QXZTPL", "it is qx12pl"]
    assert matched(texts, patterns=("[A-Z0-9]{6}",)) == [["QXZTPL"], ["qx12pl"]]
    assert matched(["Monday", "jfk"], patterns=("monday", "(?i)[A-Z]{3}")) == [["Monday"], ["jfk"]]


def test_values_that_differ_only_in_spaces_or_marks_are_told_apart():
    values = {"ab": (), "a b": (), "a b c": (), "a1": (), "ｶﾞ": (), "ｶ": ()}
    texts = ["a b", "ab c", "a 1", "ガ", "ab" + " \u00b4" * 5000]
    assert matched(texts, values=values) == [["a b"], ["ab"], ["a 1"], ["ガ"], ["ab"]]


def test_no_match_is_a_part_of_a_code():
    texts = ["B2A1C9", "x12345y", "A1", "12345kg"]
    assert matched(texts, values={"A1": (), "kg": ()}, patterns=(r"\d{5}",)) == [[], [], ["A1"], ["12345", "kg"]]
