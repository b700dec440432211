"""spaCy's pairs of a text and its annotations, as in `["to Oslo", {"entities": [[3, 7, "city"]], "cats": {...}}]`."""

import re
from typing import Any

from ensemble_search.data.files import Source
from ensemble_search.data.json_nodes import Json, documents
from ensemble_search.data.tables.table import HeaderTest, Table, from_records, to_cell
from ensemble_search.errors import UserError

_PAIR = re.compile(r'\[\s*"(?:[^"\\]|\\.)*+"\s*,\s*\{\s*"(?:entities|cats)"\s*:')


def recognises(source: Source) -> bool:
    return bool(_PAIR.search(source.head))


def read(source: Source, _: HeaderTest) -> list[Table]:
    items = list(documents(source.text, source.name))
    if len(items) == 1 and items[0].has("annotations"):  # NER Annotator saves the pairs there, beside its `classes`
        items = [items[0]["annotations"]]
    if len(items) == 1 and isinstance(items[0].value, list) and not _is_pair(items[0].value):
        items = list(items[0])
    return [from_records(source.name, ((item.place.line, _record(item)) for item in items if item))]


def _is_pair(value: Any) -> bool:
    return isinstance(value, list) and list(map(type, value)) == [str, dict]


def _record(item: Json) -> dict[str, Any]:
    if not _is_pair(item.value):
        raise UserError(f'{item.place} is not a pair such as ["to Oslo", {{"entities": [[3, 7, "city"]]}}].')
    text, annotations = item.value
    intents = annotations.get("cats")
    if isinstance(intents, dict):
        intents = [intent for intent, score in intents.items() if to_cell(score) in ("1", "true")]
    others = {key: value for key, value in annotations.items() if key != "cats"}
    return {"text": text, **others} if intents is None else {"text": text, "intents": intents, **others}
