"""What the two papers' methods give here, and how much of their figures comes from choosing on test rows.

python -m benchmarks.papers factors [--seeds 3] [--rows 30]     CIBA, its baselines and its ablations
python -m benchmarks.papers snips --seeds 5 [--vectors FILE]    CIBA's best seed and best epoch
python -m benchmarks.papers smp [--seeds 3]                     the best of 4,083 votes
python -m benchmarks.papers preset [--sets smp2017]             the `paper` preset; only this reads a test file

Networks have the `compact` size, and one thread. Their answers are kept in --out, so running again resumes.
"""

import argparse
import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, cast

import numpy as np
import torch

from benchmarks.measuring import searched, write_rows
from ensemble_search.data.dataset import Dataset, ReadOptions, joined
from ensemble_search.data.factor_draft import draft_factors
from ensemble_search.data.factor_files import read_factors
from ensemble_search.data.sources import read_labelled
from ensemble_search.data.splits import Rows, carve
from ensemble_search.model.vote import Ballots, vote
from ensemble_search.selection.intents.exhaustive import all_subsets, voters_of
from trainables.arrays import Flags, Floats, Ints
from trainables.ciba.member import WordMember
from trainables.ciba.recipe import WordRecipe, ciba, gatedcnn, textcnn
from trainables.encoders.encoder import Encoders
from trainables.factors import CATEGORIES, FactorTable
from trainables.member import Member, Recipe, Task
from trainables.neural import loop
from trainables.neural.batching import Encoded
from trainables.scratch.recipe import ARCHITECTURES, compact_size
from trainables.text import detect_language

TABLES = Path(__file__).parents[1] / "examples" / "factors"
PUBLISHED = {"atis": 97.54, "smp2017": 93.55}
DRAWS = 1000
FACTORS_ONLY: dict[str, Any] = {"query_label": False, "label_factor": False}
VARIANTS: dict[str, WordRecipe] = {
    "CIBA": ciba("compact"),
    "Drafted factors": ciba("compact"),
    "Bare encoder": ciba("compact", query_factor=False, **FACTORS_ONLY),
    "CIBA, 128 wide": ciba("compact", hidden=128),
    "Bare encoder, 128 wide": gatedcnn("compact"),
    "TextCNN": textcnn("compact"),
    "-LA": ciba("compact", query_label=False),
    "-LF": ciba("compact", label_factor=False),
    "-LA-LF": ciba("compact", **FACTORS_ONLY),
    "-FA-LF": ciba("compact", query_factor=False, label_factor=False),
    **{f"Only {name}": ciba("compact", categories=(name,), **FACTORS_ONLY) for name in CATEGORIES},
}


def read_training(folder: Path, files: Sequence[str] = ("train.csv", "validation.csv")) -> Dataset:
    return joined([read_labelled(folder / name, ReadOptions()) for name in files if (folder / name).exists()])


def final_logits(recipe: Recipe, task: Task, texts: Sequence[str]) -> Floats:
    return cast(Member, recipe.fit(task)).logits(texts)


def logits_by_epoch(recipe: WordRecipe, task: Task, texts: Sequence[str]) -> Floats:
    """Train, and answer after each epoch and then with the epoch that was kept: (epochs + 1, texts, intents)."""
    member, rows = WordMember.untrained(recipe, task)
    network, encoded, intents, logits = member.network, member.encode(texts), len(task.intents), []

    def watch_loss(watch: Encoded, labels: torch.Tensor, criterion: loop.Criterion) -> float:
        logits.append(loop.predict(network, encoded, intents))
        return criterion(torch.from_numpy(loop.predict(network, watch, intents)), labels).item()

    loop.train(network, rows, member.encode(task.watch.texts), task, recipe.schedule, watch_loss)
    return np.stack([*logits, member.logits(texts)])


