"""Embedding each distinct text once per encoder, in chunks that are spread over the cluster and kept in the run."""

import json
import time
from collections.abc import Sequence

import numpy as np

from ensemble_search.budget import Budget
from ensemble_search.cluster import tasks
from ensemble_search.cluster.trials import Workers
from ensemble_search.files import digest
from ensemble_search.progress import Meter
from ensemble_search.run import Run
from trainables import hub
from trainables.member import Floats

_TEXTS_PER_CHUNK = 500


def embed(
    workers: Workers, budget: Budget, encoder: str, texts: Sequence[str], deadline: float, run: Run | None
) -> Floats | None:
    """A vector for each text, or None if that cannot be done by the deadline. Without a run, nothing is kept."""
    source, distinct = workers.supplies.sources[encoder], list(dict.fromkeys(texts))
    pieces = (distinct[start : start + _TEXTS_PER_CHUNK] for start in range(0, len(distinct), _TEXTS_PER_CHUNK))
    chunks = {digest(json.dumps([source.key, source.exact, piece]).encode())[:24]: piece for piece in pieces}
    vectors = {key: kept for key in chunks if run and (kept := run.vectors(key)) is not None}
    missing = {key: chunk for key, chunk in chunks.items() if key not in vectors}
    if missing:
        capacity, started = workers.capacity, time.monotonic()
        count, slots = sum(map(len, missing.values())), min(len(missing), capacity.slots(capacity.request(True, 1)))
        counted = hub.embed_seconds(source.path, workers.material.rows.shape(count)) / slots
        if started + budget.expect("embedding", capacity.has_gpus, counted) > deadline:
            return None
        with Meter(f"Embedding with {encoder}", len(missing), count, deadline).shown() as meter:
            for key, chunk in tasks.embed(workers, encoder, missing, deadline):
                vectors[key] = chunk
                if run:
                    run.store_vectors(key, chunk)
                meter.advance(len(chunk))
        if len(vectors) < len(chunks):
            return None
        budget.learn("embedding", capacity.has_gpus, counted, time.monotonic() - started)
    positions = {text: position for position, text in enumerate(distinct)}
    return np.concatenate([vectors[key] for key in chunks])[[positions[text] for text in texts]]
