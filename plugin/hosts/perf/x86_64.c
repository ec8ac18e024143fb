/* Instructions vary in length here, so this matches bytes and decodes nothing. */
#include "hosts/perf/arch.h"

#include "callblame/x86.h"

enum {
	PUSH_RBP = 0x55,
	RETURN = 0xc3,
	CALL = 0xe8,
	PREFIX_BND = 0xf2,
	PREFIX_REP = 0xf3,
	INDIRECT = 0xff, /* the next byte tells a call from a jump, and where the target is */
};

static const uint8_t mov_rsp_rbp[] = { 0x48, 0x89, 0xe5 };

static bool call_before(const uint8_t code[CB_GLANCE], int64_t *distance)
{
	*distance = cb_x86_displacement(code + CB_GLANCE);
	return code[CB_GLANCE - 5] == CALL;
}

static bool is_stub(const uint8_t code[CB_GLANCE])
{
	code += cb_x86_landing(code, CB_GLANCE);
	code += *code == PREFIX_BND;
	return code[0] == INDIRECT && code[1] == CB_JUMP_VIA_GOT;
}

static bool is_return(const uint8_t code[CB_GLANCE])
{
	return code[code[0] == PREFIX_REP] == RETURN;
}

static enum cb_opening opening(const uint8_t code[CB_GLANCE])
{
	if (code[0] == PUSH_RBP)
		return CB_OPENS_FRAME;
	return cb_x86_landing(code, CB_GLANCE) ? CB_OPENS_LANDING : CB_OPENS_OTHERWISE;
}

static struct cb_shape shape(const uint8_t *code, size_t length)
{
	struct cb_shape result = { .entry_end = cb_x86_landing(code, length) };
	const uint8_t *push = memchr(code, PUSH_RBP, length);
	const uint8_t *mov = push ? memmem(push, length - (size_t)(push - code), mov_rsp_rbp,
					   sizeof(mov_rsp_rbp))
				  : NULL;
	if (mov)
		result.framed_from = (size_t)(mov - code) + sizeof(mov_rsp_rbp);
	for (size_t i = 0; i + 1 < length; i++) {
		if (cb_x86_branch_at(code, length, 0, i).kind != CB_INDIRECT)
			continue;
		result.indirect = true;
		result.imports |= code[i + 1] == CB_CALL_VIA_GOT || code[i + 1] == CB_JUMP_VIA_GOT;
	}
	return result;
}

static bool branch_at(const uint8_t *code, size_t length, size_t offset, struct cb_branch *ret)
{
	struct cb_x86_branch branch = cb_x86_branch_at(code, length, 0, offset);
	*ret = (struct cb_branch){ (int64_t)branch.target, branch.kind == CB_CALL };
	return branch.kind >= CB_SHORT_JUMP;
}

const struct cb_arch cb_arch_x86_64 = {
	.name = "x86_64",
	.call_before = call_before,
	.is_stub = is_stub,
	.is_return = is_return,
	.opening = opening,
	.shape = shape,
	.branch_at = branch_at,
};
