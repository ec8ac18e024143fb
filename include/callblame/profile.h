/* What every source fills and every report reads: frames, and one tree for each event. */
#ifndef CALLBLAME_PROFILE_H
#define CALLBLAME_PROFILE_H

#include <stdatomic.h>

#include "callblame/binary_cache.h"
#include "callblame/heap.h"
#include "callblame/settings.h"

enum cb_event_kind {
	CB_EVENT_TRACE,	  /* CB_CALLS at every node, and perhaps CB_TIME */
	CB_EVENT_PROBE,	  /* CB_CALLS at the probed functions alone */
	CB_EVENT_SAMPLED, /* CB_SAMPLES, and perhaps CB_PERIOD, where each stack ends */
};

struct cb_event {
	const char *name; /* "" if the source names none */
	enum cb_event_kind kind;
	/* Whatever holds its values is an allocation, by any name: a label in a heap profile. */
	bool allocates;
	struct cb_tree tree;
	struct cb_heaps heaps;
	size_t heaps_seen; /* with those that lost to a higher one */
	/* The heaps of what the command's FOCUS and EXCLUDE keep, if the source followed those.
	 * They are saved only as a filtered view's. */
	struct {
		bool known;
		uint64_t calls; /* that it kept */
		struct cb_heaps heaps;
	} focus;
};

/* A budget gets no verdict on a profile with any note but CB_NOTE. */
enum cb_note_kind {
	CB_NOTE,  /* worth knowing */
	CB_LOSS,  /* counts may be too low, or names missing */
	CB_ENDED, /* nothing was lost, but it is not all of a run: a part in time, or a sample */
};

struct cb_note {
	enum cb_note_kind kind;
	const char *text;
};

/* Zero is empty. Every pointer that it hands out lasts as long as the profile. */
struct cb_profile {
	/* From cb_profile_prepare(). Detail that no report needs would only multiply the contexts.
	 */
	bool keep_tasks, keep_offsets, keep_sizes;
	struct cb_names names;
	struct cb_map texts, frames, note_texts;
	/* Every pass gets a module's file from here, so its symbols and DWARF are loaded once. */
	CB_KEYED(struct cb_module) modules;
	struct cb_binary_cache files;
	CB_ARRAY(cb_frame) chains; /* see location.h */
	/* Texts for a title: the programs that were recorded, which are saved, and the files read.
	 */
	struct cb_map programs, inputs;
	struct cb_map edited; /* under SOURCE: the source files that changed after the build */
	struct cb_map topics; /* see advice.h */
	CB_ARRAY(const char *) advice; /* by topic */
	/* For each input that was recorded for some functions alone: their patterns, as a list. */
	struct cb_map scopes;
	struct cb_map watches; /* each WATCH that a recording was given, as it was typed */
	/* The mean bytes between the allocations that were recorded, or 0 if all were. Of several
	 * inputs, the largest. */
	uint64_t sampling_period;
	/* When the counting ended, in nanoseconds since 1970 or 0, and how long it had gone on. */
	uint64_t time, duration;
	bool is_window; /* it began later than the program did */
	struct cb_map event_keys;
	CB_ARRAY(struct cb_event *) events;
	CB_ARRAY(struct cb_note) notes;
	/* Readers add the bytes that they consume; another thread may watch. */
	atomic_uint_fast64_t progress;
};

/* Tells an empty profile which detail these settings need it to keep. */
void cb_profile_prepare(struct cb_profile *profile, const struct cb_settings *settings);

void cb_profile_deinit(struct cb_profile *profile);

static inline struct cb_error *cb_profile_name(struct cb_profile *profile, const char *raw,
					       size_t length, const struct cb_name **ret)
{
	return cb_names_get(&profile->names, raw, length, ret);
}

static inline struct cb_error *cb_profile_text(struct cb_profile *profile, const char *text,
					       size_t length, const char **ret)
{
	return cb_map_text(&profile->texts, text, length, ret);
}

struct cb_error *cb_profile_printf(struct cb_profile *profile, const char **ret, const char *format,
				   ...) CB_PRINTF(3, 4);

/* Interns a module. *ret is NULL if `path` is; `build_id` may be NULL. */
struct cb_error *cb_profile_module(struct cb_profile *profile, const char *path,
				   const char *build_id, const struct cb_module **ret);

/* The same, and finds its file now. With a `build_id` of "", the file at `path` gives the id. */
struct cb_error *cb_profile_find_module(struct cb_profile *profile, const char *path,
					const char *build_id, const struct cb_module **ret);

/* The same for a file that a live process has loaded from `path`. If another file already has that
 * path and build id, as when neither has an id, this one gets an id that is made up. */
struct cb_error *cb_profile_loaded_module(struct cb_profile *profile, const char *path,
					  struct cb_binary *binary, const struct cb_module **ret);

/* Sets module->binary, unless it was searched for before. A module with no build id gets only a
 * file that has none. */
