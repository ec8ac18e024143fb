#include "readers/perf/delegation.h"

static bool takes(const struct cb_name *name, const char *type)
{
	return name->parameters && strstr(name->parameters, type);
}

static bool is_aligned(const struct cb_name *name)
{
	if (cb_is_new(name))
		return takes(name, "align_val_t");
	return strstr(name->allocator->name, "align") || strstr(name->allocator->name, "valloc");
}

/* Each form of new is built on those of a lower rank, and the lowest on the C library. */
static int rank(const struct cb_name *name)
{
	if (!cb_is_new(name))
		return 0;
	return 1 + takes(name, "nothrow_t") + 2 * cb_is_allocator(name, "operator new[]");
}

enum cb_delegation cb_delegation(const struct cb_frame_info *outer,
				 const struct cb_frame_info *inner)
{
	const struct cb_name *from = outer->name, *to = inner->name;
	if (!from->allocator || !to->allocator)
		return CB_NEVER;
	bool to_malloc = cb_is_allocator(to, "malloc");
	if (cb_is_new(from)) {
		if (rank(to) >= rank(from) || is_aligned(to) != is_aligned(from) ||
		    !(cb_is_new(to) || is_aligned(to) || to_malloc))
			return CB_NEVER;
		/* A program's own operator new may have a pool. */
		bool standard = cb_module_is_runtime(outer->module) || from->stage == CB_STAGE_STUB;
		return standard ? CB_ALWAYS : CB_SOMETIMES;
	}
	bool array = cb_is_allocator(from, "reallocarray");
	if (array && cb_is_allocator(to, "realloc"))
		return CB_ALWAYS;
	/* For a null pointer, or an alignment that malloc gives anyway. */
	bool may = array || cb_is_allocator(from, "realloc") || is_aligned(from);
	return may && to_malloc ? CB_SOMETIMES : CB_NEVER;
}
