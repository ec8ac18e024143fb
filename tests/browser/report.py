"""Drives a callblame page with a real mouse and keyboard, in headless Chromium or, with
PAGE_BROWSER=firefox, in Firefox."""
# Selenium has few annotations.
# mypy: allow-untyped-calls

import contextlib
import os
import shutil
from pathlib import Path
from typing import Any, Iterator

from selenium import webdriver
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.common.action_chains import ActionChains
from selenium.webdriver.common.actions.action_builder import ActionBuilder
from selenium.webdriver.common.by import By
from selenium.webdriver.firefox.service import Service as FirefoxService
from selenium.webdriver.remote.webelement import WebElement

ROW_HEIGHT = 22
FLAGS = """--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking
    --disable-component-update --disable-sync --window-size=1400,900""".split()
FIREFOX = os.environ.get("PAGE_BROWSER") == "firefox"


class Report:
    """A box is given by its row, and by how far across the graph it is, from 0 to 1."""

    def __init__(self, driver: Any) -> None:
        self.driver = driver

    def open(self, path: str, scheme: str = "light", width: int = 1400) -> None:
        if FIREFOX:
            self.driver.set_window_size(width, 900)
        else:
            feature = {"name": "prefers-color-scheme", "value": scheme}
            self.driver.execute_cdp_cmd("Emulation.setEmulatedMedia", {"features": [feature]})
            screen = {"width": width, "height": 800, "deviceScaleFactor": 1, "mobile": False}
            self.driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", screen)
        self.visit(Path(path).resolve().as_uri())

    def visit(self, address: str) -> None:
        self.driver.get(address)
        self.settle()

    def reload(self) -> None:
        self.driver.refresh()
        self.settle()

    def settle(self) -> None:
        """Waits until what has been asked for is on the screen."""
        self.driver.execute_async_script(
            """const wait = () =>
                requestAnimationFrame(document.querySelector("[aria-busy]") ? wait : arguments[0]);
            requestAnimationFrame(wait);"""
        )

    def find(self, selector: str) -> WebElement:
        found: WebElement = self.driver.find_element(By.CSS_SELECTOR, selector)
        return found

    def find_all(self, selector: str) -> list[WebElement]:
        return list(self.driver.find_elements(By.CSS_SELECTOR, selector))

    def texts(self, selector: str) -> list[str]:
        """What each element says, with single spaces."""
        script = "return [...document.querySelectorAll(arguments[0])].map((e) => e.innerText)"
        return [" ".join(text.split()) for text in self.driver.execute_script(script, selector)]

    def text(self, selector: str) -> str:
        return str(self.find(selector).text)

    def footer(self) -> str:
        """The amount in the zoomed box, and its name."""
        return " | ".join(filter(None, self.texts("#status, #zoomed")))

    def press(self, label: str) -> None:
        self.find_all("button")[self.texts("button").index(label)].click()

    def type(self, *keys: str) -> None:
        """Types into whatever has the focus."""
        ActionChains(self.driver).send_keys(*keys).perform()

    def focus(self, cell: WebElement) -> None:
        self.driver.execute_script("arguments[0].closest('.row').focus()", cell)

    def focused(self) -> str:
        """The first line of the element in focus, or else its tag."""
        element = self.driver.switch_to.active_element
        return str(element.tag_name if element.tag_name == "body" else element.text.split("\n")[0])

    def back(self) -> None:
        self.driver.back()
        self.settle()

    def _rows(self, title: str) -> list[tuple[str, WebElement, list[str]]]:
        return list(
            self.driver.execute_script(
                """const section = [...document.querySelectorAll("#tables section")].find(
                    (each) => each.querySelector("h3 .name").title === arguments[0]);
                return [...section.querySelectorAll(".row")].map((row) => [
                    [...row.querySelectorAll(".name")].map((name) => name.title).join(" <- "),
                    row.querySelector("th"),
                    [...row.querySelector(".numbers").cells].slice(1).map((cell) => cell.innerText),
                ]);""",
                title,
            )
        )

    def table(self, title: str) -> dict[str, WebElement]:
        """The first cell of each of a table's rows, by name."""
        return {name or "Total": row for name, row, _ in self._rows(title)}

    def cells(self, title: str) -> dict[str, list[str]]:
        return {name or "Total": cells for name, _, cells in self._rows(title)}

    def cut_off(self, selector: str) -> list[str]:
        """The text of the elements that overflow, or reach past the side of something around them."""
        return list(
            self.driver.execute_script(
                """return [...document.querySelectorAll(arguments[0])].filter((element) => {
                    const { left, right, width } = element.getBoundingClientRect();
                    for (let outer = element; width && outer; outer = outer.parentElement) {
                        const box = outer.getBoundingClientRect();
                        if (left < box.left - 1 || right > box.right + 1)
                            return true;
                    }
                    return element.scrollWidth > element.clientWidth + 1;
                }).map((element) => element.textContent);""",
                selector,
            )
        )

    def labels(self) -> list[str]:
        """The text drawn on the graph's boxes."""
        return list(
            self.driver.execute_async_script(
                """const context = document.querySelector("canvas").getContext("2d");
                const labels = [];
                context.fillText = (text) => labels.push(text);
                document.getElementById("scroller").dispatchEvent(new Event("scroll"));
                requestAnimationFrame(() => {
                    delete context.fillText;
                    arguments[0](labels);
                });"""
            )
        )

    def _point(self, row: int, across: float) -> ActionBuilder:
        x, y = self.driver.execute_script(
            """const box = document.querySelector("canvas").parentNode.getBoundingClientRect();
            return [box.x + arguments[0] * box.width, box.y + arguments[1]];""",
            across,
            (row + 0.5) * ROW_HEIGHT,
        )
        actions = ActionBuilder(self.driver, duration=0)
        actions.pointer_action.move_to_location(int(x), int(y))
        return actions

    def hover(self, row: int, across: float) -> list[str]:
        """The lines of a box's tooltip; none if there is no box."""
        self._point(row, across).perform()
        return self.text("#tooltip").splitlines()

    def click(self, row: int, across: float) -> None:
        actions = self._point(row, across)
        actions.pointer_action.click()
        actions.perform()

    def colours(self, row: int) -> list[list[int]]:
        """Red, green, blue and opacity of each pixel across a row, from above the labels."""
        self.settle()
        data = self.driver.execute_script(
            """const canvas = document.querySelector("canvas");
            const context = canvas.getContext("2d");
            return [...context.getImageData(0, arguments[0], canvas.width, 1).data];""",
            row * ROW_HEIGHT + 2,
        )
        return [data[i : i + 4] for i in range(0, len(data), 4)]

    def colour(self, row: int, across: float) -> list[int]:
        pixels = self.colours(row)
        return pixels[int(across * len(pixels))]

    def errors(self) -> list[str]:
        """Script errors, refused loads and policy violations since the last call, in Chromium."""
        log = [] if FIREFOX else self.driver.get_log("browser")
        return [entry["message"] for entry in log if entry["level"] == "SEVERE"]


def program(name: str) -> str:
    path = shutil.which(name)
    if not path:
        raise SystemExit(f"{name} is not on PATH; see docs/html.md")
    return path


def firefox() -> webdriver.Firefox:
    options = webdriver.FirefoxOptions()
    options.binary_location = program("firefox-esr")
    options.add_argument("-headless")
    service = FirefoxService(program("geckodriver"), log_path=os.devnull)
    return webdriver.Firefox(service=service, options=options)


def chromium() -> webdriver.Chrome:
    options = webdriver.ChromeOptions()
    options.binary_location = program("chromium")
    for flag in FLAGS:
        options.add_argument(flag)
    if os.geteuid() == 0:
        options.add_argument("--no-sandbox")
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    return webdriver.Chrome(service=Service(program("chromedriver")), options=options)


@contextlib.contextmanager
def browser() -> Iterator[Report]:
    driver = firefox() if FIREFOX else chromium()
    try:
        yield Report(driver)
    finally:
        driver.quit()
