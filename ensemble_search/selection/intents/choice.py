"""From a pool to the policy that ships, and to the other points on the accuracy-cost frontier."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np

from ensemble_search.model.policy import Mean, Policy, Stage, Vote
from ensemble_search.run.records import SelectionSettings
from ensemble_search.selection.intents.adapting import Goal, Traffic, adapt, cross_fitted
from ensemble_search.selection.intents.cascade import build_cascade
from ensemble_search.selection.intents.pool import MIN_CALIBRATION_ROWS, Pool, blocks
from ensemble_search.selection.intents.rejection import (
    detector_members,
    fit_detector,
    with_default_threshold,
    with_familiarity,
)
from ensemble_search.selection.intents.votes import VoteScores
from ensemble_search.selection.intents.weights import MeanFitter
from trainables.arrays import Flags, Ints, Targets
from trainables.objective import Marks


@dataclass(frozen=True)
class ChosenPolicy:
    """The policy that ships, and a cross-fitted estimate of how good it is."""

    policy: Policy
    estimate: Flags
    """For each select row, whether the same way of choosing, without that row's part, gets it right."""
    best_single: str
    """The member with the best score on the select rows; the cheapest among equals."""
    guesses: Targets
    """The cross-fitted guesses that `estimate` judges."""
    marks: Marks
    """Those guesses' marks, by the metric that the search aims at."""


@dataclass(frozen=True)
class HeldOutAnswers:
    """How the policy serves each held-out row, in scope or not, without its own label."""

    rows: Ints
    """Positions among the known rows."""
    gold: Targets
    guesses: Targets
    rejected: Flags


@dataclass(frozen=True)
class Option:
    """A policy that could ship, with its score and its cost."""

    policy: Policy
    score: float
    """Its accuracy or micro-F1 on the select rows, rejected or not."""
    cost: float
    merit: float
    """Its score by the metric that the search aims at, which ranks it. Higher is better."""


def choose(votes: VoteScores, terms: SelectionSettings) -> ChosenPolicy:
    """Choose the best vote or fit the weighted mean, as `terms` say, and make a policy of it."""
    pool = votes.pool
    members = list(pool.entry)
    if terms.rule == "vote":
        rule, view = votes.rule(votes.best()), votes.cross_fitted()
    else:
        fitter = MeanFitter(pool)
        rule, view = fitter.rule(members), fitter.cross_fitted()
    policy = _policy_for(pool, rule, members, terms)
    return ChosenPolicy(policy, pool.is_right(view.guesses), pool.best_single(), view.guesses, pool.marks(view))


def held_out_answers(pool: Pool, policy: Policy, terms: SelectionSettings) -> HeldOutAnswers:
    """Answer the pool's rows as served. A row of traffic is rejected or not by a rule that was fitted without it."""
    decisions = chain(pool.decisions(policy), pool.decisions(policy, outside=True))
    guesses, rejected = map(np.concatenate, zip(*((each.guesses, each.rejected) for each in decisions), strict=True))
    unadapted = _before_traffic(pool, policy.stages[-1].rule, list(pool.entry), terms)
    if terms.rejects and (traffic := _traffic(pool, unadapted, terms)):
        rejected[np.isin(pool.places, terms.traffic)] = cross_fitted(unadapted, traffic, _goal(terms)).rejected
    rows, gold = np.append(pool.rows, pool.outside_rows), np.concatenate([pool.gold, pool.outside_gold])
    return HeldOutAnswers(rows, gold, guesses, rejected)


