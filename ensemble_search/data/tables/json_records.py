"""JSON and JSON Lines, in the shapes in which people keep labelled texts."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, islice
from typing import Any

from ensemble_search.data.files import Source
from ensemble_search.data.messages import quote, some, unread
from ensemble_search.data.names import is_split, role, suggests_texts
from ensemble_search.data.tables import own_format
from ensemble_search.data.tables.columns import reads_as_sentence
from ensemble_search.data.tables.json_nodes import Node, children, documents
from ensemble_search.data.tables.table import HeaderTest, Table, collect, from_records, to_cell
from ensemble_search.errors import UserError

SUFFIXES = (".json", ".jsonl", ".ndjson")
_START = re.compile(r'\s*(\[\s*){0,2}\{\s*"|\s*\[\s*\[\s*"')
_SHAPES = 'Use a list of records such as {"text": "hello", "intent": "greet"}, or one such record on each line.'


def recognises(source: Source) -> bool:
    return source.suffix in SUFFIXES or bool(_START.match(source.head))


def read(source: Source, is_header: HeaderTest) -> list[Table]:
    """Parse JSON or JSON Lines of any known shape into a table."""
    text, name = source.text, source.name
    nodes = documents(text, name)
    first = list(islice(nodes, 2))
    if len(first) != 1 or own_format.is_record(first[0].value):
        return [_from_items(chain(first, nodes), name)]
    if not isinstance(first[0].value, list | dict):
        raise UserError(f"{name} holds a single value. {_SHAPES}")
    if isinstance(first[0].value, list):
        return [_from_items(children(text, first[0]), name)]
    return [_from_object(source, first[0], is_header)]


def records(source: Source) -> Iterator[Node]:
    """Yield the objects of a file that lists them, or has one a line."""
    for document in documents(source.text, source.name):
        for node in children(source.text, document) if isinstance(document.value, list) else [document]:
            if not isinstance(node.value, dict):
                raise UserError(f"{source.name} line {node.line}: {quote(str(node.value))} is not a record. {_SHAPES}")
            yield node


def listed(value: Any) -> list[Any]:
    """Take a JSON value as a list: null is an empty one, and anything else its only item."""
    if value is None:
        return []
    return value if isinstance(value, list) else [value]


def text_of(item: Node, name: str) -> str:
    """Get the text of an example that is a string, or a record with one."""
    value = item.value
    if isinstance(value, dict):
        value = next((value[key] for key in value if role(key, exact=True) == "text"), None)
    if isinstance(value, dict | list):
        raise UserError(f"{name} line {item.line}: expected a text, found a list or an object. {_SHAPES}")
    return to_cell(value)


def holds_texts(value: Any, key: str) -> bool:
    """Whether, at any depth, there is a string under a key such as `text`, or a list with a sentence in it."""
    if isinstance(value, dict):
        return any(holds_texts(item, name) for name, item in value.items())
    if isinstance(value, list):
        return any(holds_texts(item, key) or (isinstance(item, str) and reads_as_sentence(item)) for item in value)
    return isinstance(value, str) and bool(value.strip()) and suggests_texts(key)


def _from_items(nodes: Iterator[Node], name: str) -> Table:
    """Make a table of records, or of rows such as `["hello", "greet"]`."""
    first = next(nodes, None)
    if first is None:
        return Table(name, [], [])
    kind = list if isinstance(first.value, list) else dict
    lists: list[Any] = []

    def checked() -> Iterator[Node]:
        for node in chain([first], nodes):
            if kind is dict and own_format.is_list(node.value):
                lists.extend(own_format.entity_items(node.value, f"{name} line {node.line}"))
            elif isinstance(node.value, kind):
                yield node
            elif node.value is not None:
                found = quote(str(node.value))
                raise UserError(f"{name} line {node.line}: {found} is not a record with a text and a label. {_SHAPES}")

    if kind is dict:
        return replace(from_records(name, ((node.line, node.value) for node in checked())), lists=lists)
    return Table(name, *collect(name, ((node.line, list(map(to_cell, node.value))) for node in checked())))


def _from_object(source: Source, node: Node, is_header: HeaderTest) -> Table:
    """Make a table of a file that is one object, whose keys are columns or else hold the rows."""
    text, name = source.text, source.name
    members = list(children(text, node))
    lists = [member for member in members if isinstance(member.value, list) and member.value]
    if len(lists) > 1 and all(is_split(member.key) for member in lists):
        raise _several_sets_error(name, lists)
    if isinstance(node.value.get("columns"), list) and isinstance(node.value.get("data"), list):
        data = next(member for member in members if member.key == "data")  # pandas, with orient="split"
        rows = _from_items(children(text, data), name)
        return Table(name, rows.lines, rows.rows, rows.blanks, header=tuple(map(to_cell, node.value["columns"])))
    columns = is_header(tuple(islice(node.value, 100))) or _is_labelled(node.value) or _look_like_columns(members)
    if columns and not any(_is_labelled(member.value[0]) for member in lists):
        if all(isinstance(member.value, list | dict) for member in members):
            return _from_columns(text, members, name)
        return from_records(name, [(node.line, node.value)])
    return _from_groups(source, members)


def _from_groups(source: Source, members: list[Node]) -> Table:
    """Make a table of an object whose keys are intents, row numbers or the name of a list of rows."""
    text, name = source.text, source.name
    lists = [member for member in members if isinstance(member.value, list) and member.value]
    labelled = [member for member in lists if _is_labelled(member.value[0]) or isinstance(member.value[0], list)]
    if len(labelled) > 1:
        raise _several_sets_error(name, labelled)
    if labelled or (len(lists) == 1 and isinstance(lists[0].value[0], dict)):
        rows = (labelled or lists)[0]
        source.warnings += unread(name, [m.key for m in members if m is not rows and holds_texts(m.value, m.key)])
        return _from_items(children(text, rows), name)
    if lists and all(isinstance(member.value, list) for member in members):
        pairs = ((item.line, (text_of(item, name), m.key)) for m in members for item in children(text, m))
        return Table(name, *collect(name, pairs), paired=True)
    if all(isinstance(member.value, dict) for member in members):
        # The keys number the records or, if these have no label, name the intents.
        named = not any(_is_labelled(member.value) for member in members[:100])
        return from_records(name, ((m.line, {"key": m.key, **m.value} if named else m.value) for m in members))
    if not lists and not any(isinstance(member.value, dict) for member in members) and role(members[0].key) != "text":
        return Table(name, *collect(name, ((member.line, (member.key, to_cell(member.value))) for member in members)))
    raise UserError(
        f"{name}: found no texts with labels under its keys, {some([m.key for m in members], quote)}. {_SHAPES}"
    )


def _is_labelled(record: Any) -> bool:
    return isinstance(record, dict) and {"text", "label"} <= {role(key, exact=True) for key in islice(record, 100)}


def _look_like_columns(members: list[Node]) -> bool:
    """Whether these are lists of one length, one of which repeats itself as labels do."""
    lengths = {len(member.value) if isinstance(member.value, list) else 0 for member in members}
    if len(members) < 2 or len(lengths) > 1 or 0 in lengths:
        return False
    return any(2 * len(set(map(to_cell, member.value))) <= len(member.value) for member in members)


def _from_columns(text: str, members: list[Node], name: str) -> Table:
    """Make a table of `{"text": [...], "label": [...]}`, or of the same keyed by row as pandas writes it."""
    keys = [list(member.value) if isinstance(member.value, dict) else len(member.value) for member in members]
    if any(key != keys[0] for key in keys):
        names = some([member.key for member in members], quote)
        raise UserError(f"{name}: its columns, {names}, differ in their rows. {_SHAPES}")
    place = next((index for index, member in enumerate(members) if role(member.key) == "text"), 0)
    rows = zip(*(children(text, member) for member in members), strict=False)
    cells = ((row[place].line, [to_cell(item.value) for item in row]) for row in rows)
    return Table(name, *collect(name, cells), header=tuple(member.key for member in members))


def _several_sets_error(name: str, lists: list[Node]) -> UserError:
    return UserError(
        f"{name} holds several sets of rows: {some([member.key for member in lists], quote)}. Save each as a file of "
        "its own, such as train.json and test.json in one folder."
    )
