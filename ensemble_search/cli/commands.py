"""The `ensemble-search` command. Each subcommand imports what it needs, so that `--help` and `check` answer at once."""

import pkgutil
import sys
from collections.abc import Callable
from dataclasses import fields, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Argument, Option

from ensemble_search.api import retrain_with_report, search_with_report
from ensemble_search.cli.flags import local_path, option, with_reading_flags, with_setting_flags
from ensemble_search.cli.streams import json_line, show, show_figures
from ensemble_search.data.dataset import ReadOptions
from ensemble_search.errors import UserError, needing_packages, writing_to
from ensemble_search.planning.settings import ADDRESS, DATA, ENCODING, RETRAIN_FLAGS, TEXT_COLUMN, Settings, checked
from ensemble_search.storage.uri import Uri, locate

if TYPE_CHECKING:
    from ensemble_search.pipeline import Searched

app = typer.Typer(
    help="Train many intent classifiers, find the ensemble worth shipping, and serve it.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

_DEMO_TEXTS = ("wake me at seven tomorrow", "never mind that alarm", "put on some jazz", "is it going to rain")

Model = Annotated[str, Argument(help="A model folder, or a run that holds one: a path or a URI.")]
LocalRun = Annotated[str, Argument(help="The folder that a search wrote.")]
Data = Annotated[str, Argument(help=DATA.text)]
Labelled = Annotated[Path, Argument(help="A file of labelled utterances.")]
TextColumn = Annotated[str | None, option(TEXT_COLUMN)]
Encoding = Annotated[str | None, option(ENCODING)]
Address = Annotated[str | None, option(ADDRESS)]
AsJson = Annotated[bool, Option("--json", help="Print JSON.")]
OosLabel = Annotated[str | None, Option(metavar="LABEL", help="The label of out-of-scope rows.")]


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        show(f"ensemble-search {version('ensemble-search')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, Option("--version", callback=_show_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    pass


@app.command()
@with_setting_flags([each.name for each in fields(Settings)])
def run(**options: Any) -> None:
    """Train a pool of models, choose among their ensembles, and write the winner. Run it again to resume."""
    settings = checked(Settings, options)
    _show_search(partial(search_with_report, settings), is_demo=settings.data is None)


@app.command()
@with_setting_flags(RETRAIN_FLAGS)
def retrain(run: LocalRun, **options: Any) -> None:
    """Repeat a run's last search, with all the labels that it has been given."""
    _show_search(partial(retrain_with_report, run, **options))


def _show_search(search: Callable[[], "Searched"], is_demo: bool = False) -> None:
    try:
        searched = search()
    except KeyboardInterrupt:
        print("Stopped. Finished jobs are kept: run the same command again to resume.", file=sys.stderr)
        raise typer.Exit(130) from None
    from ensemble_search.report.search.day_one import DayOneReport, day_one_summary
    from ensemble_search.report.search.terminal import summary

    report, commands = searched.report, searched.commands
    show(day_one_summary(report, commands) if isinstance(report, DayOneReport) else summary(report, commands))
    if is_demo:
        show("\nSome predictions:")
        for each in searched.classifier.predict(_DEMO_TEXTS):
            show(f"  {each['text']:<36}{each['intent']} ({each['confidence']:.2f})")
    folder = searched.commands.folder
    show(f"\nModel:  {folder / 'model'}\nReport: {folder / 'report.html'}")


@app.command()
def relabel(
    run: LocalRun,
    old: Annotated[str, Argument(help="An intent.")],
    new: Annotated[str, Argument(help='A new name, another intent, or "(out of scope)".')],
) -> None:
    """Rename, merge or retire an intent, in all of a run's past and future rows."""
    from ensemble_search.cli.labels import relabel_intent

    relabel_intent(run, old, new)


@app.command()
def forget(
    run: LocalRun,
    batch: Annotated[str, Argument(help="Its number or name, as `status` lists it.")],
    undo: Annotated[bool, Option("--undo", help="Bring the batch back.")] = False,
) -> None:
    """Take back one file's or one sitting's labels, or a relabelling."""
    from ensemble_search.cli.labels import forget_batch

    forget_batch(run, batch, undo)


@app.command()
def predict(
    model: Model,
    file: Annotated[Path | None, Argument(help="A table, or one utterance a line. Default: standard input.")] = None,
    encoding: Encoding = None,
    text_column: TextColumn = None,
    out: Annotated[
        Path | None, Option(metavar="FILE", parser=local_path, help="Write the table with its predictions here.")
    ] = None,
    now: Annotated[str | None, Option(metavar="TIME", help="The ISO 8601 time that anchors dates.")] = None,
    among: Annotated[str | None, Option(metavar="A,B", help="The only intents that can apply.")] = None,
    expect: Annotated[str | None, Option(metavar="ENTITY", help="The entity type that the bot asked for.")] = None,
) -> None:
    """Print one line of JSON for each utterance, in order."""
    from ensemble_search.cli.predict import predict_rows

    options = ReadOptions(text_column, encoding=encoding)
    predict_rows(model, None if file == Path("-") else file, options, out, now=now, among=among, expect=expect)


@app.command()
@with_reading_flags
def evaluate(
    options: ReadOptions, model: Model, file: Labelled, as_json: AsJson = False, oos_label: OosLabel = None
) -> None:
    """Score a model on labelled rows."""
    from ensemble_search.cli.scoring import show_evaluation

    show_evaluation(model, file, replace(options, oos_label=oos_label), as_json)


@app.command()
def serve(
    model: Model,
    host: Annotated[str, Option(metavar="H", help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, Option(metavar="P", help="The port to listen on.")] = 8000,
    replicas: Annotated[int, Option(metavar="N", help="How many copies of the model answer.")] = 1,
    address: Address = None,
    haproxy: Annotated[bool, Option("--haproxy", help="Use HAProxy in place of Ray's own proxy.")] = False,
    standalone: Annotated[bool, Option("--standalone", help="Serve from this one process, without Ray.")] = False,
    log: Annotated[bool, Option("--log", help="Keep messages and answers in the run, and take feedback.")] = False,
    log_days: Annotated[float | None, Option(metavar="N", help="How long the log keeps them. At first, 30.")] = None,
    log_megabytes: Annotated[float | None, Option(metavar="N", help="The log's largest size. At first, 500.")] = None,
    fallback: Annotated[str | None, Option(metavar="URL", help="An LLM for rejected and unsure messages.")] = None,
    fallback_model: Annotated[str | None, Option(metavar="NAME", help="That LLM's name at its URL.")] = None,
    fallback_timeout: Annotated[
        float | None, Option(metavar="SECONDS", help="Its time to answer. 5 by default.")
    ] = None,
    fallback_calls: Annotated[int | None, Option(metavar="N", help="Its most calls a minute. 600 by default.")] = None,
    cors: Annotated[list[str] | None, Option(metavar="ORIGIN,...", help="Sites whose pages may call it.")] = None,
) -> None:
    """Answer HTTP requests with a model, on Ray Serve or in one process."""
    given = dict(locals())
    # By name, since serve_app imports this package, and imports point one way.
    launch = pkgutil.resolve_name("serve_app.launch.serving:serve")
    with needing_packages("This command" if standalone else "Without --standalone, this command"):
        launch(**given)


@app.command()
def ui(
    run: Annotated[str, Argument(help="A run, or a new folder to start one in.")],
    host: Annotated[str, Option(metavar="H", help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, Option(metavar="P", help="The port to listen on.")] = 8080,
) -> None:
    """Label, retrain and release on a web page."""
    pkgutil.resolve_name("serve_app.ui.launch:show_page")(run, host=host, port=port)


@app.command()
@with_reading_flags
def check(options: ReadOptions, data: Data, as_json: AsJson = False) -> None:
    """Read labelled data and say what looks wrong with it, without training."""
    from ensemble_search.data import checks
    from ensemble_search.data.sources import load_splits

    splits = load_splits(data, None, None, options)
    if splits.credit:
        print(splits.credit, file=sys.stderr)
    checks.require_trainable(splits)
    found = checks.check(splits)
    fields = {key: getattr(found, key) for key in ("rows", "intents", "entities", "out_of_scope", "warnings")}
    show(json_line(fields) if as_json else checks.render(found))


@app.command()
@with_reading_flags
def convert(
    options: ReadOptions,
    data: Data,
    out: Annotated[Path, Option(metavar="FILE.jsonl", parser=local_path, help="Where to write it.")],
) -> None:
    """Write labelled data as it is read, or all the rows of a run, in our JSON Lines."""
    from ensemble_search.cli.convert import write_converted

    write_converted(data, out, options)


@app.command()
def select(
    run: Annotated[str, Argument(help="A finished run: a path or a URI.")],
    max_latency_ms: Annotated[float | None, Option(metavar="X", help="Mean time for one text, here.")] = None,
    max_size_mb: Annotated[float | None, Option(metavar="X", help="The model folder's size.")] = None,
    out: Annotated[
        Path | None, Option(metavar="MODEL", parser=local_path, help="Where to write it. Default: RUN/selected.")
    ] = None,
) -> None:
    """Write the run's most accurate model that keeps to a latency or size limit, without training."""
    from ensemble_search import reselect
    from ensemble_search.run.remote import open_finished

    location = locate(run)
    if isinstance(location, Uri) and out is None:
        raise UserError(f"`select` writes into its run, which needs a local one. For {location}, give a local --out.")
    out = out or Path(run, "selected")
    with writing_to(out), open_finished(location) as opened:
        show(f"{reselect.select(opened, max_latency_ms, max_size_mb, out.resolve())}\nModel: {out}")


@app.command()
@with_reading_flags
def compare(
    options: ReadOptions,
    old_model: Model,
    new_model: Model,
    file: Labelled,
    as_json: AsJson = False,
    fail_if_worse: Annotated[
        bool, Option("--fail-if-worse", help="Exit with status 1 if the new model is worse, or has lost an intent.")
    ] = False,
    oos_label: OosLabel = None,
) -> None:
    """Show what changed between two models, on labelled rows."""
    from ensemble_search.cli.scoring import show_comparison

    compared = show_comparison(old_model, new_model, file, replace(options, oos_label=oos_label), as_json)
    if compared.is_worse and fail_if_worse:
        raise typer.Exit(1)


@app.command()
def review(
    model: Model,
    logs: Annotated[
        Path | None, Argument(help="One text a line, a table, or the output of `predict`. Default: the run's log.")
    ] = None,
    *,
    out: Annotated[Path, Option(metavar="FILE.csv", parser=local_path, help="Where to write the rows.")],
    count: Annotated[int, Option(metavar="N", help="How many rows to write.")] = 300,
    text_column: TextColumn = None,
    encoding: Encoding = None,
    as_json: AsJson = False,
) -> None:
    """Write the texts of a log that are most worth labelling, and show what might be new intents."""
    from ensemble_search.cli.review import write_review

    write_review(model, logs, out, count, ReadOptions(text_column, encoding=encoding), as_json)


@app.command()
@with_reading_flags
def calibrate(
    options: ReadOptions,
    model: Model,
    file: Annotated[Path, Argument(help="Labelled utterances, picked at random from real traffic.")],
    out: Annotated[Path, Option(metavar="NEW_MODEL", parser=local_path, help="Where to write it.")],
    oos_label: OosLabel = None,
    target_accuracy: Annotated[float | None, Option(metavar="A", help="Answer all it can at this accuracy.")] = None,
    reject_rate: Annotated[float | None, Option(metavar="R", help="The share of in-scope texts to reject.")] = None,
    as_json: AsJson = False,
) -> None:
    """Fit a model's confidences, and what it rejects, to labelled traffic, without training."""
    from ensemble_search.cli.calibrate import write_calibrated
    from ensemble_search.selection.intents.adapting import Goal

    write_calibrated(
        model, file, replace(options, oos_label=oos_label), out, Goal(target_accuracy, reject_rate), as_json
    )


@app.command()
def promote(
    run: LocalRun, force: Annotated[bool, Option("--force", help="Make it live even if the check refuses.")] = False
) -> None:
    """Check the run's latest model against the live one, and make it live. Exit with status 1 if it is refused."""
    from ensemble_search.cli.releases import show_promotion

    if not show_promotion(run, force):
        raise typer.Exit(1)


@app.command()
def rollback(run: LocalRun) -> None:
    """Make the release before the live one live again."""
    from ensemble_search.cli.releases import show_rollback

    show_rollback(run)


@app.command()
def status(run: LocalRun, as_json: AsJson = False) -> None:
    """Show the live and the latest model, the releases, the batches of labels, and each week's traffic."""
    from ensemble_search.cli.releases import show_status

    show_status(run, as_json)


@app.command()
def explain(
    run: Annotated[str, Argument(help="A finished run: a path or a URI.")],
    text: Annotated[str, Argument(help="An utterance.")],
    as_json: AsJson = False,
) -> None:
    """Show why a text gets its answer: the nearest labelled texts, the words that counted, and any rejection."""
    from ensemble_search.cli.releases import show_explanation

    show_explanation(run, text, as_json)


@app.command()
def combine(
    files: Annotated[list[Path], Argument(metavar="FILE...", help="A member's table: `label` and a score an intent.")],
    as_json: AsJson = False,
) -> None:
    """Show what a vote or a weighted mean of your own models would gain, from their logits or probabilities."""
    from ensemble_search.evaluation import combination, score_files
    from ensemble_search.report.combination import render

    warnings: list[str] = []
    pool = score_files.read_pool(files, warnings)
    show_figures(combination.combine(pool, warnings), render, as_json)
