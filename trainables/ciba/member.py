"""One of the CIBA paper's networks, with its vocabulary and its factors."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Self, cast

import numpy as np
import torch
from safetensors.torch import load_file

from trainables.arrays import Floats
from trainables.ciba.layers import WordVectors
from trainables.ciba.layout import Layout, Outline
from trainables.ciba.network import CibaNetwork, FactorVectors
from trainables.ciba.settings import WordSettings
from trainables.ciba.tokens import WordRows, bert_states, tokenise
from trainables.ciba.vectors import read_vectors
from trainables.member import TYPICAL_TOKENS, SharedEncoders, Task
from trainables.neural import loop
from trainables.neural.batching import Encoded
from trainables.neural.vocabulary import Vocabulary
from trainables.query_type import QUERY_TYPES, query_type

_ROWS_PER_INTENT = 100
_FEWEST_UNLABELLED = 3
# A file's vectors are scaled to this spread, about GloVe's own, so that one learning rate suits any file.
_VECTOR_SPREAD = 0.4


class WordMember:
    def __init__(self, recipe: WordSettings, outline: Outline, encoders: SharedEncoders) -> None:
        self.recipe, self.outline, self._encoders = recipe, outline, encoders
        self.network = recipe.network(outline)
        self.words = cast(WordVectors, self.network.words)
        self.vocabulary = self.words.vocabulary

    @classmethod
    def untrained(cls, recipe: WordSettings, task: Task) -> tuple[Self, WordRows]:
        """Build a member with the task's vocabulary and first weights, and encode the training rows for it."""
        layout, texts = recipe.layout(task), tokenise(task.train.texts)
        seen = Vocabulary.of(token for text in texts for token in text).tokens
        unlabelled = tokenise(task.unlabelled) if recipe.reads_unlabelled else []
        seen += _frequent_words(unlabelled)
        words = dict.fromkeys([*seen, *(token for names in layout.tokens() for name in names for token in name)])
        vectors = read_vectors(task.encoders.locate(recipe.vectors), words) if recipe.vectors else {}
        outline = Outline(
            intents=len(task.intents),
            words=list(words),
            spare_words=[word for word in vectors if word not in words],
            word_width=next(map(len, vectors.values()), recipe.word_width),
            bert_width=task.encoders.width(recipe.pretrained) if recipe.pretrained else 0,
            layout=layout,
        )
        # BERT runs before the seed is set, as loading it may draw random numbers.
        sentences = _name_vectors(recipe, layout, task.encoders)
        states = _bert_states(recipe, task.train.texts, task.encoders)
        torch.manual_seed(task.seed)
        member = cls(recipe, outline, task.encoders)
        member._set_pretrained_vectors(vectors, sentences)
        recipe.start(member.network, task)
        rows = WordRows(texts, member.vocabulary, states)
        if "query_type" in layout.names:
            rows.query_types = np.array([QUERY_TYPES.index(query_type(text)) for text in task.train.texts])
        # Where an intent has thousands of rows, even a word seen ten times is likely to be a name or a title.
        rare = recipe.word_dropout * max(1.0, len(texts) / len(task.intents) / _ROWS_PER_INTENT)
        member.words.table.set_forgetting(rows.words, rare)
        return member, rows

    @classmethod
    def fit(cls, recipe: WordSettings, task: Task) -> Self:
        member, rows = cls.untrained(recipe, task)
        network, watch = member.network, member.encode(task.watch.texts)
        is_literal = isinstance(network, CibaNetwork) and network.literal_loss
        loop.train(network, rows, watch, task, recipe.schedule, member._literal_loss if is_literal else None)
        return member

    @classmethod
    def load(cls, recipe: WordSettings, folder: Path, encoders: SharedEncoders, device: str) -> Self:
        member = cls(recipe, Outline.model_validate_json((folder / "outline.json").read_bytes()), encoders)
        member.network.load_state_dict(load_file(folder / loop.WEIGHTS))
        member.network.to(device).eval()
        return member

    @property
    def cost(self) -> float:
        per_token = self.recipe.multiply_adds(self.outline.word_width + self.outline.bert_width, self.outline.intents)
        return TYPICAL_TOKENS * per_token + self.network.get_parameter("head.weight").numel() + self.recipe.overhead

    def encode(self, texts: Sequence[str]) -> WordRows:
        return WordRows(tokenise(texts), self.vocabulary, _bert_states(self.recipe, texts, self._encoders))

    def logits(self, texts: Sequence[str]) -> Floats:
        return loop.predict(self.network, self.encode(texts), self.outline.intents)

    def save(self, folder: Path) -> None:
        (folder / "outline.json").write_text(self.outline.model_dump_json(), encoding="utf-8")
        self.network.save(folder)

    def _literal_loss(self, rows: Encoded, labels: torch.Tensor, criterion: loop.Criterion) -> float:
        """Compute equation 9's loss. Training on it raises the usual one, which would stop the training at once."""
        mixture = torch.from_numpy(loop.predict(self.network, rows, self.outline.intents))
        return criterion(2 * mixture.exp(), labels).item()

    @torch.no_grad()
    def _set_pretrained_vectors(self, vectors: dict[str, Floats], sentences: dict[str, Floats]) -> None:
        if vectors:
            table, ids = torch.from_numpy(np.stack(list(vectors.values()))), torch.tensor(self.vocabulary.ids(vectors))
            table *= _VECTOR_SPREAD / table.square().mean().sqrt().clamp(min=1e-12)
            learned = ids < self.words.table.num_embeddings
            self.words.table.weight[ids[learned]] = table[learned]
            self.words.spare.copy_(table[~learned])
        if sentences:
            cast(FactorVectors, self.network.factor_vectors).set_sentences(self.outline.layout, sentences)


def _frequent_words(texts: list[list[str]]) -> list[str]:
    """List the words of several unlabelled texts. A rarer one cannot be placed, and may be a user's name or number."""
    counts = Counter(token for text in texts for token in set(text))
    return sorted(token for token, count in counts.items() if count >= _FEWEST_UNLABELLED)


def _bert_states(recipe: WordSettings, texts: Sequence[str], encoders: SharedEncoders) -> list[Floats] | None:
    return bert_states(encoders, recipe.pretrained, texts) if recipe.pretrained else None


def _name_vectors(recipe: WordSettings, layout: Layout, encoders: SharedEncoders) -> dict[str, Floats]:
    names = sorted({name or "none" for names in layout.names.values() for name in names})
    if not recipe.pretrained or not names:
        return {}
    return {name: read.sentence for name, read in zip(names, encoders.tokens(recipe.pretrained, names), strict=True)}
