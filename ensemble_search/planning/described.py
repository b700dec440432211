"""Intents' descriptions as training rows, and the plan for day one, when there is too little else to hold out."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ensemble_search.data.dataset import Dataset, Splits, joined
from ensemble_search.data.picks import UNCHECKED, picked
from ensemble_search.errors import UserError
from ensemble_search.planning.config import Config
from ensemble_search.planning.members import configured_members
from ensemble_search.planning.rounds import Round
from trainables.frozen.recipe import FrozenRecipe
from trainables.intent_names import intent_phrases
from trainables.objective import ONE_INTENT
from trainables.text import Language

_ENOUGH_TO_JUDGE, _FEW_PER_INTENT = 30, 3
NEAREST = "small-nearest"
EXAMPLES_PER_INTENT = 4


def with_description_rows(splits: Splits) -> Splits:
    """Add a last training row for each description. For a blank one, it has the intent's name."""
    train = splits.train
    texts = {intent: text or intent_phrases([intent])[0] or intent for intent, text in train.descriptions.items()}
    if not texts:
        return splits
    rows = Dataset(
        texts=list(texts.values()),
        labels=list(texts),
        files=["descriptions"] * len(texts),
        lines=range(1, len(texts) + 1),
        row_intents=None if train.row_intents is None else [(intent,) for intent in texts],
        picks=["description"] * len(texts),
    )
    return replace(splits, train=replace(joined([train, rows]), warnings=train.warnings))


def rows_to_end_day_one(known: Dataset) -> int:
    """Say how many in-scope rows people must label. Day one trains no tagger, so with entities any will do."""
    if known.entity_types or known.row_intents:
        return 1
    return min(_ENOUGH_TO_JUDGE, 2 * len({*known.intents} - {known.oos_label}))


def is_day_one(known: Dataset, oos_label: str | None) -> bool:
    """Say whether there are descriptions, and too few labelled rows to choose members or give an accuracy by."""
    labelled = sum(known.labels[row] != oos_label for row in np.flatnonzero(~picked(known, UNCHECKED)).tolist())
    if not known.descriptions or labelled >= rows_to_end_day_one(known):
        return False
    if known.row_intents:
        raise UserError("--multi-label needs labelled rows to fit its thresholds on. Add some, or leave the flag out.")
    return True


def leans_on_descriptions(known: Dataset) -> bool:
    """Say whether so few rows have people's labels that guesses for the logs should start from the descriptions."""
    labelled = int(np.sum(~picked(known, UNCHECKED)))
    return bool(known.descriptions) and not known.row_intents and labelled < _FEW_PER_INTENT * len(known.intents)


def without_rows(known: Dataset, intents: Sequence[str]) -> tuple[int, ...]:
    """Find the intents that have nothing but a description. Where intents do not compete, they need no help."""
    if not known.descriptions or known.row_intents:
        return ()
    with_rows = {known.labels[row] for row in np.flatnonzero(~picked(known, ["description"])).tolist()}
    return tuple(at for at, intent in enumerate(intents) if intent not in with_rows)


def has_examples(known: Dataset, logs: int) -> bool:
    """Say whether the rows and so many texts of the logs are enough to improve on the nearest head alone."""
    return len(known) + logs >= (1 + EXAMPLES_PER_INTENT) * len(known.intents)


def small_heads(config: Config, language: Language, *, only_nearest: bool = True) -> Round:
    """Give day one's members, whose encoder is the config's small one."""
    members = configured_members("compact", config, language, (), ONE_INTENT)
    others = {name: members[name].recipe for name in ("small-logistic", "small-kernel")}
    heads = with_nearest(Round(others, 1, optional=False, spaces={}, trials={}))
    return heads.only([NEAREST]) if only_nearest else heads


def with_nearest(first: Round) -> Round:
    """Put the nearest head first in a round that has the small encoder. It does best with a row or two an intent."""
    if not (kernel := first.recipes.get("small-kernel")):
        return first
    nearest = FrozenRecipe(encoder=str(kernel.shared_encoder), head="nearest")
    return replace(first, recipes={NEAREST: nearest, **first.recipes})
