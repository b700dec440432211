"""What routes share: the token, reading a body within limits, refusals, and counting."""

import asyncio
import codecs
import sys
import time
from collections.abc import Awaitable, Callable, Coroutine, Sequence
from dataclasses import dataclass
from importlib import import_module
from itertools import islice
from typing import Any, TypeVar
from urllib.parse import quote

from fastapi import Request, Response
from fastapi.routing import APIRoute
from pydantic import BaseModel, ValidationError
from pydantic_core import to_json
from starlette.requests import ClientDisconnect
from starlette.responses import PlainTextResponse

from ensemble_search.errors import UserError
from ensemble_search.model.dialogue import NO_STATE, DialogueState, dialogue_state
from ensemble_search.model.manifest import Manifest
from ensemble_search.model.prediction import Prediction
from serve_app.http.auth import bearer_token
from serve_app.http.batcher import Batcher
from serve_app.http.fallback import Fallback
from serve_app.http.message_log import MessageLog
from serve_app.http.metrics import Counts
from serve_app.http.options import Options
from serve_app.http.origins import is_from_another_site
from serve_app.http.schemas import MAX_BODY_BYTES, Problem, RefusalError

BODY_SECONDS = 20
REQUEST_SECONDS = 60
MODEL_HEADER = "X-Model-Id"

_REFUSALS = {
    400: "The body is empty, or is not JSON.",
    401: "The token is missing or wrong.",
    408: "The request took too long.",
    413: "The body is too large.",
    422: "A field is missing, has the wrong type, is too long, or names what the model does not know.",
    429: "The server is too busy to answer this soon. Try again after the seconds in Retry-After.",
}
_HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 429: {"Retry-After": "1"}}
_HUNG_UP = 499
# Proxies refuse a long header.
_WARNED_KEYS = 8
_WARNED_CHARACTERS = 60

Body = TypeVar("Body", bound=BaseModel)


@dataclass(frozen=True)
class Service:
    """What the routes of one replica work with."""

    manifest: Manifest
    name: str
    options: Options
    batcher: Batcher
    all_counts: Callable[[], Awaitable[dict[str, Counts]]]
    """The counts of every replica, by its name."""
    log: MessageLog | None = None
    fallback: Fallback | None = None

    def require_token(self, request: Request) -> None:
        """Refuse a request that has the server's token in neither its Authorization header nor its query."""
        token = self.options.token
        if token is None:
            return
        bearer = bearer_token(request.headers)
        in_header = bearer is not None and token.accepts(bearer)
        if not in_header and not token.accepts(request.query_params.get("token", "").encode()):
            raise RefusalError(401, "The token is missing or wrong. Send 'Authorization: Bearer TOKEN', or ?token=.")

    def state(
        self, *, now: str | None = None, among: Sequence[str] | None = None, expect: str | None = None
    ) -> DialogueState:
        """Check the dialogue's state against the model, or refuse the request."""
        if now is None and among is None and expect is None:
            return NO_STATE
        try:
            return dialogue_state(self.manifest, now=now, among=among, expect=expect)
        except UserError as error:
            raise RefusalError(422, str(error)) from None

    async def predict(
        self, request: Request, texts: Sequence[str], state: DialogueState, *, patient: bool = False, log: bool = True
    ) -> list[Prediction]:
        """Predict the texts, hand on the unsure ones, and log them. A busy server refuses them unless `patient`."""
        predictions = await self.batcher.predict(texts, state, patient=patient)
        if not (self.log or self.fallback):
            return predictions
        # Such a page cannot read the answer, but it could fill the log, and spend the LLM's calls.
        if self.options.token is None and is_from_another_site(request.headers, self.options.cors, has_token=False):
            warn(request, "Neither logged nor handed on, as --cors does not name the origin of this page")
            return predictions
        if self.fallback:
            await self.fallback.correct(predictions, state, self.manifest)
        if self.log and log:
            self.log.add(predictions, state, self.manifest)
        return predictions


class LeanRoute(APIRoute):
    """Calls its endpoint with the bare request. FastAPI's own parsing is slower, and reads a body of any size."""

    def error_body(self, refusal: RefusalError) -> dict[str, Any]:
        return {"detail": refusal.reason}

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        async def handle(request: Request) -> Response:
            start = time.perf_counter()
            status, service = 500, request.app.state.service
            try:
                response = await self.endpoint(request)
                status = response.status_code
            except RefusalError as refusal:
                status = refusal.status
                response = reply(self.error_body(refusal), status)
            except asyncio.CancelledError:
                status = _HUNG_UP
                raise
            finally:
                service.batcher.counts.add_request(self.path, status, time.perf_counter() - start)
            response.headers.append(MODEL_HEADER, service.manifest.id)
            for warning in request.scope.get("warnings", ()):
                response.headers.append("Warning", f'299 - "{warning}"')
            return response

        return handle


