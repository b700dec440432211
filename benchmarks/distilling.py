"""How much of `best`'s gain over `fast` a model on the small encoder can keep, with and without unlabelled logs.

    python -m benchmarks.distilling FILE... [--rows 10] [--draw 0]

Each FILE is a training file, of which the intents that share most words are kept. Some of its rows train, as many
stand for the select rows, some are the logs, and the rest judge. No test row is read.
"""

import argparse
import random
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import cast

import numpy as np

from benchmarks.measuring import preparing_in
from ensemble_search.data.dataset import ReadOptions
from ensemble_search.data.sources import read_labelled
from ensemble_search.run.jobs import Guessed
from ensemble_search.run.records import MemberInfo
from ensemble_search.selection.intents.pool import Pool
from ensemble_search.selection.intents.weights import MeanFitter
from ensemble_search.training.self_training.guessing import guess, with_guesses
from trainables.arrays import Floats, Ints
from trainables.catalog import CATALOG, AnyRecipe
from trainables.encoders import hub
from trainables.encoders.encoder import Encoders
from trainables.encoders.pooling import unit
from trainables.member import LabelledTexts, Member, Task
from trainables.text import normalise
from trainables.tfidf.ngrams import Ngrams

SMALL, LARGE = ("small-logistic", "small-kernel"), ("large-logistic", "large-kernel")
FAST = ("tfidf", *SMALL)
_INTENTS, _LOGS, _VARIATIONS, _JUDGED, _SELECT_ROWS = 32, 1000, 1000, 1800, 320

Logits = dict[str, Floats]


def closest_intents(path: Path) -> list[tuple[str, str]]:
    """Read the distinct rows of the intents whose words are most like another intent's."""
    data = read_labelled(path, ReadOptions())
    rows = list({normalise(row[0]): row for row in zip(data.texts, data.labels, strict=True)}.values())
    labels = np.array([label for _, label in rows])
    intents = sorted(set(labels.tolist()) - {"oos"})
    _, words = Ngrams.fit([text for text, _ in rows], words=1, characters=0, limit=100_000)
    centres = unit(np.array([words[np.flatnonzero(labels == intent)].mean(axis=0) for intent in intents]))
    closeness = (centres @ centres.T - np.eye(len(intents))).max(axis=1)
    kept = {intents[at] for at in np.argsort(-closeness)[:_INTENTS]}
    return [row for row in rows if row[1] in kept]


def part(rows: LabelledTexts, chosen: Ints) -> LabelledTexts:
    return LabelledTexts([rows.texts[row] for row in chosen], rows.labels[chosen])


