#include "sources/uftrace/tasks.h"

#include <errno.h>
#include <linux/perf_event.h>

#include "callblame/lines.h"

struct task_parser {
	struct cb_uf_tasks *tasks;
	struct cb_uf_modules *modules;
};

/* The text after " KEY=", or NULL. Paths come last, so they cannot shadow a key. */
static char *field(char *line, const char *key)
{
	for (char *at = line; (at = strstr(at + 1, key));)
		if (at[-1] == ' ' && at[strlen(key)] == '=')
			return at + strlen(key) + 1;
	return NULL;
}

static struct cb_error *number(char *line, const char *key, int base, uint64_t *ret)
{
	char *text = field(line, key), *end = NULL;
	if (text)
		*ret = strtoull(text, &end, base);
	if (end > text && *end == '.' && strspn(end + 1, "0123456789") == 9)
		*ret = *ret * 1000000000 + strtoull(end + 1, &end, 10);
	return end > text && (!*end || *end == ' ') ? NULL : cb_error_new("no valid %s=", key);
}

static struct cb_error *quoted(struct cb_uf_tasks *tasks, char *line, const char *key,
			       const char **ret)
{
	const char *text = field(line, key);
	if (!text || *text != '"' || !cb_ends_with(text + 1, "\""))
		return cb_error_new("no valid %s=", key);
	return cb_map_text(&tasks->texts, text + 1, strlen(text) - 2, ret);
}

static struct cb_error *get_process(struct cb_uf_tasks *tasks, uint64_t pid,
				    struct cb_uf_process **ret)
{
	uint32_t id;
	CB_TRY(CB_RESERVE(&tasks->processes, tasks->processes.count + 1));
	CB_TRY(cb_map_add(&tasks->pids, &pid, sizeof(pid), &id));
	if (id == tasks->processes.count) {
		if (!(tasks->processes.items[id] = calloc(1, sizeof(**ret))))
			return &cb_no_memory;
		tasks->processes.items[tasks->processes.count++]->pid = pid;
	}
	*ret = tasks->processes.items[id];
	return NULL;
}

static struct cb_error *add_thread(struct cb_uf_tasks *tasks, uint64_t tid,
				   struct cb_uf_process *process)
{
	uint32_t id;
	CB_TRY(cb_map_add(&tasks->tids, &tid, sizeof(tid), &id));
	if (id < tasks->threads.count)
		return NULL;
	return CB_PUSH(&tasks->threads, (struct cb_uf_task){ .tid = tid, .process = process });
}

static struct cb_error *read_session(struct cb_uf_tasks *tasks, char *line, uint64_t time,
				     struct cb_uf_process *process)
{
	struct cb_uf_image image = { 0 };
	const char *session = field(line, "sid");
	if (!session || strspn(session, "0123456789abcdef") != 16)
		return cb_error_new("no valid sid=");
	CB_TRY(cb_map_text(&tasks->texts, session, 16, &image.session));
	CB_TRY(quoted(tasks, line, "exename", &image.program));

	CB_TRY(CB_RESERVE(&tasks->images, tasks->images.count + 1));
	struct cb_uf_space space = { ++tasks->spaces, time, .image = malloc(sizeof(image)) };
	if (!space.image)
		return &cb_no_memory;
	*space.image = image;
	tasks->images.items[tasks->images.count++] = space.image;
	return CB_PUSH(&process->spaces, space);
}

static struct cb_error *read_fork(struct cb_uf_tasks *tasks, char *line, uint64_t time,
				  struct cb_uf_process *child)
{
	uint64_t ppid = 0;
	struct cb_uf_process *parent;
	CB_TRY(number(line, "ppid", 10, &ppid));
	CB_TRY(get_process(tasks, ppid, &parent));
	if (child->parent)
		return cb_error_new(
			"a process id is used twice, and uftrace joins the two processes' "
			"records; record for a shorter time");
	child->parent = parent;
	child->born = time;
	return add_thread(tasks, child->pid, child);
}

/* The line names the thread, and a forked child shares its parent's session id. */
static struct cb_error *read_dlopen(struct task_parser *parser, char *line, uint64_t time)
{
	struct cb_uf_space space = { .id = ++parser->tasks->spaces, .since = time };
	uint64_t tid = 0;
	const char *path = "";
	CB_TRY(number(line, "tid", 10, &tid));
	CB_TRY(number(line, "base", 16, &space.opened.start));
	CB_TRY(quoted(parser->tasks, line, "libname", &path));
	CB_TRY(cb_uf_modules_get(parser->modules, path, "", &space.opened.module));
	const struct cb_uf_task *task = cb_uf_tasks_find(parser->tasks, tid);
	struct cb_uf_process *process = task ? task->process : NULL;
	if (!process)
		CB_TRY(get_process(parser->tasks, tid, &process));
	return CB_PUSH(&process->spaces, space);
}

