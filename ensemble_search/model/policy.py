"""How members' logits become an answer. `Policy.decide` serves selection, evaluation and serving alike."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Annotated, Literal, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from ensemble_search.model.vote import Ballots, vote
from trainables.arrays import Flags, Floats, Ints, Targets
from trainables.objective import EVEN, ONE_INTENT, AnyObjective, Objective
from trainables.value import Frozen

UNFAMILIAR = 0.05
"""A text is unfamiliar below this familiarity, as this share of texts like the training data are."""
UNSURE_BELOW = 0.6
"""The fallback gets the texts below this confidence, and the rejected ones. Chosen with benchmarks/fallback.py."""
_ODDS_OF_ALLOWED = 4
"""Where only some intents are allowed, a text is taken to be so many times likelier to mean one of them than not."""
_BARRED_LOGIT = np.float32(-1e4)


class Part(Frozen):
    """One member's part in a rule: its weight, and how its logits are calibrated."""

    member: str
    temperature: float = Field(1.0, gt=0)
    weight: float = Field(1.0, gt=0)
    offset: float = 0.0
    """Where a row may have several intents, the logit at which one is as likely as not."""
    threshold: float = Field(EVEN, gt=0, lt=1)
    """In a multi-label vote, it backs each intent whose probability is above this."""
    boosts: tuple[float, ...] = ()
    """What is added to each intent's log-odds, if anything is. For macro-F1 it favours the rare intents."""

    def probabilities(self, logits: Mapping[str, Floats], objective: Objective) -> Floats:
        return objective.probabilities(self._boosted_logits(logits), self.temperature, self.offset)

    def centred_logits(self, logits: Mapping[str, Floats]) -> Floats:
        """Return the member's logits, shifted so that 0 is at its threshold."""
        at_threshold = self.offset + self.temperature * math.log(self.threshold / (1 - self.threshold))
        return self._boosted_logits(logits) - at_threshold

    def _boosted_logits(self, logits: Mapping[str, Floats]) -> Floats:
        own = logits[self.member]
        return own + self.temperature * np.array(self.boosts, dtype=np.float32) if self.boosts else own


class Mean(Frozen):
    """A weighted mean of the members' distributions."""

    kind: Literal["mean"] = "mean"
    parts: tuple[Part, ...] = Field(min_length=1)
    threshold: float = Field(EVEN, gt=0, lt=1)
    """Where a row may have several intents, it gets each whose mean is above this."""

    def combine(self, logits: Mapping[str, Floats], objective: Objective) -> tuple[Targets, Floats]:
        """Return each row's guess, and the mean probabilities."""
        weighted = [part.weight * part.probabilities(logits, objective) for part in self.parts]
        probabilities = sum(weighted[1:], weighted[0]) / sum(part.weight for part in self.parts)
        return objective.decide(probabilities, self.threshold), probabilities


class Vote(Frozen):
    """Each group votes, then the groups vote. Temperatures shape the distribution, and never the vote."""

    kind: Literal["vote"] = "vote"
    groups: tuple[Annotated[tuple[Part, ...], Field(min_length=1)], ...] = Field(min_length=1)

    @property
    def parts(self) -> tuple[Part, ...]:
        return tuple(part for group in self.groups for part in group)

    def combine(self, logits: Mapping[str, Floats], objective: Objective) -> tuple[Targets, Floats]:
        """Return each row's winner, and the mean probabilities of the members that voted for it."""
        by_group = [Ballots.cast([part.centred_logits(logits) for part in group], objective) for group in self.groups]
        winner = vote(Ballots.join([vote(ballots) for ballots in by_group])).labels[0]
        intents = logits[self.parts[0].member].shape[1]
        # (members, rows, 1 or intents)
        backed = np.atleast_3d(Ballots.join(by_group).labels == winner)[..., :intents]
        shares = [part.probabilities(logits, objective) * rows for part, rows in zip(self.parts, backed, strict=True)]
        probabilities = sum(shares[1:], shares[0]) / backed.sum(axis=0, dtype=np.float32)
        return objective.completed(winner, probabilities), probabilities


