#include "sources/uftrace/payload.h"

#include <ctype.h>

#include "callblame/arch.h"

/* uftrace has room for a kilobyte of payload, so no real list is longer. */
#define MOST_ITEMS 256
#define LARGEST_ITEM 1024

static bool is_item(const char *word)
{
	static const char *const kinds[] = { "arg", "fparg", "retval", NULL };
	return cb_prefix_among(word, kinds);
}

/* A register or stack+N, as a cb_argument's place. Unknown ones keep their number. */
static uint32_t place_named(const char *slot, uint32_t number)
{
	if (tolower((unsigned char)*slot) == 'x' && isdigit((unsigned char)slot[1]))
		return (uint32_t)strtoul(slot + 1, NULL, 10) + 1; /* arm64's */
	const struct cb_arch *arch = &cb_x86_64;
	for (unsigned i = 0; i < arch->argument_count; i++) {
		const char *name = arch->arguments[i].fetch + strlen("%");
		if (!strcasecmp(slot + (*name != 'r'), name))
			return i + 1;
	}
	if (!cb_starts_with(slot, "stack"))
		return number;
	return arch->argument_count + (uint32_t)strtoul(slot + strlen("stack"), NULL, 10);
}

/* argN, fpargN or retval, then perhaps /FORMAT, then perhaps %PLACE. */
static struct cb_uf_item parse_item(const char *word, unsigned word_size)
{
	const char *format = word + strcspn(word, "/%,"), *place = word + strcspn(word, "%,");
	const char *digits = word + strcspn(word, "0123456789/%,");
	unsigned long number = strtoul(digits, NULL, 10);
	char kind = *word == 'f' ? 'f' : 'd';
	if (*format == '/' && isalpha((unsigned char)*++format))
		kind = *format++;
	unsigned long width = isdigit((unsigned char)*format) ? strtoul(format, NULL, 10) : 0;

	struct cb_uf_item item = { .string = kind == 's' || kind == 'S' };
	item.size = kind == 'c' ? 1 : kind == 'f' ? 8 : word_size;
	if (kind == 't' || width)
		item.size = (uint32_t)MIN(kind == 't' ? width : width / 8, LARGEST_ITEM);
	item.integer = strchr("diuxop", kind) && item.size <= sizeof(uint64_t);
	item.place = *word == 'a' ? (uint32_t)number : *word == 'r';

	if (*place == '%') {
		/* A struct in several registers goes by the last. */
		size_t length = strcspn(++place, ",");
		const char *last =
			cb_starts_with(place, "stack") ? NULL : memrchr(place, '+', length);
		length -= last ? (size_t)(last + 1 - place) : 0;
		snprintf(item.slot, sizeof(item.slot), "%.*s", (int)length,
			 last ? last + 1 : place);
		item.place = *word == 'a' ? place_named(item.slot, item.place) : item.place;
	} else {
		snprintf(item.slot, sizeof(item.slot), "%s%lu", kind == 'f' ? "#f" : "#", number);
	}
	return item;
}

static const char *next_word(const char *word)
{
	word += strcspn(word, ",");
	return word + (*word == ',');
}

static struct cb_error *add_items(struct cb_uf_payload *payload, const char *list, bool returns,
				  bool exact, unsigned word_size)
{
	for (const char *word = list; *word && payload->count < MOST_ITEMS;
	     word = next_word(word)) {
		if (!is_item(word) || (*word == 'r') != returns)
			continue;
		struct cb_uf_item item = parse_item(word, word_size);
		item.exact = exact;
		struct cb_uf_item *same = NULL;
		CB_EACH (other, payload)
			if (!same && !strcasecmp(other->slot, item.slot))
				same = other;
		if (!same)
			CB_TRY(CB_PUSH(payload, item));
		else if (exact || !same->exact)
			*same = item;
	}
	return NULL;
}

/* Cuts the next PATTERN[@ITEMS] from a list, in place. */
static char *next_spec(char **rest, const char **items)
{
	char *pattern = strsep(rest, ";"), *at = pattern ? strchr(pattern, '@') : NULL;
	*items = at ? at + 1 : "";
	if (at)
		*at = '\0';
	return pattern;
}

static struct cb_error *copy_value(struct cb_uf_specs *specs, enum cb_uf_key key, char **ret)
{
	const char *value = specs->info->values[key];
	*ret = specs->texts[key - CB_UF_ARGSPEC] = value ? strdup(value) : NULL;
	return value && !*ret ? &cb_no_memory : NULL;
}

struct cb_error *cb_uf_specs_init(struct cb_uf_specs *specs, const struct cb_uf_info *info)
{
	specs->info = info;
	for (int returns = 0; returns < 2; returns++) {
		char *rest, *text;
		const char *items;
		CB_TRY(copy_value(specs, CB_UF_ARGSPEC + returns, &rest));
		while ((text = next_spec(&rest, &items))) {
			struct cb_uf_spec spec = { .items = items };
			CB_TRY(CB_RESERVE(&specs->given[returns], specs->given[returns].count + 1));
			CB_TRY(cb_uf_pattern_init(&spec.pattern, text, info));
			specs->given[returns].items[specs->given[returns].count++] = spec;
		}
	}
	return NULL;
}

