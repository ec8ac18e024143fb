#include "binary/debug_info.h"

#include <dwarf.h>

#include "binary/debug_file.h"
#include "binary/dwarf_units.h"
#include "names/runtime_files.h"

static struct cb_error *add_spans(struct cb_dwarf_spans *spans, Dwarf_Die *die, size_t owner)
{
	Dwarf_Addr base, start, end;
	/* Linkers move the code that they discard to 0 or 1. */
	for (ptrdiff_t at = 0; (at = dwarf_ranges(die, at, &base, &start, &end)) > 0;)
		if (start > 1 && start < end)
			CB_TRY(CB_PUSH(spans, (struct cb_dwarf_span){ start, end, owner }));
	return NULL;
}

/* Every unit that has a copy of a template may claim the one that the linker kept, which is the
 * first's. That one sorts last, where a search ends. */
static int compare_spans(const void *left, const void *right)
{
	const struct cb_dwarf_span *a = left, *b = right;
	return a->start != b->start ? CB_ORDER(a->start, b->start) : CB_ORDER(b->owner, a->owner);
}

const struct cb_dwarf_span *cb_dwarf_find_span(const struct cb_dwarf_spans *spans, uint64_t address)
{
	size_t low = 0, high = spans->count;
	while (low < high) {
		size_t middle = low + (high - low) / 2;
		if (spans->items[middle].start <= address)
			low = middle + 1;
		else
			high = middle;
	}
	return low && address < spans->items[low - 1].end ? &spans->items[low - 1] : NULL;
}

/* Not by .debug_aranges, which clang leaves out. */
static struct cb_error *index_units(struct cb_dwarf *dwarf, const void *unused)
{
	(void)unused;
	Dwarf_CU *cu = NULL;
	Dwarf_Die die;
	uint8_t type;
	while (!dwarf_get_units(dwarf->file.dwarf, cu, &cu, NULL, &type, &die, NULL)) {
		if (type != DW_UT_compile && type != DW_UT_skeleton)
			continue;
		CB_TRY(add_spans(&dwarf->spans, &die, dwarf->units.count));
		CB_TRY(CB_PUSH(&dwarf->units,
			       (struct cb_dwarf_unit){ die, .split = type == DW_UT_skeleton }));
	}
	CB_SORT(&dwarf->spans, compare_spans);
	return NULL;
}

Dwarf_Die cb_dwarf_contents(struct cb_dwarf *dwarf, struct cb_dwarf_unit *unit)
{
	uint8_t type;
	Dwarf_Die split;
	Dwarf_Attribute name;
	if (dwarf_cu_info(unit->die.cu, NULL, &type, NULL, &split, NULL, NULL, NULL) ||
	    type != DW_UT_skeleton)
		return unit->die;
	if (split.addr) {
		cb_dwarf_protect(dwarf_cu_getdwarf(split.cu));
		return split;
	}
	if (!dwarf->missing_part && (dwarf_attr(&unit->die, DW_AT_dwo_name, &name) ||
				     dwarf_attr(&unit->die, DW_AT_GNU_dwo_name, &name)))
		dwarf->missing_part = dwarf_formstring(&name);
	return unit->die;
}

/* Does the unit's next search. `level` is that of the first search that reaches the scope. */
static struct cb_error *index_functions(struct cb_dwarf_unit *unit, Dwarf_Die *scope,
					enum search_depth level, int depth)
{
	Dwarf_Die die;
	struct cb_dwarf_spans *spans = &unit->spans[unit->searches];
	for (int end = dwarf_child(scope, &die); !end; end = dwarf_siblingof(&die, &die)) {
		int tag = dwarf_tag(&die);
		size_t before = spans->count;
		if (tag == DW_TAG_subprogram && level == unit->searches)
			CB_TRY(add_spans(spans, &die, unit->functions.count));
		if (spans->count > before)
			CB_TRY(CB_PUSH(&unit->functions, die));
		enum search_depth inner = tag == DW_TAG_namespace ? level : EVERYWHERE;
		if (inner <= unit->searches && tag != DW_TAG_inlined_subroutine &&
		    depth < DEEPEST_SCOPE)
			CB_TRY(index_functions(unit, &die, inner, depth + 1));
	}
	return NULL;
}

