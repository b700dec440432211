"""One training: which rows it uses, the key that names it, and its result."""

import json
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

import numpy as np

from ensemble_search.data.splits import Rows, carve
from ensemble_search.run.records import JobLog
from ensemble_search.storage.files import digest
from trainables.arrays import Ints
from trainables.catalog import AnyRecipe
from trainables.entity_lists.entity_list import EntityList
from trainables.factors import FactorTable
from trainables.intent_names import intent_phrases
from trainables.objective import MetricName
from trainables.spans import Span
from trainables.tags import TagSet
from trainables.text import Language
from trainables.value import Frozen

LOGITS = "logits.arrow"
TAG_LOGITS = "tags.arrow"
GUESSES = "guesses.json"
MEMBER = "member"

_PROBE_ROWS = 128
# Stopping needs only the trend of the loss, so few rows will do. Comparing settings needs more.
_WATCH_SHARE, _MOST_WATCHED = 0.1, 300
_TUNING_SHARE, _MOST_TUNED_ON, _TUNING_SHARE_OF_FEW = 0.2, 2000, 1 / 3
_GUESSING_SHARE, _MOST_GUESSED_BY = 0.2, 500


class Guesses(Frozen):
    """Labels for some texts of the logs."""

    rows: tuple[int, ...] = ()
    """Positions in `TrainingData.logs`."""
    intents: tuple[tuple[int, ...], ...] = ()
    """For each of those texts, the positions of its intents."""


class Guessed(Frozen):
    """What a job that keeps `guesses` makes of the logs."""

    familiarity: tuple[float, ...]
    """For each text, the share of the job's watch rows that look less like its training rows, if it has any."""
    familiar: Guesses
    """Labels for the texts that look like the training rows."""
    sure: Guesses
    """Labels for those of the familiar texts that it is surest of."""


class Job(Frozen):
    name: str
    """A name for people. It is no part of the key."""
    recipe: AnyRecipe
    seed: int
    held_out: tuple[int, ...]
    """The folds that it does not learn from. It predicts them; with none, it predicts a few rows as a check."""
    keeps: Literal["member", "logits", "score", "guesses"]
    """`member` keeps the logits too. `score` marks a tuning trial, which predicts its watch rows only."""
    teachers: tuple[AnyRecipe, ...] = ()
    """The recipes whose mean makes the `guesses` that it keeps. They include `recipe`, and share its encoder."""
    guesses: Guesses | None = None
    """The guessed labels that it learns from besides the labelled rows."""
    epochs: int | None = None
    """If set, it trains for that long, and so sets no rows aside to watch."""
    metric: MetricName | None = None
    """What a tuning trial is scored by, if not by its log loss."""


@dataclass(frozen=True)
class JobRows:
    train: Ints
    watch: Ints
    predict: Ints
    outside: Ints
    """The out-of-scope rows that it learns from."""


@dataclass(frozen=True)
class EntityData:
    """What taggers learn from, besides the rows."""

    spans: Sequence[Sequence[Span]]
    """Each row's entities. None overlaps another."""
    lists: tuple[EntityList, ...]
    tags: TagSet
    unmarked: tuple[int, ...] = ()
    """The rows in which nobody has looked for entities. No tagger learns from them, or is judged on them."""

    @cached_property
    def _common_digest(self) -> str:
        lists = [each.model_dump(exclude=None if each.unmatched else {"unmatched"}) for each in self.lists]
        return digest(json.dumps([self.tags.kinds, lists]).encode())

    def fingerprint(self, rows: Ints) -> str:
        """Hash these rows' spans, with the tags and the lists."""
        return digest(json.dumps([self._common_digest, [self.spans[row] for row in rows.tolist()]]).encode())


