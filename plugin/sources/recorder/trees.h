/* Reads one process's trees as they grow. The program can write to them, so nothing is trusted. */
#ifndef CALLBLAME_RECORDER_TREES_H
#define CALLBLAME_RECORDER_TREES_H

#include "callblame/frame.h"
#include "sources/recorder/shared_file.h"

#define CB_NO_RECORD UINT32_MAX

struct cb_recorded_tally {
	const struct cb_tally *shared;
	uint64_t key;
	union {
		uint32_t reference;
		uint32_t whole; /* for a size: the earlier tally that it is a part of */
	};
	uint32_t freed_from; /* for CB_KEY_FREED: that tally, once it is known; else CB_NO_RECORD */
};

struct cb_mapped_nodes {
	struct cb_mapped_chunk mapped;
	const struct cb_nodes_chunk *chunk;
	uint32_t segments; /* that are known to be claimed */
	/* A word for each place where a record can start. A record's first is for the reader of its
	 * stacks, and a tally's second has its index. */
	uint32_t *notes;
};

/* Zero is empty. */
struct cb_trees {
	struct cb_shared_file *file;
	const struct cb_process_chunk *shared;
	struct cb_task task; /* the process */
	char command[CB_COMMAND_SIZE + 1];
	uint32_t program; /* its file */
	bool hides_ids;	  /* its process and threads are merged with others of the same name */
	CB_ARRAY(struct cb_mapped_nodes) chunks; /* by number */
	/* For each segment that may still grow, the reference to read next. */
	CB_ARRAY(uint32_t) open;
	CB_ARRAY(struct cb_recorded_tally) tallies;
	CB_ARRAY(uint32_t) proxies; /* the tallies of CB_KEY_FREED */
	size_t records, tasks;
	size_t linked;	/* the proxies before this one have their `freed_from` */
	uint64_t bytes; /* of the chunks, which are resident in the process */
	bool damaged;
};

/* Takes over a process's chunk. */
struct cb_error *cb_trees_init(struct cb_trees *trees, struct cb_shared_file *file,
			       const struct cb_mapped_chunk *mapped);

/* Reads what has been added since the last time. */
struct cb_error *cb_trees_update(struct cb_trees *trees);

/* A place on a walk from a tally to its task. The records are not copied, since they are most of a
 * run's memory, so each step checks what it reads. */
struct cb_recorded_node {
	const struct cb_record *record;
	uint64_t key;
	uint32_t reference;
	uint32_t *note; /* 0 at first; a stray write can lead to a tally's, which has bit 30 */
};

/* The tally is no size's. */
struct cb_recorded_node cb_trees_node(const struct cb_trees *trees, size_t tally);

/* Moves to the parent. False at a task, or if the records are damaged. */
bool cb_trees_step_out(const struct cb_trees *trees, struct cb_recorded_node *node);

void cb_trees_clear_notes(struct cb_trees *trees);

/* The index of the tally that a reference leads to, or CB_NO_RECORD. */
uint32_t cb_trees_tally(const struct cb_trees *trees, uint32_t reference);

/* The last two see only the blocks that FOCUS and EXCLUDE keep, and the peak is theirs. */
enum cb_moment { CB_NOW, CB_AT_PEAK, CB_FOCUS_NOW, CB_FOCUS_AT_PEAK };

/* Sets live[i] to the live bytes of tally i, less what other threads freed, and returns the sum.
 * What no process can hold is left out, and sets `damaged`. */
uint64_t cb_trees_live(struct cb_trees *trees, enum cb_moment moment, int64_t *live);

/* Nothing but the tallies can be read after this. */
void cb_trees_free_notes(struct cb_trees *trees);

void cb_trees_deinit(struct cb_trees *trees);

#endif
