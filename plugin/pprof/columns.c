#include "pprof/columns.h"

#include "callblame/advice.h"
#include "callblame/limits.h"

static const char *after(const char *text, const char *prefix)
{
	return cb_starts_with(text, prefix) ? text + strlen(prefix) : NULL;
}

static struct cb_error *check_version(const struct cb_pprof *pprof, uint64_t *format)
{
	CB_EACH (index, &pprof->comments) {
		const char *comment;
		CB_TRY(cb_pprof_string(pprof, *index, &comment));
		const char *text = after(comment, CB_PPROF_FORMAT);
		if (!text)
			continue;
		uint64_t version;
		if (!cb_parse_u64(text, &version) || !version)
			return cb_error_new("a damaged comment: %s", comment);
		if (version > CB_PPROF_VERSION)
			return cb_error_new(
				"a newer callblame saved this profile, in format %s, and "
				"this one reads up to format %d: upgrade callblame",
				text, CB_PPROF_VERSION);
		*format = version;
	}
	return NULL;
}

/* The index of a word in a list, or the list's length. */
static size_t find_word(const char *word, const char *const *words, size_t count)
{
	size_t index = 0;
	while (index < count && strcmp(word, words[index]))
		index++;
	return index;
}

static struct cb_error *read_column_comment(struct cb_pprof_columns *columns, const char *text,
					    struct cb_profile *profile)
{
	CB_AUTO_FREE char *copy = strdup(text);
	if (!copy)
		return &cb_no_memory;
	char *event = copy;
	const char *number = strsep(&event, " ");
	const char *kind_word = strsep(&event, " ");
	const char *value_word = strsep(&event, " ");
	uint64_t index;
	if (!event || !cb_parse_u64(number, &index) || index >= columns->count)
		return cb_error_new("a damaged comment: " CB_PPROF_COLUMN "%s", text);
	size_t kind = find_word(kind_word, cb_pprof_kinds, CB_COUNT(cb_pprof_kinds));
	size_t value = cb_value_find(value_word);
	if (kind == CB_COUNT(cb_pprof_kinds))
		return cb_error_new("a damaged comment: " CB_PPROF_COLUMN "%s", text);

	struct cb_pprof_column *column = &columns->items[index];
	if (column->event)
		return cb_error_new("sample type %s has two meanings: profiles of different events "
				    "were joined; to add profiles up, name each file",
				    number);
	if (value == CB_VALUES) {
		column->derived = true;
		return cb_profile_note(profile, CB_NOTE,
				       "the value '%s' is left out: it needs a newer callblame",
				       value_word);
	}
	*column = (struct cb_pprof_column){ .value = value, .scale = 1 };
	CB_TRY(cb_profile_event(profile, event, kind, &column->event));
	while (columns->items[column->first].event != column->event)
		column->first++;
	/* Format 1 did not mark a heap profile that it had read. */
	column->event->allocates |= columns->format == 1 && kind == CB_EVENT_SAMPLED &&
				    value == CB_BYTES && strstr(event, "alloc");
	return NULL;
}

/* For a comment that marks one sample type, by its index. */
static struct cb_error *read_mark(struct cb_pprof_columns *columns, const char *comment)
{
	const char *derived = after(comment, CB_PPROF_DERIVED);
	const char *number = derived ? derived : after(comment, CB_PPROF_ALLOCATES);
	uint64_t index;
	if (!number)
		return NULL;
	if (!cb_parse_u64(number, &index) || index >= columns->count ||
	    !(derived || columns->items[index].event))
		return cb_error_new("a damaged comment: %s", comment);
	if (derived)
		columns->items[index].derived = true;
	else
		columns->items[index].event->allocates = true;
	return NULL;
}

static struct cb_error *read_advice(struct cb_profile *profile, const char *text)
{
	const char *space = strchr(text, ' ');
	if (!space)
		return cb_error_new("a damaged comment: " CB_PPROF_ADVICE "%s", text);
	CB_AUTO_FREE char *topic = strndup(text, (size_t)(space - text));
	return topic ? cb_advice_set(profile, topic, space + 1) : &cb_no_memory;
}

static struct cb_error *read_saved(struct cb_pprof_columns *columns, const struct cb_pprof *pprof,
				   struct cb_profile *profile)
{
	CB_EACH (index, &pprof->comments) {
		const char *comment, *text;
		CB_TRY(cb_pprof_string(pprof, *index, &comment));
		if ((text = after(comment, CB_PPROF_COLUMN)))
			CB_TRY(read_column_comment(columns, text, profile));
		CB_TRY(read_mark(columns, comment));
		for (enum cb_note_kind kind = 0; kind < CB_COUNT(cb_pprof_notes); kind++)
			if ((text = after(comment, cb_pprof_notes[kind])))
				CB_TRY(cb_profile_note(profile, kind, "%s", text));
		if ((text = after(comment, CB_PPROF_SCOPE)))
			CB_TRY(cb_profile_scope(profile, text));
		if ((text = after(comment, CB_PPROF_WATCH)))
			CB_TRY(cb_profile_watches(profile, text));
		if ((text = after(comment, CB_PPROF_PROGRAM)))
			CB_TRY(cb_profile_program(profile, text));
		if ((text = after(comment, CB_PPROF_ADVICE)))
			CB_TRY(read_advice(profile, text));
	}
	for (size_t i = 0; i < columns->count; i++)
		if (!columns->items[i].event && !columns->items[i].derived)
			return cb_error_new("no comment says what sample type %zu holds", i);
	return NULL;
}

