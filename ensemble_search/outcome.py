"""All that a finished search knows, from which its report is made."""

from dataclasses import dataclass
from typing import Any

from ensemble_search.data.dataset import Dataset
from ensemble_search.manifest import Manifest
from ensemble_search.policy import Decision, Frozen
from ensemble_search.selection.choice import Choice, Option, Terms
from ensemble_search.selection.layers import Layers
from ensemble_search.selection.pool import Pool
from trainables.catalog import AnyRecipe
from trainables.member import Ints


class JobLog(Frozen):
    """One training, or one tuning trial."""

    name: str
    node: str
    """The host name and address of the machine that it ran on."""
    device: str
    seconds: float
    epochs: int = 0
    rows: int = 0
    """How many rows gave it gradients."""
    reused: bool = False
    """Whether an earlier search in this run had finished it."""
    failure: str | None = None


@dataclass(frozen=True)
class TestResult:
    """The one look at the test rows, taken after the model was written."""

    dataset: Dataset
    gold: Ints
    """Positions in the model's intents, or UNSEEN or OUT_OF_SCOPE."""
    decision: Decision
    """What the written model decided, for every row."""
    layers: Layers | None
    """Every member and every subset on the in-scope test rows. None if the time limit left no room for it."""

    __test__ = False


@dataclass(frozen=True)
class Outcome:
    name: str
    credit: str | None
    settings: dict[str, Any]
    """As in run.json; `preset`, `seed` and `time_limit` are among its keys."""
    known: Dataset
    """The training rows, then the validation rows. The `rows` of the two pools below are positions in it."""
    trained_rows: int
    """How many rows the shipped members could learn from, watch rows included."""
    layers: Layers
    """The paper's vote on the select rows. `layers.pool` is the pool that the winner was chosen from."""
    widest: Pool
    """The members whose held-out predictions cover the most rows, for finding wrong labels."""
    terms: Terms
    choice: Choice
    options: list[Option]
    recipes: dict[str, AnyRecipe]
    """Of every member in the pool."""
    refitted: list[str]
    """The winner's members that ship as fitted on all rows, with temperatures and thresholds from their fold models."""
    manifest: Manifest
    model_bytes: int
    latency_ms: float
    """The written model's mean time for one text on its own, on this machine."""
    test: TestResult | None
    jobs: list[JobLog]
    seconds: float
    warnings: list[str]
    """About the data."""
    notes: list[str]
    """About the search: what failed, and what the time limit left out."""
