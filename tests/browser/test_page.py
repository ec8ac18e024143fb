"""The tables, the graph and the controls."""
# Selenium has few annotations.
# mypy: allow-untyped-calls

import os
import subprocess
import unittest
from pathlib import Path

from case import STACKS, PageCase
from report import FIREFOX
from selenium.webdriver.common.keys import Keys


class PageTest(PageCase):
    def test_it_opens_on_allocations(self) -> None:
        page = self.show("html", "shop.data")
        self.assertEqual(page.texts("h3"), ["allocations", "malloc"])
        self.assertEqual(page.text("#heading"), "allocations")
        self.assertEqual(page.footer(), "100 allocations")
        self.assertEqual(page.texts("section:first-child thead th"), ["", "% of calls", "calls", "bytes"])

    def test_a_cpu_profile_opens_on_all_its_stacks(self) -> None:
        stacks = "main;sort 97\nmain;read;malloc 3\n"
        page = self.show("html", "-", stacks=stacks)
        self.assertEqual(page.footer(), "100 samples in all stacks")
        page.press("All stacks")
        self.assertEqual(page.footer(), "3 samples in allocators")
        page = self.show("html", "--watch", "malloc", "-", stacks=stacks)
        self.assertEqual(page.footer(), "3 samples in malloc")

    def test_a_box_of_all_stacks_tells_its_own_calls_from_those_beneath(self) -> None:
        page = self.show("html", "--focus", "order", "shop.data")
        page.press("All stacks")
        # Each of 60 calls to order makes one to wrap, malloc and free.
        self.assertEqual(page.footer(), "240 calls in all stacks")
        self.assertEqual(
            page.hover(2, 0.5),
            [
                "order",
                "240 calls in and beneath it",
                "60 calls to the function itself (25.0% of 240)",
                "shop",
            ],
        )

    def test_a_caller_shows_the_stacks_behind_its_row(self) -> None:
        page = self.show("html", "shop.data")
        self.assertEqual(
            page.cells("malloc"),
            {
                "wrap": ["90.00%", "90", "3.5 KiB"],
                "invoice": ["10.00%", "10", "48.8 KiB"],
                "Total": ["", "100", "52.3 KiB"],
            },
        )
        page.table("malloc")["wrap"].click()
        self.assertEqual(page.text("#heading"), "malloc from wrap")
        self.assertEqual(page.footer(), "90 calls to malloc")
        self.assertEqual(page.hover(2, 0.3), ["order", "60 calls to malloc (66.7% of 90)", "shop"])
        self.assertEqual(page.hover(2, 0.9), ["gift", "30 calls to malloc (33.3% of 90)", "shop"])
        self.assertEqual(page.hover(4, 0.9)[0], "malloc")
        page.table("malloc")["Total"].click()
        self.assertEqual(page.footer(), "100 calls to malloc")
        page.press("All stacks")
        self.assertEqual(page.text("#heading"), "All stacks")

    def test_switching_the_value_keeps_the_row_and_the_zoom(self) -> None:
        page = self.show("html", "shop.data")
        self.assertEqual(page.text("#values").split(), ["Calls", "Bytes", "Time"])
        page.table("malloc")["wrap"].click()
        page.click(2, 0.9)
        page.press("Bytes")
        self.assertEqual(list(page.table("malloc")), ["invoice", "wrap", "Total"])
        self.assertEqual(page.footer(), "2.9 KiB from malloc (83.3% of 3.5 KiB) | gift")
        page.press("Time")
        page.press("Reset zoom")
        self.assertEqual(page.footer(), page.cells("malloc")["wrap"][1] + " in malloc")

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
            page.texts("h3"),
            ["allocations", "malloc probe_libc:malloc", "calloc probe_libc:calloc"],
        )
        page.press("Inverted")
        self.assertEqual(page.hover(1, 0.5)[:2], ["malloc", "3 allocations (75.0% of 4)"])
        self.assertEqual(page.hover(1, 0.9)[:2], ["calloc", "1 allocation (25.0% of 4)"])

    def test_zoom_by_mouse_and_keyboard(self) -> None:
        page = self.show("html", "-", stacks=STACKS)
        page.press("All stacks")
        page.click(2, 0.8)
        self.assertEqual(page.footer(), "40 samples in and beneath it (40.0% of 100) | print")
        self.assertEqual(page.hover(3, 0.1)[0], "malloc")
        self.assertEqual(page.hover(3, 0.9)[0], "read")
        self.assertEqual(page.hover(4, 0.1), [])
        page.find("canvas").send_keys(Keys.ARROW_LEFT, Keys.ARROW_DOWN)
        self.assertEqual(page.footer(), "50 samples in and beneath it (50.0% of 100) | read")
        page.find("canvas").send_keys(Keys.ESCAPE)
        self.assertEqual(page.footer(), "100 samples in all stacks")

    def test_the_inverted_view_starts_from_the_leaves(self) -> None:
        page = self.show("html", "-", stacks=STACKS)
        page.press("All stacks")
        page.press("Inverted")
        self.assertEqual(page.hover(1, 0.5), ["malloc", "90 samples in malloc (90.0% of 100)"])
        self.assertEqual(page.hover(1, 0.95), ["parse", "10 samples in parse (10.0% of 100)"])
        self.assertEqual(page.hover(2, 0.5), ["read", "60 samples in malloc (60.0% of 100)"])
        self.assertEqual(page.hover(3, 0.55), ["print", "10 samples in malloc (10.0% of 100)"])

    def test_rows_past_top_are_a_click_or_a_search_away(self) -> None:
        stacks = "".join(f"f{i};malloc {100 - i}\n" for i in range(30))
        page = self.show("html", "--top", "3", "-", stacks=stacks)
        page.find("#search").send_keys("f29")
        self.assertEqual(list(page.table("allocations")), ["f0", "f1", "f2", "f29", "Total"])
        page.find("#tables section button").click()
        self.assertEqual(len(page.table("allocations")), 31)
        self.assertEqual(page.focused(), "f3")

    def test_top_0_shows_every_row(self) -> None:
        stacks = "".join(f"f{i};malloc 1\n" for i in range(150))
        page = self.show("html", "--top", "0", "--watch", "malloc", "-", stacks=stacks)
        self.assertEqual(len(page.table("malloc")), 151)

    def test_the_focus_is_never_dropped(self) -> None:
        page = self.show("html", "--by", "thread", "shop.data")
        page.focus(page.table("malloc")["wrap"])
        page.type(Keys.ENTER)
        self.assertEqual((page.text("#heading"), page.focused()), ("malloc from wrap", "wrap"))
        page.type(Keys.ESCAPE)
        self.assertEqual((page.text("#heading"), page.focused()), ("malloc", "wrap"))
        page.click(2, 0.1)
        for label in "Reset zoom", "All stacks", "Bytes":
            page.press(label)
            self.assertEqual(page.focused(), label)
        # Back replaces the rows, and then has none for this caller.
        page.focus(page.table("malloc")["wrap"])
        page.back()
        self.assertEqual(page.focused(), "wrap")
        page.find_all("#view option")[1].click()
        page.focus(page.table("malloc")["invoice"])
        page.back()
        self.assertEqual(page.driver.switch_to.active_element, page.find("canvas"))

    @unittest.skipIf(FIREFOX, "its driver cannot set the system's theme")
    def test_light_and_dark(self) -> None:
        page = self.show("html", "-", stacks=STACKS, scheme="dark")
        self.assertLess(sum(page.colour(1, 0.5)[:3]), 384)
        dark = page.find("body").value_of_css_property("background-color")
        page.press("Light")
        self.assertGreater(sum(page.colour(1, 0.5)[:3]), 384)
        self.assertNotEqual(page.find("body").value_of_css_property("background-color"), dark)

    def test_names_stay_text(self) -> None:
        name = "</script><img src=x onerror=alert(1)><!--&amp\udcff"
        shown = name.replace("\udcff", "\\xff")
        page = self.show("html", "--watch", "malloc, <b>", "-", stacks=f"{name};malloc 1\n")
        page.table("malloc")[shown].click()
        self.assertEqual(page.find("#heading").get_attribute("title"), f"malloc from {shown}")
        self.assertIn(shown, page.hover(1, 0.5))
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
        self.assertRegex(page.text("#empty"), r"^The input has no samples to show.\n(.*\n)*.*FOCUS dropped 90 of 90")

    def test_a_thread_without_tables_says_so(self) -> None:
        page = self.show("html", "--by", "thread", "--watch", "wrap", "shop.data")
        page.find_all("#view option")[1].click()
        self.assertRegex(page.text("#tables"), r"^No watch matched in .*shop")
        self.assertEqual(page.text("#heading"), "All stacks")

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
        page.reload()
        self.assertEqual(page.footer(), "1 sample in and beneath it | leaf")

    def test_narrow_boxes_are_grouped_and_can_be_zoomed_into(self) -> None:
        page = self.show("html", "-", stacks="".join(f"f{i} 1\n" for i in range(2000)))
        self.assertIn("small functions", page.hover(1, 0.5)[0])
        page.click(1, 0.5)
        self.assertRegex(page.hover(1, 0.6)[0], r"^f\d+$")
