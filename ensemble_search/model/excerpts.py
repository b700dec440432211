"""Choosing the excerpt of a long text that members then read in its place."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import regex
from numpy.typing import NDArray

from trainables.arrays import Flags, Ints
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
_GLANCE_ERROR = 5.0
"""The whole ensemble seldom scores a likely request higher than a cascade's first stage does by more than this."""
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


Judge = Callable[[list[str]], Evidence]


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

    def excerpt(self, text: str, evidence_of: Judge, glance_at: Judge | None, several: bool) -> Excerpt:
        """Choose what to read of a clean text: its best run of passages and, with `several` intents, its other ones.

        `glance_at` is a cheaper judge. What it shows to be hopeless is not given to `evidence_of`.
        """
        found = passages(text)
        relevance = self.relevance(text, found)
        if self.is_spread:
            return spread_excerpt(text, found, relevance)

        def best_first(runs: Sequence[list[int]]) -> tuple[list[list[int]], Evidence]:
            texts = [joined_text(text, [found[at] for at in run]) for run in runs]
            words = np.array([sum(found[at].words for at in run) for run in runs]).clip(max=_FULL_WORDS)
            priors = np.array([relevance[run].max() for run in runs]) + _BREVITY * np.log(words / _FULL_WORDS)
            kept = _hopeful(texts, priors, evidence_of, glance_at) if glance_at else np.arange(len(runs))
            evidence = evidence_of([texts[each] for each in kept])
            ranks = np.argsort(-evidence.scores - priors[kept], kind="stable")
            return [runs[each] for each in kept[ranks]], Evidence(evidence.scores[ranks], evidence.intents[ranks])

        singles, evidence = best_first([[at] for at in range(len(found))])
        order = [at for (at,) in singles]
        (best, *_), of_runs = best_first([singles[0], *_runs_around(order[:_SEEDS], found), _opening(found)])
        further = _further_requests(best, of_runs.intents[0], order, found, evidence) if several else []
        read = [found[at] for at in sorted(best + further)]
        return Excerpt(joined_text(text, read), found[best[0]].start, found[best[-1]].end, read)


def _hopeful(texts: list[str], priors: Scores, evidence_of: Judge, glance_at: Judge) -> Ints:
    """List the texts that may beat the one which looks best at a glance. The worse that one proves, the more may."""
    hopes = glance_at(texts).scores + priors
    favourite = hopes.argmax()
    to_beat = evidence_of([texts[favourite]]).scores[0] + priors[favourite]
    may_win = np.minimum(hopes + _GLANCE_ERROR, priors) >= to_beat  # a certain request has an evidence of 0
    may_win[favourite] = True
    return np.flatnonzero(may_win)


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
    """List the body's familiar passages that ask for an intent which no better one has. `evidence` is in `order`."""
    further, words = [], sum(found[at].words for at in chosen)
    for at, score, own in zip(order, evidence.scores, evidence.intents, strict=True):
        is_request = at not in chosen and found[at].zone == "body" and score >= _FURTHER_REQUEST
        if is_request and (own & ~intents).any() and words + found[at].words <= MOST_WORDS:
            further.append(at)
            intents, words = intents | own, words + found[at].words
    return further
