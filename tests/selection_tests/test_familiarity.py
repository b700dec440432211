"""Familiarity is a rank among held-out in-scope rows, wherever a text leaves the cascade."""

import numpy as np
import pytest

from ensemble_search.run.records import SelectionSettings
from ensemble_search.selection.intents.choice import choose, options
from ensemble_search.selection.intents.pool import Pool
from ensemble_search.selection.intents.votes import score_votes
from tests.selection_tests.pools import make_pool

SKILLS, COSTS = {"cheap": 4.3, "middle": 4.4, "dear": 4.5}, {"cheap": 1, "middle": 10, "dear": 100}
MEAN = SelectionSettings(rule="mean", max_disagreement=0.002)


def chosen(terms=MEAN):
    return choose(score_votes(make_pool(SKILLS, costs=COSTS)), terms).policy


@pytest.mark.parametrize("terms", [MEAN, MEAN.model_copy(update={"reject_rate": 0.05}), SelectionSettings(rule="vote")])
def test_fresh_rows_are_spread_evenly_and_those_out_of_scope_lie_low(terms):
    policy, fresh = chosen(terms), make_pool(SKILLS, rows=5000, outside=500, seed=1)
    assert (policy.tells_familiarity, policy.rejects) == (True, terms.rejects)
    shares = [0.05, 0.25, 0.5, 0.75, 0.95]
    for each in policy, policy.without_cascade():
        assert np.quantile(make_pool(SKILLS).decide(each).familiarity, shares) == pytest.approx(shares, abs=0.005)
        assert np.quantile(fresh.decide(each).familiarity, shares) == pytest.approx(shares, abs=0.05)
        assert np.median(fresh.decide(each, outside=True).familiarity) < 0.1


def test_a_text_that_leaves_early_is_seen_by_no_costly_member():
    policy, fresh, asked = chosen(), make_pool(SKILLS, seed=1), {}

    def logits_of(member, rows):
        asked[member] = rows
        return fresh.logits[member][rows]

    decision = policy.decide(logits_of, *fresh.logits["cheap"].shape)
    early = decision.stages == 0
    assert early.mean() > 0.3
    assert not early[asked["middle"]].any()
    assert not early[asked["dear"]].any()
    full = fresh.decide(policy.without_cascade()).familiarity
    assert np.corrcoef(decision.familiarity[early], full[early])[0, 1] > 0.5
    assert decision.familiarity[early].mean() == pytest.approx(full[early].mean(), abs=0.03)


def test_every_option_tells_familiarity_even_where_all_rows_are_alike():
    pool = make_pool(SKILLS, rows=4)
    alike = {name: np.ones_like(logits) for name, logits in pool.logits.items()}
    pool = Pool.of(pool.entries, alike, pool.gold, pool.rows)
    for option in options(score_votes(pool), MEAN):
        assert pool.decide(option.policy).familiarity == pytest.approx(0.5, abs=0.4)


@pytest.mark.parametrize("tops", [[1.5, 1.6, 1.6, 1.7], [0.1, 1.2, 1.4, 1.6]], ids=["all high", "one low"])
def test_a_few_rows_reject_strangers_and_no_more_however_they_score(tops):
    gold = np.arange(4) % 2
    logits = np.array(tops, dtype=np.float32)[:, None] - 3 * np.eye(2, dtype=np.float32)[1 - gold]
    pool = Pool.of(make_pool({"kernel": 1}).entries, {"kernel": logits}, gold, np.arange(4))
    policy = choose(score_votes(pool), SelectionSettings(rule="mean", rejects=True)).policy
    asked = np.array([[0.4, -2.6], [0.7, -2.3]], dtype=np.float32)
    assert policy.decide(lambda _, rows: asked[rows], 2, 2).rejected.tolist() == [True, False]
