"""Our own JSON Lines, read and written: what its records hold besides a text and a label, and its lists."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, get_args

from ensemble_search.data.dataset import Dataset, Example, Pick, ReadOptions
from ensemble_search.data.exports.system_types import system_values
from ensemble_search.data.exports.templates import BUILT_IN
from ensemble_search.data.labels import NO_INTENT_LABEL
from ensemble_search.data.messages import Warnings
from ensemble_search.data.names import role
from ensemble_search.data.tables.columns import Columns
from ensemble_search.data.tables.table import Cells, Table, cell_at, items_of, to_cell
from ensemble_search.errors import UserError
from ensemble_search.model.entities.kinds import Values
from ensemble_search.values.forms import KINDS
from trainables.entity_lists.entity_list import EntityList
from trainables.text import clean

_MARK_KEYS = ("out_of_scope", "filled_from", "picked")
_PICKS: dict[str, Pick] = {pick: pick for pick in get_args(Pick)}
FURTHER_KEYS = ("entities", *_MARK_KEYS)
_LIST_KEYS = {"entity", "values", "patterns", "unmatched", "kind"}
_NOT_A_TRUTH = "`out_of_scope` is neither true nor false in {rows}, and is taken as false, on {lines}."


def is_record(value: Any) -> bool:
    """Whether an object that is alone in its file is one line of ours, and not a whole data set in another shape."""
    if not isinstance(value, dict):
        return False
    return is_list(value) or (
        isinstance(value.get("text"), str) and not value.keys().isdisjoint((*FURTHER_KEYS, "spans"))
    )


def is_list(value: Any) -> bool:
    """Whether a record is an entity type's list of values and patterns, or its kind, and no row."""
    if not isinstance(value, dict) or "text" in value:
        return False
    if not ("values" in value or "patterns" in value):
        return value.keys() == {"entity", "kind"}
    is_named = "entity" in value or (value.keys() <= _LIST_KEYS and isinstance(value.get("values"), dict))
    return is_named and not any(role(key) for key in value.keys() - _LIST_KEYS)


def entity_items(record: dict[str, Any], place: str) -> Iterator[EntityList | Values]:
    """Read a record that `is_list`. Values of a platform's own type are also found with no examples."""
    yield _entity_list(record, place)
    if "kind" in record:
        entity, kind = clean(record.get("entity") or ""), record["kind"]
        if not entity or kind not in KINDS:
            raise UserError(
                f'{place} does not give an entity type a kind. Write it as {{"entity": "arrival", "kind": "date"}}, '
                f"with one of {', '.join(KINDS)}."
            )
        yield system_values({entity: kind}) if BUILT_IN.match(entity) else Values(kinds={entity: kind})


def _entity_list(record: dict[str, Any], place: str) -> EntityList:
    entity, values, patterns = record.get("entity"), record.get("values") or {}, record.get("patterns") or []
    if isinstance(values, list) and all(isinstance(value, str) for value in values):
        values = dict.fromkeys(values)
    if (
        not isinstance(values, dict)
        or not isinstance(entity, str | None)
        or (patterns and not (entity or "").strip())
        or not all(map(_are_texts, [patterns, record.get("unmatched"), *values.values()]))
    ):
        raise UserError(
            f"{place} is not a valid list of an entity type's values. Write it as "
            '{"entity": "city", "values": {"New York": ["NYC"], "Oslo": []}, "patterns": []}.'
        )
    synonyms = {value: items_of(to_cell(others)) for value, others in values.items()}
    unmatched = items_of(to_cell(record.get("unmatched") or []))
    return EntityList(entity=entity, values=synonyms, patterns=items_of(to_cell(patterns)), unmatched=unmatched)


def _are_texts(value: Any) -> bool:
    """Whether a value, or each item of a list, is a string, a number or null."""
    return all(isinstance(item, str | float | None) for item in (value if isinstance(value, list) else [value]))


def with_one_label_column(table: Table, options: ReadOptions) -> Table:
    """Merge the columns `intent` and `intents`, or add one if all rows are out of scope."""
    header = table.header
    if options.label_column:
        return table
    if "out_of_scope" in header and set(header) <= {"text", *FURTHER_KEYS}:
        return replace(table, header=(*header, "intent"))
    if "intent" not in header or "intents" not in header:
        return table
    first, second = sorted((header.index("intent"), header.index("intents")))
    if any(cell_at(cells, first) and cell_at(cells, second) for cells in table.rows):
        return table
    rows = []
    for cells in table.rows:
        label = cell_at(cells, first) or cell_at(cells, second)
        merged = (*cells[:first], label, *cells[first + 1 : second], *cells[second + 1 :])
        rows.append(merged if len(cells) > first else cells)
    return replace(table, header=(*header[:second], *header[second + 1 :]), rows=rows)


def mark_columns(table: Table, chosen: Columns) -> dict[str, int]:
    """Find the columns of a row's out-of-scope mark, template and pick, in a format that names its columns."""
    others = ((name, at) for at, name in enumerate(table.header) if at not in (chosen.text, chosen.label))
    return {name: at for name, at in others if name in _MARK_KEYS and table.has_keys}


def with_marks(example: Example, cells: Cells, marks: dict[str, int], warnings: Warnings) -> Example:
    """Give an example what its row has in the `mark_columns`."""
    outside, template, pick = (cell_at(cells, marks[key]) if key in marks else "" for key in _MARK_KEYS)
    if outside.lower() not in ("", "true", "1", "false", "0"):
        warnings.note(example.file, example.line, _NOT_A_TRUTH)
    picked = _PICKS.get(pick, "given")
    return example._replace(out_of_scope=outside.lower() in ("true", "1"), template=template, pick=picked)


def records(dataset: Dataset) -> Iterator[dict[str, Any]]:
    """Write a data set as records that are read back as the same rows, descriptions and lists."""
    for row, (text, label) in enumerate(zip(dataset.texts, dataset.labels, strict=True)):
        record: dict[str, Any] = {"text": text}
        if label == dataset.oos_label:
            record["out_of_scope"] = True
        elif dataset.intents == (NO_INTENT_LABEL,):
            record["entities"] = []
        elif dataset.row_intents is None:
            record["intent"] = label
        else:
            record["intents"] = dataset.row_intents[row]
        if dataset.entities and (spans := dataset.entities[row]):
            record["entities"] = [{k: v for k, v in span._asdict().items() if v is not None} for span in spans]
        if dataset.templates and dataset.templates[row]:
            record["filled_from"] = dataset.templates[row]
        if dataset.picks and dataset.picks[row] != "given":
            record["picked"] = dataset.picks[row]
        yield record
    for intent, description in dataset.descriptions.items():
        yield {"intent": intent, "description": description}
    for each in dataset.lists:
        yield each.model_dump(exclude=None if each.unmatched else {"unmatched"})
    for entity, kind in dataset.values.kinds.items():
        yield {"entity": entity, "kind": kind}
