"""What is found in a text, and what a span resolves to. All texts are model-written."""

import re
from datetime import datetime
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import TypeAdapter

from ensemble_search.values import chart
from ensemble_search.values.chinese import CHINESE
from ensemble_search.values.english import ENGLISH
from ensemble_search.values.finding import find_values
from ensemble_search.values.forms import KINDS, Resolved
from ensemble_search.values.reader import Reader, Reading
from ensemble_search.values.resolving import resolve_span

TUESDAY = datetime(2022, 3, 15, 9)


def short(resolved):
    return " ".join(map(str, resolved.values())) if resolved else None


def found(text, locale="en-US", kinds=KINDS, now=TUESDAY, claimed=()):
    reader = Reader(locale)
    values = find_values(Reading(reader, text, now), kinds, claimed)
    assert not values or reader.may_have_value(text)
    return "; ".join(short(each.resolved) for each in values)


def cases(table):
    return [tuple(map(str.strip, line.split("=>"))) for line in table.strip().splitlines()]


ENGLISH_CASES = """
a table for twenty-two => number 22
two hundred and five => number 205
one and two => number 1; number 2
1,234.50 or 3.5 million or 5k => number 1234.5; number 3500000; number 5000
it is -3, not 5-3 => number -3; number 5; number 3
three point one four => number 3.14
the twenty second floor => ordinal 22
for 2 $50 => number 2; money 50 USD
$.50 => money 0.5 USD
20 dollars and 10 cents => money 20.1 USD
€1.234,50 => money 1234.5 EUR
at 5 pounds => money 5 GBP
an hour and a half => duration 5400
1h 30min => duration 5400
3 nights => duration 259200
Tuesday => date 2022-03-22
next Friday at 7pm => datetime 2022-03-25T19:00
last Friday of next month => date 2022-04-29
on the 31st => date 2022-03-31
Feb 29 => date 2024-02-29
Fri 13th => date 2022-05-13
June fifth nineteen eighty six => date 1986-06-05
born on 5/6/85 => date 1985-05-06
two days before Easter => date 2022-04-15
end of the month => date 2022-03-31
end of day Friday => datetime 2022-03-18T23:59
last year on May 5 => date 2021-05-05
2 hours before noon => time 10:00
at 1400 hours => time 14:00
in 11 months => date 2023-02-15
20 minutes ago => datetime 2022-03-15T08:40
quarter to 12 pm => time 11:45
12am => time 00:00
seven thirty in the evening => time 19:30
tonight at 1 => datetime 2022-03-16T01:00
2022-03-16T19:00 => datetime 2022-03-16T19:00
this weekend => interval 2022-03-19 2022-03-20
in May => interval 2022-05-01 2022-05-31
the last 3 hours => interval 2022-03-15T06:00 2022-03-15T09:00
from Dec 28 to Jan 3 => interval 2022-12-28 2023-01-03
May 3-5 => interval 2022-05-03 2022-05-05
tomorrow 9 to 5pm => interval 2022-03-16T09:00 2022-03-16T17:00
5 to 7 pm => interval 17:00 19:00
from 10pm to 2am tomorrow => interval 2022-03-15T22:00 2022-03-16T02:00
I paid on March 20 => date 2021-03-20
I will pay on March 20 => date 2022-03-20
since Monday => date 2022-03-14
I booked a room for Friday => date 2022-03-18
my card was stolen and I travel on Friday => date 2022-03-18
(see https://X.org/a_(b)?on=2022-03-16). => url https://x.org/a_(b)?on=2022-03-16
call 555-123-4567 or +44 20 7946 0958 => phone +15551234567; phone +442079460958
order 1234567890 => number 1234567890
at 10 Downing Street => number 10
5 may be enough => number 5
one night => duration 86400
table for 2 tonight => number 2; date 2022-03-15
table for 4 10 pm => number 4; time 22:00
for 4 May 5th => number 4; date 2022-05-05
March 5 2000 dollars => date 2023-03-05; money 2000 USD
dinner for two at 7 => number 2; time 19:00
flight at 6:15, dinner after => time 06:15
Friday 2-4pm => interval 2022-03-18T14:00 2022-03-18T16:00
tonight from 7 to 9 => interval 2022-03-15T19:00 2022-03-15T21:00
Q1 2021 => interval 2021-01-01 2021-03-31
two Fridays from now => date 2022-03-25
3 days after the 5th => date 2022-04-08
a million and a half, or 2 million 500 thousand => number 1500000; number 2500000
$1 000 000 => money 1000000 USD
A$50, a $50 fee, Rs 2 lakh => money 50 AUD; money 50 USD; money 200000 INR
are you closed on Friday => date 2022-03-18
I bought tickets for April 5 => date 2022-04-05
On Friday, I paid => date 2022-03-11
show my transactions on March 10 => date 2022-03-10
"""
CHINESE_CASES = """
二十二个人 => number 22
一万五 => number 15000
一百二十三万四千零五 => number 1234005
三点五公斤 => number 3.5
第三个 => ordinal 3
三块五 => money 3.5 CNY
¥3.5万 => money 35000 CNY
一个半小时 => duration 5400
看一下周五的票 => date 2022-03-18
下週五 => date 2022-03-25
二零二二年三月五日 => date 2022-03-05
２０２２－０３－１６ => date 2022-03-16
我3月20号付了款 => date 2021-03-20
三天后 => date 2022-03-18
周三下午三点半 => datetime 2022-03-16T15:30
中午一点 => time 13:00
差五分八点 => time 07:55
明天下午3点到5点 => interval 2022-03-16T15:00 2022-03-16T17:00
从5月5日到8日 => interval 2022-05-05 2022-05-08
太贵了，改到周五 => date 2022-03-18
我买了5月1日的票 => date 2022-05-01
1万2千元 => money 12000 CNY
7点10个人 => time 07:00; number 10
提前三天 => duration 259200
上午11点到1点 => interval 11:00 13:00
下个月月底 => date 2022-04-30
去年今天 => date 2021-03-15
去年上半年 => interval 2021-01-01 2021-06-30
电话13800138000 => phone +8613800138000
"""
NO_VALUE = """may I sit in the sun|wait a second|which one|have a nice day|a few days|2-3 days|every Monday
|February 30|24/7|AB123|ORD-1234|007|v1.2.3|192.168.1.10|2015-1-32|file.txt
|等一下|便宜一点|十分感谢|去三亚|三四个|3号线|农历五月五日|目前天气|十周年|中山路15号|一百多块
|the last week of March|last minute|the Friday before Christmas|in a day or two|expiry 05/25"""


