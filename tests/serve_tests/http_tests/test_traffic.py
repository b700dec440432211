"""The log, feedback, the fallback and CORS, on one real server of each kind that serves a run."""

import json
import shutil
import signal
import sqlite3
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from types import SimpleNamespace

import httpx
import psutil
import pytest

from ensemble_search import search
from ensemble_search.model.folder import verify
from ensemble_search.run import labels, messages
from ensemble_search.run.database import DATABASE, reading
from serve_app.http.options import WAITING_REQUESTS
from testbed.llm import Raw, mock_llm
from testbed.servers import put_in_place, rewritten, serving, wait_for
from tests.serve_tests.proxies import HAPROXY
from tests.toy import INTENTS, PHRASES, build_model, rows, write_csv

KEY = "llm-key-93ab"
SITE = "https://shop.example"
SURE = "so will it rain today"


@pytest.fixture(scope="module")
def searched(tmp_path_factory, in_process):
    folder = tmp_path_factory.mktemp("searched")
    search(write_csv(folder / "data.csv", rows()), out=folder / "run", members="tfidf")
    # A search finds these few phrases so alike that it would reject most others.
    put_in_place(build_model(folder / "model", reject=True), folder / "run/model")
    return folder / "run"


@contextmanager
def served(searched, folder, kind, *flags, **options):
    run = shutil.copytree(searched, folder / "run")
    with mock_llm(lambda call: "music") as llm:
        flags = [flag.format(llm=llm.url) for flag in flags]
        with (
            serving(run, kind, *flags, variables={"ENSEMBLE_SEARCH_LLM_KEY": KEY}, **options) as server,
            httpx.Client(base_url=server.url, timeout=120, trust_env=False) as client,
        ):
            yield SimpleNamespace(run=run, llm=llm, server=server, post=client.post, client=client)


FALLBACK = ("--fallback={llm}", "--fallback-model=tiny")


@pytest.fixture(scope="module", params=["standalone", "ray", HAPROXY])
def running(request, searched, tmp_path_factory):
    flags = ["--log", *FALLBACK, "--fallback-timeout=30", f"--cors={SITE}/,http://localhost:3000"]
    replicas = 2 if request.param == "haproxy" else 1
    with served(searched, tmp_path_factory.mktemp("served"), request.param, *flags, replicas=replicas) as bot:
        yield bot


@pytest.fixture
def bot(running):
    running.llm.answer = lambda call: "music"
    running.llm.calls.clear()
    return running


def predict(bot, text, **more):
    return bot.post("/predict", json={"text": text, **more}).raise_for_status().json()


def logged(run):
    with reading(run) as db:
        found = db.execute("SELECT time, model, text, intent, confidence, source FROM messages ORDER BY id")
        return {row[2]: messages.Message(*row) for row in found}


def wait_for_log(bot, text):
    wait_for(lambda: text in logged(bot.run), "the log")
    return logged(bot.run)[text]


def labelled(run, pick):
    return {entry.edit.text: entry.edit.intents for entry in labels.history(run).entries if entry.edit.pick == pick}


@contextmanager
def locked(run):
    with closing(sqlite3.connect(run / DATABASE, timeout=60)) as db:
        db.execute("BEGIN EXCLUSIVE")
        yield


def test_texts_are_logged_with_their_answers_on_every_route(bot):
    bot.post("/model/parse", json={"text": "play a song for rasa"})
    bot.post("/predict", json={"texts": ["你好 🙂\x00'; --", " "]})
    answer = predict(bot, SURE)
    message = wait_for_log(bot, SURE)
    assert (message.intent, message.confidence) == ("weather", answer["confidence"])
    assert message.model == verify(bot.run / "model").id
    assert wait_for_log(bot, "play a song for rasa").intent == "music"
    wait_for(lambda: any(text.startswith("你好 🙂") for text in logged(bot.run)), "the batch")
    assert "" not in logged(bot.run)
    assert "for 30 days and up to 500 MB" in bot.server.output()


def test_a_message_with_two_questions_is_logged_once(bot):
    text, question = "will it rain on both questions", {"type": "choice", "criteria": dict.fromkeys(INTENTS)}
    bot.post("/v1/systemone", json={"state": text, "questions": {"a": question, "b": question}}).raise_for_status()
    wait_for_log(bot, text)
    with reading(bot.run) as db:
        assert db.execute("SELECT count(*) FROM messages WHERE text = ?", [text]).fetchone() == (1,)


