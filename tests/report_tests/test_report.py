"""A search's report: its figures against plain recomputations, and its files for every shape of run."""

import csv
import io
import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from ensemble_search.evaluation.intents import IntentFigures
from ensemble_search.evaluation.metrics import Evaluation
from ensemble_search.evaluation.search.figures import DataFigures, Headline, Report, build_report
from ensemble_search.evaluation.search.papers import Paper
from ensemble_search.evaluation.search.verdict import Verdict
from ensemble_search.evaluation.search.winner import Winner
from ensemble_search.evaluation.suspects import Suspect
from ensemble_search.model.policy import Policy, Vote
from ensemble_search.report.search.files import report_files
from ensemble_search.report.search.terminal import summary
from ensemble_search.run.records import JobLog, SelectionSettings
from tests.report_tests.results import CASCADE, COMMANDS, HOSTILE, INTENTS, MEAN, dataset, in_turn, result
from trainables.factors import Factors, FactorTable
from trainables.scratch.recipe import ARCHITECTURES

TEST = dataset(in_turn(INTENTS, 200), "test.csv")
CHEAP = {"architectures": ("tfidf", "small-logistic", "small-kernel"), "seeds": 1}
REJECTING = SelectionSettings(rule="mean", max_disagreement=0.01, rejects=True, reject_rate=0.05)
WITH_OOS = {"selection": REJECTING, "oos_label": "oos", "known": dataset(in_turn((*INTENTS, "oos"), 600)), **CHEAP}


@pytest.fixture(scope="module")
def voted():
    found = result(test=TEST, skills=1.5, seeds=3)
    return found, build_report(found)


def vote_accuracy(pool, names):
    rule = Vote(groups=tuple(tuple(map(pool.part, pool.architectures[name])) for name in names))
    return (pool.decide(Policy.of(rule)).best == pool.gold).mean()


def words(report):
    return " ".join(summary(report, COMMANDS).split())


def test_the_headline_is_the_test_accuracy(voted):
    found, report = voted
    assert (report.headline.source, report.headline.rows) == ("test", 200)
    assert report.headline.accuracy == (found.test.scored.guesses == TEST.labels).mean()
    assert report.errors.count == 200 - report.test.correct
    assert f"{100 * report.headline.accuracy:.2f}% (95% interval" in words(report)


def test_without_test_rows_the_headline_is_cross_fitted_and_not_the_select_score():
    found = result(architectures=list(ARCHITECTURES), seeds=1, skills=1.0)
    report = build_report(found)
    assert (report.headline.source, report.verdict.source, report.paper.oracle) == ("cross-fitted",) * 2 + (None,)
    assert report.headline.accuracy == found.choice.estimate.mean() < report.select.accuracy
    assert "cross-fitted estimate" in words(report)
    assert {group.name: group.ensembles for group in report.paper.groups} == {
        "CNN only": 11,
        "RNN only": 247,
        "No characters": 57,
        "Overall": 4083,
    }
    assert len(report.paper.pairs) == 66


def test_groups_are_chosen_on_select_rows_and_oracles_on_test_rows(voted):
    found, report = voted
    select, test, votes = found.votes.pool, found.test.votes.pool, found.votes
    allowed = {"CNN only": {"cnn", "charcnn"}, "RNN only": {"gru", "bilstm"}, "No characters": {"cnn", "gru", "bilstm"}}
    for group in report.paper.groups:
        every = [votes.names(subset) for subset in votes.subsets.tolist()]
        among = [names for names in every if set(names) <= allowed.get(group.name, set(names))]
        assert group.architectures in among
        assert group.accuracy.select == max(vote_accuracy(select, names) for names in among)
        assert group.accuracy.test == vote_accuracy(test, group.architectures)
        assert group.oracle.accuracy == max(vote_accuracy(test, names) for names in among)
    assert (len(report.paper.groups), report.paper.oracle.trained_rows) == (4, 300)


