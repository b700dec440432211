"""The members and taggers that a search means to train, and the jobs that each takes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

from ensemble_search.data.splits import Rows
from ensemble_search.run.jobs import Job
from trainables.catalog import AnyRecipe

_ROWS_FOR_SHARED_FOLDS = {1: 7500, 2: 1500, 3: 600}
"""From so many rows on, so few folds are shared."""
# A row has many tokens, and there are few taggers to choose among, so they need fewer select rows than members do.
_ROWS_FOR_ONE_TAGGER_FOLD = 1500
_SEEDS_PER_SEARCH = 1000


@dataclass(frozen=True)
class Candidate:
    """One seed of one architecture."""

    name: str
    architecture: str
    recipe: AnyRecipe
    folds: tuple[Job, ...]
    """One job for each of the first folds."""
    refit: Job
    """The fit on all rows. Unless the recipe `is_always_refitted`, it is run only if the candidate wins."""
    number: int
    """Which of the architecture's seeds it is, from 1."""
    tuned: bool = False
    """Whether trials chose its settings. They learn from all but the shared folds, which leaves those to select on."""

    @property
    def jobs(self) -> tuple[Job, ...]:
        """The jobs that it needs to enter the pool."""
        return (*self.folds, self.refit) if self.recipe.is_always_refitted else self.folds

    @property
    def groups(self) -> tuple[str, ...]:
        """Its recipe's group and, if it tags, a narrower one of that group's taggers."""
        group = self.recipe.group
        return (group, f"taggers of {group}") if self.recipe.tags else (group,)

    @property
    def can_race(self) -> bool:
        """Whether its first fold can show if the others are worth training. Intents show nothing of a tagger."""
        return self.recipe.is_network and not self.recipe.tags and len(self.folds) > 1


Candidates = tuple[Candidate, ...]
"""In the order in which they were planned, which never depends on the order in which jobs end."""


def with_new(planned: Candidates, new: Sequence[Candidate]) -> Candidates:
    """Append the candidates with new names. One that is planned already stays, and notes any tuning."""
    by_name = {each.name: each for each in planned}
    for each in new:
        kept = by_name.get(each.name, each)
        by_name[each.name] = replace(kept, tuned=kept.tuned or each.tuned)
    return tuple(by_name.values())


def with_replaced(planned: Candidates, replacements: Sequence[Candidate]) -> Candidates:
    """Put each replacement in the place of the candidate that has its name."""
    by_name = {each.name: each for each in replacements}
    return tuple(by_name.get(each.name, each) for each in planned)


@dataclass(frozen=True)
class Grid:
    """Turns an architecture into candidates and jobs: one for each seed and fold."""

    seed: int
    in_folds: bool
    all_folds: tuple[int, ...]
    shared_folds: tuple[int, ...]
    """The folds that every member predicts, and that tuning never sees."""
    tagger_folds: tuple[int, ...]

    @classmethod
    def of(cls, rows: Rows, seed: int, *, in_folds: bool, must_tune: bool) -> Self:
        """Share as few folds as give enough rows to select on, since each costs every network a training."""
        count = len(rows.outside_of(()))
        folds = tuple(range(rows.fold_count))
        enough = [number for number, least in _ROWS_FOR_SHARED_FOLDS.items() if count >= least]
        shared = folds[: min([*enough, 2 if must_tune else len(folds)])]
        return cls(seed, in_folds, folds, shared, shared[: 1 if count >= _ROWS_FOR_ONE_TAGGER_FOLD else 2])

    def candidates(
        self, architecture: str, recipe: AnyRecipe, seeds: int, *, only_shared_folds: bool = False
    ) -> list[Candidate]:
        """Make one candidate for each seed. A recipe that trials have found may predict only the shared folds."""
        if not recipe.classifies:
            folds = self.tagger_folds
        elif recipe.predicts_every_fold and not only_shared_folds:
            folds = self.all_folds
        else:
            folds = self.shared_folds
        if not recipe.gains_from_seeds:
            return [self._candidate(architecture, architecture, recipe, 1, folds)]
        numbers = range(1, seeds + 1)
        return [self._candidate(f"{architecture}-{number}", architecture, recipe, number, folds) for number in numbers]

    def guessing_job(self, teachers: Sequence[AnyRecipe], held_out: tuple[int, ...]) -> Job:
        """Make the job that guesses labels for the logs, for the students that hold out these folds.

        It holds them out too, so no label of a row that a student is judged on has a say in its guesses.
        """
        judge = max(reversed(teachers), key=lambda each: (each.measures_closeness, each.reads_vectors))
        return Job(
            name=f"guesses for fold {held_out[0] + 1}" if held_out else "guesses for all rows",
            recipe=judge,
            teachers=tuple(each for each in teachers if each.shared_encoder in (None, judge.shared_encoder)),
            seed=_SEEDS_PER_SEARCH * self.seed + sum(fold + 1 for fold in held_out),
            held_out=held_out,
            keeps="guesses",
        )

    def _candidate(
        self, name: str, architecture: str, recipe: AnyRecipe, number: int, folds: Sequence[int]
    ) -> Candidate:
        seed = _SEEDS_PER_SEARCH * self.seed + number
        # The first fold's member ships if there is no time for the refit.
        first_may_ship = not (recipe.is_always_refitted and self.in_folds)
        jobs = tuple(
            Job(
                name=f"{name} fold {fold + 1}" if self.in_folds else name,
                recipe=recipe,
                seed=seed,
                held_out=(fold,),
                keeps="member" if fold == 0 and first_may_ship else "logits",
            )
            for fold in folds
        )
        refit = Job(name=f"{name} on all rows", recipe=recipe, seed=seed, held_out=(), keeps="member")
        return Candidate(name, architecture, recipe, jobs, refit, number)
