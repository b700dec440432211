"""Normalising and cutting text, the same way in training and in serving."""

import re
import unicodedata
import warnings
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from functools import cache, lru_cache
from typing import Any, Literal

import regex

Language = Literal["en", "zh", "other"]

MAX_CHARACTERS = 1000
"""Members read no more than this at once."""
MAX_TOKENS = 128
"""Neural members read no more tokens than this at once."""
MAX_TEXT_LENGTH = 100_000
"""No more of a text than this is read at all."""

_UNSPACED = r"\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Hiragana}\p{Katakana}"
_LETTERS = rf"[[\p{{L}}\p{{M}}\p{{N}}]--[\p{{Han}}{_UNSPACED}]]+"
# A run of Chinese; a word; or one grapheme of anything else, such as Thai, punctuation or an emoji.
_TOKEN = regex.compile(rf"(\p{{Han}}+)|({_LETTERS}(?:'{_LETTERS})*|(?=\S)\X)", regex.V1)
# The same for normalised ASCII, and several times quicker.
_ASCII_TOKEN = re.compile(r"[a-z0-9]+(?:'[a-z0-9]+)*|[^ ]")
_HAN = regex.compile(r"\p{Han}")
_KANA = regex.compile(r"[\p{Hiragana}\p{Katakana}]")
_SURROGATE = regex.compile(r"[\ud800-\udfff]")
_CODE_POINT = regex.compile(r"[\ud800-\udbff][\udc00-\udfff]|.", regex.DOTALL)
_GRAPHEME = regex.compile(r"\X")
_EMOJI_VARIANT = regex.compile(r"[\ufe0e\ufe0f]|(?<=\p{Extended_Pictographic}\ufe0f?)\p{Emoji_Modifier}")
# The marks that writers leave out. In other scripts, and on Cyrillic's й, a mark makes another letter.
_OPTIONAL_MARKS = regex.compile(r"(?<=[\p{Latin}\p{Greek}\p{Arabic}\p{Hebrew}\u0435])\p{Mn}+")
# Letters that Unicode does not decompose, with what is typed in their place, and Arabic's stretching stroke.
_PLAIN_LETTERS = str.maketrans(dict(zip("ıøłđħةى", "ioldhهي", strict=True)) | {"æ": "ae", "œ": "oe", "\u0640": ""})
# White space, and what exports and joined files leave at a text's ends: NUL, zero-width spaces and byte-order marks.
EDGE = "\x00\u200b\ufeff" + "".join(filter(str.isspace, map(chr, range(0x3001))))
# Frequent in English utterances, and rare as words in other languages that use the Latin alphabet.
_ENGLISH = regex.compile(
    r"\b(the|my|you|your|what|what's|how|when|where|which|why|who|this|that|with|from|and|it|can|could|would|have|"
    r"does|is|are|please|thanks|thank|hello|bye|goodbye|yes|not|don't|i'm|i'd|want|need|show|tell|get|give|find|"
    r"about|for|to|of|there|any|some|new|today|good|up|out|set|turn|help|change|check|cancel|book)\b"
)


def clean(text: str) -> str:
    """Give a text its one spelling: stripped, with accents composed and `\\n` for line ends."""
    return _compose_accents(text.strip(EDGE))


def _compose_accents(text: str) -> str:
    """Compose accents, turn every line end into a line feed, and mend surrogates."""
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    if text.isascii():
        return text
    # The two halves of an escaped emoji become one character, and a half on its own becomes U+FFFD.
    return unicodedata.normalize("NFC", text.encode("utf-16-le", "surrogatepass").decode("utf-16-le", "replace"))


