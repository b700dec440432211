import json
import shutil
import subprocess
import sys

import numpy as np
import pytest
import torch
from tokenizers import SentencePieceUnigramTokenizer
from transformers import AutoConfig, AutoModel, AutoModelForMaskedLM

from tests import toy
from tests.tiny_encoder import WIDTH, make_tiny_encoder
from trainables.encoders import hub, onnx_encoder
from trainables.encoders.bert_weights import BertWeights
from trainables.encoders.encoder import Encoder, Encoders
from trainables.encoders.folder import INT8_WEIGHTS, WEIGHTS, EncoderFolder
from trainables.encoders.tokenizer import open_tokenizer, pack_pieces
from trainables.encoders.torch_encoder import TorchEncoder, load_transformer

TEXTS = ["play a song", "rain today?", "", "你好", "x", "stop a song", "é🙂\ud800\x00", "long " * 400]


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    return make_tiny_encoder(tmp_path_factory.mktemp("tiny"))


@pytest.fixture(params=[False, True], ids=["rounded as it loads", "stored in int8"])
def either(tiny, tmp_path, request):
    hub.prepare(str(tiny), tmp_path / "prepared")
    if not request.param:
        (tmp_path / "prepared" / INT8_WEIGHTS).unlink()
    return tmp_path / "prepared"


def random_encoder(folder, tiny, kind, build=AutoModel, dtype=torch.float32):
    sizes = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2, "max_position_embeddings": 130}
    inner = {"hidden_dim" if kind == "distilbert" else "intermediate_size": 48}
    torch.manual_seed(0)
    model = build.from_config(AutoConfig.for_model(kind, vocab_size=200, **sizes, **inner))
    for weight in model.parameters():
        weight.data += 0.2 * torch.randn_like(weight)
    model.to(dtype).save_pretrained(folder)
    shutil.copy(tiny / "tokenizer.json", folder)
    return EncoderFolder(folder)


def on_onnx(folder, ids, int8):
    return np.array([*onnx_encoder.OnnxEncoder(BertWeights(folder, int8), [1, 2], int8).states(ids)])


@pytest.mark.parametrize("build", [AutoModel, AutoModelForMaskedLM])
@pytest.mark.parametrize("kind", ["bert", "roberta", "xlm-roberta", "mpnet", "distilbert"])
def test_the_onnx_graph_computes_what_transformers_does(tmp_path, tiny, kind, build):
    folder = random_encoder(tmp_path, tiny, kind, build)
    assert Encoder(tmp_path).has_fast_form
    ids = np.random.default_rng(0).integers(5, 200, (2, 128))
    expected = np.array(TorchEncoder(folder, [1, 2], "cpu", mixed=False).states(ids))
    assert np.abs(on_onnx(folder, ids, int8=False) - expected).max() < 1e-4
    assert 1e-4 < np.abs(on_onnx(folder, ids, int8=True) - expected).mean() < 0.05

    hub.write_int8(tmp_path)
    in_the_run = on_onnx(folder, ids, int8=True)
    assert 1e-4 < np.abs(in_the_run - expected).mean() < 0.05
    assert np.abs(on_onnx(folder, ids, int8=False) - expected).max() < 1e-4

    (tmp_path / INT8_WEIGHTS).replace(tmp_path / WEIGHTS)  # as a model holds it
    assert np.array_equal(on_onnx(folder, ids, int8=True), in_the_run)
    in_torch = np.array(TorchEncoder(folder, [1, 2], "cpu", mixed=False).states(ids))
    assert np.abs(on_onnx(folder, ids, int8=False) - in_torch).max() < 1e-4
    assert 1e-4 < np.abs(in_torch - expected).mean() < 0.05


@pytest.mark.parametrize(("kind", "dtype"), [("electra", torch.float32), ("bert", torch.bfloat16)])
def test_other_encoders_run_in_torch(tmp_path, tiny, kind, dtype):
    random_encoder(tmp_path, tiny, kind, dtype=dtype)
    encoder = Encoder(tmp_path)
    assert not encoder.has_fast_form
    assert np.allclose(encoder.embed(TEXTS), [encoder.embed([text])[0] for text in TEXTS], atol=1e-5)


