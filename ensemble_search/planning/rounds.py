"""From a preset, `--members` and the config to the recipes of each round of training."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

from ensemble_search.errors import UserError, did_you_mean
from ensemble_search.planning.config import Config
from ensemble_search.planning.members import ConfiguredMember, configured_members, family_of
from ensemble_search.planning.presets import EXTRA, Preset, PresetRound
from ensemble_search.planning.spaces import SearchSpace, by_path, is_space
from trainables.catalog import CATALOG, TAGGERS, AnyRecipe
from trainables.objective import ONE_INTENT, Objective
from trainables.plugins import installed
from trainables.text import Language

_TRIALS_FOR_OWN_SPACE = 12

_Known = Mapping[str, ConfiguredMember]


@dataclass(frozen=True)
class Round:
    """Architectures that are tuned, if they have a space, and then trained together."""

    recipes: Mapping[str, AnyRecipe]
    seeds: int
    optional: bool
    spaces: Mapping[str, SearchSpace]
    trials: Mapping[str, int]
    """For each of the spaces."""
    only_tunes: bool = False
    """Whether an earlier round has trained the same architectures as they are."""

    def variants(self, name: str) -> list[AnyRecipe]:
        """List its recipe, and enough others of the user's space to name every encoder and file that trials need."""
        space = self.spaces.get(name)
        return space.extremes if space and space.own else [self.recipes[name]]

    def only(self, names: Collection[str]) -> Self:
        return replace(self, recipes={name: recipe for name, recipe in self.recipes.items() if name in names})


def plan_rounds(
    preset: Preset,
    members: Sequence[str] | None,
    config: Config,
    language: Language,
    tags: bool = False,
    objective: Objective = ONE_INTENT,
) -> list[Round]:
    """Fit the preset's rounds to `--members` and the config. Taggers are trained only with `tags`."""
    named = members or ()
    known = configured_members(preset.size, config, language, named, objective)
    extras = [name for name, each in known.items() if each.like == name and name not in (*CATALOG, *TAGGERS)]
    _check_names(named, {name: each.recipe for name, each in known.items() if name not in extras}, tags)
    # The user's own members: the plug-ins that are named, and the config's tables with `from`.
    own = [
        name
        for name, each in known.items()
        if each.like != name and (name in named or "from" in config.member.get(name, {}))
    ]

    outlines = _with_named(preset.rounds, named, own, known)
    outlines = _with_extra_encoders(outlines, extras)
    outlines = _with_own(outlines, own, known, config)

    wanted = _wanted(known, named, tags)
    rounds = []
    for outline in outlines:
        chosen = {name: known[name] for name in outline.names if name in wanted}
        only_tunes = bool(outline.trials)
        if chosen and not (only_tunes and config.trials == 0):
            rounds.append(_round(outline, chosen, config, optional=outline.optional and not named))
    return rounds


def _with_named(
    outlines: Sequence[PresetRound], named: Sequence[str], own: list[str], known: _Known
) -> list[PresetRound]:
    """Put in the first round the built-in members of `--members` that the preset lacks."""
    first, *later = outlines
    if not later and any(known[name].recipe.classifies for name in named):
        first = replace(first, members=tuple(CATALOG))
    listed = {name for each in (first, *later) for name in each.names}
    unlisted = [name for name in known if name in named and name not in (*listed, *own)]
    return [replace(first, members=(*unlisted, *first.members)), *later]


def _with_extra_encoders(outlines: Sequence[PresetRound], extras: list[str]) -> list[PresetRound]:
    """Replace the round that stands for the extra encoders by one round for each."""
    expanded = []
    for outline in outlines:
        expanded += [replace(outline, members=(name,)) for name in extras] if EXTRA in outline.members else [outline]
    return expanded


def _with_own(outlines: Sequence[PresetRound], own: list[str], known: _Known, config: Config) -> list[PresetRound]:
    """Put each of the user's own members beside the built-in one that it is like."""
    if len(outlines) == 1:
        return [replace(outlines[0], members=(*outlines[0].members, *own))]
    listed = {name for each in outlines for name in each.names}
    first, *later = (
        replace(each, members=(*each.members, *(name for name in own if known[name].like in each.names)))
        for each in outlines
    )
    # What the user made, or gave a space, also gets an early round, before the time can run out.
    with_own_space = [name for name in config.member if known[name].space.own and name in listed]
    early = PresetRound(tuple(name for name in (*own, *with_own_space) if name not in first.names))
    return [first, early, *later]


