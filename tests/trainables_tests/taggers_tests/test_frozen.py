"""An encoder's token vectors, and the ONNX form of the network that reads them."""

import json

import numpy as np
import pytest
import torch

from tests.tiny_encoder import WIDTH, make_tiny_encoder
from tests.trainables_tests.taggers_tests import trips
from trainables.encoders.encoder import Encoders
from trainables.encoders.folder import CONFIG, PROMPT_KEY, EncoderFolder
from trainables.entity_lists.entity_list import EntityList
from trainables.taggers.features import TokenFeatures
from trainables.taggers.frozen.network import FrozenNetwork
from trainables.taggers.frozen.recipe import FrozenTaggerRecipe
from trainables.taggers.frozen.tagger import TEMPLATES, FrozenTagger
from trainables.taggers.network import TokenRows


@pytest.mark.parametrize("prompt", ["", "query: "])
def test_a_token_is_made_of_its_own_subwords(prompt, tmp_path):
    config = make_tiny_encoder(tmp_path) / CONFIG
    config.write_text(json.dumps(json.loads(config.read_bytes()) | {PROMPT_KEY: prompt}))
    folder, text = EncoderFolder(tmp_path), "  Ｈi 👋🏽 e\u0301a 5kg北京"
    (encoding,) = folder.tokenise([text])
    shares = folder.shares(text, encoding)
    pieces = ["".join(np.array(encoding.tokens)[row > 0]).replace("#", "") for row in shares]
    assert pieces == ["hi", "[UNK]", "ea", "5", "kg", "北", "京"]
    np.testing.assert_allclose(shares.sum(axis=1), 1)


def test_tokens_past_the_encoders_reach_have_vectors_too(tmp_path):
    make_tiny_encoder(tmp_path)
    vectors = Encoders(lambda _: tmp_path).token_vectors("tiny", ["rain " * 150 + "z", "z", "q"]).astype(np.float32)
    assert vectors.shape == (153, WIDTH)
    assert vectors.any(axis=1).all()
    assert (vectors[:151] @ vectors[151]).argmax() == 150


def test_onnx_computes_what_torch_does(tmp_path):
    make_tiny_encoder(tmp_path)
    task = trips.task(Encoders(lambda _: tmp_path), [EntityList(entity="city", values={"New York": ()})])
    texts, features = task.watch.texts, TokenFeatures.of(TEMPLATES, task.train.texts, task.lists, 100)
    torch.manual_seed(0)
    network = FrozenNetwork(FrozenTaggerRecipe(encoder="tiny", width=8, hidden=6), task, features).eval()
    for weight in network.parameters():
        torch.nn.init.normal_(weight, std=0.1)
    rows = TokenRows(texts, features)
    rows.by_token["vectors"] = task.encoders.token_vectors("tiny", texts)
    assert rows.by_token["matches"].any()
    tagger = FrozenTagger("tiny", task.encoders, features, network.weights())
    np.testing.assert_allclose(tagger.tag_logits(texts), network.tag_logits(rows), atol=1e-4)
