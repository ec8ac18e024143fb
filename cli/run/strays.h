/* Finds the processes of a run that have lost the recorder, however they were started and however
 * they will end. It asks /proc, so it needs nothing of them. */
#ifndef CALLBLAME_RUN_STRAYS_H
#define CALLBLAME_RUN_STRAYS_H

#include "callblame/util.h"

#define CB_STRAY_INTERVAL_NS 100000000

/* Reads the pids of a thread's children, as many as fit. */
size_t cb_list_children(pid_t pid, pid_t tid, pid_t *pids, size_t capacity);

/* Whether the interval has passed, and a hundred times the last search's CPU time. */
bool cb_strays_are_due(void);

/* Searches these processes and their descendants, and copies the name of a stray if there is one.
 * A root may be 0, for none. */
void cb_strays_find(const pid_t *roots, size_t count, char *name, size_t size);

#endif
