"""The bodies of our own routes, the limits on them, and refusals."""

from typing import Annotated, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator
from pydantic_core import PydanticCustomError

from ensemble_search.model.prediction import Prediction

MAX_BODY_BYTES = 4 * 2**20
MAX_TEXTS = 5_000
MAX_TEXT_CHARACTERS = 50_000
MAX_AMONG = 20_000
TOO_BUSY = "The server is too busy to answer this soon. Try again shortly."

Text = Annotated[str, Field(max_length=MAX_TEXT_CHARACTERS)]
Now = Annotated[str | None, Field(description="An ISO 8601 time, which anchors dates. By default, the server's clock.")]


class RefusalError(Exception):
    """An answer other than 200. Its reason never quotes a text."""

    def __init__(self, status: int, reason: str) -> None:
        self.status = status
        self.reason = reason


class PredictRequest(BaseModel):
    """One text or a batch of texts, with the dialogue's state. Other keys are ignored, and get a Warning header."""

    model_config = ConfigDict(
        extra="allow",
        json_schema_extra={
            "oneOf": [{"required": ["text"]}, {"required": ["texts"]}],
            "examples": [{"text": "my card never came"}, {"texts": ["my card never came", "hello"]}],
        },
    )

    text: Text = ""
    texts: list[Text] = Field(default_factory=list, max_length=MAX_TEXTS, fail_fast=True)
    now: Now = None
    among: list[str] | None = Field(
        None, max_length=MAX_AMONG, fail_fast=True, description="The intents that can apply."
    )
    expect: str | None = Field(
        None, description="The entity type that the bot has just asked for: `city` or `city:to`."
    )

    @model_validator(mode="after")
    def _exactly_one(self) -> Self:
        if len(self.model_fields_set & {"text", "texts"}) != 1:
            raise PydanticCustomError("text_or_texts", 'Give either "text", a string, or "texts", a list of strings')
        return self


class FeedbackRequest(BaseModel):
    """The right answer for a text."""

    model_config = ConfigDict(extra="allow")

    text: Text
    intent: str | None = Field(description="One of the model's intents, or null if the text is out of scope.")


class Predictions(BaseModel):
    predictions: list[Prediction]


class Ok(BaseModel):
    status: Literal["ok"]


class Problem(BaseModel):
    detail: str = Field(description="What was wrong with the request.")
