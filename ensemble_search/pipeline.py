"""A search's stages, in order: read, plan, train, select, refit, ship, test and report."""

from dataclasses import replace
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple

from ensemble_search.data.factor_files import write_factors
from ensemble_search.data.memory import InMemory
from ensemble_search.evaluation.metrics import evaluate
from ensemble_search.evaluation.search.figures import Report, build_report
from ensemble_search.evaluation.search.final_test import score_test
from ensemble_search.evaluation.search.result import SearchResult
from ensemble_search.execution.address import cluster_address
from ensemble_search.execution.in_process import InProcessExecutor
from ensemble_search.execution.opening import open_executor
from ensemble_search.execution.submitted import lasting_folder
from ensemble_search.model.classifier import Classifier
from ensemble_search.model.policy import Policy
from ensemble_search.planning.config import Config
from ensemble_search.planning.inputs import Data, Given, read_data, read_given, refreshed
from ensemble_search.planning.plan import Plan
from ensemble_search.planning.planner import plan_search, with_defaults
from ensemble_search.planning.remembered import as_before, recall, remember
from ensemble_search.planning.settings import Settings
from ensemble_search.progress import say
from ensemble_search.report.releases import fallback_notes
from ensemble_search.report.search.day_one import DayOneReport, day_one_files, day_one_report
from ensemble_search.report.search.files import ensembles_table, report_files
from ensemble_search.report.search.steps import Commands
from ensemble_search.report.tracking import Tracking
from ensemble_search.run.folder import Run
from ensemble_search.run.labels import training_on_edits
from ensemble_search.run.messages import expire, weeks
from ensemble_search.run.model_rows import write_rows
from ensemble_search.run.records import FinishedSearch, RunRecord
from ensemble_search.run.remote import open_for_search, open_memory
from ensemble_search.run.shipping import ship
from ensemble_search.selection.select import Selection, select
from ensemble_search.storage.files import locked
from ensemble_search.storage.uri import Uri, locate
from ensemble_search.traffic.search_rows import from_search
from ensemble_search.traffic.teacher import Teacher
from ensemble_search.training.day_one import train_day_one
from ensemble_search.training.pretrained import Pretrained
from ensemble_search.training.refit import refit
from ensemble_search.training.runner import Runner
from ensemble_search.training.train import train

_LIBRARIES = ("ensemble-search", "ray", "torch", "numpy", "jieba", "optuna", "pyarrow", "transformers", "onnxruntime")


class Searched(NamedTuple):
    classifier: Classifier
    report: Report | DayOneReport
    commands: Commands


def run_search(settings: Settings, started: float) -> Searched:
    """Run a whole search. `started` is the `time.monotonic` from which the time limit counts."""
    settings, config = with_defaults(settings)
    return _search(settings, config, read_given(settings), started)


def repeat_search(run: Path, changes: dict[str, Any], started: float) -> Searched:
    """Run a run's last search again, with these changes to its settings and all the labels so far."""
    settings, config, given = recall(run, **changes)
    return _search(*with_defaults(settings, config), given, started)


def _search(settings: Settings, config: Config, given: Given, started: float) -> Searched:
    out = None if settings.out is None else locate(settings.out)
    if isinstance(out, Uri):
        settings = replace(settings, out=str(out))  # without its secrets, since the plan goes to Ray's workers
    folder = out if isinstance(out, Uri) else lasting_folder(out or _default_folder(settings, given))
    with open_memory(folder) as memory:
        expire(memory)
        data = read_data(settings, as_before(given, memory), memory)
    teacher = Teacher.of(settings, data)
    plan = plan_search(data, settings, config)
    settings = replace(settings, teacher=None, teacher_model=None, teacher_calls=None)  # its URL may hold a secret
    _announce(data, plan)
    tracking = Tracking(settings.mlflow) if settings.mlflow else None

    with open_for_search(folder) as run:
        address = cluster_address(settings.address)
        record = _begin(plan, run)
        remember(run, settings, config, data)
        pretrained = Pretrained(plan, run)
        if teacher:
            here = Runner(plan, run, pretrained, InProcessExecutor(plan, pretrained.found), started)
            say(outcome := teacher.label(data, here))
            data = refreshed(data, run.memory)
            plan = plan_search(data, settings, config).with_notes([outcome])
            record = record.model_copy(update={"fingerprint": plan.data.rows.fingerprint()})
        plan = plan.with_notes(fallback_notes(weeks(run.memory)))
        with training_on_edits(run.memory), open_executor(address, plan, run, pretrained) as executor:
            runner = Runner(plan, run, pretrained, executor, started)
            if plan.is_day_one:
                return _finish_day_one(runner, data, record, Commands(settings, folder))
            trained = train(runner)

            say("Choosing among the members and their ensembles")
            selection = select(trained.held_out, plan, executor.score_subsets)
            refitted = refit(runner, trained, selection)
            classifier = _ship(runner, record, refitted.finished, selection.intents.policy, selection)

            predict_members = partial(runner.predict, refitted.finished)
            test = score_test(data.splits.test, classifier, selection.votes, predict_members, executor.score_subsets)

        report = build_report(SearchResult.of(data, plan, trained, selection, refitted, classifier, test, run, started))
        commands = Commands(settings, folder)
        run.write_report({"ensembles.parquet": ensembles_table(selection.votes), **report_files(report, commands)})
        if tracking:
            tracking.log(report)
    return Searched(classifier, report, commands)


def _finish_day_one(runner: Runner, data: Data, record: RunRecord, commands: Commands) -> Searched:
    """Train, ship and report with no row held out, and so with nothing to select."""
    run, plan, test = runner.run, runner.plan, data.splits.test
    finished, policy = train_day_one(runner)
    classifier = _ship(runner, record, finished, policy, None)
    report = day_one_report(data.splits.name, plan, evaluate(classifier, test) if test else None, runner.notes)
    run.write_report(day_one_files(report, commands))
    return Searched(classifier, report, commands)


def _ship(
    runner: Runner, record: RunRecord, finished: FinishedSearch, policy: Policy, selection: Selection | None
) -> Classifier:
    """Write the model under one lock with its record and rows, so that `promote` sees them together."""
    run = runner.run
    with locked(run.model):
        classifier = ship(run, finished, policy, run.model)
        run.write_record(record.model_copy(update={"finished": finished}))
        write_rows(run.folder, from_search(runner.plan, selection, classifier.manifest))
    return classifier


def _announce(data: Data, plan: Plan) -> None:
    if data.splits.credit:
        say(data.splits.credit)
    for warning in plan.warnings:
        say(f"Warning: {warning}")
    for note in plan.notes:
        say(note)


def _default_folder(settings: Settings, given: Given) -> Path:
    folder = Path("runs", given.splits.name)
    if isinstance(settings.data, InMemory):
        say(f"The model and its report go to {folder}. Give out= to choose another folder.")
    return folder


def _begin(plan: Plan, run: Run) -> RunRecord:
    """Write the run's record, and any drafted factor table."""
    libraries = {name: version(name) for name in _LIBRARIES}
    record = RunRecord(settings=plan.recorded(), fingerprint=plan.data.rows.fingerprint(), libraries=libraries)
    run.begin(record)
    if (factors := plan.data.factors) and factors.draft:
        path = run.keep_draft(partial(write_factors, factors))
        say(f"The factors are drafted from the intents' names. To correct them, edit {path} and give it to --factors.")
    return record
