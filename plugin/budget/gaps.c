#include "budget/gaps.h"

#define LINK " <- "
#define GAP CB_UNKNOWN LINK

static struct cb_error *drop_gaps(const char *name, struct cb_buf *out)
{
	cb_buf_truncate(out, 0);
	for (const char *gap; (gap = strstr(name, GAP)); name = gap + strlen(GAP))
		cb_buf_add(out, name, (size_t)(gap - name));
	cb_buf_puts(out, name);
	return cb_buf_check(out);
}

/* A gap took up one level of DEPTH, so a stem may be only the start of today's name. */
static struct cb_error *find_stem(const struct cb_map *stems, struct cb_profile *profile,
				  const char **name)
{
	CB_SCOPED(cb_buf, bare);
	CB_TRY(drop_gaps(*name, &bare));
	const char *text = cb_buf_text(&bare);
	for (const char *link = text; link && *link;) {
		link = strstr(link + 1, LINK);
		size_t length = link ? (size_t)(link - text) : bare.length;
		if (cb_map_find(stems, text, length, &(uint32_t){ 0 }))
			return cb_profile_text(profile, text, length, name);
	}
	return NULL;
}

static struct cb_error *merge(struct cb_budget_table *to, const struct cb_budget_table *from,
			      const struct cb_map *stems, struct cb_profile *profile)
{
	*to = *from;
	memset(&to->callers, 0, sizeof(to->callers));
	to->names = (struct cb_map){ 0 };
	CB_EACH (line, &from->callers) {
		struct cb_budget_line copy = *line;
		uint32_t id;
		CB_TRY(find_stem(stems, profile, &copy.name));
		CB_TRY(cb_map_add(&to->names, copy.name, strlen(copy.name), &id));
		if (id == to->callers.count) {
			CB_TRY(CB_PUSH(&to->callers, copy));
			continue;
		}
		for (enum cb_value value = 0; value < CB_USER_VALUES; value++) {
			struct cb_cell *sum = &to->callers.items[id].amounts[value];
			sum->present &= copy.amounts[value].present;
			sum->number += MIN(copy.amounts[value].number, UINT64_MAX - sum->number);
		}
	}
	return NULL;
}

struct cb_error *cb_merged_tables_init(struct cb_merged_tables *merged,
				       const struct cb_budget_table *limits,
				       const struct cb_budget_table *used,
				       struct cb_profile *profile)
{
	CB_SCOPED(cb_map, stems);
	CB_SCOPED(cb_buf, stem);
	CB_EACH (line, &limits->callers) {
		if (!strstr(line->name, GAP) || cb_budget_caller(used, line->name))
			continue;
		CB_TRY(drop_gaps(line->name, &stem));
		CB_TRY(cb_map_add(&stems, cb_buf_text(&stem), stem.length, &(uint32_t){ 0 }));
	}
	CB_TRY(merge(&merged->limits, limits, &stems, profile));
	return merge(&merged->used, used, &stems, profile);
}

void cb_merged_tables_deinit(struct cb_merged_tables *merged)
{
	free(merged->limits.callers.items);
	free(merged->used.callers.items);
	cb_map_deinit(&merged->limits.names);
	cb_map_deinit(&merged->used.names);
}
