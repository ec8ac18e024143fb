/* The uprobes of one run, in a group of their own named callblame_PID. */
#ifndef CALLBLAME_RUN_PROBES_H
#define CALLBLAME_RUN_PROBES_H

#include "binary/exits.h"
#include "binary/symbol_functions.h"
#include "cli/run/run.h"
#include "sources/perf/format.h"

/* The kernel takes milliseconds to let go of each event, so probes with the same fields share one.
 */
enum cb_probe_event {
	CB_PROBE_CALL,
	CB_PROBE_SIZED,
	CB_PROBE_ARRAY,
	CB_PROBE_ALLOCATION,
	/* These count no calls, and so need no stack. */
	CB_PROBE_FREE,
	CB_PROBE_RESULT,
	CB_PROBE_EVENTS,
};

extern const char *const cb_probe_events[CB_PROBE_EVENTS];

struct cb_probe {
	enum cb_probe_event event;
	const char *path;
	uint64_t offset;
	const char *symbol; /* the watched one among the function's names */
	struct cb_heap_rule rule;
	uint8_t pool;	     /* the number of the one that the rule is about, or 0 */
	uint8_t length;	     /* the argument with munmap's, or 0 */
	uint8_t size_bytes;  /* of the size's type, or 0 */
	struct cb_exit exit; /* for CB_PROBE_RESULT */
};

/* Zero is empty. */
struct cb_probes {
	CB_ARRAY(struct cb_probe) places;
	CB_ARRAY(const struct cb_binary *) covered; /* the files that were searched for places */
	const struct cb_arch *arch;		    /* the program's, once settled */
	struct cb_names names;
	bool allocations; /* an allocator is watched, so all of them get probes, as do the frees */
	char group[32];
	const char *list; /* the kernel's uprobe_events, once something may have been added */
};

/* Chooses a place for each watched function of a file, the program first. `path` is the file's as
 * the program has it, and `way` leads to it from here. */
struct cb_error *cb_probes_choose(struct cb_probes *probes, struct cb_run *run, const char *path,
				  const char *way);

/* Comes after the last file. It is an error if the places cannot give what the reports ask for. */
struct cb_error *cb_probes_settle(struct cb_probes *probes, const struct cb_run *run);

/* Readies `functions` for cb_probes_watched(). */
struct cb_error *cb_probes_open(struct cb_probes *probes, const struct cb_run *run,
				const char *path, struct cb_binary *binary,
				struct cb_symbol_functions *functions);

/* Sets *ret to a symbol's function, with no name unless it calls for a probe. */
struct cb_error *cb_probes_watched(struct cb_probes *probes, const struct cb_run *run,
				   struct cb_symbol_functions *functions,
				   const struct cb_symbol *symbol, struct cb_function *ret);

bool cb_probes_have(const struct cb_probes *probes, enum cb_probe_event event);

bool cb_probes_cover(const struct cb_probes *probes, const struct cb_binary *binary);

struct cb_error *cb_probes_add(struct cb_probes *probes);

/* After that, adds the kernel's format of an event, if there is such an event. */
struct cb_error *cb_probes_read_format(const struct cb_probes *probes, const char *group,
				       const char *event, struct cb_probe_formats *formats);

/* Removes what was added. */
void cb_probes_deinit(struct cb_probes *probes);

/* The group in commands for a shell, within double quotes. It has that shell's process id, so that
 * no other run takes the probes for orphans while the commands run. */
#define CB_SHELL_GROUP CB_OWN_GROUP "$$"

/* Appends a command that adds each to that group. */
void cb_probes_show(const struct cb_probes *probes, struct cb_buf *script);

#endif
