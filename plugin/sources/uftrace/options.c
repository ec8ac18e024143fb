#include "sources/uftrace/options.h"

enum effect {
	NONE,
	DROPS,
	DROPS_IN_REPLAY, /* `record` accepts it, and ignores it */
	DROPS_PATCHED,	 /* only with PATCH */
	PATCH,
	DEPTH,
	CALLERS,
	TRIGGER,
	SIGNAL,
	NO_LIBCALL,
	NESTED,
	RECORD,
	DEMANGLE,
};

struct option_kind {
	const char *name;
	char letter;
	bool has_value;
	enum effect effect;
};

/* Those that matter, and those whose value must not be taken for the program. */
static const struct option_kind kinds[] = {
	{ "filter", 'F', true, DROPS },
	{ "notrace", 'N', true, DROPS },
	{ "time-filter", 't', true, DROPS },
	{ "size-filter", 'Z', true, DROPS },
	{ "hide", 'H', true, DROPS_IN_REPLAY },
	{ "loc-filter", 'L', true, DROPS },
	{ "time-range", 'r', true, DROPS_IN_REPLAY },
	{ "unpatch", 'U', true, DROPS },
	{ "tid", 0, true, DROPS_IN_REPLAY },
	{ "trace", 0, true, DROPS },
	{ "disable", 0, false, DROPS },
	{ "depth", 'D', true, DEPTH },
	{ "caller-filter", 'C', true, CALLERS },
	{ "trigger", 'T', true, TRIGGER },
	{ "signal", 0, true, SIGNAL },
	{ "no-libcall", 0, false, NO_LIBCALL },
	{ "nest-libcall", 'l', false, NESTED },
	{ "record", 0, false, RECORD },
	{ "time", 0, false, NONE },
	{ "debug", 0, false, NONE },
	{ "kernel", 0, false, NONE },
	{ "argument", 'A', true, NONE },
	{ "retval", 'R', true, NONE },
	{ "patch", 'P', true, PATCH },
	{ "data", 'd', true, NONE },
	{ "buffer", 'b', true, NONE },
	{ "sort", 's', true, NONE },
	{ "kernel-depth", 'K', true, NONE },
	{ "output-fields", 'f', true, NONE },
	{ "Event", 'E', true, NONE },
	{ "script", 'S', true, NONE },
	{ "watch", 'W', true, NONE },
	{ "pid", 'p', true, NONE },
	{ "libmcount-path", 0, true, NONE },
	{ "library-path", 0, true, NONE },
	{ "debug-domain", 0, true, NONE },
	{ "logfile", 0, true, NONE },
	{ "max-stack", 0, true, NONE },
	{ "host", 0, true, NONE },
	{ "port", 0, true, NONE },
	{ "color", 0, true, NONE },
	{ "demangle", 0, true, DEMANGLE },
	{ "format", 0, true, NONE },
	{ "num-thread", 0, true, NONE },
	{ "rt-prio", 0, true, NONE },
	{ "kernel-buffer", 0, true, NONE },
	{ "run-cmd", 0, true, NONE },
	{ "match", 0, true, NONE },
	{ "clock", 0, true, NONE },
	{ "with-syms", 0, true, NONE },
	{ "opt-file", 0, true, NONE },
	{ "column-offset", 0, true, NONE },
	{ "sort-column", 0, true, NONE },
	{ "sample-time", 0, true, NONE },
	{ "diff", 0, true, NONE },
	{ "diff-policy", 0, true, NONE },
};

/* 0.MINOR.PATCH, and a number of commits after it. */
#define VERSION(minor, patch, commits)                                                             \
	((uint64_t)(minor) << 40 | (uint64_t)(patch) << 20 | (commits))

/* What options meant in older versions, where that differs. */
static const struct former_kind {
	uint64_t since, before;
	struct option_kind kind;
} former_kinds[] = {
	{ 0, VERSION(9, 0, 77), { "event", 'E', true, NONE } },
	{ 0, VERSION(9, 4, 195), { "host", 'H', true, NONE } },
	{ 0, VERSION(12, 0, 0), { "library-path", 'L', true, NONE } },
	/* By mistake the long form, though not -N, was another name for the library path. */
	{ VERSION(9, 4, 16), VERSION(11, 0, 71), { "notrace", 0, true, NONE } },
	{ VERSION(9, 2, 1), VERSION(12, 0, 173), { "size-filter", 'Z', true, DROPS_PATCHED } },
};

