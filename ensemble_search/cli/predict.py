"""The `predict` command: a line of JSON for each row, or the table again with its predictions."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import tee
from pathlib import Path

from ensemble_search.cli.output import require_not_input, require_unedited, write_out
from ensemble_search.cli.streams import batches, json_line, show, warn
from ensemble_search.data.dataset import ReadOptions
from ensemble_search.data.messages import counted, printable
from ensemble_search.data.readers.unlabelled import TextRows, streamed_lines
from ensemble_search.data.sources import read_texts
from ensemble_search.errors import UserError
from ensemble_search.model.classifier import load_model
from ensemble_search.model.dialogue import dialogue_state
from ensemble_search.model.prediction import Prediction
from ensemble_search.model.remote import local_model
from ensemble_search.report.predicted import WRITERS, Predicted
from ensemble_search.storage.uri import locate


def predict_rows(
    model: str,
    file: Path | None,
    options: ReadOptions,
    out: Path | None,
    *,
    now: str | None = None,
    among: str | None = None,
    expect: str | None = None,
) -> None:
    """Predict the rows of `file`, or else of standard input, and print them or write them to `out`."""
    if out:
        _check_out(out, file)
    if options.text_column and not file:
        raise UserError("Standard input is read as one utterance a line, so it has no --text-column. Give a file.")
    with local_model(locate(model)) as folder:
        classifier = load_model(folder, warm=False)
    intents = None if among is None else _split_names(among, classifier.intents)
    dialogue_state(classifier.manifest, now=now, among=intents, expect=expect)  # to refuse before any input is read
    predict = partial(classifier.predict, now=now, among=intents, expect=expect)
    table = read_texts(file, options) if file else streamed_lines(None, options.encoding)
    if out:
        _predict_into_file(predict, Predicted.of(classifier.manifest, table), table, out)
    else:
        for batch in batches(table.texts(), live=file is None):
            show("\n".join(map(json_line, predict(batch))))
    warn(table.warnings)


def _split_names(listed: str, known: Sequence[str]) -> list[str]:
    """Split a list at its commas, except those within a known name."""
    pieces, names = listed.split(","), []
    while pieces:
        count = next((n for n in range(len(pieces), 1, -1) if ",".join(pieces[:n]).strip() in known), 1)
        names.append(",".join(pieces[:count]).strip())
        pieces = pieces[count:]
    return [name for name in names if name]


def _check_out(out: Path, file: Path | None) -> None:
    """Refuse an `out` that is the input, has an unknown suffix, or was edited."""
    if file:
        require_not_input(file, out, "predict")
    if out.suffix.lower() not in WRITERS:
        raise UserError(f"--out is {printable(str(out))}. Give a name that ends in one of {', '.join(WRITERS)}.")
    require_unedited(out, "predict")


def _predict_into_file(
    predict: Callable[[list[str]], list[Prediction]], predicted: Predicted, table: TextRows, out: Path
) -> None:
    rows, ahead = tee(table.rows)
    for batch in batches((text for text, _ in ahead), live=False):
        for prediction, (_, row) in zip(predict(batch), rows, strict=False):
            predicted.add(row, prediction)
    write_out(out, WRITERS[out.suffix.lower()](predicted), "predict")
    show(f"Wrote {counted(len(predicted.rows), 'row')} to {printable(str(out))}")
