/* What callblame's own profiles say in pprof's comments and labels. Saved profiles must open in
 * every later release: add to this, and raise the version if older releases would misread it.
 * From format 3 on, a reader leaves out a value that it does not know. */
#ifndef CALLBLAME_PPROF_FORMAT_H
#define CALLBLAME_PPROF_FORMAT_H

#include "callblame/profile.h"
#include "pprof.pb-c.h"

#define CB_PPROF_VERSION 3

/* Comments. pprof hides those that start with #. */
#define CB_PPROF_FORMAT "#callblame format "	   /* VERSION */
#define CB_PPROF_COLUMN "#callblame column "	   /* INDEX KIND VALUE EVENT */
#define CB_PPROF_DERIVED "#callblame derived "	   /* INDEX of a type that is for other readers */
#define CB_PPROF_ALLOCATES "#callblame allocates " /* INDEX of a type of such an event */
#define CB_PPROF_PROGRAM "#callblame program "
#define CB_PPROF_ADVICE "#callblame advice " /* TOPIC TEXT */
#define CB_PPROF_SCOPE "#callblame scope "
#define CB_PPROF_WATCH "#callblame watch "
#define CB_PPROF_DURATION "#callblame duration " /* NANOSECONDS since the program's start */

/* By enum cb_note_kind. */
static const char *const cb_pprof_notes[] = { "callblame note: ", "callblame loss: ",
					      "callblame ended: " };

/* By enum cb_event_kind. */
static const char *const cb_pprof_kinds[] = { "trace", "probe", "sampled" };

enum cb_pprof_label {
	CB_PPROF_BYTES, /* as in Go's heap profiles */
	CB_PPROF_MIN_BYTES,
	CB_PPROF_MAX_BYTES,
	CB_PPROF_CPU_NODE,
	CB_PPROF_MEMORY_NODE,
	CB_PPROF_PID,
	CB_PPROF_TID,
	CB_PPROF_COMMAND,
	CB_PPROF_LABELS,
};

static const char *const cb_pprof_labels[CB_PPROF_LABELS] = {
	"bytes", "min_bytes", "max_bytes", "cpu_node", "memory_node", "pid", "tid", "command",
};

static inline bool cb_pprof_label_is_size(enum cb_pprof_label label)
{
	return label == CB_PPROF_BYTES || label == CB_PPROF_MIN_BYTES ||
	       label == CB_PPROF_MAX_BYTES;
}

/* The saved form of each of a frame's flags. */
static const struct {
	enum cb_frame_flag flag;
	CbPb__Mark mark;
} cb_pprof_marks[] = {
	{ CB_INLINED, CB_PB__MARK__INLINED },
	{ CB_HAS_ADDRESS, CB_PB__MARK__HAS_ADDRESS },
	{ CB_HAS_OFFSET, CB_PB__MARK__HAS_OFFSET },
	{ CB_QUALIFIED, CB_PB__MARK__QUALIFIED },
	{ CB_FILE_LOCAL, CB_PB__MARK__FILE_LOCAL },
	{ CB_HAS_TWIN, CB_PB__MARK__HAS_TWIN },
	{ CB_INDIRECT, CB_PB__MARK__INDIRECT },
	{ CB_LACKS_INLINES, CB_PB__MARK__LACKS_INLINES },
};

#endif
