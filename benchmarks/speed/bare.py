"""The bare encoder: a sentence encoder in PyTorch, which only embeds.

As a command, `python -m benchmarks.speed.bare ENCODER FILE` embeds a file that holds a JSON list of texts.
"""

import json
import sys
from collections.abc import Callable, Sequence
from pathlib import Path

import torch
from transformers import AutoModel, AutoTokenizer

_BATCH, _MOST_TOKENS = 32, 512


def bare_encoder(name: str) -> Callable[[Sequence[str]], torch.Tensor]:
    """Load an encoder, as a function that embeds texts, the shortest first."""
    tokenizer, model = AutoTokenizer.from_pretrained(name), AutoModel.from_pretrained(name).eval()

    @torch.inference_mode()
    def embed(texts: Sequence[str]) -> torch.Tensor:
        # Sorted by tokens, which leaves less padding than sorting by characters would.
        ids = sorted(tokenizer(list(texts), truncation=True, max_length=_MOST_TOKENS)["input_ids"], key=len)
        sums = []
        for start in range(0, len(ids), _BATCH):
            batch = tokenizer.pad({"input_ids": ids[start : start + _BATCH]}, return_tensors="pt")
            sums.append((model(**batch).last_hidden_state * batch["attention_mask"][..., None]).sum(dim=1))
        return torch.nn.functional.normalize(torch.cat(sums))

    return embed


if __name__ == "__main__":
    bare_encoder(sys.argv[1])(json.loads(Path(sys.argv[2]).read_bytes()))
