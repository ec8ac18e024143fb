#include "passes/lifetimes.h"

#include "callblame/regrowth.h"
#include "passes/process_heap.h"
#include "passes/unseen.h"

/* No allocator grants this much. */
#define TOO_LARGE (UINT64_C(1) << 56)

/* Marks the address of a block that was cut from the start of another. See cb_heap_carve(). */
#define CARVED (UINT64_C(1) << 63)
/* Marks an entry of no size, whose serial is the address of the block after this header. See
 * cb_heap_note_header(). */
#define HEADER (UINT64_C(1) << 62)

#define PAGE 4096
#define HEAPS (1 + CB_MOST_POOLS)

/* A process id, and the program that has it now. */
struct cb_heap_owner {
	uint64_t program; /* a serial number, or 0 between programs */
	uint64_t started;
	size_t threads;
	bool forked;			      /* and has made no exec since */
	struct cb_process_heap *heaps[HEAPS]; /* NULL until its first allocation */
};

/* An allocation that has not returned. */
struct open_call {
	const struct cb_name *name;
	struct cb_heap_rule rule;
	uint8_t heap;
	uint64_t level, caller, place;
	struct cb_live_block block, old; /* `block` has an address once the call has stored it */
	bool old_is_temporary;
	bool may_carve;
	struct {
		uint64_t level, address, size;
	} inner; /* the last call beneath it that asked for more than it did */
};

struct cb_heap_thread {
	uint64_t program; /* that it runs in, or 0 */
	uint64_t last_block[HEAPS];
	CB_ARRAY(struct open_call) calls; /* the outermost first */
};

void cb_lifetimes_init(struct cb_lifetimes *lifetimes, const struct cb_settings *settings,
		       struct cb_code_index *code, struct cb_event *event)
{
	lifetimes->profile = code->symboliser->profile;
	lifetimes->runtime.code = code;
	lifetimes->event = event;
	lifetimes->settings = settings;
	lifetimes->focuses = settings && cb_settings_filter(settings) && !settings->share_of_peak &&
			     (event->focus.known || !event->heaps.count);
	lifetimes->adds_to_blank = event->tree.sums[CB_CALLS] && !event->tree.values[CB_LEAKED];
}

static struct cb_event *event_of(const struct cb_lifetimes *lifetimes, unsigned heap)
{
	return heap ? lifetimes->pools[heap - 1] : lifetimes->event;
}

struct cb_error *cb_lifetimes_pool(struct cb_lifetimes *lifetimes, unsigned number,
				   struct cb_event **ret)
{
	struct cb_event **pool = &lifetimes->pools[number - 1];
	if (!*pool)
		CB_TRY(cb_profile_event(lifetimes->profile,
					cb_watches_pool(&lifetimes->settings->watch, number),
					CB_EVENT_PROBE, pool));
	*ret = *pool;
	return NULL;
}

static void drop_heaps(struct cb_heap_owner *process)
{
	for (unsigned i = 0; i < HEAPS; i++) {
		if (process->heaps[i])
			cb_process_heap_deinit(process->heaps[i]);
		free(process->heaps[i]);
	}
	*process = (struct cb_heap_owner){ 0 };
}

static struct cb_error *end_program(struct cb_lifetimes *lifetimes, struct cb_heap_owner *process)
{
	for (unsigned i = 0; i < HEAPS; i++) {
		if (!process->heaps[i])
			continue;
		lifetimes->reused += process->heaps[i]->reused;
		process->heaps[i]->inherits = process->forked;
		CB_TRY(cb_process_heap_state(process->heaps[i], event_of(lifetimes, i),
					     &lifetimes->runtime));
	}
	drop_heaps(process);
	return NULL;
}

static struct cb_error *find_thread(struct cb_lifetimes *lifetimes, struct cb_heap_owner *process,
				    uint64_t tid, struct cb_heap_thread **ret)
{
	CB_TRY(CB_KEYED_GET(&lifetimes->threads, &tid, sizeof(tid), ret));
	if ((*ret)->program == process->program)
		return NULL;
	(*ret)->program = process->program;
	(*ret)->calls.count = 0;
	process->threads++;
	return NULL;
}

