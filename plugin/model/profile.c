#include "callblame/profile.h"

#include <stdarg.h>

/* No process has this much address space, so a request for it can only have failed. It counts as
 * no bytes: as an unknown size, it would take away the bytes of the caller's other calls. */
#define IMPOSSIBLE_SIZE (UINT64_C(1) << 48)

void cb_profile_prepare(struct cb_profile *profile, const struct cb_settings *settings)
{
	/* A saved profile may be asked anything later. */
	bool saving = cb_settings_report(settings, CB_REPORT_PPROF);
	profile->keep_tasks = saving || settings->by != CB_BY_NONE;
	profile->keep_offsets = saving || settings->granularity == CB_EACH_ADDRESS;
	profile->keep_sizes = saving || cb_settings_report(settings, CB_REPORT_SIZES);
}

void cb_profile_deinit(struct cb_profile *profile)
{
	CB_EACH (event, &profile->events) {
		cb_tree_deinit(&(*event)->tree);
		cb_heaps_deinit(&(*event)->heaps);
		cb_heaps_deinit(&(*event)->focus.heaps);
		free(*event);
	}
	free(profile->events.items);
	cb_binary_cache_deinit(&profile->files);
	CB_KEYED_DEINIT(&profile->modules);
	free(profile->notes.items);
	free(profile->chains.items);
	free(profile->advice.items);
	cb_map_deinit(&profile->topics);
	cb_map_deinit(&profile->programs);
	cb_map_deinit(&profile->inputs);
	cb_map_deinit(&profile->edited);
	cb_map_deinit(&profile->scopes);
	cb_map_deinit(&profile->watches);
	cb_map_deinit(&profile->event_keys);
	cb_map_deinit(&profile->note_texts);
	cb_map_deinit(&profile->frames);
	cb_map_deinit(&profile->texts);
	cb_names_deinit(&profile->names);
}

static struct cb_error *intern(struct cb_profile *profile, const char *text, const char **ret)
{
	*ret = NULL;
	return text ? cb_profile_text(profile, text, strlen(text), ret) : NULL;
}

struct cb_error *cb_profile_frame(struct cb_profile *profile, const struct cb_frame_info *info,
				  cb_frame *ret)
{
	struct cb_frame_info key = *info;
	if (!key.function.name)
		CB_TRY(cb_profile_name(profile, CB_UNKNOWN, strlen(CB_UNKNOWN),
				       &key.function.name));
	if (key.function.name->renamed && cb_frame_in_own_module(&key))
		CB_TRY(cb_names_own(&profile->names, key.function.name, &key.function.name));
	if (!profile->keep_offsets) {
		key.offset = 0;
		key.flags &= (uint16_t)~CB_HAS_OFFSET;
	}
	return cb_map_add(&profile->frames, &key, sizeof(key), ret);
}

struct cb_error *cb_profile_function(struct cb_profile *profile, const char *name,
				     const char *module, const struct cb_frame_info *rest,
				     cb_frame *ret)
{
	struct cb_frame_info info = rest ? *rest : (struct cb_frame_info){ 0 };
	if (name)
		CB_TRY(cb_profile_name(profile, name, strlen(name), &info.function.name));
	if (module)
		CB_TRY(cb_profile_module(profile, module, NULL, &info.function.module));
	return cb_profile_frame(profile, &info, ret);
}

struct cb_error *cb_profile_gap(struct cb_profile *profile, cb_frame *ret)
{
	const struct cb_frame_info gap = { .kind = CB_FRAME_GAP };
	return cb_profile_function(profile, NULL, NULL, &gap, ret);
}

struct cb_error *cb_profile_event(struct cb_profile *profile, const char *name,
				  enum cb_event_kind kind, struct cb_event **ret)
{
	struct {
		const char *name;
		uintptr_t kind;
	} key = { .kind = kind };
	CB_TRY(cb_profile_text(profile, name, strlen(name), &key.name));

	uint32_t id;
	CB_TRY(CB_RESERVE(&profile->events, profile->events.count + 1));
	CB_TRY(cb_map_add(&profile->event_keys, &key, sizeof(key), &id));
	if (id == profile->events.count) {
		struct cb_event *event = malloc(sizeof(*event));
		if (!event)
			return &cb_no_memory;
		*event = (struct cb_event){ .name = key.name, .kind = kind };
		profile->events.items[profile->events.count++] = event;
	}
	*ret = profile->events.items[id];
	return NULL;
}

