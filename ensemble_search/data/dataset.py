"""Labelled utterances, each with its place in the user's files."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain
from typing import Any, Literal, NamedTuple

from ensemble_search.data import limits
from ensemble_search.data.labels import NO_INTENT_LABEL, OUT_OF_SCOPE_LABEL, normalise_label, separate_intents
from ensemble_search.data.messages import Warnings, counted, printable, quote, some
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


class Assistant(NamedTuple):
    """What Rasa's files say besides examples and lists."""

    retrieval_intents: tuple[str, ...] = ()
    """`faq` for `faq/hours`."""
    bypassed: tuple[str, ...] = ()
    """Warnings of what the pipeline in config.yml does, and a model trained on this data will not."""


class Description(NamedTuple):
    """What an intent means, in words. It makes the intent known, even with no example and a blank text."""

    intent: str
    text: str


Item = Example | EntityList | Assistant | Description | Values
"""What readers yield."""
_Spelling = tuple[str, tuple[str, ...]]
"""A label and, with `--multi-label`, its separate intents."""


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
    items: Iterable[Item], name: str, warnings: Iterable[str] = (), options: ReadOptions | None = None
) -> Dataset:
    """Clean a reader's items, skip incomplete rows, and enforce the limits. `warnings` is read after the items."""
    options = options or ReadOptions()
    others: list[Item] = []
    rows = _cleaned_rows(_label_entity_only_rows(_examples(items, others), options), name, options)
    lists, broken = _usable_lists((each for each in others if isinstance(each, EntityList)), name)
    dataset = replace(
        rows,
        warnings=(*warnings, *rows.warnings, *broken),
        lists=lists,
        assistant=next((each for each in others if isinstance(each, Assistant)), None),
        descriptions=_descriptions((each for each in others if isinstance(each, Description)), name),
        values=Values.joined(each for each in others if isinstance(each, Values)),
    )
    _require_few_names(dataset, name)
    return dataset


def _examples(items: Iterable[Item], others: list[Item]) -> Iterator[Example]:
    """Yield the examples, and add all other items to `others`."""
    for item in items:
        if isinstance(item, Example):
            yield item
        else:
            others.append(item)


def _cleaned_rows(examples: Iterable[Example], name: str, options: ReadOptions) -> Dataset:
    """Make a data set of the examples that are complete, with their texts, labels and spans cleaned."""
    texts: list[str] = []
    labels, files, lines, row_intents, entities, templates, picks = [], [], [], [], [], [], []
    warnings = Warnings()
    spellings: dict[tuple[str, ...], _Spelling] = {}  # by the intents as they were typed
    outside = options.oos_label or OUT_OF_SCOPE_LABEL
    oos_label = None
    for example in examples:
        typed = _checked_text(example, warnings)
        text = clean(typed)
        if example.intents not in spellings:
            spellings[example.intents] = _spelling(example.intents, options.multi_label)
        label, intents = spellings[example.intents]
        if out_of_scope := example.out_of_scope or label == OUT_OF_SCOPE_LABEL:
            label, intents = outside, (outside,)
        lacks_label = not label and not options.multi_label
        if lacks_label or not text:
            warnings.note(example.file, example.line, _NO_LABEL if lacks_label else _NO_TEXT)
            continue
        if len(label) > limits.MAX_LABEL_LENGTH:
            raise limits.label_too_long(f"{example.file} line {example.line}")
        if len(texts) == limits.MAX_ROWS:
            raise limits.exceeded(name, limits.MAX_ROWS, "rows")
        spans, problems = cleaned_spans(typed, example.entities) if example.entities else ((), [])
        for problem in problems:
            warnings.note(example.file, example.line, problem)
        if out_of_scope:
            oos_label = outside
        texts.append(text)
        labels.append(label)
        files.append(example.file)
        lines.append(example.line)
        row_intents.append(intents)
        entities.append(spans)
        templates.append(example.template)
        picks.append(example.pick)
    return Dataset(
        texts,
        labels,
        files,
        lines,
        (*warnings, *_respelling_warnings(spellings, name)),
        row_intents=row_intents if options.multi_label else None,
        entities=entities if any(entities) else (),
        templates=templates if any(templates) else (),
        picks=picks if set(picks) - {"given"} else (),
        oos_label=oos_label,
    )


def _spelling(typed: tuple[str, ...], multi_label: bool) -> _Spelling:
    if not multi_label:
        return normalise_label(*typed), ()
    intents = separate_intents(*typed)
    return "#".join(sorted(intents)), intents


def _respelling_warnings(spellings: Mapping[tuple[str, ...], _Spelling], name: str) -> list[str]:
    """Warn of labels that normalising respelt. A list of intents has no spelling of its own to lose."""
    singles = {
        clean(typed[0]): label
        for typed, (label, intents) in spellings.items()
        if len(typed) == 1 and len(intents) < 2 and label
    }
    found = [f"{quote(typed)} is read as {quote(label)}" for typed, label in singles.items() if typed != label]
    return [f"{name}: respelt {counted(len(found), 'label')}: {some(found, str, shown=10)}."] if found else []


def _checked_text(example: Example, warnings: Warnings) -> str:
    """Cut a text to the limit on its length, and note any markup that is left in it."""
    text = example.text
    if len(text) > limits.MAX_TEXT_LENGTH:
        text = text[: limits.MAX_TEXT_LENGTH]
        warnings.note(example.file, example.line, _CUT)
    if ("{" in text or "[" in text) and _MARKED.search(text):
        warnings.note(example.file, example.line, _MARKUP)
    return text


def _label_entity_only_rows(examples: Iterator[Example], options: ReadOptions) -> Iterable[Example]:
    """Label every example `NO_INTENT_LABEL` if none has an intent and only entities are learned."""
    seen = []
    for example in examples:
        seen.append(example)
        if example.out_of_scope or any(map(str.strip, example.intents)):
            return chain(seen, examples)
    if options.known_intents:  # these rows join or test others, and have what those have
        only_entities = options.known_intents == (NO_INTENT_LABEL,)
    else:
        only_entities = any(example.entities for example in seen)
    return (example._replace(intents=(NO_INTENT_LABEL,)) for example in seen) if only_entities else seen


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


def _require_few_names(dataset: Dataset, name: str) -> None:
    """Refuse too many intents or entity types. Each role and group counts, since a tagger tells them apart."""
    if len(dataset.known_intents) > limits.MAX_INTENTS:
        first = next(iter(dataset.labels or dataset.descriptions))
        advice = f"Its first label is {quote(first)}; if that is no intent, set --label-column."
        raise limits.exceeded(name, limits.MAX_INTENTS, "intents", advice)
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
