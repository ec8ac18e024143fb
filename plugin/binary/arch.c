#include "callblame/arch.h"

static const struct cb_arch *const known[] = { &cb_x86_64, &cb_arm64, NULL };

const struct cb_arch *cb_arch_of_elf(unsigned machine)
{
	const struct cb_arch *const *arch = known;
	while (*arch && (*arch)->elf_machine != machine)
		arch++;
	return *arch;
}

const struct cb_arch *cb_arch_named(const char *name)
{
	const struct cb_arch *const *arch = known;
	while (*arch && strcmp((*arch)->name, name) != 0)
		arch++;
	return *arch;
}

bool cb_code_next(struct cb_code *code, struct cb_instruction *ret)
{
	if (!code->size || !code->arch)
		return false;
	code->arch->decode(*code, ret);
	*code = cb_code_after(*code, MIN(ret->length, code->size));
	return true;
}

bool cb_code_is_stub(struct cb_code code, uint64_t *slot)
{
	return code.arch && code.arch->is_stub(code, slot);
}
