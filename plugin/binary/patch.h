/* Plans the patches that lead functions through the recorder. */
#ifndef CALLBLAME_BINARY_PATCH_H
#define CALLBLAME_BINARY_PATCH_H

#include "callblame/binary.h"
#include "callblame/recorder.h"

/* Zero, given a binary with its symbols and unwind tables loaded, is ready. */
struct cb_patcher {
	const struct cb_binary *binary;
	struct cb_buf code;
	CB_ARRAY(struct cb_fixup) fixups;
	CB_ARRAY(struct cb_edit) edits;
	CB_ARRAY(struct cb_range) taken; /* bytes of the module that are changed or moved */
};

/* Sets *ret to whether it could be done safely. If not, the patcher is unchanged. */
struct cb_error *cb_patch_function(struct cb_patcher *patcher, struct cb_range function,
				   const struct cb_hook *hook, bool *ret);

/* Appends a hook to the code, with no stub, and returns its offset. */
uint32_t cb_patch_add_hook(struct cb_patcher *patcher, const struct cb_hook *hook);

/* Whether a stub can pick the calls to sample. It sees only the arguments in registers. */
bool cb_patch_can_sample(const struct cb_patcher *patcher, const struct cb_hook *hook);

/* Whether a sampled allocator must run beneath cb_keeper. No stub knows if it is beneath another,
 * and after a tail call, as from realloc to malloc, no frame would tell. */
bool cb_patch_needs_keeper(const struct cb_patcher *patcher, struct cb_range function,
			   const struct cb_hook *hook);

/* Appends the address of cb_keeper and the hook's key, in this order, at a multiple of 8. */
struct cb_error *cb_patch_add_keeper(struct cb_patcher *patcher, const struct cb_hook *hook);

/* Whether no patch has changed or moved any of these bytes. */
bool cb_patch_is_free(const struct cb_patcher *patcher, struct cb_range range);

/* Claims them for one. Sets *failed if they were not free. */
struct cb_error *cb_patch_take(struct cb_patcher *patcher, struct cb_range range, bool *failed);

/* Drops all that was planned since the patcher was copied to `before`. */
void cb_patch_withdraw(struct cb_patcher *patcher, const struct cb_patcher *before);

/* Where the functions lie that may share code with the one at an address. */
struct cb_range cb_patch_neighbourhood(const struct cb_binary *binary, uint64_t address);

void cb_patcher_deinit(struct cb_patcher *patcher);

#endif
