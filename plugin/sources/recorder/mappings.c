#include "sources/recorder/mappings.h"

#include <search.h>

struct cb_open_log {
	struct cb_mapped_chunk mapped;
	size_t read; /* events */
};

/* Ranges that overlap are equal. */
static int compare_ranges(const void *left, const void *right)
{
	const struct cb_live_mapping *a = left, *b = right;
	return a->end <= b->start ? -1 : b->end <= a->start;
}

static struct cb_error *insert(struct cb_live_mappings *mappings, struct cb_live_mapping range)
{
	struct cb_live_mapping *copy = malloc(sizeof(*copy));
	if (copy && tsearch(memcpy(copy, &range, sizeof(range)), &mappings->root, compare_ranges))
		return NULL;
	free(copy);
	return &cb_no_memory;
}

/* Takes the addresses from `start` to `end` out of a range that overlaps them. */
static struct cb_error *cut(struct cb_live_mappings *mappings, struct cb_live_mapping *range,
			    uint64_t start, uint64_t end)
{
	struct cb_live_mapping above = *range;
	if (range->tally != CB_NO_RECORD)
		mappings->counts.items[range->tally].live -=
			MIN(end, range->end) - MAX(start, range->start);
	if (range->start < start) {
		range->end = start;
	} else {
		tdelete(range, &mappings->root, compare_ranges);
		free(range);
	}
	above.start = end;
	return above.start < above.end ? insert(mappings, above) : NULL;
}

static struct cb_live_mapping *find_any(const struct cb_live_mappings *mappings, uint64_t start,
					uint64_t end)
{
	const struct cb_live_mapping key = { .start = start, .end = end };
	struct cb_live_mapping **found =
		start < end ? tfind(&key, &mappings->root, compare_ranges) : NULL;
	return found ? *found : NULL;
}

static struct cb_live_mapping *find_lowest(const struct cb_live_mappings *mappings, uint64_t start,
					   uint64_t end)
{
	struct cb_live_mapping *lowest = NULL;
	for (struct cb_live_mapping *found; (found = find_any(mappings, start, end));
	     end = found->start)
		lowest = found;
	return lowest;
}

/* Spares the ranges that events after the one with this number made. */
static struct cb_error *unmap(struct cb_live_mappings *mappings, uint64_t start, uint64_t size,
			      uint64_t number)
{
	uint64_t end = start + size;
	for (struct cb_live_mapping *range; (range = find_lowest(mappings, start, end));) {
		uint64_t next = range->end;
		if (range->number <= number)
			CB_TRY(cut(mappings, range, start, end));
		start = next;
	}
	return NULL;
}

/* The module of the code that made a node's call. *node moves there. */
static const struct cb_module *step_out(const struct cb_trees *trees,
					const struct cb_recorded_files *files,
					struct cb_recorded_node *node)
{
	return cb_trees_step_out(trees, node) && cb_key_is(node->key, CB_KEYS_LOCATION)
		       ? cb_recorded_module(files, node->key)
		       : NULL;
}

static bool is_mapper(const struct cb_recorded_files *files, const struct cb_module *module,
		      uint64_t key)
{
	if (module->binary)
		CB_EACH (mapper, &module->binary->heap.mappers)
			if (cb_range_holds(*mapper, cb_recorded_address(files, key)))
				return true;
	return false;
}

/* libc and allocators also map memory outside any allocation: at their start, beneath a
 * free, and from threads of their own. */
static enum cb_mapping_owner owner_of(const struct cb_trees *trees,
				      const struct cb_recorded_files *files, uint32_t tally,
				      const struct cb_mapping_event *event)
{
	uint32_t flags = event->flags;
	if (tally == CB_NO_RECORD || cb_key_is(trees->tallies.items[tally].key, CB_KEYS_SIZE))
		return flags & CB_MAPS_FOR_ALLOCATOR ? CB_MAPPED_BY_ALLOCATOR
						     : CB_MAPPED_BY_PROGRAM;
	struct cb_recorded_node node = cb_trees_node(trees, tally);
	const struct cb_module *caller = step_out(trees, files, &node);
	if (caller && caller->libc && flags & CB_MAPS_BREAK)
		caller = step_out(trees, files, &node);
	if (caller && caller->binary && !(flags & CB_MAPS_FILE))
		caller->binary->heap.largest_mapping =
			MAX(caller->binary->heap.largest_mapping, event->size);
	if (!caller || !(caller->runtime || is_mapper(files, caller, node.key)))
		return CB_MAPPED_BY_PROGRAM;
	if (flags & CB_MAPS_STACK)
		return CB_MAPPED_STACK;
	return flags & CB_MAPS_FILE ? CB_MAPPED_LIBC_FILE : CB_MAPPED_BY_ALLOCATOR;
}

