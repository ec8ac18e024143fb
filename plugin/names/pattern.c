#include "callblame/pattern.h"

#include <ctype.h>

#include "callblame/regex.h"
#include "names/cxx.h"
#include "names/glob.h"

enum pattern_kind { EXACT, WILDCARD, REGEX, SOURCE_FILE, LIBRARY };

struct cb_pattern {
	char *text;
	enum pattern_kind kind;
	struct cb_names names;	    /* EXACT: holds `name` */
	const struct cb_name *name; /* EXACT: the pattern, normalised like any name */
	char *wildcard;
	regex_t regex;
	struct cb_glob glob;
	/* Which longer forms a wildcard or regex speaks of. Trying them all would let *Str* match
	 * every function that takes a Str. */
	bool templates, parameters, mangled, numbered;
};

/* Steps over one character or operator name, and tracks the brackets that are open. */
static size_t step(const char *text, size_t at, int *open)
{
	size_t length = cb_cxx_operator(text, at);
	if (length)
		return at + length;
	if (text[at] == '<' || text[at] == '(')
		++*open;
	else if (text[at] == ')' || (text[at] == '>' && (!at || text[at - 1] != '-')))
		--*open;
	return at + 1;
}

/* In List<Str*> and f(char**) the stars belong to the type; in List<*> it is a wildcard. */
static bool is_pointer(const char *text, size_t at)
{
	size_t before = at;
	while (before && (text[before - 1] == '*' || text[before - 1] == ' '))
		before--;
	const char *after = text + at + strspn(text + at, "* &");
	return before && !strchr("<(,:", text[before - 1]) &&
	       (strchr(">),", *after) || cb_starts_with(after, "const"));
}

static struct cb_error *compile_name(struct cb_pattern *pattern)
{
	const char *text = pattern->text;
	if (!(pattern->wildcard = strdup(text)))
		return &cb_no_memory;
	int open = 0;
	for (size_t at = 0; text[at] && open >= 0; at = step(text, at, &open)) {
		if (text[at] == '*' && !(open && is_pointer(text, at))) {
			pattern->wildcard[at] = CB_ANY_TEXT;
			pattern->kind = WILDCARD;
		}
		pattern->templates |= text[at] == '<';
		pattern->parameters |= text[at] == '(' && !cb_starts_with(text + at, CB_ANONYMOUS);
	}
	if (open && pattern->kind == EXACT)
		return cb_error_new("its brackets do not pair up");
	if (pattern->kind == WILDCARD)
		return NULL;
	return cb_names_get(&pattern->names, text, strlen(text), &pattern->name);
}

static struct cb_error *compile_regex(struct cb_pattern *pattern)
{
	size_t length = strlen(pattern->text);
	if (length < 3 || pattern->text[length - 1] != '/')
		return cb_error_new("a regular expression stands between two slashes");
	CB_AUTO_FREE char *body = strndup(pattern->text + 1, length - 2);
	if (!body)
		return &cb_no_memory;
	CB_TRY(cb_regex_init(&pattern->regex, body));
	pattern->kind = REGEX;
	pattern->templates = strchr(body, '<');
	pattern->parameters = strstr(body, "\\(");
	return NULL;
}

/* With two colons, file::open is a C++ name. */
static bool has_tag(const char *text, const char *tag)
{
	return !strncasecmp(text, tag, strlen(tag)) && text[strlen(tag)] != ':';
}

static struct cb_error *compile(struct cb_pattern *pattern)
{
	const char *text = pattern->text;
	if (!*text)
		return cb_error_new("it is empty");
	pattern->mangled = strstr(text, "_Z") || strstr(text, "_R");
	pattern->numbered = strchr(text, '#') || strstr(text, "$_");
	if (*text == '/')
		return compile_regex(pattern);
	if (!has_tag(text, "file:") && !has_tag(text, "lib:"))
		return compile_name(pattern);
	pattern->kind = has_tag(text, "lib:") ? LIBRARY : SOURCE_FILE;
	return cb_glob_init(&pattern->glob, strchr(text, ':') + 1);
}

struct cb_error *cb_pattern_create(const char *text, struct cb_pattern **ret)
{
	struct cb_pattern *pattern = calloc(1, sizeof(*pattern));
	if (!pattern)
		return &cb_no_memory;
	pattern->text = strdup(text);
	struct cb_error *err = pattern->text ? compile(pattern) : &cb_no_memory;
	if (err) {
		cb_pattern_destroy(pattern);
		return cb_error_wrap(err, "bad pattern '%s'", text);
	}
	*ret = pattern;
	return NULL;
}

void cb_pattern_destroy(struct cb_pattern *pattern)
{
	if (!pattern)
		return;
	if (pattern->kind == REGEX)
		regfree(&pattern->regex);
	cb_names_deinit(&pattern->names);
	cb_glob_deinit(&pattern->glob);
	free(pattern->wildcard);
	free(pattern->text);
	free(pattern);
}

const char *cb_pattern_text(const struct cb_pattern *pattern)
{
	return pattern->text;
}

const struct cb_name *cb_pattern_name(const struct cb_pattern *pattern)
{
	return pattern->name;
}

bool cb_pattern_has_parameters(const struct cb_pattern *pattern)
{
	return pattern->parameters || (pattern->name && pattern->name->parameters);
}

bool cb_pattern_needs_file(const struct cb_pattern *pattern)
{
	return pattern->kind == SOURCE_FILE;
}

