"""Labelled utterances, each with its place in the user's files."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal, NamedTuple

from ensemble_search.data import limits
from ensemble_search.data.labels import NO_INTENT_LABEL, OUT_OF_SCOPE_LABEL, normalise_label, separate_intents
from ensemble_search.data.messages import Notes, counted, noted, printable, quote, some
from ensemble_search.data.names import Split
from ensemble_search.data.spans import cleaned_spans
from ensemble_search.model.entities.kinds import Values
from trainables.entity_lists.entity_list import EntityList, drop_broken_patterns, merge_lists
from trainables.spans import Spans
from trainables.text import clean

_NO_LABEL = "skipped {rows} with no label, on {lines}."
_NO_TEXT = "skipped {rows} with no text, on {lines}."
_CUT = f"in {{rows}} only the first {limits.MAX_TEXT_LENGTH:,} characters of the text are kept, on {{lines}}."
_MARKUP = (
    "in {rows} a placeholder such as {{name}}, or an entity's markup, is read as text, on {lines}. Write a real value "
    "in its place, and mark it under `entities` in JSON Lines."
)
# {name}, {{Order Number}}, [city : Oslo], [Oslo](city) and (Oslo)[@city, to]
_MARKED = re.compile(r"\{[@$]?[^\W\d][\w .:=-]{0,60}\}|\[\w{1,60} : |\w\]\(\w{1,60}(?:\)|:\w)|\)\[@\w")


Pick = Literal["given", "added", "random", "hard", "correction", "written", "feedback", "llm", "description"]
"""How a row came to be labelled, which settles what it may decide.

`given` rows are DATA's, and `added` ones the new texts of a plain `--add` file. `random` and `hard` ones are traffic,
drawn by chance or picked for being hard. The rest only ever train.
"""


class Example(NamedTuple):
    """An utterance as its file has it. `to_dataset` does what is the same for all formats."""

    text: str
    intents: tuple[str, ...]
    file: str
    line: int
    entities: Spans = ()
    """Their offsets are into `text` as it is here."""
    out_of_scope: bool = False
    """Its intents, if it has any, are then ignored."""
    template: str = ""
    """The template that it was filled in from, if any."""
    split: Split = "train"
    """The split in which its file puts it."""
    pick: Pick = "given"


class Component(NamedTuple):
    """A step of a Rasa pipeline."""

    name: str
    dimensions: tuple[str, ...] = ()
    """The entity types to which a pretrained extractor is limited."""


class Assistant(NamedTuple):
    """What Rasa's files say besides examples and lists."""

    retrieval_intents: tuple[str, ...] = ()
    """`faq` for `faq/hours`."""
    pipeline: tuple[Component, ...] = ()
    """The pipeline in config.yml."""


class Description(NamedTuple):
    """What an intent means, in words. It makes the intent known, even with no example and a blank text."""

    intent: str
    text: str


Item = Example | EntityList | Assistant | Description | Values
"""What readers yield."""


@dataclass(frozen=True)
class Dataset:
    """Rows in file order. Texts and labels are stripped, and blank only as the label of a row with no intent."""

    texts: Sequence[str]
    labels: Sequence[str]
    """Several intents are sorted and joined by `#`."""
    files: Sequence[str]
    """The name of each row's file, as it is shown to the user."""
    lines: Sequence[int]
    """The line of its file on which each row starts, counted from 1."""
    warnings: tuple[str, ...] = ()
    """What reading had to skip or assume."""
    row_intents: Sequence[tuple[str, ...]] | None = None
    """With `--multi-label`, each row's separate intents, in the order that the data gave them."""
    entities: Sequence[Spans] = ()
    """Each row's spans, in the order of its text. They may overlap. Empty if no row has any."""
    templates: Sequence[str] = ()
    """What each row was filled in from, or "". Rows of one template belong on one side of a split. Empty if none."""
    lists: tuple[EntityList, ...] = ()
    """At most one for each entity type. Every pattern compiles."""
    oos_label: str | None = None
    """The label of the rows that the data itself marks as out of scope, if there are any."""
    assistant: Assistant | None = None
    """Set if the rows came from Rasa's files."""
    picks: Sequence[Pick] = ()
    """How each row was picked. Empty if all are `given`."""
    descriptions: Mapping[str, str] = field(default_factory=dict)
    """By intent, which may have no row. A blank one says only that there is such an intent."""
    values: Values = field(default_factory=Values)
    """The kinds that the data gives its entity types, those that its platform found by itself, and its locale."""

    def __len__(self) -> int:
        return len(self.texts)

    def place(self, row: int) -> str:
        """Name a row's file and line. A label that came from no file has only its batch's name."""
        return f"{self.files[row]} line {self.lines[row]}" if self.lines[row] else self.files[row]

    @cached_property
    def intents(self) -> tuple[str, ...]:
        """The sorted intents, with the out-of-scope label among them."""
        if self.row_intents is None:
            return tuple(sorted(set(self.labels)))
        return tuple(sorted({intent for intents in set(self.row_intents) for intent in intents}))

    @property
    def known_intents(self) -> tuple[str, ...]:
        """The sorted intents that have a row or a description."""
        return tuple(sorted({*self.intents, *self.descriptions}))

    @property
    def has_rows_without_intent(self) -> bool:
        """Whether any row has no intent, so that even a single intent is something to tell apart."""
        return () in (self.row_intents or ())

    @cached_property
    def entity_types(self) -> tuple[str, ...]:
        """The sorted entity types that are marked in a row or have a list."""
        marked = {span.entity for spans in self.entities for span in spans}
        return tuple(sorted(marked | {each.entity for each in self.lists if each.entity}))

    @property
    def retrieval_intents(self) -> tuple[str, ...]:
        return self.assistant.retrieval_intents if self.assistant else ()


