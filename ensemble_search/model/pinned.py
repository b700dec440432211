"""The user's own labels, which outrank the members for just those texts. The texts are kept as hashes."""

from base64 import b64decode, b64encode
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Self

import numpy as np

from ensemble_search.model.policy import Decision
from ensemble_search.model.seen import hashed
from trainables.arrays import Flags
from trainables.objective import Objective
from trainables.value import Frozen

PinnedLabel = tuple[int, ...] | None
"""The positions of a text's intents, or None if it is out of scope."""

_ENTRY = np.dtype([("hash", "<u8"), ("label", "<u4")])
_TRACE = np.float32(1e-8)
"""So much is left of the members' probabilities: too little to show, and enough to rank the other intents."""


class PinnedLabels(Frozen):
    labels: tuple[PinnedLabel, ...] = ()
    entries: str = ""
    """For each text, its hash and the position of its label in `labels`. Sorted, in Base64."""

    @classmethod
    def of(cls, labels: Mapping[str, PinnedLabel]) -> Self:
        positions = {label: position for position, label in enumerate(dict.fromkeys(labels.values()))}
        entries = np.empty(len(labels), dtype=_ENTRY)
        entries["hash"], entries["label"] = hashed(labels), [positions[label] for label in labels.values()]
        return cls(labels=tuple(positions), entries=b64encode(entries[entries["hash"].argsort()].tobytes()).decode())

    def apply(
        self, texts: Sequence[str], decision: Decision, objective: Objective, allowed: Flags | None = None
    ) -> tuple[Decision, Flags]:
        """Give each labelled text its label, if its row of `allowed` has those intents. Also flag those texts."""
        pinned = np.zeros(len(texts), dtype=bool)
        if not self.entries:
            return decision, pinned
        hashes, labels = _decoded(self.entries)
        wanted = hashed(texts)
        places = hashes[:-1].searchsorted(wanted)
        found = (hashes[places] == wanted).nonzero()[0].tolist()
        if found:
            decision = replace(decision, **{name: column.copy() for name, column in vars(decision).items()})
        for row in found:
            label = self.labels[labels[places[row]]]
            if label is None:
                pinned[row] = decision.rejected[row] = True
            elif allowed is None or allowed[row, list(label)].all():
                pinned[row], decision.rejected[row] = True, False
                probabilities = decision.probabilities[row : row + 1]
                probabilities *= _TRACE
                probabilities[0, list(label)] = 1
                guesses = objective.decide(probabilities)
                decision.guesses[row], decision.best[row] = guesses[0], objective.best(guesses, probabilities)[0]
        return decision, pinned


@lru_cache(maxsize=4)
def _decoded(entries: str) -> tuple[np.ndarray, np.ndarray]:
    table = np.frombuffer(b64decode(entries), dtype=_ENTRY)
    return table["hash"].copy(), table["label"].copy()
