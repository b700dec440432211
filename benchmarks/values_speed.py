"""Texts a second with values resolved and all of `--builtin` found, against the same model with neither.

    python -m benchmarks.values_speed FILE [--members NAME,...] [--no-entities] [--out RUN]

FILE is NLU++ Banking as JSON Lines. A model is searched on its first rows, and the other rows are timed.
"""

import argparse
import json
import tempfile
import time
from pathlib import Path

from ensemble_search import Classifier, search
from ensemble_search.model.entities.kinds import Values

_TRAINED, _ROUNDS = 400, 5


def best_seconds(models: list[Classifier], texts: list[str], batch: int) -> list[float]:
    """Time the models in turns, and keep each one's best round."""
    rounds = []
    for _ in range(_ROUNDS):
        for model in models:
            started = time.perf_counter()
            for start in range(0, len(texts), batch):
                model.predict(texts[start : start + batch])
            rounds.append(time.perf_counter() - started)
    return [min(rounds[at :: len(models)]) for at in range(len(models))]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path)
    parser.add_argument("--members", help="Default: those of the preset fast.")
    parser.add_argument("--no-entities", action="store_true", help="Train no tagger, which makes the model quicker.")
    parser.add_argument("--out", type=Path, help="Keep the run here, and resume it next time.")
    arguments = parser.parse_args()
    lines = arguments.file.read_text(encoding="utf-8").splitlines()
    with tempfile.TemporaryDirectory() as folder:
        data = Path(folder, "train.jsonl")
        data.write_text("\n".join(lines[:_TRAINED]), encoding="utf-8")
        settings = {"members": arguments.members, "no_entities": arguments.no_entities, "multi_label": True}
        model = search(data, out=arguments.out or Path(folder, "run"), builtin="all", **settings)
    without = Classifier(model.manifest.model_copy(update={"values": Values()}), model.members, model.encoders)
    texts = [json.loads(line)["text"] for line in lines[_TRAINED:]][:1000]
    has_value = [any("resolved" in entity for entity in each["entities"]) for each in model.predict(texts)]
    plain = [text for text, has in zip(texts, has_value, strict=True) if not has]
    print(f"{', '.join(model.members)}. {sum(has_value) / len(texts):.0%} of the texts have a value.")
    print(f"{'texts':14} {'batch':>5} {'without':>9} {'with':>9} {'ratio':>6} {'µs more':>8}")
    for name, some, batch in ("all", texts, 1000), ("all", texts[:300], 1), ("with no value", plain, 1000):
        before, after = (each / len(some) for each in best_seconds([without, model], some, batch))
        more = 1e6 * (after - before)
        print(f"{name:14} {batch:5} {1 / before:9.0f} {1 / after:9.0f} {before / after:6.2f} {more:8.1f}")


if __name__ == "__main__":
    main()
