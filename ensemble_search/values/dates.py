"""From a reading's fields to dates and times, given the present.

| Fields | Say |
|---|---|
| year, short_year, month, day, weekday | a place in the calendar, with Monday as 0 |
| nth, easter | which of a month's such weekdays, with -1 the last; the days after Easter Sunday |
| step, unit | "next week" is 1 and "week"; "next Friday" has no unit |
| direction | whether to look back or ahead, whatever the sentence's tense |
| whole, edge | the whole unit around a date; a period's first day, 0, or its last, 1 |
| length | a duration, as pairs of a count and a unit |
| sign, window | the length moves a date back or ahead; it reaches back or ahead from now |
| hour, minute, past, half, part | a time, the minutes after or before it, am or pm, and the part of the day |
| from, to | the fields of a range's ends |

Fields that name no real date raise ValueError or OverflowError.
"""

from collections.abc import Iterator
from contextlib import suppress
from datetime import date, datetime, time, timedelta
from itertools import chain, islice

from dateutil.easter import easter
from dateutil.relativedelta import relativedelta, weekday

from ensemble_search.values.chart import Fields

Point = date | datetime | time
Stretch = tuple[Point, Point]
"""The first and the last, which are equal for a date or a time."""

_DAY = 86400
_MONTHS = {"month": 1, "quarter": 3, "half_year": 6, "year": 12, "decade": 120}
_DAYS = {"day": 1, "weekend": 2, "week": 7, "fortnight": 14, "month": 30, "quarter": 90, "year": 365, "decade": 3650}
_SECONDS = {"second": 1, "minute": 60, "hour": 3600} | {unit: days * _DAY for unit, days in _DAYS.items()}
_CALENDAR = {"year", "short_year", "month", "day", "easter"}
_CLOCK = {"hour", "minute", "past", "half", "part"}
_NIGHT_ENDS = 6
_RECENT = timedelta(days=90)
_YEARS_AHEAD = 20
"""A year of two digits is at most this far ahead."""


def seconds(fields: Fields) -> float:
    """Measure a duration. A month is 30 days and a year 365."""
    return sum(count * _SECONDS[unit] for count, unit in fields["length"])


def is_open_hour(fields: Fields) -> bool:
    """Say whether a time may be before noon or after it, as "at 7" may."""
    return 0 < fields.get("hour", 0) < 12 and "half" not in fields and "part" not in fields


def settle(fields: Fields, now: datetime, direction: int) -> Stretch:
    """Find the time that fields name. What they leave open lies ahead of `now` or, with a direction of -1, behind."""
    if "from" in fields:
        first, last = settle_ends(fields, now, direction)
        return first[0], last[1]
    if instant := fields.get("instant"):
        local = (instant.astimezone(now.tzinfo) if instant.tzinfo and now.tzinfo else instant).replace(tzinfo=None)
        return local, local
    now = now.replace(tzinfo=None)
    if "window" in fields:
        return _window(fields["length"], fields["window"], now)
    if _SECONDS.get(fields.get("unit", ""), _DAY) < _DAY:
        return _window(((1, fields["unit"]),), fields["step"], now)
    if "hour" in fields and fields.keys() <= _CLOCK:
        clock = (datetime(2000, 1, 1) + _since_midnight(fields)).time()
        return clock, clock
    if "sign" in fields and any(_SECONDS[unit] < _DAY for _, unit in fields["length"]):
        if fields.keys() != {"sign", "length"}:
            raise ValueError("hours from a date with no time")
        return (_moved(now, fields["length"], fields["sign"]),) * 2
    return _on_days(fields, now, direction)


def _on_days(fields: Fields, now: datetime, direction: int) -> Stretch:
    """Find the days that fields name, and put any time on them."""
    first, last = _days(fields, now.date(), fields.get("direction", direction))
    if "sign" in fields:
        first = last = _moved(first, fields["length"], fields["sign"])
    if "whole" in fields:
        first, last = _period(first, fields["whole"], 0)
    if "hour" in fields:
        moment = datetime.combine((first, last)[fields.get("edge", 0)], time()) + _since_midnight(fields)
        # In the small hours, "tonight at 3" is this very night.
        is_tonight = fields.get("part") == "night" and moment.date() > first == now.date()
        if is_tonight and now.hour < moment.hour < _NIGHT_ENDS:
            moment -= timedelta(days=1)
        return moment, moment
    if fields.get("edge") and first == last:  # the end of a day
        last = datetime.combine(last, time(23, 59))
    if "edge" in fields:
        first = last = (first, last)[fields["edge"]]
    return first, last


