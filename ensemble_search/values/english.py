"""English. `chart.py` explains the notation, and `dates.py` the fields. The words and rules are model-written."""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import count

from text_to_num import alpha2digit

from ensemble_search.values import meanings
from ensemble_search.values.chart import LONGEST, Fields, Item, Language, Rule, table
from ensemble_search.values.meanings import within

_CARDINALS = """zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen
seventeen eighteen nineteen twenty thirty forty fifty sixty seventy eighty ninety hundred thousand million billion"""
_ORDINALS = """first second third fourth fifth sixth seventh eighth ninth tenth eleventh twelfth thirteenth fourteenth
fifteenth sixteenth seventeenth eighteenth nineteenth twentieth thirtieth fortieth fiftieth sixtieth seventieth
eightieth ninetieth hundredth thousandth"""
_NUMERALS = dict.fromkeys(_CARDINALS.split(), False) | dict.fromkeys(_ORDINALS.split(), True)
"""Whether each is an ordinal."""
_MONTHS = """january|jan february|feb march|mar april|apr june|jun july|jul august|aug september|sept|sep
october|oct november|nov december|dec"""
_WEEKDAYS = "monday|mon tuesday|tues|tue wednesday|weds|wed thursday|thurs|thur|thu friday|fri saturday sunday"
_UNITS = """seconds|second|secs|sec=second minutes|minute|mins|min=minute hours|hour|hrs|hr=hour days|day=day
weeks|week|wks|wk=week fortnights|fortnight=fortnight weekends|weekend=weekend months|month|mos=month
quarters|quarter=quarter years|year|yrs|yr=year decades|decade=decade"""
_RATES = "hourly=hour daily=day weekly=week monthly=month quarterly=quarter yearly|annually=year"
_PARTS = "morning=morning afternoon=afternoon evening=evening night=night"
_CURRENCIES = """dollars|dollar|bucks|buck=dollar euros|euro=EUR pounds|pound|pounds_sterling|quid=GBP yen=JPY
yuan|renminbi=CNY rupees|rupee=INR us_dollars|us_dollar=USD canadian_dollars=CAD australian_dollars=AUD
swiss_francs=CHF singapore_dollars=SGD hong_kong_dollars=HKD new_zealand_dollars=NZD"""
_HOLIDAYS: dict[str, Fields] = {
    "new_year's_day|new_years_day": {"month": 1, "day": 1},
    "valentine's_day|valentines_day": {"month": 2, "day": 14},
    "st_patrick's_day|st._patrick's_day|saint_patrick's_day": {"month": 3, "day": 17},
    "april_fools'_day|april_fool's_day|april_fools_day": {"month": 4, "day": 1},
    "earth_day": {"month": 4, "day": 22},
    "halloween": {"month": 10, "day": 31},
    "christmas_eve|xmas_eve": {"month": 12, "day": 24},
    "christmas|christmas_day|xmas": {"month": 12, "day": 25},
    "boxing_day": {"month": 12, "day": 26},
    "new_year's_eve|new_years_eve": {"month": 12, "day": 31},
    "good_friday": {"easter": -2},
    "easter|easter_day|easter_sunday": {"easter": 0},
    "easter_monday": {"easter": 1},
    "martin_luther_king_day|mlk_day": {"month": 1, "weekday": 0, "nth": 3, "region": "US"},
    "mother's_day|mothers_day": {"month": 5, "weekday": 6, "nth": 2, "region": "US"},
    "memorial_day": {"month": 5, "weekday": 0, "nth": -1, "region": "US"},
    "father's_day|fathers_day": {"month": 6, "weekday": 6, "nth": 3, "region": "US"},
    "independence_day": {"month": 7, "day": 4, "region": "US"},
    "labor_day": {"month": 9, "weekday": 0, "nth": 1, "region": "US"},
    "thanksgiving|thanksgiving_day": {"month": 11, "weekday": 3, "nth": 4, "region": "US"},
    "veterans_day": {"month": 11, "day": 11, "region": "US"},
    "cyber_monday": {"month": 11, "weekday": 3, "nth": 4, "sign": 1, "length": ((4, "day"),)},
    "black_friday": {"month": 11, "weekday": 3, "nth": 4, "sign": 1, "length": ((1, "day"),)},
}
_CUES = "on|by|for|from|since|until|till|before|after"
_UNTIL = "to|until|till|til|through|thru|up_to|-"
_ENDS = "DATE|DATETIME|PERIOD|MONTH"


