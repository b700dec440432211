"""Azure's Conversational Language Understanding: a project's JSON, or a bare list of its utterances."""

from ensemble_search.data.exports.agent import Agent, Matched
from ensemble_search.data.exports.bundle import Bundle
from ensemble_search.data.exports.offsets import from_utf16
from ensemble_search.data.json_nodes import Json
from ensemble_search.data.messages import quote
from ensemble_search.data.names import Split
from ensemble_search.errors import UserError
from trainables.spans import Span

_FALLBACK = "None"
_MARKER = r'"(?:(?:projectFileVersion|projectKind|offset)"\s*:|dataset"\s*:\s*"(?:Train|Test)")'


def find(bundle: Bundle) -> list[str]:
    return bundle.documents(_MARKER, _is_clu_export)


def _is_clu_export(project: Json) -> bool:
    if not isinstance(project.value, list):
        return project.has("projectFileVersion") or (project.has("metadata") and project["assets"].has("utterances"))
    if not all(row.has("text") and row.has("intent", str) for row in project):
        return False
    marks = (mark for row in project if row.has("entities", list) for mark in row["entities"])
    return any(mark.has("category") for mark in marks) or all(
        row.has("dataset") and row.has("language") for row in project
    )


def read(bundle: Bundle, path: str, agent: Agent) -> None:
    project = bundle.json(path)
    if isinstance(project.value, list):
        _add_utterances(agent, project, is_utf16=True)
        return
    assets, kind = project["assets"], project["metadata"]["projectKind"].string
    if kind.lower() not in ("", "conversation") and not assets["utterances"]:
        raise UserError(
            f"{bundle.name(path)} is an Azure project of the kind {quote(kind)}, which has no utterances. Export a "
            "project of the kind 'Conversation'."
        )
    agent.language = project["metadata"]["language"].string
    agent.intents.update({_category(intent, "name") for intent in assets["intents"]} - {_FALLBACK})
    agent.descriptions |= {_category(intent, "name"): intent["description"].string for intent in assets["intents"]}
    _add_utterances(agent, assets["utterances"], project["stringIndexType"].string != "UnicodeCodePoint")
    for entity in assets["entities"]:
        _add_entity(agent, entity)


def _add_entity(agent: Agent, entity: Json) -> None:
    """Add an entity type's components. None matches alone where others are required, nor does a list's key."""
    name = _category(entity, "name")
    required = {component.lower() for component in entity["requiredComponents"].strings}
    matched: Matched = "synonyms" if not required or "list" in required else "none"
    for sublist in entity["list"]["sublists"]:
        for synonyms in sublist["synonyms"]:
            value = [sublist["listKey"].string, *synonyms["values"].strings]
            agent.add_list(name, [value], language=synonyms["language"].string, matched=matched)
    for each in entity["regex"]["expressions"]:
        if not required or "regex" in required:
            agent.add_list(name, patterns=[each["regexPattern"].string], language=each["language"].string)
        else:
            agent.left_out["validating pattern"] += 1
    prebuilts = [_category(each, "name") for each in entity["prebuilts"]]
    agent.built_in.update(prebuilts)
    if len(prebuilts) == 1:
        agent.instances[name] = prebuilts[0]


def _category(item: Json, older_key: str) -> str:
    """Read an item's `category`, which is its name, or else what it has under `older_key`."""
    return (item["category"] or item[older_key]).string


def _add_utterances(agent: Agent, rows: Json, is_utf16: bool) -> None:
    for row in rows:
        text, intent = row["text"].string, row["intent"].string
        spans = []
        for mark in row["entities"]:
            bounds = mark["offset"].integer, mark["offset"].integer + mark["length"].integer
            start, end = from_utf16(text, *bounds) if is_utf16 else bounds
            spans.append(Span(start, end, _category(mark, "entityName")))
        split: Split = "test" if row["dataset"].string.lower() == "test" else "train"
        agent.add_marked(row.place, None if intent == _FALLBACK else intent, text, spans, row["language"].string, split)
