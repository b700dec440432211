"""`promote`: making a run's latest model the live one, if the check accepts it."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from ensemble_search.errors import UserError
from ensemble_search.model.classifier import load_model
from ensemble_search.model.folder import find_model, verify
from ensemble_search.model.manifest import Manifest
from ensemble_search.run import labels, releases
from ensemble_search.run.model_rows import ModelRow, ModelRows, write_rows
from ensemble_search.storage.files import locked
from ensemble_search.traffic.check import Check, Contender, Judge
from ensemble_search.traffic.held_out import kept_rows, rows_of


def check(run: Path) -> Check:
    """Compare the run's latest model with the live one, and change nothing."""
    with _latest(run) as (_, manifest):
        return _check(run, manifest, rows_of(run, manifest))


def promote(run: Path, force: bool = False, expected: str | None = None) -> Check:
    """Make the latest model live if the check accepts it, or with `force`. `expected` is the id that it must have."""
    with _latest(run) as (folder, manifest), releases.changing(run):
        if expected not in (None, manifest.id):
            raise UserError("Another model has been trained since this one was checked. Look at its check first.")
        rows = rows_of(run, manifest)
        checked = _check(run, manifest, rows)
        if checked.live == checked.latest:
            releases.keep_model(run, folder)  # which mends a damaged copy
        elif checked.accepted or force:
            write_rows(run, ModelRows(model=manifest.id, rows=rows), released=True)
            releases.add_release(run, folder, _release(manifest, rows, forced=not checked.accepted))
    return checked


def promote_first(run: Path) -> None:
    """Promote the latest model unless one is live, as it is if another server has just started."""
    with _latest(run), releases.changing(run) as history:
        if history.live is None:
            promote(run)


@contextmanager
def _latest(run: Path) -> Iterator[tuple[Path, Manifest]]:
    """Give the latest model's folder and manifest. A search goes on meanwhile, but waits to replace that model."""
    with locked(run / "model"):
        folder = find_model(run)
        yield folder, verify(folder)


def _check(run: Path, manifest: Manifest, rows: Sequence[ModelRow]) -> Check:
    live = releases.read_history(run).live
    if live is None:
        return Check(live=None, latest=manifest.id, basis="No model was live, so there is none to compare it with.")
    if live.id == manifest.id:
        return Check(live=live.id, latest=live.id, basis="The latest model is the live one.")
    latest = Contender(load_model(find_model(run), warm=False), rows)
    try:
        old = load_model(releases.release_folder(run, live.id), warm=False)
        earlier = rows_of(run, old.manifest)
    except UserError as error:
        reason = f"The live model cannot be read. {error}"
        return Check(live=live.id, latest=manifest.id, basis="Nothing was compared.", reasons=(reason,))
    history, batches = labels.history(run), labels.batches(run)
    forgotten = {each.name for each in batches if each.forgotten}
    unused = {each.name for each in batches if each.other_data and not each.forgotten}
    judge = Judge(Contender(old, earlier), latest, kept_rows(history, manifest), history.renames)
    return judge.check(forgotten, unused)


def _release(manifest: Manifest, rows: Sequence[ModelRow], forced: bool) -> releases.Release:
    judged = [(row, row.held_out) for row in rows if row.held_out]
    right = [answer.guess == row.intents for row, answer in judged if row.pick == "given" and row.intents]
    served = [answer.served == row.intents for row, answer in judged if row.pick == "random"]
    return releases.Release(
        id=manifest.id,
        date=releases.now(),
        intents=len(manifest.intents),
        rows=Counter(row.pick for row in rows),
        accuracy=sum(right) / len(right) if right and len(manifest.intents) > 1 else None,
        served_rightly=sum(served) / len(served) if served else None,
        forced=forced,
    )
