"""report.html in a real browser, with Chinese text and hostile labels."""

from dataclasses import replace
from itertools import combinations

import pytest
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.support.ui import Select, WebDriverWait

from ensemble_search.evaluation.search.figures import build_report
from ensemble_search.report.search.files import report_files
from ensemble_search.run.records import JobLog
from testbed.browser import chromium
from tests.report_tests.results import CASCADE, COMMANDS, HOSTILE, dataset, in_turn, result, several, with_entities
from trainables.factors import Factors, FactorTable

pytestmark = pytest.mark.slow

INTENTS = (*HOSTILE, "long" * 200, *(f"intent_{number}" for number in range(141)))
TEXTS = ("帮我查一下话费", "ＰＬＡＹ some music", HOSTILE[0], HOSTILE[1], "word" * 500, "plain", "text")
QUOTED = ("I can’t “pay” it", 'I can\'t "pay" it', "pay I can", "other")
TWINS = [f"billing.{'invoice_and_payment.' * 8}{end}" for end in ("yes", "no")]
LONG_FILE = "hidden/" + "folder/" * 30 + "test.csv"


@pytest.fixture(scope="module")
def report():
    found = result(
        INTENTS,
        dataset(in_turn(INTENTS, 1500), texts=in_turn(TEXTS, 1500)),
        dataset([*in_turn(INTENTS, 300), *in_turn(HOSTILE, 300)], HOSTILE[1], in_turn(TEXTS, 600)),
        selection=CASCADE,
        skills=3,
        factors=FactorTable(intents={name: Factors(topic="all", object=name) for name in INTENTS}),
    )
    job = JobLog(name="cnn-2", node=HOSTILE[0], device="cpu", seconds=1, failure=HOSTILE[1])
    return build_report(replace(found, name=HOSTILE[2], warnings=list(HOSTILE), notes=list(HOSTILE), jobs=[job]))


@pytest.fixture(scope="module")
def browser():
    with chromium() as started:
        yield started


def opened(browser, report, folder):
    (folder / "report.html").write_bytes(report_files(report, COMMANDS)["report.html"])
    resize(browser, 1200)
    browser.get((folder / "report.html").as_uri())
    return browser


def resize(browser, width):
    """A window cannot be made as narrow as a phone."""
    screen = {"width": width, "height": 900, "deviceScaleFactor": 1, "mobile": False}
    browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", screen)


@pytest.fixture
def page(browser, report, tmp_path):
    return opened(browser, report, tmp_path)


@pytest.fixture(scope="module")
def small():
    labels = in_turn(("alarm", "greet", "music"), 120)
    return build_report(result(test=dataset(labels, LONG_FILE, in_turn(QUOTED, 120)), skills=1))


@pytest.fixture
def tool(browser, small, tmp_path):
    return opened(browser, small, tmp_path)


def column(page, table, position):
    script = "return [...document.querySelectorAll(arguments[0])].filter(c => c.offsetParent).map(c => c.textContent)"
    return page.execute_script(script, f"#{table} td:nth-child({position})")


def test_it_opens_with_what_to_expect_and_asks_for_nothing(page, report):
    assert (
        page.find_element("tag name", "h1").text
        == f"Expect about {round(100 * report.headline.accuracy)} in 100 texts to get the right intent."
    )
    assert report.verdict.title in page.find_element("id", "verdict").text
    headline = page.find_element("id", "headline")
    assert headline.text == f"{100 * report.headline.accuracy:.2f}%"
    assert headline.location["y"] < 500
    assert page.execute_script("return performance.getEntriesByType('resource').length") == 0
    assert page.get_log("browser") == []
    links = [link.get_dom_attribute("href") for link in page.find_elements("css selector", "nav a")]
    assert links == [f"#{each.get_dom_attribute('id')}" for each in page.find_elements("tag name", "section")]
    assert len(links) == 12


