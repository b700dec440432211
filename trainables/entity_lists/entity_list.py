"""An entity type's values, synonyms and patterns, as a user lists them."""

from collections.abc import Iterable
from functools import lru_cache

import regex
from pydantic import TypeAdapter

from trainables.text import clean
from trainables.value import Frozen

_MAX_PATTERN_SIZE = 100_000
_ESCAPE_OR_SET = r"\\.|\[\^?\]?(?:\\.|[^\]\\])*+\]"
_PATTERN_PART = regex.compile(rf"{_ESCAPE_OR_SET}|\{{0*(\d+)(?:,\d*)?\}}|.", regex.DOTALL)
_VERBOSE = regex.compile(r"\(\?\w*x")


class EntityList(Frozen):
    """What is known of an entity type besides its examples."""

    entity: str | None = None
    """None for synonyms that hold for every type, as Rasa's do."""
    values: dict[str, tuple[str, ...]] = {}  # noqa: RUF012, as pydantic copies it
    """Each canonical value, with its synonyms."""
    patterns: tuple[str, ...] = ()
    """Regular expressions."""
    unmatched: tuple[str, ...] = ()
    """The values and synonyms that are not looked for in texts. They only give an entity its canonical value."""

    @property
    def spellings(self) -> list[str]:
        """The values and synonyms that are looked for in texts."""
        unmatched = set(self.unmatched)
        return [one for value, others in self.values.items() for one in (value, *others) if one not in unmatched]


LISTS_FILE, _LISTS = "lists.json", TypeAdapter(tuple[EntityList, ...])
dump_lists = _LISTS.dump_json
parse_lists = lru_cache(maxsize=2)(_LISTS.validate_json)  # a model and its taggers mostly have the same lists


def merge_lists(lists: Iterable[EntityList]) -> tuple[EntityList, ...]:
    """Merge lists into one for each type, in the order given. Entries are cleaned as texts are, and kept once."""
    by_type: dict[str | None, list[EntityList]] = {}
    for each in lists:
        by_type.setdefault(clean(each.entity or "") or None, []).append(each)
    merged = (_merge(entity, parts) for entity, parts in by_type.items())
    return tuple(each for each in merged if each.values or each.patterns)


def _merge(entity: str | None, parts: list[EntityList]) -> EntityList:
    synonyms: dict[str, list[str]] = {}
    patterns: list[str] = []
    for part in parts:
        patterns += filter(str.strip, part.patterns)
        for typed, others in part.values.items():
            if value := clean(typed):
                synonyms.setdefault(value, []).extend(other for other in map(clean, others) if other not in ("", value))
    values = {value: tuple(dict.fromkeys(others)) for value, others in synonyms.items()}
    unmatched = {clean(one) for part in parts for one in part.unmatched}
    if unmatched:
        unmatched -= {clean(one) for part in parts for one in part.spellings}
    return EntityList(
        entity=entity, values=values, patterns=tuple(dict.fromkeys(patterns)), unmatched=tuple(sorted(unmatched))
    )


def drop_broken_patterns(lists: Iterable[EntityList]) -> tuple[tuple[EntityList, ...], dict[tuple[str, str], str]]:
    """Take out the patterns that do not compile. Also return the reason for each, by its type and pattern."""
    kept = []
    reasons = {}
    for each in lists:
        patterns = []
        for pattern in each.patterns:
            try:
                compile_pattern(pattern)
                patterns.append(pattern)
            except ValueError as error:
                reasons[each.entity or "", pattern] = str(error)
        if each.values or patterns:
            kept.append(each.model_copy(update={"patterns": tuple(patterns)}))
    return tuple(kept), reasons


def compile_pattern(pattern: str) -> regex.Pattern[str]:
    """Compile a user's pattern to ignore case, or raise ValueError with the reason."""
    _require_small(pattern)
    try:
        return regex.compile(pattern, regex.IGNORECASE)
    except (regex.error, RecursionError, OverflowError) as error:
        raise ValueError(str(error)) from error


def _require_small(pattern: str) -> None:
    """Refuse a pattern whose repeats multiply too far, since compiling writes them out and has no timeout."""
    comments = r"\(\?#[^)]*\)" + (r"|#[^\n]*|\s" if _VERBOSE.search(pattern) else "")
    sizes = [0]  # of the whole pattern, and of each group that is open
    last = 0  # the size of what a repeat would apply to
    for part in _PATTERN_PART.finditer(regex.sub(rf"({_ESCAPE_OR_SET})|{comments}", r"\1", pattern)):
        if part[0] == "(":
            sizes.append(0)
        elif repeats := part[1]:
            added = last * max(0, int(repeats[:12]) - 1)
            sizes[-1] += added
            last += added
        else:
            last = sizes.pop() if part[0] == ")" and len(sizes) > 1 else 1
            sizes[-1] += last
        if sizes[-1] > _MAX_PATTERN_SIZE:
            raise ValueError(f"with its repeats written out, it has over {_MAX_PATTERN_SIZE:,} parts")
