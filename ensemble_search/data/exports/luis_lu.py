"""LUIS's `.lu` files, with the entity definitions of either syntax: `@ list city =` and the older `$city:Oslo=`."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import pairwise

from ensemble_search.data.exports import luis_markup
from ensemble_search.data.exports.agent import Agent
from ensemble_search.data.exports.bundle import Bundle
from ensemble_search.data.files import split_lines
from ensemble_search.data.json_nodes import Place

_NAME = r"""("[^"]+"|'[^']+'|[^\s=(,]+)"""
_KINDS = "ml|simple|list|regex|prebuilt|composite|patternany|phraselist|intent"
_DEFINITION = re.compile(rf"@\s*(?:({_KINDS})\s+)?{_NAME}([^=]*)=?(.*)", re.IGNORECASE)
_CHILD = re.compile(rf"@\s*(?!ml\s){_NAME}\s+{_NAME}")
_FEATURES = re.compile(r"\b(?:uses|has)Features?\b", re.IGNORECASE)
_CULTURE = re.compile(r"(?m)^[ \t]*> *!# *@app\.culture *= *(\S+)")
_NAMED_CULTURE = re.compile(r"\.([a-z]{2}-[a-z]{2})\.lu$", re.IGNORECASE)
_LINK = re.compile(r"(?:import *)?\[[^\[\]]*\](?:\([^()|./*]*[./*][^()|]*\)|\[[^\[\]]+\])")
_LINK_TARGET = re.compile(r"\[[^\[\]]+\] *:.+")
_SECTIONS = re.compile(r"(?m)^[ \t]*> *!# *@enableSections *= *true")
_UNMERGED = re.compile(r"(?m)^[ \t]*> *!# *@enableMergeIntents *= *false")
_OUTER = re.compile(r"#\s*[^#?\s]")
_INNER = re.compile(r"##+\s*[^#?\s]")
_OTHER_SUFFIXES = (".csv", ".tsv", ".json", ".jsonl", ".ndjson", ".yml", ".yaml")


@dataclass
class _Section:
    """A heading or a definition, and the list items below it."""

    heading: str
    items: list[tuple[Place, str]] = field(default_factory=list)


def find(bundle: Bundle) -> list[str]:
    return [path for path in bundle.candidates(".lu") if path.lower().endswith(".lu") or _looks_like_lu(bundle)]


def _looks_like_lu(bundle: Bundle) -> bool:
    """Whether a single file with another suffix is laid out as a `.lu` file."""
    if bundle.source.suffix in _OTHER_SUFFIXES:
        return False
    starts = "".join(line.lstrip()[:1] for line in bundle.source.head.split("\n"))
    has_intent = bool(re.search(r"#>*[-*+]", starts))
    return has_intent and (set(starts) <= set("#>-*+@$[") or "!# @app." in bundle.source.head)


def read(bundle: Bundle, path: str, agent: Agent) -> None:
    culture = _CULTURE.search(bundle.text(path)) or _NAMED_CULTURE.search(path)
    language = culture[1] if culture else ""
    sections = list(_sections(bundle, path, agent))
    if _SECTIONS.search(bundle.text(path)):
        sections = list(_unnested(sections, merges=not _UNMERGED.search(bundle.text(path))))
    kinds: dict[str, str] = {}
    roles: dict[str, str] = {}
    for section in sections:
        if section.heading.startswith("$"):
            _define_older(agent, section, roles, language)
        elif found := _DEFINITION.match(section.heading):
            name = found[2].strip("'\"")
            if (found[1] or "").lower() != "intent":
                kinds.setdefault(name, (found[1] or "").lower())
                _define(agent, kinds[name], name, found[4].strip(), [text for _, text in section.items], language)
            if kinds.get(name) not in (None, "phraselist"):
                roles |= dict.fromkeys(_listed(re.sub(r"(?i)\bhasRoles?\b", "", _FEATURES.split(found[3])[0])), name)
    agent.left_out["phrase list"] += list(kinds.values()).count("phraselist")
    roles = {role: entity for role, entity in roles.items() if role not in kinds}
    for section in sections:
        if section.heading.startswith("#"):
            _add_intent(agent, section, roles, language)


