"""Users' text and line numbers, made safe and short enough to stand in a message."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Self, TypeVar

from ensemble_search.errors import UserError

T = TypeVar("T")

SHOWN = 5
"""How many cases a warning names before it only counts the rest."""
_QUOTED_LENGTH = 60
# Controls, surrogates, line separators and direction overrides. Joiners stay: Hindi, Persian and emoji need them.
_UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff\u2028-\u202e\u2066-\u2069]")


def printable(text: str) -> str:
    """Escape control characters, so that a text stays on one line and cannot steer a terminal."""
    return _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], text)


def quote(text: str) -> str:
    """Shorten and quote a text, spelling out whatever is invisible but for the joiners."""
    shown = repr(text if len(text) <= _QUOTED_LENGTH else text[:_QUOTED_LENGTH] + "...")
    return shown.replace(r"\u200c", "\u200c").replace(r"\u200d", "\u200d")


def counted(number: int, noun: str) -> str:
    """Put a number before a noun, as in `1 row` and `1,200 rows`."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def some(items: Sequence[T], show: Callable[[T], str], separator: str = ", ", shown: int = SHOWN) -> str:
    """Join the first few items, and say how many more there are."""
    rest = f" and {len(items) - shown:,} more" if len(items) > shown else ""
    return separator.join(map(show, items[:shown])) + rest


def on_lines(lines: Sequence[int]) -> str:
    """Name line numbers, as in `line 3` and `lines 3, 8`."""
    distinct = list(dict.fromkeys(lines))
    return f"line{'' if len(distinct) == 1 else 's'} {some(distinct, str, shown=2 * SHOWN)}"


class Warnings:
    """What reading had to skip or assume, in the order in which it was found. Each warning is given once."""

    def __init__(self) -> None:
        self._lines: dict[tuple[str, str], list[int]] = defaultdict(list)

    def append(self, warning: str) -> None:
        self._lines["", warning] = []

    def __iadd__(self, warnings: Iterable[str]) -> Self:
        self._lines.update({("", warning): [] for warning in warnings})
        return self

    def note(self, file: str, line: int, message: str) -> None:
        """Add a line to a warning about many. Its message says `{rows}` for their number, and `{lines}` for them."""
        self._lines[file, message].append(line)

    def __iter__(self) -> Iterator[str]:
        for (file, message), lines in self._lines.items():
            if lines:
                yield f"{file}: " + message.format(rows=counted(len(lines), "row"), lines=on_lines(sorted(lines)))
            else:
                yield message


def unread(name: str, parts: Sequence[str]) -> list[str]:
    """Warn of keys, columns, sheets or files that hold texts and are not read, if there are any."""
    advice = "If they are utterances to learn from, make them rows like the others."
    return [f"{name}: these parts hold texts, but are not read: {some(parts, quote)}. {advice}"] if parts else []


@contextmanager
def noting(warnings: Iterable[str]) -> Iterator[None]:
    """Add earlier warnings to an error, as a wrong guess of theirs may be its cause."""
    try:
        yield
    except UserError as error:
        raise UserError(" ".join([str(error), *warnings])) from None
