"""What a run remembers of its last search, so that it can be repeated from anywhere with all the labels so far."""

import json
import os
import re
import zlib
from dataclasses import fields, replace
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import TypeAdapter

from ensemble_search.data.dataset import Dataset, Splits
from ensemble_search.data.labels import OUT_OF_SCOPE_LABEL
from ensemble_search.data.messages import counted, printable, quote
from ensemble_search.data.sources import load_splits
from ensemble_search.errors import UserError, did_you_mean
from ensemble_search.planning.added import Added, as_batch, with_added
from ensemble_search.planning.config import Config, read_config
from ensemble_search.planning.editing import Editor
from ensemble_search.planning.inputs import (
    Data,
    Given,
    full_path,
    read_given,
    read_named_logs,
    source_of,
    with_descriptions,
    with_named_descriptions,
)
from ensemble_search.planning.settings import RETRAIN_FLAGS, Settings, checked, without_secrets
from ensemble_search.progress import say
from ensemble_search.run import copies, database, labels
from ensemble_search.run.finding import has_record
from ensemble_search.run.folder import Run
from trainables.value import Frozen

_FILES = ("data", "test", "validation", "unlabelled", "descriptions", "config", "factors")
_NOT_REPEATED = ("add", "out", "address", "teacher", "teacher_model", "teacher_calls")
_CONFIG_PATHS = ("small", "large", "bert", "extra", "encoder", "vectors")


class _Search(Frozen):
    """How a run was last searched."""

    settings: dict[str, Any] = {"preset": "fast"}  # noqa: RUF012, as pydantic copies it
    """The settings that name no file."""
    config: dict[str, Any] = {}  # noqa: RUF012
    files: dict[str, list[str]] = {}  # noqa: RUF012
    """For each setting that named rows or a file: its path from the run, and its full path. Empty if it had none."""
    folder: str = "."
    """The working folder."""

    def paths(self, name: str, run: Path) -> list[str]:
        """List where a file may be now. The first holds if it was moved together with the run."""
        return [os.path.normpath(run.resolve() / each) for each in self.files.get(name, ())]


class Recalled(NamedTuple):
    settings: Settings
    config: Config
    given: Given


def remember(run: Run, settings: Settings, config: Config, data: Data) -> None:
    """Store how to repeat a search that begins, a copy of its files' rows, and its new batches."""
    values = {each.name: getattr(settings, each.name) for each in fields(settings) if each.name not in _NOT_REPEATED}
    named = {name: value for name in _FILES if (value := values.pop(name, None)) is not None}
    earlier = _last_search(run.memory) if data.given.is_recalled else _Search(folder=str(Path.cwd()))
    search = _Search(
        settings=values | {"mlflow": _lasting_tracking(settings.mlflow)},
        config=config.model_dump(mode="json"),
        files=earlier.files | {name: _paths(value, run.memory) for name, value in named.items()},
        folder=earlier.folder,
    )
    rows = zlib.compress(json.dumps(TypeAdapter(Given).dump_python(data.given, warnings=False)).encode(), 1)
    with database.writing(run.memory) as db:
        db.execute("REPLACE INTO facts VALUES ('given', ?)", [rows])
        database.set_fact(db, "search", search.model_dump())
        labels.set_data(db, data.given.source)
        labels.add_files(db, data.added.batches)
        copies.note_search(db, run.memory, data.logged_since)


def as_before(given: Given, run: Path) -> Given:
    """Give DATA the name under which the run knows it, if the two were moved together."""
    if given.source not in [source_of(path) for path in _last_search(run).paths("data", run)]:
        return given
    with database.reading(run) as db:
        return replace(given, source=database.fact(db, "data"))


