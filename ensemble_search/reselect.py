"""`select`: another point on a finished run's accuracy-cost frontier, with no training."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

from ensemble_search.errors import UserError
from ensemble_search.model.export import require_replaceable
from ensemble_search.model.folder import verify
from ensemble_search.model.policy import Policy
from ensemble_search.progress import say
from ensemble_search.run.folder import Run
from ensemble_search.run.records import FinishedSearch, TaggingOption
from ensemble_search.run.shipping import folder_bytes, latency_ms, sample_texts, ship
from ensemble_search.selection.held_out import load_pool
from ensemble_search.selection.intents.choice import Option, options
from ensemble_search.selection.intents.votes import score_votes
from trainables.encoders.folder import EncoderFolder
from trainables.objective import Metric

_MB = 1e6


@dataclass(frozen=True)
class Measured:
    option: Option
    tagging: TaggingOption | None
    latency_ms: float
    size_mb: float
    metric: Metric

    def __str__(self) -> str:
        policy = self.option.policy
        cascade = f", in a cascade of {len(policy.stages)} stages" if len(policy.stages) > 1 else ""
        tagging = self.tagging
        taggers = f" with {', '.join(tagging.tagging.taggers)}: entity F1 {tagging.f1:.2%}," if tagging else ""
        score = f"{-self.option.merit:.3f}" if self.metric.name == "log-loss" else f"{self.option.merit:.2%}"
        return (
            f"{', '.join(policy.members)}{cascade}: {score} {self.metric.title} "
            f"on the select rows,{taggers} {self.latency_ms:.3g} ms a text, {self.size_mb:.3g} MB"
        )


def select(run: Run, max_latency_ms: float | None, max_size_mb: float | None, out: Path) -> Measured:
    """Write the best model that keeps to the limits. Each one tried is written and timed as it would be served."""
    for flag, limit in ("--max-latency-ms", max_latency_ms), ("--max-size-mb", max_size_mb):
        if limit is not None and not limit > 0:
            raise UserError(f"{flag} is {limit}, but must be above 0.")
    require_replaceable(out)
    finished = _intact(run)
    if not finished.members[0].folds:
        raise UserError(f"{run.folder} has too few labelled rows to choose among models by. Label some, and retrain.")
    pool = load_pool(run, finished.members, finished.subject.intents, finished.objective, finished.terms.metric)
    pool = replace(pool, described=finished.terms.described)
    winner, *others = options(score_votes(pool), finished.terms, _shipped(run, finished))
    texts, missed = sample_texts(run, finished), []

    def excess(measured: Measured) -> float:
        limits = (measured.latency_ms, max_latency_ms), (measured.size_mb, max_size_mb)
        return max((value / limit for value, limit in limits if limit), default=0.0)

    taggings: Sequence[TaggingOption | None] = finished.taggings or [None]
    first, *pairs = product([winner, *others], taggings)
    ranked = [
        first,
        *sorted(pairs, key=lambda pair: (-pair[0].merit - (pair[1].f1 if pair[1] else 0), pair[0].cost)),
    ]
    small = [pair for pair in ranked if not max_size_mb or _bytes(run, finished, *pair) <= max_size_mb * _MB]
    for option, tagging in small or [min(ranked, key=lambda pair: _bytes(run, finished, *pair))]:
        write = partial(ship, run, finished, option.policy, tagging=tagging.tagging if tagging else None)
        with TemporaryDirectory(dir=run.folder, prefix=".") as aside:
            # The classifier must be gone by the end of the block: NFS cannot delete files that it holds open.
            latency = latency_ms(write(Path(aside) / "model"), texts, pool.exits(option.policy))
            measured = Measured(option, tagging, latency, folder_bytes(Path(aside)) / _MB, pool.metric)
        if excess(measured) <= 1:
            write(out)
            return measured
        say(f"Over the limit: {measured}")
        missed.append(measured)
    raise UserError(f"No model of this run keeps to the limits. The closest is {min(missed, key=excess)}.")


def _shipped(run: Run, finished: FinishedSearch) -> Policy | None:
    """Read the policy of the run's own model, if that model is whole and belongs to this search."""
    with suppress(UserError):
        manifest = verify(run.model)
        members = {member.entry.name for member in finished.members}
        same = (manifest.intents, manifest.policy.objective) == (finished.subject.intents, finished.objective)
        if same and members >= set(manifest.policy.members):
            return manifest.policy
    return None


def _intact(run: Run) -> FinishedSearch:
    finished = run.record().finished
    if finished is None:
        raise UserError(f"The search in {run.folder} has not finished. Run it again, then select.")
    keys = {job.key for member in finished.members + finished.taggers for job in (*member.folds, member.shipped)}
    if not all(map(run.job, keys)) or not all(map(run.has_encoder, finished.encoders.values())):
        raise UserError(f"A stored job of {run.folder} is missing or damaged. Run its search again to redo that job.")
    return finished


def _bytes(run: Run, finished: FinishedSearch, option: Option, tagging: TaggingOption | None) -> int:
    """Add up the sizes of its members, taggers and encoders, which are nearly all of a model."""
    pool = {member.entry.name: member for member in finished.members + finished.taggers}
    members = [pool[name] for name in {*option.policy.members, *(tagging.tagging.taggers if tagging else ())}]
    size = sum(folder_bytes(run.member(member.shipped.key)) for member in members)
    for name in {name for member in members if (name := member.recipe.shared_encoder)}:
        files = EncoderFolder(run.encoder(finished.encoders[name])).shipped(name in finished.subject.exact_encoders)
        size += sum(path.stat().st_size for path in files.values())
    return size
