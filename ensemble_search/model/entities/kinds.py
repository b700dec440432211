"""Which entity types stand for values, and of what kind."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import Self

from ensemble_search.values.finding import find_values
from ensemble_search.values.forms import BUILTIN_KINDS, CALENDAR_KINDS, KINDS, BuiltinKind, ValueKind
from ensemble_search.values.locales import UNKNOWN
from ensemble_search.values.reader import Reader, Reading
from ensemble_search.values.resolving import resolve_span
from trainables.spans import Span
from trainables.value import Frozen

_SAMPLE = 200
_ANY_DAY = datetime(2024, 1, 10, 12)
"""A fixed present, so that the same rows always give the same kinds."""


class Values(Frozen):
    """How a model resolves values, or what some data says of that."""

    locale: str = ""
    kinds: dict[str, ValueKind] = {}  # noqa: RUF012, as pydantic copies it
    """By entity type."""
    builtin: tuple[BuiltinKind, ...] = ()
    """What is found with no examples."""

    @classmethod
    def joined(cls, parts: Iterable[Self]) -> Self:
        """Join several. Where they disagree, the last counts."""
        parts = list(parts)
        return cls(
            locale=next((part.locale for part in reversed(parts) if part.locale), ""),
            kinds={entity: kind for part in parts for entity, kind in part.kinds.items()},
            builtin=tuple(kind for kind in BUILTIN_KINDS if any(kind in part.builtin for part in parts)),
        )

    @property
    def builtin_types(self) -> tuple[ValueKind, ...]:
        """The entity types that `builtin` gives, each of which is named after its kind."""
        has_calendar = "date" in self.builtin or "time" in self.builtin
        return (*self.builtin, "datetime", "interval") if has_calendar else self.builtin

    def reader(self, languages: Sequence[str] = ()) -> Reader:
        """Make a reader of the locale's language, and of these."""
        return Reader(self.locale or UNKNOWN, languages)


def infer_kinds(reader: Reader, texts: Sequence[str], spans: Sequence[Sequence[Span]]) -> dict[str, ValueKind]:
    """Give a kind to each type of which most marked values read as one."""
    marked: dict[str, list[str]] = defaultdict(list)
    for text, row in zip(texts, spans, strict=False):
        for span in row:
            marked[span.entity].append(text[span.start : span.end])
    kinds = {entity: _kind(reader, typed[:: -(-len(typed) // _SAMPLE)]) for entity, typed in sorted(marked.items())}
    return {entity: kind for entity, kind in kinds.items() if kind}


def _kind(reader: Reader, typed: Sequence[str]) -> ValueKind | None:
    """Find the kind that reads most of the values. "7" may be of many, so some values must be plainly of that kind."""
    readings = [(Reading(reader, text, _ANY_DAY), len(text)) for text in typed if reader.may_have_value(text)]
    plainly = Counter(value.resolved["kind"] for reading, _ in readings for value in find_values(reading, KINDS))
    scores = {}
    for kind in KINDS:
        read = [each for reading, end in readings if (each := resolve_span(reading, 0, end, kind, exactly=True))]
        is_shown = 4 * plainly[kind] >= plainly.total() or (kind in CALENDAR_KINDS and not plainly["number"])
        if is_shown and 2 * len(read) > len(typed):
            scores[kind] = sum(each.resolved["kind"] == kind for each in read), plainly[kind]
    return max(scores, key=scores.__getitem__, default=None)
