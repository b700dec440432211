"""What a fine-tuned encoder adds to the frozen heads' ensemble, and for how many CPU seconds. No test row is read.

Members train on some rows of a training file, and are judged on others. The ensemble's weights are cross-fitted there.
"""

import argparse
import random
import time
from collections import Counter
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import cast

import numpy as np

from benchmarks.measuring import preparing_in
from ensemble_search.data.dataset import ReadOptions
from ensemble_search.data.sources import read_labelled
from ensemble_search.run.records import MemberInfo
from ensemble_search.selection.intents.pool import Pool
from ensemble_search.selection.intents.weights import MeanFitter
from trainables.catalog import CATALOG
from trainables.encoders import hub
from trainables.encoders.encoder import Encoders
from trainables.member import LabelledTexts, Member, Task
from trainables.text import detect_language, normalise

FAST = ("tfidf", "small-logistic", "small-kernel")
FROZEN = (*FAST, "large-logistic", "large-kernel")


def drawn(arguments: argparse.Namespace) -> tuple[tuple[str, ...], LabelledTexts, LabelledTexts]:
    """Give the file's intents, the rows to train on and the rows to judge on. Out-of-scope rows are left out."""
    data = read_labelled(arguments.file, ReadOptions())
    rows = list({normalise(row[0]): row for row in zip(data.texts, data.labels, strict=True)}.values())
    rows = [(text, label) for text, label in rows if label != "oos"]
    random.Random(arguments.draw).shuffle(rows)
    intents = tuple(sorted({label for _, label in rows}))
    train, rest, counts = list[tuple[str, str]](), list[tuple[str, str]](), Counter[str]()
    for text, label in rows:
        counts[label] += 1
        (train if counts[label] <= arguments.shots else rest).append((text, label))
    random.Random(arguments.draw).shuffle(rest)

    def labelled(some: list[tuple[str, str]]) -> LabelledTexts:
        return LabelledTexts([text for text, _ in some], np.array([intents.index(label) for _, label in some]))

    return intents, labelled(train), labelled(rest[: arguments.judged])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path)
    parser.add_argument("--shots", type=int, default=10, help="the most rows of an intent to train on")
    parser.add_argument("--judged", type=int, default=1500)
    parser.add_argument("--draw", type=int, default=0)
    parser.add_argument("--members", nargs="+", default=["large-quick"])
    parser.add_argument("--encoders", type=Path, help="a folder to keep the prepared encoders in")
    arguments = parser.parse_args()
    intents, train, judged = drawn(arguments)
    logits, seconds = {}, {}
    with TemporaryDirectory() as scratch:
        locate = preparing_in(Path(arguments.encoders or scratch))
        watch = LabelledTexts([], train.labels[:0])
        task = Task(intents, train, watch, detect_language(train.texts), 1, Encoders(locate))
        for name in *FROZEN, *arguments.members:
            started = time.process_time()
            member = cast(Member, CATALOG[name]("compact", hub.DEFAULT_ENCODERS[task.language]).fit(task))
            seconds[name] = time.process_time() - started
            logits[name] = member.logits(judged.texts)

    print(f"{len(train.texts):,} rows train and {len(judged.texts):,} judge.")
    print("| Last member | Its CPU seconds | Alone | Ensemble | Its log loss |")
    for names in [FAST, FROZEN, *((*FROZEN, name) for name in arguments.members)]:
        entries = [MemberInfo(name=name, architecture=name, cost=1, cheap=name in FAST) for name in names]
        own = {name: logits[name] for name in names}
        pool = Pool.of(entries, own, judged.labels, np.arange(len(judged.texts)), goal=None)
        view, last = pool.cross_fitted(partial(MeanFitter(pool).rule, names)), names[-1]
        alone, together = pool.correct[last].mean(), pool.is_right(view.guesses).mean()
        print(f"| {last} | {seconds[last]:.0f} | {100 * alone:.2f} | {100 * together:.2f} | {view.losses.mean():.4f} |")


if __name__ == "__main__":
    main()
