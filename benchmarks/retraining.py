"""What `--unlabelled` and `--add` gain and cost, by whole searches with `fast`.

    python -m benchmarks.retraining unlabelled|reuse [--draws N]

No test row is read.
"""

import argparse
import json
from collections import Counter
from pathlib import Path
from statistics import mean

import numpy as np

from benchmarks.measuring import searched, write_rows
from ensemble_search import Classifier
from ensemble_search.data.dataset import ReadOptions
from ensemble_search.data.sources import read_labelled
from ensemble_search.model.classifier import decide

Pairs = list[tuple[str, str]]

_LOGS, _JUDGED, _ROWS_AN_INTENT, _ADDED = 4000, 2000, 5, 100
# Each set's out-of-scope texts come from the other, which has no intent in common with it.
_OTHER = {"banking77": "hwu64", "hwu64": "banking77"}


def shuffled(path: Path, seed: int) -> Pairs:
    rows = read_labelled(path, ReadOptions())
    return [(rows.texts[row], rows.labels[row]) for row in np.random.default_rng(seed).permutation(len(rows))]


def scored(run: Path, rows: Pairs) -> tuple[float, float]:
    """The best guess's accuracy, and the share of the texts that leave at the first of several stages."""
    classifier, texts = Classifier.load(run / "model"), [text for text, _ in rows]
    answers = zip(classifier.predict(texts), rows, strict=True)
    right = mean(each["ranking"][0]["intent"] == label for each, (_, label) in answers)
    cascades = len(classifier.manifest.policy.stages) > 1
    return right, float(np.mean(decide(classifier, texts).stages == 0)) if cascades else 0.0


def unlabelled(data: Path, out: Path, draws: int) -> None:
    gains: dict[tuple[str, str], list[float]] = {}
    for name, other in _OTHER.items():
        for draw in range(draws):
            seen, few, rest = Counter[str](), Pairs(), Pairs()
            for text, label in shuffled(data / name / "train.csv", draw):
                seen[label] += 1
                (few if seen[label] <= _ROWS_AN_INTENT else rest).append((text, label))
            judged, logs, others = rest[:_JUDGED], rest[_JUDGED : _JUDGED + _LOGS], rest[_JUDGED + _LOGS :]
            outside = shuffled(data / other / "train.csv", draw)[: _LOGS * 2 // 5]
            cases = {
                "5 rows an intent": (few, logs),
                "40% out of scope": (few, logs[len(outside) :] + outside),
                "all other rows": (few + others + logs[_LOGS // 2 :], logs[: _LOGS // 2]),
            }
            for case, (train, texts) in cases.items():
                run = out / f"{name}-{draw}-{case}"
                file, log_file = write_rows(out / "train.csv", train), write_rows(out / "logs.csv", texts)
                searched(run, file)
                before, early = scored(run, judged)
                searched(run, file, "--unlabelled", log_file)
                after, later = scored(run, judged)
                gains.setdefault((name, case), []).append(100 * (after - before))
                print(
                    f"{name}, {case}: {before:.2%} to {after:.2%}; first stage {early:.0%} to {later:.0%}", flush=True
                )
    for (name, case), each in gains.items():
        print(f"{name}, {case}: {mean(each):+.2f} points over {draws} draws")


def reuse(data: Path, out: Path, draws: int) -> None:
    def embedded(run: Path) -> int:
        return sum(len(json.loads(path.read_bytes())) for path in run.glob("vectors/*/texts.json"))

    for draw in range(draws):
        rows, run = shuffled(data / "banking77" / "train.csv", draw), out / f"reuse-{draw}"
        train, added = write_rows(out / "train.csv", rows[_ADDED:]), write_rows(out / "added.csv", rows[:_ADDED])
        first, before = searched(run, train)[1], embedded(run)
        second = searched(run, train, "--add", added)[1]
        share = second.cpu_seconds / first.cpu_seconds
        print(
            f"embedded {before:,} texts, then {embedded(run) - before}, in {share:.0%} of the first search's CPU time"
        )


def main() -> None:
    benchmarks = {"unlabelled": (unlabelled, 3), "reuse": (reuse, 1)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("benchmark", choices=benchmarks)
    parser.add_argument("--draws", type=int)
    parser.add_argument("--data", type=Path, default=Path("../shared/data"))
    parser.add_argument("--out", type=Path, default=Path("runs/retraining"), help="A folder with no earlier runs.")
    arguments = parser.parse_args()
    benchmark, draws = benchmarks[arguments.benchmark]
    benchmark(arguments.data, arguments.out, arguments.draws or draws)


if __name__ == "__main__":
    main()
