"""Dialogflow CX: an agent's JSON package, as a zip or folder."""

from urllib.parse import unquote

from ensemble_search.data.exports.agent import Agent
from ensemble_search.data.exports.bundle import Bundle
from ensemble_search.data.exports.dialogflow import add_entries, is_ignored
from ensemble_search.data.exports.templates import Part, slot
from ensemble_search.data.json_nodes import Json


def find(bundle: Bundle) -> list[str]:
    bare = [root for root in bundle.roots(r"intents/[^/]+/[^/]+\.json") if f"{root}agent.json" in bundle]
    return sorted({*bare, *bundle.roots(r"intents/[^/]+/trainingPhrases/[^/]+\.json")})


def read(bundle: Bundle, root: str, agent: Agent) -> None:
    agent.language = bundle.json(f"{root}agent.json")["defaultLanguageCode"].string
    intents = _settings(bundle, f"{root}intents/")
    agent.intents.update(_display_name(each, folder) for folder, each in intents.items() if not each["isFallback"])
    for path in bundle.matching(r"([^/]+)/trainingPhrases/([^/]+)\.json", f"{root}intents/"):
        intent = intents[path[1]]
        if is_ignored(intent):
            agent.switched_off.add(_display_name(intent, path[1]))
            continue
        name = None if intent["isFallback"] else _display_name(intent, path[1])
        agent.descriptions[name] = intent["description"].string
        types = {each["id"].string: each["entityType"].string.removeprefix("@") for each in intent["parameters"]}
        for phrase in bundle.json(path[0])["trainingPhrases"]:
            agent.add(phrase.place, name, [_part(part, types) for part in phrase["parts"]], path[2])
    for path in bundle.matching(r"[^/]+/pages/[^/]+\.json", f"{root}flows/"):
        parameters = bundle.json(path[0])["form"]["parameters"]
        agent.prompted.update(each["entityType"].string.removeprefix("@") for each in parameters)
    entities = _settings(bundle, f"{root}entityTypes/")
    for path in bundle.matching(r"([^/]+)/(entities|excludedPhrases)/([^/]+)\.json", f"{root}entityTypes/"):
        entity, entries = entities[path[1]], bundle.json(path[0])[path[2]]
        if path[2] == "entities":
            add_entries(agent, _display_name(entity, path[1]), entries, entity["kind"].string == "KIND_REGEXP", path[3])
        else:
            agent.left_out["excluded phrase"] += len(list(entries))


def _settings(bundle: Bundle, parent: str) -> dict[str, Json]:
    """Parse the one JSON file at the top of each folder. Its name may be encoded otherwise than the folder's."""
    paths = {path[1]: "" for path in bundle.matching(r"([^/]+)/.+", parent)}
    paths |= {path[1]: path[0] for path in bundle.matching(r"([^/]+)/[^/]+\.json", parent)}
    return {folder: bundle.json(path) for folder, path in paths.items()}


def _display_name(settings: Json, folder: str) -> str:
    return settings["displayName"].string or unquote(folder)


def _part(part: Json, types: dict[str, str]) -> Part:
    text, name = part["text"].string, part["parameterId"].string
    return slot(types.get(name, ""), name, text) if name and types.get(name) != "sys.ignore" else text
