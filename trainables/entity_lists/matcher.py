"""Finding listed values and patterns in texts."""

import unicodedata
from bisect import bisect_left, bisect_right
from collections.abc import Collection, Iterator, Sequence
from functools import lru_cache
from itertools import chain

import regex

from trainables.entity_lists.entity_list import EntityList
from trainables.entity_lists.patterns import HALF_WIDTH, compiled, find_patterns
from trainables.spans import Span
from trainables.tags import tokenise
from trainables.text import without_accents

# Letters and digits that take turns twice or more, as in "B2A1". The two parts of "5kg" are words of their own.
_CODE = regex.compile(r"(?<![A-Za-z\d])(?:[A-Za-z]++\d++[A-Za-z]|\d++[A-Za-z]++\d)[A-Za-z\d]*+")
# Arabic and Hebrew join a conjunction, a preposition and the article to the next word.
_PREFIX = regex.compile(r"[وف]?(?:[بكل]|[بك]?ال|لل)?|ו?ש?(?:[בכל]|מ?ה?)")
_MAY_HAVE_PREFIX = regex.compile(r"[\p{Arabic}\p{Hebrew}]")
_LONGEST_PREFIX = 4
_SHORTEST_AFTER_PREFIX = 3
_MOST_BLANK_TOKENS = 8  # of a value: lone marks, say, which have no skeleton
_BLANK = regex.compile(r"[\s\p{M}\p{Cc}\p{Cf}\p{Emoji_Modifier}]")

Words = tuple[str, ...]


class ListMatcher:
    """Finds values and patterns. A match ignores case and width, covers whole tokens, and is no part of a code.

    Unless it is `strict`, a value also matches whatever its accents, and after an Arabic or Hebrew prefix.
    """

    def __init__(self, lists: Sequence[EntityList], *, strict: bool = False) -> None:
        self.lists, self._strict = tuple(lists), strict
        # For each spelling, the value that it stands for and the position of its list.
        spellings, self._values, self._owners = list[str](), list[str](), list[int]()
        for owner, each in enumerate(lists):
            spellings += [*each.values, *chain.from_iterable(each.values.values())]
            self._values += [*each.values, *(value for value, others in each.values.items() for _ in others)]
            self._owners += [owner] * (len(spellings) - len(self._owners))
        self._spellings = tuple(spellings)
        self._skeletons, self._order = _index(self._spellings)
        self._unmatched = [set(each.unmatched) for each in lists]
        self._pattern_types = [each.entity for each in lists if each.entity for _ in each.patterns]
        self._patterns = tuple(source for each in lists if each.entity for source in each.patterns)
        compiled(self._patterns)  # now, so that the first text does not wait

    def canonical(self, entity: str, text: str) -> str | None:
        """Look up the value that `text` stands for, in its type's list and in the synonyms of every type."""
        known = self._values_of(self._look_up(_words(text)))
        own = known.get(entity)
        if own is None:
            return known.get(None)
        alike = [at for at in self._look_up(_words(own)) if _words(self._spellings[at]) == _words(own)]
        return self._values_of(alike).get(None, own)

    def matches(self, texts: Sequence[str]) -> list[list[Span]]:
        """Find each text's matches, by start and longest first. They may overlap. A pattern's has no `value`."""
        if not self._values and not self._patterns:
            return [[] for _ in texts]
        return [self._matches(text) for text in texts]

    def _matches(self, text: str) -> list[Span]:
        found = {span[:3]: span for span in self._value_matches(text)}
        if self._patterns:
            for entity, places in zip(self._pattern_types, find_patterns(self._patterns, text), strict=True):
                for start, end in places:
                    found.setdefault((start, end, entity), Span(start, end, entity))
        return sorted(_outside_codes(text, found.values()), key=lambda span: (span.start, -span.end, span.entity))

    def _value_matches(self, text: str) -> Iterator[Span]:
        tokens, words = tokenise(text), _words(text)
        keys = list(map(_skeleton, words))
        may_have_prefix = not (self._strict or text.isascii()) and _MAY_HAVE_PREFIX.search(text)
        for first, token in enumerate(tokens):
            beginnings = [(token.start, token.word)]
            if may_have_prefix and not self._look_up((token.word,)):
                beginnings += _stems(text, token.start, token.end)
            for start, word in beginnings:
                for last in self._possible_ends(_skeleton(word), keys, first):
                    end = tokens[last].end
                    if start == token.start or end - start >= _SHORTEST_AFTER_PREFIX:
                        yield from self._spans(start, end, (word, *words[first + 1 : last + 1]))

    def _possible_ends(self, key: str, keys: list[str], first: int) -> Iterator[int]:
        """Yield the last token of each run from `first` that has a listed skeleton. `key` is its first word's."""
        for last in range(first, len(keys)):
            key += keys[last] if last > first else ""
            at, is_blank = bisect_left(self._skeletons, key), last - first > len(key) + _MOST_BLANK_TOKENS
            if is_blank or at == len(self._skeletons) or not self._skeletons[at].startswith(key):
                return
            if self._skeletons[at] == key:
                yield last

    def _spans(self, start: int, end: int, words: Words) -> Iterator[Span]:
        """Yield a span for each type that lists these words, unless a list of it looks for no spelling of them."""
        found = self._look_up(words)
        looking = {self._owners[at] for at in found if self._spellings[at] not in self._unmatched[self._owners[at]]}
        declined = {self.lists[self._owners[at]].entity for at in found if self._owners[at] not in looking}
        for entity, value in self._values_of(found).items():
            if entity and entity not in declined:
                yield Span(start, end, entity, value=value)

    def _look_up(self, words: Words) -> list[int]:
        """Find the spellings that match some words. Those with just their accents come first, then those with none."""
        plain, key = self._plain(words), _skeleton("".join(words))
        alike = self._order[bisect_left(self._skeletons, key) : bisect_right(self._skeletons, key)]
        listed = {at: _words(self._spellings[at]) for at in alike}
        found = [at for at, own in listed.items() if own and self._plain(own) == plain]
        return sorted(found, key=lambda at: (listed[at] != words, listed[at] != plain))

    def _values_of(self, spellings: list[int]) -> dict[str | None, str]:
        """Give each entity type the value of its first one among these spellings."""
        return {self.lists[self._owners[at]].entity: self._values[at] for at in reversed(spellings)}

    def _plain(self, words: Words) -> Words:
        """Take the accents off words, unless the matcher is strict."""
        return words if self._strict else tuple(map(without_accents, words))


