"""The CIBA family and its baselines, TextCNN, LEAM and L-Mixed, at two sizes."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Self, cast

from pydantic import Field, model_validator

from trainables.ciba.layout import Layout, Outline
from trainables.ciba.settings import KERNELS, KIM_KERNELS, WordSettings
from trainables.factors import CATEGORIES, Category
from trainables.member import TYPICAL_TOKENS, Member, Range, Shape, SharedEncoders, Size, Space, Task
from trainables.neural.schedule import Schedule
from trainables.objective import Objective

if TYPE_CHECKING:
    from trainables.ciba.leam import LeamNetwork
    from trainables.ciba.mixed import MixedNetwork
    from trainables.neural.loop import Network


class WordRecipe(WordSettings):
    def fit(self, task: Task) -> Member:
        from trainables.ciba.member import WordMember

        return WordMember.fit(self, task)

    def load(self, folder: Path, encoders: SharedEncoders, device: str = "cpu") -> Member:
        from trainables.ciba.member import WordMember

        return WordMember.load(self, folder, encoders, device)


class CibaRecipe(WordRecipe):
    """The defaults are the paper's sizes. With all three attention parts off, this is its GatedCNN."""

    family: Literal["ciba"] = "ciba"
    query_factor: bool = True
    """The paper's FA: equations 1 to 6, with a loss for each category."""
    query_label: bool = True
    """The paper's LA: the same attention, over the intents."""
    label_factor: bool = True
    """The paper's LF: equation 7, which scores intents by the factors that were predicted."""
    categories: tuple[Category, ...] = Field(CATEGORIES, min_length=1)
    literal_loss: bool = False
    """Train on equation 9 as it is printed, a softmax of probabilities, instead of on their mean."""
    bert: str | None = Field(None, min_length=1)
    """An encoder whose frozen states join the word vectors."""
    filters: int = Field(200, ge=1)
    """For each of the three widths."""
    hidden: int = Field(128, ge=2)

    @model_validator(mode="after")
    def _check_switches(self) -> Self:
        if self.label_factor and not self.query_factor:
            raise ValueError("label_factor needs the factors that query_factor predicts; turn both off or both on")
        if (self.query_label or self.label_factor) and set(self.categories) == {"query_type"}:
            raise ValueError(
                "query_label and label_factor need topic, predicate or object among the categories; "
                "add one, or turn both off"
            )
        return self

    def takes(self, objective: Objective) -> bool:
        """Decline several intents a row, since its equations choose one intent and one value of each factor."""
        return objective.competing

    @property
    def uses_factors(self) -> bool:
        return any(category != "query_type" for category in self._categories)

    @property
    def shared_encoder(self) -> str | None:
        return self.bert

    @property
    def overhead(self) -> float:
        return super().overhead * (1 + self.query_factor + self.query_label / 2)

    def layout(self, task: Task) -> Layout:
        if self.uses_factors and task.factors is None:
            raise ValueError("CIBA needs a factor table, and the task has none")
        return Layout.of(task.factors, task.intents, self._categories)

    def network(self, outline: Outline) -> Network:
        from trainables.ciba.network import CibaNetwork

        parts = self.model_dump(include={"query_factor", "query_label", "label_factor", "literal_loss"})
        return CibaNetwork(outline, self.filters, self.hidden, self.dropout, **parts)

    def multiply_adds(self, embedding: int, intents: int) -> int:
        encoder = self.filters * (2 * sum(KERNELS) * embedding + len(KERNELS) * self.hidden)
        categories = self.query_factor * len(self._categories)
        # Each attention is two products with its values, of which a category has at most one for each intent.
        return encoder + 2 * intents * self.hidden * (categories + self.query_label * max(1, 4 * categories))

    @property
    def _categories(self) -> set[Category]:
        """The categories that some attention part reads."""
        if self.query_factor:
            return set(self.categories)
        return {category for category in self.categories if self.query_label and category != "query_type"}


class TextCnnRecipe(WordRecipe):
    """The defaults are Kim's sizes. It reads text as CIBA does."""

    family: Literal["textcnn"] = "textcnn"
    filters: int = Field(100, ge=1)
    """For each of the three widths."""

    def network(self, outline: Outline) -> Network:
        from trainables.ciba.textcnn import TextCnnNetwork

        return TextCnnNetwork(outline, self.filters, self.dropout)

    def multiply_adds(self, embedding: int, intents: int) -> int:
        return self.filters * sum(KIM_KERNELS) * embedding


