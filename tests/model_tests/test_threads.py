"""NumPy predicts on one thread, and the program keeps its own threads."""

import os
import subprocess
import sys

import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from ensemble_search import Classifier, threads
from ensemble_search.execution.as_worker import as_worker


def fewest_threads():
    """SciPy has a BLAS of its own, which predicting does not use."""
    return min((pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"), default=0)


@pytest.fixture(autouse=True)
def two_threads():
    with threadpool_limits(2, user_api="blas"):
        if fewest_threads() != 2:
            pytest.skip("the threads of this NumPy's BLAS cannot be set")
        yield


@pytest.mark.parametrize("texts", [1, 100])
def test_numpy_is_held_to_one_thread_only_during_a_call(texts, tiny_model, monkeypatch):
    loaded, seen = Classifier.load(tiny_model), set()
    logits = loaded.members["tfidf"].logits
    monkeypatch.setattr(loaded.members["tfidf"], "logits", lambda texts: seen.add(fewest_threads()) or logits(texts))
    loaded.predict(["will it rain"] * texts)
    assert (seen, fewest_threads()) == ({1}, 2)


def test_calls_that_overlap_put_the_threads_back():
    first, second = threads.one_blas_thread(), threads.one_blas_thread()
    first.__enter__()
    with second:
        first.__exit__(None, None, None)
    assert fewest_threads() == 2


def test_a_call_beside_a_job_of_a_search_leaves_it_its_threads():
    with as_worker(2, with_torch=False), threads.one_blas_thread():
        assert fewest_threads() == 2


def test_a_call_that_fails_puts_the_threads_back():
    with pytest.raises(KeyError), threads.one_blas_thread():
        raise KeyError
    assert fewest_threads() == 2
    with threads.one_blas_thread():
        assert fewest_threads() == 1


FORK = """
import os, signal
from ensemble_search.threads import one_blas_thread
from ensemble_search.execution.as_worker import as_worker

with one_blas_thread():
    if os.fork() == 0:
        signal.alarm(30)
        with as_worker(1, with_torch=False):
            os._exit(0)
print(os.wait()[1])
"""


@pytest.mark.skipif(not hasattr(os, "fork"), reason="there is no fork here")
def test_a_child_that_is_forked_during_a_call_can_search():
    assert subprocess.check_output([sys.executable, "-c", FORK], text=True).split() == ["0"]
