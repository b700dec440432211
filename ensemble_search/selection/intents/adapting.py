"""Adapting a policy's temperatures and rejection to labelled traffic. Its members and their weights stay."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from ensemble_search.model.policy import Decision, Policy, Stage, log_odds
from ensemble_search.run.records import MemberInfo
from ensemble_search.selection.intents.pool import MIN_CALIBRATION_ROWS, Pool, View, blocks
from ensemble_search.selection.intents.rejection import separating_weights, threshold_between, with_familiarity
from trainables.arrays import Flags, Floats, Ints, Targets
from trainables.logistic import fit_logistic
from trainables.objective import Objective

LEAST_ROWS = 10
LEAST_KNOWN_ROWS = 5
"""The fewest rows to adapt to: in all, and with the policy's own intents."""
FEW_OF_A_KIND = 10
"""Fewer out-of-scope rows than this are too few to lower a threshold by."""
_FEW_ROWS = 30
"""So are fewer rows in all than this. They raise it only part of the way."""
_MOST_OUTSIDE_ODDS = 3
"""Out-of-scope rows count for at most so many times those in scope. A file with more is rarely a sample of traffic."""
_PRIOR_SLOPE, _SLOPE_PENALTY = 2.0, 1.0
_FOLDS = 10
_LEAKED = 0.002
"""The share of rows on which an early exit may overrule the full ensemble."""
_AGAINST_OUTSIDE = (2.0, 0.0)
_AGAINST_ERRORS = (1.0, 1.0)
"""The prior weights of the detector's score, which tells what is out of scope, and of certainty."""


@dataclass(frozen=True)
class Goal:
    """What `calibrate` aims at. With neither field, that is to serve the most rows rightly."""

    target_accuracy: float | None = None
    reject_rate: float | None = None


@dataclass(frozen=True)
class Traffic:
    """Members' logits for labelled rows, in and out of scope, in the file's order."""

    entries: tuple[MemberInfo, ...]
    logits: Mapping[str, Floats]
    gold: Targets

    @classmethod
    def of(cls, pool: Pool, members: Sequence[str], chosen: Flags | None = None) -> Self:
        """Take a pool's rows, or the `chosen` ones: those in scope, and then the others."""
        inside, outside = (slice(None), slice(None)) if chosen is None else np.split(chosen, [len(pool.gold)])
        logits = {name: np.concatenate([pool.logits[name][inside], pool.outside[name][outside]]) for name in members}
        return cls(pool.entries, logits, np.concatenate([pool.gold[inside], pool.outside_gold[outside]]))

    def is_enough(self, objective: Objective) -> bool:
        """Tell whether there are enough rows to adapt to."""
        return len(self.gold) >= LEAST_ROWS and objective.known(self.gold).sum() >= LEAST_KNOWN_ROWS

    @property
    def intents(self) -> int:
        return int(next(iter(self.logits.values())).shape[1])

    def __getitem__(self, rows: Flags | slice) -> Self:
        return replace(self, logits={name: each[rows] for name, each in self.logits.items()}, gold=self.gold[rows])

    def decide(self, policy: Policy) -> Decision:
        return policy.decide(lambda member, rows: self.logits[member][rows], len(self.gold), self.intents)


@dataclass(frozen=True)
class _StageAnswers:
    """What one stage makes of each row, as far as placing its threshold needs."""

    score: np.ndarray
    """Its detector's."""
    certainty: Floats
    sure: Flags
    """Whether the guess is sure enough to leave a cascade here."""
    agrees: Flags
    """Whether the guess is the last stage's."""
    answered: Flags
    right: Flags
    inside: Flags
    wants_none: Flags

    def __getitem__(self, rows: Flags) -> Self:
        return type(self)(*(column[rows] for column in vars(self).values()))

    @property
    def features(self) -> np.ndarray:
        return np.stack([self.score, log_odds(self.certainty)], axis=1)


def adapt(policy: Policy, traffic: Traffic, goal: Goal) -> Policy:
    """Fit a policy's rejection, early exits and temperatures to traffic, some of which must be of its intents.

    A policy that tells no familiarity gets it from the rows in scope.
    """
    if not policy.tells_familiarity:
        inside = traffic[policy.objective.in_scope(traffic.gold)]
        pool = Pool.of(inside.entries, inside.logits, inside.gold, np.arange(len(inside.gold)), policy.objective)
        policy = with_familiarity(pool, policy, policy.members)
    answers = _answers_by_stage(policy, traffic)
    return _with_temperatures(_with_thresholds(policy, answers, _certainty_weight(answers[-1], goal), goal), traffic)


