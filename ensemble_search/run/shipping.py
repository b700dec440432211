"""From a policy over a finished run's members to a model folder, and what that model costs."""

import math
import time
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from ensemble_search.model.agreement import SavedMember
from ensemble_search.model.classifier import Classifier, answer
from ensemble_search.model.entities.tagging import Tagging
from ensemble_search.model.export import CHECKED_ROWS, write_model
from ensemble_search.model.policy import Policy
from ensemble_search.run.folder import Run
from ensemble_search.run.records import FinishedSearch, PoolMember
from ensemble_search.storage.arrow import Scored
from trainables.arrays import Ints
from trainables.tags import token_counts

_TIMED_SECONDS = 0.3


def ship(
    run: Run, finished: FinishedSearch, policy: Policy, folder: Path, tagging: Tagging | None = None
) -> Classifier:
    """Write a model of a finished search into `folder`, and load it. `tagging` defaults to the search's winner."""
    tagging = tagging or next((option.tagging for option in finished.taggings), None)
    intents = finished.subject.intents
    used = {member.entry.name: member for member in finished.members if member.entry.name in policy.members}
    scored = {name: run.logits(member.shipped, intents) for name, member in used.items()}
    counts = Counter(text for each in scored.values() for text in dict.fromkeys(each.texts))
    members = {name: _saved_member(run, member, scored[name], counts, intents) for name, member in used.items()}
    encoders = {name: run.encoder(key) for name, key in finished.encoders.items()}
    taggers = _saved_taggers(run, finished, tagging)
    return write_model(folder, finished.subject, policy, members, encoders, tagging, taggers, previous_of(run, folder))


def previous_of(run: Run, folder: Path) -> Path | None:
    """Say where the model in `folder` is kept when another replaces it. Only the run's own model is kept."""
    return run.folder / "previous" if folder.resolve() == run.model.resolve() else None


def _saved_member(
    run: Run, member: PoolMember, scored: Scored, counts: Counter[str], intents: Sequence[str]
) -> SavedMember:
    """Gather a member's files, and the logits that it is checked against. `counts` has each text's members."""
    # The texts that all members have logits for come first, as only those show what the members decide together.
    shuffled = np.random.default_rng(0).permutation(len(scored.texts)).tolist()
    rows = sorted(shuffled, key=lambda row: -counts[scored.texts[row]])[:CHECKED_ROWS]
    texts, logits = [scored.texts[row] for row in rows], scored.logits[rows]
    held_out = logits.copy()
    for fold in (run.logits(job, intents) for job in member.folds if job != member.shipped):
        positions = {text: row for row, text in enumerate(fold.texts)}
        found = [row for row, text in enumerate(texts) if text in positions]
        held_out[found] = fold.logits[[positions[texts[row]] for row in found]]
    return SavedMember(member.recipe, run.member(member.shipped.key), texts, logits, held_out)


def _saved_taggers(run: Run, finished: FinishedSearch, tagging: Tagging | None) -> dict[str, SavedMember]:
    saved = {}
    for each in finished.taggers:
        if tagging and each.entry.name in tagging.taggers:
            tagged = run.tag_logits(each.shipped, tagging.tags)
            texts = tagged.texts[:CHECKED_ROWS]
            logits = tagged.logits[: token_counts(texts).sum()]
            saved[each.entry.name] = SavedMember(each.recipe, run.member(each.shipped.key), texts, logits)
    return saved


def sample_texts(run: Run, finished: FinishedSearch, count: int = 200) -> list[str]:
    """Draw some of the select rows' texts, in a fixed random order."""
    texts = run.logits(finished.members[0].folds[0], finished.subject.intents).texts
    return [texts[row] for row in np.random.default_rng(0).permutation(len(texts))[:count]]


def latency_ms(classifier: Classifier, texts: Sequence[str], exits: Ints) -> float:
    """Measure the mean time to answer one new text on its own. `exits` has the stage at which each select row left.

    The refitted members have learned the texts, which would all leave at once. So each stage is timed by force.
    """
    manifest, total = classifier.manifest, 0.0
    for stage, count in zip(*np.unique(exits, return_counts=True), strict=True):
        *earlier, last = manifest.policy.stages[: stage + 1]
        closed = [each.model_copy(update={"exit_confidence": math.inf}) for each in earlier]
        forced = manifest.model_copy(update={"policy": manifest.policy.with_stages(*closed, last)})
        total += count * _seconds_a_text(Classifier(forced, classifier.members, classifier.encoders), texts)
    return 1000 * float(total) / len(exits)


def _seconds_a_text(classifier: Classifier, texts: Sequence[str]) -> float:
    answer(classifier, texts[:1])  # loads its encoders
    started, answered = time.perf_counter(), 0
    while answered < len(texts) and (answered < 20 or time.perf_counter() - started < _TIMED_SECONDS):
        answer(classifier, [texts[answered]])
        answered += 1
    return (time.perf_counter() - started) / answered


def folder_bytes(folder: Path) -> int:
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())
