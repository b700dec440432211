"""Bytes to text: a whole labelled file, or a stream of utterances."""

import codecs
import io
import re
from collections.abc import Iterator
from typing import BinaryIO

from ensemble_search.data import limits
from ensemble_search.data.messages import quote
from ensemble_search.errors import UserError

# Unicode, and what Excel saves as "CSV" in Western Europe, China, Taiwan, Russia, Japan and Korea.
_GUESSED = ("utf-8", "utf-8-sig", "utf-16", "utf-32", "cp1252", "gb18030", "big5hkscs", "cp1251", "cp932", "cp949")
_MARKS = {
    codecs.BOM_UTF8: "utf-8-sig",
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}
_ADVICE = "Save it as UTF-8, or name its encoding with --encoding, such as gbk, cp1252 or utf-16-le."
_ESCAPED_BYTE = re.compile("[\udc80-\udcff]")


def decode(content: bytes, name: str, encoding: str | None) -> tuple[str, list[str]]:
    """The text, with `\\n` for every line end, and a warning if its encoding is a guess."""
    import chardet

    if encoding:
        codec = _codec(content, encoding)
    else:
        guess = chardet.detect(content, include_encodings=_GUESSED, max_bytes=len(content) + 1, compat_names=False)
        codec = guess["encoding"] or "utf-8"
    try:
        text = content.decode(codec)
    except UnicodeDecodeError as error:
        line = error.object[: error.start].decode(codec, "replace").count("\n") + 1
        raise UserError(f"{name} line {line} is not {codec} text, or the file is cut off there. {_ADVICE}") from None
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    if encoding or codec.startswith("utf") or text.isascii():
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
    buffered = stream if isinstance(stream, io.BufferedReader) else io.BufferedReader(stream)  # type: ignore[type-var]
    codec = _codec(buffered.peek(4), encoding or "utf-8")
    # Escaping bad bytes lets the lines before them through, and tells which line they are on.
    reader = io.TextIOWrapper(buffered, codec, errors="surrogateescape")
    number = 1
    try:
        while line := reader.readline(limits.MAX_TEXT_LENGTH):
            rest = line
            while rest and not rest.endswith("\n"):
                rest = reader.readline(limits.MAX_TEXT_LENGTH)
            if _ESCAPED_BYTE.search(line):
                raise UserError(f"{name} line {number} is not {codec} text. {_ADVICE}")
            yield line.removesuffix("\n")
            number += 1
    except UnicodeError:
        raise UserError(f"{name} is not {codec} text, at or after line {number}. {_ADVICE}") from None
    finally:
        if not stream.closed:  # it stays the caller's to close
            reader.detach()
            if buffered is not stream:
                buffered.detach()


def _codec(head: bytes, encoding: str) -> str:
    """A byte-order mark outranks `--encoding`, which is one flag for all the files of a command."""
    try:
        b"test".decode(encoding, "ignore")
    except (LookupError, ValueError):
        raise UserError(f"--encoding {quote(encoding)} is not a text encoding. Try utf-8, gbk or cp1252.") from None
    return next((codec for mark, codec in _MARKS.items() if head.startswith(mark)), encoding)
