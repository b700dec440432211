"""Parsing YAML into nodes, so that every value stays a string and keeps its line."""

import re
from typing import Any

from ensemble_search.data import limits
from ensemble_search.data.messages import on_lines, printable, quote
from ensemble_search.errors import UserError

_ODD_SPACE = re.compile(r"^[ -]*(\w+:)?[\xa0\u3000]")


def compose(text: str, name: str, layout: str = "") -> list[Any]:
    """Parse the documents of a YAML file. `layout` is the advice to give where it is not valid."""
    from ruamel.yaml import YAML
    from ruamel.yaml.composer import MaxDepthExceededError
    from ruamel.yaml.error import MarkedYAMLError, YAMLError
    from ruamel.yaml.reader import ReaderError

    if len(text) > limits.MAX_YAML_LENGTH:
        raise limits.exceeded(name, limits.MAX_YAML_LENGTH // 2**20, "MB of YAML", "Split it into a folder of files.")
    yaml = YAML(typ="base", pure=True)
    yaml.max_depth = limits.MAX_NESTING + 1  # it counts a scalar as a level
    try:
        documents = list(yaml.compose_all(text))
    except MaxDepthExceededError:
        raise limits.too_deep(name) from None
    except MarkedYAMLError as error:
        line = min((error.problem_mark or error.context_mark).line, text.count("\n"))
        found = quote(text.split("\n")[line])
        problem = printable(str(error.problem)[:200])
        advice = layout
        if odd := [number for number, row in enumerate(text.split("\n"), 1) if _ODD_SPACE.search(row)]:
            advice = f"Retype the no-break or full-width spaces on {on_lines(odd)}, which YAML does not take as spaces."
        raise UserError(f"{name} line {line + 1} is not valid YAML ({problem}): {found}. {advice}") from None
    except ReaderError as error:
        line = text.count("\n", 0, error.position) + 1
        raise UserError(f"{name} line {line} has a control character, which YAML forbids. Remove it.") from None
    except (YAMLError, AssertionError, OverflowError, ValueError) as error:  # the last three: odd versions and escapes
        raise UserError(f"{name} is not valid YAML: {printable(str(error)[:200])}") from None
    sizes: dict[int, int] = {}
    size = sum(_expanded_size(document, sizes, 1, name) for document in documents)
    if size > limits.MAX_ALIAS_GROWTH * len(text) + 99:
        unit = "times its own size once its aliases are expanded"
        raise limits.exceeded(name, limits.MAX_ALIAS_GROWTH, unit, "Write the examples out.")
    return documents


def _expanded_size(node: Any, sizes: dict[int, int], depth: int, name: str) -> int:
    """Measure a node as if its aliases were written out, without writing them out."""
    if node.id == "scalar":
        return 1 + len(node.value)
    if depth > limits.MAX_NESTING:  # which also ends an alias that contains itself
        raise limits.too_deep(f"{name} line {line_of(node)}")
    if id(node) not in sizes:
        children = node.value if node.id == "sequence" else [part for pair in node.value for part in pair]
        sizes[id(node)] = 1 + sum(_expanded_size(child, sizes, depth + 1, name) for child in children)
    return sizes[id(node)]


def members_of(node: Any) -> list[tuple[str, Any]]:
    """List a mapping's keys with their value nodes, repeated keys too. Any other node has none."""
    return [(key.value, value) for key, value in node.value if key.id == "scalar"] if node.id == "mapping" else []


def items_in(node: Any) -> list[Any]:
    """List a sequence's item nodes. Any other node, or None, has none."""
    return node.value if node is not None and node.id == "sequence" else []


def line_of(node: Any) -> int:
    return int(node.start_mark.line) + 1
