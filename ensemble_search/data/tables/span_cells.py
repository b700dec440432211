"""The spans in a table's cells: as a list of offsets, as a tag for each word, or as MASSIVE's markup."""

import ast
import re
from collections.abc import Sequence
from typing import Any

from ensemble_search.data.dataset import Example
from ensemble_search.data.json_nodes import documents
from ensemble_search.data.messages import Warnings
from ensemble_search.data.names import fold, is_aside, role, words
from ensemble_search.data.tables.table import ListCell, Table, to_cell
from ensemble_search.data.tags import TAG, UNTAGGED, tagged_spans
from ensemble_search.errors import UserError
from trainables.spans import Span, Spans

MARKUP_COLUMN = "annot_utt"
_NAMES = {"entities", "spans", "slots", "ner", "annotation", "annotations", "mentions", "bio", "iob"}
_SPAN_KEYS = {*Span._fields, "label", "type", "category", "name", "offset", "start_offset"}
"""A record with none of these says nothing of an entity."""
_OFFSET = re.compile(r"-?[0-9]{1,18}")
_WRITTEN_RECORDS = re.compile(r"\s*\[\s*[\[({]")
_MARK = re.compile(r"\[([\w.-]+) : ([^\[\]]+)\]")
_MAYBE_SPANS = re.compile(r"\[|(?<!\S)[BISU]-")
_SAMPLE_ROWS = 1000
_NO_OFFSETS = (
    "left out entities that lack a type or whole numbers as offsets, in {rows}, on {lines}. Write them as "
    '"entities": [{{"start": 7, "end": 10, "entity": "city"}}].'
)
_NUMBERED = "left out tags that are numbers, in {rows}, on {lines}. Write their names, such as O and B-city."
_OTHER_WORDS = "left out the entities of {rows} whose marked words are not those of the text, on {lines}."


def find_columns(table: Table) -> tuple[list[int], list[int]]:
    """Find the columns of spans that are read, and those whose names do not say that they are the right answers."""
    read: list[int] = []
    unread: list[int] = []
    for at, name in enumerate(table.header):
        sample = list(table.column(at, _SAMPLE_ROWS))
        if fold(name).partition(".")[0] in ("entities", "spans") or name == MARKUP_COLUMN:
            read.append(at)
        elif role(name) != "text" and any(map(_holds_spans, sample)):
            is_named = role(name) == "label" or (not _NAMES.isdisjoint(words(name)) and not is_aside(name))
            (read if is_named else unread).append(at)
        elif name == "ner_tags" and any(map(_holds_numbers, sample)):
            read.append(at)
        elif name.startswith("slots.") and not role(name):  # values by type, with no offsets
            unread.append(at)
    return read, unread


def with_spans(example: Example, cell: str, warnings: Warnings) -> Example:
    """Add to an example the spans in a cell, and note any that cannot be read."""
    spans, problem = _spans(example.text, cell)
    if problem:
        warnings.note(example.file, example.line, problem)
    return example._replace(entities=example.entities + spans) if spans else example


def _spans(text: str, cell: str) -> tuple[Spans | None, str]:
    """Read the spans in a cell, in whichever form it has them. Also return the note for any that are left out."""
    if records := _records(cell):
        found = [_span(each) for each in records if not isinstance(each, dict) or not _SPAN_KEYS.isdisjoint(each)]
        return tuple(filter(None, found)), _NO_OFFSETS if None in found else ""
    if tags := _tags_if_all_valid(cell):
        spans = tagged_spans(text, text.split(), tags)
        return spans, UNTAGGED if spans is None else ""
    if _holds_numbers(cell):
        return None, _NUMBERED
    if _MARK.search(cell):
        spans = _marked_spans(text, cell)
        return spans, _OTHER_WORDS if spans is None else ""
    marks_nothing = not cell.strip("[] ") or _without_spaces(cell) == _without_spaces(text)
    return None, "" if marks_nothing else _NO_OFFSETS


def without_markup(text: str) -> str:
    return _MARK.sub(r"\2", text)


def _holds_spans(cell: str) -> bool:
    if not isinstance(cell, ListCell) and not _MAYBE_SPANS.search(cell):
        return False
    tags = _tags_if_all_valid(cell)
    return any(map(_span, _records(cell))) or (len(tags) > 1 and "O" in tags) or bool(_MARK.search(cell))


def _holds_numbers(cell: str) -> bool:
    """Whether a cell is a list of numbers, as the Hugging Face Hub's sets write tags."""
    return isinstance(cell, ListCell) and bool(cell.items) and all(map(str.isdecimal, cell.items))


def _records(cell: str) -> Sequence[Any]:
    """List the objects or lists in a cell. In a spreadsheet they are written out, as JSON or as pandas does it."""
    if isinstance(cell, ListCell):
        return cell.records
    if not _WRITTEN_RECORDS.match(cell):
        return ()
    try:
        value = next(documents(cell, "")).value
    except UserError:
        try:
            value = ast.literal_eval(cell.strip())
        except (ValueError, TypeError, SyntaxError, MemoryError, RecursionError):
            return ()
    return value if isinstance(value, list) else ()


def _span(record: Any) -> Span | None:
    """Read a span. Labelling tools also write `[start, end, type]`, and other names for the keys."""
    if isinstance(record, list | tuple):
        record = dict(zip(Span._fields[:3], record, strict=False))
    if not isinstance(record, dict):
        return None
    start, end, entity, *others = (str(to_cell(record.get(key))) for key in Span._fields)
    start = start or to_cell(record.get("start_offset"))
    end = end or to_cell(record.get("end_offset"))
    entity = entity or str(to_cell(record.get("label") or record.get("labels") or record.get("type")))
    is_whole = entity and _OFFSET.fullmatch(start) and _OFFSET.fullmatch(end)
    return Span(int(start), int(end), entity, *others) if is_whole else None


def _tags_if_all_valid(cell: str) -> Sequence[str]:
    tags = cell.items if isinstance(cell, ListCell) else cell.split()
    return tags if all(map(TAG.fullmatch, tags)) else ()


def _marked_spans(text: str, marked: str) -> Spans | None:
    """Find in a text the spans of its marked copy, which may be spaced otherwise. None if their words differ."""
    if _without_spaces(without_markup(marked)) != _without_spaces(text):
        return None
    places = [at for at, character in enumerate(text) if not character.isspace()]
    spans = []
    count = position = 0
    for mark in _MARK.finditer(marked):
        first = count + len(_without_spaces(marked[position : mark.start()]))
        count = first + len(_without_spaces(mark[2]))
        position = mark.end()
        if count > first:
            spans.append(Span(places[first], places[count - 1] + 1, mark[1]))
    return tuple(spans)


def _without_spaces(text: str) -> str:
    return "".join(text.split())
