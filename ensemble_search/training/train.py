"""The training stage: each round's tuning, its grid of seeds and folds, and learning from the logs."""

from dataclasses import dataclass

from ensemble_search.errors import UserError
from ensemble_search.planning.candidates import Candidates, with_new, with_replaced
from ensemble_search.planning.rounds import Round
from ensemble_search.selection.held_out import HeldOut, load_held_out
from ensemble_search.selection.intents.pool import Pool
from ensemble_search.training.pretrained import FetchError
from ensemble_search.training.runner import Runner
from ensemble_search.training.self_training.teaching import SelfTraining
from ensemble_search.training.tuning.study import StudyResult
from ensemble_search.training.tuning.tuner import Tuner


@dataclass(frozen=True)
class Trained:
    """What the training stage leaves. At least one member is complete."""

    candidates: Candidates
    held_out: HeldOut
    widest: Pool
    """The members whose held-out predictions cover the most rows, for finding wrong labels."""
    studies: tuple[StudyResult, ...]
    log_familiarity: list[float] | None
    """Of each text of the logs, if labels were guessed for them."""


def train(runner: Runner) -> Trained:
    """Train the plan's rounds, until they or the time run out."""
    standings, tuner, self_training = runner.standings, Tuner(runner), SelfTraining(runner)
    planned: Candidates = ()
    too_late: list[str] = []
    for whole_round in runner.plan.rounds:
        earlier = {each.name for each in standings.complete(planned)}
        for this in _quick_part_first(whole_round, runner, planned):
            deadline = runner.deadline_before_refits(planned)
            ready, late = _prepare(this, runner, planned, deadline)
            too_late += late
            new = tuner.tuned_candidates(this.only(ready), planned, deadline)
            planned = with_new(planned, new)
            runner.train(new, planned)
        finished = [each for each in standings.complete(planned) if each.name not in earlier]
        planned = with_replaced(planned, self_training.teach(finished, planned))

    if not standings.complete_members(planned):
        raise UserError("Every training failed, so there is no model. The messages above give the causes.")
    planned = with_new(planned, self_training.distil(planned))
    _note_left_out(runner, planned, too_late, tuner.unfinished())
    members, widest = standings.members(planned), standings.members_with_most_folds(planned)
    pool = standings.pool(members)
    return Trained(
        candidates=planned,
        held_out=load_held_out(runner.run, runner.plan, pool, standings.taggers(planned)),
        widest=pool if widest == members else standings.pool(widest),
        studies=tuner.results(),
        log_familiarity=self_training.familiarity(),
    )


def _quick_part_first(this: Round, runner: Runner, planned: Candidates) -> list[Round]:
    """Under a limit, split off what needs no embedding, so that there soon is a model to fall back on."""
    if not runner.budget.limit or runner.standings.complete_members(planned):
        return [this]
    quick = {name for name, recipe in this.recipes.items() if not recipe.is_network and not recipe.reads_vectors}
    return [this.only(names) for names in (quick, this.recipes.keys() - quick) if names]


def _prepare(this: Round, runner: Runner, planned: Candidates, deadline: float) -> tuple[list[str], list[str]]:
    """Fetch and embed what the round needs. Name the architectures that are ready, and those that are too late."""
    ready, late = [], []
    for name in this.recipes:
        try:
            for recipe in this.variants(name):
                if not runner.prepare(recipe, planned, deadline):
                    late.append(name)
                    break
            else:
                ready.append(name)
        except FetchError as error:
            if not this.optional:
                raise
            runner.notes.add(f"Skipped the members that need {recipe.pretrained}. {error}")
    return ready, late


def _note_left_out(runner: Runner, planned: Candidates, unprepared: list[str], untuned: list[str]) -> None:
    """Note what the time limit left out: an architecture by its name, or its missing seeds if it has others."""
    begun = {each.architecture for each in runner.standings.complete(planned)}
    pending = filter(runner.standings.is_pending, planned)
    names = [each.name if each.architecture in begun else each.architecture for each in pending]
    names += [name for name in unprepared if all(each.architecture != name for each in planned)]
    parts = [", ".join(dict.fromkeys(names))] if names else []
    if untuned:
        parts.append(f"some or all of the tuning of {', '.join(untuned)}")
    if parts:
        runner.notes.add(
            f"The time limit left out {'; and '.join(parts)}. "
            "The same command with a larger --time-limit builds on what is finished."
        )
