"""Every member and tagger that can be asked for by name. A new family joins one union and one table here."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Annotated, get_args

from pydantic import Field

from trainables.ciba.recipe import (
    CibaRecipe,
    LeamRecipe,
    MixedRecipe,
    TextCnnRecipe,
    ciba,
    ciba_bert,
    gatedcnn,
    l_mixed,
    leam,
    textcnn,
)
from trainables.encoders.hub import DefaultEncoders
from trainables.finetuned.recipe import QUICK, SHORT, FinetunedRecipe
from trainables.frozen.recipe import FrozenRecipe
from trainables.member import Size
from trainables.plugins import installed
from trainables.plugins.recipe import PluginRecipe
from trainables.scratch.recipe import ARCHITECTURES, ScratchRecipe, compact_size, paper_size
from trainables.taggers.crf.recipe import CrfRecipe
from trainables.taggers.frozen.recipe import FrozenTaggerRecipe
from trainables.taggers.joint_bert.recipe import JointBertRecipe
from trainables.taggers.joint_rnn.recipe import JointRnnRecipe, joint_rnn
from trainables.taggers.joint_rnn.settings import Variant
from trainables.tfidf.recipe import TfidfRecipe

TaggerRecipe = CrfRecipe | FrozenTaggerRecipe | JointBertRecipe | JointRnnRecipe
AnyRecipe = Annotated[
    ScratchRecipe
    | TfidfRecipe
    | FrozenRecipe
    | FinetunedRecipe
    | CibaRecipe
    | TextCnnRecipe
    | LeamRecipe
    | MixedRecipe
    | TaggerRecipe
    | PluginRecipe,
    Field(discriminator="family"),
]
"""How a recipe is read back from JSON."""


def _scratch(name: str, size: Size, encoders: DefaultEncoders) -> ScratchRecipe:
    return paper_size(name) if size == "paper" else compact_size(name)


def _joint_rnn(name: Variant, size: Size, encoders: DefaultEncoders) -> JointRnnRecipe:
    return joint_rnn(name, size)


CATALOG: dict[str, Callable[[Size, DefaultEncoders], AnyRecipe]] = {
    **{name: partial(_scratch, name) for name in ARCHITECTURES},
    "textcnn": lambda size, encoders: textcnn(size),
    "gatedcnn": lambda size, encoders: gatedcnn(size),
    "leam": lambda size, encoders: leam(size),
    "l-mixed": lambda size, encoders: l_mixed(size),
    "ciba": lambda size, encoders: ciba(size),
    "ciba-bert": lambda size, encoders: ciba_bert(size, encoders.bert),
    "tfidf": lambda size, encoders: TfidfRecipe(),
    "small-logistic": lambda size, encoders: FrozenRecipe(encoder=encoders.small, head="logistic"),
    "small-kernel": lambda size, encoders: FrozenRecipe(encoder=encoders.small, head="kernel"),
    "small-finetuned": lambda size, encoders: FinetunedRecipe(encoder=encoders.small),
    "large-logistic": lambda size, encoders: FrozenRecipe(encoder=encoders.large, head="logistic"),
    "large-kernel": lambda size, encoders: FrozenRecipe(encoder=encoders.large, head="kernel"),
    "large-finetuned": lambda size, encoders: FinetunedRecipe(encoder=encoders.large, rank=0),
    "large-quick": lambda size, encoders: FinetunedRecipe(
        encoder=encoders.large, schedule=SHORT, rows_read=3500, matching=0.65
    ),
}

TAGGERS: dict[str, Callable[[Size, DefaultEncoders], TaggerRecipe]] = {
    "crf-tagger": lambda size, encoders: CrfRecipe(),
    "small-tagger": lambda size, encoders: FrozenTaggerRecipe(encoder=encoders.small),
    "large-tagger": lambda size, encoders: FrozenTaggerRecipe(encoder=encoders.large),
    "small-joint": lambda size, encoders: JointBertRecipe(encoder=encoders.small),
    "large-joint": lambda size, encoders: JointBertRecipe(encoder=encoders.large),
    "large-quick-joint": lambda size, encoders: JointBertRecipe(encoder=encoders.large, schedule=QUICK),
    **{name: partial(_joint_rnn, name) for name in get_args(Variant)},
}


def plugin_recipes(names: Iterable[str]) -> dict[str, PluginRecipe]:
    """Find the installed plug-ins among `names`. A built-in name is never looked for, so none can take it over."""
    found = {name: installed.find(name) for name in names if name not in CATALOG and name not in TAGGERS}
    return {name: PluginRecipe(plugin=plugin) for name, plugin in found.items() if plugin}
