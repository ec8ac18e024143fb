/* Reads one process's trees as they grow. The program can write to them, so nothing is trusted. */
#ifndef CALLBLAME_RECORDER_TREES_H
#define CALLBLAME_RECORDER_TREES_H

#include "callblame/frame.h"
#include "sources/recorder/shared_file.h"

#define CB_NO_RECORD UINT32_MAX

/* A parent comes before its children. */
struct cb_recorded_node {
	uint64_t key;
	uint32_t parent; /* CB_NO_RECORD in a task */
	uint32_t detail; /* an index into the tallies or the tasks, as the key says */
};

struct cb_recorded_tally {
	const struct cb_tally *shared;
	uint32_t node;
	uint32_t freed_from; /* for CB_KEY_FREED: that tally, once it is known; else CB_NO_RECORD */
};

/* Records of one segment that became consecutive nodes. Most segments are one run. */
struct cb_record_run {
	uint32_t starts;  /* a bit for each place where one starts */
	uint32_t first;	  /* node */
	uint32_t earlier; /* 1 + the index in `earlier_runs` of the segment's run before, or 0 */
};

struct cb_mapped_nodes {
	struct cb_mapped_chunk mapped;
	const struct cb_nodes_chunk *chunk;
	uint32_t segments;	    /* that are known to be claimed */
	struct cb_record_run *runs; /* the latest of each segment */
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
	CB_ARRAY(struct cb_record_run) earlier_runs;
	CB_ARRAY(struct cb_recorded_node) nodes;
	CB_ARRAY(struct cb_recorded_tally) tallies;
	CB_ARRAY(uint32_t) proxies; /* the tallies of CB_KEY_FREED */
	CB_ARRAY(const struct cb_task_record *) tasks;
	size_t linked;	/* the proxies before this one have their `freed_from` */
	uint64_t bytes; /* of the chunks, which are resident in the process */
	bool damaged;
};

/* Takes over a process's chunk. */
struct cb_error *cb_trees_init(struct cb_trees *trees, struct cb_shared_file *file,
			       const struct cb_mapped_chunk *mapped);

/* Reads what has been added since the last time. */
struct cb_error *cb_trees_update(struct cb_trees *trees);

/* The index of the tally that a reference leads to, or CB_NO_RECORD. */
uint32_t cb_trees_tally(const struct cb_trees *trees, uint32_t reference);

/* The last two see only the blocks that FOCUS and EXCLUDE keep, and the peak is theirs. */
enum cb_moment { CB_NOW, CB_AT_PEAK, CB_FOCUS_NOW, CB_FOCUS_AT_PEAK };

/* Sets live[i] to the live bytes of tally i, less what other threads freed, and returns the sum.
 * What no process can hold is left out, and sets `damaged`. */
uint64_t cb_trees_live(struct cb_trees *trees, enum cb_moment moment, int64_t *live);

/* Frees the nodes that are no tallies, and so the stacks. Nothing more can be read after this. */
struct cb_error *cb_trees_keep_tallies(struct cb_trees *trees);

void cb_trees_deinit(struct cb_trees *trees);

#endif
