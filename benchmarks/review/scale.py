"""The time and memory of `review` on 100,000 lines and on a million, nearly all of them distinct.

python -m benchmarks.review.scale MODEL [--texts FILE] [--shape lines|table|predictions|logged]

With `logged`, MODEL is a run. The texts go into the log of a copy of it, and `status` is timed too.
"""

import argparse
import csv
import json
import random
import shutil
import tempfile
import time
from pathlib import Path

from benchmarks.measuring import measured, product_command
from ensemble_search.data.dataset import ReadOptions
from ensemble_search.data.sources import read_labelled
from ensemble_search.model.classifier import Classifier
from ensemble_search.run import messages

SIZES = (100_000, 1_000_000)
SUFFIXES = {"lines": ".txt", "table": ".csv", "predictions": ".jsonl", "logged": ".txt"}


def write_logs(path: Path, texts: list[str], size: int, prediction: dict) -> None:
    rng = random.Random(0)
    lines = (f"{rng.choice(texts)} {rng.randrange(10**6)}" for _ in range(size))
    with path.open("w", encoding="utf-8", newline="") as file:
        if path.suffix == ".csv":
            csv.writer(file).writerow(["id", "time", "text"])
            csv.writer(file).writerows((row, "2024-05-01 12:00:00", line) for row, line in enumerate(lines))
        elif path.suffix == ".jsonl":
            file.writelines(json.dumps(prediction | {"text": line}) + "\n" for line in lines)
        else:
            file.writelines(line + "\n" for line in lines)


def log_in_copy(run: Path, copy: Path, logs: Path, intent: str) -> None:
    shutil.copytree(run, copy)
    lines = logs.read_text(encoding="utf-8").splitlines()
    messages.append(copy, [messages.Message(time.time(), "", line, intent, 0.9) for line in lines])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("--texts", type=Path, default=Path("../shared/data/banking77/train.csv"))
    parser.add_argument("--shape", choices=SUFFIXES, default="lines")
    arguments = parser.parse_args()
    texts = [" ".join(text.split()) for text in read_labelled(arguments.texts, ReadOptions()).texts]
    prediction, seconds = dict(Classifier.load(arguments.model).predict(texts[:1])[0]), []
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        for size in SIZES:
            write_logs(logs := folder / f"logs{SUFFIXES[arguments.shape]}", texts, size, prediction)
            inputs = [arguments.model, logs]
            if arguments.shape == "logged":
                log_in_copy(arguments.model, run := folder / f"run-{size}", logs, str(prediction["intent"]))
                inputs = [run]
                print(f"status: {measured(product_command('status', run), folder / 'log').wall_seconds:.1f} s")
            usage = measured(product_command("review", *inputs, "--out", folder / "review.csv"), folder / "log", True)
            seconds.append(usage.cpu_seconds)
            print(f"{size:>9,} lines: {usage.cpu_seconds:.0f} CPU s, {usage.peak_bytes / 1e9:.2f} GB", flush=True)
    print(f"Ratio of times: {seconds[1] / seconds[0]:.1f} (target: at most 12, in under 2 GB)")


if __name__ == "__main__":
    main()
