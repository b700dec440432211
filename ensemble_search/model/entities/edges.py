"""Moving the edges of the taggers' spans to where an entity can begin and end."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple, Self

import regex

from trainables.spans import Span
from trainables.tags import Found, covered, tokenise
from trainables.value import Frozen

_STOPS = ".,;:。，、；：،؛।"
_EXCLAMATIONS = "!?！？؟…"
_BRACKETS = frozenset('()[]{}"“”«»')
_PAIRS = tuple(zip('([{<"“„«（「《', ')]}>"”“»）」》', strict=True))
_ABBREVIATION = regex.compile(
    r"(?ir)\b(?:\p{L}\. ?\p{L}|inc|ltd|corp|bros|jr|sr|st|ave|rd|blvd|dr|mr|mrs|ms|prof|dept|etc|(?<=\s)co|ph\.d)\.$"
)
_APOSTROPHE = regex.compile(r"['’]")
_NAME_WITH_APOSTROPHE = regex.compile(r"(?i)\b[odl]['’]\p{L}[\p{L}\p{M}]{2,}")
_LEAST_CUTS = 2
_SHORTEST_STEM = 2


class Affixes(Frozen):
    """What rows leave out of one type's spans at one end of a word, such as an Arabic prefix or a Turkish suffix.

    A tagger can only tag the whole word. For suffixes, all strings here are spelt backwards.
    """

    cut: tuple[str, ...] = ()
    """Those that some row leaves out, the longest first. They are cut off any word that leaves one of `stems`."""
    usual: tuple[str, ...] = ()
    """Those that are cut off unknown words too: of several letters, and more often left out than marked."""
    stems: tuple[str, ...] = ()
    """The marked parts of the words at this end of the spans."""

    @classmethod
    def of(cls, words: Sequence[tuple[str, str]]) -> Self:
        """Learn from words at this end of marked spans, each as the part that is left out and the marked part."""
        counts = Counter(affix for affix, _ in words if affix and not affix.isdigit())
        if not counts:
            return cls()
        stems = [stem for _, stem in words]
        usual = [
            affix
            for affix, count in counts.items()
            if len(affix) > 1 and count >= _LEAST_CUTS and count > sum(stem.startswith(affix) for stem in stems)
        ]
        longest_first = sorted(counts, key=lambda affix: (-len(affix), affix))
        return cls(cut=tuple(longest_first), usual=tuple(sorted(usual)), stems=tuple(sorted(set(stems))))

    def length(self, word: str) -> int:
        """Count the characters to cut off a word."""
        affixes = [affix for affix in self.cut if word.startswith(affix) and len(word) - len(affix) >= _SHORTEST_STEM]
        if not affixes or word in self.stems:
            return 0
        before_stem = [affix for affix in affixes if word[len(affix) :] in self.stems]
        usual = [affix for affix in affixes if affix in self.usual]
        return len(next(iter(before_stem or usual), ""))


class Edges(Frozen):
    """What one type's spans neither begin nor end with."""

    stops: str = _STOPS
    """The punctuation that no marked span ends with. By default, a name such as Yahoo! keeps its mark."""
    keeps_brackets: bool = True
    """Whether the brackets or quotes around a span may be part of it."""
    prefixes: Affixes = Affixes()
    suffixes: Affixes = Affixes()

    def trim(self, text: str, span: Span) -> Span:
        """Take punctuation and affixes off a span."""
        span = _without_stops(text, span, self.stops)
        if not self.keeps_brackets:
            span = _without_brackets(text, span)
        if not (self.prefixes.cut or self.suffixes.cut):
            return span
        tokens = tokenise(text)
        inside = covered(tokens, span)
        first, last = tokens[inside[0]], tokens[inside[-1]]
        start = span.start + self.prefixes.length(_lower(text[span.start : first.end]))
        end = span.end - self.suffixes.length(_lower(text[max(start, last.start) : span.end])[::-1])
        return span._replace(start=start, end=end)


_DEFAULT_EDGES = Edges()


class MarkedEdges(NamedTuple):
    """How one marked span begins and ends."""

    entity: str
    stops: str
    """The punctuation at its end, but for an abbreviation's."""
    has_brackets: bool
    first: tuple[str, str]
    """Its first word, as `Affixes.of` takes it."""
    last: tuple[str, str]


