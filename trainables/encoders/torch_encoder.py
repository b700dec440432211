"""An encoder in transformers: for fine-tuning, for GPUs, and for architectures that have no ONNX form here."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import torch
from transformers import MODEL_MAPPING, AutoConfig, AutoModel, AutoTokenizer
from transformers.utils import logging

from trainables.arrays import Floats, Ints
from trainables.encoders.bert_weights import BertWeights, is_bert
from trainables.encoders.folder import EncoderFolder
from trainables.neural.forking import survive_forks
from trainables.neural.layers import unplanned_attention


class TorchEncoder:
    """`layers` are those whose states are wanted, counted from 1; 0 is the embeddings."""

    def __init__(self, folder: EncoderFolder, layers: Sequence[int], device: str, mixed: bool) -> None:
        self._device = torch.device(device)
        self._model = load_transformer(folder.path).to(self._device)
        self._layers = layers
        self._mixed = mixed and self._device.type == "cuda"

    def states(self, ids: Ints) -> list[Floats]:
        """Compute the states of each of `layers`, (texts, length, width), for ids with no padding."""
        inputs = torch.from_numpy(ids).to(self._device)
        with (
            torch.no_grad(),
            unplanned_attention(),
            torch.autocast(self._device.type, torch.float16, enabled=self._mixed),
        ):
            result = self._model(input_ids=inputs, attention_mask=torch.ones_like(inputs), output_hidden_states=True)
        states = [*result.hidden_states[:-1], result.last_hidden_state]  # some have a norm after the last layer
        found = [states[layer].float() for layer in self._layers]
        if self._mixed and not all(layer.isfinite().all() for layer in found):
            self._mixed = False  # this encoder overflows float16
            return self.states(ids)
        return [layer.cpu().numpy() for layer in found]


def load_transformer(path: Path) -> Any:
    """Load an encoder in float32 and in evaluation mode, with no network, no pickle and no code of its own."""
    survive_forks()
    with _quiet():
        model, report = _loader(EncoderFolder(path))(
            dtype=torch.float32,
            local_files_only=True,
            use_safetensors=True,
            disable_mmap=True,  # or copying another file over this one would change the loaded weights
            trust_remote_code=False,
            # Kernels are code from the hub: transformers fetches them on a GPU, and wherever a config names one.
            use_kernels=False,
            attn_implementation=None,
            output_loading_info=True,
        )
    # transformers fills what is missing with random numbers. Only the pooler may be, since it is never used.
    if missing := sorted(name for name in report["missing_keys"] if "pooler" not in name):
        raise KeyError(missing[0])
    return model.eval()


def _loader(folder: EncoderFolder) -> Callable[..., Any]:
    """Give a function that loads the encoder. transformers cannot read rounded weights, so it is handed floats."""
    if not is_bert(folder) or not ((weights := BertWeights(folder)).is_int8 or weights.is_packed):
        return partial(AutoModel.from_pretrained, folder.path, return_dict=True)
    config = AutoConfig.from_pretrained(folder.path, local_files_only=True, trust_remote_code=False, return_dict=True)
    tensors = weights.float_tensors(config.max_position_embeddings)
    state = {name: torch.from_numpy(tensor) for name, tensor in tensors.items()}
    return partial(MODEL_MAPPING[type(config)].from_pretrained, None, config=config, state_dict=state)


def convert_tokenizer(source: Path, target: Path) -> None:
    """Write a tokenizer.json for an encoder that has only the older vocabulary files."""
    with _quiet():
        tokenizer = AutoTokenizer.from_pretrained(source, local_files_only=True, trust_remote_code=False)
    # With no vocabulary file at all, transformers makes up a tokeniser that knows only the special tokens.
    if len(tokenizer) <= len(tokenizer.all_special_tokens):
        raise ValueError(f"it has no {target.name} and no vocabulary")
    tokenizer.backend_tokenizer.save(str(target))


@contextmanager
def _quiet() -> Iterator[None]:
    """Silence transformers' log and progress bars during the block."""
    verbosity, bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity(logging.CRITICAL)
    logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(verbosity)
        if bars:
            logging.enable_progress_bar()
