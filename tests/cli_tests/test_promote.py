"""`promote`, `rollback`, `status` and `explain`, on runs of small searches."""

import json
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from ensemble_search import Classifier, search
from ensemble_search.errors import UserError
from ensemble_search.model.folder import verify
from ensemble_search.run import labels, messages, releases
from ensemble_search.run.folder import Run
from ensemble_search.run.shipping import folder_bytes
from ensemble_search.traffic import promotion
from ensemble_search.traffic.check import Contender, Judge
from ensemble_search.traffic.held_out import rows_of
from tests import toy, travel
from tests.cli_tests.test_cli import call

pytestmark = pytest.mark.usefixtures("in_process")

INTENTS = ("greet", "weather", "music", "alarm")
ROWS = toy.rows(INTENTS)
TRAFFIC = toy.rows(INTENTS, [" tonight", " mate"])
FORMATS = Path(__file__).parents[1] / "formats"
# Promotes a run, and kills itself before its Nth change to the disk.
KILLED_PROMOTION = """
import os, signal, sys
from pathlib import Path
from ensemble_search.traffic.promotion import check, promote

check(Path(sys.argv[1]))

def count(event, arguments):
    global left
    if event in ("os.rename", "os.link", "os.mkdir", "os.remove", "shutil.copyfile"):
        left -= 1
        if left == 0:
            os.kill(os.getpid(), signal.SIGKILL)

for line in sys.stdin:
    left = int(line)
    if (child := os.fork()) == 0:
        sys.addaudithook(count)
        promote(Path(sys.argv[1]))
        os._exit(0)
    print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), flush=True)
"""


def train(run, rows=None, add=None, **settings):
    """Search the `train.csv` beside the run, after writing any `rows` to it."""
    if rows:
        toy.write_csv(run.with_name("train.csv"), rows)
    if add:
        settings["add"] = toy.write_csv(run.with_name(f"week{len(list(run.parent.glob('week*')))}.csv"), add)
    settings = {"members": ["tfidf"], "reject_rate": 0, **settings}
    return search(run.with_name("train.csv"), out=run, **settings).manifest.id


def shifted(rows, by=1):
    return [(text, rows[(at + by) % len(rows)][1]) for at, (text, _) in enumerate(rows)]


def status(capsys, run):
    return json.loads(call(capsys, "status", run, "--json")[1])


def live_id(run):
    return verify(releases.live_or_latest(run)).id


@pytest.fixture
def run(tmp_path):
    """A run whose first model is live."""
    train(tmp_path / "run", ROWS)
    assert promotion.promote(tmp_path / "run").accepted
    return tmp_path / "run"


def test_a_retrained_model_goes_live_only_when_promoted(run, capsys):
    first, second = live_id(run), train(run, add=TRAFFIC)
    assert [status(capsys, run)[key] for key in ("live", "latest")] == [first, second]
    code, out, _ = call(capsys, "promote", run)
    assert code == 0 and "40 labelled texts of traffic" in out and f"{second[:12]} is live" in out
    found = status(capsys, run)
    assert found["live"] == live_id(run) == second
    assert [each["rows"] for each in found["releases"]] == [{"given": 160}, {"given": 160, "added": 40}]
    assert found["releases"][0]["accuracy"] > 0.9
    call(capsys, "forget", run, "week0.csv")
    code, _, err = call(capsys, "promote", run)
    assert code == 0 and "has not learned 40 changes" in err
    assert status(capsys, run)["releases"] == found["releases"]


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


def test_labels_are_not_lost_by_renaming_the_data(run, capsys):
    train(run, add=TRAFFIC)
    promotion.promote(run)
    search(run.with_name("train.csv").rename(run.with_name("v2.csv")), out=run, members=["tfidf"], reject_rate=0)
    code, out, _ = call(capsys, "promote", run)
    assert code == 1 and "lacks 40 labels of week0.csv" in out
    assert call(capsys, "forget", run, "week0.csv", "--undo")[0] == call(capsys, "retrain", run)[0] == 0
    assert promotion.check(run).accepted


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


@pytest.mark.parametrize("old", ["1/run", "f70260d/intents", "f70260d/entities"])
def test_a_run_of_an_earlier_release(old, tmp_path, capsys):
    run = shutil.copytree(FORMATS / old, tmp_path / "run")
    if not (run / "model").exists():
        shutil.copytree(FORMATS / "1/model", run / "model")
    assert call(capsys, "promote", run)[0] == 0
    assert status(capsys, run)["live"] == live_id(run) == verify(run / "model").id
    rows = rows_of(run, verify(run / "model"))
    assert len(rows) > 5 and all(row.held_out for row in rows)
    assert json.loads(call(capsys, "explain", run, rows[0].text, "--json")[1])["nearest"][0]["text"] == rows[0].text


def test_rollback_goes_back_past_what_was_rolled_back(run, capsys):
    ids = [live_id(run)]
    for rows in TRAFFIC[::2], TRAFFIC[1::2]:
        ids.append(train(run, add=rows))
        assert promotion.promote(run).accepted
    assert call(capsys, "rollback", run)[0] == 0 and live_id(run) == ids[1]
    assert promotion.promote(run).accepted and live_id(run) == ids[2]
    for expected in ids[1], ids[0]:
        assert expected[:12] in call(capsys, "rollback", run)[1] and live_id(run) == expected
    code, _, err = call(capsys, "rollback", run)
    assert code == 2 and "none to go back to" in err
    assert call(capsys, "status", run)[1].count("rolled back") == 3
    assert Classifier.load(run).manifest.id == ids[2]


