"""Training on day one. No row is held out, so the members' weights and the rejection rule are fixed beforehand."""

import numpy as np

from ensemble_search.errors import UserError
from ensemble_search.model.policy import UNFAMILIAR, Detector, Mean, Part, Policy, Stage
from ensemble_search.planning.candidates import Candidates, with_replaced
from ensemble_search.planning.described import EXAMPLES_PER_INTENT, NEAREST, has_examples
from ensemble_search.run.records import FinishedSearch
from ensemble_search.training.refit import finished_search
from ensemble_search.training.runner import Runner
from ensemble_search.training.self_training.teaching import SelfTraining
from trainables.frozen.nearest import SCALE

_FAMILIARITIES = (0, UNFAMILIAR, 0.5, 1)
# The cosines with the nearest intent that stand for those. A text is closer to examples than to a description.
_COSINES_WITH_DESCRIPTIONS = (0.1, 0.25, 0.55, 0.9)
_COSINES_WITH_EXAMPLES = (0.15, 0.3, 0.7, 0.95)


def train_day_one(runner: Runner) -> tuple[FinishedSearch, Policy]:
    """Train the plan's few members on all rows, and again with guessed labels for any logs."""
    plan, self_training = runner.plan, SelfTraining(runner)
    recipes = plan.rounds[0].recipes
    planned: Candidates = tuple(each for name in recipes for each in plan.grid.candidates(name, recipes[name], 1))
    runner.prepare(recipes[NEAREST], planned, np.inf)
    runner.train(planned, (), optional=False)
    if len(runner.standings.complete(planned)) < len(planned):
        raise UserError("A training failed, so there is no model. The messages above give the cause.")
    if len(planned) > 1:
        planned = with_replaced(planned, self_training.teach(planned, planned))
    elif plan.data.logs:
        runner.notes.add(f"--unlabelled was not used: it takes {EXAMPLES_PER_INTENT} texts for each intent.")

    guesses = planned[0].refit.guesses
    parts, cosines = [Part(member=NEAREST)], _COSINES_WITH_DESCRIPTIONS
    if has_examples(plan.known, len(guesses.rows) if guesses else 0):
        parts += [Part(member=name, weight=2) for name in recipes if name != NEAREST]
        cosines = _COSINES_WITH_EXAMPLES
    stage = Stage(rule=Mean(parts=tuple(parts)), detector=_detector(cosines, plan.settings.reject_rate))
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
