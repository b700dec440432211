"""Reading a text: its words, every way to parse them, and the value that one of those ways stands for."""

import re
from collections.abc import Sequence
from datetime import date, datetime
from functools import cache, partial
from itertools import compress
from typing import NamedTuple, cast

from ensemble_search.values import contacts, dates
from ensemble_search.values.chart import WORD, Fields, Language, Parser, fold
from ensemble_search.values.chinese import CHINESE
from ensemble_search.values.digits import DIGITS, read_digits
from ensemble_search.values.english import ENGLISH
from ensemble_search.values.forms import Resolved
from ensemble_search.values.locales import UNKNOWN, Locale
from ensemble_search.values.tense import direction

CALENDAR = ("DATETIME", "DATE", "TIME", "PERIOD", "RANGE")
"""The categories of dates and times."""
_DIGIT = re.compile(r"\d")
_LETTERS = "".join(each.lower() if each.isalpha() else " " for each in map(chr, range(128)))
_HINT_REACH = 12


class Value(NamedTuple):
    start: int
    end: int
    resolved: Resolved


class Phrase(NamedTuple):
    """One way to read the words from `first` up to `after`."""

    first: int
    after: int
    category: str
    fields: Fields


class Reader:
    """Reads values as one locale writes them, in English and Chinese unless the languages rule them out."""

    def __init__(self, locale: str, languages: Sequence[str] = ()) -> None:
        self.locale = Locale.of(locale)
        codes = {Locale.of(code).language for code in (locale, *languages)}
        # Other languages would be misread: "sept" is 7 in French, and 一日 a date in Japanese.
        english, chinese = not codes.isdisjoint(("en", "zh", UNKNOWN)), "zh" in codes or "ja" not in codes
        self.parser, known = _parser(self.locale, english, chinese), _languages(english, chinese)
        self.fillers = {word for language in known for word in language.fillers}
        self._triggers = {word for language in known for word in (*language.triggers, *language.numeral_words)}

    def may_have_value(self, text: str) -> bool:
        """Say quickly whether a text is worth parsing."""
        if _DIGIT.search(text) or contacts.may_have_address(text):
            return True
        words = text.translate(_LETTERS).split() if text.isascii() else WORD.findall(fold(text))
        return not self._triggers.isdisjoint(words)


def _languages(english: bool, chinese: bool) -> list[Language]:
    return [DIGITS, *compress((ENGLISH, CHINESE), (english, chinese))]


@cache
def _parser(locale: Locale, english: bool, chinese: bool) -> Parser:
    return Parser(_languages(english, chinese), partial(read_digits, locale))


class Reading:
    """One text, parsed, as it is read at one time."""

    def __init__(self, reader: Reader, text: str, now: datetime) -> None:
        self.reader, self.text, self.now = reader, text, now
        found = list(WORD.finditer(text))
        self.words = list(map(str.lower if text.isascii() else fold, map(re.Match.group, found)))
        self.starts, self.ends = list(map(re.Match.start, found)), list(map(re.Match.end, found))
        self.chart = reader.parser.parse(self.words)

    def whole(self, category: str) -> Fields | None:
        """Read all of the text as one category, if it is one."""
        return self.chart[0].get(category, {}).get(len(self.words))

    def cuts_a_phrase(self, first: int, after: int) -> bool:
        """Say whether these words end inside a phrase that stays whole, as "March 5 2000" does in "2000 dollars"."""
        return any(max(here["UNCUT"]) > after for here in self.chart[first:after] if "UNCUT" in here)

    def value(self, phrase: Phrase, resolved: Resolved | None) -> Value | None:
        return resolved and Value(self.starts[phrase.first], self.ends[phrase.after - 1], resolved)

    def resolved(self, phrase: Phrase) -> Resolved | None:
        """Give what a phrase stands for. It is None for a date that does not exist."""
        fields, locale = phrase.fields, self.reader.locale
        if phrase.category == "MONEY" or "currency" in fields:
            currency = locale.currency(fields.get("currency"))
            return {"kind": "money", "value": _plain(fields["number"]), "currency": currency}
        if "number" in fields:
            return {"kind": "number", "value": _plain(fields["number"])}
        if "ordinal" in fields:
            return {"kind": "ordinal", "value": fields["ordinal"]}
        if fields.keys() == {"length"}:
            return {"kind": "duration", "value": _plain(dates.seconds(fields))}
        try:
            return calendar_form(self.settle(phrase))
        except (ValueError, OverflowError):
            return None

    def settle(self, phrase: Phrase) -> dates.Stretch:
        """Find the time that a phrase names, by its sentence's tense and part of the day."""
        fields, region = phrase.fields, self.reader.locale.region
        if fields.get("region", region) != region:
            raise ValueError("a holiday that other countries keep on other days")
        if dates.is_open_hour(fields) and not self.words[phrase.first].startswith("0"):
            fields = fields | self._part_of_day(phrase)
        return dates.settle(fields, self.now, direction(self.words, phrase.first, fields))

    def _part_of_day(self, phrase: Phrase) -> Fields:
        """Take the part of the day that other words agree on, as in "dinner for two at 7", or "at 7 for dinner"."""
        near = self.chart[max(0, phrase.first - _HINT_REACH) : phrase.after]
        if self.words[phrase.after : phrase.after + 1] == ["for"]:
            near.append(self.chart[phrase.after + 1])
        parts = {fields["part"] for here in near if "HINT" in here for fields in here["HINT"].values()}
        return {"part": parts.pop()} if len(parts) == 1 else {}


def calendar_form(stretch: dates.Stretch) -> Resolved:
    first, last = (each.isoformat() if type(each) is date else each.isoformat(timespec="minutes") for each in stretch)  # type: ignore[call-arg]
    if first != last:
        return {"kind": "interval", "from": first, "to": last}
    return cast(Resolved, {"kind": type(stretch[0]).__name__, "value": first})


def _plain(number: float) -> int | float:
    """Take off the error of binary fractions, and make a whole number an int."""
    rounded = float(f"{number:.15g}")
    return int(rounded) if rounded.is_integer() else rounded
