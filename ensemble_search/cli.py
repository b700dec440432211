"""The `ensemble-search` command. Each subcommand imports what it needs, so that `--help` and `check` answer at once."""

import io
import json
import os
import shlex
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from select import select as wait_for_input
from typing import Annotated

import typer
from typer import Argument, Option

from ensemble_search.data.dataset import Dataset, ReadOptions
from ensemble_search.errors import UserError

app = typer.Typer(
    help="Train many intent classifiers, find the ensemble worth shipping, and serve it.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

_DATA_HELP = "A labelled file, a folder of splits, a Rasa data folder, or a public data set's name."
_LINES_PER_BATCH = 512
_DEMO_TEXTS = ("wake me at seven tomorrow", "never mind that alarm", "put on some jazz", "is it going to rain")

Model = Annotated[Path, Argument(help="A model folder, or a run that holds one.")]
Labelled = Annotated[Path, Argument(help="A file of labelled utterances.")]
TextColumn = Annotated[str | None, Option(metavar="C", help="The column that holds the utterances.")]
LabelColumn = Annotated[str | None, Option(metavar="C", help="The column that holds the intents.")]
Encoding = Annotated[str | None, Option(metavar="E", help="The files' encoding, such as gbk or cp1252.")]
Address = Annotated[str | None, Option(metavar="RAY_ADDRESS", help="The Ray cluster to use, as HOST:PORT.")]
AsJson = Annotated[bool, Option("--json", help="Print JSON.")]


@app.command()
def run(
    data: Annotated[str | None, Argument(help=f"{_DATA_HELP} Default: the built-in sample.")] = None,
    test: Annotated[Path | None, Option(metavar="FILE", help="Rows to score once, at the end.")] = None,
    validation: Annotated[Path | None, Option(metavar="FILE", help="Rows to choose the winner on.")] = None,
    out: Annotated[Path | None, Option(metavar="RUN", help="The run's folder. Default: runs/NAME.")] = None,
    preset: Annotated[str | None, Option(metavar="NAME", help="compact, paper, fast (the default) or best.")] = None,
    config: Annotated[Path | None, Option(metavar="FILE.toml", help="Further settings.")] = None,
    members: Annotated[str | None, Option(metavar="NAME,...", help="Train these, not the preset's pool.")] = None,
    seed: Annotated[int, Option(metavar="N", help="Decides the splits and the initial weights.")] = 0,
    time_limit: Annotated[float | None, Option(metavar="SECONDS", help="Return the best model by then.")] = None,
    address: Address = None,
    factors: Annotated[Path | None, Option(metavar="FILE", help="Each intent's topic, predicate and object.")] = None,
    oos_label: Annotated[str | None, Option(metavar="LABEL", help="The label of out-of-scope rows.")] = None,
    reject_rate: Annotated[float | None, Option(metavar="R", help="The share of in-scope texts to reject.")] = None,
    text_column: TextColumn = None,
    label_column: LabelColumn = None,
    encoding: Encoding = None,
) -> None:
    """Train a pool of models, choose among their ensembles, and write the winner. Run it again to resume."""
    flags = dict(locals())
    from ensemble_search.api import Request

    try:
        searched = Request(**flags).carry_out()
    except KeyboardInterrupt:
        print("Stopped. Finished jobs are kept: run the same command again to resume.", file=sys.stderr)
        raise typer.Exit(130) from None
    from ensemble_search.report.terminal import summary

    print(summary(searched.report))
    if data is None:
        print("\nSome predictions:")
        for each in searched.classifier.predict(_DEMO_TEXTS):
            print(f"  {each['text']:<36}{each['intent']} ({each['confidence']:.2f})")
    print(f"\nModel:  {searched.folder / 'model'}\nReport: {searched.folder / 'report.html'}")
    print(f"Next:   {_command()} serve {shlex.quote(str(searched.folder))}")


@app.command()
def predict(
    model: Model,
    file: Annotated[Path | None, Argument(help="One utterance a line. Default: standard input.")] = None,
    encoding: Encoding = None,
) -> None:
    """Print one line of JSON for each utterance, in order."""
    from ensemble_search.classifier import Classifier
    from ensemble_search.data.sources import read_lines

    file = None if file == Path("-") else file
    classifier, lines = Classifier.load(model), read_lines(file, encoding)
    for batch in _batches(lines, live=file is None):
        print("\n".join(map(_json_line, classifier.predict(batch))), flush=True)


@app.command()
def evaluate(
    model: Model,
    file: Labelled,
    as_json: AsJson = False,
    text_column: TextColumn = None,
    label_column: LabelColumn = None,
    encoding: Encoding = None,
) -> None:
    """Score a model on labelled rows."""
    from ensemble_search.bundle import Bundle, find_model
    from ensemble_search.report import evaluation

    folder, dataset = find_model(model), _read(file, ReadOptions(text_column, label_column, encoding))
    result = evaluation.evaluate(Bundle.load(folder), dataset)
    _warn(result.warnings)
    print(result.model_dump_json(indent=1) if as_json else evaluation.render(result))


@app.command()
def serve(
    model: Model,
    host: Annotated[str, Option(metavar="H", help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, Option(metavar="P", help="The port to listen on.")] = 8000,
    replicas: Annotated[int, Option(metavar="N", help="How many copies of the model answer.")] = 1,
    address: Address = None,
    haproxy: Annotated[bool, Option("--haproxy", help="Use HAProxy, which is faster than Ray's own proxy.")] = False,
) -> None:
    """Answer HTTP requests with a model, on Ray Serve."""
    from ensemble_search.cluster import serving

    serving.serve(model, host=host, port=port, replicas=replicas, address=address, haproxy=haproxy)


@app.command()
def check(
    data: Annotated[str, Argument(help=_DATA_HELP)],
    as_json: AsJson = False,
    text_column: TextColumn = None,
    label_column: LabelColumn = None,
    encoding: Encoding = None,
) -> None:
    """Read labelled data and say what looks wrong with it, without training."""
    from ensemble_search.data import checks
    from ensemble_search.data.sources import load_splits

    splits = load_splits(data, None, None, ReadOptions(text_column, label_column, encoding))
    if splits.credit:
        print(splits.credit, file=sys.stderr)
    checks.require_trainable(splits)
    found = checks.check(splits)
    fields = {"rows": found.rows, "intents": found.intents, "warnings": found.warnings}
    print(_json_line(fields) if as_json else checks.render(found))


@app.command()
def select(
    run: Annotated[Path, Argument(help="A finished run.")],
    max_latency_ms: Annotated[float | None, Option(metavar="X", help="Mean time for one text, here.")] = None,
    max_size_mb: Annotated[float | None, Option(metavar="X", help="The model folder's size.")] = None,
    out: Annotated[Path | None, Option(metavar="MODEL", help="Where to write it. Default: RUN/selected.")] = None,
) -> None:
    """Write the run's most accurate model that keeps to a latency or size limit, without training."""
    from ensemble_search import reselect
    from ensemble_search.api import writing_to
    from ensemble_search.run import Run

    Run.require(run)
    out = out or run / "selected"
    with writing_to(out), Run.locked(run) as opened:
        print(f"{reselect.select(opened, max_latency_ms, max_size_mb, out.resolve())}\nModel: {out}")


@app.command()
def compare(
    old_model: Model,
    new_model: Model,
    file: Labelled,
    text_column: TextColumn = None,
    label_column: LabelColumn = None,
    encoding: Encoding = None,
) -> None:
    """Show what changed between two models, on labelled rows."""
    from ensemble_search.bundle import Bundle, find_model
    from ensemble_search.report import comparison

    old, new = find_model(old_model), find_model(new_model)
    dataset = _read(file, ReadOptions(text_column, label_column, encoding))
    result = comparison.compare(Bundle.load(old), Bundle.load(new), dataset)
    _warn(result.warnings)
    print(comparison.render(result))


def main(arguments: Sequence[str] | None = None) -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    try:
        app(arguments, prog_name="ensemble-search")
    except UserError as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2)


def _batches(lines: Iterator[str], live: bool) -> Iterator[list[str]]:
    """A batch ends early when standard input has no more for now, since its writer may be waiting for the answer."""
    batch = []
    for line in lines:
        batch.append(line)
        if len(batch) == _LINES_PER_BATCH or (live and not wait_for_input([sys.stdin], [], [], 0)[0]):
            yield batch
            batch = []
    if batch:
        yield batch


def _read(file: Path, options: ReadOptions) -> Dataset:
    from ensemble_search.data.sources import read_labelled

    dataset = read_labelled(file, options)
    _warn(dataset.warnings)
    return dataset


def _warn(warnings: Sequence[str]) -> None:
    for warning in warnings:
        print(f"Warning: {warning}", file=sys.stderr)


# JSON lets these stand bare, but a terminal obeys them, or a reader takes them for the end of a line.
_ESCAPES = {code: f"\\u{code:04x}" for code in (*range(0x7F, 0xA0), 0x2028, 0x2029)}


def _json_line(value: object) -> str:
    return json.dumps(value, ensure_ascii=False).translate(_ESCAPES)


def _command() -> str:
    """How to call this program from here: a virtual environment's scripts may not be on the path."""
    scripts = Path(sys.executable).parent
    if str(scripts) in os.get_exec_path() or not (scripts / "ensemble-search").exists():
        return "ensemble-search"
    near = scripts.relative_to(Path.cwd()) if scripts.is_relative_to(Path.cwd()) else scripts
    return shlex.quote(str(near / "ensemble-search"))
