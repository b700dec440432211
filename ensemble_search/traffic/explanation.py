"""`explain`: why a model gave a text its answer."""

from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from ensemble_search.data.labels import OUT_OF_SCOPE_LABEL
from ensemble_search.data.messages import quote
from ensemble_search.evaluation.wording import percent
from ensemble_search.model.classifier import Classifier, answer, decide
from ensemble_search.model.policy import log_odds
from ensemble_search.model.prediction import Prediction
from ensemble_search.traffic.nearest import Nearest, Neighbour
from trainables.tags import tokenise
from trainables.text import EDGE, MAX_TOKENS
from trainables.text import words as split_words
from trainables.value import Frozen

_NEAREST = 5
_SURE = 0.9


class Word(Frozen):
    word: str
    start: int
    """In code points of the text."""
    end: int
    weight: float
    """How far the log-odds of the members' best guess fall without it. Below 0, it speaks against that guess."""


class Explanation(Frozen):
    model: str
    prediction: Prediction
    guess: str | None
    """The members' best guess, which the words are about. A rejection or the text's own label overrules it."""
    nearest: list[Neighbour]
    words: list[Word]
    """In the order of the text."""
    why_rejected: str | None


def explain(classifier: Classifier, index: Nearest, text: str) -> Explanation:
    """Answer a text, and find its nearest labelled texts, the words that counted, and why it was rejected."""
    (prediction,) = answer(classifier, [text]).predictions
    guess, words, nearest = None, list[Word](), list[Neighbour]()
    if text.strip(EDGE):
        guess, words = _weighed_words(classifier, *_deciding_part(prediction))
        nearest = index.find(_deciding_part(prediction)[0], _NEAREST)
    return Explanation(
        model=classifier.manifest.id,
        prediction=prediction,
        guess=guess,
        nearest=nearest,
        words=words,
        why_rejected=None if prediction["intent"] else _why_rejected(classifier, prediction, nearest),
    )


def _deciding_part(prediction: Prediction) -> tuple[str, int]:
    """Give the text or, of a long one, the passage that decided its intent, and where that starts."""
    text, passage = prediction["text"], prediction.get("passage")
    return (text[passage["start"] : passage["end"]], passage["start"]) if passage else (text, 0)


def _weighed_words(classifier: Classifier, text: str, offset: int) -> tuple[str, list[Word]]:
    """Leave out each word in turn, and see how the members' best guess fares."""
    tokens = _word_spans(text)[:MAX_TOKENS]
    shortened = [text[:start] + text[end:] for start, end in tokens]
    decision = decide(classifier, [text, *(each if each.strip(EDGE) else text for each in shortened)])
    best, intents = int(decision.best[0]), classifier.manifest.intents
    whole, *without = _odds(decision.probabilities, best, classifier.manifest.policy.objective.competing).tolist()
    if len(tokens) == 1:  # without its only word, all intents are alike
        without = log_odds([1 / max(2, len(intents))]).tolist()
    return intents[best], [
        Word(word=text[start:end], start=offset + start, end=offset + end, weight=round(whole - odds, 3))
        for (start, end), odds in zip(tokens, without, strict=True)
    ]


def _word_spans(text: str) -> list[tuple[int, int]]:
    """Find each word's start and end. Chinese characters are joined into words, if jieba is installed."""
    spans: list[tuple[int, int]] = []
    known = set[str]()
    with suppress(ModuleNotFoundError):
        known = {word for word in split_words(text) if not word.isascii()}
    for start, end, _ in tokenise(text):
        if not spans or start >= spans[-1][1]:
            ends = (start + len(word) for word in known if text.startswith(word, start))
            spans.append((start, max([end, *ends])))
    return spans


def _odds(probabilities: np.ndarray, intent: int, competing: bool) -> np.ndarray:
    """Give an intent's log-odds. Taken against its rivals' sum, they still differ where it is all but certain."""
    own = probabilities[:, intent].astype(np.float64)
    rest = np.delete(probabilities, intent, axis=1).sum(axis=1, dtype=np.float64) if competing else 1 - own
    return np.log(own.clip(min=1e-12) / rest.clip(min=1e-12))


def _why_rejected(classifier: Classifier, prediction: Prediction, nearest: Sequence[Neighbour]) -> str:
    if not prediction["ranking"] and "source" not in prediction:
        return "It is blank."
    if prediction.get("source") == "label":
        return "You labelled this text as one that has no intent."
    if not decide(classifier, [_deciding_part(prediction)[0]]).rejected[0]:
        return "No intent is likely enough."
    if nearest and nearest[0].intent == OUT_OF_SCOPE_LABEL:
        return f"It is most like {quote(nearest[0].text)}, which is labelled out of scope."
    why = "It is too unlike the labelled texts"
    if "familiarity" in prediction:
        why += f" (only {percent(prediction['familiarity'], 1)} of held-out rows are less familiar)"
    detector = classifier.manifest.policy.stages[-1].detector
    if detector and detector.certainty_weight > 0 and prediction["confidence"] < _SURE:
        why += f", and the model is unsure of its guess (confidence {prediction['confidence']:.2f})"
    return f"{why}."
