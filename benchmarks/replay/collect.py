"""Train pools on draws of each set's train.csv, and store their logits. No test row is read. Running it again resumes.

A draw's members are judged on other rows of train.csv, clean and with a typing mistake in each text.
"""

import argparse
import json
import random
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import cast

import numpy as np

from benchmarks.measuring import preparing_in
from ensemble_search.data.dataset import Dataset, ReadOptions
from ensemble_search.data.sources import read_labelled
from ensemble_search.data.splits import Rows
from ensemble_search.run.jobs import Job, TrainingData
from ensemble_search.run.records import MemberInfo
from trainables.catalog import CATALOG
from trainables.encoders import hub
from trainables.encoders.encoder import Encoder, Encoders
from trainables.member import Member, Task
from trainables.text import Language, detect_language, normalise

Pairs = list[tuple[str, str]]

SETS = ("banking77", "hwu64", "smp2017", "snips", "atis")
FAST = ("tfidf", "small-logistic", "small-kernel")
POOLS = {
    # Members; sets; and the draws of each size, where 0 stands for all rows.
    "fast": (FAST, SETS, {30: 120, 100: 40, 300: 12, 1000: 4, 0: 1}),
    "wide": (
        (*FAST, "large-logistic", "large-kernel", "cnn"),
        ("atis", "hwu64"),
        {30: 4, 100: 4, 300: 3, 0: 1},
    ),
}
JUDGED_SHARE, MOST_JUDGED = 0.25, 1500
ROWS_PER_INTENT = 8
"""A small draw takes so few intents that each has at least this many rows, on average, as a small bot's do."""


def mistyped(text: str) -> str:
    rng = random.Random(text)
    at = rng.randrange(max(1, len(text) - 1))
    return rng.choice([text[:at] + text[at + 1 :], text[:at] + text[at : at + 2][::-1] + text[at + 2 :]]) or text


def drawn(train: Pairs, judged: Pairs, size: int, draw: int) -> tuple[Pairs, Pairs]:
    if not size:
        return train, judged
    rng, by_intent = random.Random(f"{size} {draw}"), defaultdict(list)
    for row in train:
        by_intent[row[1]].append(row)
    usable = [intent for intent, rows in by_intent.items() if len(rows) >= ROWS_PER_INTENT]
    intents = rng.sample(usable, min(len(usable), rng.randint(max(3, size // 25), size // ROWS_PER_INTENT + 1)))
    # Two rows of each intent, and the rest in the set's own proportions.
    first = [row for intent in intents for row in rng.sample(by_intent[intent], 2)]
    rest = [row for intent in intents for row in by_intent[intent] if row not in first]
    return first + rng.sample(rest, min(len(rest), size - len(first))), [row for row in judged if row[1] in intents]


def collect(train: Pairs, judged: Pairs, members: Sequence[str], language: Language, encoders: Encoders) -> dict:
    texts, labels = map(list, zip(*train, strict=True))
    rows = Rows.in_folds(Dataset(texts, labels, [""] * len(texts), range(len(texts))), None, 5, seed=0)
    data, entries = TrainingData(rows, language, None), []
    recipes = {name: CATALOG[name]("compact", hub.DEFAULT_ENCODERS[language]) for name in members}
    # As in a search, a network on many rows predicts two folds only, and so the pool has no more.
    folds = range(2 if len(texts) >= 1500 and not all(each.cheap for each in recipes.values()) else rows.fold_count)
    arrays = {
        "gold": np.concatenate([rows.labels[rows.folds == fold] for fold in folds]),
        "judged": rows.objective.targets([label for _, label in judged], rows.intents),
    }
    for name, recipe in recipes.items():
        logits = []
        for held_out in [*((fold,) for fold in reversed(folds)), *([()] if recipe.cheap else [])]:
            split = data.split(Job(name=name, recipe=recipe, seed=1, held_out=held_out, keeps="logits"))
            parts = rows.examples(split.train), rows.examples(split.watch)
            member = cast(Member, recipe.fit(Task(rows.intents, *parts, language, 1, encoders)))
            logits += [member.logits(rows.examples(split.predict).texts)] if held_out else []
        arrays[f"select {name}"] = np.concatenate(logits[::-1])
        arrays[f"clean {name}"] = member.logits([text for text, _ in judged])
        arrays[f"mistyped {name}"] = member.logits([mistyped(text) for text, _ in judged])
        encoder = recipe.shared_encoder
        entry = MemberInfo(
            name=name,
            architecture=name,
            cost=member.cost,
            encoder=encoder,
            encoder_cost=Encoder(encoders.locate(encoder)).cost() if encoder else 0.0,
            closeness=recipe.measures_closeness,
            cheap=recipe.cheap,
        )
        entries.append(entry.model_dump())
    return {**arrays, "entries": json.dumps(entries)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=Path("../shared/data"))
    parser.add_argument("--out", type=Path, default=Path("runs/replay"))
    arguments = parser.parse_args()
    arguments.out.mkdir(parents=True, exist_ok=True)
    locate = preparing_in(arguments.out / "encoders")
    for name in SETS:
        dataset, encoders = read_labelled(arguments.data / name / "train.csv", ReadOptions()), Encoders(locate)
        rows = list(
            {normalise(text): (text, label) for text, label in zip(dataset.texts, dataset.labels, strict=True)}.values()
        )
        random.Random(0).shuffle(rows)
        count, language = min(MOST_JUDGED, int(JUDGED_SHARE * len(rows))), detect_language(dataset.texts)
        for pool, (members, sets, draws) in POOLS.items():
            for size, draw in ((rows, draw) for rows, count in draws.items() for draw in range(count) if name in sets):
                if not (path := arguments.out / f"{pool}-{name}-{size}-{draw}.npz").exists():
                    np.savez(
                        path, **collect(*drawn(rows[count:], rows[:count], size, draw), members, language, encoders)
                    )
        print(name, flush=True)


if __name__ == "__main__":
    main()