/* Starts dwarf->chain with the function that holds an address, if one does. */
static struct cb_error *find_function(struct cb_dwarf *dwarf, struct cb_dwarf_unit *unit,
				      uint64_t address)
{
	for (enum search_depth level = NAMESPACES; level < SEARCH_DEPTHS; level++) {
		if (level == unit->searches) {
			Dwarf_Die contents = cb_dwarf_contents(dwarf, unit);
			CB_TRY(index_functions(unit, &contents, NAMESPACES, 0));
			CB_SORT(&unit->spans[level], compare_spans);
			unit->searches++;
		}
		const struct cb_dwarf_span *span = cb_dwarf_find_span(&unit->spans[level], address);
		if (span)
			return CB_PUSH(&dwarf->chain, unit->functions.items[span->owner]);
	}
	return NULL;
}

/* Appends the inlined calls in a scope that hold an address. */
static struct cb_error *find_inlined(struct cb_dwarf *dwarf, Dwarf_Die *scope, uint64_t address,
				     int depth)
{
	Dwarf_Die die;
	size_t before = dwarf->chain.count;
	for (int end = dwarf_child(scope, &die); !end; end = dwarf_siblingof(&die, &die)) {
		int tag = dwarf_tag(&die);
		if (tag != DW_TAG_inlined_subroutine && tag != DW_TAG_lexical_block)
			continue;
		/* A block may have no addresses of its own, and still hold calls. */
		bool open = tag == DW_TAG_lexical_block && !dwarf_hasattr(&die, DW_AT_low_pc) &&
			    !dwarf_hasattr(&die, DW_AT_ranges);
		if (!open && dwarf_haspc(&die, address) <= 0)
			continue;
		if (tag == DW_TAG_inlined_subroutine)
			CB_TRY(CB_PUSH(&dwarf->chain, die));
		if (depth < DEEPEST_SCOPE)
			CB_TRY(find_inlined(dwarf, &die, address, depth + 1));
		if (dwarf->chain.count > before)
			break;
	}
	return NULL;
}

struct cb_error *cb_dwarf_take_text(struct cb_dwarf *dwarf, const char **ret)
{
	*ret = NULL;
	CB_TRY(cb_buf_check(&dwarf->text));
	if (dwarf->text.length)
		CB_TRY(cb_map_text(&dwarf->texts, dwarf->text.data, dwarf->text.length, ret));
	cb_buf_truncate(&dwarf->text, 0);
	return NULL;
}

/* Each file of each unit is spelt once. `file` may be NULL. */
static struct cb_error *find_path(struct cb_dwarf *dwarf, Dwarf_Die *unit, const char *file,
				  const char **ret)
{
	*ret = NULL;
	if (!file)
		return NULL;
	const void *key[] = { unit->addr, file };
	const char **path;
	CB_TRY(CB_KEYED_GET(&dwarf->paths, key, sizeof(key), &path));
	if (!*path) {
		cb_dwarf_path(unit, file, &dwarf->text);
		CB_TRY(cb_dwarf_take_text(dwarf, path));
	}
	*ret = *path;
	return NULL;
}

struct cb_error *cb_dwarf_find_file(struct cb_dwarf *dwarf, Dwarf_Die *die, unsigned attribute,
				    const char **ret)
{
	Dwarf_Die unit;
	return find_path(dwarf, &unit, cb_dwarf_file_attribute(die, attribute, &unit), ret);
}

/* What every address in a function, or in an inlined copy of one, shares. */
struct cb_dwarf_function {
	bool known, local;
	uint32_t first_line;
	const char *home, *name;
};

static struct cb_error *describe(struct cb_dwarf *dwarf, Dwarf_Die *die,
				 const struct cb_dwarf_function **ret)
{
	struct cb_dwarf_function *function;
	CB_TRY(CB_KEYED_GET(&dwarf->functions, &die->addr, sizeof(die->addr), &function));
	*ret = function;
	if (function->known)
		return NULL;
	CB_TRY(cb_dwarf_find_file(dwarf, die, DW_AT_decl_file, &function->home));
	if (function->home) {
		function->first_line = cb_dwarf_number(die, DW_AT_decl_line);
		function->local = !dwarf_hasattr_integrate(die, DW_AT_external);
	}
	if (dwarf->frames.count) {
		CB_TRY(cb_dwarf_name(&dwarf->namer, die, &dwarf->text));
		CB_TRY(cb_dwarf_take_text(dwarf, &function->name));
	}
	function->known = true;
	return NULL;
}

