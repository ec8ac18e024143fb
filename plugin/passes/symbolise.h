/* Gives each address in a module its function and its frame. Lines come later, from locate.h. */
#ifndef CALLBLAME_PASSES_SYMBOLISE_H
#define CALLBLAME_PASSES_SYMBOLISE_H

#include "binary/dwarf_prefetch.h"
#include "callblame/profile.h"
#include "sources/stack_sample.h"

/* A module as the symboliser sees it. Its addresses are those that the file was linked at; with no
 * file, they are the source's offsets. */
struct cb_dso {
	const struct cb_module *module; /* NULL for all that is not mapped */
	const char *path;		/* the module's, or NULL */
	struct cb_binary *binary;	/* the module's, or NULL */
	const struct cb_arch *arch;	/* NULL if its code cannot be decoded */
	uint32_t id;			/* dense, for side tables */
	bool symbolised;		/* the source names its functions */
	/* Set by cb_symbolise_address() for the current process. */
	struct {
		const struct cb_address_space *space;
		uint64_t bias;	/* what that process adds to its addresses */
		uint64_t epoch; /* in which the source last confirmed that */
		uint8_t build_id[20];
		size_t build_id_length;
	} mapped;
};

/* The code of one symbol. One with no size stands for all that has no name in its module, or for
 * a function that is known by name alone. */
struct cb_procedure {
	struct cb_dso *dso;
	uint64_t start, size;
	const struct cb_name *name;
	const struct cb_frame_info *info; /* of `frame` */
	cb_frame frame;			  /* with no offset */
	cb_frame called;		  /* the frame for when only a call to it is known */
	uint32_t id;			  /* dense, for side tables */
	bool runtime;	/* part of a standard library or an allocator, or a stub for that */
	bool probed;	/* cb_symbolise_probe() has named it */
	bool name_only; /* it has no code to read */
};

/* One address in a module. */
struct cb_module_site {
	struct cb_procedure *procedure;
	uint64_t address; /* a return address is kept as such */
	enum cb_address_kind kind;
	cb_frame frame;
	uint32_t id; /* dense, for side tables */
};

/* A watched function's entry, under the name that one call gives it. */
struct cb_entry {
	struct cb_module_site *site;
	bool by_name; /* the call names it, so no frame is missing between the two */
};

/* Zero, given a profile, is ready. All that it hands out lasts as long as it does, and asking
 * again costs one hash look-up. */
struct cb_symboliser {
	struct cb_profile *profile;
	CB_KEYED(struct cb_dso) dsos;
	CB_KEYED(struct cb_procedure) procedures;
	CB_KEYED(struct cb_module_site) sites;
	CB_KEYED(struct cb_entry) entries;
	struct cb_dwarf_prefetch *prefetch; /* is told of each new address; or NULL */
	CB_ARRAY(uint8_t) code;		    /* the last that a source has read */
	bool has_gap;
	cb_frame gap;
};

/* `build_id` is in hex, or "" or NULL if it is unknown. A file that has another is never used. */
struct cb_error *cb_symbolise_module(struct cb_symboliser *symboliser, const char *path,
				     const char *build_id, struct cb_dso **ret);

/* A function with no symbol is named MODULE+0xSTART if the unwind rules cover it. */
struct cb_error *cb_symbolise(struct cb_symboliser *symboliser, struct cb_dso *dso,
			      uint64_t address, enum cb_address_kind kind,
			      struct cb_module_site **ret);

/* Renames the function at a probe's site after the symbol that was probed, which need not be the
 * alias that the source prefers. `crc` is that symbol's cb_symbol_crc(), or 0, and then an
 * allocator's name is the likeliest. */
struct cb_error *cb_symbolise_probe(struct cb_symboliser *symboliser, struct cb_module_site *site,
				    uint64_t crc);

/* One function can be new and new[], or memcpy and memmove, and only the call tells which.
 * `callee` is what the call leads to, or NULL. */
struct cb_error *cb_symbolise_entry(struct cb_symboliser *symboliser, struct cb_module_site *site,
				    struct cb_hooked_name hooked, const struct cb_procedure *callee,
				    struct cb_entry **ret);

/* The frame that stands for frames that are lost. */
struct cb_error *cb_symbolise_gap(struct cb_symboliser *symboliser, cb_frame *ret);

/* Sets *ret to the function that a branch to this address enters, or to NULL if the address is in
 * the middle of one. A PLT stub is NAME@plt; one with no name is in no module. */
struct cb_error *cb_symbolise_target(struct cb_symboliser *symboliser, struct cb_dso *dso,
				     uint64_t address, struct cb_procedure **ret);

/* The same for a branch through a GOT slot, which is as good as a stub. */
struct cb_error *cb_symbolise_slot(struct cb_symboliser *symboliser, struct cb_dso *dso,
				   const struct cb_got_slot *slot, struct cb_procedure **ret);

/* Sets *ret to a module's code, as far as it can be read. It lasts until the
 * symboliser's next use. */
struct cb_error *cb_dso_code(struct cb_symboliser *symboliser, const struct cb_dso *dso,
			     struct cb_range range, struct cb_code *ret);

void cb_symboliser_deinit(struct cb_symboliser *symboliser);

static inline bool cb_procedure_is_stub(const struct cb_procedure *procedure)
{
	return procedure->name->stage == CB_STAGE_STUB;
}

/* Aliases count as the same. */
static inline bool cb_same_code(const struct cb_procedure *a, const struct cb_procedure *b)
{
	return a == b || (a->size && a->dso == b->dso && a->start == b->start);
}

/* Overloads, clones and stubs count as the same. */
static inline bool cb_same_name(const struct cb_procedure *a, const struct cb_procedure *b)
{
	return a->name->form[CB_FORM_SIMPLE] == b->name->form[CB_FORM_SIMPLE];
}

#endif
