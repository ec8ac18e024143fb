#include "pprof/write_location.h"

#include "callblame/escape.h"

struct cb_error *cb_location_writer_init(struct cb_location_writer *writer,
					 struct cb_records *records,
					 const struct cb_profile *profile, enum cb_form form)
{
	*writer = (struct cb_location_writer){ records, profile, .form = form };
	writer->location_of = calloc(profile->frames.count + 1, sizeof(*writer->location_of));
	return writer->location_of ? NULL : &cb_no_memory;
}

/* Sets *ret to the pprof id for a key, and *added if this is its first use. */
static struct cb_error *id_for(struct cb_map *map, const void *key, size_t length, uint64_t *ret,
			       bool *added)
{
	size_t before = map->count;
	uint32_t id;
	CB_TRY(cb_map_add(map, key, length, &id));
	*ret = (uint64_t)id + 1;
	*added = map->count > before;
	return NULL;
}

/* Even a frame with no module gets one, since only a mapping can tell pprof not to symbolise. */
static struct cb_error *write_mapping(struct cb_location_writer *writer,
				      const struct cb_module *module, uint64_t *ret)
{
	bool added;
	CB_TRY(id_for(&writer->mappings, &module, sizeof(void *), ret, &added));
	if (!added)
		return NULL;
	CbPb__Mapping mapping = CB_PB__MAPPING__INIT;
	mapping.id = *ret;
	mapping.memory_limit = INT64_MAX;
	mapping.has_functions = true;
	if (module) {
		CB_TRY(cb_records_string(writer->records, module->path, &mapping.filename));
		CB_TRY(cb_records_string(writer->records, module->build_id, &mapping.build_id));
	}
	return CB_RECORDS_ADD(writer->records, mapping, &mapping);
}

static struct cb_error *write_function(struct cb_location_writer *writer,
				       const struct cb_function *from, uint64_t *ret)
{
	struct cb_function key = { .name = from->name, .file = from->file, .line = from->line };
	bool added;
	CB_TRY(id_for(&writer->functions, &key, sizeof(key), ret, &added));
	if (!added)
		return NULL;
	CB_SCOPED(cb_buf, name);
	cb_escape_text(&name, key.name->form[writer->form]);
	CB_TRY(cb_buf_check(&name));
	CbPb__Function function = CB_PB__FUNCTION__INIT;
	function.id = *ret;
	function.start_line = key.line;
	CB_TRY(cb_records_string(writer->records, cb_buf_text(&name), &function.name));
	CB_TRY(cb_records_string(writer->records, key.name->raw, &function.system_name));
	CB_TRY(cb_records_string(writer->records, key.file, &function.filename));
	return CB_RECORDS_ADD(writer->records, function, &function);
}

static struct cb_error *fill_line(struct cb_location_writer *writer,
				  const struct cb_frame_info *info, CbPb__Line *line)
{
	cb_pb__line__init(line);
	line->line = info->line;
	line->symbol_start = info->function.start;
	line->offset = info->offset;
	line->marks = (info->function.has_start ? CB_PB__MARK__HAS_START : 0) |
		      (info->kind == CB_FRAME_GAP ? CB_PB__MARK__GAP : 0);
	for (size_t i = 0; i < CB_COUNT(cb_pprof_marks); i++)
		if (info->flags & cb_pprof_marks[i].flag)
			line->marks |= cb_pprof_marks[i].mark;
	return write_function(writer, &info->function, &line->function_id);
}

static struct cb_error *write_chain(struct cb_location_writer *writer, uint64_t id)
{
	size_t count = writer->chain.count;
	CB_AUTO_FREE CbPb__Line *lines = calloc(count, sizeof(*lines));
	CB_AUTO_FREE CbPb__Line **pointers = calloc(count, sizeof(*pointers));
	if (!lines || !pointers)
		return &cb_no_memory;
	for (size_t i = 0; i < count; i++) {
		pointers[i] = &lines[i];
		CB_TRY(fill_line(writer, cb_profile_info(writer->profile, writer->chain.items[i]),
				 &lines[i]));
	}
	const struct cb_frame_info *outer =
		cb_profile_info(writer->profile, writer->chain.items[count - 1]);
	CbPb__Location location = CB_PB__LOCATION__INIT;
	location.id = id;
	location.address = outer->flags & CB_HAS_ADDRESS ? outer->address
							 : outer->function.start + outer->offset;
	location.n_line = count;
	location.line = pointers;
	CB_TRY(write_mapping(writer, outer->function.module, &location.mapping_id));
	return CB_RECORDS_ADD(writer->records, location, &location);
}

/* Text can mark a frame as inlined and still not show what holds it. */
static bool is_inlined_into(const struct cb_frame_info *inner, const struct cb_frame_info *outer)
{
	return inner->flags & CB_INLINED && outer->kind == CB_FRAME_FUNCTION &&
	       inner->function.module == outer->function.module &&
	       inner->address == outer->address &&
	       !((inner->flags ^ outer->flags) & CB_HAS_ADDRESS);
}

struct cb_error *cb_location_writer_step(struct cb_location_writer *writer,
					 const struct cb_tree *tree, cb_node *node, uint64_t *ret)
{
	cb_frame leaf = tree->links[*node].frame;
	if ((*ret = writer->location_of[leaf])) {
		*node = tree->links[*node].parent;
		return NULL;
	}
	const struct cb_frame_info *info = cb_profile_info(writer->profile, leaf);
	if (cb_frame_is_label(info))
		return NULL;
	writer->chain.count = 0;
	do {
		CB_TRY(CB_PUSH(&writer->chain, tree->links[*node].frame));
		info = cb_profile_info(writer->profile, tree->links[*node].frame);
		*node = tree->links[*node].parent;
	} while (*node != CB_ROOT &&
		 is_inlined_into(info, cb_profile_info(writer->profile, tree->links[*node].frame)));

	bool added;
	CB_TRY(id_for(&writer->chains, writer->chain.items, writer->chain.count * sizeof(cb_frame),
		      ret, &added));
	if (writer->chain.count == 1 && !(info->flags & CB_INLINED))
		writer->location_of[leaf] = *ret;
	return added ? write_chain(writer, *ret) : NULL;
}

struct cb_error *cb_location_writer_finish(struct cb_location_writer *writer)
{
	CB_EACH (module, &writer->profile->modules)
		if (*(*module)->path == '/' && !(*module)->runtime)
			CB_TRY(write_mapping(writer, *module, &(uint64_t){ 0 }));
	return NULL;
}

void cb_location_writer_deinit(struct cb_location_writer *writer)
{
	cb_map_deinit(&writer->mappings);
	cb_map_deinit(&writer->functions);
	cb_map_deinit(&writer->chains);
	free(writer->location_of);
	free(writer->chain.items);
}
