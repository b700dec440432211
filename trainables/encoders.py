"""The pretrained encoders that one process uses, each loaded once and run once per text."""

from collections.abc import Callable, Sequence
from pathlib import Path

from trainables.member import Floats


class Encoders:
    """`locate` gives the local folder of an encoder's name, or the local path of one of a recipe's `files`."""

    def __init__(self, locate: Callable[[str], Path], device: str = "cpu") -> None:
        self.locate = locate
        self.device = device

    def embed(self, name: str, texts: Sequence[str]) -> Floats:
        """Unit vectors, (texts, width). They are kept until `forget`, so that several heads share one pass."""
        raise NotImplementedError

    def remember(self, name: str, texts: Sequence[str], vectors: Floats) -> None:
        """Take vectors that were computed elsewhere, without copying them; `embed` then loads no model for these."""
        raise NotImplementedError

    def forget(self) -> None:
        """Drop the vectors, and keep the loaded models."""
        raise NotImplementedError
