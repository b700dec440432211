"""`--add`: a file of rows that were labelled later becomes a batch of edits."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from ensemble_search.data.dataset import Dataset, Description, Example, Item, Pick, ReadOptions, Splits, to_dataset
from ensemble_search.data.files import Source
from ensemble_search.data.labels import NO_INTENT_LABEL, OUT_OF_SCOPE_LABEL, normalise_label
from ensemble_search.data.memory import Origin
from ensemble_search.data.messages import counted, noting, printable, quote, some
from ensemble_search.data.names import fold
from ensemble_search.data.own_files import options_beside_data
from ensemble_search.data.readers.catalog import Reader, reader_of
from ensemble_search.data.tables.own_format import FURTHER_KEYS
from ensemble_search.data.tables.table import Cells, ListCell, cell_at
from ensemble_search.errors import UserError
from ensemble_search.model.entities.kinds import Values
from ensemble_search.model.seen import text_hash
from ensemble_search.planning.editing import Editor
from ensemble_search.run.labels import Edit, FileBatch, Label, Memory
from ensemble_search.storage.files import content_key
from ensemble_search.storage.outputs import edited_copies, has_checksum, is_edited
from trainables.text import clean, normalise

_BLANK = "(no label)"
"""Stands for the label of a row that has none, so that such rows are counted and not warned of."""
_SKIPPED = {
    "blank": "with no label",
    "same": "already in the data",
    "tested": "that the test rows hold",
    "outranked": "that no person labelled",
}


@dataclass(frozen=True)
class Added:
    """What the run's labels and `--add` did."""

    notes: tuple[str, ...] = ()
    unmarked: tuple[int, ...] = ()
    """The training rows from files that mark no entities. They may well hold some, so they say nothing to a tagger."""
    batches: tuple[FileBatch, ...] = ()
    """What the run has yet to store."""


class _Columns(NamedTuple):
    """What an added file's columns say besides its examples."""

    options: ReadOptions
    quoted: Mapping[int, str] = {}
    """For each line of a suspects.csv, the line of the data that it quotes."""
    without_entities: Collection[str] = ()
    """The normalised texts whose `entities` is an empty list, and not merely absent."""
    untouched: Collection[int] = ()
    """The lines of a suspects.csv whose label is still the one that it was written with."""
    pick: Pick = "added"
    """How its texts were picked, unless the run knows one from `review`."""


def with_added(
    splits: Splits, paths: Sequence[Origin], options: ReadOptions, memory: Memory | None = None
) -> tuple[Splits, Added]:
    """Apply the run's edits, and then each file's rows in turn, so that a later one corrects an earlier one."""
    memory = memory or Memory()
    editor = Editor(splits, options, memory.history)
    notes, warnings, batches = list[str](), list[str](), list[FileBatch]()
    if places := [f"{row.file} line {row.line}" for row in editor.overruled()]:
        notes.append(f"The run's labels overrule those of {some(places, printable)}. To change them again, use --add.")
    latest = 0.0  # the last edit that the next file has to come after
    for path in _with_kept_corrections(paths):
        name, before = Source(path, options).name, editor.intents
        rows, columns = _read_added_file(path, replace(options, known_intents=before, oos_label=editor.oos_label))
        warnings += rows.warnings
        digest = _digest(rows, editor.oos_label, columns.without_entities)
        kept, last_edit = memory.file(digest)
        if kept and kept.forgotten:
            notes.append(f"--add {name}: left out, since its rows are batch {kept.id}, which was forgotten.")
        elif kept and last_edit >= max(latest, memory.last_edit_of(name)):
            notes.append(f"--add {name}: the run has its rows already, as batch {kept.id}.")
            latest = last_edit
        else:
            skipped: Counter[str] = Counter()
            labels = _labels(rows, editor, columns, skipped, warnings)
            edits = _edits(rows, [_as_reviewed(each, columns.pick, memory) for each in labels])
            done = editor.apply(edits, name) + skipped
            notes.append(f"--add {name}: {_outcome(done, len(rows.lists), sorted({*editor.intents} - {*before}))}")
            batches.append(FileBatch(name, digest, edits))
            latest = float("inf") if edits else latest
    splits = editor.splits()
    train = replace(splits.train, warnings=(*splits.train.warnings, *warnings))
    return replace(splits, train=train), Added(tuple(notes), editor.unmarked(), tuple(batches))


