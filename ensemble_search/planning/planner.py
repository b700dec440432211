"""From the data and the settings to a plan. Every mistake in them is found here, before Ray starts."""

from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

from ensemble_search.data import checks
from ensemble_search.data.dataset import Dataset
from ensemble_search.data.factor_draft import draft_factors
from ensemble_search.data.factor_files import factor_warnings, read_factors
from ensemble_search.data.labels import NO_INTENT_LABEL
from ensemble_search.data.languages import Languages, language_codes
from ensemble_search.data.splits import Rows, known_rows
from ensemble_search.errors import UserError, did_you_mean
from ensemble_search.planning import described, portfolio
from ensemble_search.planning.config import Config, read_config
from ensemble_search.planning.excerpts import with_excerpts
from ensemble_search.planning.inputs import Data
from ensemble_search.planning.languages import across_languages, without_monolingual
from ensemble_search.planning.plan import Plan
from ensemble_search.planning.presets import PRESETS, Preset
from ensemble_search.planning.rounds import Round, plan_rounds, unused_settings
from ensemble_search.planning.settings import Settings
from ensemble_search.planning.values import describe_values, plan_values
from ensemble_search.run.jobs import EntityData, TrainingData
from trainables.factors import FactorTable
from trainables.objective import Objective
from trainables.spans import without_overlaps
from trainables.tags import TagSet


def with_defaults(settings: Settings, config: Config | None = None) -> tuple[Settings, Config]:
    """Fill in the preset and its time limit, and read the config that the settings name, unless it is given."""
    name = settings.preset or ("compact" if settings.data is None else "fast")
    if name not in PRESETS:
        raise UserError(f"--preset is {name!r}, but must be one of {', '.join(PRESETS)}.{did_you_mean(name, PRESETS)}")
    config = config or (Config() if settings.config is None else read_config(Path(settings.config)))
    if settings.trials is not None:
        config = config.model_copy(update={"trials": settings.trials})
    return replace(settings, preset=name, time_limit=settings.time_limit or PRESETS[name].time_limit), config


def plan_search(data: Data, settings: Settings, config: Config) -> Plan:
    """Split the rows, and decide what to train on them. `settings` and `config` come from `with_defaults`."""
    checks.require_trainable(data.splits)
    splits = described.with_description_rows(data.splits)
    settings = replace(settings, oos_label=settings.oos_label or splits.oos_label)
    known = known_rows(splits)
    warnings = [
        *checks.check(data.splits, settings.oos_label).warnings,
        *_check_oos_label(settings, known, data.given.is_recalled),
    ]

    preset = PRESETS[str(settings.preset)]
    is_day_one, leans = described.is_day_one(known, settings.oos_label), described.leans_on_descriptions(known)
    if is_day_one:
        rows = Rows.unsplit(known, len(known), settings.oos_label)
    elif preset.in_folds:
        rows = Rows.in_folds(known, settings.oos_label, config.folds, settings.seed)
    else:
        rows = Rows.held_out(known, len(splits.train), settings.oos_label, config.select_share, settings.seed)
    languages = Languages.of(language_codes(settings.language), known, data.unlabelled.texts)
    language = config.language or languages.group
    unmarked = (*data.added.unmarked, *range(len(data.splits.train), len(splits.train)))
    entities = None if settings.no_entities or is_day_one else _entity_data(known, unmarked)
    has_spans = entities is not None and any(entities.spans)
    if len(rows.intents) == 1 and not splits.train.has_rows_without_intent:
        preset = _preset_for_one_intent(preset, settings, rows.intents[0], entities)

    members_config = across_languages(config, languages)
    rounds = plan_rounds(preset, settings.members, members_config, language, has_spans, rows.objective)
    notes = list(data.added.notes)
    if taught := known.picks.count("llm"):
        notes.append(
            f"An LLM labelled {taught:,} of the rows. They count for less than a person's, and in no accuracy."
        )
    if is_day_one:
        only_nearest = not described.has_examples(known, len(data.unlabelled.texts))
        rounds = [described.small_heads(members_config, language, only_nearest=only_nearest)]
        if settings.members or settings.preset != "fast" or settings.mlflow or known.entity_types:
            notes.append("Until more rows are labelled, nothing is chosen, tuned or tracked, and no entity is learned.")
    elif leans and not settings.members:
        rounds[0] = described.with_nearest(rounds[0])
    rounds = without_monolingual(rounds, languages, are_named=bool(settings.members), notes=notes)
    rounds = _without_unsuited(rounds, rows.objective, notes)
    if has_spans and data.added.unmarked:
        notes.append("Added rows from a file that marks no entities teach intents only, and are kept from the taggers.")
    factors = _factors(settings, rounds, known, rows.intents, warnings)
    if not factors:
        rounds = _without_ciba(rounds, rows.intents, notes)
    gains = portfolio.gains_for(rows, language, rounds, config, bool(settings.factors)) if preset.has_portfolio else {}
    values = plan_values(known, settings, languages.codes)
    notes += [*unused_settings(rounds, config), *describe_values(values)]
    if settings.unlabelled is not None and not (settings.teacher or taught):
        _require_learner_from_logs(rounds)
    rows, pooling = with_excerpts(rows, data.unlabelled.texts)
    logs = tuple(rows.read(data.unlabelled.texts))

    return Plan(
        settings=settings,
        config=config,
        known=known,
        data=TrainingData(rows, language, factors, entities, logs, leans, described.without_rows(known, rows.intents)),
        whole_logs=data.unlabelled.texts,
        pooling=pooling,
        languages=languages,
        values=values,
        rounds=portfolio.in_order(rounds, gains),
        gains=gains,
        test_rows=len(splits.test or ()),
        warnings=[*warnings, *data.unlabelled.warnings],
        notes=[*notes, *data.unlabelled.notes],
    )


