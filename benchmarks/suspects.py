"""How many of the top suspects are truly wrong, when some training labels are changed at random.

python -m benchmarks.suspects [DATA] [--name banking77] [--seed 0] [--out FOLDER]
"""

import argparse
import csv
import random
import tempfile
from pathlib import Path

from ensemble_search import search
from ensemble_search.data.dataset import Dataset, ReadOptions
from ensemble_search.data.sources import read_labelled

CHANGED_SHARE = 0.05
TARGET = 0.92


def write_changed(rows: Dataset, path: Path, seed: int) -> set[int]:
    """Give some rows another intent, each equally likely. Returns the lines of those rows in `path`."""
    draw, labels = random.Random(seed), list(rows.labels)
    changed = draw.sample(range(len(rows)), round(CHANGED_SHARE * len(rows)))
    for row in changed:
        labels[row] = draw.choice([intent for intent in rows.intents if intent != labels[row]])
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([("text", "label"), *zip(rows.texts, labels, strict=True)])
    lines = read_labelled(path, ReadOptions()).lines
    return {lines[row] for row in changed}


def measure(train: Path, folder: Path, seed: int) -> None:
    rows = read_labelled(train, ReadOptions())
    changed = write_changed(rows, folder / "changed.csv", seed)
    search(folder / "changed.csv", out=folder / "run", preset="fast")
    with (folder / "run" / "suspects.csv").open(encoding="utf-8-sig", newline="") as file:
        suspects = list(csv.DictReader(file))
    hits = [int(row["line"]) in changed for row in suspects]
    marked = [hit for hit, row in zip(hits, suspects, strict=True) if row["likely_wrong"] == "yes"]
    top = sum(hits[: len(changed)]) / len(changed)
    print(f"{len(changed):,} of {len(rows):,} labels changed, with seed {seed}")
    print(f"Changed rows among the top {len(changed):,} suspects: {top:.1%} (target {TARGET:.0%})")
    print(f"Changed rows among the {len(marked):,} marked likely wrong: {sum(marked):,}")
    print(f"Changed rows among all {len(suspects):,} listed: {sum(hits):,}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, nargs="?", default=Path("../shared/data"))
    parser.add_argument("--name", default="banking77", help="a data set in DATA; only its train.csv is read")
    parser.add_argument("--seed", type=int, default=0, help="which labels are changed")
    parser.add_argument("--out", type=Path, help="keep the changed file and the run here")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = arguments.out or Path(scratch)
        folder.mkdir(parents=True, exist_ok=True)
        measure(arguments.data / arguments.name / "train.csv", folder, arguments.seed)


if __name__ == "__main__":
    main()