Rule = Annotated[Mean | Vote, Field(discriminator="kind")]


class Detector(Frozen):
    """How familiar a text is: a weighted sum of members' top logits and of the rule's log confidence."""

    weights: dict[str, float]
    confidence_weight: float
    threshold: float | None
    """With None, it accepts every text."""
    certainty_weight: float = 0.0
    """So much of the log-odds that the guess is right is added to the score before the threshold is applied."""
    quantiles: tuple[float, ...] = ()
    """The scores that stand for familiarities from 0 to 1, in even steps."""

    def score(self, logits: Mapping[str, Floats], confidence: Floats) -> NDArray[np.float64]:
        score = self.confidence_weight * np.log(confidence.astype(np.float64))
        for member, weight in self.weights.items():
            score += weight * logits[member].max(axis=1)
        return score

    def accepts(self, score: NDArray[np.float64], certainty: Floats) -> Flags:
        """Say of each row whether it is familiar enough to be answered."""
        if self.threshold is None:
            return np.ones(len(score), dtype=bool)
        if self.certainty_weight:
            score = score + self.certainty_weight * log_odds(certainty)
        return score >= self.threshold

    def familiarity(self, score: NDArray[np.float64]) -> NDArray[np.float64]:
        """Turn scores into familiarities from 0 to 1, or into NaN if there are no quantiles."""
        if not self.quantiles:
            return np.full(len(score), np.nan)
        return np.interp(score, *_familiarity_curve(self.quantiles))


@lru_cache(maxsize=16)
def _familiarity_curve(quantiles: tuple[float, ...]) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    return np.array(quantiles), np.linspace(0, 1, len(quantiles))


def log_odds(probabilities: Sequence[float] | Floats) -> NDArray[np.float64]:
    bounded = np.minimum(np.maximum(probabilities, 1e-4, dtype=np.float64), 1 - 1e-4)
    return np.log(bounded / (1 - bounded))


class Stage(Frozen):
    """One step of a cascade: a rule, and when its answer is final."""

    rule: Rule
    temperature: float = Field(1.0, gt=0)
    """Calibrates the rule's distribution for the texts that leave here."""
    exit_confidence: float = 0.0
    """Before the last stage, a text leaves if the rule's own certainty of its guess reaches this."""
    detector: Detector | None = None
    """A text below its threshold is rejected by the last stage, and is passed on by any other."""
    exit_margin: float | None = None
    """To leave early, a text's guess must also lead the next best by this much in log-odds."""

    def is_sure(self, certainty: Floats, margin: Floats) -> Flags:
        """Say of each row whether its guess is sure enough to leave the cascade here."""
        return (certainty >= self.exit_confidence) & (self.exit_margin is None or margin >= self.exit_margin)

    @property
    def members(self) -> tuple[str, ...]:
        in_detector = self.detector.weights if self.detector else ()
        return tuple(dict.fromkeys([*(part.member for part in self.rule.parts), *in_detector]))


@dataclass(frozen=True)
class Decision:
    """A policy's answers for some rows."""

    best: Ints
    """The intent that heads each row's ranking, rejected or not."""
    probabilities: Floats
    rejected: Flags
    stages: Ints
    """Where each row left, from 0."""
    guesses: Targets
    """Each row's whole answer, rejected or not. With one intent a row, it equals `best`."""
    familiarity: Floats
    """The share of held-out in-scope rows that look less like the training data. NaN if the policy does not tell."""

    @classmethod
    def join(cls, pieces: Sequence["Decision"]) -> Self:
        return cls(*map(np.concatenate, zip(*(vars(piece).values() for piece in pieces), strict=True)))

    @property
    def confidence(self) -> Floats:
        """The probability of `best`."""
        return self.probabilities[np.arange(len(self.best)), self.best]