@dataclass(frozen=True)
class TrainingData:
    """What all the jobs of a search learn from."""

    rows: Rows
    language: Language
    factors: FactorTable | None
    entities: EntityData | None = None
    logs: tuple[str, ...] = ()
    """Texts with no label, none of which is a row's."""
    leans_on_descriptions: bool = False
    """Whether so few rows are labelled that none is set aside to tell a good guess by."""
    described: tuple[int, ...] = ()
    """The intents that have a description and no row, where a row has one intent."""

    @cached_property
    def _logs_digest(self) -> str:
        return digest(json.dumps(self.logs).encode())

    @property
    def embedded_texts(self) -> list[str]:
        """The texts that a frozen head asks its encoder for."""
        return [*self.rows.read(self.rows.texts), *intent_phrases(self.rows.intents)]

    def split(self, job: Job) -> JobRows:
        """Choose the rows that a job trains on, watches and predicts."""
        rows = self.rows
        usable = rows.outside_of(job.held_out)
        if job.recipe.tags and self.entities:
            usable = usable[~np.isin(usable, self.entities.unmarked)]
        if job.keeps == "score":
            watch = rows.watch(usable, job.seed, _TUNING_SHARE, _MOST_TUNED_ON)
            if not len(watch):
                watch = carve(
                    rows.checked(usable), rows.labels, rows.groups, _TUNING_SHARE_OF_FEW, job.seed, rows.objective
                )
            predict = watch
        elif job.keeps == "guesses" and self.leans_on_descriptions and job.recipe.shared_encoder:
            watch = predict = usable[:0]
        elif job.keeps == "guesses":
            share = min(_GUESSING_SHARE, _MOST_GUESSED_BY / len(usable))
            watch = carve(rows.checked(usable), rows.labels, rows.groups, share, job.seed, rows.objective)
            predict = usable[:0]
        else:
            watches = job.recipe.needs_watch_rows and not job.epochs
            watch = rows.watch(usable, job.seed, _WATCH_SHARE, _MOST_WATCHED) if watches else usable[:0]
            held_out = np.flatnonzero(np.isin(rows.folds, job.held_out))
            predict = held_out if job.held_out else usable[:: math.ceil(len(usable) / _PROBE_ROWS)]
        outside = rows.out_of_scope(job.held_out) if job.recipe.learns_out_of_scope else usable[:0]
        return JobRows(np.setdiff1d(usable, watch), watch, predict, outside)

    def inputs(self, job: Job, sources: Mapping[str, str]) -> dict[str, Any]:
        """Describe as JSON all that the job's result depends on. `sources` has each encoder's and file's hash."""
        split, recipe = self.split(job), job.recipe
        factors = self.factors if recipe.uses_factors else None
        entities = self.entities if recipe.tags else None
        reads_logs = job.teachers or job.guesses or (recipe.reads_unlabelled and self.logs)
        read = [split.train, split.watch, split.predict, *([split.outside] if len(split.outside) else [])]
        return {
            "job": job.model_dump(mode="json", exclude={"name", "held_out"}),
            "intents": self.rows.intents,
            "language": self.language,
            "factors": factors.model_dump(mode="json", exclude={"draft"}) if factors else None,
            "sources": [sources[name] for name in (recipe.pretrained, *recipe.files) if name],
            "rows": [self.rows.fingerprint(rows) for rows in read],
            "entities": [entities.fingerprint(rows) for rows in (split.train, split.watch)] if entities else None,
            "has_roles": any(kind.role for kind in entities.tags.kinds) if entities else False,
            "kinds": len(entities.tags.kinds) if entities else 0,
            "logs": self._logs_digest if reads_logs else None,
        }


@dataclass(frozen=True)
class JobResult:
    log: JobLog
    files: Mapping[str, bytes] = field(default_factory=dict)
    cost: float = 0.0
    score: float | None = None
    """A tuning trial's log loss, or 1 less its metric."""
    log_loss: float | None = None
    """A tuning trial's log loss, which decides between equal scores."""
    lacked: Literal["GPU memory", "disk space"] | None = None
    """What the machine ran out of, if that is why the job failed."""
