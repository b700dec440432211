"""The apostrophe that keeps a cell text in a spreadsheet: put on what we write, and taken off when it comes back."""

import csv
import io
import re
from collections.abc import Iterable

from ensemble_search.data.names import fold

MONTH = "(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
# What a spreadsheet would change when it saves the file again; and what starts with an apostrophe of its own.
_CHANGED = re.compile(
    r"[-+=@＝＋－＠#'\t\r\n]|(true|false)$"  # a formula, an error or a truth value
    r"|(?!(0|[1-9][0-9]{0,10})$)"  # a short whole number comes back as it went,
    rf"(?=\D*\d)(?:[\W\d年月日时分秒]|{MONTH}|[ap]m?|e)++$",  # but not 007, 1e5, 50%, 1/2, 5 pm or mar-1
    re.IGNORECASE,
)
_GUARDED = re.compile(rf"'(?:[\W\d]|(true|false)$|{MONTH}\W*\d)", re.IGNORECASE)
"""Stored factor tables have an apostrophe before all of these."""
_OUR_COLUMNS = {
    "suggested",
    "suggested_confidence",
    "label_confidence",
    "likely_wrong",
    "familiarity",
    "predicted_familiarity",
}


def is_guarded(header: Iterable[str]) -> bool:
    """Whether a table is one that we wrote for a spreadsheet, such as suspects.csv."""
    return not _OUR_COLUMNS.isdisjoint(map(fold, header))


def guard(cell: str) -> str:
    """Put an apostrophe before a cell that a spreadsheet would take for a formula, a number or a date."""
    return f"'{cell}" if _CHANGED.match(cell) else cell


def guarded_csv(rows: Iterable[Iterable[str | float | None]]) -> bytes:
    """Write CSV that Excel reads as UTF-8, and in which no text turns into a formula, a number or a date."""
    out = io.StringIO()
    # Quoting every text keeps it in one cell where a spreadsheet splits on semicolons or tabs too.
    writer = csv.writer(out, quoting=csv.QUOTE_NONNUMERIC)
    writer.writerows([guard(cell) if isinstance(cell, str) else cell for cell in row] for row in rows)
    return out.getvalue().encode("utf-8-sig")


def unguard(cell: str) -> str:
    """Take off the apostrophe that `guard` put on."""
    return cell[1:] if cell.startswith("'") and (_GUARDED.match(cell) or _CHANGED.match(cell, 1)) else cell
