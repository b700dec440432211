"""Parsing JSON and JSON Lines so that each value keeps its file and line."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from ensemble_search.data import limits
from ensemble_search.data.messages import quote
from ensemble_search.errors import UserError

AGAIN = "Export or download it again."
# Integers stay as they were typed, however long. A raw tab or line break in a string is let through.
_DECODER = json.JSONDecoder(parse_int=str, strict=False)
_NOT_SPACE = re.compile(r"[^\s\ufeff]")
_NOT_SEPARATOR = re.compile(r"[^\s,:]")


class Place(NamedTuple):
    file: str
    line: int

    def __str__(self) -> str:
        return f"{self.file} line {self.line}"


@dataclass(repr=False)
class Json:
    """A parsed value and its place, which `json.loads` does not tell.

    An export is walked by key. What is missing, null or "" then acts as an empty object, list or string, and a value
    of the wrong type is refused. That message does not quote it, as an export can hold credentials.
    """

    value: Any
    place: Place
    key: str = ""
    file_text: str = ""
    offset: int = 0

    def children(self) -> Iterator["Json"]:
        """Yield the items of a list or an object, with repeated keys kept. Any other value has none."""
        if not isinstance(self.value, list | dict):
            return
        text, previous, (file, line) = self.file_text, self.offset, self.place
        key = ""
        offset = _find(_NOT_SEPARATOR, text, self.offset + 1)
        while text[offset] not in "]}":
            if isinstance(self.value, dict):
                key, end = _DECODER.raw_decode(text, offset)
                offset = _find(_NOT_SEPARATOR, text, end)
            line += text.count("\n", previous, offset)
            value, end = _DECODER.raw_decode(text, offset)
            yield Json(value, Place(file, line), key, text, offset)
            previous, offset = offset, _find(_NOT_SEPARATOR, text, end)

    def has(self, key: str, kind: type = object) -> bool:
        return isinstance(self.value, dict) and key in self.value and isinstance(self.value[key], kind)

    def __bool__(self) -> bool:
        return bool(self.value)

    def __getitem__(self, key: str) -> "Json":
        return self.members[key] if key in self.members else Json(None, self.place, key)

    def __iter__(self) -> Iterator["Json"]:
        self._require(isinstance(self.value, list), "a list")
        return (item for item in self.children() if item.value is not None)

    @cached_property
    def members(self) -> dict[str, "Json"]:
        self._require(isinstance(self.value, dict), "an object")
        return {member.key: member for member in self.children()}

    @property
    def string(self) -> str:
        self._require(not isinstance(self.value, list | dict), "a text")
        return "" if self.value is None else str(self.value)

    @property
    def strings(self) -> list[str]:
        return [item.string for item in self]

    @property
    def integer(self) -> int:
        if not re.fullmatch(r"-?[0-9]{1,12}(\.0)?", self.string):
            raise self._wrong_type_error("a whole number")
        return int(float(self.string))

    def _require(self, is_right_type: bool, what: str) -> None:
        if not is_right_type and self.value not in (None, ""):
            raise self._wrong_type_error(what)

    def _wrong_type_error(self, what: str) -> UserError:
        subject = quote(self.key) if self.key else "this value"
        return UserError(f"{self.place}: in this export, {subject} must be {what}. {AGAIN}")


def documents(text: str, file: str, is_export: bool = False) -> Iterator[Json]:
    """Parse the values at the top level: one in JSON, and one a line in JSON Lines. No error quotes an export."""
    previous, line = 0, 1
    offset = _find(_NOT_SPACE, text, 0)
    while offset < len(text):
        line += text.count("\n", previous, offset)
        place = Place(file, line)
        try:
            value, end = _DECODER.raw_decode(text, offset)
        except json.JSONDecodeError as error:
            raise _invalid_json_error(error, place, is_export) from None
        except RecursionError:
            raise limits.too_deep(str(place)) from None
        if text.count("{", offset, end) + text.count("[", offset, end) > limits.MAX_NESTING:
            _require_shallow(value, place)
        yield Json(value, place, "", text, offset)
        previous, offset = offset, _find(_NOT_SPACE, text, end)


def only_document(text: str, file: str) -> Json | None:
    """Parse an export's file. None if it is empty, or goes on after its first value, as JSON Lines does."""
    values = documents(text, file, is_export=True)
    first = next(values, None)
    try:
        return first if next(values, None) is None else None
    except UserError:
        return None


def _require_shallow(value: Any, place: Place) -> None:
    level: list[Any] = [[value]]
    for _ in range(limits.MAX_NESTING + 1):
        items = (item for part in level for item in (part.values() if isinstance(part, dict) else part))
        if not (level := [item for item in items if isinstance(item, list | dict)]):
            return
    raise limits.too_deep(str(place))


def _find(pattern: re.Pattern[str], text: str, offset: int) -> int:
    """Find the next match from `offset` on, or else the end of the text."""
    match = pattern.search(text, offset)
    return match.start() if match else len(text)


def _invalid_json_error(error: json.JSONDecodeError, start: Place, is_export: bool) -> UserError:
    problem = f"is not valid JSON, or the file is cut off: {error.msg.removesuffix(' at').lower()}"
    if is_export:
        advice = f"{AGAIN} If it was edited: JSON has no comments or trailing commas."
        return UserError(f"{start.file} line {error.lineno} {problem} at column {error.colno}. {advice}")
    # The parser may notice a record that breaks off only on the next line, or past the last one.
    text = error.doc
    position = min(error.pos, len(text.rstrip()) - 1)
    line = 1 + text.count("\n", 0, position)
    found = text[max(text.rfind("\n", 0, position) + 1, position - 30) : position + 30].split("\n")[0]
    within = f", in the value that starts on line {start.line}" if line != start.line else ""
    return UserError(
        f"{start.file} line {line} {problem} near {quote(found)}{within}. JSON has no comments, code fences or "
        "trailing commas."
    )
