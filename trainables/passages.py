"""Cutting a long text into passages that a member can read at once, and telling which are quoted or signed."""

import math
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Literal, NamedTuple

import regex

from trainables.text import MAX_CHARACTERS, MAX_TEXT_LENGTH

Zone = Literal["body", "signature", "quote"]
"""A greeting, a word of thanks, a legal notice and an e-mail's header lines count as its signature."""

MOST_WORDS = 80
"""About so many fill a network's tokens."""

_MOST_WORDS_IN_LINES = 30
_FEWEST_WORDS, _LONGEST_SENTENCE, _WORDS_PER_PIECE = 3, 40, 12
_WRAPPED_LINE, _RUN_ON_CHARACTERS = 50, 60
_SHORTEST_LONG_TEXT = 120

_BY_SYLLABLE = r"\p{Han}\p{Hiragana}\p{Katakana}"
_BY_LETTER = r"\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
# Where a script has no spaces, a few characters count as a word.
_WORD = regex.compile(
    rf"[{_BY_SYLLABLE}]{{1,2}}|(?:[{_BY_LETTER}]\p{{M}}{{0,3}}){{1,4}}|[^\s{_BY_SYLLABLE}{_BY_LETTER}]{{1,24}}"
)
_OPENERS = "The|My|We|Our|It|This|There|Please|Thanks?|Sorry|Can|Could|How|What|Why|Is|Do"
_BEFORE_I = (
    "and|but|or|so|if|when|where|why|how|what|which|who|that|because|since|as|while|after|before|until|though|although|"
    "once|then|now|am|was|do|did|have|had|can|could|will|would|shall|should|may|must|[a-z]+n['’]?t|think|know|said|sure"
)
_SENTENCE_END = regex.compile(
    r"""(?<!\b(?:mrs?|ms|dr|st|no|nr|vs|e\.g|i\.e|\p{L}))[.…]["')”’]?(?=\s)|[!?؟।]["')”’]?(?=\s)|[。！？；][”’）」]?"""
    # A full stop that was left out.
    rf"|(?-i:(?<=[\p{{Ll}}\d])(?=\s(?:{_OPENERS})\s))|(?<=\p{{L}})(?=\s(?-i:I)[\s'’])(?<!\b(?:{_BEFORE_I}))",
    regex.IGNORECASE,
)
_CLAUSE_END = regex.compile(r"(?<=\p{Han}{4})(?:[，,]|(?= \p{Han}{4}))")
"""Chinese often runs on with only commas or spaces between its sentences."""
_LINE = regex.compile(r"[^\S\n]*+(?P<marks>(?:>[^\S\n]*+)*+)(?P<text>[^\n]*)\n?")
_LINE_BREAK = regex.compile(r"\n[>\s]*")
_HEADER = r"\*{0,2}(?:from|de|von|van|da|od|от|发件人|寄件者|差出人) ?[:：]"
_SECOND_HEADER = r"\*{0,2}(?:sent|date|subject|envoyé|gesendet|enviado|inviato|verzonden|发送时间|日期|主题) ?[:：]"
_QUOTE_OPENING = regex.compile(
    # "On 4 May, Ann wrote:", which may be wrapped, or have lost the line breaks around it.
    r"(?:^|(?<=[.!?。] )|(?<= )(?=(?-i:On)))(?:on|le|am|el|il|em|op|den|在|于)(?=\W|\d)(?=[^\n]{0,30}\d)"
    r"(?:[^\n]|\n(?!\n)){4,160}?"
    r"(?:wrote|écrit|escribió|scritto|escreveu|写道|寫道|(?:schrieb|schreef|skrev)[^:：]{0,80}) ?[:：]"
    r"|^[^\n]{1,120}(?:wrote|writes|写道)[:：] *$"
    r"|-{2,8} ?(?:original|forwarded|ursprüngliche|message d'origine|mensaje original|原始邮件)[^\n-]{0,30}-{2,8}"
    rf"|^(?:_{{8,80}}\n)?{_HEADER}(?:[^\n@]{{1,200}}@|[^\n]{{1,200}}\n{_SECOND_HEADER})",
    regex.IGNORECASE | regex.MULTILINE,
)
_HEADER_LINE = regex.compile(rf"{_HEADER}|(?:to|cc|date|sent):", regex.IGNORECASE)
_FIELDS = regex.compile(r"(?:\w[\w -]{0,15}[:：#][^\n]*\n)*+")
"""Lines such as "Subject: Help" and "Ticket #7"."""
_GREETING = regex.compile(
    r"(?:hi|hello|hey|dear|good (?:morning|afternoon|evening)|bonjour|hallo|hola|ciao|olá)\b(?: [\w.]+){0,4}[,:!.]?"
    r"|.{0,10}[您你]好[，！：]?",
    regex.IGNORECASE,
)
_SIGN_OFF = regex.compile(
    r"(?:--|(?:\w+ ){0,2}(?:regards|wishes|thanks|thank you|cheers|sincerely|faithfully|best|cordialement|grüßen?|"
    r"saludos|atentamente|saluti|groet|atenciosamente)|sent from my .{1,30}|此致|祝好|谢谢)[,.!，！。]?"
    # A legal notice.
    r"|\W*(?:confidentiality|disclaimer|免责声明).*"
    r"|.{0,40}\b(?:this|the) (?:e-?mail|message)\b.{0,80}\b(?:intended (?:solely|only)|confidential|privileged).*",
    regex.IGNORECASE,
)
_COURTESY = regex.compile(
    r"(?:(?:many )?thank|(?:I )?(?:hope|look(?:ing)? forward)|have a (?:good|nice|great|lovely))(?:(?!but)[^?,]){0,60}",
    regex.IGNORECASE,
)


