"""How a time limit is spent, in simulated searches. The rows are model-written."""

import json
from collections import Counter
from dataclasses import replace

import pytest

from ensemble_search.planning import portfolio
from ensemble_search.training.budget import TimeBudget, Timetable
from ensemble_search.training.pretrained import FetchError
from ensemble_search.training.runner import Runner
from tests.plans import plan_of
from tests.training_tests.simulation import SIZES, resized, simulate
from trainables.catalog import CATALOG, TAGGERS
from trainables.encoders.hub import DEFAULT_ENCODERS

LIMIT = 2700
FEW = ["tfidf", "small-kernel", "small-finetuned", "charbigru", "cnn", "lstm"]
# A made-up portfolio, so that measuring the real one again changes no test.
GAINS = {"large-kernel": 0.15, "large-quick": 0.12, "large-quick-joint": 0.3, "large-finetuned": 0.09, "cnn": 0.02}
GAINS |= {name: 0.0001 for name in (*CATALOG, *TAGGERS, "extra1-kernel", "extra2-kernel") if name not in GAINS}
GAINS |= {f"{name}-tuned": 0.0001 for name in ("tfidf", "small-logistic", "small-kernel", "large-kernel")}
ENDED = "ended by itself"


@pytest.fixture
def search(tmp_path, monkeypatch):
    def simulated(rows, words, limit, preset="best", members=None, entities=False, out="run", config="", **machines):
        gains = GAINS if preset == "best" else {}
        spans = [{"start": 0, "end": 4, "entity": "city"}] * entities
        lines = (json.dumps({"text": f"Oslo {row}", "intent": str(row % 2), "entities": spans}) for row in range(40))
        (data := tmp_path / "train.jsonl").write_text("\n".join(lines))
        (toml := tmp_path / "config.toml").write_text(f"cascade = false\n{config}")
        plan = plan_of(data, preset=preset, members=members, time_limit=limit, config=toml)
        plan = replace(plan, gains=gains, rounds=portfolio.in_order(plan.rounds, gains))
        return simulate(resized(plan, rows, words), tmp_path / out, monkeypatch, **machines)

    return simulated


def test_a_timetable_takes_the_longest_job_first():
    assert Timetable((5.0, 0.0)).after([1, 8, 2]) == Timetable((8.0, 8.0), end=8.0)
    assert Timetable((50.0, 0.0)).after([1]).end == 1


def test_expectations_follow_the_measured_pace():
    budget = TimeBudget(plan_of(None, time_limit=50), executor=None, started=100, encoders={})
    assert budget.deadline(0.8) == 140
    assert budget.at_pace("cnn", False, 10) < 10
    budget.learn_pace("cnn", False, counted=2, measured=6)
    assert budget.at_pace("cnn", False, 10) == 30
    assert budget.at_pace("cnn", True, 10) < budget.at_pace("tfidf", False, 10) < 10


@pytest.mark.parametrize(
    ("rows", "words", "entities"),
    [
        pytest.param(10_003, 12, False, marks=pytest.mark.slow),
        (10_030, 7, False),
        pytest.param(3069, 9, False, marks=pytest.mark.slow),
        pytest.param(4978, 11, True, marks=pytest.mark.slow),
        pytest.param(13_784, 9, True, marks=pytest.mark.slow),
        pytest.param(18_000, 8, False, marks=pytest.mark.slow),
    ],
)
def test_best_keeps_its_limit_and_refits_a_trained_large_encoder(search, rows, words, entities):
    result = search(rows, words, LIMIT, entities=entities, weak=("scratch", "textcnn"))
    assert result.cluster.now < 0.94 * LIMIT
    assert result.busy_seconds > 0.6 * 2 * result.cluster.now
    large = {name for name in result.policy.members if name.startswith("large") and result.recipes[name].is_network}
    assert large
    assert large <= set(result.refitted.names)


@pytest.mark.parametrize(("rows", "words", "entities"), [(4978, 11, True), (10_030, 7, False)])
def test_a_slow_machine_does_not_spend_its_time_on_jobs_that_cannot_finish(search, rows, words, entities):
    result = search(rows, words, 600, entities=entities, weak=("scratch", "textcnn"), pace=1.6)
    assert sum(600 - start for _, start, _ in result.cluster.dropped) < 0.5 * 2 * 600
    assert result.noted("time limit left out")
    assert not result.noted(ENDED)


def test_best_ends_by_itself_at_the_same_point_under_any_limit_that_it_does_not_reach(search):
    first = search(800, 9, 3000, weak=("scratch",))
    assert first.cluster.now < 1000
    assert first.noted(ENDED)
    assert not first.noted("time limit")
    assert {"large-kernel", "large-quick-1"} <= set(first.recipes)
    assert not {"gru-1", "extra1-kernel", "large-quick-3"} & set(first.recipes)
    assert search(800, 9, 1e6, weak=("scratch",)).names == []


def test_best_does_not_claim_to_have_done_all_that_helps_when_an_encoder_could_not_be_fetched(search, monkeypatch):
    prepare = Runner.prepare

    def offline(runner, recipe, *rest):
        if recipe.pretrained == DEFAULT_ENCODERS["en"].large:
            raise FetchError("There is no network.")
        return prepare(runner, recipe, *rest)

    monkeypatch.setattr(Runner, "prepare", offline)
    result = search(800, 9, 3000, weak=("scratch",), config='language = "en"')
    assert result.noted("Skipped the members that need")
    assert not result.noted(ENDED)


