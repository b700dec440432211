"""Telling a run from any other folder. The install for predicting can import this, unlike `folder`."""

import os
from pathlib import Path

from ensemble_search.data.messages import printable
from ensemble_search.errors import UserError
from ensemble_search.run import database
from ensemble_search.storage.uri import Uri, locate

RECORD = "run.json"
LOCK = ".lock"


def is_run(folder: Path) -> bool:
    """Tell whether a search, or the web page, has begun a run here."""
    return database.exists(folder) or has_record(folder)


def has_record(folder: Path) -> bool:
    record = folder / RECORD
    return os.path.isfile(record) and is_our_record(record.read_bytes(), (folder / LOCK).exists())  # noqa: PTH113


def is_our_record(content: bytes | None, was_locked: bool) -> bool:
    """Tell whether a folder's run.json is ours: it has a checksum or, whatever it holds, lies beside our lock."""
    return content is not None and (b'"checksum"' in content or was_locked)


def local_run(given: str | os.PathLike[str]) -> Path:
    """Give a run's folder, and refuse a URI or any other folder."""
    location = locate(given)
    if isinstance(location, Uri):
        raise UserError(f"This command needs a local run, and {location} is a URI. Copy the run to this machine.")
    if not is_run(location):
        raise UserError(f"{printable(str(location))} is not a run. Give the folder that a search wrote.")
    return location
