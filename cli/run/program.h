/* The program to record: finding it, and starting it as a shell would. */
#ifndef CALLBLAME_RUN_PROGRAM_H
#define CALLBLAME_RUN_PROGRAM_H

#include "cli/process.h"

/* Zero is empty. */
struct cb_program {
	char *path; /* as found on PATH */
	char *const *words;
	pid_t pid;	       /* once it has a process */
	sigset_t mask;	       /* that it starts with */
	bool ignores_children; /* it inherits an ignored SIGCHLD, which we cannot keep */
	int out;	       /* its standard output, or CB_INHERIT */
	/* Set by cb_program_list_files(). The first is the program, or a script's interpreter. */
	bool script;
	CB_ARRAY(char *) files;
};

/* Lists the files that it loads at its start, with links resolved. */
struct cb_error *cb_program_list_files(struct cb_program *program);

/* Makes its process, which waits at *gate. NULL is our own environment. */
struct cb_error *cb_program_fork(struct cb_program *program, char *const *environment,
				 struct cb_child *process, int *gate);

/* Lets it go, and fails if it cannot be executed. */
struct cb_error *cb_program_release(const struct cb_program *program, int gate);

void cb_program_deinit(struct cb_program *program);

#endif
