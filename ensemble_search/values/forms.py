"""The kinds of value, and the form that each has in a prediction. These types also make its OpenAPI schema."""

from typing import Literal, get_args

from typing_extensions import TypedDict  # pydantic cannot read typing's before Python 3.12

BuiltinKind = Literal["number", "ordinal", "money", "date", "time", "duration", "email", "phone", "url"]
ValueKind = Literal[BuiltinKind, "datetime", "interval"]

BUILTIN_KINDS: tuple[BuiltinKind, ...] = get_args(BuiltinKind)
"""Those that can be asked for. `date` and `time` also give `datetime` and `interval`."""
KINDS: tuple[ValueKind, ...] = get_args(ValueKind)
CALENDAR_KINDS = ("date", "time", "datetime", "interval")


class Quantity(TypedDict):
    """A number, a place in an order, or a duration in seconds."""

    kind: Literal["number", "ordinal", "duration"]
    value: int | float


class Money(TypedDict):
    """A sum. Its currency is an ISO 4217 code, or null if the text names none."""

    kind: Literal["money"]
    value: int | float
    currency: str | None


class Written(TypedDict):
    """A date or a time in ISO 8601, a phone number in E.164, an e-mail address or a URL."""

    kind: Literal["date", "time", "datetime", "email", "phone", "url"]
    value: str


Interval = TypedDict("Interval", {"kind": Literal["interval"], "from": str, "to": str})
"""It includes both ends, which are dates, times, or dates with times."""

Resolved = Quantity | Money | Written | Interval
