"""LUIS: an app's JSON, in any schema version, or a file for batch testing."""

import re
from collections.abc import Iterator

from ensemble_search.data.exports import luis_markup
from ensemble_search.data.exports.agent import Agent
from ensemble_search.data.exports.bundle import Bundle
from ensemble_search.data.exports.offsets import from_either_unit
from ensemble_search.data.json_nodes import Json
from trainables.spans import Span

_BATCH = "LabeledTestSetUtterances"


def find(bundle: Bundle) -> list[str]:
    return bundle.documents(rf'"(?:luis_schema_version|closedLists|startPos|{_BATCH})"\s*:', _is_luis_export)


def _is_luis_export(app: Json) -> bool:
    if isinstance(app.value, list):
        return all(row.has("text") and row.has("intent") for row in app)
    return any(map(app.has, ("luis_schema_version", "closedLists", _BATCH))) or app.has("utterances", list)


def read(bundle: Bundle, path: str, agent: Agent) -> None:
    app = bundle.json(path)
    if isinstance(app.value, list):
        _add_utterances(agent, app, counts_words=False, composites=set())
        return
    agent.language = app["culture"].string
    agent.intents.update({intent["name"].string for intent in app["intents"]} - {luis_markup.FALLBACK})
    counts_words = app["luis_schema_version"].string.startswith("1.")
    composites = {each["name"].string for each in app["composites"]}
    _add_utterances(agent, app["utterances"] or app[_BATCH], counts_words, composites)
    for row in app["patterns"]:
        text = (row["pattern"] or row["text"]).string
        agent.add(row.place, _intent_unless_fallback(row), luis_markup.parts_of(text, True, {}, row.place, agent))
    for each in app["closedLists"]:
        values = ([value["canonicalForm"].string, *value["list"].strings] for value in each["subLists"])
        agent.add_list(each["name"].string, values)
    for each in app["regex_entities"] or app["regexEntities"]:
        agent.add_list(each["name"].string, patterns=[each["regexPattern"].string])
    _add_instances(agent, app["entities"])
    for each in app["composites"]:
        if len(parts := [part["name"] if part.has("name") else part for part in each["children"]]) == 1:
            agent.instances[each["name"].string] = parts[0].string
    agent.built_in.update([each["name"].string for each in app["prebuiltEntities"]], app["bing_entities"].strings)
    agent.left_out["phrase list"] += len([*app["phraselists"], *app["model_features"]])
    agent.left_out["regex feature"] += len([*app["regex_features"]])


def _intent_unless_fallback(row: Json) -> str | None:
    return None if row["intent"].string == luis_markup.FALLBACK else row["intent"].string


def _add_utterances(agent: Agent, rows: Json, counts_words: bool, composites: set[str]) -> None:
    for row in rows:
        text = row["text"].string
        # Of two marks on the same words, the first is taken for the outer.
        spans = sorted(_spans(row["entities"]), key=lambda span: span.entity not in composites)
        if counts_words:
            spans = _from_words(agent, text, spans)
        else:
            spans = [Span(*from_either_unit(text, span.start, span.end), span.entity, span.role) for span in spans]
        agent.add_marked(row.place, _intent_unless_fallback(row), text, spans)


def _spans(marks: Json) -> Iterator[Span]:
    for mark in marks:
        entity, role = luis_markup.entity_and_role(mark["entity"].string)
        yield Span(mark["startPos"].integer, mark["endPos"].integer + 1, entity, mark["role"].string or role)
        yield from _spans(mark["children"])


def _from_words(agent: Agent, text: str, spans: list[Span]) -> list[Span]:
    """Convert schema 1's token offsets. How it split punctuation is not known, so later marks are left out."""
    words = list(re.finditer(r"\w+", re.split(r"[^\w\s]", text)[0]))
    known = [span for span in spans if 0 <= span.start < span.end <= len(words)]
    agent.left_out["unplaced entity mark"] += len(spans) - len(known)
    return [span._replace(start=words[span.start].start(), end=words[span.end - 1].end()) for span in known]


def _add_instances(agent: Agent, entities: Json) -> None:
    """Record the entities, at any depth, that take their values from another's list."""
    for entity in (each for each in entities if each.has("name")):  # a hierarchy's children are bare names
        required = (each["modelName"].string for each in entity["features"] if each["isRequired"])
        if other := entity["instanceOf"].string or next(required, ""):
            agent.instances[entity["name"].string] = other
        _add_instances(agent, entity["children"])
