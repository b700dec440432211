"""The last step for a text's entities: the answer that was expected, values found with no examples, and `resolved`.

Figures are made before it, so that what no row marks counts against no model.
"""

import re
from datetime import datetime

from ensemble_search.model.dialogue import DialogueState
from ensemble_search.model.manifest import Manifest
from ensemble_search.model.prediction import Entity, Prediction
from ensemble_search.values.finding import find_values
from ensemble_search.values.forms import KINDS, ValueKind
from ensemble_search.values.reader import Reading, Value
from ensemble_search.values.resolving import resolve_span
from trainables.entity_lists.gazetteer import EVERYDAY_WORDS, Lookup, phrase
from trainables.text import clean

_LONGEST_ANSWER = 200
_FEW_WORDS, _MOST_WORDS = 3, 5
_UNLISTED_CONFIDENCE = 0.5
_FAMILIAR = 0.1
"""A text that looks less like the training rows than this has not asked for something else."""
# What is said around an answer, and what shows that a text is none. Both lists are model-written.
_BEFORE = """yes|yeah|yep|ok|okay|sure|um+|uh+|hmm+|oh|well|actually|maybe|probably|just|please|it['’]?s|it is|
that['’]s|that is|that would be|i think|i guess|i['’]d say|i['’]d like|let['’]s say|make it|how about"""
_AFTER = (
    """please|pls|thanks|thank you|then|i think|i guess|instead|works|is fine|is good|would be (?:great|fine|good)"""
)
_PAUSE = r"[\s,.!?…，。！？、]"
_OPENING = re.compile(
    rf"(?:{_PAUSE}|(?:{_BEFORE.replace(chr(10), '')})(?={_PAUSE})|好的|那就|就是|嗯)*+", re.IGNORECASE
)
_CLOSING = re.compile(rf"(?:{_PAUSE}|(?<={_PAUSE})(?:{_AFTER})|吧|啊|谢谢|就行|就好)*+$", re.IGNORECASE)
_NO_ANSWER = re.compile(
    r"\b(?:i|my|me|you|no|not|don['’]?t|never|nevermind|what|why|how|where|which|from|to|cancel|stop|skip|help)\b"
    r"|[我你不没吗]|什么|取消|算了",
    re.IGNORECASE,
)
_NAMES_A_ROLE = re.compile(r"\b(?:from|to|until|till|since)\b|[从到]", re.IGNORECASE)


