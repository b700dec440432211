"""Accuracy with no labelled row: from the intents' names, with unlabelled rows, and with a simulated teacher.

python -m benchmarks.day_one [--data FOLDER] [--out FOLDER] [--sets NAME ...] [--draw 1] [--uneven] [--new-intents]

Each figure is a search through the product, scored by its best guess on 2,000 rows of train.csv. No test row is read.
The constants were chosen on draw 0, whose scored rows are not those of draw 1. The logs are 4,000 of the other rows.
With --uneven, as in real traffic, the n-th commonest intent keeps 4/n of its rows, and a quarter of those get a call.
With --new-intents, every eighth intent has only its name, the others have 10 rows each, and the two are scored apart.
"""

import argparse
import shutil
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.simulated_teacher import SimulatedTeacher
from ensemble_search import search
from ensemble_search.data.dataset import ReadOptions
from ensemble_search.data.sources import read_labelled
from ensemble_search.model.classifier import decide
from testbed.llm import mock_llm
from trainables.encoders import hub
from trainables.encoders.encoder import Encoder
from trainables.text import normalise

SETS = ("banking77", "hwu64", "clinc150")
SCORED, LOGS, CALLS = 2000, 4000, 1000
COLUMNS = ("names", "with logs", "simulated teacher", "that teacher alone")
NEW_COLUMNS = ("new", "others", "new, logs", "others, logs")


def simulated_teacher(texts: list[str], labels: list[str], folder: Path, seed: int) -> SimulatedTeacher:
    """The texts' vectors are kept in `folder`, for the next draw."""
    if not (vectors := folder / "vectors.npy").exists():
        hub.prepare(hub.DEFAULT_ENCODERS["en"].small, folder / "encoder")
        np.save(vectors, Encoder(folder / "encoder").embed(texts))
    return SimulatedTeacher(texts, labels, np.load(vectors), seed)


def measure(file: Path, folder: Path, draw: int, uneven: bool, new_intents: bool) -> list[float]:
    dataset = read_labelled(file, ReadOptions())
    rows = {normalise(row[0]): row for row in zip(dataset.texts, dataset.labels, strict=True)}.values()
    texts, labels = map(list, zip(*(row for row in rows if row[1] != "oos"), strict=True))
    intents, gold = np.unique(labels, return_inverse=True)
    order, rng = np.random.default_rng(0).permutation(len(texts)), np.random.default_rng(10 + draw)
    scored, others = order[draw * SCORED :][:SCORED], rng.permutation(order[2 * SCORED :])
    shares = np.minimum(1, 4 / (1 + rng.permutation(len(intents)))) if uneven else np.ones(len(intents))
    logs = [texts[row] for row in others[rng.random(len(others)) < shares[gold[others]]][:LOGS]]
    asked, names = [texts[row] for row in scored], [{"intent": name, "description": ""} for name in intents.tolist()]

    def accuracy(guesses: np.ndarray, among: np.ndarray | bool = True) -> float:
        return 100 * float(np.average(intents[gold[scored]] == guesses, weights=shares[gold[scored]] * among))

    def searched(data: object, **settings: Any) -> np.ndarray:
        model = search(data, out=folder / "run", **settings)
        return np.array(model.manifest.intents)[decide(model, asked).best]

    shutil.rmtree(folder / "run", ignore_errors=True)
    if new_intents:
        kept = (row for at in range(len(intents)) if at % 8 for row in others[gold[others] == at][-10:])
        data, is_new = [{"text": texts[row], "intent": labels[row]} for row in kept], gold[scored] % 8 == 0
        found = [searched(data, descriptions=names[::8], unlabelled=each) for each in (None, logs)]
        return [accuracy(each, among) for each in found for among in (is_new, ~is_new)]
    teacher = simulated_teacher(texts, labels, folder, draw)
    with mock_llm(lambda call: teacher.choose(call.text, call.options) or "none") as llm:
        calls = CALLS * len(logs) // LOGS
        flags = {"teacher": llm.url, "teacher_model": "simulated", "teacher_calls": calls}
        found = [searched(names), searched(names, unlabelled=logs), searched(names, unlabelled=logs, **flags)]
        assert len({call.text for call in llm.calls}) == len(llm.calls) == calls
    return list(map(accuracy, [*found, np.array([teacher.choose(text) for text in asked])]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=Path("../shared/data"))
    parser.add_argument("--out", type=Path, default=Path("runs/day-one"))
    parser.add_argument("--sets", nargs="+", default=SETS)
    parser.add_argument("--draw", type=int, choices=(0, 1), default=1)
    parser.add_argument("--uneven", action="store_true")
    parser.add_argument("--new-intents", action="store_true")
    arguments = parser.parse_args()
    print(f"{'':12}" + "".join(f"{name:>19}" for name in (NEW_COLUMNS if arguments.new_intents else COLUMNS)))
    for name in arguments.sets:
        file, folder = arguments.data / name / "train.csv", arguments.out / name
        figures = measure(file, folder, arguments.draw, arguments.uneven, arguments.new_intents)
        print(f"{name:12}" + "".join(f"{figure:19.1f}" for figure in figures), flush=True)


if __name__ == "__main__":
    main()
