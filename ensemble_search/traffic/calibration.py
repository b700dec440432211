"""`calibrate`: a model's policy adapted to labelled traffic, and what to expect of it on more such traffic."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import ceil
from typing import Self

from ensemble_search.data.dataset import Dataset
from ensemble_search.data.labels import separate_intents
from ensemble_search.data.messages import counted
from ensemble_search.errors import UserError, did_you_mean
from ensemble_search.evaluation.rows import ScoredRows, labels_of, oos_label_of, with_separate_intents
from ensemble_search.evaluation.statistics import Rate
from ensemble_search.evaluation.wording import listed, percent
from ensemble_search.model.classifier import Classifier, member_logits
from ensemble_search.model.manifest import Manifest
from ensemble_search.model.policy import Decision
from ensemble_search.run.records import MemberInfo
from ensemble_search.selection.intents.adapting import (
    FEW_OF_A_KIND,
    LEAST_KNOWN_ROWS,
    LEAST_ROWS,
    Goal,
    Traffic,
    adapt,
    cross_fitted,
)
from trainables.arrays import Targets
from trainables.objective import Label, names_of
from trainables.value import Frozen

_ENOUGH_ROWS = 100
_MOST_TRAINED_ON = 0.2


class Served(Frozen):
    """How a model serves the rows. A figure is None where there are no rows of its kind."""

    served_accuracy: Rate
    """The share of all rows that are answered rightly or, if out of scope, get no intent."""
    answered: Rate
    accuracy_of_answers: Rate | None
    """An answer to a row that is out of scope is a wrong one."""
    out_of_scope_recall: Rate | None
    in_scope_rejected: Rate
    accuracy: Rate
    """The accuracy of the best guess, rejected or not, on the rows in scope."""
    mean_confidence: float
    """The mean confidence in that guess."""

    @classmethod
    def of(cls, rows: ScoredRows) -> Self:
        inside = rows.inside()
        return cls(
            served_accuracy=Rate.of(rows.served),
            answered=Rate.of(~rows.silent),
            accuracy_of_answers=Rate.if_any(rows.right[~rows.silent]),
            out_of_scope_recall=Rate.if_any(rows.silent[~rows.in_scope]),
            in_scope_rejected=Rate.of(inside.rejected),
            accuracy=Rate.of(inside.right),
            mean_confidence=float(inside.confidence.mean()),
        )


class CalibrationFigures(Frozen):
    rows: int
    in_scope_rows: int
    target_accuracy: float | None
    reject_rate: float | None
    rejects: bool
    before: Served
    after: Served
    """Cross-fitted: each row is judged by a policy that was adapted without it."""
    warnings: list[str]


@dataclass(frozen=True)
class Calibrated:
    manifest: Manifest
    """The model's manifest, with the policy that was adapted to all the rows."""
    figures: CalibrationFigures
    held_out: Decision
    """For each row, what a policy that was adapted without it decides."""


def calibrate(classifier: Classifier, dataset: Dataset, goal: Goal, oos_label: str | None = None) -> Calibrated:
    """Adapt a model's policy to labelled traffic, and judge it. With no out-of-scope label, it takes `oos_label`."""
    manifest = classifier.manifest
    if oos_label in manifest.intents:
        raise UserError(
            f"--oos-label is {oos_label!r}, which this model was trained on as an intent. Leave the flag out, or "
            "search again with it."
        )
    manifest = manifest.model_copy(update={"oos_label": manifest.oos_label or oos_label})
    dataset = with_separate_intents(dataset, manifest)
    labels = labels_of(replace(dataset, oos_label=oos_label or dataset.oos_label), manifest)
    gold = _targets(manifest, labels)
    _require_enough_rows(manifest, dataset, gold)

    traffic = Traffic(_member_infos(classifier), member_logits(classifier, dataset.texts), gold)
    policy = adapt(manifest.policy, traffic, goal)
    before = ScoredRows.of(manifest, labels, [traffic.decide(manifest.policy)])
    held_out = cross_fitted(manifest.policy, traffic, goal)
    after = Served.of(ScoredRows.of(manifest, labels, [held_out]))
    if goal.target_accuracy and ScoredRows.of(manifest, labels, [traffic.decide(policy)]).silent.all():
        raise UserError(
            f"No threshold reaches --target-accuracy {goal.target_accuracy:g}: the model is wrong on even its surest "
            "rows, and would reject every text. Ask for less, or train on these rows with `run --add`."
        )
    warnings = _row_warnings(manifest, dataset, before, oos_label) + _goal_warnings(goal, before, after)
    if goal == Goal():
        warnings += _rejection_warnings(policy.rejects, has_outside=not before.in_scope.all())
    figures = CalibrationFigures(
        rows=len(gold),
        in_scope_rows=int(before.in_scope.sum()),
        target_accuracy=goal.target_accuracy,
        reject_rate=goal.reject_rate,
        rejects=policy.rejects,
        before=Served.of(before),
        after=after,
        warnings=warnings,
    )
    return Calibrated(manifest.model_copy(update={"policy": policy}), figures, held_out)


