/* Serves the recorders of a run, and keeps each process's trees until it has ended. */
#ifndef CALLBLAME_RECORDER_SESSION_H
#define CALLBLAME_RECORDER_SESSION_H

#include "sources/recorder/execs.h"
#include "sources/recorder/files.h"
#include "sources/recorder/mappings.h"

struct cb_recorded_process {
	struct cb_process_chunk head; /* as it was when it came */
	struct cb_trees trees;
	struct cb_live_mappings mappings;
	bool is_local; /* its pid and tids mean the same to the command */
	pid_t pid;     /* by which the command finds it in /proc, or 0 */
	bool ended;
	bool scanned_running;	      /* and the results are yet to be taken back */
	uint64_t paused;	      /* by that scan, in nanoseconds */
	struct cb_mapped_chunk brief; /* for its last scan */
	/* A list of its pools, each of which the recorder keeps as it does a process. */
	struct cb_recorded_process *next_pool;
	void *reader; /* for the session's user */
};

/* Zero, given `files` what it needs and `most_tasks`, is ready for cb_recorder_session_init(). */
struct cb_recorder_session {
	struct cb_recorded_files files;
	uint32_t most_tasks; /* see cb_shared */
	bool focuses;	     /* the same */
	/* If set, it is called while a process waits in _exit(). Its other threads still run. */
	struct cb_error *(*at_exit)(void *context, struct cb_recorded_process *process);
	void *context;
	uint32_t pools;
	struct cb_shared_file file;
	char *library; /* as LD_PRELOAD takes it */
	int library_fd;
	uint64_t pid_namespace;
	uint64_t cap;	    /* the bytes that the command and the recorders may hold in all */
	int64_t own_charge; /* the part of that which is set aside for the command */
	bool damaged;
	CB_ARRAY(struct cb_recorded_process *) processes; /* that have not been released */
	size_t next_census;				  /* when so many of them are not local */
	CB_ARRAY(struct cb_mapped_chunk) requests; /* that are answered, and not yet applied */
	CB_ARRAY(struct cb_arrival) arrivals;
	struct cb_execs execs;
};

/* `library` is the recorder. The calling thread must last as long as the session. */
struct cb_error *cb_recorder_session_init(struct cb_recorder_session *session,
					  const struct cb_watches *watches, const char *library);

/* Sets *ret to a new array: the environment in which to execute the first program. */
struct cb_error *cb_recorder_session_launch(struct cb_recorder_session *session, const char *path,
					    char ***ret);

/* Takes in new chunks, and answers the processes that wait. */
struct cb_error *cb_recorder_session_serve(struct cb_recorder_session *session);

/* Sleeps until the doorbell is no longer `last_seen`, or for at most so long. */
void cb_recorder_session_wait(const struct cb_recorder_session *session, uint32_t last_seen,
			      unsigned milliseconds);
void cb_recorder_session_wake(const struct cb_recorder_session *session);

/* Sets `ended` in the processes that have, and charges the command's own memory against the cap. */
struct cb_error *cb_recorder_session_survey(struct cb_recorder_session *session);

/* Frees a process that has ended, and its memory. */
void cb_recorder_session_release(struct cb_recorder_session *session, size_t index);

/* Warns of whatever was not recorded. An exec that is under way counts only if `final` is set. */
struct cb_error *cb_recorder_session_note(const struct cb_recorder_session *session, bool final);

void cb_recorder_session_deinit(struct cb_recorder_session *session);

#endif
