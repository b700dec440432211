"""One replica's side of `--log`. A request only adds its answers to a list, which goes to the run once a second."""

import asyncio
import logging
import time
from collections.abc import Sequence
from contextlib import suppress

from ensemble_search.model.dialogue import DialogueState
from ensemble_search.model.manifest import Manifest
from ensemble_search.model.prediction import Prediction
from ensemble_search.run.messages import Message
from serve_app.http.metrics import Counts
from serve_app.http.options import WAITING_REQUESTS
from serve_app.http.schemas import TOO_BUSY, RefusalError
from serve_app.http.sidecar import Sidecar

logger = logging.getLogger(__name__)

_WRITE_SECONDS = 1
_FEEDBACK_SECONDS = 10
_CLOSING_SECONDS = 4
_MESSAGES_PER_WRITE = 5_000
# What waits in memory while the run cannot be written, in characters. A message counts for its text and some more.
_MOST_WAITING = 50_000_000
_BESIDE_TEXT = 200


class MessageLog:
    """Make it on the event loop that uses it, and close it there."""

    def __init__(self, sidecar: Sidecar, counts: Counts) -> None:
        self._sidecar, self._counts = sidecar, counts
        self._waiting: list[Message] = []
        self._size = self._waiting_feedback = 0
        self._closing = asyncio.Event()
        counts.logged.update(stored=0, delayed=0, dropped=0)
        self._writer = asyncio.create_task(self._keep_writing())

    async def close(self) -> None:
        """Write what still waits, if that can be done within a few seconds."""
        self._closing.set()
        with suppress(TimeoutError):
            await asyncio.wait_for(self._writer, _CLOSING_SECONDS)
        if self._waiting:
            logger.warning("Warning: the last %d messages could not be logged.", len(self._waiting))

    def add(self, predictions: Sequence[Prediction], state: DialogueState, manifest: Manifest) -> None:
        """Queue the texts that are not blank, with their answers. If too many wait, these are dropped."""
        if self._size > _MOST_WAITING:
            self._counts.logged["dropped"] += len(predictions)
            return
        now, allowed = time.time(), state.among or manifest.intents
        in_dialogue = len(allowed) < len(manifest.intents) or state.expect is not None
        for each in predictions:
            if each["ranking"]:
                intent, source = _intent_of(each, manifest), each.get("source")
                self._waiting.append(
                    Message(now, manifest.id, each["text"], intent, each["confidence"], source, in_dialogue)
                )
                self._size += len(each["text"]) + _BESIDE_TEXT

    async def add_feedback(self, text: str, intents: tuple[str, ...]) -> None:
        """Store a correction, and return once it is on the disk. Raises RefusalError if that cannot be done now."""
        if self._waiting_feedback >= WAITING_REQUESTS:
            raise RefusalError(429, TOO_BUSY)
        self._waiting_feedback += 1
        try:
            async with asyncio.timeout(_FEEDBACK_SECONDS):
                await self._sidecar.store_feedback(text, intents)
        except Exception as error:  # On Ray, the sidecar is another process, which may have died.
            raise RefusalError(503, "The run cannot be written now. Send the feedback again later.") from error
        finally:
            self._waiting_feedback -= 1

    async def _keep_writing(self) -> None:
        is_last = False
        while not is_last:
            with suppress(TimeoutError):
                await asyncio.wait_for(self._closing.wait(), _WRITE_SECONDS)
            is_last = self._closing.is_set()
            await self._write()

    async def _write(self) -> None:
        """Write the messages that wait now. After a failure they wait for the next try."""
        for _ in range(0, len(self._waiting), _MESSAGES_PER_WRITE):
            some = self._waiting[:_MESSAGES_PER_WRITE]
            try:
                await self._sidecar.store(some)
            except Exception:
                self._counts.logged["delayed"] += len(some)
                return
            del self._waiting[: len(some)]
            self._size -= sum(len(each.text) + _BESIDE_TEXT for each in some)
            self._counts.logged["stored"] += len(some)


def _intent_of(prediction: Prediction, manifest: Manifest) -> str | None:
    if found := prediction.get("intents"):
        return "#".join(manifest.policy.objective.ordered([entry["intent"] for entry in found]))
    return prediction["intent"]
