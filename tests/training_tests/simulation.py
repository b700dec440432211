"""A search whose jobs take made-up time on a made-up clock, and give made-up logits. The stages are the real ones."""

import time
import zlib
from collections import defaultdict, deque
from dataclasses import dataclass, field, replace
from types import SimpleNamespace

import numpy as np

from ensemble_search.data.splits import Rows
from ensemble_search.model.policy import Policy
from ensemble_search.planning.plan import Plan
from ensemble_search.run.folder import Run
from ensemble_search.run.jobs import LOGITS, EntityData, JobResult
from ensemble_search.run.records import JobLog
from ensemble_search.selection.held_out import load_held_out
from ensemble_search.selection.intents.exhaustive import count_by_part
from ensemble_search.selection.select import select
from ensemble_search.storage.arrow import Scored, dump_logits
from ensemble_search.training.refit import Refitted, refit
from ensemble_search.training.runner import Runner
from ensemble_search.training.train import train
from trainables.member import EncoderSize

INTENTS = 4
SIZES = {
    "sentence-transformers/all-MiniLM-L6-v2": EncoderSize(384, 768, 10_616_832, 23_000_000),
    "sentence-transformers/all-MiniLM-L12-v2": EncoderSize(384, 768, 21_233_664, 33_000_000),
    "intfloat/e5-small-v2": EncoderSize(384, 768, 21_233_664, 33_000_000),
    "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2": EncoderSize(384, 768, 21_233_664, 118_000_000),
}


def noise(name, *shape):
    return np.random.default_rng(zlib.crc32(name.encode())).normal(size=shape)


@dataclass
class Cluster:
    """Like Tune, it asks for one job more than it has places for."""

    data: object
    weak: tuple = ()
    """The families whose members know little."""
    tuning_pays: bool = False
    pace: float = 0.5
    """Seconds for one that is counted."""
    places: int = 2
    now: float = 0.0
    has_gpus: bool = False
    done: list = field(default_factory=list)
    """Each finished job, with its start and end."""
    notes: tuple = ()
    dropped: list = field(default_factory=list)
    memory: dict = field(default_factory=dict)
    """What each job was given."""

    def slots(self, gpu, memory):
        return self.places

    def run(self, queue, memory):
        waiting, running = deque(), []
        while True:
            while len(waiting) + len(running) <= self.places and (job := queue.next()):
                waiting.append(job)
                self.memory[job] = memory
            while waiting and len(running) < self.places:
                job = waiting.popleft()
                running.append((job, self.now, self.now + self._seconds(job)))
            if not running:
                return
            job, start, end = first = min(running, key=lambda each: each[2])
            while self.now < end:
                self.now = min(end, self.now + 10)
                if queue.expired():
                    self.dropped += running
                    return
            running.remove(first)
            self.done.append(first)
            queue.finished(job, self._result(job, end - start))

    def _seconds(self, job):
        rows = self.data.rows
        shape = rows.shape(len(rows.outside_of(job.held_out)))
        counted = job.recipe.seconds(replace(shape, encoder=SIZES.get(job.recipe.pretrained, EncoderSize())))
        # Networks that stop early vary more, and take longer than they count.
        spread, slowness = (0.2, 3) if job.recipe.needs_watch_rows else (0.03, 1)
        return counted * self.pace * slowness * np.exp(0.15 * noise(job.recipe.family) + spread * noise(job.name))

    def _result(self, job, seconds):
        rows, split, recipe = self.data.rows, self.data.split(job), job.recipe
        log = JobLog(name=job.name, node="here", device="cpu", seconds=seconds, epochs=7, rows=len(split.train))
        if job.keeps == "score":
            return JobResult(log, score=0.5 if self.tuning_pays and not job.name.endswith("trial 0") else 1.0)
        gold, causes = rows.labels[split.predict], (f"{recipe.family} {recipe.pretrained}", job.name)
        shared, own = (noise(cause, len(gold), INTENTS) for cause in causes)
        skill = 0.3 if recipe.family in self.weak else 1.5 if recipe.cheap else 2.5
        logits = skill * np.eye(INTENTS)[gold] + shared + 0.3 * own + noise("hard rows", len(gold), INTENTS)
        scored = Scored([""] * len(gold), gold, logits.astype(np.float32))
        return JobResult(log, {LOGITS: dump_logits(scored, rows.intents, rows.fingerprint(split.predict))}, 1.0)


def resized(plan, count, words):
    """With so many rows, of so many words."""
    at, data = np.arange(count), plan.data
    folds = at // INTENTS % 5 - (0 if plan.preset.in_folds else 4)
    rows = Rows(tuple("abcd"), [f"{row}" + " word" * (words - 1) for row in at], at % INTENTS, at, folds.clip(min=-1))
    entities = data.entities and EntityData([()] * count, (), data.entities.tags)
    return replace(plan, data=replace(data, rows=rows, entities=entities))


@dataclass
class Simulated:
    cluster: Cluster
    plan: Plan
    recipes: dict
    """Of the complete candidates, by name."""
    policy: Policy
    refitted: Refitted

    @property
    def names(self):
        """Of the jobs, in the order in which they ended."""
        return [job.name for job, _, _ in self.cluster.done]

    def noted(self, words):
        return any(words in note for note in self.refitted.notes)

    @property
    def busy_seconds(self):
        return sum(end - start for _, start, end in self.cluster.done)


def simulate(plan, folder, monkeypatch, refits=True, **machines):
    cluster = Cluster(plan.data, **machines)
    monkeypatch.setattr(time, "monotonic", lambda: cluster.now)
    found = defaultdict(lambda: SimpleNamespace(key="0", exact=False))
    pretrained = SimpleNamespace(
        hashes=defaultdict(str),
        found=found,
        sizes=SIZES,
        must_fetch=lambda recipe: str(recipe.pretrained).endswith("uncased"),
        require=lambda recipe: found[recipe.pretrained],
        cost=lambda _: 1.0,
    )

    def embed(name, texts, deadline, tokens):
        cluster.now += len(texts) * 0.008 * cluster.pace / cluster.places
        runner.budget.learn_pace("embedding", False, counted=1, measured=cluster.pace)
        return True

    runner = Runner(plan, Run(folder), pretrained, cluster, 0.0)
    runner.embedder = SimpleNamespace(share=embed)
    # The made-up jobs give no tags, so only the intents are selected.
    intents_only = replace(plan, data=replace(plan.data, entities=None))
    monkeypatch.setattr(
        "ensemble_search.training.train.load_held_out", lambda run, _, *more: load_held_out(run, intents_only, *more)
    )
    trained = train(runner)
    selection = select(trained.held_out, intents_only, count_by_part)
    recipes = {each.name: each.recipe for each in runner.standings.complete(trained.candidates)}
    refitted = refit(runner, trained, selection) if refits else None
    return Simulated(cluster, plan, recipes, selection.intents.policy, refitted)
