"""The `review` command: from logs to a file of the rows that are most worth labelling."""

import shlex
from pathlib import Path

from ensemble_search.cli.output import require_not_input, require_unedited, write_out
from ensemble_search.cli.streams import json_line, show, warn
from ensemble_search.data.dataset import ReadOptions
from ensemble_search.data.logs import MOST_TEXTS, Logs
from ensemble_search.data.messages import counted, printable
from ensemble_search.data.sources import read_logs
from ensemble_search.errors import UserError
from ensemble_search.model.classifier import Classifier
from ensemble_search.planning.remembered import knows_its_rows
from ensemble_search.report.review import figures, render, spreadsheet
from ensemble_search.run import database, messages, releases
from ensemble_search.storage.uri import locate
from ensemble_search.traffic.examples import Examples
from ensemble_search.traffic.review import RANDOM_SHARE, Review, review

_TEXTS_PER_ROW = 4
MOST_ROWS = MOST_TEXTS // _TEXTS_PER_ROW
_LOGGED_TEXTS = MOST_TEXTS // 2


def write_review(model: str, path: Path | None, out: Path, count: int, options: ReadOptions, as_json: bool) -> None:
    """Pick the logs' texts that are most worth labelling, write them to `out` as CSV, and print a summary."""
    shown = printable(str(out))
    if not 1 <= count <= MOST_ROWS:
        raise UserError(f"--count is {count}, but it must be from 1 to {MOST_ROWS:,}.")
    if path:
        require_not_input(path, out, "review")
    if out.suffix.lower() != ".csv":
        raise UserError(f"--out is {shown}, but `review` writes CSV. Give a name that ends in .csv.")
    require_unedited(out, "review")
    classifier, run = Classifier.load(model), releases.run_of(locate(model))
    if run and not database.is_writable(run):
        run = None
    logs = read_logs(path, options) if path else _logged(run, model, count)
    if run and knows_its_rows(run):
        examples = Examples.of(run)
        result = review(classifier, logs, count, examples.labelled, without_example=examples.without_example)
    else:  # a random text is worth less than a hard one, unless a run remembers that it is random
        result = review(classifier, logs, count, random_share=RANDOM_SHARE if run else 0)
    warn(result.warnings)
    write_out(out, spreadsheet(result), "review")
    if run:
        messages.remember_picks(run, {row.text: row.pick for row in result.rows})
    show(json_line(figures(result)) if as_json else f"{render(result)}\n\n{_closing(result, run, out)}")


def _logged(run: Path | None, model: str, count: int) -> Logs:
    if run:
        messages.expire(run)
        if (logs := messages.sample(run, max(_LOGGED_TEXTS, _TEXTS_PER_ROW * count))).total:
            return logs
    problem = "holds no logged messages" if run else "is not a local run of yours, so it has no logged messages"
    raise UserError(f"{printable(model)} {problem}. Give a file of LOGS, or first use `serve RUN --log`.")


def _closing(result: Review, run: Path | None, out: Path) -> str:
    wrote = f"Wrote {counted(len(result.rows), 'row')} to {printable(str(out))}"
    if not result.rows:
        return wrote
    if drawn := sum(row.pick == "random" for row in result.rows):
        wrote += f". Of them {drawn:,} are drawn at random, to measure the model by, so skip none for being hard."
    if run and knows_its_rows(run):
        step = f"then: {shlex.join(['ensemble-search', 'retrain', str(run), '--add', str(out)])}"
    else:
        step = f"search again with --add {shlex.quote(str(out))}"
    return f"{wrote}\nNext: fill in its `label` column, and {printable(step)}"
