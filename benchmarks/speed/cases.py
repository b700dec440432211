"""The models that are timed. Each is searched by `fast` on some rows of a training file, and given its other rows."""

import json
import random
from dataclasses import dataclass
from itertools import accumulate
from pathlib import Path

from benchmarks.long_texts import emails
from benchmarks.measuring import measured, product_command, write_rows
from ensemble_search.data.dataset import ReadOptions
from ensemble_search.data.sources import read_labelled

ENGLISH = "sentence-transformers/all-MiniLM-L6-v2"
MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
_MOST_TEXTS = 1000
_EMAILS = 30


@dataclass(frozen=True)
class Recipe:
    file: str
    rows: int
    flags: tuple[str, ...] = ()
    encoder: str = ENGLISH
    """The bare one, which is the model's own."""


RECIPES = {
    "intents": Recipe("banking77/train.csv", 9000),
    "entities": Recipe("snips_slots/train.jsonl", 1500),
    "values": Recipe("hwu64/train.csv", 2000, ("--builtin", "all")),
    "several-intents": Recipe("nlupp_hotels/all.jsonl", 500, ("--multi-label", "--no-entities")),
    "all-features": Recipe("nlupp_banking/all.jsonl", 1000, ("--multi-label", "--builtin", "all")),
    "french": Recipe("massive_fr/train.csv", 1200, encoder=MULTILINGUAL),
    "chinese": Recipe("smp2017/train.csv", 1500, encoder=MULTILINGUAL),
}
LONG = "long-texts"
"""The model of `intents`, with its texts hidden in e-mails of 100 to 600 words."""
CASES = [*RECIPES, LONG]


@dataclass(frozen=True)
class Case:
    run: Path
    held_out: Path
    texts: list[str]
    """Those of `held_out`."""
    encoder: str

    def texts_in(self, characters: int) -> int:
        """Count the first texts that fit in so many characters, and at least one."""
        return max(1, sum(total <= characters for total in accumulate(map(len, self.texts))))


def prepared(name: str, data: Path, runs: Path) -> Case:
    """Give a case, with a search only if `runs` does not have its model yet."""
    if name == LONG:
        short = prepared("intents", data, runs)
        made = emails(_labelled(short.held_out), "final", 1)[:_EMAILS]
        return Case(short.run, write_rows(runs / name / "held-out.csv", made), [text for text, _ in made], ENGLISH)
    recipe, run = RECIPES[name], runs / name / "run"
    train, held_out = (run.with_name(part + Path(recipe.file).suffix) for part in ("train", "held-out"))
    if not (run / "model").is_dir():
        _split(data / recipe.file, recipe.rows, train, held_out)
        measured(product_command("run", train, *recipe.flags, "--out", run), run.with_suffix(".log"))
    return Case(run, held_out, list(read_labelled(held_out, ReadOptions()).texts), recipe.encoder)


def _labelled(file: Path) -> list[tuple[str, str]]:
    dataset = read_labelled(file, ReadOptions())
    return list(zip(dataset.texts, dataset.labels, strict=True))


def _split(file: Path, count: int, train: Path, held_out: Path) -> None:
    """Write so many rows at random, and some others. No text is in both, as a model answers those from memory."""
    is_table = file.suffix == ".csv"
    lines = [line.decode() for line in file.read_bytes().splitlines()]
    rows = _labelled(file) if is_table else [(json.loads(line)["text"], line) for line in lines]
    rows = list({text.lower(): (text, rest) for text, rest in rows}.values())
    random.Random(0).shuffle(rows)
    train.parent.mkdir(parents=True, exist_ok=True)
    for path, some in (train, rows[:count]), (held_out, rows[count:][:_MOST_TEXTS]):
        if is_table:
            write_rows(path, some)
        else:
            path.write_text("\n".join(line for _, line in some), encoding="utf-8")
