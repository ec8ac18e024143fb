/* The host passes on a depth of its own counting, which forks, longjmp and failed execs throw off,
 * and says nothing of lost records. The reader costs little beside the host, so it surveys
 * the recording first, and leaves the true depth at each such place. Where the host's filters make
 * those depths useless, the callers above such a place are unknown. */
#include "hosts/uftrace/bridge.h"

#include <errno.h>
#include <inttypes.h>

#include "hosts/session.h"
#include "sources/uftrace/functions.h"
#include "sources/uftrace/hidden.h"
#include "sources/uftrace/reader.h"
#include "sources/uftrace/spaces.h"

struct cb_bridge_thread {
	const struct cb_uf_task *task;
	struct cb_shadow shadow; /* as the last entry left it */
	cb_node running;	 /* takes the time until the next record */
	uint64_t time;
	int64_t correction; /* the true depth less the host's */
	size_t next_anchor;
	bool lost; /* no open call can be trusted */
	const struct cb_uf_space *space;
	uint64_t until;
};

struct host_arguments {
	char **items;
	size_t count, capacity;
};

static void host_arguments_deinit(struct host_arguments *words)
{
	CB_EACH (word, words)
		free(*word);
	free(words->items);
}

/* The host's own arguments. uftrace_begin() gets some, but too late to drop the exit callback. */
static struct cb_error *read_command_line(struct host_arguments *words)
{
	CB_AUTO_CLOSE FILE *file = fopen("/proc/self/cmdline", "re");
	if (!file)
		return cb_error_os(errno, "cannot open /proc/self/cmdline");
	for (;;) {
		CB_TRY(CB_PUSH(words, NULL));
		size_t capacity = 0;
		if (getdelim(&words->items[words->count - 1], &capacity, '\0', file) < 0)
			break;
	}
	free(words->items[--words->count]);
	return feof(file) ? NULL : cb_error_os(errno, "cannot read /proc/self/cmdline");
}

struct cb_error *cb_bridge_start(struct cb_bridge *bridge)
{
	CB_SCOPED(host_arguments, words);
	CB_TRY(read_command_line(&words));
	CB_TRY(cb_uf_options_parse(&bridge->options, words.items, words.count, NULL, NULL));
	size_t first = bridge->options.record ? words.count : bridge->options.first_operand;
	CB_TRY(cb_session_start(&bridge->session, words.items + first, words.count - first));
	bridge->timed = cb_settings_need_time(&bridge->session.settings);
	return NULL;
}

static bool is_task_file(const char *path)
{
	const char *file = cb_basename(path);
	size_t digits = strspn(file, "0123456789");
	return digits && !strcmp(file + digits, ".dat");
}

/* Messages should read as the reader's do, with the name that the user typed. */
static const char *shorten(const char *path)
{
	CB_AUTO_FREE char *here = getcwd(NULL, 0);
	bool inside = here && cb_starts_with(path, here) && path[strlen(here)] == '/';
	return inside ? path + strlen(here) + 1 : path;
}

static struct cb_error *survey(struct cb_bridge *bridge)
{
	struct cb_error *err = cb_uf_read_records(&bridge->recording, &bridge->survey, true);
	bridge->anchored =
		!err && !cb_uf_options_filter(&bridge->options) && !bridge->options.pauses;
	if (!err || err->os_code)
		return err;
	cb_error_free(err);
	return cb_profile_note(&bridge->session.profile, CB_LOSS,
			       "%s could not be checked for lost or damaged records",
			       bridge->recording.directory);
}

/* Only now is the host's version known, on which the meaning of some options depends. */
static struct cb_error *reread_options(struct cb_uf_options *options, const char *version)
{
	CB_SCOPED(host_arguments, words);
	CB_TRY(read_command_line(&words));
	cb_uf_options_deinit(options);
	*options = (struct cb_uf_options){ 0 };
	return cb_uf_options_parse(options, words.items, words.count, NULL, version);
}

