/* What a perf recording says about itself: in its header, or in the records that stand for it. */
#ifndef CALLBLAME_PERF_HEADER_H
#define CALLBLAME_PERF_HEADER_H

#include "callblame/arch.h"
#include "callblame/profile.h"
#include "sources/perf/attrs.h"
#include "sources/perf/duplicates.h"
#include "sources/perf/format.h"
#include "sources/perf/topology.h"

#define CB_PERF_MAGIC "PERFILE2"
/* A recording that perf wrote to a pipe has the magic and this size for a header, and no more. */
#define CB_PERF_PIPE_HEADER 16
/* How the group of `callblame run --perf`'s probes starts. */
#define CB_OWN_GROUP "callblame_"

struct cb_build_id {
	uint8_t bytes[20], length;
};

/* Zero is a recording of which nothing is known. */
struct cb_recording {
	uint64_t data_start, data_end; /* where its records lie in the file; 0 if nowhere */
	const struct cb_arch *arch;    /* of the recorded machine, if it is known */
	bool dwarf;	     /* some event's stacks are copies that have yet to be unwound */
	bool by_run;	     /* it has probes of CB_OWN_GROUP */
	bool cut;	     /* it ends before it should */
	bool damaged;	     /* some of its records could not be read */
	bool thinned;	     /* its probes for the heap leave out hits, or their times */
	bool hardware_trace; /* such as Intel PT's */
	bool directory;	     /* more records are in files beside it */
	const char *foreign; /* what it has that only perf can decode, or NULL */
	/* The kernel reports a loss when it has room again, and perf once more at the end. */
	uint64_t lost_by_kernel, lost_by_perf;
	char release[32];	 /* as uname prints it, or "" */
	struct timespec written; /* the file's last change; 0 for a pipe */
	struct cb_attrs attrs;
	struct cb_map files;
	CB_ARRAY(struct cb_build_id) build_ids; /* by file */
	struct cb_probe_formats formats;
	struct cb_topology topology;
	struct cb_duplicates duplicates;
	/* The starts, exits and execs of tasks, if it has probes for the heap. */
	struct cb_heap_steps task_steps;
	size_t task_steps_sorted, task_steps_taken;
};

/* Reads the header of an open regular file, whose position it leaves alone. Whatever is damaged
 * or missing in it stays unknown. */
struct cb_error *cb_recording_read(struct cb_recording *header, int fd);

/* Takes in a record that is about the recording as a whole, and ignores any other. The body of
 * CB_RECORD_TRACING_DATA is the data that follows that record. */
struct cb_error *cb_recording_add(struct cb_recording *header, const struct cb_raw_record *record);

/* Whether any of its probes is for the lifetimes of blocks. */
bool cb_recording_follows_heap(const struct cb_recording *header);

/* Takes in one of the kernel's records of a fork, an exit or a new name. */
struct cb_error *cb_recording_add_task(struct cb_recording *header,
				       const struct cb_raw_record *record);

/* Readies the topology, once all is known. */
struct cb_error *cb_recording_settle(struct cb_recording *header);

/* The build id that perf noted for a file; it has no length if there is none. */
struct cb_build_id cb_recording_build_id(const struct cb_recording *header, const char *path);

/* Says so if samples were lost or the file is cut. */
struct cb_error *cb_recording_note(const struct cb_recording *header, struct cb_profile *profile);

void cb_recording_deinit(struct cb_recording *header);

#endif
