/* The command line. */
#include "cli/command.h"
#include "callblame/emit.h"
#include "callblame/overrides.h"
#include "callblame/suggest.h"
#include "cli/attach.h"
#include "cli/check.h"
#include "cli/diff.h"
#include "cli/help.h"
#include "cli/path.h"
#include "cli/report.h"
#include "cli/run/run.h"
#include "cli/snapshot.h"

const struct cb_subcommand cb_subcommands[] = {
	{ "", "[REPORT] [OPTION...] [INPUT...]", cb_command_report },
	{ "run", "[--budget FILE] [OPTION...] -- PROGRAM [ARG...]", cb_command_run },
	{ "snapshot", "[--for 30s] [OPTION...] PID", cb_command_snapshot },
	{ "attach", "[OPTION...] --for 5s PID", cb_command_attach },
	{ "diff", "[OPTION...] OLD NEW", cb_command_diff },
	{ "check", "--budget FILE [--update] [--tolerance 5%] [INPUT...]", cb_command_check },
	{ "path", "uftrace|perf", cb_command_path },
	{ NULL, NULL, NULL },
};

#define FIELD(name) offsetof(struct cb_command, name)

const struct cb_option cb_options[] = {
	{ "perf", NULL, "run", "record with perf's probes, as a static program needs", FIELD(perf),
	  NULL },
	{ "call-graph", "KIND", "run", "with --perf: dwarf[,BYTES] (default) or fp",
	  FIELD(call_graph), "attach" },
	{ "keep", "FILE", "run", "save the profile there; it must not exist", FIELD(keep),
	  "attach" },
	{ "every", "TIME", "run", "save there this often, too; %p is the pid, %t the time",
	  FIELD(every), NULL },
	{ "sample", "SIZE", "run", "estimate, from a stack for about each 512KiB, say",
	  FIELD(sample), NULL },
	{ "dry-run", NULL, "run", "print the commands that would record", FIELD(dry_run), NULL },
	{ "for", "TIME", "attach", "how long to count; --keep and --call-graph apply too",
	  FIELD(duration), "snapshot" },
	{ "budget", "FILE", "check", "the budget; with it, run takes these options too",
	  FIELD(budget), "run" },
	{ "forbid", "LIST", "check", "fail on any watched call beneath a match; run too",
	  FIELD(forbid), "run" },
	{ "update", NULL, "check", "write the budget from the input", FIELD(update), "run" },
	{ "tolerance", "P", "check", "allow this many percent more", FIELD(tolerance), "run" },
	{ "slack", "N", "check", "allow N more, or as in calls=10,bytes=4096", FIELD(slack),
	  "run" },
	{ "limit", "VALUES", "check", "with --update: the columns, as in calls,peak", FIELD(limit),
	  "run" },
	{ "totals", NULL, "check", "with --update: limit the totals alone", FIELD(totals), "run" },
	{ NULL, NULL, NULL, NULL, 0, NULL },
};

struct parser {
	struct cb_command *command;
	char **words;
	size_t count, index;
	const struct cb_subcommand *subcommand;
	bool named; /* the first word that is not a flag has been seen */
	struct cb_overrides overrides;
	CB_ARRAY(const struct cb_option *) options;
};

static void parser_deinit(struct parser *parser)
{
	cb_overrides_deinit(&parser->overrides);
	free(parser->options.items);
}

static struct cb_error *take_option(struct parser *parser, const struct cb_option *option)
{
	const char *value = strchr(parser->words[parser->index++], '=');
	char *field = (char *)parser->command + option->field;
	if (!option->argument && value)
		return cb_error_new("--%s takes no value", option->name);
	if (option->argument && !value && parser->index == parser->count)
		return cb_error_new("--%s needs a value", option->name);
	if (option->argument)
		value = value ? value + 1 : parser->words[parser->index++];
	if (option->field == FIELD(forbid))
		CB_TRY(CB_PUSH(&parser->command->forbid, value));
	else if (option->argument)
		*(const char **)field = value;
	else
		*(bool *)field = true;
	return CB_PUSH(&parser->options, option);
}

