"""A policy's decisions without their distributions, made in blocks so that memory does not grow with intents."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from ensemble_search.bundle import Bundle
from ensemble_search.policy import Decision, Flags, Policy
from trainables.member import Floats, Ints

_CELLS_PER_BLOCK = 2_000_000


def blocks(rows: int, intents: int) -> Iterator[slice]:
    """At least one, even for no rows."""
    step = max(1, _CELLS_PER_BLOCK // intents)
    return (slice(start, start + step) for start in range(0, max(1, rows), step))


@dataclass(frozen=True)
class Guesses:
    best: Ints
    confidence: Floats
    rejected: Flags
    stages: Ints

    @classmethod
    def join(cls, pieces: Iterable["Decision | Guesses"]) -> Self:
        columns = zip(*((each.best, each.confidence, each.rejected, each.stages) for each in pieces), strict=True)
        return cls(*map(np.concatenate, columns))

    @classmethod
    def from_texts(cls, bundle: Bundle, texts: Sequence[str]) -> Self:
        return cls.join(bundle.decide(texts[block]) for block in blocks(len(texts), len(bundle.manifest.intents)))

    @classmethod
    def from_logits(cls, policy: Policy, logits: Mapping[str, Floats]) -> Self:
        def decide(block: slice) -> Decision:
            shape = logits[policy.members[0]][block].shape
            return policy.decide(lambda member, waiting: logits[member][block][waiting], *shape)

        return cls.join(map(decide, blocks(*logits[policy.members[0]].shape)))
