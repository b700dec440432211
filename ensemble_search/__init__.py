"""Train many intent classifiers, find the ensemble worth shipping, and serve it."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ensemble_search.api import retrain, search
    from ensemble_search.model.classifier import Classifier
    from ensemble_search.model.prediction import Entity, Prediction

__all__ = ["Classifier", "Entity", "Prediction", "retrain", "search"]

_HOMES = {
    "Classifier": "ensemble_search.model.classifier",
    "Entity": "ensemble_search.model.prediction",
    "Prediction": "ensemble_search.model.prediction",
    "retrain": "ensemble_search.api",
    "search": "ensemble_search.api",
}


def __getattr__(name: str) -> Any:
    # Loaded on first use, so that `--help` and `check` answer at once.
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)
