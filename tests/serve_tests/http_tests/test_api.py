"""The HTTP API, on one real server of each kind. It has a token, and a model that rejects."""

import asyncio
import json
import re
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import aiohttp
import httpx
import psutil
import pytest
from prometheus_client.parser import text_string_to_metric_families

from ensemble_search.model.classifier import Classifier
from ensemble_search.model.folder import verify
from serve_app.http.schemas import MAX_BODY_BYTES, MAX_TEXT_CHARACTERS, MAX_TEXTS
from testbed.servers import serving, wait_for
from tests.serve_tests.proxies import HAPROXY
from tests.toy import build_model, rows

TOKEN = "open-sesame-4f1c"
BEARER = {"Authorization": f"Bearer {TOKEN}"}


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return build_model(tmp_path_factory.mktemp("served") / "model", reject=True, familiarity=True)


@pytest.fixture(scope="module", params=["standalone", "ray", HAPROXY])
def server(request, model):
    """The machine has an HTTP proxy, which takes no connection. So no message may go through it."""
    with socket.socket() as proxy:
        proxy.bind(("127.0.0.1", 0))
        variables = {"http_proxy": f"http://127.0.0.1:{proxy.getsockname()[1]}", "no_proxy": ""}
        with serving(model, request.param, variables=variables | {"ENSEMBLE_SEARCH_TOKEN": TOKEN}) as running:
            yield running


@pytest.fixture
def anonymous(server):
    with httpx.Client(base_url=server.url, timeout=120, trust_env=False) as client:
        yield client


@pytest.fixture
def client(server):
    with httpx.Client(base_url=server.url, headers=BEARER, timeout=120, trust_env=False) as client:
        yield client


def scrape(client, name, **labels):
    families = text_string_to_metric_families(client.get("/metrics").raise_for_status().text)
    samples = [sample for family in families for sample in family.samples if sample.name == f"ensemble_search_{name}"]
    return sum(sample.value for sample in samples if labels.items() <= sample.labels.items())


def post_by_hand(server, body, length):
    connection = socket.create_connection(("127.0.0.1", server.port), timeout=120)
    head = f"POST /predict?token={TOKEN} HTTP/1.1\r\nHost: test\r\nContent-Length: {length}\r\n\r\n"
    connection.sendall(head.encode() + body)
    return connection


def test_http_gives_the_predictions_of_predict(client, model):
    texts = [text for text, _ in rows()] + ["", "  ", "zzz qqq", "你好", "🙂", "a\x00b", "42", "<script>", "/greet"]
    texts *= 8
    assert len(texts) > 1000
    served = client.post("/predict", json={"texts": texts}).json()["predictions"]
    expected = Classifier.load(model).predict(texts)
    assert [(each["text"], each["intent"]) for each in served] == [(each["text"], each["intent"]) for each in expected]
    assert [each["confidence"] for each in served] == pytest.approx([each["confidence"] for each in expected], abs=1e-4)
    assert client.post("/predict", json={"text": texts[0]}).json() == Classifier.load(model).predict(texts[:1])[0]


def test_requests_at_the_limits_are_answered(client):
    assert client.post("/predict", json={"texts": []}).json() == {"predictions": []}
    assert len(client.post("/predict", json={"texts": ["hi"] * MAX_TEXTS}).json()["predictions"]) == MAX_TEXTS
    assert client.post("/predict", json={"text": "a" * MAX_TEXT_CHARACTERS}).status_code == 200
    assert client.post("/predict", content=b'{"text": "hi"}'.ljust(MAX_BODY_BYTES)).status_code == 200


def test_a_body_needs_no_content_type_and_may_have_a_byte_order_mark(client):
    response = client.post("/predict", content='{"text": "hello there"}'.encode("utf-8-sig"))
    assert response.json()["intent"] == "greet"


def test_health_model_and_docs(client, anonymous, model):
    assert anonymous.get("/health").json() == {"status": "ok"}
    assert client.get("/model").json() == verify(model).summary()
    page = anonymous.get("/docs").text
    assert "/openapi.json" in page and "://" not in page
    files = re.findall(r'(?:src|href)="(.*?)"', page)
    assert files and all(anonymous.get(path).is_success for path in files)
    spec = anonymous.get("/openapi.json").json()
    assert set(spec["paths"]) == {
        "/predict",
        "/v1/systemone",
        "/health",
        "/model",
        "/metrics",
        "/model/parse",
        "/status",
        "/version",
        "/",
    }
    assert set(spec["components"]["securitySchemes"]) == {"bearer", "query"}
    for path in ("/predict", "/model/parse"):
        assert (
            "text" in spec["paths"][path]["post"]["requestBody"]["content"]["application/json"]["schema"]["properties"]
        )