@dataclass(frozen=True)
class Experiment:
    """Training rows, of which some are held out to score on."""

    rows: Rows
    train: Ints
    held_out: Ints
    out: Path
    factors: FactorTable | None = None

    @classmethod
    def of(cls, data: Dataset, share: float, out: Path) -> "Experiment":
        rows, everything = Rows.unsplit(data, len(data), None), np.arange(len(data))
        held_out = carve(everything, rows.labels, rows.groups, share, seed=0)
        return cls(rows, np.setdiff1d(everything, held_out), held_out, out, draft_factors(rows.intents))

    @property
    def gold(self) -> Ints:
        return self.rows.labels[self.held_out]

    def with_few_rows(self, count: int, seed: int) -> "Experiment":
        """Draw at most `count` training rows of each intent."""
        shuffled = np.random.default_rng(seed).permutation(self.train)
        drawn = [shuffled[self.rows.labels[shuffled] == intent][:count] for intent in range(len(self.rows.intents))]
        return replace(self, train=np.concatenate(drawn))

    def logits(self, recipe: Recipe, seed: int, answer: Callable[..., Floats] = final_logits) -> Floats:
        """Train with the watch rows that a search would take, and answer the held-out rows."""
        rows, factors = self.rows, self.factors if recipe.uses_factors else None
        inputs = f"{recipe!r} {seed} {factors!r} {rows.fingerprint(self.train)} {answer.__name__}"
        path = self.out / f"{hashlib.sha256(inputs.encode()).hexdigest()[:16]}.npy"
        if not path.exists():
            watch = rows.watch(self.train, seed, share=0.1, most=300)
            examples = rows.examples(np.setdiff1d(self.train, watch)), rows.examples(watch)
            task = Task(rows.intents, *examples, detect_language(rows.texts), seed, Encoders(Path), factors=factors)
            np.save(path, answer(recipe, task, rows.examples(self.held_out).texts))
        return np.load(path)

    def hits(self, recipe: Recipe, seed: int) -> Flags:
        return self.logits(recipe, seed).argmax(axis=-1) == self.gold


def paired(before: Flags, after: Flags) -> str:
    """Give the gain in points. Both are (seeds, rows), and the 95% interval covers other rows and other seeds."""
    gains = 100 * (after.astype(float) - before)
    by_seed, by_row = gains.mean(axis=1), gains.mean(axis=0)
    variance = by_row.var(ddof=1) / len(by_row)
    if len(gains) > 1:
        # Part of the seeds' spread is the rows' noise, which is counted already.
        variance += max(0, by_seed.var(ddof=1) / len(by_seed) - gains.var(axis=0, ddof=1).mean() / gains.size)
    gain, reach = gains.mean(), 1.96 * np.sqrt(variance)
    return f"{gain:+.2f} ({gain - reach:+.2f} to {gain + reach:+.2f})"


def print_luck(name: str, hits: Flags, test_rows: int) -> None:
    """Choose the best of `hits`, (contenders, rows), on a stand-in test, and score it there and on the other rows."""
    rng, rows = np.random.default_rng(0), hits.shape[1]
    in_test = rng.permuted(np.tile(np.arange(rows) < test_rows, (DRAWS, 1)), axis=1).astype(np.float32)
    on_test, on_others = 100 * in_test @ hits.T / test_rows, 100 * (1 - in_test) @ hits.T / (rows - test_rows)
    chosen = np.arange(DRAWS), (on_test + rng.uniform(0, 1e-3, on_test.shape)).argmax(axis=1)
    luck = on_test[chosen] - on_test.mean(axis=1) - (on_others[chosen] - on_others.mean(axis=1))
    print(
        f"{name}: mean {100 * hits.mean():.2f}; the best has {on_test[chosen].mean():.2f} where it was chosen, and "
        f"{on_others[chosen].mean():.2f} elsewhere; luck {luck.mean():.2f}"
    )


def factors(arguments: argparse.Namespace) -> None:
    hits: dict[str, dict[str, Flags]] = {name: {} for name in VARIANTS}
    for data in ("hwu64", "banking77"):
        drafted = Experiment.of(read_training(arguments.data / data, ["train.csv"]), 0.25, arguments.out)
        written = replace(drafted, factors=read_factors(TABLES / f"{data}.csv", drafted.rows.intents))
        for name, recipe in VARIANTS.items():
            whole, seeds = drafted if name == "Drafted factors" else written, range(arguments.seeds)
            hits[name][data] = np.stack(
                [whole.with_few_rows(arguments.rows, each).hits(recipe, each) for each in seeds]
            )
    print("| | HWU64 | Against CIBA | BANKING77 | Against CIBA | Both, against CIBA |")
    for name, sets in hits.items():
        cells = [f"{100 * sets[data].mean():.2f} | {paired(hits['CIBA'][data], sets[data])}" for data in sets]
        both = paired(np.hstack(list(hits["CIBA"].values())), np.hstack(list(sets.values())))
        print(f"| {name} | {' | '.join(cells)} | {both} |")


