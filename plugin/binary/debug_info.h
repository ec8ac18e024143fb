/* From an address to its functions and lines. Reads only the units that are asked about. */
#ifndef CALLBLAME_BINARY_DEBUG_INFO_H
#define CALLBLAME_BINARY_DEBUG_INFO_H

#include "binary/dwarf_file.h"
#include "binary/dwarf_names.h"
#include "callblame/keyed.h"

/* A function at an address. Whatever is not known is 0 or NULL. */
struct cb_source_frame {
	const char *name; /* raw; only in one that is inlined */
	const char *file;
	uint32_t line;	     /* of the address, or of the call of the next frame */
	uint32_t first_line; /* of its definition, if that is in `file` */
	bool local;	     /* it is static, and defined in `file` */
	bool undeclared; /* as with line tables alone, nothing says where it is defined or if it is
			    static */
};

struct cb_dwarf_span;

struct cb_dwarf_spans {
	struct cb_dwarf_span *items;
	size_t count, capacity;
};

struct cb_dwarf_unit;

/* Zero is closed. Every text lasts as long as this. */
struct cb_dwarf {
	struct cb_dwarf_file file;
	CB_ARRAY(struct cb_dwarf_unit) units;
	struct cb_dwarf_spans spans; /* of the units */
	struct cb_dwarf_namer namer;
	struct cb_map texts;
	CB_KEYED(const char *) paths; /* by unit, and by libdw's name for the file */
	CB_KEYED(struct cb_dwarf_function) functions; /* by DIE */
	CB_ARRAY(struct cb_source_frame) prepared;
	CB_KEYED(struct cb_range) answers; /* by address: its part of `prepared` */
	struct cb_dwarf
		*twin; /* the same file, with the answers that another thread found; or NULL */
	struct cb_buf text;
	struct cb_die_list chain;
	CB_ARRAY(struct cb_source_frame) frames; /* the last answer, outermost first */
	const char *missing_part;		 /* a .dwo file that was needed, or NULL */
};

/* Sets *ret to the debug information in a binary or in its debug file, which is opened once and
 * lasts as long as the binary's symbols. If there is none, *ret has no units. */
struct cb_error *cb_binary_load_dwarf(struct cb_binary *binary, struct cb_dwarf **ret);

/* Opens a file's own debug information anew, and only reads `holder`, so another thread may do it.
 * *ret is to be destroyed, even after an error. */
struct cb_error *cb_dwarf_create(const struct cb_binary *holder, struct cb_dwarf **ret);

/* Works out what cb_dwarf_locate() will answer for an address, and keeps that. */
struct cb_error *cb_dwarf_prepare(struct cb_dwarf *dwarf, uint64_t address);

static inline bool cb_dwarf_is_prepared(const struct cb_dwarf *dwarf, uint64_t address)
{
	uint32_t id;
	return cb_map_find(&dwarf->answers.keys, &address, sizeof(address), &id);
}

/* The file that cb_binary_load_dwarf() reads. */
static inline struct cb_binary *cb_dwarf_holder(struct cb_binary *binary)
{
	return binary->has_dwarf || !binary->debug ? binary : binary->debug;
}

/* NULL if it is not loaded. */
static inline struct cb_dwarf *cb_binary_dwarf(const struct cb_binary *binary)
{
	return binary->dwarf || !binary->debug ? binary->dwarf : binary->debug->dwarf;
}

/* Sets dwarf->frames to the function that holds an address, and those inlined there. */
struct cb_error *cb_dwarf_locate(struct cb_dwarf *dwarf, uint64_t address);

/* Sets dwarf->frames to that function alone, at the line of its definition. */
struct cb_error *cb_dwarf_definition(struct cb_dwarf *dwarf, uint64_t address);

/* Sets *ret to the raw name that the source gives that function, or to NULL. */
struct cb_error *cb_dwarf_defined_name(struct cb_dwarf *dwarf, uint64_t address, const char **ret);

/* Sets dwarf->frames to the functions that were inlined somewhere, of those whose unqualified name
 * starts with one of `prefixes` as a whole word. Reads the unit that holds `address`, or with 0 all
 * that may have one. */
struct cb_error *cb_dwarf_inlined(struct cb_dwarf *dwarf, const char *const *prefixes,
				  uint64_t address);

/* A stretch of the code of an inlined function. */
struct cb_inlined_call {
	const char *name; /* raw */
	struct cb_range code;
};

/* Zero is empty. */
struct cb_inlined_calls {
	struct cb_inlined_call *items;
	size_t count, capacity;
};

/* The same search, which appends every place where such a function was inlined. */
struct cb_error *cb_dwarf_inlined_calls(struct cb_dwarf *dwarf, const char *const *prefixes,
					uint64_t address, struct cb_inlined_calls *calls);

static inline void cb_inlined_calls_deinit(struct cb_inlined_calls *calls)
{
	free(calls->items);
}

/* `dwarf` may be NULL. */
void cb_dwarf_destroy(struct cb_dwarf *dwarf);

#endif