class Passage(NamedTuple):
    """A sentence, or a piece of a very long one."""

    start: int
    end: int
    zone: Zone
    words: int


def is_long(text: str) -> bool:
    """Say whether a clean text is read by passages: it has many words, is laid out as a letter, or quotes another."""
    may_quote = "\n" in text or ":" in text or "：" in text
    if len(text) <= _SHORTEST_LONG_TEXT and not may_quote:
        return False
    if len(text) > MAX_CHARACTERS or "\n>" in text or ("\n" in text and text[0] == ">"):
        return True
    words = len(text.split()) if text.isascii() else len(_WORD.findall(text)) * 4 // 3
    is_letter = words > _MOST_WORDS_IN_LINES and text.count("\n") > 1
    return words > MOST_WORDS or is_letter or (may_quote and _quote_start(text) < len(text))


def passages(text: str, piece_words: int = _WORDS_PER_PIECE) -> list[Passage]:
    """Cut a clean text into passages, in order. Only white space and the marks of quoted lines lie between them."""
    text = text[:MAX_TEXT_LENGTH]
    found: list[Passage] = []
    for start, end, zone in _paragraphs(text):
        first = len(found)
        for sentence in _sentences(text, start, end):
            for piece in _pieces(text, *sentence, zone, piece_words):
                if len(found) > first and found[-1].words < _FEWEST_WORDS:
                    before = found.pop()
                    piece = Passage(before.start, piece.end, zone, before.words + piece.words)
                found.append(piece)
    found = [each._replace(zone="signature") if _is_courtesy(text, each) else each for each in found]
    return found or [Passage(0, len(text), "body", 1)]


def joined_text(text: str, some: Sequence[Passage]) -> str:
    """Write passages as one line, without the marks of quoted lines."""
    return " ".join(_LINE_BREAK.sub(" ", text[each.start : each.end]) for each in some)


def _is_courtesy(text: str, passage: Passage) -> bool:
    return passage.zone == "body" and bool(_COURTESY.fullmatch(text, passage.start, passage.end))


def _sentences(text: str, start: int, end: int) -> Iterator[tuple[int, int]]:
    """Yield each sentence of a paragraph, or its clauses if it runs on."""
    for first, last in pairwise([start, *(mark.end() for mark in _SENTENCE_END.finditer(text, start, end)), end]):
        clauses = _CLAUSE_END.finditer(text, first, last) if last - first > _RUN_ON_CHARACTERS else ()
        yield from pairwise([first, *(mark.end() for mark in clauses), last])


def _pieces(text: str, start: int, end: int, zone: Zone, piece_words: int) -> Iterator[Passage]:
    """Yield a sentence without the space around it, in even pieces if it is very long."""
    words = [word.span() for word in _WORD.finditer(text, start, end)]
    if not words:
        return
    is_whole = len(words) <= _LONGEST_SENTENCE and words[-1][1] - words[0][0] <= MAX_CHARACTERS // 2
    size = len(words) if is_whole else math.ceil(len(words) / math.ceil(len(words) / piece_words))
    for first in range(0, len(words), size):
        some = words[first : first + size]
        yield Passage(some[0][0], some[-1][1], zone, len(some))


def _paragraphs(text: str) -> list[tuple[int, int, Zone]]:
    """Find the runs of lines that were one line before a mail program wrapped it."""
    found: list[tuple[int, int, Zone]] = []
    goes_on = False
    for start, end, zone in _lines(text):
        if start < end and goes_on and found[-1][2] == zone:
            found[-1] = found[-1][0], end, zone
        elif start < end:
            found.append((start, end, zone))
        goes_on = end - start >= _WRAPPED_LINE
    return found


def _lines(text: str) -> Iterator[tuple[int, int, Zone]]:
    """Yield each line, blank ones too, with its zone."""
    quote = _quote_start(text)
    # Where the quote's own lines are marked, and not just an older one's in it, the writer may have answered below.
    before, mark, _ = text[quote:].partition("\n>")
    is_marked = bool(mark) and "\n\n" not in before.strip()
    has_body = is_signed = False
    for line in [*_LINE.finditer(text, 0, quote), *_LINE.finditer(text, quote)]:
        start, words = line.start("text"), line["text"].rstrip()
        zone: Zone = "body"
        if line["marks"] or line.start() == quote or (start > quote and not is_marked):
            zone, is_signed = "quote", False
        elif has_body and _SIGN_OFF.fullmatch(words):
            zone, is_signed = "signature", True
        elif words[:3].lower() in ("ps ", "ps:", "p.s"):
            is_signed = False
        elif is_signed or (not has_body and (_GREETING.fullmatch(words) or _HEADER_LINE.match(words))):
            zone = "signature"
        has_body |= zone == "body" and bool(words)
        yield start, start + len(words), zone


def _quote_start(text: str) -> int:
    """Find where an earlier message begins, or else the text's end. Header lines at the very top are its own."""
    top = fields.end() if (fields := _FIELDS.match(text)) else 0
    openings = (each for each in _QUOTE_OPENING.finditer(text) if each.start() > top or not _HEADER_LINE.match(each[0]))
    return next((each.start() for each in openings), len(text))
