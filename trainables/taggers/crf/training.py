"""Fitting the CRF by AdaGrad. A step touches only its batch's features and, of many tags, only a sample."""

import numpy as np
from scipy.sparse import csc_array, csr_array

from trainables.arrays import Floats, Ints
from trainables.member import LabelledTexts, Task
from trainables.neural.batching import shuffled_buckets
from trainables.neural.vocabulary import UNKNOWN
from trainables.taggers.chain import FLOOR, Chain, tag_parts
from trainables.taggers.crf.tagger import NEAR, TEMPLATES, CrfTagger, CrfWeights, context_weights
from trainables.taggers.features import TokenFeatures, hide_some_matches
from trainables.tags import OUTSIDE, positions, token_counts

_MAX_WEIGHTS = 6_000_000
_BATCH_SIZE = 32
_MIN_STEPS_PER_EPOCH = 16
_FIRST_SQUARES = 0.01
_MOST_UNSAMPLED_KINDS, _RIVALS = 96, 64


def fit_crf(task: Task, rows: LabelledTexts, epochs: int, rate: float, dropout: float) -> CrfTagger:
    parts = tag_parts(task.tags)
    features = TokenFeatures.of(TEMPLATES, rows.texts, task.lists, _MAX_WEIGHTS // len(parts))
    ids, matches = features.ids(rows.texts), features.matches(rows.texts)
    gold = task.tags.encode(rows.texts, rows.spans)
    counts = token_counts(rows.texts)
    starts, counts = (counts.cumsum() - counts)[counts > 0], counts[counts > 0]
    by_feature = _AdaGrad(features.size, len(parts), rate)
    by_match = _AdaGrad(features.flags, len(parts), 3 * rate)
    by_pair = _AdaGrad(task.tags.size, task.tags.size, 3 * rate)
    weights = CrfWeights(by_feature.weights, by_match.weights, parts, by_pair.weights)
    # A step learns these tags, which are made of the used parts.
    tags, used, made_of, raised = np.arange(task.tags.size), np.arange(len(parts)), parts, np.zeros_like(parts[0])
    by_tag, rng = csr_array(parts.T), np.random.default_rng(task.seed)
    size = min(_BATCH_SIZE, max(1, len(counts) // _MIN_STEPS_PER_EPOCH))
    for epoch in range(epochs if len(counts) else 0):
        decay = min(1.0, 2 * (1 - epoch / epochs))
        for batch in shuffled_buckets(counts, size, rng):
            at = positions(starts[batch], counts[batch])
            real, listed = at >= 0, hide_some_matches(matches[at], rng)
            shown = np.where(rng.random((*at.shape, len(TEMPLATES)), np.float32) < dropout, UNKNOWN, ids[at])
            context = context_weights(real)
            scores = weights.part_scores(shown, listed, context)
            if len(task.tags.kinds) > _MOST_UNSAMPLED_KINDS:
                after_outside = by_tag @ scores[real].T + weights.transitions[OUTSIDE, :, None]
                tags, raised = _sampled_tags(after_outside, gold[at[real]], rng)
                used = np.unique(by_tag[tags].indices)
                made_of = parts[np.ix_(used, tags)]
            chain = Chain(weights.transitions[np.ix_(tags, tags)])
            found = chain.gradients(scores[..., used] @ made_of + raised, real, np.searchsorted(tags, gold[at]))
            errors = found.scores @ made_of.T  # (texts, length, used parts)
            far_errors = (context.swapaxes(2, 3) @ errors)[:, real]
            distinct, gradients = _feature_gradients(shown[real], errors[real], far_errors)
            by_feature.step(distinct, used, gradients, decay)
            by_feature.weights[UNKNOWN] = 0
            by_match.step(np.arange(features.flags), used, listed[real].T @ errors[real], decay)
            by_pair.step(tags, tags, found.transitions, decay)
    weights.features *= 1 - dropout
    # Rounded as they are saved, so that the search scores just what will be served.
    rounded = (array.astype(np.float16).astype(np.float32) for array in vars(weights).values())
    return CrfTagger(features, CrfWeights(*rounded))


def _sampled_tags(scores: Floats, gold: Ints, rng: np.random.Generator) -> tuple[Ints, Floats]:
    """Choose the tags of a batch's own kinds and of some rivals, from each token's scores for them, (tags, tokens).

    A likelier kind is drawn more often. Its first tag's score is raised so that it stands for those that were not
    drawn, as in priority sampling. The second result is what to add.
    """
    scores[2::2] = -np.inf  # such a tag is reached only through the one that begins its span
    odds = np.exp(np.maximum(scores - scores.max(axis=0), FLOOR))
    chances = (odds / odds.sum(axis=0)).sum(axis=1)[1::2]
    chances[(gold[gold != OUTSIDE] - 1) // 2] = np.inf
    priorities = chances / (1 - rng.random(len(chances)))
    kinds, rest = np.split(np.argsort(-priorities), [np.isinf(chances).sum() + _RIVALS])
    kinds.sort()
    raised = np.zeros(1 + 2 * len(kinds), np.float32)
    raised[1::2] = np.log(np.maximum(1, priorities[rest].max(initial=0) / chances[kinds]))
    return np.append(OUTSIDE, 2 * kinds[:, None] + [1, 2]), raised


def _feature_gradients(ids: Ints, near: Floats, far: Floats) -> tuple[Ints, Floats]:
    """Sum the tokens' errors for each distinct feature among `ids`, (tokens, templates)."""
    distinct, rows = np.unique(np.concatenate([ids[:, :NEAR].ravel(), ids[:, NEAR:].T.ravel()]), return_inverse=True)
    starts = np.concatenate([np.arange(len(ids)) * NEAR, np.arange(len(ids) * NEAR, ids.size + 1)])
    uses = csc_array((np.ones(ids.size, np.float32), rows, starts), shape=(len(distinct), len(starts) - 1))
    return distinct, uses @ np.concatenate([near, *far])


class _AdaGrad:
    def __init__(self, rows: int, columns: int, rate: float) -> None:
        self.weights: Floats = np.zeros((rows, columns), dtype=np.float32)
        self._squares, self._rate = np.full_like(self.weights, _FIRST_SQUARES), rate

    def step(self, rows: Ints, columns: Ints, gradients: Floats, decay: float) -> None:
        weights: Floats = self.weights
        squares: Floats = self._squares
        width = weights.shape[1]
        if len(columns) < width:  # each cell then counts as a row
            weights, squares, rows = weights.ravel(), squares.ravel(), rows[:, None] * width + columns
        squares[rows] = summed = squares.take(rows, axis=0) + np.square(gradients)
        weights[rows] = weights.take(rows, axis=0) - self._rate * decay * gradients / np.sqrt(summed)
