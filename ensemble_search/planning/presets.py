"""What each preset trains, in which order, and how its members are judged and combined."""

from dataclasses import dataclass, replace
from typing import Literal

from trainables.catalog import CATALOG
from trainables.encoders.hub import DEFAULT_ENCODERS
from trainables.member import Size
from trainables.scratch.recipe import ARCHITECTURES

EXTRA = "extra{}-kernel"
"""Stands for a kernel head on each of the language's extra encoders, in a round of its own."""


@dataclass(frozen=True)
class PresetRound:
    """Members that are trained together."""

    members: tuple[str, ...]
    every_seed: bool = False
    trials: int | None = None
    """With a number, the members are tuned first: this often, unless the config has `trials`."""
    optional: bool = False
    """Whether a member that cannot run, or would add too little, is skipped with a note, unless the user named it."""
    taggers: tuple[str, ...] = ()
    """Trained with the members, where the data has entities."""

    @property
    def names(self) -> tuple[str, ...]:
        return (*self.taggers, *self.members)


@dataclass(frozen=True)
class Preset:
    rounds: tuple[PresetRound, ...]
    """`--members` takes the place of a lone round's members, and picks among those of several."""
    rule: Literal["vote", "mean"]
    in_folds: bool
    """Whether members are judged out of fold, rather than on one set of held-out rows."""
    size: Size = "compact"
    rejects: bool = True
    """Whether its models reject unfamiliar texts without being asked to."""
    time_limit: float | None = None
    has_portfolio: bool = False
    """Whether the portfolio orders its optional rounds, and says which of their members are worth training."""

    def for_one_intent(self) -> "Preset":
        """Keep only the taggers and the cheapest member, as there are no intents to tell apart."""
        first, *others = self.rounds
        with_taggers = (replace(each, members=()) for each in others if each.taggers)
        return replace(self, rounds=(replace(first, members=("tfidf",)), *with_taggers))


_FAST = ("tfidf", "small-logistic", "small-kernel")
_FAST_TAGGERS = ("crf-tagger", "small-tagger")
_LARGE = ("large-kernel", "large-logistic")
_NETWORKS = tuple(name for name, build in CATALOG.items() if build("compact", DEFAULT_ENCODERS["en"]).is_network)
_PAPER = PresetRound(tuple(ARCHITECTURES), every_seed=True, trials=0, taggers=("crf-tagger",))

PRESETS = {
    "compact": Preset((_PAPER,), rule="vote", in_folds=False),
    "paper": Preset((_PAPER,), rule="vote", in_folds=False, size="paper", rejects=False),
    "fast": Preset((PresetRound(_FAST, every_seed=True, trials=0, taggers=_FAST_TAGGERS),), rule="mean", in_folds=True),
    "best": Preset(
        (
            PresetRound(_FAST, taggers=_FAST_TAGGERS),
            PresetRound(_LARGE, optional=True, taggers=("large-tagger",)),
            PresetRound((EXTRA,), optional=True),
            PresetRound(
                _NETWORKS, every_seed=True, optional=True, taggers=("small-joint", "large-joint", "large-quick-joint")
            ),
            PresetRound((*_FAST, *_LARGE), trials=10, optional=True),
            PresetRound(_NETWORKS, every_seed=True, trials=12, optional=True),
        ),
        rule="mean",
        in_folds=True,
        time_limit=3600.0,  # it mostly ends by itself long before
        has_portfolio=True,
    ),
}