def test_hostile_and_chinese_labels_are_shown_as_text(page):
    assert page.execute_script("return window.hacked") is None
    assert (len(page.find_elements("tag name", "script")), page.find_elements("tag name", "img")) == (1, [])
    assert page.title.startswith(HOSTILE[2])
    assert {*HOSTILE[:5], "查询话费"} <= set(column(page, "intent-table", 1))


@pytest.mark.parametrize(("typed", "text"), [("帮我", TEXTS[0]), ("MUSIC play", TEXTS[1])])
def test_errors_can_be_searched(page, report, typed, text):
    box = page.find_element("css selector", "[data-table=error-table]")
    box.send_keys(typed)
    expected = [each.text for each in report.errors.listed if each.text == text]
    assert column(page, "error-table", 1) == expected != []
    assert page.find_element("css selector", "#texts output").text == f"{len(expected)} of {report.errors.count}"


def test_errors_can_be_sorted_both_ways(page):
    def confidences():
        return [float(cell.removesuffix("%")) for cell in column(page, "error-table", 4)]

    before = confidences()
    header = page.find_element("css selector", "#error-table th:nth-child(4) button")
    header.click()
    assert confidences() == sorted(before) != before
    header.click()
    assert confidences() == sorted(before, reverse=True)


@pytest.mark.parametrize("width", [1200, 500, 360])
def test_150_intents_and_long_labels_do_not_widen_the_page(page, width):
    resize(page, width)
    assert page.execute_script("return document.documentElement.scrollWidth <= innerWidth")
    assert 10 < len(page.find_elements("css selector", ".confusions th[scope=row]")) <= 20


def test_wrong_spans_are_shown_in_their_texts_and_can_be_searched(browser, tmp_path):
    opened(browser, build_report(with_entities()), tmp_path)
    assert browser.execute_script("return window.hacked") is None
    assert f"say {HOSTILE[0]}" in column(browser, "span-table", 1)
    browser.find_element("css selector", "[data-table=span-table]").send_keys("boundary")
    assert column(browser, "span-table", 1) == ["play Let It Be again"] * 10
    row = browser.find_element("css selector", "#span-table tbody tr:not([hidden])")
    for kind, words in (("marked", "Let It Be"), ("found", "It Be again")):
        assert "".join(each.get_property("textContent") for each in row.find_elements("class name", kind)) == words


def find(page, selector):
    return page.find_element("css selector", selector)


def press(page, *keys):
    ActionChains(page).send_keys(*keys).perform()


def in_view(page, element):
    script = "const b = arguments[0].getBoundingClientRect();"
    script += "return [b.top, innerHeight - b.bottom, b.left, innerWidth - b.right]"
    return min(page.execute_script(script, element)) >= 0


def answers(page):
    return list(zip(column(page, "error-table", 2), column(page, "error-table", 3), strict=True))


def test_an_intent_leads_to_its_texts_and_back_by_keyboard(tool, small):
    worst, before = small.shown.intents[0], answers(tool)
    link = find(tool, "#intent-table td a")
    find(tool, "#intent-table th:last-child button").send_keys(Keys.TAB)
    assert tool.switch_to.active_element == link
    press(tool, Keys.ENTER)
    assert answers(tool) == [pair for pair in before if worst.intent in pair] != before
    assert column(tool, "right-table", 2) == [worst.intent] * worst.correct
    assert in_view(tool, find(tool, "#texts h2"))
    press(tool, Keys.TAB)
    assert tool.switch_to.active_element == find(tool, "[data-table=error-table]")
    tool.back()
    WebDriverWait(tool, 10).until(lambda _: answers(tool) == before and in_view(tool, link))
    assert tool.switch_to.active_element == link
    assert tool.get_log("browser") == []


def test_a_confusion_leads_to_its_texts_whatever_was_searched_before(tool, small):
    find(tool, "[data-table=error-table]").send_keys("no such text")
    assert answers(tool) == []
    link = find(tool, ".confusions a")
    link.click()
    assert answers(tool) == [tuple(link.get_dom_attribute("title").split(" taken for "))] * int(link.text)
    find(tool, "[data-filters=error-table] button").send_keys(Keys.ENTER)
    assert len(answers(tool)) == small.errors.count