static struct cb_error *take_flag(struct parser *parser)
{
	const char *word = parser->words[parser->index];
	char name[32];
	snprintf(name, sizeof(name), "%.*s", (int)strcspn(word + 2, "="), word + 2);
	struct cb_suggestion nearest = { 0 };
	for (const struct cb_option *option = cb_options; option->name && word[1] == '-';
	     option++) {
		if (cb_same_word(name, option->name))
			return take_option(parser, option);
		cb_suggest(&nearest, name, option->name);
	}
	if (nearest.word && nearest.edits <= 1 && !cb_setting_find(name))
		return cb_error_new("unknown option %s; did you mean --%s?", word, nearest.word);
	if (word[1] != '-' && word[1] != 'o')
		return cb_error_new("unknown option %s; see callblame --help", word);
	return cb_overrides_take(&parser->overrides, parser->words, parser->count, &parser->index);
}

/* The first such word may name a subcommand or a report; a file of that name is ./top. */
static struct cb_error *take_word(struct parser *parser)
{
	char *word = parser->words[parser->index++];
	bool first = !parser->named;
	parser->named = true;
	for (const struct cb_subcommand *known = cb_subcommands + 1; first && known->run; known++) {
		if (!strcmp(word, known->name)) {
			parser->subcommand = known;
			return NULL;
		}
	}
	if (first && cb_is_one_of(word, cb_report_names))
		return cb_overrides_add(&parser->overrides, "report", word);
	return CB_PUSH(&parser->command->words, word);
}

static struct cb_error *take_all(struct parser *parser)
{
	static const struct cb_subcommand help = { "help", NULL, cb_command_help };
	static const struct cb_subcommand version = { "version", NULL, cb_command_version };
	while (parser->index < parser->count) {
		const char *word = parser->words[parser->index];
		if (!strcmp(word, "--")) {
			parser->index++;
			break;
		}
		if (!strcmp(word, "--help") || !strcmp(word, "-h") ||
		    (!parser->named && !strcmp(word, "help"))) {
			parser->subcommand = &help;
			return NULL;
		}
		if (!strcmp(word, "--version") || !strcmp(word, "-V")) {
			parser->subcommand = &version;
			return NULL;
		}
		if (word[0] == '-' && word[1])
			CB_TRY(take_flag(parser));
		else if (parser->subcommand->run == cb_command_run)
			break; /* the program, and what follows is its own */
		else
			CB_TRY(take_word(parser));
	}
	while (parser->index < parser->count)
		CB_TRY(CB_PUSH(&parser->command->words, parser->words[parser->index++]));
	return CB_RESERVE(&parser->command->words, parser->command->words.count + 1);
}

struct cb_error *cb_command_parse(struct cb_command *command, char **words, size_t count,
				  const struct cb_subcommand **ret)
{
	CB_SCOPED(parser, parser);
	parser = (struct parser){ command, words, count, .subcommand = cb_subcommands };
	CB_TRY(take_all(&parser));
	*ret = parser.subcommand;
	/* These must work even where the env file is broken. */
	if (!parser.subcommand->usage || parser.subcommand->run == cb_command_path)
		return NULL;

	const char *name = parser.subcommand->name;
	bool attaches = parser.subcommand->run == cb_command_attach;
	CB_EACH (option, &parser.options) {
		/* Only with --budget or --forbid is `run` a check as well. */
		bool of_check = !strcmp((*option)->subcommand, "check");
		bool needs_budget = of_check && (*option)->field != FIELD(forbid);
		bool shared = (*option)->also && !strcmp((*option)->also, name) &&
			      (!needs_budget || command->budget);
		if (strcmp((*option)->subcommand, name) && !shared)
			return cb_error_new("--%s belongs to `callblame %s`%s", (*option)->name,
					    (*option)->subcommand,
					    needs_budget ? " and `callblame run --budget`"
					    : of_check	 ? " and `callblame run`"
							 : "");
	}
	if (command->call_graph && !command->perf && !attaches)
		return cb_error_new("--call-graph belongs to `callblame run --perf` and to attach");
	CB_TRY(cb_settings_load(&command->settings, &parser.overrides));
	return cb_output_check(&command->settings);
}

void cb_command_deinit(struct cb_command *command)
{
	cb_settings_deinit(&command->settings);
	free(command->forbid.items);
	free(command->words.items);
}
