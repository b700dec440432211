"""What is worth fixing in labelled data, found before any training."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain

from ensemble_search.data.dataset import Dataset, Splits
from ensemble_search.data.entity_checks import entity_warnings, span_counts
from ensemble_search.data.labels import NO_INTENT_LABEL, listed_intents, separate_intents, shared_intents
from ensemble_search.data.lookalikes import look_alikes
from ensemble_search.data.messages import counted, printable, quote, some
from ensemble_search.errors import UserError, did_you_mean
from trainables.entity_lists.entity_list import EntityList
from trainables.text import normalise

RARE = 5
"""An intent with fewer training rows than this is hard to learn, and can hardly be evaluated."""
IMBALANCE = 10
"""How many times the smallest intent's rows the largest must have for a warning."""
COMBINED_ROWS, COMBINED_LABELS = 0.05, 1 / 3
"""`--multi-label` is suggested where this share of the rows, or of the labels, has several intents."""
_READING_WARNINGS = 20
# A replacement character; UTF-8 that was once read as Windows-1252; or a text that was saved as question marks.
_DAMAGED = re.compile("\ufffd|Ã[\xa0-\xbf]|â€|^[?]{4,}$")


@dataclass(frozen=True)
class Findings:
    rows: int
    """Training rows, but for those that the data marks as out of scope."""
    intents: dict[str, int]
    """Training rows of each intent, the largest first."""
    entities: dict[str, int]
    """Training spans of each entity type that has any, the largest first."""
    out_of_scope: int
    without_intent: int
    """With `--multi-label`, the rows that have none."""
    lists: tuple[EntityList, ...]
    warnings: list[str]
    """Each is one line, with control characters escaped. Their number and length do not grow with the data."""


def check(splits: Splits, oos_label: str | None = None) -> Findings:
    """Count the training rows, and list what is worth fixing in any split."""
    train = splits.train
    counts = Counter(train.labels if train.row_intents is None else chain.from_iterable(train.row_intents))
    out_of_scope = counts.pop(train.oos_label, 0) if train.oos_label else 0
    intents = dict(sorted(counts.items(), key=lambda item: (-item[1], item[0])))
    named = {"training": train, "validation": splits.validation, "test": splits.test}
    parts = {split: part for split, part in named.items() if part is not None}
    warnings = [warning for part in parts.values() for warning in part.warnings]
    if len(warnings) > _READING_WARNINGS:
        warnings[_READING_WARNINGS:] = [f"{counted(len(warnings) - _READING_WARNINGS, 'more warning')} from reading."]
    if train.intents == (NO_INTENT_LABEL,):
        warnings.append(
            "No row has an intent, so only entities are learned. If a column has intents, set --label-column."
        )
    warnings += train.assistant.bypassed if train.assistant else ()
    warnings += combined_labels(train)
    warnings += _label_warnings(train, intents)
    only_described = [intent for intent in train.descriptions if intent not in train.intents]
    if only_described and intents:
        listed = some(only_described, lambda name: f"{quote(name)}.{did_you_mean(name, intents)}", " ")
        warnings.append(f"{counted(len(only_described), 'intent')} with a description and no row: {listed}")
    intents |= dict.fromkeys(only_described, 0)
    # For each split so far: the first row of each text, in the form in which members read it.
    earlier: dict[str, dict[str, int]] = {}
    for split, part in parts.items():
        keys = list(map(normalise, part.texts))
        first = _first_rows(keys)
        warnings += _repeated_texts(split, part, keys, first)
        warnings += _damaged_texts(split, part)
        warnings += _unseen_label_warnings(split, part, {*intents, oos_label, part.oos_label})
        warnings += entity_warnings(split, part, train)
        for other, rows in earlier.items():
            warnings += _overlap_warnings(split, part, keys, other, parts[other], rows)
        earlier[split] = first
    empty = (train.row_intents or ()).count(())
    return Findings(len(train) - out_of_scope, intents, span_counts(train), out_of_scope, empty, train.lists, warnings)