static struct cb_error *read_known(struct cb_uf_specs *specs)
{
	specs->known_read = true;
	for (int returns = 0; returns < 2; returns++) {
		char *rest, *name;
		const char *items;
		CB_TRY(copy_value(specs, CB_UF_ARGAUTO + returns, &rest));
		while ((name = next_spec(&rest, &items))) {
			CB_SCOPED(cb_buf, spelling);
			uint32_t id;
			CB_TRY(cb_uf_spell_symbol(&spelling, name, specs->info));
			CB_TRY(cb_map_add(&specs->known_names[returns], cb_buf_text(&spelling),
					  spelling.length, &id));
			if (id == specs->known_items[returns].count)
				CB_TRY(CB_PUSH(&specs->known_items[returns], items));
		}
	}
	return NULL;
}

/* The items for a spec that has none: by the function's debug information, or by its name. */
static struct cb_error *automatic_items(struct cb_uf_specs *specs, struct cb_uf_module *module,
					const struct cb_uf_symbol *symbol, const char *spelling,
					bool returns, const char **ret)
{
	CB_TRY(cb_uf_module_load_debug(module));
	if (!specs->known_read)
		CB_TRY(read_known(specs));
	uint32_t id;
	*ret = symbol->specs[returns] ? symbol->specs[returns] : "";
	if (!**ret && cb_map_find(&specs->known_names[returns], spelling, strlen(spelling), &id))
		*ret = specs->known_items[returns].items[id];
	return NULL;
}

/* A word that is no item limits the spec to a module. Sets *has_items too. */
static bool applies_to(const char *list, const struct cb_uf_module *module,
		       const struct cb_uf_symbol *symbol, bool *has_items)
{
	bool applies = true;
	for (const char *word = list; *word; word = next_word(word)) {
		size_t length = strcspn(word, ",");
		if (is_item(word))
			*has_items = true;
		else if (length == 3 && !strncasecmp(word, "plt", 3))
			applies = symbol->type == 'P';
		else if (!cb_starts_with(word, "auto-args"))
			applies = !strncmp(cb_basename(module->path), word, length);
	}
	return applies;
}

struct cb_error *cb_uf_specs_apply(struct cb_uf_specs *specs, struct cb_uf_module *module,
				   const struct cb_uf_symbol *symbol, const char *spelling,
				   struct cb_uf_payload payloads[2])
{
	const struct cb_uf_info *info = specs->info;
	for (int returns = 0; returns < 2; returns++) {
		struct cb_uf_payload *payload = &payloads[returns];
		const char *items;
		CB_EACH (spec, &specs->given[returns]) {
			bool has_items = false;
			if (!cb_uf_pattern_matches(&spec->pattern, spelling) ||
			    !applies_to(spec->items, module, symbol, &has_items))
				continue;
			items = spec->items;
			if (!has_items)
				CB_TRY(automatic_items(specs, module, symbol, spelling, returns,
						       &items));
			CB_TRY(add_items(payload, items, returns, spec->pattern.kind == CB_UF_EXACT,
					 info->word_size));
		}
		if (!payload->count && info->values[CB_UF_AUTO_ARGS]) {
			CB_TRY(automatic_items(specs, module, symbol, spelling, returns, &items));
			CB_TRY(add_items(payload, items, returns, false, info->word_size));
		}
	}
	return NULL;
}

static size_t locate(const struct cb_uf_payload *payload, uint32_t place)
{
	for (size_t i = 0; place && i < payload->count; i++)
		if (payload->items[i].place == place && payload->items[i].integer)
			return i + 1;
	return 0;
}

void cb_uf_payload_locate(struct cb_uf_payload *payload, struct cb_size_rule rule, unsigned block,
			  unsigned length)
{
	payload->length_item = locate(payload, length);
	payload->block_item = locate(payload, block);
	payload->size_mask = UINT64_MAX;
	payload->count_item = locate(payload, rule.count);
	payload->size_item = rule.count && !payload->count_item ? 0 : locate(payload, rule.size);

	bool fixed = !payload->size_item && !payload->count_item;
	CB_EACH (item, payload)
		fixed &= !item->string;
	payload->fixed_length = fixed ? cb_uf_payload_read(payload, "", 0, (uint64_t[2]){ 0 }) : 0;
}

uint64_t cb_uf_payload_value(const struct cb_uf_payload *payload, size_t item, const char *bytes)
{
	struct cb_uf_payload view = { payload->items, item, .size_item = item };
	uint64_t values[2] = { 0 };
	cb_uf_payload_read(&view, bytes, SIZE_MAX, values);
	return values[0];
}

void cb_uf_specs_deinit(struct cb_uf_specs *specs)
{
	for (size_t i = 0; i < CB_COUNT(specs->texts); i++)
		free(specs->texts[i]);
	for (int returns = 0; returns < 2; returns++) {
		CB_EACH (spec, &specs->given[returns])
			cb_uf_pattern_deinit(&spec->pattern);
		free(specs->given[returns].items);
		cb_map_deinit(&specs->known_names[returns]);
		free(specs->known_items[returns].items);
	}
}
