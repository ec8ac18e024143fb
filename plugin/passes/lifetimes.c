#include "passes/lifetimes.h"

#include "callblame/regrowth.h"
#include "passes/process_heap.h"
#include "passes/unseen.h"

/* No allocator grants this much. */
#define TOO_LARGE (UINT64_C(1) << 56)

/* A process id, and the program that has it now. */
struct cb_heap_owner {
	struct cb_process_heap *heap; /* NULL between programs */
	uint64_t program;	      /* a serial number */
	size_t threads;
};

/* An allocation that has not returned. */
struct open_call {
	const struct cb_name *name;
	struct cb_heap_rule rule;
	uint64_t level, place;
	struct cb_live_block block, old; /* `block` has an address once the call has stored it */
	bool old_is_temporary;
};

struct cb_heap_thread {
	uint64_t program; /* that it runs in, or 0 */
	uint64_t last_block;
	CB_ARRAY(struct open_call) calls; /* the outermost first */
};

void cb_lifetimes_init(struct cb_lifetimes *lifetimes, struct cb_code_index *code,
		       struct cb_event *event)
{
	lifetimes->profile = code->symboliser->profile;
	lifetimes->runtime.code = code;
	lifetimes->event = event;
	lifetimes->adds_to_blank = event->tree.sums[CB_CALLS] && !event->tree.values[CB_LEAKED];
}

static void drop_heap(struct cb_heap_owner *process)
{
	if (process->heap)
		cb_process_heap_deinit(process->heap);
	free(process->heap);
	*process = (struct cb_heap_owner){ 0 };
}

