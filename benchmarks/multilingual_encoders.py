"""`fast` on each multilingual encoder, and TF-IDF alone, in languages other than English and Chinese.

Each search is given a set's train.csv, and is scored on its validation.csv. The runs are kept in --out.
"""

import argparse
from pathlib import Path

from benchmarks.measuring import searched
from trainables.encoders.hub import DEFAULT_ENCODERS

_OTHER = DEFAULT_ENCODERS["other"]


def accuracy(data: Path, encoder: str | None, out: Path) -> float:
    """Without an encoder, it is that of TF-IDF."""
    run, flags = out / f"{data.name}-{Path(encoder or 'tfidf').name}", ["--members", "tfidf"]
    if encoder:
        out.mkdir(parents=True, exist_ok=True)
        (config := out / "encoder.toml").write_text(f'[encoders]\nsmall = "{encoder}"\n')
        flags = ["--config", str(config)]
    return 100 * searched(run, data / "train.csv", "--test", data / "validation.csv", *flags)[0]["test"]["accuracy"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=Path("../shared/data"))
    parser.add_argument("--out", type=Path, default=Path("runs/languages"))
    parser.add_argument("--sets", nargs="+", default=["massive_fr", "massive_th"])
    parser.add_argument("--encoders", nargs="+", default=[_OTHER.small, _OTHER.large, *_OTHER.extra, _OTHER.bert])
    arguments = parser.parse_args()
    print(f"| | {' | '.join(arguments.sets)} |\n|---{'|---' * len(arguments.sets)}|")
    for encoder in [None, *arguments.encoders]:
        cells = (f"{accuracy(arguments.data / name, encoder, arguments.out):.2f}" for name in arguments.sets)
        print(f"| {encoder or 'TF-IDF alone'} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
