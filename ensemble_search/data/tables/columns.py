"""Which row of a table is its header, and which columns hold the texts and the labels."""

import re
import shlex
from collections.abc import Sequence
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

from ensemble_search.data.dataset import ReadOptions
from ensemble_search.data.messages import Warnings, quote, some, unread
from ensemble_search.data.names import Role, fold, is_aside, role, suggests_texts
from ensemble_search.data.tables import span_cells
from ensemble_search.data.tables.table import HEADER_ROWS, Cells, Table, cell_at, commonest, filled, width
from ensemble_search.errors import UserError, did_you_mean

_NUMBER = re.compile(r"-?\d+(\.0)?")
_IDENTIFIER = re.compile(r"[\w#/.+-]+", re.ASCII)
# Three words, six Chinese characters or a closing mark: more than the name of a column is likely to have.
reads_as_sentence = re.compile(r"\S\s+\S+\s+\S|[\u4e00-\u9fff]{6}|[.?!。？！]$").search
_TINY = 20
"""In a table of no more rows than this, labels need not repeat."""
_LISTED = 12

Found = list[int]
"""The columns that could have a role. In the end there must be just one."""


class Columns(NamedTuple):
    """Where a table has its texts, labels and spans. In a table with no intents, `label` is one of `spans`."""

    text: int
    label: int
    spans: tuple[int, ...] = ()


def is_header(cells: Cells, options: ReadOptions) -> bool:
    """Whether a row names both a column of texts and a column of labels, beyond doubt."""
    names = {fold(cell) for cell in cells}
    flags = _column_names_in_flags(options)
    if len(flags) == 2 and flags <= names:
        return True
    roles = {role(name, exact=True) for name in cells if fold(name) not in flags} - {None}
    return len(roles) == 2 or (bool(roles) and bool(flags & names))


def choose(table: Table, options: ReadOptions, warnings: Warnings) -> tuple[Table, Columns]:
    """Find a table's header. Return the table that is under it, and the columns of its texts and labels."""
    if table.paired:
        return table, Columns(0, 1)
    found = table.find_header(lambda cells: is_header(cells, options))
    if not found:
        first = _below_title(table)
        untitled = table.under((), first)
        if not _starts_with_names(untitled, options):
            # A row above the first full one may be a title, or may be data with a cell missing. Reading it says so.
            return table, _by_content(untitled, options, warnings)
        found = table.rows[first], first + 1
    header, start = found
    body = table.under(header, start)
    chosen = _by_name(body, options, warnings)
    # A title is dropped without a word, but not a row above the header that could be data.
    for line, cells in islice(table.numbered(), max(start - 1, 0)):
        if cell_at(cells, chosen.text).strip() and cell_at(cells, chosen.label).strip():
            warnings.note(table.name, line, "skipped what is above the header, on {lines}.")
    return body, chosen


def choose_text(table: Table, options: ReadOptions, warnings: Warnings) -> int:
    """Find the column of texts, in a table that has its header and needs no labels."""
    header = table.header
    found = _candidates(table, "text", taken=[])
    if sure := _flagged(table, "text", options.text_column) or [at for at in found if role(header[at], exact=True)]:
        return _only(table, "text", sure)
    found = found or [at for at in _content_columns(table) if role(header[at]) != "label" and not is_aside(header[at])]
    if not found or (len(found) > 1 and not role(header[found[0]])):
        raise _unclear_error(table, "text", "--text-column")
    text = _only(table, "text", found)
    warnings.append(f"{table.name}: the texts are taken from {quote(header[text])}. --text-column chooses another.")
    return text


def _column_names_in_flags(options: ReadOptions) -> set[str]:
    return {fold(flag) for flag in (options.text_column, options.label_column) if flag and not flag.isdecimal()}


def _below_title(table: Table) -> int:
    """Find the first row that is as full as most, and so is no title."""
    numbers = list(map(filled, table.rows[: 2 * HEADER_ROWS]))
    usual = commonest(number for number in numbers if number > 1)
    return next((index for index, number in enumerate(numbers) if number >= usual), 0)


def _starts_with_names(table: Table, options: ReadOptions) -> bool:
    """Whether a first row with only some usual names is a header. A row of data would have its label again below."""
    cells = table.rows[0]
    if _column_names_in_flags(options) & {fold(cell) for cell in cells}:
        return True
    named = any(role(cell, exact=True) for cell in cells) or {"text", "label"} <= {role(cell) for cell in cells}
    return named and not any(_recurs(table, index) for index in range(min(len(cells), _LISTED)))


def _recurs(table: Table, index: int) -> bool:
    """Whether the first row's cell at `index` comes again further down its column."""
    first = table.rows[0]
    value = cell_at(first, index).strip()
    return bool(value) and any(cell_at(row, index).strip() == value and row != first for row in table.rows)


