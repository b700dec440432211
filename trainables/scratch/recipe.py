"""The scratch family: the ensembling paper's twelve architectures, at two sizes."""

from pathlib import Path
from typing import Any, Literal

from trainables.member import Member, SharedEncoders, Task
from trainables.neural.schedule import Schedule
from trainables.scratch.settings import Kind, ScratchSettings


class ScratchRecipe(ScratchSettings):
    family: Literal["scratch"] = "scratch"

    def fit(self, task: Task) -> Member:
        from trainables.scratch.member import ScratchMember

        return ScratchMember.fit(self, task)

    @property
    def learns_out_of_scope(self) -> bool:
        return True

    def load(self, folder: Path, encoders: SharedEncoders, device: str = "cpu") -> Member:
        from trainables.scratch.member import ScratchMember

        return ScratchMember.load(self, folder, device)


ARCHITECTURES: dict[str, tuple[Kind, bool, bool]] = {
    # name: kind, bidirectional, characters
    "cnn": ("cnn", False, False),
    "charcnn": ("cnn", False, True),
    "abicnn": ("cnn", True, False),
    "acharbicnn": ("cnn", True, True),
    "gru": ("gru", False, False),
    "chargru": ("gru", False, True),
    "bigru": ("gru", True, False),
    "charbigru": ("gru", True, True),
    "lstm": ("lstm", False, False),
    "charlstm": ("lstm", False, True),
    "bilstm": ("lstm", True, False),
    "charbilstm": ("lstm", True, True),
}


def paper_size(name: str) -> ScratchRecipe:
    return _architecture(name, schedule=Schedule(label_smoothing=0.1, average_epochs=2, bfloat16=True))


def compact_size(name: str) -> ScratchRecipe:
    return _architecture(
        name,
        word_width=96,
        character_width=48,
        spelling_width=96,
        hidden=96,
        dropout=0.3,
        schedule=Schedule(epochs=40, learning_rate=4e-3, label_smoothing=0.1, average_epochs=2),
    )


def _architecture(name: str, **settings: Any) -> ScratchRecipe:
    kind, bidirectional, characters = ARCHITECTURES[name]
    return ScratchRecipe(kind=kind, bidirectional=bidirectional, characters=characters, **settings)
