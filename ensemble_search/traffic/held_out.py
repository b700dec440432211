"""What a model answers for labelled texts without having been given their labels."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from itertools import compress
from pathlib import Path

from ensemble_search.data.labels import OUT_OF_SCOPE_LABEL
from ensemble_search.errors import UserError
from ensemble_search.model.classifier import Classifier, decide, decide_and_tag
from ensemble_search.model.manifest import Manifest
from ensemble_search.model.policy import Decision
from ensemble_search.run import labels
from ensemble_search.run.model_rows import Answer, ModelRow, ModelRows, marks_of, named, read_rows, write_rows
from trainables.text import normalise


def rows_of(run: Path, manifest: Manifest) -> tuple[ModelRow, ...]:
    """Give the rows that a model of this run was given, with its held-out answers, as far as the run has them."""
    rows, by_llm = _stored_or_worked_out(run, manifest), []
    with suppress(UserError):  # only the run's owner can read its database
        by_llm = [row for row in kept_rows(labels.history(run), manifest) if row.pick == "llm"]
    known, learned = {normalise(row.text) for row in rows}, manifest.trained.has(row.text for row in by_llm)
    return (*rows, *(row for row in compress(by_llm, learned) if normalise(row.text) not in known))


def keep_cross_fitted(run: Path, manifest: Manifest, texts: Sequence[str], decision: Decision) -> None:
    """Store a calibrated model's rows. Those of its sample have the answers of a calibration that did not see them."""
    answers = map(Answer, named(manifest, decision.guesses), decision.rejected.tolist())
    held_out = dict(compress(zip(map(normalise, texts), answers, strict=True), ~manifest.trained.has(texts)))
    kept = kept_rows(labels.history(run), manifest)
    sample = (row._replace(held_out=answer) for row in kept if (answer := held_out.get(normalise(row.text))))
    own = (row for row in rows_of(run, manifest) if normalise(row.text) not in held_out)
    write_rows(run, ModelRows(model=manifest.id, rows=(*own, *sample)), released=True)


def kept_rows(history: labels.History, manifest: Manifest) -> list[ModelRow]:
    """List the texts that have a label in the run's database. An intent that the model lacks gets its present name."""
    names = {old: new for old, new in history.renames.items() if old not in manifest.intents}
    rows = []
    for label, batch in history.labels.values():
        intents = {names.get(intent, intent) for intent in label.intents or ()} - {OUT_OF_SCOPE_LABEL}
        rows.append(ModelRow(label.text, tuple(sorted(intents)), label.pick, batch))
    return rows


def _stored_or_worked_out(run: Path, manifest: Manifest) -> tuple[ModelRow, ...]:
    """Read a model's rows. The answers of one from `select`, `calibrate` or an earlier release are worked out."""
    stored = read_rows(run, manifest.id)
    if stored and stored.model == manifest.id:
        return stored.rows
    is_same_data = stored and manifest.trained.has(row.text for row in stored.rows).all()
    rows = stored.rows if stored and is_same_data else ()
    with suppress(ModuleNotFoundError):  # the install for predicting cannot read the jobs
        from ensemble_search.traffic.search_rows import from_jobs

        return from_jobs(run, manifest, rows)
    return tuple(row._replace(held_out=None) for row in rows)


def held_out_answers(classifier: Classifier, own: Iterable[ModelRow], texts: Sequence[str]) -> list[Answer | None]:
    """Answer each text as if it were new: by asking the model or, for one of its `own` rows, from the search.

    A text that it has learned, and that was never held out, gets None.
    """
    found = {normalise(row.text): row.held_out for row in own}
    learned = classifier.manifest.trained.has(texts)
    new = [text for text, was in zip(texts, learned, strict=True) if not was and normalise(text) not in found]
    found.update(zip(map(normalise, new), members_answers(classifier, new, tags=True), strict=True))
    return [found.get(normalise(text)) for text in texts]


def members_answers(classifier: Classifier, texts: Sequence[str], *, tags: bool = False) -> list[Answer]:
    """Run the members on the texts. No text gets its own label."""
    if not texts:
        return []
    decision, found = decide_and_tag(classifier, texts) if tags else (decide(classifier, texts), None)
    marks = map(marks_of, found) if found else [None] * len(texts)
    return list(map(Answer, named(classifier.manifest, decision.guesses), decision.rejected.tolist(), marks))
