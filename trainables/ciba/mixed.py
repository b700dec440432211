"""L-Mixed (Sachan et al., 2019): a BiLSTM that is trained to be sure, and not to be swayed by small changes."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from trainables.ciba.layers import WordVectors, dropout, max_over_tokens, repeat_first
from trainables.ciba.layout import Outline
from trainables.ciba.tokens import WordRows, tokenise
from trainables.member import Task
from trainables.neural.batching import Batch, shuffled_buckets
from trainables.neural.loop import Criterion, Network
from trainables.neural.vocabulary import PAD, UNKNOWN

Classify = Callable[[Tensor], Tensor]
"""Maps word vectors, (batch, length, width), to logits."""

RAMP_STEPS = 300
_PROBE = 0.02
"""The length of the random step that finds the virtual adversarial direction, in the unit of `perturbation`."""


class MixedNetwork(Network):
    steps: Tensor
    """The number of training steps so far. It is a tensor so that a replayed step counts too."""

    def __init__(self, outline: Outline, hidden: int, perturbation: float, drop_rate: float, **weights: float) -> None:
        super().__init__()
        self.words, self.drop = WordVectors(outline), dropout(drop_rate)
        self.ahead, self.back = (nn.LSTM(outline.word_width, hidden, batch_first=True) for _ in range(2))
        self.head = nn.Linear(2 * hidden, outline.intents)
        self.weights, self.perturbation = weights, perturbation  # a weight for each loss but cross-entropy
        self.register_buffer("steps", torch.zeros((), dtype=torch.float64), persistent=False)
        self._unlabelled: Iterator[Tensor] = iter(())

    def start_from(self, task: Task, batch_size: int) -> None:
        """Set up endless batches of the task's unlabelled texts, if a loss uses them."""
        if task.unlabelled and (self.weights["virtual"] or self.weights["entropy"]):
            rows = WordRows(tokenise(task.unlabelled), self.words.vocabulary, None)
            rows.words[rows.words >= self.words.table.num_embeddings] = UNKNOWN  # training reads no spare word
            self._unlabelled = _endless_batches(rows, batch_size, np.random.default_rng(task.seed))

    def forward(self, batch: Batch) -> Tensor:
        vectors, classify = self._embed(batch["words"])
        return classify(vectors)

    def loss(self, batch: Batch, labels: Tensor, criterion: Criterion) -> Tensor:
        vectors, classify = self._embed(batch["words"])
        logits = classify(vectors)
        supervised = criterion(logits, labels)
        total, unsupervised = supervised, [self._unsupervised_loss(vectors, classify, logits)]
        if self.weights["adversarial"]:
            (slope,) = torch.autograd.grad(supervised, vectors, retain_graph=True)
            attacked = classify(vectors + scaled_step(slope, vectors, self.perturbation))
            total = total + self.weights["adversarial"] * criterion(attacked, labels)
        if (words := next(self._unlabelled, None)) is not None:
            vectors, classify = self._embed(words.to(labels.device))
            unsupervised.append(self._unsupervised_loss(vectors, classify, classify(vectors)))
        # An untrained network that is pushed to be sure gives every text the commonest intent.
        ramp = (self.steps.add_(1) / RAMP_STEPS).clamp(max=1).float()
        return total + ramp * sum(unsupervised) / len(unsupervised)

    def _unsupervised_loss(self, vectors: Tensor, classify: Classify, logits: Tensor) -> Tensor:
        loss = self.weights["entropy"] * entropy(logits)
        if self.weights["virtual"]:
            slope = virtual_direction(vectors, classify, logits)
            attacked = classify(vectors + scaled_step(slope, vectors, self.perturbation))
            loss = loss + self.weights["virtual"] * divergence(logits.detach(), attacked)
        return loss

    def _embed(self, words: Tensor) -> tuple[Tensor, Classify]:
        """Look up the word vectors, and give the function that classifies them.

        Dropout is drawn once for all passes over a batch, so that they differ by the perturbation alone.
        """
        kept = self.drop(torch.ones(len(words), self.head.in_features, device=words.device))
        return self.drop(self.words(self.words.table.forget(words))), partial(self._logits, words != PAD, kept)

    def _logits(self, mask: Tensor, kept: Tensor, vectors: Tensor) -> Tensor:
        # Each direction has its padding at the end. A maximum takes the backward states in any order.
        backwards = (mask.sum(dim=1, keepdim=True) - 1 - torch.arange(mask.shape[1], device=mask.device)).clamp(min=0)
        reversed_ = vectors.gather(1, backwards[..., None].expand_as(vectors))
        states = torch.cat([self.ahead(vectors)[0], self.back(reversed_)[0]], dim=-1)  # (batch, length, 2 * hidden)
        return self.head(max_over_tokens(repeat_first(states, mask)) * kept)


def scaled_step(direction: Tensor, vectors: Tensor, share: float) -> Tensor:
    """Scale each text's direction to that share of the length of its vectors. No gradient passes through."""
    lengths = torch.linalg.vector_norm(vectors.detach(), dim=(1, 2), keepdim=True)
    return functional.normalize(direction.detach().flatten(1), eps=1e-20).view_as(vectors) * (share * lengths)


def virtual_direction(vectors: Tensor, classify: Classify, logits: Tensor) -> Tensor:
    """Find the direction in which the prediction changes fastest, by one step of power iteration."""
    real = vectors.ne(0).any(dim=-1, keepdim=True)
    probe = scaled_step(torch.randn_like(vectors) * real, vectors, _PROBE).requires_grad_()
    return torch.autograd.grad(divergence(logits.detach(), classify(vectors.detach() + probe)), probe)[0]


def entropy(logits: Tensor) -> Tensor:
    logs = logits.float().log_softmax(dim=1)
    return -(logs.exp() * logs).sum(dim=1).mean()


def divergence(fixed: Tensor, logits: Tensor) -> Tensor:
    """Compute the Kullback-Leibler divergence, KL(fixed || logits)."""
    wanted, found = fixed.float().log_softmax(dim=1), logits.float().log_softmax(dim=1)
    return functional.kl_div(found, wanted, reduction="batchmean", log_target=True)


def _endless_batches(rows: WordRows, size: int, rng: np.random.Generator) -> Iterator[Tensor]:
    while True:
        yield from (rows.batch(bucket)["words"] for bucket in shuffled_buckets(rows.lengths, size, rng))