def variations(rows: LabelledTexts, rng: random.Random) -> list[str]:
    """Make new texts of the rows: drop some words, or join one row's start to the end of another of its intent."""
    made = []
    for number in range(_VARIATIONS):
        row = number % len(rows.texts)
        words, other = rows.texts[row].split(), rows.texts[rng.choice(np.flatnonzero(rows.labels == rows.labels[row]))]
        if rng.random() < 0.5:
            words = [word for word in words if rng.random() > 0.25] or words
        else:
            words = words[: len(words) // 2] + other.split()[len(other.split()) // 2 :]
        made.append(" ".join(words))
    return made


def recipe(name: str) -> AnyRecipe:
    return CATALOG[name]("compact", hub.DEFAULT_ENCODERS["en"])


def guessed_by(heads: Sequence[str], task: Task, logs: Sequence[str]) -> Guessed:
    """Guess as a search's job does, with a fifth of each intent's rows set aside."""
    by_intent = np.argsort(task.train.labels, kind="stable")
    train, watch = part(task.train, np.delete(by_intent, np.s_[::5])), part(task.train, by_intent[::5])
    teachers = [recipe(name) for name in ("tfidf", *heads)]
    return guess(teachers[-1], teachers, replace(task, train=train, watch=watch), logs)


def measure(task: Task, logs: Sequence[str], held_out: LabelledTexts, rng: random.Random) -> dict[str, float]:
    """Score each model on the `held_out` rows that follow the select rows."""

    def fitted(task: Task, *names: str, texts: Sequence[str] = held_out.texts) -> Logits:
        return {name: cast(Member, recipe(name).fit(task)).logits(texts) for name in names}

    def taught(guessed: Guessed, *heads: str) -> Logits:
        familiar, sure = (with_guesses(task, logs, each) for each in (guessed.familiar, guessed.sure))
        return fitted(familiar, "tfidf") | fitted(sure, *heads)

    def accuracy(logits: Logits) -> float:
        entries = [MemberInfo(name=name, architecture=name, cost=1, cheap=name in FAST + LARGE) for name in logits]
        select = {name: each[:_SELECT_ROWS] for name, each in logits.items()}
        pool = Pool.of(entries, select, held_out.labels[:_SELECT_ROWS], np.arange(_SELECT_ROWS), goal=None)
        guesses, _ = MeanFitter(pool).rule(list(logits)).combine(logits, task.objective)
        return 100 * float(np.mean((guesses == held_out.labels)[_SELECT_ROWS:]))

    fast, tuned = fitted(task, *FAST), fitted(task, "small-finetuned", "large-quick")
    varied = variations(task.train, rng)
    labels = fitted(task, "large-kernel", texts=varied)["large-kernel"].argmax(axis=1)
    with_variations = replace(task, train=task.train.followed_by(LabelledTexts(varied, labels)))

    by_small, by_large = taught(guessed_by(SMALL, task, logs), *SMALL, *LARGE), guessed_by(LARGE, task, logs)
    heads = taught(by_large, *SMALL, *LARGE)
    distilled = {"distilled": fitted(with_guesses(task, logs, by_large.sure), "small-finetuned")["small-finetuned"]}
    models = {
        "No logs: `fast`": fast,
        "No logs: `best`": fast | fitted(task, *LARGE) | tuned,
        "No logs: `small-finetuned`, on the labels alone": {"tuned": tuned["small-finetuned"]},
        "No logs: the same, taught on variations too": fitted(with_variations, "small-finetuned"),
        "Logs: `fast`": {name: by_small[name] for name in FAST},
        "Logs: `best`, if the small encoder guesses": by_small | tuned,
        "Logs: `best`": heads | tuned | distilled,
        "Logs: `fast`'s members, taught by the large encoder": {name: heads[name] for name in FAST},
        "Logs: `small-distilled`": distilled,
    }
    return {name: accuracy(logits) for name, logits in models.items()}


def measure_file(path: Path, rows_per_intent: int, draw: int, locate: Callable[[str], Path]) -> dict[str, float]:
    rows, rng, seen = closest_intents(path), random.Random(draw), Counter[str]()
    rng.shuffle(rows)
    intents = tuple(sorted({label for _, label in rows}))
    labelled = LabelledTexts([text for text, _ in rows], np.array([intents.index(label) for _, label in rows]))
    train, rest = list[int](), list[int]()
    for row, (_, label) in enumerate(rows):
        seen[label] += 1
        (train if seen[label] <= rows_per_intent else rest).append(row)
    rng.shuffle(rest)
    logs, held_out = part(labelled, np.array(rest[:_LOGS])), np.array(rest[_LOGS:][: _SELECT_ROWS + _JUDGED])
    no_rows = LabelledTexts([], labelled.labels[:0])
    task = Task(intents, part(labelled, np.array(train)), no_rows, "en", draw, Encoders(locate))
    print(f"{path}: {len(train):,} rows train and {len(held_out) - _SELECT_ROWS:,} judge.", flush=True)
    return measure(task, logs.texts, part(labelled, held_out), rng)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", type=Path, nargs="+")
    parser.add_argument("--rows", type=int, default=10, help="to train on, for each intent")
    parser.add_argument("--draw", type=int, default=0)
    parser.add_argument("--encoders", type=Path, help="a folder that keeps the prepared encoders")
    arguments = parser.parse_args()
    with TemporaryDirectory() as scratch:
        locate = preparing_in(Path(arguments.encoders or scratch))
        columns = [measure_file(path, arguments.rows, arguments.draw, locate) for path in arguments.files]
    for name in columns[0]:
        figures = [column[name] for column in columns]
        print(f"| {name} |", " | ".join(f"{each:.2f}" for each in [*figures, np.mean(figures)]), "|")


if __name__ == "__main__":
    main()
