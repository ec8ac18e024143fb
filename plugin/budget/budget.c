#include "callblame/budget.h"

const char *const cb_budget_settings[] = {
	"watch", "skip",   "own",   "focus",	"exclude", "depth",
	"names", "inline", "event", "suppress", NULL,
};

const char *const cb_margin_names[] = { "tolerance", "slack", NULL };

static struct cb_error *add_slack(struct cb_margin *margin, char *item, bool listed)
{
	char *number = strchr(item, '=');
	enum cb_value first = 0, end = CB_USER_VALUES;
	if (number) {
		*number++ = '\0';
		first = cb_value_find(cb_trim(item));
		end = first + 1;
	}
	uint64_t amount;
	/* In a list each has a name, or 4,096 would mean 4 and then 96. */
	if (end > CB_USER_VALUES || (listed && !number) ||
	    !cb_parse_u64(cb_trim(number ? number : item), &amount))
		return cb_error_new("expected a number, or a list such as calls=10,bytes=4096");
	for (; first < end; first++)
		margin->slack[first] = amount;
	return NULL;
}

struct cb_error *cb_margin_set(struct cb_margin *margin, const char *name, const char *text)
{
	if (!strcmp(name, "tolerance"))
		return cb_parse_percent(text, &margin->percent);
	CB_AUTO_FREE char *copy = strdup(text);
	if (!copy)
		return &cb_no_memory;
	for (char *cursor = copy, *item; (item = strsep(&cursor, ","));)
		CB_TRY(add_slack(margin, item, strchr(text, ',')));
	return NULL;
}

struct cb_error *cb_budget_add_column(struct cb_budget_columns *columns, const char *word)
{
	enum cb_value value = cb_value_find(word);
	if (value >= CB_USER_VALUES)
		return cb_error_new("'%s' is not a value that a budget can limit", word);
	if (cb_budget_has_column(columns, value))
		return cb_error_new("%s is named twice", word);
	columns->items[columns->count++] = value;
	return NULL;
}

bool cb_budget_has_column(const struct cb_budget_columns *columns, enum cb_value value)
{
	for (size_t i = 0; i < columns->count; i++)
		if (columns->items[i] == value)
			return true;
	return false;
}

void cb_budget_deinit(struct cb_budget *budget)
{
	CB_EACH (table, &budget->tables) {
		free(table->callers.items);
		cb_map_deinit(&table->names);
	}
	free(budget->tables.items);
	cb_overrides_deinit(&budget->settings);
	cb_map_deinit(&budget->texts);
	cb_map_deinit(&budget->titles);
}

struct cb_error *cb_budget_add_table(struct cb_budget *budget, const char *title,
				     struct cb_budget_table **ret)
{
	uint32_t id;
	CB_TRY(CB_RESERVE(&budget->tables, budget->tables.count + 1));
	CB_TRY(cb_map_add(&budget->titles, title, strlen(title), &id));
	if (id < budget->tables.count)
		return cb_error_new("the table [%s] is there twice", title);
	*ret = &budget->tables.items[budget->tables.count++];
	**ret = (struct cb_budget_table){ .title = cb_map_key(&budget->titles, id) };
	return NULL;
}

struct cb_error *cb_budget_add_caller(struct cb_budget_table *table, const char *name,
				      struct cb_budget_line **ret)
{
	uint32_t id;
	CB_TRY(CB_RESERVE(&table->callers, table->callers.count + 1));
	CB_TRY(cb_map_add(&table->names, name, strlen(name), &id));
	if (id < table->callers.count)
		return cb_error_new("%s is in this table twice", name);
	*ret = &table->callers.items[table->callers.count++];
	**ret = (struct cb_budget_line){ .name = cb_map_key(&table->names, id) };
	return NULL;
}

const struct cb_budget_table *cb_budget_table(const struct cb_budget *budget, const char *title)
{
	uint32_t id;
	return cb_map_find(&budget->titles, title, strlen(title), &id) ? &budget->tables.items[id]
								       : NULL;
}

const struct cb_budget_line *cb_budget_caller(const struct cb_budget_table *table, const char *name)
{
	uint32_t id;
	return cb_map_find(&table->names, name, strlen(name), &id) ? &table->callers.items[id]
								   : NULL;
}

const char *cb_budget_setting(const struct cb_budget *budget, const char *name)
{
	const char *value = NULL;
	CB_EACH (setting, &budget->settings)
		value = strcmp(setting->name, name) ? value : setting->value;
	return value;
}
