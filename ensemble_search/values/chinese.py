"""Chinese. `chart.py` explains the notation, and `dates.py` the fields. The words and rules are model-written."""

from collections.abc import Iterator, Sequence
from itertools import count, takewhile

from ensemble_search.values import meanings
from ensemble_search.values.chart import LONGEST, Fields, Item, Language, Rule, table
from ensemble_search.values.meanings import within

_DIGITS = str.maketrans("零〇一二两三四五六七八九壹贰叁肆伍陆柒捌玖拾佰仟", "001223456789123456789十百千")
_POWERS = {"亿": 10**8, "万": 10**4, "千": 1000, "百": 100, "十": 10}
_NUMERALS = {*map(chr, _DIGITS), *_POWERS}
_MEASURES = "个|位|人|张|间|件|份|次|本|杯|台|只|条|瓶|名|岁|套|辆|双|斤|公斤|公里|米|度|层|楼|包|盒|箱|笔|块|倍"
_UNITS = """秒|秒钟=second 分钟=minute 小时|钟头=hour 天=day 周|星期|礼拜=week 季度=quarter 年=year"""
_PARTS = """凌晨|清晨|早上|早晨|上午|一早|早=morning 中午|正午=noon 下午|午后=afternoon 傍晚=evening
晚上|晚间|晚|夜里|夜晚|夜间|深夜|半夜|午夜=night"""
_CURRENCIES = """元|圆|块钱=元 人民币|元人民币=CNY 美元|美金=USD 欧元=EUR 英镑=GBP 日元=JPY 韩元=KRW 港币|港元=HKD
台币|新台币=TWD 加元=CAD 澳元=AUD"""
_UNTIL = "到|至|-|~"


def _numerals(words: Sequence[str], start: int) -> Iterator[Item]:
    """Read the whole run of numerals from `start`, and any decimals after it."""
    run = _run(words, start)
    end = start + len(run)
    if len(run) == 4 and run.isdecimal():
        yield "YEAR", end, {"year": int(run)}
    elif len(run) == 2 and run.isdecimal():
        yield "SHORT_YEAR", end, {"short_year": int(run)}
        if run[0] == "0":
            yield "MINUTE", end, {"minute": int(run)}
    if run[0] in "百千万亿" or (number := _number(run)) is None:
        yield "UNREAD", end, {}  # 三四个 is three or four
        return
    yield "INTEGER", end, {"number": number}
    if len(run) == 1:
        yield "LONE_NUMERAL", end, {}
    decimals = _run(words, end + 1).rstrip("万亿")
    if words[end : end + 1] == ["点"] and decimals.isdecimal():
        yield "NUMBER", end + 1 + len(decimals), {"number": float(f"{number}.{decimals}")}


def _run(words: Sequence[str], start: int) -> str:
    return "".join(takewhile(_NUMERALS.__contains__, words[start : start + LONGEST])).translate(_DIGITS)


