"""Opening what the user names: a file's bytes and text, a folder's entries, or a stream of utterances."""

import io
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO, TextIO

from ensemble_search.data import limits
from ensemble_search.data.dataset import ReadOptions
from ensemble_search.data.memory import InMemory, Origin
from ensemble_search.data.messages import Warnings, printable, quote
from ensemble_search.errors import UserError, did_you_mean

if TYPE_CHECKING:
    from chardet import DetectionDict

_HEAD_LENGTH = 2**16
_PREVIEW_BYTES = 2**18
_CERTAIN = ("utf-8", "utf-8-sig", "utf-16", "utf-32")
"""What chardet calls valid UTF-8 and the files with a byte-order mark. These need no warning."""
_LEAST_CONFIDENCE = 0.04
"""Below this, chardet's guess is wrong, unless the file has hardly any words."""
_ADVICE = "Save it as UTF-8, or name its encoding with --encoding, such as gbk, cp1252 or utf-16."


class Source:
    """A file, a folder or rows in memory, as readers see it. A file is read and decoded once, when first needed."""

    def __init__(self, origin: Origin, options: ReadOptions, name: str = "") -> None:
        self.origin = origin
        self.options = options
        self.in_memory = isinstance(origin, InMemory)
        self.path = Path() if isinstance(origin, InMemory) else origin
        # Path.is_dir raises for a name that is too long.
        self.is_folder = not self.in_memory and os.path.isdir(self.path)  # noqa: PTH112
        self.name = printable(str(self.path) if self.is_folder else name or origin.name)
        self.suffix = "" if self.is_folder else self.path.suffix.lower()
        self.warnings = Warnings()

    def note(self, line: int, message: str) -> None:
        self.warnings.note(self.name, line, message)

    @cached_property
    def content(self) -> bytes:
        if self.is_folder or self.in_memory:
            return b""
        with open_file(self.path) as file:
            # A pipe has no size to ask for, so the read is bounded as well. One read would reserve the whole limit.
            if self.path.stat().st_size <= limits.MAX_FILE_BYTES:
                content = b"".join(chunk for _ in range(limits.MAX_FILE_BYTES // 2**20) if (chunk := file.read(2**20)))
                if not file.read(1):
                    return content
        raise limits.exceeded(self.name, limits.MAX_FILE_BYTES // 2**20, "MB in a file")

    @property
    def encoding(self) -> str | None:
        """The encoding that `--encoding` names or else chardet finds. None if the file is not text."""
        return self.options.encoding or self._detected["encoding"]

    @cached_property
    def _detected(self) -> "DetectionDict":
        import chardet

        era = chardet.EncodingEra.MODERN_WEB  # without those of mainframes, DOS and old Macs
        size = len(self.content) + 1
        return chardet.detect(self.content, encoding_era=era, max_bytes=size, compat_names=False)

    def _is_damaged_utf8(self) -> bool:
        """Whether no encoding fits well, and some characters beyond ASCII are in UTF-8."""
        is_unsure = self._detected["confidence"] < _LEAST_CONFIDENCE
        return is_unsure and not self.content.decode(errors="ignore").isascii()

    @cached_property
    def text(self) -> str:
        """The whole text, with `\\n` for every line end. A guessed encoding gets a warning."""
        if isinstance(self.origin, InMemory):
            return self.origin.text
        if not self.encoding:
            raise UserError(f"{self.name} is not a text file. {_ADVICE}")
        if not self.options.encoding and self._is_damaged_utf8():
            raise UserError(
                f"{self.name} fits no encoding. It may be UTF-8 with a stray byte, or with rows in another encoding: "
                f"--encoding utf-8 finds that line. {_ADVICE}"
            )
        with decoding(io.BytesIO(self.content), self.name, self.encoding) as file:
            text = file.read().removeprefix("\ufeff")
        if not (self.options.encoding or self.encoding in _CERTAIN or text.isascii()):
            line, row = next((n, row) for n, row in enumerate(split_lines(text, self.name), 1) if not row.isascii())
            start = max(0, next(n for n, character in enumerate(row) if not character.isascii()) - 20)
            self.warnings.append(
                f"{self.name} is not UTF-8 and was read as {self.encoding}, so that line {line} has "
                f"{quote(row[start:])}. If that is wrong, name the encoding with --encoding."
            )
        return text

    @cached_property
    def rough_text(self) -> str:
        """The text for telling a format: bad bytes are replaced, and a file that is not text is empty."""
        if not self.encoding:
            return ""
        with decoding(io.BytesIO(self.content), self.name, self.encoding, errors="replace") as file:
            return file.read().removeprefix("\ufeff")

    @property
    def head(self) -> str:
        """As much of the text as it takes to tell a format."""
        return self.text[:_HEAD_LENGTH]

    @cached_property
    def preview(self) -> "Preview":
        return Preview(self.origin, self.options, self.name)


class Preview(Source):
    """The start of a file of any size, from which its format is told. It may end within a character."""

    @cached_property
    def content(self) -> bytes:
        with open_file(self.path) as file:
            return file.read(_PREVIEW_BYTES)

    @cached_property
    def text(self) -> str:
        return self.rough_text.replace("\0", "")


@contextmanager
def decoding(stream: BinaryIO, name: str, encoding: str, errors: str = "strict") -> Iterator[TextIO]:
    """Read a user's bytes as text, with `\\n` for every line end. The stream stays open."""
    try:
        reader = io.TextIOWrapper(stream, encoding, errors)
    except (LookupError, ValueError):
        raise UserError(f"--encoding {quote(encoding)} is not a text encoding. Try utf-8, gbk or cp1252.") from None
    try:
        yield reader
    except UnicodeError as error:
        problem = f"is not {encoding.removesuffix('-sig')} text"
        if isinstance(stream, io.BytesIO) and isinstance(error, UnicodeDecodeError):
            # The error counts from the start of the last bytes that the decoder was given.
            before = stream.getvalue()[: stream.tell() - len(error.object) + error.start]
            line = before.decode(encoding, "replace").count("\n") + 1
            raise UserError(f"{name} line {line} {problem}, or the file is cut off there. {_ADVICE}") from None
        raise UserError(f"{name} {problem}, so the answers are incomplete. {_ADVICE}") from None
    finally:
        if not stream.closed:
            reader.detach()


def read_lines(path: Path | None, encoding: str | None) -> Iterator[str]:
    """Stream the lines of a file or of standard input, blank ones too, each cut to the limit on a text's length.

    A stream is never seen whole, so its encoding is not detected: it is UTF-8 unless one is named.
    """
    name = printable(path.name) if path else "Standard input"
    with (
        open_file(path) if path else nullcontext(sys.stdin.buffer) as stream,
        decoding(stream, name, encoding or "utf-8-sig") as reader,
    ):
        while line := reader.readline(limits.MAX_TEXT_LENGTH):
            rest = line
            while rest and not rest.endswith("\n"):
                rest = reader.readline(limits.MAX_TEXT_LENGTH)
            yield line.removesuffix("\n")


def open_file(path: Path) -> BinaryIO:
    try:
        return path.open("rb")
    except FileNotFoundError:
        raise UserError(f"{printable(str(path))}: no such file or folder.{nearest_path(path)}") from None
    except OSError as error:
        raise UserError(f"{printable(str(path))} cannot be read: {error.strerror}.") from None


def nearest_path(path: Path) -> str:
    """Word a "Did you mean" hint with the nearest name in the path's folder, or "" if there is none."""
    try:
        return did_you_mean(path.name, [entry.name for entry in path.parent.iterdir()])
    except OSError:
        return ""


def entries(folder: Path) -> list[Path]:
    """List a folder, without hidden files and the lock files that Excel leaves beside an open workbook."""
    try:
        return sorted(path for path in folder.iterdir() if not path.name.startswith((".", "~$", "__")))
    except OSError as error:
        raise UserError(f"{printable(str(folder))} cannot be read: {error.strerror}.") from None


def split_lines(text: str, name: str) -> list[str]:
    """Split a text into lines as an editor numbers them, which `str.splitlines` does not."""
    if text.count("\n") > limits.MAX_LINES:
        raise limits.exceeded(name, limits.MAX_LINES, "lines")
    return text.split("\n")
