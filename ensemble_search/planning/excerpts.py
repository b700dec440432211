"""Learning from the long rows which passages tell a text's intent, and so what members are to read of each.

A row's label is of the whole text. Words that go with that label in other rows point to its passage, and a model of
those passages' words then finds them with no label. No row's excerpt is chosen by a model that was fitted on that row,
so a held-out row is judged as a new text would be.
"""

import random
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain

import numpy as np

from ensemble_search.data.splits import Rows
from ensemble_search.model.excerpts import PassagePooling, Scores, spread_excerpt
from trainables.arrays import Flags, Ints, Sparse
from trainables.passages import Passage, is_long, joined_text, passages
from trainables.text import units

_FOLDS = 5
_MOST_LEARNED_ROWS = 5000
_MOST_WORDS_KEPT = 5000
_CHANCE_LOG_RATIO = 0.3
"""A word must be this much commoner in an intent's rows than in all, as a log, to count for it."""
_SHARPNESS = 12.0
_PENALTY, _STEPS = 0.5, 30
_FEW_ROWS = 20
_MOST_PASSAGES, _MARGIN = 3, 1.0


def with_excerpts(rows: Rows, logs: Sequence[str]) -> tuple[Rows, PassagePooling]:
    """Give the rows an excerpt of each long text, theirs or the logs'. Also return how a model is to choose one."""
    texts = [*rows.texts, *logs]
    long = np.flatnonzero([is_long(text) for text in texts])
    if not len(long):
        return rows, PassagePooling()
    corpus = _Corpus(rows, texts, long)
    labelled = long[corpus.labels[long].sum(axis=1) > 0]
    learned = labelled[:: 1 + len(labelled) // _MOST_LEARNED_ROWS]

    targets, surest = corpus.intent_evidence()
    # Few long rows teach little, so what their passages share with any intent's rows counts too.
    relevance = corpus.priors + surest * _SHARPNESS * _FEW_ROWS / (_FEW_ROWS + len(labelled) ** 2 / _FEW_ROWS)
    for fold in range(_FOLDS):
        own = corpus.folds[corpus.owners] == fold
        relevance[own] += corpus.words[own] @ corpus.fit(targets, learned[corpus.folds[learned] != fold])

    by_text = [(texts[row], found, relevance[some]) for row, found, some in corpus.long_texts()]
    focused = {each[0]: _focused_excerpt(*each, several=not rows.objective.competing) for each in by_text}
    is_spread = len(learned) >= _FEW_ROWS and _is_spread(corpus, focused, learned)
    excerpts = {each[0]: spread_excerpt(*each).text for each in by_text} if is_spread else focused

    weights = corpus.fit(targets, learned).round(3)
    kept = [at for at in np.argsort(-np.abs(weights), kind="stable")[:_MOST_WORDS_KEPT].tolist() if weights[at]]
    vocabulary = list(corpus.columns)
    pooling = PassagePooling(words={vocabulary[at]: float(weights[at]) for at in kept}, is_spread=is_spread)
    if len(learned) >= _FEW_ROWS:  # taggers then know small talk too
        pooling = pooling.model_copy(update={"least_confidence": 0.0})
    return replace(rows, excerpts=excerpts), pooling


def _focused_excerpt(text: str, found: Sequence[Passage], relevance: Scores, *, several: bool) -> str:
    """Join the most relevant passage and the few that come near it. Several intents may take twice as many."""
    best = np.argsort(-relevance, kind="stable")[: _MOST_PASSAGES * (1 + several)]
    near = best[relevance[best] >= relevance.max() - _MARGIN * (1 + several)]
    return joined_text(text, [found[at] for at in np.sort(near).tolist()])


def _is_spread(corpus: "_Corpus", focused: dict[str, str], rows: Ints) -> bool:
    """Say whether the rest of these rows tells their intents at least half as well as their excerpts, beyond chance."""
    rest = {}
    for row, found, _ in corpus.long_texts():
        text = corpus.texts[row]
        others = [each for each in found if each.zone == "body" and joined_text(text, [each]) not in focused[text]]
        rest[text] = joined_text(text, others)
    shuffled = dict(zip(random.Random(0).sample(list(rest), len(rest)), rest.values(), strict=True))
    return 2 * corpus.misses(rest, rows) < corpus.misses(focused, rows) + corpus.misses(shuffled, rows)


class _Corpus:
    """The texts as sets of words, and the long ones' passages too, end to end."""

    def __init__(self, rows: Rows, texts: Sequence[str], long: Ints) -> None:
        from scipy.sparse import csr_array

        self.texts, self._long = texts, long
        self._passages = [passages(texts[row]) for row in long.tolist()]
        self.owners = np.repeat(long, [len(found) for found in self._passages])
        """The text that each passage is of."""
        self.priors = np.concatenate([PassagePooling().relevance(texts[row], it) for row, it, _ in self.long_texts()])
        """Each passage's relevance before anything is learned."""
        self.folds = np.append(rows.groups, np.arange(len(texts) - len(rows.texts))) % _FOLDS
        pairs = rows.objective.pairs(rows.labels)
        self.labels = csr_array((np.ones(len(pairs[0])), pairs), shape=(len(texts), len(rows.intents)))

        cut = [units(texts[row][each.start : each.end]) for row, found, _ in self.long_texts() for each in found]
        self.columns = {word: column for column, word in enumerate(dict.fromkeys(chain.from_iterable(cut)))}
        self.words = self._as_rows(cut)
        whole: list[list[str]] = [[] if is_long(text) else units(text) for text in texts]
        for row, words, passage in zip(self.owners.tolist(), cut, chain(*self._passages), strict=True):
            whole[row] += () if passage.zone == "quote" else words
        self._has_word = self._as_rows(whole).sign()

    def long_texts(self) -> Iterator[tuple[int, list[Passage], slice]]:
        """Yield each long text's position, its passages, and where they stand among all."""
        for row, found, start in zip(self._long, self._passages, self.owners.searchsorted(self._long), strict=True):
            yield int(row), found, slice(start, start + len(found))

    def intent_evidence(self) -> tuple[Scores, Scores]:
        """Give the chance that each passage is the one that tells its text's label, and its best score for any."""
        targets, surest = np.zeros(len(self.owners)), np.zeros(len(self.owners))
        by_fold = [self._word_scores(self._has_word, self.folds != fold) for fold in range(_FOLDS)]
        for row, _, some in self.long_texts():
            scores = (self.words[some] @ by_fold[self.folds[row]]).toarray()  # (passages, intents)
            surest[some] = scores.max(axis=1)
            if len(intents := self.labels[[row]].indices):
                odds = _SHARPNESS * scores[:, intents] + self.priors[some, None]
                odds = np.exp(odds - odds.max(axis=0))
                targets[some] = (odds / odds.sum(axis=0)).mean(axis=1)
        return targets, surest

    def fit(self, targets: Scores, rows: Ints) -> Scores:
        """Weigh the words, so that a softmax over each of these rows' passages gives the targets."""
        from scipy.optimize import minimize

        own = np.isin(self.owners, rows)
        if not own.any() or not self.columns:
            return np.zeros(len(self.columns))
        words, priors, targets = self.words[own], self.priors[own], targets[own]
        _, starts, counts = np.unique(self.owners[own], return_index=True, return_counts=True)

        def loss_and_gradient(weights: Scores) -> tuple[float, Scores]:
            scores = words @ weights + priors
            scores -= np.repeat(np.logaddexp.reduceat(scores, starts), counts)
            loss = _PENALTY * weights @ weights / 2 - targets @ scores
            return loss, _PENALTY * weights + words.T @ (np.exp(scores) - targets)

        start = np.zeros(len(self.columns))
        return minimize(loss_and_gradient, start, jac=True, method="L-BFGS-B", options={"maxiter": _STEPS}).x

    def misses(self, excerpts: dict[str, str], rows: Ints) -> int:
        """Count how many of these rows' intents the words of their excerpts miss, out of fold."""
        words = self._as_rows([units(excerpts.get(text, text)) for text in self.texts])
        misses = 0
        for fold in range(_FOLDS):
            own = rows[self.folds[rows] == fold]
            scores = (words[own] @ self._word_scores(words.sign(), self.folds != fold)).toarray()
            ranks, wanted = (-scores).argsort(axis=1).argsort(axis=1), self.labels[own].toarray()
            misses += int(wanted[ranks >= wanted.sum(axis=1, keepdims=True)].sum())
        return misses

    def _word_scores(self, has_word: Sparse, usable: Flags) -> Sparse:
        """Score how far each word speaks for each intent in the usable texts, (words, intents)."""
        usable = usable & (self.labels.sum(axis=1) > 0)
        has_word, labels = has_word[usable], self.labels[usable]
        counts = (has_word.T @ labels).tocoo()
        expected = has_word.sum(axis=0)[counts.row] * labels.sum(axis=0)[counts.col] / usable.sum()
        counts.data = np.maximum(0, np.log((counts.data + 1) / (expected + 1)) - _CHANCE_LOG_RATIO)
        return counts.tocsr()

    def _as_rows(self, texts: Sequence[Sequence[str]]) -> Sparse:
        """Mark each text's words in a row of length 1. Those that no passage has are left out."""
        from scipy.sparse import csr_array

        found = [sorted({self.columns[word] for word in words if word in self.columns}) for words in texts]
        counts = np.array([len(each) for each in found])
        values = np.repeat(1 / np.sqrt(counts.clip(min=1)), counts)
        columns = np.fromiter(chain.from_iterable(found), dtype=np.int64)
        return csr_array((values, columns, np.append(0, counts.cumsum())), shape=(len(texts), len(self.columns)))
