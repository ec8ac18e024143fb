#include "recorder/lost/roots.h"

#include <fcntl.h>
#include <sys/param.h>

#include "recorder/lost/disguised.h"
#include "recorder/lost/kernel.h"
#include "recorder/modules.h"

/* To ask about a TiB of untouched pages takes a third of a second. ASan's shadow has sixteen. */
#define WIDEST (UINT64_C(1) << 42)
/* An allocator's frames take less stack than this. */
#define DEEPEST_REALLOC (64 << 10)
#define CHUNK_HEADER (2 * sizeof(uintptr_t))
/* glibc's HEAP_MAX_SIZE, the most that its heap_info takes, and the least that its bins do. */
#define ARENA_ALIGNMENT (UINT64_C(64) << 20)
#define HEAP_HEADER 64
#define ARENA_SIZE 2048

/* A line of /proc/self/maps. */
struct area {
	struct cb_addresses span;
	const char *rights, *name; /* the latter ends in a newline */
	bool after_guard;
};

#define EACH_THREAD(thread, roots)                                                                 \
	for (const struct cb_held_thread *thread = next_thread(roots, NULL); thread;               \
	     thread = next_thread(roots, thread))

static const struct cb_held_thread *next_thread(const struct cb_roots *roots,
						const struct cb_held_thread *last)
{
	if (!last && roots->exiting)
		return roots->exiting;
	size_t index = !last || last == roots->exiting ? 0 : (size_t)(last - roots->held) + 1;
	return index < roots->held_count ? &roots->held[index] : NULL;
}

static bool is_in(struct cb_addresses span, uintptr_t address)
{
	return address - span.start < span.end - span.start;
}

static struct cb_addresses span_of(const void *start, size_t size)
{
	return (struct cb_addresses){ (uintptr_t)start, (uintptr_t)start + size };
}

