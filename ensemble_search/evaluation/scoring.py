"""Putting labelled rows through a model, once, for its intents and its entities."""

from collections.abc import Collection, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ensemble_search.data.dataset import Dataset
from ensemble_search.data.messages import counted
from ensemble_search.evaluation.entities.rows import TaggedRows, unscored_types
from ensemble_search.evaluation.rows import ScoredRows, labels_of, with_separate_intents
from ensemble_search.model.classifier import Classifier, decide, decide_and_tag
from ensemble_search.model.policy import Decision
from ensemble_search.model.prediction import Entity
from ensemble_search.selection.intents.pool import blocks


class ScoredAnswers(NamedTuple):
    scored: ScoredRows
    found: list[list[Entity]]
    """Each row's entities. Empty if the rows mark none, as the taggers are then spared."""
    unscored: Collection[str] = ()
    """The entity types that the rows cannot judge."""

    def tagged(self, dataset: Dataset) -> TaggedRows | None:
        return TaggedRows.of(dataset, enumerate(self.found), self.scored.in_scope, self.unscored)


def predict(classifier: Classifier, dataset: Dataset) -> ScoredAnswers:
    """Run the model on the rows, and score its intents against their labels."""
    manifest = classifier.manifest
    found: list[list[Entity]] = []

    def decisions() -> Iterator[Decision]:
        for block in blocks(len(dataset), len(manifest.intents)):
            if not dataset.entities:
                yield decide(classifier, dataset.texts[block])
                continue
            decision, entities = decide_and_tag(classifier, dataset.texts[block])
            found.extend(entities)
            yield decision

    scored = ScoredRows.of(manifest, labels_of(with_separate_intents(dataset, manifest), manifest), decisions())
    if dataset.oos_label in manifest.intents:  # a model that learned that label as an intent rejects by giving it
        gives_it = np.array([given == (dataset.oos_label,) for given in scored.given], dtype=bool)
        scored = replace(scored, rejected=scored.rejected | gives_it)
    return ScoredAnswers(scored, found, unscored_types(dataset, manifest))


def trained_on(classifier: Classifier, dataset: Dataset, name: str) -> list[str]:
    """Warn if the model was trained on some of these texts, which then flatter it."""
    rows = np.flatnonzero(classifier.manifest.has_learned(dataset.texts))
    if not len(rows):
        return []
    return [
        f"{name} was trained or chosen on the texts of {len(rows):,} of {counted(len(dataset), 'row')}, such as "
        f"{dataset.place(rows[0])}, as labelled rows or --unlabelled logs, so it may look better than it will on new "
        "texts. Score it on other rows."
    ]
