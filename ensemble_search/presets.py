"""What each preset trains, and in which order."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from ensemble_search.errors import UserError, did_you_mean
from ensemble_search.settings import Settings, validated
from trainables.catalog import CATALOG, AnyRecipe
from trainables.ciba.recipe import Size
from trainables.frozen import FrozenRecipe
from trainables.hub import DEFAULT_ENCODERS
from trainables.scratch.recipe import ARCHITECTURES
from trainables.text import Language

BEST_TIME_LIMIT = 3600.0
"""`best` could go on for days on a laptop, so it has a limit unless it is given another."""

_FAST = ("tfidf", "small-logistic", "small-kernel")
_LARGE = ("large-kernel", "large-logistic")
# Those that have added most to a pool come first.
_PROMISING = ("charbigru", "small-finetuned", "acharbicnn", "charbilstm", "large-finetuned", "ciba")
_CHEAP_TRIALS = 10
_COSTLY_TRIALS = 12


@dataclass(frozen=True)
class Round:
    """Architectures that are tuned, if `trials` is above 0, and then trained together."""

    recipes: Mapping[str, AnyRecipe]
    seeds: int = 1
    trials: int = 0
    optional: bool = False
    """Whether the preset, not the user, asked for it, so that it is skipped with a note where it cannot run."""


def plan_rounds(settings: Settings, language: Language) -> list[Round]:
    config = settings.config
    recipes = _recipes(settings, language)

    def among(names: Sequence[str]) -> dict[str, AnyRecipe]:
        return {name: recipes[name] for name in names}

    for name in settings.members or ():
        if name not in CATALOG:
            hint = did_you_mean(name, CATALOG)
            raise UserError(f"--members names {name!r}, which is no member.{hint} The members: {', '.join(CATALOG)}.")
    if settings.preset != "best":
        names = settings.members or (_FAST if settings.preset == "fast" else tuple(ARCHITECTURES))
        return [Round(among([name for name in CATALOG if name in names]), config.seeds, config.trials or 0)]

    extras = [[name] for name in recipes if name not in CATALOG]
    costly = [*_PROMISING, *(name for name in CATALOG if not recipes[name].cheap and name not in _PROMISING)]
    cheap_trials, costly_trials = (_CHEAP_TRIALS, _COSTLY_TRIALS) if config.trials is None else [config.trials] * 2
    rounds = [
        Round(among(_FAST)),
        *(Round(among(names), optional=True) for names in [_LARGE, *extras]),
        *([Round(among([*_FAST, *_LARGE]), trials=cheap_trials, optional=True)] if cheap_trials else []),
        Round(among(_PROMISING), optional=True),
        Round(among(costly), config.seeds, optional=True),
        *([Round(among(costly), config.seeds, costly_trials, optional=True)] if costly_trials else []),
    ]
    if settings.members:
        named = [(each, [name for name in each.recipes if name in settings.members]) for each in rounds]
        return [replace(each, recipes=among(names), optional=False) for each, names in named if names]
    return rounds


def _recipes(settings: Settings, language: Language) -> dict[str, AnyRecipe]:
    """The whole catalog at the preset's size, and a kernel head for each extra encoder, as the config changes them."""
    config = settings.config
    size: Size = "paper" if settings.preset == "paper" else "compact"
    encoders = replace(DEFAULT_ENCODERS[language], **config.encoders.model_dump(exclude_none=True))
    recipes = {name: build(size, encoders) for name, build in CATALOG.items()}
    for number, encoder in enumerate(encoders.extra, start=1):
        recipes[f"extra{number}-kernel"] = FrozenRecipe(encoder=encoder, head="kernel")

    families = sorted({str(recipe.family) for recipe in recipes.values()})
    for table, names, known in ("family", config.family, families), ("member", config.member, list(recipes)):
        for name in set(names) - set(known):
            hint = did_you_mean(name, known) or f" The names are: {', '.join(known)}."
            raise UserError(f"In the --config file, [{table}.{name}] names no {table}.{hint}")

    for name, recipe in recipes.items():
        changes = _merged(config.family.get(recipe.family, {}), config.member.get(name, {}))
        if changes:
            fields = _merged(recipe.model_dump(), changes)
            recipes[name] = validated(type(recipe), fields, f"In the --config file's settings for {name}")
    return recipes


def _merged(base: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
    both = [key for key in changes if isinstance(changes[key], dict) and isinstance(base.get(key), dict)]
    return {**base, **changes, **{key: _merged(base[key], changes[key]) for key in both}}
