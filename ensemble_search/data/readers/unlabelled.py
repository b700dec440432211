"""How the formats in the table of readers give texts that have no labels, such as logs."""

import json
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from itertools import chain, islice
from pathlib import Path
from typing import Any

from ensemble_search.data import limits
from ensemble_search.data.dataset import ReadOptions
from ensemble_search.data.files import Source, read_lines
from ensemble_search.data.messages import Warnings, printable, quote, some
from ensemble_search.data.tables import columns, delimited, json_records, log_columns, parquet
from ensemble_search.data.tables.guard import is_guarded, unguard
from ensemble_search.data.tables.own_format import is_list
from ensemble_search.data.tables.rows import TableFormat
from ensemble_search.data.tables.surplus import REJOINED
from ensemble_search.data.tables.table import (
    HEADER_ROWS,
    Cells,
    ListCell,
    Table,
    cell_at,
    commonest,
    flatten,
    from_records,
    to_cell,
    width,
)
from ensemble_search.errors import UserError

_ONE_SHEET = "Save the sheet that you mean as a file of its own."
_SAMPLE_LINES = 200

Row = dict[str, Any]


@dataclass(frozen=True)
class TextRows:
    rows: Iterator[tuple[str, Cells | Row]]
    """Each text, blank or not, with its row: cells under `header`, or a JSON record. They can be read once."""
    header: Cells = ("text",)
    collected: Warnings = field(default_factory=Warnings)
    parquet: Path | None = None
    """The file, if it is one whose columns have types."""

    @property
    def warnings(self) -> list[str]:
        """Complete once the rows have been read."""
        return list(self.collected)

    def texts(self) -> Iterator[str]:
        return (text for text, _ in self.rows)


def _plain_lines(lines: Iterable[str]) -> TextRows:
    return TextRows((line, (line,)) for line in lines)


def streamed_lines(path: Path | None, encoding: str | None) -> TextRows:
    """Stream a file or standard input as one utterance a line, and warn if its lines seem to hold more than that."""
    warnings = Warnings()

    def lines() -> Iterator[str]:
        first: list[str] = []
        for line in read_lines(path, encoding):
            if len(first) < _SAMPLE_LINES and line.strip():
                first.append(line)
            yield line
        if log_columns.hold_more_than_texts(first, path is not None and path.suffix.lower() in delimited.SUFFIXES):
            is_file = path is not None and path.is_file()
            warnings.append(
                f"{printable(path.name) if path else 'Standard input'} seems to have more than a text on each line, "
                f"such as {quote(first[-1])}, but each line is read whole. If it has columns, "
                f"{'' if is_file else 'give it as a file, and '}choose one by name or number with --text-column."
            )

    return replace(_plain_lines(lines()), collected=warnings)


def from_memory(source: Source) -> TextRows:
    """Read a list of texts, or any table in memory."""
    rows = json.loads(source.text)
    if isinstance(rows, list) and not any(isinstance(row, dict | list) for row in rows):
        return _plain_lines(map(to_cell, rows))
    return from_tables(json_records.read, source)


def from_parquet(source: Source) -> TextRows:
    return replace(from_tables(parquet.read, source), parquet=source.path)


def from_json(source: Source) -> TextRows:
    """Stream JSON Lines, and read any other JSON whole. Utterances that only start like JSON stay utterances."""
    preview = source.preview
    if _is_json_lines(preview.text):
        can_stream = source.options.encoding or preview.encoding in ("ascii", "utf-8", "utf-8-sig")
        return _from_records(source) if can_stream else from_tables(json_records.read, source)
    if source.suffix in json_records.SUFFIXES and preview.text.lstrip().startswith(("{", "[")):
        return from_tables(json_records.read, source)
    return from_text(source)


def from_text(source: Source) -> TextRows:
    """Read a text file as a table if its column of texts is named or beyond doubt, and else as one utterance a line."""
    options = source.options
    lines = list(islice(filter(str.strip, source.preview.text.split("\n")), _SAMPLE_LINES))
    is_json, is_csv = log_columns.are_json(lines), source.suffix in delimited.SUFFIXES
    if options.text_column or (not is_json and log_columns.have_header(lines, options, is_csv)):
        return from_tables(delimited.read, source)
    found = None if is_json else log_columns.find_columns(lines)
    if found is None or found.text is None:
        return streamed_lines(source.path, options.encoding)
    [table] = delimited.read(source, lambda cells: cells == found.first_row)
    if found.has_header and found.first_row in table.rows:
        table = table.under(found.first_row, table.rows.index(found.first_row) + 1)
    else:
        table = table.under(_numbered_columns(found.width), 0)
    source.warnings.append(
        f"{source.name} has no header with a usual name, so the texts are taken from column {found.text + 1}, such as "
        f"{quote(next(filter(None, table.column(found.text)), ''))}. --text-column confirms it or chooses another."
    )
    return TextRows(_rows(table, found.text, source.warnings), table.header, source.warnings)


def _numbered_columns(count: int) -> Cells:
    return tuple(f"column_{number + 1}" for number in range(count))


def _is_json_lines(head: str) -> bool:
    """Whether the lines are JSON objects. One alone may be a whole data set, unless it has a `text`."""
    try:
        first = [json.loads(line) for line in islice(filter(str.strip, head.split("\n")), 2)]
    except (ValueError, RecursionError):
        return False
    if not first or not all(isinstance(each, dict) for each in first):
        return False
    return len(first) > 1 or isinstance(first[0].get("text"), str)


