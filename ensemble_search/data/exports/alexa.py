"""Alexa: a skill's interaction model. Only a file's name tells its language."""

import re

from ensemble_search.data.exports.agent import Agent
from ensemble_search.data.exports.bundle import Bundle
from ensemble_search.data.exports.templates import in_braces
from ensemble_search.data.json_nodes import Json

_LOCALE = re.compile(r"(?<![a-zA-Z])([a-z]{2}[-_][A-Z]{2})\.json$")


def find(bundle: Bundle) -> list[str]:
    marker = r'"(?:interactionModel|languageModel)"\s*:'
    return bundle.documents(marker, lambda skill: isinstance(skill.value, dict) and _model(skill).has("intents"))


def _model(skill: Json) -> Json:
    """Get the `languageModel` of a skill, which may be inside its `interactionModel`."""
    return (skill["interactionModel"] if skill.has("interactionModel", dict) else skill)["languageModel"]


def read(bundle: Bundle, path: str, agent: Agent) -> None:
    model = _model(bundle.json(path))
    if locale := _LOCALE.search(path):
        agent.language = locale[1]
    for kind in model["types"]:
        values = ([each["name"]["value"].string, *each["name"]["synonyms"].strings] for each in kind["values"])
        agent.add_list(kind["name"].string, values)
        agent.left_out["value catalog"] += bool(kind["valueSupplier"])
    for intent in model["intents"]:
        name = None if intent["name"].string == "AMAZON.FallbackIntent" else intent["name"].string
        agent.intents.add(name)
        types = {slot["name"].string: slot["type"].string for slot in intent["slots"]}
        agent.prompted.update(types.values())
        agent.built_in.update(entity for entity in types.values() if entity.startswith("AMAZON."))
        agent.left_out["slot answer"] += sum(len(slot["samples"].strings) for slot in intent["slots"])
        for sample in intent["samples"]:
            agent.add(sample.place, name, in_braces(sample.string, types))
