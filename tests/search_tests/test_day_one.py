"""Models that are made from descriptions, on model-written texts."""

import re
from pathlib import Path

import numpy as np
import pytest

from ensemble_search import Classifier, retrain, search
from ensemble_search.errors import UserError
from ensemble_search.training.self_training.settling import settle
from testbed.llm import mock_llm
from tests import toy
from tests.cli_tests.test_cli import call
from tests.data_tests.files import as_csv, write
from tests.plans import plan_of
from tests.project_tests.test_pages import ROOT, run_all
from tests.search_tests.runs import model_id, report
from trainables.encoders.encoder import Encoders
from trainables.member import LabelledTexts, Task

pytestmark = pytest.mark.usefixtures("in_process")
DESCRIBED = {"greet": "hello or good morning", "weather": "will it rain or snow", "music": "play a song"}
RUN = Path("run")


@pytest.fixture
def flags(tmp_path, monkeypatch, tiny_config):
    monkeypatch.chdir(tmp_path)
    write(tmp_path, "intents.csv", as_csv(DESCRIBED.items(), ("intent", "description")))
    return {"config": tiny_config("folds = 3"), "out": RUN}


def intents(model, *texts):
    return [each["intent"] for each in model.predict(texts)]


def test_descriptions_alone_give_a_model_and_no_accuracy_until_rows_are_labelled(flags, capsys):
    status, out, _ = call(capsys, "run", "intents.csv", "--config", flags["config"], "--out", RUN)
    model = Classifier.load(RUN)
    assert status == 0 and model.manifest.descriptions == DESCRIBED
    assert intents(model, "play a song now", "will it rain", "good morning") == ["music", "weather", "greet"]
    assert report(RUN)["headline"] is None
    for shown in " ".join(out.split()), (RUN / "report.html").read_text():
        assert "accuracy is not known" in shown and "Label 6 or more" in shown and "review" in shown
    assert "too few labelled rows" in call(capsys, "select", RUN, "--out", "small")[2]
    for command in ("promote", RUN), ("status", RUN), ("explain", RUN, "play a song"):
        assert call(capsys, *command)[0] == 0

    retrain(RUN, add=toy.write_csv("first.csv", [("a tune", "music")]))
    assert report(RUN)["headline"] is None and intents(Classifier.load(RUN), "a tune") == ["music"]
    retrain(RUN, add=toy.write_csv("second.csv", toy.rows(endings=[""])))
    assert report(RUN)["headline"]["rows"] == 16  # the people's rows, and no description
    assert call(capsys, "promote", RUN)[0] == 0


def test_names_alone_learn_from_the_logs_and_test_rows_are_scored(flags):
    names = [{"intent": intent, "description": ""} for intent in toy.INTENTS]
    logs, test = [text for text, _ in toy.rows()], toy.write_csv("test.csv", toy.rows(endings=[" tomorrow"]))
    model = search(names, unlabelled=logs, test=test, builtin="number", **flags)
    assert model.manifest.has_learned(logs).mean() > 0.5 and model.manifest.descriptions == {}
    assert report(RUN)["test"]["rows"] == 15
    assert model.predict(["play 3 songs"])[0]["entities"][0]["resolved"]["value"] == 3
    assert search(names, unlabelled=logs, test=test, builtin="number", **flags).manifest.id == model_id(RUN)

    assert not search(names, unlabelled=logs[:5], reject_rate=0, **flags).manifest.policy.rejects
    assert any("--unlabelled was not used" in note for note in report(RUN)["notes"])


@pytest.mark.parametrize("more", [{}, {"multi_label": True}, {"preset": "compact"}], ids=str)
def test_a_new_intent_may_have_only_a_description_which_no_figure_counts(flags, more):
    new = [{"intent": "alarm", "description": "wake me with an alarm clock"}, {"intent": "greet", "description": "hi"}]
    model = search(toy.write_csv("train.csv", toy.rows()), descriptions=new, members="tfidf", **flags, **more)
    assert model.predict(["wake me with an alarm"])[0]["ranking"][0]["intent"] == "alarm"
    assert report(RUN)["select"]["rows"] <= len(toy.rows())
    assert "alarm" not in {each["intent"] for each in report(RUN)["select"]["intents"] if each["rows"]}


def test_a_new_intent_gets_a_head_start_or_else_rows_from_the_logs(flags):
    data, new = toy.write_csv("train.csv", toy.rows()), [{"intent": "alarm", "description": "an alarm, wake me"}]
    texts = [text for text, _ in toy.rows(["alarm"])]
    model = search(data, descriptions=new, members="tfidf", **flags)
    first, *others = model.manifest.policy.stages[-1].rule.parts[0].boosts
    assert first > 0 and not any(others) and report(RUN)["headline"]["accuracy"] > 0.95

    model = search(data, descriptions=new, members="small-kernel", unlabelled=texts, **flags)
    assert np.mean([each["ranking"][0]["intent"] == "alarm" for each in model.predict(texts)]) > 0.5
    assert model.manifest.has_learned(texts).mean() > 0.5