class Alignment:
    """Maps spans between a text as it was sent and `clean` of it. A span grows to cover a merged character."""

    def __init__(self, sent: str) -> None:
        body = sent.strip(EDGE)
        lead = len(sent) - len(sent.lstrip(EDGE))
        self.cleaned = _compose_accents(body)
        # For each cleaned character, where what it was made from starts and ends.
        self._starts: Sequence[int] = range(lead, lead + len(body))
        self._ends: Sequence[int] = range(lead + 1, lead + len(body) + 1)
        if self.cleaned != body:
            self._starts, self._ends = zip(*_origins(body, lead), strict=True)

    def to_sent(self, start: int, end: int) -> tuple[int, int]:
        """Map a span of the cleaned text, which must not be empty, to the text as it was sent."""
        return self._starts[start], self._ends[end - 1]

    def to_clean(self, start: int, end: int) -> tuple[int, int]:
        """Map a span of the sent text to the cleaned one. It is empty if cleaning left nothing of it."""
        first = bisect_right(self._ends, start)
        last = bisect_left(self._starts, end) if start < end else first
        return first, max(first, last)


def _origins(body: str, lead: int) -> Iterator[tuple[int, int]]:
    """Yield the span of the sent text that each cleaned character was made from.

    Accents are composed within a grapheme and never across two, so each grapheme can be cleaned on its own.
    """
    points = list(_CODE_POINT.finditer(body))
    whole = body.encode("utf-16-le", "surrogatepass").decode("utf-16-le", "replace")
    for grapheme in _GRAPHEME.finditer(whole):
        places = [(lead + point.start(), lead + point.end()) for point in points[grapheme.start() : grapheme.end()]]
        composed = _compose_accents(grapheme[0])
        yield from places if composed == grapheme[0] else [(places[0][0], places[-1][1])] * len(composed)


def clip(text: str, length: int = MAX_CHARACTERS) -> str:
    """Cut a text to what members read at once, and make it valid Unicode."""
    text = text.strip()[:length]
    return text if text.isascii() else _SURROGATE.sub("\ufffd", text)


def normalise(text: str, length: int = MAX_TEXT_LENGTH) -> str:
    """Fold full-width and other compatibility forms, lower-case, and collapse white space.

    Two texts are the same text if this makes them equal.
    """
    return " ".join(unicodedata.normalize("NFKC", clip(text, length)).lower().replace("’", "'").split())


def plain_emoji(text: str) -> str:
    """Take the skin tones and variation selectors off a text's emoji."""
    return _EMOJI_VARIANT.sub("", text)


@lru_cache(maxsize=2**14)
def without_accents(text: str) -> str:
    """Spell a text as a hurried writer may: with no accents, one letter i, and plain emoji."""
    if text.isascii():
        return text
    unmarked = _OPTIONAL_MARKS.sub("", unicodedata.normalize("NFD", plain_emoji(text)))
    return unicodedata.normalize("NFC", unmarked).translate(_PLAIN_LETTERS)


def words(text: str) -> list[str]:
    """Split a text into normalised words and punctuation marks. Chinese is cut with jieba."""
    tokens: list[str] = []
    for chinese, other in _TOKEN.findall(normalise(text, MAX_CHARACTERS)):
        tokens.extend(_jieba().cut(chinese) if chinese else [other])
    return tokens


def units(text: str) -> list[str]:
    """Split a text as `words` does, but with each Chinese character on its own."""
    if (text := normalise(text, MAX_CHARACTERS)).isascii():
        return _ASCII_TOKEN.findall(text)
    tokens: list[str] = []
    for chinese, other in _TOKEN.findall(text):
        tokens.extend(chinese or [other])
    return tokens


def detect_language(texts: Sequence[str]) -> Language:
    """Guess the texts' language, which picks the default encoders and rule tables."""
    sample = [normalise(text, MAX_CHARACTERS) for text in texts[:: max(1, len(texts) // 2000)]]

    def share(pattern: Any) -> float:
        return sum(bool(pattern.search(text)) for text in sample) / max(1, len(sample))

    if share(_HAN) > 0.5 and share(_KANA) < 0.1:
        return "zh"
    return "en" if share(_ENGLISH) > 0.5 and share(_HAN) < 0.1 else "other"


@cache
def _jieba() -> Any:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # its source has invalid escapes
        import jieba

    # Left to itself, jieba unmarshals a cache from the shared temp folder. Building the table takes no longer.
    tokenizer = jieba.Tokenizer()
    tokenizer.FREQ, tokenizer.total = tokenizer.gen_pfdict(tokenizer.get_dict_file())
    tokenizer.initialized = True
    return tokenizer