def test_gains_follow_the_papers_definitions(voted):
    found, report = voted
    pool, votes, gains = found.test.votes.pool, found.votes, report.paper.gains
    first = {name: vote_accuracy(pool, [name]) for name in votes.architectures}
    seeds = {name: np.mean([pool.correct[member] for member in pool.architectures[name]]) for name in first}
    over_mean = {
        tuple(names): vote_accuracy(pool, names) - np.mean([first[name] for name in names])
        for names in map(votes.names, votes.subsets.tolist())
    }
    assert gains.first_layer.test == pytest.approx(np.mean([first[name] - seeds[name] for name in first]))
    assert gains.second_layer.test == pytest.approx(np.mean(list(over_mean.values())))
    assert [pair.gain.test for pair in report.paper.pairs] == pytest.approx(
        [over_mean[pair.first, pair.second] for pair in report.paper.pairs]
    )
    single = pool.correct[found.choice.best_single].mean()
    assert gains.total.test == pytest.approx(report.paper.groups[-1].accuracy.test - single)
    assert report.verdict.best_single.gain.value == pytest.approx(report.headline.accuracy - single)


def test_test_labels_change_no_choice_but_the_oracle(voted):
    found, report = voted
    shuffled = build_report(result(test=dataset(in_turn(INTENTS[::-1], 77), "test.csv"), skills=1.5, seeds=3))
    assert [each.architectures for each in shuffled.paper.groups] == [e.architectures for e in report.paper.groups]
    assert shuffled.verdict.best_single.names == report.verdict.best_single.names == [found.choice.best_single]


def test_a_clear_gain_is_worth_it(voted):
    _, report = voted
    assert (report.verdict.finding, report.verdict.best_vote.gain) == ("better", None)
    assert "The ensemble was worth it." in words(report)


def test_a_gain_on_few_rows_is_not_called_clear():
    assert build_report(result(test=dataset(INTENTS, "test.csv"), skills=1.5)).verdict.finding == "unclear"


def test_a_cascade_that_only_saves_cost_is_said_to():
    known = dataset(in_turn(INTENTS, 1000))
    report = build_report(result(known=known, test=dataset(INTENTS), selection=CASCADE, skills=[3, 3, 3.5], **CHEAP))
    assert report.winner.cost < report.verdict.best_single.cost
    assert "within chance of the best member, and costs less." in words(report)


def test_an_ensemble_that_loses_on_test_is_said_to(voted):
    found, _ = voted
    wrong = replace(found.test.scored, won=np.zeros(len(TEST), dtype=int))
    report = build_report(replace(found, test=replace(found.test, scored=wrong)))
    assert "The ensemble was not worth it." in words(report)


def test_a_single_member_is_said_to_have_shipped():
    report = build_report(result(test=TEST, selection=MEAN, skills=[20, 0, 0], **CHEAP))
    assert (report.winner.kind, report.verdict.best_single.gain) == ("single", None)
    assert "A single member shipped: tfidf. No ensemble did better" in words(report)


def test_a_time_limit_that_left_the_members_untested_gives_a_cross_fitted_verdict(voted):
    found, _ = voted
    report = build_report(replace(found, test=replace(found.test, votes=None)))
    assert (report.headline.source, report.verdict.source) == ("test", "cross-fitted")
    assert "These are cross-fitted estimates." in words(report)
    assert b"Paired, cross-fitted" in report_files(report, COMMANDS)["report.html"]


def test_the_cascades_exits_and_disagreement():
    found = result(test=TEST, selection=CASCADE, known=dataset(in_turn(INTENTS, 1000)), **CHEAP)
    report, policy, pool = build_report(found), found.choice.policy, found.votes.pool
    cascade = report.cascade
    differs = pool.decide(policy).best != pool.decide(policy.without_cascade()).best
    assert 0 < cascade.select.disagreement.value == differs.mean() <= cascade.bound
    assert [each.share for each in cascade.test.exits] == (np.bincount(found.test.scored.stages) / 200).tolist()
    assert [member for each in cascade.select.exits for member in each.members] == report.winner.members
    assert report.winner.cost == pytest.approx(pool.mean_cost(policy))
    assert "of test rows leave at its stages" in words(report)


