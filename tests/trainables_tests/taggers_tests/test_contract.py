"""What every family of taggers promises, checked for every name in the catalog."""

import subprocess
import sys
from dataclasses import replace
from functools import cache

import numpy as np
import pytest

from ensemble_search.families.contract import AWKWARD, Subject, TrainedTests
from tests.tiny_encoder import make_tiny_encoder
from tests.trainables_tests.taggers_tests import trips
from trainables.catalog import TAGGERS
from trainables.encoders.encoder import Encoder, Encoders
from trainables.encoders.folder import EncoderFolder
from trainables.encoders.hub import DefaultEncoders
from trainables.encoders.onnx_runtime import onnxruntime
from trainables.entity_lists.entity_list import EntityList
from trainables.member import Member, Tagger
from trainables.objective import SeveralIntents
from trainables.spans import Span
from trainables.tags import TagSet, token_counts

# The large encoder's taggers are the small one's, with another name for their encoder.
NAMES = [name for name in TAGGERS if not name.startswith("large")]
ONE_OF_EACH_FAMILY = ["crf-tagger", "small-tagger", "small-joint", "slot-gated"]
LISTS = (EntityList(entity="city", values={"Nice": (), "Bergen": (), "Quito": ("UIO",)}),)
TAGS = trips.task(lists=LISTS).tags
SMALL = {"width": 24, "word_width": 24, "hidden": 16, "dropout": 0.1}


@pytest.fixture(scope="module")
def encoder(tmp_path_factory):
    return make_tiny_encoder(tmp_path_factory.mktemp("encoder"))


def recipe_of(name, epochs=14):
    recipe = TAGGERS[name]("compact", DefaultEncoders("tiny", "tiny", "tiny", ()))
    if recipe.cheap:
        return recipe
    schedule = recipe.schedule.model_copy(update={"epochs": epochs, "learning_rate": 0.01, "batch_size": 16})
    return recipe.model_copy(update={"schedule": schedule, **{k: v for k, v in SMALL.items() if k in dict(recipe)}})


@cache
def subject_of(name, encoder):
    return Subject(recipe_of(name), trips.task(Encoders(lambda _: encoder), LISTS))


def fitted(name, encoder):
    return subject_of(name, encoder).fitted


@pytest.fixture
def subject(name, encoder):
    return subject_of(name, encoder)


def test_the_catalog_is_covered():
    assert len(NAMES) == 7
    assert {recipe_of(name).family for name in ONE_OF_EACH_FAMILY} == {recipe_of(name).family for name in TAGGERS}


@pytest.mark.parametrize(
    "name", [name if name in ONE_OF_EACH_FAMILY else pytest.param(name, marks=pytest.mark.slow) for name in NAMES]
)
class TestEveryTagger(TrainedTests):
    def test_learns_entities_and_roles(self, name, encoder):
        watch = trips.task().watch
        found = trips.found(fitted(name, encoder), TAGS, watch.texts)
        assert np.mean([own == gold for own, gold in zip(found, watch.spans, strict=True)]) >= 0.85

    def test_gives_intents_just_if_it_says_so(self, name, encoder):
        tagger, recipe, watch = fitted(name, encoder), recipe_of(name), trips.task().watch
        assert recipe.tags and isinstance(tagger, Tagger)
        assert isinstance(tagger, Member) == recipe.classifies
        if recipe.classifies:
            assert (tagger.logits(watch.texts).argmax(axis=1) == watch.labels).mean() >= 0.85
            assert np.isfinite(tagger.logits(AWKWARD)).all()
            assert tagger.logits([]).shape == (0, 3)

    def test_tags_a_bare_value_with_no_role(self, name, encoder):
        found = trips.found(fitted(name, encoder), TAGS, ["Oslo", "New York", "Bergen", "friday", "thank you"])
        assert found == [[Span(0, 4, "city")], [Span(0, 8, "city")], [Span(0, 6, "city")], [Span(0, 6, "day")], []]

    def test_gives_each_token_of_any_text_a_distribution(self, name, encoder):
        tagger = fitted(name, encoder)
        logits = tagger.tag_logits(AWKWARD)
        assert (logits.shape, logits.dtype) == ((token_counts(AWKWARD).sum(), TAGS.size), np.float32)
        assert np.isfinite(logits).all()
        np.testing.assert_allclose(np.exp(logits).sum(axis=1), 1, atol=1e-3)
        assert tagger.tag_logits([]).shape == tagger.tag_logits([""]).shape == (0, TAGS.size)


