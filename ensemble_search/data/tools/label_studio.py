"""Label Studio's JSON and JSON-MIN. Predictions, drafts and skipped tasks are no labels."""

import re
from collections.abc import Iterator
from typing import Any

from ensemble_search.data.files import Source
from ensemble_search.data.names import role
from ensemble_search.data.tables.json_records import listed, records
from ensemble_search.data.tables.table import HeaderTest, Table, from_records

_BOOKKEEPING = {"id", "annotator", "annotation_id", "created_at", "updated_at", "lead_time", "agreement"}
_UNLABELLED = "skipped {rows} that nobody has labelled, on {lines}."
_OTHER_RESULTS = "left out results that are neither choices nor labelled spans, in {rows}, on {lines}."


def recognises(source: Source) -> bool:
    if '"annotation_id"' in source.head and '"lead_time"' in source.head:
        return True
    return all(re.search(key, source.head) for key in (r'"(annotations|completions)"\s*:\s*\[', r'"data"\s*:\s*\{'))


def read(source: Source, _: HeaderTest) -> list[Table]:
    rows = ((line, row) for line, task in records(source) for row in _rows(task, line, source))
    return [from_records(source.name, rows)]


def _rows(task: dict[str, Any], line: int, source: Source) -> Iterator[dict[str, Any]]:
    """Yield a record for each different annotation of a task or, if any are marked as ground truth, of those."""
    data = task.get("data")
    if not isinstance(data, dict):  # JSON-MIN
        yield {key: _unwrap_choices(value) for key, value in task.items() if key not in _BOOKKEEPING}
        return
    annotations = _objects(task.get("annotations") or task.get("completions"))
    done = [each for each in annotations if not (each.get("was_cancelled") or each.get("skipped"))]
    if not done:
        source.note(line, _UNLABELLED)
    if not source.options.label_column:  # a label that was imported with the text is not what was annotated
        data = {key: value for key, value in data.items() if role(key) != "label"}
    seen = []
    for annotation in [each for each in done if each.get("ground_truth")] or done:
        record = {**data, "entities": []}
        for result in _objects(annotation.get("result")):
            value = next(iter(_objects(result.get("value"))), {})
            if "labels" in value:
                record["entities"].append(value)
            elif "choices" in value and "start" not in value:
                record[_column(str(result.get("from_name")), source)] = value["choices"]
            else:
                source.note(line, _OTHER_RESULTS)
        if record not in seen:
            seen.append(record)
            yield record


def _column(control: str, source: Source) -> str:
    """Name the column of a `Choices` control, which may be called anything, so that it is taken for labels."""
    return control if role(control, exact=True) == "label" or source.options.label_column else f"{control} label"


def _objects(value: Any) -> list[dict[str, Any]]:
    return [each for each in listed(value) if isinstance(each, dict)]


def _unwrap_choices(value: Any) -> Any:
    return value["choices"] if isinstance(value, dict) and "choices" in value else value
