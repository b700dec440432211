"""Rasa's Markdown, which it read until version 3.0."""

import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from pathlib import PurePosixPath

from ensemble_search.data.dataset import Item
from ensemble_search.data.exports.agent import Agent
from ensemble_search.data.exports.bundle import Bundle
from ensemble_search.data.files import Source, split_lines
from ensemble_search.data.json_nodes import Place
from ensemble_search.data.messages import Warnings
from ensemble_search.data.readers import rasa, rasa_assistant, rasa_markup

SUFFIX = ".md"
_SECTION = re.compile(r"(?m)^[ \t]*##+[ \t]*(intent|synonym|regex|lookup)[ \t]*:(.*)")
# Comments, and the code that a README quotes.
_HIDDEN = re.compile(r"(?ms)<!--.*?(?:--!?>|\Z)|^```.*?(?:^```|\Z)")
_SKIPPED = "skipped what is not an item of a section, on {lines}. Write `## intent:NAME`, then one `- example` a line."
_NO_LOOKUP = "left out the lookup files named on {lines}. Each must be a .txt or .csv file inside the project."


def has_sections(text: str) -> bool:
    return bool(_SECTION.search(text) and _SECTION.search(_HIDDEN.sub("", text)))


def recognises(source: Source) -> bool:
    if source.suffix == SUFFIX:
        return has_sections(source.rough_text)  # so that a README is never a reason to fail
    return bool(_SECTION.match(re.sub(r"(?m)^# .*", "", _HIDDEN.sub("", source.head)).lstrip()))


def items(source: Source) -> Iterator[Item]:
    def lookup(path: PurePosixPath) -> str | None:
        # Rasa takes the path from the project's top, and the file is at most a few folders below that.
        found = filter(os.path.isfile, (folder / path for folder in source.path.absolute().parents[:3]))
        return next((Source(file, source.options).text for file in found), None)

    return _items(source.text, source.name, source.warnings, lookup)


def find(bundle: Bundle) -> list[str]:
    """Find Markdown training files in a zip. A file or a project is read as Rasa's other formats are."""
    paths = [] if bundle.is_file else [path for path in bundle.candidates(SUFFIX) if has_sections(bundle.peek(path))]
    return [""] if paths else []


def read(bundle: Bundle, _: str, agent: Agent) -> None:
    """Read all Markdown training files of a zip."""
    paths = [found[0] for found in bundle.matching(".+")]

    def lookup(wanted: PurePosixPath) -> str | None:
        return next((bundle.text(path) for path in paths if f"/{path}".endswith(f"/{wanted}")), None)

    files = [path for path in paths if path.lower().endswith(SUFFIX) and has_sections(bundle.peek(path))]
    found = (item for p in files for item in _items(bundle.text(p), bundle.name(p), bundle.source.warnings, lookup))
    agent.keep(rasa_assistant.complete(found, bundle.source))
    others = (bundle.peek(path) for path in paths if path.lower().endswith(rasa.SUFFIXES))
    agent.left_out["YAML training file"] += sum(bool(rasa.NLU_KEY.search(text)) for text in others)


def _items(text: str, name: str, warnings: Warnings, lookup: Callable[[PurePosixPath], str | None]) -> Iterator[Item]:
    """Parse one file. `lookup` gives the text of a lookup file that it names."""
    entries: dict[tuple[str, str], list[str]] = defaultdict(list)
    kind = title = ""
    visible = _HIDDEN.sub(lambda found: "\n" * found[0].count("\n"), text)
    for number, line in enumerate(map(str.strip, split_lines(visible, name)), 1):
        if line.startswith("##"):
            section = _SECTION.match(line)
            kind, title = (section[1], section[2].strip()) if section else ("", "")
        elif line.startswith(("-", "*", "+")) and kind == "intent":
            yield rasa_markup.example(line[1:].strip(), title, Place(name, number), warnings)
        elif line.startswith(("-", "*", "+")) and kind:
            entries[kind, title].append(line[1:].strip())
        elif line and kind == "lookup":
            path = PurePosixPath(line.replace("\\", "/"))
            is_inside = path.suffix in (".txt", ".csv") and not path.is_absolute() and ".." not in path.parts
            if is_inside and (listed := lookup(path)) is not None:
                entries[kind, title] += split_lines(listed, path.name)
            else:
                warnings.note(name, number, _NO_LOOKUP)
        elif line and not line.startswith("#"):
            warnings.note(name, number, _SKIPPED)
    yield from (rasa_assistant.entity_list(kind, title, found) for (kind, title), found in entries.items())
