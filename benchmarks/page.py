"""The web page in a real browser: the keys that 100 labels take, and its speed with a million logged messages.

python -m benchmarks.page keys [--data FOLDER]
python -m benchmarks.page speed [--data FILE] [--messages N]
"""

import argparse
import random
import tempfile
import time
from collections import Counter, defaultdict
from pathlib import Path

import numpy as np
from selenium.webdriver import Keys

from ensemble_search import search
from ensemble_search.data.dataset import ReadOptions
from ensemble_search.data.sources import read_labelled
from ensemble_search.run import labels, messages
from testbed.browser import chromium
from testbed.page import Person, showing

DATA = Path("../shared/data")
OUTSIDE = "NO_NODES_DETECTED"
LABELS = 100
# From a key press to the frame after the next message is in the page.
TIMER = """
window.waits = [];
addEventListener("keydown", (event) => (window.pressed = event.timeStamp), true);
new MutationObserver(() => requestAnimationFrame(() => waits.push(performance.now() - pressed)))
  .observe(document.querySelector("#messages"), { childList: true });
"""


def give(person: Person, intent: str) -> None:
    """Label as a person who knows the answer: by its key if it is shown, or else by typing its name until it is."""
    if intent == OUTSIDE:
        return person.press("0")
    if intent in (shown := person.texts("#options .intent")):
        return person.press(str(shown.index(intent) + 1))
    for letter in intent.lower().lstrip("0123456789_"):
        person.press(letter)
        if intent in (shown := person.texts("#options .intent")):
            break
    return person.press(Keys.DOWN * shown.index(intent) + Keys.ENTER)


def count_keys(data: Path, run: Path) -> None:
    search(data / "train.csv", out=run)
    traffic = read_labelled(data / "traffic.csv", ReadOptions())
    truth = dict(zip(traffic.texts, traffic.labels, strict=True))
    with showing(run) as server, chromium() as browser:
        person, costs = Person(browser, server.url), []
        person.open("/inbox")
        person.fill("[type=file]", str((data / "traffic.csv").resolve()))
        person.click("details button")
        for _ in range(LABELS):
            before = person.keys
            give(person, truth[person.texts(".message")[0]])
            costs.append(person.keys - before)
    stored = [each.edit for each in labels.history(run).entries if isinstance(each.edit, labels.Label)]
    right = sum(each.intents == (truth[each.text].replace(OUTSIDE, "(out of scope)"),) for each in stored)
    print(f"{sum(costs)} keys for {LABELS} messages (target: at most 250); {right} stored with the right label.")
    print(f"Messages by keys taken: {dict(sorted(Counter(costs).items()))}")


def time_page(data: Path, run: Path, count: int) -> None:
    rows, rng, by_intent = read_labelled(data, ReadOptions()), random.Random(0), defaultdict(list)
    for text, label in zip(rows.texts, rows.labels, strict=True):
        by_intent[label].append({"text": text, "label": label})
    model = search([row for some in by_intent.values() for row in some[:10]], out=run)
    for start in range(0, count, 100_000):
        drawn = rng.choices(range(len(rows)), k=min(100_000, count - start))
        texts = (f"{rows.texts[row]} {rng.randrange(10**6)}" for row in drawn)
        logged = (
            messages.Message(time.time(), "", text, rows.labels[row]) for text, row in zip(texts, drawn, strict=True)
        )
        messages.append(run, list(logged))
    print(f"{messages.count(run):,} logged messages, {len(model.intents)} intents")
    with chromium() as browser:
        started = time.monotonic()
        with showing(run) as server:
            print(f"The command printed its address after {time.monotonic() - started:.1f} s")
            person = Person(browser, server.url)

            def time_opening(path: str) -> None:
                started = time.monotonic()
                person.open(path)
                print(f"{path} opened in {time.monotonic() - started:.2f} s (target: 2)")

            time_opening("/")
            browser.execute_script(TIMER)
            for _ in range(LABELS):
                person.press(Keys.ENTER)
                time.sleep(0.15)
            median, p95, slowest = np.percentile(browser.execute_script("return waits"), [50, 95, 100])
            print(f"Next message: median {median:.0f} ms, p95 {p95:.0f}, slowest {slowest:.0f} (target: 100)")
            for path in "/inbox", "/intents", "/releases", "/try?text=what+time+is+it":
                time_opening(path)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["keys", "speed"])
    parser.add_argument("--data", type=Path)
    parser.add_argument("--messages", type=int, default=1_000_000)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        if arguments.what == "keys":
            count_keys(arguments.data or DATA / "hint3_sofmattress", Path(scratch, "run"))
        else:
            time_page(arguments.data or DATA / "clinc150" / "train.csv", Path(scratch, "run"), arguments.messages)


if __name__ == "__main__":
    main()
