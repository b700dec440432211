"""Telling a log's header and columns from utterances that merely read like names, or hold commas."""

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from ensemble_search.data.dataset import ReadOptions
from ensemble_search.data.names import fold, is_aside, role
from ensemble_search.data.tables.columns import is_header, reads_as_sentence
from ensemble_search.data.tables.delimited import samples
from ensemble_search.data.tables.guard import MONTH
from ensemble_search.data.tables.table import HEADER_ROWS, Cells, cell_at, filled

_TIME = re.compile(r"\W?(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{2,4}|\d\d:\d\d:\d\d)")
_STAMP = re.compile(rf"(?=.*\d)(([\W\dTZ]|{MONTH}|[AP]M|UTC)++|[a-z\d_.@-]+)", re.IGNORECASE)
"""A number, a time or an id."""
_COMMA_IN_NUMBER = re.compile(r"\d,(\d{3}\b|\d\d? )")


class LogColumns(NamedTuple):
    first_row: Cells
    has_header: bool
    width: int
    text: int | None
    """The column of texts, if only one can be that."""


def hold_more_than_texts(lines: Sequence[str], is_csv: bool) -> bool:
    """Whether a log's first lines have JSON, leading times, a header or, in a CSV file, regular columns."""
    if are_json(lines) or find_columns(lines) or (len(lines) > 1 and _start_with_times(lines)):
        return True
    cut = samples(lines).values()
    is_regular = any(len(rows) > 2 and len(set(map(len, rows))) == 1 and _has_columns(rows) for rows in cut)
    return (is_csv and is_regular) or have_header(lines, ReadOptions(), is_csv=False)


def have_header(lines: Sequence[str], options: ReadOptions, is_csv: bool) -> bool:
    """Whether a log's first lines have a header that names a column of texts."""
    for rows in samples(lines).values():
        if (at := header_row(rows, options)) is None:
            continue
        # Among plain lines, one may happen to read as a header, and it and those above it would be dropped.
        is_table = _has_columns(rows[at + 1 :])
        if (is_table or at == 0) if is_csv else (is_table and len(rows[at]) > 1):
            return True
    return False


def header_row(rows: Sequence[Cells], options: ReadOptions) -> int | None:
    """Find the header among the first rows of texts without labels. Titles may stand above it."""
    for index, cells in enumerate(rows[:HEADER_ROWS]):
        below = rows[index + 1 : index + HEADER_ROWS]
        if len(cells) > 1 and is_header(cells, options):
            return index
        is_first = not index or (filled(cells) > 1 and all(filled(row) < 2 for row in rows[:index]))
        # Utterances have commas here and there, but a table has them on every row.
        if is_first and (len(cells) == 1 or _has_columns(below)) and _names_texts(cells, below, options):
            return index
    return None


def _has_columns(rows: Sequence[Cells]) -> bool:
    """Whether at least half of the rows have several cells."""
    return 2 * sum(len(cells) > 1 for cells in rows) >= len(rows)


def _names_texts(cells: Cells, below: Sequence[Cells], options: ReadOptions) -> bool:
    """Whether a row reads as the names of columns, one of which holds texts."""
    flag = options.text_column
    if flag and not flag.isdecimal() and fold(flag) in map(fold, cells):
        return True
    if len(cells) == 1:
        return role(cells[0], exact=True) == "text" and not reads_as_sentence(cells[0])
    known = sum(map(_is_usual_name, cells))
    if known < 2 and 2 * sum(bool(reads_as_sentence(name)) for name in cells) >= len(cells):
        return False
    for at, name in enumerate(cells):
        hints_at_texts = role(name) == "text" and (known > 0 or " " not in name.strip())
        if role(name, exact=True) or hints_at_texts:
            # A label such as `question`, in a file with no header, comes again below.
            recurs = any(cell_at(row, at) == name and row != cells for row in below)
            if known > 1 or not recurs:
                return True
    return False


def _is_usual_name(name: str) -> bool:
    return bool(role(name, exact=True)) or (is_aside(name) and not reads_as_sentence(name))


def find_columns(lines: Sequence[str]) -> LogColumns | None:
    """Find the columns of a log's first lines, where they have no usual names but some hold times, numbers or ids."""
    for delimiter, cut in samples(lines).items():
        if not _mostly(len(cells) > 1 for cells in cut) or _is_punctuation(delimiter, lines):
            continue
        # A short row may be a title or a total, and a long one a text that holds the delimiter.
        lengths = sorted(len(cells) for cells in cut if len(cells) > 1)
        width = lengths[len(lengths) // 4]
        rows = [cells for cells in cut if len(cells) >= width]
        has_header = len(rows) > 2 and _are_column_names(rows[0], width)
        body = rows[1:] if has_header else rows
        others = [at for at in range(width) if not _mostly(_is_stamp(cells[at]) for cells in body)]
        if len(others) < width:
            return LogColumns(rows[0], has_header, width, _text_column(body, others))
        if delimiter == "\t" and len(rows) > 1:
            return LogColumns(rows[0], False, width, None)
    return None


def are_json(lines: Sequence[str]) -> bool:
    return _mostly(line.startswith('{"') for line in lines)


def _start_with_times(lines: Sequence[str]) -> bool:
    return _mostly(bool(_TIME.match(line)) for line in lines)


def _is_punctuation(delimiter: str, lines: Sequence[str]) -> bool:
    """Whether a delimiter is part of the texts, as in `yes, 2`, `send 1,000` and `3,50 euros`."""
    if delimiter == "\t" or _start_with_times(lines):
        return False
    if len(lines) == 1 or delimiter == "，":
        return True
    parts = [line.partition(delimiter) for line in lines if delimiter in line]
    is_spaced = [rest.startswith(" ") and not before.endswith(" ") for before, _, rest in parts]
    is_number = [bool(_COMMA_IN_NUMBER.match(before[-1:] + mark + rest)) for before, mark, rest in parts]
    return _mostly(spaced or number for spaced, number in zip(is_spaced, is_number, strict=True))


def _are_column_names(cells: Cells, width: int) -> bool:
    return filled(cells) == len(cells) == width and not any(_is_stamp(c) or reads_as_sentence(c) for c in cells)


def _is_stamp(cell: str) -> bool:
    """Whether a cell is a number, a time or an id."""
    return bool(_STAMP.fullmatch(cell.strip()))


def _text_column(rows: Sequence[Cells], others: list[int]) -> int | None:
    """Pick the only column that is left or, beside such columns as a channel's name, the only one with spaces."""
    columns = {at: [cell_at(cells, at).strip() for cells in rows] for at in others}
    left = [at for at, cells in columns.items() if any(cells)]
    if len(left) > 1:
        # Chinese has no spaces, so only a column in ASCII is ruled out.
        left = [at for at in left if any(" " in cell or not cell.isascii() for cell in columns[at])]
    return left[0] if len(left) == 1 else None


def _mostly(truths: Iterable[bool]) -> bool:
    """Whether there are any values, and at least two thirds of them are true."""
    found = list(truths)
    return bool(found) and 3 * sum(found) >= 2 * len(found)
