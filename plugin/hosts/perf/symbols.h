/* Turns the addresses of a sample into functions and frames. */
#ifndef CALLBLAME_PERF_SYMBOLS_H
#define CALLBLAME_PERF_SYMBOLS_H

#include "callblame/profile.h"
#include "hosts/perf/abi.h"
#include "hosts/perf/arch.h"

struct cb_function;

/* A direct call or jump to the start of another function. */
struct cb_edge {
	struct cb_function *to;
	bool call;
};

/* One for each symbol, and one for all that has no symbol in each module. */
struct cb_function {
	const struct cb_name *name;
	const char *module; /* NULL where nothing is mapped */
	uint64_t start, length;
	cb_frame frame;	  /* with no offset */
	bool runtime;	  /* part of a standard library or an allocator, or a stub for that */
	bool foreign_isa; /* 32-bit code, or the kernel's */
	/* Filled by cb_code_study(). */
	bool studied, readable;
	struct cb_shape shape;
	CB_ARRAY(struct cb_edge) edges;
	uint64_t visit; /* the last search that came by */
};

/* One place in the code, in whichever process. */
struct cb_code_site {
	struct cb_function *function;
	uint64_t address; /* within the module */
	uint32_t offset;  /* within the function */
	cb_frame frame;
	/* Filled by cb_code_callee(). */
	bool decoded;
	struct cb_function *callee;
	const char *symbol;	   /* as perf spelt it */
	struct cb_code_site *next; /* at the same address of another module */
};

/* A site and its address in the process at hand. */
struct cb_spot {
	struct cb_code_site *site;
	uint64_t address;
};

/* Zero, given a profile and perf, is ready. Functions and sites last as long as it does. */
struct cb_symbols {
	struct cb_profile *profile;
	struct cb_perf perf;
	struct cb_map site_keys, function_keys;
	CB_ARRAY(struct cb_code_site *) sites;
	CB_ARRAY(struct cb_function *) functions;
};

/* A return address belongs to the call before it, which may end its function. */
enum cb_address_kind { CB_EXACT_ADDRESS, CB_RETURN_ADDRESS };

struct cb_error *cb_symbols_spot(struct cb_symbols *symbols, uint64_t address,
				 enum cb_address_kind kind, struct cb_spot *ret);

/* Asks perf, and interns nothing. */
struct cb_perf_place cb_symbols_place(const struct cb_symbols *symbols, uint64_t address);

struct cb_error *cb_symbols_function(struct cb_symbols *symbols, const struct cb_perf_place *place,
				     struct cb_function **ret);

void cb_symbols_deinit(struct cb_symbols *symbols);

static inline bool cb_function_is_stub(const struct cb_function *function)
{
	return function->name->stage == CB_STAGE_STUB;
}

/* Overloads, clones and stubs count as the same. */
static inline bool cb_same_name(const struct cb_function *a, const struct cb_function *b)
{
	return a->name->form[CB_FORM_SIMPLE] == b->name->form[CB_FORM_SIMPLE];
}

#endif
