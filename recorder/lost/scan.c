#include "recorder/lost/scan.h"

#include <linux/futex.h>

#include "recorder/lost/roots.h"

static enum cb_scan_result mark_and_tally(struct cb_thread *thread, struct cb_roots roots)
{
	struct cb_pages pages;
	struct cb_marks marks = { .thread = thread, .pages = &pages };
	enum cb_scan_result result = CB_SCAN_DONE;
	roots.marks = &marks;
	cb_marks_start(&marks);
	if (marks.unmarked && cb_probes_begin()) {
		result = CB_SCAN_SECCOMP;
	} else if (marks.unmarked) {
		cb_pages_open(&pages);
		if ((result = cb_roots_follow(&roots)) == CB_SCAN_DONE)
			cb_marks_tally(&marks);
		cb_pages_close(&pages);
		cb_probes_end();
	}
	cb_marks_deinit(&marks);
	return marks.failed ? CB_SCAN_NO_ROOM : result;
}

static enum cb_scan_result follow_brief(const struct cb_scan_control *control,
					struct cb_thread *thread, const struct cb_held_thread *own)
{
	uint64_t spans = (uint64_t)control->heap_count + control->own_count;
	uint64_t size = cb_brief_size(control->thread_count, spans, control->value_count);
	long result = size ? cb_shared_view(control->brief, size) : 0;
	const struct cb_held_thread *held = cb_mapped(result);
	if (size && !held)
		return result == -CB_FORBIDDEN ? CB_SCAN_SECCOMP : CB_SCAN_NO_ROOM;
	struct cb_roots roots = { .exiting = own,
				  .held = held,
				  .heaps = size ? (const void *)(held + control->thread_count)
						: NULL,
				  .held_count = control->thread_count,
				  .heap_count = control->heap_count,
				  .own_count = control->own_count,
				  .value_count = control->value_count };
	roots.values = size ? (const void *)(roots.heaps + spans) : NULL;
	enum cb_scan_result outcome = mark_and_tally(thread, roots);
	if (size)
		CB_SYSCALL(munmap, held, size);
	return outcome;
}

CB_COLD void cb_scan(struct cb_process *process, const struct cb_call *call,
		     const struct cb_held_thread *own)
{
	struct cb_process_chunk *chunk = process->chunk;
	if (chunk->state != CB_SCANNING)
		return;
	enum cb_scan_result result = CB_SCAN_NO_ROOM;
	struct cb_thread *thread = chunk->blocks_lost ? NULL : cb_thread_enter(call);
	if (thread) {
		result = follow_brief(&chunk->scan, thread, own);
		cb_thread_leave(thread);
	}
	/* If the command has given up, the other threads have run meanwhile. */
	atomic_compare_exchange_strong(&chunk->scan.result, &(uint32_t){ CB_SCAN_NONE }, result);
	chunk->state = CB_DISMISSED;
	if (chunk->scan.thread_count)
		CB_SYSCALL(futex, &chunk->state, FUTEX_WAKE, INT32_MAX);
}