/* Completes a frame from its function. One with no line is put at the definition. */
static struct cb_error *add_frame(struct cb_dwarf *dwarf, Dwarf_Die *die,
				  struct cb_source_frame frame)
{
	const struct cb_dwarf_function *function;
	CB_TRY(describe(dwarf, die, &function));
	if (!frame.file || !frame.line)
		frame = (struct cb_source_frame){ .file = function->home,
						  .line = function->first_line };
	frame.undeclared = !function->home;
	if (frame.file == function->home) {
		frame.first_line = function->first_line;
		frame.local = function->local;
	}
	frame.name = function->name;
	return CB_PUSH(&dwarf->frames, frame);
}

bool cb_dwarf_is_own_part(Dwarf_Die *function, Dwarf_Die *call)
{
	return cb_dwarf_number(call, DW_AT_call_line) == cb_dwarf_number(call, DW_AT_decl_line) &&
	       cb_dwarf_number(call, DW_AT_call_column) ==
		       cb_dwarf_number(call, DW_AT_decl_column) &&
	       cb_dwarf_declaration(function).addr == cb_dwarf_declaration(call).addr;
}

static struct cb_error *find_line(struct cb_dwarf *dwarf, struct cb_dwarf_unit *unit,
				  uint64_t address, struct cb_source_frame *ret)
{
	Dwarf_Line *line = dwarf_getsrc_die(&unit->die, address);
	const char *file = dwarf_linesrc(line, NULL, NULL);
	int number;
	if (!file || dwarf_lineno(line, &number) || number <= 0)
		return NULL;
	ret->line = (uint32_t)number;
	return find_path(dwarf, &unit->die, file, &ret->file);
}

/* *ret is NULL if no unit holds the address. */
static struct cb_error *start_search(struct cb_dwarf *dwarf, uint64_t address,
				     struct cb_dwarf_unit **ret)
{
	const struct cb_dwarf_span *span = cb_dwarf_find_span(&dwarf->spans, address);
	*ret = span ? &dwarf->units.items[span->owner] : NULL;
	return span ? find_function(dwarf, *ret, address) : NULL;
}

static struct cb_error *locate(struct cb_dwarf *dwarf, const void *query)
{
	const uint64_t address = *(const uint64_t *)query;
	struct cb_dwarf_unit *unit;
	struct cb_source_frame innermost = { 0 };
	CB_TRY(start_search(dwarf, address, &unit));
	if (unit)
		CB_TRY(find_line(dwarf, unit, address, &innermost));
	/* Assembly has lines, but no functions. So has a unit whose split part is missing, and a
	 * line that was inlined from the standard library would make its function pass for that. */
	innermost.undeclared = true;
	if (!dwarf->chain.count)
		return innermost.file && !cb_file_is_runtime(innermost.file)
			       ? CB_PUSH(&dwarf->frames, innermost)
			       : NULL;

	Dwarf_Die outermost = dwarf->chain.items[0];
	CB_TRY(find_inlined(dwarf, &outermost, address, 0));
	Dwarf_Die *function = dwarf->chain.items, *last = function + dwarf->chain.count - 1;
	for (; function < last; function++) {
		Dwarf_Die *call = function + 1;
		if (cb_dwarf_is_own_part(function, call))
			continue;
		struct cb_source_frame frame = { .line = cb_dwarf_number(call, DW_AT_call_line) };
		CB_TRY(cb_dwarf_find_file(dwarf, call, DW_AT_call_file, &frame.file));
		CB_TRY(add_frame(dwarf, function, frame));
	}
	return add_frame(dwarf, last, innermost);
}

static struct cb_error *find_definition(struct cb_dwarf *dwarf, const void *address)
{
	struct cb_dwarf_unit *unit;
	CB_TRY(start_search(dwarf, *(const uint64_t *)address, &unit));
	return dwarf->chain.count
		       ? add_frame(dwarf, dwarf->chain.items, (struct cb_source_frame){ 0 })
		       : NULL;
}

static struct cb_error *find_named_definition(struct cb_dwarf *dwarf, const void *address)
{
	CB_TRY(find_definition(dwarf, address));
	if (!dwarf->frames.count)
		return NULL;
	CB_TRY(cb_dwarf_name(&dwarf->namer, dwarf->chain.items, &dwarf->text));
	return cb_dwarf_take_text(dwarf, &dwarf->frames.items[0].name);
}

