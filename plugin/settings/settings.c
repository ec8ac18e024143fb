/* The table of settings, and how each is parsed. */
#include "callblame/settings.h"

#include <ctype.h>
#include <locale.h>

#include "callblame/suggest.h"

const char *const cb_report_names[CB_REPORTS + 1] = {
	"callers",  "top",    "libs",	"tree",	 "numa", "sizes",
	"timeline", "memory", "folded", "pprof", "html", NULL,
};

static void *field_of(const struct cb_setting *setting, struct cb_settings *settings)
{
	return (char *)settings + setting->field;
}

static struct cb_error *choose(const char *const *choices, const char *text, unsigned *ret)
{
	CB_SCOPED(cb_buf, list);
	for (unsigned i = 0; choices[i]; i++) {
		if (cb_same_word(text, choices[i])) {
			*ret = i;
			return NULL;
		}
		cb_buf_printf(&list, "%s%s", !i ? "" : choices[i + 1] ? ", " : " or ", choices[i]);
	}
	CB_TRY(cb_buf_check(&list));
	return cb_error_new("'%s' is not %s", text, cb_buf_text(&list));
}

/* The field is an enum whose values are in the order of the choices. */
static struct cb_error *parse_choice(const struct cb_setting *setting, char *text,
				     struct cb_settings *settings)
{
	return choose(setting->choices, text, field_of(setting, settings));
}

static struct cb_error *parse_switch(const struct cb_setting *setting, char *text,
				     struct cb_settings *settings)
{
	static const char *const words[] = { "no", "yes", "false", "true", "off", "on", "0", "1" };
	for (size_t i = 0; i < CB_COUNT(words); i++) {
		if (cb_same_word(text, words[i])) {
			*(bool *)field_of(setting, settings) = i % 2;
			return NULL;
		}
	}
	return cb_error_new("'%s' is not yes or no", text);
}

static struct cb_error *parse_number(const struct cb_setting *setting, char *text,
				     struct cb_settings *settings)
{
	if (!cb_parse_u64(text, field_of(setting, settings)))
		return cb_error_new("'%s' is not a whole number", text);
	return NULL;
}

static struct cb_error *parse_depth(const struct cb_setting *setting, char *text,
				    struct cb_settings *settings)
{
	CB_TRY(parse_number(setting, text, settings));
	if (settings->depth < 1 || settings->depth > 1000)
		return cb_error_new("'%s' is not from 1 to 1000", text);
	return NULL;
}

struct cb_error *cb_parse_percent(const char *text, double *ret)
{
	/* A host may have set a locale whose decimal point is a comma. */
	locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t)0);
	if (!plain)
		return &cb_no_memory;
	char *end;
	*ret = strtod_l(text, &end, plain);
	freelocale(plain);
	const char *rest = end + strspn(end, " ");
	if (end == text || end != text + strspn(text, "0123456789.") ||
	    (*rest && strcmp(rest, "%")))
		return cb_error_new("'%s' is not a percentage such as 5%% or 0.5%%", text);
	return NULL;
}

static struct cb_error *parse_percent(const struct cb_setting *setting, char *text,
				      struct cb_settings *settings)
{
	double *percent = field_of(setting, settings);
	CB_TRY(cb_parse_percent(text, percent));
	return *percent > 100 ? cb_error_new("'%s' is over 100%%", text) : NULL;
}

static struct cb_error *parse_text(const struct cb_setting *setting, char *text,
				   struct cb_settings *settings)
{
	char **field = field_of(setting, settings);
	free(*field);
	*field = *text ? strdup(text) : NULL;
	return *text && !*field ? &cb_no_memory : NULL;
}

static struct cb_error *parse_output(const struct cb_setting *setting, char *text,
				     struct cb_settings *settings)
{
	return parse_text(setting, strcmp(text, "-") ? text : text + 1, settings);
}

