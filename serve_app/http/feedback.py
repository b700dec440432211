"""POST /feedback, by which a bot says what a text's answer should have been."""

from fastapi import APIRouter, Request, Response

from ensemble_search.data.labels import OUT_OF_SCOPE_LABEL
from ensemble_search.errors import did_you_mean
from ensemble_search.model.manifest import Manifest
from serve_app.http.auth import TOKEN_VARIABLE
from serve_app.http.origins import is_direct, is_from_another_site
from serve_app.http.routing import LeanRoute, Service, openapi_options, parse, read_body, reply
from serve_app.http.schemas import FeedbackRequest, Ok, RefusalError
from trainables.text import clean

_COMPARED_CHARACTERS = 100


def routes(service: Service) -> APIRouter:
    router, log = APIRouter(route_class=LeanRoute), service.log

    @router.post("/feedback", response_model=Ok, include_in_schema=log is not None, **openapi_options(FeedbackRequest))
    async def feedback(request: Request) -> Response:
        """Store a correction for the next `retrain`. It never outranks the owner's label of the same text."""
        if log is None:
            raise RefusalError(404, "This server keeps nothing. Start it with --log to take feedback.")
        service.require_token(request)
        _refuse_other_sites(request, service)
        body = parse(request, FeedbackRequest, await read_body(request))
        if not clean(body.text):
            raise RefusalError(422, "text: It is blank.")
        await log.add_feedback(body.text, _intents(body.intent, service.manifest))
        return reply({"status": "ok"})

    return router


def _intents(label: str | None, manifest: Manifest) -> tuple[str, ...]:
    """Check a label against the model. That of a multi-label model may join several intents with `#`."""
    if label is None:
        return (OUT_OF_SCOPE_LABEL,)
    is_one = manifest.policy.objective.competing or label in manifest.intents
    intents = (label,) if is_one else tuple(dict.fromkeys(label.split("#")))
    for intent in intents:
        if intent not in manifest.intents:
            hint = did_you_mean(intent[:_COMPARED_CHARACTERS], manifest.intents)
            raise RefusalError(422, f"intent: Give one of the model's intents, or null for out of scope.{hint}")
    return intents


def _refuse_other_sites(request: Request, service: Service) -> None:
    options = service.options
    if is_from_another_site(request.headers, options.cors, has_token=options.token is not None):
        raise RefusalError(403, "Another site's page cannot send feedback. If it is yours, name it with --cors.")
    if options.loopback and options.token is None and not is_direct(request.headers.get("host", "localhost")):
        raise RefusalError(403, f"Send feedback to localhost or an IP address, or else set {TOKEN_VARIABLE}.")
