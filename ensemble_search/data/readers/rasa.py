"""Rasa's NLU YAML."""

import re
from collections.abc import Iterator
from typing import Any

from ensemble_search.data.dataset import Item
from ensemble_search.data.files import Source
from ensemble_search.data.json_nodes import Place
from ensemble_search.data.messages import quote, some
from ensemble_search.data.readers import rasa_assistant, rasa_markup
from ensemble_search.data.readers.yaml_nodes import compose, items_in, line_of, members_of
from ensemble_search.data.tables import delimited, json_records
from ensemble_search.errors import UserError

SUFFIXES = (".yml", ".yaml")
# An indented `nlu:` that holds no list is another program's, such as a service in docker-compose.yml.
NLU_KEY = re.compile(r"""^["']?nlu["']? *:|^ +["']?nlu["']? *:(?:\s*#.*)*+\s*-""", re.MULTILINE)
_ESCAPE = re.compile(r"\\\\|\\u[0-9a-fA-F]{4}|\\U00(?:0[0-9a-fA-F]|10)[0-9a-fA-F]{4}")
_KINDS = ("intent", "synonym", "lookup", "regex")
_LAYOUT = "Write `- intent: NAME`, below it `examples: |`, and below that one `- example` a line."
_SKIPPED = "skipped what is not an example of an intent, on {lines}. " + _LAYOUT
_ESCAPED = (
    "escapes such as \\u00e9 stay as they are in {rows}, on {lines}, as Rasa decodes them only in a file that is all "
    "ASCII. Type the characters themselves."
)


def recognises(source: Source) -> bool:
    is_table = source.suffix in (*delimited.SUFFIXES, *json_records.SUFFIXES)
    return source.suffix in SUFFIXES or (not is_table and bool(NLU_KEY.search(source.head)))


def items(source: Source) -> Iterator[Item]:
    """Yield the lists and examples of one YAML file."""
    is_ascii = source.text.isascii()
    for item in _nlu_items(source):
        kind, title, found = _entry(item, source)
        if kind != "regex" and is_ascii:  # a regular expression decodes its own escapes
            title, found = _unescape(title), [(line, _unescape(text)) for line, text in found]
        for line, text in found:
            if kind != "regex" and not is_ascii and _unescape(text) != text:
                source.note(line, _ESCAPED)
            if kind == "intent":
                yield rasa_markup.example(text, title, Place(source.name, line), source.warnings)
        if kind != "intent" and found:
            yield rasa_assistant.entity_list(kind, title, [text.strip() for _, text in found])


def _nlu_items(source: Source) -> Iterator[Any]:
    """Yield the items under `nlu:`. Examples under any other key, such as a mistyped `nlu:`, are noted."""
    documents = compose(source.text, source.name, _LAYOUT)
    sections = [member for document in documents for member in members_of(document)]
    if "nlu" not in dict(sections) and any(document.value for document in documents):
        keys = some([key for key, _ in sections], quote) or "none"
        raise UserError(f"{source.name} has no `nlu:` section, so it holds no Rasa examples. Its keys: {keys}.")
    for key, section in sections:
        # Rasa's endpoints.yml has an `nlu:` too, which is not a list.
        if key == "nlu" and section.id != "sequence" and section.value and "url" not in dict(members_of(section)):
            raise UserError(f"{source.name} line {line_of(section)}: `nlu:` must hold a list. {_LAYOUT}")
        for item in items_in(section):
            if key == "nlu":
                yield item
            elif "examples" in dict(members_of(item)):
                source.note(line_of(item), _SKIPPED)


def _entry(item: Any, source: Source) -> tuple[str, str, list[tuple[int, str]]]:
    """Read an item's kind, its name, and its examples with their lines."""
    members = dict(members_of(item))
    if len(members) < len(members_of(item)):
        advice = "Start each intent with `- intent:`."
        raise UserError(f"{source.name} line {line_of(item)}: this item has a key twice. {advice}")
    kind = next((kind for kind in _KINDS if kind in members), "")
    title, examples = members.get(kind), members.get("examples")
    named = title is not None and title.id == "scalar" and (kind == "intent" or title.value.strip())
    if title is None or not named or examples is None or examples.id == "mapping" or not examples.value:
        source.note(line_of(item), _SKIPPED)
        return "", "", []
    for key in members.keys() - {kind, "examples", "metadata"}:
        source.note(line_of(members[key]), _SKIPPED)
    return kind, title.value, list(_examples(examples, source))


def _unescape(text: str) -> str:
    """Decode Unicode escapes. A doubled backslash starts none."""
    return _ESCAPE.sub(lambda found: chr(int(found[0][2:], 16)) if found[0][2:] else found[0], text)


def _examples(node: Any, source: Source) -> Iterator[tuple[int, str]]:
    """Yield the line and text of each example in a list or a block."""
    name = source.name
    if node.id == "sequence":
        for example in node.value:
            text = dict(members_of(example)).get("text", example)
            if text.id == "scalar":
                yield line_of(text) + (1 if text.style == "|" else 0), text.value
            else:
                source.note(line_of(example), _SKIPPED)
        return
    if node.style == ">":
        raise UserError(f"{name} line {line_of(node)}: `examples: >` joins the examples into one. Write `examples: |`.")
    for offset, text in enumerate(map(str.strip, node.value.split("\n")), 1):
        # A block starts on the line after its `|`. A quoted string has all its examples on one line.
        line = line_of(node) + (offset if node.style == "|" else 0)
        if text.startswith("-"):
            yield line, text[1:]
        elif text.startswith("examples:"):
            raise UserError(f"{name} line {line}: this item is indented into the examples above it. {_LAYOUT}")
        elif text:
            source.note(line, _SKIPPED)
