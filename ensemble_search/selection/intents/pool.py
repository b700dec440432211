"""Members' logits on rows that none of them was trained on."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from math import ceil
from typing import NamedTuple

import numpy as np

from ensemble_search.model.policy import Decision, Mean, Part, Policy, Stage, Vote
from ensemble_search.model.vote import Ballots, vote
from ensemble_search.run.records import MemberInfo
from ensemble_search.selection.intents.described import head_starts
from trainables.arrays import Flags, Floats, Ints, Targets
from trainables.objective import ONE_INTENT, AnyObjective, Marks, Metric, MetricName, Objective
from trainables.objective.base import MAX_CELLS

PARTS = 5
MIN_CALIBRATION_ROWS = 50
_CELLS_PER_BLOCK = 2**18
_BOOST_STRENGTHS = (0.0, 0.25, 0.5)
"""Stronger ones would suit the fold models, and overshoot for those that ship, which saw more of each rare intent."""


def blocks(rows: int, intents: int) -> Iterator[slice]:
    """Slice the rows into blocks, so that memory does not grow with intents. No rows make one block too."""
    step = max(1, _CELLS_PER_BLOCK // intents)
    return (slice(start, start + step) for start in range(0, max(1, rows), step))


class View(NamedTuple):
    """What a rule makes of each row. Its probabilities, which are as large as a member's logits, are not kept."""

    guesses: Targets
    certainty: Floats
    margin: Floats
    confidence: Floats
    losses: np.ndarray

    @classmethod
    def of(
        cls,
        rule: Mean | Vote,
        logits: Mapping[str, Floats],
        objective: Objective,
        gold: Targets | None = None,
        temperature: float = 1.0,
    ) -> "View":
        """Apply a rule to the logits. Only the losses feel `temperature`; with no `gold`, they are of the guesses."""
        guesses, probabilities = rule.combine(logits, objective)
        certainty, margin = objective.certainty(guesses, probabilities), objective.margin(guesses, probabilities)
        confidence = objective.confidence(probabilities)
        if temperature != 1:
            probabilities = objective.probabilities(objective.logits(probabilities), temperature)
        losses = objective.losses(probabilities, guesses if gold is None else gold)
        return cls(guesses, certainty, margin, confidence, losses)

    @classmethod
    def join(cls, views: Iterable["View"]) -> "View":
        return cls(*map(np.concatenate, zip(*views, strict=True)))


