/* What an arm64 instruction reads and writes, from Capstone's operands. */
#include <capstone/capstone.h>
#include <dlfcn.h>
#include <pthread.h>

#include "binary/arm64/arm64.h"
#include "binary/arm64/encoding.h"

#define QUOTE(text) #text
#define LIBRARY_FOR(version) "libcapstone.so." QUOTE(version)
#define LIBRARY LIBRARY_FOR(CS_API_MAJOR)

/* Linking Capstone would add its 6 MB of tables and their relocations to every start, so it is
 * loaded when arm64 code is first followed. */
static struct {
	pthread_once_t once;
	pthread_mutex_t lock;
	csh handle;
	cs_insn *decoded; /* NULL if it could not be loaded */
	__typeof__(cs_disasm_iter) *disassemble;
} capstone = { PTHREAD_ONCE_INIT, .lock = PTHREAD_MUTEX_INITIALIZER };

#define FIND(library, name) ((__typeof__(name) *)dlsym(library, #name))

static void load(void)
{
	void *library = dlopen(LIBRARY, RTLD_LAZY);
	if (!library || FIND(library, cs_open)(CS_ARCH_ARM64, CS_MODE_ARM, &capstone.handle))
		return;
	FIND(library, cs_option)(capstone.handle, CS_OPT_DETAIL, CS_OPT_ON);
	capstone.disassemble = FIND(library, cs_disasm_iter);
	capstone.decoded = FIND(library, cs_malloc)(capstone.handle);
}

struct cb_error *cb_arm64_load_decoder(void)
{
	pthread_once(&capstone.once, load);
	return capstone.decoded ? NULL : cb_error_new("cannot load " LIBRARY " to read arm64 code");
}

static struct cb_operand register_operand(arm64_reg reg)
{
	struct cb_operand operand = { CB_OPERAND_REGISTER, CB_NO_REGISTER,
				      .index = CB_NO_REGISTER };
	operand.narrow = (reg >= ARM64_REG_W0 && reg <= ARM64_REG_W30) || reg == ARM64_REG_WZR;
	operand.implicit = reg == ARM64_REG_XZR || reg == ARM64_REG_WZR;
	if (reg >= ARM64_REG_W0 && reg <= ARM64_REG_W30)
		operand.reg = (int8_t)(reg - ARM64_REG_W0);
	else if (reg >= ARM64_REG_X0 && reg <= ARM64_REG_X28)
		operand.reg = (int8_t)(reg - ARM64_REG_X0);
	else if (reg == ARM64_REG_X29 || reg == ARM64_REG_X30)
		operand.reg = reg == ARM64_REG_X29 ? A64_FP : A64_LR;
	else if (reg == ARM64_REG_SP)
		operand.reg = A64_SP;
	return operand;
}

static struct cb_operand convert(const cs_arm64_op *from)
{
	if (from->type == ARM64_OP_REG)
		return register_operand(from->reg);
	if (from->type != ARM64_OP_MEM)
		return (struct cb_operand){ CB_OPERAND_CONSTANT, .reg = CB_NO_REGISTER,
					    .displacement =
						    from->type == ARM64_OP_IMM ? from->imm : 0 };
	return (struct cb_operand){ CB_OPERAND_MEMORY, register_operand(from->mem.base).reg,
				    register_operand(from->mem.index).reg,
				    .displacement = from->mem.disp };
}

static void set_move(struct cb_operand *pair, struct cb_operand to, struct cb_operand from)
{
	pair[0] = to;
	pair[1] = from;
	pair[0].written = pair[1].read = true;
	pair[0].read = pair[1].written = false;
}

/* `memory` is the index of the operand that follows the registers. */
static void describe_transfer(const cs_insn *decoded, size_t memory, struct cb_effect *effect)
{
	bool loads = decoded->mnemonic[0] == 'l';
	struct cb_operand *operands = effect->operands, place = operands[memory];
	const struct cb_operand data[] = { operands[0], operands[1] };
	place.narrow = data[0].narrow;
	if (decoded->detail->arm64.writeback && place.reg == A64_SP) {
		effect->kind = loads ? CB_EFFECT_RESET : CB_EFFECT_NONE;
		for (size_t i = 0; i < effect->count; i++)
			operands[i].written = loads && i < memory;
		return;
	}
	/* A store-exclusive's first register only gets its status. */
	bool has_status = !loads && strchr(decoded->mnemonic, 'x');
	effect->kind = memory == 2 && !has_status ? CB_EFFECT_MOVE_PAIR : CB_EFFECT_MOVE;
	effect->count = effect->kind == CB_EFFECT_MOVE ? 2 : 4;
	for (size_t i = 0; i < effect->count / 2; i++, place.displacement += place.narrow ? 4 : 8) {
		if (loads)
			set_move(operands + 2 * i, data[i], place);
		else
			set_move(operands + 2 * i, place, data[i + has_status]);
	}
}

/* Capstone 4 marks the wrong operands as read and written in aliases such as cmp and mov, so that
 * is decided by the mnemonic. */
static void describe(const cs_insn *decoded, struct cb_effect *effect)
{
	static const char *const comparing[] = { "cmp", "cmn", "tst", "ccm", "fcmp", "fccmp", "cb",
						 "tb",	"blr", "br",  "msr", "prf",  NULL };
	static const char *const merging[] = { "movk", "bfi", "bfxil", "bfm", NULL };
	const cs_arm64 *detail = &decoded->detail->arm64;
	struct cb_operand *operands = effect->operands;
	size_t memory = 0;
	effect->count = MIN(detail->op_count, CB_COUNT(effect->operands));
	for (size_t i = 0; i < effect->count; i++) {
		operands[i] = convert(&detail->operands[i]);
		operands[i].read = true;
		memory = operands[i].kind == CB_OPERAND_MEMORY ? i : memory;
	}
	if (memory) {
		describe_transfer(decoded, memory, effect);
		return;
	}
	if (!effect->count || operands[0].kind != CB_OPERAND_REGISTER ||
	    cb_prefix_among(decoded->mnemonic, comparing))
		return;
	operands[0].written = true;
	operands[0].read = cb_prefix_among(decoded->mnemonic, merging);
	bool adds = !strcmp(decoded->mnemonic, "add");
	if ((adds || !strcmp(decoded->mnemonic, "sub")) && effect->count == 3 &&
	    detail->operands[2].type == ARM64_OP_IMM) {
		int64_t amount = detail->operands[2].imm << detail->operands[2].shift.value;
		operands[1].kind = CB_OPERAND_ADDRESS;
		operands[1].displacement = adds ? amount : -amount;
		effect->count = 2;
		effect->kind = CB_EFFECT_MOVE;
	} else if (!strcmp(decoded->mnemonic, "mov") && effect->count == 2) {
		effect->kind = CB_EFFECT_MOVE;
	}
}

/* Every word has the same length, so one that is newer than Capstone passes with no effect. */
bool cb_arm64_decode_effect(struct cb_code code, struct cb_effect *ret)
{
	pthread_once(&capstone.once, load);
	if (!capstone.decoded || code.size < A64_SIZE)
		return false;
	*ret = (struct cb_effect){ CB_EFFECT_COMPUTE, .count = 0 };
	pthread_mutex_lock(&capstone.lock);
	if (capstone.disassemble(capstone.handle, &code.bytes, &code.size, &code.address,
				 capstone.decoded))
		describe(capstone.decoded, ret);
	pthread_mutex_unlock(&capstone.lock);
	return true;
}
