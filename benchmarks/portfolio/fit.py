"""Fit the portfolio from what `collect` has stored, and judge such a fit on each set that is left out of it."""

import argparse
import json
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from statistics import mean
from typing import get_args

import numpy as np

from ensemble_search.planning import portfolio
from ensemble_search.planning.config import Config
from ensemble_search.planning.members import configured_members
from ensemble_search.planning.presets import PRESETS
from ensemble_search.run.records import MemberInfo
from ensemble_search.selection.intents.pool import Pool
from ensemble_search.selection.intents.weights import BrierScores, MeanFitter
from trainables.catalog import AnyRecipe
from trainables.objective import ONE_INTENT
from trainables.text import Language

FIRST = PRESETS["best"].rounds[0].names
"""Every search begins with these."""
OTHER_LANGUAGE, NEXT_SIZE = 0.25, 0.25
"""What a draw counts for if it is in another language, and for each step between its size and the wanted one."""
SECONDS_TO_START = 10
"""What it costs to fetch and load a member's encoder or libraries, and to start its workers."""
LEAST_GAIN, MOST_GAIN = 0.0001, 0.2
"""No draw counts for more than the latter, so that one unusual set cannot rule a mean."""
DOUBT = 0.5
"""So much of a draw with no gain joins each mean, which holds back a member that few like draws have measured."""
BUDGETS = (0.05, 0.15, 0.5)
"""In CPU seconds for each training row."""


@dataclass(frozen=True)
class Draw:
    folder: Path

    @property
    def data(self) -> str:
        """The name of its set, without the language or the entities, which leave the texts' meaning as it is."""
        return self.folder.name.split("-")[0].split("_")[0].removesuffix("64")

    @property
    def size(self) -> str:
        return portfolio.size_of(int(self.folder.name.split("-")[1]))

    @cached_property
    def language(self) -> Language:
        return np.load(self.folder / "draw.npz")["language"].item()

    @cached_property
    def rows(self) -> int:
        return int(np.load(self.folder / "draw.npz")["rows"])

    @cached_property
    def stored(self) -> dict[str, dict[str, np.ndarray]]:
        return {path.name.split(".")[0]: dict(np.load(path)) for path in sorted(self.folder.glob("*.member.npz"))}

    @cached_property
    def recipes(self) -> dict[str, AnyRecipe]:
        known = configured_members("compact", Config(), self.language, (), ONE_INTENT)
        return {
            name: known[name.removesuffix("-tuned")].recipe
            for name in sorted(self.stored, key=lambda name: name not in FIRST)
        }

    @cached_property
    def pool(self) -> Pool:
        entries = [
            MemberInfo(name=name, architecture=name, cost=1, cheap=recipe.cheap, encoder=recipe.shared_encoder)
            for name, recipe in self.recipes.items()
        ]
        gold = np.load(self.folder / "draw.npz")["gold"]
        return Pool.of(
            entries, {name: each["logits"] for name, each in self.stored.items()}, gold, np.arange(len(gold))
        )

    @cached_property
    def scores(self) -> BrierScores:
        return BrierScores(self.pool)

    def gain(self, name: str, before: Collection[str]) -> float:
        """Measure what a member adds to those before it, as the first of its group."""
        recipe = self.recipes[name]
        others = [each for each in (*FIRST, *before) if each in self.stored]
        if recipe.gains_from_seeds:
            others = [each for each in others if self.recipes[each].group != recipe.group]
        return self.scores.gain([name], others)

    def seconds(self, name: str, before: Collection[str]) -> float:
        """Count a member's CPU seconds in a search: two folds and a refit, and its encoder's pass if it is new."""
        encoders = {self.recipes[each].shared_encoder for each in (*FIRST, *before) if each in self.stored}
        is_new = self.recipes[name].shared_encoder not in encoders
        embedding = float(self.stored[name]["embedding"]) if is_new else 0
        return SECONDS_TO_START + 3 * float(self.stored[name]["seconds"]) + embedding


