"""Finding the values in a text, and resolving a span of it that is known to be of some kind."""

import re
from bisect import bisect_left
from collections.abc import Collection, Iterable, Iterator, Sequence
from datetime import date, datetime
from functools import cache, cached_property, partial
from itertools import compress
from typing import NamedTuple, cast

from ensemble_search.values import contacts, dates
from ensemble_search.values.chart import LONGEST, WORD, Chart, Fields, Language, Parser, fold
from ensemble_search.values.chinese import CHINESE
from ensemble_search.values.digits import DIGITS, read_digits
from ensemble_search.values.english import ENGLISH
from ensemble_search.values.forms import CALENDAR_KINDS, Resolved, ValueKind
from ensemble_search.values.locales import UNKNOWN, Locale

_CALENDAR = ("DATETIME", "DATE", "TIME", "PERIOD", "RANGE")
_FOUND = ("UNREAD", *_CALENDAR, "CUED", "MONEY", "ORDINAL", "DURATION", "SIGNED", "COUNT")
"""The categories that are values wherever they stand. Of two that are as long, the earlier wins."""
_IS_FOUND = frozenset(_FOUND)
_DAYS = ("NTH", "MONTH", "YEAR", "MONTH_DAY", "SHORT_WEEKDAY")
_OF_KIND: dict[str, tuple[str, ...]] = {
    "number": ("COUNT", "SIGNED", "PAIR", "FRACTION", "A"),
    "ordinal": ("ORDINAL", "INTEGER"),
    "money": ("MONEY", "SIGNED", "NUMBER"),
    "duration": ("DURATION", "RATE"),
    "date": (*_CALENDAR, *_DAYS, "DAY", "DOTTED_DAY", "DURATION"),
    "time": ("TIME", "ROUGH_TIME", "PACKED_TIME", *_CALENDAR),
    "datetime": (*_CALENDAR, *_DAYS, "ROUGH_TIME"),
    "interval": (*_CALENDAR, *_DAYS, "DURATION", "RATE"),
}
"""The categories that a span of each kind may have, the likeliest first."""
_OPENING, _CLOSING = ("from", "since", "starting", "从"), ("to", "until", "till", "through", "by", "到", "至")
_PLANS = ("book", "booked", "booking", "reserved", "reservation", "scheduled", "appointment", "planned")
_SENTENCE_ENDS = frozenset(".!?;。")
_CONJUNCTIONS, _SUBJECTS = ("and", "but", "so", ","), (["i"], ["we"])
_TENSE_REACH = 30
_DIGIT = re.compile(r"\d")
_IN_CODE = re.compile(r"(?<=[A-Za-z\d])[A-Za-z\d_]|(?<=[A-Za-z]-)\d|(?<=[_#])\w|(?<=\d)-\d{3}|(?<=\d{3}-)\d{4}")
"""Matches at a place inside a code, such as AB12, ORD-7 or 555-0100."""


class Value(NamedTuple):
    start: int
    end: int
    resolved: Resolved


class Reader:
    """Reads values as one locale writes them, in English and Chinese unless the languages rule them out."""

    def __init__(self, locale: str, languages: Sequence[str] = ()) -> None:
        self.locale = Locale.of(locale)
        codes = {Locale.of(code).language for code in (locale, *languages)}
        # Other languages would be misread: "sept" is 7 in French, and 一日 a date in Japanese.
        chosen = not codes.isdisjoint(("en", "zh", UNKNOWN)), "zh" in codes or "ja" not in codes
        self.parser, known = _parser(*chosen), _languages(*chosen)
        self.fillers = {word for language in known for word in language.fillers}
        self.tenses = {word: tense for language in known for word, tense in language.tenses.items()}
        self._triggers = {word for language in known for word in (*language.triggers, *language.numeral_words)}

    def may_have_value(self, text: str) -> bool:
        """Say quickly whether a text is worth parsing."""
        if _DIGIT.search(text) or contacts.MAY_HAVE_ADDRESS.search(text):
            return True
        return not self._triggers.isdisjoint(WORD.findall(fold(text)))