def _numerals(words: Sequence[str], start: int) -> Iterator[Item]:
    """Read each run of number words from `start` that is one number. Shorter runs serve "seven twenty-five"."""
    run = ""
    for end, word in enumerate(words[start : start + LONGEST], start + 1):
        if word in _NUMERALS:
            if (number := _number(run := f"{run} {word}")) is None:
                return
            if _NUMERALS[word]:
                yield "ORDINAL", end, {"ordinal": number}
                return
            yield "INTEGER", end, {"number": number}
        elif word != "-" and not (word == "and" and run.endswith(("hundred", "thousand", "illion"))):
            return


@lru_cache(maxsize=4096)
def _number(words: str) -> int | None:
    found = re.fullmatch(r"(0|[1-9]\d*)(?:st|nd|rd|th)?", alpha2digit(words.strip(), "en", 0))
    return int(found[1]) if found else None


def _year_in_words(century: Fields, rest: Fields) -> Fields | None:
    is_year = 15 <= century["number"] <= 20 and 10 <= rest["number"] <= 99
    return {"year": 100 * century["number"] + rest["number"]} if is_year else None


def _hour_in_part(time: Fields, part: Fields) -> Fields | None:
    """Read "7 evening" and "9 30 night" as times. "2 night" and "one morning" are none."""
    return time | part if "minute" in time or (time["hour"] != 1 and part["part"] != "night") else None


def _weekdays_away(way: int) -> meanings.Action:
    """Count weekdays ahead or back, as in "two Fridays from now"."""
    return lambda times, day: day | {"direction": way, "sign": way, "length": ((times["number"] - 1, "week"),)}


def _round_minutes_to(minutes: Fields, hour: Fields) -> Fields | None:
    """Read "20 to 2" as a time. "9 to 5" is none."""
    return meanings.minutes_to(minutes, hour) if minutes["past"] in (5, 10, 15, 20, 25) else None


