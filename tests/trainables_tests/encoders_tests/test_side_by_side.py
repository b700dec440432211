"""An encoder's batches run side by side."""

import os
import threading
import time
from unittest.mock import Mock

import numpy as np
import pytest

from tests.tiny_encoder import make_tiny_encoder
from trainables.encoders.encoder import Encoder
from trainables.encoders.threads import threaded_map, usable_threads


@pytest.fixture(autouse=True)
def three_cores(monkeypatch):
    monkeypatch.setattr(os, "sched_getaffinity", lambda pid: {0, 1, 2}, raising=False)


@pytest.mark.parametrize(("asked", "expected"), [("2", 2), ("64", 3), ("", 3), ("0", 1)])
def test_threads_follow_the_environment_and_the_affinity(asked, expected, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", asked)
    assert usable_threads() == expected


def test_threads_change_no_vector_and_end_with_the_call(tmp_path, monkeypatch):
    folder, texts = make_tiny_encoder(tmp_path), ["rain " * length for length in range(80)]
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    expected, before = Encoder(folder).embed(texts), set(threading.enumerate())
    monkeypatch.setenv("OMP_NUM_THREADS", "3")
    assert np.array_equal(Encoder(folder).embed(texts), expected)
    assert set(threading.enumerate()) <= before


def test_items_run_at_once_and_one_alone_starts_no_thread():
    meeting = threading.Barrier(3, timeout=60)
    assert sorted(threaded_map(lambda _: meeting.wait(), "abc", 3)) == [0, 1, 2]
    assert list(threaded_map(lambda _: threading.current_thread(), "a", 3)) == [threading.current_thread()]


@pytest.mark.filterwarnings("ignore::pytest.PytestUnhandledThreadExceptionWarning")
@pytest.mark.parametrize("bad", [0, 1, 50])
def test_an_error_on_any_thread_reaches_the_caller(bad):
    with pytest.raises(ZeroDivisionError):
        list(threaded_map(lambda item: 1 / (item - bad), range(60), 3))


def test_no_helper_outlives_an_interrupt():
    meeting, before = threading.Barrier(2, timeout=60), set(threading.enumerate())

    def work(_):
        meeting.wait()
        if threading.current_thread() in before:
            raise KeyboardInterrupt
        time.sleep(0.1)

    with pytest.raises(KeyboardInterrupt):
        list(threaded_map(work, "ab", 2))
    assert set(threading.enumerate()) <= before


def test_the_caller_does_the_work_if_no_thread_can_start(monkeypatch):
    monkeypatch.setattr(threading.Thread, "start", Mock(side_effect=RuntimeError("can't start new thread")))
    assert list(threaded_map(str.upper, "abc", 3)) == ["A", "B", "C"]
