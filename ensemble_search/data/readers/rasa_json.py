"""Rasa's old JSON: `{"rasa_nlu_data": {"common_examples": [...]}}`."""

import re
from collections.abc import Iterator

from ensemble_search.data.dataset import Example, Item
from ensemble_search.data.files import Source
from ensemble_search.data.json_nodes import Json, documents
from ensemble_search.data.messages import unread
from ensemble_search.data.readers import rasa_assistant
from ensemble_search.data.tables import json_records, span_cells
from ensemble_search.data.tables.table import ListCell, items_of, to_cell

_WRAPPERS = ("rasa_nlu_data", "common_examples")
_WRAPPER = re.compile(rf'"({"|".join(_WRAPPERS)})"\s*:\s*[\[{{]')
_LISTS = {
    "entity_synonyms": ("synonym", "value", "synonyms"),
    "lookup_tables": ("lookup", "name", "elements"),
    "regex_features": ("regex", "name", "pattern"),
}
"""For each section, the kind of its items, and the keys of an item's name and content."""
_SKIPPED = "skipped synonyms, lookup tables or regexes that lack the keys of Rasa's format, on {lines}."
_LOOKUP_FILE = "lookup tables that name a file are not read, on {lines}. List the file's lines under `elements`."


def recognises(source: Source) -> bool:
    return json_records.recognises(source) and bool(_WRAPPER.search(source.text))


def items(source: Source) -> Iterator[Item]:
    """Yield the file's examples and entity lists, and warn of what is left out."""
    for document in documents(source.text, source.name):
        yield from _items_within(source, document)


def _items_within(source: Source, parent: Json) -> Iterator[Item]:
    for child in parent.children():
        if child.key in _WRAPPERS:
            yield from _items_within(source, child)
        elif isinstance(parent.value, list):
            record = child.value if isinstance(child.value, dict) else {}
            example = Example(json_records.text_of(child), items_of(to_cell(record.get("intent"))), *child.place)
            yield span_cells.with_spans(example, to_cell(record.get("entities")), source.warnings)
        elif child.key in _LISTS:
            yield from _lists(source, child)
        elif json_records.holds_texts(child.value, child.key):
            source.warnings += unread(source.name, [child.key])


def _lists(source: Source, section: Json) -> Iterator[Item]:
    kind, *keys = _LISTS[section.key]
    for item in section.children():
        record = item.value if isinstance(item.value, dict) else {"": item.value}
        name, content = (to_cell(record.get(key)) for key in keys)
        if not any(value for key, value in record.items() if key != keys[0]):
            continue
        if not name.strip() or not content:
            source.note(item.place.line, _SKIPPED)
        elif kind == "lookup" and not isinstance(content, ListCell):
            source.note(item.place.line, _LOOKUP_FILE)
        else:
            yield rasa_assistant.entity_list(kind, name, items_of(content))
