"""Running an encoder's batches side by side. Waking threads to share one batch costs more than it saves."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, suppress
from threading import Thread
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

_ITEMS_PER_HELPER = 16


def usable_threads() -> int:
    """Count the threads to run on: as many as OMP_NUM_THREADS says, or else the cores that this process may use."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    asked = os.environ.get("OMP_NUM_THREADS", "")
    return max(1, min(int(asked), cores)) if asked.isdecimal() else cores


def threaded_map(function: Callable[[Item], Result], items: Sequence[Item], threads: int) -> Iterator[Result]:
    """Map on this thread and its helpers, some items at a time, so that few results wait.

    An executor would not do: it refuses work once a program's main thread has ended.
    """
    done: dict[int, Result] = {}

    def work(waiting: Iterator[int]) -> None:
        for at in waiting:
            done[at] = function(items[at])

    step = 1 + _ITEMS_PER_HELPER * (threads - 1)
    for start in range(0, len(items), step):
        some = range(len(items))[start : start + step]
        waiting = iter(some)
        with ExitStack() as helpers:
            with suppress(RuntimeError):  # no thread can start as Python exits, or past a container's limit
                for _ in some[1:threads]:
                    helper = Thread(target=work, args=[waiting])
                    helper.start()
                    helpers.callback(helper.join)
            work(waiting)
        # What failed on a helper is tried again, to raise its error here.
        yield from (done.pop(at) if at in done else function(items[at]) for at in some)
