"""What a search rejects, what its labels pin, and which rows decide that."""

import json
import random
from dataclasses import replace

import numpy as np
import pytest

from ensemble_search import search
from ensemble_search.data.dataset import Dataset, ReadOptions
from ensemble_search.data.labels import OUT_OF_SCOPE_LABEL
from ensemble_search.data.picks import pinned_labels
from ensemble_search.data.sources import read_labelled
from ensemble_search.data.splits import Rows
from ensemble_search.evaluation.metrics import evaluate
from ensemble_search.planning.inputs import read_data
from ensemble_search.planning.planner import plan_search, with_defaults
from ensemble_search.planning.settings import Settings
from ensemble_search.selection.intents.adapting import Goal
from ensemble_search.traffic.calibration import calibrate
from tests import toy
from tests.search_tests.runs import noisy_rows, report

pytestmark = pytest.mark.usefixtures("in_process")

GIBBERISH = "zzz qqq"
PHRASE, INTENT = next((phrases[0], intent) for intent, phrases in toy.PHRASES.items())
OTHER = next(intent for intent in toy.PHRASES if intent != INTENT)


def searched(folder, rows, added=(), **flags):
    if added:
        flags["add"] = toy.write_csv(folder / "added.csv", added)
    return search(toy.write_csv(folder / "train.csv", rows), out=folder / "run", members="tfidf", **flags)


def intent_of(classifier, text, **state):
    return classifier.predict([text], **state)[0]["intent"]


def near_misses(count, seed=0):
    """Out-of-scope texts that hold an intent's phrase, so that only their labels can tell them."""
    rng = random.Random(seed)
    return [(f"{PHRASE} unicorn saddle item{rng.randrange(10**6)}", OUT_OF_SCOPE_LABEL) for _ in range(count)]


def page_of(folder):
    return (folder / "run/report.html").read_text(encoding="utf-8")


@pytest.fixture(scope="module")
def plain(tmp_path_factory):
    folder = tmp_path_factory.mktemp("plain")
    return searched(folder, noisy_rows(400)), folder


def test_with_no_flag_it_rejects_gibberish_loses_few_right_answers_and_says_so(plain):
    classifier, folder = plain
    assert intent_of(classifier, GIBBERISH) is None
    fresh = noisy_rows(1000, seed=1)
    pairs = zip(classifier.predict([text for text, _ in fresh]), fresh, strict=True)
    assert np.mean([not each["intent"] and each["ranking"][0]["intent"] == label for each, (_, label) in pairs]) < 0.04
    assert "That costs a right answer for" in page_of(folder)
    assert "traffic" not in report(folder / "run")


def test_rows_that_are_near_copies_do_not_make_every_other_wording_a_stranger(tmp_path):
    classifier = searched(tmp_path, toy.rows())
    texts = ["could it rain on friday", "play my favourite song", GIBBERISH]
    assert [each["intent"] for each in classifier.predict(texts)] == ["weather", "music", None]


def test_one_templated_phrase_an_intent_still_answers_other_wordings(tmp_path):
    rows = [(f"{each[0]} {end}", intent) for intent, each in toy.PHRASES.items() for end in toy.ENDINGS]
    texts = ["could we get some rain", "play something", "my alarm", GIBBERISH]
    assert [each["intent"] for each in searched(tmp_path, rows).predict(texts)] == ["weather", "music", "alarm", None]


def test_a_rate_of_0_and_the_paper_preset_reject_nothing(tmp_path):
    assert intent_of(searched(tmp_path, noisy_rows(60), reject_rate=0), GIBBERISH)
    settings, config = with_defaults(Settings(tmp_path / "train.csv", preset="paper"))
    assert not plan_search(read_data(settings), settings, config).selection.rejects


def test_calibrating_on_rows_in_scope_keeps_the_rejection(plain, tmp_path):
    classifier, _ = plain
    rows = read_labelled(toy.write_csv(tmp_path / "traffic.csv", noisy_rows(60, seed=2)), ReadOptions())
    result = calibrate(classifier, rows, Goal())
    assert result.manifest.policy.stages[-1].detector == classifier.manifest.policy.stages[-1].detector
    assert "rejects what the old one did" in " ".join(result.figures.warnings)
    assert not calibrate(classifier, rows, Goal(reject_rate=0)).figures.rejects