def test_a_larger_limit_builds_on_a_search_that_was_cut_short(search):
    short = search(800, 9, 30, weak=("scratch",))
    assert short.noted("time limit left out")
    longer = search(800, 9, 3000, weak=("scratch",))
    assert longer.noted(ENDED)
    assert set(short.recipes) < set(longer.recipes)
    assert not set(short.names) & set(longer.names)


def test_the_limit_is_blamed_for_a_member_of_the_users_that_it_leaves_out_however_costly(search):
    result = search(2000, 9, 1500, config='[member.mine]\nfrom = "large-finetuned"\nschedule.epochs = 500')
    assert result.noted("time limit left out mine")
    assert not result.noted(ENDED)


def test_a_costly_member_that_adds_nothing_on_its_first_fold_is_not_finished(search):
    def trainings(weak):
        result = search(1400, 15, 3000, out=weak, weak=(weak,), places=1)
        return [name for name in result.names if name.startswith("large-quick")]

    assert "large-quick-1 on all rows" in trainings(weak="scratch")
    assert trainings(weak="finetuned") == ["large-quick-1 fold 1"], "and no other seed gets a try in its place"


def test_a_joint_model_is_trained_for_its_entities_though_its_encoder_has_learned_the_intents(search, monkeypatch):
    for name, gain in {"small-finetuned": 0.025, "small-joint": 0.045, "large-quick-joint": 0.0001}.items():
        monkeypatch.setitem(GAINS, name, gain)
    result = search(3000, 7, 3000, entities=True, config="seeds = 2")
    assert [name for name in result.recipes if name.startswith("small-joint")] == ["small-joint-1"]


def test_members_that_the_user_names_are_neither_raced_nor_left_out(search):
    result = search(800, 7, 3000, members=["tfidf", "gru"], weak=("scratch",), config="trials = 0")
    assert {"gru-1", "gru-2", "gru-3"} <= set(result.recipes)
    assert not result.noted(ENDED)


def test_trials_that_the_user_asks_for_go_to_the_members_that_were_worth_training(search):
    def tuned(**settings):
        return {name.split()[0] for name in search(3000, 7, 1e6, **settings).names if " trial " in name}

    assert "tfidf" not in tuned(out="unasked", config="seeds = 1")
    asked = tuned(out="asked", config="seeds = 1\ntrials = 2")
    assert {"tfidf", "large-kernel"} <= asked
    assert "ciba-bert" not in asked


def test_a_family_that_earns_weight_gets_more_of_the_time(search):
    def seeds(weak):
        config = "trials = 0\nseeds = 10"
        result = search(3000, 7, 100, members=["tfidf", "cnn", "textcnn"], out=weak, weak=(weak,), config=config)
        return Counter(recipe.family for recipe in result.recipes.values())

    good, poor = seeds(weak="textcnn"), seeds(weak="scratch")
    assert good["scratch"] > poor["scratch"]
    assert poor["textcnn"] >= 1.5 * good["textcnn"]


def test_with_ample_time_the_longest_jobs_start_first(search):
    result = search(2000, 7, None, preset="compact", config="seeds = 1")
    counted = [result.plan.seconds(job, SIZES) for job in result.cluster.memory if job.held_out]
    assert len(set(counted)) > 5
    assert counted == sorted(counted, reverse=True)


def test_a_refit_that_starts_in_a_later_round_has_the_memory_that_it_needs(search):
    members = ["tfidf", "large-finetuned"]
    search(3000, 7, 1e6, members=members, config="seeds = 1\ntrials = 0", refits=False)
    result = search(3000, 7, 1200, members=members, config="seeds = 1\ntrials = 1", tuning_pays=True)
    given = result.cluster.memory
    order = [job.name for job in given]
    assert order.index("large-finetuned-1 on all rows") < order.index("tfidf-tuned fold 1")
    assert all(result.plan.memory([job], SIZES) <= memory for job, memory in given.items())


def test_jobs_that_are_too_quick_for_the_clock_can_be_planned(search):
    assert search(1600, 7, 0.01, preset="compact", members=["cnn"], pace=0, places=1).names[0] == "cnn-1"


def test_a_limit_that_is_not_reached_changes_nothing(search):
    common = {"members": FEW, "config": "trials = 0\nseeds = 2"}
    ample = search(1600, 7, 1e6, out="ample", places=5, **common)
    tight = search(1600, 7, 1.4 * ample.busy_seconds / 2, **common)
    assert tight.names != ample.names
    assert not tight.refitted.notes
    assert tight.policy == ample.policy
    shipped = [{each.entry.name: each.shipped for each in one.refitted.finished.members} for one in (ample, tight)]
    assert all(shipped[0][name] == shipped[1][name] for name in ample.policy.members)


@pytest.mark.parametrize("limit", [None, 100])
def test_a_vote_is_refitted_on_every_row_for_as_long_as_its_folds_took(search, limit):
    result = search(2000, 7, limit, preset="compact")
    members = result.policy.members
    refits = {job.name: job for job, _, _ in result.cluster.done if not job.held_out}
    assert len(members) > 1
    assert {refits[f"{name} on all rows"].epochs for name in members} == {7}
    assert {result.refitted.trained_rows[name] for name in members} == {2000}
    assert (len(result.recipes) == 36) == (limit is None)
    assert search(2000, 7, None, preset="compact").names == [] or limit
