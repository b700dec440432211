"""The slow work of a server: writing to its run, and asking its LLM.

A server has one sidecar, whatever its number of replicas, so the run has one writer and the limit on calls is exact.
On Ray Serve it is an actor on the node that has the run.
"""

import asyncio
import time
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import Literal, NamedTuple

from ensemble_search.errors import UserError
from ensemble_search.llm.client import Llm
from ensemble_search.llm.question import LlmError, Question
from ensemble_search.model.classifier import load_encoders
from ensemble_search.model.folder import find_model
from ensemble_search.progress import say
from ensemble_search.run import labels, messages
from ensemble_search.run.releases import release_folder
from ensemble_search.traffic.nearest import Nearest, index_of
from serve_app.http.options import Options

EXAMPLES_PER_INTENT = 3
_CALLS_AT_ONCE = 64
_FIRST_INDEX_SECONDS = 30
_LOCK_SECONDS = 2
_EXPIRY_SECONDS = 3600

Outcome = Literal["answered", "none", "timeout", "error", "no_answer", "limit"]
Warn = Callable[[str], None]


class Reply(NamedTuple):
    outcome: Outcome
    intent: str | None = None


class Sidecar:
    """Make it on the event loop that uses it."""

    def __init__(self, options: Options, warn: Warn = say) -> None:
        self._options, self._warn = options, cache(warn)  # so each warning is given once
        self._writer = ThreadPoolExecutor(1, "run")
        self._asker = _Asker(options, self._warn) if options.fallback else None
        self._expiring = asyncio.create_task(self._keep_expiring())

    async def start(self, model_id: str) -> None:
        if self._asker:
            await self._asker.examples.prepare(model_id)

    async def store(self, logged: Sequence[messages.Message]) -> None:
        await self._write(messages.append, logged)

    async def store_feedback(self, text: str, intents: tuple[str, ...]) -> None:
        await self._write(labels.add, [labels.Label(text, intents, "feedback")], "feedback")

    async def ask(self, questions: Sequence[Question], model_id: str) -> list[Reply]:
        assert self._asker
        return await self._asker.ask(questions, model_id)

    async def _keep_expiring(self) -> None:
        """Keep to the retention even when no message comes."""
        while self._options.log:
            with suppress(UserError):
                await self._write(messages.expire)
            await asyncio.sleep(_EXPIRY_SECONDS)

    async def _write(self, function: Callable[..., object], *arguments: object) -> None:
        write = partial(function, self._options.run, *arguments, patience=_LOCK_SECONDS)
        try:
            await asyncio.wrap_future(self._writer.submit(write))
        except UserError as error:
            self._warn(f"Warning: feedback is refused and messages wait in memory while this lasts. {error}")
            raise


class _Asker:
    """Asks the LLM, within the limits on time and on calls."""

    def __init__(self, options: Options, warn: Warn) -> None:
        self._options, self._warn, self.examples = options, warn, _Examples(options.run, warn)
        assert options.fallback and options.fallback_model
        # A user is waiting, and a second try would be paid for too.
        self._llm = Llm(options.fallback, options.fallback_model, timeout=options.fallback_timeout, retries=0)
        self._places = asyncio.Semaphore(_CALLS_AT_ONCE)
        self._call_times: deque[float] = deque()

    async def ask(self, questions: Sequence[Question], model_id: str) -> list[Reply]:
        now = time.monotonic()
        while self._call_times and self._call_times[0] < now - 60:
            self._call_times.popleft()
        allowed = questions[: self._options.fallback_calls - len(self._call_times)]
        self._call_times.extend([now] * len(allowed))
        replies = await asyncio.gather(*(self._ask_one(question, model_id) for question in allowed))
        return replies + [Reply("limit")] * (len(questions) - len(allowed))

    async def _ask_one(self, question: Question, model_id: str) -> Reply:
        try:
            async with asyncio.timeout(self._options.fallback_timeout), self._places:
                intent = await self._llm.choose(await self.examples.added_to(question, model_id))
        except TimeoutError:
            return Reply("timeout")
        except LlmError as error:
            self._warn(f"Warning: the local answer stands, as {self._llm.endpoint} gave none. {error}")
            return Reply(error.reason)
        return Reply("none" if intent is None else "answered", intent)


class _Examples:
    """The run's labelled texts. After a swap, those of the model before serve until the new ones are indexed."""

    def __init__(self, run: Path | None, warn: Warn) -> None:
        self._run, self._warn, self._wanted, self._indexed = run, warn, "", ""
        self._nearest: Nearest | None = None
        self._indexing, self._looking = ThreadPoolExecutor(1, "index"), ThreadPoolExecutor(1, "examples")

    async def prepare(self, model_id: str) -> None:
        """Index the first model's texts. If that takes long, it goes on while the server answers."""
        await asyncio.wait([asyncio.wrap_future(self._start_indexing(model_id))], timeout=_FIRST_INDEX_SECONDS)

    async def added_to(self, question: Question, model_id: str) -> Question:
        if model_id != self._wanted:
            self._start_indexing(model_id)
        if self._nearest is None:
            return question
        intents = [option.intent for option in question.options]
        looking = self._looking.submit(self._nearest.examples, question.text, intents, EXAMPLES_PER_INTENT)
        found = await asyncio.wrap_future(looking)
        options = tuple(replace(option, examples=tuple(found[option.intent])) for option in question.options)
        return replace(question, options=options)

    def _start_indexing(self, model_id: str) -> Future[None]:
        self._wanted = model_id
        return self._indexing.submit(self._index, model_id)

    def _index(self, model_id: str) -> None:
        # During a swap, replicas of two models ask in turn. Only the last one's index is needed.
        if self._run is None or model_id != self._wanted or model_id == self._indexed:
            return
        released = release_folder(self._run, model_id)
        try:
            classifier = load_encoders(find_model(released if released.is_dir() else self._run))
            self._nearest, self._indexed = index_of(self._run, classifier), model_id
        except Exception as error:  # Nobody waits for this thread.
            self._warn(f"Warning: the fallback gets no examples of model {model_id[:12]}. {error}")
