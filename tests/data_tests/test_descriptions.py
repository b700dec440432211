"""Reading intents' descriptions, which are model-written."""

import pytest

from ensemble_search.data import checks
from ensemble_search.data.dataset import ReadOptions
from ensemble_search.data.sources import load_splits, read_descriptions, read_labelled
from ensemble_search.errors import UserError
from tests.cli_tests.test_cli import call
from tests.data_tests.files import ROWS, as_csv, as_jsonl, as_lines, as_parquet, as_workbook, pairs, write

HEADER = ("intent", "description")
DESCRIBED = {"refund": "Money back, for an order", "card": "", "问候": "打招呼"}
RECORDS = as_lines({"intent": intent, "description": text} for intent, text in DESCRIBED.items())
FILES = {
    "intents.csv": as_csv(DESCRIBED.items(), HEADER),
    "intents.tsv": as_csv([pair[::-1] for pair in DESCRIBED.items()], ("Description", "Intent name"), delimiter="\t"),
    "unquoted.csv": "意图,描述\nrefund,Money back, for an order\ncard\n问候,打招呼\n",
    "intents.jsonl": RECORDS,
    "intents.parquet": as_parquet(DESCRIBED.items(), HEADER),
    "intents.xlsx": as_workbook({"Sheet": [("Our intents",), HEADER, *DESCRIBED.items()]}),
}


def loaded(folder, name, content, **options):
    return load_splits(str(write(folder, name, content)), None, None, ReadOptions(**options))


@pytest.mark.parametrize("name", FILES)
def test_any_table_of_descriptions_is_data_and_is_taken_by_the_flag(tmp_path, name):
    splits = loaded(tmp_path, name, FILES[name])
    assert (len(splits.train), splits.train.descriptions) == (0, DESCRIBED)
    assert checks.render(checks.check(splits)).startswith("0 rows, 3 intents")
    assert read_descriptions(tmp_path / name, ReadOptions(text_column="2", label_column="topic")) == DESCRIBED
    with pytest.raises(UserError, match="has only descriptions"):
        read_labelled(tmp_path / name, ReadOptions())


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("bot.jsonl", as_jsonl(ROWS).replace('"label"', '"intent"') + RECORDS),
        ("bot.jsonl", RECORDS + as_jsonl(ROWS)),
        ("bot.xlsx", as_workbook({"Rows": [("text", "intent"), *ROWS], "Intents": [HEADER, *DESCRIBED.items()]})),
    ],
    ids=["lines", "lines with label", "sheets"],
)
def test_descriptions_beside_rows_survive_convert(tmp_path, capsys, name, content):
    first = loaded(tmp_path, name, content).train
    assert call(capsys, "convert", tmp_path / name, "--out", tmp_path / "out.jsonl")[0] == 0
    for each in first, read_labelled(tmp_path / "out.jsonl", ReadOptions()):
        assert (pairs(each), each.descriptions) == (ROWS, DESCRIBED)


def test_a_described_intent_with_no_row_is_pointed_out_as_it_may_be_misspelt(tmp_path):
    splits = loaded(tmp_path, "bot.jsonl", as_jsonl(ROWS) + '{"intent": "refunds", "description": "Money back"}')
    assert any("no row: 'refunds'. Did you mean 'refund'" in each for each in checks.check(splits).warnings)


def test_tickets_whose_texts_are_called_description_stay_rows(tmp_path):
    content = as_csv(ROWS, ("description", "intent"))
    with pytest.raises(UserError, match="--text-column"):
        loaded(tmp_path, "tickets.csv", content)
    train = loaded(tmp_path, "tickets.csv", content, text_column="description").train
    assert (pairs(train), train.descriptions) == (ROWS, {})


def test_tickets_of_mostly_rare_intents_are_not_silently_taken_for_descriptions(tmp_path):
    rare = [(f"ticket {number}", f"intent {number}") for number in range(20)]
    common = [(f"refund number {number}", "refund") for number in range(10)]
    with pytest.raises(UserError, match="--text-column"):
        loaded(tmp_path, "tickets.csv", as_csv(rare + common, ("description", "intent")))
    train = loaded(tmp_path, "tickets.csv", as_csv(rare + common[:2], ("description", "intent"))).train
    assert "several for 'refund'" in train.warnings[0] and "--text-column 1" in train.warnings[0]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (as_csv(ROWS), "describes no intent"),
        ("intent,description\n", "describes no intent"),
        ("intent,meaning,owner\nrefund,Money back,Ann\n", "the columns `intent` and `description`"),
        ("intent,description\nrefund,Money back\n,Lost card\n", "line 3 has no intent"),
        ("description,intent\nMoney, back,refund\n", "line 2 has more cells"),
    ],
)
def test_a_wrong_file_is_refused(tmp_path, content, message):
    with pytest.raises(UserError, match=message):
        read_descriptions(write(tmp_path, "intents.csv", content), ReadOptions())
