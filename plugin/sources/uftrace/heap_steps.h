/* What a trace's allocators did, from their arguments and return values. */
#ifndef CALLBLAME_UFTRACE_HEAP_STEPS_H
#define CALLBLAME_UFTRACE_HEAP_STEPS_H

#include "sources/heap_step.h"
#include "sources/uftrace/recording.h"

/* For a recording that has been read. Sets *ret to why it cannot tell which blocks were live,
 * with what to do about that, or else to NULL. */
struct cb_error *cb_uf_lacks_steps(const struct cb_uf_recording *recording, const char **ret);

/* Empties the tasks' logs, one process at a time, with its threads merged by time. The nodes are
 * those of recording->step_tree. */
struct cb_error *cb_uf_read_steps(struct cb_uf_recording *recording, cb_step_handler *handle,
				  void *context);

#endif
