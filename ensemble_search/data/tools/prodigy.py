"""Prodigy's tasks, as `db-out` writes them. Only those that were accepted are labels."""

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from ensemble_search.data.files import Source
from ensemble_search.data.names import fold, role
from ensemble_search.data.tables.json_records import listed, records
from ensemble_search.data.tables.table import HeaderTest, Table, from_records, to_cell

_ANSWER = re.compile(r'"answer"\s*:\s*"([^"]*)')
_Task = tuple[int, dict[str, Any]]
"""A line and its record."""


def recognises(source: Source) -> bool:
    answers = set(map(fold, _ANSWER.findall(source.head.rpartition("}")[0])))
    is_its_own = '"_input_hash"' in source.head or answers <= {"accept", "reject", "ignore"}
    return bool(answers) and is_its_own and '"text"' in source.head


def read(source: Source, _: HeaderTest) -> list[Table]:
    by_text: dict[str, list[_Task]] = defaultdict(list)
    for line, task in records(source):
        if _is_refused(task):
            source.note(line, "skipped {rows} whose answer is not accept, on {lines}.")
        else:
            by_text[to_cell(task.get("text"))].append((line, task))
    return [from_records(source.name, (row for tasks in by_text.values() for row in _rows(tasks, source)))]


def _is_refused(record: Any) -> bool:
    """Whether a task or a span has an answer, and it is not `accept`."""
    return isinstance(record, dict) and fold(to_cell(record.get("answer"))) not in ("", "accept")


def _rows(tasks: list[_Task], source: Source) -> Iterator[_Task]:
    """Join the tasks of one text, as its intents and its spans are asked for one at a time."""
    spans = [span for _, task in tasks for span in listed(task.get("spans")) if not _is_refused(span)]
    labelled = {intents: (line, task) for line, task in tasks if (intents := _intents(task))}
    if source.options.multi_label or not labelled:
        labelled = {tuple(intent for intents in labelled for intent in intents): tasks[0]}
    has_flag = source.options.text_column or source.options.label_column
    for intents, (line, task) in labelled.items():
        kept = task if has_flag else {"text": task.get("text")}
        yield line, {**kept, "label": list(intents), "spans": spans}


def _intents(task: dict[str, Any]) -> tuple[str, ...]:
    """List the options that were chosen, by name where their ids are numbers, or else the task's one label."""
    if "accept" not in task and "options" not in task:
        label = next((task[key] for key in task if role(key, exact=True) == "label"), None)
        return tuple(filter(None, map(to_cell, listed(label))))
    options = [option for option in listed(task.get("options")) if isinstance(option, dict)]
    names = {to_cell(option.get("id")): to_cell(option.get("text")) for option in options}
    numbered = {key: name for key, name in names.items() if name and key.lstrip("-").isdecimal()}
    return tuple(numbered.get(each, each) for each in map(to_cell, listed(task.get("accept"))))
