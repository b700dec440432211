"""Finding the labelled texts that are most like a given one."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from zlib import crc32

import numpy as np

from ensemble_search.data.dataset import Pick
from ensemble_search.data.labels import OUT_OF_SCOPE_LABEL
from ensemble_search.model.classifier import Classifier
from ensemble_search.run.model_rows import ModelRow
from ensemble_search.traffic.guesses import narrowest_encoder
from ensemble_search.traffic.held_out import rows_of
from trainables.arrays import Floats
from trainables.encoders.pooling import unit
from trainables.text import clean, normalise, units
from trainables.value import Frozen

_BUCKETS = 1024
_TEXTS_PER_TURN = 256


class Neighbour(Frozen):
    text: str
    intent: str
    """Several are joined by `#`."""
    similarity: float
    """The cosine of the two texts' vectors."""
    pick: Pick
    """`llm` if an LLM gave the label."""


class Nearest:
    """An index of labelled texts. Threads may share it."""

    def __init__(self, classifier: Classifier, rows: Sequence[ModelRow], known: Mapping[str, Floats] = {}) -> None:
        """`known` has any vectors that this encoder has already made."""
        self._classifier = classifier
        self._rows = list({(normalise(row.text), row.intents): row for row in rows}.values())
        self._examples: dict[str, list[int]] = {}
        for at, row in enumerate(self._rows):
            for intent in row.intents if row.is_the_owners else ():
                self._examples.setdefault(intent, []).append(at)
        texts = [row.text for row in self._rows]
        missing = [text for text in texts if text not in known]
        found = {**known, **dict(zip(missing, embed(classifier, missing), strict=True))}
        vectors = np.array([found[text] for text in texts] or embed(classifier, ["a"]))
        self._weights = np.ones(vectors.shape[1], dtype=np.float32)
        if not classifier.manifest.encoders:  # a rare n-gram says more than a common one
            self._weights *= np.log1p(len(vectors) / (1 + vectors.sum(axis=0)))
        self._vectors = unit(vectors * self._weights)[: len(texts)]

    def find(self, text: str, count: int) -> list[Neighbour]:
        """Give the `count` most similar labelled texts, the nearest first."""
        similarities = self._vectors @ self._vector(text)
        found = []
        for at in np.argsort(-similarities, kind="stable")[:count].tolist():
            row, similarity = self._rows[at], round(float(similarities[at]), 4)
            intent = "#".join(row.intents) or OUT_OF_SCOPE_LABEL
            found.append(Neighbour(text=row.text, intent=intent, similarity=similarity, pick=row.pick))
        return found

    def examples(self, text: str, intents: Sequence[str], count: int) -> dict[str, list[str]]:
        """Give each intent's `count` most similar texts, of those that the run's owner wrote or labelled."""
        vector, found = self._vector(text), {}
        for intent in intents:
            own = self._examples.get(intent, [])
            nearest = np.argsort(-(self._vectors[own] @ vector), kind="stable")[:count]
            found[intent] = [self._rows[own[at]].text for at in nearest]
        return found

    def _vector(self, text: str) -> Floats:
        return unit(np.array(embed(self._classifier, [clean(text)])) * self._weights)[0]


def index_of(run: Path, classifier: Classifier) -> Nearest:
    """Index the rows that a model of this run was given. Vectors that the run has are not made again."""
    vectors = {}
    if encoder := narrowest_encoder(classifier):
        with suppress(ModuleNotFoundError):  # the install for predicting cannot read them
            from ensemble_search.traffic.search_rows import stored_vectors

            vectors = stored_vectors(run, classifier.manifest, encoder)
    return Nearest(classifier, rows_of(run, classifier.manifest), vectors)


def embed(classifier: Classifier, texts: Sequence[str]) -> list[Floats]:
    """Give each text a vector, by the model's narrowest encoder or else by its n-grams."""
    encoder = narrowest_encoder(classifier)
    if encoder is None:
        return list(map(_hashed_ngrams, texts))
    vectors: list[Floats] = []
    for start in range(0, len(texts), _TEXTS_PER_TURN):
        with classifier._turn():
            vectors.extend(classifier.encoders.embed(encoder, texts[start : start + _TEXTS_PER_TURN]))
            classifier.encoders.forget()
    return vectors


def _hashed_ngrams(text: str) -> Floats:
    """Mark the buckets of a text's words, and of its runs of three characters."""
    spelt = f" {normalise(text)} "
    ngrams = [*units(text), *(spelt[start : start + 3] for start in range(len(spelt) - 2))]
    vector = np.zeros(_BUCKETS, dtype=np.float32)
    vector[[crc32(ngram.encode()) % _BUCKETS for ngram in ngrams]] = 1
    return vector
