"""CIBA, equations 1 to 11.

Shapes: b texts, l tokens, c categories (the first k belong to intents), n values, e embedding width, d hidden width.
"""

import math
from typing import NamedTuple, Self

import torch
from torch import Tensor, nn
from torch.nn import functional

from trainables.arrays import Floats
from trainables.ciba.attention import ABSENT, BiAttention, CategoryLinear, Memory
from trainables.ciba.layers import Convolutions, WordVectors, dropout, max_over_tokens, repeat_first
from trainables.ciba.layout import Layout, Outline
from trainables.ciba.settings import KERNELS
from trainables.neural.batching import Batch
from trainables.neural.loop import Criterion, Network
from trainables.neural.vocabulary import PAD, Vocabulary

_QUERY_SPREAD = 0.5
_PLAIN_HEAD_WIDTH = 128
_FIRST_SHARPNESS = 1.5
"""The logarithm of a learned factor in equation 7."""


class GatedEncoder(nn.Module):
    """The gated convolutions that map word vectors, (b, l, e) and zero at the padding, to Q: (b, l, d)."""

    def __init__(self, inputs: int, filters: int, hidden: int) -> None:
        super().__init__()
        self.convolutions = Convolutions(inputs, 2 * filters, KERNELS)  # the features and their gates
        self.dense = nn.Linear(len(KERNELS) * filters, hidden)

    def forward(self, vectors: Tensor) -> Tensor:
        features, gates = torch.stack(self.convolutions(vectors), dim=2).chunk(2, dim=-1)
        query = self.dense((features * gates.relu()).flatten(2))
        # Q enters the label attention's products up to four times, so its scale is held fixed.
        return functional.layer_norm(query, query.shape[-1:]) * _QUERY_SPREAD


class FactorVectors(nn.Module):
    """Each value's vector, (c, n, e): the mean of its name's word vectors, then the name's BERT vector."""

    names: Tensor
    absent: Tensor
    sentences: Tensor

    def __init__(self, layout: Layout, vocabulary: Vocabulary, bert_width: int) -> None:
        super().__init__()
        tokens = layout.tokens()
        longest = max(len(name) for category in tokens for name in category)
        names = torch.full((len(tokens), max(map(len, tokens)), longest), PAD)
        for row, category in enumerate(tokens):
            for column, name in enumerate(category):
                names[row, column, : len(name)] = torch.tensor(vocabulary.ids(name))
        self.register_buffer("names", names, persistent=False)
        self.register_buffer("absent", (names[..., 0] == PAD) * ABSENT, persistent=False)
        self.register_buffer("sentences", torch.zeros(*names.shape[:2], bert_width))

    def set_sentences(self, layout: Layout, sentences: dict[str, Floats]) -> None:
        for row, names in enumerate(layout.names.values()):
            for column, name in enumerate(names):
                self.sentences[row, column] = torch.tensor(sentences[name or "none"])

    def forward(self, vectors: Tensor) -> Tensor:
        """Build the values' vectors from the flattened word vectors of `names`."""
        counts = (self.names != PAD).sum(dim=-1, keepdim=True).clamp(min=1)
        return torch.cat([vectors.unflatten(0, self.names.shape).sum(dim=2) / counts, self.sentences], dim=-1)


class FactorMemory(NamedTuple):
    """What the network computes of factors and intents before it reads a query. None where a part is off."""

    factors: Memory | None = None
    labels: Memory | None = None
    likeness: Tensor | None = None  # (k, n, intents)


class CibaScores(NamedTuple):
    sentence: Tensor  # log att_S: (b, intents)
    aligned: Tensor | None  # log att_F: (b, intents)
    factors: Tensor | None  # log P_F: (c, b, n)

    def mixture(self) -> Tensor:
        """Compute log((att_S + att_F) / 2), which ranks the intents as equation 9 does."""
        return self.sentence if self.aligned is None else torch.logaddexp(self.sentence, self.aligned) - math.log(2)


