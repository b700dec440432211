"""Resolved values as Rasa's DucklingEntityExtractor gives them, so that an assistant's slots fill as before."""

from datetime import datetime, time, timedelta
from typing import Any

from ensemble_search.model.manifest import Manifest
from ensemble_search.model.prediction import Entity
from ensemble_search.values.forms import CALENDAR_KINDS
from ensemble_search.values.reader import Reading

_DIMENSIONS = {"money": "amount-of-money", "phone": "phone-number"} | dict.fromkeys(CALENDAR_KINDS, "time")
_SIGNS = {"USD": "$", "GBP": "£"}
"""Duckling names other currencies by their codes."""
_GRAINS = {"second": 1, "minute": 60, "hour": 3600, "day": 86400, "week": 7 * 86400, "month": 30 * 86400}
_GRAINS |= {"quarter": 90 * 86400, "year": 365 * 86400}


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
    if resolved["kind"] == "interval":
        first = _moment(resolved["from"], now)
        # Duckling's end is the first moment after the interval.
        last = _moment(resolved["to"], datetime.fromisoformat(first["value"]), after=True)
        info: dict[str, Any] = {"type": "interval", "from": first, "to": last}
        value = {"to": last["value"], "from": first["value"]}
    else:
        info = {"type": "value", **_details(resolved, typed, manifest, now)}
        value = info["value"]
    return {
        **{key: each for key, each in entity.items() if key in ("start", "end", "confidence", "role", "group")},
        "entity": dimension,
        "text": typed,
        "value": value,
        "additional_info": {**info, "values": [info]} if dimension == "time" else info,
        "extractor": "DucklingEntityExtractor",
    }


def _details(resolved: dict[str, Any], typed: str, manifest: Manifest, now: datetime) -> dict[str, Any]:
    kind, value = resolved["kind"], resolved["value"]
    if kind in CALENDAR_KINDS:
        return _moment(value, now)
    if kind == "money":
        return {"value": value, "unit": _SIGNS.get(resolved["currency"], resolved["currency"] or "unknown")}
    if kind == "url":
        return {"value": value, "domain": value.split("/")[2].partition("?")[0].partition(":")[0].removeprefix("www.")}
    if kind != "duration":
        return {"value": value}
    # A duration is counted in the unit that was typed, unless that gives a fraction.
    longest = Reading(manifest.values.reader(manifest.languages), typed, now).unit_seconds() or value
    unit = max(
        (name for name, each in _GRAINS.items() if each <= longest and not value % each),
        key=_GRAINS.__getitem__,
        default="second",
    )
    count = value // _GRAINS[unit] if unit != "second" else value
    return {"value": count, "unit": unit, unit: count, "normalized": {"value": value, "unit": "second"}}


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
