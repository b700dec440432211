"""Wit.ai: an app's zip or folder, from before or after intents were split from entities, or one file of utterances."""

from collections.abc import Iterator

from ensemble_search.data.exports.agent import Agent, Matched
from ensemble_search.data.exports.bundle import Bundle
from ensemble_search.data.exports.offsets import from_either_unit, from_utf16
from ensemble_search.data.exports.templates import BUILT_IN, slot
from ensemble_search.data.json_nodes import Json
from trainables.spans import Span

_UTTERANCES = r"(?:utterances|expressions)(?:/[^/]+|-[0-9]+)?\.json"
_MARKER = r'"(?:traits"\s*:\s*\[|entity"\s*:\s*"intent")'


def find(bundle: Bundle) -> list[str]:
    if bundle.is_file:
        return bundle.documents(_MARKER, _is_wit_utterances)
    apps = (root for root in bundle.roots(rf"{_UTTERANCES}|intents/[^/]+\.json") if f"{root}app.json" in bundle)
    return sorted({*apps, *bundle.roots(r"utterances/utterances-[0-9]+\.json")})


def _is_wit_utterances(file: Json) -> bool:
    if not (isinstance(file.value, list) or file.has("utterances", list) or file.has("data", list)):
        return False
    rows = list(_rows(file))
    is_older = file.has("data") and not any(row.has("intent") or row.has("label") for row in rows)
    return bool(rows) and all(
        row.has("text") and row.has("entities") and (is_older or row.has("traits")) for row in rows
    )


def _rows(file: Json) -> Json:
    return file if isinstance(file.value, list) else file["utterances"] or file["data"]


def _inside_data_key(file: Json) -> Json:
    return file["data"] or file


def read(bundle: Bundle, root: str, agent: Agent) -> None:
    if bundle.is_file:
        _add_utterances(agent, bundle.json(root))
        return
    agent.language = _inside_data_key(bundle.json(f"{root}app.json"))["lang"].string
    for path in sorted(bundle.matching(_UTTERANCES, root), key=lambda path: len(path[0])):  # so 10 follows 9
        _add_utterances(agent, bundle.json(path[0]))
    agent.intents.update(bundle.json(path[0])["name"].string for path in bundle.matching(r"intents/.+\.json", root))
    for path in bundle.matching(r"entities/([^/]+)\.json", root):
        entity = _inside_data_key(bundle.json(path[0]))
        name = entity["name"].string or path[1]
        if BUILT_IN.match(name) or entity["builtin"]:
            agent.built_in.add(name)
        lookups = entity["lookups"].strings
        matched: Matched = "all" if not lookups or "keywords" in lookups else "none"
        keywords = ([each["keyword"].string, *each["synonyms"].strings] for each in entity["keywords"])
        agent.add_list(name, keywords, matched=matched)
        # The older format lists whole utterances as the expressions of an intent or a trait.
        if name != "intent" and "trait" not in lookups:
            values = ([each["value"].string, *each["expressions"].strings] for each in entity["values"])
            agent.add_list(name, values, matched=matched)


def _add_utterances(agent: Agent, file: Json) -> None:
    for row in _rows(file):
        text = row["text"].string
        intent = (row["intent"]["name"] if row["intent"].has("name") else row["intent"]).string
        marks = []
        for mark in row["entities"]:
            if mark["entity"].string == "intent" and not row["intent"]:
                intent = mark["value"].string.strip('"')
            elif mark.has("start"):
                marks.append(mark)
            else:
                agent.left_out["trait label"] += 1
        agent.left_out["trait label"] += len([*row["traits"]])
        spans = [span for mark in marks for span in _spans(agent, mark, text, 0)]
        agent.add_marked(row.place, intent or None, text, spans)


def _spans(agent: Agent, mark: Json, text: str, outer: int) -> Iterator[Span]:
    """Yield the spans of a mark and those inside it. Its `body` settles whether offsets count from `outer`."""
    entity, _, role = (mark["entity"] or mark["name"]).string.partition(":")
    start, end, body = mark["start"].integer, mark["end"].integer, mark["body"].string
    if not body:
        start, end = from_either_unit(text, outer + start, outer + end)
    else:
        starts = (outer + start, start, from_utf16(text, start, end)[0])
        found = next((each for each in starts if each >= outer and text.startswith(body, each)), None)
        if found is None and text.count(body, outer) != 1:
            agent.left_out["unplaced entity mark"] += 1
            return
        start = text.index(body, outer) if found is None else found
        end = start + len(body)
    yield Span(start, end, entity, slot(entity, mark["role"].string or role).role)
    for inner in mark["entities"] or mark["subentities"]:
        yield from _spans(agent, inner, text, start)
