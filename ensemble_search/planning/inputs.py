"""The first stage of a search: reading every file that the user named, and what the run remembers."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from ensemble_search.data.dataset import ReadOptions, Splits
from ensemble_search.data.logs import Logs
from ensemble_search.data.memory import origin
from ensemble_search.data.messages import counted, quote, some
from ensemble_search.data.sources import load_splits, read_descriptions, read_logs
from ensemble_search.planning.added import Added, with_added
from ensemble_search.planning.described import leans_on_descriptions, with_description_rows
from ensemble_search.planning.settings import Settings
from ensemble_search.planning.unlabelled import Unlabelled, unlabelled_of
from ensemble_search.run import messages
from ensemble_search.run.labels import Memory


@dataclass(frozen=True)
class Given:
    """What the user's files hold, but for those of `--add`."""

    source: str | None
    """Tells one DATA from another: its path, or the name of rows that have none. None for a run with no DATA."""
    splits: Splits
    logs: Logs | None = None
    is_recalled: bool = False
    """Whether `retrain` gave it, in which case the run's copy may stand in for a file."""


@dataclass(frozen=True)
class Data:
    splits: Splits
    """With the run's labels, and the rows and corrections of `--add`."""
    added: Added
    unlabelled: Unlabelled
    given: Given
    reading: ReadOptions
    logged_since: float | None = None
    """If any text comes from the server's log, the time of the oldest."""


def read_given(settings: Settings) -> Given:
    data = os.fspath(settings.data) if isinstance(settings.data, os.PathLike) else settings.data
    validation, test = (None if each is None else origin(each) for each in (settings.validation, settings.test))
    splits = with_named_descriptions(load_splits(data, validation, test, settings.reading), settings)
    is_path = isinstance(data, str) and os.path.lexists(data)
    return Given(source_of(str(data)) if is_path else splits.name, splits, read_named_logs(settings))


def with_named_descriptions(splits: Splits, settings: Settings) -> Splits:
    if settings.descriptions is None:
        return splits
    return with_descriptions(splits, read_descriptions(origin(settings.descriptions), settings.reading))


def with_descriptions(splits: Splits, descriptions: Mapping[str, str]) -> Splits:
    return replace(splits, train=replace(splits.train, descriptions={**splits.train.descriptions, **descriptions}))


def read_named_logs(settings: Settings) -> Logs | None:
    if settings.unlabelled is None:
        return None
    return read_logs(origin(settings.unlabelled), settings.reading, beside_data=True)


def source_of(path: str) -> str:
    """Name DATA by its full path, in valid Unicode, as the database needs."""
    return full_path(path).encode(errors="backslashreplace").decode()


def full_path(path: str | os.PathLike[str]) -> str:
    """Name a file alike from every working folder. A link keeps its own name, since it may be pointed elsewhere."""
    whole = Path(path).absolute()
    return str(whole.resolve() if whole.name == ".." else whole.parent.resolve() / whole.name)


def read_data(settings: Settings, given: Given | None = None, run: Path | None = None) -> Data:
    """Read the rows and logs. `run` is the folder of the run's database, to which nothing is added yet."""
    given = given or read_given(settings)
    memory = Memory.of(run, given.source) if run else Memory()
    splits, added = with_added(given.splits, settings.added_files, settings.reading, memory)
    notes, logs, times = _memory_notes(memory), given.logs, [memory.history.logged_since]
    if run and _wants_logged_messages(settings, splits) and (logged := messages.sample(run)).total:
        notes.append(f"The run's {counted(logged.total, 'logged message')} stand in for --unlabelled.")
        logs, times = logged, [*times, messages.oldest(run)]
    unlabelled = unlabelled_of(logs, splits) if logs else Unlabelled()
    added = replace(added, notes=(*notes, *added.notes))
    return Data(splits, added, unlabelled, given, settings.reading, min(filter(None, times), default=None))


def refreshed(data: Data, run: Path) -> Data:
    """Take in the labels that a search has stored since it began."""
    if data.logged_since:
        messages.date_labels(run)
    splits, added = with_added(data.given.splits, (), data.reading, Memory.of(run, data.given.source))
    splits = replace(splits, train=replace(splits.train, warnings=data.splits.train.warnings))
    left = unlabelled_of(data.unlabelled.logs, splits).texts if data.unlabelled.logs else ()
    added, unlabelled = replace(data.added, unmarked=added.unmarked), replace(data.unlabelled, texts=left)
    return replace(data, splits=splits, added=added, unlabelled=unlabelled)


def _wants_logged_messages(settings: Settings, splits: Splits) -> bool:
    """Tell whether to learn from the server's log unasked.

    Anyone can write to it, and its words would stay in the model. So it is used only where it gains most: for a
    teacher, or where descriptions stand in for rows.
    """
    if settings.unlabelled is not None:
        return False
    return bool(settings.teacher) or leans_on_descriptions(with_description_rows(splits).train)


def _memory_notes(memory: Memory) -> list[str]:
    """Say what the run adds to the user's files, and what it holds for other ones."""
    notes = []
    if used := dict.fromkeys(each.batch for each in memory.history.entries):
        names = some([memory.history.batch_names[each] for each in reversed(used)], quote)
        notes.append(
            f"Also used: {counted(len(memory.history.entries), 'change')} that the run remembers, from {names}."
        )
    for data in dict.fromkeys(each.other_data for each in memory.batches if each.other_data and not each.forgotten):
        notes.append(
            f"Not used: the run's labels for another DATA, {quote(Path(data).name)}. `status` lists "
            "their batches, and `forget RUN BATCH --undo` brings one over."
        )
    return notes
