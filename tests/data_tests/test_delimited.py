"""CSV and TSV as people save and type them."""

import pytest

from ensemble_search.errors import UserError
from tests.data_tests.files import ROWS, as_csv, pairs, read

CLEAN = as_csv(ROWS, lineterminator="\n")


@pytest.mark.parametrize(
    "content",
    [
        CLEAN.replace("\n", "\r"),
        CLEAN.rstrip(),
        CLEAN.replace("\n", "\n\n,\n  \n"),
        CLEAN.replace("\n", ",,\n"),
        "text,label\n" + as_csv([(*row, "") for row in ROWS], header=None),
        "Bot phrases, March\n\n" + CLEAN.replace("text,label", "Utterance , INTENT"),
        "Intents, examples\n" + CLEAN,
        "Intents, examples\nMarch\n" + as_csv(ROWS, delimiter=";"),
        as_csv(ROWS[:2]) + as_csv(ROWS[2:], header=("Text", " LABEL", "")),
        "label,text,,\n" + "".join(f"{label},{text},,\n" for text, label in ROWS),
        "text,label,\n" + "".join(f"{text},{label}\n" for text, label in ROWS),
        "sep=;\n" + as_csv(ROWS, delimiter=";"),
        as_csv(ROWS, delimiter=";"),
        as_csv(ROWS, delimiter="\t"),
        as_csv(ROWS, delimiter="|"),
        as_csv(ROWS, delimiter="，", header=("文本", "意图")),
        as_csv(ROWS, quoting=1).replace('","', '", "'),
        as_csv(ROWS, quoting=1).replace('","', '" ,"').replace('"\r', '" \r'),
        as_csv(ROWS, quoting=1, doublequote=False, escapechar="\\"),
        as_csv([row[::-1] for row in ROWS], header=("Intent", "Utterance")),
        as_csv(ROWS[:2]) + "\ufeff" + as_csv(ROWS[2:]),
        "```csv\n" + CLEAN + "```\n",
        *(as_csv(ROWS, header=None, delimiter=delimiter) for delimiter in ",;\t"),
        "text\tlabel\n" + "".join(f"{text}\t{label}\n" for text, label in ROWS),
        "text,label\n" + "".join(f"{text},{label}\n" for text, label in ROWS),
        "label,text\n" + "".join(f"{label},{text}\n" for text, label in ROWS),
    ],
)
def test_the_same_rows_as_the_clean_file(tmp_path, content):
    assert pairs(read(tmp_path, "data.csv", content)) == ROWS


def test_line_breaks_in_a_quoted_text_make_one_row(tmp_path):
    dataset = read(tmp_path, "a.csv", 'text,label\r\n"hi,\r\n\r\nthere",greet\r\nsee\u2028you,bye\r\nciao,bye\r\n')
    assert dataset.texts == ["hi,\n\nthere", "see\u2028you", "ciao"]
    assert (dataset.lines, dataset.warnings) == ([2, 5, 6], ())


def test_a_mended_row_is_reported(tmp_path):
    dataset = read(tmp_path, "a.csv", 'text,label\nhi,greet\nwell, hi,  you,greet\n"bye" he said,bye\n')
    assert dataset.texts == ["hi", "well, hi,  you", '"bye" he said']
    assert "stray double quotes in 1 row, on line 4" in dataset.warnings[0]
    assert "taken as part of the text, on line 3" in dataset.warnings[1]


@pytest.mark.parametrize(
    "content",
    [
        "text,label\nhi,greet\nhi, there,wave\nbye,bye\n",
        "text,label\nhi,greet\nhi and bye,greet,bye\nbye,bye\n",
        "text,label\nhi,greet\nhello,greet,checked\nbye,bye\n",
        "id,text,label\n1,hi,greet\n2,hi, there,greet\n3,bye,bye\n",
        "text,label,notes\nhi,greet,\nhi, there,greet,\nbye,bye,\n",
        "hi,greet\nhello,greet\nhi, there,wave\nbye,bye\nciao,bye\nlater,bye\n",
    ],
)
def test_extra_cells_that_can_be_read_in_two_ways_are_refused(tmp_path, content):
    with pytest.raises(UserError, match=r"a.csv line 3 has \d cells where \d are expected.*double quotes"):
        read(tmp_path, "a.csv", content)


