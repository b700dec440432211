"""The routes of Rasa's NLU server, so that a Rasa assistant can use this server in its place."""

from contextlib import suppress
from typing import Any

from fastapi import APIRouter, Request, Response
from fastapi.responses import PlainTextResponse
from pydantic import BaseModel

from serve_app.http.rasa.payloads import read_payload
from serve_app.http.rasa.results import from_payload, from_prediction
from serve_app.http.rasa.schemas import VERSION, ParseRequest, ParseResult, RasaProblem, RasaStatus, RasaVersion
from serve_app.http.routing import LeanRoute, Service, openapi_options, parse, read_body, reply
from serve_app.http.schemas import RefusalError

_REASONS = {401: "NotAuthenticated", 408: "RequestTimeout", 500: "ParsingError"}


class _Credentials(BaseModel):
    token: str


class _RasaRoute(LeanRoute):
    def error_body(self, refusal: RefusalError) -> dict[str, Any]:
        reason = _REASONS.get(refusal.status, "BadRequest")
        return RasaProblem(message=refusal.reason, reason=reason, code=refusal.status).model_dump()


def routes(service: Service) -> APIRouter:
    router = APIRouter(tags=["Rasa"], route_class=_RasaRoute)
    manifest = service.manifest
    intents = frozenset(manifest.intents + manifest.retrieval_intents)

    parsing = openapi_options(ParseRequest, problem=RasaProblem)
    del parsing["responses"][429]

    @router.post("/model/parse", response_model=ParseResult, **parsing)
    async def parse_message(request: Request) -> Response:
        """The intent and entities of one message. The token may also be in the body, where Rasa puts it."""
        body = await read_body(request)
        if not _body_has_token(request, body, service):
            service.require_token(request)
        given = parse(request, ParseRequest, body)
        text = (given.text if isinstance(given.text, str) else given.text[0]).strip()
        if payload := read_payload(text, intents):
            return reply(from_payload(payload, manifest))
        state = service.state(now=given.now)
        # Rasa never tries again, and takes a refusal for a message with no intent.
        (prediction,) = await service.predict(request, [text], state, patient=True)
        return reply(from_prediction(prediction, manifest, state.now))

    @router.get("/", response_class=PlainTextResponse)
    async def greeting(request: Request) -> Response:
        """The greeting by which Rasa's clients and probes know that the server is up. It needs no token."""
        return PlainTextResponse(f"Hello from Rasa: {VERSION}")

    @router.get("/status", response_model=RasaStatus, **openapi_options(problem=RasaProblem))
    async def status(request: Request) -> Response:
        """The model that is being served."""
        service.require_token(request)
        return reply(RasaStatus(model_file=service.name, model_id=manifest.id))

    @router.get("/version", response_model=RasaVersion)
    async def server_version(request: Request) -> Response:
        """The version of Ensemble Search. It needs no token."""
        return reply(RasaVersion())

    return router


def _body_has_token(request: Request, body: bytes, service: Service) -> bool:
    with suppress(RefusalError):
        token = service.options.token
        return token is not None and token.accepts(parse(request, _Credentials, body).token.encode())
    return False
