"""Bytes to text: a whole labelled file, or a stream of utterances."""

import io
from collections.abc import Iterator
from typing import BinaryIO

from ensemble_search.data import limits
from ensemble_search.data.messages import quote
from ensemble_search.errors import UserError

_MARKED = ("utf-8-sig", "utf-16", "utf-32")
"""chardet's names for a file with a byte-order mark."""
# Unicode, and what Excel saves as "CSV" in Western Europe, China, Taiwan, Russia, Japan and Korea.
_GUESSED = (*_MARKED, "utf-8", "utf-16-le", "utf-16-be", "cp1252", "gb18030", "big5hkscs", "cp1251", "cp932", "cp949")
_LEAST_CONFIDENCE = 0.01
"""Below this, chardet has only found an encoding in which the bytes are allowed, and the file is held to UTF-8."""
_ADVICE = "Save it as UTF-8, or name its encoding with --encoding, such as gbk, cp1252 or utf-16."


def decode(content: bytes, name: str, encoding: str | None) -> tuple[str, list[str]]:
    """The text, with `\\n` for every line end, and a warning if its encoding is a guess."""
    import chardet

    guess = chardet.detect(
        content, include_encodings=_GUESSED, no_match_encoding="utf-8", max_bytes=len(content) + 1, compat_names=False
    )
    codec = guess["encoding"] if guess["encoding"] and guess["confidence"] >= _LEAST_CONFIDENCE else "utf-8"
    # A mark outranks `--encoding`, which is one flag for all the files of a command.
    if encoding and codec not in _MARKED:
        codec = _checked(encoding)
    try:
        text = content.decode(codec)
    except UnicodeDecodeError as error:
        line = error.object[: error.start].decode(codec, "replace").count("\n") + 1
        raise UserError(f"{name} line {line} is not {codec} text, or the file is cut off there. {_ADVICE}") from None
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    if encoding or codec in (*_MARKED, "utf-8") or text.isascii():
        return text, []
    line, example = next((n, row) for n, row in enumerate(split_lines(text, name), 1) if not row.isascii())
    start = max(0, next(n for n, character in enumerate(example) if not character.isascii()) - 20)
    return text, [
        f"{name} is not UTF-8 and was read as {codec}, so that line {line} has {quote(example[start:])}. "
        "If that is wrong, name the encoding with --encoding."
    ]


def split_lines(text: str, name: str) -> list[str]:
    """Unlike `str.splitlines`, this agrees with an editor's line numbers."""
    if text.count("\n") > limits.MAX_LINES:
        raise limits.exceeded(name, limits.MAX_LINES, "lines")
    return text.split("\n")


def stream_lines(stream: BinaryIO, name: str, encoding: str | None) -> Iterator[str]:
    """Each line without its end, as soon as it arrives. What is past the limit on a text's length is dropped."""
    reader = io.TextIOWrapper(stream, _checked(encoding or "utf-8-sig"))
    try:
        while line := reader.readline(limits.MAX_TEXT_LENGTH):
            rest = line
            while rest and not rest.endswith("\n"):
                rest = reader.readline(limits.MAX_TEXT_LENGTH)
            yield line.removesuffix("\n")
    except UnicodeError:
        raise UserError(f"{name} is not {encoding or 'utf-8'} text, so the answers are incomplete. {_ADVICE}") from None
    finally:
        if not stream.closed:  # it stays the caller's to close
            reader.detach()


def _checked(encoding: str) -> str:
    try:
        b"test".decode(encoding, "ignore")
    except (LookupError, ValueError):
        raise UserError(f"--encoding {quote(encoding)} is not a text encoding. Try utf-8, gbk or cp1252.") from None
    return encoding
