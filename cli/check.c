/* callblame check. It never passes by accident. */
#include "cli/check.h"

#include <errno.h>

#include "callblame/budget_compare.h"
#include "callblame/budget_forbid.h"
#include "callblame/budget_measure.h"
#include "callblame/budget_patterns.h"
#include "callblame/budget_read.h"
#include "callblame/budget_write.h"
#include "callblame/dropped.h"
#include "callblame/emit.h"
#include "callblame/output.h"
#include "cli/inputs.h"

static bool has_limit(const struct cb_budget_line *line)
{
	for (enum cb_value value = 0; value < CB_USER_VALUES; value++)
		if (line->amounts[value].present)
			return true;
	return false;
}

/* A table that lists callers also limits those that it does not list. */
static bool sets_limits(const struct cb_budget *budget)
{
	CB_EACH (table, &budget->tables) {
		if (has_limit(&table->total) || has_limit(&table->others))
			return true;
		CB_EACH (line, &table->callers)
			if (has_limit(line) || !table->others.name)
				return true;
	}
	return cb_budget_setting(budget, CB_FORBID);
}

static struct cb_error *read_budget(struct cb_check *check)
{
	const struct cb_command *command = check->command;
	struct cb_error *err = cb_budget_read(&check->limits, command->budget);
	if (err && err->os_code == ENOENT && !command->update)
		return cb_error_wrap(err, "there is no budget yet (--update writes one)");
	if (!command->update && !err && !sets_limits(&check->limits))
		return cb_error_new("%s sets no limits; --update writes them", command->budget);
	if (!command->update)
		return err;
	/* An update mends a budget that a merge has spoilt, but must not replace another file. */
	bool spoilt = err && !err->os_code && check->limits.version;
	if (spoilt)
		cb_say("%s; the update leaves out what it cannot read", err->message);
	if (err && !spoilt && err->os_code != ENOENT)
		return err;
	cb_error_free(err);
	return cb_output_writable(command->budget);
}

static struct cb_error *adopt_settings(struct cb_check *check)
{
	/* What a row is must not depend on how reports are set to look. */
	static const char *const ignored[] = { "value", "report", "by", "granularity", NULL };
	struct cb_settings *settings = &check->command->settings;
	for (const char *const *name = cb_budget_settings; *name; name++) {
		const char *kept = cb_budget_setting(&check->limits, *name);
		const char *given = cb_settings_given(settings, *name);
		bool filters = cb_is_one_of(
			*name, (const char *[]){ "focus", "exclude", "suppress", NULL });
		if (given && filters && check->command->budget && !check->command->update &&
		    (!kept || strcmp(kept, given)))
			return cb_error_new(
				"%s was made with another --%s, which would hide calls here",
				check->command->budget, *name);
		if (kept && !given)
			CB_TRY(cb_settings_set(settings, *name, kept));
	}
	for (const char *const *name = ignored; *name; name++)
		CB_TRY(cb_settings_set(settings, *name, ""));
	settings->highest_peak = true;
	settings->share_of_peak =
		check->limits.version && check->limits.version < 3 && !check->command->update;
	/* Rows as format 1 knew them. An update leaves that format behind. */
	if (check->limits.version == 1 && !check->command->update) {
		settings->inlined &= cb_settings_given(settings, "inline") != NULL;
		settings->merge_namesakes = true;
	}
	return NULL;
}

/* The flag adds to the budget's list, and never replaces it. */
static struct cb_error *add_forbidden(struct cb_check *check, const char *list)
{
	CB_AUTO_FREE char *copy = strdup(list ? list : "");
	if (!copy)
		return &cb_no_memory;
	if (list && !list[strspn(list, ", \t\n")])
		return cb_error_new(CB_FORBID " needs a pattern");
	for (char *cursor = copy, *item; (item = cb_list_next(&cursor));) {
		bool known = false;
		CB_EACH (pattern, &check->forbid)
			known |= !strcmp(cb_pattern_text(*pattern), item);
		if (!known)
			CB_TRY(cb_patterns_add(&check->forbid, item));
	}
	return NULL;
}

/* A flag's text, or else the budget's, or NULL. */
static const char *margin_text(const struct cb_check *check, const char *name)
{
	const char *given =
		strcmp(name, "slack") ? check->command->tolerance : check->command->slack;
	return given ? given : cb_budget_setting(&check->limits, name);
}

