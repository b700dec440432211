"""The accuracy table: each preset, and each peer, on each public data set, with one seed and the defaults.

Each result is kept in --out and never measured again, so the script resumes. A search that was cut off starts afresh,
so that its CPU time and its time limit are those of one whole search.
"""

import argparse
import json
import random
import shutil
from collections import defaultdict
from dataclasses import asdict, dataclass
from pathlib import Path
from statistics import mean

from benchmarks.measuring import peer_result, searched, write_rows
from benchmarks.plot import scatter
from ensemble_search.data.dataset import ReadOptions
from ensemble_search.data.sources import read_labelled

SETS = ["banking77", "hwu64", "smp2017", "atis", "snips", "clinc150"]
PRESETS = ["fast", "best"]
PEERS = ["autointent", "setfit", "fasttext"]
DRAWS = 3


@dataclass(frozen=True)
class Result:
    system: str
    data: str
    accuracy: float
    cpu_seconds: float
    wall_seconds: float
    details: dict[str, object]


def title(system: str, time_limit: int | None) -> str:
    return f"{system}-{time_limit}s" if time_limit else system


def ours(preset: str, time_limit: int | None, folder: Path, out: Path) -> Result:
    system = title(preset, time_limit)
    run = out / f"{folder.name}-{system}"
    shutil.rmtree(run, ignore_errors=True)
    flags: list[object] = ["--time-limit", time_limit] if time_limit else []
    if "oos" in read_labelled(next(folder.glob("train.*")), ReadOptions()).intents:
        flags += ["--oos-label", "oos", "--reject-rate", 0.05]
    report, usage = searched(run, folder, "--preset", preset, *flags)
    details = {key: report["test"][key] for key in ("interval", "macro_f1", "rejection", "calibration_error", "exits")}
    details |= {"winner": report["winner"]["members"], "best_single": report["verdict"]["best_single"]}
    details |= {"cascade": report["cascade"], "notes": report["notes"]}
    if entities := report["test"].get("entities"):
        details |= {"entity_f1": entities["f1"], "entity_interval": entities["interval"], "tagging": report["tagging"]}
    return Result(system, folder.name, 100 * report["test"]["accuracy"], usage.cpu_seconds, usage.wall_seconds, details)


def peer(name: str, folder: Path, out: Path, command: list[str]) -> Result:
    """A peer's CPU time is its own count of its training, which leaves out its imports and its test."""
    line = peer_result([*command, name, folder], out / f"{folder.name}-{name}.log")
    return Result(name, folder.name, line["accuracy"], line["train_cpu_s"], line["train_wall_s"], {})


def few_shot(folder: Path, shots: int, draw: int, out: Path) -> Path:
    train, by_intent = read_labelled(folder / "train.csv", ReadOptions()), defaultdict(list)
    for row in zip(train.texts, train.labels, strict=True):
        by_intent[row[1]].append(row)
    rng, drawn = random.Random(draw), out / "data" / f"{folder.name}@{shots}.{draw}"
    write_rows(
        drawn / "train.csv", (row for rows in by_intent.values() for row in rng.sample(rows, min(shots, len(rows))))
    )
    shutil.copyfile(folder / "test.csv", drawn / "test.csv")
    return drawn


def table(results: list[Result]) -> str:
    """Accuracy, and CPU seconds in brackets. Draws of one few-shot set are averaged."""
    cells = defaultdict(list)
    for result in results:
        cells[result.system, result.data.split(".")[0]].append(result)
    systems, sets = (list(dict.fromkeys(names)) for names in zip(*cells, strict=True))

    def cell(found: list[Result]) -> str:
        return f"{mean(r.accuracy for r in found):.2f} ({mean(r.cpu_seconds for r in found):.0f})" if found else ""

    rows = [
        ["", *sets],
        ["---"] * (len(sets) + 1),
        *([each, *(cell(cells[each, s]) for s in sets)] for each in systems),
    ]
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=Path("../shared/data"))
    parser.add_argument("--out", type=Path, default=Path("runs/accuracy"))
    parser.add_argument("--sets", nargs="+", default=SETS)
    parser.add_argument("--systems", nargs="+", default=PRESETS, choices=["compact", "paper", *PRESETS, *PEERS])
    parser.add_argument("--time-limit", type=int, help="in seconds, for each search; by default, the preset's own")
    parser.add_argument("--shots", type=int, help=f"train on this many rows of each intent, in {DRAWS} draws")
    parser.add_argument(
        "--peers", nargs=2, metavar=("PYTHON", "SCRIPT"), help="what runs a peer, in its own environment"
    )
    arguments = parser.parse_args()
    if set(arguments.systems) & set(PEERS) and not arguments.peers:
        parser.error("a peer needs --peers")
    if set(arguments.systems) & set(PEERS) and arguments.time_limit:
        parser.error("a peer takes no --time-limit")

    folders = [arguments.data / name for name in arguments.sets]
    if arguments.shots:
        folders = [few_shot(each, arguments.shots, draw, arguments.out) for each in folders for draw in range(DRAWS)]
    for system, folder in ((system, folder) for system in arguments.systems for folder in folders):
        kept = arguments.out / f"{folder.name}-{title(system, arguments.time_limit)}.json"
        if not kept.exists():
            if system in PEERS:
                result = peer(system, folder, arguments.out, arguments.peers)
            else:
                result = ours(system, arguments.time_limit, folder, arguments.out)
            kept.write_text(json.dumps(asdict(result)))
            print(result, flush=True)

    results = [Result(**json.loads(path.read_bytes())) for path in sorted(arguments.out.glob("*.json"))]
    print(table(results))
    points = [(each.data, each.system, each.cpu_seconds, each.accuracy) for each in results if "@" not in each.data]
    (arguments.out / "accuracy.svg").write_text(scatter(points), encoding="utf-8")


if __name__ == "__main__":
    main()
