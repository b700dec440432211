"""From the cells of any format with columns to examples, saying what had to be skipped or mended."""

import re
from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial

from ensemble_search.data.dataset import Example, Item, ReadOptions
from ensemble_search.data.files import Source
from ensemble_search.data.messages import Warnings, quote, some
from ensemble_search.data.names import fold, is_held_out, is_split, split_named, words
from ensemble_search.data.tables import columns, described, own_format, several_intents, several_texts, span_cells
from ensemble_search.data.tables.columns import Columns
from ensemble_search.data.tables.guard import is_guarded, unguard
from ensemble_search.data.tables.surplus import Mender
from ensemble_search.data.tables.table import Cells, HeaderTest, ListCell, Table, cell_at, items_of, width
from ensemble_search.errors import UserError

TableFormat = Callable[[Source, HeaderTest], list[Table]]
"""One table, or one for each sheet. The test settles a text file's delimiter or shape."""

_HEADER_AGAIN = "skipped the header where it comes again, on {lines}."
_APOSTROPHE = (
    "in {rows} the apostrophe before a formula sign is kept, on {lines}. Delete it if it is no part of the text."
)
_ONE_HOT = "the label is a one-hot list. Write the intent's name in its place."
_GUARDED_FORMULAS = ("'=", "'+", "'-", "'@")
_SPLIT_COLUMNS = 100
"""A column of splits is looked for among this many."""
_SPLIT_FLAG = re.compile(r"((is|in|for|use for|use in) )?(train|training|test|testing|validation)( set| data)?")
_TRUE = {"true", "1", "1.0", "yes", "y", "x"}
_TRUTHS = _TRUE | {"false", "0", "0.0", "no", "n"}
# A workbook has no value in such a cell, and its CSV export has this.
_EXCEL_ERRORS = {"#N/A", "#REF!", "#VALUE!", "#NAME?", "#DIV/0!", "#NUM!", "#NULL!"}


def examples(read_tables: TableFormat, source: Source) -> Iterator[Item]:
    """Read the examples, descriptions and entity lists of any format that has columns."""
    options, warnings = source.options, source.warnings
    is_header = partial(columns.is_header, options=options)
    tables = read_tables(source, lambda cells: is_header(cells) or described.is_header(cells, options))
    yield from (each for table in tables for each in table.lists)
    for at, table in enumerate(tables):
        descriptions, tables[at] = described.taken_from(table, options, warnings)
        yield from descriptions
    tables = [own_format.with_one_label_column(table, options) for table in tables if table.rows]
    if options.multi_label:
        for table in tables:
            several_intents.note_lone_cells(table, warnings)
        tables = [several_intents.from_indicators(table, options, warnings) or table for table in tables]
    if len(tables) > 1:
        tables = _sheets_to_read(tables, is_header, source)
    for table in tables:
        with several_intents.suggesting_multi_label(table, options):
            body, chosen = columns.choose(table, options, warnings)
        _require_one_split(body, chosen)
        _require_accepted(body, chosen)
        yield from _examples(body, chosen, options, warnings)


def _examples(table: Table, chosen: Columns, options: ReadOptions, warnings: Warnings) -> Iterator[Example]:
    """Yield an example for each text of each row, with the row's intents, spans, split and further marks."""
    has_intents = chosen.label not in chosen.spans
    is_ours = is_guarded(table.header)
    marks = own_format.mark_columns(table, chosen)
    partition = _partition_column(table)
    split_cell = None if is_ours else several_texts.splitter(table, chosen, warnings)
    separated = several_intents.split_labels(table, chosen, options) if options.multi_label and has_intents else {}
    for line, cell, label, cells in _data_rows(table, chosen, warnings, options.multi_label):
        intents = items_of(label) if has_intents and label not in _EXCEL_ERRORS else ()
        if separated and not isinstance(label, ListCell):
            intents = separated.get(label, intents)
        if is_ours:
            cell, intents = unguard(cell), tuple(map(unguard, intents))
        elif cell.startswith(_GUARDED_FORMULAS) or label.startswith(_GUARDED_FORMULAS):
            warnings.note(table.name, line, _APOSTROPHE)
        if len(intents) > 2 and set(intents) <= {"0", "1", "true", "false"}:
            raise UserError(f"{table.name} line {line}: {_ONE_HOT}")
        for text in split_cell(cell) if split_cell else _texts(cell, table, chosen, options, line):
            example = Example(text, intents, table.name, line)
            for at in chosen.spans:
                example = span_cells.with_spans(example, cell_at(cells, at), warnings)
            if partition is not None and (named := split_named(cell_at(cells, partition))):
                example = example._replace(split=named[0])
            yield own_format.with_marks(example, cells, marks, warnings) if marks else example


