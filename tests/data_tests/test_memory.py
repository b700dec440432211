"""Rows in memory are read as the same rows in a file are. The utterances are model-written."""

import itertools
import re
from dataclasses import replace

import datasets
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from ensemble_search.data import limits
from ensemble_search.data.dataset import ReadOptions
from ensemble_search.data.memory import InMemory, given_several
from ensemble_search.data.sources import load_splits, read_labelled, read_logs
from ensemble_search.errors import UserError
from tests.data_tests.files import ROWS, as_lines, pairs, read

RECORDS = [{"text": text, "label": label} for text, label in ROWS]
KINDS = {
    "pandas": pd.DataFrame,
    "pandas on Arrow": lambda records: pa.Table.from_pylist(records).to_pandas(),
    "polars": pl.DataFrame,
    "lazy polars": pl.LazyFrame,
    "arrow": pa.Table.from_pylist,
    "batch": pa.RecordBatch.from_pylist,
    "batches": lambda records: pa.Table.from_pylist(records).to_reader(2),
    "dataset": datasets.Dataset.from_list,
    "stream": lambda records: datasets.Dataset.from_list(records).to_iterable_dataset(),
    "list": list,
    "iterator": iter,
}
every_kind = pytest.mark.parametrize("kind", KINDS.values(), ids=KINDS)


def held(value, **options):
    return read_labelled(InMemory(value, "data"), ReadOptions(**options))


def splits(value, test=None):
    return load_splits(InMemory(value, "data"), None, test and InMemory(test, "test"), ReadOptions())


@every_kind
@pytest.mark.parametrize("multi_label", [False, True])
def test_all_is_read_as_from_a_file(kind, multi_label, tmp_path):
    city = {"start": 8, "end": 12, "entity": "city", "role": "to"}
    records = [
        {"id": 1, "Utterance": " fly to Oslo\n", "intents": ["book"], "entities": [city], "out_of_scope": False},
        {
            "id": 2,
            "Utterance": "取消 and refund",
            "intents": ["refund", "cancel"],
            "entities": [],
            "out_of_scope": False,
        },
        {"id": 3, "Utterance": None, "intents": ["book"], "entities": None, "out_of_scope": None},
        {"id": 4, "Utterance": "tell me a joke", "intents": None, "entities": None, "out_of_scope": True},
    ]
    found = held(kind(records), multi_label=multi_label)
    wanted = read(tmp_path, "a.jsonl", as_lines(records), multi_label=multi_label)
    assert found == replace(wanted, files=["<data>"] * 3, warnings=("<data>: skipped 1 row with no text, on line 3.",))
    assert [len(spans) for spans in found.entities] == [1, 0, 0]


@every_kind
def test_columns_are_chosen_as_in_a_file(kind):
    records = [{"a": text, "b": label, "c": "note", "vector": [0.25, 0.5]} for text, label in ROWS]
    assert pairs(held(kind(records), text_column="a", label_column="b")) == ROWS
    with pytest.raises(UserError, match=r"<data>: none of its columns.*1 'a', 2 'b', 3 'c'"):
        held(kind(records))


@pytest.mark.parametrize(
    "value",
    [
        ROWS,
        np.array(ROWS),
        pd.DataFrame(ROWS),
        pd.DataFrame(RECORDS).set_index("label"),
        pd.DataFrame(RECORDS, index=[9, 9, 3, 1]).astype({"label": "category", "text": "string"}),
        pl.DataFrame(RECORDS).cast({"label": pl.Categorical}),
        pl.DataFrame(RECORDS).cast({"label": pl.Categorical}).to_arrow(),
        {"text": pd.DataFrame(RECORDS)["text"], "label": np.array([label for _, label in ROWS])},
        {"card": [ROWS[0][0], ROWS[1][0]], "refund": (ROWS[2][0], ROWS[3][0])},
    ],
    ids=lambda value: type(value).__name__,
)
def test_other_shapes(value):
    assert pairs(held(value)) == ROWS


def test_a_frames_missing_values_and_mixed_types():
    labels = [1, 1.0, "1", np.int64(2), None, np.nan, pd.NA, pd.NaT]
    found = held(pd.DataFrame({"text": list("abcdefgh"), "label": labels, "sent": pd.Timestamp("2020-01-01")}))
    assert found.labels == ["1", "1", "1", "2"]
    assert found.warnings == ("<data>: skipped 4 rows with no label, on lines 5, 6, 7, 8.",)


def test_a_column_for_each_intent():
    frame = pd.DataFrame({"text": ["a", "b", "c"], "cancel": [1, 0, 1], "refund": [True, True, False]})
    assert held(frame, multi_label=True).row_intents == [("cancel", "refund"), ("refund",), ("cancel",)]


def test_a_list_may_hold_entity_lists():
    assert held([*RECORDS, {"entity": "pin", "values": {"1234": []}}]).entity_types == ("pin",)


