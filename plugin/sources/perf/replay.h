/* Follows a recording's mappings for a dlfilter, in step with the samples that perf hands over.
 * To say where one address lies, perf loads and demangles all the symbols of its file. */
#ifndef CALLBLAME_PERF_REPLAY_H
#define CALLBLAME_PERF_REPLAY_H

#include "sources/perf/machine.h"

/* Zero, given machine.header and `profile`, is ready to keep records. */
struct cb_replay {
	struct cb_machine machine;
	struct cb_profile *profile;
	bool partial; /* it lacks some records, or their order */
	bool maps_data;
	struct cb_buf bytes;
	CB_ARRAY(struct cb_kept_record) records;
	size_t applied;
};

/* Takes each of the kernel's records but the samples, in the order of the file. */
struct cb_error *cb_replay_keep(struct cb_replay *replay, const struct cb_raw_record *record,
				uint64_t time);

/* Ends the keeping. Returns whether the mappings are known at the time of every sample. */
bool cb_replay_begin(struct cb_replay *replay);

/* As cb_machine_locate(), once the machine has caught up with the sample. */
struct cb_error *cb_replay_locate(struct cb_replay *replay, struct cb_perf_record *sample);

/* Whether the machine's answer for an address of that sample is as good as perf's. It is not in the
 * kernel, a JIT or a missing file, where perf may have names. An error is left in machine.err. */
bool cb_replay_knows(struct cb_replay *replay, uint64_t address);

void cb_replay_deinit(struct cb_replay *replay);

#endif