def test_feedback_is_stored_before_it_is_acknowledged(bot):
    for text, intent in ("howdy", "greet"), ("buy me a boat", None):
        assert bot.post("/feedback", json={"text": text, "intent": intent}).json() == {"status": "ok"}
        assert labelled(bot.run, "feedback")[text] == (intent or "(out of scope)",)


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        ({"text": "bad"}, "intent: Field required"),
        ({"text": "bad", "intent": "gret"}, "Did you mean 'greet'"),
        ({"text": "bad", "intent": ""}, "null for out of scope"),
        ({"text": " \n", "intent": "greet"}, "blank"),
    ],
)
def test_bad_feedback_is_refused(bot, body, reason):
    response = bot.post("/feedback", json=body)
    assert response.status_code == 422 and reason in response.json()["detail"]
    assert "bad" not in labelled(bot.run, "feedback")


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Origin": "https://other.example"}, 403),
        ({"Origin": "null"}, 403),
        ({"Origin": "http://localhost:1"}, 403),
        ({"Sec-Fetch-Site": "cross-site"}, 403),
        ({"Origin": "http://rebound.example:{port}", "Host": "rebound.example:{port}"}, 403),
        ({"Host": "rebound.example:{port}"}, 403),
        ({"Origin": "http://127.0.0.1:{port}"}, 200),
        ({"Origin": "http://localhost:{port}", "Host": "localhost:{port}"}, 200),
        ({"Origin": SITE}, 200),
    ],
)
def test_only_the_users_own_pages_can_send_feedback(bot, headers, status):
    text, sent = f"from {headers}", {name: value.format(port=bot.server.port) for name, value in headers.items()}
    assert bot.post("/feedback", content=json.dumps({"text": text, "intent": None}), headers=sent).status_code == status
    assert (text in labelled(bot.run, "feedback")) == (status == 200)


def test_another_sites_page_neither_fills_the_log_nor_spends_calls(bot):
    response = bot.post("/predict", json={"text": "zzz other"}, headers={"Origin": "https://other.example"})
    assert "--cors" in response.headers["Warning"]
    assert "Access-Control-Allow-Origin" not in response.headers
    assert not bot.llm.calls
    predict(bot, "will it rain after that")
    wait_for_log(bot, "will it rain after that")
    assert "zzz other" not in logged(bot.run)


def test_a_named_sites_page_may_send_a_token_and_read_the_headers(bot):
    asking = {"Access-Control-Request-Method": "POST", "Access-Control-Request-Headers": "authorization"}
    allowed = bot.client.options("/predict", headers={"Origin": SITE, **asking})
    assert allowed.is_success and allowed.headers["Access-Control-Allow-Headers"] == "authorization"
    assert not bot.client.options("/predict", headers={"Origin": "https://other.example", **asking}).is_success
    headers = bot.post("/predict", json={"text": SURE}, headers={"Origin": SITE}).headers
    assert headers["Access-Control-Allow-Origin"] == SITE
    assert "X-Model-Id" in headers["Access-Control-Expose-Headers"]


def test_a_rejected_text_is_handed_on_with_examples_and_becomes_an_llms_label(bot):
    batch = bot.post("/predict", json={"texts": [SURE, "zzz qqq", "", "hello there"]}).json()["predictions"]
    assert [(each["intent"], each.get("source")) for each in batch[:3]] == [
        ("weather", None),
        ("music", "fallback"),
        (None, None),
    ]
    assert batch[1]["ranking"][0] == {"intent": "music", "confidence": batch[1]["confidence"]}
    (call,) = bot.llm.calls
    assert (call.text, call.authorization) == ("zzz qqq", f"Bearer {KEY}")
    assert sorted(call.options) == ["greet", "music", "none", "weather"]
    assert any(phrase in json.dumps(call.body) for phrase in PHRASES["music"])
    assert wait_for_log(bot, "zzz qqq").source == "fallback"
    assert labelled(bot.run, "llm")["zzz qqq"] == ("music",)
    assert bot.post("/model/parse", json={"text": "zzz qqq"}).json()["intent"]["name"] == "music"
    assert KEY not in bot.server.output()
    assert not any(KEY.encode() in path.read_bytes() for path in bot.run.rglob("*") if path.is_file())


def test_the_shortlist_obeys_among_and_none_of_those_is_no_label(bot):
    bot.llm.answer = lambda call: "none"
    answer = predict(bot, "qqq among", among=["greet", "weather"])
    assert (answer["intent"], answer["source"]) == (None, "fallback")
    assert sorted(bot.llm.calls[0].options) == ["greet", "none", "weather"]
    wait_for_log(bot, "qqq among")
    assert "qqq among" not in labelled(bot.run, "llm")


@pytest.mark.parametrize(
    ("reply", "outcome"), [(Raw(500), "error"), (Raw(200, []), "error"), ("unlisted", "no_answer")]
)
def test_the_local_answer_stands_if_the_llm_fails(bot, reply, outcome):
    before = bot.server.metric("fallbacks_total", outcome=outcome)
    bot.llm.answer = lambda call: reply
    answer = predict(bot, "zzz failing")
    assert answer["intent"] is None and "source" not in answer
    assert len(bot.llm.calls) == 1
    wait_for(lambda: bot.server.metric("fallbacks_total", outcome=outcome) == before + 1, "the count")


def test_a_wrong_key_gets_one_warning(bot):
    bot.llm.answer = lambda call: Raw(401)
    bot.post("/predict", json={"texts": ["zzz", "qqq"]})
    bot.server.wait_for_output("status 401. Set ENSEMBLE_SEARCH_LLM_KEY")
    assert bot.server.output().count("status 401") == 1


