"""What the JSON files of a run hold."""

from typing import Annotated, Any, Literal

from pydantic import Field

from ensemble_search.model.entities.tagging import Tagging
from ensemble_search.model.manifest import InnerPath, ModelInfo
from ensemble_search.storage.versions import FORMAT
from trainables.catalog import AnyRecipe
from trainables.objective import ONE_INTENT, AnyObjective, MetricName
from trainables.value import Frozen

Key = Annotated[str, Field(pattern=r"^[0-9a-f]+$")]
TrialState = Literal["complete", "pruned", "fail"]
"""How a trial ended, in Optuna's words."""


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


class Completion(Frozen):
    """The marker that is written last into the folder of a job, a chunk of vectors or an encoder."""

    format: int = FORMAT
    key: Key
    files: dict[InnerPath, str]
    name: str | None = None
    log: JobLog | None = None
    cost: float = 0.0


class TrialRecord(Frozen):
    """A finished tuning trial. The one without `params` ran the untuned recipe."""

    format: int = FORMAT
    recipe: AnyRecipe
    params: dict[str, Any]
    losses: tuple[float, ...]
    """The watch loss after each epoch."""
    score: float | None
    """Its log loss, or 1 less its metric. None if it failed or was stopped early."""
    log: JobLog
    log_loss: float | None = None
    number: int
    """Its place in the order in which the study's trials began."""

    @property
    def state(self) -> TrialState:
        return "complete" if self.score is not None else "fail" if self.log.failure else "pruned"


class JobRef(Frozen):
    key: Key
    fingerprint: str
    """A hash of the rows that the job predicted."""


class MemberInfo(Frozen):
    """What selection knows of a member, besides its logits."""

    name: str
    architecture: str
    """The catalog name, which the seeds of one architecture share."""
    cost: float
    encoder: str | None = None
    encoder_cost: float = 0.0
    closeness: bool = False
    cheap: bool = False


class SelectionSettings(Frozen):
    """What a policy is chosen for."""

    rule: Literal["vote", "mean"]
    max_disagreement: float | None = None
    """The cascade's bound, as a share of the select rows. None builds no cascade."""
    rejects: bool = False
    reject_rate: float | None = None
    across_languages: bool = False
    """Whether the model also serves a language that the rows do not show."""
    metric: MetricName | None = None
    traffic: tuple[int, ...] = ()
    """The rows that stand for real traffic, by their places among the held-out rows, taken fold after fold."""
    described: tuple[int, ...] = ()
    """The intents that have nothing but a description, and so get a head start."""


class PoolMember(Frozen):
    entry: MemberInfo
    recipe: AnyRecipe
    folds: tuple[JobRef, ...]
    """The jobs whose logits, one after another, cover the select rows."""
    shipped: JobRef
    """The job whose member goes into a model."""


class TaggingOption(Frozen):
    tagging: Tagging
    f1: float
    """Its F1 on the select rows, by exact span and type."""


class FinishedSearch(Frozen):
    """All that is needed to choose again, and to write another model, without training."""

    subject: ModelInfo
    terms: SelectionSettings
    members: tuple[PoolMember, ...]
    encoders: dict[str, Key]
    objective: AnyObjective = ONE_INTENT
    taggers: tuple[PoolMember, ...] = ()
    """A joint model is among the `members` too."""
    taggings: tuple[TaggingOption, ...] = ()
    """The ways to find entities, the winner first."""


class RunRecord(Frozen):
    format: int = FORMAT
    settings: dict[str, Any]
    fingerprint: str
    libraries: dict[str, str]
    finished: FinishedSearch | None = None
    outdated: tuple[str, ...] = ()
    """What an earlier release trained in a way that has since changed. An upgrade step fills it in."""
