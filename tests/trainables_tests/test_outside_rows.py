"""Members learn what is out of scope, and heed how far a label is trusted."""

from dataclasses import replace

import numpy as np
import pytest

from tests import toy
from tests.trainables_tests.frozen_tests.test_frozen import clusters, task_of
from trainables.frozen.recipe import FrozenRecipe
from trainables.member import LabelledTexts
from trainables.objective import OUT_OF_SCOPE
from trainables.scratch.recipe import compact_size
from trainables.tfidf.recipe import TfidfRecipe


def outside(texts):
    return LabelledTexts(texts, np.full(len(texts), OUT_OF_SCOPE))


@pytest.mark.parametrize("centres", [8192, 30])
def test_a_kernel_head_scores_texts_like_its_outside_rows_lowest_and_saves_that(tmp_path, centres):
    vectors, labels = clusters(200, intents=5)
    vectors[labels == 4] += np.eye(24, dtype=np.float32)[0]  # close to the first intent
    names = np.array([f"row{row}" for row in range(200)])
    trained, asked = np.arange(200) < 100, names[100:].tolist()
    task = task_of(vectors[trained & (labels < 4)], labels[trained & (labels < 4)])
    task.encoders.remember("e", names.tolist(), vectors)
    recipe = FrozenRecipe(encoder="e", head="kernel", centres=centres)
    member = recipe.fit(replace(task, outside=outside(names[trained & (labels == 4)].tolist())))

    def gap(logits):
        tops = logits.max(axis=1)
        return np.quantile(tops[labels[100:] < 4], 0.1) - np.quantile(tops[labels[100:] == 4], 0.9)

    assert member.logits(asked).shape == (100, 4)
    assert gap(member.logits(asked)) > max(0, gap(recipe.fit(task).logits(asked))) + 0.2
    member.save(tmp_path)
    assert (recipe.load(tmp_path, task.encoders).logits(asked) == member.logits(asked)).all()


@pytest.mark.parametrize("crowding", [0, 3])
def test_with_outside_rows_a_kernel_head_heeds_the_topic_that_all_intents_share(crowding):
    vectors, labels = clusters(120)
    vectors[:, 22] += crowding
    vectors[:100, 23] += 1  # the last 20 rows are off the topic
    task, names = task_of(vectors[:80], labels[:80]), [f"row{row}" for row in range(40)]
    task.encoders.remember("e", names, vectors[80:])
    far = [f"far{row}" for row in range(12)]
    task.encoders.remember("e", far, vectors[:80].mean(axis=0) + np.eye(24, dtype=np.float32)[8:20])
    tops = FrozenRecipe(encoder="e", head="kernel").fit(replace(task, outside=outside(far))).logits(names).max(axis=1)
    assert np.median(tops[:20]) - np.median(tops[20:]) > 1.2


@pytest.mark.parametrize("recipe", [TfidfRecipe(), compact_size("cnn")], ids=["tfidf", "cnn"])
def test_texts_like_the_outside_rows_get_a_lower_top_logit(recipe):
    task = toy.task(toy.INTENTS)
    texts = [f"{text} unicorn saddle" for text in task.train.texts]
    member = recipe.fit(replace(task, outside=outside(texts)))
    plain = member.logits(task.watch.texts).max(axis=1)
    assert (member.logits([f"{text} unicorn saddle" for text in task.watch.texts]).max(axis=1) < plain - 1).mean() > 0.9


@pytest.mark.parametrize("head", ["logistic", "kernel", "tfidf"])
def test_a_doubted_label_pulls_less(head):
    vectors, labels = clusters(80)
    task = task_of(vectors, [1, *labels[1:]], texts=[f"word{label} row{row}" for row, label in enumerate(labels)])
    recipe = TfidfRecipe() if head == "tfidf" else FrozenRecipe(encoder="e", head=head)
    doubted = replace(task.train, weights=np.array([0.5] + [1] * 79, dtype=np.float32))
    full, less = (recipe.fit(each).logits(task.train.texts[:1])[0] for each in (task, replace(task, train=doubted)))
    assert less[1] - less[0] < full[1] - full[0] - 0.1
