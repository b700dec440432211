"""What every model family provides: a Recipe that is fitted to a Task, and the Member or Tagger that results."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, ClassVar, Literal, Protocol, Self, runtime_checkable

import numpy as np

from trainables.arrays import Flags, Floats, Halves, Ints, Targets
from trainables.entity_lists.entity_list import EntityList
from trainables.factors import FactorTable
from trainables.objective import ONE_INTENT, Objective
from trainables.spans import Span
from trainables.tags import TagSet
from trainables.text import Language
from trainables.value import Frozen

Size = Literal["paper", "compact"]
"""A network's size: as its paper gives it, or small enough to train in seconds."""
TYPICAL_TOKENS = 12
"""The length of the text for which a member's cost is counted."""


class DivergedError(RuntimeError):
    """Training produced a loss or logits that are not finite."""


@dataclass(frozen=True)
class TokenStates:
    """An encoder's last layer for one text."""

    states: Floats
    """(subwords, width), without the special tokens and the prompt."""
    offsets: Ints
    """(subwords, 2): where each starts and ends in `clip(text)`."""
    sentence: Floats
    """(width,): the pooled vector, neither projected nor normalised."""


class SharedEncoders(Protocol):
    """Pretrained encoders by name, each loaded once for all the members of a process."""

    locate: Callable[[str], Path]
    """Gives the local folder of an encoder, or the local path of one of a recipe's `files`."""
    exact: Collection[str]
    """The encoders that run in float32, in place of int8 on a CPU and mixed precision on a GPU."""

    def embed(self, name: str, texts: Sequence[str]) -> Floats:
        """Compute a unit vector for each text. It is 2 * width long, unless the encoder's pooling changes that."""

    def tokens(self, name: str, texts: Sequence[str]) -> list[TokenStates]: ...

    def token_vectors(self, name: str, texts: Sequence[str]) -> Halves:
        """Compute a vector for each of the taggers' tokens, (tokens, width)."""

    def keep_tokens(self, name: str) -> None:
        """Have each later `embed` keep its token vectors too, so that members and taggers share one pass."""

    def width(self, name: str) -> int: ...


@dataclass(frozen=True)
class LabelledTexts:
    texts: Sequence[str]
    labels: Targets
    """The targets of `Task.objective`."""
    spans: Sequence[Sequence[Span]] = ()
    """Each row's entities, if the task is a tagger's."""
    weights: Floats | None = None
    """How far each row's label is trusted, up to 1. None if all are fully. Only the cheap members heed it."""

    @property
    def row_weights(self) -> Floats:
        return np.ones(len(self.texts), dtype=np.float32) if self.weights is None else self.weights

    def followed_by(self, other: "LabelledTexts") -> "LabelledTexts":
        """Append other rows. Spans are not kept."""
        labels = np.concatenate([self.labels, other.labels])
        return LabelledTexts(
            [*self.texts, *other.texts], labels, weights=np.append(self.row_weights, other.row_weights)
        )


@dataclass(frozen=True)
class Task:
    """One training's inputs. An intent may have no row in `train`, and `watch` may be empty."""

    intents: tuple[str, ...]
    train: LabelledTexts
    watch: LabelledTexts
    """Rows that decide when to stop, and give no gradient."""
    language: Language
    seed: int
    encoders: SharedEncoders
    device: str = "cpu"
    factors: FactorTable | None = None
    on_epoch: Callable[[int, float], None] | None = None
    """Called after each epoch with its number, from 1, and the watch loss."""
    objective: Objective = ONE_INTENT
    tags: TagSet = field(default_factory=TagSet)
    """The tags to learn. Some may have no span in `train`."""
    lists: tuple[EntityList, ...] = ()
    epochs: int | None = None
    """In a refit, how many epochs the same recipe took when it had rows to watch. There are then none."""
    unlabelled: Sequence[str] = ()
    """Texts for a recipe that `reads_unlabelled`. They include no row that it will be judged on."""
    outside: LabelledTexts | None = None
    """Rows that are out of scope, if there are any, for a recipe that `learns_out_of_scope`."""

    def with_outside_rows(self) -> Self:
        """Move the out-of-scope rows into `train`, where they have no intent."""
        return replace(self, train=self.train.followed_by(self.outside), outside=None) if self.outside else self

    def indicators(self, rows: LabelledTexts) -> Flags:
        """Mark which intents each row has, (rows, intents)."""
        return self.objective.indicators(rows.labels, len(self.intents))


@dataclass(frozen=True)
class EncoderSize:
    """What the cost of using a pretrained encoder depends on. The defaults are BERT-base's."""

    width: int = 768
    vector_width: int = 1536
    """The length of a text's vector."""
    multiply_adds: int = 84_934_656
    """The work of its layers for one subword."""
    weights: int = 110_000_000
    memory: int = 2**30
    """The bytes that a process needs to run it."""


@dataclass(frozen=True)
class Shape:
    """The size of a training, from which its cost is counted."""

    rows: int
    intents: int
    tokens: float
    """Mean words per text."""
    encoder: EncoderSize = EncoderSize()
    """The size of the recipe's pretrained encoder, if it has one."""


@dataclass(frozen=True)
class Range:
    """The values that tuning may try for a setting. They are integers if both ends are."""

    low: float
    high: float
    log: bool = False


