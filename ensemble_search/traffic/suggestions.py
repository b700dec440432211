"""A model's guesses, corrected at once by labels that it has not been trained on."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

import numpy as np

from ensemble_search.data.labels import OUT_OF_SCOPE_LABEL
from ensemble_search.model.classifier import Classifier
from ensemble_search.model.prediction import Prediction
from ensemble_search.traffic.nearest import embed
from trainables.arrays import Floats
from trainables.encoders.pooling import unit

_RIDGE = 0.1
_REJECTED_SHARE = 0.55
"""How much of a rejected text's belief goes to out of scope: just enough to put that first."""
_MOST_KEPT = 5000


def _beliefs(prediction: Prediction) -> dict[str, float]:
    """Give a prediction's likeliest intents with their probabilities, and out of scope among them."""
    outside = _REJECTED_SHARE if prediction["intent"] is None else 0.0
    ranked = {each["intent"]: each["confidence"] * (1 - outside) for each in prediction["ranking"]}
    return ranked | {OUT_OF_SCOPE_LABEL: outside}


class Suggestions:
    """Keeps what the model made of the texts that it was asked about. It is for one thread at a time."""

    def __init__(self, classifier: Classifier) -> None:
        self.classifier = classifier
        self._predictions: dict[str, Prediction] = {}
        self._vectors: dict[str, Floats] = {}

    def predictions(self, texts: Sequence[str]) -> list[Prediction]:
        if len(self._predictions) > _MOST_KEPT:
            self._predictions, self._vectors = {}, {}
        if new := [text for text in texts if text not in self._predictions]:
            self._vectors.update(zip(new, embed(self.classifier, new), strict=True))
            self._predictions.update(zip(new, self.classifier.predict(new), strict=True))
        return [self._predictions[text] for text in texts]

    def scores(self, texts: Sequence[str], labels: Mapping[str, Sequence[str]]) -> dict[str, float]:
        """Score intents for texts that are to share a label.

        The model's errors on the labelled texts are carried over to those like them, by kernel ridge regression.
        """
        taught = [text for text in labels if text not in texts]
        predictions = self.predictions([*taught, *texts])
        vectors = unit(np.array([self._vectors[text] for text in (*taught, *texts)]))
        # (taught, taught + texts)
        likeness = np.exp(vectors[: len(taught)] @ vectors.T - 1)
        gram = likeness[:, : len(taught)] + _RIDGE * np.eye(len(taught))
        pulls = np.linalg.solve(gram, likeness[:, len(taught) :].mean(axis=1))
        scores: defaultdict[str, float] = defaultdict(float)
        for prediction, weight in zip(predictions, [*(-pulls).tolist(), *[1 / len(texts)] * len(texts)], strict=True):
            for intent, belief in _beliefs(prediction).items():
                scores[intent] += weight * belief
        for text, pull in zip(taught, pulls.tolist(), strict=True):
            for intent in labels[text]:
                scores[intent] += pull
        return scores