static struct cb_error *read_shape(struct cb_check *check)
{
	const struct cb_command *command = check->command;
	if ((command->limit || command->totals) && !command->update)
		return cb_error_new("--%s shapes the budget that --update writes",
				    command->limit ? "limit" : "totals");
	check->shape.totals_alone = command->totals;
	CB_AUTO_FREE char *list = strdup(command->limit ? command->limit : "");
	if (!list)
		return &cb_no_memory;
	for (char *cursor = list, *word; (word = cb_list_next(&cursor));)
		CB_TRY(cb_error_wrap(cb_budget_add_column(&check->shape.columns, word), "--limit"));
	return NULL;
}

struct cb_error *cb_check_init(struct cb_check *check, struct cb_command *command)
{
	if (!command->budget && (!command->forbid.count || command->update))
		return cb_error_new("name the budget with --budget FILE");
	if (command->budget && command->settings.output &&
	    cb_same_file(command->settings.output, command->budget))
		return cb_error_new("%s is both the budget and the output", command->budget);
	check->command = command;
	CB_TRY(read_shape(check));
	if (command->budget)
		CB_TRY(read_budget(check));
	CB_TRY(add_forbidden(check, cb_budget_setting(&check->limits, CB_FORBID)));
	CB_EACH (list, &command->forbid)
		CB_TRY(add_forbidden(check, *list));
	for (const char *const *name = cb_margin_names; *name; name++)
		if (margin_text(check, *name))
			CB_TRY(cb_error_wrap(
				cb_margin_set(&check->margin, *name, margin_text(check, *name)),
				"--%s", *name));
	return adopt_settings(check);
}

static struct cb_error *watch_entries(const struct cb_patterns *patterns, bool optional,
				      struct cb_watches *watches)
{
	CB_EACH (pattern, patterns) {
		const char *text = cb_pattern_text(*pattern);
		if (!cb_pattern_is_of_names(*pattern))
			continue;
		CB_TRY(CB_PUSH(
			watches,
			(struct cb_watch){ .optional = optional || !cb_pattern_name(*pattern) }));
		struct cb_watch *watch = &watches->items[watches->count - 1];
		if (!(watch->title = strdup(text)))
			return &cb_no_memory;
		CB_TRY(cb_pattern_create(text, &watch->pattern));
	}
	return NULL;
}

struct cb_error *cb_check_add_watches(const struct cb_check *check, struct cb_watches *watches)
{
	CB_TRY(watch_entries(&check->forbid, false, watches));
	return watch_entries(&check->command->settings.focus, true, watches);
}

void cb_check_deinit(struct cb_check *check)
{
	cb_patterns_deinit(&check->forbid);
	cb_budget_deinit(&check->limits);
}

struct trial {
	const struct cb_check *check;
	struct cb_views views;
	struct cb_budget used, next;
	struct cb_verdict verdict;
	struct cb_error *doubt; /* why it must not pass, or NULL */
	size_t overruns; /* how many of its tables are of limits; the rest are forbidden stacks */
};

static void trial_deinit(struct trial *trial)
{
	cb_error_free(trial->doubt);
	cb_verdict_deinit(&trial->verdict);
	cb_budget_deinit(&trial->next);
	cb_budget_deinit(&trial->used);
	cb_views_deinit(&trial->views);
}

static struct cb_error *write_budget(FILE *out, void *budget)
{
	return cb_budget_write(out, budget);
}

static struct cb_error *write_overruns(FILE *out, void *context)
{
	const struct trial *trial = context;
	return cb_write_tables(out, &trial->verdict.overruns, &trial->views);
}

static struct cb_error *update(struct trial *trial)
{
	const struct cb_check *check = trial->check;
	CB_TRY(cb_budget_update(&trial->next, &trial->used, &check->limits, &check->shape,
				trial->views.profile));
	for (const char *const *name = cb_margin_names; *name; name++)
		if (margin_text(check, *name))
			CB_TRY(cb_overrides_add(&trial->next.settings, *name,
						margin_text(check, *name)));
	CB_EACH (pattern, &check->forbid)
		CB_TRY(cb_overrides_add(&trial->next.settings, CB_FORBID,
					cb_pattern_text(*pattern)));
	return cb_output(check->command->budget, write_budget, &trial->next);
}

/* Tells those who upgrade whether libc's allocations are all that a format 1 budget lacks. */
static struct cb_error *note_libc(const struct trial *trial)
{
	CB_SCOPED(cb_budget, used);
	CB_SCOPED(cb_verdict, verdict);
	CB_SCOPED(cb_profile, unsaid);
	CB_TRY(cb_budget_measure(&used, &trial->views, CB_MEASURE_WITHOUT_LIBC));
	CB_TRY(cb_budget_check(&trial->check->limits, &used, &trial->check->margin, &unsaid,
			       &verdict));
	if (!strcmp(cb_buf_text(&verdict.messages), cb_buf_text(&trial->verdict.messages)))
		return NULL;
	return cb_profile_note(trial->views.profile, CB_NOTE,
			       "%s is at format 1, from when `run` did not count the allocations "
			       "inside libc; %s",
			       trial->check->command->budget,
			       verdict.overruns.count
				       ? "it is over even without them, and needs one --update too"
				       : "they alone put it over, so it needs one --update");
}

