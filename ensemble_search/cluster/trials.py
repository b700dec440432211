"""Running jobs as Ray Tune trials, on reused actors."""

import io
import logging
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, redirect_stdout
from dataclasses import dataclass, field
from typing import Any, Protocol

import ray
from ray import cloudpickle, tune
from ray.tune.schedulers import FIFOScheduler
from ray.tune.search import Searcher

from ensemble_search.cluster.capacity import Capacity
from ensemble_search.cluster.connection import environment
from ensemble_search.cluster.supplies import Supplies, node_name
from ensemble_search.errors import UserError
from ensemble_search.jobs import Job, Material, Result, carry_out
from ensemble_search.outcome import JobLog
from ensemble_search.progress import say
from trainables.member import Floats

_RESTARTS = 5
_TUNE_SETTINGS = {
    # The run has its own record of finished jobs, so Tune's logs, snapshots and Ctrl-C handler are only in the way.
    "TUNE_DISABLE_AUTO_CALLBACK_LOGGERS": "1",
    "TUNE_GLOBAL_CHECKPOINT_S": "1000000",
    "TUNE_DISABLE_SIGINT_HANDLER": "1",
    "TUNE_DISABLE_STRICT_METRIC_CHECKING": "1",
    # The dispatcher limits how many trials wait. Those that do are what the autoscaler sees.
    "TUNE_MAX_PENDING_TRIALS_PG": "100000",
    "TUNE_FORCE_TRIAL_CLEANUP_S": "5",
}


class Feed(Protocol):
    """Decides, as places come free, what runs next."""

    def next(self) -> Job | None:
        """None if there is nothing to start now. Once nothing is running either, the feed is done."""

    def goes_on(self, job: Job, epoch: int, loss: float) -> bool:
        """Asked after each epoch of a tuning trial."""

    def finished(self, job: Job, result: Result | None) -> None:
        """None for a trial that `goes_on` stopped."""

    def expired(self) -> bool:
        """Whether to drop all that is running."""


@dataclass(frozen=True)
class Workers:
    """The cluster, and what its workers need."""

    capacity: Capacity
    supplies: Supplies
    material: Material
    vectors: dict[str, Any] = field(default_factory=dict)
    """For each encoder, an object ref to the vectors of all the material's texts."""

    def share_vectors(self, encoder: str, vectors: Floats) -> None:
        self.vectors[encoder] = ray.put(vectors)

    def run(self, feed: Feed, memory: float) -> None:
        """Run the feed's jobs. All ask for the same `memory`, since only then can they share actors."""
        dispatcher = _Dispatcher(feed, self, memory)
        trainable = tune.with_parameters(_train, material=self.material, supplies=self.supplies, vectors=self.vectors)
        with tempfile.TemporaryDirectory() as storage, environment(_TUNE_SETTINGS), _quiet():
            tune.Tuner(
                tune.with_resources(trainable, lambda config: tune.PlacementGroupFactory([config["resources"]])),
                tune_config=tune.TuneConfig(
                    search_alg=_Searcher(dispatcher),
                    scheduler=_Scheduler(dispatcher),
                    num_samples=-1,
                    reuse_actors=True,
                    trial_dirname_creator=lambda trial: trial.trial_id,
                ),
                run_config=tune.RunConfig(
                    storage_path=storage,
                    stop=_Stopper(dispatcher),
                    failure_config=tune.FailureConfig(max_failures=_RESTARTS),
                    verbose=0,
                ),
            ).fit()
        if dispatcher.error:
            raise dispatcher.error


def _train(config: dict[str, Any], material: Material, supplies: Supplies, vectors: Mapping[str, Any]) -> None:
    """One trial, on a worker."""
    job = Job.model_validate_json(config["job"])
    encoders = supplies.encoders(job.recipe.pretrained)
    if job.recipe.reads_vectors and (name := job.recipe.shared_encoder):
        encoders.remember(name, material.rows.texts, ray.get(vectors[name]))

    def on_epoch(epoch: int, loss: float) -> None:
        if job.keeps == "score":
            tune.report({"epoch": epoch, "loss": loss})

    result = carry_out(job, material, encoders, node_name(), on_epoch)
    # Tune's checkpoints need shared storage, and bytes among its metrics are copied many times over.
    ray.get(supplies.depot.put.remote(tune.get_context().get_trial_id(), cloudpickle.dumps(result)))
    tune.report({"epoch": 0})


