"""`status`: where a run stands in the loop of serving, labelling, retraining and promoting."""

from datetime import UTC, datetime
from pathlib import Path

from ensemble_search.model.folder import read_manifest
from ensemble_search.model.manifest import MANIFEST
from ensemble_search.run import labels, messages
from ensemble_search.run.releases import Release, read_history
from ensemble_search.storage.files import readable
from trainables.value import Frozen


class BatchStatus(Frozen):
    batch: int
    """The number that `forget` takes."""
    date: datetime
    kind: labels.BatchKind
    name: str
    labels: int
    forgotten: bool
    other_data: str | None
    """Set if it was given for another DATA, and so is not used."""


class WeekStatus(Frozen):
    """The shares are None where there is nothing to count."""

    week: str
    """Its Monday, in UTC."""
    messages: int
    rejected: float | None
    handed_on: float | None
    """To the fallback."""
    served_rightly: float | None
    """Of the `judged` messages, which were drawn at random and then labelled."""
    judged: int
    labels: int


class Status(Frozen):
    live: str | None
    latest: str | None
    labels: list[BatchStatus]
    untrained: int
    """How many labels and other edits were made or taken back since the latest model began its training."""
    releases: tuple[Release, ...]
    weeks: list[WeekStatus]


def status(run: Path) -> Status:
    """Read a run's state, without loading a model or a logged message. The run need not have been searched."""
    history, model = read_history(run), readable(run / "model")
    has_model = (model / MANIFEST).is_file()
    return Status(
        live=history.live.id if history.live else None,
        latest=read_manifest(model).id if has_model else None,
        labels=list(map(_batch, labels.batches(run))),
        untrained=labels.untrained(run),
        releases=history.releases,
        weeks=list(map(_week, messages.weeks(run))),
    )


def _batch(batch: labels.Batch) -> BatchStatus:
    same = {name: getattr(batch, name) for name in ("kind", "name", "labels", "forgotten", "other_data")}
    return BatchStatus(batch=batch.id, date=datetime.fromtimestamp(int(batch.time), UTC), **same)


def _week(week: messages.Week) -> WeekStatus:
    return WeekStatus(
        week=week.week,
        messages=week.messages,
        rejected=week.rejected / week.messages if week.messages else None,
        handed_on=week.fallback / week.messages if week.messages else None,
        served_rightly=week.right / week.judged if week.judged else None,
        judged=week.judged,
        labels=week.labels,
    )