def configure(folder, **settings):
    (folder / "config.json").write_text(json.dumps(json.loads((folder / "config.json").read_bytes()) | settings))


@pytest.mark.parametrize(
    ("kind", "settings"),
    [
        ("bert", {"is_causal": True}),
        ("mpnet", {"pad_token_id": 0}),
        ("distilbert", {"activation": "relu", "hidden_act": "gelu"}),
        ("distilbert", {"layer_norm_eps": 0.1}),
        ("distilbert", {"num_attention_heads": 4}),
    ],
)
def test_what_the_graph_would_get_wrong_runs_in_torch_once_it_is_prepared(tmp_path, tiny, kind, settings):
    source = random_encoder(tmp_path / "source", tiny, kind).path
    hub.prepare(str(source), tmp_path / "usual")
    configure(source, **settings)
    hub.prepare(str(source), tmp_path / "unusual")
    assert [Encoder(tmp_path / name).has_fast_form for name in ("usual", "unusual", "source")] == [True, False, True]
    ids = torch.tensor([EncoderFolder(source).tokenise(["play a song"])[0].ids])
    expected = load_transformer(source)(ids).last_hidden_state[0, 1:-1].detach().numpy()
    assert np.abs(Encoder(tmp_path / "unusual").tokens(["play a song"])[0].states - expected).max() < 1e-4
    # The source stands for a stored model's encoder, which goes on as it was trained.
    assert np.abs(Encoder(source, exact=True).tokens(["play a song"])[0].states - expected).max() > 0.01


@pytest.mark.parametrize("int8", [False, True])
def test_no_kernel_is_taken_from_the_hub(tmp_path, monkeypatch, int8):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    configure(make_tiny_encoder(tmp_path), attn_implementation="kernels-community/flash-attn2", return_dict=False)
    hub.settle_precision(tmp_path, TEXTS, shrink=int8)
    assert BertWeights(EncoderFolder(tmp_path)).is_int8 == int8
    model = load_transformer(tmp_path)
    # Where this is true, `train` and `eval` fetch kernels for whichever device the model is on by then.
    assert not model.train().use_kernels
    assert model.config._attn_implementation == "sdpa"
    assert model(torch.tensor([[2, 3]])).last_hidden_state.shape == (1, 2, WIDTH)


def test_cpus_that_saturate_get_the_same_vectors(either, monkeypatch):
    usual = Encoder(either).embed(TEXTS)
    monkeypatch.setattr(onnx_encoder, "signed_weights_are_exact", lambda: False)
    assert np.allclose(Encoder(either).embed(TEXTS), usual, atol=1e-6)


def test_an_int8_vector_does_not_depend_on_its_neighbours(either):
    encoder = Encoder(either)
    together = encoder.embed(TEXTS * 40)
    assert together.shape == (40 * len(TEXTS), 2 * WIDTH)
    assert np.allclose(np.linalg.norm(together, axis=1), 1)
    assert np.allclose(together, [encoder.embed([text])[0] for text in TEXTS] * 40, atol=1e-6)


def test_only_the_encoders_named_exact_run_in_float32(tiny):
    encoders = Encoders(lambda name: tiny, exact=["slow"])
    assert np.array_equal(encoders.embed("slow", TEXTS), Encoder(tiny, exact=True).embed(TEXTS))
    assert 0 < np.abs(encoders.embed("slow", TEXTS) - encoders.embed("fast", TEXTS)).max() < 1e-2
    assert Encoder(tiny, exact=True).cost() > Encoder(tiny).cost()


def test_remembered_vectors_serve_until_they_are_forgotten(tiny):
    encoders = Encoders(lambda name: tiny)
    encoders.remember("e", ["a"], np.ones((1, 2 * WIDTH), dtype=np.float32))
    assert (encoders.embed("e", ["b", "a", "b"]) == 1).all(axis=1).tolist() == [False, True, False]
    encoders.forget()
    assert np.array_equal(encoders.embed("e", ["a"]), Encoder(tiny).embed(["a"]))
    assert encoders.embed("e", []).shape == (0, 2 * WIDTH)


