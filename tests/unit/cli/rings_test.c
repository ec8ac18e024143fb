/* How many hits the probes' rings owe to their reader. */
#include "tests/unit/test.h"

#include <sys/eventfd.h>

#include "cli/run/live/rings.h"

#define RING (4u << 20)

/* The hits that are due from two events which counted 700 and 30, and one which counted none, if
 * the kernel wrote these many bytes in each round. An eventfd gives its count as an event does. */
static uint64_t due_after(const uint64_t *rounds, size_t count)
{
	struct perf_event_mmap_page control = { .data_size = RING };
	struct cb_ring ring = { .control = &control };
	int events[] = { eventfd(700, 0), eventfd(0, EFD_NONBLOCK), eventfd(30, 0) };
	for (size_t i = 0; i < count; i++) {
		control.data_tail = control.data_head += rounds[i];
		cb_ring_drained(&ring);
	}
	uint64_t due = cb_rings_hits_due(
		&(struct cb_rings){ .rings = { .items = &ring, .count = 1 },
				    .events = { .items = events, .count = CB_COUNT(events) } });
	for (size_t i = 0; i < CB_COUNT(events); i++)
		close(events[i]);
	return due;
}

TEST(a_hit_that_the_stop_cut_off_is_no_loss)
{
	assert_int_equal(due_after((uint64_t[]){ RING / 2, RING / 2, RING / 2 }, 3), 728);
}

TEST(every_hit_is_due_once_a_ring_has_filled)
{
	assert_int_equal(due_after((uint64_t[]){ 100, RING - 1000, 100 }, 3), 730);
}
