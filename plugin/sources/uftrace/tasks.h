/* A recording's threads and processes, and what each process had mapped when. */
#ifndef CALLBLAME_UFTRACE_TASKS_H
#define CALLBLAME_UFTRACE_TASKS_H

#include "sources/uftrace/modules.h"
#include "sources/uftrace/step_log.h"

struct cb_uf_mapping {
	uint64_t start, end;
	struct cb_uf_module *module;
};

/* A program as exec left it. */
struct cb_uf_image {
	const char *session, *program;
	bool loaded;
	CB_ARRAY(struct cb_uf_mapping) mappings; /* by address */
};

/* An address space at one moment: an image, and the libraries opened since, newest first.
 * It never changes, so an address means the same throughout. */
struct cb_uf_space {
	uint32_t id; /* from 1 */
	uint64_t since;
	struct cb_uf_image *image;
	struct cb_uf_mapping opened; /* no module if this is the bare image; usually no end */
	const struct cb_uf_space *before;
};

struct cb_uf_fork;

struct cb_uf_process {
	uint64_t pid;
	struct cb_uf_process *parent;	 /* NULL unless it was forked */
	uint64_t born;			 /* the earliest time known after its fork */
	uint64_t forking_tid;		 /* 0 unless the kernel's events tell */
	uint64_t mark;			 /* the address and depth in its first record */
	uint32_t generation;		 /* forks between it and the first process */
	const struct cb_uf_fork *origin; /* the call that made it, if that is known */
	bool left;			 /* a thread of it ends inside exit() or the like */
	bool begun;			 /* `inherited` is set and `spaces` are linked */
	const struct cb_uf_space *inherited;
	struct cb_uf_mapping contested;	     /* addresses that several libraries had; no module */
	CB_ARRAY(struct cb_uf_space) spaces; /* by time */
};

/* A record where uftrace's own count of the depth may have gone astray, and the true depth. */
struct cb_uf_anchor {
	uint64_t time;
	uint32_t depth;
	bool exit;
};

struct cb_uf_task {
	uint64_t tid;
	struct cb_uf_process *process;
	uint64_t size;	/* of its .dat file */
	uint64_t ended; /* when it exited; 0 unless the kernel's events tell */
	/* What reading its records showed. */
	uint64_t first_time, last_time;
	bool open;	/* it ends inside a function that does not end it */
	bool unstarted; /* it ends before main() */
	CB_ARRAY(struct cb_uf_anchor) anchors;
	struct cb_uf_step_log steps;
};

/* Zero is empty. */
struct cb_uf_tasks {
	struct cb_map pids, tids, texts;
	CB_ARRAY(struct cb_uf_process *) processes;
	CB_ARRAY(struct cb_uf_task) threads;
	CB_ARRAY(struct cb_uf_image *) images;
	uint32_t spaces;
};

/* Reads task.txt. */
struct cb_error *cb_uf_tasks_read(struct cb_uf_tasks *tasks, struct cb_uf_modules *modules,
				  const char *path);

/* Reads a perf-cpuN.dat, which tells exactly when each task was forked, by whom, and when it ended.
 */
struct cb_error *cb_uf_tasks_read_events(struct cb_uf_tasks *tasks, const char *path);

/* Sorts the spaces, and forgets what reading the records has taught. */
void cb_uf_tasks_rewind(struct cb_uf_tasks *tasks);

/* Or NULL. */
struct cb_uf_task *cb_uf_tasks_find(const struct cb_uf_tasks *tasks, uint64_t tid);

void cb_uf_tasks_deinit(struct cb_uf_tasks *tasks);

#endif