def test_rejection_is_scored_on_select_and_test_rows():
    found = result(test=dataset(in_turn((*INTENTS, "oos"), 120), "test.csv"), **WITH_OOS)
    report = build_report(found)
    assert (report.select.rows, report.select.in_scope_rows, report.headline.rows) == (600, 500, 100)
    assert report.select.rejection.in_scope_rejected.value == pytest.approx(0.05, abs=0.011)
    caught = found.test.scored.rejected[5::6]
    assert report.test.rejection.out_of_scope_recall.value == caught.mean()
    assert sum(each.label == "oos" for each in report.errors.listed) == (~caught).sum()


def test_what_qualifies_the_figures_is_named():
    known = dataset(in_turn(INTENTS, 300))
    labels = [*in_turn(INTENTS[1:], 40), "alarm", "refund"]
    test = dataset(labels, "test.csv", [known.texts[1].upper(), *(f"new {row}" for row in range(41))])
    failed = JobLog(name="gru-2", node="worker", device="cuda", seconds=1, failure="its loss diverged")
    found = result(known=known, test=test)
    report = build_report(replace(found, refitted=["cnn-0"], jobs=[*found.jobs, failed], notes=["Left out: lstm."]))
    assert (report.data.test_rows_in_training, report.data.accuracy_on_new_texts.rows) == (1, 41)
    page = report_files(report, COMMANDS)["report.html"].decode()
    for text in ("also in training: 1.", "1 intent (alarm)", "refund", "Refitted on all rows: cnn-0", "Left out: lstm"):
        assert text in words(report)
        assert text in page
    assert "9 on head (8), worker (1); 1 failed" in words(report)
    assert "its loss diverged" in page


def test_factor_figures_appear_only_with_a_table(voted):
    table = FactorTable(intents={name: Factors(predicate="get", object=name) for name in INTENTS}, draft=True)
    report = build_report(result(test=TEST, factors=table, skills=1.0))
    assert sum(pair.errors for pair in report.factors.pairs) == report.errors.count > 0
    assert b'id="factors"' in report_files(report, COMMANDS)["report.html"]
    assert b'id="factors"' not in report_files(voted[1], COMMANDS)["report.html"]


def test_changed_labels_head_the_suspects_with_their_lines():
    truth = in_turn(INTENTS, 400)
    labels = [INTENTS[(row + 2) % 5] if row % 21 == 0 else label for row, label in enumerate(truth)]
    found = result(known=dataset(labels), truth=dataset(truth), skills=8)
    suspects = build_report(found).suspects
    assert {(each.line, each.suggested) for each in suspects.ranked[:20]} == {
        (row + 2, truth[row]) for row in range(0, 400, 21)
    }
    assert (len(suspects.ranked), suspects.likely_wrong, suspects.share) == (40, 20, 1)
    assert build_report(replace(found, known=dataset(labels * 4))).suspects.share == 0.25


def test_the_csv_opens_as_utf8_and_holds_no_formula():
    labels = in_turn(HOSTILE, 400)
    texts = in_turn(["=1+1", "+1", "-1", "@A1", '话费;=A1,"x"\n=B1', "x" * 5000], 400)
    files = report_files(build_report(result(HOSTILE, dataset(labels, texts=texts))), COMMANDS)
    assert b"x" * 500 not in files["report.json"] + files["report.html"]
    content = files["suspects.csv"]
    assert content.startswith(b"\xef\xbb\xbf")
    rows = list(csv.DictReader(io.StringIO(content.decode("utf-8-sig"), newline="")))
    assert [row["rank"] for row in rows] == [str(rank) for rank in range(1, 41)]
    assert {row["text"] for row in rows} == {"'=1+1", "'+1", "'-1", "'@A1", '话费;=A1,"x"\n=B1', "x" * 5000}
    assert "'=SUM(A1)" in {row["label"] for row in rows}


def test_hostile_labels_stay_text():
    report = build_report(result(HOSTILE, test=dataset(HOSTILE, "<i>.csv"), skills=0.5))
    report = report.model_copy(update={"name": HOSTILE[5], "notes": list(HOSTILE)})
    page, printed = report_files(report, COMMANDS)["report.html"].decode(), summary(report, COMMANDS)
    assert (page.count("<script"), page.count("<img"), page.count("<i>")) == (1, 0, 0)
    assert "&lt;script&gt;window.hacked" in page
    assert "\x1b" not in page + printed
    assert r"\x1b[2Jred\nline" in printed


