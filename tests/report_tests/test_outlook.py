"""What a product owner reads first: what to expect, the next steps, and what answering less gains."""

import html
import re
import shlex
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from typer.main import get_command

from ensemble_search.cli.commands import app
from ensemble_search.evaluation.rows import ScoredRows
from ensemble_search.evaluation.search.drift import Drift
from ensemble_search.evaluation.search.figures import build_report
from ensemble_search.evaluation.search.final_test import FinalTest
from ensemble_search.evaluation.statistics import Rate
from ensemble_search.planning.settings import Settings
from ensemble_search.report.evaluation import render
from ensemble_search.report.search.outlook import outlook
from ensemble_search.report.search.page import render_page
from ensemble_search.report.search.steps import Commands, next_steps
from ensemble_search.report.search.terminal import summary
from ensemble_search.selection.intents.adapting import Goal, cross_fitted
from ensemble_search.storage.uri import locate
from ensemble_search.traffic.calibration import Served
from tests.report_tests.results import (
    CASCADE,
    COMMANDS,
    INTENTS,
    VOTE,
    dataset,
    in_turn,
    result,
    several,
    with_entities,
)
from tests.report_tests.test_report import CHEAP, TEST, WITH_OOS, words

JARGON = r"(?i)ensemble(?!-search)|member|cascade|select row|cross-fitted|interval|\bp [=<]|F1"


@pytest.fixture(scope="module")
def searched():
    found = result(test=TEST, selection=CASCADE, **CHEAP)
    return found, build_report(found)


def section(report, name):
    return re.search(f'<section id="{name}">(.*?)</section>', render_page(report, COMMANDS), re.S)[1]


KINDS = {
    "no test rows": lambda: result(selection=CASCADE, **CHEAP),
    "several intents": lambda: result(known=several(in_turn([("alarm",), ("news", "music")], 100)), **CHEAP),
    "entities": with_entities,
    "one intent": lambda: with_entities(["book"]),
}


@pytest.mark.parametrize("kind", KINDS)
def test_it_leads_with_plain_words_and_the_next_steps(kind):
    report = build_report(KINDS[kind]())
    page = html.unescape(re.sub("<[^>]*>", "", section(report, "summary").split("Notes on these")[0]))
    for text in (page, words(report).split("Details")[0]):
        assert re.findall(JARGON, text) == []
        assert text.index("Expect") < text.index("only for texts like the training data") < text.index("serve runs/toy")
        assert all(step.command in text for step in next_steps(report, COMMANDS))
        assert ("review" in text) == (kind != "one intent")
        assert ("67 in 100 entities" in text) == (kind in ("entities", "one intent"))


@pytest.mark.parametrize(
    ("accuracy", "said"), [(0.912, "about 91 in 100"), (0.996, "nearly all"), (0.001, "about 1 in 100")]
)
def test_rounding_promises_no_perfection(searched, accuracy, said):
    _, report = searched
    report = report.model_copy(update={"headline": report.headline.model_copy(update={"accuracy": accuracy})})
    assert outlook(report).title == f"Expect {said} texts to get the right intent."


def test_rounding_never_narrows_the_range(searched):
    _, report = searched
    report = report.model_copy(update={"headline": report.headline.model_copy(update={"interval": (0.9756, 0.9838)})})
    assert "anywhere from 97 to 99 in 100" in outlook(report).details


def test_a_model_that_rejects_says_how_often():
    report = build_report(result(**WITH_OOS))
    caught = round(100 * report.select.rejection.out_of_scope_recall.value)
    assert f"It declines to answer {caught} in 100 texts that fit no intent, and " in outlook(report).details
    few = report.select.rejection.model_copy(update={"out_of_scope_recall": Rate.of(np.ones(2, dtype=bool))})
    report = report.model_copy(update={"select": report.select.model_copy(update={"rejection": few})})
    assert "2 of the 2 texts that fit no intent (too few to judge by), and " in outlook(report).details


@pytest.mark.parametrize(("count", "advice"), [(30, "so expect less"), (6, "only labelled traffic can tell")])
def test_drift_is_told_with_advice(searched, count, advice):
    found, without = searched
    report = build_report(replace(found, drift=Drift(texts=100, unfamiliar=count / 100)))
    for text in (words(report), section(report, "summary")):
        assert f"In your logs (100 texts), {count} in 100 look unfamiliar" in text
        assert advice in text
    assert "your logs" not in words(without)
    assert "drift" not in without.model_dump_json()


@pytest.mark.parametrize("several_intents", [False, True])
def test_the_trades_of_a_cascade_are_what_calibrating_on_the_test_rows_gives(several_intents):
    known = test = dataset(in_turn([*INTENTS, "other"], 300))
    if several_intents:
        known = test = several(in_turn([("alarm",), ("news", "music"), (), ("other",)], 300))
    found = result(known=known, test=test, selection=CASCADE, oos_label="other", skills=4, **CHEAP)
    report = build_report(found)
    assert len(found.manifest.policy.stages) > 1
    for each in report.trades.listed:
        decision = cross_fitted(found.manifest.policy, found.test.traffic, Goal(reject_rate=each.reject_rate))
        served = Served.of(ScoredRows.of(found.manifest, test.row_intents or test.labels, [decision]))
        assert (each.answered, each.accuracy_of_answers) == (served.answered, served.accuracy_of_answers)
        assert f"{100 * each.accuracy_of_answers.value:.1f}%" in summary(report, COMMANDS)


