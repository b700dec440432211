"""The one look at the test rows, after the model has been written."""

import time

import numpy as np

from ensemble_search.budget import Budget
from ensemble_search.bundle import Bundle
from ensemble_search.cluster import tasks
from ensemble_search.cluster.trials import Workers
from ensemble_search.data.dataset import Dataset
from ensemble_search.data.splits import encode_labels
from ensemble_search.embedding import embed
from ensemble_search.errors import UserError
from ensemble_search.outcome import TestResult
from ensemble_search.progress import say
from ensemble_search.records import Finished
from ensemble_search.run import Run
from ensemble_search.selection.layers import Layers, score_layers
from ensemble_search.selection.pool import OUT_OF_SCOPE, Pool
from trainables.member import Ints

_END_OF_COMPARISONS = 1.03


def score_test(
    test: Dataset, bundle: Bundle, layers: Layers, finished: Finished, run: Run, workers: Workers, budget: Budget
) -> TestResult:
    """The written model's decisions and, time allowing, every member's, for the comparisons and the oracle."""
    gold = encode_labels(test, finished.subject.intents, finished.subject.oos_label)
    decision = bundle.decide(test.texts)
    try:
        return TestResult(test, gold, decision, _score_members(test, gold, layers, finished, run, workers, budget))
    except UserError as error:  # the model is written, so its report must be too
        say(f"The members are not compared on the test rows. {error}")
        return TestResult(test, gold, decision, None)


def _score_members(
    test: Dataset, gold: Ints, layers: Layers, finished: Finished, run: Run, workers: Workers, budget: Budget
) -> Layers | None:
    deadline = budget.deadline(_END_OF_COMPARISONS)
    if (gold == OUT_OF_SCOPE).all() or time.monotonic() > deadline:
        return None
    vectors = {}
    for encoder in dict.fromkeys(each.recipe.shared_encoder for each in finished.members if each.recipe.reads_vectors):
        assert encoder is not None
        if (embedded := embed(workers, budget, encoder, test.texts, deadline, run=None)) is None:
            return None
        vectors[encoder] = embedded
    saved = {each.entry.name: (each.recipe, run.member(each.shipped.key)) for each in finished.members}
    logits = dict(tasks.predict(workers, saved, test.texts, vectors, deadline))
    if len(logits) < len(saved):
        return None
    pool = Pool.of(layers.pool.entries, {name: logits[name] for name in saved}, gold, np.arange(len(gold)))
    return score_layers(pool, tasks.score_subsets, layers.architectures)