def _skeleton(text: str) -> str:
    """Take case, width, marks and spaces off a text. Words that may match have one skeleton, found with no tokens."""
    return "".join(map(_character_skeleton, text))


@lru_cache(maxsize=2**16)
def _character_skeleton(character: str) -> str:
    folded = unicodedata.normalize("NFKD", character).casefold().replace("’", "'")
    return unicodedata.normalize("NFKD", without_accents(_BLANK.sub("", folded)))


@lru_cache(maxsize=2)  # a model's taggers and its gazetteer mostly have the same lists
def _index(spellings: tuple[str, ...]) -> tuple[list[str], list[int]]:
    """Sort the spellings' skeletons, and give the position that each one's spelling has."""
    skeletons = list(map(_skeleton, spellings))
    order = sorted(range(len(skeletons)), key=skeletons.__getitem__)
    return [skeletons[at] for at in order], order


def _stems(text: str, start: int, end: int) -> Iterator[tuple[int, str]]:
    """Yield what each possible prefix leaves of a word, with where that starts."""
    for cut in range(start + 1, min(start + _LONGEST_PREFIX + 1, end)):
        if _PREFIX.fullmatch(text, start, cut) and text[cut].isalpha():
            yield cut, text[cut:end]


def _outside_codes(text: str, spans: Collection[Span]) -> list[Span]:
    """Drop the spans that start or end inside a code such as `B2A1`."""
    codes = _CODE.finditer(text.translate(HALF_WIDTH)) if spans else ()
    inside = {at for code in codes for at in range(code.start() + 1, code.end())}
    return [span for span in spans if span.start not in inside and span.end not in inside]


def _words(text: str) -> Words:
    return tuple(token.word for token in tokenise(text))
