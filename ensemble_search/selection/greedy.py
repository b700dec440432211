"""Weighted selection for a large pool, guarded against fitting the select rows."""

from collections.abc import Sequence

import numpy as np

from ensemble_search.policy import Flags, Mean
from ensemble_search.selection.calibration import losses, softmax
from ensemble_search.selection.pool import Pool

_STEPS = 20
_BAGS = 12
_MAX_ROWS = 20_000
_LEAST_WEIGHT = 0.04
_ROWS_FOR_HALF_TRUST = 1500
_LEAST_LOSS_GAIN = 0.005


class Greedy:
    """Chooses among some of a pool's members."""

    def __init__(self, pool: Pool, members: Sequence[str]) -> None:
        self._pool = pool
        # Cheapest first, so that the cheaper of two equals is taken.
        self._members = sorted(members, key=lambda member: pool.cost([member]))
        self._known = pool.gold >= 0
        own = np.arange(len(pool.gold)), pool.gold.clip(min=0)
        # The loss of any mean needs only what each member gives the gold label: (members, rows).
        self._gold = np.stack([softmax(pool.logits[name], pool.temperatures[name])[own] for name in self._members])

    def choose(self) -> tuple[Mean, Flags]:
        """The rule, and for each row whether the same choice, made without that row's part, gets it right.

        If the ensemble gains nothing over the best single member when both are judged that way, it is that member.
        """
        ensemble_right, ensemble_loss = self._cross_fit(single=False)
        single_right, single_loss = self._cross_fit(single=True)
        gain = single_loss - ensemble_loss
        sure_gain = gain.mean() - 2 * gain.std() / np.sqrt(len(gain)) > _LEAST_LOSS_GAIN
        single = not (ensemble_right.sum() > single_right.sum() or (sure_gain and not single_right.all()))
        return self._rule(self._weights(self._known, single)), single_right if single else ensemble_right

    def best_single(self) -> str:
        return self._members[int(self._weights(self._known, single=True).argmax())]

    def _cross_fit(self, single: bool) -> tuple[Flags, np.ndarray]:
        pool = self._pool
        right, loss = np.zeros(len(pool.gold), dtype=bool), np.zeros(len(pool.gold))
        for part in np.unique(pool.parts):
            rows = pool.parts == part
            weights = self._weights(self._known & ~rows, single)
            rule = self._rule(weights)
            best, _ = rule.combine({each.member: pool.logits[each.member][rows] for each in rule.parts})
            right[rows] = best == pool.gold[rows]
            loss[rows] = losses(weights @ self._gold[:, rows]) * self._known[rows]
        return right, loss

    def _weights(self, rows: Flags, single: bool) -> np.ndarray:
        if single or not rows.any():
            right = [self._pool.correct[member][rows].sum() for member in self._members]
            return np.eye(len(right))[np.argmax(right)]
        gold = self._gold[:, rows]
        rng = np.random.default_rng(0)
        bags = [gold[:, rng.integers(gold.shape[1], size=min(gold.shape[1], _MAX_ROWS))] for _ in range(_BAGS)]
        weights = np.mean([_greedy(bag) for bag in bags], axis=0)
        weights[weights < min(_LEAST_WEIGHT, weights.max())] = 0
        # Few rows can tell which members belong, but hardly how to weigh them: lean towards their plain mean.
        trust = gold.shape[1] / (gold.shape[1] + _ROWS_FOR_HALF_TRUST)
        return trust * weights / weights.sum() + (1 - trust) * (weights > 0) / np.count_nonzero(weights)

    def _rule(self, weights: np.ndarray) -> Mean:
        chosen = [(member, float(weight)) for member, weight in zip(self._members, weights, strict=True) if weight]
        return Mean(parts=tuple(self._pool.part(member, weight) for member, weight in chosen))


def _greedy(gold: np.ndarray) -> np.ndarray:
    """Caruana et al.'s selection with replacement, on log loss."""
    counts, total = np.zeros(len(gold)), np.zeros(gold.shape[1], dtype=np.float32)
    for step in range(1, _STEPS + 1):
        member = losses((total + gold) / step).mean(axis=1).argmin()
        counts[member] += 1
        total += gold[member]
    return counts / _STEPS
