#include "sources/recorder/execs.h"

struct cb_open_exec {
	uint64_t id, count;
	enum cb_skip_reason skip_reason;
	char *path;
};

static struct cb_open_exec *find(const struct cb_execs *execs, uint64_t id)
{
	CB_EACH (exec, execs)
		if (exec->id == id)
			return exec;
	return NULL;
}

struct cb_error *cb_execs_add(struct cb_execs *execs, const struct cb_exec_chunk *chunk)
{
	struct cb_open_exec *exec = find(execs, chunk->id);
	if (exec) {
		exec->count++;
		return NULL;
	}
	CB_TRY(CB_RESERVE(execs, execs->count + 1));
	char *path = strndup(chunk->path, sizeof(chunk->path));
	if (!path)
		return &cb_no_memory;
	execs->items[execs->count++] =
		(struct cb_open_exec){ chunk->id, 1, chunk->skip_reason, path };
	return NULL;
}

void cb_execs_settle(struct cb_execs *execs, uint64_t id)
{
	struct cb_open_exec *exec = find(execs, id);
	if (!exec || --exec->count)
		return;
	free(exec->path);
	memmove(exec, exec + 1, (size_t)(execs->items + --execs->count - exec) * sizeof(*exec));
}

const char *cb_skip_reason_text(enum cb_skip_reason skip_reason)
{
	switch (skip_reason) {
	case CB_STATIC:
		return "it is statically linked";
	case CB_SET_ID:
		return "it is set-user-ID or set-group-ID";
	case CB_FOREIGN:
		return "it is built for another machine or C library";
	case CB_NO_ACCESS:
		return "it ran as another user, under another root or in a container, out of the "
		       "recorder's reach";
	case CB_OTHER_RUN:
		return "it ran under a `callblame run` of its own";
	case CB_SECCOMP:
		return "a seccomp filter forbids what the recorder needs";
	default:
		return "the recorder did not start in it, or it was killed as it started";
	}
}

bool cb_execs_any_skipped(const struct cb_execs *execs, bool final)
{
	CB_EACH (exec, execs)
		if (exec->skip_reason || final)
			return true;
	return false;
}

struct cb_error *cb_execs_note(const struct cb_execs *execs, struct cb_profile *profile, bool final)
{
	CB_EACH (exec, execs) {
		bool for_perf = exec->skip_reason == CB_STATIC || exec->skip_reason == CB_SET_ID;
		if (exec->skip_reason || final)
			CB_TRY(cb_profile_note(
				profile, CB_LOSS, "%s was not recorded: %s%s", exec->path,
				cb_skip_reason_text(exec->skip_reason),
				for_perf ? "; run it alone with `callblame run --perf`" : ""));
	}
	return NULL;
}

void cb_execs_deinit(struct cb_execs *execs)
{
	CB_EACH (exec, execs)
		free(exec->path);
	free(execs->items);
}
