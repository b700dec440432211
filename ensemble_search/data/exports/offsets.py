"""From a platform's offsets to ours, which count code points, and from nested entities to flat ones."""

from bisect import bisect_left
from collections.abc import Iterable
from itertools import accumulate, zip_longest

from trainables.spans import Span


def from_utf16(text: str, start: int, end: int) -> tuple[int, int]:
    """Convert offsets in UTF-16, which counts most emoji twice. What is out of range stays so."""
    if text.isascii() or start < 0:
        return start, end
    units = [0, *accumulate(2 if character > "\uffff" else 1 for character in text)]
    return bisect_left(units, start), bisect_left(units, end)


def from_either_unit(text: str, start: int, end: int) -> tuple[int, int]:
    """Convert offsets of an unknown unit: UTF-16, unless code points fit the words better."""
    return max(from_utf16(text, start, end), (start, end), key=lambda bounds: _fit(text, *bounds))


def _fit(text: str, start: int, end: int) -> int:
    """Count the ends of a span that are on a word's edge, or give -1 if it is out of range."""
    if not 0 <= start < end <= len(text):
        return -1
    starts_word = text[start].isalnum() and not text[start - 1 : start].isalnum()
    ends_word = text[end - 1].isalnum() and not text[end : end + 1].isalnum()
    return [starts_word, ends_word].count(True)


def innermost(spans: Iterable[Span]) -> list[Span]:
    """Keep the spans that hold no other. One with no role gets the role, or else the type, of the span around it.

    Of two that mark the same words, the later is the inner.
    """
    ordered = sorted(dict.fromkeys(spans), key=lambda span: (span.start, -span.end))
    around: list[Span] = []
    kept = []
    for span, following in zip_longest(ordered, ordered[1:]):
        while around and around[-1].end < span.end:
            around.pop()
        if following and following.start < span.end and following.end <= span.end:
            around.append(span)
        else:
            kept.append(span._replace(role=span.role or around[-1].role or around[-1].entity) if around else span)
    return kept
