"""LUIS's markup: `{@city=Oslo}` marks an entity, and a pattern has `{city}`, `[optional]` or `(a|b)`."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field

from ensemble_search.data import limits
from ensemble_search.data.exports.agent import Agent
from ensemble_search.data.exports.templates import Alternatives, Part, Slot
from ensemble_search.data.json_nodes import Place

FALLBACK = "None"
_TOKEN = re.compile(r"\\(?P<escaped>[\\{}\[\]()|^=@])|\{(?P<name>[^{}=]++)(?P<end>[=}])|[^\\{}\[\]()|^]+|.", re.DOTALL)
_PATTERN = re.compile(r"(?<!\\)(?:\{[^{}=]++\}|\[[^\[\]]*+\]|\([^()|]*+\|)")
_LABEL = re.compile(r"(?<!\\)\{[^{}=]++=")
_CLOSERS = {"[": "]", "(": ")"}


@dataclass
class _Bracket:
    opener: str = ""
    closer: str = ""
    slot: Slot | None = None
    options: list[list[Part]] = field(default_factory=lambda: [[]])


def entity_and_role(name: str) -> tuple[str, str | None]:
    """Split a name such as `city`, `city:to` or the older `city::to` into its entity type and role."""
    entity, _, role = name.replace("::", ":").partition(":")
    return entity.strip(" '\""), role.strip(" '\"") or None


def is_pattern(text: str) -> bool:
    return bool(_PATTERN.search(text)) and not _LABEL.search(text)


def parts_of(text: str, as_pattern: bool, roles: Mapping[str, str], place: Place, agent: Agent) -> list[Part]:
    """Parse an utterance into texts, slots and alternatives. `roles` gives the entity type of each role's name."""
    stack = [_Bracket()]
    for token in _TOKEN.finditer(text):
        top, typed = stack[-1], token[0]
        if token["name"]:
            entity, role = entity_and_role(token["name"].strip().removeprefix("@"))
            slot = Slot(roles[entity], entity) if entity in roles else Slot(entity, role)
            if token["end"] == "=":
                stack.append(_Bracket(typed, "}", slot))
            else:
                top.options[-1].append(slot)
        elif typed == top.closer:
            stack.pop()
            stack[-1].options[-1] += _closed(top, agent)
        elif as_pattern and typed in _CLOSERS:
            stack.append(_Bracket(typed, _CLOSERS[typed]))
        elif typed == "|" and top.opener in _CLOSERS:
            top.options.append([])
        elif typed != "^" or not as_pattern:  # which ties a pattern to an end of the utterance
            top.options[-1].append(token["escaped"] or typed)
        if len(stack) > limits.MAX_NESTING:
            raise limits.too_deep(str(place))
    agent.left_out["unclosed bracket"] += len(stack) - 1
    return [part for bracket in stack for option in bracket.options for part in option]


def _closed(bracket: _Bracket, agent: Agent) -> list[Part]:
    """Turn a bracket that has just closed into alternatives, or into the entities that it marks."""
    if not bracket.slot:
        return [Alternatives([*bracket.options, []] if bracket.opener == "[" else bracket.options)]
    parts = bracket.options[0]
    if all(isinstance(part, str) for part in parts):
        return [bracket.slot._replace(text="".join(map(str, parts)).strip())]
    agent.left_out["outer entity mark"] += 1
    role = bracket.slot.role or bracket.slot.entity
    inner = [part._replace(role=part.role or role) if isinstance(part, Slot) else part for part in parts]
    # The space after `=` and before `}` is no part of the text.
    inner[0] = inner[0].lstrip() if isinstance(inner[0], str) else inner[0]
    inner[-1] = inner[-1].rstrip() if isinstance(inner[-1], str) else inner[-1]
    return inner
