"""What is worth fixing in the entities of labelled data."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import pairwise

from ensemble_search.data.dataset import Dataset
from ensemble_search.data.messages import counted, quote, some
from trainables.spans import Span, Spans
from trainables.text import units

RARE = 5
"""A type with fewer spans than this, and no list, is hard to learn."""
_LONGEST_VALUE = 12
"""In tokens. A longer value is not looked for in other rows."""


def span_counts(part: Dataset) -> dict[str, int]:
    """Count the spans of each entity type, the most frequent type first."""
    counts = Counter(span.entity for spans in part.entities for span in spans)
    return dict(sorted(counts.items(), key=lambda item: (-item[1], item[0])))


def entity_warnings(split: str, part: Dataset, train: Dataset) -> Iterator[str]:
    """Warn of spans that overlap, cut words or are not learned, of rare or unseen types, and of unmarked values."""
    marked = [(row, span) for row, spans in enumerate(part.entities) for span in spans]
    # In the order of their starts, any overlap shows between two neighbours.
    overlaps = {row: (a, b) for row, spans in enumerate(part.entities) for a, b in pairwise(spans) if a.overlaps(b)}
    if overlaps:
        cases = [f"{_describe_span(part, row, a)} and as {quote(b.entity)}" for row, (a, b) in overlaps.items()]
        listed = some(cases, str, "; ")
        yield f"Entities overlap in {counted(len(cases), split + ' row')}, and a tagger finds only one: {listed}."
    if cut := [_describe_span(part, row, span) for row, span in _stray_cuts(part, marked, train)]:
        yield (
            f"{counted(len(cut), f'{split} span')} would cut a word: {some(cut, str, '; ')}. Offsets count characters "
            "from 0, an emoji as one, and `end` is the first one after the entity."
        )
    yield from _type_warnings(split, part, train)
    outside = [_describe_span(part, row, span) for row, span in marked if part.labels[row] == part.oos_label]
    if outside and part is train:
        listed = some(outside, str, "; ")
        yield f"No tagger learns from {counted(len(outside), 'span')} in out-of-scope rows: {listed}."
    if unmarked := _unmarked_values(part):
        listed = some(unmarked, str, "; ")
        yield f"{counted(len(unmarked), 'value')} marked in one {split} row and not in another: {listed}."


def _describe_span(part: Dataset, row: int, span: Span) -> str:
    return f"{quote(part.texts[row][span.start : span.end])} as {quote(span.entity)} in {part.place(row)}"


def _type_warnings(split: str, part: Dataset, train: Dataset) -> Iterator[str]:
    """Warn of types that are rare in the training rows or, in another split, that training never saw."""
    counts = span_counts(part)

    def show(entity: str) -> str:
        first = next(row for row, spans in enumerate(part.entities) if any(span.entity == entity for span in spans))
        return f"{quote(entity)} ({counted(counts[entity], 'span')}, {part.place(first)})"

    unused = sorted(train.values.kinds.keys() - train.entity_types)
    if part is train and unused and not train.values.builtin:
        yield (
            f"These entity types have a kind, but no span and no list, so only an answer to `expect` can have them: "
            f"{some(unused, quote)}. Mark some examples, or give --builtin."
        )
    with_list = {each.entity for each in train.lists}
    if part is not train:
        if unseen := sorted(counts.keys() - train.entity_types):
            yield f"Entity types that training never saw are in {split} rows: {some(unseen, show)}."
    elif rare := [entity for entity in reversed(counts) if counts[entity] < RARE and entity not in with_list]:
        yield (
            f"{counted(len(rare), 'rare entity type')}, with fewer than {RARE} spans and no list, too few to learn "
            f"well: {some(rare, show)}."
        )


def _stray_cuts(part: Dataset, marked: Sequence[tuple[int, Span]], train: Dataset) -> Iterator[tuple[int, Span]]:
    """Yield the spans that cut a word, but not at an affix: letters that training rows leave off several values.

    One letter is no such affix, as offsets that are wrong by one leave out just that.
    """
    values: dict[tuple[str, str, str], set[str]] = defaultdict(set)
    for text, spans in zip(train.texts, train.entities, strict=False):
        for span in spans:
            for side, rest in _left_out(text, span):
                values[span.entity, side, rest].add(text[span.start : span.end].lower())
    for row, span in marked:
        cuts = _left_out(part.texts[row], span)
        if not all(
            len(rest) > 1 and rest.isalpha() and len(values[span.entity, side, rest]) > 1 for side, rest in cuts
        ):
            yield row, span


def _left_out(text: str, span: Span) -> Iterator[tuple[str, str]]:
    """Yield each side on which a span cuts a token, with the token's rest. Unspaced scripts may be cut anywhere."""
    from trainables.tags import tokenise

    for start, end, _ in tokenise(text):
        if start < span.start < end:
            yield "before", text[start : span.start].lower()
        if start < span.end < end:
            yield "after", text[span.end : end].lower()


def _unmarked_values(part: Dataset) -> list[str]:
    """Describe each value that one row marks and another does not, those left unmarked least often first."""
    marked: dict[tuple[str, ...], list[tuple[int, Span]]] = defaultdict(list)
    lengths: dict[str, set[int]] = defaultdict(set)  # of the values that start with a token
    in_row: dict[int, set[tuple[str, ...]]] = defaultdict(set)
    for row, spans in enumerate(part.entities):
        for span in spans:
            value = tuple(units(part.texts[row][span.start : span.end]))
            in_row[row].add(value)
            if 0 < len(value) <= _LONGEST_VALUE:
                marked[value].append((row, span))
                lengths[value[0]].add(len(value))
    bare: dict[tuple[str, ...], list[int]] = defaultdict(list)
    for row, spans in enumerate(part.entities):
        for tokens in map(units, _text_between_spans(part.texts[row], spans)):
            found = {tuple(tokens[at : at + n]) for at, token in enumerate(tokens) for n in lengths.get(token, ())}
            for value in (found - in_row[row]) & marked.keys():
                bare[value].append(row)
    ranked = sorted(bare, key=lambda value: (len(bare[value]) / len(marked[value]), bare[value][0], value))
    return [f"{_describe_span(part, *marked[value][0])}, but not in {part.place(bare[value][0])}" for value in ranked]


def _text_between_spans(text: str, spans: Spans) -> Iterator[str]:
    at = 0
    for span in spans:
        yield text[at : span.start]
        at = max(at, span.end)
    yield text[at:]
