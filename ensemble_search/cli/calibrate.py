"""The `calibrate` command: checking its flags, and finding where the new model goes."""

from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

from ensemble_search.cli.scoring import read_for_models
from ensemble_search.cli.streams import show, show_figures
from ensemble_search.data.dataset import ReadOptions
from ensemble_search.data.labels import normalise_label
from ensemble_search.errors import UserError, writing_to
from ensemble_search.model.classifier import Classifier
from ensemble_search.model.export import require_replaceable, rewrite_model
from ensemble_search.model.folder import read_manifest
from ensemble_search.model.remote import local_model
from ensemble_search.planning.remembered import keep_sample
from ensemble_search.report.calibration import render
from ensemble_search.run.finding import has_record
from ensemble_search.run.folder import Run
from ensemble_search.run.shipping import previous_of
from ensemble_search.selection.intents.adapting import Goal
from ensemble_search.storage.files import locked, restore
from ensemble_search.storage.uri import locate
from ensemble_search.traffic.calibration import calibrate
from ensemble_search.traffic.held_out import keep_cross_fitted


def write_calibrated(model: str, file: Path, options: ReadOptions, out: Path, goal: Goal, as_json: bool) -> None:
    """Calibrate a model on a labelled file, write the new model to `out`, and print the figures."""
    _check_goal(goal)
    oos_label = normalise_label(options.oos_label or "") or None
    with writing_to(out), ExitStack() as locks:
        for folder in (out.resolve(), out.resolve() / "model"):
            restore(folder)  # it may be MODEL too
        source = locks.enter_context(local_model(locate(model)))
        target = source.resolve() if out.resolve() == Path(model).resolve() else out.resolve()
        if source.resolve() in target.parents:
            raise UserError(f"--out {out} is inside the model {source}, which holds nothing else. Choose another.")
        previous = previous_of(Run(target.parent), target) if has_record(target.parent) else None
        if previous:
            locks.enter_context(Run.locked(target.parent))
        locks.enter_context(locked(target))
        require_replaceable(target)
        classifier = Classifier.load(source)
        dataset = read_for_models([classifier], file, replace(options, oos_label=oos_label))
        calibrated = calibrate(classifier, dataset, goal, oos_label)
        rewrite_model(target, classifier, source, calibrated.manifest, dataset.texts, previous)
        if is_kept := previous is not None and target == Run(target.parent).model:
            keep_sample(target.parent, dataset, oos_label or calibrated.manifest.oos_label)
            keep_cross_fitted(target.parent, read_manifest(target), dataset.texts, calibrated.held_out)
    show_figures(calibrated.figures, render, as_json)
    if not as_json:
        kept = "\nThe run keeps these rows, as a random sample for its later searches." if is_kept else ""
        show(f"{kept}\nModel: {out}")


def _check_goal(goal: Goal) -> None:
    accuracy, rate = goal.target_accuracy, goal.reject_rate
    if accuracy is not None and rate is not None:
        raise UserError("--target-accuracy and --reject-rate each set the threshold. Give one of them.")
    if accuracy is not None and not 0 < accuracy <= 1:
        raise UserError(f"--target-accuracy is {accuracy:g}, but must be above 0 and at most 1. For 98%, write 0.98.")
    if rate is not None and not 0 <= rate < 1:
        raise UserError(f"--reject-rate is {rate:g}, but must be at least 0 and below 1. For 5%, write 0.05.")
