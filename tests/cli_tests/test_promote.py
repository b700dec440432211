"""What `promote`'s check and `compare` accept and refuse."""

import json
import shutil

import numpy as np
import pytest

from ensemble_search import Classifier, search
from ensemble_search.run.shipping import folder_bytes
from ensemble_search.traffic import promotion
from ensemble_search.traffic.check import Contender, Judge
from ensemble_search.traffic.held_out import rows_of
from ensemble_search.traffic.label_fit import look_shifted
from tests import toy, travel
from tests.cli_tests import promoted
from tests.cli_tests.promoted import INTENTS, ROWS, TRAFFIC, live_id, shifted, status, train
from tests.cli_tests.test_cli import call

pytestmark = pytest.mark.usefixtures("in_process")
run = promoted.run


def test_without_traffic_it_says_what_it_judges_by(run, capsys):
    train(run, [*ROWS, *toy.rows(["taxi"])])
    code, out, _ = call(capsys, "promote", run)
    assert code == 0 and "no labelled traffic" in out and "160 rows that both were given" in out


def test_no_text_is_given_its_own_label(run):
    """Members learn even these labels by heart, and the model pins them."""
    odd = [(letter * 5, INTENTS[at % 4]) for at, letter in enumerate("qzjxvkwp")]
    train(run, add=odd)
    assert [each["intent"] for each in Classifier.load(run).predict(list(dict(odd)))] == [label for _, label in odd]
    check = promotion.check(run)
    assert check.traffic.rows == 8 and check.traffic.after <= 0.5


@pytest.mark.parametrize(
    ("rows", "add", "reason"),
    [
        (None, shifted(TRAFFIC[::2] + TRAFFIC[1::2], 3), "week0.csv hardly fit their texts"),
        (None, shifted(TRAFFIC, 10), "week0.csv hardly fit their texts"),
        (None, shifted(ROWS[::12], 4), "unlearned 14 of 160 earlier rows"),
        (shifted(ROWS, 40), None, "unlearned 160 of 160"),
        (toy.rows(INTENTS[:3]), None, "lost 1 intent: alarm"),
    ],
    ids=["new texts, by rows", "new texts, by intents", "corrections", "the data", "an intent"],
)
def test_what_is_refused_can_be_forced(run, capsys, rows, add, reason):
    first, second = live_id(run), train(run, rows, add)
    code, out, _ = call(capsys, "promote", run)
    assert code == 1 and reason in out and "--force" in out
    assert live_id(run) == first and len(status(capsys, run)["releases"]) == 1
    assert call(capsys, "promote", run, "--force")[0] == 0
    assert live_id(run) == second and status(capsys, run)["releases"][-1]["forced"]


def test_a_model_that_rejects_much_more_is_refused(run):
    train(run, reject_rate=0.5)
    assert "rejects too much" in promotion.check(run).reasons[0]
    train(run, add=TRAFFIC[:1], reject_rate=0.7)
    assert "rejects too much" in promotion.check(run).reasons[0]
    train(run, add=TRAFFIC, reject_rate=0.7)
    check = promotion.check(run)
    assert "worse on labelled traffic" in check.reasons[0]
    assert check.traffic.lost == len(check.broken) and {each.new for each in check.broken} == {None}


@pytest.mark.parametrize("new", ["wake", "music", "(out of scope)"], ids=["renamed", "merged", "retired"])
def test_comparisons_follow_relabel(run, capsys, new):
    assert call(capsys, "relabel", run, "alarm", new)[0] == 0
    train(run)
    assert "alarm" not in Classifier.load(run).intents
    assert call(capsys, "promote", run)[0] == 0
    file = toy.write_csv(run.with_name("check.csv"), TRAFFIC)
    code, out, _ = call(capsys, "compare", run / "previous", run, file, "--json", "--fail-if-worse")
    compared = json.loads(out)
    assert (code, compared["lost_intents"], compared["accuracy"]["before"], compared["accuracy"]["after"]) == (
        0,
        [],
        1,
        1,
    )
    assert compared["accuracy"]["rows"] == (30 if new == "(out of scope)" else 40)


def test_compare_fails_on_a_lost_intent_that_the_file_lacks(run, capsys):
    train(run, toy.rows(INTENTS[:3]))
    file = toy.write_csv(run.with_name("check.csv"), TRAFFIC[:30])
    code, out, _ = call(capsys, "compare", run / "previous", run, file, "--fail-if-worse")
    assert code == 1 and "has lost 1 intent: alarm" in out


def test_entities_that_are_lost_or_worse_are_refused(tmp_path, capsys):
    def searched(rows, **settings):
        search(travel.write(tmp_path / "a.jsonl", rows), out=run, **{"members": ["tfidf", "crf-tagger"], **settings})
        return promotion.check(run)

    run, rows = tmp_path / "run", travel.rows()
    searched(rows)
    promotion.promote(run)
    same = searched([*rows, {"text": "hello you", "intent": "greet"}])
    assert same.accepted and same.entities.rows > 10 and same.entities.after > 0.9
    unmarked = searched([row | {"entities": []} if at % 4 else row for at, row in enumerate(rows)])
    assert "unlearned 36 of 88" in unmarked.reasons[-1]
    bare = [{**row, "text": f"{row['text']} {end}", "entities": []} for row in rows for end in ("now", "ok")]
    assert "marks only 0 of" in " ".join(searched([*rows, *bare]).reasons)
    assert searched(rows, members=["tfidf"], no_entities=True).reasons == ("It has lost 1 entity type: city.",)
    file = toy.write_csv(tmp_path / "check.csv", [("hello friend", "greet")])
    code, out, _ = call(capsys, "compare", run / "previous", run, file, "--fail-if-worse")
    assert code == 1 and "lost 1 entity type: city" in out


