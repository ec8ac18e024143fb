/* What recorded.c shares with the files that make a run's values, snapshots and windows. */
#ifndef CALLBLAME_PASSES_RECORDED_READING_H
#define CALLBLAME_PASSES_RECORDED_READING_H

#include "passes/recorded.h"
#include "passes/recorded_timeline.h"

/* Reading the tallies takes their cache lines from the program, so it gets a small share of time.
 */
#define CB_REST_FACTOR 25

/* What is kept for a process until it ends. */
struct cb_reading {
	CB_ARRAY(cb_node) nodes; /* by tally; a size's is its parent's */
	/* When sampling: the nodes where the samples were taken, at or beneath those. */
	CB_ARRAY(cb_node) sampled;
	struct cb_timeline_sampler sampler, focus_sampler;
	size_t judged; /* the tallies before this one need no more verdicts */
	struct cb_process_accounts accounts;
	uint64_t start; /* since the run began */
	uint64_t next_sample;
	unsigned windows; /* that are open and have it, so that it must stay */
	size_t tasks;	  /* that are counted in cb_recorded */
};

static inline uint64_t cb_tally_key(const struct cb_trees *trees, size_t tally)
{
	return trees->tallies.items[tally].key;
}

typedef struct cb_error *cb_heap_step(struct cb_recorded *recorded,
				      struct cb_recorded_process *heap);

/* Reads each of a process's pools, and takes a step for it with its event in the placer. */
struct cb_error *cb_recorded_each_pool(struct cb_recorded *recorded,
				       const struct cb_recorded_process *process,
				       cb_heap_step *step);

/* Places a process's new stacks, and gives it its cb_reading if it has none. */
struct cb_error *cb_recorded_read(struct cb_recorded *recorded,
				  struct cb_recorded_process *process);

/* Takes a process's account, if the occasion calls for one. cb_recorded_read() must follow. */
struct cb_error *cb_recorded_account(struct cb_recorded *recorded,
				     struct cb_recorded_process *process,
				     enum cb_occasion occasion);

/* Adds a process to the profile, as it is now. */
struct cb_error *cb_recorded_add(struct cb_recorded *recorded, struct cb_recorded_process *process);

/* Moves *node to the label of a key's size, if it has one. */
struct cb_error *cb_recorded_label_size(struct cb_recorded *recorded, uint64_t key, cb_node *node);

/* Gives a heap its timeline, if that may be shown. `live` and `peak` are the sums of
 * recorded->live and recorded->at_peak, which it uses up. */
struct cb_error *cb_recorded_timeline(struct cb_recorded *recorded,
				      struct cb_recorded_process *process, bool of_focus,
				      uint64_t live, uint64_t peak, struct cb_heap *heap);

/* Less the recorder's share. It is 0 if it cannot be had. */
uint64_t cb_recorded_resident(const struct cb_recorded_process *process);

/* Whether a process is the one with this pid, or a descendant of it. */
bool cb_recorded_descends(const struct cb_recorded_process *process, uint64_t pid);

/* Gives the profile its time and duration, and sets `finishing`. */
void cb_recorded_stop_clock(struct cb_recorded *recorded);

#endif
