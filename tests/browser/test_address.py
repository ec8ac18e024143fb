"""The view lives in the address."""
# Selenium has few annotations.
# mypy: allow-untyped-calls

from case import STACKS, PageCase
from report import Report
from selenium.webdriver.common.keys import Keys


def seen(page: Report) -> list[object]:
    """All that tells one view from another."""
    page.settle()
    return [
        page.texts("#view :checked, [aria-pressed=true], [aria-current=true], #heading, footer"),
        page.find("#search").get_attribute("value"),
        page.labels(),
    ]


class AddressTest(PageCase):
    def test_each_step_survives_a_copied_link_and_is_undone_by_back(self) -> None:
        page = self.show("html", "--by", "thread", "shop.data")
        views, links = [seen(page)], []
        for step in (
            lambda: page.table("malloc")["wrap"].click(),
            lambda: page.press("Bytes"),
            lambda: page.press("Inverted"),
            lambda: page.click(3, 0.9),
            lambda: page.find("#search").send_keys("/a&b=#|gift/"),
            lambda: page.find_all("#view option")[1].click(),
            lambda: page.press("All stacks"),
        ):
            step()
            self.assertNotIn(seen(page), views)
            views.append(seen(page))
            links.append(page.driver.current_url)
        page.reload()
        for view in reversed(views[1:]):
            self.assertEqual(seen(page), view)
            page.back()
        self.assertEqual(seen(page), views[0])
        for link, view in list(zip(links, views[1:]))[4:]:
            page.visit("about:blank")
            page.visit(link)
            self.assertEqual(seen(page), view)

    def test_a_zoom_into_a_group_survives_a_reload(self) -> None:
        page = self.show("html", "-", stacks="".join(f"f{i} 1\n" for i in range(2000)))
        page.click(1, 0.5)
        before = seen(page)
        self.assertIn("small functions", page.footer())
        page.reload()
        self.assertEqual(seen(page), before)

    def test_a_linked_row_is_in_view(self) -> None:
        stacks = "".join(f"f{i};malloc {100 - i}\n" for i in range(50))
        page = self.show("html", "--top", "40", "-", stacks=stacks)
        page.visit(page.driver.current_url + "#table=malloc&row=f49")
        self.assertEqual(page.footer(), "51 samples in malloc")
        row, tables = page.table("malloc")["f49"].rect, page.find("#tables").rect
        self.assertTrue(0 < row["y"] - tables["y"] < tables["height"])

    def test_a_linked_zoom_match_or_table_is_in_view(self) -> None:
        stacks = "".join(f"f{i};" for i in range(300)) + "malloc 99\n" + "".join(f"g{i};calloc 1\n" for i in range(40))
        shown = """const { top, bottom } = arguments[0].getBoundingClientRect();
            return top > -1 && bottom < innerHeight + 1"""
        for width in 400, 1400:
            page = self.show("html", "--top", "40", "-", stacks=stacks, width=width)
            plain = page.driver.current_url
            page.type("/f200")
            match = page.driver.current_url
            page.type(Keys.ENTER)
            for link in page.driver.current_url, match, plain + "#table=calloc":
                page.visit("about:blank")
                page.visit(link)
                page.settle()
                if "calloc" in link:
                    title, tables = page.find_all("h3")[2].rect, page.find("#tables").rect
                    self.assertTrue(0 <= title["y"] - tables["y"] < tables["height"])
                else:
                    self.assertIn("f200", page.labels())
                    self.assertTrue(page.driver.execute_script(shown, page.find("#scroller")))

    def test_a_link_outlives_a_new_report(self) -> None:
        page = self.show("html", "-", stacks=STACKS)
        page.click(3, 0.3)
        link = page.driver.current_url
        self.show("html", "-", stacks="first;malloc 900\n" + STACKS)
        page.visit(link)
        page.reload()
        self.assertEqual(page.footer(), "50 samples in allocators (5.1% of 990) | read")

    def test_an_address_that_names_nothing_opens_the_page(self) -> None:
        page = self.show("html", "-", stacks=STACKS)
        opening = seen(page)
        page.visit(page.driver.current_url + "#view=x&value=__proto__&table=%&row=y&zoom=..-z")
        page.reload()
        self.assertEqual(seen(page), opening)
