"""Fitting a detector, which tells how familiar a text is and rejects those that are out of scope."""

from collections.abc import Sequence

import numpy as np

from ensemble_search.model.policy import Detector, Mean, Policy, Stage, Vote, log_odds
from ensemble_search.selection.intents.pool import Pool
from trainables.logistic import fit_logistic

_CONFIDENCE_SHARE = 0.15
_PRIOR_ROWS = 20
_MOST_REJECTED = 0.1
_MOST_REJECTED_ACROSS_LANGUAGES = 0.03
"""A text in another language lands less close to the rows, and is rejected two or three times as often as they are."""
_REJECTED_PER_ROW = 0.001
"""Few rows place a threshold poorly, so each allows only this much to be rejected."""
_LOST = 0.018
"""Unless it is told otherwise, a model gives up this share of right answers, and one standard error more.

That allowance is for small data, whose shipped model knows far more texts than the fold models that are measured.
"""
_CERTAINTY_SHARE = 0.5
"""Unless it is told otherwise, certainty counts for so much beside familiarity, each by its own spread."""
_NEAR_COPY = 0.75
"""A row is a near copy of a training row from here up, on a scale from 0 for a stranger to 1 for the closest rows."""
_COPIED_SHARES, _HIGHEST_THRESHOLDS = (0.5, 0.85), (0.4, 0.1)
"""The highest threshold on that scale, by the share of rows that are near copies."""
_FEW_ROWS, _ALL_CLOSE, _LOWEST_THRESHOLD = 20, 0.6, 0.06
"""So few rows, or rows that are all so high on that scale, show nothing of real texts, and get this threshold."""
_STRANGER_CLOSENESS = 0.5
"""The top logit that a member which measures closeness gives an unrelated text."""
_STRANGER_LEAD = 0.12
"""Any other member puts it this share of the way from a row's best wrong intent to its best."""
_SHARES = np.linspace(0, 1, 101)


def detector_members(pool: Pool, rule: Mean | Vote, allowed: Sequence[str], may_add_encoder: bool) -> list[str]:
    """List the members whose top logits a detector reads: the rule's, and those that cheaply measure closeness."""
    members = [part.member for part in rule.parts]
    close = [member for member in allowed if pool.entry[member].closeness]
    encoders = {None, *(pool.entry[member].encoder for member in members)}
    if close and may_add_encoder and not any(pool.entry[member].encoder in encoders for member in close):
        encoders.add(pool.entry[min(close, key=lambda member: pool.cost([member]))].encoder)
    return list(dict.fromkeys(members + [member for member in close if pool.entry[member].encoder in encoders]))


def fit_detector(pool: Pool, rule: Mean | Vote, members: Sequence[str], rate: float | None) -> Detector:
    """Fit a detector that rejects `rate` of the rows in scope or, with no rate, best tells them from the rest."""
    inside, outside = (_features(pool, rule, members, side) for side in (False, True))
    centre, spread = inside.mean(axis=0), inside.std(axis=0) + 1e-3
    # A larger encoder has a better sense of what is close.
    close = np.array([pool.entry[member].closeness * np.sqrt(pool.cost([member])) for member in members])
    close = close if close.any() else np.ones(len(members))
    weights = np.append((1 - _CONFIDENCE_SHARE) * close / close.sum(), _CONFIDENCE_SHARE)
    if len(outside):
        weights = separating_weights((inside - centre) / spread, (outside - centre) / spread, prior=2 * weights)
    weights /= spread
    return Detector(
        weights={member: float(weight) for member, weight in zip(members, weights, strict=False) if weight},
        confidence_weight=float(weights[-1]),
        threshold=threshold_between(np.sort(inside @ weights), np.sort(outside @ weights), rate),
    )


def with_default_threshold(pool: Pool, stage: Stage, *, across_languages: bool = False) -> Stage:
    """Make a stage reject the texts that are least familiar and least sure, as far as that loses few right answers.

    Out-of-scope rows raise the threshold if that tells them better from the rest, and never lower it.
    """
    assert stage.detector
    if _may_be_near_copies(pool, stage.detector) and (detector := _detector_for_strangers(pool, stage.detector)):
        return stage.model_copy(update={"detector": detector})
    views = pool.view(stage.rule), pool.view(stage.rule, outside=True)
    inside, outside = (stage.detector.score(pool.tops(bool(side)), view.confidence) for side, view in enumerate(views))
    weight = _CERTAINTY_SHARE * inside.std() / max(1.0, log_odds(views[0].certainty).std())
    inside, outside = inside + weight * log_odds(views[0].certainty), outside + weight * log_odds(views[1].certainty)
    won, possible = pool.objective.tallies(views[0].guesses, pool.gold)
    lost = won[inside.argsort()].cumsum() / max(1, possible.sum())
    most = min(_MOST_REJECTED_ACROSS_LANGUAGES if across_languages else _MOST_REJECTED, len(inside) * _REJECTED_PER_ROW)
    rate = float(np.clip(np.mean(lost <= _LOST + np.sqrt(_LOST / len(inside))), _LOST, most))
    rates = [rate, None] if len(outside) else [rate]
    threshold = max(threshold_between(np.sort(inside), np.sort(outside), each) for each in rates)
    detector = stage.detector.model_copy(update={"threshold": threshold, "certainty_weight": float(weight)})
    return stage.model_copy(update={"detector": detector})


def _may_be_near_copies(pool: Pool, detector: Detector) -> bool:
    """Ask a member that measures closeness, if the detector has none. To a fine-tuned encoder all rows look alike."""
    close = [entry.name for entry in pool.entries if entry.closeness]
    if not close or any(member in close for member in detector.weights):
        return True
    by_closeness = Detector(weights={close[0]: 1.0}, confidence_weight=0.0, threshold=None)
    return _detector_for_strangers(pool, by_closeness) is not None


