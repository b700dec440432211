"""The check before a model goes live: the latest against the live one, with no text given its own label."""

from collections import Counter, defaultdict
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
from ensemble_search.model.policy import log_odds
from ensemble_search.run.model_rows import Answer, ModelRow
from ensemble_search.traffic.held_out import held_out_answers, members_answers
from trainables.arrays import Flags, Floats
from trainables.objective import Marks
from trainables.text import normalise
from trainables.value import Frozen

_JUDGING = ("given", *TRAFFIC)
_MOST_PREDICTED = 2000
"""Of more rows than this, an even sample is run through a model."""
_LEAST_FALL = 0.01
"""On many rows, a fall can be beyond chance and yet too small to matter."""
_MOST_NEWLY_REJECTED, _MOST_REJECTED_FOR_TRAFFIC = 0.15, 0.3
_MOST_UNLEARNED, _LEAST_UNLEARNED_ROWS = 0.05, 3
_LEAST_ROWS_OF_FILE = 12
_LEAST_MARKED = 0.2
_FALL_OF_SWAPPED = 0.25
"""Two swapped intents agree among themselves too, but cost at least this share of a small bot's earlier rows."""
_LEAST_FIT, _FIT_OF_RIVALS = 0.8, 0.4
"""True labels fit better than when swapped in nearly every pair of rows, and shifted ones in half.

The bar is lowered by the second over the number of intents: with few, a hard text's rival is often the other label.
"""
_FEW_INTENTS, _SURE, _MOST_SURE_MISTAKES = 15, 0.9, 0.2
"""With more intents, a mistake's true label is among the model's next guesses, and so fits well enough."""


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


