"""The web page in a real browser, against the real command. The utterances are model-written."""

import sys

import pytest
from selenium.webdriver import Keys

from ensemble_search import Classifier, search
from ensemble_search.planning.remembered import current_rows
from ensemble_search.run import labels, releases
from testbed.browser import chromium
from testbed.page import Person, showing
from testbed.servers import free_port, launched
from testbed.tiny_encoder import make_tiny_encoder
from tests import toy, travel
from tests.serve_tests.ui_tests.conftest import EMOJI, HOSTILE, PARCELS, log


@pytest.fixture(scope="module")
def browser():
    with chromium() as started:
        yield started


def stored(run):
    return {each.edit.text: each.edit for each in labels.history(run).entries if isinstance(each.edit, labels.Label)}


def retrain(person):
    person.open("/releases")
    person.click("#retrain")
    person.wait_until(lambda: person.texts("#check, .error"))
    assert person.texts(".error") == []


def errors_in_console(browser):
    return [each for each in browser.get_log("browser") if each["level"] == "SEVERE" and each["source"] != "network"]


def test_a_week_of_labelling_retraining_and_releasing(browser, run):
    log(run, [*PARCELS, EMOJI, HOSTILE, *(each["text"] for each in travel.rows())])
    with showing(run) as server:
        person = Person(browser, server.url)
        person.open("/releases")
        person.click("#promote")
        first = releases.read_history(run).live.id

        # A group gets a new intent, less the message that is unticked.
        person.open("/inbox?queue=groups")
        *ticked, unticked = person.texts(".message")
        assert {*ticked, unticked} == set(PARCELS)
        person.press(f"{Keys.UP} parcel{Keys.ENTER}")
        assert {text: label.intents for text, label in stored(run).items()} == dict.fromkeys(ticked, ("parcel",))

        # The next such message is offered that intent, and takes one key. Another undoes it.
        person.open("/inbox")
        for _ in range(3):
            (text,) = person.texts(".message")
            if text == unticked:
                assert person.texts("#options .intent")[0] == "parcel"
                person.press(Keys.ENTER)
                person.press(Keys.LEFT)
                assert person.texts(".message") == [text] and text not in stored(run)
                person.press("1")
            elif text == EMOJI:
                while person.texts("#entities button"):
                    person.click("#entities button")
                person.press(Keys.UP + Keys.END + Keys.LEFT * len(" please"))
                person.press(Keys.LEFT * len("Tromsø"), holding=Keys.SHIFT)
                person.wait_until(lambda: person.texts("#marker bdi") == ["Tromsø"])
                person.press(f"{Keys.ENTER}city:to{Keys.ENTER}book{Keys.ENTER}")
            else:
                person.press("0")
        given = stored(run)
        (span,) = given[EMOJI].entities
        assert (EMOJI[span.start : span.end], span.entity, span.role) == ("Tromsø", "city", "to")
        assert [given[text].intents for text in (unticked, EMOJI, HOSTILE)] == [
            ("parcel",),
            ("book",),
            ("(out of scope)",),
        ]
        assert person.find("#empty").is_displayed()

        person.open("/intent?name=thanks")
        person.fill("#to", f"greet{Keys.ENTER}")
        assert person.texts("#notice span") == ["'thanks' is merged into 'greet'."]

        retrain(person)
        person.click("#promote")
        live = Classifier.load(releases.live_or_latest(run))
        assert live.intents == ["book", "greet", "parcel", "weather"]
        person.click("#rollback")
        assert releases.read_history(run).live.id == first
        assert errors_in_console(browser) == []


@pytest.mark.slow
def test_from_an_empty_run_to_a_promoted_model_and_back(browser, tmp_path, monkeypatch):
    # A folder with the default encoder's name stands in for it.
    monkeypatch.chdir(tmp_path)
    make_tiny_encoder(tmp_path / "sentence-transformers" / "all-MiniLM-L6-v2")
    run, offline = tmp_path / "new", {"HF_HUB_OFFLINE": "1", "HF_HOME": str(tmp_path / "hub")}
    with showing(run, offline) as server:
        person = Person(browser, server.url)
        person.open("/")
        person.fill("#intent-1", f"music{Keys.TAB}play a song{Keys.ENTER}")
        assert "two or more" in person.find(".error").text
        person.open("/")
        assert person.find("#description-1").get_property("value") == "play a song"

        person.fill("[type=file]", str(toy.write_csv(tmp_path / "rows.csv", toy.rows())))
        person.click("[action='/files/first'] button")
        person.wait_until(lambda: browser.current_url.endswith("/inbox") or person.texts(".error"))
        assert person.texts(".error") == []
        person.open("/releases")
        person.click("#promote")
        first = releases.read_history(run).live.id

        person.open("/intents")
        person.fill("#new-intent", f"alarm{Keys.TAB}set an alarm clock{Keys.ENTER}")
        person.fill("#lines", "\n".join(text for text, _ in toy.rows(["alarm"], ["", " now"])))
        person.click("[action='/examples/add'] button")
        retrain(person)
        person.click("#promote")
        person.open("/try?text=wake+me+at+nine")
        assert person.texts(".answer .intent") == ["alarm"]
        person.open("/releases")
        person.click("#rollback")
        assert releases.read_history(run).live.id == first
        person.open("/try?text=wake+me+at+nine")
        assert [text.startswith("alarm") for text in person.texts(".answer")] == [False, True]


