"""Finding the values in a text, with nothing to say where they are."""

import re
from collections.abc import Collection, Iterable, Iterator, Sequence

from ensemble_search.values import contacts
from ensemble_search.values.reader import CALENDAR, Phrase, Reading, Value

_FOUND = ("UNREAD", *CALENDAR, "CUED", "MONEY", "ORDINAL", "DURATION", "SIGNED", "COUNT")
"""The categories that are values wherever they stand. Of two that are as long, the earlier wins."""
_MAY_START = frozenset(_FOUND)
_IN_CODE = re.compile(r"(?<=[A-Za-z\d])[A-Za-z\d_]|(?<=[A-Za-z]-)\d|(?<=[_#])\w|(?<=\d)-\d{3}|(?<=\d{3}-)\d{4}")
"""Matches at a place inside a code, such as AB12, ORD-7 or 555-0100."""


def find_values(reading: Reading, kinds: Collection[str], claimed: Iterable[tuple[int, int]] = ()) -> list[Value]:
    """Find the values of these kinds outside the `claimed` spans."""
    taken = {at for start, end in claimed for at in range(start, end)}
    phones = contacts.phone_numbers(reading.text, reading.reader.locale.region) if "phone" in kinds else ()
    values: list[Value | None] = []
    for start, end, contact in (*contacts.addresses(reading.text), *phones):
        if taken.isdisjoint(range(start, end)):
            values.append(Value(start, end, contact))
        taken.update(range(start, end))
    # The number in a sum or a duration is still a number to one who asks for neither.
    categories = [each for each in _FOUND if each not in ("MONEY", "DURATION") or each.lower() in kinds]
    values += [reading.value(each, reading.resolved(each)) for each in _phrases(reading, categories, taken)]
    return sorted(each for each in values if each and each.resolved["kind"] in kinds)


def _phrases(reading: Reading, categories: Sequence[str], taken: Collection[int]) -> Iterator[Phrase]:
    """Yield the longest phrases, from the left, that have none of the `taken` characters."""
    chart, after = reading.chart, 0
    for first in range(len(reading.words)):
        if first < after or (_MAY_START.isdisjoint(chart[first]) and "CUED" not in chart[first - 1]):
            continue
        if not (phrase := _longest(reading, first, categories, len(reading.words))):
            continue
        after = phrase.after
        if taken and (overlap := [at for at in range(first, after) if reading.starts[at] in taken]):
            # Of "tomorrow at 7 pm", either part is a value without the other. Of "March 5", neither is.
            if "from" not in phrase.fields and ("hour" not in phrase.fields or phrase.category == "TIME"):
                continue
            phrase = _longest(reading, first, CALENDAR, overlap[0])
            after = phrase.after if phrase else first
        if phrase and phrase.category != "UNREAD":
            yield phrase


def _longest(reading: Reading, first: int, categories: Sequence[str], limit: int) -> Phrase | None:
    """Find the longest phrase from a word that cuts no code. A cued phrase starts after its cue, such as "at"."""
    if _is_in_code(reading.text, reading.starts[first]):
        return None
    best, here = None, reading.chart[first] | {"CUED": reading.chart[first - 1].get("CUED", {})}
    for category in filter(here.get, categories):
        for after, fields in here[category].items():
            if (best.after if best else first) < after <= limit:
                phrase = Phrase(first, after, category, fields)
                if not _is_in_code(reading.text, reading.ends[after - 1]) and _stands(reading, phrase):
                    best = phrase
    return best


def _is_in_code(text: str, at: int) -> bool:
    return bool(_IN_CODE.match(text, at)) and text[at].isascii()


def _stands(reading: Reading, phrase: Phrase) -> bool:
    """Rule out a dash that is no minus, 18:55 for "5 to 7 pm", and a Chinese numeral in a word, as in 三亚."""
    first, after, category, _ = phrase
    word, here = reading.words[first], reading.chart[first]
    if category == "SIGNED" and not word.isalpha():
        before = reading.text[reading.starts[first] - 1 : reading.starts[first]]
        return reading.ends[first] == reading.starts[first + 1] and not (before.isascii() and before.isalnum())
    if category == "COUNT":
        return after not in here.get("LONE_NUMERAL", ()) or "MEASURE" in reading.chart[after] or len(reading.words) == 1
    if first > 1 and "NO_TIME" in reading.chart[first - 2]:  # "table for 2 tonight"
        return False
    times = here.get("RANGE", {}).get(after) if category == "TIME" and word.isdecimal() else None
    if times and times["from"]["hour"] < times["to"]["hour"] <= 12:
        return False
    return not reading.cuts_a_phrase(first, after)
