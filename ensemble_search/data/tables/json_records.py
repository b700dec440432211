"""JSON and JSON Lines, in the shapes in which people keep labelled texts."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, islice
from typing import Any

from ensemble_search.data.files import Source
from ensemble_search.data.json_nodes import Json, documents
from ensemble_search.data.messages import quote, some, unread
from ensemble_search.data.names import is_split, role, suggests_texts
from ensemble_search.data.tables import own_format
from ensemble_search.data.tables.columns import reads_as_sentence
from ensemble_search.data.tables.table import HeaderTest, Table, from_records, from_rows, to_cell
from ensemble_search.errors import UserError

SUFFIXES = (".json", ".jsonl", ".ndjson")
_START = re.compile(r'\s*(\[\s*){0,2}\{\s*"|\s*\[\s*\[\s*"')
_SHAPES = 'Use a list of records such as {"text": "hello", "intent": "greet"}, or one such record on each line.'


def recognises(source: Source) -> bool:
    return source.suffix in SUFFIXES or bool(_START.match(source.head))


def read(source: Source, is_header: HeaderTest) -> list[Table]:
    """Parse JSON or JSON Lines of any known shape into a table."""
    values = documents(source.text, source.name)
    first = list(islice(values, 2))
    if len(first) != 1 or own_format.is_record(first[0].value):
        return [_from_items(chain(first, values), source.name)]
    if isinstance(first[0].value, list):
        return [_from_items(first[0].children(), source.name)]
    if isinstance(first[0].value, dict):
        return [_from_object(source, first[0], is_header)]
    raise UserError(f"{source.name} holds a single value. {_SHAPES}")


def records(source: Source) -> Iterator[tuple[int, dict[str, Any]]]:
    """Yield the line and the content of each object in a file that lists them, or has one a line."""
    for document in documents(source.text, source.name):
        for item in document.children() if isinstance(document.value, list) else [document]:
            if not isinstance(item.value, dict):
                raise UserError(f"{item.place}: {quote(str(item.value))} is not a record. {_SHAPES}")
            yield item.place.line, item.value


def listed(value: Any) -> list[Any]:
    """Take a JSON value as a list: null is an empty one, and anything else its only item."""
    if value is None:
        return []
    return value if isinstance(value, list) else [value]


def text_of(item: Json) -> str:
    """Get the text of an example that is a string, or a record with one."""
    value = item.value
    if isinstance(value, dict):
        value = next((value[key] for key in value if role(key, exact=True) == "text"), None)
    if isinstance(value, dict | list):
        raise UserError(f"{item.place}: expected a text, found a list or an object. {_SHAPES}")
    return to_cell(value)


def holds_texts(value: Any, key: str) -> bool:
    """Whether, at any depth, there is a string under a key such as `text`, or a list with a sentence in it."""
    if isinstance(value, dict):
        return any(holds_texts(item, name) for name, item in value.items())
    if isinstance(value, list):
        return any(holds_texts(item, key) or (isinstance(item, str) and reads_as_sentence(item)) for item in value)
    return isinstance(value, str) and bool(value.strip()) and suggests_texts(key)


def _from_items(items: Iterator[Json], name: str) -> Table:
    """Make a table of records, or of rows such as `["hello", "greet"]`."""
    first = next(items, None)
    if first is None:
        return Table(name, [], [])
    kind = list if isinstance(first.value, list) else dict
    lists: list[Any] = []

    def rows() -> Iterator[tuple[int, Any]]:
        for item in chain([first], items):
            if kind is dict and own_format.is_list(item.value):
                lists.extend(own_format.entity_items(item.value, str(item.place)))
            elif isinstance(item.value, kind):
                yield item.place.line, item.value
            elif item.value is not None:
                found = quote(str(item.value))
                raise UserError(f"{item.place}: {found} is not a record with a text and a label. {_SHAPES}")

    if kind is dict:
        return replace(from_records(name, rows()), lists=lists)
    return from_rows(name, ((line, list(map(to_cell, row))) for line, row in rows()))


def _from_object(source: Source, whole: Json, is_header: HeaderTest) -> Table:
    """Make a table of a file that is one object, whose keys are columns or else hold the rows."""
    name, members = source.name, list(whole.children())
    lists = [member for member in members if isinstance(member.value, list) and member.value]
    if len(lists) > 1 and all(is_split(member.key) for member in lists):
        raise _several_sets_error(name, lists)
    if whole.has("columns", list) and whole.has("data", list):  # pandas, with orient="split"
        header = tuple(map(to_cell, whole.value["columns"]))
        return replace(_from_items(whole["data"].children(), name), header=header, has_keys=True)
    are_columns = is_header(tuple(islice(whole.value, 100))) or _is_labelled(whole.value) or _look_like_columns(members)
    if not are_columns or any(_is_labelled(member.value[0]) for member in lists):
        return _from_groups(source, members, lists)
    if all(isinstance(member.value, list | dict) for member in members):
        return _from_columns(members, name)
    return from_records(name, [(whole.place.line, whole.value)])


def _from_groups(source: Source, members: list[Json], lists: list[Json]) -> Table:
    """Make a table of an object whose keys are intents, row numbers or the name of a list of rows."""
    name = source.name
    labelled = [member for member in lists if _is_labelled(member.value[0]) or isinstance(member.value[0], list)]
    if len(labelled) > 1:
        raise _several_sets_error(name, labelled)
    if labelled or (len(lists) == 1 and isinstance(lists[0].value[0], dict)):
        rows = (labelled or lists)[0]
        source.warnings += unread(name, [m.key for m in members if m is not rows and holds_texts(m.value, m.key)])
        return _from_items(rows.children(), name)
    if lists and all(isinstance(member.value, list) for member in members):
        pairs = ((item.place.line, (text_of(item), member.key)) for member in members for item in member.children())
        return replace(from_rows(name, pairs), paired=True)
    if all(isinstance(member.value, dict) for member in members):
        # The keys number the records or, if these have no label, name the intents.
        named = not any(_is_labelled(member.value) for member in members[:100])
        return from_records(name, ((m.place.line, {"key": m.key, **m.value} if named else m.value) for m in members))
    if not lists and not any(isinstance(member.value, dict) for member in members) and role(members[0].key) != "text":
        return from_rows(name, ((member.place.line, (member.key, to_cell(member.value))) for member in members))
    raise UserError(f"{name}: found no texts with labels under its keys, {_keys(members)}. {_SHAPES}")


def _is_labelled(record: Any) -> bool:
    return isinstance(record, dict) and {"text", "label"} <= {role(key, exact=True) for key in islice(record, 100)}


def _look_like_columns(members: list[Json]) -> bool:
    """Whether these are lists of one length, one of which repeats itself as labels do."""
    lengths = {len(member.value) if isinstance(member.value, list) else 0 for member in members}
    if len(members) < 2 or len(lengths) > 1 or 0 in lengths:
        return False
    return any(2 * len(set(map(to_cell, member.value))) <= len(member.value) for member in members)


def _from_columns(members: list[Json], name: str) -> Table:
    """Make a table of `{"text": [...], "label": [...]}`, or of the same keyed by row as pandas writes it."""
    keys = [list(member.value) if isinstance(member.value, dict) else len(member.value) for member in members]
    if any(key != keys[0] for key in keys):
        raise UserError(f"{name}: its columns, {_keys(members)}, differ in their rows. {_SHAPES}")
    text = next((at for at, member in enumerate(members) if role(member.key) == "text"), 0)
    rows = zip(*(member.children() for member in members), strict=False)
    table = from_rows(name, ((row[text].place.line, [to_cell(item.value) for item in row]) for row in rows))
    return replace(table, header=tuple(member.key for member in members), has_keys=True)


def _several_sets_error(name: str, lists: list[Json]) -> UserError:
    advice = "Save each as a file of its own, such as train.json and test.json in one folder."
    return UserError(f"{name} holds several sets of rows: {_keys(lists)}. {advice}")


def _keys(members: list[Json]) -> str:
    return some([member.key for member in members], quote)
