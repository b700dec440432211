"""The copies of logged texts that a search leaves in a run's vectors and jobs. They expire with the log."""

import shutil
import sqlite3
from contextlib import suppress
from pathlib import Path

from ensemble_search.errors import UserError
from ensemble_search.run.database import fact, reading, set_fact, writing

_KINDS = ("jobs", "vectors")


def note_search(db: sqlite3.Connection, run: Path, logged_since: float | None) -> None:
    """Note, before a search that reads logged texts stores anything, which results are free of them."""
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
