"""A model that is trained on 600 English rows of 20 HWU64 intents, scored on MASSIVE's rows in other languages.

MASSIVE is a translation of the data that HWU64 comes from, so some of its rows may be translations of training rows.
`develop` and `final` share no intent, and only `final` reads validation.csv. Rows of 20 other intents stand for texts
that are out of scope.
"""

import argparse
import csv
import random
from collections import Counter
from pathlib import Path

from benchmarks.measuring import write_rows
from ensemble_search import Classifier, search

Rows = list[tuple[str, str]]

_SETS = {"en": "hwu64", "fr": "massive_fr", "zh": "massive_zh", "th": "massive_th"}
_INTENTS, _ROWS_PER_INTENT = 20, 30


def read(path: Path) -> Rows:
    with path.open(encoding="utf-8") as file:
        rows = [(row["text"], row["label"]) for row in csv.DictReader(file)]
    random.Random(0).shuffle(rows)
    return rows


def figures(classifier: Classifier, inside: Rows, outside: Rows) -> str:
    """Give the number of rows, and the percentages of right best guesses and of rejections, as cells."""
    answers, others = (classifier.predict([text for text, _ in rows]) for rows in (inside, outside))
    right = sum(each["ranking"][0]["intent"] == label for each, (_, label) in zip(answers, inside, strict=True))
    rejected = [sum(each["intent"] is None for each in some) / len(some) for some in (answers, others)]
    return " | ".join([str(len(inside)), *(f"{100 * share:.1f}" for share in (right / len(inside), *rejected))])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=Path("../shared/data"))
    parser.add_argument("--out", type=Path, default=Path("runs/languages"))
    parser.add_argument("--part", choices=["develop", "final"], default="final")
    parser.add_argument("--languages", nargs="+", default=["en", "en,fr,zh"], help="Each is one search's --language.")
    arguments = parser.parse_args()
    known = {code: read(arguments.data / name / "train.csv") for code, name in _SETS.items()}
    counts = {code: Counter(label for _, label in rows) for code, rows in known.items()}
    names = sorted(name for name, n in counts["en"].items() if n >= 50 and all(c[name] >= 12 for c in counts.values()))
    random.Random(0).shuffle(names)
    intents, others = names[:_INTENTS], names[_INTENTS : 2 * _INTENTS]
    if arguments.part == "develop":
        intents, others, scored = others, intents, {code: rows[-2000:] for code, rows in known.items()}
    else:
        scored = {code: read(arguments.data / name / "validation.csv") for code, name in _SETS.items()}
    train = [row for name in intents for row in [each for each in known["en"] if each[1] == name][:_ROWS_PER_INTENT]]

    lines = ["| --language | Texts in | Rows | Best guess | Rejected | Out of scope, rejected |", "|---" * 6 + "|"]
    for listed in arguments.languages:
        classifier = search(write_rows(arguments.out / "train.csv", train), out=arguments.out / listed, language=listed)
        for code, rows in scored.items():
            inside = [row for row in rows if row[1] in intents and row not in train]
            outside = [row for row in rows if row[1] in others][:300]
            lines.append(f"| {listed} | {code} | {figures(classifier, inside, outside)} |")
    print("\n".join(lines))


if __name__ == "__main__":
    main()
