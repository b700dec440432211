"""The measured gains, and the order that they give the rounds of `best`."""

import json
from importlib.resources import files
from typing import get_args

import pytest

from ensemble_search.planning import portfolio
from ensemble_search.planning.config import Config
from ensemble_search.planning.presets import PRESETS
from ensemble_search.planning.rounds import plan_rounds
from tests import toy
from tests.plans import plan_of
from trainables.catalog import ARCHITECTURES
from trainables.text import Language


@pytest.mark.parametrize("language", get_args(Language))
def test_every_optional_member_has_been_measured_at_every_size(language):
    rounds = plan_rounds(PRESETS["best"], None, Config(), language, tags=True)
    optional = {name for each in rounds if each.optional and not each.only_tunes for name in each.recipes}
    by_size = json.loads((files("ensemble_search.planning") / portfolio.FILE).read_bytes())[language]
    assert list(by_size) == list(portfolio.SIZES)
    for gains in by_size.values():
        assert {name for name in gains if not name.endswith("-tuned")} == optional
        assert all(0 < gain < 1 for gain in gains.values())


def test_rounds_follow_the_portfolio_between_the_first_round_and_tuning():
    rounds = plan_rounds(PRESETS["best"], None, Config(), "en")
    gains = {"gru": 0.01, "extra2-kernel": 0.05, "large-quick": 0.1, "large-kernel": 0.2, "extra1-kernel": 0.001}
    gains |= {name: 0.0 for each in rounds for name in each.recipes if name not in gains}

    def firsts():
        return [next(iter(each.recipes)) for each in portfolio.in_order(rounds, gains)]

    assert firsts() == ["tfidf", "extra2-kernel", "cnn", "large-kernel", "extra1-kernel", "tfidf", "cnn"]
    del gains["large-logistic"]  # as when the config changes it
    assert firsts()[:2] == ["tfidf", "large-kernel"]


def test_the_gains_depend_on_the_rows_an_intent_and_leave_out_what_the_config_changes(tmp_path):
    def gains(rows, preset="best", config="", **settings):
        pairs = [(f"text {row}", f"ask_{'ab'[row % 2]}") for row in range(2 * rows)]
        (tmp_path / "config.toml").write_text(config)
        return plan_of(
            toy.write_csv(tmp_path / "t.csv", pairs), preset=preset, config=tmp_path / "config.toml", **settings
        ).gains

    assert gains(10) == gains(19) != gains(100)
    assert set(gains(10)) - set(gains(10, config="[member.cnn]\ndropout = 0.2")) == {"cnn"}
    assert set(gains(10)) - set(gains(10, config="[family.scratch]\ndropout = 0.2")) == set(ARCHITECTURES)
    (tmp_path / "factors.csv").write_text("intent,topic,predicate,object\nask_a,x,ask,a\nask_b,x,ask,b\n")
    assert set(gains(10)) - set(gains(10, factors=tmp_path / "factors.csv")) == {"ciba"}
    assert not gains(10, preset="compact")
