"""Which texts a search learned from, kept as hashes so that a model does not hold the texts themselves."""

from base64 import b64decode, b64encode
from collections.abc import Iterable
from hashlib import blake2b
from typing import Self

import numpy as np
from numpy.typing import NDArray

from trainables.arrays import Flags
from trainables.text import normalise
from trainables.value import Frozen


class SeenTexts(Frozen):
    hashes: str = ""
    """Eight bytes for each distinct normalised text, sorted, in Base64."""

    @classmethod
    def of(cls, texts: Iterable[str]) -> Self:
        return cls(hashes=b64encode(np.unique(hashed(texts)).tobytes()).decode())

    def has(self, texts: Iterable[str]) -> Flags:
        """Say of each text whether it is among those seen, once normalised."""
        return np.isin(hashed(texts), np.frombuffer(b64decode(self.hashes), dtype="<u8"))


class SeenLogs(Frozen):
    """What a search made of the texts of `--unlabelled`."""

    learned: SeenTexts = SeenTexts()
    """Those that members were trained on."""
    familiar: SeenTexts = SeenTexts()
    unfamiliar: SeenTexts = SeenTexts()
    """How they looked before any was learned. Afterwards they look more familiar than new traffic would."""


def hashed(texts: Iterable[str]) -> NDArray[np.uint64]:
    """Hash each normalised text into eight bytes."""
    return np.frombuffer(b"".join(map(text_hash, texts)), dtype="<u8")


def text_hash(text: str) -> bytes:
    """Give what stands for a text where the text itself is not kept."""
    return blake2b(normalise(text).encode(errors="replace"), digest_size=8).digest()
