"""`--teacher`: an LLM labels the logs' texts that teach most, in rounds. The run keeps each answer as it arrives."""

import asyncio
import json
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from anyio.from_thread import start_blocking_portal

from ensemble_search.data.labels import OUT_OF_SCOPE_LABEL
from ensemble_search.data.messages import counted, printable
from ensemble_search.errors import UserError
from ensemble_search.llm.client import Llm
from ensemble_search.llm.endpoint import Endpoint
from ensemble_search.llm.question import MOST_OPTIONS, LlmError, Option, Question
from ensemble_search.planning.described import NEAREST, small_heads
from ensemble_search.planning.inputs import Data
from ensemble_search.planning.plan import Plan
from ensemble_search.planning.settings import Settings
from ensemble_search.progress import ProgressBar, say
from ensemble_search.run import labels
from ensemble_search.run.folder import Run
from ensemble_search.storage.files import content_key, digest
from ensemble_search.traffic.picking import pick
from ensemble_search.training.runner import Runner
from ensemble_search.training.self_training.settling import settle
from trainables.encoders.encoder import Encoders
from trainables.member import LabelledTexts, Task
from trainables.text import clip

_DEFAULT_CALLS, _ROUNDS, _AT_ONCE = 1000, 4, 4
_FAILURES_IN_A_ROW = 5
_MOST_CHARACTERS = 4000
_SHARE_OF_TIME_LIMIT = 0.5


@dataclass(frozen=True)
class Teacher:
    endpoint: Endpoint
    model: str
    calls: int

    @classmethod
    def of(cls, settings: Settings, data: Data) -> Self | None:
        """Check the teacher's flags, if there are any."""
        url, model, calls = settings.teacher, settings.teacher_model, settings.teacher_calls
        if url is None and model is None and calls is None:
            return None
        if url is None or model is None:
            raise UserError("A teacher needs both --teacher URL and --teacher-model NAME.")
        if settings.multi_label:
            raise UserError("--teacher gives each text one intent, so it cannot be used with --multi-label.")
        if data.unlabelled.logs is None:
            raise UserError("--teacher has no texts to label. Give --unlabelled FILE, or first `serve RUN --log`.")
        if len(data.splits.train.known_intents) < 2:
            raise UserError("--teacher chooses among intents, and the data has fewer than two.")
        return cls(Endpoint.of(url, "--teacher"), model, calls or _DEFAULT_CALLS)

    def label(self, data: Data, runner: Runner) -> str:
        """Have the logs labelled, with the calls that earlier searches of them have left. Say what came of it."""
        plan, excerpts = runner.plan, dict(zip(runner.plan.whole_logs, runner.plan.data.logs, strict=True))
        logs_hash = content_key([self.model, data.unlabelled.logs.texts if data.unlabelled.logs else ()])
        calls = _Calls(self, plan, runner.run, logs_hash, runner.budget.deadline(_SHARE_OF_TIME_LIMIT))
        waiting = list(filter(calls.is_new, excerpts))
        count = min(len(waiting), self.calls - calls.earlier)
        earlier = f" Earlier searches made {counted(calls.earlier, 'call')} for these logs." if calls.earlier else ""
        if count <= 0:
            advice = "Raise --teacher-calls to make more." if waiting else "No text is left to ask about."
            return f"--teacher: nothing was sent.{earlier} {advice}"
        say(
            f"--teacher: making up to {counted(count, 'call')} to {printable(self.model)} at {self.endpoint}. Each "
            f"sends one text of the logs, up to its first {_MOST_CHARACTERS:,} characters, with the intents' names and "
            f"descriptions. No labelled row is sent.{earlier}"
        )
        task, encoder = _task(runner)
        with ProgressBar("Asking the teacher", count, count).shown() as bar:
            for size in filter(None, map(len, np.array_split(range(count), _ROUNDS))):
                taught = _with_rows(task, {excerpts[text]: intent for text, intent in calls.answers.items() if intent})
                left = {text: excerpts[text] for text in waiting if text not in calls.asked}
                calls.make(_questions(taught, encoder, left, size, calls.options), bar)
                if calls.stopped:
                    break
        outside = sum(intent is None for intent in calls.answers.values())
        outcome = (
            f"--teacher: the LLM {printable(self.model)} labelled {counted(len(calls.answers), 'text')} in "
            f"{counted(calls.made, 'call')}, {outside:,} of them as out of scope."
        )
        early = f"Warning: the calls to {self.endpoint} ended early. {calls.stopped} The same command makes the rest. "
        return early + outcome if calls.stopped else outcome


