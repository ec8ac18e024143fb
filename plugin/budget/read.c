/* The budget file, as --update wrote it or as people have edited it. */
#include "callblame/budget_read.h"

#include <ctype.h>

#include "callblame/lines.h"
#include "names/lambda.h"

struct budget_reader {
	struct cb_budget *budget;
	struct cb_buf comment; /* waits for the line that it is about */
	uint32_t line;
	struct cb_error *first; /* of the bad lines */
};

static void budget_reader_deinit(struct budget_reader *reader)
{
	cb_buf_deinit(&reader->comment);
	cb_error_free(reader->first);
}

static struct cb_error *take_comment(struct budget_reader *reader, const char **ret)
{
	CB_TRY(cb_buf_check(&reader->comment));
	if (reader->comment.length)
		CB_TRY(cb_map_text(&reader->budget->texts, reader->comment.data,
				   reader->comment.length, ret));
	cb_buf_truncate(&reader->comment, 0);
	return NULL;
}

static char *next_word(char **rest)
{
	char *word = *rest, *end = word + strcspn(word, " \t");
	*rest = end + strspn(end, " \t");
	*end = '\0';
	return word;
}

static struct cb_error *read_version(struct budget_reader *reader, char *line)
{
	uint64_t version;
	if (strcasecmp(next_word(&line), "callblame") || strcasecmp(next_word(&line), "budget") ||
	    !cb_parse_u64(line, &version) || !version)
		return cb_error_new("a budget begins with the line '" CB_BUDGET_MAGIC " %d'",
				    CB_BUDGET_VERSION);
	if (version > CB_BUDGET_VERSION)
		return cb_error_new("version %s needs a newer callblame", line);
	reader->budget->version = (unsigned)version;
	return take_comment(reader, &reader->budget->preamble);
}

static struct cb_error *read_forbidden(struct cb_budget *budget, char *list)
{
	CB_SCOPED(cb_patterns, patterns);
	for (char *item; (item = cb_list_next(&list));) {
		CB_TRY(cb_patterns_add(&patterns, item));
		CB_TRY(cb_overrides_add(&budget->settings, CB_FORBID, item));
	}
	return patterns.count ? NULL : cb_error_new(CB_FORBID " needs a pattern");
}

static struct cb_error *read_setting(struct cb_budget *budget, char *line)
{
	char *value = strchr(line, '=');
	if (!value)
		return cb_error_new("expected SETTING = VALUE, or a [table]");
	*value++ = '\0';
	line = cb_trim(line);
	value = cb_trim(value);
	for (const char *const *name = cb_margin_names; *name; name++) {
		if (strcasecmp(line, *name))
			continue;
		if (cb_budget_setting(budget, *name))
			return cb_error_new("%s is set twice", *name);
		CB_TRY(cb_margin_set(&(struct cb_margin){ 0 }, *name, value));
		return cb_overrides_add(&budget->settings, *name, value);
	}
	if (!strcasecmp(line, CB_FORBID))
		return read_forbidden(budget, value);
	const struct cb_setting *setting = cb_setting_find(line);
	if (!setting || !cb_is_one_of(setting->name, cb_budget_settings))
		return cb_error_new("'%s' is not a setting that a budget keeps", line);

	/* A list that is given twice is joined, and the whole must be valid before it is kept. */
	CB_SCOPED(cb_overrides, joined);
	CB_SCOPED(cb_settings, trial);
	CB_EACH (kept, &budget->settings)
		if (!strcmp(kept->name, setting->name))
			CB_TRY(cb_overrides_add(&joined, kept->name, kept->value));
	CB_TRY(cb_overrides_add(&joined, setting->name, value));
	CB_TRY(cb_settings_set(&trial, setting->name, joined.items[joined.count - 1].value));
	return cb_overrides_add(&budget->settings, setting->name, value);
}

/* Says what is wrong with a line, and what the table's heading asks of it. */
static struct cb_error *bad_line(const struct cb_budget_table *table, const char *word)
{
	CB_SCOPED(cb_buf, form);
	for (size_t i = 0; i < table->columns.count; i++)
		cb_buf_printf(&form, "%s ", cb_values[table->columns.items[i]].name);
	CB_TRY(cb_buf_check(&form));
	for (size_t i = 0; i < form.length; i++)
		form.data[i] = (char)toupper((unsigned char)form.data[i]);
	return word ? cb_error_new("'%s' is not a whole number or -; a line is %sNAME", word,
				   form.data)
		    : cb_error_new("the name is missing; a line is %sNAME", form.data);
}

