"""What a run shows of its traffic and labels, and to whom."""

import json
import time

import pytest

from ensemble_search import Classifier
from ensemble_search.run import labels, messages
from ensemble_search.traffic import promotion
from tests import toy
from tests.cli_tests import promoted
from tests.cli_tests.promoted import INTENTS, ROWS, TRAFFIC, status, train
from tests.cli_tests.test_cli import call

pytestmark = pytest.mark.usefixtures("in_process")
run = promoted.run


def test_a_search_says_where_a_kept_label_overrules_the_data(run, capsys):
    train(run, add=[("sing to me", "music"), ("order a pizza", "(Out of scope)")])
    toy.write_csv(run.with_name("train.csv"), [("sing to me", "greet"), *ROWS])
    assert "overrule those of train.csv line 2." in call(capsys, "retrain", run)[1]
    assert sorted(Classifier.load(run).intents) == sorted(INTENTS)


def test_copies_of_users_texts_are_as_private_as_the_log(run):
    messages.append(run, [messages.Message(time.time(), "m", "secret song", "music", source="fallback")])
    labels.add(run, [labels.Label("secret rain", ("weather",), "feedback")], "feedback")
    train(run)
    promotion.promote(run)
    copies = [path for path in run.rglob("*") if path.is_file() and b"secret " in path.read_bytes()]
    assert len(copies) > 3
    for path in copies:
        assert any(each.stat().st_mode & 0o077 == 0 for each in (path, *path.parents) if run in each.parents), path


def test_status_sums_up_each_week(run, capsys):
    answers = {"hi you": "greet", "sing": "greet", "zzz": None, "play": "music"}
    logged = [messages.Message(time.time(), "m", text, intent) for text, intent in answers.items()]
    messages.append(run, [*logged[:3], logged[3]._replace(source="fallback")])
    messages.remember_picks(run, {"hi you": "random", "sing": "random"})
    labels.add(
        run, [labels.Label("hi you", ("greet",), "random"), labels.Label("sing", ("music",), "random")], "sitting"
    )
    (week,) = status(capsys, run)["weeks"]
    del week["week"]
    assert week == {"messages": 4, "rejected": 0.25, "handed_on": 0.25, "served_rightly": 0.5, "judged": 2, "labels": 2}
    out = call(capsys, "status", run)[1]
    assert "50% of 2" in out and "Waiting for `retrain`" in out


def test_the_report_says_how_much_a_fallback_would_get(run):
    strange = [(f"{letter * 4} {letter * 6}", "(out of scope)") for letter in "bcdfghjklmnpqvwxz"]
    assert json.loads((run / "report.json").read_bytes())["handed_on"]["value"] < 0.05
    train(run, add=TRAFFIC + strange, reject_rate=None)
    handed_on = json.loads((run / "report.json").read_bytes())["handed_on"]
    assert handed_on["rows"] == 57 and 17 <= handed_on["count"] <= 22
    assert f"about {handed_on['value']:.0%} of real messages would be handed on" in (run / "report.html").read_text()
