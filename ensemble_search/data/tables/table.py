"""What a format with columns is parsed into: rows of cells, each row with its place in the file."""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any

from ensemble_search.data import limits
from ensemble_search.model.entities.kinds import Values
from trainables.entity_lists.entity_list import EntityList

Cells = tuple[str, ...]
HeaderTest = Callable[[Cells], bool]

HEADER_ROWS = 50
"""A header is looked for in this many rows."""


class ListCell(str):
    """A cell that holds a list. As a string it is the items joined, which is the combined intent of several labels."""

    items: Cells
    records: Sequence[Any] = ()
    """The items as they were parsed, if they are objects or lists themselves."""

    def __new__(cls, items: Iterable[str]) -> "ListCell":
        items = tuple(item for item in items if item.strip())
        cell = super().__new__(cls, "#".join(items))
        cell.items = items
        return cell


@dataclass(frozen=True)
class Table:
    """The rows of one file or sheet that are not empty. They may differ in length."""

    name: str
    lines: Sequence[int]
    rows: Sequence[Cells]
    blanks: Sequence[int] = ()
    """For each empty row, how many of `rows` stand above it."""
    header: Cells = ()
    """The columns' names. Those of a sheet or a CSV file are among the rows until `under` is called."""
    has_keys: bool = False
    """The format itself names its columns, as JSON and Parquet do."""
    paired: bool = False
    """The format has no columns to choose from: each row is a text and its label."""
    sheet: str = ""
    delimiter: str = ""
    typed: Sequence[str] = ()
    """The lines of a delimited file as they were typed."""
    lists: Sequence[EntityList | Values] = ()
    """The entity lists and kinds among the records of a JSON file."""

    def find_header(self, is_header: HeaderTest) -> tuple[Cells, int] | None:
        """Find the header and the first row of data. A title can read like a header, so the last counts."""
        if self.has_keys:
            return self.header, 0
        found = None
        for index, cells in enumerate(self.rows[:HEADER_ROWS]):
            if is_header(cells):
                found = cells, index + 1
            elif found and filled(cells) > 1:
                break
        return found

    def under(self, header: Cells, start: int) -> "Table":
        """Make a table with this header, of the rows from `start` on."""
        blanks = [above - start for above in self.blanks if above >= start]
        return replace(self, header=header, lines=self.lines[start:], rows=self.rows[start:], blanks=blanks)

    def numbered(self) -> Iterator[tuple[int, Cells]]:
        """Pair each row with its line."""
        return zip(self.lines, self.rows, strict=True)

    def column(self, index: int, most: int | None = None) -> Iterator[str]:
        """Yield a column's cells as they are, in all rows or the first `most`."""
        return (cell_at(cells, index) for cells in islice(self.rows, most))

    def values(self, index: int, most: int | None = None) -> Iterator[str]:
        """Yield a column's cells stripped, and without the blank ones."""
        return filter(None, map(str.strip, self.column(index, most)))


def from_rows(name: str, rows: Iterable[tuple[int, Sequence[str]]]) -> Table:
    """Make a table of rows that each come with their line, stopping as soon as a limit is passed."""
    blanks: list[int] = []
    lines: list[int] = []
    kept: list[Cells] = []
    size = 0
    for line, cells in rows:
        size += len(cells)
        if size > limits.MAX_CELLS:
            raise limits.exceeded(name, limits.MAX_CELLS, "cells", limits.FEWER_COLUMNS)
        if any(map(str.strip, cells)):
            lines.append(line)
            kept.append(tuple(cells))
            if len(kept) > limits.MAX_ROWS + HEADER_ROWS:
                raise limits.exceeded(name, limits.MAX_ROWS, "rows")
        else:
            blanks.append(len(kept))
    return Table(name, lines, kept, blanks)


def from_records(name: str, records: Iterable[tuple[int, Mapping[str, Any]]]) -> Table:
    """Make a table with a column for each key. The keys of a nested object are named like `intent.name`."""
    columns: dict[str, int] = {}

    def cells(record: Mapping[str, Any]) -> Sequence[str]:
        found = {columns.setdefault(key, len(columns)): cell for key, cell in flatten(record)}
        return [found.get(index, "") for index in range(len(columns))]

    table = from_rows(name, ((line, cells(record)) for line, record in records))
    return replace(table, header=tuple(columns), has_keys=True)


def flatten(record: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    """Yield each key of a record with its value as a cell. Nested keys are joined by dots."""
    for key, value in record.items():
        if isinstance(value, dict):
            yield from flatten(value, f"{prefix}{key}.")
        else:
            yield prefix + key, to_cell(value)


def to_cell(value: Any) -> str:
    """Write a typed value as a CSV file would have it, so that 1, 1.0 and "1" are one label."""
    if isinstance(value, str):
        return value
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return ""
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    if isinstance(value, dict):
        return to_cell(value.get("text", value.get("name")))
    if isinstance(value, list):
        return _list_cell(value)
    return str(value)


def _list_cell(values: list[Any]) -> ListCell:
    cell = ListCell(to_cell(item) for item in values if not isinstance(item, list))
    if values and isinstance(values[0], dict | list):
        cell.records = values
    return cell


def items_of(cell: str) -> Cells:
    return cell.items if isinstance(cell, ListCell) else (cell,)


def cell_at(cells: Cells, index: int) -> str:
    return cells[index] if index < len(cells) else ""


def filled(cells: Cells) -> int:
    """Count a row's cells that are not blank."""
    return sum(bool(cell.strip()) for cell in cells)


def width(cells: Sequence[str]) -> int:
    """Measure a row without the blank cells at its end."""
    length = len(cells)
    while length and not cells[length - 1].strip():
        length -= 1
    return length


def commonest(numbers: Iterable[int]) -> int:
    """Find the most frequent number, or 0 if there are none. The first wins a tie."""
    return next((number for number, _ in Counter(numbers).most_common(1)), 0)
