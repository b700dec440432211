"""Preparing an encoder from Hugging Face or a local folder, and which encoders suit a language."""

import json
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from safetensors.numpy import save_file

from trainables.encoders.bert_weights import BertWeights, is_bert
from trainables.encoders.download import PROMPTS, SENTENCEPIECE, SHARDS, EncoderError, first_line, reraise_full_disk
from trainables.encoders.encoder import Encoder
from trainables.encoders.folder import (
    CONFIG,
    DENSE_WEIGHTS,
    INT8_WEIGHTS,
    PACKED_KEY,
    TOKENIZER,
    WEIGHTS,
    EncoderFolder,
)
from trainables.encoders.modules import read_modules
from trainables.encoders.source import OWN_CODE, Source, config_with_additions, find_source, source_of_copy
from trainables.encoders.tokenizer import pack_pieces
from trainables.member import Shape
from trainables.text import Language

MIN_AGREEMENT = 0.99
"""Below this figure from `check_fast_form`, an encoder should run in full precision."""

_COST_PER_SECOND = 4e10


@dataclass(frozen=True)
class DefaultEncoders:
    small: str
    large: str
    bert: str
    """The encoder of CIBA's BERT variant."""
    extra: tuple[str, ...]
    """Further ones to try if time allows, the most promising first."""


_MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
DEFAULT_ENCODERS: dict[Language, DefaultEncoders] = {
    "en": DefaultEncoders(
        small="sentence-transformers/all-MiniLM-L6-v2",
        large="sentence-transformers/all-mpnet-base-v2",
        bert="google-bert/bert-base-uncased",
        extra=("sentence-transformers/all-MiniLM-L12-v2", "intfloat/e5-small-v2"),
    ),
    "zh": DefaultEncoders(
        small=_MULTILINGUAL, large="google-bert/bert-base-chinese", bert="google-bert/bert-base-chinese", extra=()
    ),
    "other": DefaultEncoders(
        small=_MULTILINGUAL,
        large="sentence-transformers/paraphrase-multilingual-mpnet-base-v2",
        bert="google-bert/bert-base-multilingual-cased",
        extra=("FacebookAI/xlm-roberta-base",),
    ),
}


def prepare(name: str, folder: Path, copy: Path | None = None) -> None:
    """Write all that the encoder needs offline into `folder`. The same encoder always gives the same bytes.

    `name` is a local folder or a Hugging Face name, which may end in `@revision`. Nothing is written unless the
    encoder runs. `copy` is an earlier result for a download, whose commit is kept.
    """
    found = find_source(name) if copy is None else source_of_copy(name, copy, only_configs=False)
    source = found.folder
    if not (source / CONFIG).is_file():
        raise EncoderError(f"The encoder {name} has no {CONFIG}. Name a folder that `save_pretrained` wrote.")
    if not (source / WEIGHTS).is_file() and not (source / SHARDS).is_file():
        raise EncoderError(
            f"The encoder {name} has no {WEIGHTS}. Other weight files can run code when they are loaded, so they are "
            "never read. Convert it to safetensors, or choose another encoder."
        )
    pieces = any((source / file).is_file() for file in SENTENCEPIECE)
    if pieces and not (source / TOKENIZER).is_file() and not find_spec("sentencepiece"):
        raise EncoderError(
            f"The encoder {name} has a SentencePiece model in place of {TOKENIZER}. Run `pip install sentencepiece` on "
            "this machine, so that it can be converted. Neither workers nor a served model need that package."
        )
    folder.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=folder.parent, prefix=".encoder-") as aside:
        with _explaining_failure(name):
            _copy_files(found, Path(aside))
            write_int8(Path(aside))
            _try_out(Path(aside))
        folder.mkdir(exist_ok=True)
        for optional in INT8_WEIGHTS, DENSE_WEIGHTS:
            (folder / optional).unlink(missing_ok=True)
        for file in list(Path(aside).iterdir()):
            file.replace(folder / file.name)


def find_current(name: str, copies: Sequence[Path]) -> Path | None:
    """Find the prepared copy of a download that `prepare` would not change."""

    def is_basic(copy: Path) -> bool:
        pooling = EncoderFolder(copy).pooling
        return pooling.modes in [("mean",), ("cls",)] and not pooling.skipped and not pooling.layers

    # Offline, a copy that has lost some of its pooling looks current too, so the others go first.
    for copy in sorted(copies, key=is_basic):
        source = source_of_copy(name, copy, only_configs=True)
        with _explaining_failure(name):
            if config_with_additions(source, copy / TOKENIZER) == EncoderFolder(copy).config:
                return copy
    return None


