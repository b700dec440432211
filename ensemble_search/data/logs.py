"""The distinct texts of a log and how often each came, in memory that does not grow with the log."""

from collections.abc import Iterable
from dataclasses import dataclass
from hashlib import blake2b

from trainables.text import clean

MOST_TEXTS = 20_000
_HELD_BYTES = 2**27
_BYTES_PER_ENTRY = 100


@dataclass(frozen=True)
class Logs:
    texts: list[str]
    """Distinct, cleaned and not blank. Their order does not depend on the file's."""
    counts: list[int]
    total: int
    """All the texts that were not blank."""
    least_weight: float = 0.0
    """In a sample, a text stands for this many of the log's, or for its own count if that is more."""
    warnings: tuple[str, ...] = ()

    @property
    def sampled(self) -> bool:
        return self.least_weight > 0

    @property
    def weights(self) -> list[int]:
        """How many of the log's lines each text stands for."""
        return [max(count, round(self.least_weight)) for count in self.counts]


def count_texts(texts: Iterable[str], most: int, held_bytes: int = _HELD_BYTES) -> Logs:
    """Count distinct texts. Of more than `most`, keep a sample in which a text's chance grows with its count.

    This is priority sampling (Duffield, Lund and Thorup, 2007), with a text's hash as its random number. Whenever
    memory is full, the lower half is forgotten, so a text that was rare until then may be counted short.
    """
    counts: dict[str, int] = {}
    total = size = 0
    least = 0.0
    for text in filter(None, map(clean, texts)):
        total += 1
        if text in counts:
            counts[text] += 1
            continue
        counts[text] = 1
        size += _bytes_held(text)
        if size > held_bytes:
            counts, least = _sample(counts, len(counts) // 2, least)
            size = sum(map(_bytes_held, counts))
    counts, least = _sample(counts, most, least)
    return Logs(list(counts), list(counts.values()), total, least)


def _bytes_held(text: str) -> int:
    return text.__sizeof__() + _BYTES_PER_ENTRY


def _sample(counts: dict[str, int], most: int, least: float) -> tuple[dict[str, int], float]:
    """Keep the `most` texts of highest priority. Also return the highest priority left out so far."""

    def priority(text: str) -> float:
        return counts[text] * 2.0**64 / (1 + int.from_bytes(blake2b(text.encode(), digest_size=8).digest()))

    ranked = sorted(counts, key=priority, reverse=True)
    return {text: counts[text] for text in ranked[:most]}, max([least, *map(priority, ranked[most : most + 1])])
