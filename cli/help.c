/* --help and --version. */
#include "cli/help.h"

#include "callblame/output.h"

#define HELP_COLUMN 22
#define HELP_WIDTH 80

static void print_flag(FILE *out, const char *name, const char *argument, const char *help)
{
	int width = fprintf(out, "  --%s%s%s", name, argument ? " " : "", argument ? argument : "");
	fprintf(out, "%*s%s", MAX(HELP_COLUMN - width, 1), "", help);
}

static void print_choices(FILE *out, const char *const *choices)
{
	size_t column = HELP_WIDTH;
	for (; choices && *choices; choices++) {
		if (column + strlen(*choices) + strlen(" ,") > HELP_WIDTH) {
			fprintf(out, "\n%*s", HELP_COLUMN - 1, "");
			column = HELP_COLUMN - 1;
		}
		column += (size_t)fprintf(out, " %s%s", *choices, choices[1] ? "," : "");
	}
}

static void print_setting(FILE *out, const struct cb_setting *setting)
{
	char negated[32];
	snprintf(negated, sizeof(negated), "[no-]%s", setting->name);
	bool on_by_default = !setting->argument && !strcmp(setting->initial, "yes");
	print_flag(out, on_by_default ? negated : setting->name, setting->argument, setting->help);
	if (setting->argument && *setting->initial && strlen(setting->initial) < 12)
		fprintf(out, " (%s)", setting->initial);
	print_choices(out, setting->choices);
	fputc('\n', out);
}

static const char overview[] =
	"\n"
	"REPORT is one of the choices of --report. INPUT is a uftrace or perf recording,\n"
	"a pprof profile or stacks as text; - is standard input. The default is\n"
	"uftrace.data, else perf.data.\n"
	"\n"
	"Examples:\n"
	"  callblame run -- ./prog input.txt         who allocates, in calls and bytes\n"
	"  callblame --watch List::List --depth 3    who calls it, and who calls them\n"
	"  callblame top --sort total perf.data      the costliest functions\n"
	"  callblame html -o report.html             tables and a flame graph\n"
	"  callblame diff before.data after.data     what a change did\n"
	"  callblame check --budget allocs.budget    fail the build on a regression\n"
	"\n"
	"Settings; each is also CALLBLAME_NAME in the environment or in callblame.env:\n";

static struct cb_error *print_help(FILE *out, void *context)
{
	(void)context;
	fputs("Which of your functions cause the calls to malloc, new, or anything else?\n\n", out);
	for (const struct cb_subcommand *known = cb_subcommands; known->run; known++)
		fprintf(out, "%s callblame %s%s%s\n", known == cb_subcommands ? "Usage:" : "      ",
			known->name, *known->name ? " " : "", known->usage);
	fputs("       callblame --help|--version\n", out);
	fputs(overview, out);
	for (size_t i = 0; i < CB_SETTING_COUNT; i++)
		print_setting(out, &cb_setting_table[i]);
	print_flag(out, "env", "FILE", "the env file to read in place of ./callblame.env\n");
	fputs("  -o FILE is --output FILE.\n", out);

	const char *subcommand = "";
	for (const struct cb_option *option = cb_options; option->name; option++) {
		if (strcmp(subcommand, option->subcommand))
			fprintf(out, "\nFor %s:\n", subcommand = option->subcommand);
		print_flag(out, option->name, option->argument, option->help);
		fputc('\n', out);
	}
	fputs("\nExit status: 0 done, 1 over budget, 2 error.\n"
	      "If its program fails, run exits as "
	      "that did.\nFor more: man callblame\n",
	      out);
	return NULL;
}

struct cb_error *cb_print_line(FILE *out, void *text)
{
	fprintf(out, "%s\n", (const char *)text);
	return NULL;
}

struct cb_error *cb_command_help(struct cb_command *command, int *status)
{
	(void)command, (void)status;
	return cb_output(NULL, print_help, NULL);
}

struct cb_error *cb_command_version(struct cb_command *command, int *status)
{
	(void)command, (void)status;
	return cb_output(NULL, cb_print_line, "callblame " CB_VERSION);
}