class Policy(Frozen):
    """The stages that turn members' logits into answers. A single model is one stage; a cascade is several."""

    stages: tuple[Stage, ...] = Field(min_length=1)
    objective: AnyObjective = ONE_INTENT

    @classmethod
    def of(cls, rule: Mean | Vote) -> Self:
        return cls(stages=(Stage(rule=rule),))

    @property
    def members(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(member for stage in self.stages for member in stage.members))

    @property
    def rejects(self) -> bool:
        detector = self.stages[-1].detector
        return detector is not None and detector.threshold is not None

    @property
    def tells_familiarity(self) -> bool:
        return all(stage.detector and stage.detector.quantiles for stage in self.stages)

    def with_stages(self, *stages: Stage) -> Self:
        return self.model_copy(update={"stages": stages})

    def without_cascade(self) -> Self:
        """Return the policy that sends every text to the last stage, which is the full ensemble."""
        return self.with_stages(self.stages[-1])

    def decide(
        self,
        logits_of: Callable[[str, Ints], Floats],
        rows: int,
        intents: int,
        unknown: Flags | None = None,
        allowed: Flags | None = None,
    ) -> Decision:
        """Send rows through the stages, and return the answer of the stage that each leaves at.

        `logits_of(member, rows)` is asked at most once for a member, and only for the rows that reach it. The rows that
        are `unknown` count as wholly unfamiliar, whatever their logits. With `allowed`, (rows, intents), a row gets
        only those intents, and the others have no probability. A policy that rejects turns it down if it fits none.
        """
        objective = self.objective
        blank = np.zeros((rows, intents), dtype=np.float32)
        decision = Decision(
            best=np.zeros(rows, dtype=np.int64),
            probabilities=blank,
            rejected=np.zeros(rows, dtype=bool),
            stages=np.zeros(rows, dtype=np.int64),
            guesses=objective.decide(blank),
            familiarity=np.full(rows, np.nan, dtype=np.float32),
        )
        waiting = np.arange(rows)
        logits: dict[str, Floats] = {}
        for position, stage in enumerate(self.stages if rows else ()):
            logits |= {member: logits_of(member, waiting) for member in stage.members if member not in logits}
            guesses, probabilities = stage.rule.combine(logits, objective)
            certainty = objective.certainty(guesses, probabilities)
            familiar = np.ones(len(waiting), dtype=bool)
            if stage.detector:
                score = stage.detector.score(logits, objective.confidence(probabilities))
                if unknown is not None:
                    score[unknown[waiting]] = -np.inf
                familiar = stage.detector.accepts(score, certainty)
                decision.familiarity[waiting] = stage.detector.familiarity(score)
            is_last = position == len(self.stages) - 1
            leaving = np.ones(len(waiting), dtype=bool)
            if not is_last:
                leaving = familiar & stage.is_sure(certainty, objective.margin(guesses, probabilities))
            if allowed is not None:
                mask = allowed[waiting]
                overruled = (objective.indicators(guesses, intents) & ~mask).any(axis=1)
                if not is_last:
                    leaving &= ~overruled
                elif self.rejects:
                    familiar &= ~overruled | _fits(objective.indicators(guesses, intents), probabilities, mask)
                barred = {member: np.where(mask, scores, _BARRED_LOGIT) for member, scores in logits.items()}
                guesses, probabilities = stage.rule.combine(barred, objective)
            if not len(left := waiting[leaving]):
                continue
            guesses, probabilities = guesses[leaving], probabilities[leaving]
            decision.guesses[left], decision.rejected[left] = guesses, ~familiar[leaving]
            decision.best[left] = objective.best(guesses, probabilities)
            decision.probabilities[left] = objective.probabilities(objective.logits(probabilities), stage.temperature)
            decision.stages[left] = position
            if len(left) == len(waiting):
                break
            waiting, logits = waiting[~leaving], {member: scores[~leaving] for member, scores in logits.items()}
        if allowed is not None:
            decision.probabilities[~allowed] = 0
        return decision


def _fits(guessed: Flags, probabilities: Floats, allowed: Flags) -> Flags:
    """Say of each row whether it may mean an allowed intent: one is guessed, or they are likely enough."""
    inside, outside = (
        (probabilities * each).sum(axis=1) / each.sum(axis=1).clip(min=1) for each in (allowed, ~allowed)
    )
    return (guessed & allowed).any(axis=1) | (_ODDS_OF_ALLOWED * inside > outside)
