"""A decision model's route, so that a team which asks one for intents changes only its URL."""

import asyncio
import re
from dataclasses import replace
from typing import Any, Literal

from fastapi import APIRouter, Request, Response
from pydantic import BaseModel, Field

from ensemble_search.errors import did_you_mean
from ensemble_search.model.dialogue import DialogueState
from ensemble_search.model.prediction import Prediction
from serve_app.http.routing import LeanRoute, Service, openapi_options, parse, read_body, reply
from serve_app.http.schemas import MAX_TEXT_CHARACTERS, RefusalError

_MOST_QUESTIONS = 16
_NONE = re.compile(
    r"none( of (the above|these|them))?|others?|unknown|out of (scope|domain)|oos|(nlu )?fallback|no (match|intent)"
    r"|nota|n a|not applicable|something else|其他|其它|以上都不是"
)
"""The names of a none-of-the-above option. Any other that is no intent may be a misspelt one, and is refused."""


class Question(BaseModel):
    type: Any = Field(None, description="Only `choice` is answered.")
    criteria: Any = Field(None, description="An object. Its keys are intents, and perhaps `none` or `other`.")


class SystemOneRequest(BaseModel):
    state: str | dict[str, Any] | list[Any] = Field(description="The message, or its parts, such as subject and body.")
    questions: dict[str, Question] = Field(min_length=1, max_length=_MOST_QUESTIONS)
    assets: None = Field(None, description="Images are not read.")


class Choice(BaseModel):
    type: Literal["choice"] = "choice"
    choice: str
    confidence: float
    probabilities: dict[str, float]


class SystemOneResponse(BaseModel):
    model: str
    answers: dict[str, Choice]
    usage: dict[str, int] = {"input_tokens": 0, "output_tokens": 0}


def routes(service: Service) -> APIRouter:
    router = APIRouter(route_class=LeanRoute)

    @router.post("/v1/systemone", response_model=SystemOneResponse, **openapi_options(SystemOneRequest))
    async def system_one(request: Request) -> Response:
        """Answers `choice` questions whose options are the model's intents."""
        service.require_token(request)
        body = parse(request, SystemOneRequest, await read_body(request))
        text = _message(body.state)
        states = [_state(name, question, service) for name, question in body.questions.items()]
        # It is one message, so only its first answer is logged.
        predicting = (service.predict(request, [text], state, log=not at) for at, state in enumerate(states))
        predicted = await asyncio.gather(*predicting)
        answers = {
            name: _choice(list(question.criteria), state, prediction)
            for (name, question), state, (prediction,) in zip(body.questions.items(), states, predicted, strict=True)
        }
        return reply(SystemOneResponse(model=service.manifest.id, answers=answers))

    return router


def _message(state: str | dict[str, Any] | list[Any]) -> str:
    """Find the text to classify: the state itself, or its strings, one a line."""
    parts = [state] if isinstance(state, str) else list(state.values() if isinstance(state, dict) else state)
    if any(isinstance(part, dict | list) for part in parts):
        raise RefusalError(422, "state: It is nested, so which part is the message is not known. Send just that.")
    text = "\n".join(part for part in parts if isinstance(part, str))
    if not text.strip() or len(text) > MAX_TEXT_CHARACTERS:
        raise RefusalError(422, f"state: It must hold a text of 1 to {MAX_TEXT_CHARACTERS:,} characters.")
    return text


def _state(name: str, question: Question, service: Service) -> DialogueState:
    """Limit the intents to a question's options, or refuse a question that is not about them."""
    where, intents = f"The question {name[:100]!r}", service.manifest.intents
    if question.type != "choice" or not isinstance(question.criteria, dict):
        raise RefusalError(
            422, f"{where} is not a `choice` with `criteria`. This model only chooses among its intents."
        )
    among = question.criteria.keys() & intents
    others = [option for option in question.criteria if option not in among]
    for option in others:
        if option != service.manifest.oos_label and not _NONE.fullmatch(re.sub(r"[\W_]+", " ", option.lower()).strip()):
            hint = did_you_mean(option[:100], intents) or ' GET /model lists them. Call none of the above "none".'
            raise RefusalError(422, f"{where} has the option {option[:100]!r}, which is not one of the intents.{hint}")
    if not among or len(others) > 1:
        raise RefusalError(422, f"{where} must have some of the model's intents, and at most one none of the above.")
    return replace(service.state(among=list(among)), whole_ranking=True)


def _choice(options: list[str], state: DialogueState, prediction: Prediction) -> Choice:
    """Share the probability among the options. A rejection, a label or the fallback's answer takes all of it."""
    none = next((option for option in options if option not in (state.among or ())), None)
    shares = {each["intent"]: each["confidence"] for each in prediction["ranking"]}
    choice = prediction["intent"] or none or max(shares, key=shares.__getitem__, default=options[0])
    if choice == none or (prediction["intent"] and "source" in prediction):
        shares = {choice: 1.0}
    total = sum(shares.values())
    probabilities = {each: round(shares.get(each, 0) / total if total else 1 / len(options), 6) for each in options}
    # With no option for it, a rejected text must still get a choice. No confidence tells the caller not to trust it.
    confidence = probabilities[choice] if prediction["intent"] or none else 0.0
    return Choice(choice=choice, confidence=confidence, probabilities=probabilities)
