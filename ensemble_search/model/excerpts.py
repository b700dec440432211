"""Choosing the excerpt of a long text that members then read in its place."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import regex
from numpy.typing import NDArray

from trainables.arrays import Flags
from trainables.passages import MOST_WORDS, Passage, Zone, joined_text, passages
from trainables.spans import Span
from trainables.tags import Found
from trainables.text import MAX_CHARACTERS, units
from trainables.value import Frozen

Scores = NDArray[np.float64]
"""In units of log-odds. Only their differences within a text count."""

_ZONE_SCORES: dict[Zone, float] = {"body": 0.0, "signature": -3.5, "quote": -5.0}
"""A quoted request wins only over a body that is unlike all the training rows."""
_ASKING_SCORE = 1.2
_ASKS = regex.compile(
    r"[?？؟请吗]|怎么|n['’]t\b|\b(?:please|help|need|want|not|cannot|c(?:an|ould) you)\b"
    r"|^(?:what|why|how|where|when|which|can|could|is|are|do|does|will|would)\b",
    regex.IGNORECASE,
)
"""The signs of a question, a wish or a complaint."""

_FULL_WORDS = 8
_BREVITY = 0.5
"""A passage of fewer words than that scores less, or "Yes" and "Thank you" would always win."""
_SEEDS, _LONGEST_RUN = 2, 3
_FURTHER_REQUEST = math.log(0.03)
"""In a text with several intents, a further passage is read if its evidence reaches this."""


class Excerpt(NamedTuple):
    text: str
    start: int
    """Where the part that counts most lies in the whole text."""
    end: int
    passages: Sequence[Passage]


class Evidence(NamedTuple):
    """What the members make of some passages."""

    scores: Scores
    """The log of how much each looks like a request that the model knows."""
    intents: Flags
    """(passages, intents): those that each would be given."""


class PassagePooling(Frozen):
    """How a long text's passages become one excerpt. The defaults are for a model that was trained on short texts."""

    words: dict[str, float] = {}  # noqa: RUF012, as pydantic copies it
    """How far each word marks the passage that tells a text's intent."""
    is_spread: bool = False
    """Whether the intent shows all through a text, so that as much of it as fits is read."""
    least_confidence: float = 0.8
    """For a tagger's entity outside the excerpt. One that has seen only requests finds entities in any small talk."""

    def trusted(self, text: str, excerpt: Excerpt, found: Sequence[Found], matches: Sequence[Span]) -> list[Found]:
        """Keep the entities of a long text that are in its excerpt, are a list's matches, or are sure."""
        listed = {match[:3] for match in matches}
        return [
            Found(span, confidence)
            for span, confidence in found
            if confidence >= self.least_confidence
            or span[:3] in listed
            or any(each.start <= span.start < each.end for each in excerpt.passages)
        ]

    def relevance(self, text: str, found: Sequence[Passage]) -> Scores:
        """Score passages by where they stand, by whether they ask for something, and by their words."""
        asks = np.array([bool(_ASKS.search(text[each.start : each.end])) for each in found])
        scores = np.array([_ZONE_SCORES[each.zone] for each in found]) + _ASKING_SCORE * asks
        for position, each in enumerate(found if self.words else ()):
            if words := dict.fromkeys(units(text[each.start : each.end])):
                scores[position] += sum(self.words.get(word, 0.0) for word in words) / math.sqrt(len(words))
        return scores

    def excerpt(self, text: str, evidence_of: Callable[[list[str]], Evidence], several: bool) -> Excerpt:
        """Choose what to read of a clean text: its best run of passages and, with `several` intents, its other ones."""
        found = passages(text)
        relevance = self.relevance(text, found)
        if self.is_spread:
            return spread_excerpt(text, found, relevance)

        def judge(runs: Sequence[Sequence[int]]) -> tuple[Scores, Evidence]:
            evidence = evidence_of([joined_text(text, [found[at] for at in run]) for run in runs])
            words = np.array([sum(found[at].words for at in run) for run in runs]).clip(max=_FULL_WORDS)
            highest = np.array([relevance[list(run)].max() for run in runs])
            return evidence.scores + highest + _BREVITY * np.log(words / _FULL_WORDS), evidence

        alone, evidence = judge([[at] for at in range(len(found))])
        order = np.argsort(-alone, kind="stable").tolist()
        runs = [[order[0]], *_runs_around(order[:_SEEDS], found), _opening(found)]
        together, of_runs = judge(runs)
        best = int(together.argmax())
        chosen = list(runs[best])
        if several:
            chosen += _further_requests(chosen, of_runs.intents[best], order, found, evidence)
        read = [found[at] for at in sorted(chosen)]
        return Excerpt(joined_text(text, read), found[runs[best][0]].start, found[runs[best][-1]].end, read)


def spread_excerpt(text: str, found: Sequence[Passage], relevance: Scores) -> Excerpt:
    """Take as much of a text's body as members read. Networks read less of it, so the most relevant comes first."""
    order = np.argsort(-relevance, kind="stable").tolist()
    own = [at for at in order if found[at].zone in ("body", found[order[0]].zone)]
    taken = [found[at] for at in _fitting(own, found)]
    if sum(each.words for each in taken) <= MOST_WORDS:
        taken.sort()
    return Excerpt(joined_text(text, taken), min(taken).start, max(taken).end, taken)


def _runs_around(seeds: Sequence[int], found: Sequence[Passage]) -> list[list[int]]:
    """List the short runs of passages that hold one of the seeds, since a request may take several sentences."""
    bounds = {
        (first, first + length)
        for seed in seeds
        for length in range(2, _LONGEST_RUN + 1)
        for first in range(max(0, seed - length + 1), min(seed, len(found) - length) + 1)
    }
    return [list(range(*each)) for each in sorted(bounds) if len({one.zone for one in found[slice(*each)]}) == 1]


def _opening(found: Sequence[Passage]) -> list[int]:
    """List the body's first passages, which are what a model knows best if its rows were about that long."""
    return _fitting([at for at, each in enumerate(found) if each.zone == "body"] or [0], found)


def _fitting(order: Sequence[int], found: Sequence[Passage]) -> list[int]:
    """Take passages in this order for as long as a member can read them all, and at least one."""
    lengths = np.cumsum([found[at].end - found[at].start + 1 for at in order])
    return list(order[: max(1, int((lengths <= MAX_CHARACTERS).sum()))])


def _further_requests(
    chosen: Sequence[int], intents: Flags, order: Sequence[int], found: Sequence[Passage], evidence: Evidence
) -> list[int]:
    """List the familiar passages of the body that ask for an intent which no better one has."""
    further, words = [], sum(found[at].words for at in chosen)
    for at in order:
        is_request = at not in chosen and found[at].zone == "body" and evidence.scores[at] >= _FURTHER_REQUEST
        if is_request and (evidence.intents[at] & ~intents).any() and words + found[at].words <= MOST_WORDS:
            further.append(at)
            intents, words = intents | evidence.intents[at], words + found[at].words
    return further
