"""The files of a zip or a folder, or one file alone, by their paths. A zip stays in memory."""

import io
import re
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from pathlib import Path

from ensemble_search.data import limits
from ensemble_search.data.files import Source
from ensemble_search.data.json_nodes import AGAIN, Json, only_document
from ensemble_search.data.messages import printable
from ensemble_search.errors import UserError

_DEPTH = 10
"""How many levels of a folder are searched. Lex needs eight."""
_PASSED_OVER = re.compile(r"\._.*|__MACOSX|\.(git|venv|ask|ipynb_checkpoints)|node_modules|site-packages")
_JSON_START = re.compile(r"[\s\ufeff]*[\[{]")
_OFFICE_SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, OSError, ValueError, NotImplementedError, OverflowError)


def is_zip(source: Source) -> bool:
    """Whether a file is a zip, and not a workbook, which is one too."""
    if not source.content.startswith((b"PK\x03\x04", b"PK\x05\x06")) or source.suffix in _OFFICE_SUFFIXES:
        return False
    return b"[Content_Types].xml" not in source.content and b"xl/workbook" not in source.content


class Bundle:
    """The files of a zip or a folder, or one file alone. Each is opened only when a reader asks for it."""

    def __init__(self, source: Source) -> None:
        self.source = source
        self._archive = _open_zip(source) if is_zip(source) else None
        self.is_file = not (self._archive or source.is_folder)
        self._members = _members(self._archive) if self._archive else {}
        self._size = 0
        self._opened: dict[str, Source] = {}
        paths: Iterable[str] = [source.path.name] if self.is_file else self._members
        if source.is_folder:
            paths = _file_paths(source.path, "")
        self._paths = set(islice(paths, limits.MAX_FILES + 1))
        if len(self._paths) > limits.MAX_FILES:
            raise limits.exceeded(source.name, limits.MAX_FILES, "files", "Give the export alone.")
        self.paths = sorted(self._paths)
        """The paths in which exports are still looked for."""

    def __contains__(self, path: str) -> bool:
        return path in self._paths

    def name(self, path: str) -> str:
        """Name a file for the user."""
        if self.is_file:
            return self.source.name
        return f"{self.source.name}/{printable(path)}" if self._archive else printable(path)

    def matching(self, pattern: str, root: str = "") -> list[re.Match[str]]:
        """Match a regular expression against every path below `root`."""
        compiled = re.compile(re.escape(root) + pattern, re.DOTALL)
        return [found for path in sorted(self._paths) if (found := compiled.fullmatch(path))]

    def roots(self, pattern: str) -> list[str]:
        """List the folders that hold a path like this, each with a slash at its end. "" is the top one."""
        compiled = re.compile(rf"((?:[^/]*/)*?)(?:{pattern})", re.DOTALL)
        return sorted({found[1] for path in self.paths if (found := compiled.fullmatch(path))})

    def candidates(self, suffix: str) -> list[str]:
        """List the files with a suffix. A file that the user names alone may be called anything."""
        return [path for path in self.paths if self.is_file or path.lower().endswith(suffix)]

    def documents(self, marker: str, fits: Callable[[Json], bool]) -> list[str]:
        """List the JSON files that fit. Only those with the marker are parsed, so a broken one is an export."""
        texts = ((path, self.peek(path)) for path in self.candidates(".json"))
        marked = ((path, text) for path, text in texts if _JSON_START.match(text) and re.search(marker, text))
        parsed = ((path, only_document(text, self.name(path))) for path, text in marked)
        return [path for path, document in parsed if document and fits(document)]

    def json(self, path: str) -> Json:
        """Parse a JSON file. One that is absent gives an empty value."""
        found = only_document(self.text(path) if path in self else "null", self.name(path))
        if found is None:
            raise UserError(f"{self.name(path)} is empty, or is not one JSON value. {AGAIN}")
        return found

    def text(self, path: str) -> str:
        """Decode a file. A guessed encoding adds a warning to the bundle's source."""
        file = self._file(path)
        text = file.text
        if not self.is_file and any(file.warnings):  # whose own warning quotes a line, which might hold credentials
            self.source.warnings.append(
                f"{file.name} is not UTF-8 and was read as {file.encoding}. If that is wrong, set --encoding."
            )
        return text

    def peek(self, path: str) -> str:
        """Read a file to tell its format. One that is not text, beside an export, is no reason to fail."""
        return self.source.text if self.is_file else self._file(path).rough_text

    def _file(self, path: str) -> Source:
        """Open a file once, unpacking it from a zip. What the files hold in all must stay within the size limit."""
        if self.is_file:
            return self.source
        if path not in self._opened:
            file = Source(self.source.path / path.lstrip("/"), self.source.options, self.name(path))
            if self._archive:
                file.content = _unpack(self._archive, self._members[path], file.name)
            self._size += len(file.content)
            limits.require_unpacked(self._size, self.source.name, "Give the export alone.")
            self._opened[path] = file
        return self._opened[path]


def _open_zip(source: Source) -> zipfile.ZipFile:
    # Counted before the directory is parsed, which takes seconds for millions of entries.
    if source.content.count(b"PK\x01\x02") > limits.MAX_FILES:
        raise limits.exceeded(source.name, limits.MAX_FILES, "files", "Give the export alone.")
    try:
        archive = zipfile.ZipFile(io.BytesIO(source.content))
    except _DAMAGE:
        raise UserError(f"{source.name} is a zip that is cut off or damaged. {AGAIN}") from None
    limits.require_unpacked(sum(info.file_size for info in archive.infolist()), source.name, "Zip the export alone.")
    return archive


def _members(archive: zipfile.ZipFile) -> dict[str, zipfile.ZipInfo]:
    paths = {info.filename.replace("\\", "/"): info for info in archive.infolist()}
    return {
        path: info
        for path, info in paths.items()
        if not path.endswith("/") and not any(map(_PASSED_OVER.fullmatch, path.split("/")))
    }


def _unpack(archive: zipfile.ZipFile, info: zipfile.ZipInfo, name: str) -> bytes:
    if info.flag_bits & 1:
        raise UserError(f"{name} is protected by a password. Unpack the zip, and give the folder.")
    # Python cannot bound what the other methods unpack to.
    if info.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise UserError(f"{name} is compressed by an unusual method. Unpack the zip, and give the folder.")
    if info.file_size > limits.MAX_FILE_BYTES:
        raise limits.exceeded(name, limits.MAX_FILE_BYTES // 2**20, "MB in a file")
    try:
        with archive.open(info) as file:
            return file.read(info.file_size + 1)  # without a size, a false one in the directory would bound nothing
    except _DAMAGE:
        raise UserError(f"{name} is damaged in its zip. {AGAIN}") from None


def _file_paths(folder: Path, prefix: str) -> Iterator[str]:
    try:
        paths = [path for path in folder.iterdir() if not _PASSED_OVER.fullmatch(path.name)]
        folders = [path for path in paths if path.is_dir() and not path.is_symlink()]
        yield from (prefix + path.name for path in paths if path.is_file())
    except OSError as error:
        raise UserError(f"{printable(str(folder))} cannot be read: {error.strerror}.") from None
    if prefix.count("/") < _DEPTH:
        for path in folders:
            yield from _file_paths(path, f"{prefix}{path.name}/")
