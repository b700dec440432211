"""A CRF with more kinds of entity than a step of training looks at."""

import numpy as np

from trainables.encoders.encoder import Encoders
from trainables.member import LabelledTexts, Task
from trainables.spans import Span
from trainables.taggers.augment import Augmentation
from trainables.taggers.crf.recipe import CrfRecipe
from trainables.tags import TagSet


def test_it_learns_hundreds_of_kinds_with_their_roles(tmp_path):
    rows = [(cue, kind) for cue in ("from", "upto") for kind in range(100, 160)]
    texts = [f"go {cue} {kind} street now" for cue, kind in rows]
    spans = [[Span(8, 18, f"type{kind}", cue)] for cue, kind in rows]
    labels, tags = np.zeros(2 * len(rows), np.int64), TagSet.of(spans)
    train, watch = LabelledTexts(2 * texts, labels, 2 * spans), LabelledTexts([], labels[:0])
    task = Task(("go",), train, watch, "en", 0, Encoders(tmp_path.joinpath), tags=tags)
    tagger = CrfRecipe(augmentation=Augmentation(swaps=0, bare=0)).fit(task)
    assert len(tags.kinds) == 180
    assert [[each.span for each in row] for row in tags.decode(texts, np.exp(tagger.tag_logits(texts)))] == spans
