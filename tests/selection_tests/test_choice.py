"""Policies are chosen on one pool, and judged on a fresh one with the same members."""

import tracemalloc

import numpy as np
import pytest

from ensemble_search.model.policy import Policy
from ensemble_search.run.records import SelectionSettings
from ensemble_search.selection.intents.cascade import cross_fitted_differences, differences
from ensemble_search.selection.intents.choice import choose, options
from ensemble_search.selection.intents.pool import Pool
from ensemble_search.selection.intents.votes import score_votes
from tests.selection_tests.pools import make_pool
from trainables.objective import ONE_INTENT, UNSEEN

MEAN = SelectionSettings(rule="mean")
SKILLS, COSTS = {"cheap": 4.3, "middle": 4.4, "dear": 4.5}, {"cheap": 1, "middle": 10, "dear": 100}


def chosen(pool, terms=MEAN):
    return choose(score_votes(pool), terms)


def accuracy(pool, policy):
    return (pool.decide(policy).best == pool.gold).mean()


def test_a_temperature_is_recovered():
    rng = np.random.default_rng(0)
    logits = 2 * rng.normal(size=(20_000, 5)).astype(np.float32)
    gold = (logits + rng.gumbel(size=logits.shape)).argmax(axis=1)
    assert ONE_INTENT.fit_temperature(3 * logits, gold) == pytest.approx(3, rel=0.03)


def test_a_few_rows_that_are_all_right_do_not_give_certainty():
    logits = np.eye(2, dtype=np.float32)[[0, 1] * 4]
    assert ONE_INTENT.probabilities(
        logits, ONE_INTENT.fit_temperature(logits, np.array([0, 1] * 4))
    ).max() == pytest.approx(0.9, abs=0.01)


def test_an_ensemble_takes_the_useful_members_and_gains_on_fresh_rows():
    skills = {"a": 2, "b": 2, "c": 1.8, **{f"junk{n}": 0 for n in range(8)}}
    choice, fresh = chosen(make_pool(skills)), make_pool(skills, rows=10_000, seed=1)
    assert set(choice.policy.members) == {"a", "b", "c"}
    assert accuracy(fresh, choice.policy) > fresh.correct[choice.best_single].mean() + 0.05
    assert choice.estimate.mean() == pytest.approx(accuracy(fresh, choice.policy), abs=0.025)


def weights(pool, cheap=()):
    entries = [entry.model_copy(update={"cheap": entry.name in cheap}) for entry in pool.entries]
    rule = chosen(Pool.of(entries, pool.logits, pool.gold, pool.rows)).policy.stages[-1].rule
    return {part.member: part.weight for part in rule.parts}


def test_a_member_that_adds_nothing_does_not_ship():
    pool = make_pool({"a": 4, "junk": 0}, rows=6000)
    assert weights(pool, cheap={"a", "junk"}) == {"a": 1}
    twins = Pool.of(pool.entries, dict.fromkeys(pool.entry, pool.logits["a"]), pool.gold, pool.rows)
    assert weights(twins, cheap={"a"}) == {"a": 1}


@pytest.mark.parametrize("seed", range(10))
def test_a_few_dozen_rows_leave_the_weights_near_a_plain_mean(seed):
    found = weights(make_pool({"a": 4, "b": 3.5, "c": 3.5}, rows=30, seed=seed), cheap={"a", "b", "c"})
    assert found == pytest.approx(dict.fromkeys("abc", 1 / 3), abs=0.05)


def test_more_rows_move_the_weights_further():
    few, many = (weights(make_pool({"a": 3, "b": 2, "c": 2}, rows=rows))["a"] for rows in (100, 5000))
    assert 1 / 3 < few < 0.4 < 0.5 < many


def test_a_costly_member_has_to_earn_its_weight():
    skills = {"cheap": 2, "good": 3, "weak": 0.5}
    assert weights(make_pool(skills, rows=10), cheap={"cheap"})["cheap"] > 0.75
    assert set(weights(make_pool(skills, rows=2000), cheap={"cheap"})) == {"cheap", "good"}


