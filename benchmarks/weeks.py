"""Teams that label 60 of `review`'s picks a week for five weeks, against 300 random labels. No test row is read.

python -m benchmarks.weeks [--data FOLDER] [--out FOLDER] [--teams 10] [--minutes M]

Each team has its own draw from train.csv: a third of the intents are out of scope, the others start with 5 rows, and
1,500 rows are set aside to judge by. The rest is the traffic, of which a fifth is logged each week. A figure is the
share of the judging rows that is served rightly. Finished teams are kept in --out, so the script resumes.
"""

import argparse
import csv
import io
import json
import random
import shutil
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np

from benchmarks.measuring import write_rows
from ensemble_search import Classifier, retrain, search
from ensemble_search.cli.review import write_review
from ensemble_search.data.dataset import ReadOptions
from ensemble_search.data.labels import OUT_OF_SCOPE_LABEL
from ensemble_search.data.sources import read_labelled
from ensemble_search.execution import opening
from ensemble_search.run import messages
from trainables.encoders.encoder import Encoder
from trainables.text import normalise

SETS = ("banking77", "hwu64")
ROWS_PER_INTENT, JUDGING_ROWS, WEEKS, LABELS_A_WEEK = 5, 1500, 5, 60
Pairs = list[tuple[str, str]]


def draw(rows: Pairs, seed: int) -> tuple[Pairs, Pairs, Pairs]:
    """Split the distinct texts into a team's first rows, its judging rows and its traffic."""
    rng = random.Random(seed)
    rows = list({normalise(text): (text, label) for text, label in rows}.values())
    rng.shuffle(rows)
    intents = sorted({label for _, label in rows})
    outside = set(rng.sample(intents, len(intents) // 3))
    first, rest = defaultdict[str, Pairs](list), list[tuple[str, str]]()
    for text, label in rows[JUDGING_ROWS:]:
        is_wanted = label not in outside and len(first[label]) < ROWS_PER_INTENT
        (first[label] if is_wanted else rest).append((text, label))
    rng.shuffle(rest)

    def scoped(pairs: Pairs) -> Pairs:
        return [(text, OUT_OF_SCOPE_LABEL if label in outside else label) for text, label in pairs]

    return [row for each in first.values() for row in each], scoped(rows[:JUDGING_ROWS]), scoped(rest)


def scored(run: Path, judging: Pairs) -> dict[str, Any]:
    """Give the share that is served rightly, that of the in-scope rows, and the report's interval for the first."""
    answers = Classifier.load(run).predict([text for text, _ in judging])
    labels = np.array([label for _, label in judging])
    right = np.array([each["intent"] or OUT_OF_SCOPE_LABEL for each in answers]) == labels
    traffic = json.loads((run / "report.json").read_bytes()).get("traffic")
    return {
        "served": right.mean(),
        "in scope": right[labels != OUT_OF_SCOPE_LABEL].mean(),
        "interval": traffic and [traffic["served"]["low"], traffic["served"]["high"]],
    }


def team(rows: Pairs, seed: int, folder: Path) -> dict[str, dict[str, Any]]:
    first, judging, traffic = draw(rows, seed)
    data, run, truth = write_rows(folder / "train.csv", first), folder / "run", dict(traffic)
    search(data, out=run)
    results = {"start": scored(run, judging)}
    shutil.copytree(run, folder / "random")
    for week in range(WEEKS):
        texts = [text for text, _ in traffic[week::WEEKS]]
        messages.append(run, [messages.Message(time.time(), "", text, None) for text in texts])
        write_review(str(run), None, file := folder / f"week-{week + 1}.csv", LABELS_A_WEEK, ReadOptions(), False)
        fill_in(file, truth)
        retrain(run, add=file)
        results[f"week {week + 1}"] = scored(run, judging)
    drawn = write_rows(folder / "random.csv", random.Random(seed).sample(traffic, WEEKS * LABELS_A_WEEK))
    retrain(folder / "random", add=drawn)
    results["300 random"] = scored(folder / "random", judging)
    return results


def fill_in(file: Path, truth: dict[str, str]) -> None:
    with file.open(encoding="utf-8-sig", newline="") as opened:
        header, *rows = csv.reader(opened)
    rows = [[text, truth.get(text) or truth[text.removeprefix("'")], *others] for text, _, *others in rows]
    with file.open("w", encoding="utf-8", newline="") as opened:
        csv.writer(opened).writerows([header, *rows])


@contextmanager
def embedding_once(file: Path) -> Iterator[None]:
    """Keep each text's vector, since every search and review reads the same texts with the same encoder."""
    embed, kept = Encoder.embed, dict[str, np.ndarray]()
    if file.exists():
        with np.load(file) as stored:
            kept.update(zip(json.loads(str(stored["texts"])), stored["vectors"], strict=True))

    def cached(self: Encoder, texts: Sequence[str]) -> np.ndarray:
        if self._exact or not len(texts):
            return embed(self, texts)
        if new := [text for text in texts if text not in kept]:
            kept.update(zip(new, embed(self, new), strict=True))
        return np.stack([kept[text] for text in texts])

    with patch.object(Encoder, "embed", cached):
        yield
    np.savez(file, texts=json.dumps(list(kept)), vectors=np.array(list(kept.values())))


def show(name: str, teams: Sequence[dict[str, dict[str, Any]]]) -> None:
    print(f"\n| {name}, {len(teams)} teams | Served rightly | In scope | Truth in the interval |\n|---|---|---|---|")
    for stage in teams[0]:
        results = [each[stage] for each in teams]
        served, inside = (np.mean([each[key] for each in results]) for key in ("served", "in scope"))
        within = [
            low <= each["served"] <= high for each in results if each["interval"] for low, high in [each["interval"]]
        ]
        print(f"| {stage} | {served:.1%} | {inside:.1%} | {sum(within)} of {len(within)} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=Path("../shared/data"))
    parser.add_argument("--out", type=Path, default=Path("runs/weeks"))
    parser.add_argument("--sets", nargs="+", default=SETS)
    parser.add_argument("--teams", type=int, default=10)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--minutes", type=float, default=np.inf, help="start no team after this long")
    arguments = parser.parse_args()
    deadline = time.monotonic() + 60 * arguments.minutes
    with embedding_once(arguments.out / "vectors.npz"), patch.object(opening, "SECONDS_OF_RAY", np.inf):
        for name in arguments.sets:
            rows = read_labelled(arguments.data / name / "train.csv", ReadOptions())
            seeds = range(arguments.first_seed, arguments.first_seed + arguments.teams)
            files = {seed: arguments.out / f"{name}-{seed}.json" for seed in seeds}
            for seed, file in files.items():
                if not file.exists() and time.monotonic() < deadline:
                    shutil.rmtree(folder := file.with_suffix(""), ignore_errors=True)
                    with redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()):
                        results = team(list(zip(rows.texts, rows.labels, strict=True)), seed, folder)
                    file.write_text(json.dumps(results))
                    shutil.rmtree(folder)
            if finished := [json.loads(file.read_bytes()) for file in files.values() if file.exists()]:
                show(name, finished)


if __name__ == "__main__":
    main()
