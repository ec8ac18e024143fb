/* What every source fills and every report reads: frames, and one tree for each event. */
#ifndef CALLBLAME_PROFILE_H
#define CALLBLAME_PROFILE_H

#include <stdatomic.h>

#include "callblame/name.h"
#include "callblame/tree.h"

enum cb_frame_kind {
	CB_FRAME_FUNCTION, /* a function; named CB_UNKNOWN if it has no symbol */
	CB_FRAME_GAP,	   /* one or more frames that the source lost; named CB_UNKNOWN */
	/* Labels ride in the tree as frames, so that filtering and merging carry them along. */
	CB_FRAME_TASK,	 /* under the root: start = pid, offset = tid, module = command */
	CB_FRAME_SIZE,	 /* a leaf that holds CB_SIZED and CB_BYTES: start = bytes in each call */
	CB_FRAME_ACCESS, /* a leaf that holds CB_LOCATED: start = CPU's node, offset = memory's */
};

enum cb_frame_flag {
	CB_INLINED = 1 << 0,
	CB_HAS_START = 1 << 1,
	CB_HAS_OFFSET = 1 << 2,
	CB_QUALIFIED = 1 << 3,	/* the source spelt it module`function */
	CB_WHOLE_CALL = 1 << 4, /* no stage of its caller's call: a view must not merge them */
};

/* Has no padding: its bytes are its key. */
struct cb_frame_info {
	const struct cb_name *name; /* from cb_profile_name(); NULL in labels */
	const char *module;	    /* from cb_profile_text(): a path, a library's name or NULL */
	uint64_t start;		    /* of the symbol, within its module */
	uint64_t offset;	    /* from that start */
	uint32_t kind;		    /* enum cb_frame_kind */
	uint32_t flags;		    /* enum cb_frame_flag */
};

enum cb_event_kind {
	CB_EVENT_TRACE,	  /* CB_CALLS at every node, and perhaps CB_TIME */
	CB_EVENT_PROBE,	  /* CB_CALLS at the probed functions alone */
	CB_EVENT_SAMPLED, /* CB_SAMPLES, and perhaps CB_PERIOD, where each stack ends */
};

struct cb_event {
	const char *name; /* "" if the source names none */
	enum cb_event_kind kind;
	struct cb_tree tree;
};

enum cb_note_kind {
	CB_NOTE, /* worth knowing */
	CB_LOSS, /* counts may be too low, or names missing: a budget cannot pass */
};

struct cb_note {
	enum cb_note_kind kind;
	const char *text;
};

/* Zero is empty. Every pointer that it hands out lasts as long as the profile. */
struct cb_profile {
	/* Set before reading. Detail that no report needs would only multiply the contexts. */
	bool keep_tasks, keep_offsets;
	/* The recording was made to suit these settings, by a caller that reports how it ended. */
	bool made_to_order;
	struct cb_names names;
	struct cb_map texts, frames, note_texts;
	/* For each input that was recorded for some functions alone: their patterns, as a list. */
	struct cb_map scopes;
	struct cb_map event_keys;
	CB_ARRAY(struct cb_event *) events;
	CB_ARRAY(struct cb_note) notes;
	/* Readers add the bytes that they consume; another thread may watch. */
	atomic_uint_fast64_t progress;
	/* If set, cb_emit() calls it once the tables are ready, or before a file format starts. */
	void (*before_writing)(FILE *out, void *context);
	void *writing_context;
};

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

/* Interns a frame. A function's offset is dropped unless keep_offsets is set. */
struct cb_error *cb_profile_frame(struct cb_profile *profile, const struct cb_frame_info *info,
				  cb_frame *ret);

/* The same for a function given as C strings. A NULL name is CB_UNKNOWN; `module` may be NULL.
 * `place` supplies start, offset and flags, or is NULL. */
struct cb_error *cb_profile_function(struct cb_profile *profile, const char *name,
				     const char *module, const struct cb_frame_info *place,
				     cb_frame *ret);

struct cb_error *cb_profile_gap(struct cb_profile *profile, cb_frame *ret);

static inline const struct cb_frame_info *cb_profile_info(const struct cb_profile *profile,
							  cb_frame frame)
{
	return cb_map_key(&profile->frames, frame);
}

static inline bool cb_frame_is_label(const struct cb_frame_info *info)
{
	return info->kind >= CB_FRAME_TASK;
}

/* Whether a function belongs to a standard library or an allocator. */
bool cb_frame_is_runtime(const struct cb_frame_info *info);

/* Finds the event of this name and kind, or adds it. */
struct cb_error *cb_profile_event(struct cb_profile *profile, const char *name,
				  enum cb_event_kind kind, struct cb_event **ret);

/* What an event counts: CB_CALLS or CB_SAMPLES. Some pprof profiles hold only an amount, such as
 * time, and then it is that. */
static inline enum cb_value cb_event_count(const struct cb_event *event)
{
	if (event->kind != CB_EVENT_SAMPLED)
		return CB_CALLS;
	for (enum cb_value value = CB_SAMPLES; value < CB_USER_VALUES; value++)
		if (event->tree.values[value])
			return value;
	return CB_SAMPLES;
}

/* A thread. Whatever the source does not know is 0 or NULL. */
struct cb_task {
	uint64_t pid, tid;
	const char *command;
};

/* Sets *ret to the node that a task's stacks hang from: CB_ROOT unless keep_tasks is set. */
struct cb_error *cb_profile_task(struct cb_profile *profile, struct cb_event *event,
				 const struct cb_task *task, cb_node *ret);

/* Records that `calls` of the calls counted at `node` each asked for `size` * `count` bytes.
 * A size that no allocator could grant is left unknown. */
struct cb_error *cb_profile_size(struct cb_profile *profile, struct cb_event *event, cb_node node,
				 uint64_t size, uint64_t count, uint64_t calls);

static inline struct cb_error *cb_profile_scope(struct cb_profile *profile, const char *list)
{
	uint32_t id;
	return cb_map_add(&profile->scopes, list, strlen(list), &id);
}

/* Adds a message for the user, unless the same text is there already. */
struct cb_error *cb_profile_note(struct cb_profile *profile, enum cb_note_kind kind,
				 const char *format, ...) CB_PRINTF(3, 4);

#endif
