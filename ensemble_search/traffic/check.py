"""The check before a model goes live: the latest against the live one, with no text given its own label."""

import math
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from pydantic import computed_field

from ensemble_search.data.labels import OUT_OF_SCOPE_LABEL, respell, separate_intents
from ensemble_search.data.messages import counted
from ensemble_search.data.picks import TRAFFIC
from ensemble_search.evaluation.rows import is_multi_label
from ensemble_search.evaluation.statistics import Gain
from ensemble_search.evaluation.wording import excerpt, listed, wins
from ensemble_search.model.classifier import Classifier, decide
from ensemble_search.run.model_rows import Answer, ModelRow
from ensemble_search.traffic.held_out import held_out_answers, members_answers
from ensemble_search.traffic.label_fit import agree_among_themselves, look_shifted
from trainables.objective import Marks
from trainables.text import normalise
from trainables.value import Frozen

_JUDGING = ("given", *TRAFFIC)
_MOST_PREDICTED = 2000
"""Of more rows than this, an even sample is run through a model."""
_LEAST_FALL = 0.01
"""On many rows, a fall can be beyond chance and yet too small to matter."""
_MOST_NEWLY_REJECTED, _MOST_REJECTED_FOR_TRAFFIC = 0.15, 0.3
"""By how much rejecting may lower the share of rows that is served rightly: without labelled traffic, and with it."""
_MOST_UNLEARNED, _LEAST_UNLEARNED_ROWS = 0.05, 3
_LEAST_ROWS_OF_FILE = 12
"""A file with fewer new labels, or fewer entities, is not judged by itself."""
_LEAST_MARKED = 0.2
_FALL_OF_SWAPPED = 0.25
"""Two swapped intents agree among themselves too, but cost at least this share of a small bot's earlier rows."""


class ChangedText(Frozen):
    text: str
    label: str
    old: str | None
    """What the live model answers. None is no intent."""
    new: str | None


class Check(Frozen):
    live: str | None
    """The models' ids. With no live one there is nothing to compare."""
    latest: str
    basis: str
    """What it was judged by, as a sentence."""
    reasons: tuple[str, ...] = ()
    """Why it is refused, as sentences."""
    traffic: Gain | None = None
    """In the share of labelled traffic that is served rightly."""
    shared: Gain | None = None
    """In the accuracy of the best guess, on the in-scope rows that both were given."""
    entities: Gain | None = None
    broken: tuple[ChangedText, ...] = ()
    """The texts that only the live model gets right."""
    fixed: tuple[ChangedText, ...] = ()
    unlearned: tuple[ChangedText, ...] = ()
    """Earlier rows, with the labels that they had, which the latest model now answers otherwise."""

    @computed_field  # type: ignore[prop-decorator]
    @property
    def accepted(self) -> bool:
        return not self.reasons


@dataclass(frozen=True)
class Contender:
    """A model with the rows that it was given."""

    classifier: Classifier
    rows: Sequence[ModelRow]


class _Pair(NamedTuple):
    """A labelled row, and both models' held-out answers."""

    row: ModelRow
    old: Answer
    new: Answer


class _Answered(NamedTuple):
    """A labelled row, and the intents that each model gives it."""

    row: ModelRow
    old: tuple[str, ...]
    new: tuple[str, ...]


