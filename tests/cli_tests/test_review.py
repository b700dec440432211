"""`review`, with a model that has no encoder."""

import csv
from pathlib import Path

import pytest

from ensemble_search.data.dataset import ReadOptions
from ensemble_search.data.sources import read_labelled
from tests import toy
from tests.cli_tests.test_cli import as_multi_label, call

KNOWN = [text for text, _ in toy.rows(endings=[" tonight", " at once", " if you can", " mate"])]
NEW = [f"refund my order {ending}" for ending in ("12", "quickly", "in full", "by bank", "of socks")]
ODD = ["=1+1", "007", "'tis", 'a "quote"; b', "50%"]


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return toy.build_model(tmp_path_factory.mktemp("review") / "model", familiarity=True)


@pytest.fixture
def review(model, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    Path("logs.txt").write_text("\n".join([*KNOWN, *NEW * 3, *ODD, "", "Play a song"]))
    return lambda arguments, model=model: call(capsys, "review", model, *arguments.split())


def rows_of(path):
    with Path(path).open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def save(path, rows):
    with Path(path).open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, delimiter=";").writerows([rows[0], *(row.values() for row in rows)])


def test_it_picks_distinct_texts_and_finds_the_new_intent(review):
    status, out, err = review("logs.txt --out a.csv --count 10")
    rows = rows_of("a.csv")
    assert (status, err, len({row["text"] for row in rows})) == (0, "", 10)
    assert list(rows[0]) == ["text", "label", "suggested", "confidence", "familiarity", "group", "count"]
    assert rows[0]["text"] in NEW and (rows[0]["label"], rows[0]["group"], rows[0]["count"]) == ("", "1", "3")
    assert "81 texts, with 71 distinct" in out and "Unlike the training data" in out
    assert "1     15  my, order, refund" in out


def test_predicts_output_gives_the_same_file(review, model, capsys):
    Path("answers.log").write_text(call(capsys, "predict", model, "logs.txt")[1])
    review("logs.txt --out a.csv --count 10")
    review("answers.log --out b.csv --count 10")
    assert rows_of("a.csv") == rows_of("b.csv")


def test_the_file_comes_back_and_its_labels_are_safe(review):
    review("logs.txt --out a.csv --count 1")
    assert "Left out, as they have a label: 1." in review("logs.txt --out a.csv")[1]
    rows = rows_of("a.csv")
    assert {"'=1+1", "'007"} < {row["text"] for row in rows}
    save("a.csv", [row | {"label": "refund" if at else "once"} for at, row in enumerate(rows)])
    dataset, saved = read_labelled(Path("a.csv"), ReadOptions()), Path("a.csv").read_bytes()
    assert (sorted(dataset.texts), dataset.warnings) == (sorted(KNOWN + NEW + ODD), ())
    status, _, err = review("logs.txt --out a.csv")
    assert status == 2 and "holds labels" in err and Path("a.csv").read_bytes() == saved


@pytest.mark.parametrize(
    "edit", [lambda rows: rows.replace(b'"greet"', b'"hello"'), lambda rows: b"".join(rows.splitlines(True)[:-1])]
)
def test_a_changed_suggestion_or_a_deleted_row_is_safe_too(review, edit):
    assert review("logs.txt --out a.csv --count 1")[0] == review("logs.txt --out a.csv")[0] == 0
    Path("a.csv").write_bytes(edited := edit(Path("a.csv").read_bytes()))
    assert (review("logs.txt --out a.csv")[0], Path("a.csv").read_bytes()) == (2, edited)


@pytest.mark.parametrize("logs", ["hello there", "zzz", "?\n!\n...\n??"])
def test_tiny_logs_and_a_model_without_familiarity(review, tiny_model, logs):
    Path("logs.txt").write_text(logs)
    status, out, _ = review("logs.txt --out a.csv --count 2", tiny_model)
    assert status == 0 and "tells no familiarity" in out
    assert [row["familiarity"] for row in rows_of("a.csv")] == [""] * {"hello there": 0, "zzz": 1}.get(logs, 2)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("train.csv --out train.csv", "reads and never overwrites"),
        ("logs.txt --out train.csv", "holds labels"),
        ("logs.txt --out a.xlsx", "ends in .csv"),
        ("logs.txt --out a.csv --count 0", "--count is 0"),
        ("missing.txt --out a.csv", "no such file"),
    ],
)
def test_mistakes(review, arguments, message):
    toy.write_csv("train.csv", toy.rows())
    status, out, err = review(arguments)
    assert (status, out) == (2, "") and message in err


def test_several_intents_are_suggested_and_predicted(review, model, capsys):
    several = as_multi_label(model, Path("several"))
    Path("logs.txt").write_text("play a song and will it rain")
    assert review("logs.txt --out a.csv", several)[0] == 0
    assert call(capsys, "predict", several, "logs.txt", "--out", "b.csv")[0] == 0
    for found in (rows_of("a.csv")[0]["suggested"], rows_of("b.csv")[0]["intents"]):
        assert sorted(found.split("#")) == ["music", "weather"]
