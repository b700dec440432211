"""Long rows, cut into the windows that taggers read."""

from collections.abc import Iterator, Sequence
from dataclasses import fields, replace

import numpy as np

from trainables.member import LabelledTexts
from trainables.spans import Span
from trainables.tags import windows

_MOST_UNMARKED = 6


def in_windows(rows: LabelledTexts, whole: Sequence[str], learns_intents: bool) -> LabelledTexts:
    """Make a row of each marked window of the `whole` texts, and of some unmarked ones.

    `rows` has their excerpts, and spans in the whole texts. A tagger that `learns_intents` too gets those unmarked
    windows that the excerpt has, since the others do not show the row's intent.
    """
    owners, texts, spans = [], [], []
    for row, text in enumerate(whole):
        found = list(_marked_windows(text, rows.spans[row]))
        unmarked = [each for each in found if not each[1]]
        if learns_intents:
            excerpt = rows.texts[row].split()
            unmarked = sorted(unmarked, key=lambda each: -len(set(each[0].split()).intersection(excerpt)))[:1]
        for window, marked in [each for each in found if each[1]] + unmarked[:: 1 + len(unmarked) // _MOST_UNMARKED]:
            owners.append(row)
            texts.append(window)
            spans.append(marked)
    by_row = {each.name: getattr(rows, each.name) for each in fields(rows)}
    arrays = {name: column[owners] for name, column in by_row.items() if isinstance(column, np.ndarray)}
    return replace(rows, texts=texts, spans=spans, **arrays)


def _marked_windows(text: str, spans: Sequence[Span]) -> Iterator[tuple[str, list[Span]]]:
    """Yield each window with its spans. One that crosses a window's edge is cut there."""
    for start, end in windows(text):
        inside = (span for span in spans if span.start < end and start < span.end)
        moved = [span._replace(start=max(span.start, start) - start, end=min(span.end, end) - start) for span in inside]
        yield text[start:end], moved