/* 12000, 12,000, 12_000 or -. */
static struct cb_error *read_limit(const struct cb_budget_table *table, char *word,
				   struct cb_cell *ret)
{
	if (!strcmp(word, "-"))
		return NULL;
	char digits[32];
	size_t length = 0;
	for (const char *at = word; *at && length + 1 < sizeof(digits); at++)
		if (!length || !strchr(",_", *at) || strspn(at + 1, "0123456789") != 3)
			digits[length++] = *at;
	digits[length] = '\0';
	ret->present = cb_parse_u64(digits, &ret->number);
	return ret->present ? NULL : bad_line(table, word);
}

static void move_count(struct cb_budget_line *line, enum cb_value from, enum cb_value to)
{
	struct cb_cell count = line->amounts[from];
	line->amounts[from] = (struct cb_cell){ 0 };
	line->amounts[to] = count;
}

/* Format 1 has a count and bytes. Its heading only says which count, and may follow the lines. */
static void read_old_heading(struct cb_budget_table *table, enum cb_value count)
{
	enum cb_value *column = &table->columns.items[0];
	move_count(&table->total, *column, count);
	move_count(&table->others, *column, count);
	CB_EACH (line, &table->callers)
		move_count(line, *column, count);
	*column = count;
}

/* The names of values, and then perhaps a word for the column of callers. */
static struct cb_error *read_heading(struct budget_reader *reader, struct cb_budget_table *table,
				     const char *word, char *rest)
{
	struct cb_budget_columns columns = { 0 };
	enum cb_value first = cb_value_find(word);
	for (; *word; word = next_word(&rest)) {
		if (!*rest && (!strcasecmp(word, "caller") || !strcasecmp(word, "name")))
			break;
		if (reader->budget->version > 1 || cb_value_find(word) < CB_USER_VALUES)
			CB_TRY(cb_budget_add_column(&columns, word));
	}
	bool old_columns = (first == CB_CALLS || first == CB_SAMPLES) &&
			   columns.count == 1u + cb_budget_has_column(&columns, CB_BYTES);
	if (reader->budget->version == 1 && old_columns && table->columns.count == 2 &&
	    table->columns.items[1] == CB_BYTES) {
		read_old_heading(table, first);
		return NULL;
	}
	bool has_lines = table->total.name || !cb_budget_is_total_alone(table);
	if (has_lines && (columns.count != table->columns.count ||
			  memcmp(columns.items, table->columns.items, sizeof(columns.items)) != 0))
		return cb_error_new("a heading must come before the lines of its table");
	table->columns = columns;
	return NULL;
}

/* Format 1 has a line for each of a function's lambdas, which are one row. */
static void add_limits(struct cb_budget_line *line, const struct cb_cell *limits)
{
	for (enum cb_value value = 0; value < CB_USER_VALUES; value++) {
		struct cb_cell *sum = &line->amounts[value];
		sum->present &=
			limits[value].present &&
			!__builtin_add_overflow(sum->number, limits[value].number, &sum->number);
	}
}

/* TOTAL, as reports print it, and the like. */
static bool says_total(const char *name)
{
	name += strspn(name, "[(<* ");
	if (strncasecmp(name, "total", strlen("total")) != 0)
		return false;
	name += strlen("total");
	return !name[strspn(name, "sS])>*: ")];
}

/* A function may be named `total` too, so such a line stands for the table only if no other does.
 */
static struct cb_error *add_line(struct budget_reader *reader, struct cb_budget_table *table,
				 const char *name, struct cb_budget_line **ret)
{
	bool total = !strcasecmp(name, CB_BUDGET_TOTAL);
	if (total && table->total.name && strcasecmp(table->total.name, name) != 0) {
		CB_TRY(cb_budget_add_caller(table, table->total.name, ret));
		**ret = table->total;
		table->total = (struct cb_budget_line){ 0 };
	}
	if (total || (says_total(name) && !table->total.name))
		*ret = &table->total;
	else if (!strcasecmp(name, CB_BUDGET_OTHERS))
		*ret = &table->others;
	else
		return cb_budget_add_caller(table, name, ret);
	if ((*ret)->name)
		return cb_error_new("%s is in this table twice", name);
	return cb_map_text(&reader->budget->texts, name, strlen(name), &(*ret)->name);
}

