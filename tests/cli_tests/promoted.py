"""Runs of small searches, for the tests of the weekly loop's commands."""

import json

import pytest

from ensemble_search import search
from ensemble_search.model.folder import verify
from ensemble_search.run import releases
from ensemble_search.traffic import promotion
from tests import toy
from tests.cli_tests.test_cli import call

INTENTS = ("greet", "weather", "music", "alarm")
ROWS = toy.rows(INTENTS)
TRAFFIC = toy.rows(INTENTS, [" tonight", " mate"])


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
