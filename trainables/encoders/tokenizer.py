"""Opening a tokenizer.json, so that every encoder reads texts in the same way."""

import json
import unicodedata
import zlib
from base64 import b64decode, b64encode
from collections.abc import Sequence
from functools import lru_cache

import numpy as np
import regex
from tokenizers import Tokenizer, models, normalizers

_PACKED = "packed Unigram vocabulary"
_TURKISH = regex.compile("[İıĞğ]")
_CAPITAL = regex.compile(r"\p{Lu}")


def lower_case(text: str) -> str:
    """Lower-case a text with one character for each, so that offsets into the result fit the text too.

    I becomes the dotless i in a text that is Turkish by its other letters.
    """
    if text.isascii():
        return text.lower()
    if _TURKISH.search(text):
        text = text.replace("I", "ı").replace("İ", "i")  # İ is the one letter that `lower` makes two of
    # The capitals that are left, such as bold mathematical ones, have a lower case only in their plain form.
    return _CAPITAL.sub(lambda capital: unicodedata.normalize("NFKC", capital[0]).lower()[0], text.lower())


@lru_cache(maxsize=1)  # a search opens one encoder several times, and a large vocabulary takes a second
def open_tokenizer(content: bytes, length: int) -> Tokenizer:
    """Open a tokeniser that cuts a text at `length` subwords."""
    if _PACKED.encode() in content:
        return open_for(None, content, length)
    return _configured(Tokenizer.from_buffer(content), length)


def open_for(texts: Sequence[str] | None, content: bytes, length: int) -> Tokenizer:
    """Open a tokeniser that need be right only for these texts, or with None for all.

    Most of the time that a packed one takes to open goes into an index of its pieces. Those with a character that
    the texts lack can match nothing, and are left blank.
    """
    if _PACKED.encode() not in content:
        return open_tokenizer(content, length)
    fields = json.loads(content)
    model = fields["model"]
    joined, floats = (zlib.decompress(b64decode(part)) for part in model.pop(_PACKED))
    pieces, scores = joined.decode().split(" "), np.frombuffer(floats, "<f4").tolist()
    bare = model | {"vocab": [(piece, 0.0) for piece in ("a", "A") if piece in pieces], "unk_id": None}
    tokenizer = _configured(Tokenizer.from_str(json.dumps(fields | {"model": bare})), length)
    if texts is not None:
        split = (tokenizer.pre_tokenizer.pre_tokenize_str(tokenizer.normalizer.normalize_str(text)) for text in texts)
        alphabet = {character for words in split for word, _ in words for character in word}
        pieces = [piece if alphabet.issuperset(piece) else "" for piece in pieces]
    tokenizer.model = models.Unigram(list(zip(pieces, scores, strict=True)), model["unk_id"], False)
    return tokenizer


def pack_pieces(content: bytes) -> bytes:
    """Compress a plain Unigram tokeniser's pieces and scores, which leaves a third of its file."""
    fields = json.loads(content)
    model, adds_words = fields["model"], not all(token["special"] for token in fields.get("added_tokens", ()))
    is_plain = model.get("type") == "Unigram" and fields.get("pre_tokenizer") and not model.get("byte_fallback")
    if not is_plain or adds_words or _PACKED in model or any(" " in piece for piece, _ in model["vocab"]):
        return content
    pieces, scores = zip(*model.pop("vocab"), strict=True)
    parts = " ".join(pieces).encode(), np.array(scores, "<f4").tobytes()
    model[_PACKED] = [b64encode(zlib.compress(part)).decode() for part in parts]
    return json.dumps(fields, ensure_ascii=False).encode()


def _configured(tokenizer: Tokenizer, length: int) -> Tokenizer:
    """Make a tokeniser cut at `length`, pad nothing, read special tokens as text, and normalise as we do."""
    tokenizer.no_padding()
    tokenizer.enable_truncation(length)
    tokenizer.encode_special_tokens = True  # a user's "[SEP]" is text
    steps = [normalizers.NFKC(), normalizers.Replace("’", "'")]
    # bert-base-chinese, for one, has no capitals in its vocabulary and yet does not fold them.
    if tokenizer.token_to_id("a") is not None and tokenizer.token_to_id("A") is None:
        steps.append(normalizers.Lowercase())
    own = tokenizer.normalizer
    tokenizer.normalizer = normalizers.Sequence(steps if own is None else [*steps, own])
    return tokenizer