static struct cb_pprof_column column_for_unit(const char *unit)
{
	static const struct {
		const char *name;
		enum cb_value value;
		uint64_t scale;
	} units[] = {
		{ "", CB_SAMPLES, 1 },
		{ "count", CB_SAMPLES, 1 },
		{ "samples", CB_SAMPLES, 1 },
		{ "objects", CB_SAMPLES, 1 },
		{ "bytes", CB_BYTES, 1 },
		{ "nanoseconds", CB_TIME, 1 },
		{ "microseconds", CB_TIME, 1000 },
		{ "milliseconds", CB_TIME, 1000000 },
		{ "seconds", CB_TIME, 1000000000 },
	};
	for (size_t i = 0; i < CB_COUNT(units); i++)
		if (!strcasecmp(unit, units[i].name))
			return (struct cb_pprof_column){ .value = units[i].value,
							 .scale = units[i].scale };
	return (struct cb_pprof_column){ .value = CB_PERIOD, .scale = 1 };
}

/* "samples" and "cpu" are the event "cpu"; "alloc_objects" and "alloc_space" are "alloc". */
static struct cb_error *name_event(const struct cb_pprof *pprof, size_t first, size_t end,
				   struct cb_buf *name)
{
	const char *type;
	CB_TRY(cb_pprof_string(pprof, pprof->types.items[first].type, &type));
	if (!strcmp(type, "samples") && first + 1 < end)
		CB_TRY(cb_pprof_string(pprof, pprof->types.items[first + 1].type, &type));
	size_t length = strlen(type);
	if (cb_ends_with(type, "_objects") && first + 1 < end)
		length -= strlen("_objects");
	cb_buf_add(name, type, length);
	return cb_buf_check(name);
}

/* Makes one event of the columns from `first` up to `end`. */
static struct cb_error *add_event(struct cb_pprof_columns *columns, const struct cb_pprof *pprof,
				  size_t first, size_t end, struct cb_profile *profile)
{
	CB_SCOPED(cb_buf, name);
	struct cb_event *event;
	CB_TRY(name_event(pprof, first, end, &name));
	CB_TRY(cb_profile_event(profile, cb_buf_text(&name), CB_EVENT_SAMPLED, &event));
	for (size_t i = 0; i < first; i++)
		if (columns->items[i].event == event)
			return cb_error_new("two sample types are named %s", cb_buf_text(&name));

	struct cb_pprof_column *head = &columns->items[first];
	for (struct cb_pprof_column *column = head; column < &columns->items[end]; column++) {
		column->event = event;
		head->counts_size |= head->value == CB_SAMPLES && column->value == CB_BYTES;
	}
	return NULL;
}

/* Go says alloc_space and inuse_space. Others say "alloc-space", "allocations", "heap-live-size" or
 * just "space". */
static bool is_in_use(const char *type)
{
	return !strcmp(type, "space") || !strcmp(type, "objects") || strstr(type, "inuse") ||
	       strstr(type, "live") || (cb_starts_with(type, "heap") && !strstr(type, "alloc"));
}

/* Finds the events that are allocations: those of the bytes allocated, or else of those in use. */
static struct cb_error *find_allocations(struct cb_pprof_columns *columns,
					 const struct cb_pprof *pprof)
{
	struct cb_pprof_column *allocated = NULL, *in_use = NULL;
	for (size_t i = 0; i < columns->count; i++) {
		struct cb_pprof_column *column = &columns->items[i];
		const char *type;
		CB_TRY(cb_pprof_string(pprof, pprof->types.items[i].type, &type));
		column->gauge = is_in_use(type) || cb_starts_with(type, "goroutine");
		if (column->value != CB_BYTES)
			continue;
		if (column->gauge) {
			in_use = in_use ? in_use : column;
		} else if (strstr(type, "alloc")) {
			allocated = allocated ? allocated : column;
			column->event->allocates = true;
		}
	}
	if (in_use) {
		in_use->leaks = (allocated ? allocated : in_use)->event;
		in_use->leaks->allocates = true;
	}
	return NULL;
}

/* Other writers list a count, then the amounts that go with it. */
static struct cb_error *read_foreign(struct cb_pprof_columns *columns, const struct cb_pprof *pprof,
				     struct cb_profile *profile)
{
	size_t first = 0;
	unsigned seen = 0;
	for (size_t i = 0; i < columns->count; i++) {
		const char *unit;
		CB_TRY(cb_pprof_string(pprof, pprof->types.items[i].unit, &unit));
		columns->items[i] = column_for_unit(unit);
		enum cb_value value = columns->items[i].value;
		if (i && (value == CB_SAMPLES || seen & 1u << value)) {
			CB_TRY(add_event(columns, pprof, first, i, profile));
			first = i;
			seen = 0;
		}
		seen |= 1u << value;
	}
	if (columns->count)
		CB_TRY(add_event(columns, pprof, first, columns->count, profile));
	return find_allocations(columns, pprof);
}

struct cb_error *cb_pprof_columns_init(struct cb_pprof_columns *columns,
				       const struct cb_pprof *pprof, struct cb_profile *profile)
{
	CB_TRY(check_version(pprof, &columns->format));
	if (pprof->types.count > CB_MAX_SAMPLE_TYPES)
		return cb_error_new("the profile is over the limit of %u sample types",
				    CB_MAX_SAMPLE_TYPES);
	columns->items = calloc(pprof->types.count + 1, sizeof(*columns->items));
	if (!columns->items)
		return &cb_no_memory;
	columns->count = pprof->types.count;
	return columns->format ? read_saved(columns, pprof, profile)
			       : read_foreign(columns, pprof, profile);
}

void cb_pprof_columns_deinit(struct cb_pprof_columns *columns)
{
	free(columns->items);
}