BAD_BODIES = {
    "empty": (b"", 400, "The body is empty"),
    "cut off": (b'{"text": "hel', 400, "Invalid JSON"),
    "nested": (b'{"text": ' + b"[" * 100_000 + b"]" * 100_000 + b"}", 400, "recursion limit"),
    "lone surrogate": (rb'{"text": "\ud800"}', 400, "Invalid JSON"),
    "not UTF-8": ('{"text": "café"}'.encode("cp1252"), 400, "in UTF-8"),
    "huge number": (b'{"text": ' + b"9" * 10_000 + b"}", 400, "Invalid JSON"),
    "a list": (b'["hello"]', 422, "body: Input should be an object"),
    "no text": (b'{"utterance": "hello"}', 422, "text"),
    "a number": (b'{"text": 42}', 422, "text: Input should be a valid string"),
    "null": (b'{"text": null}', 422, "text: Input should be a valid string"),
    "long text": (json.dumps({"text": "a" * (MAX_TEXT_CHARACTERS + 1)}).encode(), 422, "at most 50000 characters"),
    "large body": (b" " * (MAX_BODY_BYTES + 1), 413, "larger than 4 MiB"),
}


@pytest.mark.parametrize(("path", "key"), [("/predict", "detail"), ("/model/parse", "message")])
@pytest.mark.parametrize("case", BAD_BODIES)
def test_a_bad_body_gets_a_reason(client, path, key, case):
    body, status, reason = BAD_BODIES[case]
    response = client.post(path, content=body)
    assert response.status_code == status
    assert reason in response.json()[key]


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        ({"texts": "hello"}, "texts: Input should be a valid array"),
        ({"texts": ["hello", None]}, "texts[1]: Input should be a valid string"),
        ({"texts": [""] * (MAX_TEXTS + 1)}, "at most 5000 items"),
        ({"text": "a", "texts": ["b"]}, 'Give either "text"'),
    ],
)
def test_a_bad_batch_gets_a_reason(client, body, reason):
    response = client.post("/predict", json=body)
    assert response.status_code == 422
    assert reason in response.json()["detail"]


def test_a_huge_body_is_refused_without_waiting_for_it(server, client):
    with post_by_hand(server, b"{", length=10**10) as connection:
        assert connection.recv(12) == b"HTTP/1.1 413"
    assert client.post("/predict", content=(b" " * 2**20 for _ in range(5))).status_code == 413


def test_bad_requests_do_not_fail_their_neighbours(client):
    bodies = [b'{"text": "play a song"}', rb'{"text": "\ud800"}', b'{"text": "will it rain"}', b'{"texts": [1]}'] * 10
    with ThreadPoolExecutor(20) as pool:
        responses = list(pool.map(lambda body: client.post("/predict", content=body), bodies))
    found = [(response.status_code, response.json().get("intent")) for response in responses]
    assert found == [(200, "music"), (400, None), (200, "weather"), (422, None)] * 10


def test_a_clients_default_pool_of_connections_is_not_refused(server):
    """Button payloads skip the lanes, whose room depends on the machine's pace."""

    async def status(session):
        async with session.post(f"{server.url}/model/parse", json={"text": "/greet"}) as response:
            await response.read()
        return response.status

    async def burst():
        async with aiohttp.ClientSession(headers=BEARER) as session:
            assert session.connector.limit == 100
            return await asyncio.gather(*(status(session) for _ in range(200)))

    assert set(asyncio.run(burst())) == {200}


def test_requests_go_in_bundles(server, client):
    """By itself, Ray's proxy would obey this header."""
    if "--haproxy" in server.process.args:
        pytest.skip("HAProxy needs no bundles")
    assert client.post("/predict", json={"text": "hi"}, headers={"X-Request-Timeout-Seconds": "1e-9"}).is_success


