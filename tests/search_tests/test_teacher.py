"""`--teacher`, against a mock on loopback. The texts are model-written."""

import asyncio
import json
import socket
import subprocess
import sys
import threading
import time
from pathlib import Path

import pytest

from ensemble_search import Classifier, retrain, search
from ensemble_search.errors import UserError
from ensemble_search.planning.remembered import current_rows
from ensemble_search.run import labels, messages
from testbed.llm import Raw, mock_llm
from tests import toy
from tests.cli_tests.test_cli import call
from tests.search_tests.runs import report

pytestmark = pytest.mark.usefixtures("in_process")
RUN = Path("run")
LOGS = dict(toy.rows())
DESCRIBED = [{"intent": intent, "description": toy.PHRASES[intent][0]} for intent in toy.INTENTS]


@pytest.fixture
def llm():
    with mock_llm(lambda call: LOGS.get(call.text, "none")) as mock:
        yield mock


@pytest.fixture
def flags(tmp_path, monkeypatch, tiny_config, llm):
    monkeypatch.chdir(tmp_path)
    Path("logs.txt").write_text("\n".join(LOGS))
    teacher = {"teacher": llm.url, "teacher_model": "big", "teacher_calls": 20}
    return {"config": tiny_config("folds = 3"), "out": RUN, "unlabelled": "logs.txt", **teacher}


def taught():
    rows = current_rows(RUN).train
    return {text: label for text, label, pick in zip(rows.texts, rows.labels, rows.picks) if pick == "llm"}  # noqa: B905


def test_nothing_is_paid_for_twice_or_sent_unasked_and_no_secret_is_kept(flags, llm, capsys, monkeypatch):
    monkeypatch.setenv("ENSEMBLE_SEARCH_LLM_KEY", "hush-key")
    flags["teacher"] += "?token=hush-query"
    said = []
    llm.answer = lambda call: (said.append(capsys.readouterr().err), LOGS[call.text])[1]
    first = search(DESCRIBED, **flags).manifest.id
    assert "up to 20 calls to big" in said[0] and "names and descriptions" in said[0]
    assert taught() == {each.text: LOGS[each.text] for each in llm.calls} and len(taught()) == 20
    assert (llm.calls[0].authorization, llm.calls[0].options) == ("Bearer hush-key", [*sorted(toy.INTENTS), "none"])
    assert (report(RUN)["headline"], report(RUN)["rows"]) == (None, {"people": 0, "llm": 20})
    assert "hush" not in "".join([*said, capsys.readouterr().err])
    assert not [path for path in RUN.rglob("*") if path.is_file() and b"hush-" in path.read_bytes()]

    assert search(DESCRIBED, **flags).manifest.id == first
    assert "Raise --teacher-calls" in capsys.readouterr().err
    retrain(RUN)
    assert len(llm.calls) == 20
    retrain(RUN, teacher=llm.url, teacher_model="big", teacher_calls=26)
    assert len({each.text for each in llm.calls}) == len(llm.calls) == 26

    forgotten = set(taught())
    assert call(capsys, "forget", RUN, "big")[0] == 0
    search(DESCRIBED, **flags | {"teacher_calls": 30})
    assert len(taught()) == 4 and forgotten.isdisjoint(taught())


def test_a_persons_label_is_never_sent_or_replaced_and_only_people_are_scored(flags, llm):
    rows, test = toy.rows(endings=["", " now"]), toy.rows(endings=[" today"])
    llm.answer = lambda call: "none" if "rain" in call.text else "greet"
    data = toy.write_csv("train.csv", rows)
    search(data, members="tfidf", test=toy.write_csv("test.csv", test), **flags | {"teacher_calls": 999})
    assert {each.text for each in llm.calls} == LOGS.keys() - dict(rows + test).keys()
    assert report(RUN)["select"]["rows"] == len(rows)
    assert any("the LLM big labelled 75 texts" in note for note in report(RUN)["notes"])

    assert taught()["play a song please"] == "greet"
    model = retrain(RUN, add=toy.write_csv("fixed.csv", [("play a song please", "music")]))
    assert "play a song please" not in taught()
    assert [each.get("source") for each in model.predict(["play a song please", "play a song again"])] == [
        "label",
        None,
    ]


