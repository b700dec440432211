"""Labelled utterances, each with its place in the user's files."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property


@dataclass(frozen=True)
class Dataset:
    """Rows in file order. Texts and labels are stripped and never blank."""

    texts: Sequence[str]
    labels: Sequence[str]
    files: Sequence[str]
    """The name of each row's file, as it is shown to the user."""
    lines: Sequence[int]
    """The line of its file on which each row starts, counted from 1."""
    warnings: tuple[str, ...] = ()
    """What reading had to skip or assume."""

    def __len__(self) -> int:
        return len(self.texts)

    @cached_property
    def intents(self) -> tuple[str, ...]:
        return tuple(sorted(set(self.labels)))


@dataclass(frozen=True)
class Splits:
    """All that DATA, `--validation` and `--test` name."""

    name: str
    train: Dataset
    validation: Dataset | None = None
    test: Dataset | None = None
    credit: str | None = None
    """Who made a public or built-in data set, and its licence."""


@dataclass(frozen=True)
class ReadOptions:
    """The flags that settle how a labelled file is read."""

    text_column: str | None = None
    label_column: str | None = None
    encoding: str | None = None
