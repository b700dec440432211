"""The threshold that a member gets when `select` ships it alone."""

import numpy as np

from ensemble_search.model.policy import Stage
from ensemble_search.run.records import MemberInfo
from ensemble_search.selection.intents.pool import Pool
from ensemble_search.selection.intents.rejection import fit_detector, with_default_threshold


def rejected_by_the_tuned_member(closeness):
    """It is sure of every row, as a fine-tuned encoder is. The kernel member gives each row this `closeness`."""
    rng = np.random.default_rng(0)
    gold = rng.integers(6, size=len(closeness))
    right = np.eye(6, dtype=np.float32)[gold]
    logits = {"tuned": right * rng.normal(8, 0.3, (len(gold), 1)), "kernel": (right + 1) * closeness[:, None] / 2}
    entries = [MemberInfo(name=name, architecture=name, cost=1, closeness=name == "kernel") for name in logits]
    pool = Pool.of(entries, logits, gold, np.arange(len(gold)))
    rule = pool.alone("tuned")
    stage = with_default_threshold(pool, Stage(rule=rule, detector=fit_detector(pool, rule, ["tuned"], None)))
    return np.mean([each.rejected.mean() for each in pool.decisions(pool.policy(stage))])


def test_a_tuned_encoder_takes_the_rows_for_near_copies_only_if_the_kernel_member_does():
    assert rejected_by_the_tuned_member(np.linspace(0.6, 3, 500)) > 0.01
    assert rejected_by_the_tuned_member(np.linspace(2.9, 3, 500)) == 0