struct cb_error *cb_module_open(struct cb_profile *profile, const struct cb_module *module);

/* For when the recording is over. Drops each file that was overwritten in place, with a note. */
struct cb_error *cb_profile_check_modules(struct cb_profile *profile);

/* Sets *ret to the address of a frame in its module's file, or else to that of its function's
 * start. Needs the module open, and is false if it has no file. */
bool cb_frame_address(const struct cb_event *event, const struct cb_frame_info *info,
		      uint64_t *ret);

/* Interns a function's frame. A NULL name is CB_UNKNOWN. The offset is dropped unless keep_offsets
 * is set. */
struct cb_error *cb_profile_frame(struct cb_profile *profile, const struct cb_frame_info *info,
				  cb_frame *ret);

/* The same with the name and the module's path as C strings, either of which may be NULL.
 * `rest` supplies all else, such as a module with a build id, or is NULL. */
struct cb_error *cb_profile_function(struct cb_profile *profile, const char *name,
				     const char *module, const struct cb_frame_info *rest,
				     cb_frame *ret);

struct cb_error *cb_profile_gap(struct cb_profile *profile, cb_frame *ret);

static inline const struct cb_frame_info *cb_profile_info(const struct cb_profile *profile,
							  cb_frame frame)
{
	return cb_map_key(&profile->frames, frame);
}

/* Finds the event of this name and kind, or adds it. */
struct cb_error *cb_profile_event(struct cb_profile *profile, const char *name,
				  enum cb_event_kind kind, struct cb_event **ret);

/* What an event counts: CB_CALLS or CB_SAMPLES. Some pprof profiles hold only an amount, such as
 * time, and then it is that. */
static inline enum cb_value cb_event_count(const struct cb_event *event)
{
	if (event->kind != CB_EVENT_SAMPLED)
		return CB_CALLS;
	if (event->tree.values[CB_SAMPLES])
		return CB_SAMPLES;
	for (enum cb_value value = 0; value < CB_USER_VALUES; value++)
		if (value != CB_CALLS && event->tree.values[value])
			return value;
	return CB_SAMPLES;
}

/* Sets *ret to the node that a task's stacks hang from: CB_ROOT unless keep_tasks is set. */
struct cb_error *cb_profile_task(struct cb_profile *profile, struct cb_event *event,
				 const struct cb_task *task, cb_node *ret);

/* Records that `calls` of the calls counted at `node` each asked for `size` * `count` bytes.
 * A size that no allocator could grant is left unknown. */
struct cb_error *cb_profile_size(struct cb_profile *profile, struct cb_event *event, cb_node node,
				 uint64_t size, uint64_t count, uint64_t calls);

/* Records that `calls` of the calls counted at `node` asked for `bytes` in all, each for a size in
 * a range. A NULL `size` gives them no label, which serves unless keep_sizes is set. */
struct cb_error *cb_profile_bytes(struct cb_profile *profile, struct cb_event *event, cb_node node,
				  const struct cb_size *size, uint64_t calls, uint64_t bytes);

/* Moves *node from the function that allocated, in a heap profile, to the label that takes all the
 * values of its blocks. `size` may be NULL. */
struct cb_error *cb_profile_blocks(struct cb_profile *profile, struct cb_event *event,
				   const struct cb_size *size, cb_node *node);

/* Records the NUMA nodes of `samples` of the samples counted at `node`. */
struct cb_error *cb_profile_access(struct cb_profile *profile, struct cb_event *event, cb_node node,
				   struct cb_access access, uint64_t samples);

/* States one process's heap, and is the only way to add CB_PEAK. It takes over *heap and leaves it
 * empty. With keep_tasks, each process keeps its own; otherwise the highest alone stays. */
struct cb_error *cb_profile_heap(struct cb_profile *profile, struct cb_event *event,
				 struct cb_heap *heap);

static inline struct cb_error *cb_profile_scope(struct cb_profile *profile, const char *list)
{
	return cb_map_text(&profile->scopes, list, strlen(list), &list);
}

static inline struct cb_error *cb_profile_watches(struct cb_profile *profile, const char *list)
{
	return cb_map_text(&profile->watches, list, strlen(list), &list);
}

/* Names a program that was recorded, as by its command line. */
static inline struct cb_error *cb_profile_program(struct cb_profile *profile, const char *program)
{
	return cb_map_text(&profile->programs, program, strlen(program), &program);
}

/* Names a file that was read. */
static inline struct cb_error *cb_profile_input(struct cb_profile *profile, const char *path)
{
	return cb_map_text(&profile->inputs, path, strlen(path), &path);
}

/* Adds a message for the user, unless the same text is there already. */
struct cb_error *cb_profile_note(struct cb_profile *profile, enum cb_note_kind kind,
				 const char *format, ...) CB_PRINTF(3, 4);

#endif