def _sheets_to_read(tables: list[Table], is_header: HeaderTest, source: Source) -> list[Table]:
    """Pick a workbook's sheets of labelled rows, refusing any that are named like held-out splits."""
    labelled = [table for table in tables if table.find_header(is_header)]
    if not labelled:
        labelled = [table for table in tables if sum(width(cells) > 1 for cells in table.rows[:100]) > 1]
        if len(labelled) != 1:
            raise UserError(
                f"{source.name}: none of its sheets ({some([table.sheet for table in tables], quote)}) has a header "
                "such as text and intent. Add one, or name the columns with --text-column and --label-column."
            )
    sheets = [table.sheet for table in labelled if not _is_summary(table, source.options)]
    if len(sheets) > 1 and any(map(is_held_out, sheets)):
        raise UserError(
            f"{source.name} has sheets that are named like splits: {some(sheets, quote)}. Save each as a file of its "
            "own, such as train.xlsx and test.xlsx in one folder."
        )
    others = [table.sheet for table in tables if table.sheet not in sheets]
    unread = f" Not read, for want of a header or texts: {some(others, quote)}." if others else ""
    source.warnings.append(f"{source.name}: sheets read: {some(sheets, quote)}.{unread}")
    return [table for table in tables if table.sheet in sheets]


def _is_summary(table: Table, options: ReadOptions) -> bool:
    """Whether a sheet has only numbers as its texts, such as counts under `Examples`."""
    rows = _data_rows(*columns.choose(table, options, Warnings()), Warnings())
    return {text.strip().isdecimal() for _, text, label, _ in rows if text.strip() and label.strip()} == {True}


def _partition_column(table: Table) -> int | None:
    """Find the column in which MASSIVE gives each row's split."""
    return table.header.index("partition") if {"partition", span_cells.MARKUP_COLUMN} <= set(table.header) else None


def _require_accepted(table: Table, chosen: Columns) -> None:
    """Refuse Prodigy's tasks in another format than its own, where labels that were rejected would be learned."""
    if "answer" in table.header and table.header[chosen.label] != "answer":
        answers = set(map(str.lower, table.values(table.header.index("answer"))))
        if "reject" in answers and answers <= {"accept", "reject", "ignore"}:
            raise UserError(f"{table.name} has rows whose answer is reject. Delete them, or give Prodigy's JSON Lines.")


def _require_one_split(table: Table, chosen: Columns) -> None:
    """Refuse a table with a column that divides its rows into splits."""
    for index, cell in enumerate(table.rows[0][:_SPLIT_COLUMNS] if table.rows else ()):
        name = cell_at(table.header, index)
        is_flag = bool(_SPLIT_FLAG.fullmatch(" ".join(words(name))))
        if index in (chosen.text, chosen.label, _partition_column(table)) or not (is_flag or is_split(cell)):
            continue
        folded = set(map(fold, set(table.column(index))))
        values = sorted(folded - {""})
        if is_flag and set(values) <= _TRUTHS:
            # Such a column may be left blank for false.
            is_divided = len({value in _TRUE for value in folded}) > 1
        else:
            is_divided = len(values) > 1 and (sum(map(is_split, values)) > 1 or fold(name) == "split")
        if is_divided:
            raise UserError(
                f"{table.name}: column {index + 1} divides the rows into splits, {some(values, quote)}. Save each as a "
                "file of its own, such as train.csv and test.csv in one folder. To use all rows, delete that column."
            )


def _data_rows(
    table: Table, chosen: Columns, warnings: Warnings, multi_label: bool = False
) -> Iterator[tuple[int, str, str, Cells]]:
    """Yield each row's line, text, label and cells, but for any repeats of the header."""
    mender = Mender(table, chosen, warnings, multi_label)
    names = [] if table.has_keys else list(map(fold, table.header))
    is_name = cache(lambda label: fold(label) in names)
    for line, cells in table.numbered():
        if is_name(cell_at(cells, chosen.label)) and _is_header_again(cells, names, f"{table.name} line {line}"):
            warnings.note(table.name, line, _HEADER_AGAIN)
        else:
            yield line, *mender.text_and_label(line, cells), cells


def _is_header_again(cells: Cells, names: Sequence[str], place: str) -> bool:
    """Whether a row repeats the header. One that repeats it in another order is refused."""
    found = list(map(fold, cells))
    if set(found) - {""} != set(names) - {""}:
        return False
    if found[: width(found)] != names[: width(names)]:
        raise UserError(f"{place} has the header again, in another order. Put the joined files' columns in one order.")
    return True


def _texts(cell: str, table: Table, chosen: Columns, options: ReadOptions, line: int) -> Cells:
    """List the utterances in a cell, which may be a list of them."""
    if not isinstance(cell, ListCell):
        return (span_cells.without_markup(cell) if chosen.text in chosen.spans else cell,)
    name = table.header[chosen.text] if table.header else str(chosen.text + 1)
    if chosen.spans and name in ("tokens", "words"):
        return (" ".join(cell.items),)
    if len(cell.items) > 1 and not name.lower().endswith("s") and not options.text_column:
        raise UserError(
            f"{table.name} line {line}: {quote(name)} holds a list. If each item is an utterance, say so with "
            "--text-column. If the items are the words of one, join them."
        )
    return cell.items or ("",)
