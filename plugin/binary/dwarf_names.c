#include "binary/dwarf_names.h"

#include <dwarf.h>

/* Real chains are a few links long; a damaged file's may be a loop. */
enum { LONGEST_CHAIN = 32 };

Dwarf_Die cb_dwarf_declaration(Dwarf_Die *die)
{
	Dwarf_Die at = *die, next;
	Dwarf_Attribute link;
	for (int left = LONGEST_CHAIN; left; left--) {
		if (!dwarf_attr(&at, DW_AT_abstract_origin, &link) &&
		    !dwarf_attr(&at, DW_AT_specification, &link))
			break;
		if (!dwarf_formref_die(&link, &next))
			break;
		at = next;
	}
	return at;
}

bool cb_dwarf_origin(Dwarf_Die *die, Dwarf_Die *ret)
{
	Dwarf_Attribute link;
	return dwarf_formref_die(dwarf_attr(die, DW_AT_abstract_origin, &link), ret);
}

uint32_t cb_dwarf_number(Dwarf_Die *die, unsigned attribute)
{
	Dwarf_Attribute found;
	Dwarf_Word number;
	bool known = !dwarf_formudata(dwarf_attr_integrate(die, attribute, &found), &number);
	return known && number <= UINT32_MAX ? (uint32_t)number : 0;
}

/* Appends a path's parts to the one that starts at `start`, folding "." and "..". */
static void add_parts(struct cb_buf *out, size_t start, const char *path)
{
	if (*path == '/')
		cb_buf_puts(out, "/");
	for (size_t length; *(path += strspn(path, "/")); path += length) {
		length = strcspn(path, "/");
		const char *so_far = cb_buf_text(out) + start, *last = cb_basename(so_far);
		if (length == 2 && cb_starts_with(path, "..") && *last && strcmp(last, "..") != 0) {
			size_t kept = (size_t)(last - so_far);
			cb_buf_truncate(out, start + (kept > 1 ? kept - 1 : kept));
		} else if (length != 1 || *path != '.') {
			cb_buf_puts(out, *last ? "/" : "");
			cb_buf_add(out, path, length);
		}
	}
}

void cb_dwarf_path(Dwarf_Die *unit, const char *file, struct cb_buf *out)
{
	Dwarf_Attribute attribute;
	const char *folder =
		dwarf_formstring(dwarf_attr_integrate(unit, DW_AT_comp_dir, &attribute));
	size_t start = out->length;
	/* libdw has already put the folder before the files that lie directly in it. */
	if (folder && *file != '/' &&
	    !(cb_starts_with(file, folder) && file[strlen(folder)] == '/'))
		add_parts(out, start, folder);
	add_parts(out, start, file);
}

/* Not dwarf_decl_file(), which refuses the file number 0 of DWARF 5. */
const char *cb_dwarf_file_attribute(Dwarf_Die *die, unsigned attribute, Dwarf_Die *unit)
{
	Dwarf_Attribute found;
	Dwarf_Word index;
	Dwarf_Half version;
	Dwarf_Files *files;
	if (dwarf_formudata(dwarf_attr_integrate(die, attribute, &found), &index) ||
	    !dwarf_cu_die(found.cu, unit, &version, NULL, NULL, NULL, NULL, NULL) ||
	    (!index && version < 5) || dwarf_getsrcfiles(unit, &files, NULL))
		return NULL;
	return dwarf_filesrc(files, index, NULL, NULL);
}

static bool is_class(int tag)
{
	return tag == DW_TAG_structure_type || tag == DW_TAG_class_type || tag == DW_TAG_union_type;
}

/* Sets *ret to those children that are or may hold a function, in the file's order. */
static struct cb_error *list_children(struct cb_dwarf_namer *namer, Dwarf_Die *parent,
				      struct cb_die_list *ret)
{
	uint32_t id;
	CB_TRY(CB_RESERVE(&namer->children, namer->children.count + 1));
	CB_TRY(cb_map_add(&namer->parents, &parent->addr, sizeof(parent->addr), &id));
	struct cb_die_list *list = &namer->children.items[id];
	if (id == namer->children.count) {
		namer->children.count++;
		Dwarf_Die child;
		for (int end = dwarf_child(parent, &child); !end;
		     end = dwarf_siblingof(&child, &child)) {
			int tag = dwarf_tag(&child);
			if (tag == DW_TAG_subprogram || tag == DW_TAG_namespace ||
			    tag == DW_TAG_lexical_block || is_class(tag))
				CB_TRY(CB_PUSH(list, child));
		}
	}
	*ret = *list;
	return NULL;
}