def snips(arguments: argparse.Namespace) -> None:
    experiment = Experiment.of(read_training(arguments.data / "snips", ["train.csv"]), 0.25, arguments.out)
    seeds, recipe = range(arguments.seeds), ciba("compact")
    runs = [experiment.logits(recipe, seed, logits_by_epoch).argmax(axis=-1) == experiment.gold for seed in seeds]
    kept = np.stack([run[-1] for run in runs])
    print_luck("Seeds", kept, 700)
    print_luck("Seeds and epochs", np.concatenate([run[:-1] for run in runs]), 700)
    print("The last epoch, which a refit keeps:", paired(kept, np.stack([run[-2] for run in runs])))
    if arguments.vectors:
        pretrained = ciba("compact", vectors=arguments.vectors)
        print("Pretrained vectors:", paired(kept, np.stack([experiment.hits(pretrained, seed) for seed in seeds])))


def smp(arguments: argparse.Namespace) -> None:
    experiment = Experiment.of(read_training(arguments.data / "smp2017"), 1 / 3, arguments.out)
    recipes, seeds = list(map(compact_size, ARCHITECTURES)), range(arguments.seeds)
    networks = [Ballots.cast([experiment.logits(recipe, seed) for seed in seeds]) for recipe in recipes]
    first = Ballots.join(list(map(vote, networks)))
    subsets = (Ballots(first.labels[own], first.margins[own]) for own in map(voters_of, all_subsets(len(recipes))))
    layers = {
        "Networks": Ballots.join(networks),
        "First layers": first,
        "Votes": Ballots.join(list(map(vote, subsets))),
    }
    for name, ballots in layers.items():
        print_luck(name, ballots.labels == experiment.gold, 667)
    # As many fewer rows as the oracle of `preset` has: 2,348 of 3,069.
    rows, train = experiment.rows, experiment.train
    fewer = replace(experiment, train=carve(train, rows.labels, rows.groups, 2348 / 3069, seed=0))
    votes = [vote(Ballots.cast([each.logits(recipe, 0) for recipe in recipes])) for each in (fewer, experiment)]
    print("31% more rows, for a vote of twelve:", paired(*(each.labels == experiment.gold for each in votes)))


def preset(arguments: argparse.Namespace) -> None:
    """As in the paper, a set's validation file joins its training file."""
    for name in arguments.sets:
        folder, data = arguments.data / name, read_training(arguments.data / name)
        train = write_rows(arguments.out / f"{name}.csv", zip(data.texts, data.labels, strict=True))
        report, usage = searched(arguments.out / name, train, "--test", folder / "test.csv", "--preset", "paper")
        oracle = report["paper"]["oracle"]
        print(
            f"{name}: winner {report['test']['accuracy']:.2%}, from {report['data']['trained_rows']:,} rows; "
            f"oracle {oracle['accuracy']:.2%}, from {oracle['trained_rows']:,}; "
            f"the paper {PUBLISHED[name]}%, from {len(data):,}; {usage.wall_seconds:.0f} s"
        )


def main() -> None:
    parts = {part.__name__: part for part in (factors, snips, smp, preset)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("part", choices=parts)
    parser.add_argument("--data", type=Path, default=Path("../shared/data"))
    parser.add_argument("--out", type=Path, default=Path("runs/papers"))
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--rows", type=int, default=30, help="training rows an intent")
    parser.add_argument("--vectors", help="a word2vec or GloVe text file")
    parser.add_argument("--sets", nargs="+", default=list(PUBLISHED), choices=list(PUBLISHED))
    arguments = parser.parse_args()
    arguments.out.mkdir(parents=True, exist_ok=True)
    torch.set_num_threads(1)
    parts[arguments.part](arguments)


if __name__ == "__main__":
    main()
