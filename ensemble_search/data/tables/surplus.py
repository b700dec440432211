"""Rows with more cells than they should have, mostly because a text holds the delimiter and has no quotes."""

from collections import Counter

from ensemble_search.data.labels import listed_intents
from ensemble_search.data.messages import Warnings, quote
from ensemble_search.data.tables.columns import Columns
from ensemble_search.data.tables.guard import is_guarded
from ensemble_search.data.tables.table import Cells, Table, cell_at, commonest, width
from ensemble_search.errors import UserError

REJOINED = "in {rows} the separator is taken as part of the text, on {lines}. Put such texts in double quotes."
_CUT = "in {rows} a separator may have cut the text short, on {lines}. Put such texts in double quotes."
_BEYOND = "in {rows} the cells beyond the last column are not read, on {lines}. Give each text a row of its own."
_SWALLOWED = "in {rows} a quoted text runs over what look like other rows, on {lines}. Look for a stray double quote."


class Mender:
    """Judges each row by the widths and labels of the table's sound rows."""

    def __init__(self, table: Table, chosen: Columns, warnings: Warnings, multi_label: bool) -> None:
        self._table, self._chosen, self._warnings = table, chosen, warnings
        named = width(table.header) if table.header else commonest(n for n in map(width, table.rows) if n > 1)
        self._expected = max(named, chosen.text + 1, chosen.label + 1)
        sound = [cells for cells in table.rows if not self._overflows(cells)]
        self._usual = commonest(map(len, sound))
        """The usual length of a row, with any blank cells at its end."""
        self._labels = Counter(cell_at(cells, chosen.label).strip() for cells in sound if not self._is_long(cells))
        if multi_label:  # so that the first intent of an unquoted `a,b` is not taken for the end of the text
            self._labels.update({name for label in self._labels for name in listed_intents(label)} - set(self._labels))
        del self._labels[""]
        # In a table of ours, the column after the labels holds intents too.
        self._may_spill = self._expected > 2 and not is_guarded(table.header)

    def text_and_label(self, line: int, cells: Cells) -> tuple[str, str]:
        """Read a row's text and label. Mend or note a row whose cells seem out of place."""
        table = self._table
        text, label = cell_at(cells, self._chosen.text), cell_at(cells, self._chosen.label)
        if not table.delimiter:
            if self._overflows(cells):
                self._warnings.note(table.name, line, _BEYOND)
            return text, label
        if self._overflows(cells) or (self._is_long(cells) and label.strip() not in self._labels):
            text, label = self._rejoined(line, cells)
            self._warnings.note(table.name, line, REJOINED)
        elif self._may_spill and self._spills(cells):
            self._warnings.note(table.name, line, _CUT)
        if "\n" in text.strip() and self._holds_rows(text):
            self._warnings.note(table.name, line, _SWALLOWED)
        return text, label

    def _overflows(self, cells: Cells) -> bool:
        return len(cells) > self._expected and width(cells) > self._expected

    def _is_long(self, cells: Cells) -> bool:
        """Whether a row has more cells than most, in a table whose further columns could hide an overflow."""
        return self._expected > 2 and len(cells) > max(self._usual, self._expected)

    def _spills(self, cells: Cells) -> bool:
        """Whether a further column seems to have taken up the end of the text, or the label that it displaced."""
        text, label, _ = self._chosen
        if label < text:
            return len(cells) > self._usual and bool(cell_at(cells, text + 1).strip())
        return self._labels[cell_at(cells, label).strip()] == 1 < self._labels[cell_at(cells, label + 1).strip()]

    def _rejoined(self, line: int, cells: Cells) -> tuple[str, str]:
        """Put a text with delimiters together again, if its row can be read in only one way."""
        delimiter = self._table.delimiter
        typed = self._table.typed[line - 1].rstrip(delimiter + " ")
        parts = typed.split(delimiter)
        has_quotes = any(part.lstrip().startswith('"') for part in parts)
        if self._expected == 2 and len(parts) == width(cells) and not has_quotes:
            label = parts.pop(0 if self._chosen.label == 0 else -1)
            # A label in the second cell as well would make it a row with two labels.
            if label.strip() in self._labels and cells[1].strip() not in self._labels:
                return delimiter.join(parts), label
        raise UserError(
            f"{self._table.name} line {line} has {len(cells)} cells where {self._expected} are expected: "
            f"{quote(typed)}. Put a text that holds {delimiter!r} in double quotes, join several labels with '#', and "
            "give every column a name."
        )

    def _holds_rows(self, text: str) -> bool:
        """Whether a text has whole labelled rows inside it, as when two stray quotes enclose them."""
        rows = [line.split(self._table.delimiter) for line in text.split("\n")]
        return any(len(cells) > 1 and any(cell.strip() in self._labels for cell in cells) for cells in rows)
