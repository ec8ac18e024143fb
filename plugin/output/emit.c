#include "callblame/emit.h"

#include <sys/ioctl.h>

#include "callblame/dropped.h"
#include "callblame/html.h"
#include "callblame/output.h"
#include "callblame/report.h"
#include "callblame/write_pprof.h"
#include "output/folded.h"
#include "output/json.h"
#include "output/memory_line.h"
#include "output/text.h"
#include "output/tsv.h"

#define USUAL_COLUMNS 100

struct cb_error *cb_output_check(const struct cb_settings *settings)
{
	for (enum cb_report report = 0; report < CB_REPORTS; report++) {
		bool follows_text =
			report == CB_REPORT_FOLDED && settings->format == CB_FORMAT_TEXT;
		if (cb_report_is_file(report) && cb_settings_report(settings, report) &&
		    settings->report_count > 1 && !follows_text)
			return cb_error_new(
				"REPORT: %s is a file format of its own and cannot share "
				"the output with another report",
				cb_report_names[report]);
	}
	if (settings->output)
		return cb_output_writable(settings->output);
	if (cb_settings_report(settings, CB_REPORT_PPROF) && isatty(STDOUT_FILENO))
		return cb_error_new("a pprof profile is binary; name a file with -o or OUTPUT");
	return NULL;
}

static bool wants_colour(FILE *out)
{
	const char *no_colour = getenv("NO_COLOR"), *terminal = getenv("TERM");
	return isatty(fileno(out)) && !(no_colour && *no_colour) &&
	       !(terminal && !strcmp(terminal, "dumb"));
}

static size_t columns_of(FILE *out)
{
	const char *given = getenv("COLUMNS");
	uint64_t columns;
	if (given && cb_parse_u64(given, &columns) && columns)
		return MIN(columns, UINT16_MAX);
	struct winsize size;
	return !ioctl(fileno(out), TIOCGWINSZ, &size) && size.ws_col ? size.ws_col : USUAL_COLUMNS;
}

struct cb_error *cb_write_tables(FILE *out, const struct cb_tables *tables,
				 const struct cb_views *views)
{
	if (views->settings->format == CB_FORMAT_TSV)
		return cb_write_tsv(out, tables);
	if (views->settings->format == CB_FORMAT_JSON)
		return cb_write_json(out, tables, views->profile);
	struct cb_screen screen = { wants_colour(out),
				    columns_of(out),
				    .whole_names = views->settings->names != CB_FORM_SIMPLE,
				    .source = views->settings->source,
				    .edited = &views->profile->edited,
				    .watches = &views->settings->watch };
	CB_TRY(cb_write_text(out, tables, screen));
	fputs(tables->count && views->dropped.count ? "\n" : "", out);
	for (uint32_t id = 0; id < views->dropped.count; id++)
		CB_TRY(cb_write_line(out, cb_map_key(&views->dropped, id)));
	return NULL;
}

struct emission {
	const struct cb_views *views;
	const struct cb_tables *tables;
	const struct cb_before_writing *before;
};

static bool shows_account(const struct cb_settings *settings)
{
	return settings->format == CB_FORMAT_TEXT &&
	       (cb_settings_report(settings, CB_REPORT_CALLERS) ||
		cb_settings_report(settings, CB_REPORT_MEMORY));
}

static struct cb_error *write_reports(FILE *out, void *context)
{
	const struct emission *emission = context;
	const struct cb_views *views = emission->views;
	const struct cb_settings *settings = views->settings;
	if (emission->before)
		emission->before->call(out, emission->before->context);
	if (cb_settings_report(settings, CB_REPORT_PPROF))
		return cb_write_pprof(out, views);
	if (cb_settings_report(settings, CB_REPORT_HTML))
		return cb_write_html(out, views, NULL);

	bool folded = cb_settings_report(settings, CB_REPORT_FOLDED);
	if (settings->report_count > folded) {
		CB_TRY(cb_write_tables(out, emission->tables, views));
		if (shows_account(settings))
			CB_TRY(cb_write_memory_lines(out, views, columns_of(out)));
		fputs(folded && emission->tables->count ? "\n" : "", out);
	}
	return folded ? cb_write_folded(out, views) : NULL;
}

struct cb_error *cb_emit(struct cb_profile *profile, const struct cb_settings *settings,
			 const struct cb_before_writing *before)
{
	CB_SCOPED(cb_views, views);
	CB_SCOPED(cb_tables, tables);
	CB_TRY(cb_take_telling_dropped(&views, profile, settings));
	/* Until the file is begun, Ctrl-C is prompt and a death leaves no draft. */
	for (size_t i = 0; i < settings->report_count; i++)
		if (!cb_report_is_file(settings->reports[i]))
			CB_TRY(cb_report_tables(settings->reports[i], &views, &tables));
	return cb_output(settings->output, write_reports,
			 &(struct emission){ &views, &tables, before });
}