def test_without_test_rows_the_trades_count_the_select_rows_in_and_out_of_scope():
    report = build_report(result(**WITH_OOS | {"test": None}))
    assert (report.trades.source, report.trades.listed[0].answered.rows) == ("select", report.select.rows)
    assert "fits no intent counts as wrong" in section(report, "answering")


def test_a_model_that_is_always_right_has_nothing_to_trade():
    assert build_report(result(skills=50, **CHEAP)).trades is None


def test_the_search_of_a_uri_is_repeated_with_its_settings_and_survives_a_shell():
    given = Settings(
        "-my $data's.csv", test="a b.csv", preset="fast", members="tfidf,cnn", reject_rate=0, multi_label=True
    )
    assert shlex.split(Commands(given, locate("s3://my/run")).search_adding("review.csv"))[1:] == [
        *("run", "./-my $data's.csv", "--test", "a b.csv", "--out", "s3://my/run", "--preset", "fast"),
        *("--members", "tfidf,cnn", "--reject-rate", "0.0", "--multi-label", "--add", "review.csv"),
    ]


def test_an_intent_with_no_evaluated_row_is_not_ranked():
    report = build_report(result(test=dataset(in_turn(INTENTS[1:], 40)), **CHEAP))
    ranked, apart = section(report, "intents").split("1 intent not evaluated")
    assert ">alarm<" in apart
    assert not re.search('<tr><td class="name">(<a[^>]*>)?alarm', ranked)


def test_every_label_has_its_least_sure_right_answers_listed(searched):
    _, report = searched
    assert len(report.right_answers) == report.test.correct
    found = result(test=dataset(["alarm"] * 1500 + ["news"] * 20, "test.csv"), **CHEAP)
    scored, listed = found.test.scored, build_report(found).right_answers
    assert len(listed) == 1000
    assert sum(each.label == "news" for each in listed) == scored.right[1500:].sum() > 0
    least_sure = np.sort(scored.confidence[:1500][scored.right[:1500]])
    alarms = [each.confidence for each in listed if each.label == "alarm"]
    assert alarms == pytest.approx(least_sure[: len(alarms)], abs=1e-6)


def test_the_steps_are_the_weekly_loop_and_write_over_no_labels(searched, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("review.csv").touch()
    steps = next_steps(searched[1], Commands(Settings("train.csv"), Path("run")))
    assert [step.command.split(maxsplit=1)[1] for step in steps] == [
        *("serve run --log", "review run --out review-2.csv", "retrain run --add review-2.csv", "promote run")
    ]


@pytest.mark.parametrize("folder", ["my run", "s3://my/run"])
@pytest.mark.parametrize("kind", ["entities", "one intent"])
def test_the_command_line_takes_every_command_on_the_page(kind, folder):
    given = Settings("my data.csv", oos_label="no idea", add=["a.csv"], unlabelled="my logs.txt", time_limit=60)
    page = render_page(build_report(KINDS[kind]()), Commands(given, locate(folder)))
    typed = [shlex.split(html.unescape(each))[1:] for each in re.findall('"command"><code>(.*?)</code>', page)]
    parsed = {name: get_command(app).commands[name].make_context(name, rest).params for name, *rest in typed}
    loop = ["run", "compare"] if "://" in folder else ["retrain", "promote"]
    assert set(parsed) == {"serve", *loop, *(["review", "calibrate"] if kind == "entities" else [])}
    if "run" in parsed:
        assert (parsed["run"]["unlabelled"], parsed["run"]["oos_label"]) == ("my logs.txt", "no idea")
    assert ("my logs.txt" in map(str, parsed.get("review", {}).values())) == (kind == "entities")


def test_what_an_intent_is_most_often_taken_for_has_its_ties_and_counts(searched):
    found, _ = searched
    guesses = ["greet", "news", "music", "news", "greet", "alarm"]
    logits = 9 * np.eye(len(INTENTS), dtype=np.float32)[list(map(INTENTS.index, guesses))]
    decision = found.manifest.policy.decide(lambda _, rows: logits[rows], *logits.shape)
    test = FinalTest(dataset(["alarm"] * 6), ScoredRows.of(found.manifest, ["alarm"] * 6, [decision]), None)
    report = build_report(replace(found, test=test))
    assert "greet, news (2 each)" in render(report.test)
    assert "greet&nbsp;(2), news&nbsp;(2)" in re.sub("<[^>]*>", "", section(report, "intents"))


@pytest.mark.parametrize(("selection", "mark"), [(VOTE, "winner"), (CASCADE, "the winner's members")])
def test_the_winner_is_marked_among_the_ensembles(selection, mark):
    report = build_report(result(selection=selection, skills=1.5))
    listed = html.unescape(section(report, "ensembles")).split('id="vote-table"')[1]
    (names,) = re.findall(f"<td>([^<]*) <mark>{mark}</mark>", listed)
    assert sorted(names.split(", ")) == sorted(report.winner.architectures)