class _Dispatcher:
    """Turns a feed's jobs into trials, and trials' ends into results."""

    def __init__(self, feed: Feed, workers: Workers, memory: float) -> None:
        self.feed, self._workers, self._memory = feed, workers, memory
        self.error: BaseException | None = None
        self._running: dict[str, tuple[Job, dict[str, float]]] = {}
        self._again: list[tuple[Job, dict[str, float]]] = []
        self._stopped: set[str] = set()

    def start(self, trial: str) -> dict[str, Any] | str | None:
        if not self._again and self._has_room() and (job := self.feed.next()):
            self._again.append((job, self._workers.capacity.request(not job.recipe.cheap, self._memory)))
        if not self._again:
            return None if self._running else Searcher.FINISHED
        job, resources = self._running[trial] = self._again.pop(0)
        return {"job": job.model_dump_json(), "resources": resources}

    def goes_on(self, trial: str, metrics: dict[str, Any]) -> bool:
        if metrics.get("epoch") and not self.feed.goes_on(self._running[trial][0], metrics["epoch"], metrics["loss"]):
            self._stopped.add(trial)
        return trial not in self._stopped

    def end(self, trial: str) -> None:
        job, resources = self._running.pop(trial)
        if trial in self._stopped:
            self.feed.finished(job, None)
            return
        handed_in = ray.get(self._workers.supplies.depot.take.remote(trial))
        result: Result = cloudpickle.loads(handed_in) if handed_in else _lost(job)
        if result.lacked == "disk space":
            raise UserError(f"The disk of {result.log.node} is full. Free some space, and run the same command again.")
        if result.lacked == "GPU memory" and 0 < resources.get("GPU", 0) < 1:
            share = 0.5 if resources["GPU"] < 0.5 else 1.0
            say(f"{job.name} ran out of GPU memory, and runs again with {share:.0%} of a GPU.")
            self._again.append((job, {**resources, "GPU": share}))
        else:
            self.feed.finished(job, result)

    def _has_room(self) -> bool:
        # Tune hands an actor on only if a trial is already waiting for it.
        capacity = self._workers.capacity
        return len(self._running) <= capacity.slots(capacity.request(False, self._memory))


def _lost(job: Job) -> Result:
    failure = f"its worker died {_RESTARTS + 1} times, perhaps for lack of memory"
    return Result(JobLog(name=job.name, node="unknown", device="unknown", seconds=0, failure=failure))


class _Adapter:
    """Tune pickles its plug-ins for `Tuner.restore`, which is never used, so the dispatcher is left out."""

    dispatcher: _Dispatcher

    def __init__(self, dispatcher: _Dispatcher) -> None:
        super().__init__()
        self.dispatcher = dispatcher

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in self.__dict__.items() if name != "dispatcher"}


class _Searcher(_Adapter, Searcher):
    def suggest(self, trial_id: str) -> dict[str, Any] | str | None:
        return self.dispatcher.start(trial_id)

    def on_trial_complete(self, trial_id: str, result: dict[str, Any] | None = None, error: bool = False) -> None:
        try:
            self.dispatcher.end(trial_id)
        except Exception as raised:  # Tune would take it for the trial's fault
            self.dispatcher.error = self.dispatcher.error or raised

    def save(self, checkpoint_path: str) -> None:
        raise NotImplementedError


class _Scheduler(_Adapter, FIFOScheduler):
    def on_trial_result(self, tune_controller: Any, trial: Any, result: dict[str, Any]) -> str:
        return self.CONTINUE if self.dispatcher.goes_on(trial.trial_id, result) else self.STOP


class _Stopper(_Adapter, tune.Stopper):
    def __call__(self, trial_id: str, result: dict[str, Any]) -> bool:
        return False

    def stop_all(self) -> bool:
        return self.dispatcher.error is not None or self.dispatcher.feed.expired()


@contextmanager
def _quiet() -> Iterator[None]:
    """Tune prints a banner and logs each restart, whatever its `verbose`."""
    disabled = logging.root.manager.disable
    logging.disable(logging.ERROR)
    try:
        with redirect_stdout(io.StringIO()):
            yield
    finally:
        logging.disable(disabled)