def _sections(bundle: Bundle, path: str, agent: Agent) -> Iterator[_Section]:
    """Split a file into sections, and count its file links and stray lines in `agent.left_out`."""
    name = bundle.name(path)
    section = _Section("")
    is_fenced = False
    for number, line in enumerate(map(str.strip, split_lines(bundle.text(path), name)), 1):
        if is_fenced or line.startswith("```"):  # the answer to a question
            if line.count("```") % 2:
                is_fenced = not is_fenced
        elif line.startswith(("#", "@", "$")):
            yield section
            section = _Section(line)
        elif _LINK.fullmatch(line.lstrip("-*+ \t")):
            # In a folder, the files that a whole file imports are read anyway.
            agent.left_out["file link"] += bundle.is_file or line.startswith(("-", "*", "+"))
        elif line.startswith(("-", "*", "+")) and section.heading:
            section.items.append((Place(name, number), line[1:].strip()))
        elif line and not line.startswith(">") and not _LINK_TARGET.fullmatch(line):
            agent.left_out["stray line"] += 1
    yield section


def _unnested(sections: list[_Section], merges: bool) -> Iterator[_Section]:
    """Name each `## Inner` below an empty `# Outer` as `Outer` or, where they are not merged, as `Outer.Inner`."""
    outer = ""
    for section, following in pairwise([*sections, _Section("")]):
        if outer and _INNER.match(section.heading):
            inner = section.heading.lstrip("#").strip()
            yield _Section(outer if merges else f"{outer}.{inner}", section.items)
        elif _OUTER.match(section.heading) and not section.items and _INNER.match(following.heading):
            outer = section.heading
        else:
            if section.heading.startswith("#"):
                outer = ""
            yield section


def _add_intent(agent: Agent, section: _Section, roles: dict[str, str], language: str) -> None:
    """Add a section's intent and its utterances. A QnA pair is only counted as left out."""
    name = section.heading.lstrip("#").strip()
    if name.startswith("?"):
        agent.left_out["QnA pair"] += 1
        return
    intent = None if name == luis_markup.FALLBACK else name
    agent.intents.add(intent)
    for place, text in section.items:
        parts = luis_markup.parts_of(text, luis_markup.is_pattern(text), roles, place, agent)
        agent.add(place, intent, parts, language)


def _define(agent: Agent, kind: str, name: str, inline: str, items: list[str], language: str) -> None:
    """Add what a definition such as `@ list city =` says of an entity type."""
    if kind == "prebuilt":
        agent.built_in.add(name)
    elif kind == "regex":
        patterns = (text.removeprefix("/").removesuffix("/") for text in (inline, *items) if text)
        agent.add_list(name, patterns=patterns, language=language)
    elif kind == "list":
        agent.add_list(name, _values(items), language=language)
    elif kind == "composite" and len(parts := _listed(",".join([inline.strip("[]"), *items]))) == 1:
        agent.instances[name] = parts[0]
    else:
        agent.instances |= {found[2].strip("'\""): found[1].strip("'\"") for found in map(_CHILD.match, items) if found}


def _define_older(agent: Agent, section: _Section, roles: dict[str, str], language: str) -> None:
    """Add what a definition such as `$city:Oslo=` says of an entity type and its roles."""
    name, _, rest = (part.strip() for part in section.heading[1:].partition(":"))
    kind, *listed = (part.strip() for part in re.split(r"(?i)(?<=\s)roles? *=", rest, maxsplit=1))
    if name.lower() == "prebuilt":
        name = kind
        agent.built_in.add(name)
    elif kind.lower().startswith(("phraselist", "qna-alterations")):
        agent.left_out["phrase list"] += 1
    elif kind.startswith("/"):
        _define(agent, "regex", name, kind, [], language)
    elif kind.startswith("["):
        _define(agent, "composite", name, kind, [], language)
    elif kind.endswith("="):
        agent.add_list(name, _values([kind, *(text for _, text in section.items)]), language=language)
    roles |= dict.fromkeys(_listed("".join(listed)), name)


def _values(items: list[str]) -> list[list[str]]:
    """Group a list's items into values and synonyms. An item that ends in `:` is the value of those after it."""
    headed: list[list[str]] = []
    alone: list[list[str]] = []
    for item in items:
        if item.endswith((":", "=")):
            headed.append([item[:-1].strip()])
        elif headed:
            headed[-1] += _listed(item, quotes="")
        else:
            alone.append([item])
    return alone + headed


def _listed(text: str, quotes: str = "'\"") -> list[str]:
    return list(filter(None, (item.strip().strip(quotes) for item in re.split("[,;]", text))))
