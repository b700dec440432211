"""Labelled rows beside a model's decisions for them. Every figure about a model is counted from these."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import chain, islice
from typing import Any, Self

import numpy as np

from ensemble_search.data.dataset import Dataset
from ensemble_search.data.labels import OUT_OF_SCOPE_LABEL, respell, separate_intents
from ensemble_search.evaluation.wording import excerpt
from ensemble_search.model.manifest import Manifest
from ensemble_search.model.policy import Decision, Policy
from ensemble_search.selection.intents.pool import Pool
from trainables.arrays import Flags, Floats, Ints, Targets
from trainables.objective import Label, Marks, MetricName, Objective, SeveralIntents
from trainables.value import Frozen


def is_multi_label(objective: Objective) -> bool:
    return isinstance(objective, SeveralIntents)


def with_separate_intents(dataset: Dataset, *manifests: Manifest) -> Dataset:
    """Split each row's label into its intents, if any of these models answers with several."""
    if dataset.row_intents is None and any(is_multi_label(each.policy.objective) for each in manifests):
        separate = {label: separate_intents(label) for label in set(dataset.labels)}
        return replace(dataset, row_intents=[separate[label] for label in dataset.labels])
    return dataset


def oos_label_of(manifest: Manifest) -> str:
    """Return the label of out-of-scope rows. A model that has none gets the one that files mark them with."""
    return manifest.oos_label or OUT_OF_SCOPE_LABEL


def labels_of(dataset: Dataset, manifest: Manifest) -> Sequence[Label]:
    """Return the rows' labels as the model spells them."""
    spelt = dict(zip(dataset.intents, respell(dataset.intents, manifest.intents, manifest.oos_label), strict=True))
    if dataset.oos_label:
        spelt[dataset.oos_label] = oos_label_of(manifest)
    if dataset.row_intents is None:
        return [spelt[label] for label in dataset.labels]
    return [tuple(spelt[name] for name in names) for names in dataset.row_intents]


