"""Applying edits to a data set's rows: labels by their rank, deletions, descriptions, and last the renames."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import groupby, repeat

from ensemble_search.data.dataset import Dataset, Description, Pick, ReadOptions, Splits
from ensemble_search.data.labels import NO_INTENT_LABEL, OUT_OF_SCOPE_LABEL, normalise_label, separate_intents
from ensemble_search.data.picks import UNCHECKED
from ensemble_search.model.entities.kinds import Values
from ensemble_search.run.labels import Deletion, Edit, History, Label, rank
from trainables.entity_lists.entity_list import EntityList, merge_lists
from trainables.spans import Spans
from trainables.text import normalise


@dataclass(slots=True)
class Row:
    text: str
    intents: tuple[str, ...]
    """Without `--multi-label` there is just one, which may be a combination."""
    file: str
    line: int
    entities: Spans | None
    """None if nobody has looked for them."""
    template: str
    pick: Pick
    is_deleted: bool = False


class Editor:
    """The rows of DATA, as a run's history and any further edits change them. Only renames reach the test rows."""

    def __init__(self, splits: Splits, options: ReadOptions, history: History) -> None:
        self._given, self._several, self._renames = splits, options.multi_label, history.renames
        self.oos_label = options.oos_label or splits.oos_label or OUT_OF_SCOPE_LABEL
        self._descriptions, self._lists = dict(splits.train.descriptions), list(splits.train.lists)
        self._values = splits.train.values
        self._deleted: set[str] = set()
        self._is_edited = False
        known = [*splits.train.intents, *(splits.validation.intents if splits.validation else ()), *self._descriptions]
        self._named = set(self._present(known))
        for batch, entries in groupby(history.entries, key=lambda each: each.batch):
            self.apply([each.edit for each in entries], history.batch_names[batch])

    @property
    def intents(self) -> tuple[str, ...]:
        """The intents that a person has named, but for out of scope."""
        return tuple(sorted(self._named - {self.oos_label}))

    def rows_with(self, text: str) -> list[Row]:
        """Find the training and validation rows that have this text, case and spacing aside."""
        return self._by_text.get(normalise(text), [])

    def label_of(self, intents: Sequence[str]) -> tuple[str, ...]:
        """Spell intents as these rows do, under their present names."""
        return self._present(separate_intents(*intents) if self._several else [normalise_label(*intents)])

    def apply(self, edits: Iterable[Edit], file: str) -> Counter[str]:
        """Apply a batch's edits, and count what became of its labels."""
        done: Counter[str] = Counter()
        for edit in edits:
            self._is_edited = True
            if isinstance(edit, Label):
                done.update(self._label(edit, file))
            elif isinstance(edit, Deletion):
                self._deleted.add(key := normalise(edit.text))
                for row in self._by_text.pop(key, []):
                    row.is_deleted = True
            elif isinstance(edit, Description):
                self._descriptions[edit.intent] = edit.text
                self._named.update(self._present([edit.intent]))
            elif isinstance(edit, EntityList):
                self._lists.append(edit)
            elif isinstance(edit, Values):
                self._values = Values.joined([self._values, edit])
        return done

    def splits(self) -> Splits:
        given = self._given
        if not self._is_edited:
            return given
        train = self._dataset(given.train, self._train)
        lists, descriptions = merge_lists(self._lists), self._present_descriptions()
        return replace(
            given,
            train=replace(train, lists=lists, descriptions=descriptions, values=self._values),
            validation=(given.validation and self._dataset(given.validation, self._validation)) or None,
            test=given.test and self._dataset(given.test, self._rows(given.test)),
        )

    def overruled(self) -> list[Row]:
        """List the training rows of DATA whose intents a label has changed."""
        given = self._rows(self._given.train) if self._is_edited else []
        return [was for was, row in zip(given, self._train, strict=False) if set(was.intents) != set(row.intents)]

    def unmarked(self) -> tuple[int, ...]:
        """Number the training rows in which nobody has looked for entities."""
        kept = (row for row in self._train if not row.is_deleted) if self._is_edited else ()
        return tuple(at for at, row in enumerate(kept) if row.entities is None)

    def _label(self, label: Label, file: str) -> Iterator[str]:
        """Add a label's row, or correct those with its text. Yield what it did."""
        key = normalise(label.text)
        rows = self._by_text.get(key, [])
        says_intents = label.intents or (self._several and label.intents == ())
        intents = self.label_of(label.intents or ()) if says_intents else None
        if self._named == {NO_INTENT_LABEL}:
            intents = intents or (NO_INTENT_LABEL,)
        if not rows and intents is None:
            yield "blank"
        elif not rows and key in self._tested:
            yield "tested"
        elif label.pick in UNCHECKED and not self._may_use(label.pick, key, intents or ()):
            yield "outranked"
        elif not rows:
            row = Row(label.text, intents or (), file, label.line, label.entities, label.template, label.pick)
            self._train.append(row)
            self._by_text[key] = [row]
            self._named.update(row.intents)
            yield "added"
        else:
            yield from self._correct(rows, label, intents, file) or ["same"]

    def _may_use(self, pick: Pick, key: str, intents: Collection[str]) -> bool:
        """Tell whether feedback or an LLM may give a text these intents. Neither makes a new one."""
        outranked = any(rank(row.pick) > rank(pick) for row in self._by_text.get(key, []))
        return not outranked and key not in self._deleted and {*intents} - {self.oos_label} <= self._named

    def _correct(self, rows: list[Row], label: Label, intents: tuple[str, ...] | None, file: str) -> set[str]:
        done = set()
        for row in rows:
            if intents is not None:
                if rank(label.pick) > rank(row.pick):
                    row.pick, row.file, row.line = label.pick, file, label.line
                    done.add("added")
                elif label.pick == "random" and row.pick != "given":
                    row.pick = "random"
                if set(intents) != set(row.intents):
                    row.intents = intents
                    self._named.update(intents)
                    done.add("corrected")
            if label.entities is not None:
                if _marks(row.text, row.entities or ()) != _marks(label.text, label.entities):
                    # Entities bring their text, into which their offsets count.
                    row.text, row.entities = label.text, label.entities
                    done.add("marked")
                row.entities = row.entities or ()
        return done - {"added"} if "corrected" in done else done

    def _present(self, intents: Iterable[str]) -> tuple[str, ...]:
        """Rename intents. A row that is left with some of its several is still in scope."""
        names = (self._renames.get(intent, intent) for intent in intents)
        found = tuple(dict.fromkeys(self.oos_label if name == OUT_OF_SCOPE_LABEL else name for name in names))
        inside = tuple(name for name in found if name != self.oos_label)
        return inside or found

    def _present_descriptions(self) -> dict[str, str]:
        """Rename the described intents. Where two are merged, the one that keeps its name keeps its description."""
        found: dict[str, str] = {}
        for intent in sorted(self._descriptions, key=self._renames.__contains__):
            (name,) = self._present([intent])
            if name != self.oos_label and not found.get(name):
                found[name] = self._descriptions[intent]
        return found

    @cached_property
    def _train(self) -> list[Row]:
        return self._rows(self._given.train)

    @cached_property
    def _validation(self) -> list[Row]:
        return self._rows(self._given.validation) if self._given.validation else []

    @cached_property
    def _by_text(self) -> dict[str, list[Row]]:
        found = defaultdict(list)
        for row in (*self._train, *self._validation):
            found[normalise(row.text)].append(row)
        return dict(found)

    @cached_property
    def _tested(self) -> set[str]:
        return set(map(normalise, self._given.test.texts if self._given.test else ()))

    def _rows(self, part: Dataset) -> list[Row]:
        labels = [(label,) for label in part.labels] if part.row_intents is None else part.row_intents
        present = {each: self._present(each) for each in set(labels)}
        entities, templates = part.entities or repeat(()), part.templates or repeat("")
        picks: Iterable[Pick] = part.picks or repeat("given")
        intents = (present[each] for each in labels)
        return list(map(Row, part.texts, intents, part.files, part.lines, entities, templates, picks))

    def _dataset(self, part: Dataset, rows: Iterable[Row]) -> Dataset:
        rows = [row for row in rows if not row.is_deleted]
        labels = ["#".join(sorted(row.intents)) for row in rows]
        return replace(
            part,
            texts=[row.text for row in rows],
            labels=labels,
            files=[row.file for row in rows],
            lines=[row.line for row in rows],
            row_intents=[row.intents for row in rows] if self._several else None,
            entities=[row.entities or () for row in rows] if any(row.entities for row in rows) else (),
            templates=[row.template for row in rows] if any(row.template for row in rows) else (),
            picks=[row.pick for row in rows] if any(row.pick != "given" for row in rows) else (),
            oos_label=self.oos_label if self.oos_label in labels else None,
        )


def _marks(text: str, spans: Spans) -> list[tuple[str | None, ...]]:
    """Describe entities so that they can be compared with those of the text in another case or spacing."""
    return [(normalise(text[: span.start]), normalise(text[span.start : span.end]), *span[2:]) for span in spans]