@pytest.mark.parametrize(("text", "expected"), cases(ENGLISH_CASES))
def test_english(text, expected):
    assert found(text) == expected


@pytest.mark.parametrize(("text", "expected"), cases(CHINESE_CASES))
def test_chinese(text, expected):
    assert found(text, "zh") == expected


@pytest.mark.parametrize("text", NO_VALUE.split("|"))
def test_what_is_no_value_or_cannot_be_read_gives_nothing(text):
    assert found(text) == ""


def test_the_pages_table_is_true():
    page = (Path(__file__).parents[2] / "docs/how-to/values.md").read_text("utf-8")
    rows = re.findall(r"^\| (.+) \| `(\{.*\})` \|$", page, re.MULTILINE)
    assert len(rows) == len(KINDS)
    for text, form in rows:
        [value] = find_values(Reading(Reader("en-US"), text, TUESDAY), KINDS)
        assert value == (0, len(text), TypeAdapter(Resolved).validate_json(form))


@pytest.mark.parametrize(
    ("locale", "expected"),
    [
        ("en", "date 2022-03-04; money 1234 USD; date 2022-04-25"),
        ("en-AU", "date 2022-04-03; money 1234 AUD; date 2022-04-25"),
        ("fr", "date 2022-04-03; money 1.234 USD; date 2022-04-25"),
        ("und", "date 2022-04-25"),
    ],
)
def test_the_locale_settles_what_is_ambiguous(locale, expected):
    assert found("3/4/2022; $1,234; 25/4/2022", locale) == expected


def test_another_language_has_its_digits_read_and_no_english_words():
    assert found("sept 3 à 15:30, ten 1 234,50 €", "fr") == "number 3; time 15:30; money 1234.5 EUR"


