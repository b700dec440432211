"""The tutorial on real traffic, beside a server. That is the standalone one, which starts far sooner."""

import json
import shlex

import httpx
import pytest

from ensemble_search.run import messages
from ensemble_search.run.releases import read_history
from testbed.servers import load, serving, statuses, wait_for
from tests.cli_tests.test_cli import call
from tests.project_tests.test_pages import follow
from tests.project_tests.test_pages import run as in_shell

PROBES = ["forgot my pin code", "my card was stolen today", "give me the money back"]


@pytest.mark.slow
def test_three_rounds_and_a_rollback(tmp_path, monkeypatch, capsys, in_process):
    def typed(command):
        status, out, err = call(capsys, *shlex.split(command)[1:])
        assert status == 0, f"{command}\n{out}\n{err}"
        return out

    def answers_once_followed():
        wait_for(lambda: server.get("/model")["id"] == read_history(run).live.id, "the live model")
        reply = httpx.post(f"{server.url}/predict", json={"texts": PROBES}, timeout=60, trust_env=False)
        return [each["intent"] for each in reply.json()["predictions"]]

    monkeypatch.chdir(tmp_path)
    search, serve, curl, *loop = (command for command, _ in follow("docs/tutorials/traffic.md", tmp_path))
    run, answers, printed = tmp_path / "runs/bot", [], {}
    typed(search)
    assert serve == "ensemble-search serve runs/bot --log --port 8000"
    with serving(run, "standalone", "--log") as server:
        in_shell(curl.replace("8000", str(server.port)), tmp_path)
        wait_for(lambda: messages.count(run) == 15, "the log")
        with load(server, [{"text": "where is my card"}], clients=2, per_second=20) as replies:
            for command in loop:
                printed[name := command.split()[1]] = typed(command)
                if name in ("promote", "rollback"):
                    answers.append(answers_once_followed())
    assert set(statuses(replies)) == {200}

    first, second, third, rolled_back = answers
    assert first[0] == "change_pin" and first[1] != "card_stolen"
    assert second[:2] == ["change_pin", "card_stolen"] and second[2] != "card_arrival"
    assert third == ["change_pin", "card_stolen", "card_arrival"]
    assert rolled_back == second
    assert "card_arrival  give me the money back" in printed["explain"]
    found = json.loads(typed("ensemble-search status runs/bot --json"))
    assert [bool(each["rolled_back"]) for each in found["releases"]] == [False, False, False, True]
    assert [each["forgotten"] for each in found["labels"]] == [False, False, True]
