"""The labelled rows that a model was given, each with what it answered when that row was held out.

They are kept beside the model and not in it, since a model folder holds no text.
"""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from ensemble_search.data.dataset import Pick
from ensemble_search.data.picks import UNCHECKED
from ensemble_search.model.manifest import Manifest
from ensemble_search.model.prediction import Entity
from ensemble_search.run.database import DATABASE
from ensemble_search.run.finding import RECORD
from ensemble_search.run.releases import release_folder
from ensemble_search.storage import stored
from ensemble_search.storage.files import write_whole
from ensemble_search.storage.versions import FORMAT
from trainables.arrays import Targets
from trainables.value import Frozen

_OF_LAST_SEARCH = "model-rows.json"

Mark = tuple[int, int, str]
"""An entity's start, end and type."""


class Answer(NamedTuple):
    guess: tuple[str, ...]
    """The best guess, rejected or not."""
    rejected: bool
    entities: tuple[Mark, ...] | None = None
    """None if it is not known what the taggers find."""

    @property
    def served(self) -> tuple[str, ...]:
        return () if self.rejected else self.guess


class ModelRow(NamedTuple):
    text: str
    intents: tuple[str, ...]
    """Sorted. Empty if the text should get none, as when it is out of scope."""
    pick: Pick = "given"
    file: str = ""
    entities: tuple[Mark, ...] | None = None
    """None if nobody has looked for any."""
    held_out: Answer | None = None
    """By members that were not trained on it. None if it was never held out."""

    @property
    def is_the_owners(self) -> bool:
        """Whether the run's owner gave this example its label."""
        return self.pick not in UNCHECKED


class ModelRows(Frozen):
    format: int = FORMAT
    model: str
    """The id of the model whose answers these are."""
    rows: tuple[ModelRow, ...]


def named(manifest: Manifest, targets: Targets) -> list[tuple[str, ...]]:
    """Turn each row's intents into their sorted names."""
    names: list[list[str]] = [[] for _ in targets]
    for row, column in zip(*manifest.policy.objective.pairs(targets), strict=True):
        names[row].append(manifest.intents[column])
    return [tuple(sorted(each)) for each in names]


def marks_of(entities: Iterable[Entity]) -> tuple[Mark, ...]:
    return tuple((each["start"], each["end"], each["entity"]) for each in entities)


def write_rows(run: Path, rows: ModelRows, *, released: bool = False) -> None:
    """Store the rows of the run's last search or, if `released`, those of a model that may become a release.

    An LLM's are left out. They may be logged messages, which must not outlast the log. Other rows that came later than
    DATA may be users' texts too, so the file is then as private as the log.
    """
    rows = ModelRows(model=rows.model, rows=tuple(row for row in rows.rows if row.pick != "llm"))
    path = _of_release(run, rows.model) if released else run / _OF_LAST_SEARCH
    is_private = any(row.pick not in ("given", "description") for row in rows.rows)
    path.parent.mkdir(exist_ok=True)
    write_whole(path, stored.dump(rows), like=run / (DATABASE if is_private else RECORD))


def read_rows(run: Path, model_id: str) -> ModelRows | None:
    """Read the rows that are stored for this model or, if none are, those of the run's last search."""
    for path in _of_release(run, model_id), run / _OF_LAST_SEARCH:
        if os.access(path, os.R_OK):
            return stored.load(path, ModelRows, "Delete it. `promote` then has fewer rows to judge by.")
    return None


def _of_release(run: Path, model_id: str) -> Path:
    return release_folder(run, model_id).with_suffix(".json")
