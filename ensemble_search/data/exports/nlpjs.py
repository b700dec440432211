"""NLP.js: a corpus, with or without domains."""

import re

from ensemble_search.data.exports.agent import Agent
from ensemble_search.data.exports.bundle import Bundle
from ensemble_search.data.exports.templates import Slot, split
from ensemble_search.data.json_nodes import Json

_FALLBACK = "None"
_REFERENCE = re.compile(r"(?<![\w.])@(\w+)|%(\w+)%")
_LITERAL = re.compile(r"/(.*)/[a-z]*", re.DOTALL)


def find(bundle: Bundle) -> list[str]:
    return bundle.documents(r'"locale"\s*:', lambda corpus: all(map(_is_nlpjs_domain, _domains(corpus))))


def _domains(corpus: Json) -> list[Json]:
    return list(corpus["domains"]) if corpus.has("domains", list) and corpus["domains"] else [corpus]


def _is_nlpjs_domain(domain: Json) -> bool:
    if not (domain.has("locale") and domain.has("data", list) and domain["data"]):
        return False
    return all(each.has("intent") and each.has("utterances", list) for each in domain["data"])


def read(bundle: Bundle, path: str, agent: Agent) -> None:
    corpus = bundle.json(path)
    if corpus["domains"]:
        _add_entities(agent, corpus["entities"], "")
    for domain in _domains(corpus):
        language = domain["locale"].string[:2]  # as NLP.js reads it
        _add_entities(agent, domain["entities"], language)
        for each in domain["data"]:
            intent = None if each["intent"].string == _FALLBACK else each["intent"].string
            agent.intents.add(intent)
            for row in each["utterances"]:
                parts = split(row.string, _REFERENCE, lambda found: Slot(found[1] or found[2]))
                agent.add(row.place, intent, parts, language)
            for row in each["tests"]:
                agent.add_marked(row.place, intent, row.string, [], language, "test")


def _add_entities(agent: Agent, entities: Json, language: str) -> None:
    for name, entity in entities.members.items():
        if isinstance(entity.value, str):
            agent.add_list(name, patterns=_patterns(entity), language=language)
            continue
        options = ([value, *texts.strings] for value, texts in entity["options"].members.items())
        agent.add_list(name, options, _patterns(entity["regex"]), language, matched="synonyms")
        agent.left_out["trim rule"] += len([*entity["trim"]])


def _patterns(regexes: Json) -> list[str]:
    """List regular expressions, without the slashes and flags of JavaScript's `/a+/gi`."""
    typed = regexes.strings if isinstance(regexes.value, list) else [regexes.string]
    return [literal[1] if (literal := _LITERAL.fullmatch(each)) else each for each in typed]
