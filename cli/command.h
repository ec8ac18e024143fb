/* The command line. */
#ifndef CALLBLAME_CLI_COMMAND_H
#define CALLBLAME_CLI_COMMAND_H

#include "callblame/lines.h"
#include "callblame/say.h"

struct cb_command {
	struct cb_settings settings;
	/* Inputs; for `run`, the program and its arguments. A NULL follows the last. */
	CB_ARRAY(char *) words;
	const char *budget, *tolerance; /* check */
	const char *slack, *limit;	/* check */
	CB_ARRAY(const char *) forbid;	/* check: each flag's list */
	bool update, totals;		/* check */
	const char *keep;		/* run: where the recording stays */
	const char *call_graph;		/* run: the kind of stacks that perf records */
	bool perf, dry_run;		/* run */
	const char *every, *sample;	/* run */
	const char *duration;		/* attach, snapshot */
};

/* Each prints its notes, returns its error, and may raise *status from CB_EXIT_DONE. */
struct cb_subcommand {
	const char *name, *usage;
	struct cb_error *(*run)(struct cb_command *command, int *status);
};

/* The first is the one with no name, which prints a report. A NULL `run` ends the list. */
extern const struct cb_subcommand cb_subcommands[];

/* A flag that is not a setting. */
struct cb_option {
	const char *name;
	const char *argument;	/* for --help; NULL for a switch, whose field is a bool */
	const char *subcommand; /* that it belongs to */
	const char *help;
	size_t field;
	const char *also; /* another that takes it, or NULL */
};

/* A NULL name ends the list. */
extern const struct cb_option cb_options[];

/* Fills a zeroed command, and sets *ret to what should run it. */
struct cb_error *cb_command_parse(struct cb_command *command, char **words, size_t count,
				  const struct cb_subcommand **ret);
void cb_command_deinit(struct cb_command *command);

#endif