def _check_oos_label(settings: Settings, known: Dataset, is_retraining: bool) -> list[str]:
    """Refuse a label that no row has. With `--reject-rate`, or once its rows are forgotten, it gets only a warning."""
    label = settings.oos_label
    if label is None or label in known.intents:
        return []
    problem = f"No training or validation row has the --oos-label {label!r}.{did_you_mean(label, known.intents)}"
    if settings.reject_rate is None and not is_retraining:
        raise UserError(f"{problem} To reject without out-of-scope examples, give --reject-rate.")
    return [problem]


def _entity_data(known: Dataset, unmarked: tuple[int, ...]) -> EntityData | None:
    if not known.entity_types:
        return None
    spans = [without_overlaps(each) for each in known.entities or [()] * len(known)]
    return EntityData(spans, known.lists, TagSet.of(spans, [each.entity for each in known.lists]), unmarked)


def _preset_for_one_intent(preset: Preset, settings: Settings, intent: str, entities: EntityData | None) -> Preset:
    """Cut the preset down to its taggers and tfidf, unless members are needed. Refuse data with no entities."""
    if entities is None and intent == NO_INTENT_LABEL:
        raise UserError("The data has no intents, so --no-entities leaves nothing to learn.")
    if entities is None:
        raise UserError(f"The data has only one intent, {intent!r}, so --no-entities leaves nothing to learn.")
    needs_members = settings.oos_label or settings.reject_rate or settings.members
    return preset if needs_members else preset.for_one_intent()


def _factors(
    settings: Settings, rounds: list[Round], known: Dataset, intents: tuple[str, ...], warnings: list[str]
) -> FactorTable | None:
    """Read the user's factor table, or draft one if a member needs it."""
    table = None
    if settings.factors:
        others = set(known.intents) - set(intents)
        table = read_factors(Path(settings.factors), intents, settings.encoding, others, warnings.append)
    elif any(recipe.uses_factors for each in rounds for recipe in each.recipes.values()):
        table = draft_factors(intents)
    if table:
        warnings += factor_warnings(table)
    return table


def _require_learner_from_logs(rounds: list[Round]) -> None:
    recipes = [recipe for each in rounds for recipe in each.recipes.values()]
    if not any(recipe.reads_unlabelled or recipe.learns_from_guesses for recipe in recipes):
        raise UserError(
            "--unlabelled teaches only tfidf and the logistic and kernel members, and l-mixed, and this search trains "
            "none of them. Use --preset fast or best, or name one in --members."
        )


def _without_unsuited(rounds: list[Round], objective: Objective, notes: list[str]) -> list[Round]:
    """Leave out the members that cannot learn several intents a row, if the rows have that."""
    unsuited = {name: None for each in rounds for name, recipe in each.recipes.items() if not recipe.takes(objective)}
    if not unsuited:
        return rounds
    kept = _without_members(rounds, unsuited)
    reason = f"{', '.join(unsuited)} cannot learn several intents a row"
    if not any(recipe.classifies for each in kept for recipe in each.recipes.values()):
        raise UserError(f"{reason}. Name others in --members, or leave out --multi-label.")
    notes.append(f"Skipped: {reason}.")
    return kept


def _without_ciba(rounds: list[Round], intents: tuple[str, ...], notes: list[str]) -> list[Round]:
    """Leave out the members that need a factor table, as there is none. One that the user named is an error."""
    optional = {name: each.optional for each in rounds for name, recipe in each.recipes.items() if recipe.uses_factors}
    if not optional:
        return rounds
    reason = (
        f"a factor table, and none can be drafted from intent names such as {intents[0]!r}. "
        "Give one with --factors; docs/how-to/factors.md shows how."
    )
    if not all(optional.values()):
        raise UserError(f"The member {next(iter(optional))} needs {reason}")
    notes.append(f"Skipped {', '.join(optional)}: CIBA needs {reason}")
    return _without_members(rounds, optional)


def _without_members(rounds: list[Round], names: Collection[str]) -> list[Round]:
    return [each.only([name for name in each.recipes if name not in names]) for each in rounds]
