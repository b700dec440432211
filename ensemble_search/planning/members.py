"""Every member that a search can train: the catalog as the config changes it, and those that the config adds."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from ensemble_search.data.messages import some
from ensemble_search.errors import UserError, did_you_mean
from ensemble_search.planning.config import Config
from ensemble_search.planning.presets import EXTRA
from ensemble_search.planning.spaces import SearchSpace, SettingsError, by_path, space_of
from trainables.catalog import CATALOG, TAGGERS, AnyRecipe, plugin_recipes
from trainables.encoders.hub import DEFAULT_ENCODERS
from trainables.finetuned.recipe import FinetunedRecipe
from trainables.frozen.recipe import FrozenRecipe
from trainables.member import Size
from trainables.objective import Objective
from trainables.plugins import installed
from trainables.plugins.installed import PluginError
from trainables.plugins.recipe import PluginRecipe
from trainables.text import Language

# It names a folder of the model, on any system, and `--members` reads it in lower case.
_NAME = re.compile(r"(?!(con|prn|aux|nul|com\d|lpt\d)\Z)[a-z0-9][a-z0-9_-]{0,49}")


class ConfiguredMember(NamedTuple):
    space: SearchSpace
    like: str
    """The built-in member whose place in a preset it has, or shares."""

    @property
    def recipe(self) -> AnyRecipe:
        return self.space.start


def configured_members(
    size: Size, config: Config, language: Language, named: Sequence[str], objective: Objective
) -> dict[str, ConfiguredMember]:
    """Apply the config to the catalog and to the plug-ins that are mentioned. All mistakes are reported together."""
    recipes, found = _built_in(size, config, language, objective), {}
    new = [name for name, table in config.member.items() if "from" in table]
    mentioned = [*named, *config.family, *config.member, *(str(config.member[name]["from"]) for name in new)]
    taken = {*recipes, *new, *map(family_of, recipes.values())}
    try:
        recipes |= plugin_recipes(name for name in dict.fromkeys(mentioned) if name not in taken)
    except PluginError as error:
        raise UserError(str(error)) from error
    families = sorted(set(map(family_of, recipes.values())))
    problems = [_no_such_name("family", name, families) for name in config.family if name not in families]
    wrong_settings = defaultdict[str, dict[str, None]](dict)
    for name in dict.fromkeys([*recipes, *config.member]):
        try:
            chain = _chain(name, config, recipes)
            recipe = recipes[chain[0]]
            changes = by_path(config.family.get(family_of(recipe), {}))
            for link in chain:
                changes |= by_path({key: each for key, each in config.member.get(link, {}).items() if key != "from"})
            if isinstance(recipe, FinetunedRecipe) and "schedule.epochs" in changes:
                changes.setdefault("rows_read", None)  # or the built-in bound would cut the user's epochs
            like = chain[0]
            if isinstance(recipe, PluginRecipe):
                like = "cnn" if recipe.is_network else "tfidf"
            found[name] = ConfiguredMember(space_of(recipe, changes), like)
        except SettingsError as error:
            for problem in error.args:
                wrong_settings[problem][name] = None
        except UserError as error:
            problems.append(str(error))
    problems += filter(
        None, (_name_problem(name, found, config.seeds) for name in config.member if name not in recipes)
    )
    lines = [f"In the --config file, {problem}" for problem in dict.fromkeys(problems)]
    lines += [f"In the --config file's settings for {some(list(v), str)}, {k}" for k, v in wrong_settings.items()]
    if lines:
        raise UserError("\n".join(lines))
    return found


def family_of(recipe: AnyRecipe) -> str:
    """Give the name that a config has for the recipe's family."""
    return recipe.plugin.name if isinstance(recipe, PluginRecipe) else recipe.family


def _built_in(size: Size, config: Config, language: Language, objective: Objective) -> dict[str, AnyRecipe]:
    """Build the whole catalog at this size, and a kernel head for each extra encoder."""
    encoders = replace(DEFAULT_ENCODERS[language], **config.encoders.model_dump(exclude_none=True))
    recipes: dict[str, AnyRecipe] = {name: build(size, encoders) for name, build in CATALOG.items()}
    recipes |= {name: build(size, encoders) for name, build in TAGGERS.items()}
    for number, encoder in enumerate(encoders.extra, start=1):
        recipes[EXTRA.format(number)] = FrozenRecipe(encoder=encoder, head="kernel")
    return {name: each.suited(objective) for name, each in recipes.items()}


def _chain(name: str, config: Config, recipes: Mapping[str, AnyRecipe]) -> list[str]:
    """Follow `from` back to a built-in member, and list the names from there to this one."""
    if name in recipes and "from" in config.member.get(name, {}):
        raise UserError(f"[member.{name}] is built in, so it takes no `from`. Give the new member a name of its own.")
    chain, known = [name], list(dict.fromkeys([*recipes, *config.member]))
    while (name := chain[0]) not in recipes:
        if (base := config.member[name].get("from")) is None:
            raise UserError(
                f'{_no_such_name("member", name, list(recipes))} A new member needs `from`, as in from = "cnn".'
            )
        if base not in known:
            raise UserError(f"[member.{name}] has from = {base!r}, which is no member.{_hint(str(base), known)}")
        if base in chain:
            circle = ", ".join(sorted(chain[: chain.index(base) + 1]))
            raise UserError(f"`from` goes in a circle through {circle}. Let one of them come from a built-in member.")
        chain.insert(0, base)
    return chain


def _name_problem(name: str, members: Mapping[str, ConfiguredMember], seeds: int) -> str | None:
    if not _NAME.fullmatch(name):
        return (
            f"{name!r} cannot name a member's folder. Use up to 50 lower-case letters, digits, - and _, starting with "
            "a letter or digit, and no name that Windows reserves, such as con."
        )
    for other, each in members.items():
        numbers = range(1, seeds + 1) if each.recipe.gains_from_seeds else ()
        if name in (f"{other}-tuned", *(f"{other}{tuned}-{number}" for tuned in ("", "-tuned") for number in numbers)):
            return f"[member.{name}] has a name that the search gives to a training of {other}. Choose another."
    return None


def _no_such_name(table: str, name: str, known: list[str]) -> str:
    return f"[{table}.{name}] names no {table}.{_hint(name, known)}"


def _hint(name: str, known: list[str]) -> str:
    known = list(dict.fromkeys([*known, *installed.names()]))
    return did_you_mean(name, known) or f" The names are: {', '.join(known)}."