@pytest.mark.slow
def test_a_killed_server_loses_nothing_and_keeps_what_was_typed(browser, run):
    log(run, PARCELS[:2])
    with showing(run) as server:
        person = Person(browser, server.url)
        person.open("/inbox")
        person.press("0")
        server.process.kill()
        server.process.wait()
        person.press(f"parcel{Keys.ENTER}")
        assert "does not answer" in person.find("#notice").text
    with showing(run, port=server.port):
        person.press(Keys.ENTER)
    assert sorted(label.intents for label in stored(run).values()) == [("(out of scope)",), ("parcel",)]


@pytest.mark.slow
def test_an_input_method_s_enter_saves_nothing_and_its_digits_pick(browser, run):
    log(run, PARCELS[:2])
    with showing(run) as server:
        person, send = Person(browser, server.url), browser.execute_cdp_cmd
        person.open("/inbox")
        send("Input.imeSetComposition", {"text": "baoguo", "selectionStart": 6, "selectionEnd": 6})
        send("Input.dispatchKeyEvent", {"type": "rawKeyDown", "key": "Enter", "windowsVirtualKeyCode": 229})
        send("Input.insertText", {"text": "包裹"})
        person.press(Keys.ENTER)
        send("Input.insertText", {"text": "\N{FULLWIDTH DIGIT ZERO}"})
        person.settle()
    assert [label.intents for label in stored(run).values()] == [("包裹",), ("(out of scope)",)]


@pytest.mark.slow
def test_signing_in_and_every_screen_on_a_phone(browser, run):
    name = f"{HOSTILE}{'长' * 80}"
    labels.add(run, [labels.Label(f"{HOSTILE} {'مرحبا' * 40}", (name,), "written")], "sitting")
    log(run, ["word" * 200])
    with showing(run, {"ENSEMBLE_SEARCH_TOKEN": "sésame"}) as server:
        person = Person(browser, server.url)
        person.resize(360)
        person.open("/intents")
        person.fill("[name=token]", f"wrong{Keys.ENTER}")
        assert "missing or wrong" in person.find(".error").text
        person.find("[name=token]").clear()
        person.fill("[name=token]", f"sésame{Keys.ENTER}")
        link = person.find("#intents a").get_dom_attribute("href")
        for path in "/inbox", "/intents?find=img", link, "/releases", f"/try?text={HOSTILE}":
            person.open(path)
            assert person.texts("h1") not in (["Sign in"], ["This cannot be shown"])
            assert browser.execute_script("return [document.documentElement.scrollWidth, document.images.length]") == [
                360,
                0,
            ]
        person.resize(1200)
        assert errors_in_console(browser) == []


@pytest.mark.slow
def test_several_intents_are_toggled_and_then_saved(browser, tmp_path):
    rows = [{"text": text, "label": label} for text, label in toy.rows()]
    rows += [{"text": f"hello there and play song {number}", "label": "greet#music"} for number in range(8)]
    search(rows, members="tfidf", multi_label=True, out=(run := tmp_path / "run"))
    log(run, ["hello there and play some music"])
    with showing(run) as server:
        person = Person(browser, server.url)
        person.open("/inbox")
        assert sorted(person.texts("#options [aria-selected=true] .intent")) == ["greet", "music"]
        person.press(str(person.texts("#options .intent").index("greet") + 1))
        person.press(f"wea{Keys.ENTER}{Keys.ENTER}")
    assert sorted(current_rows(run).train.row_intents[-1]) == ["music", "weather"]


@pytest.mark.slow
def test_a_page_of_another_port_can_neither_read_nor_change_the_run(browser, run, tmp_path):
    port, script = (
        free_port(),
        """
        const [url, done] = arguments;
        const change = { method: "POST", body: '{"texts": ["hello there"]}' };
        const headers = { "Content-Type": "application/json", "X-Ensemble-Search": "a" };
        Promise.allSettled([
          fetch(`${url}/intents`),
          fetch(`${url}/examples/delete`, { ...change, headers }),
          fetch(`${url}/examples/delete`, { ...change, mode: "no-cors" }),
        ]).then((tries) => done(tries.map((each) => each.status)));
    """,
    )
    other = [sys.executable, "-um", "http.server", str(port), "--bind=127.0.0.1", f"--directory={tmp_path}"]
    with showing(run) as server, launched(other, port) as neighbour:
        neighbour.wait_for_output("Serving HTTP")
        browser.get(neighbour.url)
        assert browser.execute_async_script(script, server.url) == ["rejected"] * 3
    browser.get_log("browser")  # which has the refusals
    assert not labels.history(run).entries
