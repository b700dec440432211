"""What a large vocabulary, many entity types and a long list cost.

`table` searches with the multilingual encoder's word table packed and in int8, and scores on other training rows.
`types` parts each of SNIPS's entity types by a hash of its values. `lists` loads a model that has made-up names listed.
"""

import argparse
import json
import random
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory
from zlib import crc32

import numpy as np

from benchmarks.light.shipping import megabytes
from benchmarks.light.small_search import drawn
from ensemble_search import search
from ensemble_search.data.dataset import ReadOptions
from ensemble_search.data.sources import read_labelled
from ensemble_search.model.classifier import decide
from ensemble_search.selection.entities.judge import span_f1
from trainables.encoders.download import download
from trainables.encoders.encoder import Encoders
from trainables.encoders.hub import DEFAULT_ENCODERS
from trainables.member import LabelledTexts, Task
from trainables.spans import Span
from trainables.taggers.crf.recipe import CrfRecipe
from trainables.tags import TagSet

_TRAINING_ROWS = {"massive_fr": 1000, "massive_th": 1000, "smp2017": 1300, "massive_zh": 9500}
_LOAD = """
import sys, time, psutil
from ensemble_search import Classifier
began = time.process_time()
classifier = Classifier.load(sys.argv[1])
print(f"{time.process_time() - began:.2f} | {psutil.Process().memory_info().rss / 1e6:.0f}")
"""


def table(data: Path, folder: Path) -> None:
    unpacked, _ = download(DEFAULT_ENCODERS["other"].small)  # named as a folder, it is not packed
    (config := folder / "unpacked.toml").write_text(f'[encoders]\nsmall = "{unpacked}"\n')
    print("| Set | Table | Model, MB | Held-out rows | Accuracy, % |\n|---|---|---|---|---|")
    for name, rows in _TRAINING_ROWS.items():
        train, held_out = drawn(data / name / "train.csv", rows, 100, folder)
        scored = read_labelled(held_out, ReadOptions())
        for kind, own in ("int8", config), ("packed", None):
            with TemporaryDirectory() as run:
                classifier = search(train, out=run, config=own)
                guesses = np.array(classifier.intents)[decide(classifier, scored.texts).guesses]
                size, accuracy = megabytes(Path(run, "model")), 100 * np.mean(guesses == scored.labels)
            print(f"| {name} | {kind} | {size:.1f} | {len(scored)} | {accuracy:.2f} |", flush=True)


def _parted(text: str, span: Span, parts: int) -> Span:
    return span._replace(entity=f"{span.entity}{crc32(text[span.start : span.end].lower().encode()) % parts}")


def types(data: Path, folder: Path) -> None:
    rows = read_labelled(data / "snips_slots" / "train.jsonl", ReadOptions())
    picked = random.Random(0).sample(list(zip(rows.texts, rows.entities, strict=True)), 4000)
    texts, labels = [text for text, _ in picked], np.zeros(2000, dtype=np.int64)
    print("| Entity types | CPU seconds to train and tag | F1, % |\n|---|---|---|")
    for parts in 1, 14:
        spans = [[_parted(text, span, parts) for span in row] for text, row in picked]
        train, tags = LabelledTexts(texts[:2000], labels, spans[:2000]), TagSet.of(spans[:2000])
        task = Task(("any",), train, LabelledTexts([], labels[:0]), "en", 0, Encoders(Path), tags=tags)
        began = time.process_time()
        found = tags.decode(texts[2000:], np.exp(CrfRecipe().fit(task).tag_logits(texts[2000:])))
        print(f"| {len(tags.kinds)} | {time.process_time() - began:.1f} | {100 * span_f1(spans[2000:], found):.1f} |")


def lists(data: Path, folder: Path) -> None:
    rng = random.Random(0)
    rows = rng.sample((data / "snips_slots" / "train.jsonl").read_text(encoding="utf-8").splitlines(), 200)
    syllables = [first + second for first in "bdfgklmnprstvz" for second in "aeioué"]
    print("| List values | CPU seconds to load | Memory, MB |\n|---|---|---|")
    for count in 20, 200_000:
        names = (" ".join("".join(rng.choices(syllables, k=3)).title() for _ in range(2)) for _ in range(count))
        listed = json.dumps({"entity": "artist", "values": {name: [] for name in names}})
        (train := folder / f"{count}.jsonl").write_text("\n".join([*rows, listed]), encoding="utf-8")
        search(train, out=folder / str(count))
        figures = subprocess.check_output([sys.executable, "-c", _LOAD, folder / str(count)], text=True)
        print(f"| {count:,} | {figures.strip()} |", flush=True)


def main() -> None:
    parts = {part.__name__: part for part in (table, types, lists)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=list(parts))
    parser.add_argument("--data", type=Path, default=Path("../shared/data"))
    arguments = parser.parse_args()
    with TemporaryDirectory() as folder:
        parts[arguments.part](arguments.data, Path(folder))


if __name__ == "__main__":
    main()