def _by_name(table: Table, options: ReadOptions, warnings: Warnings) -> Columns:
    """Choose the columns from the flags and the header's names, warning of any guess."""
    header = table.header
    spans, unread_spans = span_cells.find_columns(table)
    texts, labels = _flagged(table, "text", options.text_column), _flagged(table, "label", options.label_column)
    texts, labels = texts or _candidates(table, "text", labels), labels or _candidates(table, "label", texts + spans)
    if not texts and span_cells.MARKUP_COLUMN in header:
        texts = [header.index(span_cells.MARKUP_COLUMN)]
    guesses = []
    if named := _names_beside_numbers(table, labels):
        labels = named
        guesses.append(
            f"{table.name}: the labels are taken from {quote(header[labels[0]])}, as the other label column only "
            "numbers them. --label-column chooses another."
        )
    if not texts and not labels:
        labels = spans[:1]
    if other := _only_column_left(table, texts, labels, spans, unread_spans):
        wanted = "label" if texts else "text"
        texts, labels = texts or other, labels or other
        guesses.append(
            f"{table.name}: the {wanted}s are taken from {quote(header[other[0]])}, the only column left. "
            f"--{wanted}-column confirms it."
        )
    chosen = _columns(table, texts, labels or spans[:1], spans)
    if unread_spans:
        names = some([header[at] for at in unread_spans], quote)
        warnings.append(f"{table.name}: these columns hold spans, but are not read: {names}. Name one `entities`.")
    warnings += guesses or _loose_name_warnings(table, chosen, options)
    if not options.text_column:
        others = (at for at, name in enumerate(header) if suggests_texts(name) and at not in texts + labels)
        warnings += unread(table.name, [header[at] for at in others if any(table.values(at))])
    return chosen


def _loose_name_warnings(table: Table, chosen: Columns, options: ReadOptions) -> list[str]:
    """Warn of a column that was chosen by a loose name, such as `input_channel`, where another could be meant."""
    both = (("text", chosen.text, options.text_column), ("label", chosen.label, options.label_column))
    others = _content_columns(table, [chosen.text, chosen.label, *chosen.spans])
    return [
        f"{table.name}: the {wanted}s are taken from {quote(table.header[index])}, which is a guess from its name. "
        f"--{wanted}-column confirms it or chooses another, such as {quote(table.header[others[0]])}."
        for wanted, index, flag in both
        if others and flag is None and index not in chosen.spans and not role(table.header[index], exact=True)
    ]


def _only_column_left(table: Table, texts: Found, labels: Found, spans: Found, unread_spans: Found) -> Found:
    """Find the only other column if just the text or just the label is known, unless it does not suit the other."""
    if len(texts) + len(labels) != 1:
        return []
    taken = [*texts, *labels, *spans, *unread_spans]
    if spans and not labels:  # the file may have no intents, so a note on a few rows is not taken for them
        taken += [at for at in range(len(table.header)) if 2 * sum(map(bool, table.column(at))) < len(table.rows)]
    left = _content_columns(table, taken)
    if len(left) != 1 or is_aside(table.header[left[0]]):
        return []
    return left if labels or _likelier_label(table, texts[0], left[0]) == left else []


def _flagged(table: Table, wanted: Role, flag: str | None) -> Found:
    """Find the one column that `--text-column` or `--label-column` names, if the flag is given."""
    if flag is None:
        return []
    matches = [index for index, name in enumerate(table.header) if name.strip() == flag]
    matches = matches or [index for index, name in enumerate(table.header) if fold(name) == fold(flag)]
    if matches:
        return [_only(table, wanted, matches)]
    if flag.isdecimal() and len(flag) < 6 and 1 <= int(flag) <= len(table.header):
        return [int(flag) - 1]
    raise UserError(
        f"{table.name} has no column {quote(flag)} (--{wanted}-column). Its columns are {_describe_columns(table)}."
        + did_you_mean(flag, [name for name in table.header[:1000] if len(name) < 100])
    )


def _candidates(table: Table, wanted: Role, taken: Found) -> Found:
    """List the columns whose names suit a role, preferring those that are not empty."""
    found = [index for index, name in enumerate(table.header) if index not in taken and role(name) == wanted]
    if 1 < len(found) <= _LISTED:
        return [index for index in found if any(table.values(index))] or found
    return found


def _names_beside_numbers(table: Table, labels: Found) -> Found:
    """Of two label columns, pick that with names, if the other has numbers and the two agree on every row."""
    if len(labels) != 2:
        return []
    pairs = {(cell_at(row, labels[0]).strip(), cell_at(row, labels[1]).strip()) for row in table.rows} - {("", "")}
    sides = [{pair[side] for pair in pairs} for side in (0, 1)]
    named = [index for index, side in zip(labels, sides, strict=True) if not all(map(_NUMBER.fullmatch, side))]
    return named if len(named) == 1 and all(len(side) == len(pairs) and "" not in side for side in sides) else []


