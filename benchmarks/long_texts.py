"""Accuracy on banking requests that are hidden in e-mails of 100 to 600 words, beside that on the bare requests.

The requests are held-out rows of BANKING77's train.csv, and the rest of each e-mail is model-written. `develop` and
`final` share no intent and no part of an e-mail. Training e-mails and scored ones share no sentence of filler either.
"""

import argparse
import csv
import random
import textwrap
import tomllib
from pathlib import Path
from typing import Any

from benchmarks.measuring import write_rows
from ensemble_search import Classifier, search

Rows = list[tuple[str, str]]

_QUOTING_SHARE = 0.4
_WRAPPED_SHARE = 0.25


def requests(data: Path, part: str, intents: int, trained: int, scored: int) -> tuple[Rows, Rows]:
    """Draw so many rows of each of the part's intents to train on, and others to score."""
    with (data / "banking77/train.csv").open(encoding="utf-8") as file:
        rows = [(row["text"].strip(), row["label"]) for row in csv.DictReader(file)]
    random.Random(0).shuffle(rows)
    names = list(dict.fromkeys(label for _, label in rows))[part == "final" :: 2][:intents]
    own = [[row for row in rows if row[1] == name] for name in names]
    return [row for each in own for row in each[scored:][:trained]], [row for each in own for row in each[:scored]]


def emails(rows: Rows, part: str, half: int) -> Rows:
    """Put each request anywhere in an e-mail, made from one half of the filler. Some quote another intent's request."""
    parts = tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))[part]
    filler, rng = parts["filler"].strip().splitlines()[half::2], random.Random(half)
    made = []
    for text, label in rows:
        earlier = rng.choice([other for other, intent in rows if intent != label])
        made.append((_email(text, earlier, filler, parts, rng), label))
    return made


def _email(request: str, earlier: str, filler: list[str], parts: dict[str, Any], rng: random.Random) -> str:
    sentences, words = [request], rng.randint(100, 600)
    for sentence in rng.sample(filler, len(filler)) + rng.sample(filler, len(filler)):
        if len(" ".join(sentences).split()) < words:
            sentences.append(sentence)
    rng.shuffle(sentences)
    paragraphs = []
    while sentences:
        size = rng.randint(1, 7)
        paragraphs.append(" ".join(sentences[:size]))
        del sentences[:size]
    if rng.random() < _WRAPPED_SHARE:
        paragraphs = [textwrap.fill(paragraph, 72) for paragraph in paragraphs]
    blocks = [rng.choice(parts["greetings"]), *paragraphs, rng.choice(parts["signatures"])]
    if rng.random() < _QUOTING_SHARE:
        blocks.append(rng.choice(parts["quotes"]).format(request=earlier, filler=rng.choice(filler)))
    return "\n\n".join(filter(None, blocks))


def figures(classifier: Classifier, rows: Rows) -> str:
    """Give the percentages of right best guesses and of right answers, as two cells."""
    pairs = list(zip(classifier.predict([text for text, _ in rows]), rows, strict=True))
    guessed = sum(each["ranking"][0]["intent"] == label for each, (_, label) in pairs)
    served = sum(each["intent"] == label for each, (_, label) in pairs)
    return f"{100 * guessed / len(rows):.1f} | {100 * served / len(rows):.1f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=Path("../shared/data"))
    parser.add_argument("--out", type=Path, default=Path("runs/long-texts"))
    parser.add_argument("--part", choices=["develop", "final"], default="final")
    parser.add_argument("--intents", type=int, default=20)
    parser.add_argument("--trained", type=int, default=40, help="Training rows of each intent.")
    parser.add_argument("--scored", type=int, default=20, help="Scored rows of each intent.")
    arguments = parser.parse_args()
    train, bare = requests(arguments.data, arguments.part, arguments.intents, arguments.trained, arguments.scored)
    long = emails(bare, arguments.part, 1)
    lines = ["| Trained on | Scored on | Best guess | Served rightly |", "|---|---|---|---|"]
    for name, rows in ("requests", train), ("e-mails", emails(train, arguments.part, 0)):
        classifier = search(write_rows(arguments.out / f"{name}.csv", rows), out=arguments.out / name)
        lines.append(f"| {name} | requests | {figures(classifier, bare)} |")
        lines.append(f"| {name} | e-mails | {figures(classifier, long)} |")
    print("\n".join(lines))


if __name__ == "__main__":
    main()