def require_trainable(splits: Splits) -> None:
    """Refuse data that has neither rows nor descriptions, or nothing to tell apart."""
    train = splits.train
    if not len(train) and not train.descriptions:
        raise UserError(f"{printable(splits.name)} has no rows with both a text and a label.")
    intents = [intent for intent in train.known_intents if intent != train.oos_label]
    name = train.files[0] if len(train) else printable(splits.name)
    if not intents:
        raise UserError(f"{name} has no row with an intent. If the wrong column was read, set --label-column.")
    if len(intents) < 2 and not (train.entity_types or train.has_rows_without_intent):
        raise UserError(
            f"{name} has only one intent, {quote(intents[0])}, and a classifier needs at least two "
            "intents. Add rows of another or, if the wrong column was read, set --label-column."
        )


def combined_labels(train: Dataset) -> Iterator[str]:
    """Suggest `--multi-label` if it was not given and many labels hold several intents."""
    if train.row_intents is not None:
        return
    shared = shared_intents(train.intents)
    combined = set()
    for label in train.intents:
        listed = listed_intents(label)
        if len(separate_intents(label)) > 1 or (len(listed) > 1 and shared.issuperset(listed)):
            combined.add(label)
    rows = sum(label in combined for label in train.labels) if combined else 0
    if rows > 1 and (rows >= COMBINED_ROWS * len(train) or len(combined) >= COMBINED_LABELS * len(train.intents)):
        yield (
            f"{counted(rows, 'row')} have a label that combines several intents, such as {quote(min(combined))}, and "
            "each combination is taken as an intent of its own. With --multi-label the intents are learned one by one, "
            "and can be found in any combination."
        )


def render(findings: Findings) -> str:
    """Lay the findings out for a terminal. Warnings come last, to stay in view below a long list of intents."""
    digits = len(f"{max([findings.without_intent, *findings.intents.values(), *findings.entities.values()]):,}")
    outside = f", and {counted(findings.out_of_scope, 'out-of-scope row')}" if findings.out_of_scope else ""
    lines = [f"{counted(findings.rows, 'row')}, {counted(len(findings.intents), 'intent')}{outside}", ""]
    for intent, rows in findings.intents.items():
        lines.append(f"  {rows:>{digits},}  {rows / max(1, findings.rows):6.1%}  {printable(intent)}")
    if empty := findings.without_intent:
        lines.append(f"  {empty:>{digits},}  {empty / findings.rows:6.1%}  (no intent)")
    if types := findings.entities:
        lines += ["", f"{counted(sum(types.values()), 'entity span')}, {counted(len(types), 'type')}", ""]
        lines += [f"  {spans:>{digits},}  {printable(entity)}" for entity, spans in types.items()]
    if findings.lists:
        lines += ["", counted(len(findings.lists), "entity list"), "", *map(_describe_list, findings.lists)]
    lines += ["", f"{counted(len(findings.warnings), 'warning')}:" if findings.warnings else "No warnings."]
    return "\n".join([*lines, *(f"- {printable(warning)}" for warning in findings.warnings)])


def _describe_list(each: EntityList) -> str:
    sizes = {"value": len(each.values), "synonym": sum(map(len, each.values.values())), "pattern": len(each.patterns)}
    content = ", ".join(counted(size, noun) for noun, size in sizes.items() if size)
    return f"  {printable(each.entity or '(any type)')}: {content}"


def _first_intent_rows(part: Dataset) -> dict[str, int]:
    """Map each intent to the first row that has it."""
    if part.row_intents is None:
        return _first_rows(part.labels)
    return {intent: row for row in reversed(range(len(part))) for intent in part.row_intents[row]}


def _first_rows(values: Sequence[str]) -> dict[str, int]:
    """Map each value to the first row that has it."""
    return dict(zip(reversed(values), range(len(values) - 1, -1, -1), strict=True))