/* The index of the first heap that ends after an address. */
static size_t heap_after(const struct cb_roots *roots, uintptr_t address)
{
	size_t low = 0;
	for (size_t high = roots->heap_count; low < high;) {
		size_t middle = (low + high) / 2;
		if (roots->heaps[middle].end <= address)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

/* The second pass reads heaps in order of address, which is faster than block by block. */
static void follow_heap(const struct cb_roots *roots, struct cb_addresses span)
{
	if (roots->marks->disguises.pairs)
		cb_marks_follow(roots->marks, span, CB_FROM_HEAP);
}

/* The kernel merges neighbouring mappings, so an area may hold the program's and an allocator's. */
static void follow_around_heaps(const struct cb_roots *roots, struct cb_addresses span,
				enum cb_word_source source)
{
	for (size_t i = heap_after(roots, span.start);
	     i < roots->heap_count && roots->heaps[i].start < span.end; i++) {
		cb_marks_follow(roots->marks,
				(struct cb_addresses){ span.start, roots->heaps[i].start }, source);
		follow_heap(roots, (struct cb_addresses){ MAX(span.start, roots->heaps[i].start),
							  MIN(span.end, roots->heaps[i].end) });
		span.start = roots->heaps[i].end;
	}
	cb_marks_follow(roots->marks, span, source);
}

/* A thread may run on a stack that it has made within its own, above frames that are live. */
static bool may_be_nested(const struct cb_held_thread *thread)
{
	uintptr_t local = thread->tp + ((uintptr_t)&cb_local - cb_thread_pointer());
	if (!cb_probe(local) || !cb_probe(local + sizeof(cb_local) - 1))
		return true;
	const struct cb_local *its = cb_pointer(local);
	return thread->sp - its->signal_stack < its->signal_stack_size ||
	       is_in(its->lent_stacks, thread->sp);
}

/* The part of an area that holds frames which have returned, or that of a thread which has ended.
 */
static struct cb_addresses dead_stack(const struct cb_roots *roots, const struct area *area)
{
	struct cb_addresses span = area->span, dead = { span.end, span.end }, kept;
	bool is_main = cb_after(area->name, "[stack]"), in_use = false;
	uintptr_t lowest = span.end;
	EACH_THREAD(thread, roots)
	{
		bool runs_here = is_in(span, thread->sp), lives_here = is_in(span, thread->tp);
		in_use |= runs_here || lives_here;
		lowest = runs_here ? MIN(lowest, thread->sp) : lowest;
		if (!runs_here || !(is_main ? thread->is_main : lives_here) ||
		    may_be_nested(thread))
			continue;
		uintptr_t bottom = is_main ? span.start : cb_stack_bottom(thread->tp);
		if (is_in(span, bottom) && (is_main || thread->sp < thread->tp))
			dead.start = MIN(dead.start, bottom);
	}
	if (in_use)
		return (struct cb_addresses){ dead.start, MAX(dead.start, lowest) };
	/* glibc keeps the stacks of threads that have ended, for the next. */
	if (!area->after_guard || !cb_stack_owner(span.end, &kept))
		return dead;
	cb_marks_follow(roots->marks, kept, CB_FROM_ROOT);
	return span;
}

static bool is_root(const struct area *area)
{
	const char *name = area->name;
	if (area->rights[0] != 'r' || cb_after(name, "/memfd:callblame ") || cb_after(name, "[v"))
		return false;
	/* To read a device's memory can have effects. */
	if (cb_after(name, "/dev/") && !cb_after(name, "/dev/zero") && !cb_after(name, "/dev/shm/"))
		return false;
	return area->rights[1] == 'w' || *name != '/';
}

/* What brk has mapped is malloc's, unless the program asked for it. */
static void follow_break(const struct cb_roots *roots, struct cb_addresses span)
{
	if (!roots->marks->thread->process->started_here) {
		follow_around_heaps(roots, span, CB_FROM_INHERITED);
		return;
	}
	follow_heap(roots, span);
	for (size_t i = 0; i < roots->own_count; i++) {
		struct cb_addresses own = roots->heaps[roots->heap_count + i];
		cb_marks_follow(
			roots->marks,
			(struct cb_addresses){ MAX(own.start, span.start), MIN(own.end, span.end) },
			CB_FROM_ROOT);
	}
}

/* A module's zeroed data may share an area with the mapping above it. */
static void follow_area(const struct cb_roots *roots, const struct area *area)
{
	struct cb_addresses span = area->span;
	const struct cb_loaded *module = cb_modules_find(span.start);
	if (module) {
		bool is_libc = cb_after(cb_file_name(module->map->l_name), "libc.so");
		span.start = MIN(module->end, span.end);
		if (!module->is_recorder)
			cb_marks_follow(roots->marks,
					(struct cb_addresses){ area->span.start, span.start },
					is_libc ? CB_FROM_LIBC : CB_FROM_ROOT);
	}
	if (cb_after(area->name, "[heap]")) {
		follow_break(roots, span);
		return;
	}
	struct cb_addresses dead = dead_stack(roots, area);
	follow_around_heaps(roots, (struct cb_addresses){ span.start, dead.start }, CB_FROM_ROOT);
	follow_around_heaps(roots, (struct cb_addresses){ MAX(span.start, dead.end), span.end },
			    CB_FROM_ROOT);
}

/* START-END RIGHTS OFFSET DEVICE INODE NAME. `area` comes with the line before. */
static const char *read_area(const char *at, struct area *area)
{
	uintptr_t guard_end = area->rights && cb_after(area->rights, "---p") ? area->span.end : 0;
	at = cb_read_number(at, 16, &area->span.start) + 1;
	at = area->rights = cb_read_number(at, 16, &area->span.end) + 1;
	area->after_guard = area->span.start == guard_end;
	for (unsigned fields = 0; *at != '\n' && (fields < 4 || *at == ' '); at++)
		fields += *at == ' ';
	for (area->name = at; *at != '\n';)
		at++;
	return at + 1;
}

/* The end of what the allocator has mapped from an address on with no gap, or else the address. */
static uintptr_t end_of_heaps(const struct cb_roots *roots, uintptr_t address, uintptr_t limit)
{
	for (size_t i = heap_after(roots, address);
	     i < roots->heap_count && roots->heaps[i].start <= address && address < limit; i++)
		address = roots->heaps[i].end;
	return MIN(address, limit);
}

/* A heap whose mremap is not logged yet may have given its place to the recorder's own memory. */
static void follow_in_roots(const struct cb_roots *roots, const cb_scratch_text *maps,
			    struct cb_addresses span, enum cb_word_source source)
{
	struct area area = { 0 };
	for (const char *at = maps->items;
	     at < maps->items + maps->count && MAX(span.start, area.span.end) < span.end;) {
		at = read_area(at, &area);
		if (is_root(&area))
			cb_marks_follow(roots->marks,
					(struct cb_addresses){ MAX(span.start, area.span.start),
							       MIN(span.end, area.span.end) },
					source);
	}
}

/* Where a range runs into a thread's arena, or else its end. glibc aligns the arena's first heap,
 * and starts it with a pointer to the arena, which follows. */
static uintptr_t first_arena(struct cb_addresses span)
{
	for (uintptr_t heap = roundup(span.start - ARENA_SIZE, ARENA_ALIGNMENT); heap < span.end;
	     heap += ARENA_ALIGNMENT)
		if (cb_probe(heap) && *(const uintptr_t *)cb_pointer(heap) - heap <= HEAP_HEADER)
			return MAX(heap, span.start);
	return span.end;
}

/* Most of the addresses are not the block's, and lead to an arena's bins or to other blocks. */
static void follow_as_blocks(const struct cb_roots *roots, const cb_scratch_text *maps,
			     struct cb_addresses program_break, struct cb_addresses words,
			     uint64_t size)
{
	for (uintptr_t at = words.start; at < words.end; at += sizeof(uintptr_t)) {
		uintptr_t start = cb_probe(at) ? *(const uintptr_t *)cb_pointer(at) : 0;
		uintptr_t end = start + CHUNK_HEADER + size;
		end = is_in(program_break, start) ? MIN(end, program_break.end)
						  : end_of_heaps(roots, start, end);
		uintptr_t arena =
			start < end ? first_arena((struct cb_addresses){ start, end }) : end;
		follow_in_roots(roots, maps, (struct cb_addresses){ start, arena }, CB_FROM_ROOT);
		follow_in_roots(roots, maps, (struct cb_addresses){ arena, end }, CB_FROM_LIBC);
	}
}

/* During a realloc the table has neither the old block nor the new. Both are among the addresses in
 * the thread's registers and in the allocator's frames. */
static void follow_realloc(const struct cb_roots *roots, const cb_scratch_text *maps,
			   struct cb_addresses program_break, const struct cb_call *call)
{
	EACH_THREAD(thread, roots)
	{
		if ((uintptr_t)(call + 1) - thread->sp >= DEEPEST_REALLOC)
			continue;
		/* A request may be far larger than any block, and then fails. */
		uint64_t size = MIN(call->size, WIDEST);
		follow_as_blocks(roots, maps, program_break,
				 span_of(thread->registers, CB_GENERAL_WORDS * sizeof(uintptr_t)),
				 size);
		follow_as_blocks(roots, maps, program_break,
				 (struct cb_addresses){ thread->sp & -sizeof(uintptr_t),
							(uintptr_t)(call + 1) },
				 size);
	}
}

static enum cb_scan_result follow_areas(const struct cb_roots *roots, const cb_scratch_text *maps)
{
	const char *end = maps->items + maps->count;
	struct area area = { 0 };
	struct cb_addresses program_break = { 0 };
	uint64_t width = 0;
	for (const char *at = maps->items; at < end;) {
		at = read_area(at, &area);
		width += is_root(&area) ? area.span.end - area.span.start : 0;
		if (cb_after(area.name, "[heap]"))
			program_break =
				(struct cb_addresses){ program_break.start ? program_break.start
									   : area.span.start,
						       area.span.end };
	}
	if (width > WIDEST)
		return CB_SCAN_TOO_WIDE;
	for (const struct cb_thread *thread = roots->marks->thread->process->threads; thread;
	     thread = thread->next)
		if (thread->reallocating)
			follow_realloc(roots, maps, program_break, thread->reallocating);
	for (const char *at = maps->items; at < end && roots->marks->unmarked;) {
		at = read_area(at, &area);
		if (is_root(&area))
			follow_area(roots, &area);
	}
	return CB_SCAN_DONE;
}

static void follow_registers(const struct cb_roots *roots)
{
	EACH_THREAD(thread, roots)
	cb_marks_follow(roots->marks, span_of(thread->registers, sizeof(thread->registers)),
			CB_FROM_BLOCK);
}

/* The kernel's pointers and disguised ones are rare, so they are sought only if blocks are left. */
static enum cb_scan_result follow_passes(const struct cb_roots *roots, const cb_scratch_text *maps)
{
	struct cb_marks *marks = roots->marks;
	enum cb_scan_result result = follow_areas(roots, maps);
	if (result != CB_SCAN_DONE || !marks->unmarked || !cb_disguises_begin(marks))
		return result;
	result = cb_kernel_follow(marks, roots->exiting);
	cb_marks_follow(marks, span_of(roots->values, roots->value_count * sizeof(*roots->values)),
			CB_FROM_BLOCK);
	follow_registers(roots);
	follow_areas(roots, maps);
	cb_disguises_end(marks);
	for (const char *at = maps->items; at < maps->items + maps->count;) {
		struct area area = { 0 };
		at = read_area(at, &area);
		/* The kernel does not say which requests of io_submit() are in flight. */
		if (cb_after(area.name, "/[aio]"))
			result = CB_SCAN_IN_FLIGHT;
	}
	return marks->unmarked ? result : CB_SCAN_DONE;
}

enum cb_scan_result cb_roots_follow(const struct cb_roots *roots)
{
	follow_registers(roots);
	if (!roots->marks->unmarked)
		return CB_SCAN_DONE;
	cb_scratch_text maps = { 0 };
	/* /proc/self has no maps once the main thread has ended. */
	enum cb_scan_result result =
		cb_scan_result_of(cb_scratch_read(&maps, AT_FDCWD, "/proc/thread-self/maps"));
	if (result == CB_SCAN_DONE)
		result = follow_passes(roots, &maps);
	cb_scratch_free(maps.items, maps.size);
	return result;
}