@dataclass(frozen=True)
class Splits:
    """The training, validation and test rows that DATA, `--validation` and `--test` name."""

    name: str
    train: Dataset
    validation: Dataset | None = None
    test: Dataset | None = None
    credit: str | None = None
    """Who made a public or built-in data set, and its licence."""

    @property
    def oos_label(self) -> str | None:
        """The label of the training and validation rows that the data itself marks as out of scope."""
        return self.train.oos_label or (self.validation.oos_label if self.validation else None)


@dataclass(frozen=True)
class ReadOptions:
    """The flags that settle how a labelled file is read."""

    text_column: str | None = None
    label_column: str | None = None
    encoding: str | None = None
    multi_label: bool = False
    language: str | None = None
    """Which of an export's languages to read, between commas."""
    oos_label: str | None = None
    """The label to give the rows that the data marks as out of scope."""
    known_intents: tuple[str, ...] = ()
    """The intents of the model or the training rows, which help to tell whether `a, b` is one intent or two."""


def to_dataset(
    items: Iterable[Item], name: str, warnings: Sequence[str] = (), options: ReadOptions | None = None
) -> Dataset:
    """Clean a reader's items, skip incomplete rows, and enforce the limits. `warnings` is read after the items."""
    options = options or ReadOptions()
    texts: list[str] = []
    labels, files, lines, row_intents = [], [], [], []
    entities: dict[int, Spans] = {}
    templates: dict[int, str] = {}
    picks: list[Pick] = []
    others: list[Item] = []
    notes: Notes = defaultdict(list)
    outside = options.oos_label or OUT_OF_SCOPE_LABEL
    oos_label = None
    spellings = _Spellings(options.multi_label)
    for item in _label_entity_only_rows(items, options):
        if not isinstance(item, Example):
            others.append(item)
            continue
        _, intents, file, line, spans, out_of_scope, template, _, pick = item
        typed = _checked_text(item, notes)
        text = clean(typed)
        out_of_scope = out_of_scope or spellings[intents][0] == OUT_OF_SCOPE_LABEL
        label, separate = (outside, (outside,)) if out_of_scope else spellings[intents]
        lacks_label = not label and not options.multi_label
        if lacks_label or not text:
            notes[file, _NO_LABEL if lacks_label else _NO_TEXT].append(line)
            continue
        if len(label) > limits.MAX_LABEL_LENGTH:
            raise limits.label_too_long(f"{file} line {line}")
        if spans:
            entities[len(texts)], problems = cleaned_spans(typed, spans)
            for problem in problems:
                notes[file, problem].append(line)
        if template:
            templates[len(texts)] = template
        if out_of_scope:
            oos_label = outside
        if options.multi_label:
            row_intents.append(separate)
        texts.append(text)
        labels.append(label)
        files.append(file)
        lines.append(line)
        picks.append(pick)
        if len(texts) > limits.MAX_ROWS:
            raise limits.exceeded(name, limits.MAX_ROWS, "rows")
    lists, broken = _usable_lists((each for each in others if isinstance(each, EntityList)), name)
    dataset = Dataset(
        texts,
        labels,
        files,
        lines,
        (*warnings, *noted(notes), *spellings.warnings(name), *broken),
        row_intents=row_intents if options.multi_label else None,
        entities=[entities.get(row, ()) for row in range(len(texts))] if any(entities.values()) else (),
        templates=[templates.get(row, "") for row in range(len(texts))] if templates else (),
        picks=picks if set(picks) - {"given"} else (),
        lists=lists,
        oos_label=oos_label,
        assistant=next((each for each in others if isinstance(each, Assistant)), None),
        descriptions=_descriptions((each for each in others if isinstance(each, Description)), name),
        values=Values.joined(each for each in others if isinstance(each, Values)),
    )
    if len(dataset.known_intents) > limits.MAX_INTENTS:
        first = next(iter(labels or dataset.descriptions))
        advice = f"Its first label is {quote(first)}; if that is no intent, set --label-column."
        raise limits.exceeded(name, limits.MAX_INTENTS, "intents", advice)
    _require_few_types(dataset, name)
    return dataset


