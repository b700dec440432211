"""`status`: where a run stands in the loop of serving, labelling, retraining and promoting."""

from pathlib import Path

from ensemble_search.model.folder import read_manifest
from ensemble_search.model.manifest import MANIFEST
from ensemble_search.run import labels, messages
from ensemble_search.run.releases import Release, read_history
from ensemble_search.storage.files import readable
from trainables.value import Frozen


class Status(Frozen):
    live: str | None
    latest: str | None
    labels: list[labels.Batch]
    untrained: int
    """How many labels and other edits were made or taken back since the latest model began its training."""
    releases: tuple[Release, ...]
    weeks: list[messages.Week]


def status(run: Path) -> Status:
    """Read a run's state, without loading a model or a logged message. The run need not have been searched."""
    history, model = read_history(run), readable(run / "model")
    has_model = (model / MANIFEST).is_file()
    return Status(
        live=history.live.id if history.live else None,
        latest=read_manifest(model).id if has_model else None,
        labels=labels.batches(run),
        untrained=labels.untrained(run),
        releases=history.releases,
        weeks=messages.weeks(run),
    )