/* What is known part of the way through a command line. */
struct option_parser {
	struct cb_uf_options *options;
	uint64_t version;
	const char *command;
	bool patches;
	const struct option_kind *if_patched; /* waits to see whether there is a -P */
	char its_value[256];
};

/* "v0.9.4-195-g7b06 ( x86_64 dwarf )". Whatever is no version 0.N counts as the newest. */
static uint64_t parse_version(const char *text)
{
	if (!text || !cb_starts_with(text += *text == 'v', "0."))
		return UINT64_MAX;
	char *at;
	uint16_t minor = (uint16_t)strtoul(text + 2, &at, 10);
	uint16_t patch = *at == '.' ? (uint16_t)strtoul(at + 1, &at, 10) : 0;
	uint16_t commits = *at == '-' ? (uint16_t)strtoul(at + 1, &at, 10) : 0;
	return VERSION(minor, patch, commits);
}

/* The option that has this letter, or else whose name begins so, if it once meant otherwise. */
static const struct option_kind *find_former(uint64_t version, char letter, const char *name,
					     size_t length)
{
	for (size_t i = 0; i < CB_COUNT(former_kinds); i++) {
		const struct former_kind *former = &former_kinds[i];
		if (version >= former->since && version < former->before &&
		    (letter ? former->kind.letter == letter
			    : !strncmp(former->kind.name, name, length)))
			return &former->kind;
	}
	return NULL;
}

/* A long option may be abbreviated, so the shortest name that it begins is the one. */
static const struct option_kind *find_long(const char *name, size_t length)
{
	const struct option_kind *best = NULL;
	for (const struct option_kind *kind = kinds; kind < kinds + CB_COUNT(kinds); kind++)
		if (!strncmp(kind->name, name, length) &&
		    (!best || strlen(kind->name) < strlen(best->name)))
			best = kind;
	return best;
}

/* Finds the option in a word, and its value if that is in the same word. Of several letters, only
 * the last can have one. */
static const struct option_kind *find_kind(struct option_parser *parser, const char *word,
					   const char **value)
{
	if (word[1] == '-') {
		size_t length = strcspn(word + 2, "=");
		*value = word[2 + length] ? word + 3 + length : NULL;
		const struct option_kind *former =
			find_former(parser->version, 0, word + 2, length);
		return former ? former : find_long(word + 2, length);
	}
	for (const char *letter = word + 1; *letter; letter++) {
		*value = letter[1] ? letter + 1 : NULL;
		const struct option_kind *former = find_former(parser->version, *letter, NULL, 0);
		if (former)
			return former;
		for (const struct option_kind *kind = kinds; kind < kinds + CB_COUNT(kinds); kind++)
			if (kind->letter == *letter && kind->has_value)
				return kind;
		parser->options->nested |= *letter == 'l';
	}
	return NULL;
}

static bool mentions(const char *actions, const char *const *words)
{
	while (*words && !strcasestr(actions, *words))
		words++;
	return *words != NULL;
}

static const char *const turns_off[] = { "trace_off", "trace-off", "traceoff", NULL };

/* Returns whether any of PATTERN@ACTION,...;... drops calls. */
static bool read_triggers(struct cb_uf_options *options, const char *value)
{
	static const char *const turns_on[] = { "trace_on", "trace-on", "traceon", NULL };
	static const char *const filters[] = { "filter", "notrace", "depth=", "time=", "size=",
					       "hide",	 "finish",  "caller", NULL };
	bool drops = false;
	while (*value) {
		size_t length = strcspn(value, ";"), pattern = strcspn(value, "@;");
		char actions[256];
		snprintf(actions, sizeof(actions), "%.*s", (int)(length - pattern),
			 value + pattern);
		if (mentions(actions, turns_on))
			cb_buf_printf(&options->resuming, "%.*s;", (int)pattern, value);
		options->pauses |= mentions(actions, turns_off);
		drops |= mentions(actions, turns_off) || mentions(actions, filters);
		value += length + (value[length] != '\0');
	}
	return drops;
}

