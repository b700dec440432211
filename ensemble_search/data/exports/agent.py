"""What one export holds, in all its languages, as its platform's reader gathers it."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Literal, NamedTuple

from ensemble_search.data.dataset import Description, Example, Item
from ensemble_search.data.exports import templates
from ensemble_search.data.exports.offsets import innermost
from ensemble_search.data.exports.system_types import system_kind, system_values
from ensemble_search.data.exports.templates import BUILT_IN, MAX_FILLED_ROWS, MAX_FILLINGS, Filler, Part
from ensemble_search.data.json_nodes import Place
from ensemble_search.data.languages import language_code
from ensemble_search.data.messages import counted, quote, some
from ensemble_search.data.names import Split
from ensemble_search.values.forms import ValueKind
from trainables.entity_lists.entity_list import EntityList
from trainables.spans import Span, Spans

_NAMED = 30
"""How many names a warning gives, where the user needs them all."""
Matched = Literal["all", "synonyms", "none"]
"""Which entries of a list its platform looks for in texts."""


class _Utterance(NamedTuple):
    example: Example
    parts: Sequence[Part] = ()
    """The parts of a template, whose example has no text yet."""


def is_same_language(first: str, second: str) -> bool:
    """Whether two codes are equal, or one is the other without its region, as `en` is to `en-us`."""
    return first == second or first == second.partition("-")[0] or second == first.partition("-")[0]


class Agent:
    """What one export holds. An intent of None is the fallback, and a language of "" is the agent's own."""

    def __init__(self) -> None:
        self.language = ""
        """Its default language, if it names one. Set it before adding anything."""
        self.intents: set[str | None] = set()
        """The intents that it declares, with or without examples."""
        self.built_in: set[str] = set()
        """The platform's own entity types. Those that a row or a prompt has are found by their names."""
        self.descriptions: dict[str | None, str] = {}
        """By intent."""
        self.left_out: Counter[str] = Counter()
        """Counts of what is not read, each under a noun whose plural ends in s."""
        self.notes: list[str] = []
        self.instances: dict[str, str] = {}
        """For an entity type that takes its values from another's list, that other."""
        self.prompted: set[str] = set()
        """The entity types that a step of the dialogue asks for."""
        self.switched_off: set[str] = set()
        """The intents that the platform never matches. Their utterances are not added."""
        self._rows: list[tuple[str, _Utterance]] = []
        self._others: dict[str, list[Item]] = defaultdict(list)

    @property
    def sizes(self) -> Counter[str]:
        """The number of utterances in each language. "" stands for those whose language is not given."""
        return Counter(language for language, _ in self._rows)

    def add(self, place: Place, intent: str | None, parts: Sequence[Part], language: str = "") -> None:
        """Add an utterance that is written in parts, which may be a template."""
        if templates.is_template(parts):
            self._rows.append((self._code(language), _Utterance(_example(place, intent, "", ()), parts)))
        else:
            self.keep([_example(place, intent, *templates.join(parts))], language)

    def add_marked(
        self, place: Place, intent: str | None, text: str, spans: list[Span], language: str = "", split: Split = "train"
    ) -> None:
        """Add an utterance whose entities are given by offsets, and may nest."""
        inner = innermost(spans)
        self.left_out["outer entity mark"] += len(set(spans)) - len(inner)
        self.keep([_example(place, intent, text, tuple(inner))._replace(split=split)], language)

    def add_list(
        self,
        entity: str,
        values: Iterable[Sequence[str]] = (),
        patterns: Iterable[str] = (),
        language: str = "",
        matched: Matched = "all",
    ) -> None:
        """Add an entity type's list. Each of `values` is a canonical value, then its synonyms."""
        merged: dict[str, tuple[str, ...]] = {}
        for value, *synonyms in values:
            merged[value] = (*merged.get(value, ()), *synonyms)
        spellings = {synonym for others in merged.values() for synonym in others}
        unmatched: tuple[str, ...] = ()
        if matched == "synonyms":
            unmatched = tuple(merged.keys() - spellings)
        elif matched == "none":
            unmatched = (*merged, *spellings)
        self.keep([EntityList(entity=entity, values=merged, patterns=tuple(patterns), unmatched=unmatched)], language)

    def keep(self, items: Iterable[Item], language: str = "") -> None:
        """Add examples and lists as they are."""
        for item in items:
            if isinstance(item, Example):
                self._rows.append((self._code(language), _Utterance(item)))
            else:
                self._others[self._code(language)].append(item)

    def items(self, language: str) -> Iterator[Item]:
        """Yield the examples and lists of one language, with its templates filled."""
        rows, others = self._rows_in(language), self._others_in(language)
        filler = Filler(_slot_values(rows, others))
        sizes = Counter(example.intents for example, parts in rows if parts)
        for example, parts in rows:
            if not parts:
                yield example
                continue
            most = max(1, min(MAX_FILLINGS, MAX_FILLED_ROWS // sizes[example.intents]))
            template = templates.shown(parts)
            for text, spans in filler.fillings(parts, most):
                yield example._replace(text=text, entities=spans, template=template)
        idle = self._prompt_only_types(language)
        yield from (each for each in others if not (isinstance(each, EntityList) and each.entity in idle))
        yield system_values(self._kinds(rows), language)
        with_examples = {intent for row in rows for intent in row.example.intents}
        yield from (
            Description(name, text)
            for name, text in self.descriptions.items()
            if name in with_examples and text.strip()
        )

    def warnings(self, language: str, platform: str) -> Iterator[str]:
        """Warn of the templates that were filled in, the built-in entity types, and all that was left out."""
        rows = self._rows_in(language)
        kinds = self._kinds(rows)
        open_slots = {slot.entity for row in rows for slot in templates.slots(row.parts)}
        if count := sum(bool(row.parts) for row in rows):
            yield f"filled in {counted(count, 'template')}, each in at most {MAX_FILLINGS} ways."
        if empty := sorted(open_slots - {*_slot_values(rows, self._others_in(language)), *kinds}):
            yield (
                f"these entity types have no values, so their slots are filled with their own names, which are not "
                f"marked as entities: {some(empty, quote, shown=_NAMED)}. Add real examples."
            )
        if built_in := sorted(self._system_types(rows) - kinds.keys()):
            yield (
                f"only {platform} could fill these built-in entity types: {some(built_in, quote, shown=_NAMED)}. Here "
                "they are learned from marked examples alone, and a value stays as it was typed."
            )
        with_examples = {intent for row in rows for intent in row.example.intents}
        if off := sorted(self.switched_off):
            names = some(off, quote, shown=_NAMED)
            yield f"left out {counted(len(off), 'intent')} switched off in {platform}: {names}."
        if unused := sorted(self._prompt_only_types(language)):
            yield (
                f"left out the lists of these entity types, as {platform} uses them only for the answer to a prompt: "
                f"{some(unused, quote, shown=_NAMED)}."
            )
        if idle := sorted(filter(None, self.intents - with_examples - self.switched_off)):
            yield f"left out {counted(len(idle), 'intent')} with no examples: {some(idle, quote, shown=_NAMED)}."
        if left_out := +self.left_out:
            yield f"left out {', '.join(counted(count, noun) for noun, count in left_out.items())}."
        yield from self.notes

    def _code(self, language: str) -> str:
        return language_code(language or self.language)

    def _rows_in(self, language: str) -> list[_Utterance]:
        codes = {code for code in self.sizes if not code or is_same_language(code, language)}
        return [row for code, row in self._rows if code in codes]

    def _system_types(self, rows: Sequence[_Utterance]) -> set[str]:
        return self.built_in | set(filter(BUILT_IN.match, _used_types(rows)))

    def _kinds(self, rows: Sequence[_Utterance]) -> dict[str, ValueKind]:
        """Find the kinds of the platform's own types, and of the types that take their values from those."""
        names = sorted(self._system_types(rows) | set(filter(BUILT_IN.match, self.prompted)))
        kinds = {name: kind for name in names if (kind := system_kind(name))}
        return kinds | {entity: kinds[other] for entity, other in self.instances.items() if other in kinds}

    def _prompt_only_types(self, language: str) -> set[str]:
        """Find the types whose lists apply only to the answer to a prompt, as no utterance has them."""
        if not self.prompted:
            return set()
        used = _used_types(self._rows_in(language))
        lists = (each for each in self._others_in(language) if isinstance(each, EntityList))
        listed = {each.entity for each in lists if each.values or each.patterns}
        return {entity for entity in self.prompted - used if entity in listed}

    def _others_in(self, language: str) -> list[Item]:
        """List the items besides examples that hold for a language."""
        codes = {code for code in self._others if not code or is_same_language(code, language)}
        found = [item for code, items in self._others.items() if code in codes for item in items]
        lists = [item for item in found if isinstance(item, EntityList)]
        pairs = ((entity, each) for entity, other in self.instances.items() for each in lists if each.entity == other)
        return found + [each.model_copy(update={"entity": entity}) for entity, each in pairs]


def _example(place: Place, intent: str | None, text: str, spans: Spans) -> Example:
    if intent is None:
        return Example(text, (), *place, spans, out_of_scope=True)
    return Example(text, (intent,), *place, spans)


def _used_types(rows: Sequence[_Utterance]) -> set[str]:
    marked = {span.entity for row in rows for span in row.example.entities}
    return marked | {slot.entity for row in rows for slot in templates.slots(row.parts)}


def _slot_values(rows: Sequence[_Utterance], others: Sequence[Item]) -> dict[str, list[str]]:
    """Gather what can fill each type's slots: its list, and what examples mark as that type."""
    found: dict[str, list[str]] = defaultdict(list)
    for each in others:
        if isinstance(each, EntityList) and each.entity:
            found[each.entity] += each.spellings
    for example, _ in rows:
        for span in example.entities:
            found[span.entity].append(example.text[span.start : span.end])
    # `Car` beside `car` would only give the same row twice.
    distinct = {entity: {t.casefold(): t for t in map(str.strip, texts) if t} for entity, texts in found.items()}
    return {entity: list(texts.values()) for entity, texts in distinct.items() if texts}