def _languages(english: bool, chinese: bool) -> list[Language]:
    return [DIGITS, *compress((ENGLISH, CHINESE), (english, chinese))]


@cache
def _parser(english: bool, chinese: bool) -> Parser:
    return Parser(_languages(english, chinese))


class Reading:
    """One text, as it is read at one time. It is parsed once, when first needed."""

    def __init__(self, reader: Reader, text: str, now: datetime) -> None:
        self._reader, self.text, self.now = reader, text, now
        found = list(WORD.finditer(text))
        self._words = [fold(each[0]) for each in found]
        self._starts, self._ends = [each.start() for each in found], [each.end() for each in found]

    @cached_property
    def _chart(self) -> Chart:
        return self._reader.parser.parse(self._words, partial(read_digits, self._reader.locale))

    def find(self, kinds: Collection[str], claimed: Iterable[tuple[int, int]] = ()) -> list[Value]:
        """Find the values of these kinds outside the `claimed` spans. From the left, the longest reading wins."""
        taken = {at for start, end in claimed for at in range(start, end)}
        phones = contacts.phone_numbers(self.text, self._reader.locale.region) if "phone" in kinds else ()
        values = []
        for start, end, contact in (*contacts.addresses(self.text), *phones):
            if taken.isdisjoint(range(start, end)):
                values.append(Value(start, end, contact))
            taken.update(range(start, end))
        # The number in a sum or a duration is still a number to one who asks for neither.
        categories = [each for each in _FOUND if each not in ("MONEY", "DURATION") or each.lower() in kinds]
        after = 0
        for first, readings in enumerate(self._chart[:-1]):
            is_cued = "CUED" in self._chart[first - 1]
            if first < after or not (is_cued or not _IS_FOUND.isdisjoint(readings)):
                continue
            best = self._longest(first, categories, len(self._words))
            free = (
                next((at for at in range(first, best[0]) if self._starts[at] in taken), None)
                if best and taken
                else None
            )
            if best and free is not None:
                # Of "tomorrow at 7 pm", either part is a value without the other. Of "March 5", neither is.
                has_parts = ("hour" in best[2] and best[1] != "TIME") or "from" in best[2]
                after, best = (first, self._longest(first, _CALENDAR, free)) if has_parts else (best[0], None)
            if best:
                after, category, fields = best
                if category != "UNREAD" and (resolved := self._resolved(category, fields, first)):
                    values.append(Value(self._starts[first], self._ends[after - 1], resolved))
        return sorted((each for each in values if each.resolved["kind"] in kinds), key=lambda each: each.start)

    def resolve(self, start: int, end: int, kind: ValueKind, *, exactly: bool = False) -> Value | None:
        """Resolve a span of this kind. Unless it is read `exactly`, a number may have words beside it: "2 adults"."""
        typed = self.text[start:end]
        if kind in ("email", "url", "phone"):
            region = self._reader.locale.region
            found = contacts.phone_numbers(typed, region, True) if kind == "phone" else contacts.addresses(typed)
            return _only([Value(*each) for each in found], kind, start)
        first, after = bisect_left(self._starts, start), bisect_left(self._starts, end)
        if (first and self._ends[first - 1] > start) or (after and self._ends[after - 1] > end):  # it cuts a word
            value = Reading(self._reader, typed, self.now).resolve(0, len(typed), kind, exactly=exactly)
            return value and Value(start, end, value.resolved)
        for inner_first, inner_after in self._without_fillers(first, after):
            for category in _OF_KIND[kind]:
                if fields := self._chart[inner_first].get(category, {}).get(inner_after):
                    resolved = self._in_sentence(kind, category, fields, inner_first, inner_after)
                    return resolved and Value(self._starts[inner_first], self._ends[inner_after - 1], resolved)
        if exactly or kind in CALENDAR_KINDS:
            return None
        return _only(Reading(self._reader, typed, self.now).find({kind, "number"}), kind, start)

    def unit_seconds(self) -> float | None:
        """Measure the smallest unit that the text names, if it is a duration."""
        fields = self._chart[0].get("DURATION", {}).get(len(self._words))
        return min(dates.seconds({"length": [(1, unit)]}) for _, unit in fields["length"]) if fields else None

    def _without_fillers(self, first: int, after: int) -> Iterator[tuple[int, int]]:
        """Yield a span's words, and then with ever more of the fillers at its ends left out."""
        for start in range(first, min(after, first + LONGEST)):
            for end in range(after, max(start, after - LONGEST), -1):
                yield start, end
                if self._words[end - 1] not in self._reader.fillers:
                    break
            if self._words[start] not in self._reader.fillers:
                return

    def _longest(self, first: int, categories: Sequence[str], limit: int) -> tuple[int, str, Fields] | None:
        """Find the longest reading from a word that cuts no code. A cued reading starts after its cue, such as "at"."""
        here, cued = self._chart[first], self._chart[first - 1].get("CUED") if first else None
        if self._is_in_code(self._starts[first]):
            return None
        best = None
        for category in categories:
            for after, fields in ((cued if category == "CUED" else here.get(category)) or {}).items():
                is_longer = (best[0] if best else first) < after <= limit
                if is_longer and not self._is_in_code(self._ends[after - 1]) and self._stands(category, first, after):
                    best = after, category, fields
        return best

    def _is_in_code(self, at: int) -> bool:
        return bool(_IN_CODE.match(self.text, at)) and self.text[at].isascii()

    def _stands(self, category: str, first: int, after: int) -> bool:
        """Rule out a dash that is no minus, 18:55 for "5 to 7 pm", and a Chinese numeral in a word, as in 三亚."""
        if category == "SIGNED" and not self._words[first].isalpha():
            before = self.text[self._starts[first] - 1 : self._starts[first]]
            return self._ends[first] == self._starts[first + 1] and not (before.isascii() and before.isalnum())
        if category == "TIME" and (times := self._chart[first].get("RANGE", {}).get(after)):
            return not (self._words[first].isdecimal() and times["from"]["hour"] < times["to"]["hour"] <= 12)
        if category == "COUNT" and after in self._chart[first].get("LONE_NUMERAL", ()):
            return "MEASURE" in self._chart[after] or len(self._words) == 1
        return True

    def _in_sentence(self, kind: ValueKind, category: str, fields: Fields, first: int, after: int) -> Resolved | None:
        """Resolve a span with what the sentence adds: "last" before "Friday", or the other end of a range."""
        if kind in ("ordinal", "number"):
            [number, *_] = fields.values() if kind == "ordinal" else [fields["number"]]
            return cast(Resolved, {"kind": kind, "value": _plain(number)})
        wider = {"money": "MONEY", "time": "TIME", "date": "DATE", "interval": "RANGE"}.get(kind, category)
        for start, end, around in self._around(wider, first, after):
            is_moved = "sign" in around and "sign" not in fields and category != "DURATION"  # a day after Friday
            if fields.items() <= around.items() and not is_moved and "from" not in around:
                category, fields, first, after = wider, around, start, end
                break
        if kind == "money":
            return self._resolved("MONEY", fields, first)
        resolved = self._resolved(category, fields, first)
        if kind not in CALENDAR_KINDS or resolved is None or resolved["kind"] == "duration":
            return resolved
        return self._as_end(kind, fields, first, after) or resolved

    def _as_end(self, kind: ValueKind, fields: Fields, first: int, after: int) -> Resolved | None:
        """Resolve a date or a time that is one end of a range, or that follows a word such as "until"."""
        direction = self._direction(first)
        try:
            own = dates.settle(fields, self.now, direction)
            before = self._words[first - 1] if first else ""
            side = 0 if before in _OPENING else 1 if before in _CLOSING else None
            for _, end, around in self._around("RANGE", first, after):
                at = int("to" in around and end - after <= 1 and fields.items() <= around["to"].items())
                if "from" in around and fields.items() <= around[("from", "to")[at]].items():
                    side, stretch = at, dates.settle_ends(around, self.now, direction)[at]
                    own = stretch if type(stretch[0]) is type(own[0]) else _as_type_of(own, stretch)
                    break
        except (ValueError, OverflowError):
            return None
        if kind == "date" and side is not None and "from" not in fields and "window" not in fields:
            own = own[side], own[side]
        if kind == "time" and "sign" in fields and isinstance(own[0], datetime) and own[0].date() == self.now.date():
            own = own[0].time(), own[0].time()
        return _calendar_form(own)

    def _around(self, category: str, first: int, after: int) -> list[tuple[int, int, Fields]]:
        """List the readings of a category that cover these words, the longest first."""
        starts = range(max(0, after - LONGEST), first + 1)
        found = [
            (at, *each) for at in starts if category in self._chart[at] for each in self._chart[at][category].items()
        ]
        return sorted((each for each in found if each[1] >= after), key=lambda each: each[0] - each[1])

    def _resolved(self, category: str, fields: Fields, first: int) -> Resolved | None:
        locale = self._reader.locale
        if category == "MONEY" or "currency" in fields:
            return {
                "kind": "money",
                "value": _plain(fields["number"]),
                "currency": locale.currency(fields.get("currency")),
            }
        if "number" in fields:
            return {"kind": "number", "value": _plain(fields["number"])}
        if "ordinal" in fields:
            return {"kind": "ordinal", "value": fields["ordinal"]}
        if fields.keys() == {"length"}:
            return {"kind": "duration", "value": _plain(dates.seconds(fields))}
        if fields.get("region", locale.region) != locale.region:  # a holiday that other countries keep on other days
            return None
        try:
            return _calendar_form(dates.settle(fields, self.now, self._direction(first)))
        except (ValueError, OverflowError):
            return None

    def _direction(self, first: int) -> int:
        """Give -1 if the nearest sign of tense in the clause is of the past, looking back first, and otherwise 1."""
        words, tenses = self._words, self._reader.tenses
        back, ahead = range(first - 1, -1, -1), range(first, len(words))
        for places in back[:_TENSE_REACH], ahead[:_TENSE_REACH]:
            for at in places:
                if words[at] in _SENTENCE_ENDS or (words[at] in _CONJUNCTIONS and words[at + 1 : at + 2] in _SUBJECTS):
                    break
                if words[at] in _PLANS and words[first - 1] != "on":  # "I booked a room for Friday"
                    return 1
                if words[at] in tenses:
                    return tenses[words[at]]
        return 1


def _only(values: Sequence[Value], kind: ValueKind, offset: int) -> Value | None:
    """Take the one value that was found in a span at this offset, if it is of this kind."""
    if len(values) != 1 or values[0].resolved["kind"] != kind:
        return None
    return Value(offset + values[0].start, offset + values[0].end, values[0].resolved)


def _as_type_of(own: dates.Stretch, end: dates.Stretch) -> dates.Stretch:
    """Take the date, or the time, from a range's end that has both."""
    if not isinstance(end[0], datetime):
        return own
    return (end[0].date() if isinstance(own[0], date) else end[0].time(),) * 2


def _calendar_form(stretch: dates.Stretch) -> Resolved:
    first, last = (each.isoformat() if type(each) is date else each.isoformat(timespec="minutes") for each in stretch)  # type: ignore[call-arg]
    if first != last:
        return {"kind": "interval", "from": first, "to": last}
    return cast(Resolved, {"kind": type(stretch[0]).__name__, "value": first})


def _plain(number: float) -> int | float:
    """Take off the error of binary fractions, and make a whole number an int."""
    rounded = float(f"{number:.15g}")
    return int(rounded) if rounded.is_integer() else rounded