class CibaNetwork(Network):
    values: Tensor
    """(k, intents): each intent's value in each of its categories."""

    def __init__(self, outline: Outline, filters: int, width: int, dropout_rate: float, **switches: bool) -> None:
        super().__init__()
        self.words, self.drop = WordVectors(outline), dropout(dropout_rate)
        layout, bert = outline.layout, outline.bert_width
        embedding, categories = outline.word_width + bert, len(layout.names)
        self.encoder = GatedEncoder(embedding, filters, width)
        self.factor_vectors = FactorVectors(layout, self.words.vocabulary, bert) if categories else None
        self.register_buffer("values", torch.tensor(layout.values, dtype=torch.int64), persistent=False)
        self.factor_attention = self.factor_heads = self.label_attention = self.sharpness = None
        if switches["query_factor"] and categories:
            self.factor_attention = BiAttention(categories, embedding, width)
            self.factor_heads = CategoryLinear(categories, 4 * width, max(map(len, layout.names.values())))
            width *= 4 * categories
        if switches["query_label"] and layout.values:
            self.label_attention = BiAttention(1, len(layout.values) * embedding, width)
            width *= 5
        if switches["label_factor"] and layout.values:
            self.sharpness = nn.Parameter(torch.tensor(_FIRST_SHARPNESS))
        self.head = nn.Linear(width, outline.intents)
        # Adam moves every weight at one rate, so the logits of a head 80d wide would move too fast.
        self.head_scale = min(1.0, math.sqrt(_PLAIN_HEAD_WIDTH / width))
        self.literal_loss = switches["literal_loss"] and self.sharpness is not None
        self._memory: FactorMemory | None = None

    def train(self, mode: bool = True) -> Self:
        self._memory = None
        return super().train(mode)

    def forward(self, batch: Batch) -> Tensor:
        return self.scores(batch).mixture()

    def loss(self, batch: Batch, labels: Tensor, criterion: Criterion) -> Tensor:
        scores = self.scores(batch)
        if scores.aligned is None:
            intents = [scores.sentence]
        elif self.literal_loss:
            intents = [scores.sentence.exp() + scores.aligned.exp()]  # eq. 9
        else:
            # The mixture alone sends att_S no gradient for a row that att_F explains, and att_S stays wrong there.
            intents = [scores.mixture(), scores.sentence]
        loss = torch.stack([criterion(logits, labels) for logits in intents]).sum()  # eq. 10
        if scores.factors is None:
            return loss
        targets = [values[labels] for values in self.values]
        if len(targets) < len(scores.factors):
            targets.append(batch["query_types"])
        return loss - scores.factors.gather(2, torch.stack(targets)[..., None]).sum() / len(labels)  # eq. 6 and 11

    def scores(self, batch: Batch) -> CibaScores:
        mask = batch["words"] != PAD
        vectors, memory = self._word_vectors_and_memory(self.words.table.forget(batch["words"]))
        if "states" in batch:
            vectors = torch.cat([vectors, batch["states"]], dim=-1)  # (b, l, e)
        query = repeat_first(self.encoder(self.drop(vectors)), mask)  # (b, l, d)
        pooled = max_over_tokens(query)
        factors = aligned = None
        if self.factor_attention and self.factor_heads and self.factor_vectors:
            attended = self.factor_attention(query, mask, memory.factors)
            if self.label_attention:
                query = attended.joined().flatten(2)  # Q_factors: (b, l, 4cd)
                pooled = max_over_tokens(query)
            else:
                pooled = attended.pooled(pooled).flatten(1)
            by_category = self.drop(pooled).unflatten(1, (len(self.factor_heads.weight), -1)).transpose(0, 1)
            logits = self.factor_heads(by_category)
            factors = (logits.float() + self.factor_vectors.absent[:, None]).log_softmax(dim=-1)  # eq. 6
            if memory.likeness is not None:
                expected = factors[: len(self.values)].exp()
                aligned = (expected @ memory.likeness).sum(dim=0).float().log_softmax(dim=-1)  # eq. 7
        if self.label_attention:
            labelled = self.label_attention(query, mask, memory.labels).pooled(pooled)  # Q_label: (b, 1, 16cd)
            pooled = torch.cat([pooled, labelled.flatten(1)], dim=-1)  # Q_att
        sentence = (self.head(self.drop(pooled)).float() * self.head_scale).log_softmax(dim=-1)  # eq. 8
        return CibaScores(sentence, aligned, factors)

    def _word_vectors_and_memory(self, words: Tensor) -> tuple[Tensor, FactorMemory]:
        if self.factor_vectors is None:
            return self.words(words), FactorMemory()
        names = self.factor_vectors.names.flatten()
        if torch.is_grad_enabled() or self.training:
            # One look-up for texts and names, as each gives a gradient the size of the whole table.
            texts, named = self.words(torch.cat([words.flatten(), names])).split([words.numel(), len(names)])
            return texts.unflatten(0, words.shape), self._build_memory(self.factor_vectors, named)
        # Kept until the next training: it can cost more than reading a query.
        self._memory = self._memory or self._build_memory(self.factor_vectors, self.words(names))
        return self.words(words), self._memory

    def _build_memory(self, factor_vectors: FactorVectors, named: Tensor) -> FactorMemory:
        vectors = factor_vectors(named)  # (c, n, e)
        factors = labels = likeness = None
        if self.factor_attention:
            factors = self.factor_attention.build_memory(vectors, factor_vectors.absent)
        if self.label_attention or self.sharpness is not None:
            own = vectors[: len(self.values)]
            parts = own.gather(1, self.values[..., None].expand(-1, -1, own.shape[-1]))  # L: (k, intents, e)
            if self.label_attention:
                labels = self.label_attention.build_memory(parts.transpose(0, 1).flatten(1)[None])
            if self.sharpness is not None:
                # Equation 7 regrouped, (P F) L = P (F L), and scaled so that it neither saturates nor stays flat.
                likeness = own @ parts.mT * (self.sharpness.exp() / math.sqrt(len(own) * own.shape[-1]))
        return FactorMemory(factors, labels, likeness)
