"""A model holds each encoder in the one form that it runs in."""

import subprocess
import sys

import numpy as np
import pytest
from safetensors.numpy import load_file, save_file

from ensemble_search.model.agreement import SavedMember
from ensemble_search.model.export import rewrite_model, write_model
from ensemble_search.model.manifest import ModelInfo
from ensemble_search.model.policy import Mean, Part, Policy, Stage
from tests import toy
from tests.tiny_encoder import make_tiny_encoder
from trainables.encoders import hub
from trainables.encoders.encoder import Encoders
from trainables.encoders.folder import INT8_WEIGHTS, WEIGHTS
from trainables.frozen.recipe import FrozenRecipe

TEXTS = [text for text, _ in toy.rows(endings=[" tomorrow"])]


@pytest.fixture
def encoder(tmp_path):
    hub.prepare(str(make_tiny_encoder(tmp_path / "source")), tmp_path / "encoder")
    return tmp_path / "encoder"


def export(encoder, trained_exact=(), marked_exact=()):
    """The written model, which must answer just as the member did, and the weights that it holds."""
    task, recipe = toy.task(encoders=Encoders(lambda name: encoder, exact=trained_exact)), FrozenRecipe(encoder="e")
    member, saved, model = recipe.fit(task), encoder.with_name("member"), encoder.with_name("model")
    saved.mkdir()
    member.save(saved)
    info = ModelInfo(intents=task.intents, language="en", exact_encoders=marked_exact)
    policy, logits = Policy(stages=(Stage(rule=Mean(parts=(Part(member="head"),))),)), member.logits(TEXTS)
    classifier = write_model(model, info, policy, {"head": SavedMember(recipe, saved, TEXTS, logits)}, {"e": encoder})
    assert sorted(path.name for path in (model / "encoders/0").iterdir()) == ["config.json", WEIGHTS, "tokenizer.json"]
    assert np.array_equal(classifier.members["head"].logits(TEXTS), logits)
    return classifier, (model / "encoders/0" / WEIGHTS).read_bytes()


def test_it_holds_the_int8_weights_alone_and_loads_with_no_library_that_trains(encoder, tmp_path):
    classifier, weights = export(encoder)
    assert weights == (encoder / INT8_WEIGHTS).read_bytes()
    assert len(weights) < (encoder / WEIGHTS).stat().st_size / 1.5
    again = rewrite_model(tmp_path / "again", classifier, tmp_path / "model", classifier.manifest, TEXTS, None)
    assert again.manifest.id == classifier.manifest.id
    script = (
        "import sys; from ensemble_search import Classifier; Classifier.load(sys.argv[1]).predict(['hi']);"
        "print({'onnx', 'torch', 'transformers', 'scipy', 'pyarrow', 'ray'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script, tmp_path / "model"], text=True) == "set()\n"


def test_an_encoder_that_the_search_ran_in_full_precision_ships_so(encoder):
    assert export(encoder, trained_exact=("e",), marked_exact=("e",))[1] == (encoder / WEIGHTS).read_bytes()


def test_the_encoder_of_an_earlier_run_ships_as_it_is(encoder):
    (encoder / INT8_WEIGHTS).unlink()
    assert export(encoder)[1] == (encoder / WEIGHTS).read_bytes()


def test_full_precision_is_shipped_if_a_member_from_a_gpu_does_not_bear_int8(encoder):
    weights = load_file(encoder / WEIGHTS)
    # A first dimension that dwarfs the others, and is then taken away, leaves them no precision in int8.
    weights["embeddings.word_embeddings.weight"][:, 0] += 500
    weights["embeddings.position_embeddings.weight"][:, 0] -= 500
    save_file(weights, encoder / WEIGHTS)
    hub.write_int8(encoder)
    classifier, shipped = export(encoder, trained_exact=("e",))
    assert (classifier.manifest.exact_encoders, shipped) == (("e",), (encoder / WEIGHTS).read_bytes())