def _columns(table: Table, texts: Found, labels: Found, spans: Sequence[int] = ()) -> Columns:
    """Require one column of texts, and one other of labels."""
    text, label = _only(table, "text", texts), _only(table, "label", labels)
    if text == label:
        raise UserError(f"{table.name}: --text-column and --label-column both name column {text + 1}.")
    return Columns(text, label, tuple(spans))


def _only(table: Table, wanted: Role, found: Found) -> int:
    if not found:
        raise _unclear_error(table, wanted, "--text-column and --label-column")
    if len(found) > 1:
        raise UserError(
            f"{table.name}: the {wanted} could be in column {_describe_columns(table, found)}. "
            f"Choose one by name or number with --{wanted}-column."
        )
    return found[0]


def _unclear_error(table: Table, wanted: Role, flags: str) -> UserError:
    problem = f"none of its columns is clearly the {wanted}. They are {_describe_columns(table)}"
    return UserError(f"{table.name}: {problem}. Choose by name or number with {flags}.")


def _by_content(table: Table, options: ReadOptions, warnings: Warnings) -> Columns:
    """Choose the columns by the flags or their content. Warn or refuse if the first row may be a header."""
    count = commonest(length for length in map(width, table.rows) if length > 1)
    if not count:
        raise UserError(
            f"{table.name} has only one column, starting with {quote(table.rows[0][0])} on line {table.lines[0]}. "
            "Each row needs a text and a label, with a comma or a tab between them."
        )
    # In messages, the cells of the first row stand for the columns.
    table = replace(table, header=tuple(cell_at(table.rows[0], index) for index in range(count)))
    texts, labels = _flagged(table, "text", options.text_column), _flagged(table, "label", options.label_column)
    left = [index for index in _content_columns(table) if index not in texts + labels]
    if not texts and not labels and len(left) == 2:
        labels = _likelier_label(table, *left)
        left = [index for index in left if index not in labels]
    if not (texts and labels) and not ((texts or labels) and len(left) == 1):
        raise UserError(
            f"{table.name} has no header with usual names, such as text and intent, and its columns are not clear "
            f"from what they hold. Line {table.lines[0]} has {_describe_columns(table)}. "
            "Choose by name or number with --text-column and --label-column."
        )
    chosen = _columns(table, texts or left, labels or left)
    if not _recurs(table, chosen.label):
        warnings.append(_first_row_doubt(table, chosen.text, chosen.label, options))
    return chosen


def _first_row_doubt(table: Table, text: int, label: int, options: ReadOptions) -> str:
    """Refuse, or warn, where a first row that is about to be read as data could be a header."""
    names = table.header[text].strip(), table.header[label].strip()
    place = f"{table.name} line {table.lines[0]}"
    by_name = f"--text-column {_shell_argument(names[0], text)} --label-column {_shell_argument(names[1], label)}"
    others = [cell_at(row, label).strip() for row in table.rows[1:]]
    if options.text_column or options.label_column or reads_as_sentence(names[0]) or len(set(others)) == len(others):
        return (
            f"{place} is read as data, though no other row has the label {quote(names[1])}. If it is a header, "
            "name its columns with --text-column and --label-column."
        )
    raise UserError(
        f"{place} ({quote(names[0])}, {quote(names[1])}) could be a header or a row of data. If it is a header, add "
        f"{by_name}. If it is data, add --text-column {text + 1} --label-column {label + 1}."
    )


def _shell_argument(name: str, index: int) -> str:
    return shlex.quote(name) if name.isprintable() and 0 < len(name) < 60 else f"NAME_{index + 1}"


def _content_columns(table: Table, taken: Sequence[int] = ()) -> Found:
    """List the columns that are not taken, empty or row numbers. It stops at three, enough to show doubt."""

    def has_content(index: int) -> bool:
        values = list(table.values(index, 1000))
        is_numbering = len(set(values)) == len(values) > 1 and all(map(_NUMBER.fullmatch, values[1:]))
        return bool(values) and not (is_numbering and len(table.header) > 2)

    return list(islice((at for at in range(len(table.header)) if at not in taken and has_content(at)), 3))


def _likelier_label(table: Table, first: int, second: int) -> Found:
    """Pick the column of the two whose values repeat or, in a tiny table, look like identifiers."""
    values = {index: set(table.values(index)) for index in (first, second)}
    fewer, more = sorted(values, key=lambda index: len(values[index]))
    if len(values[fewer]) <= 0.7 * len(values[more]):
        return [fewer]
    identifiers = [index for index in values if all(map(_IDENTIFIER.fullmatch, values[index]))]
    if len(table.rows) > _TINY or len(identifiers) != 1:
        return []
    found = values[identifiers[0]]
    is_numbering = len(found) == len(table.rows) and all(map(_NUMBER.fullmatch, found))
    return [] if is_numbering else identifiers


def _describe_columns(table: Table, among: Sequence[int] = ()) -> str:
    def show(index: int) -> str:
        return f"{index + 1} {quote(table.header[index].strip())}"

    return some(among or range(len(table.header)), show, " or " if among else ", ", _LISTED)