def test_clients_that_hang_up_harm_nobody(server, client):
    body = json.dumps({"texts": ["hello there"] * MAX_TEXTS}).encode()
    for _ in range(5):
        with post_by_hand(server, body, len(body)), post_by_hand(server, body[:100], len(body)):
            assert client.post("/predict", json={"text": "play a song"}).status_code in (200, 429)
    wait_for(lambda: client.post("/predict", content=body).status_code == 200, "the abandoned texts to be dropped")
    assert client.post("/predict", json={"text": "play a song"}).json()["intent"] == "music"


@pytest.mark.slow
def test_a_body_that_never_ends_times_out(server):
    with post_by_hand(server, b'{"text": ', length=100) as connection:
        assert connection.recv(12) == b"HTTP/1.1 408"


@pytest.mark.parametrize("route", ["POST /predict", "POST /model/parse", "GET /model", "GET /status", "GET /metrics"])
def test_the_token_is_required(anonymous, route):
    def status(**options):
        return anonymous.request(
            *route.split(), json={"text": "hi"} if "POST" in route else None, **options
        ).status_code

    assert status() == status(params={"token": TOKEN[:-1]}) == status(params={"token": "é"}) == 401
    assert status(headers={"Authorization": b"Bearer \xe9"}) == status(headers={"Authorization": TOKEN}) == 401
    assert status(params={"token": TOKEN}) == status(headers=BEARER) == 200


def test_rasa_sends_the_token_in_the_body(anonymous):
    result = anonymous.post("/model/parse", json={"token": TOKEN, "text": " play a song ", "message_id": "1"}).json()
    assert (result["text"], result["intent"]["name"], result["entities"]) == ("play a song", "music", [])
    assert result["intent_ranking"][0] == result["intent"]
    assert len(result["intent_ranking"]) == 3
    for token in (None, "wrong", 5):
        error = anonymous.post("/model/parse", json={"token": token, "text": "hi"}).json()
        assert set(error) == {"version", "status", "message", "reason", "details", "help", "code"}
        assert (error["status"], error["reason"], error["code"]) == ("failure", "NotAuthenticated", 401)


def test_rasa_fallbacks_payloads_and_blanks(client):
    def parse(text):
        return client.post("/model/parse", json={"text": text, "token": None}).json()

    rejected = parse("zzz qqq")
    assert rejected["intent"]["name"] == "nlu_fallback"
    assert rejected["intent_ranking"][0] == rejected["intent"]
    assert {entry["name"] for entry in rejected["intent_ranking"][1:]} == {"greet", "weather", "music"}
    assert parse("/goodbye")["intent"] == {"name": "goodbye", "confidence": 1.0}
    assert parse("/play some music")["intent"]["name"] == "music"
    assert parse(["will it rain", "play a song"])["intent"]["name"] == "weather"
    assert parse(" ")["intent"] == {"name": None, "confidence": 0.0}


def test_rasa_status_and_version(client, anonymous, model):
    expected = {"model_file": "model", "model_id": verify(model).id, "num_active_training_jobs": 0}
    assert client.get("/status").json() == expected
    assert set(anonymous.get("/version").json()) == {"version", "minimum_compatible_version"}
    assert anonymous.get("/").text == f"Hello from Rasa: {anonymous.get('/version').json()['version']}"


def test_metrics_count_requests_latency_rejections_and_exits(client):
    def read():
        return [
            scrape(client, "requests_total", route="/model/parse", status="200"),
            scrape(client, "requests_total", route="/model/parse", status="400"),
            scrape(client, "request_seconds_count", route="/model/parse"),
            scrape(client, "rejections_total"),
            scrape(client, "cascade_exits_total", stage="1") - scrape(client, "texts_total"),
        ]

    before = read()
    for text in ("hello there", "zzz qqq", ""):
        client.post("/model/parse", json={"text": text})
    client.post("/model/parse", content=b"{")
    # The blank text is the one that leaves at no stage.
    assert [now - then for now, then in zip(read(), before, strict=True)] == [3, 1, 4, 1, -1]
    assert scrape(client, "request_seconds_sum", route="/model/parse") > 0


def test_metrics_count_intents_confidence_and_familiarity_and_name_the_model(client, model):
    names = ("confidence_count", "confidence_sum", "familiarity_sum")

    def read():
        unfamiliar = scrape(client, "familiarity_bucket", le="0.05")
        return [scrape(client, "answers_total", intent="music"), unfamiliar, *(scrape(client, name) for name in names)]

    before = read()
    answers = client.post("/predict", json={"texts": ["play some music", "zzz qqq", ""]}).json()["predictions"]
    sums = [sum(each[key] for each in answers) for key in ("confidence", "familiarity")]
    unfamiliar = sum(each["familiarity"] <= 0.05 for each in answers[:2])
    assert [now - then for now, then in zip(read(), before, strict=True)] == pytest.approx([1, unfamiliar, 2, *sums])
    assert scrape(client, "model_info", model_id=verify(model).id) == 1