Space = Mapping[str, Range | list[Any]]
"""For each setting that is worth tuning, such as `dropout` or `schedule.batch_size`, its range or its choices."""


class Trained(Protocol):
    """What members and taggers have in common."""

    @property
    def cost(self) -> float:
        """What one typical text costs, in multiply-adds or their equal in overhead, without a shared encoder's pass.

        It is counted, never timed, so that choices which rest on it repeat.
        """

    def save(self, folder: Path) -> None:
        """Write JSON and safetensors files, flat, into an existing folder. A shared encoder is not among them."""


@runtime_checkable
class Member(Trained, Protocol):
    """A trained model of intents."""

    def logits(self, texts: Sequence[str]) -> Floats:
        """Score each intent for each text, (texts, intents). Scores are finite, and do not depend on the batch."""


@runtime_checkable
class Tagger(Trained, Protocol):
    """A trained model of entities. A joint model is a Member too."""

    def tag_logits(self, texts: Sequence[str]) -> Floats:
        """Give finite log-probabilities, (tokens, tags), for the tokens of `tags.tokenise`, whatever the batch."""


class Recipe(Frozen, ABC):
    """The frozen settings of one architecture. A recipe's module imports no heavy library at its top."""

    family: str

    cheap: ClassVar[bool] = False
    """Whether it fits in seconds on a CPU, with no randomness. Other code asks the properties that follow from this."""
    reads_vectors: ClassVar[bool] = False
    """Whether all that it asks of `shared_encoder` is `embed`, which can be computed ahead."""
    reads_token_vectors: ClassVar[bool] = False
    """Whether it asks `shared_encoder` for `token_vectors`, of which those of the data can be computed ahead."""
    reads_unlabelled: ClassVar[bool] = False
    """Whether `fit` learns from `Task.unlabelled`."""
    classifies: ClassVar[bool] = True
    """Whether `fit` and `load` give a Member."""
    tags: ClassVar[bool] = False
    """Whether they give a Tagger, and `fit` needs spans. A joint model does both."""

    @abstractmethod
    def fit(self, task: Task) -> Member | Tagger: ...

    @abstractmethod
    def load(self, folder: Path, encoders: SharedEncoders, device: str = "cpu") -> Member | Tagger: ...

    @property
    @abstractmethod
    def space(self) -> Space: ...

    @abstractmethod
    def seconds(self, shape: Shape) -> float:
        """Estimate the time that `fit` takes on one CPU core, which orders and budgets jobs."""

    def memory(self, shape: Shape) -> int:
        """Estimate, generously, the bytes that a process needs to run `fit`."""
        libraries = 2**30 if self.is_network else 2**29  # a network's include torch
        return libraries + 16 * shape.rows * shape.intents

    @property
    def is_network(self) -> bool:
        """Whether it computes with torch: slow to start, worth a GPU, and costly to predict with."""
        return not self.cheap

    @property
    def gains_from_seeds(self) -> bool:
        """Whether a second seed is worth training. One that only tags has little to gain."""
        return not self.cheap and self.classifies

    @property
    def predicts_every_fold(self) -> bool:
        """Whether it is trained once for each fold, and not only for those that all members share."""
        return self.cheap

    @property
    def is_always_refitted(self) -> bool:
        """Whether it is fitted on all rows along with its folds, and not only once it has won."""
        return self.cheap

    @property
    def learns_from_guesses(self) -> bool:
        """Whether it is trained again with guessed labels for the logs."""
        return self.cheap and self.classifies

    @property
    def has_prior_weight(self) -> bool:
        """Whether it starts with an equal share of a weighted mean. Any other member has to earn its weight."""
        return self.cheap

    @property
    def needs_watch_rows(self) -> bool:
        """Whether rows should be kept from its training, to tell it when to stop."""
        return not self.cheap

    def takes(self, objective: Objective) -> bool:
        """Tell whether it can be trained for this objective."""
        return True

    def suited(self, objective: Objective) -> Self:
        """Adapt the defaults to an objective. Planning calls this, so that a job's key covers the result."""
        return self

    @property
    def group(self) -> str:
        """The encoder that it trains, or else its family. Members of one group make much the same mistakes."""
        return self.pretrained if self.pretrained and not self.shared_encoder else self.family

    @property
    def pace_group(self) -> str:
        """Recipes of one group take about the same multiple of their `seconds` on any one machine."""
        return self.family

    @property
    def uses_factors(self) -> bool:
        """Whether `fit` needs `Task.factors`."""
        return False

    @property
    def pretrained(self) -> str | None:
        """The encoder that `fit` needs from `Task.encoders`."""
        return self.shared_encoder

    @property
    def shared_encoder(self) -> str | None:
        """The encoder that the member still needs after `fit`, which a model holds once for all its members."""
        return None

    @property
    def measures_closeness(self) -> bool:
        """Whether its top logit falls as a text moves away from the training texts."""
        return False

    @property
    def learns_out_of_scope(self) -> bool:
        """Whether `fit` learns from `Task.outside`, so that texts like those rows get a lower top logit."""
        return False

    @property
    def files(self) -> tuple[str, ...]:
        """The user's files that `fit` reads, each through `Task.encoders.locate`."""
        return ()
