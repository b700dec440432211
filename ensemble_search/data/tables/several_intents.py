"""How a table gives a row several intents: in a column for each intent, or listed in one cell."""

import re
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import dropwhile

from ensemble_search.data.dataset import ReadOptions
from ensemble_search.data.labels import listed_intents, separate_intents, shared_intents
from ensemble_search.data.messages import Warnings, counted, quote, some
from ensemble_search.data.names import fold, is_aside, role
from ensemble_search.data.tables.columns import Columns
from ensemble_search.data.tables.own_format import FURTHER_KEYS
from ensemble_search.data.tables.table import HEADER_ROWS, Cells, ListCell, Table, cell_at, filled, items_of, width
from ensemble_search.errors import UserError

# Also as a spreadsheet formats numbers: 1.00, 1,0 or 1.0E+00.
_YES = re.compile(r"1([.,]0+)?(e[-+]?0+)?|true|yes|[yx✓是]")
_NO = re.compile(r"0([.,]0+)?(e[-+]?0+)?|false|no|[-n否]|")
_ALONE = "no separator follows the text in {rows}, on {lines}. They are read as texts that have no intent."
_LABEL_COLUMNS = {"intent", "intents", "label", "labels"}
_MOSTLY = 0.75
"""A column with this share of zeros and ones is meant to have nothing else."""
# As pandas saves a list or an array in a CSV file: ['a', 'b'] or ['a' 'b'].
_QUOTED = re.compile(r"""'([^']*)'|"([^"]*)\"""")
_WRITTEN_LIST = re.compile(rf"\[(?:\s*+(?:{_QUOTED.pattern})\s*+,?)*+\s*\]")
_CODE_NAME = re.compile(r"\S*(?:[_./]|[a-z][A-Z])\S*|\d+")


def written_list(cell: str) -> Cells | None:
    """Read a list of strings that is written out in a cell. None if the cell holds anything else."""
    if not _WRITTEN_LIST.fullmatch(cell.strip()):
        return None
    return tuple(single or double for single, double in _QUOTED.findall(cell))


def note_lone_cells(table: Table, warnings: Warnings) -> None:
    """Note the lines with no separator, such as a footer, which would be learned as texts with no intent."""
    for line, cells in dropwhile(lambda row: len(row[1]) == 1, table.numbered()):
        if table.delimiter and len(cells) == 1:
            warnings.note(table.name, line, _ALONE)


def from_indicators(table: Table, options: ReadOptions, warnings: Warnings) -> Table | None:
    """Replace a column of zeros and ones for each intent by one column of lists. None if there are no such."""
    table = _under_wide_header(table)
    header = table.header
    if options.label_column or not _LABEL_COLUMNS.isdisjoint(map(fold, header)):
        return None
    values = [Counter(table.column(at)) for at in range(len(header))]
    ours = FURTHER_KEYS if table.has_keys else ()
    found = [at for at, name in enumerate(header) if name.strip() and name not in ours and _is_indicator(values[at])]
    others = [at for at in range(len(header)) if at not in found]
    ones = {at: {value for value in values[at] if _YES.fullmatch(fold(value))} for at in found}
    if len(found) < 2 or not any(ones.values()) or any(role(header[at], exact=True) == "label" for at in others):
        return None
    _require_tidy(table, {at: {value for value in values[at] if not _is_yes_or_no(value)} for at in found})
    text = _text_column(table, others, options)
    unread = [at for at in others if at != text and header[at].strip() and not is_aside(header[at])]
    if unused := [header[at] for at in (*unread, *(at for at in found if not ones[at])) if header[at] not in ours]:
        warnings.append(
            f"{table.name}: the intents are taken from {counted(len(found), 'column')} of zeros and ones. These "
            f"columns give no row an intent: {some(unused, quote)}."
        )
    if not options.text_column:
        table = replace(table, header=(*header[:text], "text", *header[text + 1 :]))
    return _with_listed_intents(table, ones, {at for at in others if at == text or role(header[at]) is None})


def _with_listed_intents(table: Table, ones: dict[int, set[str]], kept: set[int]) -> Table:
    """Add a column that lists the columns in which a row has one of their `ones`."""
    # The keys of a nested object, such as `labels.refund`.
    parents = {table.header[at].partition(".")[0] for at in ones}
    is_nested = table.has_keys and len(parents) == 1 and role(min(parents)) == "label"
    names = {at: table.header[at].partition(".")[2] if is_nested else table.header[at] for at in ones}

    def only_kept(cells: Cells) -> Iterator[str]:
        """Blank the other cells, so that every column keeps its number for --text-column."""
        return (cell_at(cells, at) if at in kept else "" for at in range(len(table.header)))

    rows = [(*only_kept(row), ListCell(names[at] for at in ones if cell_at(row, at) in ones[at])) for row in table.rows]
    return replace(table, rows=rows, header=(*only_kept(table.header), "intents"), has_keys=True, delimiter="")


