"""The public face of a model."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Self

from ensemble_search.bundle import Bundle, Prediction, find_model


class Classifier:
    """An intent classifier. Get one from `Classifier.load` or from `search`."""

    def __init__(self, bundle: Bundle) -> None:
        self._bundle = bundle

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """Open a model folder, or a run that holds one. Raises ValueError if it is missing or damaged."""
        return cls(Bundle.load(find_model(Path(path))))

    def predict(self, texts: Iterable[str]) -> list[Prediction]:
        """One dict for each text, in order, with the keys `text`, `intent`, `confidence` and `ranking`."""
        if isinstance(texts, str | bytes | Mapping) or not isinstance(texts, Iterable):
            raise TypeError(f"predict takes a list of strings, not one {type(texts).__name__}. Write predict([text]).")
        texts = list(texts)
        for position, text in enumerate(texts):
            if not isinstance(text, str):
                raise TypeError(f"predict takes a list of strings, but item {position} is {type(text).__name__}.")
        return self._bundle.answer(texts).predictions