def reply(content: object, status: int = 200) -> Response:
    # A button payload may hold a number such as 1e999, and JSON has no infinity.
    return Response(to_json(content, inf_nan_mode="null"), status, _HEADERS.get(status), "application/json")


def warn(request: Request, warning: str) -> None:
    """Give the request's reply a Warning header. The warning must be ASCII, with no quotation mark."""
    request.scope.setdefault("warnings", []).append(warning)


def _warn_of_unknown_keys(request: Request, body: BaseModel) -> None:
    """Name the body's unknown keys in a warning. They are percent-encoded, since a key may hold anything."""
    if unknown := body.model_extra:
        names = [quote(key[:_WARNED_CHARACTERS], safe="")[:_WARNED_CHARACTERS] for key in islice(unknown, _WARNED_KEYS)]
        if len(unknown) > len(names):
            names.append(f"and {len(unknown) - len(names)} more")
        warn(request, f"Unknown keys were ignored: {', '.join(names)}")


def timed_out(seconds: float) -> Response:
    return PlainTextResponse(f"Request timed out after {seconds} seconds.", 408)


async def read_body(request: Request) -> bytes:
    """Read a body within the limits on size and time, whatever its Content-Type claims."""
    declared = int(request.headers.get("content-length", 0))
    body = bytearray()
    try:
        if declared <= MAX_BODY_BYTES:
            async with asyncio.timeout(BODY_SECONDS):
                async for chunk in request.stream():
                    body += chunk
                    if len(body) > MAX_BODY_BYTES:
                        break
    except TimeoutError:
        raise RefusalError(408, f"The body did not arrive within {BODY_SECONDS} seconds.") from None
    except ClientDisconnect:
        raise RefusalError(_HUNG_UP, "The client hung up.") from None
    if request.headers.get("content-encoding") == "zstd" and 0 < len(body) <= MAX_BODY_BYTES:
        body[:] = _decompressed(body)
    if max(declared, len(body)) > MAX_BODY_BYTES:
        raise RefusalError(413, f"The body is larger than {MAX_BODY_BYTES // 2**20} MiB. Send fewer texts at a time.")
    return bytes(body).removeprefix(codecs.BOM_UTF8)


def _decompressed(body: bytearray) -> bytes:
    """Undo Zstandard, which typesafe-sdk applies unasked to a body of 1 KiB. Stop just past the limit on size."""
    zstd = import_module("compression.zstd" if sys.version_info >= (3, 14) else "backports.zstd")
    try:
        return bytes(zstd.ZstdDecompressor().decompress(body, MAX_BODY_BYTES + 1))
    except zstd.ZstdError:
        raise RefusalError(400, "The body is not Zstandard, though its Content-Encoding says so.") from None


def parse(request: Request, schema: type[Body], body: bytes) -> Body:
    """Validate a JSON body, or refuse it. Deep nesting, lone surrogates and bytes that are not UTF-8 get 400."""
    if not body:
        raise RefusalError(400, 'The body is empty. Send JSON, such as {"text": "hello"}.')
    try:
        parsed = schema.model_validate_json(body)
        _warn_of_unknown_keys(request, parsed)
        return parsed
    except ValidationError as invalid:
        error = invalid.errors(include_url=False, include_input=False)[0]
    if error["type"] == "json_invalid":
        raise RefusalError(400, f"{error['msg']}. Send JSON, in UTF-8.")
    name, *steps = error["loc"] or ["body"]
    position = "".join(f"[{step}]" for step in steps if isinstance(step, int))
    raise RefusalError(422, f"{name}{position}: {error['msg']}.")


def openapi_options(body: type[BaseModel] | None = None, *, problem: type[BaseModel] = Problem) -> dict[str, Any]:
    """Return the OpenAPI keywords of a route that needs the token, and perhaps takes a body."""
    extra: dict[str, Any] = {"security": [{"bearer": []}, {"query": []}, {}]}
    if body is not None:
        schema = body.model_json_schema(ref_template="#/components/schemas/{model}")
        extra["requestBody"] = {"required": True, "content": {"application/json": {"schema": schema}}}
    statuses = _REFUSALS if body is not None else [401]
    responses = {status: {"model": problem, "description": _REFUSALS[status]} for status in statuses}
    return {"openapi_extra": extra, "responses": responses}
