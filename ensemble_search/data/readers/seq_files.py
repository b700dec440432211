"""The two layouts of the public slot-filling sets: a folder of `seq.in`, `seq.out` and `label`, and ATIS's `.iob`."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from ensemble_search.data.dataset import Example
from ensemble_search.data.files import Source, split_lines
from ensemble_search.data.messages import Warnings, counted
from ensemble_search.data.tags import UNTAGGED, tagged_spans
from ensemble_search.errors import UserError

_TEXTS, _TAGS, _LABELS = "seq.in", "seq.out", "label"
_IOB_START = re.compile(r"\s*BOS .* EOS\s+O ")


def is_folder(path: Path) -> bool:
    """Whether a path is a folder with a `seq.in` file."""
    return os.path.isfile(path / _TEXTS)  # noqa: PTH113, as `is_file` raises where it may not look


def recognises(source: Source) -> bool:
    """Whether this is such a folder, or one of its files."""
    if source.is_folder:
        return is_folder(source.path)
    return source.path.name in (_TEXTS, _TAGS, _LABELS) and is_folder(source.path.parent)


def read(source: Source) -> Iterator[Example]:
    folder = source.path if source.is_folder else source.path.parent
    name = f"{folder.absolute().name}/{_TEXTS}"
    files = {each: _lines(folder / each, source) for each in (_TEXTS, _TAGS, _LABELS) if (folder / each).is_file()}
    texts = files.pop(_TEXTS)
    if not files:
        raise UserError(f"{name} has no file named {_LABELS} or {_TAGS} beside it, with a line for each text.")
    for each, lines in files.items():
        if len(lines) != len(texts):
            raise UserError(
                f"{name} has {counted(len(texts), 'line')}, but {each} has {len(lines):,}. Each text needs its line."
            )
    for at, text in enumerate(texts):
        example = Example(text, (files[_LABELS][at],) if _LABELS in files else (), name, at + 1)
        if text.strip() or any(lines[at].strip() for lines in files.values()):
            yield _with_tags(example, files[_TAGS][at], source.warnings) if _TAGS in files else example


def is_iob(source: Source) -> bool:
    return not source.is_folder and bool(_IOB_START.match(source.head))


def read_iob(source: Source) -> Iterator[Example]:
    """Read lines of `BOS words EOS`, then a tag for each word, with the intent in place of the last."""
    for number, line in enumerate(split_lines(source.text, source.name), 1):
        words = line.split()
        if not words:
            continue
        if words[0] != "BOS" or "EOS" not in words[:-2]:
            raise UserError(f"{source.name} line {number} is not `BOS words EOS`, then their tags and an intent.")
        end = words.index("EOS")
        example = Example(" ".join(words[1:end]), (words[-1],), source.name, number)
        yield _with_tags(example, " ".join(words[end + 2 : -1]), source.warnings)


def _lines(path: Path, source: Source) -> list[str]:
    file = Source(path, source.options, f"{path.absolute().parent.name}/{path.name}")
    lines = split_lines(file.text.rstrip(), file.name)
    source.warnings += file.warnings
    return lines


def _with_tags(example: Example, tags: str, warnings: Warnings) -> Example:
    """Give an example the spans that its tags mark. If they do not fit its words, note that and give none."""
    spans = tagged_spans(example.text, example.text.split(), tags.split())
    if spans is None:
        warnings.note(example.file, example.line, UNTAGGED)
    return example._replace(entities=spans or ())
