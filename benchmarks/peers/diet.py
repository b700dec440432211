"""`fast` beside Rasa's DIET, on a few rows an intent of data with entities.

    python -m benchmarks.peers.diet --peer PYTHON SCRIPT

SCRIPT is given a folder of train.jsonl and test.jsonl. It trains DIET, and prints a line of JSON with `peer` (first),
`entity_f1`, `accuracy`, `train_cpu_s` and `texts_per_cpu_s`. Each result is kept in --out, so the script resumes.
"""

import argparse
import json
import os
import random
import shutil
import time
from collections import defaultdict
from multiprocessing import get_context
from pathlib import Path
from typing import Any
from unittest.mock import patch

from benchmarks.measuring import peer_result, searched
from ensemble_search import Classifier, Prediction

_COLUMNS = ("entity_f1", "accuracy", "train_cpu_s", "texts_per_cpu_s")


def rows_of(path: Path) -> list[dict[str, Any]]:
    return [json.loads(line) for line in path.read_bytes().splitlines()]


def drawn(source: Path, shots: int, folder: Path) -> Path:
    rows, by_intent = rows_of(source / "train.jsonl"), defaultdict(list)
    for row in random.Random(0).sample(rows, len(rows)):
        by_intent[row["intent"]].append(json.dumps(row) + "\n")
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "train.jsonl").write_text("".join(line for lines in by_intent.values() for line in lines[:shots]))
    shutil.copyfile(source / "test.jsonl", folder / "test.jsonl")
    return folder


def predicted(run: Path, texts: list[str], size: int) -> tuple[list[Prediction], float]:
    """The predictions, `size` to a call, and how many were made in a CPU second."""
    classifier = Classifier.load(run)
    classifier.predict(texts[:5])
    started = time.process_time()
    answers = [each for start in range(0, len(texts), size) for each in classifier.predict(texts[start : start + size])]
    return answers, len(texts) / (time.process_time() - started)


def ours(folder: Path) -> dict[str, float]:
    """Counted from predictions that are asked for one text at a time, since DIET takes no list."""
    shutil.rmtree(run := folder / "run", ignore_errors=True)
    usage, test = searched(run, folder / "train.jsonl")[1], rows_of(folder / "test.jsonl")
    texts = [row["text"] for row in test]
    answers, speed = predicted(run, texts, 1)
    with patch.dict(os.environ, OMP_NUM_THREADS="1"), get_context("spawn").Pool(1) as pool:
        others = {"one_thread": pool.apply(predicted, (run, texts, 1))[1]}
    others["listed"] = predicted(run, texts, len(texts))[1]
    sides: list[Any] = [answers, test]
    found, marked = (
        {(at, span["start"], span["end"], span["entity"]) for at, row in enumerate(side) for span in row["entities"]}
        for side in sides
    )
    right = sum(answer["ranking"][0]["intent"] == row["intent"] for answer, row in zip(answers, test, strict=True))
    f1 = 200 * len(found & marked) / (len(found) + len(marked))
    return dict(zip(_COLUMNS, (f1, 100 * right / len(test), usage.cpu_seconds, speed), strict=True), **others)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--peer", nargs=2, metavar=("PYTHON", "SCRIPT"), required=True)
    parser.add_argument("--data", type=Path, default=Path("../shared/data"))
    parser.add_argument("--out", type=Path, default=Path("runs/diet"))
    parser.add_argument("--sets", nargs="+", default=["hwu_slots", "snips_slots"])
    parser.add_argument("--shots", nargs="+", type=int, default=[10, 70])
    arguments = parser.parse_args()
    speeds = "Texts per CPU second | Ours, on one thread | Ours, in one list"
    print(f"| Ours / DIET | Entity F1 | Accuracy | CPU seconds to train | {speeds} |\n{'|---' * 7}|")
    for name, shots in ((name, shots) for shots in arguments.shots for name in arguments.sets):
        folder = drawn(arguments.data / name, shots, arguments.out / f"{name}@{shots}")
        if not (own := folder / "ours.json").exists():
            own.write_text(json.dumps(ours(folder)))
        if not (peers := folder / "diet.json").exists():
            peers.write_text(json.dumps(peer_result([*arguments.peer, folder], folder / "diet.log")))
        this, diet = json.loads(own.read_bytes()), json.loads(peers.read_bytes())
        cells = " | ".join(f"{this[key]:.1f} / {diet[key]:.1f}" for key in _COLUMNS)
        print(f"| {folder.name} | {cells} | {this['one_thread']:.1f} | {this['listed']:.1f} |", flush=True)


if __name__ == "__main__":
    main()
