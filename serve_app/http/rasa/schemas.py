"""The bodies of Rasa's routes."""

from importlib.metadata import version
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from ensemble_search.model.prediction import Confidence
from serve_app.http.schemas import MAX_TEXTS, Now, Text

VERSION = version("ensemble-search")


class ParseRequest(BaseModel):
    """Rasa sends no time, so `now` is for other clients. Other keys are ignored, and get a Warning header."""

    model_config = ConfigDict(extra="allow")

    text: Text | Annotated[list[Text], Field(min_length=1, max_length=MAX_TEXTS, fail_fast=True)] = Field(
        description="Of a list, only the first item is parsed, as in Rasa.", examples=["my card never came"]
    )
    token: str | None = None
    message_id: Any = Field(None, description="Not used.")
    now: Now = None


class RasaIntent(BaseModel):
    name: str | None
    confidence: Confidence


class RasaEntity(BaseModel):
    """Keys that do not apply are left out, never null."""

    entity: str
    start: int = Field(ge=0, description="In code points of the answer's `text`, which is stripped.")
    end: int = Field(ge=0, description="Exclusive.")
    value: Any = Field(description="A string, a value as Duckling gives it, or any JSON value of a button payload.")
    extractor: str
    processors: list[str] = Field(default_factory=list, description="Only where a synonym gave the value.")
    role: str = Field(default_factory=str)
    group: str = Field(default_factory=str)
    resolved: dict[str, Any] = Field(default_factory=dict, description="As in /predict, of a learned entity.")
    text: str = Field(default_factory=str, description="This and the next two are Duckling's keys.")
    additional_info: dict[str, Any] = Field(default_factory=dict)
    confidence: Confidence = Field(default_factory=float)
    confidence_entity: Confidence = Field(default_factory=float)
    confidence_role: Confidence = Field(default_factory=float)
    confidence_group: Confidence = Field(default_factory=float)


class RankedResponse(BaseModel):
    intent_response_key: str = Field(examples=["faq/hours"])
    confidence: Confidence


class SelectedResponse(RankedResponse):
    utter_action: str = Field(examples=["utter_faq/hours"])


class Selection(BaseModel):
    response: SelectedResponse
    ranking: list[RankedResponse]


class ResponseSelector(BaseModel):
    """Each retrieval intent in the ranking is a further key."""

    model_config = ConfigDict(extra="allow")
    __pydantic_extra__: dict[str, Selection]

    all_retrieval_intents: list[str]


class ParseResult(BaseModel):
    text: str
    intent: RasaIntent
    entities: list[RasaEntity]
    intent_ranking: list[RasaIntent]
    response_selector: ResponseSelector | None = Field(None, description="Only from a model with retrieval intents.")


class RasaStatus(BaseModel):
    model_file: str
    model_id: str
    num_active_training_jobs: int = 0


class RasaVersion(BaseModel):
    version: str = VERSION
    minimum_compatible_version: str = Field("0.1.0", description="The oldest version whose models this one loads.")


class RasaProblem(BaseModel):
    version: str = VERSION
    status: Literal["failure"] = "failure"
    message: str
    reason: str
    details: dict[str, Any] = {}
    help: None = None
    code: int
