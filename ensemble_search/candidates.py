"""The members that a search means to train, and the queue that hands their jobs to Tune."""

import time
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from ensemble_search.data.splits import Rows
from ensemble_search.jobs import Job, Result
from ensemble_search.settings import Settings
from trainables.catalog import AnyRecipe

_ROWS_FOR_ONE_SHARED_FOLD = 7500
_ROWS_FOR_TWO_SHARED_FOLDS = 1500


@dataclass(frozen=True)
class Candidate:
    name: str
    architecture: str
    recipe: AnyRecipe
    folds: tuple[Job, ...]
    """One job for each of the first folds."""
    refit: Job | None
    """The fit on all rows. A cheap member always has it; a costly one gets it if it wins and time allows."""

    @property
    def jobs(self) -> tuple[Job, ...]:
        """Those that it needs to enter the pool."""
        return (*self.folds, self.refit) if self.refit and self.recipe.cheap else self.folds


def shared_folds(rows: Rows, settings: Settings) -> tuple[int, ...]:
    """The folds that every member predicts, and that tuning never sees."""
    count = len(rows.outside_of(()))
    if count >= _ROWS_FOR_ONE_SHARED_FOLD:
        return (0,)
    wants_tuning = count >= _ROWS_FOR_TWO_SHARED_FOLDS or settings.config.trials
    return tuple(range(min(2, rows.fold_count) if wants_tuning else rows.fold_count))


def candidates_of(
    architecture: str, recipe: AnyRecipe, seeds: int, tuned: bool, rows: Rows, settings: Settings
) -> list[Candidate]:
    """One for each seed; a cheap family has nothing to gain from a second."""
    # Tuning learned from every fold but the shared ones, so a tuned member is judged on those alone.
    folds = range(rows.fold_count) if recipe.cheap and not tuned else shared_folds(rows, settings)
    candidates = []
    for number in range(1, 2 if recipe.cheap else seeds + 1):
        name, seed = architecture if recipe.cheap else f"{architecture}-{number}", 1000 * settings.seed + number
        refit = Job(name=f"{name} on all rows", recipe=recipe, seed=seed, held_out=(), keeps="member")
        jobs = tuple(
            Job(
                name=f"{name} fold {fold + 1}" if settings.in_folds else name,
                recipe=recipe,
                seed=seed,
                held_out=(fold,),
                keeps="member" if fold == 0 and not (recipe.cheap and settings.in_folds) else "logits",
            )
            for fold in folds
        )
        candidates.append(Candidate(name, architecture, recipe, jobs, refit if settings.in_folds else None))
    return candidates


class GridFeed:
    """Starts batches of jobs in order. A batch is of use only when whole, so it is admitted or skipped as one."""

    def __init__(
        self,
        batches: Sequence[Sequence[Job]],
        admits: Callable[[Sequence[Job]], bool],
        done: Callable[[Job, Result], None],
        deadline: Callable[[], float],
    ) -> None:
        self._batches, self._admits, self._done, self._deadline = deque(batches), admits, done, deadline
        self._admitted: deque[Job] = deque()

    def next(self) -> Job | None:
        while not self._admitted and self._batches:
            if self._admits(batch := self._batches.popleft()):
                self._admitted.extend(batch)
        return self._admitted.popleft() if self._admitted else None

    def goes_on(self, job: Job, epoch: int, loss: float) -> bool:
        return True

    def finished(self, job: Job, result: Result) -> None:
        self._done(job, result)

    def expired(self) -> bool:
        return time.monotonic() > self._deadline()
