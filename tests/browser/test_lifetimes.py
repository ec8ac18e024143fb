"""Lines, inlined frames, the values of heap blocks and the timeline, on a run of warehouse.c."""
# Selenium has few annotations.
# mypy: allow-untyped-calls

from case import PageCase
from report import Report
from selenium.webdriver.common.action_chains import ActionChains
from selenium.webdriver.common.keys import Keys

RUN = "warehouse.pb.gz"


def at_chart(page: Report, across: float, up: float) -> ActionChains:
    chart = page.find("#chart")
    x, y = (across - 0.5) * chart.size["width"], (0.5 - up) * chart.size["height"]
    moved: ActionChains = ActionChains(page.driver, duration=0).move_to_element_with_offset(chart, int(x), int(y))
    return moved


class LifetimesTest(PageCase):
    def test_rows_have_every_value_and_their_line(self) -> None:
        page = self.show("html", RUN, "--value", "leaked")
        self.assertEqual(
            page.texts("section:first-child thead th"),
            ["", "% of leaked", "leaked", "calls", "bytes", "peak", "temporary"],
        )
        self.assertEqual(
            page.cells("allocations"),
            {
                "lose_parcels": ["100.00%", "160,000", "80", "160,000", "120,000", "0"],
                "print_label": ["0.00%", "0", "40", "640", "0", "40"],
                "rent_hall": ["0.00%", "0", "1", "400,000", "400,000", "0"],
                "Total": ["", "160,000", "121", "560,640", "520,000", "40"],
            },
        )
        self.assertEqual(
            page.texts("section:first-child .place"),
            ["warehouse.c:17 (1 of 2 lines)", "warehouse.c:11", "warehouse.c:23"],
        )
        self.assertEqual(page.footer(), "160,000 bytes leaked")
        page.press("Peak")
        self.assertEqual(page.footer(), "520,000 bytes live at the peak")
        page.press("Temporary")
        self.assertEqual(page.footer(), "40 temporary allocations")

    def test_the_chosen_row_lists_its_lines(self) -> None:
        page = self.show("html", RUN, "--value", "bytes")
        self.assertFalse(page.find(".lines").is_displayed())
        page.table("allocations")["lose_parcels"].click()
        self.assertEqual(
            page.find(".lines").text.splitlines(), ["warehouse.c:17: 120,000 bytes", "warehouse.c:18: 40,000 bytes"]
        )

    def test_rows_say_how_they_allocate_and_hints_follow(self) -> None:
        page = self.show("html", "hints.pb.gz")
        self.assertEqual(page.texts("section:first-child .via")[:2], ["via vector::push_back", "via vector::reserve"])
        self.assertEqual([hint.split()[1] for hint in page.texts(".advice")], ["append", "scratch", "fill"])

    def test_a_box_gives_its_lines_and_says_if_it_was_inlined(self) -> None:
        page = self.show("html", RUN, "--value", "bytes", "--invert")
        page.table("allocations")["lose_parcels"].click()
        self.assertEqual(
            page.hover(2, 0.5)[2:], ["warehouse.c:17: 120,000 bytes", "warehouse.c:18: 40,000 bytes", "warehouse"]
        )
        page.table("allocations")["print_label"].click()
        self.assertEqual(page.hover(2, 0.4)[2:], ["warehouse.c:11", "Inlined in warehouse"])
        self.assertEqual(page.hover(3, 0.5)[2:], ["warehouse.c:34", "warehouse"])

    def test_a_band_chooses_its_caller(self) -> None:
        page = self.show("html", RUN)
        self.assertEqual(page.texts("#bands button"), ["rent_hall", "lose_parcels only grows"])
        self.assertEqual(page.text("#highest"), "Live heap, at most 507.8 KiB")
        # The clock decides where the hall's band lies, but its top is always at the peak.
        points = str(page.find("#chart .band1").get_attribute("points")).split()
        peak = next(float(point.split(",")[0]) for point in points if point.endswith(",0.0")) / 1000
        at_chart(page, peak - 0.01, 0.3).perform()
        self.assertEqual(page.text("#tooltip").splitlines()[:2], ["rent_hall", "400,000 bytes live"])
        at_chart(page, peak - 0.01, 0.3).click().perform()
        self.assertEqual(page.text("#heading"), "allocations from rent_hall")
        page.find_all("#bands button")[1].send_keys(Keys.ENTER)
        self.assertEqual(page.text("#heading"), "allocations from lose_parcels")
        self.assertEqual(page.texts("#bands [aria-pressed=true]"), ["lose_parcels only grows"])
        page.back()
        self.assertEqual(page.texts("#bands [aria-pressed=true]"), ["rent_hall"])
        self.assertFalse(self.show("html", "shop.data").find("#timeline").is_displayed())

    def test_source_text_stands_under_its_row(self) -> None:
        page = self.show("html", RUN, "--source", "1", width=400)
        self.assertIn("last = malloc(3000); /* large parcel */", page.texts("pre")[0])
        self.assertEqual(page.cut_off(".brief, .place, #bands > *"), [])

    def test_the_title_names_the_program_or_the_inputs(self) -> None:
        for words, title in [
            (["html", RUN], "./warehouse"),
            (["html", "shop.data", "fewer.data"], "shop.data, fewer.data"),
            (["diff", "shop.data", "fewer.data"], "shop.data → fewer.data"),
        ]:
            page = self.show(*words)
            self.assertEqual((page.driver.title, page.text("#origin")), (f"{title} – callblame", title))
