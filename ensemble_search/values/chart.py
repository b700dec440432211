"""A chart parser for the rules of a language. It finds every reading of every stretch of a text, in linear time.

A rule is a category, its patterns and perhaps a meaning, such as ("DATE", "the? DAY of? MONTH; MONTH DAY"). Semicolons
part the patterns. In a pattern, capitals name a category, `|` parts alternatives, `?` makes a part optional, and `_`
joins the words of a phrase. A reading's fields are those of its parts together, such as {"month": 3, "day": 16}. The
meaning is further fields, or else a function of the parts' fields, which gives None for no reading.

Two categories look ahead and cover no word. END is there unless a word follows that the phrase may belong with, as in
"at 10 Downing Street". NO_DIGIT is there unless a digit follows.

Some categories only steer others. UNREAD hides the values in a phrase that would be misread. No date, time or duration
ends inside an UNCUT phrase, or starts at the third word of a NO_TIME. A HINT gives a later time its part of the day.
"""

import re
import unicodedata
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from functools import lru_cache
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
_LONGEST_WORD = 64
"""No longer word has a reading, so the cache keeps no more of one."""
_ISO_TIME = r"\d{4}-\d\d-\d\d[Tt]\d\d:\d\d(?::\d\d(?:\.\d+)?)?(?:[Zz]|[+-]\d\d:\d\d)?"
_DIGITS = r"(?:(?<![\w.])\.)?\d+(?:[.,:/：．／]\d+)*"
# Digits stay together with their marks, so that no date is seen in 192.168.1.10. Chinese is read by character.
WORD = re.compile(
    rf"[A-Za-zÀ-ÖØ-öø-ɏ]+(?:\$(?<![A-Za-z]{{3}}\$))?|{_ISO_TIME}|\d+(?:[-－]\d+){{2,8}}+(?!:)|{_DIGITS}|\S"
)
_VARIANTS = str.maketrans(
    "週禮個點鐘鍾時號後兩萬億這現過來從歲塊錢幣圓歐鎊韓節聖誕國慶勞動兒農曆陰舊間內負幾頭淩樓線會將經剛約親婦買轉還發丟’–—〜",
    "周礼个点钟钟时号后两万亿这现过来从岁块钱币圆欧镑韩节圣诞国庆劳动儿农历阴旧间内负几头凌楼线会将经刚约亲妇买转还发丢'--~",
)
_NO_WORD: dict[int, Fields] = {0: {}}
"""The reading of a category that looks ahead. Its end of 0 stands for wherever it starts."""
_AT_WORD = {"NO_DIGIT": _NO_WORD}
_AT_END = {"NO_DIGIT": _NO_WORD, "END": _NO_WORD}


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


class _Word(NamedTuple):
    """What is true of a word wherever it stands."""

    readings: dict[str, Fields]
    """Those of the word alone."""
    looks_ahead: dict[str, dict[int, Fields]]
    nexts: set[str]
    """The words and categories that may follow it in a pattern."""


class Parser:
    def __init__(
        self, languages: Sequence[Language], read_digits: Callable[[str], Iterable[tuple[str, Fields]]]
    ) -> None:
        self._read_digits, self._word = read_digits, lru_cache(maxsize=8192)(self._read_word)
        self._numerals = {word: language.numerals for language in languages for word in language.numeral_words}
        self._followers = {word for language in languages for word in language.followers} | self._numerals.keys()
        root, self._known = _Node(), set(self._numerals)
        for category, patterns, *meaning in chain.from_iterable(language.rules for language in languages):
            for symbols in _expanded(patterns):
                node = root
                for symbol in symbols:
                    self._known.add(symbol)
                    node = node.next.get(symbol) or node.next.setdefault(symbol, _Node())
                node.complete.append((category, meaning[0] if meaning else {}))
        self._rules = root.next

    def parse(self, words: Sequence[str]) -> Chart:
        """Parse from the last word to the first, so that all that can follow a reading is known when it is found."""
        chart: Chart = [_AT_WORD] * len(words) + [_AT_END]
        for start in reversed(range(len(words))):
            word, after = words[start], start + 1
            if word not in self._known and word.isalpha():
                chart[start] = _AT_END if word in self._followers else _AT_WORD
                continue
            readings, looks_ahead, nexts = self._word(word[:_LONGEST_WORD])
            here = chart[start] = looks_ahead.copy()
            for category, fields in readings.items():
                here[category] = {after: fields}
            agenda = list(self._numerals[word](words, start)) if word in self._numerals else []
            if not nexts.isdisjoint(chart[after]):
                for category, fields in readings.items():
                    if category in self._rules:
                        _extend(self._rules[category], chart, after, (fields,) if fields else (), agenda)
            for category, end, fields in agenda:  # it grows
                ends = here.setdefault(category, {})
                if end not in ends and end - start <= LONGEST:
                    ends[end] = fields
                    if node := self._rules.get(category):
                        _complete(node, end, parts := (fields,) if fields else (), agenda)
                        _extend(node, chart, end, parts, agenda)
        return chart

    def _read_word(self, word: str) -> _Word:
        has_digit = word[-1:].isdecimal() or word[:1].isdecimal()
        agenda: list[Item] = [(word, 1, {})] if word in self._known else []
        agenda += [(category, 1, fields) for category, fields in (self._read_digits(word) if has_digit else ())]
        readings: dict[str, Fields] = {}
        nexts: set[str] = set()
        for category, _, fields in agenda:  # it grows
            if category not in readings:
                readings[category] = fields
                if node := self._rules.get(category):
                    _complete(node, 1, (fields,) if fields else (), agenda)
                    nexts.update(node.next)
        holds = {"NO_DIGIT": not has_digit, "END": word in self._followers or not (word.isalpha() or word == "%")}
        return _Word(readings, {name: _NO_WORD for name in holds if holds[name]}, nexts)


def _complete(node: _Node, at: int, parts: tuple[Fields, ...], agenda: list[Item]) -> None:
    """Add to the agenda each rule that is complete at this node."""
    for category, meaning in node.complete:
        if callable(meaning):
            fields = meaning(*parts)
        else:
            fields = merged(*parts, meaning) if len(parts) + bool(meaning) > 1 else parts[0] if parts else meaning
        if fields is not None:
            agenda.append((category, at, fields))


def _extend(node: _Node, chart: Chart, at: int, parts: tuple[Fields, ...], agenda: list[Item]) -> None:
    """Add to the agenda each rule that the readings from word `at` complete."""
    for symbol in chart[at]:
        if symbol in node.next:
            following = node.next[symbol]
            for end, fields in chart[at][symbol].items():
                longer = (*parts, fields) if fields else parts
                if following.complete:
                    _complete(following, end or at, longer, agenda)
                if following.next:
                    _extend(following, chart, end or at, longer, agenda)


def _expanded(patterns: str) -> Iterator[Iterable[str]]:
    """Yield each sequence of words and categories that the patterns allow."""
    for pattern in patterns.split(";"):
        choices = []
        for part in pattern.split():
            options = part.removesuffix("?").split("|")
            symbols = [[each] if each.isupper() else WORD.findall(each.replace("_", " ")) for each in options]
            choices.append([*symbols, []] if part.endswith("?") else symbols)
        yield from map(chain.from_iterable, product(*choices))
