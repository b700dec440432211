"""Rasa's markup of entities inside an example."""

import json
import re

from ensemble_search.data.dataset import Example
from ensemble_search.data.json_nodes import Place
from ensemble_search.data.messages import Warnings
from ensemble_search.data.tables.table import to_cell
from trainables.spans import Span

# [text](entity), [text](entity:value), [text]{...} and [text][{...}, {...}]. A value may hold a pair of parentheses.
_ENTITY = re.compile(r"\[([^\[\]]+)\](\((?:[^()]|\([^()]*\))++\)|\{[^{}]*\}|\[\s*\{[^\[\]]*\])")
# What is left of markup with a space in it, or with a bracket that is full-width, out of place or missing.
_BROKEN = re.compile(r'[\]］】]\s*(?:[(（{｛]|\[\s*\{)|[)）]\[|\[[^\[\]({]*+[({][^\[\]]*+(?!\])|"entity"\s*:')
_KEYS = ("entity", "role", "group", "value")
_MARKUP = "entity markup seems broken in {rows}, and stays in the text, on {lines}. Write it as [text](entity)."
_UNCLEAR = (
    "some or all of what is in an entity's braces is left out in {rows}, on {lines}. Write JSON with straight double "
    'quotes, and no keys but those of [text]{{"entity": "city", "role": "to", "group": "1", "value": "Oslo"}}.'
)


def example(typed: str, intent: str, place: Place, warnings: Warnings) -> Example:
    """Make an example with spans in place of its markup, and warn of markup that cannot be read."""
    spans = []
    removed = 0
    is_clear = True
    for found in _ENTITY.finditer(typed):
        start = found.start() - removed
        removed += len(found[0]) - len(found[1])
        for attributes in _attributes(found[2]):
            entity, role, group, value = (to_cell(attributes.get(key)) for key in _KEYS)
            is_clear = is_clear and bool(entity) and attributes.keys() <= set(_KEYS)
            if entity:
                spans.append(Span(start, start + len(found[1]), entity, role, group, value))
    text = _ENTITY.sub(r"\1", typed)
    if not is_clear:
        warnings.note(*place, _UNCLEAR)
    if _BROKEN.search(text):
        warnings.note(*place, _MARKUP)
    return Example(text, (intent,), *place, tuple(spans))


def _attributes(markup: str) -> list[dict[str, object]]:
    """Read the attributes of each entity that follows a text in brackets. What cannot be read has none."""
    if markup.startswith("("):
        entity, _, value = markup[1:-1].partition(":")
        return [{"entity": entity, "value": value}]
    try:
        parsed = json.loads(markup, parse_int=str, parse_float=str, strict=False)
    except (ValueError, RecursionError):
        return [{}]
    return [each if isinstance(each, dict) else {} for each in (parsed if isinstance(parsed, list) else [parsed])]
