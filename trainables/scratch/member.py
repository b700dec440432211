"""One of the ensembling paper's networks, with its vocabularies."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Self

import torch
from safetensors.torch import load_file
from torch import Tensor, nn

from trainables.arrays import Floats
from trainables.member import TYPICAL_TOKENS, Task
from trainables.neural import loop
from trainables.neural.batching import Batch
from trainables.neural.layers import Dropout
from trainables.neural.vocabulary import PAD, Vocabulary
from trainables.scratch.cnn import CnnEncoder
from trainables.scratch.embedding import Embedding
from trainables.scratch.rnn import RnnEncoder
from trainables.scratch.settings import ScratchSettings
from trainables.scratch.tokens import SpelledRows, tokenise

_OVERHEAD = 2e6


class ScratchNetwork(loop.Network):
    def __init__(self, recipe: ScratchSettings, words: int, characters: int, intents: int) -> None:
        super().__init__()
        self.embedding = Embedding(recipe, words, characters)
        self.encoder = CnnEncoder(recipe) if recipe.kind == "cnn" else RnnEncoder(recipe)
        self.head = nn.Linear(self.encoder.width, intents)
        self.drop = Dropout(recipe.dropout)
        self.gains_from_half_precision = isinstance(self.encoder, RnnEncoder) and self.encoder.unrolls

    def forward(self, batch: Batch) -> Tensor:
        vectors = self.drop(self.embedding(batch))  # (batch, length, input width)
        return self.head(self.drop(self.encoder(vectors, batch["words"] != PAD)))


class ScratchMember:
    def __init__(self, recipe: ScratchSettings, vocabulary: Vocabulary, alphabet: Vocabulary, intents: int) -> None:
        self.recipe, self.vocabulary, self.alphabet, self.intents = recipe, vocabulary, alphabet, intents
        self.network = ScratchNetwork(recipe, len(vocabulary), len(alphabet), intents)

    @classmethod
    def untrained(cls, recipe: ScratchSettings, task: Task) -> tuple[Self, SpelledRows]:
        """Build a member with the task's vocabulary and random weights, and encode the training rows for it."""
        torch.manual_seed(task.seed)
        texts = tokenise(task.train.texts)
        vocabulary = Vocabulary.of(word for text in texts for word in text)
        alphabet = Vocabulary.of("".join(vocabulary.tokens) if recipe.characters else "")
        member = cls(recipe, vocabulary, alphabet, len(task.intents))
        rows = member.encode(texts)
        member.network.embedding.words.set_forgetting(rows.words, recipe.word_dropout)
        return member, rows

    @classmethod
    def fit(cls, recipe: ScratchSettings, task: Task) -> Self:
        task = task.with_outside_rows()
        member, rows = cls.untrained(recipe, task)
        loop.train(member.network, rows, member.encode(tokenise(task.watch.texts)), task, recipe.schedule)
        return member

    @classmethod
    def load(cls, recipe: ScratchSettings, folder: Path, device: str) -> Self:
        saved = json.loads((folder / "vocabulary.json").read_bytes())
        weights = load_file(folder / loop.WEIGHTS)
        member = cls(recipe, Vocabulary(saved["words"]), Vocabulary(saved["characters"]), len(weights["head.bias"]))
        member.network.load_state_dict(weights)
        member.network.to(device).eval()
        return member

    @property
    def cost(self) -> float:
        return TYPICAL_TOKENS * self.recipe.multiply_adds + self.network.head.weight.numel() + _OVERHEAD

    def encode(self, texts: list[list[str]]) -> SpelledRows:
        return SpelledRows(texts, self.vocabulary, self.alphabet if self.recipe.characters else None)

    def logits(self, texts: Sequence[str]) -> Floats:
        return loop.predict(self.network, self.encode(tokenise(texts)), self.intents)

    def save(self, folder: Path) -> None:
        saved = {"words": self.vocabulary.tokens, "characters": self.alphabet.tokens}
        (folder / "vocabulary.json").write_text(json.dumps(saved), encoding="utf-8")
        self.network.save(folder)
