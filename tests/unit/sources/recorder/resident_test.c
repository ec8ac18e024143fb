/* smaps, as the kernel gives it for a process that keeps running. */
#include "tests/unit/test.h"

#include <inttypes.h>

#include "sources/recorder/resident.h"

#define AREA(span, name, kib) span " rw-p 00000000 00:00 0 " name "\nRss: " #kib " kB\n"
#define CHUNK AREA("1000-2000", "/memfd:callblame (deleted)", 4)

static void expect_areas(const char *smaps, const char *expected)
{
	int ends[2];
	assert_int_equal(pipe(ends), 0);
	assert_int_equal(write(ends[1], smaps, strlen(smaps)), strlen(smaps));
	close(ends[1]);
	CB_SCOPED(cb_vmas, vmas);
	ok(cb_vmas_read(&vmas, ends[0], (struct cb_recorder_marks){ 0 }));
	CB_SCOPED(cb_buf, text);
	CB_EACH (vma, &vmas)
		cb_buf_printf(&text, "%" PRIx64 "-%" PRIx64 "=%" PRIu64 " ", vma->start, vma->end,
			      vma->resident >> 10);
	cb_buf_printf(&text, "all=%" PRIu64, vmas.resident >> 10);
	assert_string_equal(text.data, expected);
}

TEST(a_heap_that_grows_between_two_reads_counts_once)
{
	expect_areas(CHUNK AREA("10000-20000", "[heap]", 60) AREA("10000-30000", "[heap]", 100),
		     "1000-2000=4 10000-30000=100 all=104");
}

TEST(an_area_that_has_merged_replaces_what_it_overlaps)
{
	expect_areas(CHUNK AREA("10000-20000", "", 64) AREA("20000-30000", "", 8)
			     AREA("18000-40000", "", 48),
		     "1000-2000=4 10000-18000=32 18000-40000=48 all=84");
}
