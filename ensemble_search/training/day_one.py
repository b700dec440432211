"""Training on day one. No row is held out, so the members' weights and the rejection rule are fixed beforehand."""

import numpy as np

from ensemble_search.errors import UserError
from ensemble_search.model.policy import UNFAMILIAR, Detector, Mean, Part, Policy, Stage
from ensemble_search.planning.candidates import Candidates, with_replaced
from ensemble_search.planning.described import NEAREST
from ensemble_search.run.records import FinishedSearch
from ensemble_search.training.refit import finished_search
from ensemble_search.training.runner import Runner
from ensemble_search.training.self_training.teaching import SelfTraining
from trainables.frozen.nearest import SCALE

_ROWS_PER_INTENT = 3
"""With fewer rows and guesses than this, the nearest head answers alone."""
_COSINES = {False: (0.1, 0.3, 0.55, 0.9), True: (0.15, 0.38, 0.7, 0.95)}
"""By whether it has that many: the cosines with the nearest intent that stand for `_FAMILIARITIES`."""
_FAMILIARITIES = (0, UNFAMILIAR, 0.5, 1)
_TEMPERATURE = 1.5
"""Heads that have learned guesses are surer of them than is right."""


def train_day_one(runner: Runner) -> tuple[FinishedSearch, Policy]:
    """Train the plan's few members on all rows, and again with guessed labels for any logs."""
    plan, self_training = runner.plan, SelfTraining(runner)
    recipes = plan.rounds[0].recipes
    planned: Candidates = tuple(each for name in recipes for each in plan.grid.candidates(name, recipes[name], 1))
    runner.prepare(recipes[NEAREST], planned, np.inf)
    runner.train(planned, ())
    if len(runner.standings.complete(planned)) < len(planned):
        raise UserError("A training failed, so there is no model. The messages above give the cause.")
    planned = with_replaced(planned, self_training.teach(planned, planned))

    guesses = planned[0].refit.guesses
    rows = len(plan.data.rows.outside_of(())) + (len(guesses.rows) if guesses else 0)
    has_examples = rows >= _ROWS_PER_INTENT * len(plan.data.rows.intents)
    others = [Part(member=name, temperature=_TEMPERATURE, weight=2) for name in recipes if name != NEAREST]
    rule = Mean(parts=(Part(member=NEAREST), *(others if has_examples else ())))
    stage = Stage(rule=rule, detector=_detector(_COSINES[has_examples], plan.settings.reject_rate))
    return finished_search(runner, planned, self_training.familiarity(), None), Policy(stages=(stage,))


def _detector(cosines: tuple[float, ...], reject_rate: float | None) -> Detector:
    """Reject the texts that are far from every intent: by default, those that are unfamiliar."""
    logits = SCALE * np.array(cosines)
    rate = UNFAMILIAR if reject_rate is None else reject_rate
    return Detector(
        weights={NEAREST: 1.0},
        confidence_weight=0.0,
        threshold=float(np.interp(rate, _FAMILIARITIES, logits)) if rate else None,
        quantiles=tuple(np.interp(np.linspace(0, 1, 101), _FAMILIARITIES, logits).round(6).tolist()),
    )
