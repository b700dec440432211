"""Finding an encoder's own files, and reading from them the settings that its prepared config holds."""

import json
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tokenizers import Tokenizer

from trainables.encoders.bert_weights import ARCHITECTURES, needs_torch
from trainables.encoders.download import PROMPTS, TOKENIZER_CONFIG, DownloadError, EncoderError, download, is_default
from trainables.encoders.folder import (
    CONFIG,
    DENSE_KEY,
    LOWER_CASE_KEY,
    PACKED_KEY,
    POOLING_KEY,
    PROMPT_KEY,
    SKIPPED_KEY,
    SOURCE_KEY,
    TORCH_KEY,
    EncoderFolder,
    most_subwords,
)
from trainables.encoders.modules import read_modules
from trainables.encoders.tokenizer import open_tokenizer

_E5 = re.compile(r"intfloat/(multilingual-)?e5-(small|base|large)(-v2|-unsupervised)?(@.*)?", re.IGNORECASE)
_PACKED = "sentence-transformers/paraphrase-multilingual-"  # these bear it well, and XLM-RoBERTa itself does not
OWN_CODE = "it needs code of its own, which is never run. Choose an architecture that transformers includes."
_BODY_CLASSES = {"AutoModel", "AutoModelForMaskedLM", "AutoModelForCausalLM"}
"""Code for one of these replaces the encoder itself, and not just a head on it."""


@dataclass(frozen=True)
class Source:
    """The files that an encoder is prepared from."""

    folder: Path
    hub_name: str = ""
    origin: str | None = None
    """The name of a download with its commit, where that is known."""


def find_source(name: str) -> Source:
    """Find or download an encoder's folder."""
    path = Path(name).expanduser()
    if path.is_dir():
        return Source(path)
    # What looks like a mistyped path must not turn into a download.
    if name.startswith((".", "~")) or path.is_absolute() or len(Path(name.split("@")[0]).parts) > 2 or path.exists():
        raise EncoderError(f"The encoder {name} is not a folder. Give a folder, or a Hugging Face name (owner/model).")
    folder, origin = download(name)
    return Source(folder, name, origin)


def source_of_copy(name: str, copy: Path, only_configs: bool) -> Source:
    """Find the commit that a copy was prepared from. The copy stands in for a default, and for one out of reach."""
    origin = EncoderFolder(copy).config.get(SOURCE_KEY)
    if origin is None or is_default(origin):
        return Source(copy, name, origin)
    try:
        folder, _ = download(origin, only_configs=True)
    except DownloadError:
        return Source(copy, name, origin)
    return Source(folder if only_configs else download(origin)[0], name, origin)


def config_with_additions(source: Source, tokenizer_file: Path) -> dict[str, Any]:
    """Read the encoder's config, and add our keys. A plain folder gets none, and so keeps its hash."""
    config = json.loads((source.folder / CONFIG).read_bytes())
    tokenizer = open_tokenizer(tokenizer_file.read_bytes(), most_subwords(config))
    prompt = _stored_prompt(source) or config.pop(PROMPT_KEY, None)
    keeps_capitals = tokenizer.normalizer.normalize_str("A") != tokenizer.normalizer.normalize_str("a")
    additions = {
        PROMPT_KEY: prompt,
        SOURCE_KEY: source.origin,
        TORCH_KEY: needs_torch(config),
        LOWER_CASE_KEY: config.get(LOWER_CASE_KEY, keeps_capitals),
        PACKED_KEY: config.get(PACKED_KEY, source.hub_name.startswith(_PACKED)),
    }
    _require_implemented(source.folder, config)
    if modules := read_modules(source.folder):
        additions[POOLING_KEY] = modules.modes[0] if len(modules.modes) == 1 else modules.modes
        additions[DENSE_KEY] = [
            {"activation": each.activation, "normalises_input": each.normalises_input} for each in modules.dense
        ]
        if prompt and not modules.includes_prompt:
            additions[SKIPPED_KEY] = _prompt_length(prompt, tokenizer)
    return config | {key: value for key, value in additions.items() if value}


def _require_implemented(source: Path, config: dict[str, Any]) -> None:
    """Refuse an encoder that transformers would silently take for the plain architecture."""
    if _BODY_CLASSES.intersection(config.get("auto_map", {})):
        raise NotImplementedError(OWN_CODE)
    if (source / TOKENIZER_CONFIG).is_file() and json.loads((source / TOKENIZER_CONFIG).read_bytes()).get("auto_map"):
        raise NotImplementedError("its tokeniser needs code of its own, which is never run. Choose another encoder.")
    positions = config.get("position_embedding_type", "absolute")
    if config.get("model_type") in ARCHITECTURES and positions != "absolute":
        raise NotImplementedError(f"transformers does not compute its {positions!r} positions. Choose another one.")


def _prompt_length(prompt: str, tokenizer: Tokenizer) -> int:
    """Count the prompt's subwords as sentence-transformers does: with an opening special one, and no closing one."""
    encoding = tokenizer.encode(prompt)
    return len(encoding) - encoding.special_tokens_mask[-1]


def _stored_prompt(source: Source) -> str | None:
    """Pick the encoder's prompt that suits short texts which are to be classified."""
    file = source.folder / PROMPTS
    stored = json.loads(file.read_bytes()) if file.is_file() else {}
    prompts = stored.get("prompts") or {}
    names = ("classification", "Classification", stored.get("default_prompt_name"), "query")
    # E5 stores none: only its model card says that every text needs one.
    return next(filter(None, map(prompts.get, names)), "query: " if _E5.fullmatch(source.hub_name) else None)