def test_filters_search_and_order_are_still_there_after_back_and_a_reload(tool, small):
    Select(find(tool, "select[name=label]")).select_by_visible_text("greet")
    Select(find(tool, "select[name=sure]")).select_by_visible_text("under 50%")
    find(tool, "[data-table=error-table]").send_keys("pay")
    find(tool, "#error-table th:nth-child(4) button").send_keys(Keys.ENTER)
    wanted = [e for e in small.errors.listed if e.label == "greet" and e.confidence < 0.5 and "pay" in e.text]
    confidences = [f"{100 * each.confidence:.1f}%" for each in reversed(wanted)]
    assert column(tool, "error-table", 4) == confidences != []
    find(tool, "nav a[href='#terms']").click()
    tool.get("about:blank")
    for again in (tool.back, tool.refresh):
        again()
        assert column(tool, "error-table", 4) == confidences
        assert find(tool, "[data-table=error-table]").get_property("value") == "pay"


def test_a_search_takes_any_quotes_and_matches_only_what_is_shown(tool, small):
    box = find(tool, "[data-table=error-table]")
    cases = {"can't": 2, "can’t": 2, '"pay"': 3, "“I can’t”": 2, "'i can'": 3, '"can i"': 0, "hidden": 0}
    cases |= {'"pay': 2, 'pay"': 2, "can'": 2, "'pay": 0, '"i ca': 3}
    for typed, kinds in cases.items():
        box.send_keys(Keys.CONTROL, "a", Keys.NULL, typed)
        assert column(tool, "error-table", 1) == [e.text for e in small.errors.listed if e.text in QUOTED[:kinds]], (
            typed
        )


def test_ensembles_can_be_browsed_by_size_and_member(tool):
    find(tool, "#ensembles summary").send_keys(Keys.ENTER)
    assert len(column(tool, "vote-table", 1)) == 11
    for name, text in (("votes", "2"), ("vote-table-with", "cnn"), ("vote-table-without", "gru")):
        Select(find(tool, f"#ensembles select[name={name}]")).select_by_visible_text(text)
    assert sorted(column(tool, "vote-table", 1)) == ["cnn, bilstm", "cnn, charcnn"]
    assert find(tool, "[data-filters=option-table] output").get_property("value") == ""
    tool.refresh()
    assert sorted(column(tool, "vote-table", 1)) == ["cnn, bilstm", "cnn, charcnn"]


@pytest.mark.parametrize("width", [1200, 360])
def test_a_wrong_answer_is_seen_whole_with_its_line(tool, small, width):
    resize(tool, width)
    find(tool, "nav a[href='#texts']").click()
    cells = tool.find_elements("css selector", "#error-table tbody tr:first-child td")
    assert all(in_view(tool, cell) and cell.get_property("scrollWidth") <= cell.rect["width"] + 1 for cell in cells)
    assert cells[-1].text.endswith(f"test.csv:{small.errors.listed[0].line}")


def test_a_command_is_copied_whole(tool):
    find(tool, ".steps li:nth-child(3) button").send_keys(Keys.ENTER)
    WebDriverWait(tool, 10).until(lambda _: find(tool, ".steps li:nth-child(3) button").text == "Copied")
    box = find(tool, "[data-table=error-table]")
    box.send_keys(Keys.CONTROL, "v")
    assert box.get_property("value") == COMMANDS.search_adding("review.csv")


def test_an_entity_type_leads_to_its_wrong_spans(browser, tmp_path):
    opened(browser, build_report(with_entities()), tmp_path).find_element("link text", "song").click()
    assert set(column(browser, "span-table", 2)) == {"wrong boundary", "wrong type"}


def test_one_of_several_intents_leads_to_its_texts(browser, tmp_path):
    rows = several(in_turn(list(combinations(("alarm", "greet", "music", "news", "weather"), 2)), 200))
    report = build_report(result(known=rows, skills=1.5))
    opened(browser, report, tmp_path).find_element("link text", "news").click()
    wanted = [each.text for each in report.errors.listed if "news" in each.label + each.guess]
    assert column(browser, "error-table", 1) == wanted
    assert 0 < len(wanted) < report.errors.count