def _task(runner: Runner) -> tuple[Task, str]:
    """Give all rows as a task whose encoder has the vectors of the rows and the logs, and that encoder's name."""
    data, recipe = runner.plan.data, small_heads(runner.plan.config, runner.plan.data.language).recipes[NEAREST]
    runner.pretrained.require(recipe)
    encoder, texts = str(recipe.shared_encoder), [*data.embedded_texts, *data.logs]
    encoders = Encoders(lambda name: runner.pretrained.found[name].path)
    encoders.remember(encoder, texts, runner.embedder.kept(encoder, texts))
    rows = data.rows.outside_of(())
    train, watch = data.rows.examples(rows), data.rows.examples(rows[:0])
    return Task(data.rows.intents, train, watch, data.language, 0, encoders), encoder


def _with_rows(task: Task, intents: Mapping[str, str]) -> Task:
    rows = LabelledTexts(list(intents), task.objective.targets(list(intents.values()), task.intents))
    return replace(task, train=task.train.followed_by(rows))


def _questions(
    task: Task, encoder: str, excerpts: Mapping[str, str], count: int, options: Sequence[Option]
) -> list[Question]:
    """Ask about texts that are unsure and unlike each other. The model's own guess does not show in the options."""
    texts, (probabilities, _, points) = list(excerpts), settle(task, encoder, list(excerpts.values()))
    second, first = np.sort(probabilities, axis=1)[:, -2:].T
    rows = pick(points, first - second, np.ones(len(texts), dtype=np.int64), count).tolist()
    likeliest = np.sort(np.argsort(-probabilities[rows], axis=1)[:, :MOST_OPTIONS], axis=1).tolist()
    return [Question(texts[row], tuple(options[at] for at in own)) for row, own in zip(rows, likeliest, strict=True)]


class _Calls:
    """Makes one search's calls. The run gets each answer as a label, and the hashes of its logs and its question."""

    def __init__(self, teacher: Teacher, plan: Plan, run: Run, logs_hash: str, deadline: float) -> None:
        self._teacher, self._run, self._logs_hash, self._deadline = teacher, run, logs_hash, deadline
        self.options = [Option(name, clip(plan.known.descriptions.get(name, ""))) for name in plan.data.rows.intents]
        self._options_hash = content_key([(each.intent, each.description) for each in self.options])
        keys = [key.partition(" ") for key in labels.paid_questions(run.memory)]
        self._paid = {question for *_, question in keys}
        self.earlier = sum(logs == logs_hash for logs, *_ in keys)
        self.made = 0
        """With the retries, which count against the limit too."""
        self.asked: set[str] = set()
        self.answers: dict[str, str | None] = {}
        self.stopped = ""
        """Why no more calls are made."""
        self._failures = 0

    def is_new(self, text: str) -> bool:
        return self._hash(text) not in self._paid

    def make(self, questions: Sequence[Question], bar: ProgressBar) -> None:
        """Ask the questions in another thread, since a notebook's own already runs an event loop."""
        with start_blocking_portal() as portal:
            portal.call(self._ask_all, questions, bar)

    async def _ask_all(self, questions: Sequence[Question], bar: ProgressBar) -> None:
        async def work(llm: Llm, most: int) -> None:
            for _, question in zip(range(most), waiting, strict=False):
                if time.monotonic() > self._deadline:
                    self.stopped = "They had taken their half of --time-limit."
                if self.stopped:
                    return
                await self._ask(llm, question)
                bar.advance(1)

        waiting = iter(questions)
        left = self._teacher.calls - self.earlier - self.made
        async with Llm(self._teacher.endpoint.url, self._teacher.model, most_calls=left) as llm:
            await work(llm, 1)  # a server that is dead, or refuses the key, is sent only one text
            await asyncio.gather(*(work(llm, len(questions)) for _ in range(_AT_ONCE)))
        self.made += llm.calls

    async def _ask(self, llm: Llm, question: Question) -> None:
        text = question.text
        self.asked.add(text)
        try:
            intent = await llm.choose(replace(question, text=clip(text, _MOST_CHARACTERS)))
        except LlmError as error:
            self._failures += 1
            is_dead = error.reason != "no_answer" and len(self.asked) == 1
            if error.lasting or is_dead or self._failures >= _FAILURES_IN_A_ROW:
                self.stopped = str(error)
            if error.reason == "no_answer":
                self._note_paid(text)
            return
        self._failures, self.answers[text] = 0, intent
        label = labels.Label(text, (intent or OUT_OF_SCOPE_LABEL,), "llm")
        labels.add(self._run.memory, [label], "llm", self._teacher.model)
        self._note_paid(text)

    def _note_paid(self, text: str) -> None:
        labels.note_paid(self._run.memory, f"{self._logs_hash} {self._hash(text)}")
        self._run.on_change()

    def _hash(self, text: str) -> str:
        return digest(json.dumps([self._teacher.model, self._options_hash, text]).encode())[:24]
