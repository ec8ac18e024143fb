/* What the machine code says about a function, and about the call before a return address. Each
 * answer is cached. Code that cannot be read has no frame set-up, branches or callee. */
#ifndef CALLBLAME_RECOVER_CODE_H
#define CALLBLAME_RECOVER_CODE_H

#include "passes/symbolise.h"

struct cb_prologue {
	bool readable;
	enum cb_instruction_kind first, after_pad; /* the second looks past a landing pad */
	uint64_t entry_end;   /* up to this offset, the stack is as the call left it */
	uint64_t framed_from; /* the offset from which it has a frame pointer, or 0 if it never has
			       */
};

/* A direct call or jump to the start of another function. */
struct cb_branch {
	struct cb_procedure *to;
	uint64_t end; /* the address after it */
	bool call;
};

struct cb_branches {
	struct cb_branch *items;
	size_t count, capacity;
	CB_ARRAY(struct cb_branch) got_jumps; /* those that go through the GOT instead */
	bool readable;
	bool indirect;	 /* it also branches through a pointer */
	bool via_global; /* such as a GOT slot */
};

struct cb_decoded_call {
	struct cb_procedure
		*callee; /* NULL if it is unreadable, or not direct or through the GOT */
	enum { CB_NO_POINTER, CB_ANY_POINTER, CB_GLOBAL_POINTER } pointer;
};

enum cb_answer { CB_UNSURE, CB_NO, CB_YES };

struct cb_procedure_code;
struct cb_site_code;

/* Zero, given a symboliser, is ready. */
struct cb_code_index {
	struct cb_symboliser *symboliser;
	CB_ARRAY(struct cb_procedure_code) procedures; /* by id */
	CB_ARRAY(struct cb_site_code) sites;	       /* by id */
	CB_ARRAY(uint8_t) framed;		       /* a cb_answer for each site */
};

struct cb_error *cb_code_prologue(struct cb_code_index *index, const struct cb_procedure *procedure,
				  struct cb_prologue *ret);

/* ret->items lasts as long as the index. */
struct cb_error *cb_code_branches(struct cb_code_index *index, const struct cb_procedure *procedure,
				  struct cb_branches *ret);

/* The same, but it may leave out the calls, which cost the most to name. */
struct cb_error *cb_code_jumps(struct cb_code_index *index, const struct cb_procedure *procedure,
			       struct cb_branches *ret);

/* The call before a return address. */
struct cb_error *cb_code_call(struct cb_code_index *index, const struct cb_module_site *site,
			      struct cb_decoded_call *ret);

/* A library calls its own exports through stubs. If *callee is such a stub, moves it to the
 * function. */
struct cb_error *cb_code_definition(struct cb_code_index *index,
				    const struct cb_procedure **callee);

/* For a call through a register: sets *ret to the function whose GOT slot was last loaded into it,
 * as optimisers do for a loop, or to NULL. */
struct cb_error *cb_code_likely_callee(struct cb_code_index *index,
				       const struct cb_module_site *site,
				       struct cb_procedure **ret);

/* Fills in a site's entry of `framed`. */
struct cb_error *cb_code_find_frame(struct cb_code_index *index, const struct cb_module_site *site);

/* Sets *ret to whether a function's own frame is on the frame-pointer chain at a site. Like perf,
 * it assumes a frame in code that cannot be read. */
static inline struct cb_error *cb_code_has_frame(struct cb_code_index *index,
						 const struct cb_module_site *site, bool *ret)
{
	if (site->id >= index->framed.capacity || index->framed.items[site->id] == CB_UNSURE)
		CB_TRY(cb_code_find_frame(index, site));
	*ret = index->framed.items[site->id] == CB_YES;
	return NULL;
}

void cb_code_index_deinit(struct cb_code_index *index);

/* Whether any leads to a function of this name. */
bool cb_branches_reach(const struct cb_branches *branches, const struct cb_procedure *to);

#endif
