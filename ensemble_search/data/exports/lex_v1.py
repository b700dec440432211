"""Amazon Lex V1: a bot's one JSON file, which comes in a zip."""

from ensemble_search.data.exports.agent import Agent
from ensemble_search.data.exports.bundle import Bundle
from ensemble_search.data.exports.templates import in_braces


def find(bundle: Bundle) -> list[str]:
    return bundle.documents(r'"importType"\s*:\s*"LEX"', lambda export: export.has("resource", dict))


def read(bundle: Bundle, path: str, agent: Agent) -> None:
    bot = bundle.json(path)["resource"]
    agent.language = bot["locale"].string
    for kind in bot["slotTypes"]:
        values = ([each["value"].string, *each["synonyms"].strings] for each in kind["enumerationValues"])
        agent.add_list(kind["name"].string, values)
        agent.left_out["validating pattern"] += len([*kind["slotTypeConfigurations"]])
    for intent in [bot] if bot.has("sampleUtterances") else bot["intents"]:  # an intent can be exported alone
        name = None if intent["parentIntentSignature"].string == "AMAZON.FallbackIntent" else intent["name"].string
        agent.intents.add(name)
        agent.descriptions[name] = intent["description"].string
        types = {slot["name"].string: slot["slotType"].string for slot in intent["slots"]}
        agent.prompted.update(types.values())
        agent.built_in.update(entity for entity in types.values() if entity.startswith("AMAZON."))
        agent.left_out["slot answer"] += sum(len(slot["sampleUtterances"].strings) for slot in intent["slots"])
        for sample in intent["sampleUtterances"]:
            agent.add(sample.place, name, in_braces(sample.string, types))