def _number(run: str) -> int | None:
    """Read digits and powers of ten, as in 3千05 or 1万5, which is short for 1万5千."""
    for name, power in _POWERS.items():
        if name in run:
            before, _, after = run.partition(name)
            times = _number(before) if before else 1
            rest = _number(after.removeprefix("0")) if after else 0
            most_times = 9 if power < 10**4 else power - 1
            if times is None or rest is None or times > most_times or rest >= power:
                return None
            return times * power + rest * (power // 10 if len(after) == 1 and after.isdecimal() else 1)
    return int(run) if len(run) == 1 else None


def _with_rest(number: Fields, scale: Fields, rest: Fields) -> Fields | None:
    """Read 1万2千, and 1万2, which is short for it."""
    short = {"number": rest["number"] * scale["number"] / 10}
    return meanings.with_rest(number, scale, short if rest["number"] < 10 else rest)


def _today_in(period: Fields) -> Fields | None:
    """Move today to another year, month or week, as in 去年今天."""
    return {"sign": period["step"], "length": ((1, period["unit"]),)} if period.keys() == {"step", "unit"} else None


_NUMBER_RULES: list[Rule] = [
    *table("CHINESE_SCALE", "number", "百 千 万 十万 百万 千万 亿", (10**power for power in count(2))),
    ("NUMBER", "NUMBER CHINESE_SCALE", meanings.product),
    ("NUMBER", "INTEGER CHINESE_SCALE NUMBER", _with_rest),
    ("NUMBER", "INTEGER CHINESE_SCALE 零 NUMBER", meanings.with_rest),
    ("SIGNED", "负|零下 NUMBER", meanings.negative),
    ("MEASURE", _MEASURES),
    ("ORDINAL", "第 INTEGER", meanings.ordinal),
    *table("CHINESE_CURRENCY", "currency", _CURRENCIES),
    ("MONEY", "NUMBER CHINESE_CURRENCY; CHINESE_CURRENCY NUMBER; 人民币 NUMBER 元"),
    ("YUAN", "INTEGER 块|元", {"currency": "元"}),
    ("MONEY", "NUMBER 块 END", {"currency": "元"}),
    ("MONEY", "YUAN INTEGER END; YUAN INTEGER 毛|角 钱?", meanings.with_change(10)),
    ("DIMES", "YUAN INTEGER 毛|角", meanings.with_change(10)),
    ("MONEY", "MONEY INTEGER 分 钱?; DIMES INTEGER END", meanings.with_change(100)),
    ("MONEY", "INTEGER 毛|角 钱?", lambda tenths: {"number": tenths["number"] / 10, "currency": "元"}),
    ("UNREAD", "一点|一点点|一点儿|十分|一时|万一|一块儿|一块去|双十一|前一天|后一天; INTEGER 点 建议|意见|要求|原因"),
    # Words whose last character would start a value, as that of 马上 would start 上周.
    ("UNREAD", "一下|剩下|晚上|早上|马上|网上|线上|加上|目前|以前|之前|提前|然后|之后|以后"),
    ("UNREAD", "所以|可以|日本|基本|出现|发现|实现"),
    ("UNREAD", "百分之 NUMBER; NUMBER 多|来 MEASURE|CHINESE_CURRENCY|UNITS; 路|街|巷|弄 INTEGER 号"),
    ("UNREAD", "INTEGER 号 线|楼|房|门|桌|床|位|车|店|口|馆|航站楼|窗口|柜台|登机口|出口|包间|厅"),
    ("UNCUT", "MINUTE MEASURE; 年级|年代|周年|周岁|前台|日游"),
]
_DURATION_RULES: list[Rule] = [
    *table("CHINESE_UNIT", "unit", _UNITS),
    ("HALF_UNIT", "半", {"number": 0.5}),
    ("UNITS", "个? CHINESE_UNIT"),
    *table("UNITS", "unit", "个月=month 晚|夜|个晚上=day"),
    ("DURATION", "NUMBER|HALF_UNIT UNITS", meanings.length),
    ("DURATION", "INTEGER 个半 CHINESE_UNIT", lambda n, unit: {"length": ((n["number"] + 0.5, unit["unit"]),)}),
    ("DURATION", "INTEGER 个半月", lambda n: {"length": ((n["number"] + 0.5, "month"),)}),
    ("DURATION", "INTEGER 刻钟", lambda n: {"length": ((15 * n["number"], "minute"),)}),
    ("MINUTES_LONG", "INTEGER 分", lambda n: {"length": ((n["number"], "minute"),)}),
    ("DURATION", "DURATION HALF_UNIT", meanings.and_a_fraction),
    ("DURATION", "DURATION 零|又|多|余? DURATION|MINUTES_LONG; MINUTES_LONG DURATION", meanings.longer),
    ("DATE", "DURATION 后|以后|之后; 再过 DURATION; DATE 的? DURATION 后|以后|之后", {"sign": 1}),
    ("DATE", "INTEGER 日 后", lambda n: {"length": ((n["number"], "day"),), "sign": 1}),
    ("DURATION", "INTEGER 日 内", lambda n: {"length": ((n["number"], "day"),)}),
    ("DATE", "DURATION 前|以前|之前", {"sign": -1}),
    ("DATETIME", "现在|此刻|此时", {"sign": 1, "length": ((0, "second"),)}),
    ("RANGE", "过去|最近|近|前 的? DURATION", {"window": -1}),
    ("RANGE", "未来|接下来|今后 的? DURATION", {"window": 1}),
]
_DATE_RULES: list[Rule] = [
    *table("DATE", "step", "大前天 前天 昨天|昨日 今天|今日 明天|明日 后天 大后天", count(-3), unit="day"),
    *table("THAT_YEAR", "step", "大前年 前年 去年 今年 明年 后年 大后年", count(-3), unit="year"),
    *table("WHICH", "step", "上上 上 这|本 下 下下", count(-2)),
    *table("OF_WEEK", "weekday", "一|1 二|2 三|3 四|4 五|5 六|6 日|天", count()),
    *table("FEAST", "month", "元旦|元旦节 愚人节 劳动节|五一节|五一劳动节 儿童节|六一儿童节", (1, 4, 5, 6), day=1),
    ("FEAST", "情人节", {"month": 2, "day": 14}),
    ("FEAST", "妇女节", {"month": 3, "day": 8}),
    ("FEAST", "万圣节", {"month": 10, "day": 31}),
    *table("FEAST", "day", "平安夜 圣诞节|圣诞", (24, 25), month=12),
    ("FEAST", "母亲节", {"month": 5, "weekday": 6, "nth": 2}),
    ("FEAST", "父亲节", {"month": 6, "weekday": 6, "nth": 3, "region": "CN"}),
    ("FEAST", "教师节", {"month": 9, "day": 10, "region": "CN"}),
    ("FEAST", "感恩节", {"month": 11, "weekday": 3, "nth": 4}),
    ("FEAST", "国庆 节?", {"month": 10, "day": 1, "region": "CN"}),
    ("THAT_YEAR", "YEAR 年"),
    ("THAT_WEEK", "WHICH 一? 个? 周|星期|礼拜", {"unit": "week"}),
    ("THAT_MONTH", "WHICH 一? 个? 月", {"unit": "month"}),
    ("NUMBERED_MONTH", "INTEGER 月 份?", within("month", 1, 12)),
    ("THAT_MONTH", "THAT_YEAR? 的? NUMBERED_MONTH; SHORT_YEAR 年 NUMBERED_MONTH"),
    ("THAT_DAY", "周|星期|礼拜 OF_WEEK; THAT_WEEK OF_WEEK; THAT_WEEK 的? 周|星期|礼拜 OF_WEEK"),
    ("DATE", "THAT_DAY; DAY 日|号; THAT_MONTH 的? DAY 日|号?; FEAST; THAT_YEAR 的? FEAST; DATE ,? THAT_DAY"),
    ("DATE", "DATE ( THAT_DAY ); DOTTED_DAY|MONTH_DAY 日|号"),
    ("WHICH_OF_MONTH", "ORDINAL", within("nth", 1, 5)),
    ("WHICH_OF_MONTH", "最后一", {"nth": -1}),
    ("DATE", "THAT_MONTH 的? WHICH_OF_MONTH 个 THAT_DAY"),
    ("PERIOD", "THAT_YEAR|THAT_MONTH|THAT_WEEK"),
    ("PERIOD", "WHICH 个? 季度", {"unit": "quarter"}),
    *table("YEAR_SHARE", "month", "一季度|1季度 二季度|2季度 三季度|3季度 四季度|4季度", count(1, 3), whole="quarter"),
    *table("YEAR_SHARE", "month", "上半年 下半年", (1, 7), whole="half_year"),
    ("PERIOD", "THAT_YEAR 的? 第? YEAR_SHARE"),
    ("PERIOD", "第? YEAR_SHARE", {"step": 0}),
    ("DATE", "PERIOD 的? 今天|今日", _today_in),
    ("PERIOD", "WHICH 个? 周末", {"unit": "weekend"}),
    ("PERIOD", "周末", {"unit": "weekend", "step": 0}),
    ("DATE", "THAT_MONTH 的月|月? 底|末; THAT_YEAR 的年|年? 底|末; THAT_MONTH|THAT_YEAR 的? 最后一天", {"edge": 1}),
    *table("DATE", "unit", "月底|月末=month 年底|年末=year", step=0, edge=1),
    # The lunar calendar's dates would pass for the other's.
    ("UNREAD", "THAT_YEAR? 农历|阴历|旧历 DATE|PERIOD; THAT_YEAR? NUMBERED_MONTH|正月|腊月|大年 初 DAY"),
    ("UNREAD", "正月|腊月|大年 DAY 日|号?; 每 个? THAT_DAY; 每 个? 月|年 的? DATE; 几|十几|数 UNITS 前|后?"),
    ("UNREAD", "THAT_MONTH 的? 第|最后 INTEGER 个? 周|星期; NUMBERED_MONTH INTEGER 次"),
    ("UNREAD", f"INTEGER {_UNTIL} DURATION 前|后?"),
]
_TIME_RULES: list[Rule] = [
    *table("CHINESE_PART", "part", _PARTS),
    *table("QUARTERS", "minute", "一刻|1刻 半 三刻|3刻", (15, 30, 45)),
    ("O_CLOCK", "HOUR 点|时"),
    ("COUNTED_MINUTE", "INTEGER 分", within("minute", 0, 59)),
    ("MINUTES_SHORT", "差 INTEGER 分|分钟?", within("past", 1, 59, sign=-1)),
    ("MINUTES_SHORT", "差一刻", {"past": -15}),
    ("TIME", "O_CLOCK 钟|整?; O_CLOCK MINUTE|QUARTERS; O_CLOCK 过? COUNTED_MINUTE; O_CLOCK MINUTE 分"),
    ("TIME", "O_CLOCK MINUTES_SHORT; MINUTES_SHORT O_CLOCK; CHINESE_PART 的? TIME"),
    ("TIME", "TIME INTEGER 秒", lambda time, _: time),
    ("TIME", "正午|中午", {"hour": 12}),
    *table("DATE", "step", "昨晚|昨夜 今晚|今夜 明晚", (-1, 0, 1), unit="day", part="night"),
    *table("DATE", "step", "今早|今晨 明早|明晨", (0, 1), unit="day", part="morning"),
    *table("HINT", "part", "早上|上午|早餐|早饭=morning 中午|午餐|午饭=noon 下午=afternoon"),
    ("HINT", "晚上|今晚|明晚|晚餐|晚饭", {"part": "evening"}),
    ("DATETIME", "DATE 的 TIME"),
    ("RANGE", f"从? DATE|DATETIME|PERIOD {_UNTIL} DATE|DATETIME|PERIOD", meanings.between),
    ("RANGE", f"从? TIME|DATETIME|HOUR {_UNTIL} TIME; DAY {_UNTIL} DATE", meanings.between),
    ("FIRST_MONTH", "INTEGER", within("month", 1, 12)),
    ("RANGE", f"FIRST_MONTH {_UNTIL} NUMBERED_MONTH", meanings.between),
    ("RANGE", "CHINESE_PART RANGE"),
]

CHINESE = Language(
    [*_NUMBER_RULES, *_DURATION_RULES, *_DATE_RULES, *_TIME_RULES],
    _numerals,
    _NUMERALS,
    triggers="天日年月周期拜季半晚夜早晨午现此节旦庆诞",
    followers="的吧了给到呢吗啊和就左",
    fillers="在于从到的约大概左右吧",
)
