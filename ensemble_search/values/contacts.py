"""E-mail addresses, URLs and phone numbers, each in its standard form."""

import re
from collections.abc import Iterator

from ensemble_search.values.forms import Written

# Each repeat is bounded and each match starts where its word does, which keeps the time linear.
_HOST = r"(?:[a-z0-9][a-z0-9-]{0,62}\.){1,8}"
_PATH = r"(?::\d{1,5})?(?:[/?#][!#-;=?-~]{0,2000})?"
_COMMON_DOMAINS = "com|org|net|edu|gov|io|info|dev|app|ai|co|uk|cn|de|fr|eu|ca|au|jp"
_ADDRESS = re.compile(
    rf"(?<![\w.+%@-])(?:(?P<user>[\w.+%'-]{{1,64}})@(?P<domain>{_HOST}[a-z]{{2,24}})(?![\w-])"
    rf"|(?P<scheme>https?://|ftp://)?(?P<host>(?(scheme)[a-z0-9.-]{{0,252}}[a-z0-9]"
    rf"|(?:www\.{_HOST}[a-z]{{2,24}}|{_HOST}(?:{_COMMON_DOMAINS}))))(?![\w@-])(?P<path>{_PATH}))",
    re.ASCII | re.IGNORECASE,
)
_DOMAIN_START = re.compile(r"\.(?<=\w\.)[A-Za-z]{2}")
_MAY_HAVE_PHONE = re.compile(r"\d(?:[ ().-]{0,2}\d){6}")
_DATE_OR_SUM = re.compile(r"\d{4}([-.])\d\d?\1\d\d?\b.*|\d\d?([-.])\d\d?\2\d{4}\b.*|\d+[.,]\d+")

Contact = tuple[int, int, Written]


def may_have_address(text: str) -> bool:
    return "://" in text or bool(_DOMAIN_START.search(text))


def addresses(text: str) -> Iterator[Contact]:
    """Find e-mail addresses and URLs. Their hosts are put in lower case, and a URL with no scheme gets https."""
    for found in _ADDRESS.finditer(text) if may_have_address(text) else ():
        if found["user"]:
            user = found["user"].lstrip("'.")
            start = found.end("user") - len(user)
            yield start, found.end(), {"kind": "email", "value": f"{user}@{found['domain'].lower()}"}
        else:
            path = found["path"].rstrip(".,;:!?')]")
            path = found["path"][: len(path) + max(0, path.count("(") - path.count(")"))]
            url = f"{found['scheme'] or 'https://'}{found['host']}".lower() + path
            yield found.start(), found.start("path") + len(path), {"kind": "url", "value": url}


def phone_numbers(text: str, region: str | None, is_expected: bool = False) -> Iterator[Contact]:
    """Find phone numbers. Bare digits must be a number that is in use, unless one `is_expected`."""
    if not _MAY_HAVE_PHONE.search(text):
        return
    import phonenumbers

    for found in phonenumbers.PhoneNumberMatcher(text, region, phonenumbers.Leniency.POSSIBLE):
        possibility = phonenumbers.is_possible_number_with_reason(found.number)
        is_whole = possibility == phonenumbers.ValidationResult.IS_POSSIBLE
        is_marked = is_expected or not found.raw_string.replace(" ", "").isdecimal()
        is_apart = not re.search("[A-Za-z$€£¥#]", text[max(0, found.start - 1) : found.start] + text[found.end :][:1])
        is_likely = is_marked or phonenumbers.is_valid_number(found.number)
        if is_whole and is_apart and is_likely and not _DATE_OR_SUM.fullmatch(found.raw_string):
            value = phonenumbers.format_number(found.number, phonenumbers.PhoneNumberFormat.E164)
            yield found.start, found.end, {"kind": "phone", "value": value}