def as_batch(rows: Dataset, name: str, oos_label: str | None, pick: Pick) -> FileBatch:
    """Make a batch of rows that were read for another command."""
    labels = [_label(rows, row, oos_label, pick) for row in range(len(rows))]
    return FileBatch(name, _digest(rows, oos_label), _edits(rows, labels))


def _as_reviewed(label: Label, unknown: Pick, memory: Memory) -> Label:
    """Give a label the pick that `review` noted for its text, unless its file named one."""
    return label._replace(pick=memory.picks.get(text_hash(label.text), unknown)) if label.pick == unknown else label


def _edits(rows: Dataset, labels: Sequence[Label]) -> list[Edit]:
    values = [] if rows.values == Values() else [rows.values]
    return [*map(Description._make, rows.descriptions.items()), *labels, *rows.lists, *values]


def _with_kept_corrections(paths: Sequence[Origin]) -> Iterator[Origin]:
    """Yield the paths and, before a run's suspects.csv, the copies in which searches have kept its corrections."""
    named = {path.absolute() for path in paths if isinstance(path, Path)}
    for path in paths:
        if isinstance(path, Path) and has_checksum(path) and (copies := edited_copies(path)):
            yield from (copy for copy in copies if copy.absolute() not in named)
            if path.exists() and not is_edited(path, "run"):
                continue  # it may list the labels as they were before those corrections
        yield path


def _read_added_file(path: Origin, options: ReadOptions) -> tuple[Dataset, _Columns]:
    source = Source(path, options_beside_data(path, options))
    with noting(source.warnings):
        if not (reader := reader_of(source)):
            raise UserError(f"--add {source.name} is a folder with no labelled rows. Give the path of a file.")
        columns = _own_columns(source, reader)
        source.options = columns.options
        blank = NO_INTENT_LABEL if options.known_intents == (NO_INTENT_LABEL,) else _BLANK
        items = (_with_label_interpreted(item, blank) for item in reader.read(source))
        return to_dataset(items, source.name, source.warnings, options), columns


def _with_label_interpreted(item: Item, blank: str) -> Item:
    """Read from its label whether a row is out of scope or not yet labelled, as a spreadsheet has no other way."""
    if not isinstance(item, Example) or item.out_of_scope:
        return item
    label = normalise_label(*item.intents)
    return item._replace(intents=item.intents if label else (blank,), out_of_scope=label.lower() == OUT_OF_SCOPE_LABEL)


def _own_columns(source: Source, reader: Reader) -> _Columns:
    """Look for the columns of our own tables and JSON Lines, for which the flags that describe DATA do not hold."""

    def is_review(cells: Cells) -> bool:
        return {"text", "label", "suggested"} <= set(map(fold, cells))

    def is_ours(cells: Cells) -> bool:
        names = set(map(fold, cells))
        is_converted = "text" in names and len(names) > 1 and names <= {"text", "intent", "intents", *FURTHER_KEYS}
        return is_converted or is_review(cells)

    probe = Source(source.origin, source.options)
    probe.content = source.content  # a pipe can be read only once
    for table in reader.tables(probe, is_ours) if reader.tables else ():
        found = table.find_header(is_ours)
        if not found or not is_ours(found[0]):
            continue
        cells = {fold(name): [cell_at(row, at) for row in table.rows] for at, name in enumerate(found[0])}
        if is_review(found[0]):
            quoted = dict(zip(table.lines, map(str.strip, cells.get("line", ())), strict=False))
            labels = zip(table.lines, cells["label"], cells.get("was", ()), strict=False)
            untouched = {line for line, label, was in labels if label == was}
            options = replace(source.options, text_column="text", label_column="label")
            return _Columns(options, quoted, untouched=untouched, pick="correction" if quoted else "hard")
        listed = zip(cells["text"], cells.get("entities", ()), strict=False)
        empty = {normalise(clean(text)) for text, cell in listed if _is_empty_list(cell)}
        return _Columns(replace(source.options, text_column=None, label_column=None), without_entities=empty)
    return _Columns(source.options)


