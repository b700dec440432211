"""A run's labelled examples as they are now, and what its last report says of their intents."""

import json
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby
from pathlib import Path
from typing import Any, NamedTuple, Self

from ensemble_search.data.dataset import Dataset, Pick
from ensemble_search.data.labels import OUT_OF_SCOPE_LABEL, separate_intents
from ensemble_search.data.picks import UNCHECKED
from ensemble_search.data.splits import known_rows
from ensemble_search.planning.remembered import current_rows
from ensemble_search.run import labels, messages
from trainables.spans import Span, Spans
from trainables.text import normalise


class Example(NamedTuple):
    text: str
    intents: tuple[str, ...]
    pick: Pick
    entities: Spans


class Intent(NamedTuple):
    name: str
    description: str
    examples: list[Example]
    messages: int
    """How many logged messages got it as their answer."""
    tested: int
    """How many of its rows the last search held out."""
    right: int
    taken_for: list[tuple[str, int]]
    """The intents that its other rows got, the commonest first."""


@dataclass(frozen=True)
class Examples:
    """Every intent has its present name, and out-of-scope rows have `OUT_OF_SCOPE_LABEL`."""

    rows: Dataset
    test_texts: Sequence[str]
    history: labels.History
    report: Mapping[str, Any]
    """What report.json holds. Empty before the first search, or if it is damaged."""

    @classmethod
    def of(cls, run: Path) -> Self:
        history, splits, report = labels.history(run), current_rows(run), {}
        with suppress(OSError, ValueError):
            report = json.loads((run / "report.json").read_bytes())
        return cls(known_rows(splits), splits.test.texts if splits.test else (), history, report)

    @cached_property
    def by_text(self) -> dict[str, Example]:
        """Index the examples by their normalised texts."""
        rows, found = self.rows, {}
        for at, (text, label) in enumerate(zip(rows.texts, rows.labels, strict=True)):
            intents = tuple(map(self.present_name, rows.row_intents[at] if rows.row_intents else [label]))
            pick, entities = rows.picks[at] if rows.picks else "given", rows.entities[at] if rows.entities else ()
            found[normalise(text)] = Example(text, intents, pick, entities)
        return found

    @cached_property
    def descriptions(self) -> dict[str, str]:
        """Give every intent, with its description or a blank."""
        names = dict.fromkeys(map(self.present_name, self.rows.intents), "") | dict(self.rows.descriptions)
        return {name: names[name] for name in sorted(names, key=str.casefold) if name != OUT_OF_SCOPE_LABEL}

    @cached_property
    def labelled(self) -> set[str]:
        """The normalised texts whose label is the owner's, the test rows' among them."""
        checked = (key for key, example in self.by_text.items() if example.pick not in UNCHECKED)
        return {*checked, *map(normalise, self.test_texts)}

    @cached_property
    def without_example(self) -> set[str]:
        """The intents that the owner has given no text."""
        shown = (each.intents for each in self.by_text.values() if each.pick not in UNCHECKED)
        return set(self.descriptions).difference(*shown)

    @cached_property
    def doubts(self) -> dict[str, dict[str, float]]:
        """Find the likely wrong labels that nobody has looked at, each with what was believed of it when held out."""
        edits = (each.edit for each in self.history.entries)
        checked = {normalise(e.text) for e in edits if isinstance(e, labels.Label) and e.pick == "correction"}
        doubts = {}
        for row in (self.report.get("suspects") or {}).get("ranked", []):
            key = normalise(row["text"])
            if row["likely_wrong"] and key in self.by_text and key not in checked:
                doubts[key] = dict.fromkeys(self._names(row["label"]), row["label_confidence"])
                doubts[key] |= dict.fromkeys(self._names(row["suggested"]), row["suggested_confidence"])
        return doubts

    @cached_property
    def to_check(self) -> dict[str, list[str]]:
        """List the normalised texts that an LLM labelled, that a user did, and whose labels are doubted."""
        found = {by: [key for key, each in self.by_text.items() if each.pick == by] for by in ("llm", "feedback")}
        return found | {"suspects": list(self.doubts)}

    @cached_property
    def entity_types(self) -> set[str]:
        return {*self.rows.entity_types, *(typed(span) for spans in self.rows.entities for span in spans)}

    def present_name(self, intent: str) -> str:
        """Give the name that an intent of a model, a report or the log has now."""
        if intent in self._present_names:
            return intent
        return OUT_OF_SCOPE_LABEL if intent == self._oos_label else self.history.renames.get(intent, intent)

    def intents(self, traffic: Sequence[messages.Traffic]) -> dict[str, Intent]:
        """Sum up each intent, and last what is out of scope. The figures of merged intents are added."""
        examples, served, tested, right = defaultdict(list), Counter[str](), Counter[str](), Counter[str]()
        taken_for: defaultdict[str, Counter[str]] = defaultdict(Counter)
        for example in self.by_text.values():
            for name in example.intents or [OUT_OF_SCOPE_LABEL]:
                examples[name].append(example)
        for each in traffic:
            for name in self._names(each.intent or OUT_OF_SCOPE_LABEL):
                served[name] += each.messages
        scored = self.report.get("test") or self.report.get("select") or {}
        for figures in scored.get("intents", []):
            tested[self.present_name(figures["intent"])] += figures["rows"]
            right[self.present_name(figures["intent"])] += figures["correct"]
        for confusion in scored.get("confusions", []):
            label, guess = self.present_name(confusion["label"]), self.present_name(confusion["guess"])
            if label == guess:
                right[label] += confusion["rows"]
            else:
                taken_for[label][guess] += confusion["rows"]
        return {
            name: Intent(
                name, text, examples[name], served[name], tested[name], right[name], taken_for[name].most_common()
            )
            for name, text in (self.descriptions | {OUT_OF_SCOPE_LABEL: ""}).items()
        }

    def changes(self, most: int) -> list[list[labels.Entry]]:
        """List the owner's latest changes, the newest first: what was stored together, or labelled in one stretch."""

        def occasion(entry: labels.Entry) -> tuple[int, float | None]:
            return entry.batch, None if getattr(entry.edit, "pick", "") in ("random", "hard") else entry.time

        owners = filter(is_owners, self.history.entries)
        return [list(together) for _, together in groupby(owners, occasion)][::-1][:most]

    def moved(self, text: str, old: str, new: str) -> labels.Label:
        """Make the label that gives a text the intent `new` in place of `old`. Of several, it keeps its others."""
        known = self.by_text.get(normalise(text))
        others = set(known.intents) - {old, new, OUT_OF_SCOPE_LABEL} if known and self.rows.row_intents else set()
        intents = (new,) if new == OUT_OF_SCOPE_LABEL else (new, *sorted(others))
        return labels.Label(text, intents, "correction" if known else "written")

    def _names(self, label: str) -> list[str]:
        return list(map(self.present_name, separate_intents(label) if self.rows.row_intents else [label]))

    @cached_property
    def _oos_label(self) -> str:
        return self.rows.oos_label or self.report.get("settings", {}).get("oos_label") or OUT_OF_SCOPE_LABEL

    @cached_property
    def _present_names(self) -> set[str]:
        return {*self.rows.intents, *self.rows.descriptions} - {self._oos_label}


def undo_change(run: Path, first: int, last: int) -> None:
    """Take back the owner's edits with ids from `first` to `last`. A server may have stored others among them."""
    entries = filter(is_owners, labels.history(run, after=first - 1).entries)
    labels.undo(run, [each.id for each in entries if each.id <= last])


def is_owners(entry: labels.Entry) -> bool:
    return not (isinstance(entry.edit, labels.Label) and entry.edit.pick in UNCHECKED)


def typed(span: Span) -> str:
    """Write an entity's type as it is typed, such as `city` or `city:to`."""
    return f"{span.entity}:{span.role}" if span.role else span.entity
