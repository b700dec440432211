"""The one look at the test rows, after the model has been written."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from ensemble_search.data.dataset import Dataset
from ensemble_search.errors import UserError
from ensemble_search.evaluation.entities.rows import TaggedRows
from ensemble_search.evaluation.rows import ScoredRows, labels_of, oos_label_of
from ensemble_search.evaluation.scoring import predict
from ensemble_search.model.classifier import Classifier, excerpt_texts
from ensemble_search.progress import say
from ensemble_search.selection.intents.adapting import Traffic
from ensemble_search.selection.intents.exhaustive import Scorer
from ensemble_search.selection.intents.votes import VoteScores, score_votes
from trainables.arrays import Floats


@dataclass(frozen=True)
class FinalTest:
    dataset: Dataset
    scored: ScoredRows
    """By the written model."""
    votes: VoteScores | None
    """Every member and every subset on the in-scope rows. None if there are none, or the time limit left no room."""
    tagged: TaggedRows | None = None
    """None if the rows mark no entities."""
    traffic: Traffic | None = None
    """The model's members' logits for all the rows. None whenever `votes` is."""


def score_test(
    test: Dataset | None,
    classifier: Classifier,
    votes: VoteScores,
    predict_members: Callable[[Sequence[str]], Mapping[str, Floats] | None],
    score_subsets: Scorer,
) -> FinalTest | None:
    """Score the written model and, time allowing, every member and subset, for the comparisons and the oracle."""
    if not test:
        return None
    manifest, objective = classifier.manifest, classifier.manifest.policy.objective
    gold = objective.targets(labels_of(test, manifest), manifest.intents, oos_label_of(manifest))
    predicted = predict(classifier, test)
    test_votes = traffic = None
    try:
        if objective.in_scope(gold).any() and (logits := predict_members(excerpt_texts(classifier, test.texts))):
            test_votes = score_votes(votes.pool.on(logits, gold), score_subsets, votes.architectures)
            traffic = Traffic(votes.pool.entries, {name: logits[name] for name in manifest.policy.members}, gold)
    except UserError as error:  # the model is written, so its report must be too
        say(f"The members are not compared on the test rows. {error}")
    return FinalTest(test, predicted.scored, test_votes, predicted.tagged(test), traffic)