@pytest.mark.parametrize(
    "texts",
    [
        ['"hello', "hi", "bye"],
        ['"hello', "hi", 'a pipe of 5"'],
        ['"hello" he said', "hi", "bye"],
        ['"hello', 'say "hi" now', "bye"],
        ["hello", "hi", '"bye'],
    ],
)
@pytest.mark.parametrize("layout", ["{0}\t{1}\n", "{1}\t{0}\n"])
def test_stray_quotes_in_a_tsv_swallow_nothing(tmp_path, texts, layout):
    rows = list(zip(texts, ["greet", "greet", "bye"], strict=True))
    dataset = read(tmp_path, "a.tsv", "".join(layout.format(*row) for row in [("text", "label"), *rows]))
    assert pairs(dataset) == rows
    assert "quotes are read as ordinary characters" in dataset.warnings[0]


def test_two_stray_quotes_in_a_csv_are_noticed(tmp_path):
    dataset = read(tmp_path, "a.csv", 'text,label\nhi,greet\n"hello,greet\nhey,greet\na pipe of 5",buy\n')
    assert "runs over what look like other rows, on line 3" in dataset.warnings[0]


@pytest.mark.parametrize(
    "content",
    [
        'text,label\nhi,greet\n"where is, my',
        'text,label\nhi,greet\n"where\nis my\n',
        'text,label\nhi,greet\n"where,card\nbye,bye\n',
        'label\ttext\ngreet\thi\ncard\t"where is',
    ],
)
def test_a_file_cut_off_in_a_quoted_text_is_refused(tmp_path, content):
    with pytest.raises(UserError, match=r"a\.csv line 3: a quoted text is never closed"):
        read(tmp_path, "a.csv", content)


def test_a_quote_that_closes_on_another_row_is_refused(tmp_path):
    with pytest.raises(UserError, match="line 2: a quoted text does not end where its cell does"):
        read(tmp_path, "a.csv", 'text,label\n"hi,greet\n"bye, then",bye\n')


@pytest.mark.parametrize(
    "content",
    [
        "label,text,notes\ngreet,hi\ngreet,hello\ngreet,hi, how are you\n",
        "label,text,notes\ngreet,hi,\ngreet,hello,checked\ngreet,hi, how are you,\n",
        "text,label,notes\nhi,greet,\nhello,greet,checked\nhi, how are you,greet\n",
    ],
)
def test_a_text_that_spills_into_a_spare_column_is_reported(tmp_path, content):
    [warning] = read(tmp_path, "a.csv", content).warnings
    assert "may have cut the text short, on line 4." in warning


def test_joined_files_with_columns_in_another_order_are_refused(tmp_path):
    with pytest.raises(UserError, match="line 6 has the header again, in another order"):
        read(tmp_path, "a.csv", CLEAN + "Label,Text\ngreet,hi\n")


def test_a_tie_between_comma_and_semicolon_is_refused(tmp_path):
    rows = [("hello there; ok", "greet"), ("hi; you", "greet"), ("so long; ok", "bye")]
    with pytest.raises(UserError, match=r"commas or semicolons.*sep=,"):
        read(tmp_path, "a.csv", as_csv(rows, header=None))
    assert pairs(read(tmp_path, "a.csv", "sep=,\n" + as_csv(rows, header=None))) == rows


def test_an_excel_error_is_no_label(tmp_path):
    dataset = read(tmp_path, "a.csv", CLEAN + "hello,#N/A\n")
    assert (pairs(dataset), dataset.warnings) == (ROWS, ("a.csv: skipped 1 row with no label, on line 6.",))
