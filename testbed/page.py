"""`ensemble-search ui` on loopback, and a person who uses its page in a browser."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from selenium.common import WebDriverException
from selenium.webdriver import ActionChains
from selenium.webdriver.support.ui import WebDriverWait

from testbed.servers import SERVE, Server, free_port, launched


@contextmanager
def showing(run: Path, variables: Mapping[str, str] | None = None, port: int | None = None) -> Iterator[Server]:
    port = port or free_port()
    with launched([*SERVE[:-1], "ui", str(run), f"--port={port}"], port, variables) as server:
        server.wait_for_output("The page of")
        yield server


class Person:
    """Each step waits until the page has done what was asked."""

    def __init__(self, browser: Any, url: str) -> None:
        self.browser, self.url, self.keys = browser, url, 0

    def open(self, path: str) -> None:
        self.browser.get(self.url + path)
        self.settle()

    def find(self, selector: str) -> Any:
        return self.browser.find_element("css selector", selector)

    def texts(self, selector: str) -> list[str]:
        script = "return [...document.querySelectorAll(arguments[0])].map(each => each.textContent.trim())"
        return list(self.browser.execute_script(script, selector))

    def press(self, keys: str, holding: str | None = None) -> None:
        """Press keys wherever the focus is, and count them."""
        chain = ActionChains(self.browser)
        if holding:
            chain.key_down(holding).send_keys(keys).key_up(holding).perform()
        else:
            chain.send_keys(keys).perform()
        self.keys += len(keys)
        self.settle()

    def click(self, selector: str) -> None:
        self.find(selector).click()
        self.settle()

    def fill(self, selector: str, keys: str) -> None:
        self.find(selector).send_keys(keys)
        self.settle()

    def resize(self, width: int, height: int = 900) -> None:
        screen = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": width < 700}
        self.browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", screen)

    def settle(self) -> None:
        idle = "return document.readyState == 'complete' && !document.querySelector('[aria-busy=true], #waiting')"
        self.wait_until(lambda: self.browser.execute_script(idle))

    def wait_until(self, condition: Callable[[], object]) -> None:
        WebDriverWait(self.browser, 240, 0.02, [WebDriverException]).until(lambda _: condition())
