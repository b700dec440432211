"""The batcher, with a stand-in model that records its batches and is held still until `go` is set."""

import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from ensemble_search.model.classifier import Answers
from ensemble_search.model.dialogue import DialogueState
from serve_app.http.batcher import Batcher
from serve_app.http.lanes import BATCH_TEXTS, LANE_REQUESTS
from serve_app.http.schemas import RefusalError


class Echo:
    def __init__(self):
        self.batches, self.states = [], []
        self.go = threading.Event()
        self.batcher = Batcher(self.answer, ThreadPoolExecutor(1))

    def answer(self, texts, states):
        self.states.append(list(states))
        self.batches.append(list(texts))
        assert self.go.wait(60)
        if "poison" in texts:
            raise ValueError(f"cannot read {texts}")
        return Answers([{"text": text, "intent": "echo", "confidence": 1} for text in texts], [0] * len(texts))

    async def send(self, *requests):
        tasks = [asyncio.create_task(self.batcher.predict(texts)) for texts in requests]
        await asyncio.sleep(0)
        while not self.batches and any(requests):
            await asyncio.sleep(0.001)
        return tasks


def texts_of(predictions):
    return [prediction["text"] for prediction in predictions]


def test_requests_with_different_states_share_a_batch():
    async def scenario():
        tasks = await model.send(["a"])
        tasks += [asyncio.create_task(model.batcher.predict([state.expect], state)) for state in states]
        await asyncio.sleep(0)
        model.go.set()
        await asyncio.gather(*tasks)

    model, states = Echo(), [DialogueState(expect="city"), DialogueState(expect="date")]
    asyncio.run(scenario())
    assert (model.batches[1:], model.states[1:]) == ([["city", "date"]], [states])


def test_a_lone_request_goes_at_once_and_those_that_arrive_meanwhile_share_a_batch():
    async def scenario():
        tasks = await model.send(["a"])
        assert model.batches == [["a"]]
        tasks += await model.send(["b"], ["c"])
        model.go.set()
        await asyncio.gather(*tasks)

    model = Echo()
    asyncio.run(scenario())
    assert model.batches == [["a"], ["b", "c"]]


@settings(derandomize=True, deadline=None, max_examples=30, suppress_health_check=[HealthCheck.too_slow])
@given(st.lists(st.integers(0, 3 * BATCH_TEXTS), max_size=6))
def test_each_request_gets_its_own_answers_in_order(sizes):
    """More requests might not all be admitted."""

    async def scenario():
        tasks = await model.send(*requests)
        model.go.set()
        return await asyncio.gather(*tasks)

    model = Echo()
    requests = [[f"{request}-{row}" + "." * (row % 7) for row in range(size)] for request, size in enumerate(sizes)]
    assert [texts_of(answers) for answers in asyncio.run(scenario())] == requests
    assert all(len(batch) <= BATCH_TEXTS for batch in model.batches)
    assert sum(map(len, model.batches)) == sum(sizes)


def test_a_small_request_does_not_wait_for_the_end_of_a_big_one():
    async def scenario():
        tasks = await model.send(["big"] * 1000) + await model.send(["small"])
        model.go.set()
        await asyncio.gather(*tasks)

    model = Echo()
    asyncio.run(scenario())
    assert model.batches[1][0] == "small"


def test_a_text_that_breaks_the_model_fails_only_its_request_and_is_not_logged(caplog):
    async def scenario():
        tasks = await model.send(["first"]) + await model.send(["a"], ["poison"], ["b"])
        model.go.set()
        return await asyncio.gather(*tasks, return_exceptions=True)

    model = Echo()
    _, before, failed, after = asyncio.run(scenario())
    assert model.batches[1] == ["a", "poison", "b"]
    assert (texts_of(before), failed.status, texts_of(after)) == (["a"], 500, ["b"])
    assert "ValueError" in caplog.text
    assert "poison" not in caplog.text


def test_cancelled_requests_are_dropped_and_their_neighbours_answered():
    async def scenario():
        running, waiting, kept = await model.send(["running"] * 1000) + await model.send(["waiting"], ["kept"])
        running.cancel()
        waiting.cancel()
        await asyncio.wait([running, waiting])
        model.go.set()
        return await kept + await model.batcher.predict(["later"])

    model = Echo()
    assert texts_of(asyncio.run(scenario())) == ["kept", "later"]
    assert model.batches[1:] == [["kept"], ["later"]]


def test_a_full_lane_refuses_and_then_recovers():
    async def scenario():
        tasks = await model.send(["first"]) + await model.send(*[["a"]] * LANE_REQUESTS)
        with pytest.raises(RefusalError, match="too busy"):
            await model.batcher.predict(["one too many"])
        model.go.set()
        await asyncio.gather(*tasks)
        return await model.batcher.predict(["later"])

    model = Echo()
    assert texts_of(asyncio.run(scenario())) == ["later"]
