"""What a replica counts, and how Prometheus reads it."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from itertools import accumulate

from prometheus_client import Metric
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily
from prometheus_client.registry import Collector

from ensemble_search.model.classifier import Answers
from ensemble_search.model.manifest import Manifest
from ensemble_search.model.policy import UNFAMILIAR

_BUCKET_SECONDS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 10.0, 30.0)
_BUCKET_SHARES = (UNFAMILIAR, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99)


@dataclass
class Histogram:
    bounds: tuple[float, ...] = _BUCKET_SHARES
    buckets: Counter[int] = field(default_factory=Counter)
    total: float = 0.0

    def add(self, value: float) -> None:
        self.buckets[bisect_left(self.bounds, value)] += 1
        self.total += value

    def cumulative(self) -> list[tuple[str, int]]:
        names = [*map(str, self.bounds), "+Inf"]
        return list(zip(names, accumulate(self.buckets[at] for at in range(len(names))), strict=True))


@dataclass
class RouteCounts:
    statuses: Counter[int] = field(default_factory=Counter)
    seconds: Histogram = field(default_factory=lambda: Histogram(_BUCKET_SECONDS))


@dataclass
class Counts:
    """Plain numbers, which are cheap to add to and can be sent to the other replicas."""

    routes: dict[str, RouteCounts] = field(default_factory=dict)
    exits: Counter[int] = field(default_factory=Counter)
    """Texts by the cascade stage that answered them, from 0. Blank texts reach no stage."""
    texts: int = 0
    rejections: int = 0
    batches: int = 0
    intents: Counter[str] = field(default_factory=Counter)
    confidence: Histogram = field(default_factory=Histogram)
    familiarity: Histogram = field(default_factory=Histogram)
    fallbacks: Counter[str] = field(default_factory=Counter)
    logged: Counter[str] = field(default_factory=Counter)
    """Messages by their outcome, like `fallbacks`."""
    model_id: str | None = None
    """None once the replica has stopped."""
    failed_swaps: int = 0
    """Of the whole server."""

    def set_model(self, manifest: Manifest) -> None:
        """Note the live model. Its intents' counts start at 0, or Prometheus would miss each one's first rise."""
        self.model_id = manifest.id
        # A new Counter, since another thread may be reading the old one.
        self.intents = Counter(dict.fromkeys(manifest.intents, 0) | self.intents)

    def add_failed_swap(self) -> None:
        self.failed_swaps += 1

    def add_request(self, route: str, status: int, seconds: float) -> None:
        counts = self.routes.get(route) or self.routes.setdefault(route, RouteCounts())
        counts.statuses[status] += 1
        counts.seconds.add(seconds)

    def add_batch(self, answers: Answers) -> None:
        self.batches += 1
        self.texts += len(answers.stages)
        for stage, prediction in zip(answers.stages, answers.predictions, strict=True):
            if stage < 0:
                continue
            self.exits[stage] += 1
            self.confidence.add(prediction["confidence"])
            if "familiarity" in prediction:
                self.familiarity.add(prediction["familiarity"])
            if prediction["intent"] is None:
                self.rejections += 1
            elif "intents" in prediction:
                self.intents.update(entry["intent"] for entry in prediction["intents"])
            else:
                self.intents[prediction["intent"]] += 1


@dataclass
class CountsCollector(Collector):
    """Counts as Prometheus's metrics, with each replica's name as a label."""

    replicas: Mapping[str, Counts]

    def collect(self) -> Iterator[Metric]:
        requests = _counter("requests", "HTTP requests.", "route", "status")
        latency = _histogram("request_seconds", "Time that a request spent in a replica.", "route")
        texts = _counter("texts", "Texts given to the model.")
        rejections = _counter("rejections", "Texts that the model rejected as out of scope.")
        exits = _counter("cascade_exits", "Texts by the cascade stage that answered them, from 1.", "stage")
        batches = _counter("batches", "Calls to the model.")
        for replica, counts in self.replicas.items():
            for route, seen in counts.routes.items():
                for status, count in seen.statuses.items():
                    requests.add_metric([replica, route, str(status)], count)
                latency.add_metric([replica, route], seen.seconds.cumulative(), seen.seconds.total)
            for stage, count in counts.exits.items():
                exits.add_metric([replica, str(stage + 1)], count)
            texts.add_metric([replica], counts.texts)
            rejections.add_metric([replica], counts.rejections)
            batches.add_metric([replica], counts.batches)
        yield from (requests, latency, texts, rejections, exits, batches)
        yield from self._answers()
        yield from self._models()

    def _answers(self) -> Iterator[Metric]:
        intents = _counter("answers", "Texts by the intent that the model gave them.", "intent")
        fallbacks = _counter("fallbacks", "Rejected and unsure texts, by what came of asking the LLM.", "outcome")
        logged = _counter("logged_messages", "Texts by whether the log has kept them.", "outcome")
        confidence = _histogram("confidence", "The model's confidence in its best guess.")
        familiarity = _histogram("familiarity", "How like the training data the texts are.")
        for replica, counts in self.replicas.items():
            for metric, counter in (intents, counts.intents), (fallbacks, counts.fallbacks), (logged, counts.logged):
                for label, count in counter.items():
                    metric.add_metric([replica, label], count)
            confidence.add_metric([replica], counts.confidence.cumulative(), counts.confidence.total)
            familiarity.add_metric([replica], counts.familiarity.cumulative(), counts.familiarity.total)
        yield from (intents, fallbacks, logged, confidence, familiarity)

    def _models(self) -> Iterator[Metric]:
        live = GaugeMetricFamily("ensemble_search_model_info", "The live model.", labels=["replica", "model_id"])
        for replica, counts in self.replicas.items():
            if counts.model_id is not None:
                live.add_metric([replica, counts.model_id], 1)
        yield live
        failed = max((counts.failed_swaps for counts in self.replicas.values()), default=0)
        yield CounterMetricFamily("ensemble_search_failed_swaps", "Models that could not be swapped in.", failed)


def _histogram(name: str, meaning: str, *labels: str) -> HistogramMetricFamily:
    return HistogramMetricFamily(f"ensemble_search_{name}", meaning, labels=["replica", *labels])


def _counter(name: str, meaning: str, *labels: str) -> CounterMetricFamily:
    return CounterMetricFamily(f"ensemble_search_{name}", meaning, labels=["replica", *labels])
