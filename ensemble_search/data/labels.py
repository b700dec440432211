"""The one spelling of a label, and of a text, whatever file it came from."""

import re
import unicodedata

# NUL, a zero-width space and a byte-order mark: left at the edge of a cell by exports and by joining files.
_INVISIBLE = "\x00\u200b\ufeff"
_EDGE = _INVISIBLE + "".join(filter(str.isspace, map(chr, range(0x3001))))
# With a space on one side only, as in `FAQ #3` and `C# basics`, it is part of a name.
_JOINT = re.compile(" # |(?<! )#(?! )")
_SURROGATE = re.compile("[\ud800-\udfff]")


def normalise_text(text: str) -> str:
    """Strip a text, compose its accents, and end its lines with `\\n`."""
    text = text.strip(_EDGE)
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    return text if text.isascii() else unicodedata.normalize("NFC", _SURROGATE.sub("\ufffd", text))


def normalise_label(label: str) -> str:
    """As for a text, with white space collapsed and the parts of a combined label (`b#a`) sorted."""
    label = " ".join(normalise_text(label).split())
    parts = {part.strip(_EDGE) for part in _JOINT.split(label)}
    # `C#` and `#urgent` are names, not combinations.
    return "#".join(sorted(parts)) if all(parts) else label
