"""Clicks through the page. html.bats runs this in a folder that holds two traces of shop.c."""
# Selenium has few annotations.
# mypy: allow-untyped-calls

import os
import subprocess
import unittest
from pathlib import Path

from report import Report, browser
from selenium.webdriver.common.keys import Keys

STACKS = "main;parse;read;malloc 50\nmain;parse 10\nmain;print;read;malloc 10\nmain;print;malloc 30\n"


class PageTest(unittest.TestCase):
    page: Report

    @classmethod
    def setUpClass(cls) -> None:
        cls.page = cls.enterClassContext(browser())

    def tearDown(self) -> None:
        self.assertEqual(self.page.errors(), [])

    def show(self, *words: str, stacks: str = "", scheme: str = "light") -> Report:
        path = f"{self.id()}.html"
        command = [os.environ["CALLBLAME"], *words, "-o", path]
        given = stacks.encode(errors="surrogateescape")
        result = subprocess.run(command, input=given, stderr=subprocess.PIPE, check=False)
        self.assertEqual(result.returncode, 0, result.stderr)
        self.page.open(path, scheme)
        return self.page

    def test_a_caller_shows_the_stacks_behind_its_row(self) -> None:
        page = self.show("html", "shop.data")
        self.assertEqual(
            page.cells("malloc"),
            {
                "wrap": ["90.00%", "90", "3,600"],
                "invoice": ["10.00%", "10", "50,000"],
                "Total": ["", "100", "53,600"],
            },
        )
        page.table("malloc")["wrap"].click()
        self.assertEqual(page.text("#heading"), "malloc from wrap")
        self.assertEqual(page.text("#status"), "90 calls (100.0%)")
        self.assertEqual(page.hover(2, 0.3), ["order", "60 calls (66.7%)", "shop"])
        self.assertEqual(page.hover(2, 0.9), ["gift", "30 calls (33.3%)", "shop"])
        self.assertEqual(page.hover(4, 0.9)[0], "malloc")
        page.table("malloc")["Total"].click()
        self.assertEqual(page.text("#status"), "100 calls (100.0%)")
        page.press("All stacks")
        self.assertEqual(page.text("#heading"), "All stacks")

    def test_switching_the_value_keeps_the_row_and_the_zoom(self) -> None:
        page = self.show("html", "shop.data")
        self.assertEqual(page.text("#values").split(), ["Calls", "Bytes", "Time"])
        page.table("malloc")["wrap"].click()
        page.click(2, 0.9)
        page.press("Bytes")
        self.assertEqual(list(page.table("malloc")), ["invoice", "wrap", "Total"])
        self.assertEqual(page.text("#status"), "3,000 bytes (83.3%) in gift")
        page.press("Time")
        page.press("Reset zoom")
        self.assertEqual(page.text("#status"), page.cells("malloc")["wrap"][1] + " (100.0%)")

    def test_threads_are_chosen_from_a_list(self) -> None:
        page = self.show("html", "--by", "thread", "shop.data")
        self.assertEqual(list(page.table("malloc")), ["wrap", "Total"])
        page.find_all("#view option")[1].click()
        self.assertEqual(list(page.table("malloc")), ["invoice", "Total"])
        self.assertEqual(page.hover(1, 0.5)[0], "invoice")

    def test_probes_share_a_page_and_a_row_spans_their_events(self) -> None:
        stacks = "".join(
            f"prog 7 1.0: probe_libc:{name}: (7f00)\n\t1 {name}+0x0 (/libc.so.6)\n"
            "\t2 main+0x9 (/prog)\n\n"
            for name in ("malloc", "malloc", "malloc", "calloc")
        )
        page = self.show("html", "-", stacks=stacks)
        self.assertEqual(
            [title.text for title in page.find_all("h3")],
            ["malloc probe_libc:malloc", "calloc probe_libc:calloc", "allocations"],
        )
        page.table("allocations")["Total"].click()
        page.press("Inverted")
        self.assertEqual(page.hover(1, 0.5)[:2], ["malloc", "3 calls (75.0%)"])
        self.assertEqual(page.hover(1, 0.9)[:2], ["calloc", "1 call (25.0%)"])

    def test_zoom_by_mouse_and_keyboard(self) -> None:
        page = self.show("html", "-", stacks=STACKS)
        page.click(2, 0.8)
        self.assertEqual(page.text("#status"), "40 samples (40.0%) in print")
        self.assertEqual(page.hover(3, 0.1), ["malloc", "30 samples (30.0%)"])
        self.assertEqual(page.hover(3, 0.9), ["read", "10 samples (10.0%)"])
        self.assertEqual(page.hover(4, 0.1), [])
        page.find("canvas").send_keys(Keys.ARROW_LEFT, Keys.ARROW_DOWN)
        self.assertEqual(page.text("#status"), "50 samples (50.0%) in read")
        page.find("canvas").send_keys(Keys.ESCAPE)
        self.assertEqual(page.text("#status"), "100 samples (100.0%)")

    def test_the_inverted_view_starts_from_the_leaves(self) -> None:
        page = self.show("html", "-", stacks=STACKS)
        page.press("Inverted")
        self.assertEqual(page.hover(1, 0.5), ["malloc", "90 samples (90.0%)"])
        self.assertEqual(page.hover(1, 0.95), ["parse", "10 samples (10.0%)"])
        self.assertEqual(page.hover(2, 0.5), ["read", "60 samples (60.0%)"])
        self.assertEqual(page.hover(3, 0.55), ["print", "10 samples (10.0%)"])

    def test_search_counts_each_stack_once(self) -> None:
        page = self.show("html", "-", stacks=STACKS)
        before = page.colour(3, 0.3)
        for search, result in [
            ("absent", "No match"),
            ("/^(print|read)$/", "Matched 90 samples (90.0%)"),
            ("REA", "Matched 60 samples (60.0%)"),
        ]:
            page.find("#search").clear()
            page.find("#search").send_keys(search)
            self.assertEqual(page.text("#matched"), result)
        self.assertNotEqual(page.colour(3, 0.3), before)
        self.assertLess(page.colour(1, 0.3)[3], 255)
        page.find("#search").clear()
        page.find("#search").send_keys("/(/")
        self.assertIn("Invalid regular expression", page.text("#matched"))

    def test_rows_past_top_are_a_click_or_a_search_away(self) -> None:
        stacks = "".join(f"f{i};malloc {100 - i}\n" for i in range(30))
        page = self.show("html", "--top", "3", "-", stacks=stacks)
        page.find("#search").send_keys("f29")
        self.assertEqual(list(page.table("malloc")), ["f0", "f1", "f2", "f29", "Total"])
        page.find("#tables section button").click()
        self.assertEqual(len(page.find_all("#tables section:first-child tr[tabindex]")), 31)

    def test_light_and_dark(self) -> None:
        page = self.show("html", "-", stacks=STACKS, scheme="dark")
        self.assertLess(sum(page.colour(1, 0.5)[:3]), 384)
        dark = page.find("body").value_of_css_property("background-color")
        page.press("Light")
        self.assertGreater(sum(page.colour(1, 0.5)[:3]), 384)
        self.assertNotEqual(page.find("body").value_of_css_property("background-color"), dark)

    def test_a_diff_is_coloured_by_change(self) -> None:
        Path("old.folded").write_text("a;malloc 40\nb;malloc 10\nc;malloc 10\ngone;malloc 5\n")
        new = "a;malloc 10\nb;malloc 25\nc;malloc 10\n"
        page = self.show("diff", "old.folded", "-", stacks=new)
        self.assertEqual(
            page.cells("malloc"),
            {
                "a": ["40", "10", "−30"],
                "b": ["10", "25", "+15"],
                "gone": ["5", "0", "−5"],
                "Total": ["65", "45", "−20"],
            },
        )
        fell, rose, same = (page.colour(1, across) for across in (0.2, 0.6, 0.85))
        self.assertGreater(fell[2], fell[0] + 40)
        self.assertGreater(rose[0], rose[2] + 40)
        self.assertAlmostEqual(same[0], same[2], delta=8)
        self.assertEqual(page.hover(1, 0.98), ["gone", "5 → 0 samples (−100.0%)"])
        page.table("malloc")["b"].click()
        self.assertEqual(page.text("#status"), "10 → 25 samples (+150.0%)")
        page.table("malloc")["Total"].click()
        self.assertEqual(page.text("#status"), "65 → 45 samples (−30.8%)")

    def test_a_diff_of_traces_has_every_value(self) -> None:
        page = self.show("diff", "shop.data", "fewer.data")
        page.press("Bytes")
        page.table("malloc")["wrap"].click()
        self.assertEqual(page.text("#status"), "3,600 → 3,200 bytes (−11.1%)")

    def test_names_stay_text(self) -> None:
        name = "</script><img src=x onerror=alert(1)><!--&amp\udcff"
        shown = name.replace("\udcff", "\\xff")
        page = self.show("html", "--watch", "malloc, <b>", "-", stacks=f"{name};malloc 1\n")
        page.table("malloc")[shown].click()
        self.assertEqual(page.text("#heading"), f"malloc from {shown}")
        self.assertEqual(page.hover(1, 0.5)[0], shown)
        page.find("#notes summary").click()
        self.assertIn("nothing matched <b>", page.text("#notes"))
        self.assertEqual(page.find_all("img, #notes b"), [])

    def test_counts_past_53_bits_are_exact_in_tables(self) -> None:
        page = self.show("html", "-", stacks="main;malloc 9007199254740993\n")
        self.assertEqual(page.cells("malloc")["main"][1], "9,007,199,254,740,993")

    def test_a_loss_is_shown_unasked(self) -> None:
        subprocess.run(["cp", "-r", "shop.data", "cut.data"], check=True)
        for path in Path("cut.data").glob("[0-9]*.dat"):
            os.truncate(path, path.stat().st_size - 5)
        page = self.show("html", "cut.data")
        self.assertIn("The data is incomplete", page.text("#notes summary"))
        self.assertIn("cut", page.text("#notes li.loss"))

    def test_a_page_with_everything_filtered_out_says_so(self) -> None:
        page = self.show("html", "--focus", "absent", "-", stacks=STACKS)
        self.assertEqual(page.text("#status"), "0 samples")
        self.assertIn("FOCUS dropped 100", page.find("#notes").get_attribute("textContent") or "")

    def test_the_deepest_stack_can_be_scrolled_to_its_end(self) -> None:
        page = self.show("html", "-", stacks="a;b;" * 32767 + "c;leaf 1\n")
        scroller = page.find("#scroller")
        for _ in range(200):
            page.driver.execute_script("arguments[0].scrollTop = 1e7", scroller)
            page.settle()
            if int(scroller.get_attribute("scrollHeight") or 0) > 65536 * 22:
                break
        page.driver.execute_script("arguments[0].scrollTop = 1e7", scroller)
        page.click(65536, 0.5)
        self.assertEqual(page.text("#status"), "1 sample (100.0%) in leaf")

    def test_narrow_boxes_are_grouped_and_can_be_zoomed_into(self) -> None:
        page = self.show("html", "-", stacks="".join(f"f{i} 1\n" for i in range(2000)))
        self.assertIn("small functions", page.hover(1, 0.5)[0])
        page.click(1, 0.5)
        self.assertRegex(page.hover(1, 0.5)[0], r"^f\d+$")


if __name__ == "__main__":
    unittest.main()
