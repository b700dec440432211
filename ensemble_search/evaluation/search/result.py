"""All that a finished search knows, from which its report is made."""

import time
from dataclasses import dataclass
from typing import Any, Self

from ensemble_search.data.dataset import Dataset
from ensemble_search.evaluation.search.drift import Drift, measure_drift
from ensemble_search.evaluation.search.final_test import FinalTest
from ensemble_search.evaluation.search.progress import Step, progress
from ensemble_search.evaluation.search.traffic import TrafficFigures, traffic_figures
from ensemble_search.evaluation.search.tuning import StudyFigures, study_figures
from ensemble_search.model.classifier import Classifier
from ensemble_search.model.manifest import Manifest
from ensemble_search.planning.inputs import Data
from ensemble_search.planning.plan import Plan
from ensemble_search.run.folder import Run
from ensemble_search.run.records import JobLog, SelectionSettings
from ensemble_search.run.shipping import folder_bytes, latency_ms, sample_texts
from ensemble_search.selection.entities.taggers import TaggerChoice
from ensemble_search.selection.intents.choice import ChosenPolicy
from ensemble_search.selection.intents.pool import Pool
from ensemble_search.selection.intents.votes import VoteScores
from ensemble_search.selection.select import Selection
from ensemble_search.training.refit import Refitted
from ensemble_search.training.train import Trained
from trainables.catalog import AnyRecipe


@dataclass(frozen=True)
class SearchResult:
    name: str
    credit: str | None
    settings: dict[str, Any]
    """As in run.json; `preset`, `seed` and `time_limit` are among its keys."""
    known: Dataset
    """The training rows, then the validation rows. The `rows` of the two pools below are positions in it."""
    trained_rows: dict[str, int]
    """How many rows each member of the pool learned from."""
    votes: VoteScores
    """The paper's vote on the select rows. `votes.pool` is the pool that the winner was chosen from."""
    widest: Pool
    """The members whose held-out predictions cover the most rows, for finding wrong labels."""
    selection: SelectionSettings
    choice: ChosenPolicy
    recipes: dict[str, AnyRecipe]
    """Of every member in the pool."""
    refitted: list[str]
    """The winner's members that ship as fitted on all rows, with temperatures and thresholds from their fold models."""
    manifest: Manifest
    model_bytes: int
    latency_ms: float
    """The written model's mean time for one text on its own, on this machine."""
    test: FinalTest | None
    jobs: list[JobLog]
    seconds: float
    warnings: list[str]
    """About the data."""
    notes: list[str]
    """About the search: what failed, and what the time limit left out."""
    taggers: TaggerChoice | None = None
    """None if the model finds no entities. Its `rows` are positions in `known`."""
    drift: Drift | None = None
    """None unless the search guessed labels for logs."""
    studies: tuple[StudyFigures, ...] = ()
    traffic: TrafficFigures | None = None
    progress: tuple[Step, ...] = ()

    @classmethod
    def of(
        cls,
        data: Data,
        plan: Plan,
        trained: Trained,
        selection: Selection,
        refitted: Refitted,
        classifier: Classifier,
        test: FinalTest | None,
        run: Run,
        started: float,
    ) -> Self:
        """Gather what each stage has left, and measure the written model."""
        logs, exits = data.unlabelled.logs, selection.votes.pool.exits(selection.intents.policy)
        return cls(
            name=data.splits.name,
            credit=data.splits.credit,
            settings=plan.recorded(),
            known=plan.known,
            trained_rows=refitted.trained_rows,
            votes=selection.votes,
            widest=trained.widest,
            selection=plan.selection,
            choice=selection.intents,
            recipes={member.entry.name: member.recipe for member in refitted.finished.members},
            refitted=[name for name in refitted.names if name in classifier.members],
            manifest=classifier.manifest,
            model_bytes=folder_bytes(run.model),
            latency_ms=latency_ms(classifier, sample_texts(run, refitted.finished), exits),
            test=test,
            jobs=list(refitted.jobs),
            seconds=time.monotonic() - started,
            warnings=plan.warnings,
            notes=[*plan.notes, *refitted.notes],
            taggers=selection.entities,
            drift=measure_drift(classifier, logs) if logs and trained.log_familiarity else None,
            studies=tuple(study_figures(each, plan.data) for each in trained.studies),
            traffic=traffic_figures(plan.known, selection.answers, plan.data.rows.objective),
            progress=progress(selection.votes.pool, trained.ready_at, started) if plan.preset.rule == "mean" else (),
        )

    @property
    def test_votes(self) -> VoteScores | None:
        return self.test.votes if self.test else None
