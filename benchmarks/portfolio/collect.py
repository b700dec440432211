"""Train every member once on draws of each set's training file, and store its logits on other rows and its CPU time.

No test row is read. Running it again resumes. Give it one thread, as a search's jobs have: OMP_NUM_THREADS=1.
"""

import argparse
import random
import time
from collections import defaultdict
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from benchmarks.measuring import preparing_in
from ensemble_search.data.dataset import Dataset, ReadOptions
from ensemble_search.data.factor_draft import draft_factors
from ensemble_search.data.sources import read_labelled
from ensemble_search.data.splits import Rows
from ensemble_search.execution.fit import job_task
from ensemble_search.model.classifier import scores
from ensemble_search.planning.config import Config
from ensemble_search.planning.members import configured_members
from ensemble_search.planning.presets import PRESETS
from ensemble_search.planning.spaces import SearchSpace
from ensemble_search.run.jobs import EntityData, Job, TrainingData
from ensemble_search.training.tuning.sampler import Sampler
from ensemble_search.training.tuning.scoring import trial_losses
from trainables.catalog import AnyRecipe
from trainables.encoders.encoder import Encoders
from trainables.objective import ONE_INTENT
from trainables.spans import without_overlaps
from trainables.tags import TagSet
from trainables.text import detect_language, normalise

INTENTS_BY_ROWS = {10: 40, 40: 25, 140: 15}
"""For each number of rows an intent, how many intents a draw has at most."""
DRAWS = {
    "banking77": (10, 40, 140),
    "hwu64": (10, 40, 140),
    "clinc150": (10, 40),
    "atis": (10, 140),
    "snips": (10, 140),
    "smp2017": (10, 40),
    "massive_zh": (10, 140),
    "massive_fr": (10, 40),
    "massive_th": (10,),
    "snips_slots": (10, 40),
    "hwu_slots": (10,),
    "atis_slots": (140,),
    "massive_zh_slots": (10,),
}
LEADING = ("tfidf", "small-", "large-kernel", "large-logistic", "large-quick", "extra", "crf-", "large-tagger")
"""The members whose names begin so are trained on every draw. The others, and tuning, are only on `WIDE` ones."""
WIDE = (
    "banking77-10",
    "hwu64-40",
    "hwu64-140",
    "massive_zh-140",
    "atis-140",
    "snips-140",
    "smp2017-40",
    "massive_fr-10",
    "snips_slots-40",
)
COSTLIEST = ("large-finetuned", "large-joint", "ciba", "l-mixed")
"""These are trained only on the `WIDEST` draws."""
WIDEST = ("banking77-10", "atis-140", "snips-140", "smp2017-40", "snips_slots-40")
IN_BEST = {"extra1-kernel", "extra2-kernel", *(name for each in PRESETS["best"].rounds for name in each.names)}
MOST_JUDGED, JUDGED_SHARE = 700, 0.35
TRIALS = 6


@dataclass(frozen=True)
class Draw:
    """Rows that train, and fold 0, which judges."""

    data: TrainingData
    encoders: Encoders

    def fitted(self, recipe: AnyRecipe) -> tuple[np.ndarray, float]:
        """Give a recipe's logits for the judged rows, or their tokens, and the CPU seconds of its training."""
        job = Job(name="", recipe=recipe, seed=1, held_out=(0,), keeps="logits")
        split, started = self.data.split(job), time.process_time()
        member = recipe.fit(job_task(job, self.data, split, self.encoders))
        seconds = time.process_time() - started
        return scores(member, self.data.rows.examples(split.predict).texts, tags=recipe.tags), seconds

    def tuned(self, space: SearchSpace) -> tuple[np.ndarray, float]:
        """Do the same for the best of a few settings, by rows that are set aside from the training rows."""
        sampler, losses, started = Sampler(space, [], seed=0), dict[AnyRecipe, float](), time.process_time()
        recipe = space.start
        while len(losses) < TRIALS:
            job = Job(name="", recipe=recipe, seed=1, held_out=(0,), keeps="score")
            task = job_task(job, self.data, self.data.split(job), self.encoders)
            losses[recipe], _ = trial_losses(job, recipe.fit(task), task)
            _, recipe = sampler.propose(losses) or (None, recipe)
        logits, _ = self.fitted(min(losses, key=losses.__getitem__))
        return logits, time.process_time() - started

    def embedding_seconds(self, recipe: AnyRecipe, kept: Path) -> float:
        """Embed all the texts for a recipe that reads their vectors, and count the training rows' share of the time."""
        texts, name = self.data.embedded_texts, recipe.shared_encoder
        if name is None:
            return 0.0
        if not (path := kept / f"{name.replace('/', '-')}.vectors.npz").exists():
            self.encoders.embed(name, ["load it"])
            started = time.process_time()
            tokens = self.encoders.token_vectors(name, texts) if recipe.tags else ()
            vectors = self.encoders.embed(name, texts)
            np.savez(path, vectors=vectors, tokens=tokens, seconds=time.process_time() - started)
        stored = np.load(path)
        self.encoders.remember(name, texts, stored["vectors"])
        if recipe.tags:
            self.encoders.remember_tokens(name, texts, stored["tokens"])
        return float(stored["seconds"]) * len(self.data.rows.outside_of((0,))) / len(texts)

    def gold(self) -> np.ndarray:
        rows, entities = self.data.rows, self.data.entities
        judged = np.flatnonzero(rows.folds == 0).tolist()
        if entities is None:
            return rows.labels[judged]
        return entities.tags.encode([rows.texts[row] for row in judged], [entities.spans[row] for row in judged])


