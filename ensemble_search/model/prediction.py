"""What a model answers for one text. A prediction is a plain dict, and these types also make its OpenAPI schema."""

from collections.abc import Iterator, Sequence
from typing import Annotated, Literal, NamedTuple, NotRequired, cast

import numpy as np
from pydantic import ConfigDict, Field, with_config
from typing_extensions import TypedDict  # pydantic cannot read typing's before Python 3.12

from ensemble_search.model.dialogue import DialogueState, allowed_intents
from ensemble_search.model.manifest import Manifest
from ensemble_search.model.policy import Decision
from ensemble_search.values.forms import Resolved
from trainables.arrays import Flags
from trainables.entity_lists.gazetteer import Lookup
from trainables.tags import Found
from trainables.text import Alignment, clean

RANKING_LENGTH = 10

Confidence = Annotated[float, Field(ge=0, le=1)]
Offset = Annotated[int, Field(ge=0)]


@with_config(ConfigDict(use_attribute_docstrings=True))
class Entity(TypedDict):
    """A value that a text mentions. `role` and `group` are there only where it has one."""

    entity: str
    """Its type."""
    start: Offset
    """In code points of the text as it was sent."""
    end: Offset
    """Exclusive."""
    value: str
    """The canonical value if a synonym applies, and otherwise `text[start:end]`."""
    confidence: Confidence
    role: NotRequired[str]
    group: NotRequired[str]
    resolved: NotRequired[Resolved]
    """The number, amount, date or other value that its text stands for, if it can be read as one."""


class Passage(TypedDict):
    start: Offset
    end: Offset


class RankedIntent(TypedDict):
    intent: str
    confidence: Confidence


class Factors(TypedDict):
    topic: str | None
    predicate: str | None
    object: str | None
    query_type: str


@with_config(ConfigDict(use_attribute_docstrings=True))
class Prediction(TypedDict):
    text: str
    intent: str | None
    """Null if the text is blank or rejected, or if a multi-label model finds no intent in it."""
    confidence: Confidence
    ranking: list[RankedIntent]
    """Up to ten intents, the best first. With `among`, only those."""
    familiarity: NotRequired[Confidence]
    """The share of held-out in-scope rows that look less like the training data. Older models do not give it."""
    intents: NotRequired[list[RankedIntent]]
    """Every intent over its threshold, the best first. Only from a multi-label model."""
    entities: NotRequired[list[Entity]]
    """In text order. Only from a model that finds entities."""
    factors: NotRequired[Factors | None]
    """Null where `intent` is. Only from a model with a factor table."""
    passage: NotRequired[Passage]
    """The part that decided the intent. Only for a text too long to read at once."""
    source: NotRequired[Literal["label", "fallback"]]
    """Only if the members did not decide: the user labelled this text, or the fallback LLM answered."""


class Findings(NamedTuple):
    """What a model made of some texts."""

    decision: Decision
    entities: list[list[Entity]]
    pinned: Flags
    """Which of the texts got their own label."""
    passages: dict[int, Passage]
    """By row, for the long texts."""


def as_entities(sent: str, found: Sequence[Found], lookup: Lookup) -> list[Entity]:
    """Turn the spans that were found in `clean(sent)` into entities with offsets into `sent`."""
    if not found:
        return []
    alignment = Alignment(sent)
    entities = []
    for span, confidence in found:
        start, end = alignment.to_sent(span.start, span.end)
        value = lookup.value(span.entity, alignment.cleaned[span.start : span.end]) or sent[start:end]
        entity = Entity(entity=span.entity, start=start, end=end, value=value, confidence=round(confidence, 6))
        if span.role:
            entity["role"] = span.role
        if span.group:
            entity["group"] = span.group
        entities.append(entity)
    return entities


def as_passage(sent: str, start: int, end: int) -> Passage:
    """Turn a part of `clean(sent)` into a passage with offsets into `sent`."""
    start, end = Alignment(sent).to_sent(start, end)
    return Passage(start=start, end=end)


def blank(manifest: Manifest, text: str) -> Prediction:
    """Return the prediction for a blank text: no intent, and the same keys as this model's other predictions."""
    prediction: Prediction = {"text": text, "intent": None, "confidence": 0.0, "ranking": []}
    if manifest.policy.tells_familiarity:
        prediction["familiarity"] = 0.0
    prediction.update(cast(Prediction, manifest.policy.objective.answer_keys([])))
    if manifest.factors:
        prediction["factors"] = None
    if manifest.given_types:
        prediction["entities"] = []
    return prediction


def predictions(
    manifest: Manifest, texts: Sequence[str], states: Sequence[DialogueState], findings: Findings
) -> Iterator[Prediction]:
    """Yield each text's prediction."""
    decision = findings.decision
    length = len(manifest.intents) if any(state.whole_ranking for state in states) else RANKING_LENGTH
    tells_familiarity, gives_entities = manifest.policy.tells_familiarity, bool(manifest.given_types)
    familiarities = decision.familiarity.astype(np.float64).round(6).tolist()
    for row, (ranking, chosen) in enumerate(_rankings(manifest, decision, states, length)):
        intent = ranking[0]["intent"] if chosen else None
        prediction: Prediction = {
            "text": texts[row],
            "intent": intent,
            "confidence": ranking[0]["confidence"],
            "ranking": ranking if states[row].whole_ranking else ranking[:RANKING_LENGTH],
        }
        if tells_familiarity:
            prediction["familiarity"] = familiarities[row]
        prediction.update(cast(Prediction, manifest.policy.objective.answer_keys(ranking[:chosen])))
        if manifest.factors:
            factors = None if intent is None else manifest.factors.explain(intent, clean(texts[row]))
            prediction["factors"] = cast(Factors | None, factors)
        if gives_entities:
            prediction["entities"] = findings.entities[row]
        if findings.pinned[row]:
            prediction["source"] = "label"
        elif row in findings.passages:
            prediction["passage"] = findings.passages[row]
        yield prediction


def _rankings(
    manifest: Manifest, decision: Decision, states: Sequence[DialogueState], length: int
) -> Iterator[tuple[list[RankedIntent], int]]:
    """Yield each row's best allowed intents in order, and how many of the first ones make up its answer."""
    intents = manifest.intents
    guessed = manifest.policy.objective.indicators(decision.guesses, len(intents))
    chosen = (guessed.sum(axis=1) * ~decision.rejected).tolist()
    keys = -decision.probabilities
    keys[guessed] *= 2.0**64  # first, and in their order: a vote may pass over a likelier intent
    if (allowed := allowed_intents(states, intents)) is not None:
        keys[~allowed] = np.inf
    rows = np.arange(len(keys))
    keys[rows, decision.best] = -np.inf  # first, even in a tie
    order = keys.argsort(axis=1, kind="stable")[:, : max(length, *chosen)]
    confidences = np.minimum(decision.probabilities[rows[:, None], order], 1, dtype=np.float64).round(6)
    for labels, values, count, state in zip(order.tolist(), confidences.tolist(), chosen, states, strict=True):
        pairs = zip(labels[: len(state.among or intents)], values, strict=False)
        yield [{"intent": intents[label], "confidence": value} for label, value in pairs], count