/* A DIE and all that holds it, outermost first. */
struct lineage {
	Dwarf_Die dies[LONGEST_CHAIN];
	size_t count;
};

static struct cb_error *trace_lineage(struct cb_dwarf_namer *namer, Dwarf_Die *die,
				      struct lineage *ret)
{
	Dwarf_Die at;
	bool found = dwarf_diecu(die, &at, NULL, NULL);
	for (ret->count = 0; found && at.addr != die->addr && ret->count < LONGEST_CHAIN - 1;) {
		struct cb_die_list children;
		CB_TRY(list_children(namer, &at, &children));
		size_t low = 0, high = children.count;
		while (low < high) {
			size_t middle = low + (high - low) / 2;
			if (children.items[middle].addr <= die->addr)
				low = middle + 1;
			else
				high = middle;
		}
		if ((found = low))
			at = ret->dies[ret->count++] = children.items[low - 1];
	}
	if (!ret->count || at.addr != die->addr)
		*ret = (struct lineage){ { *die }, 1 };
	return NULL;
}

static const char *text_of(Dwarf_Die *die, unsigned attribute)
{
	Dwarf_Attribute found;
	return dwarf_formstring(dwarf_attr_integrate(die, attribute, &found));
}

/* One that is defined outside its class or namespace is declared inside. */
static struct cb_error *find_scopes(struct cb_dwarf_namer *namer, Dwarf_Die *function,
				    struct cb_die_list *innermost_first)
{
	Dwarf_Die next = cb_dwarf_declaration(function);
	for (bool more = true; more && innermost_first->count < LONGEST_CHAIN;) {
		struct lineage lineage;
		CB_TRY(trace_lineage(namer, &next, &lineage));
		more = false;
		for (size_t i = lineage.count; !more && i-- > 0;) {
			next = cb_dwarf_declaration(&lineage.dies[i]);
			if (dwarf_tag(&next) == DW_TAG_lexical_block)
				continue;
			more = next.addr != lineage.dies[i].addr;
			if (!more)
				CB_TRY(CB_PUSH(innermost_first, next));
		}
	}
	return NULL;
}

static void spell_scope(Dwarf_Die *scope, bool innermost, struct cb_buf *out)
{
	const char *name = dwarf_diename(scope);
	int tag = dwarf_tag(scope);
	if (tag == DW_TAG_subprogram && name)
		cb_buf_printf(out, "%s%s", name, innermost ? "" : "()");
	else if (name && !cb_starts_with(name, "<lambda") && !cb_starts_with(name, "._anon"))
		cb_buf_puts(out, name);
	else
		cb_buf_puts(out,
			    tag == DW_TAG_namespace ? "(anonymous namespace)" : "{lambda()#1}");
}

static void cb_die_list_deinit(struct cb_die_list *list)
{
	free(list->items);
}

struct cb_error *cb_dwarf_name(struct cb_dwarf_namer *namer, Dwarf_Die *function,
			       struct cb_buf *out)
{
	const char *name = text_of(function, DW_AT_linkage_name);
	Dwarf_Die unit;
	if (!name)
		name = text_of(function, DW_AT_MIPS_linkage_name);
	int language = dwarf_diecu(function, &unit, NULL, NULL) ? dwarf_srclang(&unit) : -1;
	if (!name &&
	    (language == DW_LANG_C89 || language == DW_LANG_C99 || language == DW_LANG_C11))
		name = dwarf_diename(function);
	if (name || !dwarf_diename(function)) {
		cb_buf_puts(out, name ? name : "");
		return cb_buf_check(out);
	}
	CB_SCOPED(cb_die_list, scopes);
	CB_TRY(find_scopes(namer, function, &scopes));
	for (size_t i = scopes.count; i-- > 0;) {
		spell_scope(&scopes.items[i], !i, out);
		cb_buf_puts(out, i ? "::" : "");
	}
	return cb_buf_check(out);
}

void cb_dwarf_namer_deinit(struct cb_dwarf_namer *namer)
{
	CB_EACH (list, &namer->children)
		cb_die_list_deinit(list);
	free(namer->children.items);
	cb_map_deinit(&namer->parents);
}
