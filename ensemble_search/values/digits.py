"""What every language writes alike: digits, ISO dates, clock times and the signs of currencies."""

import re
from calendar import monthrange
from collections.abc import Iterator
from datetime import datetime

from ensemble_search.values import meanings
from ensemble_search.values.chart import Fields, Language, Rule, table
from ensemble_search.values.locales import Locale
from ensemble_search.values.meanings import within

_LONGEST = 40
_LEAP_YEAR = 2000
_MOST_DIGITS = 15
"""JSON's readers round a longer number, and it is a code anyway."""
_CLOCK = re.compile(r"([01]?\d|2[0-4])([:.])([0-5]\d)(?::[0-5]\d)?")
_PACKED_CLOCK = re.compile(r"([01]?\d|2[0-3])([0-5]\d)")
_DATE = re.compile(r"(\d{4}|\d\d?)([-/.])(\d\d?)(?:\2(\d{4}|\d\d?))?")
_NUMBERS = {
    mark: re.compile(rf"(0|[1-9]\d*|0\d|[1-9]\d{{0,2}}(?:[{group}]\d\d\d?)*[{group}]\d{{3}})(?:[{mark}](\d+))?")
    for mark, group in (".,", ",.")
}
_CODES = "usd eur gbp cny jpy cad aud nzd sgd hkd twd chf inr krw mxn brl sek nok dkk pln czk zar aed thb"


def read_digits(locale: Locale, word: str) -> tuple[tuple[str, Fields], ...]:
    """List the readings of a word of digits and their marks."""
    return () if len(word) > _LONGEST else (*_numbers(word, locale), *_times(word), *_dates(word, locale))


def _numbers(word: str, locale: Locale) -> Iterator[tuple[str, Fields]]:
    if sum(map(str.isdecimal, word)) > _MOST_DIGITS:
        return
    if (locale.decimal_mark == "," or word == "000") and re.fullmatch(r"\d{3}(,\d+)?", word):
        yield "GROUP", {"number": float(word.replace(",", "."))}
    read = {}
    for mark, pattern in _NUMBERS.items():
        if found := pattern.fullmatch(f"0{word}" if word[0] == "." else word):
            whole = re.sub(r"\D", "", found[1])
            read[mark] = float(f"{whole}.{found[2]}") if found[2] else int(whole)
    if locale.decimal_mark in read or len(set(read.values())) == 1:
        number = read.get(locale.decimal_mark or "", next(iter(read.values())))
        yield "INTEGER" if word.isdecimal() else "NUMBER", {"number": number}
    if word.replace("⁄", "/") in ("1/2", "1/4", "3/4"):
        yield "FRACTION", {"number": int(word[0]) / int(word[2])}
    if len(word) == 2 and word.isdecimal():
        yield "SHORT_YEAR", {"short_year": int(word)}
        if int(word) < 10:
            yield "MINUTE", {"minute": int(word)}


def _times(word: str) -> Iterator[tuple[str, Fields]]:
    if found := _CLOCK.fullmatch(word):
        yield "CLOCK" if found[2] == ":" else "ROUGH_TIME", {"hour": int(found[1]), "minute": int(found[3])}
    elif found := _PACKED_CLOCK.fullmatch(word):
        yield "PACKED_TIME", {"hour": int(found[1]), "minute": int(found[2])}
    elif "t" in word:
        try:
            yield "DATETIME", {"instant": datetime.fromisoformat(word.upper())}
        except ValueError:
            return


def _dates(word: str, locale: Locale) -> Iterator[tuple[str, Fields]]:
    """Read a date in the locale's order, or else in the only order that gives one."""
    if not (found := _DATE.fullmatch(word)):
        return
    parts = [part for part in found.group(1, 3, 4) if part]
    read = {}
    for order in ("ymd",) if len(parts[0]) == 4 else ("mdy", "dmy", "ymd"):
        typed = dict(zip(order if len(parts) == 3 else order.replace("y", ""), parts, strict=False))
        year, month, day = typed.get("y", str(_LEAP_YEAR)), int(typed["m"]), int(typed["d"])
        # 1.2.10 is a version, and only a few languages put a year of two digits first.
        is_version = found[2] == "." and len(word) != 8
        is_short = len(year) == 2 and not is_version and (order != "ymd" or locale.date_order == order)
        if (is_short or 1000 <= int(year) < 2200) and 1 <= month <= 12 and 1 <= day <= monthrange(_LEAP_YEAR, month)[1]:
            years = {"short_year" if is_short else "year": int(year)} if "y" in typed else {}
            read[order] = {"month": month, "day": day, **years}
    readings = list(read.values())
    if locale.date_order in read or (readings and readings.count(readings[0]) == len(readings)):
        category = "DATE" if len(parts) == 3 else "MONTH_DAY" if found[2] == "/" else "DOTTED_DAY"
        yield category, read.get(locale.date_order or "", readings[0])


_RULES: list[Rule] = [
    ("NUMBER", "INTEGER"),
    ("NUMBER", "NUMBER GROUP", lambda high, low: {"number": 1000 * high["number"] + low["number"]}),  # 1 234,50
    ("COUNT", "NUMBER"),
    ("SIGNED", "-|− NUMBER|MONEY", meanings.negative),
    ("DAY", "INTEGER", within("day", 1, 31)),
    ("HOUR", "INTEGER", within("hour", 0, 24)),
    ("MINUTE", "INTEGER", within("minute", 10, 59)),
    ("YEAR", "INTEGER", within("year", 1500, 2199)),
    *table("SIGN", "currency", "$=$ ¥=¥ €=EUR £=GBP ₹=INR ₩=KRW ₽=RUB ₺=TRY us$=USD ca$|c$=CAD au$|a$=AUD nz$=NZD"),
    *table("SIGN", "currency", "hk$=HKD nt$=TWD s$=SGD r$=BRL rmb=CNY rs|rs.=INR"),
    *table("CODE", "currency", _CODES, _CODES.upper().split()),
    ("MONEY", "SIGN|CODE NUMBER; NUMBER SIGN NO_DIGIT; NUMBER CODE"),
    ("MONEY", "SIGN NUMBER CODE", lambda _, number, code: number | code),
    ("ROUGH_TIME", "HOUR"),
    ("TIME", "CLOCK"),
    ("DATE", "MONTH_DAY END"),
    ("DATETIME", "DATE ,? TIME"),
    ("RANGE", "DATE|DATETIME -|~ DATE|DATETIME; TIME|DATETIME -|~ TIME", meanings.between),
    ("RANGE", "DATE ,? RANGE"),
    ("UNREAD", "24/7"),
    ("UNCUT", "YEAR CODE"),
]

DIGITS = Language(_RULES, lambda *_: (), (), (), (), ".,;:!?。、\"'()~")