def _wanted(known: _Known, named: Sequence[str], tags: bool) -> set[str]:
    """Name all that may be trained. If `--members` has no member or no tagger, the preset gives those that need no
    further download."""
    usable = {name: each.recipe for name, each in known.items() if tags or not each.recipe.tags}
    if not named:
        return set(usable)
    chosen = [known[name].recipe for name in named]
    downloads = {None, *(recipe.pretrained for recipe in chosen)}
    lacks_tagger = not any(recipe.tags for recipe in chosen)
    lacks_member = not any(recipe.classifies for recipe in chosen)
    stand_ins = {
        name
        for name, recipe in usable.items()
        if recipe.pretrained in downloads and (lacks_tagger if recipe.tags else lacks_member)
    }
    return {*named, *stand_ins}


def _round(outline: PresetRound, members: _Known, config: Config, *, optional: bool) -> Round:
    trials = {name: count for name, each in members.items() if (count := _trials(each.space, outline, config))}
    return Round(
        recipes={name: each.recipe for name, each in members.items()},
        seeds=config.seeds if outline.every_seed else 1,
        optional=optional,
        spaces={name: members[name].space for name in trials},
        trials=trials,
        only_tunes=bool(outline.trials),
    )


def _trials(space: SearchSpace, outline: PresetRound, config: Config) -> int:
    """Count a space's trials. The user's is searched in any round, and a built-in one where the preset allows."""
    if space.own:
        usual = _TRIALS_FOR_OWN_SPACE
    elif outline.trials is None or not space.settings or space.start.tags:
        return 0
    else:
        usual = outline.trials
    return usual if config.trials is None else config.trials


def unused_settings(rounds: Sequence[Round], config: Config) -> list[str]:
    """Write notes on what the config asks for, and the rounds will not do."""
    trained = {name: recipe for each in rounds for name, recipe in each.recipes.items()}
    spaced = {
        f"[{kind}.{name}]"
        for kind, tables in (("member", config.member), ("family", config.family))
        for name, table in tables.items()
        if any(map(is_space, by_path(table).values()))
    }
    used = {f"[member.{name}]" for name in (*trained, *(table.get("from") for table in config.member.values()))}
    used |= {f"[family.{family_of(recipe)}]" for recipe in trained.values()}
    new = {f"[member.{name}]" for name, table in config.member.items() if "from" in table}
    notes = []
    if idle := sorted((spaced | new) - used):
        notes.append(
            f"Not used, as this search trains no such member: {', '.join(idle)}. "
            "Name one in --members; a tagger also needs entities in the data."
        )
    if config.trials == 0 and spaced & used:
        notes.append("With 0 trials, the config's ranges and choices are not searched: each gets one of its values.")
    tuned = {name for each in rounds for name in each.spaces}
    if config.trials and (fixed := [name for name, each in trained.items() if name not in tuned and not each.tags]):
        notes.append(f"Not tuned: {', '.join(fixed)}. To tune one, give a range or a choice to a setting in --config.")
    return notes


def _check_names(members: Sequence[str], recipes: Mapping[str, AnyRecipe], tags: bool) -> None:
    """Refuse a name in `--members` that is unknown, or is a tagger's where there are no entities to learn."""
    taggers = [name for name, recipe in recipes.items() if recipe.tags]
    for name in members:
        if name in taggers and not tags:
            raise UserError(
                f"--members names the tagger {name}, but there are no entities to learn: the data marks none, or "
                "--no-entities is given. Leave the tagger out."
            )
        if name not in recipes:
            others = [each for each in dict.fromkeys([*recipes, *installed.names()]) if each not in taggers]
            raise UserError(
                f"--members names {name!r}, which is no member.{did_you_mean(name, [*others, *taggers])} "
                f"The members: {', '.join(others)}. The taggers: {', '.join(taggers)}."
            )
