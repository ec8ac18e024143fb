#include "cli/run/run.h"

#include <sys/wait.h>

#include "callblame/advice.h"
#include "callblame/output.h"
#include "callblame/sample_weight.h"
#include "cli/check.h"
#include "cli/duration.h"
#include "cli/report.h"
#include "cli/run/keep.h"
#include "cli/run/perf.h"
#include "cli/run/recorder.h"
#include "cli/run/truncated.h"

void cb_run_deinit(struct cb_run *run)
{
	cb_watches_deinit(&run->watches);
	cb_program_deinit(&run->program);
}

static bool shares_output(const struct cb_settings *settings)
{
	if (settings->output && strcmp(settings->output, "-") &&
	    strcmp(settings->output, "/dev/stdout"))
		return true;
	for (size_t i = 0; i < settings->report_count; i++)
		if (cb_report_is_file(settings->reports[i]))
			return false;
	return settings->format == CB_FORMAT_TEXT;
}

static struct cb_error *write_script(FILE *out, void *script)
{
	fputs(cb_buf_text(script), out);
	return NULL;
}

static struct cb_error *show(struct cb_run *run)
{
	CB_SCOPED(cb_buf, script);
	CB_TRY(run->command->perf ? cb_show_perf(run, &script) : cb_show_recorder(run, &script));
	CB_TRY(cb_buf_check(&script));
	return cb_output(NULL, write_script, &script);
}

/* A later `check` or `diff` may well have no WATCH, so whatever is kept serves the default too. */
static struct cb_error *choose_watches(struct cb_run *run)
{
	const char *given = cb_settings_given(run->settings, "watch");
	if (given)
		CB_TRY(cb_watches_parse(&run->watches, given));
	run->named_watches = run->watches.count;
	if (given && !run->command->keep && !cb_settings_report(run->settings, CB_REPORT_PPROF))
		return NULL;
	return cb_watches_parse(&run->watches, cb_setting_find("watch")->initial);
}

/* Tells the profile what it is of, and which watches it serves. Profiles and pages get passed
 * on, so the arguments, which may be secret, stay out. */
static struct cb_error *describe(const struct cb_run *run)
{
	CB_SCOPED(cb_buf, scope);
	CB_EACH (watch, &run->watches)
		cb_buf_printf(&scope, "%s, ", cb_watch_text(watch));
	CB_TRY(cb_buf_check(&scope));
	CB_TRY(cb_profile_scope(run->profile, cb_buf_text(&scope)));
	if (cb_settings_name_watches(run->settings))
		CB_TRY(cb_profile_watches(run->profile, cb_settings_given(run->settings, "watch")));
	return cb_profile_program(run->profile, run->program.words[0]);
}

static struct cb_error *record_with_recorder(struct cb_run *run)
{
	CB_TRY(cb_record(run));
	return cb_note_ending(run->profile, run->program.words[0], &run->ending);
}

/* Whatever this leaves on the machine is gone when it returns. */
static struct cb_error *record_program(struct cb_run *run, void *context)
{
	(void)context;
	cb_hold_signals(&run->program);
	struct cb_error *err = run->command->perf ? cb_record_perf(run) : record_with_recorder(run);
	cb_release_signals(&run->program);
	return err;
}

/* Neither the report nor the saved profile is lost for a failure of the other. */
static struct cb_error *report(const struct cb_run *run, const struct cb_check *check, int *status)
{
	CB_TRY(cb_expand_output(&run->command->settings, run->program.pid));
	struct cb_error *unsaved = run->command->keep ? cb_keep_profile(run) : NULL;
	struct cb_error *err = check ? cb_check_profile(check, run->profile, status)
				     : cb_print_reports(run->profile, run->settings);
	if (!check)
		cb_say_notes(run->profile);
	if (err && unsaved)
		cb_say_error(unsaved);
	return err ? err : unsaved;
}

struct cb_error *cb_run_init(struct cb_run *run, struct cb_command *command,
			     struct cb_profile *profile)
{
	*run = (struct cb_run){ command, &command->settings, .profile = profile };
	cb_profile_prepare(profile, run->settings);
	if (command->keep)
		profile->keep_tasks = profile->keep_offsets = profile->keep_sizes = true;
	if (!profile->keep_sizes)
		CB_TRY(cb_advice_set(
			profile, CB_ADVICE_SIZES,
			"a snapshot has the size of each call only if the run has --keep"));
	return choose_watches(run);
}

struct cb_error *cb_run_complete(struct cb_run *run, cb_recording_step *record, void *context,
				 const struct cb_check *check, int *status)
{
	CB_AUTO_FD int reservation = -1;
	CB_TRY(cb_check_output(run));
	if (run->command->keep)
		CB_TRY(cb_reserve_path(run->command->keep, &reservation));
	if (run->command->dry_run)
		return show(run);
	CB_TRY(describe(run));
	cb_survive_truncation(&run->profile->files);
	struct cb_error *err = record(run, context);
	if (err)
		cb_say_notes(run->profile);
	else
		err = report(run, check, status);
	cb_survive_truncation(NULL);
	int ending = run->ending.status;
	if (!ending)
		return err;
	/* A test runner must see the program's own status, such as 77 for a skip. */
	cb_say_error(err);
	*status = WIFSIGNALED(ending) ? 128 + WTERMSIG(ending) : WEXITSTATUS(ending);
	return NULL;
}

static struct cb_error *parse_every(struct cb_run *run)
{
	const struct cb_command *command = run->command;
	if (!command->every)
		return NULL;
	if (!command->keep)
		return cb_error_new(
			"--every needs a file to save in, as in --keep 'heap.%%p.%%t.pb.gz'");
	if (command->perf)
		return cb_error_new("--every needs the recorder, so it cannot be used with --perf");
	return cb_parse_duration("--every", command->every, &run->save_seconds);
}

static struct cb_error *parse_sample(const struct cb_run *run)
{
	const struct cb_command *command = run->command;
	if (!command->sample)
		return NULL;
	if (command->perf)
		return cb_error_new(
			"--sample needs the recorder, so it cannot be used with --perf");
	if (cb_watches_pool(&run->watches, 1))
		return cb_error_new(
			"--sample cannot follow a pool's blocks; leave out one of them");
	return cb_parse_size("--sample", command->sample, CB_LONGEST_PERIOD,
			     &run->profile->sampling_period);
}

struct cb_error *cb_command_run(struct cb_command *command, int *status)
{
	if (!command->words.count)
		return cb_error_new(
			"name a program: callblame run [OPTION...] -- PROGRAM [ARG...]");
	CB_SCOPED(cb_check, check);
	bool checks = command->budget || command->forbid.count;
	if (checks)
		CB_TRY(cb_check_init(&check, command));
	CB_SCOPED(cb_profile, profile);
	CB_SCOPED(cb_run, run);
	CB_TRY(cb_run_init(&run, command, &profile));
	CB_TRY(parse_every(&run));
	if (checks)
		CB_TRY(cb_check_add_watches(&check, &run.watches));
	CB_TRY(parse_sample(&run));
	run.program.words = command->words.items;
	run.program.out = shares_output(run.settings) ? CB_INHERIT : STDERR_FILENO;
	CB_TRY(cb_find_program(command->words.items[0], &run.program.path));
	return cb_run_complete(&run, record_program, NULL, checks ? &check : NULL, status);
}
