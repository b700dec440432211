"""Intents' descriptions: a table with the columns `intent` and `description`, or such records among others."""

from collections import Counter
from dataclasses import replace

from ensemble_search.data.dataset import Description, ReadOptions
from ensemble_search.data.messages import Warnings, quote, some
from ensemble_search.data.names import fold, role, words
from ensemble_search.data.tables.table import Cells, Table, cell_at, width
from ensemble_search.errors import UserError

_INTENT = {"intent", "意图", "意圖"}
_DESCRIPTION = {"description", "descriptions", "描述"}
_MOST_REPEATS = 0.2
"""If a larger share of the rows repeat an intent, `description` holds texts, as a ticket's does. The user is asked."""


def is_header(cells: Cells, options: ReadOptions) -> bool:
    return _columns(cells, options) is not None


def taken_from(table: Table, options: ReadOptions, warnings: Warnings) -> tuple[list[Description], Table]:
    """Split a table into its descriptions and what is left of it."""
    body = table.under(*(table.find_header(lambda cells: is_header(cells, options)) or ((), 0)))
    found = _columns(body.header, options)
    has_texts = any(role(name) == "text" or name == options.text_column for name in body.header)
    if not found or (has_texts and not table.has_keys):  # beside a sheet's examples, the column may be about anything
        return [], table
    intent, description = found
    if not has_texts:
        pairs = dict.fromkeys((cell_at(row, intent).strip(), cell_at(row, description)) for row in body.rows)
        counts = Counter(name for name, _ in pairs)
        if len(pairs) - len(counts) > max(1, _MOST_REPEATS * len(pairs)):
            return [], table
        if repeated := [name for name, count in counts.items() if count > 1]:
            warnings.append(
                f"{table.name} is read as intents' descriptions, and has several for {some(repeated, quote)}, which "
                f"are joined. If its rows are examples, give --text-column {description + 1}."
            )
    descriptions, lines, rows = [], [], []
    for line, cells in body.numbered():
        place = f"{table.name} line {line}"
        if has_texts and any(cell for at, cell in enumerate(cells) if at not in found):
            lines.append(line)
            rows.append(cells)
        elif not cell_at(cells, intent).strip():
            raise UserError(f"{place} has no intent. Name the one that it describes, or delete the row.")
        elif cells[intent].strip("` "):  # not the fence around a table that was pasted from a chat
            descriptions.append(Description(cells[intent], _whole_cell(body, cells, description, place)))
    return descriptions, replace(table, lines=lines, rows=rows)


def _columns(header: Cells, options: ReadOptions) -> tuple[int, int] | None:
    """Find the columns of the intents and the descriptions, unless the user says that the latter holds texts."""
    names = [set(words(name[:80])) - {"name", "名称"} for name in header]
    intents = [at for at, name in enumerate(names) if len(name) == 1 and name < _INTENT]
    descriptions = [at for at, name in enumerate(names) if name - _INTENT and name - _INTENT < _DESCRIPTION]
    if not intents or len(descriptions) != 1:
        return None
    if fold(options.text_column or "") in (fold(header[descriptions[0]]), str(descriptions[0] + 1)):
        return None
    return intents[0], descriptions[0]


def _whole_cell(table: Table, cells: Cells, column: int, place: str) -> str:
    """Read a description. In the last column, it may hold the delimiter without quotes."""
    if not table.delimiter or width(cells) <= width(table.header):
        return cell_at(cells, column)
    if column < width(table.header) - 1:
        raise UserError(f"{place} has more cells than the header. Put its description in double quotes.")
    return f"{table.delimiter} ".join(cells[column : width(cells)])
