#include "callblame/watch.h"

#include "callblame/runtime.h"
#include "names/cxx.h"

/* Cuts "TITLE=" from an item. The = of operator= or of a regex is none. */
static char *cut_title(char **item)
{
	char *title = *item;
	for (size_t at = 0; title[at] && title[0] != '/'; at++) {
		size_t length = cb_cxx_operator(title, at);
		if (length) {
			at += length - 1;
		} else if (title[at] == '=') {
			title[at] = '\0';
			*item = cb_trim(title + at + 1);
			return cb_trim(title);
		}
	}
	return NULL;
}

static struct cb_error *cut_arguments(char *item, struct cb_watch *watch)
{
	for (char *at; (at = strrchr(item, '@')) && !strchr(at, '/'); *at = '\0') {
		bool frees = !strncasecmp(at, "@free", strlen("@free"));
		if (!frees && strncasecmp(at, "@arg", strlen("@arg")))
			break;
		uint64_t number;
		if (!cb_parse_u64(cb_trim(at + strlen(frees ? "@free" : "@arg")), &number) ||
		    number < !frees || number > 100)
			return cb_error_new(
				frees ? "bad block argument in '%s': write @free1, "
					"@free2..., or @free0 for an arena"
				      : "bad size argument in '%s': write @arg1, @arg2...",
				item);
		watch->frees |= frees;
		*(frees ? &watch->free_argument : &watch->size_argument) = (uint8_t)number;
	}
	return NULL;
}

static struct cb_error *add_watch(struct cb_watches *watches, char *item)
{
	CB_TRY(CB_PUSH(watches, (struct cb_watch){ 0 }));
	struct cb_watch *watch = &watches->items[watches->count - 1];

	const char *title = cut_title(&item);
	if (title && !*title)
		return cb_error_new("the title before '=%s' is empty", item);
	CB_TRY(cut_arguments(item, watch));
	item = cb_trim(item);
	if (!(watch->title = strdup(title ? title : item)))
		return &cb_no_memory;
	if (!strcasecmp(item, CB_ALLOCATIONS))
		return NULL;
	return cb_pattern_create(item, &watch->pattern);
}

const char *cb_watch_text(const struct cb_watch *watch)
{
	return watch->pattern ? cb_pattern_text(watch->pattern) : CB_ALLOCATIONS;
}

static bool has_watch(const struct cb_watches *watches, const char *text)
{
	CB_EACH (watch, watches)
		if (!strcmp(cb_watch_text(watch), text))
			return true;
	return false;
}

/* Whoever watches all the usual allocators, as the default list does, wants their sum too. */
static bool implies_allocations(const struct cb_watches *watches)
{
	for (const struct cb_allocator *allocator = cb_standard_allocators.functions;
	     allocator->name; allocator++)
		if (allocator->usual && !has_watch(watches, allocator->name))
			return false;
	return !has_watch(watches, CB_ALLOCATIONS);
}

const char *cb_watches_pool(const struct cb_watches *watches, unsigned number)
{
	CB_EACH (watch, watches) {
		const struct cb_watch *first = watches->items;
		while (first < watch && !(first->frees && !strcmp(first->title, watch->title)))
			first++;
		if (watch->frees && first == watch && !--number)
			return watch->title;
	}
	return NULL;
}

bool cb_watches_have_pool(const struct cb_watches *watches, const char *title)
{
	CB_EACH (watch, watches)
		if (title && watch->frees && !strcmp(watch->title, title))
			return true;
	return false;
}

struct cb_pool_rule cb_watches_pool_rule(const struct cb_watches *watches,
					 const struct cb_function *function)
{
	const char *title;
	for (uint8_t pool = 1; (title = cb_watches_pool(watches, pool)); pool++) {
		struct cb_pool_rule rule = { .pool = pool };
		CB_EACH (watch, watches) {
			if (strcmp(watch->title, title) || !cb_watch_matches(watch, function))
				continue;
			rule.size = MAX(rule.size, watch->size_argument);
			rule.frees = MAX(rule.frees, watch->free_argument);
		}
		if (rule.size || rule.frees)
			return rule;
	}
	return (struct cb_pool_rule){ 0 };
}

static struct cb_error *check_pools(const struct cb_watches *watches)
{
	if (cb_watches_pool(watches, CB_MOST_POOLS + 1))
		return cb_error_new("there may be at most %d pools", CB_MOST_POOLS);
	CB_EACH (watch, watches) {
		bool gives = false;
		CB_EACH (other, watches)
			gives |= other->size_argument && !strcmp(other->title, watch->title);
		if (watch->frees && (!gives || !strcmp(watch->title, CB_ALLOCATIONS)))
			return cb_error_new(
				"'%s@free%u' needs a title of its own, shared with the "
				"function that allocates: pool=GET@arg1, pool=PUT@free1",
				cb_watch_text(watch), watch->free_argument);
	}
	return NULL;
}

