"""The training stage: each round's tuning, its grid of seeds and folds, and learning from the logs."""

from dataclasses import dataclass

from ensemble_search.errors import UserError
from ensemble_search.planning.candidates import Candidate, Candidates, with_new, with_replaced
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
    ready_at: dict[str, float]
    """The `time.monotonic` at which each member of the pool was first complete."""
    studies: tuple[StudyResult, ...]
    log_familiarity: list[float] | None
    """Of each text of the logs, if labels were guessed for them."""
    ended_by_itself: bool
    """Whether the search was free to leave work out, and finished all that was worth its time."""


def train(runner: Runner) -> Trained:
    """Train the plan's rounds, until they or the time run out."""
    standings, tuner, self_training = runner.standings, Tuner(runner), SelfTraining(runner)
    planned: Candidates = ()
    unprepared: list[str] = []
    untrained: list[Candidate] = []
    ready_at: dict[str, float] = {}
    for whole_round in runner.plan.rounds:
        earlier = {each.name for each in standings.complete(planned)}
        for this in _quick_part_first(_worth_preparing(whole_round, runner, planned), runner, planned):
            deadline = runner.deadline_before_refits(planned)
            ready, late = _prepare(this, runner, planned, deadline)
            unprepared += late
            new = tuner.tuned_candidates(this.only(ready), planned, deadline)
            planned = with_new(planned, new)
            untrained += runner.train(new, planned, optional=this.optional)
        finished = [each for each in standings.complete(planned) if each.name not in earlier]
        ready_at |= {each.name: runner.tracker.ended(each.jobs) for each in finished}  # before they are taught
        planned = with_replaced(planned, self_training.teach(finished, planned))

    if not standings.complete_members(planned):
        raise UserError("Every training failed, so there is no model. The messages above give the causes.")
    planned = with_new(planned, self_training.distil(planned))
    if left_out := _left_out(runner, planned, untrained, unprepared, tuner.unfinished()):
        runner.notes.add(
            f"The time limit left out {left_out}. "
            "The same command with a larger --time-limit builds on what is finished."
        )
    may_end_early = any(each.optional and each.recipes for each in runner.plan.rounds)
    has_failed = runner.lacks_an_encoder or any(runner.tracker.has_failed(each.jobs) for each in planned)
    members, widest = standings.members(planned), standings.members_with_most_folds(planned)
    pool = standings.pool(members)
    return Trained(
        candidates=planned,
        held_out=load_held_out(runner.run, runner.plan, pool, standings.taggers(planned)),
        widest=pool if widest == members else standings.pool(widest),
        ready_at={each.name: runner.tracker.ended(each.jobs) for each in standings.complete_members(planned)}
        | ready_at,
        studies=tuner.results(),
        log_familiarity=self_training.familiarity(),
        ended_by_itself=may_end_early and not (left_out or has_failed or self_training.was_cut_short),
    )


def _worth_preparing(this: Round, runner: Runner, planned: Candidates) -> Round:
    """Spare an optional round the downloads, the embedding and the trials that would add too little."""
    if not this.optional:
        return this
    prospects = runner.prospects(planned)
    if this.only_tunes:
        return this.only(prospects.worth_tuning(this))

    firsts = (runner.plan.grid.candidates(name, recipe, seeds=1)[0] for name, recipe in this.recipes.items())
    wanted_encoders = {each.recipe.pretrained for each in firsts if prospects.is_worthwhile(each)}
    # The others cost nothing to plan, and members of their group may yet show that they are worthwhile.
    costly = {name for name, each in this.recipes.items() if each.shared_encoder or runner.pretrained.must_fetch(each)}
    return this.only(
        [name for name, each in this.recipes.items() if name not in costly or each.pretrained in wanted_encoders]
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
            runner.lacks_an_encoder = True
            runner.notes.add(f"Skipped the members that need {recipe.pretrained}. {error}")
    return ready, late


def _left_out(
    runner: Runner, planned: Candidates, untrained: list[Candidate], unprepared: list[str], untuned: list[str]
) -> str:
    """Name what the time limit left out, if anything: an architecture, or its missing seeds if it has others."""
    begun = {each.architecture for each in runner.standings.complete(planned)}
    pending = filter(runner.standings.is_pending, untrained)  # a later round may have finished some
    names = [each.name if each.architecture in begun else each.architecture for each in pending]
    names += [name for name in unprepared if all(each.architecture != name for each in planned)]
    parts = [", ".join(dict.fromkeys(names))] if names else []
    if untuned:
        parts.append(f"some or all of the tuning of {', '.join(untuned)}")
    return "; and ".join(parts)
