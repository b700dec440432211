"""What DATA and FILE arguments name, read into rows."""

import csv
import io
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from ensemble_search.data.dataset import Dataset, ReadOptions, Splits
from ensemble_search.data.labels import normalise_label
from ensemble_search.errors import UserError

SAMPLE = Path(__file__).parent / "sample"


@dataclass(frozen=True)
class TableRow:
    line: int
    cells: dict[str, str]
    """A stripped cell for each column that was asked for; empty where it is blank or the column is absent."""


def load_splits(data: str | None, validation: Path | None, test: Path | None, options: ReadOptions) -> Splits:
    path = SAMPLE if data is None else Path(data)
    name, train = path.resolve().stem, path
    if path.is_dir():
        train = path / "train.csv"
        validation = validation or next(path.glob("validation.csv"), None)
        test = test or next(path.glob("test.csv"), None)
    return Splits(
        name,
        read_labelled(train, options),
        read_labelled(validation, options) if validation else None,
        read_labelled(test, options) if test else None,
        "The built-in sample is model-written." if data is None else None,
    )


def read_labelled(path: Path, options: ReadOptions) -> Dataset:
    text, label = options.text_column or "text", options.label_column or "label"
    rows = [
        (row.cells[text], normalise_label(row.cells[label] or row.cells["intent"]), row.line)
        for row in read_table(path, options.encoding, [text, label, "intent"])
    ]
    rows = [row for row in rows if all(row)]
    return Dataset([r[0] for r in rows], [r[1] for r in rows], [path.name] * len(rows), [r[2] for r in rows])


def read_table(path: Path, encoding: str | None, columns: Sequence[str]) -> list[TableRow]:
    if not path.is_file():
        raise UserError(f"{path}: no such file.")
    with path.open(encoding=encoding or "utf-8-sig", newline="") as file:
        reader = csv.DictReader(file, delimiter="\t" if path.suffix == ".tsv" else ",")
        return [TableRow(reader.line_num, {c: (row.get(c) or "").strip() for c in columns}) for row in reader]


def read_lines(path: Path | None, encoding: str | None) -> Iterator[str]:
    with io.TextIOWrapper(path.open("rb") if path else sys.stdin.buffer, encoding or "utf-8-sig") as file:
        yield from (line.removesuffix("\n") for line in file)
