"""How many threads compute: in a job, in a prediction and in a server. Importing this loads no NumPy."""

import math
import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from threading import Lock
from typing import Any

from trainables.encoders.threads import usable_threads

SWITCH_SECONDS = 0.0005
"""A model's thread takes the interpreter back from a busy event loop many times a batch. Python's default is 5 ms."""

# A server's batches are small, and gain little from more.
_MOST_SERVING_THREADS = 4
# threadpoolctl sets the first as it is imported, and torch the second as it makes an optimiser.
_SET_BY_LIBRARIES = ("KMP_DUPLICATE_LIB_OK", "TORCHINDUCTOR_CACHE_DIR")
# A limit is the whole process's, so only one caller at a time may set it and put it back.
_limiting = Lock()

if hasattr(os, "register_at_fork"):
    # The thread that holds the lock is not in a forked child, and so would never release it.
    os.register_at_fork(after_in_child=lambda: globals().update(_limiting=Lock()))


def limit_worker_threads(threads: int) -> None:
    """Limit the libraries of a Ray worker for good, both those that are loaded and those that load later."""
    # Ray sets this only where it is unset, and the cluster launcher sets it to 1.
    os.environ["OMP_NUM_THREADS"] = str(threads)
    _limit_loaded_libraries(threads)


@contextmanager
def limited_threads(threads: int) -> Iterator[None]:
    """Limit the libraries that are loaded during the block, then restore their threads and the environment."""
    with _limiting, _keeping_environment(), _limit_loaded_libraries(threads):
        yield


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Hold NumPy to one thread. A prediction's products are small, and its other threads would spin between them."""
    lock, before = _limiting, {}  # a child that is forked in the block gets a new lock
    if not lock.acquire(blocking=False):
        yield
        return
    try:
        for library in _blas():  # threadpoolctl's own `limit` is slower
            if (count := library.get_num_threads()) != 1:
                before[library] = count
                library.set_num_threads(1)
        yield
    finally:
        for library, count in before.items():
            library.set_num_threads(count)
        lock.release()


def cores_per_replica(cores: list[int], replicas: int) -> int:
    """Divide the smallest node's `cores` among its share of the replicas."""
    return max(1, min(cores) // math.ceil(replicas / len(cores)))


def thread_variables(cores: int) -> dict[str, str]:
    """Return the environment variables that limit a server's libraries as they load.

    Our encoders read OMP_NUM_THREADS, and may use every core. The threads of torch and BLAS, which go by the other two,
    spin as they wait, so they leave a core to the event loop.
    """
    counts = {"OMP_NUM_THREADS": cores, "MKL_NUM_THREADS": cores - 1, "OPENBLAS_NUM_THREADS": cores - 1}
    variables = {name: str(max(1, min(_MOST_SERVING_THREADS, count))) for name, count in counts.items()}
    return variables | {"TOKENIZERS_PARALLELISM": "false"}


def limit_server_threads() -> None:
    """Give this process a lone replica's threads, within any OMP_NUM_THREADS. Call it before NumPy is imported."""
    sys.setswitchinterval(SWITCH_SECONDS)
    os.environ.update(thread_variables(usable_threads()))


def _limit_loaded_libraries(threads: int) -> ExitStack:
    """Limit torch, BLAS and OpenMP at once. Closing the returned stack restores them."""
    from threadpoolctl import threadpool_limits

    restore = ExitStack()
    if torch := sys.modules.get("torch"):
        restore.callback(torch.set_num_threads, torch.get_num_threads())
        torch.set_num_threads(threads)
    restore.enter_context(threadpool_limits(threads))
    return restore


@contextmanager
def _keeping_environment() -> Iterator[None]:
    """Remove the environment variables that libraries set during the block."""
    with ExitStack() as stack:
        for name in _SET_BY_LIBRARIES:
            if name not in os.environ:
                stack.callback(os.environ.pop, name, None)
        yield


@cache
def _blas() -> list[Any]:
    with _keeping_environment():
        from threadpoolctl import ThreadpoolController
    return ThreadpoolController().select(user_api="blas").lib_controllers
