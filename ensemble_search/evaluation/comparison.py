"""Two models on the same labelled rows: what changed, and whether chance could explain it."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import replace
from itertools import chain

import numpy as np
from pydantic import computed_field

from ensemble_search.data.dataset import Dataset
from ensemble_search.data.labels import OUT_OF_SCOPE_LABEL, respell
from ensemble_search.evaluation.entities.comparison import EntityComparison, compare_entities, comparison_warnings
from ensemble_search.evaluation.entities.rows import unscored_types
from ensemble_search.evaluation.intents import intent_figures
from ensemble_search.evaluation.rows import QuotedRow, ScoredRows, oos_label_of, with_separate_intents
from ensemble_search.evaluation.scoring import predict
from ensemble_search.evaluation.statistics import Change, Gain
from ensemble_search.evaluation.wording import listed
from ensemble_search.model.classifier import Classifier
from ensemble_search.model.manifest import Manifest
from trainables.arrays import Flags
from trainables.value import Frozen


class Flip(QuotedRow):
    """A row that only one of two models serves rightly."""

    old: str | None
    """What the model answers; None is a rejection."""
    new: str | None


class Comparison(Frozen):
    rows: int
    has_choice: bool
    """False if there is only one intent, so that accuracy says nothing."""
    micro_f1: Gain | None
    """Where a row may have several intents. `accuracy` is then that of getting them all."""
    accuracy: Gain | None
    """The gain in the best guess, on the in-scope rows."""
    shared: Gain | None
    """Accuracy or micro-F1 on the intents that both models know, where that leaves rows out."""
    served: Gain | None
    """The gain on all rows with rejection included, where either model rejects."""
    added: list[str]
    removed: list[str]
    lost_intents: list[str]
    """Those of `removed` that were not retired, respelt or made the out-of-scope label."""
    lost_entity_types: list[str]
    worse: list[Change]
    broken: list[Flip]
    """Rows that only the old model serves rightly."""
    fixed: list[Flip]
    entities: EntityComparison | None
    warnings: list[str]

    @computed_field  # type: ignore[prop-decorator]
    @property
    def is_worse(self) -> bool:
        """Whether the new model has lost something, or is worse beyond chance: by guess, as served or in entities."""
        gains = self.micro_f1 or self.accuracy, self.served, self.entities.f1 if self.entities else None
        has_lost = bool(self.lost_intents or self.lost_entity_types)
        return has_lost or any(gain.clear and gain.value < 0 for gain in gains if gain)


def compare(old: Classifier, new: Classifier, dataset: Dataset, renames: Mapping[str, str] = {}) -> Comparison:
    """Score two models on the same rows, matching their intents by name, once they have had these `renames`.

    A label that either model calls out of scope is out of scope for both.
    """
    dataset = with_separate_intents(dataset, old.manifest, new.manifest)
    before, old_found, _ = predict(old, dataset)
    after, new_found, _ = predict(new, dataset)
    if renames:
        before, after = _renamed(before, renames, old.manifest), _renamed(after, renames, new.manifest)
    inside, shared = before.in_scope & after.in_scope, before.known & after.known
    # A model that was trained on the other's out-of-scope label as an intent is still right to answer with it.
    before, after = replace(before, in_scope=inside), replace(after, in_scope=inside)

    def flips(flags: Flags) -> list[Flip]:
        rows = np.flatnonzero(flags).tolist()
        return [Flip.at(dataset, row, old=_answer(before, row), new=_answer(after, row)) for row in rows]

    was, now = set(before.intents), set(after.intents)
    unknown = {name for names in before.wanted[inside & ~before.known & ~after.known] for name in names}
    unseen = list(map(repr, sorted(unknown - was - now)))
    rejects = old.manifest.policy.rejects or new.manifest.policy.rejects or dataset.oos_label in was | now
    entities = None
    if old.manifest.finds_entities or new.manifest.finds_entities:
        unscored = unscored_types(dataset, old.manifest, new.manifest)
        entities = compare_entities(dataset, old_found, new_found, inside, unscored)

    def gain(rows: Flags) -> Gain | None:
        return Gain.between(before.only(rows).marks(), after.only(rows).marks()) if rows.any() else None

    warnings = []
    if unseen:
        warnings.append(f"Neither model was trained on these labels, which count as errors: {listed(unseen)}.")
    return Comparison(
        rows=len(dataset),
        has_choice=before.multi_label or len(was | now) + len(unseen) > 1,
        micro_f1=gain(inside) if before.multi_label else None,
        accuracy=Gain.if_any(before.right[inside], after.right[inside]),
        shared=gain(shared) if (shared != inside).any() else None,
        served=Gain.of(before.served, after.served) if rejects else None,
        added=sorted(now - was),
        removed=sorted(was - now),
        lost_intents=sorted(set(respell(list(was), now)) - now - {dataset.oos_label, new.manifest.oos_label, *renames}),
        lost_entity_types=sorted({*old.manifest.given_types} - {*new.manifest.given_types}),
        worse=_worse(before.inside(), after.inside()),
        broken=flips(before.served & ~after.served),
        fixed=flips(after.served & ~before.served),
        entities=entities,
        warnings=warnings + comparison_warnings(old.manifest, new.manifest, dataset),
    )


def _renamed(scored: ScoredRows, renames: Mapping[str, str], manifest: Manifest) -> ScoredRows:
    """Score the rows again under the intents' present names. A retired intent's rows are out of scope."""
    objective, outside = scored.objective, oos_label_of(manifest)
    kept = {old: new for old, new in renames.items() if new != OUT_OF_SCOPE_LABEL}

    def guess(names: Iterable[str]) -> tuple[str, ...]:
        return tuple(sorted({kept.get(name, name) for name in names}))

    def label(names: tuple[str, ...]) -> tuple[str, ...]:
        return names and (guess(name for name in names if name in kept or name not in renames) or (outside,))

    intents = guess(scored.intents)
    wanted, given = np.fromiter(map(label, scored.wanted), object), np.fromiter(map(guess, scored.given), object)
    gold, guesses = (
        objective.targets([names if scored.multi_label else names[0] for names in side], intents, outside)
        for side in (wanted, given)
    )
    won, possible = objective.tallies(guesses, gold)
    in_scope, known, right = objective.in_scope(gold), objective.known(gold), objective.correct(guesses, gold)
    scored = replace(scored, intents=intents, wanted=wanted, given=given, won=won, possible=possible)
    return replace(scored, in_scope=in_scope, known=known, right=right)


def _answer(scored: ScoredRows, row: int) -> str | None:
    """Join the intents that a row was given by `#`, or give None if it was rejected."""
    return None if scored.rejected[row] else "#".join(scored.given[row])


def _worse(before: ScoredRows, after: ScoredRows) -> list[Change]:
    """List the intents whose recall fell. With several a row, F1 is used, as giving one too often raises recall."""

    def scores(scored: ScoredRows) -> dict[str, float]:
        figures = intent_figures(scored)
        return {each.intent: (each.f1 if scored.multi_label else each.recall) or 0 for each in figures if each.rows}

    return Change.worse(Counter(chain(*before.wanted)), scores(before), scores(after))
