"""Users' text and line numbers, made safe and short enough to stand in a message."""

from collections.abc import Callable, Sequence
from typing import TypeVar

T = TypeVar("T")

SHOWN = 5
"""How many cases a warning names before it only counts the rest."""
_QUOTED_LENGTH = 60


def printable(text: str) -> str:
    """Escape whatever could move the cursor, colour the terminal or reorder a line."""
    return "".join(character if character.isprintable() else ascii(character)[1:-1] for character in text)


def quote(text: str) -> str:
    return repr(text if len(text) <= _QUOTED_LENGTH else text[:_QUOTED_LENGTH] + "...")


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def some(items: Sequence[T], show: Callable[[T], str], separator: str = ", ", shown: int = SHOWN) -> str:
    """The first few items, and how many more there are."""
    rest = f" and {len(items) - shown:,} more" if len(items) > shown else ""
    return separator.join(map(show, items[:shown])) + rest


def on_lines(lines: Sequence[int]) -> str:
    distinct = list(dict.fromkeys(lines))
    return f"line{'' if len(distinct) == 1 else 's'} {some(distinct, str, shown=2 * SHOWN)}"