static bool is_complete(const struct cb_profile *profile)
{
	CB_EACH (note, &profile->notes)
		if (note->kind != CB_NOTE)
			return false;
	return true;
}

static struct cb_error *compare_tables(struct trial *trial)
{
	const struct cb_check *check = trial->check;
	const struct cb_settings *settings = trial->views.settings;
	CB_EACH (table, &check->limits.tables)
		if (settings->share_of_peak && cb_settings_filter(settings) &&
		    table->total.amounts[CB_PEAK].present)
			CB_TRY(cb_profile_note(
				trial->views.profile, CB_NOTE,
				"%s is at format %u, so it limits only the kept blocks' share of "
				"the whole peak; one --update limits their own peak",
				check->command->budget, check->limits.version));
	CB_TRY(cb_budget_check(&check->limits, &trial->used, &check->margin, trial->views.profile,
			       &trial->verdict));
	return trial->verdict.overruns.count && check->limits.version == 1 ? note_libc(trial)
									   : NULL;
}

static struct cb_error *judge(struct trial *trial, struct cb_profile *profile)
{
	const struct cb_check *check = trial->check;
	const struct cb_command *command = check->command;
	/* An update writes the current format, and new lines. */
	CB_TRY(cb_vet_patterns(profile, &command->settings, &check->forbid,
			       command->update ? &trial->next : &check->limits, &trial->doubt));
	CB_TRY(cb_take_telling_dropped(&trial->views, profile, &command->settings));
	CB_TRY(cb_budget_measure(&trial->used, &trial->views, CB_MEASURE_ALL));
	bool complete = is_complete(profile);
	if (complete && !command->update && check->limits.tables.count)
		CB_TRY(compare_tables(trial));
	trial->overruns = trial->verdict.overruns.count;
	CB_TRY(cb_check_forbidden(&trial->views, &check->forbid, &trial->verdict));
	/* A forbidden call that was seen is a verdict, whatever else was missed. */
	if (!complete && (command->update || !trial->verdict.overruns.count))
		return cb_error_new("the input is incomplete, so it cannot %s",
				    command->update   ? "set a budget"
				    : command->budget ? "be held against a budget"
						      : "rule out forbidden calls");
	bool is_over = trial->verdict.is_sure || trial->verdict.overruns.count > trial->overruns;
	if (trial->doubt && (command->update || !is_over))
		return cb_error_new("no verdict: %s", trial->doubt->message);
	if (trial->overruns && !is_over)
		return cb_error_new("no verdict: %s is over the budget, but %s",
				    trial->verdict.unsure, trial->verdict.reason);
	if (command->update)
		CB_TRY(update(trial));
	if (command->update && !trial->verdict.overruns.count)
		return NULL;
	return cb_output(command->settings.output, write_overruns, trial);
}

struct cb_error *cb_check_profile(const struct cb_check *check, struct cb_profile *profile,
				  int *status)
{
	const struct cb_command *command = check->command;
	CB_SCOPED(trial, trial);
	trial.check = check;
	struct cb_error *err = judge(&trial, profile);
	if (!err)
		fputs(cb_buf_text(&trial.verdict.messages), stderr);
	cb_say_notes(profile);
	if (err)
		return err;
	bool over = trial.verdict.overruns.count;
	if (check->forbid.count)
		cb_say(trial.verdict.overruns.count > trial.overruns
			       ? "forbidden calls were made"
			       : "no forbidden call was made");
	if (command->budget)
		cb_say("%s %s",
		       command->update ? "wrote"
		       : over	       ? "over the budget in"
				       : "within the budget in",
		       command->budget);
	if (over && *status == CB_EXIT_DONE)
		*status = CB_EXIT_OVER_BUDGET;
	return NULL;
}

struct cb_error *cb_command_check(struct cb_command *command, int *status)
{
	CB_SCOPED(cb_check, check);
	CB_SCOPED(cb_profile, profile);
	CB_TRY(cb_check_init(&check, command));
	CB_TRY(cb_read_inputs(&profile, &command->settings, command->words.items,
			      command->words.count));
	return cb_check_profile(&check, &profile, status);
}
