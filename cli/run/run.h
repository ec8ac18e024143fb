/* `callblame run`, and what its two ways of recording and `attach` share. */
#ifndef CALLBLAME_RUN_H
#define CALLBLAME_RUN_H

#include "cli/command.h"
#include "cli/run/quote.h"
#include "cli/run/wait.h"

struct cb_check;

struct cb_run {
	struct cb_command *command;
	const struct cb_settings *settings;
	struct cb_watches watches; /* what to record: WATCH, and more if the recording is kept */
	size_t named_watches;	   /* how many of the first of them the user named */
	struct cb_program program;
	struct cb_profile *profile;
	struct cb_ending ending;
	double save_seconds; /* between saves, or 0 */
};

/* Chooses the watches. The program is left for the caller to fill in. */
struct cb_error *cb_run_init(struct cb_run *run, struct cb_command *command,
			     struct cb_profile *profile);

/* Fills run->profile. */
typedef struct cb_error *cb_recording_step(struct cb_run *run, void *context);

/* Records, keeps the profile if asked to, and prints the reports, or with a check its verdict. */
struct cb_error *cb_run_complete(struct cb_run *run, cb_recording_step *record, void *context,
				 const struct cb_check *check, int *status);

void cb_run_deinit(struct cb_run *run);

struct cb_error *cb_command_run(struct cb_command *command, int *status);

#endif