class Judge:
    """Holds both models' rows by their normalised texts, with every intent under its present name."""

    def __init__(
        self, live: Contender, latest: Contender, kept: Sequence[ModelRow], renames: Mapping[str, str]
    ) -> None:
        """Some of the labels that the run has `kept` may be new to both models."""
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

    def check(self, forgotten: Collection[str] = (), unused: Collection[str] = ()) -> Check:
        """Judge the latest model. The batches named in `forgotten` were meant to go, and those in `unused` were not."""
        traffic = [pair for pair in self._pairs if pair.row.pick in TRAFFIC]
        shared = [pair for pair in self._pairs if self._was_given_to_both(pair)]
        served = [(pair, pair.old.served, pair.new.served) for pair in traffic]
        guessed = [(pair, pair.old.guess, pair.new.guess) for pair in shared]
        on_traffic, on_shared, entities = _gain(served), _gain(guessed), self._entity_gain()
        unlearned, earlier = self._unlearned(forgotten)

        reasons = self._losses() + self._left_behind(unused)
        for what, gain in {"labelled traffic": on_traffic, "the rows that both were given": on_shared}.items():
            if gain and _is_worse(gain):
                reasons.append(f"It is worse on {what}: it {wins(gain)}, which chance would hardly explain.")
        if entities and _is_worse(entities):
            reasons.append(f"It is worse at entities: it {wins(entities)}, which chance would hardly explain.")
        if entities and entities.value < -_LEAST_FALL:
            reasons += self._mismarked_files()
        # On rows that are all in scope, any rejecting is a loss. Only traffic can show that much of it is worth while.
        with_rejection = _gain([(pair, pair.old.served, pair.new.served) for pair in shared])
        is_worth_while = on_traffic and on_traffic.clear and on_traffic.value > 0
        most = _MOST_REJECTED_FOR_TRAFFIC if traffic else _MOST_NEWLY_REJECTED
        if not reasons and not is_worth_while and with_rejection and _is_worse(with_rejection, most):
            reasons.append(f"It rejects too much: with rejection included, it {wins(with_rejection)}.")
        if len(unlearned) >= max(_LEAST_UNLEARNED_ROWS, _MOST_UNLEARNED * earlier):
            reasons.append(f"It has unlearned {len(unlearned):,} of {counted(earlier, 'earlier row')}.")
        reasons += self._shifted_files(is_intact=not on_shared or on_shared.value > -_FALL_OF_SWAPPED)

        judged = served + [each for each in guessed if each[0].row.pick not in TRAFFIC]
        return Check(
            live=self._old.id,
            latest=self._new.id,
            basis=_basis(len(traffic), len(shared), entities),
            reasons=tuple(reasons),
            traffic=on_traffic,
            shared=on_shared if len(self._known) > 1 or self._separates else None,
            entities=entities,
            broken=tuple(_changed(pair.row, old, new) for pair, old, new in judged if old == pair.row.intents != new),
            fixed=tuple(_changed(pair.row, old, new) for pair, old, new in judged if new == pair.row.intents != old),
            unlearned=tuple(unlearned),
        )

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

    def _was_given_to_both(self, pair: _Pair) -> bool:
        """Tell whether a row is in scope, and has kept its label. One that a new intent draws away is left out.

        Any new intent does that to some rows. If it takes many, they count as unlearned.
        """
        earlier, row = self._earlier.get(normalise(pair.row.text)), pair.row
        is_same = earlier is not None and earlier.intents == row.intents != ()
        return is_same and row.pick in _JUDGING and self._known.issuperset(pair.new.guess)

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
        rows = _sample([row for key, row in self._earlier.items() if key not in meant and self._is_credible(row)])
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

    def _is_credible(self, row: ModelRow) -> bool:
        answer = row.held_out and self._renamed(row.held_out)
        is_right = answer is None or (answer.guess if row.intents else answer.served) == row.intents
        return is_right and row.is_the_owners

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
            and not (is_intact and self._agree_among_themselves(rows))
            and self._look_shifted(_sample(rows))
        ]

    def _look_shifted(self, rows: Sequence[ModelRow]) -> bool:
        """Tell whether the labels fit their texts badly, unless the rows look like a list of the live model's mistakes.

        It agrees with hardly any of those, where chance would make it agree with some, and is sure of few.
        """
        probabilities = decide(self._live.classifier, [row.text for row in rows]).probabilities
        columns = [set(self._label([intent])) for intent in self._old.intents]
        labelled = np.array([[bool(names) and names <= set(row.intents) for names in columns] for row in rows])
        agrees, intents = labelled[np.arange(len(rows)), probabilities.argmax(axis=1)], len(self._known)
        is_sure = probabilities.max(axis=1) > _SURE
        if intents <= _FEW_INTENTS and agrees.mean() < 1 / (4 * intents) and is_sure.mean() < _MOST_SURE_MISTAKES:
            return False
        return _fit(probabilities, labelled) < _LEAST_FIT - _FIT_OF_RIVALS / intents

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

    def _agree_among_themselves(self, rows: Sequence[ModelRow]) -> bool:
        """Tell whether the latest model gets most of these rows right when they are held out, well beyond chance."""
        right = [self._renamed(row.held_out).guess == row.intents for row in rows if row.held_out]
        chance = sum((count / len(rows)) ** 2 for count in Counter(row.intents for row in rows).values())
        return bool(right) and sum(right) / len(right) >= (1 + chance) / 2

    def _by_text(self, rows: Iterable[ModelRow]) -> dict[str, ModelRow]:
        return {normalise(row.text): row._replace(intents=self._label(row.intents)) for row in rows}

    def _label(self, intents: Iterable[str]) -> tuple[str, ...]:
        """Give intents their present names, and drop the retired ones."""
        names = separate_intents(*intents) if self._separates else intents
        return tuple(sorted({self._renames.get(name, name) for name in names} - {OUT_OF_SCOPE_LABEL}))

    def _renamed(self, answer: Answer) -> Answer:
        """Give a guess its present names. A retired intent stays, since to answer with it is wrong."""
        return answer._replace(guess=self._label(answer.guess) or answer.guess)


def _fit(probabilities: Floats, labelled: Flags) -> float:
    """Find in what share of the pairs of rows their own labels are likelier than each other's."""
    # (texts, labels): how much more a text likes its own label than each other row's
    liking = log_odds(probabilities) @ (labelled / labelled.sum(axis=1, keepdims=True).clip(min=1)).T
    lead = liking.diagonal()[:, None] - liking
    leads = (lead + lead.T)[np.abs(lead + lead.T) > 1e-6]
    return float((leads > 0).mean()) if len(leads) else 1.0


def _gain(answers: Sequence[tuple[_Pair, tuple[str, ...], tuple[str, ...]]]) -> Gain | None:
    right = np.array([(old == pair.row.intents, new == pair.row.intents) for pair, old, new in answers], dtype=bool)
    return Gain.of(*right.T) if answers else None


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
    return rows[:: -(-len(rows) // _MOST_PREDICTED) or 1]
