"""Snips NLU: a data set's JSON, or that of the Snips benchmark, which has only the intents."""

import re

from ensemble_search.data.exports.agent import Agent
from ensemble_search.data.exports.bundle import Bundle
from ensemble_search.data.exports.templates import BUILT_IN, Part, slot
from ensemble_search.data.files import Source
from ensemble_search.data.json_nodes import Json
from ensemble_search.data.readers import rasa


def is_yaml(source: Source) -> bool:
    if source.suffix not in rasa.SUFFIXES or rasa.NLU_KEY.search(source.text):
        return False
    return bool(re.search(r"(?m)^utterances *:", source.head) and re.search(r"(?m)^type *: *intent", source.head))


def find(bundle: Bundle) -> list[str]:
    marker = r'"(?:data"\s*:\s*\[\s*\{\s*"(?:text|entity|slot_name|range)|automatically_extensible)"'
    return bundle.documents(marker, lambda dataset: isinstance(dataset.value, dict) and _is_snips_dataset(dataset))


def _is_snips_dataset(dataset: Json) -> bool:
    if dataset.has("intents", dict):
        return all(intent.has("utterances") for intent in dataset["intents"].members.values())
    lists = dataset.members.values()
    return all(isinstance(rows.value, list) and all(row.has("data", list) for row in rows) for rows in lists)


def read(bundle: Bundle, path: str, agent: Agent) -> None:
    dataset = bundle.json(path)
    intents = dataset.members
    if dataset.has("intents", dict):
        intents = {name: intent["utterances"] for name, intent in dataset["intents"].members.items()}
        agent.language = dataset["language"].string
        for name, entity in dataset["entities"].members.items():
            if BUILT_IN.match(name):
                agent.built_in.add(name)
            values = [[each["value"].string, *each["synonyms"].strings] for each in entity["data"]]
            # Without `use_synonyms`, Snips returns a synonym as it was typed.
            alone = ([text] for value in values for text in value)
            agent.add_list(name, alone if entity["use_synonyms"].value is False else values)
    agent.intents.update(intents)
    for name, rows in intents.items():
        for row in rows:
            agent.add(row.place, name, [_part(part) for part in row["data"]])


def _part(part: Json) -> Part:
    entity, name = part["entity"].string, part["slot_name"].string
    if not (entity or name):
        return part["text"].string
    return slot(entity, name, part["text"].string if part.has("text", str) else None)
