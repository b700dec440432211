"""NumPy on one thread for a few texts. Its others would have little to do, and they spin while they wait for more."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from threading import Lock
from typing import Any

_FEW_TEXTS = 32
# threadpoolctl sets the first as it is imported, and torch the second as it makes an optimiser.
_SET_BY_LIBRARIES = ("KMP_DUPLICATE_LIB_OK", "TORCHINDUCTOR_CACHE_DIR")
limiting = Lock()
"""A limit on threads is the whole process's, so only one caller at a time may set it and put it back."""

if hasattr(os, "register_at_fork"):
    # The thread that holds the lock is not in a forked child, and so would never release it.
    os.register_at_fork(after_in_child=lambda: globals().update(limiting=Lock()))


@contextmanager
def threads_for(texts: int) -> Iterator[None]:
    with ExitStack() as stack:
        if texts <= _FEW_TEXTS and limiting.acquire(blocking=False):
            stack.callback(limiting.release)
            stack.enter_context(_blas().limit(limits=1))
        yield


@contextmanager
def keeping_environment() -> Iterator[None]:
    """The variables that libraries set inside are taken out of the caller's environment again."""
    with ExitStack() as stack:
        for name in _SET_BY_LIBRARIES:
            if name not in os.environ:
                stack.callback(os.environ.pop, name, None)
        yield


@cache
def _blas() -> Any:
    with keeping_environment():
        from threadpoolctl import ThreadpoolController
    return ThreadpoolController().select(user_api="blas")
