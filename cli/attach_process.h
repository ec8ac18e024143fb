/* What /proc says about a process that is already running. */
#ifndef CALLBLAME_ATTACH_PROCESS_H
#define CALLBLAME_ATTACH_PROCESS_H

#include "cli/run/live/live.h"

struct cb_code_mapping {
	uint64_t start, end, offset;
	const char *name; /* as the process sees it */
	/* A way to the very file, though it is in a container or has been replaced; or NULL. */
	const char *path;
};

/* Zero, given a pid, is empty. */
struct cb_tracee {
	pid_t pid, live_thread;
	char *program;
	/* Its root folder, which this keeps within reach after the process has ended; or 0. */
	int root;
	CB_ARRAY(struct cb_code_mapping) mappings;
	struct cb_map texts, threads;
};

/* Reads its program's name and its code, afresh. */
struct cb_error *cb_tracee_read(struct cb_tracee *target);

/* Chooses places in the program and in every library that it has loaded. */
struct cb_error *cb_tracee_choose_probes(const struct cb_tracee *target, struct cb_probes *probes,
					 struct cb_run *run);

/* Follows all its threads, and tells the collector what came before: their names, and the code. */
struct cb_error *cb_tracee_follow(struct cb_tracee *target, struct cb_probes *probes,
				  struct cb_live *live);

void cb_tracee_deinit(struct cb_tracee *target);

#endif