def recall(run: Path, **changes: Any) -> Recalled:
    """Give the last search's settings, with these changes, and its files as they are now or else as they were."""
    if refused := sorted(changes.keys() - set(RETRAIN_FLAGS)):
        raise UserError(f"`retrain` keeps the run's {refused[0]}. To change that, search again with the same `out`.")
    search, before = _stored(run)
    now = {name: next(filter(os.path.exists, search.paths(name, run)), None) for name in search.files}
    for name, path in now.items():
        if not path and search.files[name] and changes.get(name) is None:
            instead = "It is left out" if name == "factors" else "The run's copy is used"
            say(f"Warning: {printable(search.files[name][-1])} has gone. {instead}.")
    found = {name: path for name, path in now.items() if path}
    if changes.get("teacher"):  # it is asked about the messages that have come since, if there are any
        found.pop("unlabelled", None)
    changes = {name: value for name, value in changes.items() if value is not None}
    settings = checked(Settings, {**search.settings, **found, "out": run, **changes})

    config = read_config(Path(found["config"])) if "config" in found else Config.model_validate(search.config)
    beside = [Path(each).parent for each in search.paths("config", run)]
    searched = [Path(found["config"]).parent, Path()] if "config" in found else [Path()]
    config = Config.model_validate(_with_full_paths(config.model_dump(), searched, [*beside, Path(search.folder)]))

    if "data" in found:
        given, gone = read_given(settings), now.keys() - found.keys()
        splits = replace(given.splits, **{name: getattr(before.splits, name) for name in gone & {"test", "validation"}})
        splits = with_descriptions(splits, before.splits.train.descriptions if "descriptions" in gone else {})
        logs = given.logs
    else:
        splits, logs = with_named_descriptions(before.splits, settings), read_named_logs(settings)
    return Recalled(settings, config, Given(before.source, splits, logs or before.logs, is_recalled=True))


def current_rows(run: Path) -> Splits:
    """Give the rows of the run's last search, with every label and change that it has been given, then or since."""
    return _editor(run).splits()


def next_rows(run: Path) -> tuple[Splits, Added]:
    """Give the rows that `retrain` would train on. Unlike `current_rows`, it reads the user's files again."""
    settings, _, given = recall(run)
    return with_added(given.splits, (), settings.reading, labels.Memory.of(run))


def files_of(run: Path) -> list[Path]:
    """List the user's files that the run's searches read."""
    search = _last_search(run)
    return [Path(path) for name in search.files for path in search.paths(name, run)]


def add_file(run: Path, path: Path) -> str:
    """Keep a file's rows as `--add` does, with no search, and say what became of them."""
    search, given = _stored(run)
    options, memory = Settings(**search.settings).reading, labels.Memory.of(run)
    edits = (each.edit for each in memory.history.entries)
    if given.source or any(isinstance(each, labels.Label) and each.pick == "given" for each in edits):
        added = with_added(given.splits, [path], options, memory)[1]
        batches, said = added.batches, " ".join(added.notes).removeprefix("--add ")
    else:  # a run's first rows stand for its DATA
        rows = load_splits(str(path.absolute()), None, None, options).train
        batches = (as_batch(rows, path.name, options.oos_label, "given"),)
        intents = counted(len(rows.known_intents), "intent")
        said = f"{printable(path.name)}: added {counted(len(rows), 'row')}, of {intents}."
        said = " ".join([said, *rows.warnings[:3]])
    with database.writing(run) as db:
        labels.add_files(db, batches)
    return said


def set_multi_label(run: Path, multi_label: bool) -> None:
    """Set `--multi-label` for a run's first search. One that has DATA keeps what that was read with."""
    search, given = _stored(run)
    if given.source:
        return
    settings = search.settings | {"multi_label": multi_label}
    with database.writing(run) as db:
        database.set_fact(db, "search", search.model_dump() | {"settings": settings})


def keep_sample(run: Path, rows: Dataset, oos_label: str | None) -> None:
    """Keep labelled traffic that was drawn at random, unless the run has been given these rows before."""
    batch = as_batch(rows, rows.files[0], oos_label, "random")
    if not labels.Memory.of(run).file(batch.digest)[0]:
        with database.writing(run) as db:
            labels.add_files(db, [batch])