class LeamRecipe(WordRecipe):
    family: Literal["leam"] = "leam"
    radius: int = Field(2, ge=0, le=64)
    """A word is weighted by the phrase that reaches this many words to each side."""
    hidden: int = Field(300, ge=1)
    anchoring: float = Field(1.0, ge=0)
    """The weight of the loss on the intents' own vectors."""

    def network(self, outline: Outline) -> Network:
        from trainables.ciba.leam import LeamNetwork

        return LeamNetwork(outline, self.radius, self.hidden, self.anchoring, self.dropout)

    def start(self, network: Network, task: Task) -> None:
        cast("LeamNetwork", network).start_from(task)

    def multiply_adds(self, embedding: int, intents: int) -> int:
        return intents * (embedding + 2 * self.radius + 1) + embedding * self.hidden // TYPICAL_TOKENS

    @property
    def space(self) -> Space:
        return {**super().space, "schedule.learning_rate": Range(1e-3, 3e-2, log=True)}


class MixedRecipe(WordRecipe):
    family: Literal["l-mixed"] = "l-mixed"
    hidden: int = Field(512, ge=1)
    """The LSTM's units, per direction."""
    adversarial: float = Field(1.0, ge=0)
    virtual: float = Field(1.0, ge=0)
    entropy: float = Field(0.25, ge=0)
    """These three weigh their losses against cross-entropy."""
    perturbation: float = Field(0.2, gt=0)
    """How far both adversaries move a text's word vectors, as a share of their length."""

    reads_unlabelled: ClassVar[bool] = True

    def takes(self, objective: Objective) -> bool:
        """Decline several intents a row, since its entropy and divergence are those of one distribution."""
        return objective.competing

    def network(self, outline: Outline) -> Network:
        from trainables.ciba.mixed import MixedNetwork

        weights = self.model_dump(include={"adversarial", "virtual", "entropy"})
        return MixedNetwork(outline, self.hidden, self.perturbation, self.dropout, **weights)

    def start(self, network: Network, task: Task) -> None:
        cast("MixedNetwork", network).start_from(task, self.schedule.batch_size)

    def multiply_adds(self, embedding: int, intents: int) -> int:
        return 2 * 4 * self.hidden * (embedding + self.hidden)

    @property
    def space(self) -> Space:
        return {**super().space, "perturbation": Range(0.05, 0.5, log=True)}

    def seconds(self, shape: Shape) -> float:
        """Count two more passes for each adversary: one to find its direction, and one to learn from it."""
        return super().seconds(shape) * (1 + 2 * bool(self.adversarial) + 2 * bool(self.virtual))


def _shared_settings(size: Size, **changes: Any) -> dict[str, Any]:
    """Give the settings that CIBA and its baselines share at one size, with `changes` to the schedule."""
    if size == "paper":
        schedule = Schedule(weight_decay=1e-3, label_smoothing=0.1, average_epochs=2, bfloat16=True)
        return {"schedule": schedule.model_copy(update=changes)}
    schedule = Schedule(epochs=40, patience=2, batch_size=64, learning_rate=6e-3, label_smoothing=0.1, average_epochs=1)
    return {"word_width": 64, "dropout": 0.3, "schedule": schedule.model_copy(update=changes)}


def ciba(size: Size, **settings: Any) -> CibaRecipe:
    widths = {} if size == "paper" else {"filters": 48, "hidden": 32}
    return CibaRecipe(**_shared_settings(size) | widths | settings)


def ciba_bert(size: Size, bert: str) -> CibaRecipe:
    schedule = ciba(size).schedule
    # BERT's states make the convolutions' input many times wider, so that each step moves their output further.
    rate = min(schedule.learning_rate, 2e-3)
    return ciba(size, bert=bert, schedule=schedule.model_copy(update={"learning_rate": rate}))


def gatedcnn(size: Size) -> CibaRecipe:
    # Without attention to widen it, `hidden` is all that the head reads, so it keeps the paper's width at both sizes.
    return ciba(size, query_factor=False, query_label=False, label_factor=False, hidden=128)


def textcnn(size: Size) -> TextCnnRecipe:
    return TextCnnRecipe(**_shared_settings(size) | ({} if size == "paper" else {"filters": 64}))


def leam(size: Size) -> LeamRecipe:
    if size == "paper":
        return LeamRecipe(**_shared_settings(size))
    # A mean of word vectors has only their width to tell intents apart by, and bears larger steps.
    return LeamRecipe(**_shared_settings(size, learning_rate=0.015) | {"word_width": 128, "hidden": 128})


def l_mixed(size: Size) -> MixedRecipe:
    # bfloat16 would round away the small step by which the virtual adversary finds its direction.
    widths = {} if size == "paper" else {"hidden": 64}
    return MixedRecipe(**_shared_settings(size, patience=4, bfloat16=False), **widths)
