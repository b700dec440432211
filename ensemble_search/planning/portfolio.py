"""What each built-in member has been measured to add to an ensemble, by the data's language and size.

A *gain* is the share of the ensemble's Brier score that goes when a member joins those before it, if it is the first
of its group. `python -m benchmarks.portfolio.fit` writes them to portfolio.json, the most gain for a second first.
"""

import json
import math
from collections.abc import Mapping, Sequence
from importlib.resources import files

from ensemble_search.data.splits import Rows
from ensemble_search.planning.config import Config
from ensemble_search.planning.rounds import Round
from trainables.catalog import AnyRecipe
from trainables.text import Language

FILE = "portfolio.json"
SIZES = {"few": 0, "some": 20, "many": 75}
"""The least rows an intent of each size of data."""
INTENT_TWINS = {"small-joint": "small-finetuned", "large-joint": "large-finetuned", "large-quick-joint": "large-quick"}
"""A joint model's gain is what it adds to the taggers, and what its twin adds to the intents."""


def size_of(rows_per_intent: float) -> str:
    return max((name for name, least in SIZES.items() if rows_per_intent >= least), key=SIZES.__getitem__)


def gains_for(
    rows: Rows, language: Language, rounds: Sequence[Round], config: Config, has_factors: bool
) -> dict[str, float]:
    """Read the gains that suit the data. A member that the user has changed is not the one that was measured."""

    def is_changed(name: str, recipe: AnyRecipe) -> bool:
        has_table = name in config.member or recipe.family in config.family
        has_encoder = (
            config.encoders.extra if name.startswith("extra") else name == "ciba-bert" and config.encoders.bert
        )
        return bool(has_table or has_encoder or (name == "ciba" and has_factors))

    size = size_of(len(rows.outside_of(())) / len(rows.intents))
    gains: dict[str, float] = json.loads((files(__package__) / FILE).read_bytes())[language][size]
    changed = {name for each in rounds for name, recipe in each.recipes.items() if is_changed(name, recipe)}
    return {name: gain for name, gain in gains.items() if name not in changed}


def in_order(rounds: Sequence[Round], gains: Mapping[str, float]) -> list[Round]:
    """Put each optional round at the portfolio's place for its member of most gain.

    One with a member that is not measured comes first, and those that tune stay last.
    """
    places = {name: place for place, name in enumerate(gains)}

    def place(this: Round) -> int:
        if not this.optional:
            return -1
        if this.only_tunes:
            return len(places)
        return places.get(max(this.recipes, key=lambda name: gains.get(name, math.inf), default=""), 0)

    return sorted(rounds, key=place)