static struct cb_error *parse_watch(const struct cb_setting *setting, char *text,
				    struct cb_settings *settings)
{
	struct cb_watches *watches = field_of(setting, settings);
	cb_watches_deinit(watches);
	return cb_watches_parse(watches, text);
}

static struct cb_error *parse_patterns(const struct cb_setting *setting, char *text,
				       struct cb_settings *settings)
{
	struct cb_patterns *patterns = field_of(setting, settings);
	cb_patterns_deinit(patterns);
	for (char *item; (item = cb_list_next(&text));)
		CB_TRY(cb_patterns_add(patterns, item));
	return NULL;
}

static struct cb_error *parse_suppress(const struct cb_setting *setting, char *text,
				       struct cb_settings *settings)
{
	struct cb_suppressions *rules = field_of(setting, settings);
	cb_suppressions_deinit(rules);
	return *text ? cb_suppressions_read(rules, text) : NULL;
}

static struct cb_error *parse_skip(const struct cb_setting *setting, char *text,
				   struct cb_settings *settings)
{
	struct cb_patterns *patterns = field_of(setting, settings);
	cb_patterns_deinit(patterns);
	settings->skip_runtime = settings->skip_wrappers = false;
	for (char *item; (item = cb_list_next(&text));) {
		if (cb_same_word(item, "runtime"))
			settings->skip_runtime = true;
		else if (cb_same_word(item, "wrappers"))
			settings->skip_runtime = settings->skip_wrappers = true;
		else if (!cb_same_word(item, "none"))
			CB_TRY(cb_patterns_add(patterns, item));
	}
	return NULL;
}

static struct cb_error *parse_reports(const struct cb_setting *setting, char *text,
				      struct cb_settings *settings)
{
	settings->report_count = 0;
	for (char *item; (item = cb_list_next(&text));) {
		unsigned report = 0;
		CB_TRY(choose(setting->choices, item, &report));
		if (!cb_settings_report(settings, report))
			settings->reports[settings->report_count++] = report;
	}
	return settings->report_count ? NULL : cb_error_new("the list is empty");
}

#define CHOICES(...) ((const char *const[]){ __VA_ARGS__, NULL })
#define FIELD(name) offsetof(struct cb_settings, name)

