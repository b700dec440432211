"""Which languages texts are in, and so which encoders a model needs."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import chain, compress
from typing import Self

import regex

from ensemble_search.data.dataset import Dataset
from ensemble_search.data.messages import quote
from ensemble_search.errors import UserError
from trainables.text import Language, clip, detect_language

_CODE = re.compile(r"[a-z]{2,3}(-[a-z0-9]{2,8})*")
# Below this share, the multilingual encoder would lose more in the main language than it gains in the other.
_LEAST_SHARE = 0.03
_LEAST_TEXTS = 3
_COMMON_SHARE = 0.1
_TAUGHT_RATIO = 0.2
"""Members can learn a language from the rows if it has at least this many for each one in the main language."""
_SAMPLE = 5000
_LEAST_BYTES = 60
_NOT_PROSE = regex.compile(r"\p{C}|(?<![!-~])(?=[!-~]*[\d_@/])[!-~]+")
"""Control characters, and words such as order numbers, addresses and buttons' payloads."""
_KANA = regex.compile(r"[\p{Hiragana}\p{Katakana}]")
_STANDARD_CODES = {"iw": "he", "jw": "jv", "nb": "no", "nn": "no", "fil": "tl", "sco": "en"}
"""For the codes that the detector and users spell differently, or that it mistakes for each other."""


def language_code(typed: str) -> str:
    """Normalise a language code, as `en_US` to `en-us`."""
    return typed.strip().lower().replace("_", "-")


def language_codes(listed: str | None) -> tuple[str, ...]:
    """Read `--language`, which lists codes between commas."""
    codes = tuple(dict.fromkeys(filter(None, map(language_code, (listed or "").split(",")))))
    for code in codes:
        if not _CODE.fullmatch(code):
            raise UserError(f"--language has {quote(code)}. Give codes between commas, such as en,fr,zh or pt-BR.")
    return codes


def language_shares(texts: Sequence[str]) -> dict[str, float]:
    """Find each language that a fair share of the texts are in, the commonest first. Many short ones show none."""
    sample = texts[:: max(1, len(texts) // _SAMPLE)]
    codes = list(map(_language_of, sample))
    least = max(_LEAST_TEXTS, _LEAST_SHARE * len(sample))
    return {
        code: count / len(sample)
        for code, count in Counter(codes).most_common()
        if code and count >= least and _have_words_of(code, compress(sample, (each == code for each in codes)))
    }


@dataclass(frozen=True)
class Languages:
    """The languages that a model is to serve."""

    codes: tuple[str, ...]
    """Those of `--language`, then the others that were found."""
    untaught: tuple[str, ...]
    """Those that were asked for or are common in the traffic, and that few or no labelled rows are in."""
    group: Language
    """Picks the default encoders."""

    @classmethod
    def of(cls, asked: Sequence[str], known: Dataset, logs: Sequence[str]) -> Self:
        """Go by `--language` and all the texts. Added rows are looked at apart too, as they stand for traffic."""
        rows = known.texts
        added = [text for text, pick in zip(rows, known.picks, strict=False) if pick != "given"]
        guessed, taught = detect_language(rows), language_shares(rows)
        if guessed == "other" and "description" in known.picks and _is_english_as_a_whole(known, logs):
            guessed = "en"
        if guessed != "other":
            taught = {guessed: max(0.5, taught.get(guessed, 0))} | taught
        elif len(asked) == 1 and _base(asked[0]) not in ("en", "zh"):
            taught |= {_base(asked[0]): 1.0}  # the detector may take it for a close relative
        traffic = [language_shares(added), language_shares(logs)]
        found = dict.fromkeys(chain(taught, *traffic))
        codes = (*asked, *(code for code in found if code not in map(_base, asked)))
        bases = list(dict.fromkeys(map(_base, codes)))
        # Rows that are too few or too short to tell are taken to be in the first language.
        taught = taught or dict.fromkeys(bases[:1], 1.0)
        common = [code for shares in traffic for code, share in shares.items() if share >= _COMMON_SHARE]
        wanted = dict.fromkeys([*map(_base, asked), *common])
        untaught = tuple(code for code in wanted if taught.get(code, 0) < _TAUGHT_RATIO * max(taught.values()))
        group: Language = "other"
        if bases == ["en"] and (asked or guessed == "en"):
            group = "en"
        elif bases == ["zh"]:
            group = "zh"
        return cls(codes, untaught, group)


def unexpected_language_warnings(texts: Sequence[str], codes: Sequence[str], group: Language) -> list[str]:
    """Warn if a fair share of the logs are in a language that a model was not made for."""
    expected = list(codes) or ([] if group == "other" else [group])
    shares = {code: share for code, share in language_shares(texts).items() if code not in map(_base, expected)}
    if not expected or not shares:
        return []
    found = " and ".join(f"{share:.0%} are in {_name(code)}" for code, share in shares.items())
    return [
        f"Of the logs' texts, about {found}, which this model was not made to read. "
        f"Search again with --language {','.join([*expected, *shares])}."
    ]


def language_names(codes: Iterable[str]) -> str:
    return ", ".join(dict.fromkeys(_name(_base(code)) for code in codes))


def _have_words_of(code: str, texts: Iterable[str]) -> bool:
    """Check the texts' distinct words together, since one name or odd word can mislead in each text that has it."""
    words = " ".join(dict.fromkeys(word for text in texts for word in _NOT_PROSE.sub(" ", clip(text)).lower().split()))
    return len(words.encode()) >= _LEAST_BYTES and _language_of(words) == code


def _is_english_as_a_whole(known: Dataset, logs: Sequence[str]) -> bool:
    """Judge the real texts as one, or failing that the descriptions, since names lack the words that show English."""
    real = [*(text for text, pick in zip(known.texts, known.picks, strict=True) if pick != "description"), *logs]
    return (_language_of(" ".join(real[:_SAMPLE])) or _language_of(" ".join(known.texts[-_SAMPLE:]))) == "en"


def _language_of(text: str) -> str | None:
    import pycld2

    is_reliable, _, ((_, code, _, _), *_) = pycld2.detect(_NOT_PROSE.sub(" ", clip(text)), isPlainText=True)
    if code == "ja" and not _KANA.search(text):
        return "zh"
    return _base(code) if is_reliable and code not in ("un", "xxx") and not code.startswith("xx-") else None


def _base(code: str) -> str:
    """Take the region off a code."""
    base = code.partition("-")[0]
    return _STANDARD_CODES.get(base, base)


def _name(code: str) -> str:
    import pycld2

    names = (name for name, known in pycld2.LANGUAGES if _STANDARD_CODES.get(known, known) == code)
    return next(names, code).replace("_", " ").title()
