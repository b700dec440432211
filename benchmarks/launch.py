"""How a model serves a real bot at launch and after some labels, and what rejecting by default costs elsewhere.

python -m benchmarks.launch bot [--rows 0 100 300] [--draws 20]
python -m benchmarks.launch cost [--sets NAME ...]

Every model is a whole search with no flag, and the figures are counted from its predictions. `bot` adds so many of the
bot's labelled messages, drawn at random, and scores the others. `cost` holds a fifth out of each public set's
training file.
"""

import argparse
import json
import random
import shutil
from pathlib import Path
from statistics import mean, stdev
from tempfile import TemporaryDirectory

from benchmarks.measuring import write_rows
from ensemble_search import Classifier, search
from ensemble_search.data.dataset import ReadOptions
from ensemble_search.data.labels import OUT_OF_SCOPE_LABEL
from ensemble_search.data.sources import read_labelled
from ensemble_search.model.classifier import answer

BOT, BOT_OUTSIDE = "hint3_sofmattress", "NO_NODES_DETECTED"
SETS = ("banking77", "hwu64", "smp2017", "atis", "snips", "clinc150")
Rows = list[tuple[str, str]]


def rows_of(path: Path) -> Rows:
    dataset = read_labelled(path, ReadOptions())
    labels = [OUT_OF_SCOPE_LABEL if label == BOT_OUTSIDE else label for label in dataset.labels]
    return list(zip(dataset.texts, labels, strict=True))


def judged(classifier: Classifier, rows: Rows) -> dict[str, float]:
    answers = answer(classifier, [text for text, _ in rows])
    pairs = [(each, label) for each, (_, label) in zip(answers.predictions, rows, strict=True)]
    inside = [(each, label) for each, label in pairs if label != OUT_OF_SCOPE_LABEL]
    return {
        "as served": mean((each["intent"] or OUT_OF_SCOPE_LABEL) == label for each, label in pairs),
        "in scope": mean(each["intent"] == label for each, label in inside),
        "lost": mean(each["intent"] is None and each["ranking"][0]["intent"] == label for each, label in inside),
        "left early": mean(stage < len(classifier.manifest.policy.stages) - 1 for stage in answers.stages),
    }


def show(name: str, results: list[dict[str, float]]) -> None:
    figures = [f"{key} {100 * mean(each[key] for each in results):.1f}" for key in results[0]]
    if len(results) > 1:
        error = stdev(each["as served"] for each in results) / len(results) ** 0.5
        figures.append(f"standard error as served {100 * error:.1f}")
    print(f"{name}: {', '.join(figures)}", flush=True)


def bot(data: Path, counts: list[int], draws: int, folder: Path) -> None:
    train, traffic = data / BOT / "train.csv", rows_of(data / BOT / "traffic.csv")
    first = search(train, out=folder / "first")
    for count in counts:
        if not count:
            promised = json.loads((folder / "first/report.json").read_bytes())["headline"]["accuracy"]
            show("No traffic", [judged(first, traffic) | {"promised": promised}])
            continue
        results = []
        for draw in range(draws):
            shuffled, run = random.Random(draw).sample(traffic, len(traffic)), folder / "run"
            shutil.copytree(folder / "first", run)  # which has the encoder and the vectors
            model = search(train, add=write_rows(folder / "labels.csv", shuffled[:count]), out=run)
            promised = json.loads((run / "report.json").read_bytes())["traffic"]["served"]["value"]
            results.append(judged(model, shuffled[count:]) | {"promised": promised})
            shutil.rmtree(run)
        show(f"{count} messages", results)


def cost(data: Path, sets: list[str], folder: Path) -> None:
    results = []
    for name in sets:
        rows = [row for row in rows_of(data / name / "train.csv") if row[1] != "oos"]
        random.Random(0).shuffle(rows)
        train, held_out = write_rows(folder / f"{name}.csv", rows[len(rows) // 5 :]), rows[: len(rows) // 5]
        model = search(train, out=folder / name)
        # A held-out text that repeats a training text would get its label.
        repeated = model.manifest.has_learned([text for text, _ in held_out])
        held_out = [row for row, is_repeated in zip(held_out, repeated, strict=True) if not is_repeated]
        result = judged(model, held_out)
        without = judged(search(train, out=folder / name, reject_rate=0), held_out)
        results.append(result | {"left early with no rejection": without["left early"]})
        show(name, results[-1:])
    show("Mean", results)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("what", choices=["bot", "cost"])
    parser.add_argument("--data", type=Path, default=Path("../shared/data"))
    parser.add_argument("--rows", type=int, nargs="+", default=[0, 100, 300])
    parser.add_argument("--draws", type=int, default=20)
    parser.add_argument("--sets", nargs="+", default=SETS)
    arguments = parser.parse_args()
    with TemporaryDirectory() as folder:
        if arguments.what == "bot":
            bot(arguments.data, arguments.rows, arguments.draws, Path(folder))
        else:
            cost(arguments.data, arguments.sets, Path(folder))


if __name__ == "__main__":
    main()