def test_the_servers_log_is_labelled_even_from_a_notebook(flags, llm):
    async def in_notebook():
        return retrain(RUN, teacher=llm.url, teacher_model="big")

    search(DESCRIBED, config=flags["config"], out=RUN)
    with pytest.raises(UserError, match="has no texts to label"):
        asyncio.run(in_notebook())
    texts = [*list(LOGS)[::8], "zzz qqq xxx"]
    messages.append(RUN, [messages.Message(time.time(), "id", text, None, 0.5, None) for text in texts])
    model = asyncio.run(in_notebook())
    assert set(taught()) == set(texts) and model.manifest.intents == tuple(sorted(toy.INTENTS))
    assert model.predict(["zzz qqq xxx xxx"])[0]["intent"] is None


@pytest.mark.parametrize(
    ("good", "fault", "most", "cause"),
    [(0, Raw(401), 1, "status 401"), (7, Raw(402), 11, "no credit"), (0, "unlisted", 8, "not on the shortlist")],
)
def test_a_refusing_server_ends_the_calls_and_the_search_goes_on(flags, llm, good, fault, most, cause):
    answers = iter([True] * good)
    llm.answer = lambda call: LOGS[call.text] if next(answers, False) else fault
    search(DESCRIBED, **flags)
    assert len(llm.calls) <= most and len(taught()) == good
    assert any("ended early" in note and cause in note for note in report(RUN)["notes"])


def test_retries_count_against_the_limit(flags, llm):
    busy = Raw(503, headers={"retry-after-ms": "1"})
    llm.answer = lambda call: LOGS[call.text] if len(llm.calls) % 3 else busy
    search(DESCRIBED, **flags)
    assert len(llm.calls) == 20 and 0 < len(taught()) < 20
    assert any(f"{len(taught())} texts in 20 calls" in note for note in report(RUN)["notes"])


def test_an_llms_rows_are_not_scored_once_they_are_in_a_file(flags, capsys):
    search(DESCRIBED, add=toy.write_csv("own.csv", [("a tune", "music")]), **flags)
    call(capsys, "convert", RUN, "--out", "all.jsonl")
    status, out, err = call(capsys, "evaluate", RUN, "all.jsonl", "--json")
    assert (status, json.loads(out)["rows"]) == (0, 1) and "left out 20 rows that an LLM labelled" in err


def test_a_long_text_is_labelled_as_a_whole(flags, llm):
    long = "The days go by one after another. " * 200 + "Play a song."
    llm.answer = lambda call: "music"
    search(DESCRIBED, **flags | {"unlabelled": [long]})
    assert taught() == {long: "music"} and [each.text for each in llm.calls] == [long[:4000]]


def test_a_dead_server_is_named(flags, monkeypatch):
    monkeypatch.setattr("ensemble_search.llm.client._FIRST_PAUSE_SECONDS", 0)
    with socket.socket() as bound:  # ours, and not listening
        bound.bind(("127.0.0.1", 0))
        search(DESCRIBED, **flags | {"teacher": f"http://127.0.0.1:{bound.getsockname()[1]}/v1"})
    assert any("could not be reached" in note and "0 texts in 4 calls" in note for note in report(RUN)["notes"])


def test_a_killed_search_loses_no_answer(flags, llm):
    answers, killed = iter([True] * 6), threading.Event()
    llm.answer = lambda call: LOGS[call.text] if next(answers, False) or killed.wait(120) else "none"
    data = toy.write_csv("train.csv", toy.rows(endings=[""]))
    words = [word for name, value in flags.items() for word in (f"--{name.replace('_', '-')}", value)]
    command = [sys.executable, Path(__file__).parents[2] / "run_search.py", data, "--members", "tfidf", *words]
    with subprocess.Popen(list(map(str, command))) as process:
        while len(labels.paid_questions(RUN)) < 6 and process.poll() is None:
            time.sleep(0.05)
        process.kill()
    killed.set()
    before, sent = set(taught()), len(llm.calls)
    search(data, members="tfidf", **flags)
    assert len(before) == 6 and len(taught()) == 20 and before.isdisjoint(each.text for each in llm.calls[sent:])
    assert Classifier.load(RUN).manifest.has_learned(list(before)).all()


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"teacher_model": None}, "needs both"),
        ({"teacher": None}, "needs both"),
        ({"teacher": "localhost:8080"}, "--teacher must be an http"),
        ({"teacher_calls": 0}, "--teacher-calls is 0"),
        ({"multi_label": True}, "cannot be used with --multi-label"),
    ],
)
def test_wrong_flags_are_refused_before_any_call(flags, llm, changes, message):
    with pytest.raises(UserError, match=message):
        search(DESCRIBED, **flags | changes)
    assert not llm.calls and not RUN.exists()