@pytest.mark.parametrize("name", ONE_OF_EACH_FAMILY)
class TestEveryFamily:
    def test_takes_a_list_as_evidence(self, name, encoder):
        texts = ["fly from Nice to Bergen", "have a nice day", "that is a nice idea"]
        trip = [Span(9, 13, "city", "from"), Span(17, 23, "city", "to")]
        assert trips.found(fitted(name, encoder), TAGS, texts) == [trip, [], []]

    def test_repeats_with_a_seed_when_rows_have_several_intents(self, name, encoder):
        task, intents = trips.task(Encoders(lambda _: encoder)), [("book", "chat"), (), ("weather",)]
        objective = SeveralIntents.of(intents)
        train, watch = (
            replace(rows, labels=objective.targets([intents[label] for label in rows.labels], task.intents))
            for rows in (task.train, task.watch)
        )
        task = replace(task, train=train, watch=watch, objective=objective)
        first, second = (recipe_of(name, epochs=1).fit(task).tag_logits(watch.texts) for _ in range(2))
        np.testing.assert_array_equal(first, second)

    def test_learns_a_few_chinese_rows_of_one_intent_with_none_to_watch(self, name, encoder):
        texts = ["[北京](city)天气", "去[上海](city)", "[上海](city)下雨吗", "订票去[北京](city)", "你好", "\u200b"]
        train = trips.labelled([(text, "book") for text in texts])
        task = replace(
            trips.task(Encoders(lambda _: encoder)),
            intents=("book",),
            train=train,
            watch=trips.labelled([]),
            tags=TagSet.of(train.spans),
        )
        assert trips.found(recipe_of(name, epochs=15).fit(task), task.tags, train.texts) == train.spans

    def test_bears_training_rows_with_no_entity(self, name, encoder):
        task = replace(trips.task(Encoders(lambda _: encoder), LISTS), train=trips.labelled([("hello", "chat")] * 2))
        assert np.isfinite(recipe_of(name, epochs=1).fit(task).tag_logits(["hello Nice"])).all()


@pytest.fixture
def passes(monkeypatch):
    """The texts that any encoder has been run on."""
    texts, tokenise = [], EncoderFolder.tokenise
    monkeypatch.setattr(EncoderFolder, "tokenise", lambda self, some: texts.extend(some) or tokenise(self, some))
    return texts


def test_the_frozen_tagger_shares_the_intent_heads_pass(encoder, tmp_path, passes):
    fitted("small-tagger", encoder).save(tmp_path)
    encoders, texts = Encoders(lambda _: encoder), ["to Oslo", "hello"]
    tagger, plain = recipe_of("small-tagger").load(tmp_path, encoders), Encoder(encoder).embed(texts)
    passes.clear()
    np.testing.assert_array_equal(encoders.embed("tiny", texts), plain)
    tagger.tag_logits(texts)
    assert passes == texts


def test_a_text_that_no_head_read_gets_the_same_tags_from_half_a_pass(encoder, tmp_path, monkeypatch):
    fitted("small-tagger", encoder).save(tmp_path)
    encoders, runs, run = Encoders(lambda _: encoder), [], onnxruntime.InferenceSession.run
    tagger = recipe_of("small-tagger").load(tmp_path, encoders)
    encoders.embed("tiny", ["to Oslo"])
    whole = tagger.tag_logits(["to Oslo"])
    encoders.forget()
    monkeypatch.setattr(onnxruntime.InferenceSession, "run", lambda *given: runs.append(given) or run(*given))
    np.testing.assert_array_equal(tagger.tag_logits(["to Oslo"]), whole)
    assert len(runs) == 2  # half of the encoder, and the tagger's own network
    encoders.embed("tiny", ["to Lima"])
    assert len(runs) == 4


def test_the_frozen_tagger_trains_on_vectors_from_elsewhere(encoder, passes):
    task = trips.task(Encoders(lambda _: encoder))
    known = [*task.train.texts, *task.watch.texts]
    task.encoders.remember_tokens("tiny", known, Encoders(lambda _: encoder).token_vectors("tiny", known))
    passes.clear()
    recipe_of("small-tagger", epochs=2).fit(task)
    assert len(passes) == len(set(passes) - set(known)) > 0  # only made-up rows, once each


def test_joint_bert_reads_a_text_once_for_both_heads(encoder, passes):
    tagger = fitted("small-joint", encoder)
    passes.clear()
    tagger.logits(["to Lima", "good day"])
    tagger.tag_logits(["to Lima"])
    assert passes == ["to Lima", "good day"]


def test_predicting_needs_no_torch(encoder, tmp_path):
    names = ["crf-tagger", "small-tagger", "small-joint"]
    for name in names:
        (tmp_path / name).mkdir()
        fitted(name, encoder).save(tmp_path / name)
    script = f"""
import sys; from pathlib import Path; sys.modules["torch"] = sys.modules["scipy"] = None
from trainables.catalog import TAGGERS, DefaultEncoders; from trainables.encoders.encoder import Encoders
for name in {names}:
    recipe = TAGGERS[name]("compact", DefaultEncoders("tiny", "", "", ()))
    print(len(recipe.load(Path(sys.argv[1], name), Encoders(lambda _: Path(sys.argv[2]))).tag_logits(["to Oslo"])))
"""
    assert subprocess.check_output([sys.executable, "-c", script, tmp_path, encoder], text=True).split() == ["2"] * 3