def relabel(run: Path, old: str, new: str) -> tuple[labels.Entry, str]:
    """Rename, merge or retire an intent in all past and future rows. Give the stored edit, and what it does."""
    editor, renames = _editor(run), labels.history(run).renames
    old, new = labels.intent_name(old), labels.intent_name(new)
    new = OUT_OF_SCOPE_LABEL if new == editor.oos_label else new
    splits = editor.splits()
    known = {*editor.intents, *(splits.test.intents if splits.test else ())} - {editor.oos_label}
    if old not in known:
        hint = f" It was relabelled as {quote(renames[old])}." if old in renames else did_you_mean(old, known)
        raise UserError(f"{run} has no intent {quote(old)}.{hint}")
    if old == new or (new != OUT_OF_SCOPE_LABEL and len(editor.label_of([new])) > 1):
        raise UserError(f"The new name must be that of one intent, other than {quote(old)}.")
    if renames.get(new, old) != old:
        raise UserError(
            f"{quote(new)} was relabelled as {quote(renames[new])}, and means that wherever it is read. Choose another "
            "name, or first `forget` that batch."
        )
    (edit,) = labels.add(run, [labels.Rename(old, new)], "relabel", f"{old} to {new}")
    done = f"{'merged into' if new in editor.intents else 'renamed as'} {quote(new)}"
    outcome = f"{quote(old)} is {'out of scope' if new == OUT_OF_SCOPE_LABEL else done}"
    return labels.history(run, after=edit - 1).entries[0], outcome


def knows_its_rows(run: Path) -> bool:
    """Tell whether `current_rows` and `retrain` work for a run, as they do unless an earlier release wrote it."""
    with database.reading(run) as db:
        return database.fact(db, "search") is not None or not has_record(run)


def _editor(run: Path) -> Editor:
    search, given = _stored(run)
    return Editor(given.splits, Settings(**search.settings).reading, labels.history(run))


def _last_search(run: Path) -> _Search:
    with database.reading(run) as db:
        return _Search(**database.fact(db, "search") or {})


def _stored(run: Path) -> tuple[_Search, Given]:
    """Read the last search and its files' rows. A run that has had no search has no DATA."""
    with database.reading(run) as db:
        rows = db.execute("SELECT value FROM facts WHERE name = 'given'").fetchone()
    if rows:
        return _last_search(run), TypeAdapter(Given).validate_python(json.loads(zlib.decompress(rows[0])))
    if not knows_its_rows(run):
        raise UserError(
            f"{run} does not hold its data and settings, as runs of earlier releases do not. Repeat its search once, "
            f"with its flags and every --add file: `ensemble-search run DATA --out {run}`. Finished jobs are reused, "
            "and from then on the run remembers."
        )
    return _last_search(run), Given(None, Splits(run.absolute().name, Dataset([], [], [], [])))


def _paths(value: Any, run: Path) -> list[str]:
    """Give a file's path from the run, and its full path. Rows in memory, a public set and a pipe have none."""
    if not isinstance(value, str | os.PathLike) or not (Path(value).is_file() or Path(value).is_dir()):
        return []
    path = full_path(value)
    if re.match("/(dev/(?!shm/)|proc/)", path):
        return []
    return [os.path.relpath(path, run.resolve()) if Path(path).drive == run.drive else path, path]


def _lasting_tracking(uri: str | None) -> str | None:
    """Make a local MLflow store's path full. A URI with a secret in it is not kept."""
    if not uri or without_secrets(uri) != uri:
        return None
    local = re.fullmatch(r"(sqlite:///|file:|)([^:/][^:]*)", uri)
    return local[1] + full_path(local[2]) if local and not uri.startswith("databricks") else uri


def _with_full_paths(value: Any, searched: list[Path], former: list[Path], key: str = "") -> Any:
    """Make a config's relative paths full where only a `former` folder has them, and none that is `searched` now."""
    if isinstance(value, dict):
        return {name: _with_full_paths(each, searched, former, name) for name, each in value.items()}
    if isinstance(value, list | tuple):
        return [_with_full_paths(each, searched, former, key) for each in value]
    if key not in _CONFIG_PATHS or not isinstance(value, str) or any((each / value).exists() for each in searched):
        return value
    return next((str(each / value) for each in former if (each / value).exists()), value)
