"""A prediction or a button payload, as the parse result that an assistant expects."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from datetime import datetime
from math import prod
from typing import Any

from ensemble_search.model.manifest import Manifest
from ensemble_search.model.prediction import RANKING_LENGTH, Entity, Prediction
from serve_app.http.rasa.duckling import duckling_entity
from serve_app.http.rasa.payloads import Payload
from trainables.objective import SeveralIntents

Confidences = Mapping[str, float]
"""By intent, the best first."""


def from_prediction(prediction: Prediction, manifest: Manifest, now: datetime | None = None) -> dict[str, Any]:
    """Turn a prediction into Rasa's parse result."""
    text = prediction["text"]
    # Over ten intents may pass the threshold, and the ranking holds ten.
    found = {entry["intent"]: entry["confidence"] for entry in prediction.get("intents", [])}
    full = {entry["intent"]: entry["confidence"] for entry in prediction["ranking"]} | found
    merged = _merge_retrieval_intents(full, manifest)
    ranking = sorted(merged.items(), key=lambda entry: -entry[1])
    if prediction["intent"] is not None:
        # The model's answer stands even where many unlikely responses add up to more, as only one could be given.
        chosen = manifest.policy.objective.ordered(list(found) or [prediction["intent"]])
        parts = dict.fromkeys(_rasa_name(intent, manifest) for intent in chosen)
        name = "+".join(parts)
        ranking = [(name, min(merged[part] for part in parts)), *(entry for entry in ranking if entry[0] != name)]
    del ranking[RANKING_LENGTH:]
    if ranking and prediction["intent"] is None:
        # Rasa puts its threshold here. Ours need not be on the confidence, so this is the doubt in the best guess.
        ranking.insert(0, ("nlu_fallback", round(1 - prediction["confidence"], 6)))
    entities = [
        duckling_entity(entity, text, manifest, now or datetime.now()) or _rasa_entity(entity, text)
        for entity in prediction.get("entities", [])
    ]
    return _result(text, ranking, entities) | _response_selector(full, manifest)


def from_payload(payload: Payload, manifest: Manifest) -> dict[str, Any]:
    """Turn a button payload into Rasa's parse result."""
    ranking = [(_rasa_name(payload.intent, manifest), payload.confidence)]
    return _result(payload.text, ranking, payload.entities) | _response_selector({payload.intent: 1.0}, manifest)


def _result(text: str, ranking: Iterable[tuple[str, float]], entities: list[dict[str, Any]]) -> dict[str, Any]:
    intents = [{"name": name, "confidence": confidence} for name, confidence in ranking]
    intent = intents[0] if intents else {"name": None, "confidence": 0.0}
    return {"text": text, "intent": intent, "entities": entities, "intent_ranking": intents}


def _rasa_entity(entity: Entity, text: str) -> dict[str, Any]:
    """Put an entity in Rasa's shape. A role or group is found with the type, and so shares its confidence."""
    made = {key: value for key, value in entity.items() if key != "confidence"}
    made |= {f"confidence_{key}": entity["confidence"] for key in ("entity", "role", "group") if key in entity}
    made["extractor"] = "EnsembleSearch"
    if entity["value"] != text[entity["start"] : entity["end"]]:
        made["processors"] = ["EntitySynonymMapper"]
    return made


def _rasa_name(intent: str, manifest: Manifest) -> str:
    """Return an intent's name in Rasa: `faq` for `faq/hours`, if `faq` is a retrieval intent."""
    parent = intent.partition("/")[0]
    return parent if parent in manifest.retrieval_intents else intent


def _group_by_rasa_name(full: Confidences, manifest: Manifest) -> dict[str, dict[str, float]]:
    groups: dict[str, dict[str, float]] = defaultdict(dict)
    for intent, confidence in full.items():
        groups[_rasa_name(intent, manifest)][intent] = confidence
    return groups


def _merge_retrieval_intents(full: Confidences, manifest: Manifest) -> Confidences:
    """Replace each retrieval intent's responses by that intent, with the chance that any of them applies."""
    if not manifest.retrieval_intents:
        return full
    groups = _group_by_rasa_name(full, manifest)
    if isinstance(manifest.policy.objective, SeveralIntents):
        return {name: round(1 - prod(1 - each for each in own.values()), 6) for name, own in groups.items()}
    return {name: round(min(sum(own.values()), 1.0), 6) for name, own in groups.items()}


def _response_selector(full: Confidences, manifest: Manifest) -> dict[str, Any]:
    """Rank each retrieval intent's responses. The key is there even with none, or `utter_faq` would crash."""
    if not manifest.retrieval_intents:
        return {}
    selector: dict[str, Any] = {"all_retrieval_intents": manifest.retrieval_intents}
    responses = {intent: confidence for intent, confidence in full.items() if intent != _rasa_name(intent, manifest)}
    for name, own in _group_by_rasa_name(responses, manifest).items():
        total = sum(own.values()) or 1.0
        ranking = [{"intent_response_key": key, "confidence": round(each / total, 6)} for key, each in own.items()]
        selector[name] = {"response": {**ranking[0], "utter_action": f"utter_{next(iter(own))}"}, "ranking": ranking}
    return {"response_selector": selector}
