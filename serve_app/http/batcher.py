"""Dynamic batching: whatever arrives while the model is busy makes up its next batch, so an idle model never waits."""

import asyncio
import logging
import threading
import time
import traceback
from collections.abc import Callable, Sequence
from concurrent.futures import Executor

from ensemble_search.model.classifier import Answers
from ensemble_search.model.dialogue import NO_STATE, DialogueState
from ensemble_search.model.prediction import Prediction
from serve_app.http.lanes import Batch, Lanes, Ticket
from serve_app.http.metrics import Counts
from serve_app.http.schemas import RefusalError

logger = logging.getLogger(__name__)

_Rows = dict[Ticket, list[int]]
_Answer = Callable[[Sequence[str], Sequence[DialogueState]], Answers]


class Batcher:
    """Runs `answer` on `thread`, which fetches its own batches: a busy event loop would leave it idle between them."""

    def __init__(self, answer: _Answer, thread: Executor, counts: Counts | None = None) -> None:
        self._answer = answer
        self._thread = thread
        self.counts = counts or Counts()
        self._unanswered: dict[Ticket, tuple[asyncio.Future[list[Prediction]], dict[int, Prediction]]] = {}
        # The lock guards the two below it. All else belongs to the event loop.
        self._lock = threading.Lock()
        self._lanes = Lanes()
        self._working = False

    async def predict(
        self, texts: Sequence[str], state: DialogueState = NO_STATE, *, patient: bool = False
    ) -> list[Prediction]:
        """Queue texts, and await their predictions. A full lane refuses them at once, unless `patient`."""
        if not texts:
            return []
        loop = asyncio.get_running_loop()
        ticket = Ticket(texts, state)
        with self._lock:
            self._lanes.admit(ticket, patient=patient)
            idle = not self._working
            self._working = True
        result = loop.create_future()
        self._unanswered[ticket] = result, {}
        if idle:
            self._thread.submit(self._run_batches, loop)
        try:
            return await result
        finally:
            # If the client has hung up or the model has failed, the request's remaining texts are skipped.
            del self._unanswered[ticket]
            with self._lock:
                self._lanes.drop(ticket)

    def _run_batches(self, loop: asyncio.AbstractEventLoop) -> None:
        while batch := self._next_batch():
            start = time.perf_counter()
            self._run_batch(batch.rows, loop)
            with self._lock:
                self._lanes.record(batch, time.perf_counter() - start)

    def _next_batch(self) -> Batch | None:
        with self._lock:
            batch = self._lanes.next_batch()
            self._working = batch is not None
            return batch

    def _run_batch(self, parts: _Rows, loop: asyncio.AbstractEventLoop) -> None:
        """Answer a batch and deliver it. If the model raises, retry each request alone, and fail those at fault."""
        texts = [ticket.texts[row] for ticket, rows in parts.items() for row in rows]
        states = [ticket.state for ticket, rows in parts.items() for _ in rows]
        try:
            answers = self._answer(texts, states)
        except BaseException as error:  # A panic in a library written in Rust is no Exception.
            if len(parts) > 1:
                # Find the request at fault, and spare its neighbours.
                for ticket, rows in parts.items():
                    self._run_batch({ticket: rows}, loop)
                return
            # The exception's message is left out, because it may quote a user's text.
            frames = "".join(traceback.format_tb(error.__traceback__))
            logger.error("The model raised %s at:\n%s", type(error).__name__, frames)
            loop.call_soon_threadsafe(self._fail, next(iter(parts)))
        else:
            loop.call_soon_threadsafe(self._deliver, parts, answers)

    def _deliver(self, parts: _Rows, answers: Answers) -> None:
        """Hand a batch's predictions to their requests, and finish those that now have all of theirs."""
        self.counts.add_batch(answers)
        predictions = iter(answers.predictions)
        for ticket, rows in parts.items():
            own = dict(zip(rows, predictions, strict=False))
            if ticket in self._unanswered:
                result, found = self._unanswered[ticket]
                found |= own
                if len(found) == len(ticket.texts) and not result.done():
                    result.set_result([found[row] for row in range(len(found))])

    def _fail(self, ticket: Ticket) -> None:
        if ticket in self._unanswered and not (result := self._unanswered[ticket][0]).done():
            result.set_exception(RefusalError(500, "The model failed on this request. The server's log says where."))
