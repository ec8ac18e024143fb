/* A uftrace.data directory, as both the reader and the plugin see it. */
#ifndef CALLBLAME_UFTRACE_RECORDING_H
#define CALLBLAME_UFTRACE_RECORDING_H

#include "callblame/settings.h"
#include "sources/uftrace/forks.h"
#include "sources/uftrace/payload.h"

/* What a function does to the stack besides being called. */
enum cb_uf_role {
	CB_UF_PLAIN,
	CB_UF_FORKS,
	CB_UF_SETS_JUMP,
	CB_UF_OPENS,
	CB_UF_CLOSES,
	CB_UF_JUMPS,   /* longjmp or exec: uftrace guesses the depth that follows */
	CB_UF_RESUMES, /* turns tracing on again, under callers that nobody recorded */
};

struct cb_uf_function {
	cb_frame frame;
	const struct cb_name *name; /* NULL until it has a frame */
	enum cb_uf_role role;
	struct cb_heap_rule rule;
	uint8_t heap;			  /* that the rule is about */
	bool unmaps;			  /* it is munmap, and there are pools */
	struct cb_uf_payload payloads[2]; /* after entries, after exits */
};

/* A dlopen after a dlclose, for which task.txt has no line. */
struct cb_uf_reload {
	struct cb_uf_process *process;
	uint64_t time;
};

#define CB_UF_MOST_CORES 8
#define CB_UF_REOPENED "[reopened library]"

/* Zero is closed. */
struct cb_uf_recording {
	const char *directory; /* borrowed */
	struct cb_profile *profile;
	const struct cb_settings *settings;
	unsigned cores;	   /* that may read the records */
	size_t least_part; /* the fewest bytes of records that are worth a thread: a power of 2 */
	struct cb_uf_info info;
	struct cb_map files;
	struct cb_uf_modules modules;
	struct cb_uf_tasks tasks;
	struct cb_uf_specs specs;
	struct cb_uf_forks forks;
	bool logs_steps;		 /* a report needs lifetimes */
	FILE *step_file;		 /* for the tasks' logs, or NULL */
	const struct cb_tree *step_tree; /* that has the nodes of the steps */
	CB_ARRAY(struct cb_uf_reload) reloads;
	struct cb_uf_patterns resuming, callers;
	CB_ARRAY(struct cb_uf_function *) functions;
	struct cb_names peeked_names;
	struct cb_uf_symbol unmapped; /* stands for every address in no module */
	bool incomplete;	      /* reading has shown that records are missing */
};

/* Reads the side files, and notes in the profile what they say about the counts. */
struct cb_error *cb_uf_recording_open(struct cb_uf_recording *recording, const char *directory,
				      struct cb_profile *profile,
				      const struct cb_settings *settings);
void cb_uf_recording_deinit(struct cb_uf_recording *recording);

/* Gives CB_UF_RESUMES to the functions that these options' triggers name. */
struct cb_error *cb_uf_recording_triggers(struct cb_uf_recording *recording,
					  const struct cb_uf_options *options);

/* Sets *ret to the node that a thread's calls hang from while it runs in `space`. */
struct cb_error *cb_uf_task_root(struct cb_uf_recording *recording, struct cb_event *event,
				 const struct cb_uf_task *task, const struct cb_uf_space *space,
				 cb_node *ret);

/* Appends the path of a task's records. */
void cb_uf_task_path(struct cb_buf *path, const struct cb_uf_recording *recording,
		     const struct cb_uf_task *task);

#endif
