#include "passes/namesakes.h"

#include "callblame/project.h"

struct definition {
	const char *name, *file;
	cb_frame frame;
};

struct definitions {
	struct definition *items;
	size_t count, capacity;
};

static void definitions_deinit(struct definitions *definitions)
{
	free(definitions->items);
}

/* Names and files are interned, so their pointers can be compared. */
static int compare_definitions(const void *left, const void *right)
{
	const struct definition *a = left, *b = right;
	return a->name != b->name ? CB_ORDER((uintptr_t)a->name, (uintptr_t)b->name)
				  : CB_ORDER((uintptr_t)a->file, (uintptr_t)b->file);
}

/* *tag is a suffix of `file`. Extends it, one folder at a time, until it is no suffix of `other`.
 */
static void lengthen(const char *file, const char *other, const char **tag)
{
	while (*tag > file && cb_ends_with(other, *tag - 1)) {
		const char *slash = memrchr(file, '/', (size_t)(*tag - 1 - file));
		*tag = slash ? slash + 1 : file;
	}
}

static void tag_group(struct cb_views *views, const struct definition *first,
		      const struct definition *end)
{
	const char *tag = NULL;
	for (const struct definition *one = first; one < end; one++) {
		if (one == first || one->file != one[-1].file) {
			tag = cb_basename(one->file);
			for (const struct definition *other = first; other < end; other++)
				if (other->file != one->file)
					lengthen(one->file, other->file, &tag);
		}
		if (cb_profile_info(views->profile, one->frame)->flags & CB_FILE_LOCAL)
			views->file_tags[one->frame] = tag;
	}
}

struct cb_error *cb_tag_namesakes(struct cb_views *views)
{
	const struct cb_profile *profile = views->profile;
	CB_SCOPED(definitions, all);
	if (!(views->file_tags = calloc(profile->frames.count + 1, sizeof(*views->file_tags))))
		return &cb_no_memory;
	for (cb_frame frame = 0; frame < profile->frames.count; frame++) {
		const struct cb_frame_info *info = cb_profile_info(profile, frame);
		const struct cb_function *function = &info->function;
		if (function->file && (function->line || info->flags & CB_FILE_LOCAL) &&
		    !views->settings->merge_namesakes && !cb_frame_is_runtime(info))
			CB_TRY(CB_PUSH(&all,
				       (struct definition){ function->name->form[CB_FORM_SIMPLE],
							    function->file, frame }));
	}
	CB_SORT(&all, compare_definitions);
	for (size_t first = 0, end = 0; first < all.count; first = end) {
		while (end < all.count && all.items[end].name == all.items[first].name)
			end++;
		if (all.items[first].file != all.items[end - 1].file)
			tag_group(views, &all.items[first], &all.items[end]);
	}
	return NULL;
}

static struct cb_error *spell_tagged(struct cb_buf *out, const struct cb_frame_info *info,
				     const char *tag)
{
	cb_buf_truncate(out, 0);
	cb_buf_printf(out, "%s (%s)", info->function.name->form[CB_FORM_SIMPLE], tag);
	return cb_buf_check(out);
}

static bool is_static(const struct cb_views *views, const struct cb_frame_info *info)
{
	return info->flags & CB_FILE_LOCAL && !views->settings->merge_namesakes &&
	       !cb_frame_is_runtime(info);
}

/* Tags each static function whose name the other side has too, but only in other files. */
static struct cb_error *tag_swapped(struct cb_views *views, const struct cb_views *other)
{
	CB_SCOPED(cb_map, known);
	CB_SCOPED(cb_buf, text);
	uint32_t id;
	for (cb_frame frame = 0; frame < other->profile->frames.count; frame++) {
		const struct cb_frame_info *info = cb_profile_info(other->profile, frame);
		if (!info->function.file || !is_static(other, info))
			continue;
		const char *name = info->function.name->form[CB_FORM_SIMPLE];
		CB_TRY(spell_tagged(&text, info, cb_basename(info->function.file)));
		CB_TRY(cb_map_add(&known, text.data, text.length, &id));
		CB_TRY(cb_map_add(&known, name, strlen(name), &id));
	}
	for (cb_frame frame = 0; frame < views->profile->frames.count; frame++) {
		const struct cb_frame_info *info = cb_profile_info(views->profile, frame);
		if (views->file_tags[frame] || !info->function.file || !is_static(views, info))
			continue;
		const char *name = info->function.name->form[CB_FORM_SIMPLE];
		CB_TRY(spell_tagged(&text, info, cb_basename(info->function.file)));
		if (cb_map_find(&known, name, strlen(name), &id) &&
		    !cb_map_find(&known, text.data, text.length, &id))
			views->file_tags[frame] = cb_basename(info->function.file);
	}
	return NULL;
}

struct cb_error *cb_views_adopt_tags(struct cb_views *views, const struct cb_views *other)
{
	CB_SCOPED(cb_map, tagged);
	CB_SCOPED(cb_buf, text);
	uint32_t id;
	for (cb_frame frame = 0; frame < other->profile->frames.count; frame++) {
		if (!other->file_tags[frame])
			continue;
		CB_TRY(spell_tagged(&text, cb_profile_info(other->profile, frame),
				    other->file_tags[frame]));
		CB_TRY(cb_map_add(&tagged, text.data, text.length, &id));
	}
	for (cb_frame frame = 0; tagged.count && frame < views->profile->frames.count; frame++) {
		const struct cb_frame_info *info = cb_profile_info(views->profile, frame);
		const char *tag = info->flags & CB_FILE_LOCAL ? info->function.file : NULL;
		for (; tag && !views->file_tags[frame]; tag = tag ? tag + 1 : NULL) {
			CB_TRY(spell_tagged(&text, info, tag));
			if (cb_map_find(&tagged, text.data, text.length, &id))
				views->file_tags[frame] = tag;
			tag = strchr(tag, '/');
		}
	}
	return tag_swapped(views, other);
}
