/* callblame diff OLD NEW */
#include "cli/diff.h"

#include "callblame/diff.h"
#include "callblame/dropped.h"
#include "callblame/emit.h"
#include "callblame/html.h"
#include "callblame/output.h"
#include "callblame/project.h"
#include "cli/inputs.h"
#include "passes/namesakes.h"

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

static struct cb_error *pass_dropped(const struct cb_views *old, struct cb_views *new)
{
	for (uint32_t id = 0; id < old->dropped.count; id++) {
		const char *line;
		CB_TRY(cb_profile_printf(new->profile, &line, "in the old input, %s",
					 (const char *)cb_map_key(&old->dropped, id)));
		CB_TRY(cb_map_text(&new->dropped, line, strlen(line), &line));
	}
	return NULL;
}

/* Ids pair the tasks of two snapshots of one run. Those of two runs have only their names. */
static struct cb_error *share_a_task(const struct cb_profile *old, const struct cb_profile *new,
				     bool *ret)
{
	CB_SCOPED(cb_map, ids);
	*ret = false;
	for (int side = 0; side < 2; side++) {
		const struct cb_profile *profile = side ? new : old;
		for (cb_frame frame = 0; frame < profile->frames.count; frame++) {
			const struct cb_frame_info *info = cb_profile_info(profile, frame);
			const uint64_t key[] = { info->task.pid, info->task.tid };
			uint32_t id;
			if (info->kind != CB_FRAME_TASK || !(key[0] || key[1]))
				continue;
			if (side)
				*ret |= cb_map_find(&ids, key, sizeof(key), &id);
			else
				CB_TRY(cb_map_add(&ids, key, sizeof(key), &id));
		}
	}
	return NULL;
}

struct cb_error *cb_command_diff(struct cb_command *command, int *status)
{
	(void)status;
	struct cb_settings *settings = &command->settings;
	if (command->words.count != 2)
		return cb_error_new("usage: callblame diff [OPTION...] OLD NEW");

	for (enum cb_report report = 0; report < CB_REPORTS; report++)
		if (report != CB_REPORT_CALLERS && report != CB_REPORT_TOP &&
		    report != CB_REPORT_LIBS && report != CB_REPORT_HTML &&
		    cb_settings_report(settings, report))
			return cb_error_new(
				"diff has no %s: REPORT must be callers, top, libs or html",
				cb_report_names[report]);

	CB_SCOPED(cb_profile, old);
	CB_SCOPED(cb_profile, new);
	CB_SCOPED(cb_views, old_views);
	CB_SCOPED(cb_views, new_views);
	CB_TRY(cb_read_inputs(&old, settings, &command->words.items[0], 1));
	CB_TRY(cb_read_inputs(&new, settings, &command->words.items[1], 1));
	CB_TRY(cb_adopt_watches(settings, &old));
	CB_TRY(cb_adopt_watches(settings, &new));
	bool same_run;
	CB_TRY(share_a_task(&old, &new, &same_run));
	settings->merge_tasks = !same_run;
	CB_TRY(cb_take_telling_dropped(&old_views, &old, settings));
	CB_TRY(cb_take_telling_dropped(&new_views, &new, settings));
	CB_TRY(pass_dropped(&old_views, &new_views));
	CB_TRY(cb_views_adopt_tags(&old_views, &new_views));
	CB_TRY(cb_views_adopt_tags(&new_views, &old_views));
	struct cb_error *err = cb_output(settings->output, write_diff,
					 (struct cb_views *[]){ &old_views, &new_views });
	cb_say_notes(&new);
	return err;
}