struct cb_error *cb_bridge_begin(struct cb_bridge *bridge, const char *version)
{
	struct cb_profile *profile = &bridge->session.profile;
	struct cb_uf_recording *recording = &bridge->recording;
	CB_TRY(reread_options(&bridge->options, version));
	CB_TRY(cb_find_open_file(is_task_file, &bridge->directory));
	if (!bridge->directory)
		return cb_error_new("the recording is empty");
	*strrchr(bridge->directory, '/') = '\0';
	CB_TRY(cb_profile_input(profile, shorten(bridge->directory)));
	CB_TRY(cb_uf_recording_open(recording, shorten(bridge->directory), profile,
				    &bridge->session.settings));
	if (!bridge->options.record)
		CB_TRY(cb_uf_recording_triggers(recording, &bridge->options));
	if (!bridge->options.record && bridge->options.dropping.length)
		CB_TRY(cb_profile_note(profile, CB_LOSS, "%s drops calls: counts are too low",
				       bridge->options.dropping.data));
	CB_TRY(survey(bridge));

	if (!(bridge->threads =
		      calloc(recording->tasks.threads.count + 1, sizeof(*bridge->threads))))
		return &cb_no_memory;
	CB_EACH (task, &recording->tasks.threads)
		bridge->threads[bridge->thread_count++].task = task;
	cb_session_notice_interrupts();
	CB_TRY(cb_profile_event(profile, "", CB_EVENT_TRACE, &bridge->event));
	cb_traced_lifetimes_init(&bridge->lifetimes, profile, &bridge->session.settings,
				 bridge->event);
	return NULL;
}

static struct cb_error *inherit(struct cb_bridge *bridge, struct cb_bridge_thread *thread)
{
	const struct cb_uf_process *process = thread->task->process;
	if (!bridge->anchored || !process->origin || thread->task->tid != process->pid)
		return NULL;
	return cb_shadow_inherit(&thread->shadow, &bridge->event->tree, process->origin,
				 &bridge->survey.tree);
}

/* Makes the record's thread the current one, in the address space of the record's time. */
static struct cb_error *switch_to(struct cb_bridge *bridge, const struct cb_bridge_record *record)
{
	struct cb_bridge_thread *thread = bridge->current;
	if (!thread || thread->task->tid != record->tid) {
		const struct cb_uf_tasks *tasks = &bridge->recording.tasks;
		const struct cb_uf_task *task = cb_uf_tasks_find(tasks, record->tid);
		if (!task)
			return cb_error_new("%s/task.txt does not list task %" PRIu64,
					    bridge->recording.directory, record->tid);
		thread = bridge->current = &bridge->threads[task - tasks->threads.items];
	}
	if (record->time < thread->until)
		return NULL;

	const struct cb_uf_space *before = thread->space;
	bool first = !thread->shadow.calls;
	thread->space = cb_uf_space_at(thread->task->process, record->time, &thread->until);
	if (before && thread->space && before->image == thread->space->image)
		return NULL;
	CB_TRY(cb_uf_task_root(&bridge->recording, bridge->event, thread->task, thread->space,
			       &thread->running));
	CB_TRY(cb_shadow_reset(&thread->shadow, thread->running));
	return first ? inherit(bridge, thread) : NULL;
}

/* Gives the time since the last record to its function, and sets *ret to the true depth. */
static struct cb_error *advance(struct cb_bridge *bridge, const struct cb_bridge_record *record,
				bool exit, uint32_t *ret)
{
	struct cb_bridge_thread *thread = bridge->current;
	if (bridge->timed && thread->running != thread->shadow.calls[0].node &&
	    record->time > thread->time)
		CB_TRY(cb_tree_add(&bridge->event->tree, thread->running, CB_TIME,
				   record->time - thread->time));
	thread->time = MAX(thread->time, record->time);

	for (; bridge->anchored && thread->next_anchor < thread->task->anchors.count;) {
		const struct cb_uf_anchor *anchor =
			&thread->task->anchors.items[thread->next_anchor];
		if (anchor->time > record->time ||
		    (anchor->time == record->time && exit && !anchor->exit))
			break;
		thread->next_anchor++;
		/* Calls that have returned unseen must not stay on the stack as callers. */
		thread->shadow.open = MIN(thread->shadow.open, anchor->depth);
		if (anchor->time == record->time && anchor->exit == exit) {
			thread->correction = (int64_t)anchor->depth - (int64_t)record->depth;
			break;
		}
		thread->lost |= !anchor->exit;
	}
	int64_t depth = (int64_t)record->depth + thread->correction;
	*ret = (uint32_t)MIN(MAX(depth, 0), INT32_MAX);
	return NULL;
}

struct cb_error *cb_bridge_function(struct cb_bridge *bridge, const struct cb_bridge_record *record,
				    const struct cb_uf_function **ret)
{
	CB_TRY(switch_to(bridge, record));
	return cb_uf_function_at(&bridge->recording, bridge->current->space, record->address, ret);
}

