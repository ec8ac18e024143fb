#include "callblame/budget_compare.h"

#include <inttypes.h>

#include "budget/gaps.h"
#include "budget/pairs.h"
#include "callblame/advice.h"
#include "callblame/escape.h"
#include "callblame/suggest.h"

/* A rebuild of a stripped program renames every caller. */
#define MOST_RENAMES_NOTED 5

/* The least margin of a table that varies. */
#define VARYING_PERCENT 25
#define VARYING_BYTES (UINT64_C(4) << 20)
#define VARYING_CALLS 16

enum { VALUE, BUDGET, ACTUAL, OVER };

struct comparison {
	const struct cb_budget *budget;
	const struct cb_margin *margin;
	struct cb_profile *profile;
	struct cb_verdict *verdict;
	const struct cb_budget_table *limits, *used; /* the table in hand */
	struct cb_table *overruns;		     /* its overruns, once there are any */
	size_t renames;
	bool has_vanished; /* a line of it has no caller */
};

static struct cb_error *add_row(struct comparison *job, const struct cb_budget_line *used,
				const struct cb_budget_line *limit, enum cb_value value)
{
	if (!job->overruns) {
		CB_TRY(cb_tables_add(&job->verdict->overruns, "check", job->used->title,
				     &job->overruns));
		CB_TRY(cb_table_column(job->overruns, "value", "", CB_UNIT_TEXT));
		CB_TRY(cb_table_column(job->overruns, "budget", "budget", CB_UNIT_COUNT));
		CB_TRY(cb_table_column(job->overruns, "actual", "actual", CB_UNIT_COUNT));
		CB_TRY(cb_table_column(job->overruns, "over", "over", CB_UNIT_COUNT));
	}
	struct cb_row *row;
	CB_TRY(cb_table_row(job->overruns, used == &job->used->total ? "TOTAL" : used->name, &row));
	row->file = used->file;
	row->line = used->line;
	row->cells[VALUE] = cb_cell_text(cb_values[value].name);
	row->cells[BUDGET] = limit->amounts[value];
	row->cells[ACTUAL] = used->amounts[value];
	row->cells[OVER] =
		cb_cell_change(limit->amounts[value].number, used->amounts[value].number);
	return NULL;
}

/* The place is the caller's in the source, or else that of its limit. */
static struct cb_error *add_message(struct comparison *job, const struct cb_budget_line *used,
				    const struct cb_budget_line *limit, const char *text)
{
	struct cb_buf *out = &job->verdict->messages;
	const struct cb_budget_line *place = used->file && used->line ? used : limit;
	cb_escape_text(out, place->file ? place->file : job->budget->path);
	cb_buf_printf(out, ":%" PRIu32 ": error: ", place->file ? place->line : job->limits->line);
	cb_escape_text(out, text);
	cb_buf_puts(out, "\n");
	return cb_buf_check(out);
}

static struct cb_error *lacks_value(const struct comparison *job, const char *name,
				    enum cb_value value)
{
	const char *advice = cb_advice(job->profile, cb_values[value].name);
	return cb_error_new("%s limits the %s of %s in [%s], but the input has no %s for it%s%s",
			    job->budget->path, cb_values[value].name, name, job->used->title,
			    value == CB_BYTES ? "sizes" : "such value", advice ? ": " : "",
			    advice ? advice : "");
}

/* Budgets before format 3 keep their verdicts. */
static void weigh_overrun(const struct comparison *job, const struct cb_budget_line *used)
{
	bool merged = used->may_be_several && job->has_vanished;
	if (job->budget->version < 3 ||
	    !(merged || used->may_be_excluded || used->may_be_filtered)) {
		job->verdict->is_sure = true;
		return;
	}
	job->verdict->unsure = used->name;
	if (merged)
		job->verdict->reason =
			"it may have the calls of a caller that has vanished, since it was "
			"folded with another function or its debug information cannot be read";
	else if (used->may_be_excluded)
		job->verdict->reason =
			"some of its stacks have lost frames, which EXCLUDE may have matched";
	else
		job->verdict->reason =
			"FOCUS or EXCLUDE matches only one of two functions that were "
			"folded; build with -fno-ipa-icf, and link without --icf";
}