def settle_ends(fields: Fields, now: datetime, direction: int) -> tuple[Stretch, Stretch]:
    """Settle a range's two ends, each of which takes what it leaves open from the other."""
    shared = {key: value for key, value in fields.items() if key not in ("from", "to")}
    start, end = shared | fields["from"], shared | fields["to"]
    if "hour" in start and "hour" in end:
        return _times_between(start, end, now, direction)
    if _precision(end) > _precision(start):
        last = settle(end, now, direction)
        first = settle(start, _anchor(start, last[0], now), -1)
    else:
        first = settle(start, now, direction)
        last = settle(end, _anchor(end, first[0], now), 1)
    if isinstance(first[0], time) != isinstance(last[1], time):
        raise ValueError("only one end has a date")
    if first[0].isoformat()[:10] > last[1].isoformat()[:10]:
        raise ValueError("it ends before it starts")
    return first, last


def _precision(fields: Fields) -> int:
    return 2 if fields.keys() & {"year", "short_year", "step", "sign", "instant"} else int("month" in fields)


def _anchor(fields: Fields, other_end: Point, now: datetime) -> datetime:
    """Say from when one end of a range counts: from the other end, unless it is as fixed as "tomorrow" is."""
    return now if _precision(fields) == 2 or isinstance(other_end, time) else datetime(*other_end.timetuple()[:3])


def _times_between(start: Fields, end: Fields, now: datetime, direction: int) -> tuple[Stretch, Stretch]:
    """Settle a range of times, as in "tomorrow from 3 to 5 pm"."""
    start_day, end_day = ({key: each[key] for key in each.keys() - _CLOCK} for each in (start, end))
    opens, closes, half_day = _since_midnight(start), _since_midnight(end), timedelta(hours=12)
    if start_day and end_day and start_day != end_day:
        days = settle_ends({"from": start_day, "to": end_day}, now, direction)
    else:
        if is_open_hour(start) and end.keys() & {"half", "part"} and opens + half_day < closes:
            opens += half_day
        days = (settle(start_day or end_day, now, direction),) * 2
        if closes <= opens:
            is_placed = "half" in end or ("part" in end and not end["part"] == start.get("part") == "morning")
            is_open = not is_placed and end["hour"] <= 12 and opens < closes + half_day
            closes += half_day if is_open else 2 * half_day
            if end_day and not start_day and not is_open:  # "from 10 pm to 2 am tomorrow"
                opens, closes = opens - 2 * half_day, closes - 2 * half_day
    first = datetime.fromisoformat(days[0][0].isoformat()[:10]) + opens
    last = datetime.fromisoformat(days[1][0].isoformat()[:10]) + closes
    return ((first, first), (last, last)) if start_day or end_day else ((first.time(),) * 2, (last.time(),) * 2)


def _since_midnight(fields: Fields) -> timedelta:
    """Read a time. An hour that nothing places is as it is written, and a night's small hours are the next day's."""
    hour, part = fields["hour"], fields.get("part")
    if "half" in fields:
        if hour > 12 and fields["half"] == "am":
            raise ValueError("no such hour")
        hour = hour % 12 + (12 if fields["half"] == "pm" else 0)
    elif hour == 12 and part in ("morning", "evening", "night"):
        hour = 24 if part == "evening" else 0
    elif hour < 12 and (part in ("afternoon", "evening") or part == ("noon" if hour < _NIGHT_ENDS else "night")):
        hour += 12
    if part == "night" and hour < _NIGHT_ENDS:
        hour += 24
    return timedelta(hours=hour, minutes=fields.get("minute", 0) + fields.get("past", 0))


def _days(fields: Fields, today: date, direction: int) -> tuple[date, date]:
    """Find the first and last day that the calendar's fields name."""
    step, unit = fields.get("step"), fields.get("unit")
    if fields.keys().isdisjoint(_CALENDAR) and "nth" not in fields:
        if "weekday" not in fields or (unit == "day" and "edge" not in fields):
            return _period(today, unit or "day", step or 0)
        if unit == "day":  # "the end of day Friday"
            step = unit = None
        if unit not in (None, "week", "weekend"):
            raise ValueError("a weekday of a longer period")
        if step or unit:
            day = _period(today, "week", step or 0)[0] + timedelta(fields["weekday"])
        else:  # "this Friday" may be today, and "Friday" may not
            days = direction * (fields["weekday"] - today.weekday()) % 7
            day = today + timedelta(direction * (days if step == 0 else days or 7))
        return day, day
    if "short_year" in fields:
        latest = today.year + _YEARS_AHEAD
        return _in_year(fields, latest - (latest - fields["short_year"]) % 100)
    if "year" in fields:
        return _in_year(fields, fields["year"])
    if unit in ("year", "month"):
        first = _period(today, unit, step or 0)[0]
        return _in_year({"month": first.month} | fields if unit == "month" else fields, first.year)
    return _nearest(fields, today, direction)


