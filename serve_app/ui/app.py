"""The page's application: its routes, its files, and how it refuses."""

from importlib.resources import files
from pathlib import Path

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from starlette.exceptions import HTTPException

from ensemble_search.data.messages import printable
from ensemble_search.errors import UserError
from ensemble_search.traffic.inbox import Inbox
from ensemble_search.traffic.workspace import Workspace
from serve_app.http.auth import TokenCheck
from serve_app.ui import actions, screens
from serve_app.ui.guard import PAGE_HEADER, Guard
from serve_app.ui.rendering import render


def create_app(run: Path, token: TokenCheck | None = None) -> FastAPI:
    app = FastAPI(openapi_url=None)
    app.state.workspace = Workspace(run)
    app.state.inbox = Inbox(app.state.workspace)
    app.include_router(screens.router)
    app.include_router(actions.router)
    app.middleware("http")(Guard(token, _refuse))
    for kind in UserError, OSError, RequestValidationError, 404, 405:
        app.add_exception_handler(kind, _explain)
    own = (files(__package__) / "static").iterdir()
    static = {each.name: each for each in [*own, files("ensemble_search.report.search") / "templates" / "report.css"]}

    @app.get("/static/{name}")
    async def static_file(name: str) -> Response:
        if name not in static:
            raise HTTPException(404)
        return Response(static[name].read_bytes(), media_type="text/css" if name.endswith("css") else "text/javascript")

    return app


def _explain(request: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        return _refuse(request, error.status_code, "There is nothing at this address.")
    if isinstance(error, RequestValidationError):
        first = error.errors()[0]
        return _refuse(request, 422, f"{first['loc'][-1]}: {first['msg']}. Change it, and try again.")
    if isinstance(error, OSError):
        return _refuse(request, 500, f"The run's folder cannot be used: {error}. Have that mended, and try again.")
    return _refuse(request, 400, str(error))


def _refuse(request: Request, status: int, reason: str) -> Response:
    if request.method == "GET" and PAGE_HEADER not in request.headers:
        return render("refusal", status, status=status, reason=reason)
    return JSONResponse({"error": printable(reason)}, status)
