"""Intents' names as one more training text each, which helps most where an intent has few rows."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
import regex

from trainables.arrays import Sparse
from trainables.factors import spaced
from trainables.member import LabelledTexts, Task

_BREAK = regex.compile(r"[^\p{L}\p{M}\p{N}]+")
_NUMBER = regex.compile(r"\p{N}+")


def intent_phrases(intents: Sequence[str]) -> list[str]:
    """Turn intents' names into texts: `PlayMusic` and `play_music` both give "play music"."""
    return [_BREAK.sub(" ", spaced(intent)).strip() for intent in intents]


def with_intent_phrases(task: Task) -> LabelledTexts:
    """Append the phrase of each intent that has rows to the task's training rows.

    Names that differ only in a number, as `3` and `4` or `faq_3` and `faq_4` do, say nothing and are left out.
    """
    phrases = intent_phrases(task.intents)
    stems = [_NUMBER.sub("", phrase).strip() for phrase in phrases]
    stem_counts = Counter(stems)
    with_rows = np.unique(task.objective.pairs(task.train.labels)[1])
    named = {task.intents[at]: phrases[at] for at in with_rows if phrases[at] and stem_counts[stems[at]] == 1}
    return task.train.followed_by(
        LabelledTexts(list(named.values()), task.objective.targets(list(named), task.intents))
    )


def sparse_indicators(task: Task, rows: LabelledTexts) -> Sparse:
    """Mark which intents each row has with ones, in a sparse (rows, intents) matrix."""
    from scipy.sparse import csr_array

    pairs = task.objective.pairs(rows.labels)
    return csr_array((np.ones(len(pairs[0]), dtype=np.float32), pairs), shape=(len(rows.texts), len(task.intents)))
