"""The pretrained encoders that one process uses, each loaded once and run once per text."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from functools import cached_property, partial
from itertools import islice
from pathlib import Path

import numpy as np
from tokenizers import Encoding

from trainables.arrays import Floats, Halves, Ints
from trainables.encoders.bert_weights import BertWeights, is_bert
from trainables.encoders.folder import EncoderFolder
from trainables.encoders.pooling import unit
from trainables.encoders.threads import threaded_map, usable_threads
from trainables.member import EncoderSize, TokenStates
from trainables.tags import token_counts, tokenise

_TYPICAL_TOKENS = 14
_CHUNK = 4096
_CPU_BATCH_TOKENS = 256  # larger batches fall out of the cache
_GPU_BATCH_TOKENS = 16_384

Pass = tuple[list[int], list[Encoding], list[Floats]]
"""A batch's rows, its encodings, and its states at the middle layer and the last."""


class Encoder:
    """One encoder, loaded on first use. On a CPU, those like BERT run on ONNX Runtime, in int8 unless `exact`."""

    def __init__(self, path: Path, device: str = "cpu", exact: bool = False) -> None:
        self.folder = EncoderFolder(path)
        self._device, self._exact = device, exact
        self._vector_width = self.folder.width + self.folder.pooled_width

    @cached_property
    def has_fast_form(self) -> bool:
        return is_bert(self.folder)

    def cost(self, tokens: float = _TYPICAL_TOKENS) -> float:
        """Count the work of one text on a CPU, in the unit of `Member.cost`."""
        share = 0.45 if self.has_fast_form and not self._exact else 1.15
        return 2_000_000 + share * tokens * self.folder.multiply_adds

    def size(self) -> EncoderSize:
        weights = self.folder.count_weights()
        is_int8 = self.has_fast_form and not self._exact
        memory = max(2**30, 2 * weights) if is_int8 else 2**30 + 6 * weights  # torch, and a copy while it loads
        return EncoderSize(self.folder.width, self._vector_width, self.folder.multiply_adds, weights, memory)

    def load(self) -> None:
        """Load now, after which the folder is no longer read."""
        self.pooled(["a"])

    def hold(self) -> None:
        """Open the files, so that the folder is no longer read, but if possible build nothing until it is used."""
        if self._device == "cpu" and self.has_fast_form:
            self.folder.hold_tokenizer()
            _ = self._weights
        else:
            self.load()

    def pooled(self, texts: Sequence[str]) -> Floats:
        """Pool the last layer into unit vectors, (texts, pooled width)."""
        vectors = np.empty((len(texts), self.folder.pooled_width), dtype=np.float32)
        for rows, _, (_, last) in self._passes(texts):
            vectors[rows] = unit(self.folder.pooling(last))
        return vectors

    def embed(self, texts: Sequence[str]) -> Floats:
        """Compute unit vectors that hold the middle layer's mean beside the last layer's pooled vector.

        The last layer keeps what a text is about; the middle one also keeps how it is worded, which tells close intents
        apart.
        """
        vectors = np.empty((len(texts), self._vector_width), dtype=np.float32)
        for rows, _, (middle, last) in self._passes(texts):
            vectors[rows] = self._sentence_vectors(middle, last)
        return vectors

    def embed_with_tokens(self, texts: Sequence[str]) -> tuple[Floats, list[Halves]]:
        """Compute `embed` and `token_vectors` in one pass."""
        vectors, found = np.empty((len(texts), self._vector_width), dtype=np.float32), dict[int, Halves]()
        for rows, encodings, (middle, last) in self._passes(texts):
            vectors[rows] = self._sentence_vectors(middle, last)
            found |= self._tagger_vectors(texts, rows, encodings, middle)
        return vectors, [found[row] for row in range(len(texts))]

    def token_vectors(self, texts: Sequence[str]) -> list[Halves]:
        """Compute each text's (tokens, width) from the middle layer, which tags best and takes half a pass."""
        found: dict[int, Halves] = {}
        for rows, encodings, (middle,) in self._passes(texts, layers=1):
            found |= self._tagger_vectors(texts, rows, encodings, middle)
        return [found[row] for row in range(len(texts))]

    def pooled_with_tokens(self, texts: Sequence[str]) -> tuple[Floats, list[Floats]]:
        """Compute `pooled` and the last layer's token vectors in one pass."""
        vectors, found = np.empty((len(texts), self.folder.pooled_width), dtype=np.float32), {}
        for rows, encodings, (_, last) in self._passes(texts):
            vectors[rows] = unit(self.folder.pooling(last))
            for row, encoding, states in zip(rows, encodings, last, strict=True):
                found[row] = self._by_token(
                    texts[row], encoding, states, lambda rest: self.pooled_with_tokens([rest])[1][0]
                )
        return vectors, [found[row] for row in range(len(texts))]

    def tokens(self, texts: Sequence[str]) -> list[TokenStates]:
        """Compute each text's last-layer subword states, with their offsets and the pooled sentence vector."""
        found, pooling = {}, self.folder.pooling
        for rows, encodings, (_, last) in self._passes(texts):
            sentences = pooling.by_mode(pooling.modes[0], last)
            for row, encoding, states, sentence in zip(rows, encodings, last, sentences, strict=True):
                offsets = np.array(encoding.offsets, np.int64) - len(self.folder.prompt)
                subwords = np.logical_not(encoding.special_tokens_mask)
                if self.folder.prompt:
                    subwords &= offsets[:, 1] > 0
                found[row] = TokenStates(states[subwords], offsets[subwords].clip(min=0), sentence)
        return [found[row] for row in range(len(texts))]

    def _sentence_vectors(self, middle: Floats, last: Floats) -> Floats:
        mean = middle.sum(axis=1) / middle.shape[1]
        return unit(np.concatenate([unit(mean), unit(self.folder.pooling(last))], axis=1))

    def _tagger_vectors(
        self, texts: Sequence[str], rows: list[int], encodings: list[Encoding], middle: Floats
    ) -> dict[int, Halves]:
        found, scaled = {}, unit(middle) * np.float32(self.folder.width**0.5)
        for row, encoding, states in zip(rows, encodings, scaled, strict=True):
            vectors = self._by_token(texts[row], encoding, states, lambda rest: self.token_vectors([rest])[0])
            found[row] = vectors.astype(np.float16)
        return found

    def _by_token(
        self, text: str, encoding: Encoding, states: Floats, read: Callable[[str], Floats | Halves]
    ) -> Floats:
        """Average subwords' states into the taggers' tokens. `read` handles the rest of a text that was cut."""
        shares = self.folder.shares(text, encoding)
        vectors, tokens = shares @ states, tokenise(text)
        if encoding.overflowing and len(tokens) > 1:
            # The last token that was reached may have been cut.
            reached = max(1, int(np.flatnonzero(shares.any(axis=1)).max(initial=0)))
            vectors[reached:] = read(text[tokens[reached].start : tokens[-1].end])
        return vectors

    def _passes(self, texts: Sequence[str], layers: int = 2) -> Iterator[Pass]:
        """Run the encoder on batches of texts of one length, as far as the first so many of its two `layers`.

        With no padding, no work is wasted and no neighbour changes a sum.
        """

        def run(states: Callable[[Ints], Iterable[Floats]], rows: list[int]) -> Pass:
            batch = [encodings[row] for row in rows]
            return rows, batch, list(islice(states(np.array([each.ids for each in batch], np.int64)), layers))

        tokens = _CPU_BATCH_TOKENS if self._device == "cpu" else _GPU_BATCH_TOKENS
        for start in range(0, len(texts), _CHUNK):
            encodings = dict(enumerate(self.folder.tokenise(texts[start : start + _CHUNK]), start))
            by_length = defaultdict(list)
            for row, encoding in encodings.items():
                by_length[len(encoding)].append(row)
            batches = [
                alike[first : first + tokens // length]
                for length, alike in by_length.items()
                for first in range(0, len(alike), tokens // length)
            ]
            yield from threaded_map(partial(run, self._states), batches, self._threads)

    @cached_property
    def _threads(self) -> int:
        return usable_threads() if self._device == "cpu" and self.has_fast_form else 1  # torch has its own

    @cached_property
    def _weights(self) -> BertWeights:
        return BertWeights(self.folder, int8=not self._exact)

    @cached_property
    def _states(self) -> Callable[[Ints], Iterable[Floats]]:
        layers = [self.folder.depth // 2, self.folder.depth]
        if self._device == "cpu" and self.has_fast_form:
            from trainables.encoders.onnx_encoder import OnnxEncoder

            states = OnnxEncoder(self._weights, layers, int8=not self._exact).states
            del self._weights  # which closes the file
            return states
        from trainables.encoders.torch_encoder import TorchEncoder

        return TorchEncoder(self.folder, layers, self._device, mixed=not self._exact).states


class Encoders:
    """The `SharedEncoders` of one process."""

    def __init__(self, locate: Callable[[str], Path], device: str = "cpu", exact: Collection[str] = ()) -> None:
        self.locate = locate
        self.device = device
        self.exact = exact
        self._encoders: dict[str, Encoder] = {}
        self._vectors: defaultdict[str, dict[str, Floats]] = defaultdict(dict)
        self._token_vectors: defaultdict[str, dict[str, Halves]] = defaultdict(dict)
        self._keeps_tokens: set[str] = set()

    def embed(self, name: str, texts: Sequence[str]) -> Floats:
        """Embed texts, and keep their vectors until `forget`, so that several heads share one pass."""
        if not len(texts):
            return self._encoder_named(name).embed([])
        known = self._vectors[name]
        if new := [text for text in dict.fromkeys(texts) if text not in known]:
            if name in self._keeps_tokens:
                self._embed_with_tokens(name, new)
            else:
                known.update(zip(new, self._encoder_named(name).embed(new), strict=True))
        return np.array([known[text] for text in texts], dtype=np.float32)

    def token_vectors(self, name: str, texts: Sequence[str]) -> Halves:
        known = self._token_vectors[name]
        if new := [text for text in dict.fromkeys(texts) if text not in known]:
            if name in self._keeps_tokens:  # the heads have been asked, so these texts left the cascade before them
                known.update(zip(new, self._encoder_named(name).token_vectors(new), strict=True))
            else:
                self._embed_with_tokens(name, new)
        return np.concatenate([known[text] for text in texts] or [np.empty((0, self.width(name)), np.float16)])

    def keep_tokens(self, name: str) -> None:
        self._keeps_tokens.add(name)

    def remember_tokens(self, name: str, texts: Sequence[str], vectors: Halves) -> None:
        """Take token vectors that were computed elsewhere."""
        self._token_vectors[name].update(zip(texts, np.split(vectors, token_counts(texts).cumsum())[:-1], strict=True))

    def remember(self, name: str, texts: Sequence[str], vectors: Floats) -> None:
        """Take vectors that were computed elsewhere, without copying them; `embed` then loads no model for these."""
        self._vectors[name].update(zip(texts, vectors, strict=True))

    def open_all(self, names: Iterable[str]) -> None:
        """Open these encoders' files, so that their folders are no longer read. Each is built on first use."""
        for name in names:
            self._encoder_named(name).hold()

    def forget(self) -> None:
        """Drop the vectors, and keep the loaded models."""
        self._vectors.clear()
        self._token_vectors.clear()

    def tokens(self, name: str, texts: Sequence[str]) -> list[TokenStates]:
        """Compute each text's subword states. Unlike vectors, they are not kept."""
        return self._encoder_named(name).tokens(texts)

    def width(self, name: str) -> int:
        return self._encoder_named(name).folder.width

    def has_piece_of(self, name: str, text: str) -> bool:
        """Say whether an encoder reads more in a text than WordPiece's unknown piece."""
        folder = self._encoder_named(name).folder
        (encoding,) = folder.tokenise([text])
        pieces = zip(encoding.tokens, encoding.offsets, strict=True)
        return any(piece != "[UNK]" and end > len(folder.prompt) for piece, (_, end) in pieces)

    def _embed_with_tokens(self, name: str, texts: Sequence[str]) -> None:
        vectors, tokens = self._encoder_named(name).embed_with_tokens(texts)
        self._vectors[name].update(zip(texts, vectors, strict=True))
        self._token_vectors[name].update(zip(texts, tokens, strict=True))

    def _encoder_named(self, name: str) -> Encoder:
        if name not in self._encoders:
            self._encoders[name] = Encoder(self.locate(name), self.device, name in self.exact)
        return self._encoders[name]
