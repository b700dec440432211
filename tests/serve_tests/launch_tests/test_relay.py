"""Bundles between Ray's proxy and a replica, with an application that can be held still in place of both."""

import asyncio
from functools import wraps
from types import SimpleNamespace

import httpx
import pytest
from starlette.requests import Request
from starlette.responses import Response

from serve_app.http.schemas import MAX_BODY_BYTES
from serve_app.launch import relay

SCOPE = {"type": "http", "path": "/predict", "root_path": "", "headers": []}


class Serve:
    """Stands for the proxy, the deployment's handle and its replica. Each answer says which of them gave it."""

    deployment_name = relay.DEPLOYMENT

    def __init__(self, timeout=None):
        self.bundles, self.dies = [], False
        self.holding, self.go, self.cancelled = asyncio.Event(), asyncio.Event(), asyncio.Event()
        self.answer_bundle = SimpleNamespace(remote=self.call)
        self.relay = relay.Relay(self.proxy, lambda path: ("/", self, False), timeout)
        self.client = httpx.AsyncClient(transport=httpx.ASGITransport(self.relay), base_url="http://127.0.0.1")

    def post(self, body, path="/predict"):
        return asyncio.create_task(self.client.post(path, content=body))

    async def proxy(self, scope, receive, send):
        body = await Request(scope, receive).body()
        if body.startswith(b"hold "):
            self.holding.set()
            await self.go.wait()
        await Response(b"proxy: " + body)(scope, receive, send)

    async def replica(self, scope, receive, send):
        body = await Request(scope, receive).body()
        if body == b"hold":
            self.holding.set()
            try:
                await self.go.wait()
            except asyncio.CancelledError:
                self.cancelled.set()
                raise
        await Response(b"replica: " + body, 500 if body == b"fail" else 200)(scope, receive, send)
        if body == b"fail":
            raise RuntimeError

    def call(self, requests):
        self.bundles.append(len(requests))
        return Stream(self, requests)


class Stream:
    def __init__(self, serve, requests):
        self.serve, self.requests = serve, requests
        self.cancel = asyncio.current_task().cancel

    async def __aiter__(self):
        async for ready in relay.answer_bundle(self.serve.replica, self.requests):
            yield ready
            if self.serve.dies:
                raise ConnectionError


def in_loop(test):
    return wraps(test)(lambda **fixtures: asyncio.run(asyncio.wait_for(test(**fixtures), 120)))


@pytest.fixture
def serve():
    return Serve()


@in_loop
async def test_requests_share_calls_and_each_gets_its_own_answer(serve):
    responses = await asyncio.gather(*(serve.post(str(number)) for number in range(40)))
    assert [each.text for each in responses] == [f"replica: {number}" for number in range(40)]
    assert serve.bundles == [16, 16, 8]


@in_loop
async def test_batches_travel_alone_so_that_they_reach_several_replicas(serve):
    bodies = ["a", "b", "c" * 5000, "d" * 5000, "e", "f"]
    responses = await asyncio.gather(*map(serve.post, bodies))
    assert [each.text for each in responses] == [f"replica: {body}" for body in bodies]
    assert serve.bundles == [2, 1, 1, 2]


@in_loop
async def test_the_proxy_gets_just_enough_of_an_endless_body_for_a_replica_to_refuse_it(serve):
    chunk = {"type": "http.request", "body": b"x" * 2**20, "more_body": True}
    messages, kept = iter([*[chunk] * 50, {"type": "http.disconnect"}]), []

    async def keep_all(scope, receive, send):
        while (message := await receive())["type"] == "http.request":
            kept.append(len(message["body"]))

    bounded = relay.Relay(keep_all, lambda path: ("/", serve, False), None)
    await bounded(SCOPE, lambda: asyncio.sleep(0, next(messages)), asyncio.Queue().put)
    assert sum(kept) == MAX_BODY_BYTES + 2**20


@in_loop
async def test_a_slow_or_failing_request_harms_neither_its_bundle_nor_the_next(serve):
    held, failing, quick = serve.post("hold"), serve.post("fail"), serve.post("quick")
    assert [(await each).status_code for each in (failing, quick)] == [500, 200]
    assert (await serve.post("later")).text == "replica: later"
    serve.go.set()
    assert (await held).text == "replica: hold"
    assert serve.bundles == [3, 1]


@in_loop
async def test_what_a_dead_replica_left_unanswered_gets_a_second_try(serve):
    serve.dies = True
    responses = await asyncio.gather(serve.post("hold"), serve.post("quick"))
    assert [each.text for each in responses] == ["proxy: hold", "replica: quick"]


@in_loop
async def test_a_request_that_outlasts_serves_time_out_gets_408_and_is_cancelled():
    serve = Serve(timeout=0.05)
    assert (await serve.post("hold")).status_code == 408
    await serve.cancelled.wait()


@in_loop
async def test_a_hang_up_cancels_the_request(serve):
    messages = [{"type": "http.request", "body": b"hold", "more_body": False}]

    async def receive():
        if messages:
            return messages.pop()
        await serve.holding.wait()
        return {"type": "http.disconnect"}

    await serve.relay(SCOPE, receive, asyncio.Queue().put)
    await serve.cancelled.wait()


@in_loop
async def test_a_flood_of_large_bodies_is_refused_but_small_ones_are_answered_however_slow(serve, monkeypatch):
    async def slow():
        body, sent = asyncio.Queue(), []
        asyncio.get_running_loop().call_later(0.05, body.put_nowait, {"type": "http.request", "body": b"slow"})
        await serve.relay(SCOPE, body.get, lambda message: asyncio.sleep(0, sent.append(message)))
        return sent[-1]["body"]

    monkeypatch.setattr(relay, "HOLD_SECONDS", 0.01)
    large = b"hold".ljust(MAX_BODY_BYTES)
    *held, refused = [serve.post(large) for _ in range(17)]
    assert ((await refused).status_code, refused.result().headers["Retry-After"]) == (429, "1")
    assert ((await serve.post("quick")).text, await slow()) == ("replica: quick", b"replica: slow")
    serve.go.set()
    assert {each.status_code for each in await asyncio.gather(*held)} == {200}
    assert (await serve.post(large)).status_code == 200
    assert await slow() == b"proxy: slow"


@in_loop
async def test_a_large_body_rays_own_paths_and_other_applications_are_left_to_the_proxy(serve):
    async def large():
        for _ in range(3):
            yield b"x" * 2**20

    assert (await serve.post(large())).content == b"proxy: " + b"x" * 3 * 2**20
    assert (await serve.post("hi", "/-/healthz")).text == "proxy: hi"
    serve.deployment_name = "Another"
    assert (await serve.post("hi")).text == "proxy: hi"
    assert not serve.bundles