def marked_edges(text: str, spans: Sequence[Span]) -> Iterator[MarkedEdges]:
    tokens = tokenise(text) if spans else ()
    for span in spans:
        if inside := covered(tokens, span):
            first, last = tokens[inside[0]], tokens[inside[-1]]
            prefix, head = text[first.start : span.start], text[span.start : min(first.end, span.end)]
            tail, suffix = text[max(last.start, span.start) : span.end], text[span.end : last.end]
            stops = text[_without_stops(text, span, _STOPS + _EXCLAMATIONS).end : span.end]
            yield MarkedEdges(
                span.entity,
                stops,
                has_brackets=_without_brackets(text, span) != span,
                first=(_lower(prefix), _lower(head)),
                last=(_lower(suffix)[::-1], _lower(tail)[::-1]),
            )


def learn_edges(marked: Iterable[MarkedEdges]) -> dict[str, Edges]:
    """Learn the edges of each type that rows mark."""
    by_type: defaultdict[str, list[MarkedEdges]] = defaultdict(list)
    for each in marked:
        by_type[each.entity].append(each)
    learned = {}
    for entity, spans in sorted(by_type.items()):
        kept = "".join(each.stops for each in spans)
        learned[entity] = Edges(
            stops="".join(mark for mark in _STOPS + _EXCLAMATIONS if mark not in kept),
            keeps_brackets=any(each.has_brackets for each in spans),
            prefixes=Affixes.of([each.first for each in spans]),
            suffixes=Affixes.of([each.last for each in spans]),
        )
    return learned


def mend_edges(text: str, found: Sequence[Found], matches: Sequence[Span], edges: dict[str, Edges]) -> list[Found]:
    """Make whole the words that spans split at an apostrophe, and take off punctuation and affixes.

    Nothing is taken off a span that is just what its type's list has. A bracket on its own is dropped.
    """
    if _APOSTROPHE.search(text):
        found = _across_apostrophes(text, found)
    listed = {match[:3] for match in matches}
    return [
        Found(span if span[:3] in listed else edges.get(span.entity, _DEFAULT_EDGES).trim(text, span), confidence)
        for span, confidence in found
        if text[span.start : span.end] not in _BRACKETS
    ]


def _across_apostrophes(text: str, found: Sequence[Found]) -> list[Found]:
    """Join spans of one type that only an apostrophe parts, and finish a name such as O'Brien."""
    joined: list[Found] = []
    for span, confidence in found:
        if joined and _only_apostrophe_parts(text, joined[-1].span, span):
            before = joined.pop()
            span, confidence = span._replace(start=before.span.start), max(confidence, before.confidence)
        joined.append(Found(span, confidence))
    for name in _NAME_WITH_APOSTROPHE.finditer(text):
        touching = [
            at for at, each in enumerate(joined) if each.span.start < name.end() and name.start() < each.span.end
        ]
        if len(touching) == 1:
            span, confidence = joined[touching[0]]
            # French and Italian leave d' and l' out of a name, as in "d'Orléans".
            start = min(span.start, name.start()) if name[0][0] in "Oo" else span.start
            joined[touching[0]] = Found(span._replace(start=start, end=max(span.end, name.end())), confidence)
    return joined


def _only_apostrophe_parts(text: str, left: Span, right: Span) -> bool:
    around = text[left.end - 1 : right.start + 1]
    is_one_word = len(around) <= 3 and _APOSTROPHE.sub("", around, count=1).isalnum() and not around.isalnum()
    return left.entity == right.entity and is_one_word


def _without_stops(text: str, span: Span, stops: str) -> Span:
    """Take these marks off a span's end, but for an abbreviation's full stop."""
    if text[span.end - 1] not in stops:
        return span
    typed = text[span.start : span.end]
    kept = typed.rstrip(stops + " ")
    if _ABBREVIATION.search(typed[: len(kept) + 1]):
        kept += "."
    return span._replace(end=span.start + len(kept)) if any(map(str.isalnum, kept)) else span


def _without_brackets(text: str, span: Span) -> Span:
    """Take off a span the brackets or quotes that enclose all the rest of it. One of the two may lie just outside."""
    for opening, closing in _PAIRS:
        if opening not in text:
            continue
        start = span.start + (text[span.start] == opening)
        end = span.end - (text[span.end - 1] == closing)
        inner = text[start:end]
        is_enclosed = text[start - 1 : end + 1] == opening + inner + closing
        if is_enclosed and inner and inner == inner.strip() and opening not in inner and closing not in inner:
            return span._replace(start=start, end=end)
    return span


def _lower(word: str) -> str:
    """Lower-case a word, and keep its length."""
    return word.replace("İ", "i").lower()
