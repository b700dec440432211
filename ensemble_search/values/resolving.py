"""Resolving a span that is known to be of some kind, with what the rest of its sentence adds."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from datetime import date, datetime

from ensemble_search.values import contacts, dates
from ensemble_search.values.chart import LONGEST
from ensemble_search.values.finding import find_values
from ensemble_search.values.forms import CALENDAR_KINDS, Resolved, ValueKind
from ensemble_search.values.reader import CALENDAR, Phrase, Reading, Value, calendar_form
from ensemble_search.values.tense import direction

_DAYS = ("NTH", "MONTH", "YEAR", "MONTH_DAY", "SHORT_WEEKDAY")
_OF_KIND: dict[str, tuple[str, ...]] = {
    "number": ("COUNT", "SIGNED", "PAIR", "FRACTION", "A"),
    "ordinal": ("ORDINAL", "INTEGER"),
    "money": ("MONEY", "SIGNED", "NUMBER"),
    "duration": ("DURATION", "RATE"),
    "date": (*CALENDAR, *_DAYS, "DAY", "DOTTED_DAY", "DURATION"),
    "time": ("TIME", "ROUGH_TIME", "VAGUE_TIME", "PACKED_TIME", *CALENDAR),
    "datetime": (*CALENDAR, *_DAYS, "ROUGH_TIME"),
    "interval": (*CALENDAR, *_DAYS, "DURATION", "RATE"),
}
"""The categories that a span of each kind may have, the likeliest first."""
_WIDER = {"money": "MONEY", "time": "TIME", "date": "DATE", "interval": "RANGE"}
"""What a span of each kind may be part of."""
_SIDES = dict.fromkeys(("from", "since", "starting", "从"), 0)
_SIDES |= dict.fromkeys(("to", "until", "till", "through", "by", "到", "至"), 1)
"""Whether a period after each word stands for its first day, 0, or its last, 1."""


def resolve_span(reading: Reading, start: int, end: int, kind: ValueKind, *, exactly: bool = False) -> Value | None:
    """Resolve a span of this kind. Unless it is read `exactly`, a number may have words beside it: "2 adults"."""
    typed, reader = reading.text[start:end], reading.reader
    if kind in ("email", "url", "phone"):
        region = reader.locale.region
        found = contacts.phone_numbers(typed, region, True) if kind == "phone" else contacts.addresses(typed)
        return _only([Value(*each) for each in found], kind, start)
    first, after = bisect_left(reading.starts, start), bisect_left(reading.starts, end)
    if (first and reading.ends[first - 1] > start) or (after and reading.ends[after - 1] > end):  # it cuts a word
        value = resolve_span(Reading(reader, typed, reading.now), 0, len(typed), kind, exactly=exactly)
        return value and Value(start, end, value.resolved)
    for phrase in _phrases(reading, first, after, _OF_KIND[kind]):
        return reading.value(phrase, _in_sentence(reading, phrase, kind))
    if exactly or kind in CALENDAR_KINDS:
        return None
    return _only(find_values(Reading(reader, typed, reading.now), {kind, "number"}), kind, start)


def _phrases(reading: Reading, first: int, after: int, categories: Sequence[str]) -> Iterator[Phrase]:
    """Read a span's words as these categories, and then with ever more of the fillers at its ends left out."""
    for start in range(first, min(after, first + LONGEST)):
        for end in range(after, max(start, after - LONGEST), -1):
            for category in filter(reading.chart[start].get, categories):
                if fields := reading.chart[start][category].get(end):
                    yield Phrase(start, end, category, fields)
            if reading.words[end - 1] not in reading.reader.fillers:
                break
        if reading.words[start] not in reading.reader.fillers:
            return


def _in_sentence(reading: Reading, phrase: Phrase, kind: ValueKind) -> Resolved | None:
    if kind == "ordinal":
        [number] = phrase.fields.values()
        return {"kind": "ordinal", "value": number}
    if kind == "number":
        return reading.resolved(Phrase(phrase.first, phrase.after, "COUNT", {"number": phrase.fields["number"]}))
    phrase = _widened(reading, phrase, _WIDER.get(kind, phrase.category))
    if kind == "money":
        return reading.resolved(phrase._replace(category="MONEY"))
    if phrase.fields.keys() == {"length"}:
        return reading.resolved(phrase)
    try:
        return calendar_form(_settled(reading, phrase, kind))
    except (ValueError, OverflowError):
        return None


def _widened(reading: Reading, phrase: Phrase, category: str) -> Phrase:
    """Take in the words around a phrase that say more of the same value, such as "last" before "Friday"."""
    for wider in _around(reading, phrase, category):
        # "A day after Friday" is another day.
        is_moved = "sign" in wider.fields and "sign" not in phrase.fields and phrase.category != "DURATION"
        if phrase.fields.items() <= wider.fields.items() and not is_moved and "from" not in wider.fields:
            return wider
    return phrase


def _settled(reading: Reading, phrase: Phrase, kind: ValueKind) -> dates.Stretch:
    """Settle a date or a time, which may be one end of a range, or follow a word such as "until"."""
    fields, own = phrase.fields, reading.settle(phrase)
    side = _SIDES.get(reading.words[phrase.first - 1]) if phrase.first else None
    if end := _as_end_of_range(reading, phrase):
        side, stretch = end
        if type(stretch[0]) is type(own[0]):
            own = stretch
        elif isinstance(stretch[0], datetime):  # the span has only its date, or only its time
            own = (stretch[0].date() if isinstance(own[0], date) else stretch[0].time(),) * 2
    if kind == "date" and side is not None and "from" not in fields and "window" not in fields:
        return own[side], own[side]
    if kind == "time" and "sign" in fields and isinstance(own[0], datetime) and own[0].date() == reading.now.date():
        return own[0].time(), own[0].time()
    return own


def _as_end_of_range(reading: Reading, phrase: Phrase) -> tuple[int, dates.Stretch] | None:
    """Say which end of a range a phrase is, 0 or 1, and settle it by the other end."""
    for whole in _around(reading, phrase, "RANGE"):
        if "from" not in whole.fields:
            continue
        side = int(whole.after - phrase.after <= 1 and phrase.fields.items() <= whole.fields["to"].items())
        if side or phrase.fields.items() <= whole.fields["from"].items():
            try:
                way = direction(reading.words, phrase.first, whole.fields)
                return side, dates.settle_ends(whole.fields, reading.now, way)[side]
            except (ValueError, OverflowError):
                return None
    return None


def _around(reading: Reading, phrase: Phrase, category: str) -> list[Phrase]:
    """List the phrases of a category that cover this one, the longest first."""
    found = [
        Phrase(first, after, category, fields)
        for first in range(max(0, phrase.after - LONGEST), phrase.first + 1)
        if category in reading.chart[first]
        for after, fields in reading.chart[first][category].items()
        if after == phrase.after or (after > phrase.after and not reading.cuts_a_phrase(first, after))
    ]
    return sorted(found, key=lambda each: each.first - each.after)


def _only(values: Sequence[Value], kind: ValueKind, offset: int) -> Value | None:
    """Take the one value that was found in a span at this offset, if it is of this kind."""
    if len(values) != 1 or values[0].resolved["kind"] != kind:
        return None
    return Value(offset + values[0].start, offset + values[0].end, values[0].resolved)
