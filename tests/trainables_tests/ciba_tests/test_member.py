"""What is particular to CIBA's recipe and member. The contract suite checks what all families share."""

import subprocess
import sys

import numpy as np
import pytest
import torch

from tests.tiny_encoder import make_tiny_encoder
from tests.trainables_tests.ciba_tests.tasks import LABELS, TABLE, TEXTS, small_ciba, small_task
from trainables.ciba.layout import Layout
from trainables.ciba.member import WordMember
from trainables.ciba.recipe import CibaRecipe, ciba, gatedcnn
from trainables.ciba.tokens import align, tokenise
from trainables.encoders.encoder import Encoders
from trainables.factors import CATEGORIES, Factors, FactorTable
from trainables.member import TokenStates
from trainables.neural.loop import Trainer
from trainables.neural.schedule import Schedule

TYPES_ONLY = {"categories": ("query_type",), "query_label": False, "label_factor": False}


def test_it_learns_the_factors_and_can_be_surer_than_equation_9_allows():
    member = small_ciba().fit(small_task())
    chances = np.exp(member.logits(TEXTS))
    assert (chances.argmax(axis=1) == LABELS).all()
    np.testing.assert_allclose(chances.sum(axis=1), 1, atol=1e-5)
    assert np.median(chances.max(axis=1)) > np.e**2 / (np.e**2 + len(TABLE.intents) - 1)
    with torch.no_grad():
        scores = member.network.scores(member.encode(TEXTS).batch(np.arange(len(TEXTS))))
    assert torch.equal(scores.factors[:3].argmax(dim=-1), member.network.values[:, LABELS])


def test_what_prediction_keeps_is_dropped_when_training_goes_on():
    recipe, task = small_ciba(), small_task()
    member, rows = WordMember.untrained(recipe, task)
    member.logits(TEXTS)
    Trainer(member.network, rows, task, recipe.schedule).epoch()
    kept = member.logits(TEXTS)
    fresh = member.network(rows.batch(np.arange(len(TEXTS)))).detach().numpy()
    np.testing.assert_allclose(kept, fresh, atol=1e-5)


def test_it_trains_in_bfloat16():
    member, rows = WordMember.untrained(small_ciba(), small_task())
    criterion = torch.nn.CrossEntropyLoss(label_smoothing=0.1)
    with torch.autocast("cpu", torch.bfloat16):
        loss = member.network.loss(rows.batch(np.arange(len(TEXTS))), torch.tensor(LABELS), criterion)
    loss.backward()
    assert all(weight.grad.isfinite().all() for weight in member.network.parameters())


def test_only_the_parts_that_read_a_table_need_one():
    assert ciba("compact").uses_factors and ciba("compact", query_factor=False, label_factor=False).uses_factors
    assert not gatedcnn("compact").uses_factors and not ciba("compact", **TYPES_ONLY).uses_factors
    assert small_ciba(**TYPES_ONLY).fit(small_task(factors=None)).logits(["why"]).shape == (1, 5)
    with pytest.raises(ValueError, match="needs a factor table"):
        small_ciba().fit(small_task(factors=None))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"query_factor": False}, "label_factor needs the factors that query_factor predicts"),
        ({"categories": ["query_type"]}, "need topic, predicate or object among the categories"),
        ({"categories": ["subject"]}, "Input should be 'topic'"),
    ],
)
def test_impossible_switches_are_refused(settings, message):
    with pytest.raises(ValueError, match=message):
        CibaRecipe(**settings)


def test_a_category_with_one_value_is_dropped_and_none_is_a_value():
    table = FactorTable(intents={"a": Factors(topic="bank", object="CreditCard"), "b": Factors(topic="bank")})
    layout = Layout.of(table, ["a", "b"], CATEGORIES)
    assert list(layout.names) == ["object", "query_type"] and len(layout.names["query_type"]) == 10
    assert layout.tokens()[0] == [["<no object>"], ["credit", "card"]] and layout.values == ((1, 0),)


@pytest.mark.parametrize("categories", [CATEGORIES, ("topic",)])
def test_it_trains_on_a_table_that_tells_no_intents_apart(categories):
    table = FactorTable(intents=dict.fromkeys(TABLE.intents, Factors(topic="phone")))
    member = small_ciba(categories=categories).fit(small_task(factors=table))
    assert (member.logits(TEXTS).argmax(axis=1) == LABELS).mean() > 0.9


def test_chinese_is_read_by_character():
    assert tokenise(["查询SIM卡"]) == [["查", "询", "sim", "卡"]]


def test_a_token_gets_the_mean_of_the_subwords_that_overlap_it():
    offsets = np.array([[0, 2], [2, 5], [6, 8]])
    subwords = TokenStates(np.array([[1], [3], [7]], dtype=np.float32), offsets, np.zeros(1, dtype=np.float32))
    assert align("hello 你好 unread", ["hello", "你", "好", "unread"], subwords).tolist() == [[2], [7], [7], [0]]


def test_bert_reads_each_text_once_and_is_not_saved(tmp_path):
    class Counting(Encoders):
        def tokens(self, name, texts):
            read.extend(texts)
            return super().tokens(name, texts)

    read, folder = [], make_tiny_encoder(tmp_path / "bert")
    encoders, recipe = Counting(lambda name: folder), small_ciba(bert="tiny", schedule=Schedule(epochs=3, patience=0))
    member = recipe.fit(small_task(encoders=encoders))
    assert read.count(TEXTS[0]) == 2  # once as a training row, once as a watch row
    assert recipe.pretrained == recipe.shared_encoder == "tiny"
    assert member.network.factor_vectors.sentences[0, :2].abs().min() > 0
    member.save(tmp_path)
    texts = ["", "xyzzy", "qqqqq", "你好 " * 500, "\u200b", TEXTS[0]]
    logits = member.logits(texts)
    assert np.isfinite(logits).all() and not np.allclose(logits[1], logits[2])  # only BERT tells unknown words apart
    np.testing.assert_array_equal(recipe.load(tmp_path, encoders).logits(texts), logits)
    assert b"encoder.layer" not in (tmp_path / "weights.safetensors").read_bytes()


def test_recipes_and_factors_import_no_torch():
    modules = "trainables.ciba.recipe, trainables.ciba.vectors, ensemble_search.data.factor_files"
    subprocess.run([sys.executable, "-c", f"import sys, {modules}; assert 'torch' not in sys.modules"], check=True)


def test_training_on_equation_9_as_printed_stops_by_that_loss():
    losses = []
    task = small_task(on_epoch=lambda epoch, loss: losses.append(loss))
    chances = torch.from_numpy(small_ciba(literal_loss=True).fit(task).logits(TEXTS)).exp()
    smoothing = small_ciba().schedule.label_smoothing
    printed = torch.nn.functional.cross_entropy(2 * chances, torch.tensor(LABELS), label_smoothing=smoothing)
    assert losses[-1] == pytest.approx(printed.item(), abs=1e-5) and losses[-1] < losses[0]