@pytest.mark.parametrize("several", [False, True])
def test_added_traffic_is_learned_sets_the_rule_and_leads_the_report(plain, tmp_path, several):
    unseen = [text for text, _ in near_misses(20, seed=1)]
    assert sum(bool(each["intent"]) for each in plain[0].predict(unseen)) > 15
    classifier = searched(tmp_path, noisy_rows(400), noisy_rows(60, seed=2) + near_misses(20), multi_label=several)
    assert [each["intent"] for each in classifier.predict(unseen)] == [None] * 20
    assert intent_of(classifier, f"{PHRASE} item7") == INTENT
    assert classifier.intents == sorted(toy.PHRASES)
    assert classifier.predict_proba(unseen).shape == (20, len(toy.PHRASES))
    assert OUT_OF_SCOPE_LABEL not in json.dumps(classifier.predict(unseen))
    traffic = report(tmp_path / "run")["traffic"]
    assert (traffic["source"], traffic["out_of_scope_rejected"]["rows"]) == ("added", 20)
    assert traffic["served"]["low"] < traffic["served"]["value"] < traffic["served"]["high"]
    assert "real messages to be served rightly" in page_of(tmp_path)
    assert "for a random sample" in page_of(tmp_path)


def test_a_file_of_only_out_of_scope_rows_is_no_sample_of_traffic(tmp_path):
    classifier = searched(tmp_path, noisy_rows(200), near_misses(200))
    answered = [bool(each["intent"]) for each in classifier.predict([text for text, _ in noisy_rows(300, seed=1)])]
    assert np.mean(answered) > 0.85
    assert intent_of(classifier, GIBBERISH) is None
    assert "traffic" not in report(tmp_path / "run")


def test_a_text_gets_its_one_label_which_flatters_no_figure(tmp_path):
    odd, banned, twice = (f"{PHRASE} {PHRASE} {word}" for word in "abc")
    common = [(f"{PHRASE} {PHRASE} {number}", INTENT) for number in range(60)]
    labelled = [(odd, OTHER), (banned, OUT_OF_SCOPE_LABEL)]
    config = tmp_path / "config.toml"
    config.write_text("[family.tfidf]\nc = 0.05\n")  # too stiff to learn single rows
    rows = [*noisy_rows(100), *common, *labelled, (twice, INTENT), (twice, OTHER)]
    classifier = searched(tmp_path, rows, config=config)
    first, second, third = classifier.predict([f"  {odd.upper()} ", banned, twice])
    assert (first["intent"], first["confidence"], first["source"]) == (OTHER, 1, "label")
    assert (second["intent"], second["source"]) == (None, "label")
    assert "source" not in third
    assert "source" not in classifier.predict([odd], among=[INTENT])[0]
    assert evaluate(classifier, read_labelled(toy.write_csv(tmp_path / "t.csv", labelled), ReadOptions())).correct == 0


def test_too_few_rows_get_no_estimate(tmp_path):
    searched(tmp_path, noisy_rows(15))
    assert "too few examples to say how well it does" in page_of(tmp_path)
    assert 'id="headline"' not in page_of(tmp_path)


def with_picks(rows, picks):
    texts, labels = map(list, zip(*rows, strict=True))
    return Dataset(texts, labels, [""] * len(rows), range(len(rows)), picks=picks)


def test_only_people_pin_and_feedback_yields_to_the_owner():
    rows = [("a", "x"), ("A", "y"), ("b", "y"), ("c", "y"), ("d", "y")]
    dataset = with_picks(rows, ["hard", "feedback", "feedback", "llm", "description"])
    assert pinned_labels(dataset, ["x", "y"], None) == {"a": (0,), "b": (1,)}


@pytest.mark.parametrize("in_folds", [False, True])
def test_rows_that_the_owner_did_not_label_only_train_and_count_for_less(in_folds):
    pairs = noisy_rows(300) + near_misses(60)
    picks = ["random", "llm", "feedback"] * 120
    dataset, checked = with_picks(pairs, picks), np.array(picks) == "random"

    def split(dataset):
        if in_folds:
            return Rows.in_folds(dataset, OUT_OF_SCOPE_LABEL, 5, 0)
        return Rows.held_out(dataset, len(dataset), OUT_OF_SCOPE_LABEL, 0.15, 0)

    rows = split(dataset)
    assert (rows.folds[~checked] < 0).all()
    assert checked[rows.watch(rows.outside_of(()), 0, 0.3, 300)].all()
    assert rows.weights[~checked].max() < rows.weights[checked].min()
    assert np.mean(rows.labels[rows.folds >= 0] < 0) == pytest.approx(1 / 6, abs=0.02)
    assert rows.fingerprint() != split(replace(dataset, picks=())).fingerprint()
