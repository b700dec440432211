"""`fast` on 10,000 and on 100,000 rows: time, and the memory of all its processes.

The rows are BANKING77's training texts, each made distinct by swapping two of its words and adding one from its intent.
"""

import argparse
import random
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.measuring import searched, write_rows
from ensemble_search.data.dataset import Dataset, ReadOptions
from ensemble_search.data.sources import read_labelled


def varied(dataset: Dataset, count: int) -> Iterator[tuple[str, str]]:
    rng, words, seen = random.Random(0), defaultdict[str, list[str]](list), set[str]()
    for text, label in zip(dataset.texts, dataset.labels, strict=True):
        words[label] += text.split()
    while len(seen) < count:
        row = rng.randrange(len(dataset))
        tokens = [*dataset.texts[row].split(), rng.choice(words[dataset.labels[row]])]
        first, second = rng.sample(range(len(tokens)), 2)
        tokens[first], tokens[second] = tokens[second], tokens[first]
        if (text := " ".join(tokens)) not in seen:
            seen.add(text)
            yield text, dataset.labels[row]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=Path("../shared/data"))
    dataset = read_labelled(parser.parse_args().data / "banking77" / "train.csv", ReadOptions())
    seconds = []
    for count in 10_000, 100_000:
        with TemporaryDirectory() as folder:
            _, usage = searched(
                Path(folder, "run"), write_rows(Path(folder, "rows.csv"), varied(dataset, count)), memory=True
            )
        seconds.append(usage.wall_seconds)
        print(f"{count:,} rows: {usage.wall_seconds:.0f} s, {usage.peak_bytes / 1e9:.1f} GB at most", flush=True)
    print(f"{seconds[1] / seconds[0]:.1f}x the time")


if __name__ == "__main__":
    main()
