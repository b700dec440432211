"""Finding the header, the texts and the labels, or saying which flag settles it."""

import pytest

from ensemble_search.errors import UserError
from tests.data_tests.files import ROWS, as_csv, pairs, read


def table(header, layout):
    """ROWS under a header. In `layout`, t is the text, l the label, n its number, i a row number and x another."""
    rows = [
        {"t": t, "l": lb, "n": int(lb == "card"), "i": i, "x": f"x{i % 2}", "_": ""} for i, (t, lb) in enumerate(ROWS)
    ]
    return as_csv([[row[key] for key in layout] for row in rows], header=header and header.split(","))


@pytest.mark.parametrize(
    ("header", "layout"),
    [
        ("Sentence,Tag", "tl"),
        ("类别,用户问题", "lt"),
        ("ＴＥＸＴ,意图名称", "tl"),
        ("intentName,user_query", "lt"),
        ("Customer message text,Assigned intent", "tl"),
        (",text,category", "itl"),
        ("message_id,message,intent,intent_confidence", "itli"),
        ("text,label,label_text", "tnl"),
        ("text,label,intent", "t_l"),
        ("question,question_type,answer_text,intent", "txxl"),
        ("id,text,topic", "itl"),
        ("was gesagt wurde,intent", "tl"),
        (None, "tl"),
        (None, "lt"),
        (None, "itl"),
        (None, "_lt"),
    ],
)
def test_columns_are_found(tmp_path, header, layout):
    assert pairs(read(tmp_path, "a.csv", table(header, layout))) == ROWS


@pytest.mark.parametrize(
    ("header", "layout", "message", "flags"),
    [
        ("text,intent,category", "tlx", "label could be in column 2 'intent' or 3 'category'", (None, "INTENT")),
        ("text,label,corrected_label", "txl", "'label' or 3 'corrected_label'.*--label-column", (None, "3")),
        ("text,label,intent", "til", "'label' or 3 'intent'", (None, "intent")),
        ("text,gold,predicted_label", "tlx", "none of its columns is clearly the label", (None, "gold")),
        ("text,predicted_intent,expected", "txl", "none of its columns is clearly the label", (None, "expected")),
        ("text,class_weight,topic", "tnl", "none of its columns is clearly the label", (None, "topic")),
        ("text,intent_id,category", "tlx", "'intent_id' or 3 'category'", (None, "intent_id")),
        ("text,label,label", "tlx", "2 'label' or 3 'label'", (None, "2")),
        ("query,text,label", "xtl", "text could be in column 1 'query' or 2 'text'.*--text-column", ("text", None)),
        ("text,team,topic", "txl", "none of its columns is clearly the label.*'team'", (None, "topic")),
        ("text,language", "tl", "none of its columns is clearly the label", (None, "language")),
        ("response,intent", "tl", "none of its columns is clearly the text", ("response", None)),
        ("Frage,Absicht", "tl", "could be a header.*--text-column Frage --label-column Absicht", ("Frage", "Absicht")),
        ("a,b,c", "txl", "no header with usual names.*1 'a', 2 'b', 3 'c'", ("a", "c")),
        (None, "txl", "no header with usual names.*--text-column", ("1", "3")),
    ],
)
def test_doubt_is_refused_and_flags_settle_it(tmp_path, header, layout, message, flags):
    content = table(header, layout)
    with pytest.raises(UserError, match=message):
        read(tmp_path, "a.csv", content)
    assert pairs(read(tmp_path, "a.csv", content, text_column=flags[0], label_column=flags[1])) == ROWS


@pytest.mark.parametrize(
    ("header", "layout", "warning"),
    [
        ("text,label,label_text", "tnl", "the labels are taken from 'label_text'"),
        ("description,input_channel,intent", "txl", "'input_channel', which is a guess from its name. --text-column"),
        ("text,assigned_intent,team", "tlx", "--label-column confirms it or chooses another, such as 'team'"),
        ("text,topic", "tl", "the labels are taken from 'topic'"),
    ],
)
def test_an_assumption_is_reported(tmp_path, header, layout, warning):
    assert warning in read(tmp_path, "a.csv", table(header, layout)).warnings[0]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("hello there\nsee you\n", "only one column"),
        ("1,hello there\n2,see you\n3,good day\n", "columns are not clear"),
        ("id,text\n1,hello there\n2,see you\n", "clearly the label"),
        ("greet,bye\nhello there,see you\nhi all,good night\n", "columns are not clear"),
        ("text,label\n", "no rows with both a text and a label"),
        ("text,label\nhello,\n", "no rows with both.*no label, on line 2"),
    ],
)
def test_a_table_without_labels_is_refused(tmp_path, content, message):
    with pytest.raises(UserError, match=message):
        read(tmp_path, "a.csv", content)


def test_a_wrong_flag_is_named(tmp_path):
    with pytest.raises(UserError, match=r"no column 'lable' \(--label-column\).*Did you mean 'label'"):
        read(tmp_path, "a.csv", as_csv(ROWS), label_column="lable")
    with pytest.raises(UserError, match="both name column 1"):
        read(tmp_path, "a.csv", as_csv(ROWS), text_column="text", label_column="1")


@pytest.mark.parametrize("first", [("what is that?", "question"), ("text mom", "tag")])
def test_a_first_row_whose_label_is_a_usual_name_is_data(tmp_path, first):
    rows = [first, ("and what is this", first[1]), *ROWS]
    assert pairs(read(tmp_path, "a.csv", as_csv(rows, header=None))) == rows


def test_a_headerless_file_of_two_rows(tmp_path):
    dataset = read(tmp_path, "a.csv", "hello there,greet\nsee you,bye\n")
    assert pairs(dataset) == [("hello there", "greet"), ("see you", "bye")]
    assert "line 1 is read as data" in dataset.warnings[0]


def test_what_could_be_data_above_the_header_is_reported(tmp_path):
    dataset = read(tmp_path, "a.csv", "Phrases\nhello,greet\n" + as_csv(ROWS))
    assert dataset.warnings == ("a.csv: skipped what is above the header, on line 2.",)
    assert dataset.lines == [4, 5, 6, 7]


@pytest.mark.parametrize(("name", "other"), [("split", "test"), ("set", "Dev"), ("split", "holdout")])
def test_a_column_of_splits_is_refused(tmp_path, name, other):
    rows = [(*row, split) for row, split in zip(ROWS, ["train", "train", "train", other], strict=True)]
    with pytest.raises(UserError, match="column 3 divides the rows into splits"):
        read(tmp_path, "a.csv", as_csv(rows, header=("text", "label", name)))


@pytest.mark.parametrize(("name", "other"), [("split", "train"), ("vehicle", "bus")])
def test_a_column_with_one_split_is_passed_over(tmp_path, name, other):
    rows = [(*row, split) for row, split in zip(ROWS, ["train", "train", "train", other], strict=True)]
    assert pairs(read(tmp_path, "a.csv", as_csv(rows, header=("text", "label", name)))) == ROWS
