"""Prints, as JSON, the median milliseconds from each action on a page to the frame after it."""
# Selenium has few annotations.
# mypy: allow-untyped-calls

import json
import statistics
import sys
from typing import Callable

from report import Report, browser

# A timer set during a frame's callback runs once that frame has been painted.
STOPWATCH = """
const stop = (start) => requestAnimationFrame(() => setTimeout(() => {
    window.waited = performance.now() - start;
}));
new MutationObserver(() => stop(0)).observe(document, { subtree: true, attributeFilter: ["aria-busy"] });
for (const type of ["click", "input"])
    addEventListener(type, (event) => stop(event.timeStamp), true);
"""


def waited(page: Report) -> float:
    page.settle()
    page.settle()
    return float(page.driver.execute_script("return window.waited"))


def main(path: str) -> None:
    with browser() as page:
        page.driver.execute_cdp_cmd("Page.addScriptToEvaluateOnNewDocument", {"source": STOPWATCH})
        actions: dict[str, Callable[[], None]] = {
            "open": lambda: page.open(path),
            "zoom in": lambda: page.click(2, 0.05),
            "zoom out": lambda: page.click(0, 0.5),
            "invert": lambda: page.find("#invert").click(),
            "search": lambda: page.find("#search").send_keys("7"),
            "choose a caller": lambda: page.find(".row th").click(),
        }
        times: dict[str, list[float]] = {name: [] for name in actions}
        for _ in range(5):
            for name, action in actions.items():
                action()
                times[name].append(waited(page))
    print(json.dumps({name: statistics.median(runs) for name, runs in times.items()}))


if __name__ == "__main__":
    main(sys.argv[1])