def test_other_requests_are_answered_while_all_that_may_wait_for_the_llm_do(bot):
    go = threading.Event()
    bot.llm.answer = lambda call: go.wait(120) and "music"
    with ThreadPoolExecutor(WAITING_REQUESTS) as pool:
        waiting = [pool.submit(predict, bot, f"zzz {number}") for number in range(WAITING_REQUESTS)]
        try:
            wait_for(lambda: len(bot.llm.calls) == WAITING_REQUESTS, "the calls", seconds=25)
            assert predict(bot, SURE)["intent"] == "weather"
            assert not any(each.done() for each in waiting)
        finally:
            go.set()
    assert {each.result()["source"] for each in waiting} == {"fallback"}


def test_the_last_messages_are_logged_as_the_server_stops(bot):
    """It stops the module's server, so it comes last of those that use it."""
    predict(bot, "will it rain at the end")
    bot.server.process.send_signal(signal.SIGINT)
    assert bot.server.process.wait(120) == 0
    assert "will it rain at the end" in logged(bot.run)


def test_feedback_gives_a_multi_label_model_several_intents(in_process, tmp_path):
    both = [(f"{text} and play jazz", f"{intent}#music") for text, intent in rows() if intent == "weather"]
    search(write_csv(tmp_path / "data.csv", rows() + both), out=tmp_path / "a", members="tfidf", multi_label=True)
    with served(tmp_path / "a", tmp_path, "standalone", "--log") as bot:
        for intent, status in ("weather#music", 200), ("weather#", 422):
            assert bot.post("/feedback", json={"text": "rain and jazz", "intent": intent}).status_code == status
    assert labelled(bot.run, "feedback") == {"rain and jazz": ("weather", "music")}


def test_without_log_nothing_is_kept_and_the_fallback_keeps_to_its_limits(searched, tmp_path):
    go = threading.Event()
    with served(searched, tmp_path, "standalone", *FALLBACK, "--fallback-timeout=2", "--fallback-calls=3") as bot:
        assert "--log" in bot.post("/feedback", json={"text": "zzz secret", "intent": None}).json()["detail"]
        bot.llm.answer = lambda call: go.wait(120) and "music"
        assert "source" not in predict(bot, "zzz secret")
        go.set()
        batch = bot.post("/predict", json={"texts": ["zzz secret"] * 5}).json()["predictions"]
        assert [each["intent"] for each in batch] == ["music", "music", None, None, None]
        assert [bot.server.metric("fallbacks_total", outcome=each) for each in ("timeout", "answered", "limit")] == [
            1,
            2,
            3,
        ]
    assert not any(b"zzz secret" in path.read_bytes() for path in bot.run.rglob("*") if path.is_file())


@pytest.mark.skipif(not hasattr(psutil, "RLIMIT_FSIZE"), reason="it limits the size of another process's files")
def test_a_full_disk_fails_no_request_and_the_log_catches_up(searched, tmp_path):
    with served(searched, tmp_path, "standalone", "--log") as bot:
        process, unlimited = psutil.Process(bot.server.process.pid), psutil.RLIM_INFINITY
        process.rlimit(psutil.RLIMIT_FSIZE, (4096, unlimited))
        predict(bot, "on a full disk")
        bot.server.wait_for_output("messages wait in memory")
        assert predict(bot, SURE)["intent"] == "weather"
        process.rlimit(psutil.RLIMIT_FSIZE, (unlimited, unlimited))
        wait_for_log(bot, SURE)
        assert messages.count(bot.run) == 2


def test_a_locked_run_fails_only_feedback_and_loses_no_message(searched, tmp_path):
    with served(searched, tmp_path, "standalone", "--log") as bot:
        with locked(bot.run):
            assert predict(bot, "will it rain while locked")["intent"] == "weather"
            assert bot.post("/feedback", json={"text": "too early", "intent": None}).status_code == 503
            wait_for(lambda: bot.server.metric("logged_messages_total", outcome="delayed"), "a failed write")
        wait_for_log(bot, "will it rain while locked")
        assert not labelled(bot.run, "feedback")


@pytest.mark.slow
def test_the_log_and_the_metrics_outlast_swaps(searched, tmp_path):
    run = shutil.copytree(searched, tmp_path / "run")
    with serving(run / "model", "standalone", "--log", "--log-days=7") as server:
        put_in_place(rewritten(searched / "model", tmp_path / "broken", broken=True), run / "model")
        wait_for(lambda: server.metric("failed_swaps_total") == 1, "the failed swap")
        assert server.metric("model_info", model_id=verify(searched / "model").id) == 1

        new = rewritten(searched / "model", tmp_path / "new", broken=False)
        put_in_place(new, run / "model")
        server.wait_for_output("Now serving")
        response = httpx.post(f"{server.url}/predict", json={"text": SURE}, trust_env=False)
        assert response.headers["X-Model-Id"] == verify(new).id
        assert server.metric("model_info") == server.metric("model_info", model_id=verify(new).id) == 1
    assert logged(run)[SURE].model == verify(new).id
    assert messages.retention(run) == messages.Retention(days=7)