static void add_dropping(struct cb_uf_options *options, const struct option_kind *kind,
			 const char *value)
{
	cb_buf_puts(&options->dropping, options->dropping.length ? " " : "");
	if (kind->letter)
		cb_buf_printf(&options->dropping, "-%c %s", kind->letter, value);
	else
		cb_buf_printf(&options->dropping, "--%s%s%s", kind->name, *value ? " " : "", value);
}

static void apply(struct option_parser *parser, const struct option_kind *kind, const char *value)
{
	struct cb_uf_options *options = parser->options;
	bool drops = kind->effect == DROPS &&
		     !(strcmp(kind->name, "trace") == 0 && !strcmp(value, "on"));
	drops |= kind->effect == DROPS_IN_REPLAY && strcmp(parser->command, "record");
	/* A -D of the default or more only raises the limit, which is reported where it is met. */
	drops |= kind->effect == DEPTH && strtol(value, NULL, 0) < 1024;
	drops |= (kind->effect == TRIGGER || kind->effect == SIGNAL) &&
		 read_triggers(options, value);
	options->pauses_by_signal |= kind->effect == SIGNAL && mentions(value, turns_off);
	if (kind->effect == CALLERS)
		cb_buf_printf(&options->callers, "%s;", value);
	if (kind->effect == DEMANGLE && *value != 's')
		options->demangling = strcmp(value, "full") ? CB_UF_MANGLED : CB_UF_FULL;
	options->no_libcall |= kind->effect == NO_LIBCALL;
	options->nested |= kind->effect == NESTED;
	options->limits_depth |= kind->effect == DEPTH;
	options->record |= kind->effect == RECORD;
	parser->patches |= kind->effect == PATCH;
	if (kind->effect == DROPS_PATCHED) {
		parser->if_patched = kind;
		snprintf(parser->its_value, sizeof(parser->its_value), "%s", value);
	}
	if (drops)
		add_dropping(options, kind, value);
}

/* Whether a word that is no option is still the rest of a value that had a space in it. */
static bool continues_value(char *const *words, size_t count, size_t index, const char *program)
{
	if (!program || !strcmp(cb_basename(words[index]), program))
		return false;

	while (++index < count)
		if (!strcmp(cb_basename(words[index]), program))
			return true;
	return false;
}

struct cb_error *cb_uf_options_parse(struct cb_uf_options *options, char *const *words,
				     size_t count, const char *program, const char *version)
{
	static const char *const commands[] = { "record", "script", "live", NULL };
	struct option_parser parser = { options, parse_version(version), .command = "" };
	size_t index = 1;
	for (; index < count; index++) {
		const char *word = words[index], *value = NULL;
		if (!strcmp(word, "--")) {
			index++;
			break;
		}
		if (word[0] == '-' && word[1]) {
			const struct option_kind *kind = find_kind(&parser, word, &value);
			if (kind && kind->has_value && !value && index + 1 < count)
				value = words[++index];
			/* The commonest value with a space in it. */
			char joined[256];
			if (program && value && cb_ends_with(value, "operator") &&
			    index + 1 < count) {
				snprintf(joined, sizeof(joined), "%s %s", value, words[++index]);
				value = joined;
			}
			if (kind)
				apply(&parser, kind, value ? value : "");
		} else if (!*parser.command && cb_is_one_of(word, commands)) {
			parser.command = word;
		} else if (!continues_value(words, count, index, program)) {
			break;
		}
	}
	if (parser.if_patched && parser.patches)
		add_dropping(options, parser.if_patched, parser.its_value);
	options->first_operand = MIN(index, count);
	CB_TRY(cb_buf_check(&options->resuming));
	CB_TRY(cb_buf_check(&options->callers));
	return cb_buf_check(&options->dropping);
}

void cb_uf_options_deinit(struct cb_uf_options *options)
{
	cb_buf_deinit(&options->dropping);
	cb_buf_deinit(&options->resuming);
	cb_buf_deinit(&options->callers);
}
