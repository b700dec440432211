"""The `promote`, `rollback`, `status` and `explain` commands."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from ensemble_search.cli.streams import json_line, show, warn
from ensemble_search.data.messages import counted
from ensemble_search.errors import UserError
from ensemble_search.model.classifier import load_model
from ensemble_search.model.folder import find_model
from ensemble_search.report.releases import render_check, render_explanation, render_status
from ensemble_search.run import database, labels, releases
from ensemble_search.run.finding import local_run
from ensemble_search.storage.uri import Uri, locate
from ensemble_search.traffic.explanation import explain
from ensemble_search.traffic.nearest import Nearest, index_of
from ensemble_search.traffic.promotion import promote
from ensemble_search.traffic.status import status


def show_promotion(run: str, force: bool) -> bool:
    """Promote the latest model, print the check, and tell whether that model is now live."""
    with _local(run) as folder:
        check = promote(folder, force)
        if database.is_writable(folder) and (waiting := labels.untrained(folder)):
            warn([f"The latest model has not learned {counted(waiting, 'change')} to the labels. `retrain` does that."])
    if check.accepted or force:
        outcome = f"Model {check.latest[:12]} is live{'' if check.accepted else ' all the same'}."
    else:
        outcome = (
            f"Model {(check.live or '')[:12]} stays live. Mend the labels, or use `forget` or `relabel`, and retrain. "
            "If the change is meant, give --force."
        )
    show(f"{render_check(check)}\n\n{outcome}")
    return check.accepted or force


def show_rollback(run: str) -> None:
    with _local(run) as folder:
        release = releases.roll_back(folder)
    show(f"Model {release.id[:12]}, which was promoted on {release.date:%Y-%m-%d}, is live again.")
    show("The run's labels are unchanged, so `forget` any bad batch before the next `retrain` and `promote`.")


def show_status(run: str, as_json: bool) -> None:
    with _local(run) as folder:
        found = status(folder)
    show(json_line(found.model_dump(mode="json", by_alias=True)) if as_json else render_status(found))


def show_explanation(run: str, text: str, as_json: bool) -> None:
    text = text.encode(errors="surrogateescape").decode(errors="replace")  # an argument need not be valid UTF-8
    with ExitStack() as stack:
        location = locate(run)
        if isinstance(location, Uri):
            from ensemble_search.run.remote import open_finished

            location = stack.enter_context(open_finished(location)).folder
        classifier, folder = load_model(find_model(location)), releases.run_of(location)
        explanation = explain(classifier, index_of(folder, classifier) if folder else Nearest(classifier, ()), text)
        live = releases.read_history(location).live
    if not folder:
        warn(["A model holds no texts, so the nearest ones are not listed. Give the run that made it."])
    if live and live.id != explanation.model:
        warn([f"This is the latest model. For the live one, give {releases.release_folder(location, live.id)}."])
    show(json_line(explanation.model_dump(mode="json")) if as_json else render_explanation(explanation))


@contextmanager
def _local(run: str) -> Iterator[Path]:
    """Give a run's folder, and turn a failure to read or write it into a `UserError`."""
    try:
        yield local_run(run)
    except OSError as error:
        raise UserError(f"{error.filename or run}: {error.strerror}. The live model is as it was.") from error
