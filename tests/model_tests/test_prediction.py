"""The `intents` of a multi-label model's predictions."""

import numpy as np

from ensemble_search.model.dialogue import NO_STATE
from ensemble_search.model.folder import verify
from ensemble_search.model.policy import Mean, Part, Policy, Stage, Vote
from ensemble_search.model.prediction import Findings, predictions
from trainables.objective import SeveralIntents


def predicted(model, rule, **logits):
    intents = tuple("abcdefghijklmn"[: len(logits["x"])])
    policy = Policy(stages=(Stage(rule=rule),), objective=SeveralIntents())
    manifest = verify(model).model_copy(update={"intents": intents, "policy": policy})
    decision = policy.decide(lambda member, rows: np.array([logits[member]], dtype=np.float32), 1, len(intents))
    return next(predictions(manifest, ["text"], [NO_STATE], Findings(decision, [[]], np.array([False]), {})))


def names(ranked):
    return "".join(each["intent"] for each in ranked)


def test_an_answer_may_be_longer_than_the_ranking(tiny_model):
    prediction = predicted(tiny_model, Mean(parts=(Part(member="x"),)), x=np.arange(14) - 1.5)
    assert (names(prediction["intents"]), names(prediction["ranking"])) == ("nmlkjihgfedc", "nmlkjihgfe")


def test_an_empty_answer_has_no_intent_and_keeps_its_ranking(tiny_model):
    prediction = predicted(tiny_model, Mean(parts=(Part(member="x"),)), x=[-3, -1])
    assert (prediction["intent"], prediction["intents"], names(prediction["ranking"])) == (None, [], "ba")


def test_what_a_vote_chose_comes_before_a_likelier_intent(tiny_model):
    rule = Vote(groups=((Part(member="x", threshold=0.2), Part(member="y", threshold=0.8)),))
    prediction = predicted(tiny_model, rule, x=[-1.5, -0.5, 0], y=[0.5, 1.3, 1.3])
    assert (prediction["intent"], names(prediction["intents"]), names(prediction["ranking"])) == ("c", "cb", "cba")
    assert prediction["ranking"][2]["confidence"] > prediction["ranking"][1]["confidence"]
