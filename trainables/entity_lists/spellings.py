"""An index of listed spellings that is quick to build, since it tokenises none of them."""

import unicodedata
from bisect import bisect_left, bisect_right
from functools import lru_cache

import regex

from trainables.text import without_accents

_IGNORED = regex.compile(r"[\s\p{M}\p{Cc}\p{Cf}\p{Emoji_Modifier}]")


class _Skeletons(dict[int, str]):
    def __missing__(self, code: int) -> str:
        folded = unicodedata.normalize("NFKD", chr(code)).casefold().replace("’", "'")
        self[code] = kept = unicodedata.normalize("NFKD", without_accents(_IGNORED.sub("", folded)))
        return kept


_SKELETONS = _Skeletons()


def skeleton(text: str) -> str:
    """Take case, width, marks and spaces off a text. Two texts that may match each other have the same skeleton."""
    return text.translate(_SKELETONS)


class SpellingIndex:
    def __init__(self, spellings: tuple[str, ...]) -> None:
        skeletons = list(map(skeleton, spellings))
        self._positions = sorted(range(len(skeletons)), key=skeletons.__getitem__)
        self._sorted = [skeletons[at] for at in self._positions]

    def find(self, key: str) -> list[int]:
        """List the positions of the spellings that have this skeleton, in order."""
        return self._positions[bisect_left(self._sorted, key) : bisect_right(self._sorted, key)]

    def next_from(self, key: str) -> str:
        """Give the first skeleton that is not before `key`. If any begins with `key`, this one does."""
        at = bisect_left(self._sorted, key)
        return self._sorted[at] if at < len(self._sorted) else ""


index_of = lru_cache(maxsize=2)(SpellingIndex)  # a model's taggers and its gazetteer mostly have the same lists