struct cb_error *cb_bridge_entry(struct cb_bridge *bridge, const struct cb_bridge_record *record,
				 const struct cb_uf_function *function, cb_node *ret)
{
	struct cb_bridge_thread *thread = bridge->current;
	struct cb_shadow *shadow = &thread->shadow;
	struct cb_tree *tree = &bridge->event->tree;
	uint32_t depth;
	CB_TRY(advance(bridge, record, false, &depth));
	if (thread->lost || function->role == CB_UF_RESUMES)
		shadow->open = 0;
	thread->lost = function->role == CB_UF_JUMPS && !bridge->anchored;

	CB_TRY(cb_shadow_seek(shadow, &bridge->session.profile, tree, depth));
	CB_TRY(cb_tree_child(tree, cb_shadow_top(shadow), function->frame, ret));
	thread->running = shadow->calls[++shadow->open].node = *ret;
	return cb_tree_add(tree, *ret, CB_CALLS, 1);
}

struct cb_error *cb_bridge_exit(struct cb_bridge *bridge, const struct cb_bridge_record *record)
{
	CB_TRY(switch_to(bridge, record));
	struct cb_bridge_thread *thread = bridge->current;
	/* The host passes an exit's depth through a field of ten bits. */
	struct cb_bridge_record whole = *record;
	int64_t open = (int64_t)thread->shadow.open - thread->correction;
	if (open > 1024)
		whole.depth = (uint64_t)(open - 1) - ((uint64_t)(open - 1) - record->depth) % 1024;
	uint32_t depth;
	CB_TRY(advance(bridge, &whole, true, &depth));
	if (thread->lost)
		thread->shadow.open = 0;
	CB_TRY(cb_shadow_seek(&thread->shadow, &bridge->session.profile, &bridge->event->tree,
			      depth));
	thread->running = cb_shadow_top(&thread->shadow);
	return NULL;
}

/* The host keeps back the calls that it counts as deeper than 1024, which after enough longjmps is
 * all of them. If the user asked for no such limit, the survey has the answer. */
static struct cb_error *restore_withheld(struct cb_bridge *bridge)
{
	struct cb_tree seen = bridge->event->tree, recorded = bridge->survey.tree;
	if (!bridge->anchored || seen.sums[CB_CALLS] >= recorded.sums[CB_CALLS] ||
	    cb_session_interrupted())
		return NULL;
	if (bridge->options.limits_depth)
		return cb_profile_note(&bridge->session.profile, CB_LOSS,
				       "with this -D, uftrace passed on only %" PRIu64
				       " of %" PRIu64 " calls",
				       seen.sums[CB_CALLS], recorded.sums[CB_CALLS]);
	bridge->event->tree = recorded;
	bridge->survey.tree = seen;
	bridge->recording.step_tree = &bridge->event->tree;
	return NULL;
}

/* The host would pass on results only to an exit callback, which doubles its time. So they come
 * from the records, which lead to the same nodes unless the host has filtered the calls. */
static struct cb_error *add_lifetimes(struct cb_bridge *bridge)
{
	bool whole = bridge->anchored && !cb_session_interrupted() &&
		     bridge->event->tree.sums[CB_CALLS] >= bridge->survey.tree.sums[CB_CALLS];
	return cb_traced_lifetimes_add(
		&bridge->lifetimes, &bridge->recording,
		whole ? NULL
		      : "it takes all the calls; record with `uftrace record "
			"-a`, and replay without uftrace's filters");
}

void cb_bridge_finish(struct cb_bridge *bridge, struct cb_error *err)
{
	err = err ? err : restore_withheld(bridge);
	err = err ? err : add_lifetimes(bridge);
	err = err ? err
		  : cb_uf_hidden_note(&bridge->recording, &bridge->event->tree,
				      &(struct cb_uf_hidden){ 0 });
	for (size_t i = 0; i < bridge->thread_count; i++)
		cb_shadow_deinit(&bridge->threads[i].shadow);
	free(bridge->threads);
	cb_traced_lifetimes_deinit(&bridge->lifetimes);
	cb_tree_deinit(&bridge->survey.tree);
	cb_uf_recording_deinit(&bridge->recording);
	cb_uf_options_deinit(&bridge->options);
	free(bridge->directory);
	cb_session_finish(&bridge->session, err);
}