bool cb_pattern_is_of_names(const struct cb_pattern *pattern)
{
	return pattern->kind != SOURCE_FILE && pattern->kind != LIBRARY;
}

/* What is left of `text` after `prefix`, or NULL. Tools and people space types differently, and
 * nobody types an anonymous namespace. */
static const char *after_prefix(const char *text, const char *prefix)
{
	for (;; text++, prefix++) {
		while (*text == ' ')
			text++;
		while (*prefix == ' ')
			prefix++;
		while (*text != *prefix && *text == *CB_ANONYMOUS &&
		       cb_starts_with(text, CB_ANONYMOUS "::"))
			text += strlen(CB_ANONYMOUS "::");
		if (!*prefix)
			return text;
		if (*text != *prefix)
			return NULL;
	}
}

static bool matches_exactly(const struct cb_name *wanted, const struct cb_name *name)
{
	if (!wanted->scoped && !name->scoped)
		return !strcmp(wanted->form[CB_FORM_SIMPLE], name->form[CB_FORM_SIMPLE]) ||
		       (wanted->renamed && !strcmp(wanted->raw, name->form[CB_FORM_SIMPLE]));

	enum cb_form form = wanted->form[CB_FORM_NUMBERED] == wanted->form[CB_FORM_SIMPLE]
				    ? CB_FORM_SIMPLE
				    : CB_FORM_NUMBERED;
	const char *rest = after_prefix(name->form[form], wanted->form[form]);
	if (!rest || *rest)
		return false;
	/* List<int>::put stands for every List<int>::put<T>. */
	if (wanted->form[CB_FORM_TEMPLATES] != wanted->form[CB_FORM_SIMPLE] &&
	    !after_prefix(name->form[CB_FORM_TEMPLATES], wanted->form[CB_FORM_TEMPLATES]))
		return false;
	if (wanted->parameters && name->parameters)
		return after_prefix(name->parameters, wanted->parameters);
	return !wanted->placement;
}

bool cb_wildcard_matches(const char *pattern, const char *text)
{
	const char *star = NULL, *resume = NULL;
	while (*text) {
		if (*pattern == CB_ANY_TEXT) {
			star = ++pattern;
			resume = text;
		} else if (*pattern == *text) {
			pattern++;
			text++;
		} else if (star) {
			pattern = star;
			text = ++resume;
		} else {
			return false;
		}
	}
	while (*pattern == CB_ANY_TEXT)
		pattern++;
	return !*pattern;
}

static bool matches_text(const struct cb_pattern *pattern, const char *text)
{
	return pattern->kind == REGEX ? cb_regex_matches(&pattern->regex, text)
				      : cb_wildcard_matches(pattern->wildcard, text);
}

bool cb_pattern_matches(const struct cb_pattern *pattern, const struct cb_function *function)
{
	const struct cb_name *name = function->name;
	if (pattern->kind == SOURCE_FILE)
		return function->file && cb_glob_matches_file(&pattern->glob, function->file);
	if (pattern->kind == LIBRARY)
		return function->module &&
		       cb_glob_matches_library(&pattern->glob, function->module->path);
	if (pattern->kind == EXACT)
		return matches_exactly(pattern->name, name);
	const char *simple = name->form[CB_FORM_SIMPLE];
	const char *visible = after_prefix(simple, "");
	return matches_text(pattern, simple) ||
	       (visible != simple && matches_text(pattern, visible)) ||
	       (pattern->numbered && matches_text(pattern, name->form[CB_FORM_NUMBERED])) ||
	       (pattern->templates && matches_text(pattern, name->form[CB_FORM_TEMPLATES])) ||
	       (pattern->parameters && matches_text(pattern, name->form[CB_FORM_SIGNATURE])) ||
	       (pattern->mangled && matches_text(pattern, name->raw));
}

struct cb_error *cb_patterns_add(struct cb_patterns *patterns, const char *text)
{
	CB_TRY(CB_RESERVE(patterns, patterns->count + 1));
	CB_TRY(cb_pattern_create(text, &patterns->items[patterns->count]));
	patterns->count++;
	return NULL;
}

bool cb_patterns_match(const struct cb_patterns *patterns, const struct cb_function *function)
{
	CB_EACH (pattern, patterns)
		if (cb_pattern_matches(*pattern, function))
			return true;
	return false;
}

void cb_patterns_deinit(struct cb_patterns *patterns)
{
	CB_EACH (pattern, patterns)
		cb_pattern_destroy(*pattern);
	free(patterns->items);
	*patterns = (struct cb_patterns){ 0 };
}

/* A regex ends at a slash that the end of its item, or its @argN, follows. */
static size_t skip_regex(const char *text, size_t at)
{
	for (at++; text[at]; at++)
		if (text[at] == '/' && strchr(",\n@", text[at + 1 + strspn(text + at + 1, " \t")]))
			return at + 1;
	return at;
}

char *cb_list_next(char **cursor)
{
	char *item = *cursor + strspn(*cursor, ", \t\n");
	size_t at = 0;
	int open = 0;
	for (char last = '='; item[at] && (open > 0 || !strchr(",\n", item[at]));) {
		bool regex = item[at] == '/' && last == '=';
		if (!isspace((unsigned char)item[at]))
			last = item[at];
		at = regex ? skip_regex(item, at) : step(item, at, &open);
	}
	*cursor = item + at + (item[at] != '\0');
	item[at] = '\0';
	return at ? cb_trim(item) : NULL;
}
