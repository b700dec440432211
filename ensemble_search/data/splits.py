"""Which rows train, which are watched, and which are held out for selection."""

import hashlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np

from ensemble_search.data.dataset import Dataset, Splits, joined
from ensemble_search.data.picks import TRAFFIC, UNCHECKED, UNCHECKED_WEIGHTS, picked
from ensemble_search.errors import UserError
from trainables.arrays import Flags, Floats, Ints, Targets
from trainables.member import LabelledTexts, Shape
from trainables.objective import ONE_INTENT, UNSEEN, AnyObjective, Label, Objective, SeveralIntents, names_of
from trainables.text import normalise, units

NEVER_HELD_OUT = -1

_MIN_WATCH_ROWS = 20
_FEW_OUTSIDE = 5
"""Fewer out-of-scope texts than this are all in fold 0, which every member predicts."""


@dataclass(frozen=True)
class Rows:
    """Every row that a search may learn or choose from. Test rows are never among them."""

    intents: tuple[str, ...]
    texts: list[str]
    labels: Targets
    """Rows that have an unseen intent are never trained on."""
    groups: Ints
    """Rows with the same normalised text or template share a group, and a group is never split."""
    folds: Ints
    """The fold that predicts each row, or NEVER_HELD_OUT."""
    objective: AnyObjective = ONE_INTENT
    unchecked: Flags | None = None
    """The rows that only train, as their labels are not the owner's. None if there are none."""
    weights: Floats | None = None
    """What each row counts for in training. None if all count for 1."""
    excerpts: Mapping[str, str] = field(default_factory=dict)
    """For each long text, what members read in its place."""

    @classmethod
    def held_out(cls, known: Dataset, trained: int, oos_label: str | None, share: float, seed: int) -> Self:
        """Hold out one fold: the rows from `trained` on whose texts are new or, failing those, a share of the rest.

        Half of the out-of-scope training rows join them and, if any of those is traffic, half of the other traffic.
        """
        whole = cls.unsplit(known, trained, oos_label)
        labels, groups, folds = whole.labels, whole.groups, whole.folds
        validation = np.arange(len(labels)) >= trained
        repeated = validation & np.isin(groups, groups[~validation])
        folds[validation & ~repeated] = 0
        training, inside = whole.checked(np.flatnonzero(~validation)), whole.objective.in_scope(labels)
        if not (validation & ~repeated & whole.objective.known(labels)).any():
            folds[carve(training, labels, groups, share, seed, whole.objective)] = 0
        outside = whole._outside_groups(seed)
        outside = outside[np.isin(outside, groups[training])]
        folds[np.isin(groups, outside if len(outside) < _FEW_OUTSIDE else outside[::2])] = 0
        traffic = picked(known, TRAFFIC)
        if (traffic & ~inside).any():
            # Half of those in scope too, so that the fold has traffic's own mix. Every intent keeps a text.
            spare = carve(np.flatnonzero(~validation & (folds < 0)), labels, groups, 1, seed, whole.objective)
            wanted = int((traffic & inside).sum() // 2 - (traffic & inside & (folds == 0)).sum())
            taken = np.random.default_rng(seed).permutation(spare[traffic[spare]])[: max(0, wanted)]
            folds[np.isin(groups, groups[taken])] = 0
        return whole._split(folds, ~repeated)

    @classmethod
    def in_folds(cls, known: Dataset, oos_label: str | None, count: int, seed: int) -> Self:
        """Deal each intent's texts over `count` folds. An intent's only text stays in training."""
        whole = cls.unsplit(known, len(known), oos_label)
        labels, groups, objective = whole.labels, whole.groups, whole.objective
        inside = whole.checked(np.flatnonzero(objective.known(labels)))
        rows, intents = objective.pairs(labels)
        pairs = np.unique(np.stack([intents, groups[rows]]), axis=1)
        only = pairs[1, np.bincount(pairs[0])[pairs[0]] == 1]
        order = _stratified(inside, objective.strata(labels), groups, seed)
        order = order[~np.isin(order, only)]
        group_folds = np.full(groups.max() + 1, NEVER_HELD_OUT)
        group_folds[order] = np.arange(len(order)) % count
        # A row is dealt for its rarest intent, so all the texts of another may have met in one fold.
        for intent in np.unique(intents[np.bincount(rows)[rows] > 1]):
            own = pairs[1, pairs[0] == intent]
            if np.ptp(group_folds[own]) == 0:
                group_folds[own[0]] = NEVER_HELD_OUT
        # That may have emptied a fold, and folds are numbered without gaps.
        dealt = group_folds >= 0
        group_folds[dealt] = np.unique(group_folds[dealt], return_inverse=True)[1]
        outside = whole._outside_groups(seed)
        spread_over = 1 if len(outside) < _FEW_OUTSIDE else max(1, group_folds.max() + 1)
        group_folds[outside] = np.arange(len(outside)) % spread_over
        return whole._split(group_folds[groups], np.ones(len(labels), dtype=bool))

    @classmethod
    def unsplit(cls, known: Dataset, trained: int, oos_label: str | None) -> Self:
        """Make rows of which none is held out. The first `trained` rows say which intents there are."""
        labels: Sequence[Label] = known.row_intents or known.labels
        objective = SeveralIntents.of(labels[:trained]) if known.row_intents else ONE_INTENT
        intents = tuple(sorted({name for label in set(labels[:trained]) for name in names_of(label)} - {oos_label}))
        if len(intents) < (1 if known.entity_types or known.has_rows_without_intent else 2):
            raise UserError(
                f"Besides the out-of-scope label {oos_label!r}, the data has {len(intents)} intent. "
                "It needs at least two."
            )
        targets = objective.targets(labels, intents, oos_label)
        folds = np.full(len(labels), NEVER_HELD_OUT)
        rows = cls(intents, list(known.texts), targets, _groups(known), folds, objective)
        if not (unchecked := picked(known, UNCHECKED)).any():
            return rows
        weights = np.array([UNCHECKED_WEIGHTS.get(pick, 1) for pick in known.picks], dtype=np.float32)
        return replace(rows, unchecked=unchecked, weights=weights)

    def _outside_groups(self, seed: int) -> Ints:
        """Shuffle the groups that hold nothing but out-of-scope rows, and may be held out."""
        inside = self.objective.in_scope(self.labels)
        groups = np.setdiff1d(self.groups[self.checked(np.flatnonzero(~inside))], self.groups[inside])
        return np.random.default_rng([seed, 2]).permutation(groups)

    def _split(self, folds: Ints, usable: Flags) -> Self:
        """Assign the folds, and take the rows that are not `usable` out of training and selection."""
        if self.unchecked is not None:
            folds[self.unchecked] = NEVER_HELD_OUT
        if not (folds[self.objective.known(self.labels)] >= 0).any():
            raise UserError(
                "No row can be held out to judge the models, because no intent has two different texts. "
                "Add examples; all that are filled in from one template count as one."
            )
        # A validation row that repeats a training text neither trains nor selects.
        labels = self.labels.copy()
        labels[~usable] = UNSEEN
        folds[~usable] = NEVER_HELD_OUT
        return replace(self, labels=labels, folds=folds)

    @property
    def fold_count(self) -> int:
        return int(self.folds.max()) + 1

    def outside_of(self, folds: tuple[int, ...]) -> Ints:
        """Find the rows that may be trained on when these folds are held out."""
        return np.flatnonzero(self.objective.known(self.labels) & ~np.isin(self.folds, folds))

    def out_of_scope(self, held_out: tuple[int, ...]) -> Ints:
        """Find the out-of-scope rows that may be trained on when these folds are held out."""
        return np.flatnonzero(~self.objective.in_scope(self.labels) & ~np.isin(self.folds, held_out))

    def places(self, rows: Ints) -> Ints:
        """Find where those of the rows that are held out come among all that are, taken fold after fold."""
        order = np.argsort(self.folds, kind="stable")
        return np.flatnonzero(np.isin(order[self.folds[order] >= 0], rows))

    def checked(self, rows: Ints) -> Ints:
        """Keep the rows that may be judged by."""
        return rows if self.unchecked is None else rows[~self.unchecked[rows]]

    def watch(self, rows: Ints, seed: int, share: float, most: int) -> Ints:
        """Pick rows for early stopping, or none if they would be too few to judge by. Each seed gets others."""
        rows = self.checked(rows)
        watch = carve(rows, self.labels, self.groups, min(share, most / max(1, len(rows))), seed, self.objective)
        return watch if len(watch) >= _MIN_WATCH_ROWS else watch[:0]

    def read(self, texts: Iterable[str]) -> list[str]:
        """Put its excerpt in the place of each long text."""
        return [self.excerpts.get(text, text) for text in texts]

    def examples(self, rows: Ints) -> LabelledTexts:
        weights = None if self.weights is None else self.weights[rows]
        return LabelledTexts(self.read(self.texts[row] for row in rows.tolist()), self.labels[rows], weights=weights)

    def fingerprint(self, rows: Ints | None = None) -> str:
        """Hash the texts, labels and weights of these rows, or of all, in order."""
        return hashlib.sha256((self._row_hashes if rows is None else self._row_hashes[rows]).tobytes()).hexdigest()

    def shape(self, rows: int) -> Shape:
        """Describe a task of so many rows, with these rows' number of intents and mean length."""
        return Shape(rows, len(self.intents), self._mean_tokens)

    @cached_property
    def _row_hashes(self) -> np.ndarray:
        texts = (text + self.excerpts.get(text, "") for text in self.texts)
        lines = (f"{label} {text}" for label, text in zip(self.labels.tolist(), texts, strict=True))
        if self.weights is not None:
            pairs = zip(lines, self.weights.tolist(), strict=True)
            lines = (line if weight == 1 else f"{weight}x {line}" for line, weight in pairs)
        return np.array([hashlib.sha256(line.encode(errors="replace")).digest() for line in lines], dtype="V32")

    @cached_property
    def _mean_tokens(self) -> float:
        sample = self.read(self.texts[:: max(1, len(self.texts) // 1000)])
        return float(np.mean([len(units(text)) for text in sample]))


def known_rows(splits: Splits) -> Dataset:
    """Join the training rows and the validation rows."""
    return joined([splits.train, *([splits.validation] if splits.validation else [])])


def carve(
    rows: Ints, labels: Targets, groups: Ints, share: float, seed: int, objective: Objective = ONE_INTENT
) -> Ints:
    """Pick about `share` of the in-scope `rows`, in proportion from each intent. Every intent keeps a text."""
    rows = rows[objective.known(labels)[rows]]
    order = _stratified(rows, objective.strata(labels), groups, seed)
    shuffled = np.random.default_rng(seed).permutation(rows)
    places, intents = objective.pairs(labels[shuffled])
    kept = groups[shuffled[places[np.unique(intents, return_index=True)[1]]]]
    spare = order[~np.isin(order, kept)]
    count = min(len(spare), max(1, round(share * len(order))))
    taken = spare[((np.arange(count) + 0.5) * len(spare) / max(1, count)).astype(int)]
    return rows[np.isin(groups[rows], taken)]


def _stratified(rows: Ints, strata: Ints, groups: Ints, seed: int) -> Ints:
    """Order the rows' groups by intent, and at random within each."""
    distinct, first = np.unique(groups[rows], return_index=True)
    return distinct[np.lexsort((np.random.default_rng([seed, 1]).random(len(distinct)), strata[rows[first]]))]


def _groups(dataset: Dataset) -> Ints:
    """Number the rows so that those with the same normalised text or template get the same number."""
    ids: dict[str, int] = {}
    groups = np.array([ids.setdefault(normalise(text), len(ids)) for text in dataset.texts], dtype=np.int64)
    if not dataset.templates:
        return groups
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    # Each filled-in text is linked to the first of its template.
    first: dict[str, int] = {}
    pairs = zip(dataset.templates, groups.tolist(), strict=True)
    linked = [first.setdefault(template, group) if template else group for template, group in pairs]
    links = coo_array((np.ones(len(groups)), (groups, linked)), shape=(len(ids), len(ids)))
    return connected_components(links, directed=False)[1][groups].astype(np.int64)
