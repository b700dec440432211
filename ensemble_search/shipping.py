"""From a finished run's stored jobs to a pool, and from a policy over that pool to a model folder."""

import time
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from ensemble_search.bundle import Bundle
from ensemble_search.export import Shipped, write_model
from ensemble_search.policy import Policy
from ensemble_search.records import Finished, PoolMember
from ensemble_search.run import Run
from ensemble_search.selection.pool import Pool
from trainables.member import Ints

_CHECKED_ROWS = 128
_TIMED_SECONDS = 1.0


def load_pool(run: Run, members: Sequence[PoolMember], intents: Sequence[str], rows: Ints | None = None) -> Pool:
    logits = {}
    for member in members:
        folds = [run.logits(job, intents) for job in member.folds]
        logits[member.entry.name] = np.concatenate([fold.logits for fold in folds])
    gold = np.concatenate([fold.gold for fold in folds])
    return Pool.of((member.entry for member in members), logits, gold, np.arange(len(gold)) if rows is None else rows)


def ship(run: Run, finished: Finished, policy: Policy, folder: Path) -> Bundle:
    members = {}
    for member in finished.members:
        if member.entry.name in policy.members:
            scored = run.logits(member.shipped, finished.subject.intents)
            some = slice(None, None, -(-len(scored.texts) // _CHECKED_ROWS))
            saved = run.member(member.shipped.key)
            members[member.entry.name] = Shipped(member.recipe, saved, scored.texts[some], scored.logits[some])
    encoders = {name: run.encoder(key) for name, key in finished.encoders.items()}
    return write_model(folder, finished.subject, policy, members, encoders)


def sample_texts(run: Run, finished: Finished, count: int = 200) -> list[str]:
    """Select rows, in a fixed random order."""
    texts = run.logits(finished.members[0].folds[0], finished.subject.intents).texts
    return [texts[row] for row in np.random.default_rng(0).permutation(len(texts))[:count]]


def latency_ms(bundle: Bundle, texts: Sequence[str]) -> float:
    """The mean time to answer one text on its own."""
    started, answered = time.perf_counter(), 0
    while answered < len(texts) and (answered < 20 or time.perf_counter() - started < _TIMED_SECONDS):
        bundle.answer([texts[answered]])
        answered += 1
    return 1000 * (time.perf_counter() - started) / answered


def folder_bytes(folder: Path) -> int:
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())
