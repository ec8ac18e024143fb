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
            page.texts("section:first-child thead th")[:6], ["", "% of leaked", "leaked", "calls", "bytes", "peak"]
        )
        # What is resident depends on the kernel.
        temporary = page.texts("section:first-child thead th").index("temporary") - 1
        self.assertEqual(
            {name: [*cells[:5], cells[temporary]] for name, cells in page.cells("allocations").items()},
            {
                "lose_parcels": ["100.00%", "156.3 KiB", "80", "156.3 KiB", "117.2 KiB", "0"],
                "print_label": ["0.00%", "0 B", "40", "640 B", "0 B", "40"],
                "rent_hall": ["0.00%", "0 B", "1", "390.6 KiB", "390.6 KiB", "0"],
                "Total": ["", "156.3 KiB", "121", "547.5 KiB", "507.8 KiB", "40"],
            },
        )
        self.assertEqual(
            page.texts("section:first-child .place"),
            ["warehouse.c:17 (1 of 2 lines)", "warehouse.c:11", "warehouse.c:23"],
        )
        self.assertEqual(page.footer(), "156.3 KiB leaked")
        page.press("Peak")
        self.assertEqual(page.footer(), "507.8 KiB live at the peak")
        page.press("Temporary")
        self.assertEqual(page.footer(), "40 temporary allocations")

    def test_the_chosen_row_lists_its_lines(self) -> None:
        page = self.show("html", RUN, "--value", "bytes")
        self.assertFalse(page.find(".lines").is_displayed())
        page.table("allocations")["lose_parcels"].click()
        self.assertEqual(
            page.find(".lines").text.splitlines(), ["warehouse.c:17: 117.2 KiB", "warehouse.c:18: 39.1 KiB"]
        )

    def test_rows_say_how_they_allocate_and_hints_follow(self) -> None:
        page = self.show("html", "hints.pb.gz")
        self.assertEqual(page.texts("section:first-child .via")[:2], ["via vector::push_back", "via vector::reserve"])
        self.assertEqual([hint.split()[1] for hint in page.texts(".advice")], ["append", "scratch", "fill"])

    def test_a_box_gives_its_lines_and_says_if_it_was_inlined(self) -> None:
        page = self.show("html", RUN, "--value", "bytes", "--invert")
        page.table("allocations")["lose_parcels"].click()
        self.assertEqual(
            page.hover(2, 0.5)[2:], ["warehouse.c:17: 117.2 KiB", "warehouse.c:18: 39.1 KiB", "warehouse"]
        )
        page.table("allocations")["print_label"].click()
        self.assertEqual(page.hover(2, 0.4)[2:], ["warehouse.c:11", "Inlined in warehouse"])
        self.assertEqual(page.hover(3, 0.5)[2:], ["warehouse.c:34", "warehouse"])

    def test_a_band_chooses_its_caller(self) -> None:
        page = self.show("html", RUN)
        # A sample may catch a label before it is freed.
        bands = [text for text in page.texts("#bands button") if text != "print_label"]
        self.assertEqual(bands, ["rent_hall", "lose_parcels only grows"])
        self.assertEqual(page.text("#highest"), "Live heap, at most 507.8 KiB")
        # The clock decides where the hall's band lies, but its top is always at the peak.
        points = str(page.find("#chart .band1").get_attribute("points")).split()
        peak = next(float(point.split(",")[0]) for point in points if point.endswith(",0.0")) / 1000
        at_chart(page, peak - 0.01, 0.3).perform()
        self.assertEqual(page.text("#tooltip").splitlines()[:2], ["rent_hall", "390.6 KiB live"])
        at_chart(page, peak - 0.01, 0.3).click().perform()
        self.assertEqual(page.text("#heading"), "allocations from rent_hall")
        page.find_all("#bands button")[1].send_keys(Keys.ENTER)
        self.assertEqual(page.text("#heading"), "allocations from lose_parcels")
        self.assertEqual(page.texts("#bands [aria-pressed=true]"), ["lose_parcels only grows"])
        page.back()
        self.assertEqual(page.texts("#bands [aria-pressed=true]"), ["rent_hall"])
        self.assertFalse(self.show("html", "shop.data").find("#timeline").is_displayed())

    def test_samples_are_steps(self) -> None:
        page = self.show("html", RUN)
        for band in page.find_all("#charts polygon"):
            corners = [point.split(",") for point in str(band.get_attribute("points")).split()]
            self.assertEqual([(a, b) for a, b in zip(corners, corners[1:]) if a[0] != b[0] and a[1] != b[1]], [])

    def test_a_phone_folds_the_charts_away(self) -> None:
        page = self.show("html", RUN, width=400)
        self.assertFalse(page.find("#timeline").is_displayed())
        page.find("#fold summary").click()
        self.assertTrue(page.find("#timeline").is_displayed())
        self.assertTrue(page.find("#memory").is_displayed())

    def test_the_zoomed_box_gives_its_lines_with_no_mouse(self) -> None:
        page = self.show("html", RUN, "--value", "leaked", "--invert")
        page.find("canvas").send_keys(Keys.DOWN, Keys.DOWN)
        self.assertEqual(page.text("#lines"), "warehouse.c:17: 117.2 KiB leaked, warehouse.c:18: 39.1 KiB leaked")

    def test_search_finds_a_file(self) -> None:
        page = self.show("html", RUN)
        page.type("/warehouse.c")
        self.assertEqual(page.text("#matched"), "Matched 121 allocations")
        self.assertEqual(len(page.find_all("section:first-child .match")), 3)

    def test_a_clean_program_says_so(self) -> None:
        page = self.show("html", "hints.pb.gz")
        self.assertNotIn("leaked", page.texts("section:first-child thead th"))
        page.press("Leaked")
        self.assertEqual(page.text("#empty"), "Nothing leaked.")

    def test_bands_of_one_name_read_differently(self) -> None:
        page = self.show("html", "twins.pb.gz")
        self.assertEqual(page.texts("#bands button")[-2:], ["a::Map::grow", "b::Map::grow"])
        page.press("Lost")
        self.assertEqual(page.footer(), "1.2 KiB lost")

    def test_a_pool_has_its_own_timeline(self) -> None:
        page = self.show("html", "pool.pb.gz")
        self.assertFalse(page.find("#view").is_displayed())
        self.assertIn("Live in pool", page.text("#highest"))
        self.assertLessEqual(set(page.texts("#bands button")), set(page.table(page.texts("h3")[0])))

    def test_the_table_through_wrappers_comes_first_and_has_the_bands(self) -> None:
        page = self.show("html", "wrappers.pb.gz")
        self.assertEqual(page.texts("h3")[:2], ["allocations through wrappers", "allocations"])
        self.assertNotIn("grab", page.texts("#bands button"))
        page.find("#bands button").click()
        self.assertIn("allocations through wrappers from ", page.text("#heading"))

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
