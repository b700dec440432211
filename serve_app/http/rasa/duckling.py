"""Resolved values as Rasa's DucklingEntityExtractor gives them, so that an assistant's slots fill as before."""

import re
from datetime import datetime, time, timedelta
from typing import Any

from ensemble_search.model.manifest import Manifest
from ensemble_search.model.prediction import Entity
from ensemble_search.values import dates
from ensemble_search.values.forms import CALENDAR_KINDS
from ensemble_search.values.reader import Reading

_DIMENSIONS = {"money": "amount-of-money", "phone": "phone-number"} | dict.fromkeys(CALENDAR_KINDS, "time")
_SIGNS = {"USD": "$", "GBP": "£"}
"""Duckling names other currencies by their codes."""
_GRAINS = {"second": 1, "minute": 60, "hour": 3600, "day": 86400, "week": 7 * 86400, "month": 30 * 86400}
_GRAINS |= {"quarter": 90 * 86400, "year": 365 * 86400}
_DAYS_IN = {"week": (7,), "month": range(28, 32), "quarter": range(90, 93), "year": (365, 366)}


def duckling_entity(entity: Entity, text: str, manifest: Manifest, now: datetime) -> dict[str, Any] | None:
    """Give Duckling's form of a value that `--builtin` found, or of a learned one whose type has Duckling's name."""
    resolved: Any = entity.get("resolved")
    if not resolved or resolved["kind"] not in manifest.values.builtin_types:
        return None
    dimension = _DIMENSIONS.get(resolved["kind"], resolved["kind"])
    is_found = entity["entity"] not in manifest.entity_types or entity["confidence"] == 1
    if entity["entity"] != dimension and not (entity["entity"] == resolved["kind"] and is_found):
        return None
    typed = text[entity["start"] : entity["end"]]
    reading = Reading(manifest.values.reader(manifest.languages), typed, now)
    if resolved["kind"] == "interval" and not _period_grain(resolved, reading):
        first = _moment(resolved["from"], now)
        # Duckling's end is the first moment after the interval.
        last = _moment(resolved["to"], datetime.fromisoformat(first["value"]), after=True)
        info: dict[str, Any] = {"type": "interval", "from": first, "to": last}
        value = {"to": last["value"], "from": first["value"]}
    else:
        info = {"type": "value", **_details(resolved, reading)}
        value = info["value"]
    return {
        **{key: each for key, each in entity.items() if key in ("start", "end", "confidence", "role", "group")},
        "entity": dimension,
        "text": typed,
        "value": value,
        "additional_info": {**info, "values": [info]} if dimension == "time" else info,
        "extractor": "DucklingEntityExtractor",
    }


def _details(resolved: dict[str, Any], reading: Reading) -> dict[str, Any]:
    if resolved["kind"] == "interval":
        return _moment(resolved["from"], reading.now) | {"grain": _period_grain(resolved, reading)}
    kind, value, typed = resolved["kind"], resolved["value"], reading.text
    if kind == "time" and _may_be_pm(value, reading):
        both = value, f"{int(value[:2]) + 12}{value[2:]}"
        return min((_moment(each, reading.now) for each in both), key=lambda moment: moment["value"])
    if kind in CALENDAR_KINDS:
        return _moment(value, reading.now)
    if kind == "money":
        return {"value": value, "unit": _SIGNS.get(resolved["currency"], resolved["currency"] or "unknown")}
    if kind == "url":
        return {"value": typed, "domain": re.split("[/?#:]", value.split("//", 1)[1])[0].removeprefix("www.")}
    if kind == "phone" and not typed.startswith(("+", "(+")):
        return {"value": re.sub(r"\D", "", typed)}
    if kind == "phone":
        import phonenumbers

        number = phonenumbers.parse(value)
        return {"value": f"(+{number.country_code}) {phonenumbers.national_significant_number(number)}"}
    return _duration(value, reading) if kind == "duration" else {"value": value}


def _period_grain(interval: dict[str, Any], reading: Reading) -> str | None:
    """Name the unit that an interval is, unless it was typed as a range. Duckling gives "next week" as one moment."""
    if reading.whole("RANGE") or ":" in interval["from"]:
        return None
    days = (datetime.fromisoformat(interval["to"]) - datetime.fromisoformat(interval["from"])).days + 1
    return next((grain for grain, lengths in _DAYS_IN.items() if days in lengths), None)


def _may_be_pm(written: str, reading: Reading) -> bool:
    """Say whether nothing places a time before noon. Duckling takes "at 7" for the next of 07:00 and 19:00."""
    fields = reading.whole("TIME") or reading.whole("ROUGH_TIME") or {}
    return dates.is_open_hour(fields) and written < "12" and not reading.text.startswith("0")


def _duration(seconds: float, reading: Reading) -> dict[str, Any]:
    """Count a duration in the smallest unit that was typed, unless that gives a fraction."""
    length = (reading.whole("DURATION") or {}).get("length", ())
    typed = min((dates.seconds({"length": [(1, unit)]}) for _, unit in length), default=seconds)
    unit = next((name for name, each in reversed(_GRAINS.items()) if each <= typed and not seconds % each), "second")
    count = seconds // _GRAINS[unit] if unit != "second" else seconds
    return {"value": count, "unit": unit, unit: count, "normalized": {"value": seconds, "unit": "second"}}


def _moment(written: str, now: datetime, after: bool = False) -> dict[str, str]:
    """Give a date or a time in full, with its zone. A time with no date is the next one."""
    if "-" in written:
        moment = datetime.fromisoformat(written)
    else:
        moment = datetime.combine(now.date(), time.fromisoformat(written))
        moment += timedelta(days=moment < now.replace(tzinfo=None, second=0, microsecond=0))
    grain = "day" if ":" not in written else "minute" if moment.minute else "hour"
    moment += timedelta(seconds=after * _GRAINS[grain])
    zoned = moment.replace(tzinfo=now.tzinfo) if now.tzinfo else moment.astimezone()
    return {"value": zoned.isoformat(timespec="milliseconds"), "grain": grain}