class Judge:
    """Compares two models, with their rows by normalised text, and every intent under its present name."""

    def __init__(
        self, live: Contender, latest: Contender, kept: Sequence[ModelRow], renames: Mapping[str, str]
    ) -> None:
        """`kept` are the labels in the run's database, some of which may be new to both models."""
        self._live, self._latest = live, latest
        self._old, self._new = live.classifier.manifest, latest.classifier.manifest
        spellings = zip(self._old.intents, respell(self._old.intents, self._new.intents), strict=True)
        self._renames = {**dict(spellings), **renames, self._new.oos_label or "": OUT_OF_SCOPE_LABEL}
        self._separates = any(is_multi_label(each.policy.objective) for each in (self._old, self._new))
        self._earlier, self._given = self._by_text(live.rows), self._by_text(latest.rows)
        self._kept = self._by_text(row for row in kept if row.is_the_owners)
        self._now = self._kept | self._given
        self._dropped = {key: row for key, row in self._earlier.items() if key not in self._given}
        self._known = set(self._label(self._old.intents))
        """The live model's intents."""

    def check(self, forgotten: Collection[str] = (), unused: Collection[str] = ()) -> Check:
        """Judge the latest model. The batches named in `forgotten` were meant to go, and those in `unused` were not."""
        traffic = [_Answered(row, old.served, new.served) for row, old, new in self._pairs if row.pick in TRAFFIC]
        shared = [_Answered(row, old.guess, new.guess) for row, old, new in self._shared]
        on_traffic, on_shared, entities = _gain(traffic), _gain(shared), self._entity_gain()
        unlearned, earlier = self._unlearned(forgotten)

        gains = {"on labelled traffic": on_traffic, "on the rows that both were given": on_shared}
        reasons = self._losses() + self._left_behind(unused) + _clear_falls(gains | {"at entities": entities})
        if entities and entities.value < -_LEAST_FALL:
            reasons += self._mismarked_files()
        reasons = reasons or self._excess_rejections(on_traffic)
        if len(unlearned) >= max(_LEAST_UNLEARNED_ROWS, _MOST_UNLEARNED * earlier):
            reasons.append(f"It has unlearned {len(unlearned):,} of {counted(earlier, 'earlier row')}.")
        reasons += self._shifted_files(is_intact=not on_shared or on_shared.value > -_FALL_OF_SWAPPED)

        judged = traffic + [each for each in shared if each.row.pick not in TRAFFIC]
        return Check(
            live=self._old.id,
            latest=self._new.id,
            basis=_basis(len(traffic), len(shared), entities),
            reasons=tuple(reasons),
            traffic=on_traffic,
            shared=on_shared if len(self._known) > 1 or self._separates else None,
            entities=entities,
            broken=tuple(_changed(row, old, new) for row, old, new in judged if old == row.intents != new),
            fixed=tuple(_changed(row, old, new) for row, old, new in judged if new == row.intents != old),
            unlearned=tuple(unlearned),
        )

    def _excess_rejections(self, on_traffic: Gain | None) -> list[str]:
        """On rows that are all in scope, any rejecting is a loss. Only a gain on traffic justifies much of it."""
        if on_traffic and on_traffic.clear and on_traffic.value > 0:
            return []
        gain = _gain([_Answered(row, old.served, new.served) for row, old, new in self._shared])
        if gain and _is_worse(gain, _MOST_REJECTED_FOR_TRAFFIC if on_traffic else _MOST_NEWLY_REJECTED):
            return [f"It rejects too much: with rejection included, it {wins(gain)}."]
        return []

    def _losses(self) -> list[str]:
        intents = sorted(self._known.difference(self._label(self._new.intents)))
        types = sorted({*self._old.given_types} - {*self._new.given_types})
        losses = {"intent": intents, "entity type": types}
        return [f"It has lost {counted(len(names), kind)}: {listed(names)}." for kind, names in losses.items() if names]

    def _left_behind(self, unused: Collection[str]) -> list[str]:
        """Find the owner's labels that the latest model lacks because its DATA has another path."""
        files = [row.file for row in self._dropped.values() if row.file in unused and row.is_the_owners]
        reason = (
            f"It lacks {counted(len(files), 'label')} of {listed(sorted(set(files)))}, given for another DATA. "
            "`forget RUN BATCH --undo` brings a batch over."
        )
        return [reason] if files else []

    @cached_property
    def _pairs(self) -> list[_Pair]:
        """The rows that may judge, and for which both models have a held-out answer."""
        rows = [row for row in self._now.values() if row.pick in _JUDGING or row.entities]
        both = self._earlier.keys() & self._given.keys()
        rows = [
            *(row for row in rows if normalise(row.text) in both),
            *_sample([row for row in rows if normalise(row.text) not in both and row.pick != "given"]),
        ]
        texts = [row.text for row in rows]
        old, new = (held_out_answers(each.classifier, each.rows, texts) for each in (self._live, self._latest))
        answered = zip(rows, old, new, strict=True)
        return [_Pair(row, self._renamed(was), self._renamed(now)) for row, was, now in answered if was and now]

    @cached_property
    def _shared(self) -> list[_Pair]:
        """The rows in scope that both models were given with the same label, but for those that a new intent draws.

        Any new intent does that to some rows. If it takes many, they count as unlearned.
        """
        earlier = {key: row.intents for key, row in self._earlier.items() if row.intents}
        same = (pair for pair in self._pairs if earlier.get(normalise(pair.row.text)) == pair.row.intents)
        return [pair for pair in same if pair.row.pick in _JUDGING and self._known.issuperset(pair.new.guess)]

    def _entity_gain(self) -> Gain | None:
        """Compare the F1 of the types that both find, on the rows whose marks have not been changed."""
        marked = {entity for row in self._now.values() for *_, entity in row.entities or ()}
        types = marked & set(self._old.entity_types) & set(self._new.entity_types)
        points = []
        for row, old, new in self._pairs:
            earlier = self._earlier.get(normalise(row.text), row)
            sides = row.entities, earlier.entities, old.entities, new.entities
            if None in sides or earlier.text != row.text or not (row.intents or row.entities):
                continue
            wanted, before, *found = ({mark for mark in side or () if mark[2] in types} for side in sides)
            if wanted == before:
                points.append([(2 * len(wanted & each), len(wanted) + len(each)) for each in found])
        if not types or not points:
            return None
        return Gain.between(*(Marks.by_row(*side) for side in np.array(points).transpose(1, 2, 0)))

    def _unlearned(self, forgotten: Collection[str]) -> tuple[list[ChangedText], int]:
        """Find the earlier rows that the latest model answers otherwise, and count those that were tried.

        A row that the live model got wrong when it was held out is not tried, as its label may have been at fault.
        """
        meant = {key for key, row in self._dropped.items() if row.file in forgotten}
        rows = _sample([row for key, row in self._earlier.items() if key not in meant and _is_credible(row)])
        unlearned = []
        for row, answer in zip(rows, members_answers(self._latest.classifier, [r.text for r in rows]), strict=True):
            answer, now = self._renamed(answer), self._given.get(normalise(row.text), row)
            if not self._known.issuperset(now.intents):  # it was moved to a new intent
                continue
            # A text that has been given another label always gets that.
            new = now.intents if now.intents != row.intents else answer.guess if row.intents else answer.served
            if new != row.intents:
                unlearned.append(_changed(row, row.intents, new))
            elif gone := self._unmarked(row, now):
                unlearned.append(_changed(row, gone, [f"no {entity}" for entity in gone]))
        return unlearned, len(rows)

    def _unmarked(self, earlier: ModelRow, now: ModelRow) -> list[str]:
        """List the types of the entities that a row no longer marks, unless the live model doubted those marks."""
        gone = set(earlier.entities or ()).difference(now.entities or ()) if earlier.text == now.text else set()
        if earlier.held_out and earlier.held_out.entities is not None:
            gone.intersection_update(earlier.held_out.entities)
        return sorted({entity for *_, entity in gone if entity in self._new.entity_types})

    def _shifted_files(self, is_intact: bool) -> list[str]:
        """Find the files whose new labels have little to do with their texts. Such labels cannot judge a model.

        Those that the latest model can predict are trusted while it `is_intact` on the earlier rows.
        """
        files = defaultdict(list)
        for key, row in self._given.items():
            is_new = key not in self._earlier or self._earlier[key].intents != row.intents
            if is_new and row.intents and self._known.issuperset(row.intents) and row.is_the_owners:
                files[self._kept.get(key, row).file].append(row)  # a corrected row keeps the file that it was in
        return [
            f"The new labels of {file or 'the data'} hardly fit their texts, as if they had been shifted."
            for file, rows in files.items()
            if len(rows) >= _LEAST_ROWS_OF_FILE
            and not (is_intact and agree_among_themselves(rows))
            and self._look_shifted(_sample(rows))
        ]

    def _look_shifted(self, rows: Sequence[ModelRow]) -> bool:
        probabilities = decide(self._live.classifier, [row.text for row in rows]).probabilities
        columns = [set(self._label([intent])) for intent in self._old.intents]
        labelled = np.array([[bool(names) and names <= set(row.intents) for names in columns] for row in rows])
        return look_shifted(probabilities, labelled, len(self._known))

    def _mismarked_files(self) -> list[str]:
        """Find the files whose new rows mark few of the entities that the live model finds in them."""
        types = {entity for row in self._earlier.values() for *_, entity in row.entities or ()}
        new = (row for key, row in self._given.items() if key not in self._earlier)
        rows = _sample([row for row in new if row.intents and row.entities is not None])
        answers = members_answers(self._live.classifier, [row.text for row in rows], tags=True)
        files = defaultdict[str, list[bool]](list)
        for row, answer in zip(rows, answers, strict=True):
            files[row.file] += [mark in (row.entities or ()) for mark in answer.entities or () if mark[2] in types]
        return [
            f"Its entity F1 is lower, and {file} marks only {sum(marked):,} of the {len(marked):,} entities that the "
            "live model finds there."
            for file, marked in files.items()
            if len(marked) >= _LEAST_ROWS_OF_FILE and sum(marked) < _LEAST_MARKED * len(marked)
        ]

    def _by_text(self, rows: Iterable[ModelRow]) -> dict[str, ModelRow]:
        found = {}
        for row in rows:
            held_out = row.held_out and self._renamed(row.held_out)
            found[normalise(row.text)] = row._replace(intents=self._label(row.intents), held_out=held_out)
        return found

    def _label(self, intents: Iterable[str]) -> tuple[str, ...]:
        """Give intents their present names, and drop the retired ones."""
        names = separate_intents(*intents) if self._separates else intents
        return tuple(sorted({self._renames.get(name, name) for name in names} - {OUT_OF_SCOPE_LABEL}))

    def _renamed(self, answer: Answer) -> Answer:
        """Give a guess its present names. A retired intent stays, since to answer with it is wrong."""
        return answer._replace(guess=self._label(answer.guess) or answer.guess)


