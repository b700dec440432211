"""What a locale settles: the order of 3/4/2022, the decimal mark, whose dollar `$` is, and local phone numbers."""

from typing import NamedTuple, Self

UNKNOWN = "und"
"""The locale of a language that is not known. Whatever depends on the locale is then not read."""

_USUAL_REGIONS = {"en": "US", "zh": "CN", "ja": "JP", "ko": "KR", "sv": "SE", "da": "DK", "cs": "CZ", "uk": "UA"} | {
    language: language.upper() for language in ("fr", "de", "es", "it", "pt", "nl", "pl", "ru", "tr", "fi", "ro", "hu")
}
_DECIMAL_POINT = ("en", "zh", "ja", "ko", "th", "he", "hi", "ar", "ms", "MX", "CH")
"""Languages and regions."""
_DOLLARS = {"CA": "CAD", "AU": "AUD", "NZ": "NZD", "SG": "SGD", "HK": "HKD", "TW": "TWD"}
_PESOS = {"MX": "MXN", "AR": "ARS", "CL": "CLP", "CO": "COP"}


class Locale(NamedTuple):
    language: str
    region: str | None

    @classmethod
    def of(cls, code: str) -> Self:
        """Parse a code such as `en`, `en_gb` or `zh-Hant-TW`. A language alone gets its usual region."""
        language, *rest = code.strip().lower().replace("_", "-").split("-")
        return cls(language, next((each.upper() for each in rest if len(each) == 2), _USUAL_REGIONS.get(language)))

    def __str__(self) -> str:
        return f"{self.language}-{self.region}" if self.region else self.language

    @property
    def date_order(self) -> str | None:
        """The order of year, month and day, or None where several are in use."""
        if self.language in ("zh", "ja", "ko", "hu"):
            return "ymd"
        if self.language == UNKNOWN or self == ("en", "CA"):
            return None
        return "mdy" if self.region in ("US", "PH") else "dmy"

    @property
    def decimal_mark(self) -> str | None:
        if self.language == UNKNOWN:
            return None
        return "." if self.language in _DECIMAL_POINT or self.region in _DECIMAL_POINT else ","

    def currency(self, named: str | None) -> str | None:
        """Give the code of a sign or word that several currencies share. Any other is a code already."""
        region = self.region or ""
        dollar = _DOLLARS.get(region, "USD")
        shared = {
            "$": _PESOS.get(region, dollar) if region else None,
            "dollar": dollar,
            "¥": "CNY" if self.language == "zh" else "JPY",
            "元": {"TW": "TWD", "HK": "HKD", "SG": "SGD"}.get(region, "CNY"),
            "cent": dollar if region in ("US", *_DOLLARS) else None,
        }
        return shared.get(named or "", named)