def _detector_for_strangers(pool: Pool, detector: Detector) -> Detector | None:
    """Place the threshold by how unrelated texts score, if the rows are very few or mostly near copies of one another.

    Near copies, as from templates, all look far more familiar and sure than any real user's text will.
    """
    sample = np.arange(len(pool.gold))[:: 1 + len(pool.gold) // 1000]
    has_intent = pool.objective.indicators(pool.gold[sample], pool.intents)
    scores, stranger = np.zeros(len(pool.gold)), 0.0
    for member, weight in detector.weights.items():
        scores += weight * pool.tops()[member][:, 0]
        if pool.entry[member].closeness and pool.objective.competing:
            stranger += weight * _STRANGER_CLOSENESS
        else:
            logits = pool.logits[member][sample]
            rivals = np.where(has_intent, logits.min(), logits).max(axis=1)
            stranger += weight * float(np.median(rivals + _STRANGER_LEAD * (logits.max(axis=1) - rivals)))
    span = np.quantile(scores, 0.95) - stranger
    copied = np.mean(scores - stranger > _NEAR_COPY * span)
    threshold = float(stranger + span * np.interp(copied, _COPIED_SHARES, _HIGHEST_THRESHOLDS))
    if span <= 0:
        return None
    if len(scores) < _FEW_ROWS or np.quantile(scores, _LOST) - stranger > _ALL_CLOSE * span:
        threshold = float(stranger + span * _LOWEST_THRESHOLD)
    elif copied < _COPIED_SHARES[0] or np.mean(scores < threshold) > _LOST:
        return None
    return Detector(weights=detector.weights, confidence_weight=0.0, threshold=threshold)


def with_familiarity(pool: Pool, policy: Policy, allowed: Sequence[str]) -> Policy:
    """Make each stage tell a text's familiarity, without changing any decision.

    The last stage ranks a text among all the pool's rows. An earlier one has seen only its own members, so it ranks a
    text among the rows that leave there, and gives it the familiarity that the last stage gives the row of that rank.
    """
    detectors = [stage.detector or _accepting_detector(pool, stage.rule, allowed) for stage in policy.stages]
    scores = [
        detector.score(pool.tops(), pool.view(stage.rule).confidence)
        for stage, detector in zip(policy.stages, detectors, strict=True)
    ]
    shares = (scores[-1].argsort().argsort() + 0.5) / len(pool.gold)
    exits, stages = pool.exits(policy), list[Stage]()
    for position, (stage, detector, score) in enumerate(zip(policy.stages, detectors, scores, strict=True)):
        rows = (exits == position) | (position == len(scores) - 1)
        # The margin keeps the steps apart where all rows score alike.
        ranked = [score.min() - 1e-3, *np.sort(score[rows]), score.max() + 1e-3]
        quantiles = np.interp(_SHARES, [0, *np.sort(shares[rows]), 1], ranked)
        scaled = detector.model_copy(update={"quantiles": tuple(quantiles.round(6).tolist())})
        stages.append(stage.model_copy(update={"detector": scaled}))
    return policy.with_stages(*stages)


def _accepting_detector(pool: Pool, rule: Mean | Vote, allowed: Sequence[str]) -> Detector:
    """Fit a detector that rejects nothing. It adds no encoder, and a member only if none measures closeness."""
    members = [part.member for part in rule.parts]
    if not any(pool.entry[member].closeness for member in members):
        members = detector_members(pool, rule, allowed, may_add_encoder=False)
    return fit_detector(pool, rule, members, None).model_copy(update={"threshold": None})


def _features(pool: Pool, rule: Mean | Vote, members: Sequence[str], outside: bool) -> np.ndarray:
    """Stack what a detector weighs, as (rows, members + 1): each member's top logit, then the log confidence."""
    tops, confidence = pool.tops(outside), pool.view(rule, outside).confidence
    return np.column_stack([*(tops[member] for member in members), np.log(confidence)]).astype(np.float64)


def separating_weights(inside: np.ndarray, outside: np.ndarray, prior: np.ndarray) -> np.ndarray:
    """Weigh the features so as to tell `inside` rows from `outside` ones. Few of the latter keep them near `prior`."""
    features = np.concatenate([inside, outside])
    is_inside = np.arange(len(features)) < len(inside)
    balanced = np.where(is_inside, len(outside) / len(inside), 1.0)
    penalty = [_PRIOR_ROWS / 4] * len(prior) + [1e-3]
    fit = fit_logistic(features, is_inside, prior=[*prior, 0], penalty=penalty, row_weights=balanced, short_steps=200)
    return fit[:-1]


def threshold_between(inside: np.ndarray, outside: np.ndarray, rate: float | None) -> float:
    """Place a threshold that rejects `rate` of the sorted scores `inside`, or else best parts them from `outside`.

    It lies between two distinct scores, so that rounding moves no row across it.
    """
    if rate is None:
        rejected = np.arange(int(_MOST_REJECTED * len(inside)) + 1)
        caught = np.searchsorted(outside, inside[rejected]) / max(1, len(outside))
        count = int((caught - rejected / len(inside)).argmax())
    else:
        count = min(int(rate * (len(inside) + 1)), len(inside) - 1)
    below = np.concatenate([inside[inside < inside[count]], outside[outside < inside[count]]])
    if len(below):
        return float((below.max() + inside[count]) / 2)
    # One fresh text in n + 1 falls below all n rows. For a lower rate, the scores' tail is taken to be exponential.
    excess = max(1.0, 1 / ((len(inside) + 1) * (rate or _MOST_REJECTED)))
    return float(inside[0] - 1e-3 - inside.std() * np.log(excess) / 2)
