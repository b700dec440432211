"""Whether a date with no year lies ahead or behind, by the words around it. The lists are model-written."""

from collections.abc import Sequence

from ensemble_search.values.chart import Fields

_AHEAD, _BEHIND = 1, -1
_REACH = 30
# A Chinese sign has at most two characters. 了 and 过 alone are none: 太贵了, 不过.
_PAST = """was were did didn wasn weren had been since ago took went got came saw gave withdrew forgot born happened
arrived tried stayed visited failed missed noticed
曾 已 刚 花了 付了 转了 扣了 丢了 取了 存了 刷了 交了 还了 退了 收了 改了
发了 去了 用了 买了 买的 付的 转的 扣的 去过 来过 买过 付过 转过 住过"""
_PARTICIPLES = """paid spent made sent bought lost left received charged ordered placed used called transferred
cancelled canceled stopped started ended expired opened closed moved returned purchased submitted booked debited"""
_PASSIVE = frozenset(["be", "get", "is", "are", "am", "m", "re"])
"""After these a participle is no past tense: "are you closed on Friday"."""
_FUTURE = """will ll shall going gonna want need like can could would should must let please wondering hoping planning
thinking be is are am due arrives leaves starts expires 要 会 将 想 请 能 订 约 改"""
_SIGNS = dict.fromkeys((_PAST + " " + _PARTICIPLES).split(), _BEHIND) | dict.fromkeys(_FUTURE.split(), _AHEAD)
_IS_PARTICIPLE = frozenset(_PARTICIPLES.split())
_PLANS = frozenset(["book", "booked", "booking", "reserved", "reservation", "scheduled", "appointment", "planned"])
_RECORDS = frozenset(["transactions", "statement", "statements"])
"""A month that follows one of these is behind, whatever the tense."""
_SENTENCE_ENDS = frozenset(".!?;。")
_JOINS = ("and", "but", "so")
_CHINESE_STARTS = {sign[0] for sign in _SIGNS if not sign.isascii()}
_TELLING = {*_SIGNS, *_CHINESE_STARTS, *_PLANS, *_RECORDS, *_SENTENCE_ENDS, *_JOINS, ","}
"""The words at which a search for the tense may end."""
_MAY_RECUR = ("month", "day", "weekday", "easter", "from")


def direction(words: Sequence[str], first: int, fields: Fields) -> int:
    """Give -1 if the nearest sign of tense before word `first`, or else after it, is of the past. Otherwise give 1."""
    if fields.keys().isdisjoint(_MAY_RECUR):
        return _AHEAD
    before = words[max(0, first - 2) : first]
    if (before[-1:] == ["for"] or before == ["买", "了"]) and fields.keys() & {"day", "weekday"}:  # tickets for Friday
        return _AHEAD
    back, ahead = range(first - 1, -1, -1)[:_REACH], range(first, len(words))[:_REACH]
    # "On Friday, I paid" is one clause.
    for places, joins in (back, (*_JOINS, ",")), (ahead, _JOINS):
        for at in places:
            if (word := words[at]) not in _TELLING:
                continue
            following = "".join(words[at + 1 : at + 2])
            if word in _SENTENCE_ENDS or (word in joins and following in ("i", "we")):
                break
            if word in _PLANS and before[-1:] != ["on"]:  # "I booked a room from Friday"
                return _AHEAD
            if word in _RECORDS and "month" in fields.get("to", fields) and at < first:
                return _BEHIND
            sign = (not word.isascii() and _SIGNS.get(word + following)) or _SIGNS.get(word)
            if sign and (word not in _IS_PARTICIPLE or _PASSIVE.isdisjoint(words[max(0, at - 2) : at])):
                return sign
    return _AHEAD
