"""The p99 of the requests that are not handed on, beside a fallback that takes two seconds or hangs.

Three servers of a copy of the run take turns: with no fallback, with a slow one and with one that hangs. Each gets 200
sure texts a second and 7 unsure ones, on a fixed schedule. The mock LLM has a process of its own, on the same cores.
"""

import multiprocessing
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from multiprocessing.connection import Connection

import numpy as np

from benchmarks.serving.arguments import command_line
from benchmarks.serving.log import copied_run
from ensemble_search.model.classifier import Classifier
from serve_app.http.fallback import is_unsure
from testbed.llm import Call, mock_llm
from testbed.servers import Reply, Server, load, serving, statuses

SURE_PER_SECOND, UNSURE_PER_SECOND, TURN_SECONDS = 200, 7, 5
DELAYS = {"no fallback": None, "two seconds": 2, "hangs": 3600}


def run_mock(pipe: Connection) -> None:
    def answer(call: Call) -> str:
        time.sleep(float(call.body["model"]))
        return call.options[0]

    with mock_llm(answer) as mock:
        pipe.send(mock.url)
        pipe.recv()


@contextmanager
def slow_llm() -> Iterator[str]:
    """Give the URL of a mock that takes a model's name for the seconds to wait."""
    ours, theirs = multiprocessing.Pipe()
    process = multiprocessing.get_context("spawn").Process(target=run_mock, args=[theirs])
    process.start()
    try:
        yield ours.recv()
    finally:
        process.kill()


def turn(server: Server, sure: list[object], unsure: list[object]) -> list[Reply]:
    """Time the sure texts, once unsure ones have begun to come."""
    with load(server, unsure, clients=64, per_second=UNSURE_PER_SECOND):
        time.sleep(0.5)
        with load(server, sure, clients=64, per_second=SURE_PER_SECOND) as replies:
            time.sleep(TURN_SECONDS)
    return replies


def main() -> None:
    given = command_line(__doc__, 15, "for each fallback", ["standalone", "ray"])
    sure, unsure = list[object](), list[object]()
    for prediction in Classifier.load(given.model).predict(given.texts[:3000]):
        (unsure if is_unsure(prediction) else sure).append({"text": prediction["text"]})
    for kind in given.servers:
        with ExitStack() as stack:
            run, url = stack.enter_context(copied_run(given.model)), stack.enter_context(slow_llm())
            servers, replies = {}, {name: list[Reply]() for name in DELAYS}
            for name, delay in DELAYS.items():
                flags = [f"--fallback={url}", f"--fallback-model={delay}", "--fallback-timeout=3"] if delay else []
                servers[name] = stack.enter_context(serving(run, kind, *flags))
            for _ in range(max(1, given.seconds // TURN_SECONDS)):
                for name, server in servers.items():
                    replies[name] += turn(server, sure, unsure)
            times = {name: np.percentile([1000 * each.seconds for each in replies[name]], [50, 99]) for name in DELAYS}
            for name, (p50, p99) in times.items():
                handed_on = servers[name].metric("fallbacks_total")
                print(
                    f"{kind}, {name}: p50 {p50:.1f} ms, p99 {p99:.1f} ms ({p99 / times['no fallback'][1]:.2f}x); "
                    f"statuses {statuses(replies[name])}; {handed_on:.0f} handed on"
                )


if __name__ == "__main__":
    main()