def _under_wide_header(table: Table) -> Table:
    """Take as the header the first row that could name a text and two intents, and drop any repeats of it."""
    if not table.has_keys:
        wide = ((cells, index + 1) for index, cells in enumerate(table.rows[:HEADER_ROWS]) if filled(cells) > 2)
        header, start = next(wide, ((), 0))
        is_data = sum(fold(cell) in ("0", "1") for cell in header) == filled(header) - 1
        table = table if is_data else table.under(header, start)
    lines = [line for line, cells in table.numbered() if cells != table.header]
    return replace(table, lines=lines, rows=[cells for cells in table.rows if cells != table.header])


def _is_yes_or_no(value: str) -> bool:
    return len(value) < 20 and bool(_YES.fullmatch(fold(value)) or _NO.fullmatch(fold(value)))


def _is_indicator(values: Counter[str]) -> bool:
    """Whether a column's values are mostly zeros and ones, or the like."""
    typed = {value: rows for value, rows in values.items() if value.strip()}
    answered = sum(rows for value, rows in typed.items() if _is_yes_or_no(value))
    return answered >= _MOSTLY * sum(typed.values())


def _require_tidy(table: Table, odd: dict[int, set[str]]) -> None:
    """Refuse a row that is too long, or that has one of the `odd` values in an intent's column."""
    name, header = table.name, table.header
    odd = {at: values for at, values in odd.items() if values}
    for line, cells in table.numbered():
        if width(cells) > len(header):
            raise UserError(
                f"{name} line {line} has {width(cells)} cells where {len(header)} are expected. Put a text that holds "
                "the separator in double quotes."
            )
        for at, values in odd.items():
            if cell_at(cells, at) in values:
                raise UserError(
                    f"{name} line {line}: the column {quote(header[at])} has {quote(cells[at])}, but the column of an "
                    "intent holds only 1 and 0. Correct the cell or, if that is no intent, delete the column."
                )


def _text_column(table: Table, others: list[int], options: ReadOptions) -> int:
    """Find the one column of texts among `others`, by the flag or the names, or else refuse the table."""
    name, header = table.name, table.header
    if flag := options.text_column:
        found = [at for at in others if fold(header[at]) == fold(flag) or str(at + 1) == flag]
    else:
        found = [at for at in others if role(header[at]) == "text"]
        found = found or [at for at in others if header[at].strip() and not is_aside(header[at])]
    if len(found) != 1:
        raise UserError(
            f"{name} has a column of zeros and ones for each intent, but its column of texts is not clear. Its other "
            f"columns are {some([header[at] for at in others], quote) or 'none'}. Choose one with --text-column."
        )
    return found[0]


@contextmanager
def suggesting_multi_label(table: Table, options: ReadOptions) -> Iterator[None]:
    """Add a hint to an error if `--multi-label` would find a column for each intent."""
    try:
        yield
    except UserError as error:
        try:
            fits = not options.multi_label and from_indicators(table, options, Warnings()) is not None
        except UserError:
            fits = False
        hint = " If each column of zeros and ones is an intent, add --multi-label." if fits else ""
        raise UserError(f"{error}{hint}") from None


def split_labels(table: Table, chosen: Columns, options: ReadOptions) -> dict[str, Cells]:
    """Split each label such as `a, b` into intents. One that could be a name with a comma in it is refused."""
    lines: dict[str, int] = {}
    known = set(options.known_intents)
    for line, label in zip(table.lines, table.column(chosen.label), strict=True):
        if isinstance(label, ListCell):
            known.update(items_of(label))
        else:
            lines.setdefault(label, line)
    found = {label: items for label in lines if (items := written_list(label)) is not None}
    plain = [label for label in lines if label not in found and label.strip() not in known]
    known.update(shared_intents(plain), *found.values())
    lists = {label: names for label in plain if (names := listed_intents(label)) != separate_intents(label)}
    # One list that is beyond doubt shows how the file is written.
    has_sure_list = any(len(names) > 1 and known.issuperset(names) for names in lists.values())
    for label, names in lists.items():
        if not _is_list(names, known, has_sure_list):
            raise UserError(
                f"{table.name} line {lines[label]}: the label {quote(label.strip())} could be one intent or "
                f"{len(names)}, as no other row has {quote(next(name for name in names if name not in known))} alone "
                "or beside other intents. Join several intents with '#', or take the separator out of the name."
            )
    return found | lists


def _is_list(names: Cells, known: set[str], has_sure_list: bool) -> bool:
    """Whether the parts of a label are intents, and not pieces of one name."""
    new = [name for name in names if name not in known]
    if len(names) < 2 or all(map(_CODE_NAME.fullmatch, new)):
        return True
    # Names that are phrases, as in `Returns, refunds and exchanges`, need more evidence than single words.
    evidence = [has_sure_list, len(new) < len(names), all(" " not in name for name in new)]
    return evidence.count(True) >= 2
