"""Amazon Lex V2: a bot or one of its locales, as a zip or folder. Each locale is read as an export of its own."""

from collections import defaultdict

from ensemble_search.data.exports.agent import Agent
from ensemble_search.data.exports.bundle import Bundle
from ensemble_search.data.exports.templates import in_braces


def find(bundle: Bundle) -> list[str]:
    return bundle.roots(r"Intents/[^/]+/Intent\.json|BotLocale\.json")


def read(bundle: Bundle, root: str, agent: Agent) -> None:
    agent.language = bundle.json(f"{root}BotLocale.json")["identifier"].string or root.rstrip("/").rpartition("/")[2]
    parts: dict[str, dict[str, str]] = {}  # of each composite type: their names and types
    names: dict[str, str] = {}  # of the types, by their identifiers
    for path in bundle.matching(r"SlotTypes/([^/]+)/SlotType\.json", root):
        kind = bundle.json(path[0])
        name = kind["name"].string or path[1]
        names[kind["identifier"].string or name] = name
        values = (
            [each["sampleValue"]["value"].string, *(synonym["value"].string for synonym in each["synonyms"])]
            for each in kind["slotTypeValues"]
        )
        agent.add_list(name, values)
        agent.left_out["validating pattern"] += bool(kind["valueSelectionSetting"]["regexFilter"])
        sub_slots = kind["compositeSlotTypeSetting"]["subSlots"]
        parts[name] = {each["name"].string: (each["slotTypeName"] or each["slotTypeId"]).string for each in sub_slots}
        agent.left_out["grammar"] += bool(kind["externalSourceSetting"])
    types: dict[str, dict[str, str]] = defaultdict(dict)
    for path in bundle.matching(r"Intents/([^/]+)/Slots/([^/]+)/Slot\.json", root):
        slot = bundle.json(path[0])
        name, entity = slot["name"].string or path[2], slot["slotTypeName"].string
        types[path[1]][name] = entity
        types[path[1]] |= {f"{name}.{part}": names.get(kind, kind) for part, kind in parts.get(entity, {}).items()}
        agent.prompted.update(types[path[1]].values())
        if entity.startswith("AMAZON."):
            agent.built_in.add(entity)
        agent.left_out["slot answer"] += len([*slot["valueElicitationSetting"]["sampleUtterances"]])
    for path in bundle.matching(r"Intents/([^/]+)/Intent\.json", root):
        intent = bundle.json(path[0])
        is_fallback = intent["parentIntentSignature"].string == "AMAZON.FallbackIntent"
        label = None if is_fallback else intent["name"].string or path[1]
        agent.intents.add(label)
        agent.descriptions[label] = intent["description"].string
        for sample in intent["sampleUtterances"]:
            agent.add(sample.place, label, in_braces(sample["utterance"].string, types[path[1]]))
