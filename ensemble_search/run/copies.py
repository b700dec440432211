"""The copies of logged texts that a search leaves in a run's vectors and jobs: as private and brief as the log."""

import shutil
import sqlite3
import stat
from contextlib import suppress
from pathlib import Path

from ensemble_search.errors import UserError
from ensemble_search.run.database import fact, reading, set_fact, writing

_KINDS = ("jobs", "vectors")


def note_search(db: sqlite3.Connection, run: Path, logged_since: float | None) -> None:
    """Before a search stores anything, shut others out of results that may hold users' texts.

    If it reads logged texts that must expire, note which results are free of them.
    """
    (has_served,) = db.execute(
        "SELECT EXISTS (SELECT * FROM traffic) OR EXISTS (SELECT * FROM batches WHERE kind = 'feedback')"
    ).fetchone()
    for kind in _KINDS if has_served or logged_since is not None else ():
        (run / kind).mkdir(exist_ok=True)
        with suppress(OSError):  # some file systems have no modes
            (run / kind).chmod(stat.S_IRWXU)
    if logged_since is not None:
        noted = fact(db, "copies") or {"since": logged_since, "free": _results(run)}
        set_fact(db, "copies", noted | {"since": min(noted["since"], logged_since)})


def expire(run: Path, oldest_kept: float) -> None:
    """Delete the results that may hold a text logged before this time, unless a search is using the run."""
    with reading(run) as db:
        noted = fact(db, "copies")
    if not noted or noted["since"] >= oldest_kept:
        return
    from ensemble_search.run.folder import locking

    with suppress(UserError), locking(run, run):
        for name in set(_results(run)) - set(noted["free"]):
            shutil.rmtree(run / name)
        with writing(run) as db:
            set_fact(db, "copies", None)


def _results(run: Path) -> list[str]:
    return [f"{kind}/{path.name}" for kind in _KINDS for path in run.glob(f"{kind}/*/")]