def _is_empty_list(cell: str) -> bool:
    return isinstance(cell, ListCell) and not cell.items and not cell.records


def _label(rows: Dataset, row: int, oos_label: str | None, pick: Pick) -> Label:
    """Turn a row into a label, which outlasts any change of `--oos-label`."""
    label = rows.labels[row]
    intents = (label,) if rows.row_intents is None else rows.row_intents[row]
    if label in (oos_label, rows.oos_label):
        intents = (OUT_OF_SCOPE_LABEL,)
    return Label(
        text=rows.texts[row],
        intents=None if label == _BLANK else intents,
        pick=rows.picks[row] if rows.picks and rows.picks[row] != "given" else pick,
        entities=rows.entities[row] if rows.entities else None,
        line=rows.lines[row],
        template=rows.templates[row] if rows.templates else "",
    )


def _digest(rows: Dataset, oos_label: str | None, without_entities: Collection[str] = ()) -> str:
    """Hash what a file says, whatever its name, its format and the order of its columns."""
    labels = (_label(rows, row, oos_label, "added") for row in range(len(rows)))
    said = [(each.text, each.intents, each.entities) for each in labels if each.intents is not None or each.entities]
    lists = [each.model_dump() for each in (*rows.lists, rows.values)]
    return content_key([said, lists, dict(rows.descriptions), sorted(without_entities)])


def _labels(
    rows: Dataset, editor: Editor, columns: _Columns, skipped: Counter[str], warnings: list[str]
) -> list[Label]:
    """Give one label for each text of which the file says something. Of two rows with one text, the later holds."""
    by_text = defaultdict(list)
    for row, text in enumerate(rows.texts):
        by_text[normalise(text)].append(_label(rows, row, editor.oos_label, columns.pick))
    labels = []
    for key, twins in by_text.items():
        meant = [each for each in twins if each.intents is not None and not _is_left_alone(each, editor, columns)]
        for earlier, later in pairwise(meant):
            if set(earlier.intents or ()) != set(later.intents or ()):
                place = f"{rows.files[0]} line {later.line}"
                warnings.append(f"{place} gives {quote(later.text)} a second label, which is used.")
        marked = [each for each in twins if each.entities] or (twins if key in columns.without_entities else [])
        used = meant[-1:] + marked[-1:]
        skipped.update("blank" if each.intents is None else "same" for each in twins if each not in used)
        if marked:
            intents = meant[-1].intents if meant else None
            labels.append(marked[-1]._replace(intents=intents, entities=marked[-1].entities or ()))
        elif meant:
            # In a file that marks entities, a new row that lists none has none, and a known one keeps its own.
            labels.append(meant[-1]._replace(entities=None) if editor.rows_with(key) else meant[-1])
    return labels


def _is_left_alone(label: Label, editor: Editor, columns: _Columns) -> bool:
    """Tell whether a suspect has the label that it was written with, or that the data has at the line it quotes.

    The data may have a text twice, with two labels, and such a suspect says nothing of the other row.
    """
    line = columns.quoted.get(label.line)
    quoted = {frozenset(row.intents) for row in editor.rows_with(label.text) if str(row.line) == line}
    return label.line in columns.untouched or quoted == {frozenset(editor.label_of(label.intents or ()))}


def _outcome(done: Counter[str], lists: int, new_intents: Sequence[str]) -> str:
    """Say what became of a file's rows."""
    said = f"added {counted(done['added'], 'row')} and corrected {counted(done['corrected'], 'label')}."
    if done["marked"]:
        said += f" Corrected the entities of {counted(done['marked'], 'text')}."
    if lists:
        said += f" Added {counted(lists, 'entity list')}."
    if skipped := [f"{counted(done[kind], 'row')} {why}" for kind, why in _SKIPPED.items() if done[kind]]:
        said += f" Skipped {', '.join(skipped)}."
    if new_intents:
        said += f" {counted(len(new_intents), 'new intent')}: {some(new_intents, quote)}."
    return said