static struct cb_error *start_heap(struct cb_lifetimes *lifetimes, struct cb_heap_owner *process,
				   const struct cb_heap_step *step)
{
	struct cb_process_heap *heap = process->heaps[step->heap] = malloc(sizeof(*heap));
	if (!heap)
		return &cb_no_memory;
	*heap = (struct cb_process_heap){ lifetimes->profile,
					  { .pid = step->task.pid },
					  process->started,
					  .is_pool = step->heap };
	const char *command = step->task.command;
	if (command)
		CB_TRY(cb_profile_text(heap->profile, command, strlen(command),
				       &heap->task.command));
	if (!lifetimes->focuses)
		return NULL;
	struct cb_stack_filter *filter = &lifetimes->filters[step->heap];
	if (!filter->event)
		*filter = (struct cb_stack_filter){ heap->profile, lifetimes->settings,
						    .event = event_of(lifetimes, step->heap) };
	if (!(heap->focus = malloc(sizeof(*heap))))
		return &cb_no_memory;
	*heap->focus =
		(struct cb_process_heap){ heap->profile, heap->task, .started = heap->started };
	return NULL;
}

static const struct cb_function *function_at(const struct cb_lifetimes *lifetimes, unsigned heap,
					     cb_node node)
{
	cb_frame frame = event_of(lifetimes, heap)->tree.links[node].frame;
	return &cb_profile_info(lifetimes->profile, frame)->function;
}

/* A call that an exception has left still looks open, so the stack has to show it too. */
static bool is_inside(const struct cb_lifetimes *lifetimes, const struct cb_heap_step *step,
		      const struct open_call *call)
{
	const struct cb_link *links = event_of(lifetimes, step->heap)->tree.links;
	for (cb_node node = links[step->node].parent; node != CB_ROOT; node = links[node].parent) {
		const struct cb_name *name = function_at(lifetimes, step->heap, node)->name;
		if (name &&
		    (step->heap ? name->form[CB_FORM_SIMPLE] == call->name->form[CB_FORM_SIMPLE]
				: name->allocator != NULL))
			return true;
	}
	return false;
}

/* Drops the calls from this level on, which did not return. Only the likes of operator new throw;
 * any other has given a block that was not seen. */
static void abandon(struct cb_lifetimes *lifetimes, struct cb_heap_thread *thread, uint64_t level)
{
	while (thread->calls.count && thread->calls.items[thread->calls.count - 1].level >= level) {
		const struct open_call *call = &thread->calls.items[--thread->calls.count];
		if (!call->rule.forwards && !call->name->scoped && !strstr(call->name->raw, "new"))
			lifetimes->unpaired = call->name;
	}
}

static struct cb_holder *context_of(struct cb_process_heap *heap, struct cb_live_block block)
{
	return &heap->holders.items[heap->holders.items[block.holder].context];
}

/* A pool's blocks end with the block or the mapping that holds them. One may fill all of a block
 * from malloc, but of two pools' blocks that are the same, neither holds the other. */
static void end_contents(struct cb_heap_owner *process, unsigned heap, struct cb_live_block block)
{
	for (unsigned pool = 1; block.size && pool < HEAPS; pool++)
		if (pool != heap && process->heaps[pool])
			cb_process_heap_sweep(process->heaps[pool], block.address & ~CARVED,
					      block.size, block.size - !!heap);
}

static struct cb_live_block remove_block(struct cb_process_heap *heap, uint64_t address,
					 bool may_be_carved)
{
	struct cb_live_block block = { 0 };
	if (may_be_carved && heap->has_carved)
		block = cb_process_heap_remove(heap, address | CARVED);
	if (!block.serial)
		block = cb_process_heap_remove(heap, address);
	uint64_t headed = block.serial ? 0 : cb_process_heap_remove(heap, address | HEADER).serial;
	return headed ? cb_process_heap_remove(heap, headed) : block;
}

static void free_block(struct cb_heap_owner *process, const struct cb_heap_thread *thread,
		       const struct cb_heap_step *step)
{
	struct cb_process_heap *heap = process->heaps[step->heap];
	struct cb_live_block block = { 0 };
	if (!heap || !(block = remove_block(heap, step->block, !step->spares_carved)).serial)
		return;
	end_contents(process, step->heap, block);
	struct cb_holder *context = context_of(heap, block);
	if (block.serial == thread->last_block[step->heap]) {
		heap->holders.items[block.holder].temporary++;
	} else if (context->may_replace) {
		context->may_replace = false;
		context->regrown +=
			cb_is_regrowth(block.size, context->last_size, &context->shrunk);
	}
}

