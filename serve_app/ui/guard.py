"""Who may use the page: this machine or the token's holder, and never another site that is open in the browser."""

import secrets
from collections.abc import Awaitable, Callable

from fastapi import Request, Response
from fastapi.responses import RedirectResponse

from ensemble_search.data.limits import MAX_FILE_BYTES
from serve_app.http.auth import TOKEN_VARIABLE, TokenCheck, bearer_token
from serve_app.http.origins import is_direct, is_from_another_site

PAGE_HEADER = "X-Ensemble-Search"
"""The page's script sends it with each change. Another site cannot, since no preflight is ever answered."""
MOST_JSON_BYTES = 4 * 2**20
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; "
    "img-src data:; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    "X-Frame-Options": "DENY",
    "X-Content-Type-Options": "nosniff",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}


class Guard:
    """Middleware around every route. `refuse` makes the answer for a request, a status and a reason."""

    def __init__(self, token: TokenCheck | None, refuse: Callable[[Request, int, str], Response]) -> None:
        self._token, self._refuse = token, refuse
        # A host's other ports get its cookies too, so the cookie holds a secret of this process, and not the token.
        self._session = secrets.token_urlsafe()

    async def __call__(self, request: Request, answer: Callable[[Request], Awaitable[Response]]) -> Response:
        if refusal := self._refusal(request):
            response = self._refuse(request, *refusal)
        elif self._token and request.method == "GET" and "token" in request.query_params:
            response = RedirectResponse("/", 303)  # which takes the token out of the address bar
        else:
            response = await answer(request)
        if self._has_token(request):
            response.set_cookie(_cookie_name(request), self._session, httponly=True, samesite="strict")
        response.headers.update(_HEADERS)
        return response

    def _refusal(self, request: Request) -> tuple[int, str] | None:
        # Another site can point a name of its own at this machine, and the browser then takes us for that site.
        if self._token is None and not is_direct(request.headers.get("host", "")):
            return 403, f"Open this page at localhost or 127.0.0.1. Any other name needs {TOKEN_VARIABLE} to be set."
        if _is_foreign(request):
            return 403, "This request came from another site. Type the page's address into the browser."
        if self._token and not request.scope["path"].startswith("/static/") and not self._is_signed_in(request):
            return 401, "The token is missing or wrong. Sign in with it; a second tab will do."
        if "transfer-encoding" in request.headers:
            return 411, "Send the body with its Content-Length."
        most = MAX_FILE_BYTES if request.method == "PUT" else MOST_JSON_BYTES
        if int(request.headers.get("content-length", 0)) > most:
            return 413, f"That is past the limit of {most // 2**20} MB. Send a part of it."
        return None

    def _is_signed_in(self, request: Request) -> bool:
        cookie = request.cookies.get(_cookie_name(request), "")
        return secrets.compare_digest(cookie.encode(), self._session.encode()) or self._has_token(request)

    def _has_token(self, request: Request) -> bool:
        bearer = bearer_token(request.headers)
        offered = request.query_params.get("token", "").encode() if bearer is None else bearer
        return self._token is not None and self._token.accepts(offered)


def _cookie_name(request: Request) -> str:
    return f"ensemble-search-{request.scope['server'][1]}"


def _is_foreign(request: Request) -> bool:
    """Tell whether another site made the request. A link from one may open a page, which changes nothing."""
    foreign = is_from_another_site(request.headers, (), has_token=True)  # the host's name is checked before
    if request.method == "GET":
        return foreign and request.headers.get("sec-fetch-dest") != "document"
    return foreign or PAGE_HEADER not in request.headers
