"""What the page's keys and forms do. Each answers, once its change is stored, with a `message` for the person."""

import re
import tempfile
import time
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Body, Request
from fastapi.concurrency import run_in_threadpool
from pydantic import BaseModel

from ensemble_search.data.dataset import Description
from ensemble_search.data.messages import counted, printable, quote
from ensemble_search.errors import UserError
from ensemble_search.planning.remembered import add_file, relabel, set_multi_label
from ensemble_search.run import labels, releases
from ensemble_search.traffic import promotion, retraining
from ensemble_search.traffic.examples import undo_change
from ensemble_search.traffic.inbox import Message, Queue
from serve_app.ui.guard import PAGE_HEADER
from serve_app.ui.rendering import card_json, intent_url
from serve_app.ui.screens import workspace_of
from trainables.spans import Span

router = APIRouter()
Reply = dict[str, Any]
Text = Annotated[str, Body(embed=True)]
Texts = Annotated[Sequence[str], Body(embed=True)]
_NONE_TICKED = "No message is ticked. Tick at least one, and try again."


class Marked(BaseModel):
    text: str
    pick: Literal["random", "hard", "correction"]
    entities: tuple[Span, ...] | None = None


@router.post("/inbox/next")
def next_card(
    request: Request,
    queue: Annotated[Queue, Body()],
    passed: Texts = (),
    again: Annotated[Sequence[Message], Body()] = (),
    anew: Annotated[bool, Body()] = False,
) -> Reply:
    if anew:
        request.app.state.inbox.refresh(pick_again=True)
    card, counts = request.app.state.inbox.next(queue, request.headers[PAGE_HEADER], passed, again)
    return {"card": card and card_json(card), "counts": counts}


@router.post("/labels")
def label(request: Request, intents: Texts, marked: list[Marked]) -> Reply:
    edits = [labels.Label(each.text, tuple(intents), each.pick, each.entities) for each in marked]
    what = quote(marked[0].text) if len(marked) == 1 else counted(len(marked), "message")
    return _store(request, edits, f"Saved {what} as {', '.join(intents) or 'no intent'}.")


@router.post("/undo")
def undo(request: Request, edit: Annotated[str, Body(embed=True, pattern=r"^\d{1,15}-\d{1,15}$")]) -> Reply:
    undo_change(workspace_of(request).run, *map(int, edit.split("-")))
    request.app.state.inbox.refresh()
    return {"message": "Undone."}


@router.post("/examples/add")
def add_examples(request: Request, intent: Text, lines: Text) -> Reply:
    examples = workspace_of(request).examples()
    edits = [examples.moved(line, "", intent) for line in lines.splitlines() if line.strip()]
    return _store(request, edits, f"Added {counted(len(edits), 'example')}.", "Write one example on each line.")


@router.post("/examples/move")
def move_examples(request: Request, to: Text, intent: Text = "", texts: Texts = ()) -> Reply:
    examples, new = workspace_of(request).examples(), labels.intent_name(to)
    edits = [examples.moved(text, intent, new) for text in texts]
    return _store(request, edits, f"Moved {counted(len(edits), 'example')} to {new}.")


@router.post("/examples/delete")
def delete_examples(request: Request, texts: Texts = ()) -> Reply:
    return _store(request, list(map(labels.Deletion, texts)), f"Deleted {counted(len(texts), 'example')}.")


@router.post("/intents/describe")
def describe(request: Request, intent: Text, description: Text) -> Reply:
    reply = _store(request, [Description(intent, description)], "Saved the description.")
    return reply | {"go": intent_url(labels.intent_name(intent))}


@router.post("/intents/relabel")
def relabel_intent(request: Request, intent: Text, to: Text) -> Reply:
    entry, outcome = relabel(workspace_of(request).run, intent, to)
    return {"message": f"{outcome}.", "edit": f"{entry.id}-{entry.id}", "go": "/intents"}


@router.post("/start")
def start(request: Request, intents: Texts, descriptions: Texts) -> Reply:
    edits = [Description(*row) for row in zip(intents, descriptions, strict=False) if "".join(row).strip()]
    if len({*workspace_of(request).examples().descriptions, *(labels.intent_name(e.intent) for e in edits)}) < 2:
        raise UserError("A model tells intents apart, so it needs two or more. Name another.")
    if edits:
        _store(request, edits, "")
    return retrain(request)


@router.put("/files/{kind}")
async def upload(
    request: Request, kind: Literal["messages", "examples", "first"], name: str, several: bool = False
) -> Reply:
    workspace = workspace_of(request)
    add = request.app.state.inbox.add_file if kind == "messages" else partial(add_file, workspace.run)
    if kind == "first" and not workspace.has_model:
        await run_in_threadpool(set_multi_label, workspace.run, several)
    with tempfile.TemporaryDirectory() as folder:
        # Its name tells its format, and is shown in messages.
        path = Path(folder, re.sub(r"[^\w .-]", "_", name[-60:]).strip(". ") or "file")
        with path.open("wb") as file:
            async for chunk in request.stream():
                file.write(chunk)
        try:
            said = await run_in_threadpool(add, path)
        except UserError as error:  # which may name a flag, and the page has none
            hint = " Here, save it as Excel or UTF-8 CSV, with columns named text and intent."
            raise UserError(f"{error}{hint if ' --' in str(error) else ''}") from error
    if kind == "first":
        await run_in_threadpool(retrain, request)
    return {"message": said}


@router.post("/retrain")
def retrain(request: Request) -> Reply:
    retraining.start(workspace_of(request).run)
    return {}


@router.post("/retrain/stop")
def stop_retraining(request: Request) -> Reply:
    retraining.stop(workspace_of(request).run)
    return {}


@router.post("/promote")
def promote(request: Request, model: Text, force: Annotated[bool, Body()] = False) -> Reply:
    checked = promotion.promote(workspace_of(request).run, force, expected=model)
    if not (checked.accepted or force):
        raise UserError(" ".join(["The live model stays, since the check refuses the latest.", *checked.reasons]))
    return {"message": "The latest model is now live."}


@router.post("/rollback")
def roll_back(request: Request, model: Text) -> Reply:
    releases.roll_back(workspace_of(request).run, expected=model)
    return {"message": "The release before is live again."}


def _store(request: Request, edits: Sequence[labels.Edit], message: str, if_none: str = _NONE_TICKED) -> Reply:
    """Store edits in the batch of this tab's sitting. The reply's `edit` is what undoes them."""
    if not edits:
        raise UserError(if_none)
    sitting = f"page {time.strftime('%Y-%m-%d')} {request.headers[PAGE_HEADER][:8]}"
    run = workspace_of(request).run
    labelled = {name for each in edits if isinstance(each, labels.Label) for name in each.intents or ()}
    labels.require_present_names(run, [*labelled, *(each.intent for each in edits if isinstance(each, Description))])
    ids = labels.add(run, edits, "sitting", sitting)
    return {"message": printable(message), "edit": f"{ids[0]}-{ids[-1]}"}
