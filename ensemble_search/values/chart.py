"""A chart parser for the rules of a language. It finds every reading of every stretch of a text, in linear time.

A rule is a category, its patterns and perhaps a meaning, such as ("DATE", "the? DAY of? MONTH; MONTH DAY"). Semicolons
part the patterns. In a pattern, capitals name a category, `|` parts alternatives, `?` makes a part optional, and `_`
joins the words of a phrase. A reading's fields are those of its parts together, such as {"month": 3, "day": 16}. The
meaning is further fields, or else a function of the parts' fields, which gives None for no reading.

Two categories look ahead and cover no word. END is there unless a word follows that the phrase may belong with, as in
"at 10 Downing Street". NO_DIGIT is there unless a digit follows.
"""

import re
import unicodedata
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from itertools import chain, product
from typing import Any, NamedTuple

Fields = dict[str, Any]
Meaning = Fields | Callable[..., Fields | None]
Rule = tuple[str, str] | tuple[str, str, Meaning]
Item = tuple[str, int, Fields]
"""A reading's category, the index of the word after it, and its fields."""
Chart = list[dict[str, dict[int, Fields]]]
"""For each word, the readings that start there, by category and then by end."""

LONGEST = 24
"""The most words that a reading covers, which keeps the time linear."""
_ISO_TIME = r"\d{4}-\d\d-\d\d[Tt]\d\d:\d\d(?::\d\d(?:\.\d+)?)?(?:[Zz]|[+-]\d\d:\d\d)?"
_DIGITS = r"(?:(?<![\w.])\.)?\d+(?:[.,:/：．／]\d+)*"
# Digits stay together with their marks, so that no date is seen in 192.168.1.10. Chinese is read by character.
WORD = re.compile(rf"[A-Za-zÀ-ÖØ-öø-ɏ]+|{_ISO_TIME}|\d+(?:[-－]\d+){{2,8}}+(?!:)|{_DIGITS}|\S")
_VARIANTS = str.maketrans(
    "週禮個點鐘鍾時號後兩萬億這現過來從歲塊錢幣圓歐鎊韓節聖誕國慶勞動兒農曆陰舊間內負幾頭淩樓線會將經剛約親婦’–—〜",
    "周礼个点钟钟时号后两万亿这现过来从岁块钱币圆欧镑韩节圣诞国庆劳动儿农历阴旧间内负几头凌楼线会将经刚约亲妇'--~",
)
_LOOKS_AHEAD = ("END", "NO_DIGIT")


class Language(NamedTuple):
    rules: Sequence[Rule]
    numerals: Callable[[Sequence[str], int], Iterable[Item]]
    """Reads the numbers that start at a word."""
    numeral_words: Collection[str]
    triggers: Collection[str]
    """Each value that has no digit and no numeral has one of these words."""
    followers: Collection[str]
    """The words before which a phrase has ended."""
    fillers: Collection[str]
    """The words around a value that leave it as it is."""
    tenses: dict[str, int]
    """-1 for a word that puts a date in the past, and 1 for the future."""


def fold(word: str) -> str:
    """Lower a word's case, and give full-width and traditional characters their plain forms."""
    return word.lower() if word.isascii() else unicodedata.normalize("NFKC", word).lower().translate(_VARIANTS)


def merged(*parts: Fields) -> Fields | None:
    """Join the parts' fields, unless two of them disagree."""
    fields: Fields = {}
    for part in parts:
        if not fields.keys().isdisjoint(part) and any(fields.get(key, value) != value for key, value in part.items()):
            return None
        fields |= part
    return fields


def table(category: str, field: str, phrases: str, values: Iterable[Any] | None = None, **more: Any) -> list[Rule]:
    """Make a rule for each phrase, whose field has the next of `values`. Without them, write `phrase=value`."""
    pairs = zip(phrases.split(), values, strict=False) if values else (each.split("=") for each in phrases.split())
    return [(category, phrase, {field: value, **more}) for phrase, value in pairs]


class _Node:
    """A place in the patterns, which share their beginnings."""

    def __init__(self) -> None:
        self.next: dict[str, _Node] = {}
        self.complete: list[tuple[str, Meaning]] = []


class Parser:
    def __init__(self, languages: Sequence[Language]) -> None:
        self._numerals = {word: language.numerals for language in languages for word in language.numeral_words}
        self._followers = {word for language in languages for word in language.followers} | self._numerals.keys()
        self._root, self._known = _Node(), set(self._numerals)
        for category, patterns, *meaning in chain.from_iterable(language.rules for language in languages):
            for symbols in _expanded(patterns):
                node = self._root
                for symbol in symbols:
                    self._known.add(symbol)
                    node = node.next.get(symbol) or node.next.setdefault(symbol, _Node())
                node.complete.append((category, meaning[0] if meaning else {}))

    def parse(self, words: Sequence[str], read_digits: Callable[[str], Iterable[tuple[str, Fields]]]) -> Chart:
        """Parse from the last word to the first, so that all that can follow a reading is known when it is found."""
        chart: Chart = [{} for _ in words] + [{name: {len(words): {}} for name in _LOOKS_AHEAD}]
        rules = self._root.next
        for start in reversed(range(len(words))):
            word, here = words[start], chart[start]
            agenda: list[Item] = [(word, start + 1, {})] if word in self._known else []
            if word[-1:].isdecimal() or word[:1].isdecimal():
                agenda += [(category, start + 1, fields) for category, fields in read_digits(word)]
            else:
                here["NO_DIGIT"] = {start: {}}
                if word in self._numerals:
                    agenda += self._numerals[word](words, start)
            for category, end, fields in agenda:  # it grows
                ends = here.setdefault(category, {})
                if end not in ends and end - start <= LONGEST:
                    ends[end] = fields
                    if category in rules:
                        _extend(rules[category], chart, end, (fields,) if fields else (), agenda)
            if word in self._followers or not (word.isalpha() or word == "%"):
                here["END"] = {start: {}}
        return chart


def _extend(node: _Node, chart: Chart, at: int, parts: tuple[Fields, ...], agenda: list[Item]) -> None:
    """Add to the agenda each rule that is complete at this node, or that the readings from word `at` complete."""
    for category, meaning in node.complete:
        if callable(meaning):
            fields = meaning(*parts)
        else:
            fields = merged(*parts, meaning) if len(parts) + bool(meaning) > 1 else parts[0] if parts else meaning
        if fields is not None:
            agenda.append((category, at, fields))
    if node.next.keys().isdisjoint(chart[at]):
        return
    for symbol, ends in chart[at].items():
        if symbol in node.next:
            for end, fields in ends.items():
                _extend(node.next[symbol], chart, end, (*parts, fields) if fields else parts, agenda)


def _expanded(patterns: str) -> Iterator[Iterable[str]]:
    """Yield each sequence of words and categories that the patterns allow."""
    for pattern in patterns.split(";"):
        choices = []
        for part in pattern.split():
            options = part.removesuffix("?").split("|")
            symbols = [[each] if each.isupper() else WORD.findall(each.replace("_", " ")) for each in options]
            choices.append([*symbols, []] if part.endswith("?") else symbols)
        yield from map(chain.from_iterable, product(*choices))
