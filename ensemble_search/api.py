"""`search` and `retrain`, which the commands `run` and `retrain` share."""

from __future__ import annotations

import inspect
import time
from collections.abc import Callable
from functools import wraps
from typing import TYPE_CHECKING, Any, ParamSpec, TypeVar

from ensemble_search.errors import needing_packages
from ensemble_search.planning.settings import Data, Settings, StrPath, checked

if TYPE_CHECKING:
    from ensemble_search.model.classifier import Classifier
    from ensemble_search.pipeline import Searched

Fields = ParamSpec("Fields")
Result = TypeVar("Result")


def takes(kind: Callable[Fields, Settings]) -> Callable[[Callable[[Settings], Result]], Callable[Fields, Result]]:
    """Make a function of `Settings` take their fields as keywords, which `help` and type checkers then show."""

    def decorate(function: Callable[[Settings], Result]) -> Callable[Fields, Result]:
        @wraps(function)
        def call(*arguments: Fields.args, **keywords: Fields.kwargs) -> Result:
            given = inspect.signature(kind).bind(*arguments, **keywords).arguments
            settings = checked(kind, given)
            return function(settings)

        call.__signature__ = inspect.signature(kind).replace(return_annotation=inspect.Signature.empty)  # type: ignore[attr-defined]
        return call

    return decorate


@takes(Settings)
def search(settings: Settings) -> Classifier:
    """Run a search and return its winner. The keywords are the flags of `ensemble-search run`.

    `data`, `test`, `validation`, `add` and `unlabelled` take a path, or rows in memory: a pandas or Polars frame, an
    Arrow table, a Hugging Face Dataset or a list of dicts. `data` may also be a DatasetDict, and `unlabelled` a list of
    texts.

    A mistake that the caller can fix raises ValueError.
    """
    return search_with_report(settings).classifier


@needing_packages("A search")
def search_with_report(settings: Settings) -> Searched:
    started = time.monotonic()
    from ensemble_search.pipeline import run_search

    return run_search(settings, started)


def retrain(run: StrPath, *, add: Data | None = None, unlabelled: Data | None = None, **changes: Any) -> Classifier:
    """Repeat a run's last search with all the labels that it has been given, and return the winner.

    The keywords are the flags of `ensemble-search retrain`, as `search` takes them. A teacher is asked, and a cluster
    used, only if it is named again.
    """
    return retrain_with_report(run, add=add, unlabelled=unlabelled, **changes).classifier


@needing_packages("A search")
def retrain_with_report(run: StrPath, **changes: Any) -> Searched:
    started = time.monotonic()
    from ensemble_search.pipeline import repeat_search
    from ensemble_search.run.finding import local_run

    return repeat_search(local_run(run), changes, started)