static struct cb_error *read_row(struct budget_reader *reader, char *text)
{
	struct cb_budget *budget = reader->budget;
	struct cb_budget_table *table = &budget->tables.items[budget->tables.count - 1];
	char *word = next_word(&text);
	if (cb_value_find(word) < CB_USER_VALUES)
		return read_heading(reader, table, word, text);

	struct cb_cell limits[CB_USER_VALUES] = { 0 };
	for (size_t i = 0; i < table->columns.count; i++)
		CB_TRY(read_limit(table, i ? next_word(&text) : word,
				  &limits[table->columns.items[i]]));
	if (!*text)
		return bad_line(table, NULL);

	CB_SCOPED(cb_buf, name);
	cb_drop_ordinals(&name, text);
	CB_TRY(cb_buf_check(&name));
	const struct cb_budget_line *sibling = cb_budget_caller(table, name.data);
	if (sibling && budget->version == 1 &&
	    (strchr(name.data, '{') || cb_starts_with(name.data, CB_GLOBAL_INITIALISER))) {
		add_limits(&table->callers.items[sibling - table->callers.items], limits);
		return NULL;
	}
	struct cb_budget_line *line;
	CB_TRY(add_line(reader, table, name.data, &line));
	memcpy(line->amounts, limits, sizeof(limits));
	line->file = budget->path;
	line->line = reader->line;
	return take_comment(reader, &line->comment);
}

/* Text that is pasted from a web page or a chat has no-break spaces, of three widths. */
static void plain_spaces(char *line)
{
	static const char *const spaces[] = { "\u00a0", "\u2007", "\u202f", NULL };
	char *to = line;
	while (*line) {
		size_t length = cb_prefix_among(line, spaces);
		*to++ = (char)(length ? ' ' : *line);
		line += MAX(length, 1);
	}
	*to = '\0';
}

static struct cb_error *read_line(struct budget_reader *reader, char *line)
{
	struct cb_budget *budget = reader->budget;
	/* The # of {lambda#1} follows no space. */
	char *comment = strchr(line, '#');
	while (comment && comment > line && !isspace((unsigned char)comment[-1]))
		comment = strchr(comment + 1, '#');
	if (comment) {
		cb_buf_printf(&reader->comment, "%s\n", cb_trim(comment));
		*comment = '\0';
	}
	line = cb_trim(line);
	if (!*line)
		return NULL;
	if (!budget->version)
		return read_version(reader, line);
	if (*line != '[')
		return budget->tables.count ? read_row(reader, line) : read_setting(budget, line);

	if (!cb_ends_with(line, "]"))
		return cb_error_new("expected [TITLE]");
	line[strlen(line) - 1] = '\0';
	struct cb_budget_table *table;
	CB_TRY(cb_budget_add_table(budget, cb_trim(line + 1), &table));
	table->columns = (struct cb_budget_columns){ { CB_CALLS, CB_BYTES }, 2 };
	table->line = reader->line;
	return take_comment(reader, &table->comment);
}

/* Reads on past a bad line, so that an update loses no more than that line. */
static struct cb_error *take_line(void *context, char *line)
{
	struct budget_reader *reader = context;
	reader->line++;
	plain_spaces(line);
	struct cb_error *err = read_line(reader, line);
	if (!err || err->os_code || !reader->budget->version)
		return err;
	if (reader->first)
		cb_error_free(err);
	else
		reader->first = cb_error_wrap(err, "%s:%u", reader->budget->path, reader->line);
	return NULL;
}

struct cb_error *cb_budget_read(struct cb_budget *budget, const char *path)
{
	CB_SCOPED(budget_reader, reader);
	reader.budget = budget;
	budget->path = path;
	CB_TRY(cb_read_lines(path, take_line, &reader));
	CB_TRY(take_comment(&reader, &budget->postscript));
	struct cb_error *first = reader.first;
	reader.first = NULL;
	return first;
}
