"""Dialogflow ES: an agent's zip or folder, also from its time as API.AI, or one downloaded intent."""

from ensemble_search.data.exports.agent import Agent
from ensemble_search.data.exports.bundle import Bundle
from ensemble_search.data.exports.dialogflow import REFERENCE, add_entries, is_ignored
from ensemble_search.data.exports.templates import Part, slot, split
from ensemble_search.data.json_nodes import Json
from ensemble_search.data.messages import counted, quote, some

_LANGUAGE = r"([a-zA-Z]{2,3}(?:[-_][a-zA-Z0-9]{2,4})?)"


def find(bundle: Bundle) -> list[str]:
    if bundle.is_file:
        return bundle.documents(r'"userSays"\s*:', lambda intent: intent.has("userSays", list) and intent.has("name"))
    older = [root for root in bundle.roots(r"intents/[^/]+\.json") if f"{root}agent.json" in bundle]
    return sorted({*older, *bundle.roots(rf"intents/[^/]+_usersays_{_LANGUAGE}\.json")})


def read(bundle: Bundle, root: str, agent: Agent) -> None:
    if bundle.is_file:
        _add_intent(agent, bundle.json(root), "", {})
        return
    agent.language = bundle.json(f"{root}agent.json")["language"].string
    in_context = []
    for stem, files in _files(bundle, f"{root}intents/", "usersays").items():
        intent = bundle.json(f"{root}intents/{stem}.json")
        has_phrases = bool(files or intent["userSays"])
        if is_ignored(intent):
            agent.switched_off.add(intent["name"].string or stem)
            continue
        if intent["contexts"] and intent["fallbackIntent"]:  # its phrases are out of scope in that context alone
            agent.left_out["follow-up fallback intent"] += has_phrases
            continue
        _add_intent(agent, intent, stem, {language: bundle.json(path) for language, path in files.items()})
        if intent["contexts"] and has_phrases:
            in_context.append(intent["name"].string)
    if in_context:
        agent.notes.append(
            f"Dialogflow matched {counted(len(in_context), 'intent')} only in a context, but here all intents compete "
            f"for every text: {some(in_context, quote)}."
        )
    for stem, files in _files(bundle, f"{root}entities/", "entries").items():
        entity = bundle.json(f"{root}entities/{stem}.json")
        for language, entries in [("", entity["entries"]), *((code, bundle.json(p)) for code, p in files.items())]:
            add_entries(agent, entity["name"].string or stem, entries, bool(entity["isRegexp"]), language)


def _files(bundle: Bundle, folder: str, kind: str) -> dict[str, dict[str, str]]:
    """Map each intent or entity type to the path of its file in each language."""
    found: dict[str, dict[str, str]] = {}
    for path in bundle.matching(rf"([^/]+?)(?:_{kind}_{_LANGUAGE})?\.json", folder):
        by_language = found.setdefault(path[1], {})
        if path[2]:
            by_language[path[2]] = path[0]
    return found


def _add_intent(agent: Agent, intent: Json, stem: str, phrases: dict[str, Json]) -> None:
    """Add an intent, its phrases in each language, and the entity types that its parameters ask for."""
    name = None if intent["fallbackIntent"] else intent["name"].string or stem
    agent.intents.add(name)
    parameters = (each for response in intent["responses"] for each in response["parameters"])
    agent.prompted.update(each["dataType"].string.removeprefix("@") for each in parameters)
    for language, listed in [("", intent["userSays"]), *phrases.items()]:
        for phrase in listed:
            parts = [_part(part) for part in phrase["data"]]
            if phrase["isTemplate"]:
                text = "".join(part["text"].string for part in phrase["data"])
                parts = split(text, REFERENCE, lambda found: slot(found[1], found[2] or ""))
            agent.add(phrase.place, name, parts, language)


def _part(part: Json) -> Part:
    text, entity, name = part["text"].string, part["meta"].string.removeprefix("@"), part["alias"].string
    return slot(entity, name, text) if (entity or name) and entity != "sys.ignore" else text
