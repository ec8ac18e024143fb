"""Search."""
# Selenium has few annotations.
# mypy: allow-untyped-calls

from case import STACKS, PageCase
from selenium.webdriver.common.keys import Keys


class SearchTest(PageCase):
    def test_it_counts_each_stack_once(self) -> None:
        page = self.show("html", "-", stacks=STACKS + "main;idle 5\n")
        before = page.colour(3, 0.3)
        for search, result in [
            ("absent", "No function or file has such a name"),
            ("idle", "No match in this graph, only in other stacks"),
            ("/^(print|read)$/", "Matched 90 samples in allocators"),
            ("REA", "Matched 60 samples in allocators (66.7% of 90)"),
        ]:
            page.find("#search").clear()
            page.find("#search").send_keys(search)
            self.assertEqual(page.text("#matched"), result)
        self.assertNotEqual(page.colour(3, 0.3), before)
        self.assertLess(page.colour(1, 0.3)[3], 255)
        page.find("#search").clear()
        page.find("#search").send_keys("/(/")
        self.assertRegex(page.text("#matched"), "(?i)unterminated")

    def test_enter_goes_from_match_to_match(self) -> None:
        page = self.show("html", "-", stacks="a;x1;x2 8\na;b;x3 4\nc 2\nx4 1\n")
        page.type("/x")

        def visit(times: int, *keys: str) -> list[str]:
            names = []
            for _ in range(times):
                page.find("#search").send_keys(*keys)
                names.append(page.text("#zoomed"))
            return names

        self.assertEqual(visit(5, Keys.ENTER), ["x1", "x2", "x3", "x4", "x1"])
        self.assertEqual(visit(4, Keys.SHIFT, Keys.ENTER), ["x4", "x3", "x2", "x1"])
        page.press("Inverted")
        self.assertEqual(visit(5, Keys.ENTER), ["x2", "x1", "x3", "x4", "x2"])

    def test_a_group_marks_the_matches_in_and_beneath_its_boxes(self) -> None:
        stacks = "".join(f"f{i:04};{'needle' if i == 1500 else 'hay'} 1\n" for i in range(2000))
        page = self.show("html", "-", stacks=stacks)
        for search, across in ("f0500", 0.25), ("needle", 0.75):
            page.find("#search").clear()
            page.find("#search").send_keys(search)
            pixels = page.colours(1)
            marks = [x / len(pixels) for x, pixel in enumerate(pixels) if pixel[3] == 255]
            self.assertEqual([round(mark, 2) for mark in marks], [across, across])
        self.assertIn("1 function with a match", page.hover(1, 0.7503))
        page.type(Keys.ENTER)
        self.assertEqual(page.labels(), ["all", "f1500", "needle"])

    def test_esc_undoes_the_zoom_then_the_search_then_the_row(self) -> None:
        page = self.show("html", "-", stacks=STACKS)
        page.table("allocations")["print"].click()
        page.type("/main", Keys.ENTER)
        states = []
        for _ in range(4):
            states.append((page.text("#zoomed"), page.find("#search").get_attribute("value"), page.text("#heading")))
            page.type(Keys.ESCAPE)
        row = "allocations from print"
        self.assertEqual(states, [("main", "main", row), ("", "main", row), ("", "", row), ("", "", "allocations")])