/* Not for split DWARF, where a missing part is to be found by the look-up that needs it. */
static struct cb_error *prepare(struct cb_dwarf *dwarf, const void *query)
{
	const struct cb_dwarf_span *span =
		cb_dwarf_find_span(&dwarf->spans, *(const uint64_t *)query);
	if (!span || dwarf->units.items[span->owner].split)
		return NULL;
	CB_TRY(locate(dwarf, query));
	struct cb_range answer = { dwarf->prepared.count, dwarf->frames.count }, *kept;
	CB_EACH (frame, &dwarf->frames)
		CB_TRY(CB_PUSH(&dwarf->prepared, *frame));
	CB_TRY(CB_KEYED_GET(&dwarf->answers, query, sizeof(uint64_t), &kept));
	*kept = answer;
	return NULL;
}

struct cb_error *cb_dwarf_ask(struct cb_dwarf *dwarf, cb_dwarf_work *work, const void *query)
{
	dwarf->frames.count = dwarf->chain.count = 0;
	return dwarf->file.dwarf ? cb_dwarf_guard(work, dwarf, query) : NULL;
}

struct cb_error *cb_dwarf_create(const struct cb_binary *holder, struct cb_dwarf **ret)
{
	if (!(*ret = calloc(1, sizeof(**ret))))
		return &cb_no_memory;
	CB_TRY(cb_dwarf_file_open(&(*ret)->file, holder));
	return cb_dwarf_ask(*ret, index_units, NULL);
}

struct cb_error *cb_binary_load_dwarf(struct cb_binary *binary, struct cb_dwarf **ret)
{
	if (!binary->has_dwarf)
		CB_TRY(cb_binary_load_debug_file(binary));
	if ((*ret = cb_binary_dwarf(binary)))
		return NULL;
	cb_binary_touch(binary);
	struct cb_binary *holder = cb_dwarf_holder(binary);
	struct cb_error *err = cb_dwarf_create(holder, &holder->dwarf);
	*ret = holder->dwarf;
	return err;
}

struct cb_error *cb_dwarf_prepare(struct cb_dwarf *dwarf, uint64_t address)
{
	return cb_dwarf_ask(dwarf, prepare, &address);
}

struct cb_error *cb_dwarf_locate(struct cb_dwarf *dwarf, uint64_t address)
{
	const struct cb_dwarf *from = dwarf;
	uint32_t id;
	while (!cb_map_find(&from->answers.keys, &address, sizeof(address), &id))
		if (!(from = from->twin))
			return cb_dwarf_ask(dwarf, locate, &address);
	const struct cb_range answer = *from->answers.items[id];
	dwarf->frames.count = 0;
	for (size_t i = 0; i < answer.size; i++)
		CB_TRY(CB_PUSH(&dwarf->frames, from->prepared.items[answer.start + i]));
	return NULL;
}

struct cb_error *cb_dwarf_definition(struct cb_dwarf *dwarf, uint64_t address)
{
	return cb_dwarf_ask(dwarf, find_definition, &address);
}

struct cb_error *cb_dwarf_defined_name(struct cb_dwarf *dwarf, uint64_t address, const char **ret)
{
	CB_TRY(cb_dwarf_ask(dwarf, find_named_definition, &address));
	*ret = dwarf->frames.count ? dwarf->frames.items[0].name : NULL;
	return NULL;
}

void cb_dwarf_destroy(struct cb_dwarf *dwarf)
{
	if (!dwarf)
		return;
	CB_EACH (unit, &dwarf->units) {
		free(unit->functions.items);
		free(unit->spans[NAMESPACES].items);
		free(unit->spans[EVERYWHERE].items);
	}
	cb_dwarf_destroy(dwarf->twin);
	free(dwarf->units.items);
	free(dwarf->spans.items);
	free(dwarf->chain.items);
	free(dwarf->frames.items);
	cb_dwarf_namer_deinit(&dwarf->namer);
	cb_map_deinit(&dwarf->texts);
	CB_KEYED_DEINIT(&dwarf->paths);
	CB_KEYED_DEINIT(&dwarf->answers);
	free(dwarf->prepared.items);
	CB_KEYED_DEINIT(&dwarf->functions);
	cb_buf_deinit(&dwarf->text);
	cb_dwarf_file_deinit(&dwarf->file);
	free(dwarf);
}
