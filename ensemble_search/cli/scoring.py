"""The `evaluate` and `compare` commands, and reading labelled rows as given models need them."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from ensemble_search.cli.streams import show_figures, warn
from ensemble_search.data.dataset import Dataset, ReadOptions
from ensemble_search.data.labels import normalise_label
from ensemble_search.data.sources import read_labelled
from ensemble_search.errors import UserError, did_you_mean
from ensemble_search.evaluation.comparison import Comparison, compare
from ensemble_search.evaluation.metrics import evaluate
from ensemble_search.evaluation.rows import is_multi_label
from ensemble_search.evaluation.scoring import trained_on
from ensemble_search.model.classifier import Classifier
from ensemble_search.report import comparison, evaluation
from ensemble_search.run import labels
from ensemble_search.run.releases import run_of
from ensemble_search.storage.uri import locate


def show_evaluation(model: str, file: Path, options: ReadOptions, as_json: bool) -> None:
    classifier = Classifier.load(model)
    dataset = _read_with_oos_label([classifier], file, options)
    result = evaluate(classifier, dataset)
    result.warnings.extend(trained_on(classifier, dataset, "The model"))
    show_figures(result, evaluation.render, as_json)


def show_comparison(old_model: str, new_model: str, file: Path, options: ReadOptions, as_json: bool) -> Comparison:
    old, new = Classifier.load(old_model), Classifier.load(new_model)
    dataset = _read_with_oos_label([old, new], file, options)
    result = compare(old, new, dataset, _renames(new_model, old_model))
    result.warnings.extend([*trained_on(old, dataset, "The old model"), *trained_on(new, dataset, "The new model")])
    show_figures(result, comparison.render, as_json)
    return result


def _renames(*models: str) -> dict[str, str]:
    """Read what `relabel` has done in the run of the first of these models that lies in one."""
    runs = filter(None, (run_of(locate(model)) for model in models))
    try:
        return next((labels.history(run).renames for run in runs), {})
    except UserError as error:
        warn([f"Intents are matched by name, whatever `relabel` has done. {error}"])
        return {}


def read_for_models(classifiers: Sequence[Classifier], file: Path, options: ReadOptions) -> Dataset:
    """Read labelled rows as these models need them: with several intents a row, if one of them answers so."""
    manifests = [classifier.manifest for classifier in classifiers]
    several = options.multi_label or any(is_multi_label(each.policy.objective) for each in manifests)
    known = tuple(intent for each in manifests for intent in each.intents)
    dataset = read_labelled(file, replace(options, multi_label=several, known_intents=known))
    warn(dataset.warnings)
    return dataset


def _read_with_oos_label(classifiers: Sequence[Classifier], file: Path, options: ReadOptions) -> Dataset:
    """Read labelled rows, and refuse an --oos-label that neither the rows nor the models have."""
    if options.oos_label is None:
        return read_for_models(classifiers, file, options)
    label = normalise_label(options.oos_label)
    dataset = read_for_models(classifiers, file, replace(options, oos_label=label))
    if label in dataset.intents:
        return replace(dataset, oos_label=label)
    if label not in [classifier.manifest.oos_label for classifier in classifiers]:
        hint = did_you_mean(label, dataset.intents) or " Leave the flag out if no row is out of scope."
        raise UserError(f"No row of {dataset.files[0]} has the --oos-label {label!r}.{hint}")
    return dataset
