"""Embedding each distinct text once per encoder, in chunks that are spread over the cluster and kept in the run."""

import time
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ensemble_search.data.splits import Rows
from ensemble_search.errors import failing_as
from ensemble_search.progress import ProgressBar, say
from ensemble_search.run.folder import Run
from ensemble_search.storage.files import content_key, digest
from ensemble_search.training.budget import TimeBudget
from ensemble_search.training.executor import Executor, Shared
from ensemble_search.training.pretrained import Pretrained, SharedFile
from trainables.arrays import Floats, Halves
from trainables.encoders import hub
from trainables.encoders.encoder import Encoder
from trainables.tags import token_counts

_TEXTS_PER_CHUNK = 500
# After the trainings, whose workers have ended, less work than this is done sooner by this process's own threads.
_SECONDS_WORTH_WORKERS = 10
# A worker needs about this long to load torch, transformers and CUDA. On a CPU most encoders need none of them.
_SECONDS_TO_START_GPU = 20


@dataclass(frozen=True)
class Embedder:
    rows: Rows
    run: Run
    pretrained: Pretrained
    executor: Executor
    budget: TimeBudget

    def embed(self, encoder: str, texts: Sequence[str], deadline: float) -> Floats | None:
        """Give a vector for each text, or None if that cannot be done by the deadline. The run keeps none of them."""
        source = self.pretrained.found[encoder]
        seconds = hub.embed_seconds(source.path, self.rows.shape(len(texts)))
        if seconds < min(_SECONDS_WORTH_WORKERS, deadline - time.monotonic()):
            with failing_as(f"Embedding with {encoder}"):
                return Encoder(source.path, exact=source.exact).embed(texts)
        cache = _VectorCache(source, run=None, tokens=False)
        return cache.of_texts(texts) if self._fill(cache, encoder, texts, deadline) else None

    def share(self, name: Shared, texts: Sequence[str], deadline: float, *, tokens: bool = False) -> bool:
        """Give later jobs the texts' vectors and, with `tokens`, those of their tokens. False if time ran out."""
        encoder, _ = name
        cache = _VectorCache(self.pretrained.found[encoder], self.run, tokens)
        if not self._fill(cache, encoder, texts, deadline):
            return False
        self.executor.share(name, cache.of_texts(texts))
        if tokens:
            self.executor.share((encoder, "tokens"), np.concatenate([cache.token_vectors[text] for text in texts]))
        return True

    def kept(self, encoder: str, texts: Sequence[str]) -> Floats:
        """Give a vector for each text, however long that takes. The run keeps them."""
        cache = _VectorCache(self.pretrained.found[encoder], self.run, tokens=False)
        self._fill(cache, encoder, texts, np.inf)
        return cache.of_texts(texts)

    def _fill(self, cache: "_VectorCache", encoder: str, texts: Sequence[str], deadline: float) -> bool:
        """Have the workers embed the texts that the cache lacks. False if that would end, or has ended, too late."""
        source, distinct = self.pretrained.found[encoder], list(dict.fromkeys(texts))
        cache.load(distinct)
        missing = [text for text in distinct if text not in cache.vectors]
        if not missing:
            return True
        chunks = _chunks(source, missing)
        counted = hub.embed_seconds(source.path, self.rows.shape(len(missing)))
        gpu = counted / min(len(chunks), self.executor.slots(False, 1)) > _SECONDS_TO_START_GPU
        seconds = self.budget.at_pace("embedding", gpu and self.executor.has_gpus, counted)
        if time.monotonic() + seconds / min(len(chunks), self.executor.slots(gpu, 1)) > deadline:
            return False
        if cache.vectors:
            share = f"{len(missing):,} of {len(distinct):,}"
            say(f"Embedding {share} texts with {encoder}; the run has the others' vectors")
        with ProgressBar(f"Embedding with {encoder}", len(chunks), len(missing)).shown() as bar:
            for key, done in self.executor.embed(encoder, chunks, deadline, cache.tokens, gpu):
                cache.store(key, chunks[key], done.vectors, done.tokens)
                self.budget.learn_pace(
                    "embedding", done.on_gpu, counted * len(done.vectors) / len(missing), done.seconds
                )
                bar.advance(len(done.vectors))
        return all(text in cache.vectors for text in missing)


class _VectorCache:
    """One encoder's vectors by text and, with `tokens`, only those of texts whose tokens' vectors are there too."""

    def __init__(self, source: SharedFile, run: Run | None, tokens: bool) -> None:
        self._run, self.tokens = run, tokens
        self._name = source.identity
        self.vectors: dict[str, Floats] = {}
        self.token_vectors: dict[str, Halves] = {}

    def of_texts(self, texts: Sequence[str]) -> Floats:
        return np.stack([self.vectors[text] for text in texts])

    def load(self, texts: Sequence[str]) -> None:
        """Read every stored chunk that holds one of the texts."""
        if self._run is None:
            return
        wanted = set(texts)
        for key, chunk in self._run.embedded_texts(self._name):
            if not wanted.isdisjoint(chunk) and (vectors := self._run.vectors(key)) is not None:
                of_tokens = self._run.vectors(_tokens_key(key)) if self.tokens else None
                if of_tokens is not None or not self.tokens:
                    self._remember(chunk, vectors, of_tokens)
                    wanted.difference_update(chunk)
            if not wanted:
                return

    def store(self, key: str, texts: Sequence[str], vectors: Floats, of_tokens: Halves | None) -> None:
        self._remember(texts, vectors, of_tokens)
        if self._run:
            self._run.store_vectors(key, vectors, self._name, texts)
            if of_tokens is not None:
                self._run.store_vectors(_tokens_key(key), of_tokens)

    def _remember(self, texts: Sequence[str], vectors: Floats, of_tokens: Halves | None) -> None:
        self.vectors.update(zip(texts, vectors, strict=True))
        if of_tokens is not None:
            self.token_vectors.update(zip(texts, np.split(of_tokens, token_counts(texts).cumsum())[:-1], strict=True))


def _chunks(source: SharedFile, texts: Sequence[str]) -> dict[str, Sequence[str]]:
    pieces = (texts[start : start + _TEXTS_PER_CHUNK] for start in range(0, len(texts), _TEXTS_PER_CHUNK))
    return {content_key({"encoder": source.key, "exact": source.exact, "texts": piece}): piece for piece in pieces}


def _tokens_key(key: str) -> str:
    return digest(f"{key} tokens".encode())[:24]