@dataclass(frozen=True)
class Pool:
    """Members' logits on held-out rows, with what selection needs to judge any rule over them."""

    entries: tuple[MemberInfo, ...]
    logits: Mapping[str, Floats]
    """For each member, (rows, intents), for in-scope rows."""
    gold: Targets
    rows: Ints
    """Each row's position in the table that it came from."""
    outside: Mapping[str, Floats]
    """The same as `logits`, for rows that are out of scope. There may be none."""
    outside_gold: Targets
    outside_rows: Ints
    places: Ints
    """Where the rows in scope, and then the others, came among those that the pool was made from."""
    objective: AnyObjective = ONE_INTENT
    goal: MetricName | None = None
    """The metric that the search was asked for, if any."""
    fixed_calibration: Mapping[str, Part] | None = None
    """The members' calibration, if it is not to be fitted on these rows."""
    described: tuple[int, ...] = ()
    """The intents that have a description and no row."""
    _views: dict[tuple[Mean | Vote, bool], View] = field(default_factory=dict, init=False, repr=False, compare=False)

    @classmethod
    def of(
        cls,
        entries: Iterable[MemberInfo],
        logits: Mapping[str, Floats],
        gold: Targets,
        rows: Ints,
        objective: AnyObjective = ONE_INTENT,
        goal: MetricName | None = None,
    ) -> "Pool":
        """Make a pool from rows that are in and out of scope, mixed."""
        inside = objective.in_scope(gold)
        return cls(
            entries=tuple(entries),
            logits=logits if inside.all() else {name: scores[inside] for name, scores in logits.items()},
            gold=gold[inside],
            rows=rows[inside],
            outside={name: scores[~inside] for name, scores in logits.items()},
            outside_gold=gold[~inside],
            outside_rows=rows[~inside],
            places=np.argsort(~inside, kind="stable"),
            objective=objective,
            goal=goal,
        )

    @classmethod
    def join(cls, pools: Sequence["Pool"]) -> "Pool":
        """Put together pools that have different members and the same rows."""
        logits = {name: each for pool in pools for name, each in pool.logits.items()}
        outside = {name: each for pool in pools for name, each in pool.outside.items()}
        entries = tuple(entry for pool in pools for entry in pool.entries)
        return replace(pools[0], entries=entries, logits=logits, outside=outside)

    def on(self, logits: Mapping[str, Floats], gold: Targets) -> "Pool":
        """Make a pool of the same members on other rows, such as test rows, on which nothing is fitted."""
        other = self.of(self.entries, logits, gold, np.arange(len(gold)), self.objective, self.goal)
        return replace(other, fixed_calibration=self.calibrated)

    @property
    def metric(self) -> Metric:
        return Metric(self.objective, self.goal)

    @property
    def intents(self) -> int:
        return int(next(iter(self.logits.values())).shape[1])

    @cached_property
    def entry(self) -> dict[str, MemberInfo]:
        return {entry.name: entry for entry in self.entries}

    @cached_property
    def architectures(self) -> dict[str, list[str]]:
        """Each architecture's members, in the pool's order."""
        groups: dict[str, list[str]] = {}
        for entry in self.entries:
            groups.setdefault(entry.architecture, []).append(entry.name)
        return groups

    @cached_property
    def first_layers(self) -> dict[str, Ballots]:
        """Each architecture's vote among its seeds."""
        return {name: self._vote_among(members) for name, members in self.architectures.items()}

    @cached_property
    def calibrated(self) -> Mapping[str, Part]:
        """Each member with its temperature, threshold and boosts."""
        return self.fixed_calibration or {
            name: self._with_boosts_and_threshold(part) for name, part in self._scaled.items()
        }

    @cached_property
    def guesses(self) -> dict[str, Targets]:
        """Each member's guesses when it answers alone."""
        return {
            name: np.concatenate(
                [self.objective.decide(part.centred_logits(each), 0.0) for each in self.blocks([name])]
            )
            for name, part in self.calibrated.items()
        }

    @cached_property
    def correct(self) -> dict[str, Flags]:
        """Which rows each member gets right alone."""
        return {name: self.is_right(guesses) for name, guesses in self.guesses.items()}

    @cached_property
    def parts(self) -> Ints:
        """Each row's part, for judging a choice on rows that did not make it."""
        return np.random.default_rng(0).permutation(len(self.gold)) % PARTS

    def is_right(self, guesses: Targets) -> Flags:
        return self.objective.correct(guesses, self.gold)

    def blocks(
        self, members: Iterable[str], rows: Ints | None = None, outside: bool = False
    ) -> Iterator[dict[str, Floats]]:
        """Yield these members' logits for these rows, or for all, a block at a time."""
        logits = {name: (self.outside if outside else self.logits)[name] for name in members}
        for block in blocks(len(next(iter(logits.values())) if rows is None else rows), self.intents):
            yield {name: each[block if rows is None else rows[block]] for name, each in logits.items()}

    def view(self, rule: Mean | Vote, outside: bool = False) -> View:
        if (rule, outside) not in self._views:
            self._views[rule, outside] = self._view(rule, outside=outside)
        return self._views[rule, outside]

    def tops(self, outside: bool = False) -> Mapping[str, Floats]:
        """Return each member's top logits, as (rows, 1). A detector reads no others."""
        return self._tops[outside]

    def marks(self, view: View) -> Marks:
        """Mark a view by the metric that the search aims at."""
        return self.metric.marks(view.guesses, self.gold, view.losses)

    def plain_marks(self, guesses: Targets) -> Marks:
        """Mark guesses by accuracy or micro-F1, whatever the search aims at."""
        return Metric(self.objective).marks(guesses, self.gold)

    def cross_fitted(self, rule_without: Callable[[int], Mean | Vote]) -> View:
        """Answer each row by the rule that is chosen without that row's part."""
        views = []
        for part in np.unique(self.parts).tolist():
            rule, own = _with_boosts(rule_without(part), self._boosts(without_part=part)), self.parts == part
            temperature = self.temperature(rule, ~own) if self.goal == "log-loss" else 1.0
            views.append(self._view(rule, np.flatnonzero(own), temperature))
        places = np.argsort(self.parts, kind="stable").argsort()
        return View(*(column[places] for column in View.join(views)))

    def cross_fitted_single(self) -> View:
        return self.cross_fitted(lambda part: self.alone(self.best_single(without_part=part)))

    def best_single(self, without_part: int | None = None) -> str:
        """Name the member with the best score; the cheapest among equals."""
        rows = self.parts != without_part
        return min(self.entry, key=lambda name: (-self._member_marks[name].score(rows), self.cost([name])))

    def part(self, member: str, weight: float = 1.0) -> Part:
        return self.calibrated[member].model_copy(update={"weight": weight})

    def alone(self, member: str) -> Mean:
        return Mean(parts=(self.part(member),), threshold=self.part(member).threshold)

    def mean(self, parts: Iterable[Part], without_part: int | None = None) -> Mean:
        """Make a weighted mean of these parts, and fit its threshold."""
        rule = Mean(parts=tuple(parts))
        return Mean(parts=rule.parts, threshold=self._fit_threshold(rule, self.parts != without_part))

    def temperature(self, rule: Mean | Vote, rows: Flags) -> float:
        """Fit a temperature to a rule's distribution on these rows. A vote keeps its members' own."""
        if isinstance(rule, Vote) or rows.sum() < MIN_CALIBRATION_ROWS:
            return 1.0
        sample = self._sample(rows & self.objective.known(self.gold))
        return self.objective.fit_temperature(
            self.objective.logits(self._probabilities(rule, sample)), self.gold[sample]
        )

    def policy(self, *stages: Stage) -> Policy:
        return Policy(stages=stages, objective=self.objective)

    def decisions(self, policy: Policy, outside: bool = False) -> Iterator[Decision]:
        """Yield a policy's decisions, a block of rows at a time."""
        for logits in self.blocks(policy.members, outside=outside):
            rows = len(logits[policy.members[0]])
            yield policy.decide(lambda name, waiting, logits=logits: logits[name][waiting], rows, self.intents)  # type: ignore[misc]

    def decide(self, policy: Policy, outside: bool = False) -> Decision:
        return Decision.join(list(self.decisions(policy, outside)))

    def familiar(self, stage: Stage, outside: bool = False) -> Flags:
        """Tell which rows the stage's detector accepts."""
        view = self.view(stage.rule, outside)
        if not stage.detector:
            return np.ones(len(view.guesses), dtype=bool)
        return stage.detector.accepts(stage.detector.score(self.tops(outside), view.confidence), view.certainty)

    def leaving(self, stage: Stage) -> Flags:
        """Tell which rows an early stage would answer, if they reached it."""
        view = self.view(stage.rule)
        return self.familiar(stage) & stage.is_sure(view.certainty, view.margin)

    def exits(self, policy: Policy) -> Ints:
        """Find the stage that each row leaves at."""
        return np.argmax([*map(self.leaving, policy.stages[:-1]), np.ones(len(self.gold), dtype=bool)], axis=0)

    def answers(self, policy: Policy) -> View:
        """Answer each row by the stage that it leaves at."""
        exits, views = self.exits(policy), (self.view(stage.rule) for stage in policy.stages)
        return View(*(np.stack(column)[exits, np.arange(len(exits))] for column in zip(*views, strict=True)))

    def cost(self, members: Iterable[str]) -> float:
        """Count what a text costs if all these members see it. An encoder is paid for once."""
        entries = [self.entry[member] for member in sorted(set(members))]
        return sum(entry.cost for entry in entries) + sum({e.encoder: e.encoder_cost for e in entries}.values())

    def mean_cost(self, policy: Policy) -> float:
        """Count what a text costs on average, given where the pool's rows leave the cascade."""
        if len(policy.stages) == 1:
            return self.cost(policy.members)
        shares = np.bincount(self.exits(policy), minlength=len(policy.stages)) / len(self.gold)
        return float(
            sum(share * self.cost(members) for share, members in zip(shares, members_by_exit(policy), strict=True))
        )

    @cached_property
    def _tops(self) -> list[dict[str, Floats]]:
        sides = self.logits, self.outside
        return [{name: each.max(axis=1, keepdims=True) for name, each in logits.items()} for logits in sides]

    @cached_property
    def _member_marks(self) -> dict[str, Marks]:
        if self.goal == "log-loss":
            return {name: self.marks(self.view(self.alone(name))) for name in self.entry}
        return {name: self.metric.marks(self.guesses[name], self.gold) for name in self.entry}

    @cached_property
    def _scaled(self) -> dict[str, Part]:
        fitted = {name: self.objective.calibrate(logits, self.gold) for name, logits in self.logits.items()}
        return {name: Part(member=name, temperature=scale, offset=shift) for name, (scale, shift) in fitted.items()}

    @cached_property
    def _boosted_marks(self) -> dict[tuple[float, ...], Marks]:
        """The members' plain mean with each strength of logit adjustment. At 1, all intents count as equally common."""
        sizes = np.log1p(np.bincount(self.objective.pairs(self.gold)[1], minlength=self.intents))
        tried = [tuple((strength * (sizes.mean() - sizes)).round(3).tolist()) for strength in _BOOST_STRENGTHS]
        plain = Mean(parts=tuple(self._scaled.values()))
        return {each: self.marks(self._view(self.mean(_with_boosts(plain, each).parts))) for each in tried}

    def _boosts(self, without_part: int | None = None) -> tuple[float, ...]:
        """Choose what to add to each intent's logits, for being rare or for having only a description."""
        boosts = self._boosts_of_rare_intents(without_part)
        if not self.described:
            return boosts
        starts = head_starts(self.logits, list(self._scaled.values()), self.described)
        return tuple(np.where(starts > 0, starts, boosts or 0).astype(float).round(3).tolist())

    def _boosts_of_rare_intents(self, without_part: int | None) -> tuple[float, ...]:
        """Choose how far to favour rare intents, by which only macro-F1 gains."""
        if self.goal != "macro-f1":
            return ()
        scores = [marks.score(self.parts != without_part) for marks in self._boosted_marks.values()]
        # Neighbouring strengths share their scores, as one row of a rare intent moves macro-F1 far.
        boosts = list(self._boosted_marks)[np.convolve(np.pad(scores, 1, "edge"), [1, 2, 1], "valid").argmax()]
        return boosts if any(boosts) else ()

    def _with_boosts_and_threshold(self, part: Part) -> Part:
        part = part.model_copy(update={"boosts": self._boosts()})
        return part.model_copy(update={"threshold": self._fit_threshold(Mean(parts=(part,)), self.parts >= 0)})

    def _fit_threshold(self, rule: Mean, rows: Flags) -> float:
        sample = self._sample(rows)
        return self.objective.fit_threshold(
            lambda: self._probabilities(rule, sample), self.gold[sample], self.metric.score
        )

    def _sample(self, rows: Flags) -> Ints:
        """Thin the rows evenly, to as many as one number is worth fitting on."""
        most_rows = MAX_CELLS // (self.intents + 1)
        return np.flatnonzero(rows)[:: max(1, ceil(rows.sum() / most_rows))]

    def _probabilities(self, rule: Mean, rows: Ints) -> Floats:
        return np.concatenate([rule.combine(each, self.objective)[1] for each in self.blocks(_members(rule), rows)])

    def _view(
        self, rule: Mean | Vote, rows: Ints | None = None, temperature: float = 1.0, outside: bool = False
    ) -> View:
        logits = self.blocks(_members(rule), rows, outside)
        if outside:
            return View.join(View.of(rule, each, self.objective) for each in logits)
        gold = self.gold if rows is None else self.gold[rows]
        pairs = zip(logits, blocks(len(gold), self.intents), strict=True)
        return View.join(View.of(rule, each, self.objective, gold[block], temperature) for each, block in pairs)

    def _vote_among(self, members: Sequence[str]) -> Ballots:
        parts = [self.calibrated[name] for name in members]
        cast = (
            Ballots.cast([part.centred_logits(each) for part in parts], self.objective) for each in self.blocks(members)
        )
        return Ballots.join(list(map(vote, cast)), axis=1)


def _members(rule: Mean | Vote) -> list[str]:
    return [part.member for part in rule.parts]


def _with_boosts(rule: Mean | Vote, boosts: tuple[float, ...]) -> Mean | Vote:
    """Give every part of the rule these additions to each intent's logit."""

    def boosted(parts: Iterable[Part]) -> tuple[Part, ...]:
        return tuple(part.model_copy(update={"boosts": boosts}) for part in parts)

    if isinstance(rule, Vote):
        return Vote(groups=tuple(map(boosted, rule.groups)))
    return Mean(parts=boosted(rule.parts), threshold=rule.threshold)


def members_by_exit(policy: Policy) -> list[tuple[str, ...]]:
    """List, for each stage, the members that have seen a text which leaves there."""
    return [policy.with_stages(*policy.stages[: position + 1]).members for position in range(len(policy.stages))]
