#include "recorder/mappings.h"

#include <sys/mman.h>
#include <sys/param.h>

#include "callblame/mapping_log.h"
#include "recorder/pools.h"

#ifndef MREMAP_DONTUNMAP
#define MREMAP_DONTUNMAP 4
#endif

static uintptr_t program_break(void)
{
	return (uintptr_t)CB_SYSCALL(brk, 0);
}

bool cb_mapping_begin(struct cb_call *call, long number, const uintptr_t *arguments)
{
	struct cb_thread *thread = cb_thread_enter(call);
	if (!thread)
		return false;
	call->mapping = (struct cb_mapping_call){ .after = thread->heap->mapping_events };
	cb_thread_leave(thread);
	call->operand = arguments[0];
	if (number == SYS_mmap) {
		call->operand = arguments[3];
		call->mapping.size = arguments[1];
	} else if (number == SYS_mremap) {
		call->mapping.old_size = arguments[3] & MREMAP_DONTUNMAP ? 0 : arguments[1];
		call->mapping.size = arguments[2];
	} else if (number == SYS_munmap) {
		call->mapping.old_size = arguments[1];
		cb_pools_end_within(call, arguments[0], roundup(arguments[1], cb_page_size));
	} else {
		call->operand = program_break();
	}
	return true;
}

/* The break is read again, since brk() and syscall() return different things. */
static void describe_break(const struct cb_call *call, struct cb_mapping_event *event)
{
	uintptr_t before = call->operand, now = program_break();
	event->flags = CB_MAPS_BREAK;
	event->start = event->old_start = MIN(before, now);
	event->size = now - event->start;
	event->old_size = before - event->start;
}

/* Returns whether the call changed anything. */
static bool describe(const struct cb_call *call, long number, struct cb_mapping_event *event)
{
	uint64_t page = cb_page_size;
	if (number == SYS_brk) {
		describe_break(call, event);
		return event->size || event->old_size;
	}
	event->old_start = call->operand;
	event->old_size = roundup(call->mapping.old_size, page);
	event->start = call->result;
	event->size = roundup(call->mapping.size, page);
	if (number == SYS_mmap)
		event->flags = (call->operand & MAP_ANONYMOUS ? 0 : CB_MAPS_FILE) |
			       (call->operand & MAP_STACK ? CB_MAPS_STACK : 0);
	return (int)call->result != -1;
}

/* The hook is given a rule that uses the heap, so that a call from inside an allocator is taken
 * for an internal one, and makes no node. */
static void find_caller(struct cb_thread *thread, struct cb_call *call,
			struct cb_mapping_event *event)
{
	const struct cb_hook *real = call->hook, hook = { real->key, .rule.frees = 1 };
	const struct cb_call *outer = NULL;
	call->hook = &hook;
	const struct cb_record *tally = cb_stack_find(thread, call, &outer);
	call->hook = real;
	if (outer)
		event->flags |= CB_MAPS_FOR_ALLOCATOR;
	else if (tally)
		event->tally = tally->reference;
}

bool cb_mapping_reserve(struct cb_thread *thread)
{
	if (thread->log && thread->logged < CB_LOG_EVENTS)
		return true;
	struct cb_mapping_log *log = cb_chunk_take(CB_CHUNK_MAPPINGS, CB_SMALLEST_UNIT);
	if (!log)
		return false;
	if (thread->log)
		CB_SYSCALL(munmap, thread->log, CB_SMALLEST_UNIT);
	cb_chunk_push_on(&thread->heap->mapping_logs, &log->chunk);
	thread->log = log;
	thread->logged = 0;
	return true;
}

static void append(struct cb_thread *thread, const struct cb_mapping_event *event)
{
	struct cb_mapping_event *slot = &thread->log->events[thread->logged++];
	*slot = *event;
	CB_RELEASE(&slot->number, ++thread->heap->mapping_events);
}

void cb_mapping_end(struct cb_call *call, long number)
{
	struct cb_mapping_event event = { .after = call->mapping.after };
	struct cb_thread *thread = describe(call, number, &event) ? cb_thread_enter(call) : NULL;
	if (!thread)
		return;
	if (event.size)
		find_caller(thread, call, &event);
	/* The command takes [heap] for the allocator's anyway. So most short processes need no log,
	 * and in those there is no range to remove. */
	bool implied = event.flags == (CB_MAPS_BREAK | CB_MAPS_FOR_ALLOCATOR) ||
		       (!event.size && !thread->heap->mapping_events);
	if (!implied && cb_mapping_reserve(thread))
		append(thread, &event);
	cb_thread_leave(thread);
}
