"""The warnings of `check`."""

import subprocess
import sys

import pytest

from ensemble_search.data.checks import check, render, require_trainable
from ensemble_search.data.dataset import Dataset, Splits
from ensemble_search.errors import UserError

BASE = [(f"{label} {number}", label) for label in ("card", "refund") for number in range(5)]


def dataset(name, rows, warnings=()):
    texts, labels = [text for text, _ in rows], [label for _, label in rows]
    return Dataset(texts, labels, [name] * len(rows), range(2, len(rows) + 2), warnings)


def findings(train, test=None, validation=None):
    held_out = [rows and dataset(name, rows) for name, rows in (("dev.csv", validation), ("test.csv", test))]
    return check(Splits("bank", dataset("train.csv", train), *held_out))


def alike_warnings(counts):
    rows = [(f"{label} {number}", label) for label, count in counts.items() for number in range(count)]
    return [warning for warning in findings(rows).warnings if "look alike" in warning]


def test_clean_data_has_no_warnings():
    found = findings([*BASE, ("money back", "refund")], test=[("new", "card")])
    assert (found.rows, list(found.intents.items()), found.warnings) == (11, [("refund", 6), ("card", 5)], [])
    assert render(found) == "11 rows, 2 intents\n\n  6   54.5%  refund\n  5   45.5%  card\n\nNo warnings."


@pytest.mark.parametrize(
    ("extra", "warning"),
    [
        ([("CARD  1", "card")], "1 duplicate training row: train.csv line 12 repeats line 3."),
        ([("card 1", "refund")], "'card 1' is 'card' in train.csv line 3 and 'refund' in train.csv line 12."),
        ([("card 1", "refund")] * 2, "1 duplicate training row: train.csv line 13 repeats line 12."),
        ([("x", "Refund")], "'refund' (5 rows, train.csv line 7) and 'Refund' (1 row, train.csv line 12)."),
        ([("x", "rare")], "1 intent with fewer than 5 rows, too few to evaluate well: 'rare' (1 row, train.csv line"),
        ([(f"x{n}", "big") for n in range(50)], "imbalanced: 'big' has 50 rows (83%) and 'refund' has 5."),
        ([(f"x{n}", f"y{n}") for n in range(20)], "Most labels have a single row (22 intents in 30 rows)"),
        ([("cafÃ©", "card"), ("??????", "card"), ("café?", "card")], "damaged 2 training texts: 'cafÃ©' in train.csv"),
    ],
)
def test_warnings_give_counts_and_lines(extra, warning):
    assert [found for found in findings(BASE + extra).warnings if warning in found]


def test_held_out_rows_are_checked_against_the_earlier_splits():
    test = [("Card 0", "card"), ("held", "card"), ("a", "loan"), ("b", "loan")]
    unseen, with_training, with_validation = findings(BASE, test, validation=[("held", "card")]).warnings
    assert unseen.endswith("never saw are on 2 test rows, which count as errors: 'loan' (test.csv line 4).")
    assert "1 test row is also in the training data" in with_training
    assert with_training.endswith("test.csv line 2 is train.csv line 2.")
    assert with_validation.endswith("test.csv line 3 is dev.csv line 2.")


@pytest.mark.parametrize(
    "other", ["Lost_Card", "lost card", "lost-card", "LostCard", "ｌｏｓｔ_card", "lost_cards", "lost_crad", "lost_car"]
)
def test_labels_that_look_alike(other):
    [warning] = alike_warnings({other: 1, "lost_card": 20, "refund": 20})
    assert "'lost_card'" in warning and repr(other) in warning and "refund" not in warning


@pytest.mark.parametrize(
    ("counts", "alike"),
    [
        ({"007": 9, "7": 9, "7.0": 1}, True),
        ({"intent_1": 40, "intent_2": 1, "intent_12": 1}, False),
        ({"block_card": 20, "lock_card": 15}, False),
        ({"lights_on": 40, "lights_off": 2}, False),
        ({"1.1": 9, "11": 9, "-1": 9, "1": 9, "+": 1, "_": 1}, False),
    ],
)
def test_numbers_and_real_neighbours(counts, alike):
    warning = "".join(alike_warnings(counts))
    assert [repr(label) in warning for label in counts] == [alike] * len(counts)


def test_warnings_do_not_grow_with_the_data():
    rows = [(f"{n % 900} " + "long " * 150, f"{'lL'[n % 2]}abel {n % 1398 // 2} " + "x" * 200) for n in range(2000)]
    train = dataset("train.csv", rows, tuple(f"file {n}" for n in range(500)))
    warnings = check(Splits("bank", train, test=dataset("test.csv", [(t, f"new {i}") for t, i in rows]))).warnings
    assert "480 more warnings from reading." in warnings
    assert len(warnings) < 40
    assert max(map(len, warnings)) < 2000


def test_control_characters_never_reach_the_terminal():
    found = findings([*BASE, ("\x1b[2J\nx", "\x1b]0;t\x07\u202e"), ("\x1b[2J\nx", "[red]<script>=SUM(A1)")])
    text = render(found)
    assert all(line.isprintable() for line in [*text.split("\n"), *found.warnings])
    assert "\\x1b]0;t\\x07\\u202e" in text
    assert "[red]<script>=SUM(A1)" in text


def test_training_needs_rows_and_two_intents():
    require_trainable(Splits("bank", dataset("train.csv", [("a", "x"), ("b", "y")])))
    with pytest.raises(UserError, match=r"train\.csv has only one intent, 'card'"):
        require_trainable(Splits("bank", dataset("train.csv", BASE[:5])))
    with pytest.raises(UserError, match="bank has no rows"):
        require_trainable(Splits("bank", dataset("train.csv", [])))


def test_checking_imports_nothing_heavy():
    script = """
import sys
from ensemble_search.data import checks, dataset, sources
checks.check(sources.load_splits(None, None, None, dataset.ReadOptions()))
print(sorted({"ray", "torch", "sklearn", "jieba", "pyarrow", "pooch"} & set(sys.modules)))
"""
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout == "[]\n"


def test_joiners_are_printed_as_they_are():
    labels = ["می\u200cخواهم", "👨\u200d👩"]
    text = render(findings([*BASE, *((f"text {at}", label) for at, label in enumerate(labels))]))
    assert all(label in text for label in labels) and "\\u200" not in text


def test_out_of_scope_rows_are_not_said_to_count_as_errors():
    held_out = dataset("test.csv", [("tell me a joke", "oos"), ("a new wish", "wish")])
    splits = Splits("bank", dataset("train.csv", BASE), dataset("dev.csv", [("sing", "oos")]), held_out)
    assert "on 2 test rows, which count as errors: 'oos'" in check(splits).warnings[1]
    [warning] = check(splits, oos_label="oos").warnings
    assert "on 1 test row, which count as errors: 'wish'" in warning
