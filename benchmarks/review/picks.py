"""Rows that `review` picks against random ones, and the hidden intents that its groups find. No test row is read.

python -m benchmarks.review.picks [--data FOLDER] [--out FOLDER] [--draws 3]

A draw has 5 training rows an intent and 4,000 other rows as logs, and is scored on the rest of train.csv. A group finds
an intent if more than half of its texts have it.
"""

import argparse
import json
import random
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from benchmarks.measuring import preparing_in
from benchmarks.replay.collect import FAST, Pairs, collect
from ensemble_search.data.dataset import Dataset, ReadOptions
from ensemble_search.data.logs import MOST_TEXTS, count_texts
from ensemble_search.data.sources import read_labelled
from ensemble_search.data.splits import Rows
from ensemble_search.model.classifier import Classifier, decide
from ensemble_search.model.manifest import Manifest
from ensemble_search.planning.config import Config
from ensemble_search.run.records import MemberInfo, SelectionSettings
from ensemble_search.selection.intents.choice import choose
from ensemble_search.selection.intents.pool import Pool
from ensemble_search.selection.intents.votes import score_votes
from ensemble_search.traffic.review import GROUPS_SHOWN, review
from trainables.catalog import CATALOG
from trainables.encoders import hub
from trainables.encoders.encoder import Encoders
from trainables.member import Task
from trainables.text import normalise

SETS = ("banking77", "hwu64")
ROWS_PER_INTENT, LOGS, PICKED, HIDDEN = 5, 4000, 300, 10
COLUMNS = ("start", "300 reviewed", "300 random", "600 random", "hidden found")


class KeptVectors(Encoders):
    def forget(self) -> None:
        """Every draw reads the same texts."""


def searched(train: Pairs, encoders: Encoders, members: Sequence[str] = FAST) -> Classifier:
    """The model of `--preset fast`, trained in this process so that draws share their vectors."""
    texts, labels = map(list, zip(*train, strict=True))
    rows = Rows.in_folds(Dataset(texts, labels, [""] * len(texts), range(len(texts))), None, 5, seed=0)
    arrays = collect(train, train[:1], members, "en", encoders)
    entries = [MemberInfo(**entry) for entry in json.loads(arrays["entries"])]
    pool = Pool.of(entries, {name: arrays[f"select {name}"] for name in members}, arrays["gold"], np.arange(len(train)))
    policy = choose(
        score_votes(pool), SelectionSettings(rule="mean", max_disagreement=Config().max_disagreement)
    ).policy
    task = Task(rows.intents, rows.examples(np.arange(len(train))), rows.examples(np.arange(0)), "en", 1, encoders)
    recipes = {name: CATALOG[name]("compact", hub.DEFAULT_ENCODERS["en"]) for name in policy.members}
    shared = {name: "" for recipe in recipes.values() if (name := recipe.shared_encoder)}
    manifest = Manifest.model_construct(
        intents=rows.intents, language="en", policy=policy, encoders=shared, members={}, files={}
    )
    return Classifier(manifest, {name: recipe.fit(task) for name, recipe in recipes.items()}, encoders)


def drawn(rows: Pairs, draw: int) -> tuple[Pairs, Pairs, Pairs]:
    """Training rows, logs, and rows to score on."""
    rng, seen, train, rest = random.Random(draw), Counter[str](), Pairs(), Pairs()
    for row in rng.sample(rows, len(rows)):
        seen[row[1]] += 1
        (train if seen[row[1]] <= ROWS_PER_INTENT else rest).append(row)
    rng.shuffle(rest)
    return train, rest[:LOGS], rest[LOGS:]


def accuracy(classifier: Classifier, rows: Pairs) -> float:
    guesses = np.array(classifier.manifest.intents)[decide(classifier, [text for text, _ in rows]).best]
    return 100 * float(np.mean(guesses == [label for _, label in rows]))


def measure(rows: Pairs, draw: int, encoders: Encoders, members: Sequence[str]) -> list[float]:
    train, traffic, judged = drawn(rows, draw)
    labels, first = dict(traffic), searched(train, encoders, members)
    logs = count_texts(labels, MOST_TEXTS)
    picked = [(row.text, labels[row.text]) for row in review(first, logs, PICKED, random_share=0).rows]
    later = [searched(train + more, encoders, members) for more in (picked, traffic[:PICKED], traffic[: 2 * PICKED])]
    hidden = set(random.Random(draw).sample(first.manifest.intents, HIDDEN))
    blind, found = searched([row for row in train if row[1] not in hidden], encoders, members), set()
    for group in review(blind, logs, PICKED).groups[:GROUPS_SHOWN]:
        ((intent, count),) = Counter(labels[logs.texts[row]] for row in group.rows).most_common(1)
        found |= {intent} if 2 * count > len(group.rows) else set()
    return [*(accuracy(each, judged) for each in (first, *later)), len(found & hidden)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=Path("../shared/data"))
    parser.add_argument("--out", type=Path, default=Path("runs/review"), help="where the encoder is kept")
    parser.add_argument("--sets", nargs="+", default=SETS)
    parser.add_argument("--members", nargs="+", default=FAST)
    parser.add_argument("--draws", type=int, default=3)
    arguments = parser.parse_args()
    locate = preparing_in(arguments.out / "encoders")
    print(f"{'':16}" + "".join(f"{name:>14}" for name in COLUMNS))
    for name in arguments.sets:
        dataset, encoders = read_labelled(arguments.data / name / "train.csv", ReadOptions()), KeptVectors(locate)
        rows = list({normalise(row[0]): row for row in zip(dataset.texts, dataset.labels, strict=True)}.values())
        figures = [measure(rows, draw, encoders, arguments.members) for draw in range(arguments.draws)]
        for title, row in [*enumerate(figures), ("mean", np.mean(figures, axis=0))]:
            print(f"{name:11}{title:<5}" + "".join(f"{figure:14.2f}" for figure in row), flush=True)


if __name__ == "__main__":
    main()
