"""The screens. They change nothing."""

from typing import Any

from fastapi import APIRouter, Depends, HTTPException, Request, Response
from fastapi.responses import RedirectResponse

from ensemble_search.run import messages
from ensemble_search.traffic import retraining
from ensemble_search.traffic.inbox import Queue
from ensemble_search.traffic.status import status
from ensemble_search.traffic.workspace import Workspace
from serve_app.ui.rendering import card_json, render
from trainables.text import clean, normalise

router = APIRouter()
_MOST_EXAMPLES, _MOST_CHANGES, _MOST_WEEKS = 200, 100, 12


def workspace_of(request: Request) -> Workspace:
    workspace: Workspace = request.app.state.workspace
    return workspace


def _require_model(request: Request) -> None:
    if not workspace_of(request).has_model:
        raise HTTPException(303, headers={"Location": "/"})


_NEEDS_MODEL = [Depends(_require_model)]


@router.get("/")
def first(request: Request) -> Response:
    workspace = workspace_of(request)
    if workspace.has_model:
        return RedirectResponse("/inbox", 303)
    examples = workspace.examples()
    return _screen(request, "start", examples=examples, changes=examples.changes(_MOST_CHANGES))


@router.get("/inbox", dependencies=_NEEDS_MODEL)
def inbox(request: Request, queue: Queue = "messages") -> Response:
    request.app.state.inbox.refresh()
    return _screen(request, "inbox", queue=queue, logged=messages.count(workspace_of(request).run))


@router.get("/try", dependencies=_NEEDS_MODEL)
def try_message(request: Request, text: str = "") -> Response:
    workspace, text = workspace_of(request), clean(text)
    live, latest = workspace.live(), workspace.latest()
    models = {"Live and latest model": latest} if live is latest else {"Live model": live, "Latest model": latest}
    answers = {title: model and workspace.explain(model, text) for title, model in models.items()} if text else {}
    card = card_json(request.app.state.inbox.card_of(text)) if text else None
    return _screen(request, "try", text=text, answers=answers, card=card)


@router.get("/intents")
def intents(request: Request, find: str = "") -> Response:
    workspace, wanted = workspace_of(request), normalise(find)
    examples = workspace.examples()
    return _screen(
        request,
        "intents",
        intents=examples.intents(messages.traffic(workspace.run)),
        find=find,
        found=[each for key, each in examples.by_text.items() if wanted in key] if wanted else [],
        most=_MOST_EXAMPLES,
        changes=examples.changes(_MOST_CHANGES),
    )


@router.get("/intent")
def intent(request: Request, name: str, find: str = "") -> Response:
    workspace, wanted = workspace_of(request), normalise(find)
    examples = workspace.examples()
    known = examples.intents(messages.traffic(workspace.run))
    shown = known.get(examples.present_name(name))
    if shown is None:
        return RedirectResponse("/intents", 303)
    found = [each for each in reversed(shown.examples) if wanted in normalise(each.text)]
    values = {"intent": shown, "intents": known, "find": find, "found": found, "most": _MOST_EXAMPLES}
    return _screen(request, "intent", screen="intents", **values)


@router.get("/releases", dependencies=_NEEDS_MODEL)
def releases(request: Request) -> Response:
    workspace = workspace_of(request)
    state = status(workspace.run)
    return _screen(request, "releases", status=state, check=workspace.check(), weeks=state.weeks[-_MOST_WEEKS:])


@router.get("/progress")
def progress(request: Request) -> dict[str, Any]:
    return retraining.progress(workspace_of(request).run)._asdict()


def _screen(request: Request, template: str, **values: Any) -> Response:
    workspace = workspace_of(request)
    frame = {"screen": template, "run_name": workspace.run.name, "has_model": workspace.has_model}
    return render(template, **frame | values, progress=retraining.progress(workspace.run))