def _nearest(fields: Fields, today: date, direction: int) -> tuple[date, date]:
    """Find the nearest date that has no year, in its direction. A weekday beside it may point the other way."""
    step = fields.get("step")
    if "weekday" in fields and "day" in fields:
        ahead, behind = (_occurrences(fields, today, way) for way in (direction, -direction))
        nearest = [*islice(ahead, 1), *(each for each in islice(behind, 1) if abs(each[0] - today) < _RECENT)]
        further = () if "month" in fields else ahead
        found = chain((each for each in chain(nearest, further) if each[0].weekday() == fields["weekday"]), nearest)
    elif step == 0 and "unit" not in fields:
        return _in_year(fields, today.year)
    elif step and "unit" not in fields:
        found = chain(each for each in _occurrences(fields, today, step) if not each[0] <= today <= each[1])
    else:
        found = chain(_occurrences(fields, today, direction))
    for each in found:
        return each
    raise ValueError("no such date")


def _occurrences(fields: Fields, today: date, direction: int) -> Iterator[tuple[date, date]]:
    """Yield the dates that fit, from today on in one direction: one a year or, with no month, one a month."""
    stride = 12 if "month" in fields or "easter" in fields else 1
    for steps in range(15):
        year, month = divmod(12 * today.year + today.month - 1 + direction * steps * stride, 12)
        with suppress(ValueError):  # the month is too short
            first, last = _in_year({"month": month + 1} | fields, year)
            if last >= today if direction > 0 else first <= today:
                yield first, last


def _in_year(fields: Fields, year: int) -> tuple[date, date]:
    if "easter" in fields:
        day = easter(year) + timedelta(fields["easter"])
    elif "month" not in fields:
        if fields.keys() & {"day", "nth"}:
            raise ValueError("a day of no month")
        return date(year, 1, 1), date(year, 12, 31)
    elif "day" in fields:
        day = date(year, fields["month"], fields["day"])
    elif nth := fields.get("nth"):
        to_weekday = relativedelta(day=1 if nth > 0 else 31, weekday=weekday(fields["weekday"], nth))
        day = date(year, fields["month"], 1) + to_weekday
        if day.month != fields["month"]:
            raise ValueError("the month has no such weekday")
    else:
        return _period(date(year, fields["month"], 1), "month", 0)
    return day, day


def _period(day: date, unit: str, step: int) -> tuple[date, date]:
    """Find the unit of the calendar that is `step` after the one with this day. Weeks start on Monday."""
    if unit == "day":
        return (day + timedelta(step),) * 2
    if months := _MONTHS.get(unit):
        index = ((12 * day.year + day.month - 1) // months + step) * months
        first, after = (date(each // 12, each % 12 + 1, 1) for each in (index, index + months))
        return first, after - timedelta(1)
    weeks = 2 if unit == "fortnight" else 1
    monday = day + timedelta(7 * weeks * step - day.weekday())
    return monday + timedelta(5 if unit == "weekend" else 0), monday + timedelta(7 * weeks - 1)


def _window(length: tuple[tuple[float, str], ...], sign: int, now: datetime) -> Stretch:
    """Find "the last 3 days" or "the next 2 months". Whole units run from one's first day to another's first day."""
    (count, unit), *smaller = length
    start: date = now
    if not sign:
        raise ValueError("this very hour")
    if _SECONDS[length[-1][1]] >= _DAY:
        start = now.date() if smaller or count % 1 else _period(now.date(), unit, max(sign, 0))[0]
    end = _moved(start, length, sign)
    return min(start, end), max(start, end)


def _moved(start: date, length: tuple[tuple[float, str], ...], sign: int) -> date:
    """Move a date or a time by a duration. Whole months keep the day of the month."""
    for count, unit in length:
        months, rest = divmod(count * _MONTHS[unit], 1) if unit in _MONTHS else (0, count)
        if months:
            start += relativedelta(months=sign * int(months))
        start += sign * timedelta(seconds=rest * _SECONDS["month" if unit in _MONTHS else unit])
    return start
