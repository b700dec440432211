"""What a model folder's manifest.json holds."""

from collections.abc import Sequence
from typing import Annotated, Any, Self

from pydantic import Field, model_validator

from ensemble_search.model.characters import KnownCharacters
from ensemble_search.model.entities.kinds import Values
from ensemble_search.model.entities.tagging import Tagging
from ensemble_search.model.excerpts import PassagePooling
from ensemble_search.model.pinned import PinnedLabels
from ensemble_search.model.policy import Policy
from ensemble_search.model.seen import SeenLogs, SeenTexts
from ensemble_search.storage.files import digest
from ensemble_search.storage.versions import FORMAT
from trainables.arrays import Flags
from trainables.catalog import AnyRecipe
from trainables.entity_lists.gazetteer import Gazetteer
from trainables.factors import FactorTable
from trainables.text import Language
from trainables.value import Frozen

MANIFEST = "manifest.json"

InnerPath = Annotated[str, Field(pattern=r"^[A-Za-z0-9_][A-Za-z0-9_.-]*(/[A-Za-z0-9_][A-Za-z0-9_.-]*)*$")]
"""Relative, and never upwards."""


class StoredMember(Frozen):
    recipe: AnyRecipe
    folder: InnerPath


class ModelInfo(Frozen):
    """What every model of one search has in common."""

    intents: tuple[str, ...] = Field(min_length=1)
    language: Language
    languages: tuple[str, ...] = ()
    """The codes of those that it is made for, in lower case: first `--language`'s, then those found in the texts."""
    exact_encoders: tuple[str, ...] = ()
    """Those that run in full precision, because their int8 form strayed too far from it."""
    factors: FactorTable | None = None
    oos_label: str | None = None
    entity_types: tuple[str, ...] = ()
    """Those that the model can find."""
    retrieval_intents: tuple[str, ...] = ()
    """Of data from Rasa's files: `faq`, if the intents include `faq/hours`."""
    descriptions: dict[str, str] = Field(default_factory=dict)
    """Of those of its intents that have one."""
    pooling: PassagePooling = PassagePooling()
    gazetteer: Gazetteer = Gazetteer()
    values: Values = Values()
    trained: SeenTexts = SeenTexts()
    """The texts that its members were trained or chosen on, with their labels."""
    pinned: PinnedLabels = PinnedLabels()
    logs: SeenLogs = SeenLogs()
    characters: KnownCharacters | None = None
    """With None, members read emoji as they are typed, and they alone tell how familiar a text is."""


class Manifest(ModelInfo):
    format: int = FORMAT
    id: str = ""
    """The same for two models only if they give the same answers. It is set once, when the model is written."""
    policy: Policy
    members: dict[str, StoredMember]
    """The taggers are among them."""
    encoders: dict[str, InnerPath]
    """The folder of each encoder that members share."""
    tagging: Tagging | None = None
    files: dict[InnerPath, str]
    """The SHA-256 of every other file."""

    @model_validator(mode="after")
    def _require_all_listed(self) -> Self:
        if missing := {*self.policy.members, *self.taggers} - set(self.members):
            raise ValueError(f"the policy uses members that are not listed: {sorted(missing)}")
        shared = {member.recipe.shared_encoder for member in self.members.values()}
        if missing := {name for name in shared if name} - set(self.encoders):
            raise ValueError(f"members use encoders that are not listed: {sorted(missing)}")
        for folder in [*self.encoders.values(), *(member.folder for member in self.members.values())]:
            if not any(file.startswith(f"{folder}/") for file in self.files):
                raise ValueError(f"it lists no file in {folder}")
        return self

    def with_id(self) -> Self:
        """Give it the hash of all its other fields as its id."""
        return self.model_copy(update={"id": digest(self.model_dump_json(exclude={"id"}).encode())})

    def has_learned(self, texts: Sequence[str]) -> Flags:
        """Say of each text whether the search learned from it, as a labelled row or from the logs."""
        return self.trained.has(texts) | self.logs.learned.has(texts)

    @property
    def taggers(self) -> tuple[str, ...]:
        return self.tagging.taggers if self.tagging else ()

    @property
    def finds_entities(self) -> bool:
        """Whether it has learned any entity types, by which it can be scored."""
        return bool(self.entity_types)

    @property
    def given_types(self) -> tuple[str, ...]:
        """The entity types that its predictions may have: learned, of `--builtin`, or with a kind."""
        return tuple(dict.fromkeys((*self.entity_types, *self.values.builtin_types, *self.values.kinds)))

    @property
    def uses_gpu(self) -> bool:
        return any(member.recipe.pretrained or member.recipe.is_network for member in self.members.values())

    def summary(self) -> dict[str, Any]:
        return {
            "id": self.id,
            "format": self.format,
            "intents": list(self.intents),
            "language": self.language,
            "rule": self.policy.stages[-1].rule.kind,
            "members": list(self.policy.members),
            "stages": [list(stage.members) for stage in self.policy.stages],
            "rejects": self.policy.rejects,
            "factors": self.factors is not None,
            **({"entities": list(self.given_types), "taggers": list(self.taggers)} if self.given_types else {}),
        }
