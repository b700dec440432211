"""What taggers read of a token besides a pretrained vector: its spelling, its neighbours and its list matches."""

from collections.abc import Sequence
from functools import cache, lru_cache
from pathlib import Path
from typing import Self
from zlib import crc32

import numpy as np
import regex
from safetensors.numpy import load_file, save_file

from trainables.arrays import Flags, Ints
from trainables.entity_lists.entity_list import LISTS_FILE, EntityList, dump_lists, parse_lists
from trainables.entity_lists.matcher import ListMatcher
from trainables.entity_lists.patterns import drop_slow_patterns
from trainables.neural.vocabulary import UNKNOWN
from trainables.tags import covered, token_counts, tokenise

WORD, SHAPE, PREFIX_2, PREFIX_4, SUFFIX_2, SUFFIX_3 = range(6)
Template = tuple[tuple[int, int], ...]
"""One feature: for each of some tokens, how far ahead it is and which of the attributes above is read."""

_KEYS = "features.safetensors"
_SHAPES = [
    (regex.compile(run), mark) for run, mark in [(r"\p{Ll}+", "a"), (r"\p{Lu}+", "A"), (r"\p{Lo}+", "o"), (r"\d", "0")]
]
_MIXER = np.int64(0x2545F4914F6CDD1D)
_UNLISTED_SHARE = 0.25


class TokenFeatures:
    """Numbers the features of tokens. They are known by their hashes, `keys`, and their ids follow `UNKNOWN`."""

    def __init__(self, templates: Sequence[Template], keys: Ints, lists: Sequence[EntityList]) -> None:
        self._templates, self._keys = templates, keys
        self._matcher = ListMatcher([each for each in lists if each.entity], strict=True)
        self._columns = {name: 2 * at for at, name in enumerate(dict.fromkeys(e.entity for e in self._matcher.lists))}
        self.size, self.flags = len(keys) + UNKNOWN + 1, 2 * len(self._columns)

    @classmethod
    def of(cls, templates: Sequence[Template], texts: Sequence[str], lists: Sequence[EntityList], limit: int) -> Self:
        """Keep the `limit` most frequent features of the texts, and the patterns that are quick enough on them."""
        lists, _ = drop_slow_patterns(lists, texts)
        keys, counts = np.unique(_hashes(templates, texts), return_counts=True)
        return cls(templates, np.sort(keys[np.argsort(-counts, kind="stable")[:limit]]), lists)

    @classmethod
    def load(cls, templates: Sequence[Template], folder: Path) -> Self:
        lists = parse_lists((folder / LISTS_FILE).read_bytes())
        return cls(templates, load_file(folder / _KEYS)["keys"], lists)

    def save(self, folder: Path) -> None:
        save_file({"keys": self._keys}, folder / _KEYS)
        (folder / LISTS_FILE).write_bytes(dump_lists(self._matcher.lists))

    def ids(self, texts: Sequence[str]) -> Ints:
        """Look up each token's feature for each template, (tokens, templates)."""
        hashes = _hashes(self._templates, texts)
        if not len(self._keys):
            return np.full_like(hashes, UNKNOWN)
        at = self._keys[:-1].searchsorted(hashes)
        return np.where(self._keys[at] == hashes, at + UNKNOWN + 1, UNKNOWN)

    def matches(self, texts: Sequence[str]) -> Flags:
        """Flag, for each token and list, whether a match begins and whether one continues there, (tokens, flags)."""
        counts = token_counts(texts)
        flags = np.zeros((counts.sum(), self.flags), dtype=bool)
        for text, first, spans in zip(texts, counts.cumsum() - counts, self._matcher.matches(texts), strict=True):
            for span in spans:
                inside, column = first + np.array(covered(tokenise(text), span)), self._columns[span.entity]
                flags[inside[0], column] = flags[inside[1:], column + 1] = True
        return flags


def hide_some_matches(matches: Flags, rng: np.random.Generator) -> Flags:
    """Hide some texts' list matches, (texts, length, flags), so that training learns unlisted values too."""
    return matches & (rng.random((len(matches), 1, 1)) >= _UNLISTED_SHARE)


def _hashes(templates: Sequence[Template], texts: Sequence[str]) -> Ints:
    """Hash each token's feature for each template, (tokens, templates)."""
    reach = max(abs(ahead) for template in templates for ahead, _ in template)
    edge = [(0,) * (SUFFIX_3 + 1)] * reach
    rows, real = list(edge), list[int]()
    for text in texts:
        tokens = tokenise(text)
        real += range(len(rows), len(rows) + len(tokens))
        rows += [_attribute_hashes(text[start:end], word) for start, end, word in tokens] + edge
    attributes, at = np.array(rows, dtype=np.int64).reshape(-1, SUFFIX_3 + 1), np.array(real, dtype=np.int64)[:, None]
    hashes = np.arange(1, len(templates) + 1)[None].repeat(len(at), axis=0)
    for columns, ahead, attribute in _by_position(tuple(templates)):
        hashes[:, columns] = hashes[:, columns] * _MIXER + attributes[at + ahead, attribute]
    return hashes


@cache
def _by_position(templates: tuple[Template, ...]) -> list[Ints]:
    """Gather the templates' first tokens, then their second, and so on, as arrays of template, distance, attribute."""
    return [
        np.array([(column, *each[position]) for column, each in enumerate(templates) if position < len(each)]).T
        for position in range(max(map(len, templates)))
    ]


@lru_cache(maxsize=2**15)
def _attribute_hashes(written: str, word: str) -> tuple[int, ...]:
    shape = written
    for run, mark in _SHAPES:
        shape = run.sub(mark, shape)
    parts = word, shape, word[:2], word[:4], word[-2:], word[-3:]
    return tuple(crc32(part.encode(errors="surrogatepass")) for part in parts)
