"""The tokens that all taggers share, and the way from spans to their tags and back.

An array that has a row for each token holds the tokens of all its texts end to end.
"""

import unicodedata
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import accumulate, pairwise
from operator import attrgetter
from typing import NamedTuple, Self

import numpy as np
import regex

from trainables.arrays import Floats, Ints
from trainables.passages import is_long, passages
from trainables.spans import Span
from trainables.text import MAX_CHARACTERS, MAX_TEXT_LENGTH
from trainables.value import Frozen

OUTSIDE = 0
"""The tag of a token that is in no entity."""

# Korean has spaces, but joins its particles to the name before them.
_BY_CHARACTER = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Hangul}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}ーｰ"
_LETTER = rf"[\p{{L}}--[{_BY_CHARACTER}]]"
# Finer than words, as an entity may be the "London" of "London's" or the "5" of "5kg".
_TOKEN = regex.compile(rf"(?:{_LETTER}\p{{M}}*)+|(?:\p{{Nd}}\p{{M}}*)+|(?![\s\p{{Cc}}\p{{Cf}}])\X", regex.V1)
_TOKENS_PER_BATCH = 2048
_WORDS_PER_WINDOW, _TOKENS_PER_WINDOW = 40, 256
_START, _END = attrgetter("start"), attrgetter("end")


class Token(NamedTuple):
    start: int
    end: int
    word: str
    """With case and compatibility forms, such as full-width letters, folded."""


def tokenise(text: str) -> tuple[Token, ...]:
    """Cut a text into runs of letters, runs of digits and single other characters, with offsets into `text`."""
    return _short_tokens(text) if len(text) <= MAX_CHARACTERS else _long_tokens(text)


def _tokens(text: str) -> tuple[Token, ...]:
    first = len(text) - len(text.lstrip())
    last = first + MAX_TEXT_LENGTH
    # One character more shows whether the last token is whole.
    found = _TOKEN.finditer(text[: last + 1], first)
    return tuple(Token(each.start(), each.end(), _fold(each[0])) for each in found if each.end() <= last)


# A long text's tokens may take megabytes, so few of those are kept.
_short_tokens, _long_tokens = lru_cache(maxsize=4096)(_tokens), lru_cache(maxsize=16)(_tokens)


def windows(text: str) -> list[tuple[int, int]]:
    """Cut a text into what a tagger reads at once: a long one's sentences. End to end, they have the text's tokens."""
    if not is_long(text) or not (tokens := tokenise(text)):
        return [(0, len(text))]
    firsts = {bisect_left(tokens, each.start, key=_START) for each in passages(text, _WORDS_PER_WINDOW)}
    sentences = pairwise(sorted({0, *firsts, len(tokens)}))
    bounds = [at for first, stop in sentences for at in range(first, stop, _TOKENS_PER_WINDOW)]
    return [(tokens[first].start, tokens[stop - 1].end) for first, stop in pairwise([*bounds, len(tokens)])]


def _fold(word: str) -> str:
    return word.lower() if word.isascii() else unicodedata.normalize("NFKC", word).casefold().replace("’", "'")


def token_counts(texts: Sequence[str]) -> Ints:
    return np.array([len(tokenise(text)) for text in texts], dtype=np.int64)


