#include "sources/uftrace/heap_steps.h"

#include "sources/uftrace/spaces.h"

#define RECIPE "record with `uftrace record -a`, adding -l for C++, or with `callblame run`"

static bool has_values(const struct cb_uf_function *function)
{
	const struct cb_uf_payload *entry = &function->payloads[0];
	const struct cb_heap_rule *rule = &function->rule;
	return (!rule->frees || entry->block_item) && (!function->unmaps || entry->length_item) &&
	       (!rule->gives || (entry->size_item && function->payloads[1].block_item));
}

struct cb_error *cb_uf_lacks_steps(const struct cb_uf_recording *recording, const char **ret)
{
	struct cb_profile *profile = recording->profile;
	const struct cb_name *lacking = NULL, *storing = NULL;
	bool any = false;
	CB_EACH (item, &recording->functions) {
		const struct cb_uf_function *function = *item;
		if (!function->name || !cb_rule_uses_heap(&function->rule))
			continue;
		if (function->rule.gives == CB_STORES_BLOCK)
			storing = function->name;
		else if (!has_values(function))
			lacking = function->name;
		else
			any |= function->rule.gives;
	}
	*ret = NULL;
	if (!any)
		*ret = RECIPE;
	else if (lacking)
		CB_TRY(cb_profile_printf(profile, ret,
					 "the trace lacks the arguments or the result of %s; add "
					 "them with -A and -R, or " RECIPE,
					 lacking->form[CB_FORM_SIMPLE]));
	else if (storing)
		CB_TRY(cb_profile_printf(profile, ret,
					 "uftrace cannot record the block that %s stores; record "
					 "with `callblame run`",
					 storing->form[CB_FORM_SIMPLE]));
	else if (cb_uf_options_filter(&recording->info.options) || recording->info.options.pauses)
		*ret = "the recording's filters may have dropped frees; without them, " RECIPE;
	else if (recording->incomplete)
		*ret = "the trace lacks some records; record again with `uftrace record -a -b 4m`, "
		       "or with `callblame run`";
	return NULL;
}

/* A place in a thread's log. */
struct cursor {
	struct cb_uf_task *task;
	uint64_t time; /* of its step, or before it has one of its first record */
	struct cb_uf_steps steps;
	size_t at, chunks;
};

struct merger {
	FILE *file;
	CB_ARRAY(struct cursor) cursors; /* by process */
	/* The cursors of one process, as a binary heap by time. */
	CB_ARRAY(struct cursor *) queue;
};

static void merger_deinit(struct merger *merger)
{
	CB_EACH (cursor, &merger->cursors)
		free(cursor->steps.items);
	free(merger->cursors.items);
	free(merger->queue.items);
}

/* A scout may have logged a program's own valloc, which only its frame tells from an allocator. */
static enum cb_step_kind kind_of(const struct cb_uf_step *step)
{
	const struct cb_uf_function *function = step->function;
	if (function->rule.gives)
		return step->exit ? CB_STEP_RETURN : CB_STEP_ALLOCATE;
	if (!function->rule.frees || step->exit)
		return CB_NO_STEP;
	return function->unmaps ? CB_STEP_UNMAP : CB_STEP_FREE;
}

/* Leaves the cursor with no steps at the end of its log. */
static struct cb_error *move_on(struct cursor *cursor, FILE *file)
{
	do {
		if (++cursor->at >= cursor->steps.count) {
			cursor->at = 0;
			CB_TRY(cb_uf_step_log_take(&cursor->task->steps, file, cursor->chunks++,
						   &cursor->steps));
		}
		if (!cursor->steps.count)
			return NULL;
	} while (!kind_of(&cursor->steps.items[cursor->at]));
	cursor->time = cursor->steps.items[cursor->at].time;
	return NULL;
}

static void sift_down(struct cursor **queue, size_t count)
{
	for (size_t at = 0, child; (child = 2 * at + 1) < count; at = child) {
		child += child + 1 < count && queue[child + 1]->time < queue[child]->time;
		struct cursor *parent = queue[at];
		if (parent->time <= queue[child]->time)
			return;
		queue[at] = queue[child];
		queue[child] = parent;
	}
}

static const struct cb_uf_image *image_of(const struct cb_uf_space *space)
{
	return space ? space->image : NULL;
}

static struct cb_error *merge_process(struct merger *merger, cb_step_handler *handle, void *context)
{
	struct cursor **queue = merger->queue.items;
	struct cb_uf_process *process = queue[0]->task->process;
	uint64_t until;
	const struct cb_uf_space *last = cb_uf_space_at(process, UINT64_MAX, &until);
	const struct cb_uf_image *image = image_of(process->inherited);
	struct cb_heap_step edge = { image ? CB_STEP_START : CB_STEP_EXEC, .time = queue[0]->time };
	edge.task.pid = edge.task.tid = process->pid;
	CB_TRY(handle(context, &edge));
	edge.kind = CB_STEP_EXEC;
	for (size_t count = merger->queue.count; count; sift_down(queue, count)) {
		struct cursor *next = queue[0];
		if (next->steps.count) {
			const struct cb_uf_step *logged = &next->steps.items[next->at];
			const struct cb_uf_image *now = image_of(logged->space);
			const struct cb_heap_step step = {
				.kind = kind_of(logged),
				.heap = logged->function->heap,
				.node = logged->node,
				.task = { edge.task.pid, next->task->tid,
					  now ? cb_basename(now->program) : NULL },
				.time = logged->time,
				.level = logged->level,
				.block = logged->block,
				.size = logged->size,
			};
			edge.time = step.time;
			if (image && now != image)
				CB_TRY(handle(context, &edge));
			image = now;
			CB_TRY(handle(context, &step));
		}
		CB_TRY(move_on(next, merger->file));
		if (!next->steps.count)
			queue[0] = queue[--count];
	}
	/* Nothing more is to come under this process id, so its blocks need not be kept. */
	edge.kind = image_of(last) == image ? CB_STEP_START : CB_STEP_EXEC;
	return handle(context, &edge);
}

static int compare_cursors(const void *left, const void *right)
{
	const struct cursor *a = left, *b = right;
	uint64_t first = a->task->process->pid, second = b->task->process->pid;
	return first != second ? CB_ORDER(first, second) : CB_ORDER(a->time, b->time);
}

struct cb_error *cb_uf_read_steps(struct cb_uf_recording *recording, cb_step_handler *handle,
				  void *context)
{
	CB_SCOPED(merger, merger);
	merger.file = recording->step_file;
	CB_EACH (task, &recording->tasks.threads)
		if (task->size)
			CB_TRY(CB_PUSH(&merger.cursors,
				       (struct cursor){ task, .time = task->first_time }));
	CB_SORT(&merger.cursors, compare_cursors);
	CB_EACH (cursor, &merger.cursors) {
		CB_TRY(CB_PUSH(&merger.queue, cursor));
		if (cursor + 1 < cursor_end && cursor[1].task->process == cursor->task->process)
			continue;
		CB_TRY(merge_process(&merger, handle, context));
		merger.queue.count = 0;
	}
	return NULL;
}
