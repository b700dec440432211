"""The toy task in files, and small models of it that are built without Ray."""

import csv
import tempfile
from pathlib import Path

import numpy as np

from ensemble_search.families.toy import ENDINGS, INTENTS, PHRASES, combined_rows, rows, task  # noqa: F401
from ensemble_search.model.agreement import SavedMember
from ensemble_search.model.export import write_model
from ensemble_search.model.manifest import ModelInfo
from ensemble_search.model.policy import Detector, Mean, Part, Policy, Stage
from ensemble_search.model.seen import SeenTexts
from trainables.tfidf.recipe import TfidfRecipe


def write_csv(path, pairs):
    with Path(path).open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([("text", "label"), *pairs])
    return path


def build_model(folder, intents=INTENTS, reject=False, factors=None, familiarity=False, previous=None):
    """One TF-IDF member. With `reject`, texts that are unlike the training texts, such as "zzz qqq", are rejected."""
    toy, recipe = task(intents), TfidfRecipe()
    member = recipe.fit(toy)
    logits = member.logits(toy.watch.texts)
    detector = None
    if reject:
        threshold = (logits.max(axis=1).min() + member.logits(["zzz qqq"]).max()) / 2
        detector = Detector(weights={"tfidf": 1.0}, confidence_weight=0.0, threshold=float(threshold))
    if familiarity:
        detector = detector or Detector(weights={"tfidf": 1.0}, confidence_weight=0.0, threshold=None)
        quantiles = np.quantile(logits.max(axis=1), np.linspace(0, 1, 11))
        detector = detector.model_copy(update={"quantiles": tuple(quantiles.tolist())})
    rule = Mean(parts=(Part(member="tfidf", temperature=float(logits.std()) / 2),))
    with tempfile.TemporaryDirectory() as saved:
        member.save(Path(saved))
        write_model(
            Path(folder),
            ModelInfo(intents=toy.intents, language="en", factors=factors, trained=SeenTexts.of(toy.train.texts)),
            Policy(stages=(Stage(rule=rule, detector=detector),)),
            {"tfidf": SavedMember(recipe, Path(saved), toy.watch.texts, logits)},
            {},
            previous=previous,
        )
    return Path(folder)
