"""The page of a diff."""

from pathlib import Path

from case import PageCase
from report import Report


def probes(*calls: tuple[str, int]) -> str:
    """perf's text for calls to malloc, each with its caller and size."""
    return "".join(
        f"prog 7 1.0: probe_libc:malloc: (7f00) size={size}\n\t1 malloc+0x0 (/libc.so.6)\n"
        f"\t2 {caller}+0x9 (/prog)\n\n"
        for caller, size in calls
    )


class DiffTest(PageCase):
    def diff(self, old: str, new: str, *words: str) -> Report:
        Path("old.txt").write_text(old)
        return self.show("diff", *words, "old.txt", "-", stacks=new)

    def test_it_is_coloured_by_change(self) -> None:
        old = "a;malloc 40\nb;malloc 10\nc;malloc 10\ngone;malloc 5\n"
        page = self.diff(old, "a;malloc 10\nb;malloc 25\nc;malloc 10\n")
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
        self.assertEqual(page.hover(1, 0.98), ["gone", "5 → 0 samples in allocators (−100.0%)"])
        page.table("malloc")["b"].click()
        self.assertEqual(page.footer(), "10 → 25 samples in malloc (+150.0%)")
        page.table("malloc")["Total"].click()
        self.assertEqual(page.footer(), "65 → 45 samples in malloc (−30.8%)")

    def test_it_looks_through_wrappers_that_hide_either_side(self) -> None:
        old = "a;xmalloc;malloc 1\nb;malloc 20\n"
        page = self.diff(old, "a;xmalloc;malloc 30\nb;malloc 10\n")
        title = "allocations through wrappers"
        self.assertEqual(
            page.cells(title),
            {"a": ["1", "30", "+29"], "b": ["20", "10", "−10"], "Total": ["21", "40", "+19"]},
        )
        page.table(title)["a"].click()
        self.assertEqual(page.footer(), "1 → 30 samples in allocators (+2900.0%)")

    def test_a_diff_of_traces_has_every_value(self) -> None:
        page = self.show("diff", "shop.data", "fewer.data", width=360)
        self.assertEqual(page.cut_off(".row td"), [])
        page.press("Bytes")
        page.table("malloc")["wrap"].click()
        self.assertEqual(page.footer(), "3.5 KiB → 3.1 KiB from malloc (−11.1%)")

    def test_growth_is_never_beneath_more(self) -> None:
        old = "a;malloc 90\nb;malloc 80\nc;malloc 70\nd;malloc 1\n"
        page = self.diff(old, "d;malloc 2\n", "--top", "2")
        self.assertEqual(list(page.table("allocations")), ["a", "b", "d", "Total"])

    def test_growth_in_another_value_shows(self) -> None:
        old = probes(("fell", 8), ("fell", 8), ("swelled", 10))
        page = self.diff(old, probes(("fell", 8), ("swelled", 15)), "--top", "1")
        self.assertEqual(
            page.texts("section:first-child thead th"),
            ["", "calls old", "calls new", "calls change", "bytes change"],
        )
        self.assertEqual(
            list(page.cells("allocations").values()),
            [["2", "1", "−1", "−8 B"], ["1", "1", "0", "+5 B"], ["3", "2", "−1", "−3 B"]],
        )
        self.assertEqual(page.texts("#values .grew"), ["Bytes"])

    def test_a_row_that_grew_only_in_period_leads_to_it(self) -> None:
        sample = "prog 7 1.0: {} cycles:\n\t1 malloc+0x4 (/libc.so.6)\n\t2 f+0x9 (/prog)\n\n"
        page = self.diff(sample.format(100), sample.format(300))
        self.assertEqual(page.cells("allocations")["f"], ["", "", "0", "+200"])
        page.table("allocations")["f"].click()
        self.assertEqual(page.footer(), "100 → 300 of period in allocators (+200.0%)")

    def test_growth_in_another_value_shows_without_tables(self) -> None:
        sample = "prog 7 1.0: {} cycles:\n\t1 {}+0x4 (/prog)\n\n".format
        page = self.diff(sample(100, "f") + sample(900, "g"), sample(300, "f"))
        self.assertEqual(page.texts("#values .grew"), ["Period"])

    def test_a_group_marks_its_boxes_that_grew(self) -> None:
        same = "".join(f"f{i} 2\n" for i in range(2000))
        page = self.diff(same + "up 1\ndown 2\n", same + "up 2\ndown 1\n")
        self.assertEqual(sum(red > blue + 80 for red, _, blue, _ in page.colours(1)), 2)

    def test_each_side_says_what_it_counts(self) -> None:
        page = self.diff("f;malloc 3\n", probes(("f", 8)), "--watch", "malloc")
        self.assertEqual(page.texts("thead th"), ["", "samples old", "calls new", "calls change"])
        self.assertEqual(page.footer(), "3 samples → 1 call to malloc (−66.7%)")

    def test_no_change_says_so(self) -> None:
        page = self.diff("f;malloc 3\n", "f;malloc 3\n")
        self.assertIn("No caller changed.", page.text("#tables"))
