"""`predict` on tables."""

import csv
import json
import shutil
from datetime import date
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.cli_tests.test_cli import call

TABLE = 'id,Message,change\n007,"play a song,\nplease",-5\n,,\n9,=1+1,\n'
TEXTS = ["play a song,\nplease", "", "=1+1"]


@pytest.fixture
def predict(tiny_model, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    Path("in.csv").write_text(TABLE)
    return lambda arguments: call(capsys, "predict", tiny_model, *arguments.split())


def test_one_answer_a_row(predict):
    status, out, err = predict("in.csv")
    answers = list(map(json.loads, out.splitlines()))
    assert (status, err, [each["text"] for each in answers]) == (0, "", TEXTS)
    assert [each["intent"] for each in answers[:2]] == ["music", None]


def test_the_table_is_written_back(predict):
    assert predict("in.csv --out new/out.csv") == (0, "Wrote 3 rows to new/out.csv\n", "")
    with Path("new/out.csv").open(encoding="utf-8-sig", newline="") as file:
        header, *rows = csv.reader(file)
    assert header == ["id", "Message", "change", "intent", "confidence", "familiarity"]
    assert [row[:4] for row in rows[:2]] == [["007", TEXTS[0], "-5", "music"], ["", "", "", ""]]
    assert rows[2][1] == "'=1+1"
    predict("new/out.csv --out again.jsonl")
    records = list(map(json.loads, Path("again.jsonl").read_text().splitlines()))
    assert list(records[0])[-3:] == ["predicted_intent", "predicted_confidence", "predicted_familiarity"]
    assert [record["Message"] for record in records] == TEXTS


@pytest.mark.parametrize("suffix", [".csv", ".tsv", ".jsonl", ".parquet"])
def test_each_format_is_read_again(predict, suffix):
    assert predict(f"in.csv --out out{suffix}")[0] == 0
    printed = predict(f"out{suffix}")[1]
    assert [json.loads(line)["text"] for line in printed.splitlines()] == TEXTS


def test_types_are_kept(predict):
    table = pa.table({"day": [date(2024, 1, 2), None], "text": ["will it rain", None], "vector": [[0.5], [1.5]]})
    pq.write_table(table, "in.parquet")
    predict("in.parquet --out out.parquet")
    assert pq.read_table("out.parquet").select(table.column_names) == table
    assert pq.read_table("out.parquet")["intent"].to_pylist() == ["weather", None]
    record = {"text": "hi friend", "user": {"id": 7, "new": True}}
    Path("in.jsonl").write_text(json.dumps(record))
    predict("in.jsonl --out out.jsonl")
    assert json.loads(Path("out.jsonl").read_text()).items() >= {"intent": "greet"}.items()
    assert json.loads(Path("out.jsonl").read_text())["user"] == record["user"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("in.csv --out in.csv", "reads and never overwrites"),
        ("in.csv --out out.xlsx", "ends in one of .csv"),
        ("in.csv --text-column Mesage", "Did you mean 'Message'?"),
        ("--text-column text", "Standard input"),
        ("missing.csv --out out.csv", "no such file"),
    ],
)
def test_mistakes(predict, arguments, message):
    status, out, err = predict(arguments)
    assert (status, out) == (2, "") and message in err
    assert Path("in.csv").read_text() == TABLE and not Path("out.csv").exists()


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("review.csv", "text,label,suggested,confidence,familiarity,group,count\nhi,greet,music,0.5,0.1,,1\n"),
        ("logs.tsv", "text\tintent\tconfidence\nhi\tgreet\t0.5\n"),
        ("train.jsonl", '{"text": "hi", "intent": "greet"}\n'),
        ("number.jsonl", "7\n"),
        ("cut.parquet", "PAR1"),
    ],
)
def test_other_files_are_not_overwritten(predict, name, content):
    Path(name).write_text(content)
    status, _, err = predict(f"in.csv --out {name}")
    assert status == 2 and "never overwritten" in err
    assert Path(name).read_text() == content


@pytest.mark.parametrize("suffix", [".csv", ".tsv", ".jsonl", ".parquet"])
def test_earlier_predictions_are_replaced(predict, suffix):
    Path("clash.csv").write_text("text,intent\nhi friend,greet\n")
    assert [predict(f"{name} --out out{suffix}")[0] for name in ("in.csv", "clash.csv", "in.csv")] == [0, 0, 0]


@pytest.mark.parametrize("name", ["lines.csv", "lines.log"])
def test_a_line_that_reads_as_a_header_hides_none_above_it(predict, name):
    lines = ["hi friend", "play a song", "query, intent", "will it rain", "wake me"]
    Path(name).write_text("\n".join(lines))
    assert [json.loads(line)["text"] for line in predict(name)[1].splitlines()] == lines


def test_a_model_with_entities_and_several_intents(predict, capsys, tmp_path):
    # A copy, since `review` notes its picks in the run.
    model = shutil.copytree(Path(__file__).parents[1] / "formats/2/tagged", tmp_path / "run")
    text = "thanks, is Lima cold now"
    Path("in.txt").write_text(f"{text}\n\n")
    for out in "out.csv", "out.parquet":
        assert call(capsys, "predict", model, "in.txt", "--out", out)[0] == 0
    assert call(capsys, "review", model, "out.parquet", "--out", "review.csv")[0] == 0
    (row, blank), (picked,) = (
        csv.DictReader(Path(name).read_text(encoding="utf-8-sig").splitlines()) for name in ("out.csv", "review.csv")
    )
    assert (row["intents"], blank["intents"], blank["entities"]) == ("weather#thanks", "", "[]")
    assert [each["value"] for each in json.loads(row["entities"])] == ["Lima"]
    assert (picked["text"], picked["suggested"]) == (text, "weather#thanks")


@pytest.mark.parametrize("value", [{}, {"user": {}}, [{}], [1, "a"]])
def test_a_value_that_parquet_has_no_type_for_is_written_as_json(predict, value):
    Path("in.jsonl").write_text(json.dumps({"text": "hi friend", "metadata": value, "cut \ud83d": {"id": 7}}))
    assert predict("in.jsonl --out out.parquet")[0] == 0
    (row,) = pq.read_table("out.parquet").to_pylist()
    assert (json.loads(row["metadata"]), row["cut \\ud83d"], row["intent"]) == (value, {"id": 7}, "greet")


def test_a_table_on_standard_input_gets_a_warning(predict, monkeypatch):
    with Path("in.csv").open() as table:
        monkeypatch.setattr("sys.stdin", table)
        assert "give it as a file" in predict("")[2]