const struct cb_setting cb_setting_table[CB_SETTING_COUNT] = {
	{ "watch", "LIST", NULL,
	  "List=List::List, Str=Str::Str, Str=BigStr::BigStr, slice=Str::slice, "
	  "slice=BigStr::slice, Tuple2=Tuple2::Tuple2, "
	  "Tuple3=Tuple3::Tuple3, Tuple4=Tuple4::Tuple4, operator new, operator new[], malloc, "
	  "calloc, realloc",
	  "a table for each [TITLE=]PATTERN[@argN][@freeN]", parse_watch, FIELD(watch) },
	{ "skip", "LIST", NULL, "runtime", "pass over: runtime, wrappers, none, patterns",
	  parse_skip, FIELD(skip) },
	{ "own", "LIST", NULL, "", "blame the nearest frame that matches", parse_patterns,
	  FIELD(own) },
	{ "focus", "LIST", NULL, "", "keep only the stacks that hold a match", parse_patterns,
	  FIELD(focus) },
	{ "exclude", "LIST", NULL, "", "drop the stacks that hold a match", parse_patterns,
	  FIELD(exclude) },
	{ "suppress", "FILE", NULL, "", "hide the leaks that its leak:PATTERN lines match",
	  parse_suppress, FIELD(suppress) },
	{ "top", "N", NULL, "10", "rows in each table; 0 is all", parse_number, FIELD(top) },
	{ "depth", "N", NULL, "1", "callers in each row", parse_depth, FIELD(depth) },
	{ "source", "N", NULL, "0", "lines of source code under each row", parse_number,
	  FIELD(source) },
	{ "inclusive", NULL, NULL, "no", "count a call for every function above it", parse_switch,
	  FIELD(inclusive) },
	{ "names", "FORM", CHOICES("simple", "templates", "full"), "simple",
	  "how to spell functions", parse_choice, FIELD(names) },
	{ "by", "TASK", CHOICES("none", "thread", "process"), "none", "keep tasks apart",
	  parse_choice, FIELD(by) },
	{ "value", "VALUE", CHOICES(CB_USER_VALUE_LIST(CB_VALUE_NAME) "auto"), "auto",
	  "what ranks rows and weights stacks", parse_choice, FIELD(value) },
	{ "report", "LIST", cb_report_names, "callers", "the reports to print", parse_reports,
	  FIELD(reports) },
	{ "format", "FORMAT", CHOICES("text", "tsv", "json"), "text", "how to write tables",
	  parse_choice, FIELD(format) },
	{ "output", "FILE", NULL, "", "write to a file, replaced only once it is complete",
	  parse_output, FIELD(output) },
	{ "sort", "KEY", CHOICES("self", "total"), "self", "the order of top and libs",
	  parse_choice, FIELD(sort) },
	{ "granularity", "UNIT", CHOICES("function", "line", "address", "library"), "function",
	  "what a row or a node stands for", parse_choice, FIELD(granularity) },
	{ "inline", NULL, NULL, "yes", "give an inlined function a frame of its own", parse_switch,
	  FIELD(inlined) },
	{ "invert", NULL, NULL, "no", "grow the tree from the innermost frames", parse_switch,
	  FIELD(invert) },
	{ "hide-skipped", NULL, NULL, "no", "leave SKIP's frames out of top, tree and folded",
	  parse_switch, FIELD(hide_skipped) },
	{ "min-percent", "P", NULL, "0", "cut the tree's branches below this share", parse_percent,
	  FIELD(min_percent) },
	{ "event", "NAME", NULL, "", "report on this perf event alone", parse_text, FIELD(event) },
	{ "from", "KIND",
	  CHOICES("auto", "uftrace", "perf-data", "perf-script", "dtrace", "bpftrace", "bcc",
		  "java", "folded", "pprof"),
	  "auto", "the kind of input", parse_choice, FIELD(from) },
	{ "recover", NULL, NULL, "yes", "restore the caller that perf's stacks omit", parse_switch,
	  FIELD(recover) },
	{ "topology", "FILE", NULL, "", "NUMA nodes to use in place of the recorded ones",
	  parse_text, FIELD(topology) },
};

const struct cb_setting *cb_setting_find(const char *name)
{
	for (size_t i = 0; i < CB_SETTING_COUNT; i++)
		if (cb_same_word(name, cb_setting_table[i].name))
			return &cb_setting_table[i];
	return NULL;
}

struct cb_error *cb_setting_unknown(const char *prefix, const char *name)
{
	struct cb_suggestion nearest = { 0 };
	for (const struct cb_setting *known = cb_setting_table;
	     known < cb_setting_table + CB_SETTING_COUNT; known++) {
		if (*prefix == '-' && known->choices && cb_is_one_of(name, known->choices))
			return cb_error_new("unknown setting --%s; did you mean --%s %s?", name,
					    known->name, name);
		cb_suggest(&nearest, name, known->name);
	}
	cb_suggest(&nearest, name, "env");

	char word[32];
	snprintf(word, sizeof(word), "%s", nearest.word);
	for (char *at = word; *at && isalpha((unsigned char)*prefix); at++)
		*at = (char)(*at == '-' ? '_' : toupper((unsigned char)*at));
	return cb_error_new("unknown setting %s%s; did you mean %s%s?", prefix, name, prefix, word);
}

static struct cb_error *apply(struct cb_settings *settings, const struct cb_setting *setting,
			      const char *text)
{
	CB_AUTO_FREE char *copy = strdup(text);
	if (!copy)
		return &cb_no_memory;
	return setting->parse(setting, setting->parse == parse_output ? copy : cb_trim(copy),
			      settings);
}

