"""Drives a callblame page in headless Chromium, with a real mouse and keyboard."""
# Selenium has few annotations.
# mypy: allow-untyped-calls

import contextlib
import os
import shutil
from pathlib import Path
from typing import Iterator

from selenium import webdriver
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.common.actions.action_builder import ActionBuilder
from selenium.webdriver.common.by import By
from selenium.webdriver.remote.webelement import WebElement

ROW_HEIGHT = 22
FLAGS = """--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking
    --disable-component-update --disable-sync --window-size=1400,900""".split()


class Report:
    """A box is given by its row, and by how far across the graph it is, from 0 to 1."""

    def __init__(self, driver: webdriver.Chrome) -> None:
        self.driver = driver

    def open(self, path: str, scheme: str = "light") -> None:
        feature = {"name": "prefers-color-scheme", "value": scheme}
        self.driver.execute_cdp_cmd("Emulation.setEmulatedMedia", {"features": [feature]})
        self.driver.get(Path(path).resolve().as_uri())
        self.settle()

    def settle(self) -> None:
        """Waits until what has been asked for is on the screen."""
        self.driver.execute_async_script(
            "requestAnimationFrame(() => requestAnimationFrame(arguments[0]))"
        )

    def find(self, selector: str) -> WebElement:
        return self.driver.find_element(By.CSS_SELECTOR, selector)

    def find_all(self, selector: str) -> list[WebElement]:
        return self.driver.find_elements(By.CSS_SELECTOR, selector)

    def text(self, selector: str) -> str:
        return str(self.find(selector).text)

    def press(self, label: str) -> None:
        next(button for button in self.find_all("button") if button.text == label).click()

    def table(self, title: str) -> dict[str, WebElement]:
        """A table's rows, by name."""
        section = next(
            section
            for section in self.find_all("#tables section")
            if section.find_element(By.TAG_NAME, "h3").text == title
        )
        return {
            str(row.find_element(By.TAG_NAME, "td").get_attribute("textContent")): row
            for row in section.find_elements(By.CSS_SELECTOR, "tr[tabindex]")
        }

    def cells(self, title: str) -> dict[str, list[str]]:
        return {
            name: [cell.text for cell in row.find_elements(By.TAG_NAME, "td")[1:]]
            for name, row in self.table(title).items()
        }

    def _point(self, row: int, across: float) -> ActionBuilder:
        canvas = self.find("canvas").rect
        scrolled = int(self.find("#scroller").get_attribute("scrollTop") or 0)
        actions = ActionBuilder(self.driver, duration=0)
        actions.pointer_action.move_to_location(
            int(canvas["x"] + across * canvas["width"]),
            int(canvas["y"] + (row + 0.5) * ROW_HEIGHT - scrolled),
        )
        return actions

    def hover(self, row: int, across: float) -> list[str]:
        """The lines of a box's tooltip; none if there is no box."""
        self._point(row, across).perform()
        return self.text("#tooltip").splitlines()

    def click(self, row: int, across: float) -> None:
        actions = self._point(row, across)
        actions.pointer_action.click()
        actions.perform()

    def colour(self, row: int, across: float) -> list[int]:
        """Red, green, blue and opacity, from above the box's label."""
        self.settle()
        return list(
            self.driver.execute_script(
                """const canvas = document.querySelector("canvas");
                const x = arguments[0] * canvas.width;
                return [...canvas.getContext("2d").getImageData(x, arguments[1], 1, 1).data];""",
                across,
                row * ROW_HEIGHT + 2,
            )
        )

    def errors(self) -> list[str]:
        """Script errors, refused loads and policy violations since the last call."""
        log = self.driver.get_log("browser")
        return [entry["message"] for entry in log if entry["level"] == "SEVERE"]


def program(name: str) -> str:
    path = shutil.which(name)
    if not path:
        raise SystemExit(f"{name} is not on PATH; scripts/setup.sh installs it")
    return path


@contextlib.contextmanager
def browser() -> Iterator[Report]:
    options = webdriver.ChromeOptions()
    options.binary_location = program("chromium")
    for flag in FLAGS:
        options.add_argument(flag)
    if os.geteuid() == 0:
        options.add_argument("--no-sandbox")
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    driver = webdriver.Chrome(service=Service(program("chromedriver")), options=options)
    try:
        yield Report(driver)
    finally:
        driver.quit()
