"""Reading and checking all that the user gave, so that every mistake is found before Ray starts."""

from dataclasses import dataclass, replace
from pathlib import Path

from ensemble_search.data import checks
from ensemble_search.data.dataset import Dataset, Splits
from ensemble_search.data.factors import draft_factors, factor_warnings, read_factors
from ensemble_search.data.splits import Rows, known_rows
from ensemble_search.errors import UserError, did_you_mean
from ensemble_search.jobs import Material
from ensemble_search.presets import Round, plan_rounds
from ensemble_search.selection.choice import Terms
from ensemble_search.settings import Settings
from trainables.factors import FactorTable
from trainables.text import detect_language


@dataclass(frozen=True)
class Brief:
    """What a search is to do. The test rows are kept apart from it."""

    settings: Settings
    known: Dataset
    material: Material
    rounds: list[Round]
    warnings: list[str]
    notes: list[str]

    @property
    def terms(self) -> Terms:
        settings, config = self.settings, self.settings.config
        return Terms(
            rule="mean" if settings.in_folds else "vote",
            max_disagreement=config.max_disagreement if settings.in_folds and config.cascade else None,
            rejects=bool(settings.reject_rate) or (settings.oos_label is not None and settings.reject_rate is None),
            reject_rate=settings.reject_rate,
        )


def prepare(splits: Splits, settings: Settings, factors: Path | None, encoding: str | None) -> Brief:
    checks.require_trainable(splits)
    warnings, notes = list(checks.check(splits).warnings), list[str]()
    known, config, oos_label = known_rows(splits), settings.config, settings.oos_label
    if oos_label is not None and oos_label not in known.intents:
        problem = (
            f"No training or validation row has the --oos-label {oos_label!r}.{did_you_mean(oos_label, known.intents)}"
        )
        if settings.reject_rate is None:
            raise UserError(f"{problem} To reject without out-of-scope examples, give --reject-rate.")
        warnings.append(problem)

    if settings.in_folds:
        rows = Rows.in_folds(known, oos_label, config.folds, settings.seed)
    else:
        rows = Rows.held_out(known, len(splits.train), oos_label, config.select_share, settings.seed)
    language = config.language or detect_language(splits.train.texts)
    rounds = plan_rounds(settings, language)

    table: FactorTable | None = None
    if factors:
        table = read_factors(factors, rows.intents, encoding, set(known.intents) - set(rows.intents), warnings.append)
    elif any(recipe.uses_factors for each in rounds for recipe in each.recipes.values()):
        table = draft_factors(rows.intents)
    if table:
        warnings += factor_warnings(table)
    else:
        rounds, notes = _without_factors(rounds, rows.intents)
    return Brief(settings, known, Material(rows, language, table), rounds, warnings, notes)


def _without_factors(rounds: list[Round], intents: tuple[str, ...]) -> tuple[list[Round], list[str]]:
    needing = {name: each.optional for each in rounds for name, recipe in each.recipes.items() if recipe.uses_factors}
    if not needing:
        return rounds, []
    reason = (
        f"a factor table, and none can be drafted from intent names such as {intents[0]!r}. "
        "Give one with --factors; docs/factors.md shows how."
    )
    if not all(needing.values()):
        raise UserError(f"The member {next(iter(needing))} needs {reason}")
    kept = [replace(each, recipes={k: v for k, v in each.recipes.items() if k not in needing}) for each in rounds]
    return kept, [f"Skipped {', '.join(needing)}: CIBA needs {reason}"]