def test_an_opened_encoder_outlives_its_folder_and_is_built_only_for_a_text(either, monkeypatch):
    expected, encoders = Encoder(either).embed(TEXTS), Encoders(lambda name: either)
    with monkeypatch.context() as patch:
        patch.delattr(onnx_encoder, "OnnxEncoder")
        encoders.open_all(["e"])
    shutil.rmtree(either)
    assert np.array_equal(encoders.embed("e", TEXTS), expected)


def test_tokens_point_into_the_clipped_text(tiny):
    found, empty = Encoders(lambda name: tiny).tokens("e", ["  Ｈi 你好", ""])
    assert ["Ｈi 你好"[start:end] for start, end in found.offsets] == ["Ｈ", "i", "你", "好"]
    assert (found.states.shape, found.sentence.shape) == ((4, WIDTH), (WIDTH,))
    assert (empty.states.shape, empty.offsets.shape) == ((0, WIDTH), (0, 2))


def test_a_special_token_in_a_text_is_text(tiny):
    (encoding,) = EncoderFolder(tiny).tokenise(["a [SEP] b"])
    assert encoding.tokens.count("[SEP]") == 1


def test_capitals_are_folded_for_a_vocabulary_that_has_none(tmp_path):
    file = make_tiny_encoder(tmp_path) / "tokenizer.json"
    cased = file.read_text(encoding="utf-8").replace('"lowercase": true', '"lowercase": false')
    assert '"lowercase": false' in cased
    file.write_text(cased, encoding="utf-8")
    assert EncoderFolder(tmp_path).tokenise(["QQ"])[0].tokens == ["[CLS]", "q", "##q", "[SEP]"]


def test_a_tokeniser_that_is_opened_for_a_few_texts_reads_them_as_the_whole_one_does(tmp_path):
    learner = SentencePieceUnigramTokenizer()
    texts = [text for text, _ in toy.rows(toy.PHRASES)]
    learner.train_from_iterator(texts, show_progress=False, special_tokens=["<s>", "<unk>"], unk_token="<unk>")
    learner.save(str(make_tiny_encoder(tmp_path) / "tokenizer.json"))

    def read(folder, text):
        (encoding,) = folder.tokenise([text])
        return encoding.ids, encoding.offsets

    whole, packed = EncoderFolder(tmp_path), tmp_path / "packed"
    packed.mkdir()
    shutil.copy(tmp_path / "config.json", packed)
    (packed / "tokenizer.json").write_bytes(pack_pieces((tmp_path / "tokenizer.json").read_bytes()))
    for text in [*TEXTS, "Ｗill IT rain’s <s> <unk>"]:
        held = EncoderFolder(packed)
        held.hold_tokenizer()
        expected, opened = read(whole, text), open_tokenizer.cache_info()
        assert read(held, text) == expected
        assert open_tokenizer.cache_info() == opened
        assert read(held, "good morning") == read(whole, "good morning")


def test_preparing_checking_and_embedding_import_no_torch(tiny, tmp_path):
    code = (
        "import sys, pathlib, trainables.catalog; from trainables.encoders import hub;"
        "folder = pathlib.Path(sys.argv[2]);"
        "hub.prepare(sys.argv[1], folder); hub.check_fast_form(folder, ['hi']);"
        "print({'torch', 'transformers', 'onnx'} & set(sys.modules))"
    )
    result = subprocess.run([sys.executable, "-c", code, tiny, tmp_path / "out"], capture_output=True, text=True)
    assert (result.stdout.strip(), result.stderr) == ("set()", "")


def test_copying_over_its_file_does_not_change_a_loaded_encoder(tmp_path):
    encoder = TorchEncoder(EncoderFolder(make_tiny_encoder(tmp_path)), [1], "cpu", mixed=False)
    ids = np.array([[2, 7, 9, 3]])
    before = encoder.states(ids)
    with (tmp_path / WEIGHTS).open("r+b") as file:
        file.write(bytes((tmp_path / WEIGHTS).stat().st_size))
    np.testing.assert_array_equal(encoder.states(ids), before)