static struct cb_error *apply(struct cb_live_mappings *mappings, struct cb_trees *trees,
			      const struct cb_recorded_files *files,
			      const struct cb_mapping_event *event)
{
	CB_TRY(unmap(mappings, event->old_start, event->old_size, event->after));
	struct cb_live_mapping range = { event->start, event->start + event->size, event->number,
					 .tally = cb_trees_tally(trees, event->tally) };
	if (range.end <= range.start || event->size >= CB_NO_SIZE)
		return NULL;
	/* MAP_FIXED replaces, and a call without libc may have unmapped what was here. */
	CB_TRY(unmap(mappings, range.start, event->size, UINT64_MAX));
	bool disowned = range.tally < mappings->counts.capacity &&
			mappings->counts.items[range.tally].is_allocator;
	range.owner =
		disowned ? CB_MAPPED_BY_ALLOCATOR : owner_of(trees, files, range.tally, event);
	if (range.owner != CB_MAPPED_BY_PROGRAM)
		range.tally = CB_NO_RECORD;
	if (range.tally != CB_NO_RECORD) {
		CB_TRY(CB_RESERVE(&mappings->counts, range.tally + (size_t)1));
		struct cb_mapping_count *count = &mappings->counts.items[range.tally];
		count->calls++;
		count->bytes += event->size;
		count->live += event->size;
	}
	return insert(mappings, range);
}

struct cb_error *cb_live_mappings_disown(struct cb_live_mappings *mappings, uint32_t tally)
{
	CB_TRY(CB_RESERVE(&mappings->counts, tally + (size_t)1));
	bool has_ranges = mappings->counts.items[tally].live;
	mappings->counts.items[tally] = (struct cb_mapping_count){ .is_allocator = true };
	struct cb_live_mapping *range;
	for (uint64_t start = 0; has_ranges && (range = find_lowest(mappings, start, UINT64_MAX));
	     start = range->end) {
		if (range->tally == tally) {
			range->tally = CB_NO_RECORD;
			range->owner = CB_MAPPED_BY_ALLOCATOR;
		}
	}
	return NULL;
}

/* No chunk is adopted twice, so even a list that was bent into a ring ends. */
static struct cb_error *adopt_logs(struct cb_live_mappings *mappings, struct cb_trees *trees,
				   bool take)
{
	_Atomic uint64_t *list = (_Atomic uint64_t *)&trees->shared->mapping_logs;
	uint64_t newest = take && *list ? atomic_exchange(list, 0) : *list;
	for (uint64_t offset = newest; offset && offset != mappings->newest_left;) {
		struct cb_open_log log = { .mapped = { NULL, offset, CB_SMALLEST_UNIT,
						       CB_SMALLEST_UNIT } };
		CB_TRY(cb_shared_file_adopt(trees->file, &log.mapped));
		if (!log.mapped.start) {
			trees->damaged = true;
			break;
		}
		CB_TRY(CB_PUSH(&mappings->logs, log));
		offset = ((const struct cb_chunk *)log.mapped.start)->next;
	}
	mappings->newest_left = take ? 0 : newest;
	return NULL;
}

static struct cb_error *read_log(struct cb_live_mappings *mappings, struct cb_open_log *log,
				 uint64_t last)
{
	const struct cb_mapping_log *shared = log->mapped.start;
	for (; log->read < CB_LOG_EVENTS; log->read++) {
		uint64_t number = shared->events[log->read].number;
		if (!number || number > last)
			break;
		CB_TRY(CB_PUSH(&mappings->events, shared->events[log->read]));
	}
	return NULL;
}

static int compare_events(const void *left, const void *right)
{
	const struct cb_mapping_event *a = left, *b = right;
	return CB_ORDER(a->number, b->number);
}

/* The counter is read first. Whatever an event up to that number depends on was logged before it
 * took its number, and so is found here. */
struct cb_error *cb_live_mappings_update(struct cb_live_mappings *mappings, struct cb_trees *trees,
					 const struct cb_recorded_files *files, bool take)
{
	uint64_t last = trees->shared->mapping_events;
	CB_TRY(adopt_logs(mappings, trees, take));
	mappings->events.count = 0;
	for (size_t i = mappings->logs.count; i--;) {
		struct cb_open_log *log = &mappings->logs.items[i];
		CB_TRY(read_log(mappings, log, last));
		if (take && log->read == CB_LOG_EVENTS) {
			cb_shared_file_discard(trees->file, &log->mapped);
			*log = mappings->logs.items[--mappings->logs.count];
		}
	}
	CB_TRY(cb_trees_update(trees));
	CB_SORT(&mappings->events, compare_events);
	CB_EACH (event, &mappings->events)
		CB_TRY(apply(mappings, trees, files, event));
	return NULL;
}

struct cb_error *cb_live_mappings_list(const struct cb_live_mappings *mappings,
				       struct cb_mapping_list *list)
{
	list->count = 0;
	const struct cb_live_mapping *range;
	for (uint64_t start = 0; (range = find_lowest(mappings, start, UINT64_MAX));
	     start = range->end)
		CB_TRY(CB_PUSH(list, *range));
	return NULL;
}

void cb_live_mappings_discard(struct cb_live_mappings *mappings, struct cb_shared_file *file)
{
	CB_EACH (log, &mappings->logs)
		cb_shared_file_discard(file, &log->mapped);
	mappings->logs.count = 0;
}

void cb_live_mappings_deinit(struct cb_live_mappings *mappings)
{
	tdestroy(mappings->root, free);
	free(mappings->counts.items);
	free(mappings->logs.items);
	free(mappings->events.items);
}