def drawn(whole: Dataset, rows_per_intent: int) -> TrainingData:
    """Draw intents that are neighbours in the alphabet, which keeps most of those that are easily confused together."""
    rng, by_intent = random.Random(rows_per_intent), defaultdict(list)
    for row in {normalise(text): row for row, text in enumerate(whole.texts)}.values():
        by_intent[whole.labels[row]].append(row)
    usable = sorted(intent for intent, rows in by_intent.items() if len(rows) >= 8)
    count = min(len(usable), INTENTS_BY_ROWS[rows_per_intent])
    first = rng.randint(0, len(usable) - count)
    train, spare = [], []
    for intent in usable[first : first + count]:
        shuffled = rng.sample(by_intent[intent], len(by_intent[intent]))
        kept = min(rows_per_intent, round((1 - JUDGED_SHARE) * len(shuffled)))
        train += shuffled[:kept]
        spare += shuffled[kept:]
    taken = train + rng.sample(spare, min(len(spare), MOST_JUDGED))
    texts, labels = [whole.texts[row] for row in taken], [whole.labels[row] for row in taken]
    rows = Rows.held_out(Dataset(texts, labels, [""] * len(taken), taken), len(train), None, share=0, seed=0)
    data = TrainingData(rows, detect_language(texts), draft_factors(rows.intents))
    if not whole.entities:
        return data
    spans = [without_overlaps(whole.entities[row]) for row in taken]
    return replace(data, entities=EntityData(spans, (), TagSet.of(spans)))


def collect(draw: Draw, folder: Path, wanted: tuple[str, ...]) -> None:
    data, is_wide = draw.data, folder.name in WIDE
    folder.mkdir(parents=True, exist_ok=True)
    np.savez(folder / "draw.npz", gold=draw.gold(), language=data.language, rows=len(data.rows.outside_of((0,))))
    for name, member in configured_members("compact", Config(), data.language, (), ONE_INTENT).items():
        recipe = member.recipe
        suits = recipe.tags == bool(data.entities) and (data.factors or not recipe.uses_factors)
        is_due = folder.name in WIDEST if name.startswith(COSTLIEST) else is_wide or name.startswith(LEADING)
        if not suits or not is_due or name not in IN_BEST:
            continue
        for entry in [name, *([f"{name}-tuned"] if is_wide and recipe.cheap and not recipe.tags else [])]:
            if entry.startswith(wanted) and not (path := folder / f"{entry}.member.npz").exists():
                embedding = draw.embedding_seconds(recipe, folder)
                logits, seconds = draw.fitted(recipe) if entry == name else draw.tuned(member.space)
                np.savez(path, logits=logits, seconds=seconds, embedding=embedding)
                print(folder.name, entry, f"{seconds:.1f} s + {embedding:.1f} s", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=Path("../shared/data"))
    parser.add_argument("--out", type=Path, default=Path("runs/portfolio"))
    parser.add_argument("--sets", nargs="+", default=list(DRAWS), choices=DRAWS)
    parser.add_argument("--members", nargs="+", default=[""], help="only those whose names begin so")
    arguments = parser.parse_args()
    for name in arguments.sets:
        whole = read_labelled(next((arguments.data / name).glob("train.*")), ReadOptions())
        for rows_per_intent in DRAWS[name]:
            draw = Draw(drawn(whole, rows_per_intent), Encoders(preparing_in(arguments.out / "encoders")))
            collect(draw, arguments.out / f"{name}-{rows_per_intent}", tuple(arguments.members))


if __name__ == "__main__":
    main()