def test_a_time_with_an_offset_is_put_in_the_users_zone():
    now = datetime.fromisoformat("2022-03-15T09:00+01:00")
    assert found("2022-03-16T19:00Z", now=now) == "datetime 2022-03-16T20:00"


def test_a_sum_has_a_number_for_one_who_wants_no_money_but_a_time_has_none():
    assert found("send $20 at 7pm", kinds=["number"]) == "number 20"


def test_a_claimed_span_leaves_the_time_beside_it_but_no_piece_of_a_date():
    assert found("tomorrow at 7pm", claimed=[(0, 8)]) == "time 19:00"
    assert found("March 5", claimed=[(0, 5)]) == ""


@pytest.mark.parametrize(
    ("marked", "kind", "expected"),
    [
        ("from [the 23rd] until 29 May", "date", "date 2022-05-23"),
        ("from 29 May until the [2nd]", "date", "date 2022-06-02"),
        ("what did I spend between the [29th] and the 16th of Feb", "date", "date 2022-01-29"),
        ("from [3] to 5pm", "time", "time 15:00"),
        ("last [Friday]", "date", "date 2022-03-11"),
        ("[Friday] at 7", "date", "date 2022-03-18"),
        ("until [May]", "date", "date 2022-05-31"),
        ("until [May]", "interval", "interval 2022-05-01 2022-05-31"),
        ("in [2 weeks]", "date", "date 2022-03-29"),
        ("2 days after [Friday]", "date", "date 2022-03-18"),
        ("the last [3 days]", "interval", "interval 2022-03-12 2022-03-15"),
        ("[1900]", "time", "time 19:00"),
        ("[20 to 2]", "time", "time 01:40"),
        ("[March 5] 2000 dollars", "date", "date 2023-03-05"),
        ("dinner at [7]", "time", "time 19:00"),
        ("[7] pm", "time", "time 19:00"),
        ("[20] euros", "money", "money 20 EUR"),
        ("send [20]", "money", "money 20 None"),
        ("[two adults]", "number", "number 2"),
        ("[4155550000]", "phone", "phone +14155550000"),
        ("[10]/12", "number", "number 10"),
        ("[2 or 3]", "number", None),
        ("[the Friday before my birthday]", "date", None),
        ("[soon]", "time", None),
    ],
)
def test_a_span_is_resolved_in_its_sentence(marked, kind, expected):
    text = re.sub(r"[][]", "", marked)
    value = resolve_span(Reading(Reader("en"), text, TUESDAY), marked.index("["), marked.index("]") - 1, kind)
    assert short(value and value.resolved) == expected


WORDS = sorted(
    {word for language in (ENGLISH, CHINESE) for rule in language.rules for word in re.split(r"[ ;|?_]+", rule[1])}
    | {*ENGLISH.numeral_words, *CHINESE.numeral_words}
)
DIGITS = ["0", "1", "5", "12", "24", "31", "2022", "9" * 15, "1.5", "3/4", "7:30", "24:00", "0001-01-01T00:00+14:00"]


@settings(max_examples=300, deadline=None, derandomize=True)
@given(st.lists(st.sampled_from([w for w in WORDS if not w.isupper()]) | st.sampled_from(DIGITS) | st.text(max_size=2)))
def test_any_words_give_valid_values_that_do_not_overlap(words):
    text = " ".join(words)
    reading = Reading(Reader("en"), text, TUESDAY)
    values = find_values(reading, KINDS)
    assert all(one.start < one.end <= other.start for one, other in zip(values, values[1:], strict=False))  # noqa: RUF007
    for value in filter(None, [*values, *(resolve_span(reading, 0, len(text), kind) for kind in KINDS)]):
        TypeAdapter(Resolved).validate_python(value.resolved, strict=True)


@pytest.mark.parametrize(
    "piece", ["1 ", "one hundred ", "1 day ", "Monday to ", "一天", "十", "1万", "7 pm ", "5 point 1 "]
)
def test_the_work_is_linear_in_the_text(piece, monkeypatch):
    steps, extend = [], chart._extend
    monkeypatch.setattr(chart, "_extend", lambda *arguments: (steps.append(1), extend(*arguments)))
    found(piece * 100)
    for_short = len(steps)
    found(piece * 400)
    assert len(steps) - for_short <= 5 * for_short
