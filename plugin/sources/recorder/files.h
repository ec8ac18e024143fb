/* The files that a run's processes load, and what is patched in each. */
#ifndef CALLBLAME_RECORDER_FILES_H
#define CALLBLAME_RECORDER_FILES_H

#include "sources/recorder/targets.h"
#include "sources/stack_sample.h"

struct cb_recorded_file {
	/* NULL in the first, which stands for code in no file. It has no binary if none could be
	 * read. */
	const struct cb_module *module;
	uint32_t number;
	bool is_program;
	struct cb_targets targets;
	struct cb_buf plan;   /* a cb_plan, or empty */
	uint64_t plan_offset; /* where the session has put it */
};

/* Zero, given a profile, is ready for cb_recorded_files_init(). */
struct cb_recorded_files {
	struct cb_profile *profile; /* takes the notes */
	const char *recorder;	    /* its own path */
	struct cb_chooser chooser;
	CB_KEYED(struct cb_recorded_file) by_number;
	/* By a process's name for it, and its binary. It spares each process realpath()'s calls. */
	CB_KEYED(struct cb_recorded_file *) by_given_path;
};

struct cb_error *cb_recorded_files_init(struct cb_recorded_files *files,
					const struct cb_watches *watches);

/* Finds the file that a process has loaded, and plans its patches if it is new. */
struct cb_error *cb_recorded_files_get(struct cb_recorded_files *files, uint32_t pid,
				       const struct cb_module_request *request,
				       struct cb_recorded_file **ret);

/* The module of a key that is a location, or NULL if it lies in no file. */
const struct cb_module *cb_recorded_module(const struct cb_recorded_files *files, uint64_t key);

/* Its address, as that file was linked. */
uint64_t cb_recorded_address(const struct cb_recorded_files *files, uint64_t key);

/* For an entry's key: its name, with a NULL `raw` if no such function is hooked. Sets *patched to
 * whether it has a patch, by which an instrumented function's call is also seen. */
struct cb_hooked_name cb_recorded_name(const struct cb_recorded_files *files, uint64_t key,
				       bool *patched);

/* Warns of those of the first `wanted` watches that no symbol matched, if a program is stripped. */
struct cb_error *cb_recorded_files_note_unplaced(const struct cb_recorded_files *files,
						 size_t wanted);

void cb_recorded_files_deinit(struct cb_recorded_files *files);

#endif
