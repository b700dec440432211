"""NumPy on one thread for a few texts. Its others would have little to do, and they spin while they wait for more."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from threading import Lock
from typing import Any

_FEW_TEXTS = 32
_SET_ON_IMPORT = "KMP_DUPLICATE_LIB_OK"
LIMITING = Lock()
"""A limit on threads is the whole process's, so only one caller at a time may set it and put it back."""


@contextmanager
def threads_for(texts: int) -> Iterator[None]:
    with ExitStack() as stack:
        if texts <= _FEW_TEXTS and LIMITING.acquire(blocking=False):
            stack.callback(LIMITING.release)
            stack.enter_context(_blas().limit(limits=1))
        yield


@cache
def _blas() -> Any:
    was_set = _SET_ON_IMPORT in os.environ
    from threadpoolctl import ThreadpoolController

    if not was_set:
        os.environ.pop(_SET_ON_IMPORT, None)
    return ThreadpoolController().select(user_api="blas")