/* A limit with no name is that of a caller that has no line. One overrun says all about that. */
static struct cb_error *compare(struct comparison *job, const struct cb_budget_line *used,
				const struct cb_budget_line *limit)
{
	CB_SCOPED(cb_buf, text);
	for (enum cb_value value = 0; value < CB_USER_VALUES && (limit->name || !text.length);
	     value++) {
		if (limit->name && limit->amounts[value].present && !used->amounts[value].present)
			return lacks_value(job, used->name, value);
		if (!cb_is_over(used, limit, value, job->margin))
			continue;
		CB_TRY(add_row(job, used, limit, value));
		if (!text.length)
			cb_buf_printf(&text, "%s is %s the budget for %s:", used->name,
				      limit->name ? "over" : "not in", job->used->title);
		else
			cb_buf_puts(&text, ",");
		cb_buf_printf(&text, " %s %" PRIu64 " > %" PRIu64, cb_values[value].name,
			      used->amounts[value].number, limit->amounts[value].number);
	}
	CB_TRY(cb_buf_check(&text));
	if (!text.length)
		return NULL;
	weigh_overrun(job, used);
	return add_message(job, used, limit, text.data);
}

/* A caller that the budget does not know may use nothing. Its share of the peak is left free,
 * since that moves whenever the peak's moment does. */
static struct cb_budget_line nothing(const struct cb_budget_columns *columns)
{
	struct cb_budget_line line = { 0 };
	for (size_t i = 0; i < columns->count; i++)
		line.amounts[columns->items[i]].present =
			cb_values[columns->items[i]].merge == CB_MERGE_SUM;
	return line;
}

/* Each unlisted caller that has a part in the overrun may be the cause. */
static struct cb_error *compare_others(struct comparison *job, const struct cb_pairs *pairs)
{
	const struct cb_budget_line *limit = &job->limits->others;
	struct cb_budget_line others = cb_pairs_others(pairs, job->used, 0), none = { 0 };
	CB_TRY(compare(job, &others, limit));
	for (enum cb_value value = 0; value < CB_USER_VALUES; value++)
		none.amounts[value].present = cb_is_over(&others, limit, value, job->margin);
	for (size_t i = 0; i < job->used->callers.count; i++)
		if (!pairs->limit_of[i])
			CB_TRY(compare(job, &job->used->callers.items[i], &none));
	return NULL;
}

/* A line that names no caller may hide a slip, such as "1 090", which moves every word along. */
static struct cb_error *vet_vanished(const struct cb_budget_table *table,
				     const struct cb_budget_line *line)
{
	size_t number = strspn(line->name, "0123456789,_-");
	if (number && (line->name[number] == ' ' || line->name[number] == '\t'))
		return cb_error_new("%s:%" PRIu32
				    ": there are more numbers than columns; write 1090 "
				    "or 1,090, with no space",
				    line->file, line->line);
	if (strcasestr(line->name, CB_BUDGET_TOTAL) || strcasestr(line->name, CB_BUDGET_OTHERS))
		return cb_error_new("%s:%" PRIu32 ": '%s' is no caller; a limit is a whole number, "
				    "with no unit",
				    line->file, line->line, line->name);
	struct cb_suggestion nearest = { 0 };
	cb_suggest(&nearest, line->name, CB_BUDGET_TOTAL);
	cb_suggest(&nearest, line->name, "total");
	if (nearest.word && nearest.edits <= 2 && !table->total.name)
		return cb_error_new("%s:%" PRIu32
				    ": '%s' is no caller; did you mean " CB_BUDGET_TOTAL "?",
				    line->file, line->line, line->name);
	return NULL;
}

static struct cb_error *note_vanished(struct comparison *job, const struct cb_pairs *pairs)
{
	const struct cb_budget_line *first = NULL;
	size_t count = 0;
	CB_EACH (line, &job->limits->callers)
		if (!pairs->taken[line - job->limits->callers.items] && !count++)
			first = line;
	if (!(job->has_vanished = first))
		return NULL;
	char more[64] = "";
	if (count > 1)
		snprintf(more, sizeof(more), ", nor for %zu more lines", count - 1);
	return cb_profile_note(job->profile, CB_NOTE, "%s:%" PRIu32 ": there is no caller for %s%s",
			       first->file, first->line, first->name, more);
}

static struct cb_error *compare_callers(struct comparison *job, bool listed)
{
	CB_SCOPED(cb_pairs, pairs);
	CB_TRY(cb_pairs_init(&pairs, job->limits, job->used, job->margin));
	CB_TRY(note_vanished(job, &pairs));
	struct cb_budget_line none = nothing(&job->limits->columns);
	bool allowed = listed && (job->limits->others.name || !job->limits->callers.count);
	for (size_t i = 0; i < job->used->callers.count; i++) {
		const struct cb_budget_line *used = &job->used->callers.items[i],
					    *limit = pairs.limit_of[i];
		if (limit || !allowed)
			CB_TRY(compare(job, used, limit ? limit : &none));
		if (limit && strcmp(limit->name, used->name) != 0 &&
		    job->renames++ < MOST_RENAMES_NOTED)
			CB_TRY(cb_profile_note(job->profile, CB_NOTE, "%s takes the place of %s",
					       used->name, limit->name));
	}
	return job->limits->others.name ? compare_others(job, &pairs) : NULL;
}