def test_a_damaged_release_is_not_rolled_back_to_or_compared_with(run, capsys):
    damaged = next(releases.live_or_latest(run).rglob("*.safetensors"))
    damaged.write_bytes(b"")
    second = train(run, add=TRAFFIC)
    assert "The live model cannot be read" in call(capsys, "promote", run)[1]
    assert call(capsys, "promote", run, "--force")[0] == 0
    code, _, err = call(capsys, "rollback", run)
    assert code == 2 and "is damaged" in err and live_id(run) == second


def test_an_encoder_is_stored_once_and_explains(tmp_path, tiny_config, capsys):
    run, settings = tmp_path / "run", {"members": ["small-kernel"], "config": tiny_config()}
    for rows in ROWS, ROWS + TRAFFIC:
        train(run, rows, **settings)
        promotion.promote(run, force=True)
    first, second = run.glob("releases/*/encoders/0/model.safetensors")
    assert first.samefile(second) and not first.samefile(run / "model/encoders/0/model.safetensors")
    nearest = json.loads(call(capsys, "explain", run, "play a song", "--json")[1])["nearest"][0]
    assert (nearest["text"], nearest["similarity"]) == ("play a song", pytest.approx(1, abs=1e-3))


def test_a_kill_at_any_moment_leaves_one_whole_live_model(run):
    first, second = live_id(run), train(run, add=TRAFFIC)
    command, seen = [sys.executable, "-c", KILLED_PROMOTION, run], []
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, bufsize=1) as promoter:
        while second not in seen:
            print(len(seen) + 1, file=promoter.stdin)
            assert int(promoter.stdout.readline()) in (0, -signal.SIGKILL)
            seen.append(live_id(run))
    assert len(seen) > 8 and set(seen) == {first, second}


def test_it_works_beside_a_running_search(run, capsys):
    second = train(run, add=TRAFFIC)
    with Run.locked(run):
        assert call(capsys, "promote", run)[0] == 0 and live_id(run) == second
        assert call(capsys, "rollback", run)[0] == 0


def test_only_the_model_that_was_shown_is_promoted(run):
    shown = promotion.check(run).latest
    train(run, add=TRAFFIC)
    with pytest.raises(UserError, match="Another model has been trained"):
        promotion.promote(run, expected=shown)
    promotion.promote(run)
    with pytest.raises(UserError, match="Another model has gone live"):
        releases.roll_back(run, expected=shown)


@pytest.mark.parametrize("command", ["promote", "rollback", "status"])
def test_only_a_local_run_will_do(command, tiny_model, capsys):
    before = sorted(tiny_model.iterdir())
    assert "is not a run" in call(capsys, command, tiny_model)[2]
    assert "needs a local run" in call(capsys, command, tiny_model.as_uri())[2]
    assert sorted(tiny_model.iterdir()) == before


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


def test_explain_names_the_nearest_texts_and_the_words(run, capsys):
    found = json.loads(call(capsys, "explain", run, "  could you put on JAZZ", "--json")[1])
    assert found["prediction"]["intent"] == found["guess"] == found["nearest"][0]["intent"] == "music"
    assert "jazz" in found["nearest"][0]["text"] and found["why_rejected"] is None
    similarities = [each["similarity"] for each in found["nearest"]]
    assert similarities == sorted(similarities, reverse=True) and len(similarities) == 5
    words = {each["word"]: each for each in found["words"]}
    assert (words["JAZZ"]["start"], words["JAZZ"]["end"]) == (19, 23)
    assert words["JAZZ"]["weight"] > max(0, words["could"]["weight"])


def test_explain_weighs_chinese_by_its_words(run, capsys):
    found = json.loads(call(capsys, "explain", run, "明天天气 play", "--json")[1])
    assert [each["word"] for each in found["words"]] == ["明天", "天气", "play"]


def test_explain_says_why_a_text_was_rejected_and_who_labelled(run, capsys):
    labels.add(run, [labels.Label("spin a record", ("music",), "llm")], "llm")
    train(run, add=[(f"order a pizza {n}", "(out of scope)") for n in range(8)], reject_rate=0.02)
    reasons = {
        "zzz qqq": "too unlike the labelled texts",
        "Order a pizza 3": "You labelled this text",
        "order a pizza 33": "which is labelled out of scope",
        " ": "It is blank",
    }
    for text, reason in reasons.items():
        code, out, err = call(capsys, "explain", run, text)
        assert code == 0 and reason in out.splitlines()[0] and "This is the latest model" in err
    assert "spin a record  " in (out := call(capsys, "explain", run, "spin the record")[1]) and "by an LLM" in out
    assert "\x1b" not in call(capsys, "explain", run, "play \x1b[2J a song")[1]


def test_explain_takes_a_uri_a_release_or_a_bare_model(run, tiny_model, capsys):
    train(run, add=TRAFFIC)
    for model, nearest in (run.as_uri(), "will it rain mate"), (releases.live_or_latest(run), "will it rain"):
        assert (
            json.loads(call(capsys, "explain", model, "will it rain mate", "--json")[1])["nearest"][0]["text"]
            == nearest
        )
    code, out, err = call(capsys, "explain", tiny_model, "will it rain", "--json")
    assert (code, json.loads(out)["nearest"]) == (0, []) and "A model holds no texts" in err


def test_the_report_says_how_much_a_fallback_would_get(run):
    strange = [(f"{letter * 4} {letter * 6}", "(out of scope)") for letter in "bcdfghjklmnpqvwxz"]
    assert json.loads((run / "report.json").read_bytes())["handed_on"]["value"] < 0.05
    train(run, add=TRAFFIC + strange, reject_rate=None)
    handed_on = json.loads((run / "report.json").read_bytes())["handed_on"]
    assert handed_on["rows"] == 57 and 17 <= handed_on["count"] <= 22
    assert f"about {handed_on['value']:.0%} of real messages would be handed on" in (run / "report.html").read_text()