def fitted(draws: Sequence[Draw], language: Language, size: str) -> dict[str, float]:
    """Pick, again and again, the member of most gain for its seconds. Draws count by how like this data they are."""
    sizes = list(portfolio.SIZES)
    gains: dict[str, float] = {}

    def average(name: str) -> tuple[float, float]:
        """Give the member's gain, and its seconds for a row."""
        found = [each for each in draws if name in each.stored]
        steps = np.array([abs(sizes.index(each.size) - sizes.index(size)) for each in found])
        weights = NEXT_SIZE**steps * [1 if each.language == language else OTHER_LANGUAGE for each in found]
        figures = [(min(MOST_GAIN, each.gain(name, gains)), each.seconds(name, gains) / each.rows) for each in found]
        gain, seconds = np.average(figures, axis=0, weights=weights)
        return max(LEAST_GAIN, gain * weights.sum() / (weights.sum() + DOUBT)), seconds

    known = configured_members("compact", Config(), language, (), ONE_INTENT)
    left = sorted({name for each in draws for name in each.stored if name.removesuffix("-tuned") in known} - set(FIRST))
    while left:
        # Tuning follows all else in a search.
        figures = {name: average(name) for name in [each for each in left if not each.endswith("-tuned")] or left}
        best = max(figures, key=lambda name: figures[name][0] / figures[name][1])
        gains[best] = figures[best][0]
        left.remove(best)
    return {name: round(gain + gains.get(portfolio.INTENT_TWINS.get(name, ""), 0), 4) for name, gain in gains.items()}


def within(draw: Draw, order: Sequence[str], budget: float) -> tuple[float, float]:
    """Train in this order whatever fits the budget. Give the points of accuracy gained, and the gain in loss."""
    taken, left = list[str](), budget * draw.rows
    for name in (each for each in order if each in draw.stored):
        if (seconds := draw.seconds(name, taken)) <= left:
            taken.append(name)
            left -= seconds
    first, fitter = [name for name in FIRST if name in draw.stored], MeanFitter(draw.pool)
    before, after = (draw.pool.is_right(fitter.cross_fitted(each).guesses).mean() for each in (first, first + taken))
    return 100 * (after - before), 100 * draw.scores.gain(taken, first)


def judge(draws: Sequence[Draw]) -> None:
    """Compare orders on the draws that have all the members for intents."""
    results: dict[str, list[list[tuple[float, float]]]] = {}
    for draw in (each for each in draws if "cnn" in each.stored):
        names = [name for name in draw.stored if name not in FIRST]
        orders = {
            "Fitted on the other sets": fitted([d for d in draws if d.data != draw.data], draw.language, draw.size),
            "Fitted on the judged rows themselves": fitted([draw], draw.language, draw.size),
            "Heads, then the cheapest first": sorted(
                names, key=lambda name: (not draw.recipes[name].cheap, "tuned" in name, draw.seconds(name, ()))
            ),
        }
        for title, order in orders.items():
            results.setdefault(title, []).append([within(draw, list(order), budget) for budget in BUDGETS])
    print(f"| Points of accuracy (% of loss) gained, with CPU seconds a row of | {' | '.join(map(str, BUDGETS))} |")
    for title, rows in results.items():
        cells = ("{:.2f} ({:.1f})".format(*map(mean, zip(*cell, strict=True))) for cell in zip(*rows, strict=True))
        print(f"| {title} | {' | '.join(cells)} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--collected", type=Path, default=Path("runs/portfolio"))
    parser.add_argument("--judge", action="store_true", help="only judge, and write nothing")
    arguments = parser.parse_args()
    draws = [Draw(path.parent) for path in sorted(arguments.collected.glob("*/draw.npz"))]
    if arguments.judge:
        judge(draws)
        return
    gains = {code: {size: fitted(draws, code, size) for size in portfolio.SIZES} for code in get_args(Language)}
    Path(portfolio.__file__).with_name(portfolio.FILE).write_text(json.dumps(gains, indent=1) + "\n", encoding="utf-8")


if __name__ == "__main__":
    main()