def test_a_dataset_gives_its_class_names_and_its_rows_in_their_present_order():
    encoded = datasets.Dataset.from_list(RECORDS).class_encode_column("label")
    assert encoded[0]["label"] == 0
    assert pairs(held(encoded.select([3, 0]).with_format("numpy"))) == [ROWS[3], ROWS[0]]
    shuffled = encoded.shuffle(seed=0)
    assert pairs(held(shuffled)) == [(text, dict(ROWS)[text]) for text in shuffled["text"]] != ROWS
    features = datasets.Features(text=datasets.Value("string"), labels=[datasets.ClassLabel(names=["a", "b"])])
    listed = datasets.Dataset.from_dict({"text": ["x", "y"], "labels": [[1, 0], [1]]}, features)
    assert held(listed, multi_label=True).row_intents == [("b", "a"), ("b",)]


def test_splits_are_taken_by_name_and_an_argument_replaces_one():
    part = datasets.Dataset.from_list
    whole = datasets.DatasetDict(train=part(RECORDS), dev=part(RECORDS[:2]), test=part(RECORDS[3:]), raw=part(RECORDS))
    found = splits(whole)
    assert (pairs(found.train), pairs(found.validation), pairs(found.test)) == (ROWS, ROWS[:2], ROWS[3:])
    assert found.test.place(0) == "<data['test']> line 1"
    assert found.train.warnings == ("<data>: splits not read: 'raw'.",)
    assert pairs(splits({"train": pd.DataFrame(RECORDS), "test": []}, test=RECORDS[:1]).test) == ROWS[:1]


def test_a_test_split_without_labels_is_left_out():
    unlabelled = [{"text": "hello", "label": None}]
    found = splits({"train": RECORDS, "test": unlabelled})
    assert found.test is None
    assert found.train.warnings == ("<data['test']> has no rows with both a text and a label, and is not used.",)


def test_intents_that_are_named_like_splits_are_no_splits():
    assert len(splits({"train": ["the next train"], "test": ["book a test"], "bus": ["a bus"]}).train.intents) == 3


def test_the_runs_name_follows_the_intents():
    assert splits(RECORDS).name == splits(RECORDS[::-1][1:]).name != splits(RECORDS[:2]).name
    assert re.fullmatch("data-[0-9a-f]{6}", splits(RECORDS).name)


@pytest.mark.parametrize(
    ("value", "message"),
    [
        (42, "<data> is of the type int, which holds no rows. Give a path, a pandas or Polars frame"),
        ([], "<data> has no rows with both a text and a label"),
        (pd.DataFrame(columns=["text", "label"]), "<data> has no rows with both a text and a label"),
        (["hello", "bye"], "<data> line 1: 'hello' is not a record with a text and a label"),
        ([RECORDS[0], "bye"], "<data> line 2: 'bye' is not a record"),
        ([{("text", 1): "a"}], "<data> line 1 cannot be read: keys must be str"),
        (pd.DataFrame([["a", "b", "c"]], columns=["text", "text", "label"]), "<data> has two columns named 'text'"),
        ({"test": RECORDS}, r"<data> has no split named train, only 'test'. Give .* such as data\['test'\]"),
        (itertools.repeat(RECORDS[0]), "<data> is past the limit of 100 rows"),
    ],
    ids=range(9),
)
def test_mistakes(value, message, monkeypatch):
    monkeypatch.setattr(limits, "MAX_ROWS", 100)
    with pytest.raises(UserError, match=message):
        splits(value)


def test_splits_are_refused_where_one_table_is_meant():
    with pytest.raises(UserError, match=r"<test> holds the splits 'train'. Give one, such as test\['train'\]"):
        splits(RECORDS, test={"train": RECORDS})


def test_add_takes_one_table_or_a_list_of_tables_and_paths():
    assert [str(given_several(one, "add")) for one in (RECORDS, ROWS, pd.DataFrame(RECORDS))] == ["<add>"] * 3
    several = given_several(["a.csv", RECORDS, pl.DataFrame(RECORDS)], "add")
    assert list(map(str, several)) == ["a.csv", "<add[1]>", "<add[2]>"]


TEXTS = ["hello", "two\nlines", None, "hello"]


@pytest.mark.parametrize(
    "value",
    [
        TEXTS,
        pd.Series(TEXTS),
        pl.Series(TEXTS),
        pa.chunked_array([TEXTS]),
        pd.DataFrame({"id": range(4), "message": TEXTS}),
        datasets.Dataset.from_dict({"text": TEXTS}),
        datasets.Dataset.from_dict({"text": TEXTS})["text"],
    ],
    ids=lambda value: type(value).__name__,
)
def test_texts_without_labels(value):
    logs = read_logs(InMemory(value, "unlabelled"), ReadOptions(text_column="absent"), beside_data=True)
    assert dict(zip(logs.texts, logs.counts, strict=True)) == {"hello": 2, "two\nlines": 1}