def _checked_text(example: Example, notes: Notes) -> str:
    """Cut a text to the limit on its length, and note any markup that is left in it."""
    text = example.text
    if len(text) > limits.MAX_TEXT_LENGTH:
        text = text[: limits.MAX_TEXT_LENGTH]
        notes[example.file, _CUT].append(example.line)
    if ("{" in text or "[" in text) and _MARKED.search(text):
        notes[example.file, _MARKUP].append(example.line)
    return text


def _label_entity_only_rows(items: Iterable[Item], options: ReadOptions) -> Iterator[Item]:
    """Pass the items on. If no row has an intent and only entities are learned, label all `NO_INTENT_LABEL`."""
    rest = iter(items)
    unlabelled: list[Example] = []
    for item in rest:
        if not isinstance(item, Example):
            yield item
        elif item.out_of_scope or any(map(str.strip, item.intents)):
            yield from (*unlabelled, item)
            yield from rest
            return
        else:
            unlabelled.append(item)
    if options.known_intents:  # these rows join or test others, and have what those have
        only_entities = options.known_intents == (NO_INTENT_LABEL,)
    else:
        only_entities = any(row.entities for row in unlabelled)
    yield from (row._replace(intents=(NO_INTENT_LABEL,)) if only_entities else row for row in unlabelled)


def _descriptions(items: Iterable[Description], name: str) -> dict[str, str]:
    """Clean the descriptions, and join those that one intent has several of."""
    found: dict[str, dict[str, None]] = defaultdict(dict)
    for item in items:
        if len(intent := normalise_label(item.intent)) > limits.MAX_LABEL_LENGTH:
            raise limits.label_too_long(name)
        if intent:
            found[intent][clean(item.text[: limits.MAX_TEXT_LENGTH])] = None
    return {intent: " ".join(filter(None, texts))[: limits.MAX_TEXT_LENGTH] for intent, texts in found.items()}


def _usable_lists(lists: Iterable[EntityList], name: str) -> tuple[tuple[EntityList, ...], list[str]]:
    """Merge the lists and drop the patterns that do not compile. Also return the warning about those."""
    kept, reasons = drop_broken_patterns(merge_lists(lists))
    broken = [f"{quote(text)} of {quote(entity)} ({printable(why[:100])})" for (entity, text), why in reasons.items()]
    warning = f"{name}: left out {counted(len(broken), 'pattern')} that cannot be compiled: {some(broken, str, '; ')}."
    return kept, [warning] if broken else []


def _require_few_types(dataset: Dataset, name: str) -> None:
    """Refuse too many entity types. Each role and group counts, since a tagger tells them apart."""
    kinds = {(span.entity, span.role, span.group) for spans in dataset.entities for span in spans}
    if max(len(kinds), len(dataset.entity_types)) > limits.MAX_ENTITY_TYPES:
        advice = f"Its first type is {quote(dataset.entity_types[0])}; a value belongs in `value`, not in the type."
        raise limits.exceeded(name, limits.MAX_ENTITY_TYPES, "entity types, with their roles and groups", advice)


def joined(parts: Sequence[Dataset]) -> Dataset:
    """Concatenate data sets and merge their lists. Their warnings are dropped."""

    def column(name: str, blank: Any = None) -> Any:
        if not any(getattr(part, name) for part in parts):
            return getattr(parts[0], name)
        return [value for part in parts for value in getattr(part, name) or [blank] * len(part)]

    return Dataset(
        texts=column("texts"),
        labels=column("labels"),
        files=column("files"),
        lines=column("lines"),
        row_intents=column("row_intents", ()),
        entities=column("entities", ()),
        templates=column("templates", ""),
        picks=column("picks", "given"),
        lists=merge_lists(each for part in parts for each in part.lists),
        oos_label=next((part.oos_label for part in parts if part.oos_label), None),
        assistant=next((part.assistant for part in parts if part.assistant), None),
        descriptions={intent: text for part in parts for intent, text in part.descriptions.items()},
        values=Values.joined(part.values for part in parts),
    )


class _Spellings(dict[tuple[str, ...], tuple[str, tuple[str, ...]]]):
    """A cache from intents as they were typed to the label and the separate intents, which rows then share."""

    def __init__(self, multi_label: bool) -> None:
        self._multi_label = multi_label

    def __missing__(self, intents: tuple[str, ...]) -> tuple[str, tuple[str, ...]]:
        if self._multi_label:
            separate = separate_intents(*intents)
            self[intents] = "#".join(sorted(separate)), separate
        else:
            self[intents] = normalise_label(*intents), ()
        return self[intents]

    def warnings(self, name: str) -> list[str]:
        """Warn of labels that normalising respelt. A list of intents has no spelling of its own to lose."""
        typed = {
            clean(intents[0]): label
            for intents, (label, separate) in self.items()
            if len(intents) == 1 and len(separate) < 2 and label
        }
        found = [f"{quote(before)} is read as {quote(label)}" for before, label in typed.items() if before != label]
        return [f"{name}: respelt {counted(len(found), 'label')}: {some(found, str, shown=10)}."] if found else []