def test_a_cascade_keeps_its_bound_saves_cost_and_is_calibrated_at_each_exit():
    pool = make_pool(SKILLS, rows=6000, costs=COSTS)
    policy = chosen(pool, SelectionSettings(rule="mean", max_disagreement=0.004)).policy
    assert [len(stage.members) for stage in policy.stages] == [1, 2, 3]
    assert (pool.decide(policy).best != pool.decide(policy.without_cascade()).best).mean() <= 0.004
    assert pool.mean_cost(policy) < 0.5 * pool.cost(policy.members)

    fresh = make_pool(SKILLS, rows=20_000, costs=COSTS, seed=1)
    decision = fresh.decide(policy)
    assert (decision.best != fresh.decide(policy.without_cascade()).best).mean() <= 0.008
    for stage in range(3):
        rows = decision.stages == stage
        assert decision.confidence[rows].mean() == pytest.approx((decision.best == fresh.gold)[rows].mean(), abs=0.05)


def test_a_cheap_member_opens_the_cascade_even_if_the_ensemble_has_no_use_for_it():
    pool = make_pool({"cheap": 3, "a": 5, "b": 5}, rows=20_000, costs={"cheap": 1, "a": 50, "b": 60})
    stages = chosen(pool, SelectionSettings(rule="mean", max_disagreement=0.004)).policy.stages
    assert (stages[0].members, stages[-1].members) == (("cheap",), ("a", "b"))


def test_a_member_is_asked_once_and_only_for_the_rows_that_reach_it():
    pool = make_pool(SKILLS, costs=COSTS)
    policy, asked = chosen(pool, SelectionSettings(rule="mean", max_disagreement=0.004)).policy, []

    def logits_of(member, rows):
        asked.append((member, len(rows)))
        return pool.logits[member][rows]

    stages = policy.decide(logits_of, len(pool.gold), 6).stages
    assert asked == [("cheap", 2000), ("middle", (stages >= 1).sum()), ("dear", (stages >= 2).sum())]


@pytest.mark.parametrize("outside", [0, 200])
@pytest.mark.parametrize("rule", ["mean", "vote"])
def test_the_reject_rate_holds_on_fresh_rows_and_early_exits_let_little_through(rule, outside):
    terms = SelectionSettings(rule=rule, max_disagreement=0.002, rejects=True, reject_rate=0.1)
    policy = chosen(make_pool(SKILLS, rows=4000, costs=COSTS, outside=outside), terms).policy
    fresh = make_pool(SKILLS, rows=10_000, costs=COSTS, outside=5000, seed=1)
    assert len(policy.stages) > 1 or rule == "vote"
    assert fresh.decide(policy).rejected.mean() == pytest.approx(0.1, abs=0.015)
    caught = fresh.decide(policy, outside=True).rejected.mean()
    assert caught > 0.7
    assert caught >= fresh.decide(policy.without_cascade(), outside=True).rejected.mean() - 0.02


def test_a_handful_of_select_rows_does_not_inflate_the_reject_rate():
    terms, fresh = SelectionSettings(rule="vote", rejects=True, reject_rate=0.03), make_pool({"a": 4}, seed=99)
    rates = [fresh.decide(chosen(make_pool({"a": 4}, rows=8, seed=n), terms).policy).rejected.mean() for n in range(40)]
    assert 0.01 < np.mean(rates) < 0.07


def test_out_of_scope_rows_alone_choose_a_threshold():
    skills = {"a": 8, "b": 8}
    policy = chosen(make_pool(skills, outside=100), SelectionSettings(rule="mean", rejects=True)).policy
    fresh = make_pool(skills, outside=2000, seed=1)
    assert fresh.decide(policy).rejected.mean() < 0.11
    assert fresh.decide(policy, outside=True).rejected.mean() > 0.85


def test_nothing_is_rejected_unless_asked():
    pool = make_pool(SKILLS, costs=COSTS, outside=100)
    assert not pool.decide(chosen(pool).policy, outside=True).rejected.any()