def padded_batches(counts: Ints) -> Iterator[Ints]:
    """Batch texts of about one length, and yield each batch's `positions`. Texts with no token are left out."""
    order = (-counts).argsort(kind="stable")[: np.count_nonzero(counts)]
    starts = counts.cumsum() - counts
    while len(order):
        size = max(1, _TOKENS_PER_BATCH // counts[order[0]])
        rows, order = order[:size], order[size:]
        yield positions(starts[rows], counts[rows])


def positions(starts: Ints, counts: Ints) -> Ints:
    """Index each text's tokens among all tokens, as (texts, longest), with -1 after a text's last."""
    steps = np.arange(counts.max(initial=1))
    return np.where(steps < counts[:, None], starts[:, None] + steps, -1)


def covered(tokens: Sequence[Token], span: Span) -> list[int]:
    """List the indices of the tokens that a span touches."""
    return list(range(bisect_right(tokens, span.start, key=_END), bisect_left(tokens, span.end, key=_START)))


class Kind(NamedTuple):
    """All that a tag says of a span."""

    entity: str
    role: str | None = None
    group: str | None = None


class Found(NamedTuple):
    """A span that a tagger or a list has found."""

    span: Span
    confidence: float
    """Not calibrated: the least of its tags' probabilities, and of the probability that it goes no further."""


class TagSet(Frozen):
    """After `OUTSIDE`, each kind has two tags: an odd one begins a span, and the next continues it (BIO)."""

    kinds: tuple[Kind, ...] = ()

    @classmethod
    def of(cls, spans: Iterable[Iterable[Span]], listed: Iterable[str | None] = ()) -> Self:
        """Make the tags for marked spans and `listed` types. Each type also gets a kind with no role or group."""
        kinds = {Kind(span.entity, span.role, span.group) for row in spans for span in row}
        kinds |= {Kind(kind.entity) for kind in kinds} | {Kind(entity) for entity in listed if entity}
        return cls(kinds=tuple(sorted(kinds, key=lambda kind: [(part is not None, part) for part in kind])))

    @property
    def size(self) -> int:
        return 1 + 2 * len(self.kinds)

    @property
    def entities(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(kind.entity for kind in self.kinds))

    def encode(self, texts: Sequence[str], spans: Sequence[Sequence[Span]]) -> Ints:
        """Tag each token. A token that a span cuts counts whole, and of spans that overlap the longest counts."""
        begins = {kind: 1 + 2 * at for at, kind in enumerate(self.kinds)}
        tags: list[int] = []
        for text, marked in zip(texts, spans, strict=True):
            tokens = tokenise(text)
            row = [OUTSIDE] * len(tokens)
            for span in sorted(marked, key=lambda span: span.start - span.end):
                inside = covered(tokens, span)
                begin = begins.get(Kind(span.entity, span.role, span.group))
                if begin and not any(row[at] for at in inside):
                    for at in inside:
                        row[at] = begin if at == inside[0] else begin + 1
            tags += row
        return np.array(tags, dtype=np.int64)

    def decode(self, texts: Sequence[str], probabilities: Floats) -> list[list[Found]]:
        """Find each text's spans, from the likeliest tags in which only a span that has begun is continued."""
        tokens = [tokenise(text) for text in texts]
        bounds = [0, *accumulate(map(len, tokens))]
        if probabilities.shape != (bounds[-1], self.size):
            raise ValueError(f"Expected {bounds[-1]} tokens by {self.size} tags, but got {probabilities.shape}.")
        rows = zip(tokens, pairwise(bounds), strict=True)
        return [list(self._spans(own, probabilities[start:end])) for own, (start, end) in rows]

    def _spans(self, tokens: Sequence[Token], probabilities: Floats) -> Iterator[Found]:
        tags, chance = probabilities.argmax(axis=1).tolist(), probabilities.item
        if any(_continues(tag) and before not in (tag - 1, tag) for before, tag in pairwise([OUTSIDE, *tags])):
            tags = _viterbi(np.log(np.maximum(probabilities, 1e-30)))
        for first in (at for at, tag in enumerate(tags) if tag % 2):
            inside, stop = tags[first] + 1, first + 1  # the tag that continues this span, and the token after it
            while stop < len(tags) and tags[stop] == inside:
                stop += 1
            goes_on = chance(stop, inside) if stop < len(tags) else 0.0
            span = Span(tokens[first].start, tokens[stop - 1].end, *self.kinds[inside // 2 - 1])
            yield Found(span, min(*map(chance, range(first, stop), tags[first:stop]), 1 - goes_on))


def _continues(tag: int) -> bool:
    return tag != OUTSIDE and tag % 2 == 0


def _viterbi(scores: Floats) -> list[int]:
    """Find one text's best valid tags from its log-probabilities, (tokens, tags), overwriting them."""
    scores[0, 2::2] = -np.inf
    for before, own in pairwise(scores):
        # Any other tag may follow the best one, which is taken to score 0.
        own[2::2] += np.maximum(before[1::2], before[2::2]) - before.max()
    tags = scores.argmax(axis=1).tolist()
    for step in range(len(tags) - 1, 0, -1):
        if _continues(inside := tags[step]):
            tags[step - 1] = inside - int(scores[step - 1, inside - 1] >= scores[step - 1, inside])
    return tags
