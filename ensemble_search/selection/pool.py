"""Members' logits on rows that none of them was trained on."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ensemble_search.policy import Decision, Flags, Frozen, Mean, Part, Policy
from ensemble_search.selection.calibration import fit_temperature
from trainables.member import Floats, Ints

UNSEEN = -1
"""The gold label of a row whose intent is not among the model's. It always counts as an error."""
OUT_OF_SCOPE = -2

PARTS = 5


class Entry(Frozen):
    """What selection knows of a member, besides its logits."""

    name: str
    architecture: str
    """The catalog name, which the seeds of one architecture share."""
    cost: float
    encoder: str | None = None
    encoder_cost: float = 0.0
    closeness: bool = False
    cheap: bool = False


@dataclass(frozen=True)
class Pool:
    entries: tuple[Entry, ...]
    logits: Mapping[str, Floats]
    """For each member, (rows, intents), for in-scope rows."""
    gold: Ints
    rows: Ints
    """Each row's position in the table that it came from."""
    outside: Mapping[str, Floats]
    """The same as `logits`, for rows that are out of scope. There may be none."""

    @classmethod
    def of(cls, entries: Iterable[Entry], logits: Mapping[str, Floats], gold: Ints, rows: Ints) -> "Pool":
        """From rows that are in and out of scope, mixed."""
        inside = gold != OUT_OF_SCOPE
        return cls(
            entries=tuple(entries),
            logits=logits if inside.all() else {name: scores[inside] for name, scores in logits.items()},
            gold=gold[inside],
            rows=rows[inside],
            outside={name: scores[~inside] for name, scores in logits.items()},
        )

    @cached_property
    def entry(self) -> dict[str, Entry]:
        return {entry.name: entry for entry in self.entries}

    @cached_property
    def architectures(self) -> dict[str, list[str]]:
        """Each architecture's members, in the pool's order."""
        groups: dict[str, list[str]] = {}
        for entry in self.entries:
            groups.setdefault(entry.architecture, []).append(entry.name)
        return groups

    @cached_property
    def temperatures(self) -> dict[str, float]:
        return {name: fit_temperature(scores, self.gold) for name, scores in self.logits.items()}

    @cached_property
    def correct(self) -> dict[str, Flags]:
        """Which rows each member gets right alone."""
        return {name: scores.argmax(axis=1) == self.gold for name, scores in self.logits.items()}

    @cached_property
    def order(self) -> Ints:
        """Each row's place in a fixed shuffle."""
        return np.random.default_rng(0).permutation(len(self.gold))

    @cached_property
    def parts(self) -> Ints:
        """The rows dealt into parts, for judging a choice on rows that did not make it."""
        return self.order % PARTS

    def part(self, member: str, weight: float = 1.0) -> Part:
        return Part(member=member, temperature=self.temperatures[member], weight=weight)

    def alone(self, member: str) -> Mean:
        return Mean(parts=(self.part(member),))

    def decide(self, policy: Policy, outside: bool = False) -> Decision:
        logits = self.outside if outside else self.logits
        rows, intents = logits[policy.members[0]].shape
        return policy.decide(lambda member, waiting: logits[member][waiting], rows, intents)

    def cost(self, members: Iterable[str]) -> float:
        """What a text costs if all these members see it. An encoder is paid for once."""
        entries = [self.entry[member] for member in sorted(set(members))]
        return sum(entry.cost for entry in entries) + sum({e.encoder: e.encoder_cost for e in entries}.values())

    def mean_cost(self, policy: Policy) -> float:
        """What a text costs on average, given where the pool's rows leave the cascade."""
        if len(policy.stages) == 1:
            return self.cost(policy.members)
        shares = np.bincount(self.decide(policy).stages, minlength=len(policy.stages)) / len(self.gold)
        return float(sum(share * self.cost(members) for share, members in zip(shares, reached(policy), strict=True)))


def reached(policy: Policy) -> list[tuple[str, ...]]:
    """For each stage, the members that have seen a text which leaves there."""
    return [Policy(stages=policy.stages[: position + 1]).members for position in range(len(policy.stages))]
