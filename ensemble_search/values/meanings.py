"""The meanings that rules of several languages share. Each makes a reading's fields from those of its parts."""

from collections.abc import Callable

from ensemble_search.values.chart import Fields

Action = Callable[..., Fields | None]


def within(field: str, least: int, most: int, sign: int = 1) -> Action:
    """Take a whole number or an ordinal as this field, if it is in range."""

    def take(part: Fields) -> Fields | None:
        [number] = part.values()
        return {field: sign * number} if least <= number <= most else None

    return take


def ordinal(number: Fields) -> Fields:
    return {"ordinal": number["number"]}


def product(number: Fields, factor: Fields) -> Fields:
    return {"number": number["number"] * factor["number"]}


def total(first: Fields, second: Fields) -> Fields:
    return {"number": first["number"] + second["number"]}


def with_rest(number: Fields, scale: Fields, rest: Fields) -> Fields | None:
    """Add what follows a scale, as in "2 million 500 thousand"."""
    return total(product(number, scale), rest) if rest["number"] < scale["number"] else None


def negative(part: Fields) -> Fields | None:
    return part | {"number": -part["number"]} if part["number"] > 0 else None


def with_change(per_unit: int) -> Action:
    """Add cents, or tenths, to a sum."""

    def add(money: Fields, change: Fields) -> Fields | None:
        amount = money["number"] + change["number"] / per_unit
        return money | {"number": amount} if change["number"] < per_unit else None

    return add


def length(number: Fields, unit: Fields) -> Fields | None:
    return {"length": ((number["number"], unit["unit"]),)} if number["number"] >= 0 else None


def one_unit(unit: Fields) -> Fields | None:
    return length({"number": 1}, unit)


def longer(first: Fields, second: Fields) -> Fields | None:
    """Add a duration in other units to the first."""
    is_new = {unit for _, unit in first["length"]}.isdisjoint(unit for _, unit in second["length"])
    return {"length": first["length"] + second["length"]} if is_new else None


def and_a_fraction(duration: Fields, fraction: Fields) -> Fields:
    *larger, (count, unit) = duration["length"]
    return {"length": (*larger, (count + fraction["number"], unit))}


def minutes_to(minutes: Fields, hour: Fields) -> Fields:
    return hour | {"past": -minutes["past"]}


def time_moved(sign: int) -> Action:
    """Move a time by some hours or minutes, as in "2 hours before noon"."""

    def move(duration: Fields, time: Fields) -> Fields | None:
        minutes = [count * {"hour": 60, "minute": 1}.get(unit, 0) for count, unit in duration["length"]]
        return time | {"past": time.get("past", 0) + sign * sum(minutes)} if "hour" in time and all(minutes) else None

    return move


def between(first: Fields, last: Fields) -> Fields:
    return {"from": first, "to": last}
