"""What a model answers for labelled texts without having been given their labels."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

from ensemble_search.model.classifier import Classifier, decide, decide_and_tag
from ensemble_search.model.manifest import Manifest
from ensemble_search.run.model_rows import Answer, ModelRow, marks_of, named, read_rows
from trainables.text import normalise


def rows_of(run: Path, manifest: Manifest) -> tuple[ModelRow, ...]:
    """Give the rows that a model of this run was given, with its held-out answers as far as the run has them.

    No search stored those of a model that `select`, `calibrate` or an earlier release wrote, so they are worked out.
    """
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
