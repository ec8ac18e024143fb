/* One table of settings drives the env file, the environment, --dlarg, the flags and --help. */
#ifndef CALLBLAME_SETTINGS_H
#define CALLBLAME_SETTINGS_H

#include "callblame/suppressions.h"
#include "callblame/value.h"
#include "callblame/watch.h"

enum cb_by { CB_BY_NONE, CB_BY_THREAD, CB_BY_PROCESS };
enum cb_format { CB_FORMAT_TEXT, CB_FORMAT_TSV, CB_FORMAT_JSON };
enum cb_sort { CB_SORT_SELF, CB_SORT_TOTAL };
enum cb_granularity { CB_EACH_FUNCTION, CB_EACH_LINE, CB_EACH_ADDRESS, CB_EACH_LIBRARY };

enum cb_report {
	CB_REPORT_CALLERS,
	CB_REPORT_TOP,
	CB_REPORT_LIBS,
	CB_REPORT_TREE,
	CB_REPORT_NUMA,
	CB_REPORT_SIZES,
	CB_REPORT_TIMELINE,
	CB_REPORT_MEMORY,
	CB_REPORT_FOLDED,
	CB_REPORT_PPROF,
	CB_REPORT_HTML,
	CB_REPORTS,
};

extern const char *const cb_report_names[CB_REPORTS + 1];

/* Whether a report is a file format of its own, not a table. */
static inline bool cb_report_is_file(enum cb_report report)
{
	return report == CB_REPORT_FOLDED || report == CB_REPORT_PPROF || report == CB_REPORT_HTML;
}

/* The kinds of input, for FROM. */
enum cb_source {
	CB_SOURCE_AUTO,
	CB_SOURCE_UFTRACE,
	CB_SOURCE_PERF_DATA,
	CB_SOURCE_PERF_SCRIPT,
	CB_SOURCE_DTRACE,
	CB_SOURCE_BPFTRACE,
	CB_SOURCE_BCC,
	CB_SOURCE_JAVA,
	CB_SOURCE_FOLDED,
	CB_SOURCE_PPROF,
};

/* VALUE when it is not set: each report takes its own default. */
#define CB_VALUE_AUTO CB_USER_VALUES

#define CB_SETTING_COUNT 26
#define CB_ENV_PREFIX "CALLBLAME_"

struct cb_settings {
	struct cb_watches watch;
	struct cb_patterns skip, own, focus, exclude;
	struct cb_suppressions suppress;
	uint64_t top, depth, source;
	bool skip_runtime, skip_wrappers;
	enum cb_form names;
	enum cb_by by;
	enum cb_value value;
	enum cb_report reports[CB_REPORTS];
	size_t report_count;
	enum cb_format format;
	char *output; /* this and the other texts are NULL when not set */
	bool inclusive;
	enum cb_sort sort;
	enum cb_granularity granularity;
	bool inlined;
	bool merge_namesakes; /* static functions of one name share a row; no user sets this */
	bool share_of_peak;   /* a filter keeps a share of the whole peak; no user sets this */
	bool highest_peak;    /* of all processes, even if another is larger; no user sets this */
	bool merge_tasks;     /* nor this: under BY, tasks of one name share their tables */
	bool invert, hide_skipped;
	double min_percent;
	char *event;
	enum cb_source from;
	bool recover;
	char *topology;
	/* Each setting's text where a user gave one, in the order of cb_setting_table. */
	char *given[CB_SETTING_COUNT];
};

struct cb_setting {
	const char *name;	    /* as a flag, without the dashes: "min-percent" */
	const char *argument;	    /* for --help; NULL for a yes-or-no switch */
	const char *const *choices; /* NULL-terminated, or NULL */
	const char *initial;
	const char *help;
	struct cb_error *(*parse)(const struct cb_setting *setting, char *text,
				  struct cb_settings *settings);
	size_t field;
};

extern const struct cb_setting cb_setting_table[CB_SETTING_COUNT];

/* Finds a setting by its name in any letter case, with - or _. */
const struct cb_setting *cb_setting_find(const char *name);

/* "unknown setting NAME; did you mean...", with `prefix` before both names. */
struct cb_error *cb_setting_unknown(const char *prefix, const char *name);

/* Fills zeroed settings with the defaults alone. */
struct cb_error *cb_settings_init(struct cb_settings *settings);

/* Replaces one setting. An empty text restores its default. */
struct cb_error *cb_settings_set(struct cb_settings *settings, const char *name, const char *text);

/* The user's own text for a setting, or NULL if it has its default. */
const char *cb_settings_given(const struct cb_settings *settings, const char *name);

static inline bool cb_settings_filter(const struct cb_settings *settings)
{
	return settings->focus.count || settings->exclude.count;
}

bool cb_settings_report(const struct cb_settings *settings, enum cb_report report);

/* Whether every report that is asked for has its bit in `reports`. */
bool cb_settings_report_only(const struct cb_settings *settings, unsigned reports);

/* Whether a report shows time, where there is any, unless VALUE says otherwise. */
bool cb_report_prefers_time(enum cb_report report);

/* Whether WATCH is other than the default list, which the example env file spells out. */
bool cb_settings_name_watches(const struct cb_settings *settings);

/* Whether a report that shows this value counts the watched calls alone. */
bool cb_counts_watches(const struct cb_settings *settings, enum cb_report report,
		       enum cb_value value);

/* A shallow copy for tables that are paired by their rows' names: no row is cut, and no name has a
 * clone suffix. */
struct cb_settings cb_settings_for_comparing(const struct cb_settings *settings);

/* Reads "5", "5%" or "0.5 %". */
struct cb_error *cb_parse_percent(const char *text, double *ret);

/* Whether any chosen report shows time, if the source has it. */
bool cb_settings_need_time(const struct cb_settings *settings);

/* Whether the chosen reports show nothing but watched calls and their callers. */
bool cb_settings_need_watches_alone(const struct cb_settings *settings);

void cb_settings_deinit(struct cb_settings *settings);

#endif
