"""The `convert` command: labelled data, written as our JSON Lines."""

import sys
from collections.abc import Iterator
from pathlib import Path

from ensemble_search.cli.output import require_not_input, write_out
from ensemble_search.cli.streams import json_line, show, warn
from ensemble_search.data.checks import combined_labels
from ensemble_search.data.dataset import ReadOptions, Splits
from ensemble_search.data.exports.templates import BUILT_IN
from ensemble_search.data.messages import counted, printable, quote, some
from ensemble_search.data.sources import load_splits
from ensemble_search.data.tables.own_format import records
from ensemble_search.errors import UserError
from ensemble_search.planning.remembered import files_of, next_rows
from ensemble_search.run.finding import is_run


def write_converted(data: str, out: Path, options: ReadOptions) -> None:
    """Write the training rows and entity lists as JSON Lines, and warn of what that leaves out."""
    shown = printable(str(out))
    require_not_input(Path(data), out, "convert")
    if out.suffix.lower() not in (".jsonl", ".ndjson"):
        raise UserError(f"--out is {shown}, but `convert` writes JSON Lines. Give a name that ends in .jsonl.")
    if data and is_run(Path(data)):
        splits, sources = _rows_of_run(Path(data)), files_of(Path(data))
    else:
        splits, sources = load_splits(data, None, None, options), []
    for source in (Path(data), *sources):
        require_not_input(source, out, "convert")
        for name in {name for part in (splits.train, splits.validation, splits.test) if part for name in part.files}:
            require_not_input(source / name, out, "convert")
    if splits.credit:
        print(splits.credit, file=sys.stderr)
    dataset = splits.train
    warn([*dataset.warnings, *combined_labels(dataset), *_left_out_warnings(splits)])
    # A pattern may hold half of an emoji, which only an escape can spell.
    lines = (f"{json_line(record)}\n".encode(errors="backslashreplace") for record in records(dataset))
    write_out(out, b"".join(lines), "convert")
    lists = f" and {counted(len(dataset.lists), 'entity list')}" if dataset.lists else ""
    lists += f" and {counted(len(dataset.descriptions), 'description')}" if dataset.descriptions else ""
    show(f"Wrote {counted(len(dataset), 'row')}{lists} to {shown}")


def _rows_of_run(run: Path) -> Splits:
    splits, added = next_rows(run)
    if added.unmarked and splits.train.entities:
        warn([f"Nobody has marked the entities of {counted(len(added.unmarked), 'row')}, so none are written."])
    return splits


def _left_out_warnings(splits: Splits) -> Iterator[str]:
    """Yield a warning for each part of the data that JSON Lines will not hold."""
    for split, part in (("validation", splits.validation), ("test", splits.test)):
        if part:
            is_apart = part.files[0] not in splits.train.files
            advice = "Convert that file on its own" if is_apart else "Move them to a file of their own"
            yield (
                f"Only the training rows are written, and not the {counted(len(part), split + ' row')} of "
                f"{part.files[0]}. {advice}, so that the splits stay apart."
            )
    values = splits.train.values
    if values.builtin and not all(map(BUILT_IN.match, values.kinds)):
        kinds = ",".join(values.builtin)
        yield f"JSON Lines does not record what is found with no examples. Search with --builtin {kinds}."
    if retrieval := splits.train.retrieval_intents:
        yield (
            f"JSON Lines does not record that these are retrieval intents: {some(retrieval, quote)}. For a model that "
            "answers a Rasa assistant, train on Rasa's files."
        )
