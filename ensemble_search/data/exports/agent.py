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
from trainables.entity_lists.entity_list import EntityList
from trainables.spans import Span, Spans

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
        self.utterances: list[tuple[str, _Utterance]] = []
        """Each with its language."""
        self.others: dict[str, list[Item]] = defaultdict(list)
        """The lists and all else that is no utterance, by language."""

    @property
    def sizes(self) -> Counter[str]:
        """The number of utterances in each language. "" stands for those whose language is not given."""
        return Counter(language for language, _ in self.utterances)

    def add(self, place: Place, intent: str | None, parts: Sequence[Part], language: str = "") -> None:
        """Add an utterance that is written in parts, which may be a template."""
        if templates.is_template(parts):
            self.utterances.append((self._code(language), _Utterance(_example(place, intent, "", ()), parts)))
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
                self.utterances.append((self._code(language), _Utterance(item)))
            else:
                self.others[self._code(language)].append(item)

    def _code(self, language: str) -> str:
        return language_code(language or self.language)


class OneLanguage:
    """The part of an agent that is in one language, or in none."""

    def __init__(self, agent: Agent, language: str) -> None:
        self._agent, self._language = agent, language
        codes = {code for code in (*agent.sizes, *agent.others) if not code or is_same_language(code, language)}
        self._rows = [row for code, row in agent.utterances if code in codes]
        others = [item for code, items in agent.others.items() if code in codes for item in items]
        own = [item for item in others if isinstance(item, EntityList)]
        shared = ((entity, each) for entity, other in agent.instances.items() for each in own if each.entity == other)
        self._lists = own + [each.model_copy(update={"entity": entity}) for entity, each in shared]
        self._others = [item for item in others if not isinstance(item, EntityList)]
        self._with_examples = {intent for row in self._rows for intent in row.example.intents}
        self._slot_values = _slot_values(self._rows, self._lists)
        self._slot_types = {slot.entity for row in self._rows for slot in templates.slots(row.parts)}
        used = self._slot_types | {span.entity for row in self._rows for span in row.example.entities}
        listed = {each.entity for each in self._lists if each.values or each.patterns}
        self._prompt_only = {entity for entity in agent.prompted - used if entity in listed}
        """The types whose lists apply only to the answer to a prompt, as no utterance has them."""
        self._built_in = agent.built_in | set(filter(BUILT_IN.match, used))
        names = sorted(self._built_in | set(filter(BUILT_IN.match, agent.prompted)))
        kinds = {name: kind for name in names if (kind := system_kind(name))}
        self._kinds = kinds | {entity: kinds[other] for entity, other in agent.instances.items() if other in kinds}

    def items(self) -> Iterator[Item]:
        """Yield the examples, with the templates filled, and then the lists, kinds and descriptions."""
        filler = Filler(self._slot_values)
        sizes = Counter(example.intents for example, parts in self._rows if parts)
        for example, parts in self._rows:
            if not parts:
                yield example
                continue
            most = max(1, min(MAX_FILLINGS, MAX_FILLED_ROWS // sizes[example.intents]))
            template = templates.shown(parts)
            for text, spans in filler.fillings(parts, most):
                yield example._replace(text=text, entities=spans, template=template)
        yield from (each for each in self._lists if each.entity not in self._prompt_only)
        yield from self._others
        yield system_values(self._kinds, self._language)
        for intent, text in self._agent.descriptions.items():
            if intent in self._with_examples and text.strip():
                yield Description(intent, text)

    def warnings(self, platform: str) -> Iterator[str]:
        """Warn of the templates that were filled in, the built-in entity types, and all that was left out."""
        agent = self._agent
        if count := sum(bool(row.parts) for row in self._rows):
            yield f"filled in {counted(count, 'template')}, each in at most {MAX_FILLINGS} ways."
        if empty := self._slot_types - {*self._slot_values, *self._kinds}:
            yield (
                "these entity types have no values, so their slots are filled with their own names, which are not "
                f"marked as entities: {_listed(empty)}. Add real examples."
            )
        if unknown := self._built_in - self._kinds.keys():
            yield (
                f"only {platform} could fill these built-in entity types: {_listed(unknown)}. Here they are learned "
                "from marked examples alone, and a value stays as it was typed."
            )
        if off := agent.switched_off:
            yield f"left out {counted(len(off), 'intent')} switched off in {platform}: {_listed(off)}."
        if self._prompt_only:
            reason = f"as {platform} uses them only for the answer to a prompt"
            yield f"left out the lists of these entity types, {reason}: {_listed(self._prompt_only)}."
        if idle := set(filter(None, agent.intents)) - self._with_examples - off:
            yield f"left out {counted(len(idle), 'intent')} with no examples: {_listed(idle)}."
        if left_out := +agent.left_out:
            yield f"left out {', '.join(counted(count, noun) for noun, count in left_out.items())}."
        yield from agent.notes


def _listed(names: Iterable[str]) -> str:
    """List more names than most warnings do, as the user needs them all."""
    return some(sorted(names), quote, shown=30)


def _example(place: Place, intent: str | None, text: str, spans: Spans) -> Example:
    return Example(text, () if intent is None else (intent,), *place, spans, out_of_scope=intent is None)


def _slot_values(rows: Sequence[_Utterance], lists: Sequence[EntityList]) -> dict[str, list[str]]:
    """Gather what can fill each type's slots: its list, and what examples mark as that type."""
    found: dict[str, list[str]] = defaultdict(list)
    for each in lists:
        if each.entity:
            found[each.entity] += each.spellings
    for example, _ in rows:
        for span in example.entities:
            found[span.entity].append(example.text[span.start : span.end])
    # `Car` beside `car` would only give the same row twice.
    distinct = {entity: {t.casefold(): t for t in map(str.strip, texts) if t} for entity, texts in found.items()}
    return {entity: list(texts.values()) for entity, texts in distinct.items() if texts}
