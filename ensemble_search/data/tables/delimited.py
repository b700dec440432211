"""CSV and TSV."""

import csv
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice
from typing import Any

from ensemble_search.data import limits
from ensemble_search.data.files import Source, split_lines
from ensemble_search.data.messages import Warnings, quote
from ensemble_search.data.tables.table import HEADER_ROWS, Cells, HeaderTest, Table, commonest, from_rows
from ensemble_search.errors import UserError

SUFFIXES = (".csv", ".tsv")
# Where two fit equally, the earlier is the less likely to be punctuation.
_DELIMITERS = ("\t", ";", ",", "|", "，")
_DECLARED = re.compile(r'"?sep=(.)"?\1*\s*', re.IGNORECASE)
_SAMPLE_ROWS = 200


class _QuotesAreTextError(Exception):
    """A tab-separated file turns out to have been written with no quoting."""


def read(source: Source, is_header: HeaderTest) -> list[Table]:
    """Parse a delimited file, finding its delimiter and mending stray quotes."""
    name = source.name
    typed = split_lines(source.text, name)
    csv.field_size_limit(max(csv.field_size_limit(), limits.MAX_FILE_BYTES))
    declared = _DECLARED.fullmatch(typed[0])
    if declared and declared[1] in _DELIMITERS:
        delimiter = declared[1]
        typed[0] = ""
    else:
        delimiter = _delimiter(typed, name, is_header)
    if source.text.count(delimiter) > limits.MAX_CELLS:
        raise limits.exceeded(name, limits.MAX_CELLS, "cells", limits.FEWER_COLUMNS)
    mended = Warnings()
    try:
        table = from_rows(name, _records(typed, delimiter, name, mended))
        source.warnings += mended
    except _QuotesAreTextError as stray:
        table = from_rows(name, ((number, line.split("\t")) for number, line in enumerate(typed, 1)))
        source.warnings.append(
            f"{name}: double quotes are read as ordinary characters, as on line {stray} they enclose no cell."
        )
    blanks = table.blanks if typed[-1] else table.blanks[:-1]  # what follows the last line's end is no row
    return [replace(table, blanks=blanks, delimiter=delimiter, typed=typed)]


def _csv_reader(lines: Sequence[str], delimiter: str, **dialect: Any) -> Any:
    return csv.reader((line + "\n" for line in lines), delimiter=delimiter, skipinitialspace=True, **dialect)


def samples(typed: Sequence[str]) -> dict[str, list[Cells]]:
    """Cut the first rows with each possible delimiter."""
    return {delimiter: _sample(typed, delimiter) for delimiter in _DELIMITERS}


def _sample(typed: Sequence[str], delimiter: str) -> list[Cells]:
    """Parse the first rows a line at a time, so that a stray quote spoils only its own."""
    lines = islice(filter(str.strip, typed), _SAMPLE_ROWS)
    return [tuple(next(_csv_reader([line[: limits.MAX_TEXT_LENGTH]], delimiter))) for line in lines]


def _delimiter(typed: Sequence[str], name: str, is_header: HeaderTest) -> str:
    """Pick the delimiter that gives most rows the same number of cells, preferring those that reveal a header."""
    cut = samples(typed)
    headed = [
        delimiter
        for delimiter, rows in cut.items()
        if any(len(cells) > 1 and is_header(cells) for cells in rows[:HEADER_ROWS])
    ]

    def regular(delimiter: str) -> float:
        lengths = [len(cells) for cells in cut[delimiter] if len(cells) > 1]
        # Chinese sentences are full of the full-width comma, so it has to be much the best fit.
        return lengths.count(commonest(lengths)) * (0.5 if delimiter == "，" else 1)

    best = max(headed or _DELIMITERS, key=regular)
    if not headed and best == ";" and regular(";") == regular(","):
        raise UserError(
            f"{name} could have commas or semicolons between its columns. Add a header such as text,intent, "
            "or a first line that says sep=, or sep=; to choose."
        )
    return best if regular(best) else ","


def _records(typed: Sequence[str], delimiter: str, name: str, mended: Warnings) -> Iterator[tuple[int, list[str]]]:
    """Yield each row's first line and cells, and note in `mended` those whose quotes are mended."""
    usual = commonest(len(cells) for cells in _sample(typed, delimiter) if len(cells) > 1)
    reader = _csv_reader(typed, delimiter, strict=True)

    def whole_rows(start: int, stop: int) -> bool:
        """Whether these lines are each a row of a tab-separated file, if quotes are ordinary characters."""
        lines = [line for line in typed[start - 1 : stop] if line.strip()]
        return delimiter == "\t" and all(line.count("\t") + 1 == max(usual, 2) for line in lines)

    while True:
        start = reader.line_num + 1
        try:
            cells = next(reader)
        except StopIteration:
            return
        except csv.Error as error:
            unclosed = "end of data" in str(error)
            # A last line with no line end is a file that was cut off, not one that was typed.
            if whole_rows(start, start if unclosed else reader.line_num) and not (unclosed and start == len(typed)):
                raise _QuotesAreTextError(start) from None
            is_one_line = not unclosed and reader.line_num == start
            cells = _mend(typed[start - 1], delimiter, usual) if is_one_line else []
            if not cells:
                raise _misquoted_error(f"{name} line {start}", typed[start - 1], unclosed) from None
            mended.note(name, start, "stray double quotes in {rows}, on {lines}.")
        if reader.line_num > start and whole_rows(start, reader.line_num):
            raise _QuotesAreTextError(start)
        yield start, cells


def _mend(line: str, delimiter: str, usual: int) -> list[str]:
    """Read a line with spaces after a closing quote, with `\\"` for a quote, or that merely starts with a quotation."""
    tidy = re.sub(rf'" +(?={re.escape(delimiter)}|$)', '"', line)
    for dialect in ({}, {"escapechar": "\\"}, {"quoting": csv.QUOTE_NONE}):
        try:
            cells: list[str] = next(_csv_reader([tidy], delimiter, strict=True, **dialect))
        except csv.Error:
            continue
        if len(cells) == usual:
            return cells
    return []


def _misquoted_error(place: str, line: str, unclosed: bool) -> UserError:
    problem = "is never closed, so the file may be cut off" if unclosed else "does not end where its cell does"
    return UserError(
        f"{place}: a quoted text {problem}: {quote(line)}. "
        'Close the quote, and write a double quote inside a quoted text as "".'
    )