struct cb_error *cb_watches_parse(struct cb_watches *watches, const char *list)
{
	CB_AUTO_FREE char *copy = strdup(list);
	if (!copy)
		return &cb_no_memory;
	for (char *cursor = copy, *item; (item = cb_list_next(&cursor));)
		CB_TRY(add_watch(watches, item));
	if (!watches->count)
		return cb_error_new("the list is empty");
	CB_TRY(check_pools(watches));
	return implies_allocations(watches) ? add_watch(watches, (char[]){ CB_ALLOCATIONS }) : NULL;
}

struct cb_error *cb_watches_add_saved(struct cb_watches *watches, const char *list)
{
	CB_SCOPED(cb_watches, saved);
	CB_TRY(cb_watches_parse(&saved, list));
	CB_EACH (watch, &saved) {
		bool known = false;
		CB_EACH (other, watches)
			known |= !strcmp(other->title, watch->title) &&
				 !strcmp(cb_watch_text(other), cb_watch_text(watch)) &&
				 other->frees == watch->frees;
		if (known)
			continue;
		watch->saved = true;
		CB_TRY(CB_PUSH(watches, *watch));
		*watch = (struct cb_watch){ 0 };
	}
	return NULL;
}

void cb_watches_deinit(struct cb_watches *watches)
{
	CB_EACH (watch, watches) {
		free(watch->title);
		cb_pattern_destroy(watch->pattern);
	}
	free(watches->items);
	*watches = (struct cb_watches){ 0 };
}

bool cb_watch_matches(const struct cb_watch *watch, const struct cb_function *function)
{
	if (!watch->pattern)
		return function->name->allocator;
	if (function->name->placement && !cb_pattern_has_parameters(watch->pattern))
		return false;
	return cb_pattern_matches(watch->pattern, function);
}

bool cb_watches_match(const struct cb_watches *watches, const struct cb_function *function)
{
	CB_EACH (watch, watches)
		if (cb_watch_matches(watch, function))
			return true;
	return false;
}

static struct cb_error *match_family(const struct cb_watches *watches, struct cb_names *names,
				     const struct cb_allocator_family *family, bool *ret)
{
	CB_SCOPED(cb_buf, text);
	for (const char *const *prefix = family->prefixes; prefix && *prefix; prefix++) {
		for (const struct cb_allocator *entry = family->functions; entry->name && !*ret;
		     entry++) {
			struct cb_function function = { 0 };
			cb_buf_truncate(&text, 0);
			cb_buf_printf(&text, "%s%s", *prefix, entry->name);
			CB_TRY(cb_buf_check(&text));
			CB_TRY(cb_names_get(names, text.data, text.length, &function.name));
			*ret = function.name->allocator && cb_watches_match(watches, &function);
		}
	}
	return NULL;
}

struct cb_error *cb_watches_match_allocator(const struct cb_watches *watches, bool *ret)
{
	CB_SCOPED(cb_names, names);
	/* A pool's blocks end with the block that holds them. */
	*ret = cb_watches_pool(watches, 1);
	for (const struct cb_allocator_family *const *family = cb_allocator_families;
	     *family && !*ret; family++)
		CB_TRY(match_family(watches, &names, *family, ret));
	return NULL;
}

struct cb_error *cb_watch_within(const struct cb_watch *watch, const char *list, bool *ret)
{
	const struct cb_name *name = watch->pattern ? cb_pattern_name(watch->pattern) : NULL;
	CB_AUTO_FREE char *copy = strdup(list);
	if (!copy)
		return &cb_no_memory;
	*ret = false;
	for (char *cursor = copy, *item; !*ret && (item = cb_list_next(&cursor));) {
		*ret = !strcmp(item, cb_watch_text(watch));
		if (*ret || !name)
			continue;
		struct cb_watch wider = { 0 };
		if (strcmp(item, CB_ALLOCATIONS))
			CB_TRY(cb_pattern_create(item, &wider.pattern));
		*ret = cb_watch_matches(&wider, &(struct cb_function){ .name = name }) &&
		       !(wider.pattern && cb_pattern_has_parameters(wider.pattern));
		cb_pattern_destroy(wider.pattern);
	}
	return NULL;
}

struct cb_size_rule cb_watches_size_rule(const struct cb_watches *watches,
					 const struct cb_function *function)
{
	const struct cb_allocator *allocator = function->name->allocator;
	struct cb_size_rule known = { 0 };
	if (allocator)
		known = (struct cb_size_rule){ allocator->rule.size, allocator->rule.count };
	/* calloc@arg2 still means the product. */
	CB_EACH (watch, watches)
		if (watch->size_argument && !known.count && cb_watch_matches(watch, function))
			return (struct cb_size_rule){ .size = watch->size_argument };
	return known;
}