def test_replies_name_the_model_and_admit_no_other_site(client, model):
    for path, body in ("/predict", {"text": "hi"}), ("/predict", {}), ("/model/parse", {"text": "hi", "message_id": 1}):
        headers = client.post(path, json=body, headers={"Origin": "https://other.example"}).headers
        assert headers["X-Model-Id"] == verify(model).id
        assert "Warning" not in headers and "Access-Control-Allow-Origin" not in headers


@pytest.mark.parametrize("path", ["/predict", "/model/parse"])
def test_unknown_keys_are_named_in_a_short_warning_of_plain_ascii(client, path):
    def warning(keys):
        return client.post(path, json={"text": "hi", **dict.fromkeys(keys)}).raise_for_status().headers["Warning"]

    assert warning(["context", "threshold"]) == '299 - "Unknown keys were ignored: context, threshold"'
    assert warning(['"\r\nX: 你']).endswith(': %22%0D%0AX%3A%20%E4%BD%A0"')
    many = warning(f"{number}{'🙂' * 500}" for number in range(300))
    assert many.endswith('and 292 more"') and len(many) < 600


def test_the_dialogues_state_goes_with_each_text(client, model):
    texts, state = ["play some music", "will it rain"], {"among": ["greet", "weather"], "now": "2022-03-16T09:30+01:00"}
    served = client.post("/predict", json={"texts": texts, "expect": None, **state}).json()["predictions"]
    assert served == Classifier.load(model).predict(texts, **state)
    assert {entry["intent"] for each in served for entry in each["ranking"]} == {"greet", "weather"}


@pytest.mark.parametrize(
    ("path", "state", "reason"),
    [
        ("/predict", {"among": ["gret"]}, "Did you mean 'greet'"),
        ("/predict", {"among": []}, "is empty"),
        ("/predict", {"among": "greet"}, "among: Input should be a valid"),
        ("/predict", {"expect": "city"}, "finds no entities"),
        ("/predict", {"now": "Friday"}, "ISO 8601"),
        ("/model/parse", {"now": "Friday"}, "ISO 8601"),
    ],
)
def test_a_bad_state_gets_a_reason(client, path, state, reason):
    response = client.post(path, json={"text": "hi", **state})
    assert response.status_code == 422 and reason in response.text


def test_neither_token_nor_texts_reach_a_log(server, anonymous):
    secret = "my-private-words"
    anonymous.post(f"/predict?token={TOKEN}", json={"text": secret}).raise_for_status()
    anonymous.post(f"/predict?token={TOKEN}", json={"text": [secret]})
    anonymous.post("/model/parse", json={"text": secret, "token": TOKEN}).raise_for_status()
    anonymous.get(f"/nowhere?token={TOKEN}")
    post_by_hand(server, secret.encode(), length=100).close()
    anonymous.get("/health")
    opened = [Path(file.path) for file in server.gather(psutil.Process.open_files)]
    logs = {server.log, *(path for path in opened if path.suffix in (".log", ".out", ".err"))}
    assert any(path.name.startswith("replica") for path in logs) or len(server.processes()) == 1
    assert not [path for path in logs if TOKEN.encode() in path.read_bytes() or secret.encode() in path.read_bytes()]


@pytest.mark.slow
def test_schemathesis_finds_nothing(server, tmp_path):
    command = [Path(sys.executable).with_name("schemathesis"), "run", f"{server.url}/openapi.json"]
    command += ["--checks", "all", "--seed", "0", "--max-examples", "40", "--header", f"Authorization: Bearer {TOKEN}"]
    # No schema can say which intents, entity types and times the model takes.
    allowed = '[checks.positive_data_acceptance]\nexpected-statuses = ["2xx", "401", "422"]\n'
    (tmp_path / "schemathesis.toml").write_text(allowed)
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=900)
    assert result.returncode == 0, result.stdout
    assert "Tested: 9" in result.stdout and "Unresolvable" not in result.stdout