class Completer:
    def __init__(self, manifest: Manifest, lookup: Lookup | None) -> None:
        self._manifest, self._lookup = manifest, lookup
        self._builtin = manifest.values.builtin_types
        self._kinds: dict[str, ValueKind] = {kind: kind for kind in self._builtin if kind not in manifest.entity_types}
        self._kinds |= manifest.values.kinds
        self._reader = manifest.values.reader(manifest.languages)
        if self._kinds or self._builtin:
            # So that the first text does not wait.
            find_values(Reading(self._reader, "1234567", datetime.now()), self._builtin)

    def complete(self, prediction: Prediction, state: DialogueState) -> None:
        """Complete a prediction's entities, in place."""
        text, entities = prediction["text"], prediction["entities"]
        finds = bool(self._builtin) and self._reader.may_have_value(text)
        if not (finds or state.expect or (entities and any(each["entity"] in self._kinds for each in entities))):
            return
        reading = Reading(self._reader, text, state.now or datetime.now())
        for entity in entities:
            self._resolve(entity, reading)
        if state.expect and (answer := self._answer(prediction, state.expect, reading)):
            entities[:] = [*(each for each in entities if not _overlap(each, answer)), answer]
        if finds:
            values = find_values(reading, self._builtin, [(each["start"], each["end"]) for each in entities])
            entities += [_as_entity(text, value.resolved["kind"], value) for value in values]
        entities.sort(key=lambda each: each["start"])

    def _resolve(self, entity: Entity, reading: Reading) -> None:
        """Resolve an entity's text or else, as with "a pair" for 2, the value that it is a synonym of."""
        if not (kind := self._kinds.get(entity["entity"])):
            return
        found = resolve_span(reading, entity["start"], entity["end"], kind)
        if not found and entity["value"] != reading.text[entity["start"] : entity["end"]]:
            found = resolve_span(Reading(self._reader, entity["value"], reading.now), 0, len(entity["value"]), kind)
        if found:
            entity["resolved"] = found.resolved

    def _answer(self, prediction: Prediction, expect: str, reading: Reading) -> Entity | None:
        """Make the entity that the bot asked for, if the text is a bare answer."""
        text, entities = prediction["text"], prediction["entities"]
        # Either the type or the role may have a colon of its own.
        entity = max((each for each in self._manifest.given_types if f"{expect}:".startswith(f"{each}:")), key=len)
        role = expect[len(entity) + 1 :]
        if len(text) > _LONGEST_ANSWER:
            return None
        start = _OPENING.match(text).end()  # type: ignore[union-attr]
        end = _CLOSING.search(text, start).start()  # type: ignore[union-attr]
        own = [each for each in entities if each["entity"] == entity]
        if start == end or (own and _NAMES_A_ROLE.search(text, start, own[0]["start"])):
            return None
        answer = next((each for each in own if each["start"] <= start and end <= each["end"]), None)
        if not answer:
            answer = self._listed(text, start, end, entity)
            if entity in self._kinds:
                answer = answer or self._value(reading, start, end, entity, entities)
            elif not answer and self._is_new_name(prediction, reading, start, end, entity):
                answer = Entity(
                    entity=entity, start=start, end=end, value=text[start:end], confidence=_UNLISTED_CONFIDENCE
                )
        if not answer and len(own) == 1 and len(phrase(text[start:end]).split()) <= _FEW_WORDS:  # "in Paris"
            answer = own[0]
        if answer and "resolved" not in answer:
            self._resolve(answer, reading)
        if answer and role:
            answer["role"] = role
        return answer

    def _listed(self, text: str, start: int, end: int, entity: str) -> Entity | None:
        """Take an answer that its type's list or pattern has, however ordinary a word it is."""
        if self._lookup and entity in self._listing_types(text[start:end]):
            value = self._lookup.value(entity, clean(text[start:end])) or text[start:end]
            return Entity(entity=entity, start=start, end=end, value=value, confidence=1.0)
        return None

    def _listing_types(self, answer: str) -> set[str]:
        [matches] = self._lookup.matcher.matches([cleaned := clean(answer)]) if self._lookup else [[]]
        return {each.entity for each in matches if each[:2] == (0, len(cleaned))}

    def _value(self, reading: Reading, start: int, end: int, entity: str, learned: list[Entity]) -> Entity | None:
        """Read an answer as a value of its type's kind. It may have a few other words, if nothing else claims it."""
        kind = self._kinds[entity]
        value = resolve_span(reading, start, end, kind, exactly=True)
        if not value and not learned and len(reading.text[start:end].split()) <= _MOST_WORDS:
            found = find_values(reading, KINDS)
            value = resolve_span(reading, *found[0][:2], kind, exactly=True) if len(found) == 1 else None
        if not value or {kind, value.resolved["kind"]} in ({"date", "time"}, {"date", "duration"}):
            return None
        return _as_entity(reading.text, entity, value)

    def _is_new_name(self, prediction: Prediction, reading: Reading, start: int, end: int, entity: str) -> bool:
        """Say whether a few words may be a value that no row has: they are no other value, and ask for nothing else."""
        tagging, answer = self._manifest.tagging, reading.text[start:end]
        profiles = dict(zip(self._manifest.intents, tagging.profiles, strict=False)) if tagging else {}
        if not any(entity in each.entities for each in profiles.values()):  # its list has all its values
            return False
        intent = profiles.get(prediction["intent"] or "")
        is_sure = prediction["confidence"] > 0.5 and prediction.get("familiarity", 1) > _FAMILIAR
        if intent and not intent.entities and (is_sure or "source" in prediction):
            return False
        words = phrase(answer).split()
        is_short = len(words) <= (_MOST_WORDS if answer.isascii() else 2 * _MOST_WORDS)
        if not is_short or _NO_ANSWER.search(answer) or EVERYDAY_WORDS.issuperset(words):
            return False
        # A tagger may have found part of a name, such as the "Delhi" of "New Delhi".
        parts = [each for each in prediction["entities"] if start < each["start"] or each["end"] < end]
        is_inside = any("resolved" in each or not answer.istitle() for each in parts)
        is_value = any(
            each[:2] == (start, end) or each.resolved["kind"] != "number" for each in find_values(reading, KINDS)
        )
        return any(map(str.isalnum, answer)) and not (is_inside or is_value or self._listing_types(answer))


def _as_entity(text: str, entity: str, value: Value) -> Entity:
    start, end = value[:2]
    return Entity(entity=entity, start=start, end=end, value=text[start:end], confidence=1.0, resolved=value.resolved)


def _overlap(first: Entity, second: Entity) -> bool:
    return first["start"] < second["end"] and second["start"] < first["end"]