static struct cb_error *begin_call(struct cb_lifetimes *lifetimes, struct cb_heap_owner *process,
				   struct cb_heap_thread *thread, const struct cb_heap_step *step)
{
	const struct cb_name *name = function_at(lifetimes, step->heap, step->node)->name;
	bool nested = false, jumped = false;
	abandon(lifetimes, thread, step->level + 1);
	CB_EACH (outer, &thread->calls) {
		jumped = outer->level == step->level && step->caller &&
			 outer->caller == step->caller && outer->name != name &&
			 (outer->heap || step->heap);
		if (outer->heap != step->heap || !(jumped || is_inside(lifetimes, step, outer)))
			continue;
		nested = true;
		if (step->size > outer->block.size)
			outer->inner = (typeof(outer->inner)){ step->level, .size = step->size };
	}
	/* A block belongs to the outermost allocator: that is the address that will be freed. */
	if (nested) {
		free_block(process, thread, step);
		return NULL;
	}
	if (!jumped)
		abandon(lifetimes, thread, step->level);
	if (step->heap) {
		struct cb_event *pool = event_of(lifetimes, step->heap);
		CB_TRY(cb_tree_add(&pool->tree, step->node, CB_CALLS, 1));
		CB_TRY(cb_profile_size(lifetimes->profile, pool, step->node, step->size, 1, 1));
	}
	struct cb_process_heap *heap = process->heaps[step->heap];
	struct open_call call = { name,
				  { .gives = CB_RETURNS_BLOCK, .frees = !!step->block },
				  step->heap,
				  step->level,
				  step->caller,
				  step->place,
				  .block = { .size = MIN(step->size, TOO_LARGE) } };
	if (name->allocator)
		call.rule = name->allocator->rule;
	struct cb_stack_filter *filter = &lifetimes->filters[step->heap];
	if (heap->focus)
		CB_TRY(cb_stack_filter_update(filter));
	bool kept = heap->focus && cb_stack_filter_keeps(filter, step->node);
	CB_TRY(cb_process_heap_holder(heap, step->node, call.block.size, kept, &call.block.holder));
	/* A trace misses many frees, so there a block that is in the way has ended. */
	const struct cb_module *module = function_at(lifetimes, step->heap, step->node)->module;
	call.may_carve = call.rule.forwards && lifetimes->event->kind == CB_EVENT_PROBE && module &&
			 !module->runtime;
	call.old = remove_block(heap, step->block, call.may_carve);
	call.old_is_temporary =
		call.old.serial && call.old.serial == thread->last_block[step->heap];
	if (call.rule.gives == CB_RESIZES_BLOCK)
		call.block.address = step->block;
	struct cb_holder *context = context_of(heap, call.block);
	context->last_size = step->size;
	context->may_replace = !call.rule.frees;
	context->regrown += call.old.serial && call.old.size < step->size;
	return CB_PUSH(&thread->calls, call);
}

static bool is_carved(const struct cb_lifetimes *lifetimes, const struct cb_process_heap *heap,
		      const struct open_call *call)
{
	struct cb_live_block arena = cb_process_heap_find(heap, call->block.address);
	return arena.serial && arena.size >= call->block.size &&
	       function_at(lifetimes, call->heap, heap->nodes.items[arena.holder])->name !=
		       call->name;
}

static struct cb_error *end_call(struct cb_lifetimes *lifetimes, struct cb_heap_owner *process,
				 struct cb_heap_thread *thread, uint64_t result)
{
	struct open_call call = thread->calls.items[--thread->calls.count];
	struct cb_process_heap *heap = process->heaps[call.heap];
	uint64_t *last_block = &thread->last_block[call.heap];
	if (call.rule.gives == CB_RETURNS_BLOCK)
		call.block.address = result;
	else if (call.rule.gives == CB_STORES_BLOCK ? (int)result : result < call.block.size)
		call.block.address = 0;
	else if (!call.block.address && call.block.size)
		lifetimes->unpaired = call.name;

	/* A realloc that fails keeps the old block, but one to no size frees it. */
	if (call.old.serial && !call.block.address && call.block.size &&
	    !call.rule.frees_on_failure) {
		*last_block = call.old_is_temporary ? 0 : *last_block;
		return cb_process_heap_add(heap, call.old);
	}
	if (call.old_is_temporary)
		heap->holders.items[call.old.holder].temporary++;
	if ((call.old.address & ~CARVED) != call.block.address)
		end_contents(process, call.heap, call.old);
	if (!call.block.address || call.block.size == TOO_LARGE)
		return NULL;
	if (call.may_carve && is_carved(lifetimes, heap, &call)) {
		call.block.address |= CARVED;
		heap->has_carved = true;
	}
	if (call.inner.address &&
	    call.block.address - call.inner.address - 1 < call.inner.size - 1) {
		const struct cb_live_block header = { call.inner.address | HEADER, 0,
						      call.block.address, call.block.holder };
		cb_process_heap_remove(heap, header.address);
		CB_TRY(cb_process_heap_add(heap, header));
	}
	*last_block = call.block.serial = ++lifetimes->serial;
	return cb_process_heap_add(heap, call.block);
}

