"""How often `promote` accepts honest retrainings, and refuses spoilt ones.

    python -m benchmarks.promotion [SET ...] [--teams N]

Each team starts with a `fast` model. Every week `review` picks 60 messages, which get their true labels, and the
team retrains and promotes. In its first or last week, by turns, copies of its run are retrained with spoilt labels.
No test file is read. A public set's team has 5 rows for each of two thirds of the intents; the rest are out of scope.
"""

import argparse
import csv
import io
import shutil
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import redirect_stderr, redirect_stdout, suppress
from pathlib import Path
from statistics import mean
from tempfile import TemporaryDirectory

from benchmarks.measuring import write_rows
from benchmarks.retraining import Pairs, shuffled
from ensemble_search import Classifier, search
from ensemble_search.cli import main as command
from ensemble_search.data.labels import OUT_OF_SCOPE_LABEL
from ensemble_search.run.releases import live_or_latest
from ensemble_search.storage.uri import Location
from ensemble_search.traffic.promotion import promote

_WEEKS, _LABELS, _ROWS_AN_INTENT, _JUDGED = 3, 60, 5, 500
_SETS = ("hint3_sofmattress", "banking77", "hwu64")


def team_rows(folder: Path, seed: int) -> tuple[Pairs, Pairs]:
    """Give a team's training rows, and its traffic."""
    rows = shuffled(folder / "train.csv", seed)
    if (folder / "traffic.csv").exists():
        train, traffic = rows, shuffled(folder / "traffic.csv", seed)
    else:
        intents = list(dict.fromkeys(label for _, label in rows))
        kept, seen, train, traffic = set(intents[: len(intents) * 2 // 3]), Counter[str](), Pairs(), Pairs()
        for text, label in rows:
            seen[label] += 1
            (train if label in kept and seen[label] <= _ROWS_AN_INTENT else traffic).append((text, label))
    known = {label for _, label in train}
    return train, [(text, label if label in known else OUT_OF_SCOPE_LABEL) for text, label in traffic[: 3 * _JUDGED]]


def reviewed(run: Path, logs: Pairs, file: Path) -> Pairs:
    """Have `review` pick texts, and give them their true labels, in the order of its file."""
    texts = write_rows(file.with_suffix(".logs.csv"), logs)
    with suppress(SystemExit):
        command(["review", str(run), str(texts), "--out", str(file), "--count", str(_LABELS)])
    truth = dict(logs)
    with file.open(encoding="utf-8-sig", newline="") as rows:
        return [(row["text"], truth[row["text"]]) for row in csv.DictReader(rows) if row["text"] in truth]


def by_a_row(rows: Pairs) -> Pairs:
    return [(text, rows[at - 1][1]) for at, (text, _) in enumerate(rows)]


def spoilt(train: Pairs, week: Pairs, labelled: set[str]) -> Iterator[tuple[str, Pairs, Pairs]]:
    """Yield each way to spoil a week: its name, the training file, and the added one."""
    intents = sorted({label for _, label in train})
    following = dict(zip(intents, [*intents[1:], intents[0]], strict=True))
    yield "the week's labels, shifted by a row", train, by_a_row(week)
    yield "the week's labels, shifted by an intent", train, [(text, following.get(was, was)) for text, was in week]
    yield "60 training rows, added again and shifted", train, by_a_row(train[:_LABELS])
    # One that no week has labelled, or the run would remember it.
    gone = next(label for _, label in train if label not in labelled)
    yield "an intent is gone", [row for row in train if row[1] != gone], []


def served_rightly(model: Location, rows: Pairs) -> float:
    answers = Classifier.load(model).predict(text for text, _ in rows)
    return 100 * mean((each["intent"] or OUT_OF_SCOPE_LABEL) == row[1] for each, row in zip(answers, rows, strict=True))


def team(data: Path, seed: int, folder: Path) -> Iterator[tuple[str, tuple[str, ...], float]]:
    """Yield for each retraining its kind, the reasons for any refusal, and its true gain on messages set aside."""
    train, traffic = team_rows(data, seed)
    judged, logs = traffic[: len(traffic) // 3], traffic[len(traffic) // 3 :]
    file, run = write_rows(folder / "train.csv", train), folder / "run"
    search(file, out=run)
    promote(run)
    labelled: set[str] = set()
    for number in range(_WEEKS):
        week, before = reviewed(run, logs, folder / f"review{number}.csv"), served_rightly(live_or_latest(run), judged)
        cases = list(spoilt(train, week, labelled)) if number == (0 if seed % 2 else _WEEKS - 1) else []
        for kind, rows, added in [*cases, ("honest", train, week)]:
            out = run if kind == "honest" else shutil.copytree(run, folder / "copy")
            search(write_rows(file, rows), out=out, add=[write_rows(folder / f"week{number}.csv", added)] * bool(added))
            yield kind, promote(out).reasons, served_rightly(out, judged) - before
            shutil.rmtree(folder / "copy", ignore_errors=True)
        labelled.update(label for _, label in week)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", nargs="*", default=_SETS)
    parser.add_argument("--teams", type=int, default=3)
    parser.add_argument("--seed", type=int, default=0, help="The first team's.")
    parser.add_argument("--data", type=Path, default=Path("../shared/data"))
    arguments = parser.parse_args()
    results = defaultdict(list)
    for name in arguments.sets:
        for seed in range(arguments.seed, arguments.seed + arguments.teams):
            with TemporaryDirectory() as folder, redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()):
                found = list(team(arguments.data / name, seed, Path(folder)))
            for kind, reasons, gain in found:
                print(
                    f"{name}, team {seed}, {kind}: {gain:+.1f} points. {' '.join(reasons) or 'Accepted.'}", flush=True
                )
                results[kind].append((not reasons, gain))
    for kind, each in results.items():
        accepted, gains = zip(*each, strict=True)
        print(f"{kind}: accepted {sum(accepted)} of {len(each)}; true change {mean(gains):+.1f} points on average")


if __name__ == "__main__":
    main()
