"""How taggers' scores become spans, as plain data. It is to taggers what a Policy is to members."""

from collections.abc import Callable, Sequence
from typing import Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from ensemble_search.model.entities.edges import Edges
from ensemble_search.model.policy import Part, log_odds
from trainables.arrays import Flags, Floats, Ints
from trainables.logistic import sigmoid
from trainables.objective import ONE_INTENT
from trainables.tags import OUTSIDE, TagSet
from trainables.value import Frozen

TagLogitsOf = Callable[[str, Ints], Floats]
"""From a tagger's name and some rows to its logits for their tokens."""


class IntentProfile(Frozen):
    """Which entity types an intent's training rows have."""

    rows: int
    entities: tuple[str, ...]


class PlattScaling(Frozen):
    """Platt's scaling of a span's raw confidence."""

    slope: float = 1.0
    shift: float = 0.0

    def __call__(self, confidences: Sequence[float]) -> NDArray[np.float64]:
        return sigmoid(self.slope * log_odds(confidences) + self.shift)


class Tagging(Frozen):
    """An ensemble of taggers, and how its spans are weighed and cut off."""

    tags: TagSet
    parts: tuple[Part, ...] = Field(min_length=1)
    """A token's distribution over the tags is the weighted mean of theirs."""
    profiles: tuple[IntentProfile, ...]
    """One for each intent, in column order."""
    intent_weight: float = Field(0.0, ge=0)
    """A type's probabilities are multiplied by the chance that the text's intent has that type, to this power."""
    spared: tuple[str, ...] = ()
    """The taggers that do not read a text whose intent is sure to have no entities."""
    calibration: PlattScaling = PlattScaling()
    least_confidence: float = 0.0
    counts_role_doubt: bool = True
    """Whether the confidence of a span with a role or group is also the chance that these are right."""
    edges: dict[str, Edges] = {}  # noqa: RUF012, as pydantic copies it
    """What the rows show of each type's edges."""

    @property
    def taggers(self) -> tuple[str, ...]:
        return tuple(part.member for part in self.parts)

    def but(self, **changes: object) -> Self:
        """Return a copy with these fields changed."""
        return self.model_copy(update=changes)

    def mean(self, logits_of: TagLogitsOf, counts: Ints, needed: Flags) -> Floats:
        """Average the taggers' probabilities, (tokens, tags). Spared taggers read only the texts that are `needed`."""
        total = np.zeros((counts.sum(), self.tags.size), dtype=np.float32)
        total[:, OUTSIDE] = 1e-9  # for the texts that no tagger reads
        for part in self.parts:
            rows = (counts > 0) & (needed | (part.member not in self.spared))
            if rows.any():
                logits = logits_of(part.member, rows.nonzero()[0])
                total[rows.repeat(counts)] += part.weight * ONE_INTENT.probabilities(logits, part.temperature)
        return total / total.sum(axis=1, keepdims=True)
