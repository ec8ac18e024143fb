/* callblame [REPORT] INPUT... */
#include "cli/report.h"

#include <sys/stat.h>

#include "callblame/emit.h"
#include "cli/inputs.h"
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
	return cb_emit(profile, settings, &(struct cb_before_writing){ make_way, &progress });
}

struct cb_error *cb_command_report(struct cb_command *command, int *status)
{
	(void)status;
	CB_SCOPED(cb_profile, profile);
	CB_TRY(cb_read_inputs(&profile, &command->settings, command->words.items,
			      command->words.count));
	CB_TRY(cb_adopt_watches(&command->settings, &profile));
	struct cb_error *err = cb_print_reports(&profile, &command->settings);
	cb_say_notes(&profile);
	return err;
}
