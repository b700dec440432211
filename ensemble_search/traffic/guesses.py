"""What a model makes of a log's texts: its guesses, its doubt, and vectors in which similar texts are close."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ensemble_search.model.classifier import Classifier, decide, excerpt_texts
from ensemble_search.model.policy import Decision
from trainables.arrays import Flags, Floats
from trainables.encoders.pooling import unit
from trainables.objective import Objective

_TEXTS_PER_PASS = 1024
_NGRAMS = 30_000
_WIDTH = 256


@dataclass(frozen=True)
class LogGuesses:
    suggested: list[str]
    """The best guess, rejected or not. Several intents are joined by `#`."""
    confidence: Floats
    """The probability that the whole guess is right."""
    familiarity: Floats
    """NaN if the model does not tell."""
    margin: Floats
    """From 0 to 1: how far the guess is ahead of the next."""
    rejected: Flags
    vectors: Floats
    """(texts, width), of length 1."""


def guess(classifier: Classifier, texts: Sequence[str]) -> LogGuesses:
    """Run the model on the texts, and embed them with its narrowest encoder, or else by their n-grams."""
    manifest, objective = classifier.manifest, classifier.manifest.policy.objective
    encoder = narrowest_encoder(classifier)
    suggested, columns, vectors = [], [], []
    for start in range(0, len(texts), _TEXTS_PER_PASS):
        some = excerpt_texts(classifier, texts[start : start + _TEXTS_PER_PASS])
        if encoder:  # first, so that the members find these vectors made
            vectors.append(classifier.encoders.embed(encoder, some))
        decision = decide(classifier, some)
        for row in objective.indicators(decision.guesses, len(manifest.intents)):
            suggested.append("#".join(objective.ordered([manifest.intents[at] for at in np.flatnonzero(row)])))
        certainty = objective.certainty(decision.guesses, decision.probabilities)
        columns.append((certainty, decision.familiarity, _lead_over_runner_up(objective, decision), decision.rejected))
    confidence, familiarity, margin, rejected = map(np.concatenate, zip(*columns, strict=True))
    joined = np.concatenate(vectors) if encoder else _ngram_vectors(texts)
    # What all the texts of one bot have in common tells none from another.
    return LogGuesses(suggested, confidence, familiarity, margin, rejected, unit(joined - joined.mean(axis=0)))


def narrowest_encoder(classifier: Classifier) -> str | None:
    return min(classifier.manifest.encoders, key=classifier.encoders.width, default=None)


def _lead_over_runner_up(objective: Objective, decision: Decision) -> Floats:
    probabilities = decision.probabilities
    if not objective.competing:  # each intent's rival is its own absence
        return np.abs(2 * probabilities - 1).min(axis=1)
    ranked = np.sort(np.pad(probabilities, ((0, 0), (1, 0))), axis=1)
    return ranked[:, -1] - ranked[:, -2]


def _ngram_vectors(texts: Sequence[str]) -> Floats:
    """Project the texts' TF-IDF rows on their main directions, as a randomised SVD finds them.

    The hashed n-grams of `nearest` need no SciPy, but give smaller groups, above all in Chinese.
    """
    from trainables.tfidf.ngrams import Ngrams

    _, rows = Ngrams.fit(texts, words=2, characters=4, limit=_NGRAMS)
    basis = np.random.default_rng(0).standard_normal((rows.shape[1], _WIDTH), dtype=np.float32)
    for _ in range(2):
        basis = np.linalg.qr(rows.T @ (rows @ basis)).Q
    return unit(rows @ basis)
