"""What a search is to train, and what that costs. Costs are counted and never timed, so they repeat."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from ensemble_search.data.dataset import Dataset
from ensemble_search.data.languages import Languages
from ensemble_search.data.picks import TRAFFIC, picked
from ensemble_search.model.entities.kinds import Values
from ensemble_search.model.excerpts import PassagePooling
from ensemble_search.planning.candidates import Grid
from ensemble_search.planning.config import Config
from ensemble_search.planning.presets import PRESETS, Preset
from ensemble_search.planning.rounds import Round
from ensemble_search.planning.settings import Settings
from ensemble_search.run.jobs import Job, TrainingData
from ensemble_search.run.records import SelectionSettings
from trainables.catalog import AnyRecipe
from trainables.member import EncoderSize, Shape

EncoderSizes = Mapping[str, EncoderSize]
"""By name, for the encoders that have been fetched. Any other counts as a BERT-base."""

# A training is some ten passes over the rows, each of which is as much work as predicting them three times.
_PREDICTIONS_PER_TRAINING = 30
_MOST_TRAFFIC = 5000
"""Rejection is fitted to so many of the latest rows of traffic."""


@dataclass(frozen=True)
class Plan:
    """Of the test rows, it knows only their number."""

    settings: Settings
    config: Config
    known: Dataset
    """The training rows, then the validation rows."""
    data: TrainingData
    whole_logs: tuple[str, ...]
    """`data.logs` has only an excerpt of a long one."""
    pooling: PassagePooling
    languages: Languages
    values: Values
    rounds: list[Round]
    gains: Mapping[str, float]
    """What each architecture is expected to add, as `portfolio.gains_for` gives it."""
    test_rows: int
    warnings: list[str]
    notes: list[str]

    @property
    def preset(self) -> Preset:
        return PRESETS[str(self.settings.preset)]

    def with_notes(self, notes: list[str]) -> "Plan":
        return replace(self, notes=[*self.notes, *notes]) if notes else self

    @property
    def is_day_one(self) -> bool:
        """Whether the intents have descriptions and so few rows that none is held out."""
        return not self.data.rows.fold_count

    @property
    def recipes(self) -> list[AnyRecipe]:
        return [recipe for each in self.rounds for name in each.recipes for recipe in each.variants(name)]

    @cached_property
    def grid(self) -> Grid:
        # Where the user asks for tuning, even small data has to spare rows for it.
        has_own_space = any(space.own for each in self.rounds for space in each.spaces.values())
        must_tune = bool(self.config.trials) or has_own_space
        return Grid.of(self.data.rows, self.settings.seed, in_folds=self.preset.in_folds, must_tune=must_tune)

    @cached_property
    def selection(self) -> SelectionSettings:
        rate = self.settings.reject_rate
        has_cascade = self.preset.rule == "mean" and self.config.cascade
        rows = self.data.rows
        has_choice = len(rows.intents) > 1 or self.known.has_rows_without_intent
        by_default = self.settings.oos_label is not None or (self.preset.rejects and has_choice)
        return SelectionSettings(
            rule=self.preset.rule,
            max_disagreement=self.config.max_disagreement if has_cascade else None,
            rejects=by_default if rate is None else rate > 0,
            reject_rate=rate,
            across_languages=bool(self.languages.untaught),
            metric=self.settings.metric,
            # The logs give such intents rows, and a handful of labels cannot measure a head start.
            described=() if self.data.logs or self.data.leans_on_descriptions else self.data.described,
            traffic=tuple(rows.places(np.flatnonzero(picked(self.known, TRAFFIC))[-_MOST_TRAFFIC:]).tolist()),
        )

    def recorded(self) -> dict[str, Any]:
        """Give the `settings` of run.json and report.json."""
        config = self.config.model_dump(mode="json")
        return {**self.settings.recorded(), "config": config, "language": self.data.language}

    def seconds(self, job: Job, encoders: EncoderSizes) -> float:
        """Count the job's seconds on one core."""
        rows = len(self.data.rows.outside_of(job.held_out))
        if job.teachers:
            return sum(self._seconds(recipe, rows + len(self.data.logs) // 2, encoders) for recipe in job.teachers)
        guessed_rows = len(job.guesses.rows) if job.guesses else 0
        return self._seconds(job.recipe, rows + guessed_rows, encoders)

    def memory(self, jobs: Sequence[Job], encoders: EncoderSizes) -> int:
        """Count the bytes that a worker needs to run any one of the jobs."""
        logs = len(self.data.logs) if any(job.teachers or job.guesses for job in jobs) else 0
        rows = len(self.data.rows.texts) + logs
        recipes = (recipe for job in jobs for recipe in (job.recipe, *job.teachers))
        return max(recipe.memory(self._shape(recipe, rows, encoders)) for recipe in recipes)

    def seconds_left(
        self, is_done: Callable[[Job], bool], embedding: Callable[[str, int], float], encoders: EncoderSizes
    ) -> Iterator[float]:
        """Count the work that is left, in seconds of one core, a piece at a time.

        `embedding` gives an encoder's seconds for so many texts. Tuning and learning from logs count even if finished.
        """
        rows, logs = self.data.rows, len(self.data.logs)
        texts_by_encoder: dict[str, int] = {}
        for this in self.rounds:
            for name in this.recipes:
                recipe = max(this.variants(name), key=lambda each: self._seconds(each, len(rows.texts), encoders))
                candidates = self.grid.candidates(name, recipe, this.seeds)
                jobs = [job for each in candidates for job in (*each.folds, each.refit)]
                if name in this.spaces:
                    left = jobs + jobs[:1] * (1 + this.trials[name])
                else:
                    left = [job for job in jobs if not is_done(job)]
                if logs and recipe.learns_from_guesses:
                    left += [self.grid.guessing_job([recipe], job.held_out) for job in jobs]
                    yield len(jobs) * self._seconds(recipe, len(rows.texts) + logs, encoders)
                yield sum(self.seconds(job, encoders) for job in left)
                if self.test_rows:
                    yield len(candidates) * self._seconds(recipe, self.test_rows, encoders) / _PREDICTIONS_PER_TRAINING
                texts = self.test_rows + (len(rows.texts) + logs if left else 0)
                for encoder in filter(None, (each.shared_encoder for each in this.variants(name))):
                    texts_by_encoder[encoder] = max(texts, texts_by_encoder.get(encoder, 0))
        for encoder, texts in texts_by_encoder.items():
            yield embedding(encoder, texts)

    def _seconds(self, recipe: AnyRecipe, rows: int, encoders: EncoderSizes) -> float:
        return recipe.seconds(self._shape(recipe, rows, encoders))

    def _shape(self, recipe: AnyRecipe, rows: int, encoders: EncoderSizes) -> Shape:
        return replace(self.data.rows.shape(rows), encoder=encoders.get(recipe.pretrained or "", EncoderSize()))
