"""The factor tables in examples/ load as a user's would."""

import csv
from pathlib import Path

import pytest

from ensemble_search.data.factor_files import factor_warnings, read_factors

TABLES = Path(__file__).parents[2] / "examples" / "factors"


@pytest.mark.parametrize(("name", "count"), [("hwu64", 64), ("banking77", 77)])
def test_a_table_tells_all_intents_apart_by_values_that_they_share(name, count):
    path = TABLES / f"{name}.csv"
    intents = [row["intent"] for row in csv.DictReader(path.read_text("utf-8").splitlines())]
    table = read_factors(path, intents, warn=pytest.fail)
    assert len(table.intents) == count and not table.draft and not factor_warnings(table)
    assert len({factors.predicate for factors in table.intents.values()}) < count / 2