static struct cb_error *add_label(struct cb_profile *profile, struct cb_event *event,
				  cb_node parent, const struct cb_frame_info *label, cb_node *ret)
{
	cb_frame frame;
	CB_TRY(cb_map_add(&profile->frames, label, sizeof(*label), &frame));
	return cb_tree_child(&event->tree, parent, frame, ret);
}

struct cb_error *cb_profile_task(struct cb_profile *profile, struct cb_event *event,
				 const struct cb_task *task, cb_node *ret)
{
	*ret = CB_ROOT;
	if (!profile->keep_tasks)
		return NULL;
	struct cb_frame_info label = { .kind = CB_FRAME_TASK, .task = *task };
	CB_TRY(intern(profile, task->command, &label.task.command));
	return add_label(profile, event, CB_ROOT, &label, ret);
}

struct cb_error *cb_profile_blocks(struct cb_profile *profile, struct cb_event *event,
				   const struct cb_size *size, cb_node *node)
{
	struct cb_frame_info label = { .kind = size ? CB_FRAME_SIZE : CB_FRAME_BLOCKS };
	if (size)
		label.size = *size;
	return add_label(profile, event, *node, &label, node);
}

struct cb_error *cb_profile_bytes(struct cb_profile *profile, struct cb_event *event, cb_node node,
				  const struct cb_size *size, uint64_t calls, uint64_t bytes)
{
	if (size)
		CB_TRY(cb_profile_blocks(profile, event, size, &node));
	CB_TRY(cb_tree_add(&event->tree, node, CB_SIZED, calls));
	return cb_tree_add(&event->tree, node, CB_BYTES, bytes);
}

struct cb_error *cb_profile_size(struct cb_profile *profile, struct cb_event *event, cb_node node,
				 uint64_t size, uint64_t count, uint64_t calls)
{
	uint64_t each, bytes;
	if (__builtin_mul_overflow(size, count, &each) || each >= IMPOSSIBLE_SIZE)
		each = 0;
	if (__builtin_mul_overflow(each, calls, &bytes))
		return cb_error_new("the total of bytes is too large for 64 bits");
	return cb_profile_bytes(profile, event, node, &(struct cb_size){ each, each }, calls,
				bytes);
}

struct cb_error *cb_profile_access(struct cb_profile *profile, struct cb_event *event, cb_node node,
				   struct cb_access access, uint64_t samples)
{
	struct cb_frame_info label = { .kind = CB_FRAME_ACCESS };
	label.access = access;
	CB_TRY(add_label(profile, event, node, &label, &node));
	return cb_tree_add(&event->tree, node, CB_LOCATED, samples);
}

struct cb_error *cb_profile_heap(struct cb_profile *profile, struct cb_event *event,
				 struct cb_heap *heap)
{
	CB_TRY(intern(profile, heap->task.command, &heap->task.command));
	if (!event->heaps.count || heap->peak > event->heaps.items[0].peak)
		CB_TRY(cb_heap_show(heap, &event->tree));
	if (heap->inherits)
		CB_TRY(cb_profile_note(
			profile, CB_NOTE,
			"a forked child's peak leaves out the blocks that it inherited"));
	event->heaps_seen++;
	return cb_heaps_add(&event->heaps, heap, profile->keep_tasks);
}

static struct cb_error *intern_formatted(struct cb_map *map, const char **ret, const char *format,
					 va_list args)
{
	char *text;
	int length = vasprintf(&text, format, args);
	if (length < 0)
		return &cb_no_memory;
	struct cb_error *err = cb_map_text(map, text, (size_t)length, ret);
	free(text);
	return err;
}

struct cb_error *cb_profile_printf(struct cb_profile *profile, const char **ret, const char *format,
				   ...)
{
	va_list args;
	va_start(args, format);
	struct cb_error *err = intern_formatted(&profile->texts, ret, format, args);
	va_end(args);
	return err;
}

struct cb_error *cb_profile_note(struct cb_profile *profile, enum cb_note_kind kind,
				 const char *format, ...)
{
	struct cb_note note = { .kind = kind };
	CB_TRY(CB_RESERVE(&profile->notes, profile->notes.count + 1));
	va_list args;
	va_start(args, format);
	struct cb_error *err = intern_formatted(&profile->note_texts, &note.text, format, args);
	va_end(args);
	if (profile->note_texts.count > profile->notes.count)
		profile->notes.items[profile->notes.count++] = note;
	return err;
}