def write_int8(folder: Path) -> None:
    """Write the int8 file beside the weights, if the encoder has a fast form and is not in int8 already.

    A large word table is first packed in the weights' own file, so that every device and precision reads the same one.
    """
    encoder = EncoderFolder(folder)
    if not is_bert(encoder) or BertWeights(encoder).is_int8:
        return
    if encoder.config.get(PACKED_KEY) and not BertWeights(encoder).is_packed:
        save_file(BertWeights(encoder).packed_tensors(encoder.unread_pieces()), folder / WEIGHTS)
    save_file(BertWeights(encoder).int8_tensors(), folder / INT8_WEIGHTS)


def settle_precision(folder: Path, texts: Sequence[str], shrink: bool) -> bool:
    """Tell whether a fine-tuned encoder's int8 vectors of these texts are close. If so, `shrink` stores it so."""
    if shrink:
        write_int8(folder)
    is_close = (check_fast_form(folder, texts) or 0) >= MIN_AGREEMENT
    EncoderFolder(folder).weights(int8=is_close).replace(folder / WEIGHTS)
    (folder / INT8_WEIGHTS).unlink(missing_ok=True)
    return is_close


def embed_seconds(folder: Path, shape: Shape) -> float:
    """Estimate the time that one CPU core takes to load the encoder and embed `shape.rows` texts."""
    subwords = 2 + 1.15 * shape.tokens
    return 1 + shape.rows * Encoder(folder).cost(subwords) / _COST_PER_SECOND


def check_fast_form(folder: Path, texts: Sequence[str]) -> float | None:
    """Measure the mean cosine between the texts' int8 and float32 vectors. None if there is no int8 form."""
    fast = Encoder(folder)
    if not fast.has_fast_form or not len(texts):
        return None
    return float((fast.embed(texts) * Encoder(folder, exact=True).embed(texts)).sum(axis=1).mean())


def _copy_files(found: Source, target: Path) -> None:
    """Copy an encoder into our layout: convert its tokeniser if need be, add our config keys, and join any shards."""
    source = found.folder
    if (source / TOKENIZER).is_file():
        shutil.copyfile(source / TOKENIZER, target / TOKENIZER)
    else:
        from trainables.encoders.torch_encoder import convert_tokenizer

        convert_tokenizer(source, target / TOKENIZER)
    (target / TOKENIZER).write_bytes(pack_pieces((target / TOKENIZER).read_bytes()))

    config = config_with_additions(found, target / TOKENIZER)
    (target / CONFIG).write_text(json.dumps(config, indent=2, sort_keys=True), encoding="utf-8")
    if (modules := read_modules(source)) and modules.dense:
        layers = enumerate(layer.tensors() for layer in modules.dense)
        save_file({f"{at}.{name}": each[name] for at, each in layers for name in each}, target / DENSE_WEIGHTS)
    elif (source / DENSE_WEIGHTS).is_file():  # it has been prepared before
        shutil.copyfile(source / DENSE_WEIGHTS, target / DENSE_WEIGHTS)

    if (source / WEIGHTS).is_file():
        shutil.copyfile(source / WEIGHTS, target / WEIGHTS)
    else:
        from safetensors import torch

        shards = sorted(set(json.loads((source / SHARDS).read_bytes())["weight_map"].values()))
        tensors: dict[str, Any] = {}
        for shard in shards:
            tensors |= torch.load_file(source / Path(shard).name)
        torch.save_file(tensors, target / WEIGHTS, {"format": "pt"})


def _try_out(folder: Path) -> None:
    """Embed a few texts, and raise if the vectors are not finite or the prompt leaves no room for a text."""
    encoder = Encoder(folder)
    if not np.isfinite(encoder.embed(["", "Is it ready? 你好", "a " * 200])).all():
        raise ValueError("its vectors are not finite")
    if encoder.folder.prompt and encoder.folder.tokenise(["a"])[0].overflowing:
        raise NotImplementedError(f"its prompt leaves no room for a text. Shorten it in {PROMPTS}.")


@contextmanager
def _explaining_failure(name: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # tokenizers and ONNX Runtime raise nothing narrower
        reraise_full_disk(error)
        raise EncoderError(f"The encoder {name} cannot be used: {_explain_failure(error)}") from error


def _explain_failure(error: Exception) -> str:
    if "trust_remote_code" in str(error):
        return OWN_CODE
    if isinstance(error, NotImplementedError | ImportError):  # these say what to do
        return first_line(error)
    if isinstance(error, KeyError):
        return f"its files lack {error}. Check that its config and its weights belong together."
    return f"{first_line(error).rstrip('.')}. Check that its files are complete, and that it is a text encoder."