@pytest.mark.parametrize(
    "kind", [Report, Headline, Verdict, Winner, DataFigures, Paper, Evaluation, IntentFigures, Suspect]
)
def test_the_docs_name_every_key(kind):
    assert_documented(kind)


def assert_documented(kind):
    docs = (Path(__file__).parents[2] / "docs" / "reference/figures.md").read_text(encoding="utf-8")
    assert [key for key in kind.model_fields if f"`{key}`" not in docs] == []


def test_blocks_do_not_change_the_report(monkeypatch):
    found = result(**WITH_OOS)
    whole = build_report(found)
    monkeypatch.setattr("ensemble_search.selection.intents.pool._CELLS_PER_BLOCK", 37)
    assert build_report(found) == whole


SHAPES = {
    "one member, four rows": {"intents": "ab", "known": dataset("abab"), "architectures": ["tfidf"], "seeds": 1},
    "one row": {"intents": "ab", "known": dataset("a"), "test": dataset("b", "test.csv")},
    "one architecture": {"architectures": ["ciba"], "seeds": 3, "test": TEST},
    "two architectures, always right": {"architectures": ["cnn", "gru"], "skills": 50, "test": TEST},
    "always wrong": {"skills": -50, "selection": MEAN, "test": TEST},
    "more than twelve": {"architectures": [*ARCHITECTURES, "tfidf"], "seeds": 1, "selection": MEAN, "test": TEST},
    "no test row in scope": {"test": dataset(["oos"] * 9, "test.csv"), **WITH_OOS},
    "no test label known": {"test": dataset(["x", "y"], "test.csv"), "factors": FactorTable(intents={})},
    "unseen select labels": {"known": dataset(in_turn((*INTENTS, "x"), 60))},
}


@pytest.mark.parametrize("shape", SHAPES)
def test_every_shape_of_run_gives_whole_files(shape):
    report = build_report(result(**SHAPES[shape]))
    assert (b"by the paper's vote" in report_files(report, COMMANDS)["report.html"]) == bool(
        report.paper.ensembles.subsets
    )
    assert not any(key in report.model_dump_json() for key in ("micro_f1", "entities", "tagging", "missing"))
    assert_whole(report)


def assert_whole(report):
    files = report_files(report, COMMANDS)
    json.loads(files["report.json"], parse_constant=pytest.fail)
    assert Report.model_validate_json(files["report.json"]) == report
    for text in (files["report.html"].decode().split("<main>")[1].split("</main>")[0], summary(report, COMMANDS)):
        assert not any(word in text for word in ("None", "nan%", "nan ", "inf "))
    assert len(summary(report, COMMANDS).splitlines()) < 50


def test_two_thousand_intents_give_a_small_page():
    intents = [f"intent_{number}" for number in range(2000)]
    known = dataset(in_turn(intents, 4000))
    report = build_report(result(intents, known, architectures=["tfidf"], seeds=1, skills=1.0))
    assert report.errors.count > len(report.errors.listed) == 2000
    assert len(report_files(report, COMMANDS)["report.html"]) < 2_000_000
    assert len(summary(report, COMMANDS)) < 2500


@pytest.mark.parametrize("tested", [True, False])
@pytest.mark.parametrize(("metric", "name"), [("macro-f1", "Macro-F1"), ("log-loss", "Log loss")])
def test_the_metric_that_was_asked_for_is_the_headline_and_the_verdicts(metric, name, tested):
    report = build_report(result(selection=MEAN.model_copy(update={"metric": metric}), test=TEST if tested else None))
    figure, page = report.headline.metric, report_files(report, COMMANDS)["report.html"].decode()
    assert f"{name:<11}{figure.text}" in summary(report, COMMANDS)
    assert f'id="headline">{figure.short}<' in page
    assert figure.name in report.verdict.text
    assert report.verdict.metric_gain.after == pytest.approx(figure.value)
    if tested and metric == "macro-f1":
        assert figure.value == pytest.approx(report.test.macro_f1)