def cross_fitted(policy: Policy, traffic: Traffic, goal: Goal) -> Decision:
    """Decide each row by a policy that was adapted without its fold."""
    folds = _folds(policy, traffic)
    pieces = [traffic[folds == fold].decide(adapt(policy, traffic[folds != fold], goal)) for fold in range(_FOLDS)]
    order = folds.argsort(kind="stable").argsort()
    return Decision(*(column[order] for column in vars(Decision.join(pieces)).values()))


def cross_fitted_answers(policy: Policy, traffic: Traffic, reject_rates: Sequence[float]) -> list[Flags]:
    """For each reject rate, say of every answer that `cross_fitted` gives whether it is right.

    The rates share all but their thresholds, and no temperature changes an answer, so this takes far less time.
    The policy must tell familiarity.
    """
    objective, folds, answers = policy.objective, _folds(policy, traffic), _answers_by_stage(policy, traffic)
    found: list[list[Flags]] = [[] for _ in reject_rates]
    for fold in range(_FOLDS):
        held_out, others = traffic[folds == fold], [each[folds != fold] for each in answers]
        weight = _certainty_weight(others[-1], Goal())
        for pieces, rate in zip(found, reject_rates, strict=True):
            decision = held_out.decide(_with_thresholds(policy, others, weight, Goal(reject_rate=rate)))
            answered = objective.indicators(decision.guesses, traffic.intents).any(axis=1) & ~decision.rejected
            pieces.append(objective.correct(decision.guesses, held_out.gold)[answered])
    return list(map(np.concatenate, found))


def _folds(policy: Policy, traffic: Traffic) -> Ints:
    """Give each row a fold. Every fold has its share of the rows that are known, unseen and out of scope."""
    kinds = policy.objective.in_scope(traffic.gold).astype(int) + policy.objective.known(traffic.gold)
    return np.lexsort((np.random.default_rng(0).permutation(len(kinds)), kinds)).argsort() % _FOLDS


def _answers_by_stage(policy: Policy, traffic: Traffic) -> list[_StageAnswers]:
    """Put every row through every stage."""
    objective, gold, intents = policy.objective, traffic.gold, traffic.intents
    parts = [traffic[block].logits for block in blocks(len(gold), intents)]
    views = [View.join(View.of(stage.rule, logits, objective) for logits in parts) for stage in policy.stages]
    # With several intents a row, a guess may name none, and a row in scope may want none.
    inside = objective.in_scope(gold)
    wants_none = ~inside | objective.known(gold) & ~objective.indicators(gold, intents).any(axis=1)
    found = []
    for stage, view in zip(policy.stages, views, strict=True):
        assert stage.detector
        answered = objective.indicators(view.guesses, intents).sum(axis=1) > 0
        answers = _StageAnswers(
            score=stage.detector.score(traffic.logits, view.confidence),
            certainty=view.certainty,
            sure=stage.is_sure(view.certainty, view.margin),
            agrees=objective.correct(view.guesses, views[-1].guesses),
            answered=answered,
            right=answered & objective.correct(view.guesses, gold),
            inside=inside,
            wants_none=wants_none,
        )
        found.append(answers)
    return found


def _with_thresholds(policy: Policy, answers: Sequence[_StageAnswers], weight: float, goal: Goal) -> Policy:
    """Give the last stage a threshold and this weight for certainty, then fit the early exits. Familiarity stays."""
    last, full = policy.stages[-1], answers[-1]
    assert last.detector
    scores = full.features @ [1, weight]
    bad = full.answered & full.wants_none
    if goal.target_accuracy is not None:
        threshold = _threshold_for_accuracy(scores[full.answered], full.right[full.answered], goal.target_accuracy)
    elif goal.reject_rate == 0:
        threshold = None
    elif goal.reject_rate is not None:
        threshold = threshold_between(np.sort(scores[full.inside]), np.sort(scores[~full.inside]), goal.reject_rate)
    else:
        threshold = _threshold_for_serving(scores, full.right, bad, int(full.inside.sum()))
        # Rows that show little or nothing to reject do not take away the rejection that the policy has.
        is_few = bad.sum() < FEW_OF_A_KIND or len(bad) < _FEW_ROWS
        if last.detector.threshold is not None and (threshold is None or is_few):
            weight, threshold = last.detector.certainty_weight, last.detector.threshold
            raised = _threshold_for_serving(full.features @ [1, weight], full.right, bad, int(full.inside.sum()))
            if raised is not None and raised > threshold:
                threshold += (raised - threshold) * len(bad) / (len(bad) + _FEW_ROWS / 2)
    detector = last.detector.model_copy(update={"threshold": threshold, "certainty_weight": weight})
    rejected = ~detector.accepts(full.score, full.certainty)
    early = [_with_stricter_exit(*pair, rejected) for pair in zip(policy.stages[:-1], answers[:-1], strict=True)]
    return policy.with_stages(*early, last.model_copy(update={"detector": detector}))


