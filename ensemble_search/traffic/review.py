"""A log's review: the rows to label, the groups of unfamiliar texts, and how far it is from the training data."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ensemble_search.data.dataset import Pick
from ensemble_search.data.languages import unexpected_language_warnings
from ensemble_search.data.logs import Logs
from ensemble_search.evaluation.search.drift import Drift, measure_drift
from ensemble_search.model.classifier import Classifier
from ensemble_search.model.seen import SeenTexts, hashed
from ensemble_search.traffic.groups import Group, find_groups
from ensemble_search.traffic.guesses import LogGuesses, guess
from ensemble_search.traffic.picking import margin_as_served, pick
from trainables.arrays import Flags, Ints

RANDOM_SHARE = 1 / 3
"""Of the picks. These tell how the model does on traffic as a whole, and what it should reject."""
GROUPS_SHOWN = 20
_ROWS_PER_GROUP_ROW = 5
"""At most one row in so many is there to stand for a group."""


class ReviewRow(NamedTuple):
    text: str
    label: str
    suggested: str
    confidence: float
    familiarity: float | None
    group: int | None
    """Its place among the groups, from 1."""
    count: int  # type: ignore[assignment]
    pick: Pick
    """`random` or `hard`. The file does not show it, so that both kinds are labelled alike."""


@dataclass(frozen=True)
class Review:
    logs: Logs
    rows: list[ReviewRow]
    groups: list[Group]
    labelled: int
    """How many distinct texts were left out because they have a label."""
    drift: Drift | None
    """None if the model tells no familiarity."""
    rejected: float | None
    """The share of the log's lines that the model rejects. None if it never rejects."""
    warnings: list[str]


def review(
    classifier: Classifier,
    logs: Logs,
    count: int,
    labelled: Collection[str] | None = None,
    random_share: float = RANDOM_SHARE,
    without_example: Collection[str] = (),
) -> Review:
    """Pick `count` texts to label, leaving out those that are `labelled`, by default the model's training texts.

    First comes a typical text of each intent `without_example`. Then come one of each large group and the most
    informative others, with the random ones spread evenly among them.
    """
    manifest, counts = classifier.manifest, np.array(logs.counts)
    guesses = guess(classifier, logs.texts)
    left_out = (manifest.trained if labelled is None else SeenTexts.of(labelled)).has(logs.texts)
    free = _one_spelling_each(logs.texts, ~left_out)
    groups = find_groups(logs.texts, counts, guesses, free)

    first = _typical_of_intents(guesses, free, without_example)[:count]
    free[first] = False
    drawn = _drawn(logs, free, int(random_share * min(count - len(first), free.sum())))
    free[drawn] = False
    hard = _hard(guesses, counts, groups, free, count - len(first) - len(drawn))

    places = {row: place for place, group in enumerate(groups, 1) for row in group.rows.tolist()}
    policy, is_random = manifest.policy, set(drawn)
    rows = [
        ReviewRow(
            text=logs.texts[row],
            label="",
            suggested=guesses.suggested[row],
            confidence=round(float(guesses.confidence[row]), 4),
            familiarity=round(float(guesses.familiarity[row]), 4) if policy.tells_familiarity else None,
            group=places.get(row),
            count=logs.counts[row],
            pick="random" if row in is_random else "hard",
        )
        for row in [*first, *_interleaved(hard, drawn)]
    ]
    drift = measure_drift(classifier, logs, guesses.familiarity) if policy.tells_familiarity else None
    rejected = float(np.average(guesses.rejected, weights=logs.weights)) if policy.rejects else None
    warnings = unexpected_language_warnings(logs.texts, manifest.languages, manifest.language)
    return Review(logs, rows, groups, int(left_out.sum()), drift, rejected, [*logs.warnings, *warnings])


def _one_spelling_each(texts: Sequence[str], allowed: Flags) -> Flags:
    """Of texts that differ only in case or spacing, and so share a label, allow just the first."""
    return allowed & np.isin(np.arange(len(texts)), np.unique(hashed(texts), return_index=True)[1])


def _typical_of_intents(guesses: LogGuesses, allowed: Flags, intents: Collection[str]) -> list[int]:
    """Pick, for each intent, the text nearest to the middle of those that it surely gets. The commonest are first."""
    by_intent = defaultdict(list)
    for row in np.flatnonzero(allowed).tolist():
        if guesses.suggested[row] in intents:
            by_intent[guesses.suggested[row]].append(row)
    typical = []
    for rows in sorted(by_intent.values(), key=len, reverse=True):
        middle = guesses.confidence[rows] @ guesses.vectors[rows]
        typical.append(rows[int(np.argmax(guesses.vectors[rows] @ middle))])
    return typical


def _hard(guesses: LogGuesses, counts: Ints, groups: Sequence[Group], allowed: Flags, wanted: int) -> list[int]:
    """Pick a typical text of each large group, and then those that the model would learn most from."""
    largest = groups[: min(GROUPS_SHOWN, wanted // _ROWS_PER_GROUP_ROW)]
    typical = [int(group.rows[0]) for group in largest if allowed[group.rows[0]]]
    others = np.setdiff1d(np.flatnonzero(allowed), typical)
    picked = pick(guesses.vectors[others], margin_as_served(guesses)[others], counts[others], wanted - len(typical))
    return [*typical, *others[picked].tolist()]


def _drawn(logs: Logs, allowed: Flags, wanted: int) -> list[int]:
    """Draw texts as if from the messages, so that a common one is likelier (Efraimidis and Spirakis, 2006).

    A text's random number is its hash, so another review of the same logs draws the same texts.
    """
    keys = hashed(f"drawn {text}" for text in logs.texts)
    spellings = np.unique(keys, return_inverse=True)[1]
    weights = np.bincount(spellings, logs.weights)[spellings]
    rows = np.flatnonzero(allowed)
    return list(rows[np.argsort(-np.log((keys[rows] + 1.0) / 2**64) / weights[rows])[:wanted]].tolist())


def _interleaved(first: Sequence[int], second: Sequence[int]) -> list[int]:
    """Merge two lists so that any start of the result has its share of each."""
    placed = [((at + 0.5) / len(rows), row) for rows in (first, second) for at, row in enumerate(rows)]
    return [row for _, row in sorted(placed)]
