"""The kinds of value that the platforms' own entity types stand for, and Duckling's dimensions."""

import re
from collections.abc import Iterable, Mapping

from ensemble_search.data.exports.templates import BUILT_IN
from ensemble_search.model.entities.kinds import Values
from ensemble_search.values.forms import BUILTIN_KINDS, ValueKind

_NAMES: dict[ValueKind, str] = {
    "number": "number numberinteger cardinal",
    "ordinal": "ordinal ordinalv2",
    "money": "money currency unitcurrency amountofmoney",
    "date": "date",
    "time": "time",
    "datetime": "datetime datetimev2",
    "interval": "dateperiod timeperiod",
    "duration": "duration",
    "email": "email emailaddress",
    "phone": "phonenumber",
    "url": "url",
}
_KINDS = {name: kind for kind, names in _NAMES.items() for name in names.split()}
_ALL_OF_TIME = ("date", "time")


def system_kind(name: str) -> ValueKind | None:
    """Give the kind of a platform's type, such as sys.date-time, AMAZON.NUMBER or Quantity.Currency."""
    return _KINDS.get(re.sub(r"^(?:quantity|builtin)\.|[\W_]", "", BUILT_IN.sub("", name).lower()))


def system_values(types: Mapping[str, ValueKind], locale: str = "") -> Values:
    """Have a model resolve these types, and find values of their kinds with no examples."""
    wanted: Iterable[str] = {
        each for kind in types.values() for each in ((kind,) if kind in BUILTIN_KINDS else _ALL_OF_TIME)
    }
    return Values(locale=locale, kinds=dict(types), builtin=tuple(kind for kind in BUILTIN_KINDS if kind in wanted))
