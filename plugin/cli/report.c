/* callblame [REPORT] INPUT..., and callblame diff OLD NEW. */
#include <sys/stat.h>

#include "callblame/writer.h"
#include "cli/cli.h"
#include "cli/progress.h"

/* Anything but a file may end up on the screen. */
static void make_way(FILE *out, void *progress)
{
	struct stat status;
	if (fstat(fileno(out), &status) || !S_ISREG(status.st_mode))
		cb_progress_deinit(progress);
}

struct cb_error *cb_print_reports(struct cb_profile *profile, const struct cb_settings *settings)
{
	CB_SCOPED(cb_progress, progress);
	cb_progress_start(&progress, "reporting", profile);
	profile->before_writing = make_way;
	profile->writing_context = &progress;
	struct cb_error *err = cb_emit(profile, settings);
	profile->before_writing = NULL;
	profile->writing_context = NULL;
	return err;
}

struct cb_error *cb_command_report(struct cb_command *command, int *status)
{
	(void)status;
	CB_SCOPED(cb_profile, profile);
	CB_TRY(cb_read_inputs(&profile, &command->settings, command->words.items,
			      command->words.count));
	struct cb_error *err = cb_print_reports(&profile, &command->settings);
	cb_say_notes(&profile);
	return err;
}

static struct cb_error *write_diff(FILE *out, void *context)
{
	const struct cb_views *old = ((struct cb_views **)context)[0];
	const struct cb_views *new = ((struct cb_views **)context)[1];
	if (cb_settings_report(new->settings, CB_REPORT_HTML))
		return cb_write_html(out, new, old);
	CB_SCOPED(cb_tables, tables);
	CB_TRY(cb_report_diff(old, new, &tables));
	return cb_write_tables(out, &tables, new);
}

struct cb_error *cb_command_diff(struct cb_command *command, int *status)
{
	(void)status;
	const struct cb_settings *settings = &command->settings;
	if (command->words.count != 2)
		return cb_error_new("usage: callblame diff [OPTION...] OLD NEW");

	if (!cb_settings_report(settings, CB_REPORT_CALLERS) &&
	    !cb_settings_report(settings, CB_REPORT_HTML))
		return cb_error_new("diff compares callers: REPORT must be callers or html");

	CB_SCOPED(cb_profile, old);
	CB_SCOPED(cb_profile, new);
	CB_TRY(cb_read_inputs(&old, settings, &command->words.items[0], 1));
	CB_TRY(cb_read_inputs(&new, settings, &command->words.items[1], 1));
	CB_SCOPED(cb_views, old_views);
	CB_SCOPED(cb_views, new_views);
	CB_TRY(cb_views_init(&old_views, &old, settings));
	CB_TRY(cb_views_init(&new_views, &new, settings));
	struct cb_error *err = cb_output(settings->output, write_diff,
					 (struct cb_views *[]){ &old_views, &new_views });
	cb_say_notes(&new);
	return err;
}
