"""Searching a text for users' patterns, in a time that is bounded and is that text's own."""

import time
from collections.abc import Sequence
from functools import lru_cache

import regex

from trainables.entity_lists.entity_list import EntityList, compile_pattern
from trainables.spans import Span
from trainables.tags import covered, tokenise

HALF_WIDTH = {0x3000: " "} | {code: chr(code - 0xFEE0) for code in range(0xFF01, 0xFF5F)}
_LEAST_SECONDS, _MOST_SECONDS = 0.01, 0.05
_SECONDS_PER_CHARACTER = 5e-6
"""A long pattern, such as a choice among thousands of words, gets more time."""
_DIGIT = regex.compile(r"\d")


class Pattern:
    def __init__(self, source: str) -> None:
        self._any_case = compile_pattern(source)
        self._cased = regex.compile(source) if "A-Z" in source else None
        self._seconds = min(_LEAST_SECONDS + _SECONDS_PER_CHARACTER * len(source), _MOST_SECONDS)

    def search(self, text: str) -> list[tuple[int, int]] | None:
        """Find the offsets of the matches that cover whole tokens. Give None if the pattern runs out of time."""
        tokens = tokenise(text)
        if not tokens:
            return []
        text = text[: tokens[-1].end]
        forms = [text] if text.isascii() else list({text, text.translate(HALF_WIDTH)})
        try:
            found = self._find_all(self._any_case, forms)
            # Or else [A-Z]{3} would find every word of three letters.
            if found and self._cased:
                with_digits = {each for each in found if _DIGIT.search(text, *each)}
                found = with_digits | self._find_all(self._cased, forms)
        except (TimeoutError, MemoryError):
            return None
        whole = []
        for start, end in found:
            touched = [tokens[at] for at in covered(tokens, Span(start, end, ""))]
            if touched and start <= touched[0].start and touched[-1].end <= end:
                whole.append((touched[0].start, touched[-1].end))
        return whole

    def _find_all(self, pattern: regex.Pattern[str], texts: Sequence[str]) -> set[tuple[int, int]]:
        """Find the offsets of the matches in any of the texts, or raise TimeoutError.

        The library's clock also counts other threads and the garbage collector. So a search is given up only when
        this thread has twice spent the time.
        """
        timeout, overruns = self._seconds, 0
        while overruns < 2:
            started = time.thread_time()
            try:
                return {each.span() for text in texts for each in pattern.finditer(text, timeout=timeout)}
            except TimeoutError:
                if time.thread_time() - started > 0.8 * self._seconds:
                    overruns += 1
                else:
                    timeout *= 2
        raise TimeoutError


@lru_cache(maxsize=4096)  # each of a model's taggers asks, and so do its lists
def find_patterns(sources: tuple[str, ...], text: str) -> list[list[tuple[int, int]]]:
    """Find each pattern's matches in a text. A pattern that runs out of time has none."""
    return [pattern.search(text) or [] for pattern in compiled(sources)]


@lru_cache(maxsize=16)
def compiled(sources: tuple[str, ...]) -> tuple[Pattern, ...]:
    return tuple(map(Pattern, sources))


def drop_slow_patterns(lists: Sequence[EntityList], texts: Sequence[str]) -> tuple[list[EntityList], tuple[str, ...]]:
    """Take out the patterns that run out of time on any of the texts, and also return them."""
    sources = tuple(source for each in lists if each.entity for source in each.patterns)
    slow = {
        source
        for source, pattern in zip(sources, compiled(sources), strict=True)
        if any(pattern.search(text) is None for text in texts)
    }
    kept = [
        each.model_copy(update={"patterns": tuple(source for source in each.patterns if source not in slow)})
        for each in lists
    ]
    return kept, tuple(sorted(slow))
