"""Texts without labels, in every shape, and counting them."""

import json

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from ensemble_search.data.dataset import ReadOptions
from ensemble_search.data.logs import count_texts
from ensemble_search.data.sources import read_logs, read_texts
from ensemble_search.errors import UserError

TEXTS = ["hello, you", "", "play a song", "hello, you", ""]
FILES = {
    "a.txt": "hello, you\n\nplay a song\nhello, you\n\n",
    "plain.csv": "hello, you\n\nplay a song\nhello, you\n\n",
    "one.csv": 'text\nhello, you\n\nplay a song\n"hello, you"\n""\n',
    "a.csv": 'id,Message\n1,"hello, you"\n,\n3,play a song\n4,hello, you\n5,\n',
    "title.csv": "Week 12\n\ntime;user_query\n1;hello, you\n\n3;play a song\n4;hello, you\n;",
    "a.jsonl": "".join(json.dumps({"text": text, "intent": None, "ranking": []}) + "\n" for text in TEXTS),
    "nested.log": "".join(json.dumps({"id": 1, "user": {"text": text}}) + "\n" for text in TEXTS),
    "a.json": json.dumps([{"text": text} for text in TEXTS], indent=1),
}


def texts(folder, name, content, encoding="utf-8", **options):
    (folder / name).write_bytes(content.encode(encoding))
    return list(read_texts(folder / name, ReadOptions(**options)).texts())


@pytest.mark.parametrize("name", FILES)
def test_every_shape_gives_the_same_rows(tmp_path, name):
    assert texts(tmp_path, name, FILES[name]) == TEXTS
    logs = read_logs(tmp_path / name, ReadOptions())
    assert dict(zip(logs.texts, logs.counts, strict=True)) == {"hello, you": 2, "play a song": 1}
    assert (logs.total, logs.sampled) == (3, False)


def test_parquet_workbooks_and_other_encodings(tmp_path):
    pq.write_table(pa.table({"text": [text or None for text in TEXTS]}), tmp_path / "a.parquet")
    assert list(read_texts(tmp_path / "a.parquet", ReadOptions()).texts()) == TEXTS
    book = openpyxl.Workbook()
    for text in ["Utterance", *TEXTS]:
        book.active.append([text])
    book.save(tmp_path / "a.xlsx")
    assert list(read_texts(tmp_path / "a.xlsx", ReadOptions()).texts())[:4] == TEXTS[:4]
    assert texts(tmp_path, "a.csv", FILES["a.csv"], "utf-16") == TEXTS


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.txt", "text\nhello, you\nbye"),
        ("a.txt", "query, intent\nhi\nplay a song"),
        ("a.txt", "send 1,000\nmove 2,500"),
        ("a.txt", "3,50 Euro bitte\n1,5 Liter Milch"),
        ("a.csv", "1,000 euros please\n12,500 in cash"),
        ("a.txt", "yes, 2\nno, 3\nmaybe, 4"),
        ("a.txt", "7,please"),
        ("a.txt", "2024-03-01 is fine\nbook a table"),
        ("a.csv", 'hello\nquestion\n"unclosed\nhi, question\nbye'),
        ("a.csv", "what is your question\nhello"),
    ],
)
def test_lines_stay_lines(tmp_path, name, content):
    assert texts(tmp_path, name, content) == content.split("\n")
    assert read_logs(tmp_path / name, ReadOptions()).warnings == ()


@pytest.mark.parametrize("name", ["a.csv", "a.txt", "a.log"])
@pytest.mark.parametrize(
    "content",
    [
        "2024-03-01 10:00,17,my refund\n2024-03-01 10:02,18,an atm, near me\n",
        '17,web,my refund\n18,app,"an atm, near me"\n',
        "sep=,\n1 Mar 2024,my refund\n2 Mar 2024,an atm, near me\n",
        "my refund\tu17\nan atm, near me\tu18\n",
        "2024-03-01T10:00:00Z | INFO | my refund\n2024-03-01T10:02:00Z | INFO | an atm, near me\n",
        "ts;body\n01.03.2024 10:00;my refund\n01.03.2024 10:02;an atm, near me\n",
        "time\ttext\n10:00\tmy refund\n10:02\tan atm, near me\n",
        '{"text": "my refund"}\n{"text": "an atm, near me"}\n',
    ],
)
def test_a_table_gives_its_texts_whatever_its_name_and_with_no_header(tmp_path, name, content):
    assert list(filter(None, texts(tmp_path, name, content))) == ["my refund", "an atm, near me"]


