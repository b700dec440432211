"""Handing rejected and unsure messages on to an LLM. Whatever goes wrong there, the local answer stands."""

import asyncio
from collections.abc import Sequence
from typing import cast, get_args

from ensemble_search.data.labels import NO_INTENT_LABEL
from ensemble_search.llm.question import Option, Question
from ensemble_search.model.dialogue import DialogueState
from ensemble_search.model.manifest import Manifest
from ensemble_search.model.policy import UNSURE_BELOW
from ensemble_search.model.prediction import RANKING_LENGTH, Factors, Prediction
from serve_app.http.metrics import Counts
from serve_app.http.options import WAITING_REQUESTS, Options
from serve_app.http.sidecar import Outcome, Reply, Sidecar
from trainables.text import clean

SENT_CHARACTERS = 4_000
# The sidecar keeps to the time-out itself. This is for one that cannot be reached.
_SPARE_SECONDS = 1


def is_unsure(prediction: Prediction, below: float = UNSURE_BELOW) -> bool:
    """Say whether a text is worth an LLM's call. A blank one never is, nor one that has its own label."""
    if "source" in prediction or not prediction["ranking"]:
        return False
    return prediction["intent"] is None or prediction["confidence"] < below


def question_about(prediction: Prediction, manifest: Manifest) -> Question:
    """Offer the best intents of the prediction's ranking, which holds only those that `among` allows."""
    intents = [entry["intent"] for entry in prediction["ranking"][:RANKING_LENGTH]]
    options = tuple(Option(each, manifest.descriptions.get(each, "")) for each in intents)
    return Question(_excerpt(prediction), options)


def _excerpt(prediction: Prediction) -> str:
    """Cut a very long text to the part around its deciding passage, since an LLM is paid by the word."""
    text, passage_start = prediction["text"], prediction["passage"]["start"] if "passage" in prediction else 0
    start = max(0, min(passage_start - SENT_CHARACTERS // 2, len(text) - SENT_CHARACTERS))
    return text[start : start + SENT_CHARACTERS]


def overruled(prediction: Prediction, intent: str | None, manifest: Manifest) -> Prediction:
    """Return the prediction with the LLM's intent, which then heads the ranking. Confidences stay the model's."""
    ranking = sorted(prediction["ranking"], key=lambda entry: entry["intent"] != intent)
    changed: Prediction = {**prediction, "intent": intent, "ranking": ranking, "source": "fallback"}
    changed["confidence"] = ranking[0]["confidence"]
    changed.update(cast(Prediction, manifest.policy.objective.answer_keys(ranking[:1] if intent else [])))
    if manifest.factors:
        factors = None if intent is None else manifest.factors.explain(intent, clean(prediction["text"]))
        changed["factors"] = cast(Factors | None, factors)
    return changed


def rows_to_hand_on(predictions: Sequence[Prediction], state: DialogueState, manifest: Manifest) -> list[int]:
    """Find the unsure texts. One that holds the entity which the bot asked for has been understood already."""
    if manifest.intents == (NO_INTENT_LABEL,):
        return []
    asked_for = (state.expect or "").partition(":")[0]
    return [
        row
        for row, prediction in enumerate(predictions)
        if is_unsure(prediction) and all(entity["entity"] != asked_for for entity in prediction.get("entities", ()))
    ]


class Fallback:
    """One replica's way to the LLM."""

    def __init__(self, sidecar: Sidecar, options: Options, counts: Counts) -> None:
        self._sidecar, self._options, self._counts = sidecar, options, counts
        self._waiting = 0
        counts.fallbacks.update(dict.fromkeys(get_args(Outcome), 0))

    async def correct(self, predictions: list[Prediction], state: DialogueState, manifest: Manifest) -> None:
        """Replace each unsure prediction for which the LLM has an answer. With no unsure one, nothing is awaited."""
        rows = rows_to_hand_on(predictions, state, manifest)
        asked = rows[: self._options.fallback_calls] if self._waiting < WAITING_REQUESTS else []
        self._counts.fallbacks["limit"] += len(rows) - len(asked)
        if not asked:
            return
        replies = await self._ask([question_about(predictions[row], manifest) for row in asked], manifest.id)
        for row, (outcome, intent) in zip(asked, replies, strict=True):
            self._counts.fallbacks[outcome] += 1
            if outcome in ("answered", "none"):
                predictions[row] = overruled(predictions[row], intent, manifest)

    async def _ask(self, questions: list[Question], model_id: str) -> list[Reply]:
        self._waiting += 1
        try:
            async with asyncio.timeout(self._options.fallback_timeout + _SPARE_SECONDS):
                return await self._sidecar.ask(questions, model_id)
        except Exception:  # On Ray, the sidecar is another process, which may have died.
            return [Reply("error")] * len(questions)
        finally:
            self._waiting -= 1
