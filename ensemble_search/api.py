"""`search`, and the request that it shares with the `run` command."""

from __future__ import annotations

import errno
import os
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from ensemble_search.errors import UserError

if TYPE_CHECKING:
    from ensemble_search.classifier import Classifier
    from ensemble_search.report.build import Report

StrPath = str | os.PathLike[str]


def search(
    data: StrPath | None = None,
    *,
    test: StrPath | None = None,
    validation: StrPath | None = None,
    out: StrPath | None = None,
    preset: str | None = None,
    config: StrPath | None = None,
    members: Sequence[str] | str | None = None,
    seed: int = 0,
    time_limit: float | None = None,
    address: str | None = None,
    factors: StrPath | None = None,
    oos_label: str | None = None,
    reject_rate: float | None = None,
    text_column: str | None = None,
    label_column: str | None = None,
    encoding: str | None = None,
) -> Classifier:
    """Run a search and return its winner. The keywords are the flags of `ensemble-search run`.

    A mistake that the caller can fix raises ValueError.
    """
    return Request(**locals()).carry_out().classifier


@dataclass(frozen=True)
class Searched:
    classifier: Classifier
    report: Report
    folder: Path


@dataclass(frozen=True)
class Request:
    data: StrPath | None
    test: StrPath | None
    validation: StrPath | None
    out: StrPath | None
    preset: str | None
    config: StrPath | None
    members: Sequence[str] | str | None
    seed: int
    time_limit: float | None
    address: str | None
    factors: StrPath | None
    oos_label: str | None
    reject_rate: float | None
    text_column: str | None
    label_column: str | None
    encoding: str | None

    def carry_out(self) -> Searched:
        started = time.monotonic()
        from ensemble_search.brief import prepare
        from ensemble_search.budget import Budget
        from ensemble_search.classifier import Classifier
        from ensemble_search.data.dataset import ReadOptions
        from ensemble_search.data.labels import normalise_label
        from ensemble_search.data.sources import load_splits
        from ensemble_search.presets import BEST_TIME_LIMIT
        from ensemble_search.progress import say
        from ensemble_search.run import Run
        from ensemble_search.settings import Config, read_config, settings_from

        members = self.members.split(",") if isinstance(self.members, str) else self.members
        settings = settings_from(
            preset=self.preset or ("compact" if self.data is None else "fast"),
            members=None if members is None else [name.strip().lower() for name in members if name.strip()],
            seed=self.seed,
            time_limit=BEST_TIME_LIMIT if self.time_limit is None and self.preset == "best" else self.time_limit,
            oos_label=None if self.oos_label is None else normalise_label(str(self.oos_label)),
            reject_rate=self.reject_rate,
            config=Config() if self.config is None else read_config(Path(self.config)),
        )
        data = None if self.data is None else os.fspath(self.data)
        options = ReadOptions(self.text_column, self.label_column, self.encoding)
        splits = load_splits(data, _path(self.validation), _path(self.test), options)
        brief = prepare(splits, settings, _path(self.factors), self.encoding)
        for line in [*filter(None, [splits.credit]), *(f"Warning: {each}" for each in brief.warnings), *brief.notes]:
            say(line)

        folder = _path(self.out) or Path("runs", splits.name)
        with writing_to(folder), Run.locked(folder) as run:
            from ensemble_search.pipeline import run_search

            base = Path() if self.config is None else Path(self.config).parent
            bundle, report = run_search(splits, brief, run, Budget(started, settings.time_limit), self.address, base)
        return Searched(Classifier(bundle), report, folder)


@contextmanager
def writing_to(folder: Path) -> Iterator[None]:
    """A full disk or a folder that cannot be written is the user's to fix."""
    try:
        yield
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise UserError(
                f"The disk is full, so {folder} could not be written. Finished jobs and any earlier model are intact. "
                "Free some space, and run the same command again."
            ) from error
        if error.errno in (errno.EACCES, errno.EPERM, errno.EROFS, errno.ENOTDIR, errno.ENAMETOOLONG):
            raise UserError(f"{error.filename or folder}: {error.strerror}. Choose another --out.") from error
        raise


def _path(value: StrPath | None) -> Path | None:
    return None if value is None else Path(value)