def _targets(manifest: Manifest, labels: Sequence[Label]) -> Targets:
    """Encode the labels as the model's targets, matching a row's separate intents to a combined one."""
    objective, outside = manifest.policy.objective, oos_label_of(manifest)
    if objective.competing and not isinstance(labels[0], str):
        # The rows have their intents apart, and the model knows `a#b` as one.
        joined = {frozenset(separate_intents(intent)): intent for intent in manifest.intents}
        labels = [joined.get(frozenset(names) - {outside}, outside if names == (outside,) else "") for names in labels]
    return objective.targets(labels, manifest.intents, outside)


def _member_infos(classifier: Classifier) -> tuple[MemberInfo, ...]:
    """Describe the members as a pool does. Encoders' costs are not stored, but their heads' costs rank them alike."""
    recipes = {name: classifier.manifest.members[name].recipe for name in classifier.manifest.policy.members}
    return tuple(
        MemberInfo(
            name=name,
            architecture=name,
            cost=classifier.members[name].cost,
            encoder=recipe.shared_encoder,
            closeness=recipe.measures_closeness,
        )
        for name, recipe in recipes.items()
    )


def _require_enough_rows(manifest: Manifest, dataset: Dataset, gold: Targets) -> None:
    file, known = dataset.files[0], int(manifest.policy.objective.known(gold).sum())
    if len(gold) < LEAST_ROWS:
        raise UserError(
            f"{file} has {counted(len(gold), 'labelled row')}, which is too few to calibrate on: it takes at least "
            f"{LEAST_ROWS}. Label {_ENOUGH_ROWS} or more, picked at random from the traffic."
        )
    if known < LEAST_KNOWN_ROWS:
        raise UserError(
            f"{file} has {counted(known, 'row')} of the model's intents, which is too few to calibrate on: it takes at "
            f"least {LEAST_KNOWN_ROWS}. Its labels are {listed(list(map(repr, dataset.intents)), 5)}. Check the file "
            "and --label-column, or label more rows."
        )


def _row_warnings(manifest: Manifest, dataset: Dataset, rows: ScoredRows, oos_label: str | None) -> list[str]:
    """Warn of too few rows, an unused `oos_label`, unseen labels, and texts that the model was trained on."""
    warnings = []
    count, outside = len(rows.known), int((~rows.in_scope).sum())
    if count < _ENOUGH_ROWS:
        warnings.append(
            f"{count} rows are too few for a steady result, as the wide intervals show. Label {_ENOUGH_ROWS} or more."
        )
    for kind, some in ("in scope", count - outside), ("out of scope", outside):
        if 0 < some < FEW_OF_A_KIND:
            warnings.append(f"The rows that are {kind} are too few to place a threshold well: {some}. Label more.")
    if oos_label and not outside:
        warnings.append(f"No row has the --oos-label {oos_label!r}.{did_you_mean(oos_label, dataset.intents)}")
    if (unseen := rows.in_scope & ~rows.known).any():
        names = sorted({name for each in rows.wanted[unseen] for name in names_of(each)} - set(rows.intents))
        warnings.append(
            f"The model was never trained on {listed(list(map(repr, names)))} ({counted(int(unseen.sum()), 'row')}, "
            "counted as wrong). If a label marks texts that are out of scope, give it as --oos-label."
        )
    if (trained := int(manifest.has_learned(dataset.texts).sum())) > _MOST_TRAINED_ON * count:
        warnings.append(
            f"The model was trained on {trained:,} of these {count:,} texts, as labelled rows or --unlabelled logs, so "
            "the figures are too good, and it may reject too much new traffic. Calibrate on rows that it has not seen."
        )
    return warnings


def _goal_warnings(goal: Goal, rows: ScoredRows, after: Served) -> list[str]:
    """Warn if the rows are too few for the target accuracy or the reject rate, or if that accuracy is missed."""
    warnings = []
    target, answers = goal.target_accuracy, after.accuracy_of_answers
    if target is not None:
        if target < 1 and after.answered.count < (needed := ceil(round(target / (1 - target), 6))):
            warnings.append(
                f"The answered rows are too few to show an accuracy of {target:g}: there are {after.answered.count}, "
                f"and it takes {needed:,} without an error. Label more rows, or ask for less."
            )
        if answers and answers.value < target:
            warnings.append(
                f"On rows that it was not fitted on, {percent(answers.value, 1)} of the answers were right, which is "
                f"short of --target-accuracy {target:g}."
            )
    elif goal.reject_rate and goal.reject_rate * (rows.in_scope.sum() + 1) < 1:
        warnings.append(
            f"{rows.in_scope.sum():,} rows in scope are too few to find the least familiar {goal.reject_rate:g} of "
            "them, so the threshold is an estimate. Label more rows."
        )
    return warnings


def _rejection_warnings(rejects: bool, has_outside: bool) -> list[str]:
    """Warn if, with no goal given, the rows have not settled what is rejected."""
    remedy = "give rows with an --oos-label, or --target-accuracy, or --reject-rate."
    why = "Rejecting gains nothing on these rows" if has_outside else "No row is out of scope"
    if not rejects:
        return [f"{why}, so the new model rejects nothing. To reject texts, {remedy}"]
    return [] if has_outside else [f"{why}, so the new model rejects what the old one did. To change that, {remedy}"]
