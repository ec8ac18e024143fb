#include "binary/patch.h"

struct cb_error *cb_patch_function(struct cb_patcher *patcher, struct cb_range function,
				   const struct cb_hook *hook, bool *ret)
{
	const struct cb_arch *arch = patcher->binary->arch;
	*ret = false;
	if (arch && function.size)
		CB_TRY(arch->patch(patcher, function, hook, ret));
	return cb_buf_check(&patcher->code);
}

uint32_t cb_patch_add_hook(struct cb_patcher *patcher, const struct cb_hook *hook)
{
	struct cb_buf *code = &patcher->code;
	/* The code starts with room for the handler's address. */
	if (!code->length)
		cb_buf_add(code, (const char *)&(uint64_t){ 0 }, sizeof(uint64_t));
	while (code->length % sizeof(*hook) && !code->failed)
		cb_buf_add(code, "", 1);
	cb_buf_add(code, (const char *)hook, sizeof(*hook));
	return (uint32_t)(code->length - sizeof(*hook));
}

void cb_patcher_deinit(struct cb_patcher *patcher)
{
	cb_buf_deinit(&patcher->code);
	free(patcher->fixups.items);
	free(patcher->edits.items);
	free(patcher->taken.items);
}
