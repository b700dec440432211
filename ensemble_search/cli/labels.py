"""The `relabel` and `forget` commands."""

import shlex

from ensemble_search.cli.streams import show
from ensemble_search.data.messages import counted, printable, quote, some
from ensemble_search.errors import UserError
from ensemble_search.planning.remembered import relabel
from ensemble_search.run import labels
from ensemble_search.run.finding import local_run


def relabel_intent(given: str, old: str, new: str) -> None:
    entry, outcome = relabel(local_run(given), old, new)
    show(f"{outcome}, in all past and future rows. That is batch {entry.batch}, which `forget` takes back.")
    _show_next(given)


def forget_batch(given: str, named: str, undo: bool) -> None:
    run = local_run(given)
    batch = _find(labels.batches(run), named, given)
    labels.forget(run, batch.id, forgotten=not undo)
    state = "is in use again" if undo else "is forgotten. The same command with --undo brings it back"
    show(f"Batch {batch.id}, {printable(batch.name)}, with {counted(batch.labels, 'change')}, {state}.")
    _show_next(given)


def _find(batches: list[labels.Batch], named: str, run: str) -> labels.Batch:
    """Find a batch by its number, or else by its name."""
    found = [each for each in batches if str(each.id) == named] or [each for each in batches if each.name == named]
    if len(found) == 1:
        return found[0]
    listed = some([f"{each.id} ({each.name})" for each in reversed(found or batches)], printable, shown=10) or "none"
    problem = "several batches named" if found else "no batch"
    raise UserError(f"{printable(run)} has {problem} {quote(named)}. Give the number of one. It has: {listed}.")


def _show_next(run: str) -> None:
    show(f"Next: ensemble-search retrain {printable(shlex.quote(run))}")
