#include "sources/uftrace/heap_steps.h"

#include "callblame/lines.h"
#include "sources/uftrace/walk.h"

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

/* A thread that is being read. They share one worker, and each lends it its space and buffer. */
struct cursor {
	struct cb_uf_task *task;
	uint64_t time; /* of its next step, or before it is opened of its first record */
	struct cb_uf_walk walk;
	struct cb_buf path;
	const struct cb_uf_space *space;
	char *buffer;
};

struct merger {
	struct cb_uf_worker worker;
	CB_ARRAY(struct cursor) cursors; /* by process */
	/* The cursors of one process, as a binary heap by time. */
	CB_ARRAY(struct cursor *) queue;
};

static void close_cursor(struct cursor *cursor)
{
	cb_close_guard(&cursor->walk.fd);
	cb_uf_walk_deinit(&cursor->walk);
	cb_buf_deinit(&cursor->path);
	free(cursor->buffer);
	*cursor = (struct cursor){ cursor->task, cursor->time, .walk.fd = -1 };
}

static void merger_deinit(struct merger *merger)
{
	CB_EACH (cursor, &merger->cursors)
		close_cursor(cursor);
	free(merger->cursors.items);
	free(merger->queue.items);
	cb_uf_worker_deinit(&merger->worker);
}

static struct cb_error *open_cursor(struct cb_uf_worker *worker, struct cursor *cursor)
{
	cb_uf_task_path(&cursor->path, worker->recording, cursor->task);
	CB_TRY(cb_buf_check(&cursor->path));
	cursor->walk = (struct cb_uf_walk){ worker, cursor->task, cursor->path.data, .fd = -1 };
	return cb_open_regular(cursor->path.data, &cursor->walk.fd);
}

/* Leaves the walk with no step at the end of its records. */
static struct cb_error *find_step(struct cb_uf_walk *walk)
{
	walk->step.kind = CB_NO_STEP;
	for (size_t got = 1; got && !walk->step.kind && !walk->stopped;) {
		const char *before = walk->at;
		if (cb_uf_walk_has_record(walk))
			CB_TRY(cb_uf_walk_advance(walk));
		if (walk->at == before)
			CB_TRY(cb_uf_walk_read(walk, UINT64_MAX, &got));
	}
	return NULL;
}

static struct cb_error *move_on(struct cb_uf_worker *worker, struct cursor *cursor)
{
	if (!cursor->walk.worker)
		CB_TRY(open_cursor(worker, cursor));
	CB_TRY(cb_uf_worker_enter(worker, cursor->space));
	worker->buffer = cursor->buffer;
	struct cb_error *err = find_step(&cursor->walk);
	cursor->buffer = worker->buffer;
	worker->buffer = NULL;
	cursor->space = worker->space;
	cursor->time = cursor->walk.time;
	return err;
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

static struct cb_error *merge_process(struct merger *merger, cb_step_handler *handle, void *context)
{
	struct cursor **queue = merger->queue.items;
	const struct cb_uf_image *image = NULL;
	struct cb_heap_step edge = { CB_STEP_EXEC, .time = queue[0]->time };
	edge.task.pid = edge.task.tid = queue[0]->task->process->pid;
	CB_TRY(handle(context, &edge));
	for (size_t count = merger->queue.count; count; sift_down(queue, count)) {
		struct cursor *next = queue[0];
		struct cb_heap_step *step = &next->walk.step;
		const struct cb_uf_image *now = next->space ? next->space->image : NULL;
		if (step->kind) {
			edge.time = step->time = next->time;
			step->task = (struct cb_task){ edge.task.pid, next->task->tid,
						       now ? cb_basename(now->program) : NULL };
			if (image && now != image)
				CB_TRY(handle(context, &edge));
			image = now;
			CB_TRY(handle(context, step));
		}
		CB_TRY(move_on(&merger->worker, next));
		if (!step->kind) {
			close_cursor(next);
			queue[0] = queue[--count];
		}
	}
	/* Nothing more is to come under this process id, so its blocks need not be kept. */
	return handle(context, &edge);
}

static int compare_cursors(const void *left, const void *right)
{
	const struct cursor *a = left, *b = right;
	uint64_t first = a->task->process->pid, second = b->task->process->pid;
	return first != second ? CB_ORDER(first, second) : CB_ORDER(a->time, b->time);
}

struct cb_error *cb_uf_read_steps(struct cb_uf_recording *recording, struct cb_event *event,
				  cb_step_handler *handle, void *context)
{
	pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
	CB_SCOPED(merger, merger);
	merger.worker = (struct cb_uf_worker){ recording, event, &lock, .follows_heap = true };
	CB_EACH (task, &recording->tasks.threads)
		if (task->size)
			CB_TRY(CB_PUSH(&merger.cursors,
				       (struct cursor){ task, task->first_time, .walk.fd = -1 }));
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
