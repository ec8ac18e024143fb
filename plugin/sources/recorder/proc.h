/* What /proc and the cgroups say of processes. A pid of 0 is this process. */
#ifndef CALLBLAME_RECORDER_PROC_H
#define CALLBLAME_RECORDER_PROC_H

#include "callblame/map.h"

/* Numbered as in proc(5). */
enum cb_stat_field { CB_STAT_PARENT = 4, CB_STAT_THREADS = 20, CB_STAT_START_TIME = 22 };

/* Opens /proc/PID/NAME for reading, or returns -1. */
int cb_proc_open(pid_t pid, const char *name);

/* Each is 0 if it cannot be had. */
uint64_t cb_proc_stat(pid_t pid, enum cb_stat_field field);
uint64_t cb_proc_pid_namespace(pid_t pid);

/* A process descends from itself. */
bool cb_proc_descends(pid_t pid, pid_t ancestor);

/* Whether it has ended, and only waits for its parent. */
bool cb_proc_is_zombie(pid_t pid);

/* The last number of the line of /proc/PID/status that starts with `name`. False with no line. */
bool cb_proc_status(pid_t pid, const char *name, int base, uint64_t *ret);

/* Our id for the thread of `pid` that is `inner` in another PID namespace, or 0. With a `pid` of 0,
 * it is a process, and the search takes in all of /proc. */
pid_t cb_proc_outer_id(pid_t pid, uint64_t pid_namespace, uint32_t inner);

struct cb_resident {
	uint64_t all, anonymous; /* bytes */
};

struct cb_resident cb_proc_resident(pid_t pid);

/* The bytes that this process can have: the least of the machine's memory, its cgroups' limits and
 * its limit on addresses. */
uint64_t cb_memory_limit(void);

/* Of the cgroups that limit this process, the largest share of a limit that is in use. The page
 * cache does not count, since the kernel can drop it. It is 0 where there is no limit. */
double cb_cgroup_fullness(void);

/* The processes that started after this one and still exist, each by its PID namespace and its pid
 * in that namespace. Zero is empty. */
struct cb_living {
	struct cb_map ids;
	bool complete;
};

struct cb_error *cb_living_find(struct cb_living *living);

/* `pid_namespace` may be 0, for any. */
bool cb_living_has(const struct cb_living *living, uint64_t pid_namespace, uint32_t pid);

void cb_living_deinit(struct cb_living *living);

#endif