def _from_records(source: Source) -> TextRows:
    """Stream JSON Lines. The first records decide which key has the text."""
    records = _stream_json_records(source)
    first = list(islice(records, 20 * HEADER_ROWS))
    table = from_records(source.name, first)
    key = table.header[columns.choose_text(table, source.options, source.warnings)]

    def text_of(record: Row, line: int) -> str:
        text = record.get(key)
        return text if isinstance(text, str) else _one_text(dict(flatten(record)).get(key, ""), source.name, line)

    rows = ((text_of(record, line), record) for line, record in chain(first, records))
    return TextRows(rows, tuple(dict.fromkeys(name for _, record in first for name in record)), source.warnings)


def _stream_json_records(source: Source) -> Iterator[tuple[int, Row]]:
    for number, line in enumerate(read_lines(source.path, source.options.encoding), 1):
        if not (line := line.strip().lstrip("\ufeff")):
            continue
        if len(line) >= limits.MAX_TEXT_LENGTH - 1:
            raise limits.exceeded(f"{source.name} line {number}", limits.MAX_TEXT_LENGTH, "characters", "Remove it.")
        try:
            record = json.loads(line)
        except (ValueError, RecursionError):
            record = None
        if not isinstance(record, dict):
            raise UserError(
                f"{source.name} line {number} is not a JSON record, as the lines above it are, or the file is cut "
                f"off: {quote(line)}. Mend or remove that line."
            )
        if not is_list(record):
            yield number, record


def from_tables(read: TableFormat, source: Source) -> TextRows:
    """Read the column of texts from a table, or from all sheets that have a header."""
    options = source.options
    tables = read(source, lambda cells: log_columns.header_row([cells], options) is not None)
    headed = [found for table in tables if (found := _under_usual_header(table, options))]
    sheets = some([table.sheet for table in headed or tables], quote)
    if not headed and len(tables) > 1:
        raise UserError(f"{source.name}: none of its sheets ({sheets}) has a header such as text. {_ONE_SHEET}")
    if not headed and not any(table.rows for table in tables):
        return _plain_lines(())
    headed = headed or [_under_other_header(tables[0], options)]
    if len({table.header for table in headed}) > 1:
        raise UserError(f"{source.name} has texts under different headers, in the sheets {sheets}. {_ONE_SHEET}")
    if len(tables) > 1:
        source.warnings.append(f"{source.name}: sheets read: {sheets}.")
    text = columns.choose_text(headed[0], options, source.warnings)
    rows = (row for table in headed for row in _rows(table, text, source.warnings))
    return TextRows(rows, headed[0].header, source.warnings)


def _under_usual_header(table: Table, options: ReadOptions) -> Table | None:
    if table.paired or table.header:
        return table.under(table.header or ("text", "intent"), 0)
    at = log_columns.header_row(table.rows[: 2 * HEADER_ROWS], options)
    return None if at is None else table.under(table.rows[at], at + 1)


def _under_other_header(table: Table, options: ReadOptions) -> Table:
    """Give a header to a table with no usual names. A column chosen by number, or the only one, needs none."""
    flag = options.text_column
    if flag and not flag.isdecimal():
        return table.under(table.rows[0], 1)
    count = max(map(width, table.rows[:HEADER_ROWS]))
    if not flag and count > 1:
        raise UserError(
            f"{table.name} has no header with a usual name, such as text. Its first row has "
            f"{some(table.rows[0], quote)}. Choose a column by name or number with --text-column."
        )
    if flag and table.delimiter:  # so that a comma in a text makes no further column
        count = min(count, max(commonest(map(len, table.rows)), int(flag)))
    return table.under(("text",) if count == 1 else _numbered_columns(count), 0)


def _rows(table: Table, text: int, warnings: Warnings) -> Iterator[tuple[str, Cells]]:
    """Yield each row's text and cells, blank rows too. Surplus cells are taken for delimiters in the text."""
    expected = len(table.header)
    blank_row, blanks_above = ("", ("",) * expected), Counter(table.blanks)
    is_ours = is_guarded(table.header)
    for index, (line, cells) in enumerate(table.numbered()):
        yield from [blank_row] * blanks_above[index]
        if table.delimiter and len(cells) > expected and (expected == 1 or width(cells) > expected):
            typed = table.typed[line - 1].split(table.delimiter)
            parts = typed if len(typed) == len(cells) else cells
            end = text + 1 + len(cells) - expected
            cells = (*cells[:text], table.delimiter.join(parts[text:end]), *cells[end:])
            if expected > 1:
                warnings.note(table.name, line, REJOINED)
        if len(cells) != expected:
            cells = tuple(cell_at(cells, at) for at in range(expected))
        if is_ours:
            cells = tuple(map(unguard, cells))
        yield _one_text(cells[text], table.name, line), cells
    yield from [blank_row] * blanks_above[len(table.rows)]


def _one_text(cell: str, name: str, line: int) -> str:
    if isinstance(cell, ListCell) and len(cell.items) > 1:
        raise UserError(f"{name} line {line} has a list in place of a text. Give each text a row of its own.")
    return str(cell)