def _certainty_weight(answers: _StageAnswers, goal: Goal) -> float:
    """Find how much certainty, added to the detector's score, best tells right answers from those to reject."""
    features, good = answers.features, answers.right
    if goal.target_accuracy is not None:
        bad, weights = answers.answered & ~answers.right, np.array(_AGAINST_ERRORS)
    else:  # a wrong guess for a row in scope is lost whether it is rejected or not
        bad, weights = answers.answered & answers.wants_none, np.array(_AGAINST_OUTSIDE)
    spread = features.std(axis=0) + 1e-3
    if good.any() and bad.any():
        scaled = (features - features.mean(axis=0)) / spread
        weights = separating_weights(scaled[good], scaled[bad], weights)
    # Neither may count against a text.
    closeness, certainty = weights.clip(min=(0.01, 0)) / spread
    return float(certainty / closeness)


def _threshold_for_serving(scores: np.ndarray, good: Flags, bad: Flags, in_scope: int) -> float | None:
    """Find the threshold that serves the most rows rightly, or None if rejecting gains nothing.

    That is where a logistic curve makes `good` and `bad` rows equally likely, which luck moves less than their counts.
    """
    if not (bad.any() and good.any()):
        return None
    centre, spread = scores.mean(), scores.std() + 1e-3
    weights = good + bad * min(1.0, _MOST_OUTSIDE_ODDS * in_scope / bad.sum())
    slope, intercept = fit_logistic(
        ((scores - centre) / spread)[:, None],
        good,
        prior=[_PRIOR_SLOPE, 0],
        penalty=[_SLOPE_PENALTY, 1e-3],
        row_weights=weights,
    )
    threshold = float(centre - spread * intercept / slope) if slope > 0 else -np.inf
    return threshold if scores.min() < threshold < scores[good].max() else None


def _threshold_for_accuracy(scores: np.ndarray, right: Flags, target: float) -> float | None:
    """Find the lowest threshold that keeps the answers to the target, with room for one more error if possible.

    None means that no row need be rejected. If the target is out of reach, the threshold rejects all these rows.
    """
    levels, level = np.unique(-scores, return_inverse=True)
    answers, hits = np.bincount(level).cumsum(), np.bincount(level, right).cumsum()
    for spare_errors in 1, 0:
        if len(enough := np.flatnonzero(hits / (answers + spare_errors) >= target)):
            last = enough[-1]
            return None if last == len(levels) - 1 else float(-levels[last : last + 2].mean())
    return float(scores.max() + 1e-3) if len(scores) else None


def _with_stricter_exit(stage: Stage, answers: _StageAnswers, rejected: Flags) -> Stage:
    """Close an early exit to texts as unfamiliar as those for which it would overrule the full ensemble."""
    assert stage.detector
    leaving = stage.detector.accepts(answers.score, answers.certainty) & answers.sure
    overruling = np.sort(answers.score[leaving & (rejected | ~answers.agrees)])
    allowed = int(_LEAKED * len(leaving))
    if len(overruling) <= allowed:
        return stage
    detector = stage.detector.model_copy(update={"threshold": float(overruling[-allowed - 1] + 1e-3)})
    return stage.model_copy(update={"detector": detector})


def _with_temperatures(policy: Policy, traffic: Traffic) -> Policy:
    """Fit each stage's temperature to the rows that leave there or, if those are few, to all rows."""
    objective, decision = policy.objective, traffic.decide(policy)
    logits, known = objective.logits(decision.probabilities), objective.known(traffic.gold)
    stages = []
    for position, stage in enumerate(policy.stages):
        own = known & (decision.stages == position)
        rows = own if own.sum() >= MIN_CALIBRATION_ROWS else known
        factor = objective.fit_temperature(logits[rows], traffic.gold[rows])
        factor **= rows.sum() / (rows.sum() + LEAST_KNOWN_ROWS)  # a few rows move it only part of the way
        stages.append(stage.model_copy(update={"temperature": stage.temperature * factor}))
    return policy.with_stages(*stages)
