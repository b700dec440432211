"""Timing one case through each interface, and the bare encoder on the same texts in the same way."""

import json
import os
import resource
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import httpx
import numpy as np

from benchmarks.measuring import product_command
from benchmarks.serving import wrk
from benchmarks.speed.bare import bare_encoder
from benchmarks.speed.cases import Case
from ensemble_search.model.classifier import Classifier, answer
from testbed.servers import Server, free_port, launched, serving

_TURNS = 5
_CHARACTERS_PER_REQUEST = 5000
_CLIENTS, _CLIENTS_WITH_LISTS = 32, 4


class Seconds(NamedTuple):
    """What one text takes."""

    cpu: float
    clock: float


class Cell(NamedTuple):
    interface: str
    ours: Seconds
    bare: Seconds


def timed(work: Callable[[], object], texts: int) -> Seconds:
    """Time some work on so many texts, with any command that it runs."""

    def now() -> np.ndarray:
        children = resource.getrusage(resource.RUSAGE_CHILDREN)
        return np.array([time.process_time() + children.ru_utime + children.ru_stime, time.perf_counter()])

    before = now()
    work()
    return Seconds(*(now() - before) / texts)


def in_python(case: Case) -> Iterator[Cell]:
    """Time half of the texts one at a time, and the others as a list, so that no cache has seen a timed text."""
    predictors = Classifier.load(case.run).predict, _bare_encoder(case.encoder)
    for predict in predictors:
        predict(case.texts[:1])
    alone, together = case.texts[1::2], case.texts[2::2]
    # In turns, so that a busy spell falls on both.
    turns = [
        [timed(partial(_one_by_one, predict, alone[turn::_TURNS]), len(alone)) for predict in predictors]
        for turn in range(_TURNS)
    ]
    yield Cell("Python, one text", *map(Seconds._make, np.sum(turns, axis=0)))
    yield Cell("Python, a list", *(timed(partial(predict, together), len(together)) for predict in predictors))


def by_commands(case: Case) -> Iterator[Cell]:
    """Time commands from their start. The one text is a hard one, which goes as far through the cascade as any."""
    sample = case.texts[: case.texts_in(_CHARACTERS_PER_REQUEST)]
    hard = sample[int(np.argmax(answer(Classifier.load(case.run), sample).stages))]
    with TemporaryDirectory() as folder:
        listed, one = Path(folder, "texts.json"), Path(folder, "one.jsonl")
        one.write_text(json.dumps({"text": hard}))
        for_one = {"`predict`, one text": ["predict", case.run, one], "`explain`": ["explain", case.run, hard]}
        for_all = {
            "`predict`, a file": ["predict", case.run, case.held_out],
            "`evaluate`": ["evaluate", case.run, case.held_out],
            "`review`": ["review", case.run, case.held_out, "--out", Path(folder, "review.csv")],
        }
        _command(product_command("predict", case.run, one))  # to compile the modules, as an install does
        for texts, commands in ([hard], for_one), (case.texts, for_all):
            listed.write_text(json.dumps(texts))
            embed = [sys.executable, "-m", "benchmarks.speed.bare", case.encoder, str(listed)]
            bare = timed(partial(_command, embed), len(texts))
            for name, arguments in commands.items():
                yield Cell(name, timed(partial(_command, product_command(*arguments)), len(texts)), bare)


def over_http(case: Case, kinds: Sequence[str], seconds: int) -> Iterator[Cell]:
    """Load each server in turn. The bare one has a worker of one thread for each core, which is its fastest set-up."""
    wrk.require_wrk()
    port, workers = free_port(), len(os.sched_getaffinity(0))
    command = [sys.executable, "-m", "benchmarks.serving.baseline", str(port), str(workers)]
    with launched(command, port, {"OMP_NUM_THREADS": "1", "BARE_ENCODER": case.encoder}) as server:
        server.wait_for_output("Application startup complete", times=workers)
        server.wait_for_output("Uvicorn running")
        bare = dict(_loads(server, case, seconds))
    for kind in kinds:
        with serving(case.run / "model", kind) as server:
            for size, ours in _loads(server, case, seconds):
                yield Cell(f"`serve`, {kind}, {size}", ours, bare[size])


def _loads(server: Server, case: Case, seconds: int) -> Iterator[tuple[str, Seconds]]:
    """Send single texts and then lists. Only the requests that are answered count."""
    sizes = {"single texts": (1, _CLIENTS), "lists": (case.texts_in(_CHARACTERS_PER_REQUEST), _CLIENTS_WITH_LISTS)}
    for name, (batch, clients) in sizes.items():
        # This warms the server up, and waits behind the requests that the last load left.
        httpx.post(f"{server.url}/predict", json={"texts": case.texts[:batch]}, timeout=120, trust_env=False)
        figures = wrk.measure(server, case.texts, seconds, clients, batch)
        if not figures.per_second:
            sys.exit(f"No request for {name} was answered in {seconds} s. Give more --seconds.")
        clock = 1 / (figures.per_second * batch)
        yield name, Seconds(clock * figures.sent_per_second * figures.cpu_ms / 1000, clock)


_bare_encoder = cache(bare_encoder)


def _one_by_one(predict: Callable[[list[str]], object], texts: Sequence[str]) -> None:
    for text in texts:
        predict([text])


def _command(command: Sequence[str]) -> None:
    variables = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}
    if (done := subprocess.run(command, env=variables, capture_output=True, text=True)).returncode:
        sys.exit(done.stderr)
