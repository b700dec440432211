"""Cells that hold several utterances, as `hi|hello|good morning` does."""

import re
from collections.abc import Callable, Sequence

from ensemble_search.data.messages import Warnings, quote
from ensemble_search.data.tables.columns import Columns
from ensemble_search.data.tables.several_intents import written_list
from ensemble_search.data.tables.table import Cells, ListCell, Table, cell_at

_SEPARATORS = ("|", "\n", ";", "；")
_SAMPLE_ROWS = 1000


def splitter(table: Table, chosen: Columns, warnings: Warnings) -> Callable[[str], Cells] | None:
    """Find how the cells of texts are split, and warn that they are. None if each cell is one text."""
    rows = [cells for cells in table.rows[:_SAMPLE_ROWS] if cell_at(cells, chosen.text).strip()]
    texts = [cells[chosen.text] for cells in rows]
    name = cell_at(table.header, chosen.text).strip()
    is_plural = bool(re.search(r"(?i)s\W*$", name))
    if not texts or chosen.spans or isinstance(texts[0], ListCell) or (table.has_keys and not is_plural):
        return None
    if all(written_list(text) is not None for text in texts):
        return lambda cell: written_list(cell) or (cell,)
    has_a_row_an_intent = len({cell_at(cells, chosen.label) for cells in rows}) == len(rows) > 1
    for separator in _SEPARATORS:
        # Line breaks and semicolons are common within a text, so they need both signs.
        if separator == "|":
            may_split = is_plural or has_a_row_an_intent
        else:
            may_split = (is_plural or not name.isascii()) and has_a_row_an_intent  # Chinese has no plural
        if may_split and _mostly_split(texts, separator, least=2 if is_plural else 3):
            warnings.append(f"{table.name}: each cell of texts is read as several, split at {quote(separator)}.")
            return lambda cell: _parts(cell, separator) or (cell,)
    return None


def _mostly_split(texts: Sequence[str], separator: str, least: int) -> bool:
    """Whether the separator cuts at least half of the texts into `least` parts or more."""
    return 2 * sum(len(_parts(text, separator)) >= least for text in texts) >= len(texts)


def _parts(cell: str, separator: str) -> Cells:
    return tuple(filter(str.strip, cell.split(separator)))