static struct cb_error *end_thread(struct cb_lifetimes *lifetimes, struct cb_heap_owner *process,
				   struct cb_heap_thread *thread)
{
	free(thread->calls.items);
	*thread = (struct cb_heap_thread){ 0 };
	return --process->threads ? NULL : end_program(lifetimes, process);
}

struct cb_error *cb_lifetimes_step(void *context, const struct cb_heap_step *step)
{
	struct cb_lifetimes *lifetimes = context;
	const struct cb_task *task = &step->task;
	struct cb_heap_owner *process;
	struct cb_heap_thread *thread;
	CB_TRY(CB_KEYED_GET(&lifetimes->processes, &task->pid, sizeof(task->pid), &process));
	/* A child's heap starts empty: the blocks that it inherits are its parent's. */
	bool forks = step->kind == CB_STEP_START && task->tid == task->pid;
	process->forked &= step->kind != CB_STEP_EXEC;
	if (forks || step->kind == CB_STEP_EXEC)
		CB_TRY(end_program(lifetimes, process));
	if (!process->program) {
		*process = (struct cb_heap_owner){ ++lifetimes->serial, .started = step->time,
						   .forked = forks };
		CB_TRY(find_thread(lifetimes, process, task->pid, &thread));
	}
	CB_TRY(find_thread(lifetimes, process, task->tid, &thread));
	if (step->kind == CB_STEP_ALLOCATE && !process->heaps[step->heap])
		CB_TRY(start_heap(lifetimes, process, step));
	for (unsigned i = 0; i < HEAPS; i++)
		if (process->heaps[i])
			CB_TRY(cb_process_heap_advance(process->heaps[i], step->time));
	switch (step->kind) {
	case CB_STEP_FREE:
		free_block(process, thread, step);
		return NULL;
	case CB_STEP_UNMAP:
		end_contents(
			process, 0,
			(struct cb_live_block){ step->block, .size = roundup(step->size, PAGE) });
		return NULL;
	case CB_STEP_ALLOCATE:
		return begin_call(lifetimes, process, thread, step);
	case CB_STEP_STORE:
		CB_EACH (call, &thread->calls)
			if (call->place == step->place)
				call->block.address = step->block;
		return NULL;
	case CB_STEP_RETURN:
		CB_EACH (call, &thread->calls)
			if (call->inner.size && !call->inner.address &&
			    call->inner.level == step->level)
				call->inner.address = step->block;
		/* After a tail call from a pool into another heap, one return ends both calls. */
		abandon(lifetimes, thread, step->level + 1);
		while (thread->calls.count &&
		       thread->calls.items[thread->calls.count - 1].level == step->level)
			CB_TRY(end_call(lifetimes, process, thread, step->block));
		return NULL;
	case CB_STEP_EXIT:
		return end_thread(lifetimes, process, thread);
	default:
		return NULL;
	}
}

struct cb_error *cb_lifetimes_finish(struct cb_lifetimes *lifetimes, const char *lack)
{
	if (!lack && lifetimes->adds_to_blank)
		lack = "it was left blank, since one of the inputs does not have it";
	CB_EACH (process, &lifetimes->processes)
		CB_TRY(end_program(lifetimes, *process));
	for (unsigned i = 0; i < HEAPS; i++)
		if (lack && event_of(lifetimes, i))
			CB_TRY(cb_blank_blocks(lifetimes->profile, event_of(lifetimes, i), lack));
		else if (lifetimes->filters[i].event)
			CB_TRY(cb_stack_filter_finish(&lifetimes->filters[i]));
	return NULL;
}

void cb_lifetimes_deinit(struct cb_lifetimes *lifetimes)
{
	CB_EACH (process, &lifetimes->processes)
		drop_heaps(*process);
	CB_EACH (thread, &lifetimes->threads)
		free((*thread)->calls.items);
	CB_KEYED_DEINIT(&lifetimes->processes);
	CB_KEYED_DEINIT(&lifetimes->threads);
	for (unsigned i = 0; i < HEAPS; i++)
		cb_stack_filter_deinit(&lifetimes->filters[i]);
	cb_runtime_blocks_deinit(&lifetimes->runtime);
}
