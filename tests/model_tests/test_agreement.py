"""A model is written only if all of its policy answers as the search scored it."""

import numpy as np
import pytest

from ensemble_search import Classifier
from ensemble_search.errors import UserError
from ensemble_search.model.agreement import SavedMember
from ensemble_search.model.export import write_model
from ensemble_search.model.folder import verify
from ensemble_search.model.manifest import ModelInfo
from ensemble_search.model.policy import Detector, Mean, Part, Policy, Stage
from tests import toy

TEXTS = [text for text, _ in toy.rows()]
A, B = (Mean(parts=(Part(member=name, temperature=0.1),)) for name in "ab")
WATCHING = Detector(weights={"b": 1.0}, confidence_weight=0.0, threshold=-100.0)


@pytest.fixture
def export(tiny_model, tmp_path):
    """Writes a model of two equal members. The search is made to have stored `change(logits)` for the one named b."""
    logits, manifest = Classifier.load(tiny_model).members["tfidf"].logits(TEXTS), verify(tiny_model)
    saved = manifest.members["tfidf"].recipe, tiny_model / "members/tfidf", TEXTS

    def write(stages, change, held_out=None):
        members = {"a": SavedMember(*saved, logits), "b": SavedMember(*saved, change(logits), held_out)}
        info = ModelInfo(intents=manifest.intents, language="en")
        return write_model(tmp_path / "model", info, Policy(stages=stages), members, {})

    return write


@pytest.mark.parametrize(
    ("stages", "change"),
    [
        pytest.param((Stage(rule=B, exit_confidence=0.9), Stage(rule=A)), np.negative, id="only in an early stage"),
        pytest.param((Stage(rule=A, detector=WATCHING),), np.zeros_like, id="only in the detector"),
        pytest.param((Stage(rule=B, detector=WATCHING),), lambda logits: logits + 0.5, id="hidden by the softmax"),
    ],
)
def test_a_difference_in_any_part_of_the_policy_is_found(export, stages, change):
    assert export(stages, lambda logits: logits + 1e-4).manifest.policy.stages == stages
    with pytest.raises(UserError, match=r"\bb answers differently here"):
        export(stages, change)


def test_a_difference_that_training_texts_hide_is_found_on_held_out_logits(export):
    def change(logits):
        return logits + np.float32([0.2, 0, 0])

    export((Stage(rule=B),), change)
    unsure = np.random.default_rng(0).normal(0, 0.2, (len(TEXTS), 3)).astype(np.float32)
    with pytest.raises(UserError, match="b answers differently here"):
        export((Stage(rule=B),), change, unsure)


def test_an_unchanged_member_passes_even_with_many_texts_on_the_threshold(export):
    on_it = WATCHING.model_copy(update={"threshold": float(np.float32(0.1))})
    tied = np.tile(np.float32([0.1, 0, 0]), (len(TEXTS), 1))
    assert export((Stage(rule=B, detector=on_it),), lambda logits: logits, tied).manifest.policy.rejects