def test_the_first_search_with_held_out_rows_keeps_day_ones_member_and_guesses_no_head_start(flags):
    rows = [{"text": text, "intent": intent} for text, intent in toy.rows(["greet", "music"])[::8]][:8]
    plan = plan_of(rows, descriptions="intents.csv")
    assert not plan.is_day_one and "small-nearest" in plan.rounds[0].recipes
    assert plan.data.described and not plan.selection.described


@pytest.mark.parametrize(
    ("names", "logs", "group"),
    [
        (["alarm_set", "track_order", "weather"], [], "en"),
        (["saludo", "factura", "cancelar_pedido"], [], "other"),
        (["alarm_set", "track_order", "weather"], ["dónde está mi pedido", "qué tiempo hace hoy"], "other"),
    ],
)
def test_names_and_logs_choose_the_encoders_language(names, logs, group):
    plan = plan_of([{"intent": name, "description": ""} for name in names], unlabelled=logs or None)
    assert plan.data.language == group


def test_what_cannot_be_learned_from_descriptions_is_refused(flags):
    with pytest.raises(UserError, match="--multi-label needs labelled rows"):
        search("intents.csv", multi_label=True, **flags)
    with pytest.raises(UserError, match="only one intent"):
        search([{"intent": "greet", "description": "hello"}], **flags)


class Placed(Encoders):
    """An encoder that knows only the vectors that it is given."""

    def width(self, name):
        return 0


@pytest.mark.parametrize("sizes", [(60, 60, 60), (300, 20, 20)])
def test_an_intent_moves_from_its_description_to_its_group_of_texts(sizes):
    """The first description lies between its own group and the second's, and so draws many of that one's texts."""
    rng, gold = np.random.default_rng(0), np.repeat(np.arange(3), sizes)
    vectors = (np.eye(3, 32)[gold] + rng.normal(0, 0.12, (len(gold), 32))).astype(np.float32)
    described = np.eye(3, 32, dtype=np.float32) + np.eye(3, 32, 3, dtype=np.float32)
    described[0, 1] = 1.1
    names, logs, encoders = ("a", "b", "c"), [f"{row}" for row in range(len(gold))], Placed(Path)
    encoders.remember("placed", [*names, *logs], np.vstack([described, vectors]))
    rows = LabelledTexts(names, np.arange(3))
    task = Task(names, rows, LabelledTexts([], rows.labels[:0]), "en", 0, encoders)
    nearest = (vectors @ described.T / np.linalg.norm(described, axis=1)).argmax(axis=1)
    assert np.mean(nearest[gold == 1] == 1) < 0.9
    assert np.mean(settle(task, "placed", logs).probabilities.argmax(axis=1) == gold) > 0.99


@pytest.mark.slow
def test_the_tutorial(tmp_path):
    """It downloads the default encoder. The test brings the logs, the teacher, and the labels for review.csv."""
    page = (ROOT / "docs/tutorials/no-labels.md").read_text("utf-8")
    table = re.findall(r"```csv\n(.*?)```", page, re.S)[0]
    described = [line.split(",") for line in table.splitlines()[1:]]
    assert len(described) == 15
    logs = {f"{text.lower()}{ending}": intent for intent, text in described for ending in toy.ENDINGS[1:]}
    write(tmp_path, "shop.csv", table)
    write(tmp_path, "logs.txt", "\n".join(logs))
    run, serve, ask, teach, review, again, promote = "".join(re.findall(r"```sh\n(.*?)```", page, re.S)).splitlines()
    serve = serve.removesuffix(" &") + " --standalone"
    strange = ask.replace("the mug was cracked", "who won the game last night")
    answers = run_all([run, serve, f"{ask}; {strange}"], tmp_path)
    assert re.findall(r'(?<!\{)"intent": ?([^,]+)', answers) == ['"damaged_item"', "null"]

    with mock_llm(lambda call: logs[call.text]) as llm:
        run_all([teach.replace("http://localhost:8080/v1", llm.url), review], tmp_path)
    assert len(llm.calls) == 50
    picked = (tmp_path / "review.csv").read_text("utf-8-sig")
    toy.write_csv(tmp_path / "review.csv", [pair for pair in logs.items() if pair[0] in picked])
    run_all([again, promote], tmp_path)
    assert report(tmp_path / "runs/shop")["headline"]["accuracy"] > 0.9