@pytest.mark.parametrize(
    "content",
    [
        "17,my refund,it is on its way\n18,an atm,there is one nearby",
        "2024-03-01 10:00:01 INFO my refund\n2024-03-01 10:00:07 INFO an atm",
        "ann\tmy refund\nbob\tan atm",
        '// exported\n{"id":1,"text":"hi"}\n{"id":2,"text":"bye"}',
        "where is my order,request\nsend it again,request\nhi,greet",
    ],
)
def test_a_log_whose_texts_are_in_doubt_gets_a_warning(tmp_path, content):
    assert texts(tmp_path, "a.csv", content) == content.split("\n")
    assert "each line is read whole" in read_logs(tmp_path / "a.csv", ReadOptions()).warnings[0]


def test_a_note_or_a_line_break_does_not_hide_the_columns(tmp_path):
    content = '# Exported today\n1,hi\n2,"two\nlines"\n3,bye\n4,help\n'
    assert texts(tmp_path, "a.csv", content) == ["", "hi", "two\nlines", "bye", "help"]


def test_a_comma_does_not_cut_a_text_that_is_chosen_by_number(tmp_path):
    assert texts(tmp_path, "a.csv", "ann,hi\nbob,no, thanks\nkim,bye\n", text_column="2") == ["hi", "no, thanks", "bye"]


def test_our_predictions_are_read_as_utf8_whatever_the_encoding_of_data(tmp_path):
    (tmp_path / "a.csv").write_text("text,intent,confidence,familiarity\ncafé,a,1,1\n", encoding="utf-8-sig")
    assert read_logs(tmp_path / "a.csv", ReadOptions(encoding="cp1252"), beside_data=True).texts == ["café"]


def test_choosing_a_column(tmp_path):
    content = "who,body\nann,hi\nbob,bye\n"
    assert texts(tmp_path, "a.csv", content, text_column="body") == ["hi", "bye"]
    assert texts(tmp_path, "a.csv", content, text_column="2") == ["body", "hi", "bye"]
    assert "choose one by name or number" in read_logs(tmp_path / "a.csv", ReadOptions()).warnings[0]
    with pytest.raises(UserError, match="Did you mean 'body'"):
        texts(tmp_path, "a.csv", content, text_column="bdy")
    with pytest.raises(UserError, match="the text could be in column 1 'text' or 2 'query'"):
        texts(tmp_path, "a.csv", "text,query\na,b\n")
    (tmp_path / "a.txt").write_text("hi\nbye\n")
    assert read_logs(tmp_path / "a.txt", ReadOptions("body"), beside_data=True).total == 2


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"\n \n", "has no texts"),
        (b'{"text": "a"}\n{"text": "b"}\n{"text": "c', "line 3 is not a JSON record"),
        (b"\x1f\x8b\x08", "is compressed"),
    ],
)
def test_bad_logs(tmp_path, content, message):
    (tmp_path / "a.log").write_bytes(content)
    with pytest.raises(UserError, match=message):
        read_logs(tmp_path / "a.log", ReadOptions())


def test_a_sample_keeps_frequent_texts_and_stands_for_all():
    lines = ["hello" if row % 10 == 0 else f"text {row}" for row in range(20_000)]
    logs = count_texts(lines, 500, held_bytes=300_000)
    assert len(logs.texts) == 500 and logs.sampled
    assert logs.counts[logs.texts.index("hello")] == 2000
    assert sum(max(count, logs.least_weight) for count in logs.counts) == pytest.approx(20_000, rel=0.15)
    assert count_texts(reversed(lines), 500).texts == logs.texts


@pytest.mark.parametrize("encoding", ["utf-8", "gbk", "utf-16"])
@pytest.mark.parametrize("padding", ["", " "])
def test_a_long_table_is_recognised_wherever_its_start_is_cut(tmp_path, encoding, padding):
    text = "我的卡还没有寄到请问什么时候可以收到"
    content = f"编号,文本{padding}\n" + f"1,{text}\n" * 10_000
    assert texts(tmp_path, "a.csv", content, encoding) == [text] * 10_000


def test_json_lines_may_be_larger_than_a_labelled_file(tmp_path, monkeypatch):
    monkeypatch.setattr("ensemble_search.data.limits.MAX_FILE_BYTES", 10)
    assert texts(tmp_path, "a.jsonl", FILES["a.jsonl"]) == TEXTS
    assert texts(tmp_path, "a.log", FILES["a.txt"]) == TEXTS