_NUMBER_RULES: list[Rule] = [
    ("ORDINAL", "INTEGER st|nd|rd|th", meanings.ordinal),
    ("ORDINAL", "ORDINAL one"),
    *table("POWER", "number", "hundred thousand million billion", (100, 10**3, 10**6, 10**9)),
    *table("POWER", "number", "lakh|lakhs crore|crores", (10**5, 10**7)),
    *table("SCALE", "number", "dozen k|grand bn", (12, 10**3, 10**9)),
    ("SCALE", "POWER"),
    ("HUNDREDS", "NUMBER", lambda number: number if number["number"] >= 100 else None),
    ("FRACTION", "half|a_half|one_half", {"number": 0.5}),
    *table("FRACTION", "number", "a_quarter|quarter|one_quarter three_quarters", (0.25, 0.75)),
    ("A", "a|an", {"number": 1}),
    ("MILLION", "m|mn", {"number": 10**6}),
    ("INTEGER", "a INTEGER", lambda number: number if number["number"] >= 100 else None),
    ("NUMBER", "NUMBER|A SCALE; FRACTION a SCALE", meanings.product),
    ("NUMBER", "INTEGER POWER HUNDREDS; INTEGER POWER and NUMBER", meanings.with_rest),
    ("NUMBER", "NUMBER|A POWER and FRACTION", lambda n, power, rest: meanings.product(meanings.total(n, rest), power)),
    ("NUMBER", "INTEGER and? FRACTION", lambda n, rest: meanings.total(n, rest) if n["number"] < 100 else None),
    ("NUMBER", "INTEGER point DECIMALS", lambda n, rest: {"number": float(f"{n['number']}.{rest['digits']}")}),
    ("DECIMALS", "INTEGER", lambda number: {"digits": str(number["number"])}),
    ("DECIMALS", "INTEGER DECIMALS", lambda number, rest: {"digits": f"{number['number']}{rest['digits']}"}),
    ("SIGNED", "minus|negative NUMBER|MONEY", meanings.negative),
    ("COUNT", "NUMBER -? years|year -? old"),
    ("PAIR", "a? couple|pair of?", {"number": 2}),
    ("MONEY", "SIGN NUMBER MILLION", lambda sign, *factors: sign | meanings.product(*factors)),
    *table("CURRENCY", "currency", _CURRENCIES),
    ("MONEY", "NUMBER|A -? CURRENCY; SIGN NUMBER dollars|euros|pounds"),
    ("MONEY", "MONEY and? INTEGER cents|cent|pence|p", meanings.with_change(100)),
    ("SPOKEN_MONEY", "INTEGER CURRENCY"),
    ("MONEY", "SPOKEN_MONEY INTEGER END", meanings.with_change(100)),
    ("MONEY", "INTEGER cents|cent|¢", lambda cents: {"number": cents["number"] / 100, "currency": "cent"}),
    ("MONEY", "INTEGER pence", lambda pence: {"number": pence["number"] / 100, "currency": "GBP"}),
    ("UNREAD", "no|this|that|which|any|each|every|the|new|another|old|other|last|next one; one of|moment|sec"),
    ("UNREAD", "one third|fifth|tenth; INTEGER thirds|fifths|tenths"),
    ("UNREAD", "at_first; first_of_all; first_name; a_second; wait_a_minute; nice|good|great day|weekend|PART"),
]
_DURATION_RULES: list[Rule] = [
    *table("UNIT", "unit", _UNITS),
    *table("COUNTED_UNIT", "unit", "nights|night=day h=hour"),
    ("DURATION", "NUMBER -? more|whole|full? UNIT|COUNTED_UNIT", meanings.length),
    ("DURATION", "A|PAIR UNIT; FRACTION of? a|an|-? UNIT", meanings.length),
    ("DURATION", "all|another|the_whole|a_whole|a_full|full|whole UNIT", meanings.one_unit),
    ("DURATION", "DURATION and FRACTION", meanings.and_a_fraction),
    ("DURATION", "DURATION and|,? DURATION", meanings.longer),
    (
        "DURATION",
        "INTEGER hours|hour|hrs|hr MINUTE END",
        lambda n, m: {"length": ((n["number"], "hour"), (m["minute"], "minute"))},
    ),
    ("RATE", "every|each|per? UNIT; RATE_WORD", meanings.one_unit),
    ("RATE", "every DURATION"),
    ("RATE", "A COUNTED_UNIT", meanings.length),
    *table("RATE_WORD", "unit", _RATES),
    ("SHIFT", "in DURATION; in DURATION '|'s? time; in? DURATION later|from_now|hence", {"sign": 1}),
    ("SHIFT", "DURATION ago|earlier|back", {"sign": -1}),
    ("DATE", "SHIFT; WEEKDAY SHIFT; SHIFT on WEEKDAY"),
    ("DATE", "DURATION after|from DATE; DURATION after the NTH END", {"sign": 1}),
    ("DATE", "DURATION ago NEAR_DAY", {"sign": -1}),
    *table("WEEKDAYS", "weekday", "mondays tuesdays wednesdays thursdays fridays saturdays sundays", count()),
    ("DATE", "INTEGER WEEKDAYS from_now|from_today; in INTEGER WEEKDAYS", _weekdays_away(1)),
    ("DATE", "INTEGER WEEKDAYS ago", _weekdays_away(-1)),
    ("DATE", "WEEKDAY week END", {"sign": 1, "length": ((1, "week"),)}),
    ("DATE", "DURATION before DATE; DURATION before the NTH END", {"sign": -1}),
    ("DATE", "the? day after DATE", {"sign": 1, "length": ((1, "day"),)}),
    ("DATE", "the? day before DATE", {"sign": -1, "length": ((1, "day"),)}),
    ("DATETIME", "right|just? now; at_the_moment|at_this_time|at_present", {"sign": 1, "length": ((0, "second"),)}),
    ("RANGE", "the? last|past|previous DURATION", {"window": -1}),
    ("RANGE", "the? next|coming|following DURATION", {"window": 1}),
    ("UNREAD", "few|some|several|many UNIT ago|later|from_now?; business|working days|day; every|each WEEKDAY|PART"),
    ("UNREAD", "the? NTH|NTH_WEEKDAY of? every|each month; once|twice|times a|an UNIT; INTEGER -|to|or DURATION"),
    ("UNREAD", "in? DURATION or two; in INTEGER -|to|or DURATION"),
    ("UNREAD", "last_minute|last_second|last-minute; next_next UNIT|WEEKDAY"),
    ("RANGE", "in|within the_last|the_past minute", {"window": -1, "length": ((1, "minute"),)}),
]
_DATE_RULES: list[Rule] = [
    *table("MONTH", "month", _MONTHS, (1, 2, 3, 4, *range(6, 13))),
    ("MONTH", "may END", {"month": 5}),
    *table("WEEKDAY", "weekday", _WEEKDAYS, count()),
    *table("SHORT_WEEKDAY", "weekday", "sat sun", (5, 6)),
    *table("STEP", "step", "last|previous|past this|current next|following", (-1, 0, 1)),
    *table("NEAREST", "direction", "this_past|this_last coming|this_coming|upcoming|this_upcoming", (-1, 1)),
    *table("NEAR_DAY", "step", "yesterday today tomorrow|tmrw|tmr|tomorow|tommorow|tommorrow", (-1, 0, 1), unit="day"),
    *(("HOLIDAY", names, fields) for names, fields in _HOLIDAYS.items()),
    ("NTH", "ORDINAL", within("day", 1, 31)),
    ("DAY", "NTH"),
    ("NO_HOUR", "INTEGER", within("day", 13, 31)),  # "Friday 8" is likelier a time
    ("YEAR", "INTEGER INTEGER", _year_in_words),
    ("YEAR", "' SHORT_YEAR"),
    ("THIS_UNIT", "STEP UNIT"),
    ("THIS_UNIT", "the|this? coming|upcoming UNIT", lambda unit: unit | {"step": int(unit["unit"] != "weekend")}),
    ("THIS_UNIT", "the UNIT after next", {"step": 2}),
    ("THIS_UNIT", "the UNIT before last", {"step": -2}),
    ("OF_YEAR", ",|of|in|-|/|.? YEAR; ,|of|in? THIS_UNIT"),
    ("MONTH_AND_DAY", "MONTH .|,|-|/|the? DAY; the? NTH day? of MONTH; the? DAY of|-|/|.? MONTH"),
    ("NTH_WEEKDAY", "ORDINAL WEEKDAY", lambda nth, day: day | {"nth": nth["ordinal"]} if nth["ordinal"] < 6 else None),
    ("NTH_WEEKDAY", "last WEEKDAY", {"nth": -1}),
    ("FULL_DATE", "STEP? MONTH_AND_DAY|HOLIDAY; MONTH_AND_DAY|HOLIDAY OF_YEAR; YEAR ,|-|/? MONTH_AND_DAY"),
    ("FULL_DATE", "DAY - MONTH - SHORT_YEAR; DAY / MONTH / SHORT_YEAR; MONTH -|/ YEAR -|/ DAY; STEP MONTH_DAY"),
    ("FULL_DATE", "THIS_UNIT on|'s MONTH_AND_DAY|HOLIDAY"),
    ("FULL_DATE", "the? NTH of? THIS_UNIT; THIS_UNIT on? the NTH"),
    ("FULL_DATE", "THIS_MONTH on? NTH END; the? NTH_WEEKDAY of|in MONTH|PERIOD"),
    ("FULL_DATE", "the? NTH of_the_month; the? NTH_WEEKDAY THIS_MONTH"),
    ("THIS_MONTH", "STEP month", {"unit": "month"}),
    ("NAMED_DAY", "STEP|NEAREST? WEEKDAY; STEP|NEAREST SHORT_WEEKDAY"),
    ("NAMED_DAY", "WEEKDAY of|of_the|,? THIS_UNIT; THIS_UNIT on|,? WEEKDAY"),
    ("NAMED_DAY", "the? WEEKDAY after next", {"step": 2}),
    ("DATE", "NEAR_DAY; FULL_DATE; NAMED_DAY"),
    ("DATE", "NAMED_DAY|SHORT_WEEKDAY .? ,|-? DATE|MONTH_DAY|DOTTED_DAY; DATE ,? WEEKDAY"),
    ("DATE", "NAMED_DAY|SHORT_WEEKDAY ,|.? the? NTH; WEEKDAY the? NO_HOUR END; DATE ( WEEKDAY|SHORT_WEEKDAY )"),
    ("PERIOD", "THIS_UNIT; STEP MONTH; MONTH OF_YEAR; the_year YEAR"),
    ("PERIOD", "STEP year in? MONTH END", {"unit": "year"}),
    ("PERIOD", "the_weekend", {"unit": "weekend", "step": 0}),
    ("PERIOD", "the? week of DATE; the? week of the NTH", {"whole": "week"}),
    ("PERIOD", "the? weekend of DATE", {"whole": "weekend"}),
    *table("SHARE", "month", "q1|first_quarter|1st_quarter q2|second_quarter|2nd_quarter", (1, 4), whole="quarter"),
    *table("SHARE", "month", "q3|third_quarter|3rd_quarter q4|fourth_quarter|last_quarter", (7, 10), whole="quarter"),
    *table("SHARE", "month", "first_half second_half", (1, 7), whole="half_year"),
    ("PERIOD", "the? SHARE OF_YEAR"),
    ("UNREAD", "the? ORDINAL|last week|weekend|month of|in MONTH|PERIOD|YEAR"),
    ("UNREAD", "the? first|last DURATION of MONTH|PERIOD|YEAR"),
    ("UNREAD", "the? WEEKDAY before|after FULL_DATE; MONTH_DAY of; expiry|exp date|:? MONTH_DAY"),
    ("UNREAD", "INTEGER MONTH NO_HOUR END"),  # "5 March 20" has a year, or else 5 counts something
    ("UNCUT", "MONTH NTH END; YEAR CURRENCY; INTEGER of_us"),
    ("OWN_UNIT", "the? UNIT", {"step": 0}),
    ("DATE", "the? end|last_day of the? PERIOD|MONTH|YEAR|OWN_UNIT|DATE", {"edge": 1}),
    ("DATE", "the? start|beginning|first_day of the? PERIOD|MONTH|YEAR|OWN_UNIT", {"edge": 0}),
    ("DATE", "eod; eod DATE; DATE eod", {"edge": 1}),
    ("CUED", f"{_CUES} the NTH END; on NTH|SHORT_WEEKDAY END; on MONTH_DAY; on DOTTED_DAY END"),
    ("CUED", f"{_CUES}|in|during|of|mid|early|late MONTH"),
    ("LATE_NTH", "ORDINAL", within("day", 11, 31)),  # few lists are so long
    ("CUED", "in|since|during YEAR END; the LATE_NTH END"),
    *table("PERIOD", "month", "january february july september october november december", (1, 2, 7, 9, 10, 11, 12)),
]
_TIME_RULES: list[Rule] = [
    *table("HALF", "half", "am|a.m.|a.m|a_m=am pm|p.m.|p.m|p_m=pm"),
    *table("LETTER", "half", "a=am p=pm"),
    *table("PART", "part", _PARTS),
    ("TIME", "midnight|mid-night|mid_night|12_midnight|twelve_midnight", {"hour": 0}),
    ("TIME", "noon|noonish|midday|mid-day|12_noon|twelve_noon", {"hour": 12}),
    *table("MINUTES", "past", "quarter|a_quarter half", (15, 30)),
    ("MINUTES", "INTEGER", within("past", 1, 59)),
    ("MINUTE", "oh|o INTEGER", within("minute", 1, 9)),
    ("IN_PART", "in_the|at early|late? PART; early|late PART"),
    ("TIME", "ROUGH_TIME|TIME PART", _hour_in_part),
    *table("HINT", "part", "breakfast=morning lunch=noon dinner|supper|tonight=evening"),
    (
        "HINT",
        "this|the|tomorrow|yesterday PART; WEEKDAY PART",
        lambda *parts: parts[-1] if parts[-1]["part"] != "night" else None,
    ),
    ("ROUGH_TIME", "HOUR MINUTE"),
    ("VAGUE_TIME", "HOUR|TIME PART"),
    ("VAGUE_TIME", "MINUTES to VAGUE_TIME", _round_minutes_to),
    ("NO_TIME", "table_for|room_for|dinner_for|party_of|group_of|we_are INTEGER PART_OF_DAY"),
    ("NO_TIME", "table_for|party_of INTEGER 10|11|12 HALF"),
    ("NO_TIME", "reservation|booking|book|reserve|it|one for 1|2|3|4|one|two|three|four PART_OF_DAY"),
    ("ROUGH_TIME", "half HOUR", {"minute": 30}),
    ("ROUGH_TIME", "MINUTES to|till|before ROUGH_TIME", _round_minutes_to),
    ("TIME", "MINUTES to TIME", _round_minutes_to),
    ("TIME", "MINUTES minutes|minute|mins|min to|till|before HOUR|TIME", meanings.minutes_to),
    ("TIME", "a? quarter after HOUR|TIME", {"past": 15}),
    ("TIME", "a? quarter to|till|before|of HOUR|TIME", {"past": -15}),
    ("TIME", "MINUTES minutes|minute|mins|min? past HOUR|TIME; MINUTES minutes|mins|min after HOUR|TIME"),
    ("TIME", "ROUGH_TIME|TIME HALF|IN_PART; ROUGH_TIME|TIME -? ish; HOUR o'clock|oclock|o_clock; CLOCK LETTER END"),
    ("TIME", "IN_PART AT_TIME; PART TIME|AT_TIME; PACKED_TIME HALF"),
    ("AT_TIME", "at|@|around|about|at_around|at_about|by ROUGH_TIME END; at|@|around|about|at_around|at_about|by TIME"),
    ("TIME", "ROUGH_TIME in_the HALF; CLOCK hrs|hours|h; at PACKED_TIME hrs|hours"),
    ("TIME", "DURATION before TIME", meanings.time_moved(-1)),
    ("TIME", "DURATION after TIME", meanings.time_moved(1)),
    ("AT_TIME", "at|around HOUR LETTER END"),
    ("CUED", "at|@ ROUGH_TIME|VAGUE_TIME END; at|around HOUR LETTER END"),
    *table("PART_OF_DAY", "step", "last_night tonight|tonite", (-1, 0), unit="day", part="night"),
    ("PART_OF_DAY", "this PART", {"step": 0, "unit": "day"}),
    ("DATE", "PART_OF_DAY; DATE IN_PART|PART; the PART of DATE"),
    ("DATETIME", "DATE ,? AT_TIME; DATE -|for TIME; TIME ,|on|of? DATE; TIME on the NTH; the NTH AT_TIME"),
    ("DATETIME", "ROUGH_TIME PART_OF_DAY; PART_OF_DAY ROUGH_TIME END; DATE PART ROUGH_TIME END"),
    ("DATETIME", "HOUR MINUTE NEAR_DAY; NEAR_DAY HOUR MINUTE END"),
    ("CUED", "at|around ROUGH_TIME on? DATE"),
    ("RANGE", f"from? {_ENDS} {_UNTIL} {_ENDS}; between {_ENDS} and|to {_ENDS}", meanings.between),
    ("RANGE", f"from? the? DAY {_UNTIL} DATE; between the? DAY and|to DATE", meanings.between),
    ("RANGE", f"from? DATE {_UNTIL} the? DAY END; from the? NTH {_UNTIL} the? NTH END", meanings.between),
    ("RANGE", f"between the? NTH|DATE and the? NTH END; from YEAR {_UNTIL} YEAR END", meanings.between),
    ("RANGE", f"from? ROUGH_TIME|TIME|DATETIME {_UNTIL} TIME; from? TIME {_UNTIL} DATETIME", meanings.between),
    ("RANGE", f"from TIME {_UNTIL} ROUGH_TIME END; between ROUGH_TIME|TIME and TIME|DATETIME", meanings.between),
    ("RANGE", "between YEAR and YEAR END", meanings.between),
    ("BETWEEN_HOURS", "between ROUGH_TIME and ROUGH_TIME", meanings.between),
    ("HOURS", f"from ROUGH_TIME {_UNTIL} ROUGH_TIME", meanings.between),  # with no part of the day, a count may change
    ("RANGE", "DATE BETWEEN_HOURS END; BETWEEN_HOURS on? DATE; PART_OF_DAY HOURS END; DATE PART HOURS END"),
    ("RANGE", "HOURS PART_OF_DAY; HOURS NEAR_DAY PART"),
    ("RANGE", "RANGE on DATE"),
    ("RANGE", "RANGE ,? NAMED_DAY|NEAR_DAY", lambda times, day: times | day if "hour" in times.get("to", ()) else None),
]

_TRIGGERS = f"""{_MONTHS} {_WEEKDAYS} {_UNITS} {_PARTS} may sat sun yesterday today tomorrow tmrw tmr tomorow tommorow
tommorrow tonight tonite noonish noon midday midnight now moment time present eod dozen grand dollar buck euro pound
quid halloween christmas xmas eve easter thanksgiving lakh crore"""
_FOLLOWERS = """a and or but so then if is was will would works work please thanks thank on in at to until till for from
with of by i we you he she it they that the this next last today tomorrow tonight yesterday sharp instead too as when
onwards onward ok okay because how what can could am pm morning afternoon evening"""
_FILLERS = """the on at in during for of by from since until till to about around approximately roughly exactly just
only sharp"""

ENGLISH = Language(
    [*_NUMBER_RULES, *_DURATION_RULES, *_DATE_RULES, *_TIME_RULES],
    _numerals,
    _NUMERALS,
    triggers="".join(each if each.islower() else " " for each in _TRIGGERS).split(),
    followers=_FOLLOWERS.split(),
    fillers=_FILLERS.split(),
)
