"""Guessing labels for the logs from one job's rows. Temperatures and thresholds too come from those rows alone."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ensemble_search.model.classifier import scores
from ensemble_search.run.jobs import Guessed, Guesses
from ensemble_search.training.self_training.settling import settle
from ensemble_search.training.self_training.spreading import spread
from trainables.arrays import Floats, Ints
from trainables.catalog import AnyRecipe
from trainables.encoders.pooling import unit
from trainables.intent_names import with_intent_phrases
from trainables.member import LabelledTexts, Task

_FAMILIARITY_BARS = np.arange(1, 11) / 20
_SURE_SHARE, _MOST_OF_AN_INTENT = 0.75, 0.9
_LEAST_CLOSENESS = 0.25
_CHUNK = 256


def guess(
    judge: AnyRecipe, teachers: Sequence[AnyRecipe], task: Task, logs: Sequence[str], described: Sequence[int] = ()
) -> Guessed:
    """Guess the logs' labels by the teachers' mean. `judge`, which is one of them, tells which texts are familiar.

    The `described` intents have no row but their description.
    """
    objective, watch = task.objective, task.watch
    if not watch.texts:
        return _from_descriptions(task, str(judge.shared_encoder), logs)
    members = [recipe.fit(task) for recipe in teachers]
    watched, logits = ([scores(member, texts) for member in members] for texts in (watch.texts, logs))
    calibrations = [objective.calibrate(each, watch.labels) for each in watched]

    def mean(logits: Sequence[Floats]) -> Floats:
        each = [objective.probabilities(own, *fitted) for own, fitted in zip(logits, calibrations, strict=True)]
        return np.mean(each, axis=0)

    threshold = objective.fit_threshold(lambda: mean(watched), watch.labels)
    if objective.competing or not judge.shared_encoder:
        usual, closeness = (each[teachers.index(judge)].max(axis=1) for each in (watched, logits))
    else:  # where intents do not compete, a top logit is only the likeliest one's score
        usual, closeness = (_nearest(task, judge.shared_encoder, texts) for texts in (watch.texts, logs))
    familiarity = np.searchsorted(np.sort(usual), closeness) / len(usual)
    familiar, probabilities = np.flatnonzero(familiarity >= _least_familiarity(familiarity)), mean(logits)

    def guesses(rows: Ints, share: float | None = None) -> Guesses:
        if not len(rows):
            return Guesses()
        labels, own = objective.decide(probabilities[rows], threshold), probabilities[rows]
        kept = np.arange(len(rows))
        if share is not None:
            kept = _surest(objective.best(labels, own), objective.certainty(labels, own), share)
        flags = objective.indicators(labels[kept], len(task.intents))
        return Guesses(rows=rows[kept].tolist(), intents=[np.flatnonzero(each).tolist() for each in flags])

    labelled = task.train.followed_by(watch)
    # With more labels than logs, neither the rows that were set aside nor the logs make the guesses any better.
    if len(familiar) > len(labelled.texts):
        whole, texts = replace(task, train=labelled), [logs[row] for row in familiar.tolist()]
        probabilities[familiar] = mean([scores(recipe.fit(whole), texts) for recipe in teachers])
        if judge.shared_encoder and objective.competing:  # neighbours share only some of several intents
            known = with_intent_phrases(whole)
            vectors = task.encoders.embed(judge.shared_encoder, [*known.texts, *texts])
            probabilities[familiar] = spread(vectors, task.indicators(known), probabilities[familiar])
    both = [guesses(familiar), guesses(familiar, _SURE_SHARE)]
    if described and judge.shared_encoder:  # their texts are unfamiliar, or are taken for another intent's
        settled = _from_descriptions(replace(task, train=labelled), judge.shared_encoder, logs).sure
        own = {row: each for row, each in zip(settled.rows, settled.intents, strict=True) if each[0] in described}
        merged = (dict(zip(each.rows, each.intents, strict=True)) | own for each in both)
        both = [Guesses(rows=tuple(each), intents=tuple(each.values())) for each in merged]
    return Guessed(familiarity=familiarity.tolist(), familiar=both[0], sure=both[1])


def _from_descriptions(task: Task, encoder: str, logs: Sequence[str]) -> Guessed:
    """Guess with no rows to watch. Of each intent's texts, those that are unsure or far from its rows are left out."""
    probabilities, closeness, _ = settle(task, encoder, logs)
    intents, rows = probabilities.argmax(axis=1), np.flatnonzero(closeness >= _LEAST_CLOSENESS)
    if len(rows):
        rows = rows[_surest(intents[rows], (probabilities.max(axis=1) * closeness)[rows], share=len(rows))]
    guesses = Guesses(rows=rows.tolist(), intents=intents[rows, None].tolist())
    return Guessed(familiarity=(), familiar=guesses, sure=guesses)


def _nearest(task: Task, encoder: str, texts: Sequence[str]) -> Floats:
    """Give each text's cosine with the closest training row."""
    rows = unit(task.encoders.embed(encoder, task.train.texts))
    chunks = (unit(task.encoders.embed(encoder, texts[at : at + _CHUNK])) for at in range(0, len(texts), _CHUNK))
    return np.concatenate([(chunk @ rows.T).max(axis=1) for chunk in chunks])


def _least_familiarity(familiarity: np.ndarray) -> float:
    """Find the familiarity below which most texts are out of scope. Those in scope spread evenly from 0 to 1."""
    alike = 2 * np.mean(familiarity >= 0.5) * _FAMILIARITY_BARS
    strangers = np.mean(familiarity[:, None] < _FAMILIARITY_BARS, axis=0) - alike
    return float(_FAMILIARITY_BARS[(strangers - alike).argmax()])


def _surest(intents: Ints, certainty: Floats, share: float) -> Ints:
    """Pick each intent's surest rows. One that is guessed often gives fewer, or it would swallow its neighbours."""
    order, counts = np.lexsort((-certainty, intents)), np.bincount(intents)
    ranks = np.arange(len(order)) - np.searchsorted(intents[order], intents[order])
    quotas = np.minimum(_MOST_OF_AN_INTENT * counts, share * np.sqrt(counts * counts[counts > 0].mean()))
    return np.sort(order[ranks < quotas[intents[order]]])


def with_guesses(task: Task, logs: Sequence[str], guesses: Guesses) -> Task:
    """Add the guessed texts of the logs to the task's training rows."""
    names = [tuple(task.intents[at] for at in each) for each in guesses.intents]
    labels = task.objective.targets([each[0] if len(each) == 1 else each for each in names], task.intents)
    return replace(task, train=task.train.followed_by(LabelledTexts([logs[row] for row in guesses.rows], labels)))
