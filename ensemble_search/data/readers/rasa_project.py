"""A Rasa project, or any folder of Rasa's NLU files."""

from collections.abc import Collection, Iterator
from pathlib import Path

from ensemble_search.data.dataset import Item
from ensemble_search.data.files import Source, entries
from ensemble_search.data.messages import noting, quote, some
from ensemble_search.data.names import is_held_out
from ensemble_search.data.readers import rasa, rasa_json, rasa_markdown

_NOT_DATA = {"venv", "node_modules", "site-packages", "models", "results", "runs", "tests"}
"""Folders to pass over, unless they are inside `data`."""
_DEPTH = 4
"""How many levels of folders are searched."""
_READERS = {".json": rasa_json.items, rasa_markdown.SUFFIX: rasa_markdown.items}


def recognises(source: Source) -> bool:
    return source.is_folder and bool(nlu_files(source))


def items(source: Source) -> Iterator[Item]:
    """Yield the examples and lists of all NLU files, warning of any that seem out of date or held out."""
    files = nlu_files(source)
    old = [file.name for file in files if file.suffix == rasa_markdown.SUFFIX]
    if old and any(file.suffix in rasa.SUFFIXES for file in files):
        source.warnings.append(
            f"Files in Rasa's old Markdown are read with the YAML, though Rasa 3 ignores them: {some(old, quote)}. "
            "Move them away if they are out of date."
        )
    held_out = [file.name for file in files if is_held_out(file.name)]
    if 0 < len(held_out) < len(files):
        source.warnings.append(
            f"These files are read with the rest, as Rasa would read them: {some(held_out, quote)}. "
            "To hold one out, move it elsewhere and give it to --test."
        )
    for file in files:
        with noting(file.warnings):
            yield from _READERS.get(file.suffix, rasa.items)(file)
        source.warnings += file.warnings


def _has_nlu(file: Source) -> bool:
    """Whether a file has NLU examples. It is not parsed, so stories and settings are never a reason to fail."""
    if file.suffix == ".json":
        return '"rasa_nlu_data"' in file.text
    if file.suffix == rasa_markdown.SUFFIX:
        return rasa_markdown.recognises(file)
    return file.suffix in rasa.SUFFIXES and bool(rasa.NLU_KEY.search(file.text))


def nlu_files(folder: Source) -> list[Source]:
    """List a folder's files that have NLU examples. In a project they are under `data`, not `tests`."""
    for root in filter(Path.is_dir, (folder.path / "data", folder.path)):
        paths = _walk(root, _DEPTH, () if root.absolute().name == "data" else _NOT_DATA)
        files = (Source(path, folder.options, path.relative_to(folder.path).as_posix()) for path in paths)
        if found := list(filter(_has_nlu, files)):
            return found
    return []


def _walk(folder: Path, depth: int, skipped: Collection[str]) -> Iterator[Path]:
    for path in entries(folder):
        if path.is_file():
            yield path
        elif depth > 1 and path.is_dir() and path.name not in skipped:
            yield from _walk(path, depth - 1, skipped)
