"""A model of 10 rows an intent that hands its unsure messages to the simulated teacher, against each of them alone.

python -m benchmarks.fallback [DATA] --out FOLDER [--sets banking77] [--draw 1] [--sweep]

A draw is scored on 2,000 other rows of train.csv; no test row is read. The server's rule was chosen with `--draw 0
--sweep`, which also tries other thresholds. Each draw's answers are kept in FOLDER.
"""

import argparse
import json
import random
from collections import Counter
from pathlib import Path
from statistics import mean

import numpy as np

from benchmarks.measuring import write_rows
from benchmarks.simulated_teacher import SimulatedTeacher
from ensemble_search import search
from ensemble_search.data.dataset import ReadOptions
from ensemble_search.data.sources import read_labelled
from ensemble_search.model.policy import UNSURE_BELOW
from ensemble_search.model.prediction import Prediction
from serve_app.http.fallback import is_unsure

SETS = ("banking77", "hwu64", "clinc150")
ROWS_PER_INTENT, SCORED = 10, 2000
SWEEP = (0, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8)

Pairs = list[tuple[str, str]]


def drawn(path: Path, draw: int) -> tuple[Pairs, Pairs]:
    """Draw training rows, and rows to score on."""
    data = read_labelled(path, ReadOptions())
    rows = list(dict(zip(data.texts, data.labels, strict=True)).items())
    rng, seen, train, rest = random.Random(draw), Counter[str](), Pairs(), Pairs()
    for row in rng.sample(rows, len(rows)):
        seen[row[1]] += 1
        (train if seen[row[1]] <= ROWS_PER_INTENT else rest).append(row)
    return train, rng.sample(rest, SCORED)


def answers_and_vectors(train: Pairs, texts: list[str], folder: Path) -> tuple[list[Prediction], np.ndarray]:
    """Train `fast`, and return its predictions for the texts, and their vectors by its encoder."""
    if not (folder / "answers.json").exists():
        model = search(write_rows(folder / "train.csv", train), out=folder / "run", preset="fast")
        np.save(folder / "vectors.npy", model.encoders.embed(next(iter(model.manifest.encoders)), texts))
        (folder / "answers.json").write_text(json.dumps(model.predict(texts)))
    return json.loads((folder / "answers.json").read_bytes()), np.load(folder / "vectors.npy")


def served(prediction: Prediction, teacher: SimulatedTeacher, below: float) -> str | None:
    if not is_unsure(prediction, below):
        return prediction["intent"]
    return teacher.choose(prediction["text"], [entry["intent"] for entry in prediction["ranking"]])


def percent_right(answers: list[str | None], labels: list[str]) -> float:
    return 100 * mean(answer == label for answer, label in zip(answers, labels, strict=True))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path, nargs="?", default=Path("../shared/data"))
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--sets", nargs="+", choices=SETS, default=SETS)
    parser.add_argument("--draw", type=int, default=1)
    parser.add_argument("--sweep", action="store_true")
    given = parser.parse_args()
    for name in given.sets:
        train, scored = drawn(given.data / name / "train.csv", given.draw)
        texts, labels = map(list, zip(*scored, strict=True))
        predictions, vectors = answers_and_vectors(train, texts, given.out / f"{name}-{given.draw}")
        teacher = SimulatedTeacher(texts, labels, vectors, given.draw)
        alone = percent_right([each["intent"] for each in predictions], labels)
        guessed = percent_right([each["ranking"][0]["intent"] for each in predictions], labels)
        taught = percent_right([teacher.choose(text) for text in texts], labels)
        print(f"{name}: the model {alone:.1f}, its best guess {guessed:.1f}, the simulated teacher {taught:.1f}")
        for below in SWEEP if given.sweep else [UNSURE_BELOW]:
            share = mean(is_unsure(each, below) for each in predictions)
            together = percent_right([served(each, teacher, below) for each in predictions], labels)
            print(f"  rejected or under {below}: {share:.1%} handed on, together {together:.1f}", flush=True)


if __name__ == "__main__":
    main()
