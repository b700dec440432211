"""IBM Watson Assistant: a dialog skill, once called a workspace, or an action skill."""

import re
from collections import Counter

from ensemble_search.data.exports.agent import Agent
from ensemble_search.data.exports.bundle import Bundle
from ensemble_search.data.exports.offsets import from_either_unit
from ensemble_search.data.exports.templates import Part, Slot, split
from ensemble_search.data.json_nodes import Json
from trainables.spans import Span

_KEYS = ("counterexamples", "dialog_nodes", "workspace_id", "learning_opt_out", "system_settings")
_MARKER = rf'"(?:{"|".join(_KEYS)}|examples)"\s*:'
# An example may name an entity type in place of a value: @city, @city:Oslo or @city:(New York).
_REFERENCE = re.compile(r"(?<!\w)@([\w-]+)(?::(?:\(([^()]+)\)|([\w-]+)))?")


def find(bundle: Bundle) -> list[str]:
    return bundle.documents(_MARKER, lambda skill: isinstance(skill.value, dict) and _fits(_workspace(skill)))


def _workspace(skill: Json) -> Json:
    return skill["workspace"] if skill.has("workspace", dict) else skill


def _fits(workspace: Json) -> bool:
    """Whether JSON is Watson's, and not intents and examples of a user's own making, which the JSON reader takes."""
    if not workspace.has("intents", list):
        return False
    intents = list(workspace["intents"])
    examples = [each for intent in intents if intent.has("examples", list) for each in intent["examples"]]
    if not all(intent.has("intent") for intent in intents) or not all(each.has("text") for each in examples):
        return False
    has_own_keys = any(map(workspace.has, _KEYS)) or any(each.has("mentions") for each in examples)
    has_lists = workspace.has("entities", list) and all(entity.has("entity") for entity in workspace["entities"])
    return has_own_keys or (bool(examples) and has_lists)


def read(bundle: Bundle, path: str, agent: Agent) -> None:
    skill = bundle.json(path)
    workspace = _workspace(skill)
    agent.language = (skill["language"] or workspace["language"]).string
    types = {entity["entity"].string for entity in workspace["entities"]}
    agent.built_in.update(name for name in types if name.startswith("sys-"))
    for entity in workspace["entities"]:
        plain = (each for each in entity["values"] if not each["patterns"])
        patterns = (pattern for each in entity["values"] for pattern in each["patterns"].strings)
        values = ([each["value"].string, *each["synonyms"].strings] for each in plain)
        agent.add_list(entity["entity"].string, values, patterns)
    if workspace["actions"]:  # an action skill's lists are the options of its steps
        agent.prompted |= types
    titles = _titles(workspace["actions"])
    switched_off = _switched_off(workspace["actions"])
    for intent in workspace["intents"]:
        name = titles.get(intent["intent"].string, intent["intent"].string)
        if intent["intent"].string in switched_off:
            agent.switched_off.add(name)
            continue
        agent.intents.add(name)
        agent.descriptions[name] = intent["description"].string
        for example in intent["examples"]:
            _add_example(agent, name, example, types)
    for example in workspace["counterexamples"]:
        agent.add(example.place, None, [example["text"].string])


def _conditions(action: Json) -> list[Json]:
    """List the conditions that must all hold for an action to start."""
    return list(action["condition"]["and"]) or [action["condition"]]


def _intent_of(action: Json) -> str:
    return next((each["intent"].string for each in _conditions(action) if each["intent"]), "")


def _switched_off(actions: Json) -> set[str]:
    """Find the intents that start only actions whose condition never holds."""
    off, on = set(), set()
    for action in actions:
        if any(each["expression"].string.strip().lower() == "false" for each in _conditions(action)):
            off.add(_intent_of(action))
        else:
            on.add(_intent_of(action))
    return off - on


def _titles(actions: Json) -> dict[str, str]:
    """Map intents such as `action_7_intent_9` to their actions' titles, where no two share a title."""
    titles = {_intent_of(action): action["title"].string for action in actions}
    uses = Counter(titles.values())
    return {name: title for name, title in titles.items() if name.startswith("action_") and title and uses[title] == 1}


def _add_example(agent: Agent, intent: str, example: Json, types: set[str]) -> None:
    def to_part(found: re.Match[str]) -> Part:
        return Slot(found[1], text=found[2] or found[3]) if found[1] in types else found[0]

    text = example["text"].string
    if not example["mentions"]:
        agent.add(example.place, intent, split(text, _REFERENCE, to_part))
        return
    spans = []
    for mention in example["mentions"]:
        if len(location := [bound.integer for bound in mention["location"]]) == 2:
            spans.append(Span(*from_either_unit(text, *location), mention["entity"].string))
        else:
            agent.left_out["unplaced entity mark"] += 1
    agent.add_marked(example.place, intent, text, spans)
