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

void cb_patcher_deinit(struct cb_patcher *patcher);

#endif