struct cb_error *cb_settings_init(struct cb_settings *settings)
{
	for (size_t i = 0; i < CB_SETTING_COUNT; i++)
		CB_TRY(apply(settings, &cb_setting_table[i], cb_setting_table[i].initial));
	return NULL;
}

struct cb_error *cb_settings_set(struct cb_settings *settings, const char *name, const char *text)
{
	const struct cb_setting *setting = cb_setting_find(name);
	if (!setting)
		return cb_setting_unknown("", name);
	CB_TRY(apply(settings, setting, *text ? text : setting->initial));

	char **given = &settings->given[setting - cb_setting_table];
	free(*given);
	*given = *text ? strdup(text) : NULL;
	return *text && !*given ? &cb_no_memory : NULL;
}

const char *cb_settings_given(const struct cb_settings *settings, const char *name)
{
	return settings->given[cb_setting_find(name) - cb_setting_table];
}

bool cb_settings_report_only(const struct cb_settings *settings, unsigned reports)
{
	for (size_t i = 0; i < settings->report_count; i++)
		if (!(reports >> settings->reports[i] & 1))
			return false;
	return true;
}

bool cb_settings_report(const struct cb_settings *settings, enum cb_report report)
{
	return !cb_settings_report_only(settings, ~(1u << report));
}

bool cb_report_prefers_time(enum cb_report report)
{
	return report == CB_REPORT_TOP || report == CB_REPORT_LIBS || report == CB_REPORT_TREE;
}

bool cb_settings_name_watches(const struct cb_settings *settings)
{
	static const char separators[] = ", \t\r\n";
	const char *given = cb_settings_given(settings, "watch");
	for (const char *usual = cb_setting_find("watch")->initial; given; given++, usual++) {
		given += strspn(given, separators);
		usual += strspn(usual, separators);
		if (*given != *usual || !*given)
			return *given != *usual;
	}
	return false;
}

bool cb_counts_watches(const struct cb_settings *settings, enum cb_report report,
		       enum cb_value value)
{
	if (report == CB_REPORT_FOLDED || cb_report_prefers_time(report))
		return cb_settings_name_watches(settings) &&
		       (value == CB_CALLS || value == CB_BYTES);
	return report != CB_REPORT_NUMA && report != CB_REPORT_PPROF;
}

struct cb_settings cb_settings_for_comparing(const struct cb_settings *settings)
{
	struct cb_settings copy = *settings;
	copy.top = 0;
	copy.names = copy.names == CB_FORM_FULL ? CB_FORM_SIGNATURE : copy.names;
	return copy;
}

bool cb_settings_need_time(const struct cb_settings *settings)
{
	for (size_t i = 0; i < settings->report_count; i++) {
		enum cb_report report = settings->reports[i];
		if (report == CB_REPORT_PPROF || report == CB_REPORT_HTML ||
		    (settings->value == CB_VALUE_AUTO && cb_report_prefers_time(report)))
			return true;
	}
	return settings->value == CB_TIME;
}

bool cb_settings_need_watches_alone(const struct cb_settings *settings)
{
	for (size_t i = 0; i < settings->report_count; i++) {
		enum cb_report report = settings->reports[i];
		if (report != CB_REPORT_CALLERS && report != CB_REPORT_SIZES &&
		    report != CB_REPORT_TIMELINE && report != CB_REPORT_MEMORY &&
		    settings->value != CB_BYTES)
			return false;
	}
	return true;
}

void cb_settings_deinit(struct cb_settings *settings)
{
	cb_watches_deinit(&settings->watch);
	cb_patterns_deinit(&settings->skip);
	cb_patterns_deinit(&settings->own);
	cb_patterns_deinit(&settings->focus);
	cb_patterns_deinit(&settings->exclude);
	cb_suppressions_deinit(&settings->suppress);
	free(settings->output);
	free(settings->event);
	free(settings->topology);
	for (size_t i = 0; i < CB_SETTING_COUNT; i++)
		free(settings->given[i]);
}
