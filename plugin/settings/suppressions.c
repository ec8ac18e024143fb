#include "callblame/suppressions.h"

#include "callblame/lines.h"
#include "callblame/pattern.h"

static const char runtime_text[] =
#include <runtime_supp.h>
	;

struct rule_reader {
	struct cb_suppressions *rules;
	bool built_in, has_begun;
};

/* * is any text. ^ and $ tie a pattern to the start and the end. */
static struct cb_error *add_rule(struct cb_suppressions *rules, const char *text, bool few)
{
	bool from_start = *text == '^', to_end = cb_ends_with(text, "$");
	CB_TRY(CB_PUSH(rules, (struct cb_suppression){ strdup(text), .few = few }));
	struct cb_suppression *rule = &rules->items[rules->count - 1];
	if (!rule->text || asprintf(&rule->wildcard, "%s%.*s%s", from_start ? "" : "*",
				    (int)strlen(text + from_start) - to_end, text + from_start,
				    to_end ? "" : "*") < 0) {
		rule->wildcard = NULL;
		return &cb_no_memory;
	}
	for (char *at = rule->wildcard; (at = strchr(at, '*'));)
		*at = CB_ANY_TEXT;
	return NULL;
}

static struct cb_error *read_rule(void *context, char *line)
{
	/* One file often serves several sanitizers. */
	static const char *const other_kinds[] = {
		"race",
		"race_top",
		"mutex",
		"thread",
		"signal",
		"deadlock",
		"called_from_lib",
		"odr_violation",
		"interceptor_name",
		"interceptor_via_fun",
		"interceptor_via_lib",
		NULL,
	};
	struct rule_reader *reader = context;
	if (!*(line = cb_trim(line)) || *line == '#')
		return NULL;
	char *colon = strchr(line, ':');
	bool is_title = !reader->has_begun && !colon && strchr(line, ' ');
	reader->has_begun = true;
	if (*line == '{')
		return cb_error_new("this is valgrind's format; write each rule as leak:FUNCTION");
	if (is_title)
		return NULL;
	if (!colon || colon[1] == ':')
		return cb_error_new("'%s' is no rule; write leak:%s", line, line);
	*colon = '\0';
	const char *kind = cb_trim(line), *pattern = cb_trim(colon + 1);
	bool few = reader->built_in && !strcmp(kind, "few");
	if (!few && strcasecmp(kind, "leak"))
		return cb_is_one_of(kind, other_kinds)
			       ? NULL
			       : cb_error_new("'%s' is no kind of rule; write leak:%s", kind,
					      pattern);
	return *pattern ? add_rule(reader->rules, pattern, few)
			: cb_error_new("'leak:' has no pattern; leak:* would match everything");
}

struct cb_error *cb_suppressions_read(struct cb_suppressions *rules, const char *path)
{
	return cb_read_lines(path, read_rule, &(struct rule_reader){ .rules = rules });
}

struct cb_error *cb_suppressions_of_runtime(struct cb_suppressions *rules)
{
	struct rule_reader reader = { rules, .built_in = true };
	CB_AUTO_FREE char *text = strdup(runtime_text);
	for (char *rest = text; rest;)
		CB_TRY(read_rule(&reader, strsep(&rest, "\n")));
	return text ? NULL : &cb_no_memory;
}

bool cb_suppression_matches(const struct cb_suppression *rule, const struct cb_function *function)
{
	const char *const texts[] = { function->name->form[CB_FORM_SIMPLE],
				      function->name->form[CB_FORM_SIGNATURE], function->file,
				      function->module ? function->module->path : NULL };
	for (size_t i = 0; i < CB_COUNT(texts); i++)
		if (texts[i] && cb_wildcard_matches(rule->wildcard, texts[i]))
			return true;
	return false;
}

void cb_suppressions_deinit(struct cb_suppressions *rules)
{
	CB_EACH (rule, rules) {
		free(rule->text);
		free(rule->wildcard);
	}
	free(rules->items);
	*rules = (struct cb_suppressions){ 0 };
}
