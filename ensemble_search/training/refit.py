"""The refitting stage: training the winners again on all rows, and describing all that can ship."""

from dataclasses import dataclass

from ensemble_search.data.picks import pinned_labels
from ensemble_search.model.characters import KnownCharacters
from ensemble_search.model.manifest import ModelInfo
from ensemble_search.model.pinned import PinnedLabels
from ensemble_search.model.policy import UNFAMILIAR
from ensemble_search.model.seen import SeenLogs, SeenTexts
from ensemble_search.planning.candidates import Candidates
from ensemble_search.run.records import FinishedSearch, JobLog
from ensemble_search.selection.entities.taggers import TaggerChoice
from ensemble_search.selection.select import Selection
from ensemble_search.training.pretrained import exact_encoders
from ensemble_search.training.runner import Runner
from ensemble_search.training.train import Trained
from trainables.entity_lists.gazetteer import Gazetteer


@dataclass(frozen=True)
class Refitted:
    """What is known once the last job has ended."""

    finished: FinishedSearch
    names: tuple[str, ...]
    """Of the members and taggers that have been fitted on all rows."""
    trained_rows: dict[str, int]
    """How many rows each complete candidate learned from, as it would ship. Watch rows teach nothing."""
    jobs: tuple[JobLog, ...]
    notes: tuple[str, ...]
    """What failed, what the time limit left out, and what the machines lacked."""


def refit(runner: Runner, trained: Trained, selection: Selection) -> Refitted:
    """Fit the selection's members and taggers on all rows, as far as time allows."""
    for note in selection.notes:
        runner.notes.add(note)
    standings, candidates = runner.standings, trained.candidates
    winners = [each for each in candidates if each.name in selection.winners]
    jobs = sorted(map(standings.refit_job, winners), key=runner.budget.counted, reverse=True)
    runner.run_in_order([[job] for job in jobs], candidates)
    if late := [each.name for each in winners if not standings.is_refitted(each)]:
        runner.notes.add(f"These were not refitted, and so lack the rows that they were judged on: {', '.join(late)}.")
    elif trained.ended_by_itself:
        runner.notes.add(
            "The search ended by itself, as more time is unlikely to help: any further member, seed or trial would "
            "add too little for its time. To train more on top of what is finished, give --trials, or list in "
            "--members both the new members and those to keep."
        )

    complete = standings.complete(candidates)
    return Refitted(
        finished=finished_search(runner, candidates, trained.log_familiarity, selection.entities),
        names=tuple(each.name for each in complete if standings.is_refitted(each)),
        trained_rows={each.name: len(runner.plan.data.split(standings.shipped_job(each)).train) for each in complete},
        jobs=tuple(runner.tracker.logs),
        notes=(*runner.notes, *runner.executor.notes),
    )


def finished_search(
    runner: Runner, candidates: Candidates, log_familiarity: list[float] | None, entities: TaggerChoice | None
) -> FinishedSearch:
    plan, data, found = runner.plan, runner.plan.data, runner.pretrained.found
    members, taggers = runner.standings.members(candidates), runner.standings.taggers(candidates)
    gazetteer = entities.gazetteer if entities else Gazetteer()
    info = ModelInfo(
        intents=data.rows.intents,
        language=data.language,
        languages=plan.languages.codes,
        factors=data.factors,
        oos_label=plan.settings.oos_label,
        exact_encoders=exact_encoders(found),
        entity_types=data.entities.tags.entities if data.entities and taggers else tuple(gazetteer.reliability),
        retrieval_intents=plan.known.retrieval_intents,
        descriptions={name: text for name in data.rows.intents if (text := plan.known.descriptions.get(name))},
        pooling=plan.pooling,
        gazetteer=gazetteer,
        values=plan.values,
        characters=KnownCharacters.of(data.rows.texts),
        trained=SeenTexts.of(data.rows.texts),
        pinned=PinnedLabels.of(pinned_labels(plan.known, data.rows.intents, plan.settings.oos_label)),
        logs=_seen_logs(runner, candidates, log_familiarity),
    )
    return FinishedSearch(
        subject=info,
        terms=plan.selection,
        members=members,
        encoders={name: found[name].key for each in members + taggers if (name := each.recipe.shared_encoder)},
        objective=data.rows.objective,
        taggers=taggers,
        taggings=entities.options if entities else (),
    )


def _seen_logs(runner: Runner, candidates: Candidates, log_familiarity: list[float] | None) -> SeenLogs:
    """Record which texts of the logs any member that can ship has learned, and how familiar they were before."""
    standings, logs = runner.standings, runner.plan.whole_logs
    learned: set[str] = set()
    for job in map(standings.shipped_job, standings.complete(candidates)):
        if job.recipe.reads_unlabelled:
            learned.update(logs)
        elif job.guesses:
            learned.update(logs[row] for row in job.guesses.rows)
    familiarity = dict(zip(logs, log_familiarity, strict=True)) if log_familiarity else {}
    return SeenLogs(
        learned=SeenTexts.of(learned),
        familiar=SeenTexts.of(text for text in familiarity if familiarity[text] >= UNFAMILIAR),
        unfamiliar=SeenTexts.of(text for text in familiarity if familiarity[text] < UNFAMILIAR),
    )