@pytest.mark.parametrize("rule", ["mean", "vote"])
def test_options_start_with_the_winner_and_include_each_member(rule):
    votes, terms = score_votes(make_pool(SKILLS, costs=COSTS)), SelectionSettings(rule=rule, max_disagreement=0.002)
    found = options(votes, terms)
    assert found[0].policy == choose(votes, terms).policy
    assert {(member,) for member in SKILLS} <= {option.policy.members for option in found}
    assert all(Policy.model_validate_json(each.policy.model_dump_json()) == each.policy for each in found)


@pytest.mark.parametrize("rows", [1, 2, 7])
@pytest.mark.parametrize("rule", ["mean", "vote"])
def test_a_handful_of_rows_is_enough(rule, rows):
    pool = make_pool(SKILLS, rows=rows + 1, costs=COSTS)
    pool.gold[0] = UNSEEN
    choice = chosen(pool, SelectionSettings(rule=rule, max_disagreement=0.002, rejects=True, reject_rate=0.05))
    assert np.isfinite(pool.decide(choice.policy).probabilities).all()
    assert not choice.estimate[0]


def test_the_reject_threshold_never_lies_on_a_tie():
    pool = make_pool({"a": 4}, rows=100)
    pool.logits["a"][:20] = 0  # as for texts with no known word
    policy = chosen(pool, SelectionSettings(rule="mean", rejects=True, reject_rate=0.1)).policy
    nudged = [Pool.of(pool.entries, {"a": pool.logits["a"] + by}, pool.gold, pool.rows) for by in (-1e-5, 1e-5)]
    assert (nudged[0].decide(policy).rejected == nudged[1].decide(policy).rejected).all()


@pytest.mark.parametrize("rows", [120, 600])
def test_few_select_rows_keep_the_bound_on_new_rows_and_say_what_to_expect(rows):
    terms, fresh = SelectionSettings(rule="mean", max_disagreement=0.004), make_pool(SKILLS, 5000, costs=COSTS, seed=99)
    found, expected, early = [], [], []
    for pool in (make_pool(SKILLS, rows, costs=COSTS, seed=seed) for seed in range(30)):
        policy = chosen(pool, terms).policy
        assert differences(pool, policy).mean() <= 0.004
        found.append(differences(fresh, policy).mean())
        expected.append(cross_fitted_differences(pool, policy, 0.004).mean())
        early.append((fresh.exits(policy) < len(policy.stages) - 1).mean())
    assert np.mean(found) <= 0.004
    assert np.mean(expected) == pytest.approx(np.mean(found), abs=0.0015)
    assert np.mean(early) > 0.4


def test_a_bound_of_zero_changes_no_select_row():
    pool = make_pool(SKILLS, costs=COSTS)
    policy = chosen(pool, SelectionSettings(rule="mean", max_disagreement=0)).policy
    assert len(policy.stages) > 1
    assert (pool.decide(policy).best == pool.decide(policy.without_cascade()).best).all()


def test_selection_sees_the_exits_and_differences_that_serving_has():
    pool = make_pool(SKILLS, costs=COSTS, outside=100)
    policy = chosen(pool, SelectionSettings(rule="mean", max_disagreement=0.02, rejects=True, reject_rate=0.1)).policy
    served, full = pool.decide(policy), pool.decide(policy.without_cascade())
    assert (pool.exits(policy) == served.stages).all()
    assert (pool.answers(policy).guesses == served.guesses).all()
    assert differences(pool, policy).any()
    assert (differences(pool, policy) == (served.best != full.best) | (served.rejected != full.rejected)).all()


def test_choosing_holds_no_copy_of_a_members_logits(monkeypatch):
    monkeypatch.setattr("ensemble_search.selection.intents.pool._CELLS_PER_BLOCK", 20_000)
    for module in "ensemble_search.selection.intents.pool", "trainables.objective.one_intent":
        monkeypatch.setattr(f"{module}.MAX_CELLS", 50_000)
    pool = make_pool(SKILLS, rows=3000, intents=500, costs=COSTS)
    tracemalloc.start()
    options(score_votes(pool), SelectionSettings(rule="mean", max_disagreement=0.002, rejects=True, reject_rate=0.1))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < pool.logits["cheap"].nbytes / 2
