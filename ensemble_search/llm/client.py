"""Asking an LLM over HTTP, within a time-out and with retries."""

import asyncio
import logging
import math
import random
from http import HTTPStatus
from typing import Any, Self

import httpx2

from ensemble_search.llm.endpoint import KEY_VARIABLE, Endpoint
from ensemble_search.llm.protocols import Chat, SystemOne
from ensemble_search.llm.question import LlmError, Question

_FIRST_PAUSE_SECONDS = 0.5
_LONGEST_PAUSE_SECONDS = 60.0
_CHECK_KEY = f"Set {KEY_VARIABLE} to a key that it accepts."
_REMEDIES = {
    400: "Check the model's name, and that the server takes a JSON schema as `response_format`.",
    401: _CHECK_KEY,
    402: "The account has no credit left.",
    403: _CHECK_KEY,
    404: "Check the URL and the model's name.",
    429: "The account is over its limit on calls, or has no credit left.",
}
_LASTING = (401, 402, 403, 404, 405)

# At a lower level it logs each request's URL, whose query may hold a secret.
logging.getLogger("httpx2").setLevel(logging.WARNING)


class Llm:
    """A model at a URL. Use it in `async with`; any number of `choose` calls may run at once."""

    def __init__(
        self, url: str, model: str, *, timeout: float = 60.0, retries: int = 3, most_calls: float = math.inf
    ) -> None:
        """`timeout` bounds each try, in seconds. Raises UserError for a URL or key that cannot be right."""
        self.calls, self._most_calls = 0, most_calls
        """Every try counts, since a failed one may have been billed."""
        self.endpoint, self.model = Endpoint.of(url), model
        self._timeout, self._retries = timeout, retries
        self._protocol = SystemOne if self.endpoint.is_system_one else Chat
        self._takes_temperature = True
        key = self.endpoint.key()
        self._http = httpx2.AsyncClient(
            headers={"Authorization": f"Bearer {key}"} if key else {},
            timeout=None,
            trust_env=self.endpoint.host not in ("localhost", "127.0.0.1", "::1"),  # a proxy is for other machines
        )

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *raised: object) -> None:
        await self._http.aclose()

    async def choose(self, question: Question) -> str | None:
        """Return the intent that the LLM chooses, or None if it says that none fits. Raises LlmError."""
        response = await self._post_with_retries(self._protocol.body(question, self.model))
        if not response.is_success:
            status = response.status_code
            # The server's own words are left out, since they may quote the key or the message.
            message = f"It answered with status {status}. {_REMEDIES.get(status, '')}".strip()
            raise LlmError("error", message, lasting=status in _LASTING or _is_out_of_credit(response))
        try:
            answer = self._protocol.answer(response.json())
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
            raise LlmError("error", "Its reply is not in the protocol's form. Check the URL.") from None
        return question.intent_of(answer)

    async def _post_with_retries(self, body: dict[str, Any]) -> httpx2.Response:
        """Try again while the server is busy or out of reach, but not after a time-out, which may have been billed."""
        for tried in range(self._retries):
            pause = _FIRST_PAUSE_SECONDS * 2**tried * random.uniform(0.75, 1)
            try:
                response = await self._post(body)
            except LlmError as error:
                if error.reason == "timeout" or self.calls >= self._most_calls:
                    raise
            else:
                pause = _asked_pause(response) or pause
                if not _is_busy(response) or pause > _LONGEST_PAUSE_SECONDS or self.calls >= self._most_calls:
                    return response
            await asyncio.sleep(pause)
        return await self._post(body)

    async def _post(self, body: dict[str, Any]) -> httpx2.Response:
        try:
            async with asyncio.timeout(self._timeout):
                if self._takes_temperature:
                    response = await self._send(body)
                    if response.status_code != HTTPStatus.BAD_REQUEST or "temperature" not in response.text:
                        return response
                    self._takes_temperature = False  # OpenAI's reasoning models refuse any but their own
                return await self._send({name: value for name, value in body.items() if name != "temperature"})
        except TimeoutError:
            raise LlmError("timeout", f"It did not answer within {self._timeout:g} seconds.") from None
        except httpx2.HTTPError as error:
            raise LlmError("error", f"It could not be reached ({type(error).__name__}). Check the URL.") from None

    async def _send(self, body: dict[str, Any]) -> httpx2.Response:
        if self.calls >= self._most_calls:
            raise LlmError("error", "Tries that failed used up the calls that were allowed.", lasting=True)
        self.calls += 1
        return await self._http.post(self.endpoint.url, json=body)


def _is_busy(response: httpx2.Response) -> bool:
    return (response.status_code in (408, 429) or response.is_server_error) and not _is_out_of_credit(response)


def _is_out_of_credit(response: httpx2.Response) -> bool:
    """Tell OpenAI's 429 for an empty account from its 429 for a rate limit."""
    return response.status_code == HTTPStatus.TOO_MANY_REQUESTS and "insufficient_quota" in response.text


def _asked_pause(response: httpx2.Response) -> float | None:
    """Read how many seconds the server asks us to wait, from the headers that both protocols' SDKs read."""
    for header, unit in (("retry-after-ms", 0.001), ("retry-after", 1.0)):
        value = response.headers.get(header, "")
        if value.replace(".", "", 1).isdecimal():
            return float(value) * unit
    return None
