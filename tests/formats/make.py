"""Write the stored examples of a new format version: python -m tests.formats.make FOLDER

Never run it over a released version's folder. The texts are model-written.
"""

import json
import os
import shutil
import sys
import tempfile
import time
from pathlib import Path

from ensemble_search import Classifier, search
from ensemble_search.model.folder import verify
from ensemble_search.model.policy import Detector, Mean, Part, Policy, Stage, Vote
from ensemble_search.run import messages
from ensemble_search.run.folder import Run
from ensemble_search.run.shipping import ship
from ensemble_search.selection.held_out import load_pool
from ensemble_search.traffic.promotion import promote
from tests import toy, travel
from tests.search_tests.runs import noisy_rows
from tests.tiny_encoder import TINY, make_tiny_encoder
from trainables.encoders.folder import CONFIG, PACKED_KEY

MEMBERS = (
    "acharbicnn,charcnn,bigru,charlstm,textcnn,leam,l-mixed,ciba,ciba-bert,tfidf,small-logistic,small-kernel,"
    "small-finetuned"
)
LEFT_OUT = shutil.ignore_patterns(".lock", "report.html", "previous")
TEXTS = [
    "will it rain",
    "play a song now",
    "wake me",
    "hello friend",
    "rain song",
    "zzz qqq",
    "",
    "明天天气 ＯＫ",
    "👋",
    "fly from NYC to Oslo",
    "thanks, is Lima cold now",
    "booking AB-1234 with Air France",
]
TINY_TAGGERS = """
[family.frozen-tagger]
width = 12
hidden = 8
[family.joint-rnn]
word_width = 12
hidden = 8
schedule = {epochs = 10, learning_rate = 0.02}
[family.joint-bert]
schedule = {epochs = 2}
"""


def main(target):
    target = Path(target).absolute()
    target.mkdir()
    os.chdir(tempfile.mkdtemp())
    make_tiny_encoder(Path("encoder"))
    Path("config.toml").write_text(f"seeds = 1\ntrials = 1\n{TINY}")
    rows = [(text, f"{label}_ask") for text, label in noisy_rows(160)] + [("qwq zxz", "oos"), ("vvv kkk", "oos")]
    options = {
        "preset": "compact",
        "members": MEMBERS,
        "config": "config.toml",
        "oos_label": "oos",
        "reject_rate": 0.05,
    }
    search(toy.write_csv("train.csv", rows), out="run", **options)

    # The winner may use few members, so a second model holds every family and every part of a policy.
    run = Run(Path("run"))
    finished = run.record().finished
    pool = load_pool(run, finished.members, finished.subject.intents, finished.objective)
    parts = [pool.part(name, weight=1 + position / 10) for position, name in enumerate(pool.entry)]
    guard = Detector(weights={"tfidf": 1.0}, confidence_weight=0.1, threshold=0.0)
    stages = (
        Stage(rule=pool.alone("tfidf"), exit_confidence=0.99, temperature=1.2, detector=guard),
        Stage(rule=Vote(groups=(tuple(parts[:3]), tuple(parts[3:6]), tuple(parts[6:]))), exit_confidence=0.8),
        Stage(rule=Mean(parts=tuple(parts)), temperature=0.8, detector=guard.model_copy(update={"threshold": -0.4})),
    )
    ship(run, finished, Policy(stages=stages), target / "model")
    shutil.copytree("run", target / "run", ignore=LEFT_OUT)
    write_tagged(target / "tagged")
    write_live(target / "live")
    expected = {name: Classifier.load(target / name).predict(TEXTS) for name in ("run", "model", "tagged", "live")}
    (target / "expected.json").write_text(json.dumps(expected, ensure_ascii=False), encoding="utf-8")


def write_tagged(target):
    """A run with entities and several intents a row, whose model holds every family of taggers."""
    Path("tagged.toml").write_text(f"seeds = 1\n{TINY}{TINY_TAGGERS}")
    both = [
        {**row, "text": f"{row['text']} thanks", "intent": ["weather", "thanks"]} for row in travel.rows(["weather"])
    ]
    data = travel.write(Path("tagged.jsonl"), [*travel.rows(), *both, *travel.LISTS])
    members = "tfidf,small-kernel,crf-tagger,small-tagger,small-joint,slot-gated"
    search(data, out="tagged", preset="compact", members=members, config="tagged.toml", multi_label=True)
    run = Run(Path("tagged"))
    finished = run.record().finished
    parts = tuple(Part(member=each.entry.name, weight=3 - each.recipe.classifies * 2) for each in finished.taggers)
    tagging = finished.taggings[0].tagging.model_copy(update={"parts": parts, "spared": ()})
    ship(run, finished, verify(run.model).policy, run.model, tagging)
    shutil.copytree("tagged", target, ignore=LEFT_OUT)


def write_live(target):
    """A run with an added label, a release and a logged message, whose model has a packed word table and values."""
    config = make_tiny_encoder(Path("packed")) / CONFIG
    config.write_text(json.dumps(json.loads(config.read_bytes()) | {PACKED_KEY: True}))
    Path("live.toml").write_text("seeds = 1\n" + TINY.replace('"encoder"', '"packed"'))
    data, added = toy.write_csv("live.csv", toy.rows()), toy.write_csv("added.csv", [("zzz qqq", "music")])
    options = {"members": "small-kernel,large-quick", "config": "live.toml", "builtin": "duration"}
    search(data, out="live", preset="compact", add=added, **options)
    run = Run(Path("live"))
    parts = tuple(Part(member=each.entry.name) for each in run.record().finished.members)
    ship(run, run.record().finished, Policy.of(Mean(parts=parts)), run.model)
    promote(run.folder)
    messages.append(run.folder, [messages.Message(time.time(), verify(run.model).id, "rain song", "weather")])
    shutil.copytree("live", target, ignore=LEFT_OUT)


if __name__ == "__main__":
    main(sys.argv[1])
