"""A model's rows and held-out answers, from the search that has just made it or from that search's stored jobs."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np

from ensemble_search.errors import UserError
from ensemble_search.evaluation.rows import oos_label_of
from ensemble_search.model.manifest import Manifest
from ensemble_search.planning.plan import Plan
from ensemble_search.run.folder import Run
from ensemble_search.run.model_rows import Answer, Mark, ModelRow, ModelRows, marks_of, named
from ensemble_search.run.records import FinishedSearch, PoolMember
from ensemble_search.selection.select import Selection
from trainables.arrays import Floats


def from_search(plan: Plan, selection: Selection | None, manifest: Manifest) -> ModelRows:
    """Gather the rows of a search, with the answers of the policy and the taggers that it chose."""
    known, tagged, outside = plan.known, selection.entities if selection else None, oos_label_of(manifest)
    found = dict(zip(tagged.rows.tolist(), map(marks_of, tagged.found), strict=True)) if tagged else {}
    held_out = {}
    if selection:
        held = selection.answers
        answers = zip(held.rows.tolist(), named(manifest, held.guesses), held.rejected.tolist(), strict=True)
        held_out = {row: Answer(guess, rejected, found.get(row)) for row, guess, rejected in answers}
    unmarked = set(plan.data.entities.unmarked if plan.data.entities else range(len(known)))
    rows = []
    for row, text in enumerate(known.texts):
        intents = known.row_intents[row] if known.row_intents else (known.labels[row],)
        spans = known.entities[row] if known.entities else ()
        rows.append(
            ModelRow(
                text=text,
                intents=tuple(sorted(set(intents) - {outside})),
                pick=known.picks[row] if known.picks else "given",
                file=known.files[row],
                entities=None if row in unmarked else tuple(span[:3] for span in spans),
                held_out=held_out.get(row),
            )
        )
    return ModelRows(model=manifest.id, rows=tuple(rows))


def from_jobs(folder: Path, manifest: Manifest, rows: Sequence[ModelRow]) -> tuple[ModelRow, ...]:
    """Give the last search's `rows` the answers of this model's policy. With no rows, take those of the jobs."""
    run = Run(folder)
    with suppress(UserError, OSError):
        if (finished := run.record().finished) and (members := _own_members(run, finished, manifest)):
            same_taggers = manifest.tagging == next((each.tagging for each in finished.taggings), None)
            found = {row.text: row.held_out.entities for row in rows if row.held_out and same_taggers}
            judged = _judged_rows(run, members, manifest, found)
            answers = {row.text: row.held_out for row in judged}
            return tuple(row._replace(held_out=answers.get(row.text)) for row in rows or judged)
    return tuple(row._replace(held_out=None) for row in rows)


def _own_members(run: Run, finished: FinishedSearch, manifest: Manifest) -> list[PoolMember]:
    """Find the model's members in the search's pool, or none unless the search made them all and held rows out."""
    members = [each for each in finished.members if each.entry.name in manifest.policy.members and each.folds]
    for member in members:
        job = run.job(member.shipped.key)
        files = {digest for name, digest in manifest.files.items() if name.startswith(f"members/{member.entry.name}/")}
        if job is None or not files <= set(job.files.values()):
            return []
    return members if len(members) == len(manifest.policy.members) else []


def _judged_rows(
    run: Run, members: Sequence[PoolMember], manifest: Manifest, found: dict[str, tuple[Mark, ...] | None]
) -> list[ModelRow]:
    """Apply the model's policy to its members' stored logits for the held-out rows."""
    policy, intents = manifest.policy, manifest.intents
    folds = {each.entry.name: [run.logits(job, intents) for job in each.folds] for each in members}
    logits = {name: np.concatenate([fold.logits for fold in its]) for name, its in folds.items()}
    first = folds[members[0].entry.name]
    texts, gold = [text for fold in first for text in fold.texts], np.concatenate([fold.gold for fold in first])
    decision = policy.decide(lambda name, rows: logits[name][rows], len(texts), len(intents))
    answers = map(Answer, named(manifest, decision.guesses), decision.rejected.tolist(), map(found.get, texts))
    is_labelled = policy.objective.known(gold) | ~policy.objective.in_scope(gold)
    judged = zip(texts, named(manifest, gold), answers, is_labelled, strict=True)
    return [ModelRow(text, label, held_out=answer) for text, label, answer, kept in judged if kept]


def stored_vectors(folder: Path, manifest: Manifest, encoder: str) -> dict[str, Floats]:
    """Read the vectors that the run's searches made with one of the model's encoders."""
    run, vectors = Run(folder), dict[str, Floats]()
    shipped = {digest for name, digest in manifest.files.items() if name.startswith(f"{manifest.encoders[encoder]}/")}
    for key in run.encoder_keys(encoder):
        if shipped <= set(run.encoder_files(key).values()):
            for chunk, texts in run.embedded_texts(f"{key} exact" if encoder in manifest.exact_encoders else key):
                if (found := run.vectors(chunk)) is not None:
                    vectors.update(zip(texts, found, strict=True))
    return vectors
