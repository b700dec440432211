"""A run that stays open while people and commands change it. What is slow to read is kept until it is outdated."""

from collections.abc import Callable
from pathlib import Path
from threading import Lock
from typing import Any, TypeVar

from ensemble_search.model.classifier import Classifier, load_model
from ensemble_search.model.manifest import MANIFEST
from ensemble_search.run import labels, releases
from ensemble_search.storage.files import readable
from ensemble_search.traffic import promotion
from ensemble_search.traffic.check import Check
from ensemble_search.traffic.examples import Examples
from ensemble_search.traffic.explanation import Explanation, explain
from ensemble_search.traffic.nearest import index_of

Value = TypeVar("Value")


class Workspace:
    """A run's examples, models and check. Threads may share it."""

    def __init__(self, run: Path) -> None:
        self.run = run
        self._kept: dict[str, tuple[object, Any]] = {}
        self._locks: dict[str, Lock] = {}

    @property
    def has_model(self) -> bool:
        return (readable(self.run / "model") / MANIFEST).is_file()

    def examples(self) -> Examples:
        version = labels.revision(self.run), _written(self.run / "report.json")
        return self._keep("examples", version, lambda: Examples.of(self.run))

    def latest(self) -> Classifier:
        folder = readable(self.run / "model")
        return self._keep("latest", _written(folder / MANIFEST), lambda: load_model(folder))

    def live(self) -> Classifier | None:
        release = releases.read_history(self.run).live
        if release is None:
            return None
        if release.id == self.latest().manifest.id:
            return self.latest()
        return self._keep("live", release.id, lambda: load_model(releases.release_folder(self.run, release.id)))

    def explain(self, classifier: Classifier, text: str) -> Explanation:
        name = "latest index" if classifier is self.latest() else "live index"
        index = self._keep(name, classifier.manifest.id, lambda: index_of(self.run, classifier))
        return explain(classifier, index, text)

    def check(self) -> Check:
        live = releases.read_history(self.run).live
        version = live and live.id, _written(self.run / "model" / MANIFEST), labels.revision(self.run)
        return self._keep("check", version, lambda: promotion.check(self.run))

    def _keep(self, name: str, version: object, make: Callable[[], Value]) -> Value:
        """Give the value that is kept under this name, and first `make` it if its version has changed."""
        with self._locks.setdefault(name, Lock()):
            if name not in self._kept or self._kept[name][0] != version:
                self._kept[name] = version, make()
            kept: Value = self._kept[name][1]
            return kept


def _written(path: Path) -> int | None:
    return path.stat().st_mtime_ns if path.is_file() else None
