/* Decides from a function's machine code whether it is a wrapper. */
#ifndef CALLBLAME_WRAPPER_CODE_H
#define CALLBLAME_WRAPPER_CODE_H

#include "binary/dataflow.h"
#include "callblame/keyed.h"
#include "callblame/profile.h"

/* Where a function's code lies. */
struct cb_body {
	struct cb_binary *binary; /* NULL if there is none to read */
	struct cb_range range;
};

/* Zero, given the first two, is ready. */
struct cb_wrapper_code {
	const struct cb_watches *watches;
	struct cb_profile *profile;
	CB_KEYED(struct cb_branch_target) targets; /* by file, address and kind of branch */
	/* The wrappers so far, each keyed by its address and by its signature. */
	struct cb_map known;
	CB_ARRAY(struct cb_callee) callees; /* by key */
};

/* The arguments that the size comes from, if a function is an allocator or like one; else 0. */
uint8_t cb_size_arguments(const struct cb_watches *watches, const struct cb_function *function);

/* A stub gets the body of the function that it leads to, if one module exports that. */
struct cb_error *cb_wrapper_body(struct cb_wrapper_code *code, const struct cb_event *event,
				 const struct cb_function *function, struct cb_body *ret);

struct cb_error *cb_wrapper_follow(struct cb_wrapper_code *code, const struct cb_body *body,
				   struct cb_block_flow *ret);

/* Sets *ret to whether `caller` reads the result of a call to `callee`, which has that name. */
struct cb_error *cb_wrapper_result_is_read(struct cb_wrapper_code *code,
					   const struct cb_body *caller,
					   const struct cb_body *callee, const struct cb_name *name,
					   bool *ret);

/* Registers a wrapper, so that a call to it counts as an allocation from now on. */
struct cb_error *cb_wrapper_add(struct cb_wrapper_code *code, const struct cb_body *body,
				const struct cb_name *name, struct cb_block_flow flow);

bool cb_wrapper_has_name(const struct cb_wrapper_code *code, const struct cb_name *name);

void cb_wrapper_code_deinit(struct cb_wrapper_code *code);

#endif