def options(votes: VoteScores, terms: SelectionSettings, shipped: Policy | None = None) -> list[Option]:
    """List the policies that could ship: the winner (`shipped`, if given), cheaper ensembles, and each member."""
    pool = votes.pool
    members = list(pool.entry)
    if terms.rule == "vote":
        contenders = [votes.best(), *reversed(votes.front())]
        policies = [_policy_for(pool, votes.rule(contender), members, terms) for contender in contenders]
    else:
        fitter = MeanFitter(pool)
        policies, allowed = [], members
        while allowed:
            rule = fitter.rule(allowed)
            policies.append(_policy_for(pool, rule, allowed, terms))
            dearest = max(_unit_cost(pool, part.member) for part in rule.parts)
            allowed = [member for member in allowed if _unit_cost(pool, member) < dearest]
    policies += [_policy_for(pool, pool.alone(member), [member], terms) for member in members]
    distinct = {policy.model_dump_json(): policy for policy in filter(None, [shipped, *policies])}.values()
    return [_scored_option(pool, each) for each in distinct]


def _scored_option(pool: Pool, policy: Policy) -> Option:
    view = pool.answers(policy)
    if pool.goal == "log-loss":  # this alone feels the stages' temperatures
        golds = (pool.gold[block] for block in blocks(len(pool.gold), pool.intents))
        losses = map(pool.objective.losses, (each.probabilities for each in pool.decisions(policy)), golds)
        view = view._replace(losses=np.concatenate(list(losses)))
    score = pool.objective.score(view.guesses, pool.gold)
    return Option(policy, score, pool.mean_cost(policy), merit=pool.marks(view).score())


def _policy_for(pool: Pool, rule: Mean | Vote, allowed: Sequence[str], terms: SelectionSettings) -> Policy:
    """Give a rule its detector, its early exits and its calibration, using only `allowed` members."""
    policy = _before_traffic(pool, rule, allowed, terms)
    if terms.rejects and (traffic := _traffic(pool, policy, terms)):
        policy = adapt(policy, traffic, _goal(terms))  # first, since the early exits must agree with its rejections
    if terms.max_disagreement is not None:
        policy = build_cascade(pool, policy.stages[-1], allowed, terms.max_disagreement)
    policy = with_familiarity(pool, _with_temperatures(pool, policy), allowed)
    traffic = _traffic(pool, policy, terms)
    return adapt(policy, traffic, _goal(terms)) if traffic else policy


def _before_traffic(pool: Pool, rule: Mean | Vote, allowed: Sequence[str], terms: SelectionSettings) -> Policy:
    """Make the policy of one stage, which rejects by what all the pool's rows show."""
    if not terms.rejects:
        return pool.policy(Stage(rule=rule))
    members = detector_members(pool, rule, allowed, may_add_encoder=True)
    stage = Stage(rule=rule, detector=fit_detector(pool, rule, members, terms.reject_rate))
    if terms.reject_rate is None:
        stage = with_default_threshold(pool, stage, across_languages=terms.across_languages)
    return pool.policy(stage)


def _traffic(pool: Pool, policy: Policy, terms: SelectionSettings) -> Traffic | None:
    """Take the pool's rows that stand for real traffic, if they are enough to adapt to.

    A few will do to weigh rejecting against answering. A rate, or temperatures alone, are better left to all the rows.
    """
    traffic = Traffic.of(pool, policy.members, np.isin(pool.places, terms.traffic))
    inside = pool.objective.in_scope(traffic.gold)
    weighs_rejecting = terms.rejects and terms.reject_rate is None and not inside.all()
    is_enough = traffic.is_enough(pool.objective) and (weighs_rejecting or inside.sum() >= MIN_CALIBRATION_ROWS)
    return traffic if is_enough else None


def _goal(terms: SelectionSettings) -> Goal:
    return Goal(reject_rate=terms.reject_rate if terms.rejects else 0)


def _with_temperatures(pool: Pool, policy: Policy) -> Policy:
    """Fit each stage's temperature on the rows that leave there."""
    exits = pool.exits(policy)
    temperatures = [pool.temperature(stage.rule, exits == position) for position, stage in enumerate(policy.stages)]
    pairs = zip(policy.stages, temperatures, strict=True)
    return pool.policy(*(stage.model_copy(update={"temperature": each}) for stage, each in pairs))


def _unit_cost(pool: Pool, member: str) -> float:
    """Return the cost of a member's encoder, or its own if it has none."""
    entry = pool.entry[member]
    return entry.encoder_cost or entry.cost