@pytest.mark.parametrize(
    ("wrong", "reason"),
    [({"guess": ("thanks",)}, "worse on the rows that both were given"), ({"entities": ()}, "worse at entities")],
)
def test_worse_held_out_answers_are_refused(tmp_path, wrong, reason):
    run = tmp_path / "run"
    model = search(travel.write(tmp_path / "a.jsonl", travel.rows()), out=run, members=["tfidf", "crf-tagger"])
    rows = rows_of(run, model.manifest)
    spoilt = [row._replace(held_out=row.held_out._replace(**wrong)) for row in rows]
    (found,) = Judge(Contender(model, rows), Contender(model, spoilt), [], {}).check().reasons
    assert reason in found
    assert Judge(Contender(model, spoilt), Contender(model, rows), [], {}).check().accepted


def test_several_intents(tmp_path):
    run, rows = tmp_path / "run", [(text, "#".join(intents)) for text, intents in toy.combined_rows(260)]
    train(run, rows[:180], multi_label=True)
    promotion.promote(run)
    train(run, add=rows[180:220], multi_label=True)
    assert promotion.promote(run).traffic.after > 0.8
    train(run, add=shifted(rows[220:]), multi_label=True)
    assert "week1.csv hardly fit" in promotion.check(run).reasons[-1]


def test_the_rows_of_a_forgotten_batch_may_be_unlearned(run, capsys):
    train(run, add=[(f"{text} {number}", "music") for text in ("order a pizza", "pay my rent") for number in range(9)])
    assert call(capsys, "promote", run, "--force")[0] == 0
    (batch,) = status(capsys, run)["labels"]
    assert (batch["name"], batch["labels"]) == ("week0.csv", 18)
    assert call(capsys, "forget", run, batch["batch"])[0] == 0
    train(run)
    assert promotion.check(run).unlearned == ()
    search(
        run.with_name("train.csv"), out=run, members=["tfidf"], add=toy.write_csv(run.with_name("week0.csv"), TRAFFIC)
    )
    assert promotion.check(run).unlearned == ()


def test_a_small_bot_may_add_a_file_of_its_mistakes(run):
    words = [first + second for first in ("zo", "qi", "xu", "vy") for second in ("rb", "lk", "mp", "ng")]
    guesses = [each["ranking"][0]["intent"] for each in Classifier.load(run).predict(words)]
    others = [[intent for intent in INTENTS if intent != guess] for guess in guesses]
    train(run, add=[(word, others[at][at % 3]) for at, word in enumerate(words)])
    assert promotion.check(run).accepted


@pytest.mark.parametrize(("confidences", "is_refused"), [((0.95, 0.99), True), ((0.55, 0.85), False)])
def test_of_two_intents_three_odd_labels_in_ten_pass_only_on_hard_texts(confidences, is_refused):
    guessed = np.eye(2, dtype=bool)[np.arange(40) % 2]
    confidence = np.random.default_rng(0).uniform(*confidences, (40, 1))
    labelled = np.vstack([~guessed[:12], guessed[12:]])
    assert look_shifted(np.where(guessed, confidence, 1 - confidence), labelled, 2) == is_refused


def test_labels_are_not_lost_by_renaming_the_data(run, capsys):
    train(run, add=TRAFFIC)
    promotion.promote(run)
    search(run.with_name("train.csv").rename(run.with_name("v2.csv")), out=run, members=["tfidf"], reject_rate=0)
    code, out, _ = call(capsys, "promote", run)
    assert code == 1 and "lacks 40 labels of week0.csv" in out
    assert call(capsys, "forget", run, "week0.csv", "--undo")[0] == call(capsys, "retrain", run)[0] == 0
    assert promotion.check(run).accepted


def test_a_calibrated_model_is_judged_by_answers_that_did_not_set_its_threshold(run, capsys):
    file = toy.write_csv(run.with_name("sample.csv"), TRAFFIC)
    figures = json.loads(call(capsys, "calibrate", run, file, "--out", run, "--reject-rate", "0.3", "--json")[1])
    assert promotion.check(run).traffic.after == figures["after"]["served_accuracy"]["value"]
    call(capsys, "calibrate", run, toy.write_csv(file, shifted(TRAFFIC, 10)), "--out", run)
    assert "sample.csv hardly fit" in promotion.check(run).reasons[-1]


def test_a_model_from_calibrate_or_select_has_its_own_held_out_answers(run, tiny_config, capsys):
    file = toy.write_csv(run.with_name("sample.csv"), TRAFFIC)
    assert call(capsys, "calibrate", run, file, "--out", run, "--reject-rate", "0.8")[0] == 0
    check = promotion.check(run)
    assert (check.traffic.rows, check.shared.rows) == (40, 160)
    assert "worse on labelled traffic" in check.reasons[0]

    searched = train(run, members=["tfidf", "small-kernel"], config=tiny_config())
    limit = 0.9 * folder_bytes(run / "model") / 1e6
    assert call(capsys, "select", run, "--max-size-mb", limit, "--out", run / "model")[0] == 0
    check = promotion.check(run)
    assert check.latest != searched and check.shared.rows == 160


def test_a_model_from_elsewhere_is_not_judged_by_the_runs_answers(run, tmp_path):
    shutil.rmtree(run / "model")
    toy.build_model(run / "model", INTENTS)
    check = promotion.check(run)
    assert check.shared is None and "accuracy is not compared" in check.basis
