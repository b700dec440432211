"""A large word table is stored in a few bits, and is the same table wherever it is read."""

import json

import numpy as np
import pytest
from safetensors.numpy import load_file, save_file

from testbed.tiny_encoder import WIDTH, make_tiny_encoder
from trainables.encoders import hub
from trainables.encoders.bert_weights import BertWeights
from trainables.encoders.encoder import Encoder
from trainables.encoders.folder import CONFIG, PACKED_KEY, TOKENIZER, WEIGHTS, EncoderFolder
from trainables.encoders.torch_encoder import load_transformer

ROWS, WORDS = 100_001, "embeddings.word_embeddings.weight"
TABLE = np.random.default_rng(0).normal(np.arange(WIDTH) / 10, 1, (ROWS, WIDTH)).astype(np.float32)
TEXTS = ["Will it rain?", "今天天气", "ñ 👍 Привет"]


def prepared(folder, **config):
    source = make_tiny_encoder(folder / "source")
    save_file(load_file(source / WEIGHTS) | {WORDS: TABLE}, source / WEIGHTS)
    config = json.loads((source / CONFIG).read_bytes()) | {"vocab_size": ROWS, PACKED_KEY: True} | config
    (source / CONFIG).write_text(json.dumps(config))
    cased = json.loads((source / TOKENIZER).read_bytes())
    cased["normalizer"]["lowercase"] = False
    cased["model"]["vocab"] |= {"A": 1000, "Oslo": 1001}
    (source / TOKENIZER).write_text(json.dumps(cased))
    hub.prepare(str(source), folder / "prepared")
    return folder / "prepared"


def table_of(folder, int8=True):
    return BertWeights(EncoderFolder(folder), int8).words()(np.arange(ROWS))


@pytest.fixture(scope="module")
def packed(tmp_path_factory):
    return prepared(tmp_path_factory.mktemp("packed"))


def test_it_takes_half_the_room_and_gives_nearly_the_same_vectors(packed, tmp_path):
    plain = prepared(tmp_path, **{PACKED_KEY: False})
    small, large = (EncoderFolder(each).weights(int8=True).stat().st_size for each in (packed, plain))
    assert small < 0.45 * large
    assert (Encoder(packed).embed(TEXTS) * Encoder(plain).embed(TEXTS)).sum(axis=1).min() > 0.98


def test_commoner_pieces_are_closer_and_only_those_that_no_text_has_are_lost(packed):
    errors = np.square(table_of(packed) - TABLE).mean(axis=1)
    assert errors[:1001].max() < 0.1 < 0.5 < errors[1001]
    assert errors[1002:10_000].mean() < errors[30_000:40_000].mean() < errors[-10_000:].mean() < 0.13


def test_a_prompt_keeps_the_pieces_with_capitals(tmp_path):
    assert np.square(table_of(prepared(tmp_path, sentence_prompt="Oslo: ")) - TABLE)[1001].mean() < 0.05


def test_both_precisions_torch_and_a_copy_read_one_table(packed, tmp_path):
    hub.prepare(str(packed), tmp_path / "copy")
    in_torch = load_transformer(packed).get_input_embeddings().weight.detach().numpy()
    for other in table_of(packed, int8=False), in_torch, table_of(tmp_path / "copy"):
        np.testing.assert_array_equal(other, table_of(packed))


def test_a_fine_tuned_copy_is_packed_again_with_little_change(packed, tmp_path):
    for name in CONFIG, TOKENIZER:
        (tmp_path / name).write_bytes((packed / name).read_bytes())
    weights = {name: tensor.half().numpy() for name, tensor in load_transformer(packed).state_dict().items()}
    save_file(weights, tmp_path / WEIGHTS)
    assert hub.settle_precision(tmp_path, TEXTS, shrink=True)
    assert BertWeights(EncoderFolder(tmp_path)).is_packed
    assert np.square(table_of(tmp_path) - table_of(packed)).mean() < 0.002