static struct cb_error *end_program(struct cb_lifetimes *lifetimes, struct cb_heap_owner *process)
{
	if (process->heap && process->heap->holders.count) {
		lifetimes->reused += process->heap->reused;
		CB_TRY(cb_process_heap_state(process->heap, lifetimes->event, &lifetimes->runtime));
	}
	drop_heap(process);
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

static struct cb_error *start_program(struct cb_lifetimes *lifetimes, struct cb_heap_owner *process,
				      const struct cb_heap_step *step)
{
	if (!(process->heap = malloc(sizeof(*process->heap))))
		return &cb_no_memory;
	*process->heap = (struct cb_process_heap){ lifetimes->profile,
						   { .pid = step->task.pid },
						   .started = step->time };
	process->program = ++lifetimes->serial;
	struct cb_heap_thread *first;
	return find_thread(lifetimes, process, step->task.pid, &first);
}

static const struct cb_name *name_at(const struct cb_lifetimes *lifetimes, cb_node node)
{
	cb_frame frame = lifetimes->event->tree.links[node].frame;
	return cb_profile_info(lifetimes->profile, frame)->function.name;
}

static struct cb_error *is_called_by_allocator(struct cb_lifetimes *lifetimes, cb_node node,
					       bool *ret)
{
	const struct cb_link *links = lifetimes->event->tree.links;
	CB_TRY(CB_RESERVE(&lifetimes->within, (size_t)node + 1));
	for (cb_node next; (next = (cb_node)lifetimes->within.count) <= node;) {
		const struct cb_name *name = next ? name_at(lifetimes, next) : NULL;
		lifetimes->within.items[lifetimes->within.count++] =
			(name && name->allocator) ||
			(next && lifetimes->within.items[links[next].parent]);
	}
	*ret = lifetimes->within.items[links[node].parent];
	return NULL;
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

static void free_block(struct cb_process_heap *heap, const struct cb_heap_thread *thread,
		       uint64_t address)
{
	struct cb_live_block block = cb_process_heap_remove(heap, address);
	if (!block.serial)
		return;
	if (block.serial == thread->last_block) {
		heap->holders.items[block.holder].temporary++;
		return;
	}
	struct cb_holder *context = context_of(heap, block);
	context->regrown += context->may_replace &&
			    cb_is_regrowth(block.size, context->last_size, &context->shrunk);
	context->may_replace = false;
}

static struct cb_error *begin_call(struct cb_lifetimes *lifetimes, struct cb_process_heap *heap,
				   struct cb_heap_thread *thread, const struct cb_heap_step *step)
{
	/* A call that was left by an exception may still be open, so the stack has to agree. */
	bool nested = false;
	abandon(lifetimes, thread, step->level + 1);
	if (thread->calls.count)
		CB_TRY(is_called_by_allocator(lifetimes, step->node, &nested));
	/* A block belongs to the outermost allocator: that is the address that will be freed. */
	if (nested) {
		free_block(heap, thread, step->block);
		return NULL;
	}
	abandon(lifetimes, thread, step->level);
	const struct cb_name *name = name_at(lifetimes, step->node);
	struct open_call call = { name,
				  { .gives = CB_RETURNS_BLOCK },
				  step->level,
				  step->place,
				  .block = { .size = MIN(step->size, TOO_LARGE) } };
	if (name->allocator)
		call.rule = name->allocator->rule;
	CB_TRY(cb_process_heap_holder(heap, step->node, call.block.size, &call.block.holder));
	call.old = cb_process_heap_remove(heap, step->block);
	call.old_is_temporary = call.old.serial && call.old.serial == thread->last_block;
	if (call.rule.gives == CB_RESIZES_BLOCK)
		call.block.address = step->block;
	struct cb_holder *context = context_of(heap, call.block);
	context->last_size = step->size;
	context->may_replace = !call.rule.frees;
	context->regrown += call.old.serial && call.old.size < step->size;
	return CB_PUSH(&thread->calls, call);
}

static struct cb_error *end_call(struct cb_lifetimes *lifetimes, struct cb_process_heap *heap,
				 struct cb_heap_thread *thread, const struct cb_heap_step *step)
{
	abandon(lifetimes, thread, step->level + 1);
	if (!thread->calls.count ||
	    thread->calls.items[thread->calls.count - 1].level != step->level)
		return NULL;
	struct open_call call = thread->calls.items[--thread->calls.count];
	if (call.rule.gives == CB_RETURNS_BLOCK)
		call.block.address = step->block;
	else if (call.rule.gives == CB_STORES_BLOCK ? (int)step->block
						    : step->block < call.block.size)
		call.block.address = 0;
	else if (!call.block.address && call.block.size)
		lifetimes->unpaired = call.name;

	/* A realloc that fails keeps the old block, but one to no size frees it. */
	if (call.old.serial && !call.block.address && call.block.size &&
	    !call.rule.frees_on_failure) {
		thread->last_block = call.old_is_temporary ? 0 : thread->last_block;
		return cb_process_heap_add(heap, call.old);
	}
	if (call.old_is_temporary)
		heap->holders.items[call.old.holder].temporary++;
	if (!call.block.address || call.block.size == TOO_LARGE)
		return NULL;
	thread->last_block = call.block.serial = ++lifetimes->serial;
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
	if (step->kind == CB_STEP_EXEC || (step->kind == CB_STEP_START && task->tid == task->pid))
		CB_TRY(end_program(lifetimes, process));
	if (!process->heap)
		CB_TRY(start_program(lifetimes, process, step));
	struct cb_process_heap *heap = process->heap;
	if (!heap->task.command && task->command)
		CB_TRY(cb_profile_text(lifetimes->profile, task->command, strlen(task->command),
				       &heap->task.command));
	CB_TRY(find_thread(lifetimes, process, task->tid, &thread));
	CB_TRY(cb_process_heap_advance(heap, step->time));
	switch (step->kind) {
	case CB_STEP_FREE:
		free_block(heap, thread, step->block);
		return NULL;
	case CB_STEP_ALLOCATE:
		return begin_call(lifetimes, heap, thread, step);
	case CB_STEP_STORE:
		CB_EACH (call, &thread->calls)
			if (call->place == step->place)
				call->block.address = step->block;
		return NULL;
	case CB_STEP_RETURN:
		return end_call(lifetimes, heap, thread, step);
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
	if (lack)
		return cb_blank_blocks(lifetimes->profile, lifetimes->event, lack);
	CB_EACH (process, &lifetimes->processes)
		CB_TRY(end_program(lifetimes, *process));
	return NULL;
}

void cb_lifetimes_deinit(struct cb_lifetimes *lifetimes)
{
	CB_EACH (process, &lifetimes->processes)
		drop_heap(*process);
	CB_EACH (thread, &lifetimes->threads)
		free((*thread)->calls.items);
	CB_KEYED_DEINIT(&lifetimes->processes);
	CB_KEYED_DEINIT(&lifetimes->threads);
	free(lifetimes->within.items);
	cb_runtime_blocks_deinit(&lifetimes->runtime);
}