def _is_credible(row: ModelRow) -> bool:
    """Tell whether a label is the owner's, and its model agreed with it if it was held out."""
    answer = row.held_out
    return row.is_the_owners and (answer is None or (answer.guess if row.intents else answer.served) == row.intents)


def _gain(answered: Sequence[_Answered]) -> Gain | None:
    right = np.array([(old == row.intents, new == row.intents) for row, old, new in answered], dtype=bool)
    return Gain.of(*right.T) if answered else None


def _clear_falls(gains: Mapping[str, Gain | None]) -> list[str]:
    falls = {what: gain for what, gain in gains.items() if gain and _is_worse(gain)}
    return [f"It is worse {what}: it {wins(gain)}, which chance would hardly explain." for what, gain in falls.items()]


def _is_worse(gain: Gain, least: float = _LEAST_FALL) -> bool:
    return gain.clear and gain.value < -least


def _changed(row: ModelRow, old: Sequence[str], new: Sequence[str]) -> ChangedText:
    label = "#".join(row.intents) or OUT_OF_SCOPE_LABEL
    return ChangedText(text=excerpt(row.text), label=label, old="#".join(old) or None, new="#".join(new) or None)


def _basis(traffic: int, shared: int, entities: Gain | None) -> str:
    both = f"the {counted(shared, 'row')} that both were given"
    if traffic:
        return f"Judged by held-out answers to {counted(traffic, 'labelled text')} of traffic, and to {both}."
    if shared or entities:
        return f"There is no labelled traffic, so it is judged by held-out answers to {both}. Real messages may differ."
    return "No labelled row was held out of both models, so accuracy is not compared."


def _sample(rows: Sequence[ModelRow]) -> Sequence[ModelRow]:
    return rows[:: math.ceil(len(rows) / _MOST_PREDICTED) or 1]