static struct cb_error *read_line(void *context, char *line)
{
	struct task_parser *parser = context;
	static const char *const kinds[] = { "SESS ", "TASK ", "FORK ", "DLOP ", NULL };
	if (!cb_prefix_among(line, kinds))
		return *line ? cb_error_new("expected SESS, TASK, FORK or DLOP") : NULL;
	uint64_t time = 0, pid = 0, tid = 0;
	CB_TRY(number(line, "timestamp", 10, &time));
	if (*line == 'D')
		return read_dlopen(parser, line, time);

	struct cb_uf_process *process;
	CB_TRY(number(line, "pid", 10, &pid));
	CB_TRY(get_process(parser->tasks, pid, &process));
	if (*line == 'S')
		return read_session(parser->tasks, line, time, process);
	if (*line == 'F')
		return read_fork(parser->tasks, line, time, process);
	CB_TRY(number(line, "tid", 10, &tid));
	return add_thread(parser->tasks, tid, process);
}

static int compare_spaces(const void *left, const void *right)
{
	const struct cb_uf_space *a = left, *b = right;
	return a->since != b->since ? CB_ORDER(a->since, b->since) : CB_ORDER(a->id, b->id);
}

/* Numbers the generations from the first process down. False if a process is its own ancestor. */
static bool count_generations(struct cb_uf_process *process, size_t processes)
{
	uint32_t steps = 0;
	struct cb_uf_process *known = process;
	for (; known->parent && !known->generation; known = known->parent)
		if (++steps > processes)
			return false;
	for (steps += known->generation; process != known; process = process->parent)
		process->generation = steps--;
	return true;
}

struct cb_error *cb_uf_tasks_read(struct cb_uf_tasks *tasks, struct cb_uf_modules *modules,
				  const char *path)
{
	CB_TRY(cb_read_whole_lines(path, read_line, &(struct task_parser){ tasks, modules }));
	if (!tasks->images.count)
		return cb_error_new("%s lists no program: the recording is empty", path);
	CB_EACH (process, &tasks->processes)
		if (!count_generations(*process, tasks->processes.count))
			return cb_error_new("%s: a process is its own ancestor", path);
	cb_uf_tasks_rewind(tasks);
	return NULL;
}

void cb_uf_tasks_rewind(struct cb_uf_tasks *tasks)
{
	CB_EACH (process, &tasks->processes) {
		CB_SORT(&(*process)->spaces, compare_spaces);
		(*process)->begun = false;
		(*process)->origin = NULL;
	}
	CB_EACH (task, &tasks->threads)
		cb_uf_step_log_deinit(&task->steps);
}

struct cb_error *cb_uf_tasks_read_events(struct cb_uf_tasks *tasks, const char *path)
{
	CB_SCOPED(cb_lines, bytes);
	CB_TRY(cb_lines_open(&bytes, path));
	for (;;) {
		struct {
			struct perf_event_header header;
			uint32_t pid, ppid, tid, ptid;
			uint64_t time;
		} event = { 0 };
		CB_TRY(cb_lines_fill(&bytes, UINT16_MAX));
		size_t left = (size_t)(bytes.end - bytes.start);
		memcpy(&event, bytes.start, MIN(left, sizeof(event)));
		/* These events only sharpen what task.txt says, so a damaged rest can go unread. */
		if (event.header.size < sizeof(event.header) || event.header.size > left)
			return NULL;
		bytes.start += event.header.size;

		bool forked = event.header.type == PERF_RECORD_FORK;
		if ((!forked && event.header.type != PERF_RECORD_EXIT) ||
		    event.header.size < sizeof(event))
			continue;
		struct cb_uf_task *task = cb_uf_tasks_find(tasks, event.tid);
		if (task && !forked) {
			task->ended = event.time;
		} else if (task && task->process->pid == event.tid &&
			   event.time <= task->process->born) {
			task->process->born = event.time;
			task->process->forking_tid = event.ptid;
		}
	}
}

struct cb_uf_task *cb_uf_tasks_find(const struct cb_uf_tasks *tasks, uint64_t tid)
{
	uint32_t id;
	return cb_map_find(&tasks->tids, &tid, sizeof(tid), &id) ? &tasks->threads.items[id] : NULL;
}

void cb_uf_tasks_deinit(struct cb_uf_tasks *tasks)
{
	CB_EACH (process, &tasks->processes) {
		free((*process)->spaces.items);
		free(*process);
	}
	CB_EACH (task, &tasks->threads) {
		free(task->anchors.items);
		cb_uf_step_log_deinit(&task->steps);
	}
	CB_EACH (image, &tasks->images) {
		free((*image)->mappings.items);
		free(*image);
	}
	free(tasks->processes.items);
	free(tasks->threads.items);
	free(tasks->images.items);
	cb_map_deinit(&tasks->pids);
	cb_map_deinit(&tasks->tids);
	cb_map_deinit(&tasks->texts);
}
