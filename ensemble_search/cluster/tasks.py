"""Work that fans out as plain Ray tasks: embedding texts, scoring ensembles, and predicting with stored members."""

import math
import tempfile
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import ray

from ensemble_search.cluster.supplies import Supplies
from ensemble_search.cluster.trials import Workers
from ensemble_search.errors import UserError
from ensemble_search.selection.exhaustive import count_by_part
from ensemble_search.selection.vote import Ballots
from trainables.catalog import AnyRecipe
from trainables.member import Floats, Ints

Name = TypeVar("Name")

_SUBSETS_PER_TASK = 512
_RETRIES = 5
_MEMORY = 2 * 2**30


def embed(
    workers: Workers, encoder: str, chunks: Mapping[Name, Sequence[str]], deadline: float
) -> Iterator[tuple[Name, Floats]]:
    """Each chunk's vectors, as they arrive, until the deadline."""
    task, slots = _task(_embed, workers, gpu=True)
    calls = ((name, task.remote(workers.supplies, encoder, texts)) for name, texts in chunks.items())
    return _gather(calls, slots, deadline, f"Embedding with {encoder}")


def predict(
    workers: Workers,
    members: Mapping[str, tuple[AnyRecipe, Path]],
    texts: Sequence[str],
    vectors: Mapping[str, Floats],
    deadline: float,
) -> Iterator[tuple[str, Floats]]:
    """Each saved member's logits for `texts`, as they arrive, until the deadline."""
    shared_texts, shared_vectors = ray.put(list(texts)), {name: ray.put(each) for name, each in vectors.items()}
    task, slots = _task(_predict, workers, gpu=False)

    def call(recipe: AnyRecipe, folder: Path) -> Any:
        files = {path.name: path.read_bytes() for path in folder.iterdir()}
        return task.remote(
            workers.supplies, recipe, files, shared_texts, shared_vectors.get(recipe.shared_encoder or "")
        )

    return _gather(((name, call(*member)) for name, member in members.items()), slots, deadline, "Predicting")


def score_subsets(ballots: Ballots, gold: Ints, parts: Ints, subsets: Ints) -> Ints:
    """`count_by_part`, with a chunk of the subsets to each task. A node's tasks all read one copy of the arrays."""
    if len(subsets) <= _SUBSETS_PER_TASK:
        return count_by_part(ballots, gold, parts, subsets)
    shared = [ray.put(value) for value in (ballots, gold, parts)]
    task = ray.remote(count_by_part).options(max_retries=_RETRIES)
    starts = range(0, len(subsets), _SUBSETS_PER_TASK)
    return np.concatenate(
        ray.get([task.remote(*shared, subsets[at : at + _SUBSETS_PER_TASK]) for at in starts]), axis=1
    )


def _embed(supplies: Supplies, encoder: str, texts: Sequence[str]) -> Floats:
    return supplies.encoders(encoder).embed(encoder, texts)


def _predict(
    supplies: Supplies, recipe: AnyRecipe, files: Mapping[str, bytes], texts: Sequence[str], vectors: Floats | None
) -> Floats:
    encoders = supplies.encoders(recipe.shared_encoder)
    if vectors is not None and recipe.shared_encoder:
        encoders.remember(recipe.shared_encoder, texts, vectors)
    with tempfile.TemporaryDirectory() as folder:
        for name, content in files.items():
            (Path(folder) / name).write_bytes(content)
        return recipe.load(Path(folder), encoders).logits(texts)


def _task(function: Any, workers: Workers, gpu: bool) -> tuple[Any, int]:
    request = workers.capacity.request(gpu, _MEMORY)
    resources = {"num_cpus": request["CPU"], "num_gpus": request.get("GPU", 0), "memory": request["memory"]}
    # Without max_calls, Ray ends a GPU worker after each task, and the encoder would be loaded for every chunk.
    return ray.remote(max_calls=0, max_retries=_RETRIES, **resources)(function), workers.capacity.slots(request)


def _gather(calls: Iterable[tuple[Name, Any]], slots: int, deadline: float, what: str) -> Iterator[tuple[Name, Any]]:
    """`calls` is drawn on only as places come free, so that few arguments are held at once."""
    calls, running = iter(calls), dict[Any, Name]()
    try:
        while time.monotonic() < deadline:
            running |= {ref: name for name, ref in islice(calls, 2 * slots - len(running))}
            if not running:
                return
            timeout = None if math.isinf(deadline) else max(0.0, deadline - time.monotonic())
            for ref in ray.wait(list(running), timeout=timeout)[0]:
                yield running.pop(ref), ray.get(ref)
    except ray.exceptions.RayError as error:
        cause = getattr(error, "cause", error)
        raise UserError(f"{what} failed on a worker: {type(cause).__name__}: {cause}") from error
    finally:
        for ref in running:
            ray.cancel(ref, force=True)