static struct cb_margin widen(struct cb_margin margin)
{
	margin.percent = MAX(margin.percent, VARYING_PERCENT);
	for (enum cb_value value = 0; value < CB_USER_VALUES; value++)
		margin.slack[value] =
			MAX(margin.slack[value],
			    cb_values[value].unit == CB_UNIT_BYTES ? VARYING_BYTES : VARYING_CALLS);
	return margin;
}

static struct cb_error *compare_table(struct comparison *job, const struct cb_budget_table *used)
{
	const struct cb_budget_table *limits = cb_budget_table(job->budget, used->title);
	if (!limits && used->optional && cb_budget_table(job->budget, CB_ALLOCATIONS))
		return NULL;
	if (!limits && used->varies && job->budget->version < 3)
		return NULL;
	struct cb_budget_table absent = { .line = 1, .columns = used->columns };
	if (used->varies)
		absent.columns.items[0] = CB_BYTES;
	absent.total = nothing(&absent.columns);
	struct cb_margin margin = used->varies ? widen(*job->margin) : *job->margin;
	CB_SCOPED(cb_merged_tables, merged);
	if (limits && job->budget->version < 3) {
		CB_TRY(cb_merged_tables_init(&merged, limits, used, job->profile));
		limits = &merged.limits;
		used = &merged.used;
	}
	struct comparison table = *job;
	table.margin = &margin;
	table.used = used;
	table.limits = limits ? limits : &absent;
	CB_TRY(compare(&table, &used->total, &table.limits->total));
	CB_TRY(compare_callers(&table, limits));
	job->renames = table.renames;
	return NULL;
}

/* Refuses a table whose limits would not all apply. */
static struct cb_error *vet_table(const struct comparison *job, const struct cb_budget_table *table,
				  const struct cb_budget_table *used)
{
	const char *path = job->budget->path;
	if (!used)
		return cb_error_new("%s:%" PRIu32
				    ": the budget has a table [%s], but nothing in the "
				    "input matches that watch; if its calls are really gone, run "
				    "--update",
				    path, table->line, table->title);
	enum cb_value count = used->columns.items[0],
		      other = count == CB_CALLS ? CB_SAMPLES : CB_CALLS;
	if (cb_budget_has_column(&table->columns, other) && !used->total.amounts[other].present)
		return cb_error_new("%s:%" PRIu32 ": the budget for [%s] is in %s, but the input "
				    "counts %s",
				    path, table->line, table->title, cb_values[other].name,
				    cb_values[count].name);
	const char *unscanned = cb_advice(job->profile, CB_ADVICE_UNSCANNED);
	if (unscanned && cb_budget_has_column(&table->columns, CB_LOST) &&
	    !cb_budget_has_column(&table->columns, CB_LEAKED))
		return cb_error_new("%s:%" PRIu32 ": [%s] limits lost, but %s; limit leaked too",
				    path, table->line, table->title, unscanned);
	CB_EACH (line, &table->callers)
		if (!cb_budget_caller(used, line->name))
			CB_TRY(vet_vanished(table, line));
	if (table->total.name)
		return NULL;
	if (cb_budget_is_total_alone(table))
		return cb_error_new("%s:%" PRIu32 ": [%s] has no lines", path, table->line,
				    table->title);
	return cb_profile_note(job->profile, CB_NOTE,
			       "%s:%" PRIu32 ": [%s] has no " CB_BUDGET_TOTAL
			       " line, so its total has no limit",
			       path, table->line, table->title);
}

struct cb_error *cb_budget_check(const struct cb_budget *limits, const struct cb_budget *used,
				 const struct cb_margin *margin, struct cb_profile *profile,
				 struct cb_verdict *verdict)
{
	struct comparison job = { limits, margin, profile, .verdict = verdict };
	CB_EACH (table, &limits->tables)
		CB_TRY(vet_table(&job, table, cb_budget_table(used, table->title)));
	CB_EACH (table, &used->tables)
		CB_TRY(compare_table(&job, table));
	if (job.renames <= MOST_RENAMES_NOTED)
		return NULL;
	return cb_profile_note(profile, CB_NOTE, "%zu more callers take the place of others",
			       job.renames - MOST_RENAMES_NOTED);
}

void cb_verdict_deinit(struct cb_verdict *verdict)
{
	cb_tables_deinit(&verdict->overruns);
	cb_buf_deinit(&verdict->messages);
}