def scrolled(page, table, to=None):
    script = "const box = document.getElementById(arguments[0]).parentElement;"
    return page.execute_script(script + "return box.scrollTop = arguments[1] ?? box.scrollTop", table, to)


@pytest.mark.parametrize(
    ("selector", "keys"),
    [
        ("#error-table th button", Keys.ENTER),
        ("[data-table=error-table]", "t"),
        (".cards a[href='#texts']", Keys.ENTER),
    ],
)
def test_a_table_starts_from_its_top_after_a_sort_a_search_or_a_link(page, selector, keys):
    scrolled(page, "error-table", 600)
    assert scrolled(page, "error-table") == 600
    find(page, selector).send_keys(keys)
    assert scrolled(page, "error-table") == 0


def test_the_count_of_wrong_answers_leads_to_all_of_them_but_skipping_a_table_keeps_its_filters(tool, small):
    find(tool, ".confusions a").click()
    some = answers(tool)
    find(tool, "a[href='#after-error-table']").send_keys(Keys.ENTER)
    assert answers(tool) == some
    assert len(column(tool, "right-table", 1)) < small.shown.correct
    find(tool, ".cards a[href='#texts']").send_keys(Keys.ENTER)
    assert len(answers(tool)) == small.errors.count > len(some)


def test_choosing_an_intent_replaces_the_confusion_that_was_shown(tool):
    every = answers(tool)
    find(tool, ".confusions a").click()
    other = min({"alarm", "greet", "music"} - set(answers(tool)[0]))
    Select(find(tool, "select[name=intent]")).select_by_visible_text(other)
    assert answers(tool) == [pair for pair in every if other in pair] != []


def test_the_first_back_to_a_section_returns_to_the_link(page):
    find(page, "nav a[href='#intents']").send_keys(Keys.ENTER)
    link = find(page, "#intent-table tr:nth-child(60) a")
    link.send_keys(Keys.ENTER)
    page.back()
    WebDriverWait(page, 5).until(lambda _: page.switch_to.active_element == link and in_view(page, link))
    press(page, Keys.ENTER)
    assert in_view(page, find(page, "#texts h2"))


def test_matches_are_marked_as_they_are_written(browser, tmp_path):
    texts = ["ﬁne  Café ＰＬＡＹ ΟΔΟΣ 😀 <b>x</b>".replace("é", "e\u0301")]
    rows = dataset(in_turn(("card_lost", "card_late"), 60), "test.csv", texts * 60)
    opened(browser, build_report(result(("card_lost", "card_late"), test=rows, skills=0.5)), tmp_path)
    box = find(browser, "[data-table=error-table]")
    cases = {"play café": ["Cafe\u0301", "ＰＬＡＹ"], "οδος <b>": ["ΟΔΟΣ", "<b>"], "d_lo": ["d_", "lo"], " ": []}
    for typed, marked in cases.items():
        box.send_keys(Keys.CONTROL, "a", Keys.NULL, typed)
        marks = browser.find_elements("css selector", "#error-table tr:first-child .match")
        assert [each.get_property("textContent") for each in marks] == marked
        assert set(column(browser, "error-table", 1)) == set(texts)


@pytest.mark.parametrize("width", [1200, 360])
def test_long_names_that_start_alike_are_told_apart(browser, tmp_path, width):
    opened(browser, build_report(result(TWINS, skills=0.5)), tmp_path)
    resize(browser, width)
    menu = Select(find(browser, "select[name=intent]"))
    names = browser.find_elements("css selector", ".confusions th span")
    for shown in (menu.options[1:], names):
        assert sorted(each.text.rpartition(".")[2] for each in shown) == ["no", "yes"]
    assert all(each.get_property("scrollWidth") <= each.rect["width"] + 1 for each in names)
    menu.select_by_index(1)
    assert browser.execute_script("return document.documentElement.scrollWidth <= innerWidth")
