"""What Dialogflow ES and CX share: an intent's priority, and the entries of an entity type."""

import re

from ensemble_search.data.exports.agent import Agent
from ensemble_search.data.json_nodes import Json

REFERENCE = re.compile(r"(?<![\w.])@((?:sys\.)?[\w-]+)(?::([\w-]+))?")
"""An entity type and a parameter, as in `@sys.date:day`."""


def is_ignored(intent: Json) -> bool:
    """Whether an intent has a negative priority, with which Dialogflow never matches it."""
    return intent["priority"].string.startswith("-")


def add_entries(agent: Agent, entity: str, entries: Json, is_regex: bool, language: str) -> None:
    """Add an entity type's entries as its list, leaving out composite ones."""
    if is_regex:
        agent.add_list(entity, patterns=[entry["value"].string for entry in entries], language=language)
        return
    values = [[entry["value"].string, *entry["synonyms"].strings] for entry in entries]
    # An entry of a composite type is made of other types, as in `@size:size @drink:drink`.
    plain = [value for value in values if not REFERENCE.search(value[0])]
    agent.left_out["composite value"] += len(values) - len(plain)
    agent.add_list(entity, plain, language=language)