def _label_warnings(train: Dataset, intents: dict[str, int]) -> Iterator[str]:
    """Warn of labels that are nearly all distinct, look alike, are rare or are imbalanced."""
    if train.intents == (NO_INTENT_LABEL,):
        return
    first = _first_intent_rows(train)

    def show(label: str) -> str:
        return f"{quote(label)} ({counted(intents[label], 'row')}, {train.place(first[label])})"

    if len(train) >= 20 and len(intents) > len(train) / 2 and not train.descriptions:
        yield (
            f"Most labels have a single row ({counted(len(intents), 'intent')} in {counted(len(train), 'row')}). "
            "If the wrong column was read, set --text-column and --label-column."
        )
    if groups := look_alikes(intents):
        listed = some(groups, lambda group: some(group, show, " and ", shown=3), "; ")
        yield f"Labels that look alike are kept as different intents: {listed}."
    if rare := [label for label in reversed(intents) if intents[label] < RARE]:
        listed = some(rare, show)
        yield f"{counted(len(rare), 'intent')} with fewer than {RARE} rows, too few to evaluate well: {listed}."
    largest = next(iter(intents), "")
    smallest = next(reversed(intents), "")
    if intents and intents[largest] >= IMBALANCE * intents[smallest]:
        yield (
            f"The intents are imbalanced: {quote(largest)} has {counted(intents[largest], 'row')} "
            f"({intents[largest] / len(train):.0%}) and {quote(smallest)} has {intents[smallest]:,}. "
            f"Look at macro-F1 as well as {'accuracy' if train.row_intents is None else 'micro-F1'}."
        )


def _repeated_texts(split: str, part: Dataset, keys: Sequence[str], first: dict[str, int]) -> Iterator[str]:
    """Warn of texts that come again, under the same label or another."""
    duplicates: list[tuple[int, int]] = []
    conflicts: dict[int, int] = {}
    relabelled: dict[tuple[int, str], int] = {}
    for row, key in enumerate(keys):
        original = first[key]
        if part.labels[row] != part.labels[original]:
            conflicts.setdefault(original, row)
            original = relabelled.setdefault((original, part.labels[row]), row)
        if original != row:
            duplicates.append((original, row))

    def conflict(rows: tuple[int, int]) -> str:
        return f"{quote(part.texts[rows[0]])} is {' and '.join(_label_and_place(part, row) for row in rows)}"

    def duplicate(rows: tuple[int, int]) -> str:
        return f"{part.place(rows[1])} repeats {part.place(rows[0]).removeprefix(part.files[rows[1]] + ' ')}"

    if conflicts:
        listed = some(list(conflicts.items()), conflict, "; ")
        yield f"Conflicting labels for {counted(len(conflicts), split + ' text')}: {listed}."
    if duplicates:
        yield f"{counted(len(duplicates), f'duplicate {split} row')}: {some(duplicates, duplicate, '; ')}."


def _label_and_place(part: Dataset, row: int) -> str:
    label = quote(part.labels[row]) if part.labels[row] else "without intent"
    return f"{label} in {part.place(row)}"


def _damaged_texts(split: str, part: Dataset) -> Iterator[str]:
    """Warn of texts that a wrong encoding has damaged."""
    suspects = ((row, text) for row, text in enumerate(part.texts) if text[0] == "?" or not text.isascii())
    # An LLM's rows may be logged messages, which expire, so the report quotes none.
    if damaged := [row for row, text in suspects if _DAMAGED.search(text) and "llm" not in part.picks[row : row + 1]]:
        listed = some(damaged, lambda row: f"{quote(part.texts[row])} in {part.place(row)}")
        yield f"A wrong encoding seems to have damaged {counted(len(damaged), split + ' text')}: {listed}."


def _unseen_label_warnings(split: str, part: Dataset, known: set[str | None]) -> Iterator[str]:
    unseen = [label for label in part.intents if label not in known]
    if unseen:
        first = _first_intent_rows(part)
        unseen.sort(key=first.__getitem__)
        listed = some(unseen, lambda label: f"{quote(label)} ({part.place(first[label])})", shown=10)
        rows = sum(not known.issuperset(each) for each in part.row_intents or zip(part.labels))
        effect = ", which count as errors" if split == "test" else ""
        yield f"Labels that training never saw are on {counted(rows, split + ' row')}{effect}: {listed}."


def _overlap_warnings(
    split: str, part: Dataset, keys: Sequence[str], other: str, source: Dataset, rows: dict[str, int]
) -> Iterator[str]:
    """Warn of texts that an earlier split, `other`, has too. `rows` maps its texts to their rows."""
    if shared := [row for row, key in enumerate(keys) if key in rows]:
        listed = some(shared, lambda row: f"{part.place(row)} is {source.place(rows[keys[row]])}", "; ")
        yield (
            f"Overlap: the text of {counted(len(shared), split + ' row')} is also in the {other} data, "
            f"which flatters the {split} score: {listed}."
        )
