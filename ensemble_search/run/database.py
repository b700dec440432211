"""A run's one SQLite file, which only its owner can read. It holds what the run remembers between searches.

Each use opens a connection of its own and is one transaction, so threads and processes may share the file, and a kill
loses nothing that was committed. The journal is SQLite's default: unlike a write-ahead log, it leaves one whole file
that can be copied, and no deleted text beside it.
"""

import json
import os
import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from ensemble_search.errors import UserError
from ensemble_search.storage.files import locked
from ensemble_search.storage.versions import FORMAT

DATABASE = "run.sqlite"
PATIENCE_SECONDS = 60.0
"""How long to wait for another process."""
_TABLES = (
    "facts (name TEXT PRIMARY KEY, value TEXT)",
    "batches (id INTEGER PRIMARY KEY AUTOINCREMENT, time REAL, kind TEXT, name TEXT, data TEXT, digest TEXT,"
    " forgotten INTEGER DEFAULT 0)",
    "edits (id INTEGER PRIMARY KEY AUTOINCREMENT, batch INTEGER, time REAL, kind TEXT, body TEXT, logged REAL,"
    " undone INTEGER DEFAULT 0)",
    "picks (hash BLOB PRIMARY KEY, pick TEXT, week TEXT, answer TEXT) WITHOUT ROWID",
    "answers (question TEXT PRIMARY KEY) WITHOUT ROWID",
    "messages (id INTEGER PRIMARY KEY, time REAL, model TEXT, text TEXT, intent TEXT, confidence REAL, source TEXT,"
    " bytes_so_far INTEGER)",
    "traffic (week TEXT, intent TEXT, source TEXT, messages INTEGER, PRIMARY KEY (week, intent, source)) WITHOUT ROWID",
)
_INDEXES = ("edits_by_batch ON edits (batch)", "logged_edits ON edits (logged) WHERE logged IS NOT NULL")
_ADVICE = {
    sqlite3.SQLITE_BUSY: "Another program is using it. Try again.",
    sqlite3.SQLITE_FULL: "Free some space, and try again.",
    **dict.fromkeys([sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB], "Restore it from a copy, or move it away."),
}


def exists(run: Path) -> bool:
    return os.path.isfile(run / DATABASE)  # noqa: PTH113, as Path.is_file raises for a name that is too long


def is_writable(run: Path) -> bool:
    return os.access(run, os.W_OK) and (not exists(run) or os.access(run / DATABASE, os.R_OK | os.W_OK))


@contextmanager
def reading(run: Path) -> Iterator[sqlite3.Connection]:
    """Give one consistent view. A run that has no file yet reads as empty, and gets none."""
    if exists(run):
        with _transaction(run, "BEGIN", PATIENCE_SECONDS) as db:
            if _has_tables(db, run):
                yield db
                return
    with closing(sqlite3.connect(":memory:")) as db:
        _create_tables(db)
        yield db


@contextmanager
def writing(run: Path, patience: float = PATIENCE_SECONDS) -> Iterator[sqlite3.Connection]:
    """Wait for other writers, and store all that the block writes or nothing."""
    with _transaction(run, "BEGIN IMMEDIATE", patience) as db:
        if not _has_tables(db, run):
            _create_tables(db)
        yield db


def snapshot(run: Path) -> bytes:
    """Copy the file as it is between two transactions."""
    with reading(run) as db:
        return db.serialize()


def fact(db: sqlite3.Connection, name: str) -> Any:
    """Read a named JSON value, or None."""
    found = db.execute("SELECT value FROM facts WHERE name = ?", [name]).fetchone()
    return found and json.loads(found[0])


def set_fact(db: sqlite3.Connection, name: str, value: Any) -> None:
    db.execute("REPLACE INTO facts VALUES (?, ?)", [name, json.dumps(value)])


@contextmanager
def _transaction(run: Path, begin: str, patience: float) -> Iterator[sqlite3.Connection]:
    path = run / DATABASE
    try:
        if not exists(run):
            _create_file(path)
        with closing(sqlite3.connect(path, timeout=patience, isolation_level=None)) as db:
            db.execute("PRAGMA secure_delete = ON")
            db.execute(begin)
            yield db
            db.execute("COMMIT")
    except sqlite3.Error as error:
        advice = _ADVICE.get(
            getattr(error, "sqlite_errorcode", 0) & 0xFF, "Check that it is yours, and can be written."
        )
        raise UserError(f"{path}, with the run's labels and logs, cannot be used: {error}. {advice}") from error


def _create_file(path: Path) -> None:
    """Make an empty file. It is closed before it gets its name, as closing a file drops the process's locks on it."""
    try:
        with locked(path):
            if not path.exists():
                descriptor, aside = tempfile.mkstemp(prefix=".", dir=path.parent)  # readable by its owner alone
                os.close(descriptor)
                Path(aside).rename(path)
    except OSError as error:
        raise UserError(
            f"{path} cannot be written: {error.strerror}. The run must be a local folder of yours."
        ) from error


def _has_tables(db: sqlite3.Connection, run: Path) -> bool:
    version = db.execute("PRAGMA user_version").fetchone()[0]
    if version > FORMAT:
        raise UserError(f"{run / DATABASE} has format {version}, from a later release. Upgrade ensemble-search.")
    return bool(version)


def _create_tables(db: sqlite3.Connection) -> None:
    for table in _TABLES:
        db.execute(f"CREATE TABLE {table}")
    for index in _INDEXES:
        db.execute(f"CREATE INDEX {index}")
    db.execute(f"PRAGMA user_version = {FORMAT}")