@dataclass(frozen=True)
class ScoredRows:
    """What a model answered for each labelled row, and whether that was right."""

    objective: Objective
    intents: tuple[str, ...]
    """Those that the model can answer with."""
    wanted: np.ndarray
    """Each row's labelled intents, as a sorted tuple."""
    given: np.ndarray
    """Each row's best guess, rejected or not, as a sorted tuple."""
    confidence: Floats
    """The probability that the whole guess is right."""
    rejected: Flags
    stages: Ints
    in_scope: Flags
    known: Flags
    """Whether the model was trained on all of the row's intents."""
    right: Flags
    """Whether the best guess is right in every intent."""
    won: Ints
    possible: Ints
    """The points that each row won and could have won, towards accuracy or micro-F1."""
    losses: np.ndarray
    """Each row's log loss, under the model's own objective."""

    @classmethod
    def of(cls, manifest: Manifest, labels: Sequence[Label], decisions: Iterable[Decision]) -> Self:
        """Score decisions, which come a block of rows at a time, against the labels.

        If the labels are tuples, then a model of one intent a row that guesses `a#b` has guessed `a` and `b`.
        """
        own, outside = manifest.policy.objective, oos_label_of(manifest)
        objective, intents, split_guesses = own, manifest.intents, None
        if labels and not isinstance(labels[0], str) and not is_multi_label(own):
            separate = list(map(separate_intents, intents))
            objective, intents = SeveralIntents(), tuple(sorted(set(chain(*separate))))
            split_guesses = objective.targets(separate, intents)
        names = {label: _wanted(label, outside) for label in set(labels)}
        blocks, remaining = [], iter(labels)
        for decision in decisions:
            own_labels = list(islice(remaining, len(decision.guesses)))
            gold = objective.targets(own_labels, intents, outside)
            if split_guesses is None:
                guesses, losses = decision.guesses, own.losses(decision.probabilities, gold)
            else:
                guesses, losses = split_guesses[decision.guesses], np.full(len(gold), np.nan)
            won, possible = objective.tallies(guesses, gold)
            block = cls(
                objective=objective,
                intents=intents,
                wanted=_object_array(names[label] for label in own_labels),
                given=_named(objective, guesses, intents),
                confidence=own.certainty(decision.guesses, decision.probabilities),
                rejected=decision.rejected,
                stages=decision.stages,
                in_scope=objective.in_scope(gold),
                known=objective.known(gold),
                right=objective.correct(guesses, gold),
                won=won,
                possible=possible,
                losses=losses,
            )
            blocks.append(block)
        columns = [block._columns for block in blocks]
        joined: dict[str, Any] = {name: np.concatenate([each[name] for each in columns]) for name in columns[0]}
        return replace(blocks[0], **joined)

    @classmethod
    def from_pool(cls, manifest: Manifest, policy: Policy, pool: Pool, dataset: Dataset) -> Self:
        """Score a policy on stored logits: the pool's rows of `dataset`, then those that are out of scope."""
        every = labels_of(dataset, manifest)
        outside = [oos_label_of(manifest)] * len(pool.outside[policy.members[0]])
        labels = [*(every[row] for row in pool.rows.tolist()), *outside]
        return cls.of(manifest, labels, chain(pool.decisions(policy), pool.decisions(policy, outside=True)))

    @property
    def multi_label(self) -> bool:
        return is_multi_label(self.objective)

    @property
    def labels(self) -> np.ndarray:
        return _object_array(map("#".join, self.wanted))

    @property
    def guesses(self) -> np.ndarray:
        return _object_array(map("#".join, self.given))

    @property
    def silent(self) -> Flags:
        """The rows that get no intent: they are rejected, or none is likely enough."""
        return self.rejected | ~self.given.astype(bool)

    @property
    def served(self) -> Flags:
        """The rows that are answered rightly, or get no intent and should get none."""
        return np.where(self.silent, ~self.in_scope | ~self.wanted.astype(bool), self.right)

    def marks(self, metric: MetricName | None = None) -> Marks:
        """Mark the rows by a metric, or else by accuracy or micro-F1, whichever is the objective's own."""
        if metric is None:
            return Marks.by_row(self.won, self.possible)
        if metric == "macro-f1":
            # Columns go by the intents' names, which tells unseen labels apart.
            columns = {name: column for column, name in enumerate(sorted({*chain(*self.wanted, *self.given)}))}
            return Marks.by_intent(len(self.right), _pairs(self.wanted, columns), _pairs(self.given, columns))
        ones = np.ones(len(self.right), dtype=np.int64)
        return Marks.by_row(-self.losses if metric == "log-loss" else self.right * ones, ones)

    def only(self, rows: Flags) -> Self:
        return replace(self, **{name: column[rows] for name, column in self._columns.items()})

    def inside(self) -> Self:
        """Keep the rows that are in scope."""
        return self.only(self.in_scope)

    @property
    def _columns(self) -> dict[str, Any]:
        return {name: each for name, each in vars(self).items() if isinstance(each, np.ndarray)}


def _wanted(label: Label, outside: str) -> tuple[str, ...]:
    """Sort a label's intents, dropping the out-of-scope label unless it is the only one."""
    names = {label} if isinstance(label, str) else set(label)
    return tuple(sorted(names - {outside} or names))


def _named(objective: Objective, guesses: Targets, intents: Sequence[str]) -> np.ndarray:
    """Turn each row's guess into a sorted tuple of names."""
    names: list[list[str]] = [[] for _ in guesses]
    for row, column in np.transpose(objective.pairs(guesses)).tolist():
        names[row].append(intents[column])
    return _object_array(tuple(sorted(each)) for each in names)


def _pairs(names: np.ndarray, columns: dict[str, int]) -> tuple[Ints, Ints]:
    """Return the row and the column of each intent that the rows name."""
    rows = np.repeat(np.arange(len(names)), [len(each) for each in names])
    return rows, np.array([columns[name] for name in chain(*names)], dtype=np.int64)


def _object_array(values: Iterable[object]) -> np.ndarray:
    return np.fromiter(values, dtype=object)


class QuotedRow(Frozen):
    """A row that is listed for the user to look up."""

    file: str
    line: int
    text: str
    label: str

    @classmethod
    def at(cls, dataset: Dataset, row: int, **fields: Any) -> Self:
        text = excerpt(dataset.texts[row])
        return cls(file=dataset.files[row], line=dataset.lines[row], text=text, label=dataset.labels[row], **fields)
