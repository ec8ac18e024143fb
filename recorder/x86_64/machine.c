#include "recorder/machine.h"

#include "recorder/lost/machine.h"
#include "recorder/modules.h"
#include "recorder/sites.h"

#define DESCRIPTOR_SIZE 2304
#define SELF_WORD 2

/* The compiler calls these on its own. libc's use vector registers, and may be watched. */
#pragma GCC visibility push(hidden)
void *memcpy(void *to, const void *from, size_t size);
void *memset(void *to, int byte, size_t size);
#pragma GCC visibility pop

__attribute__((used)) void *memcpy(void *to, const void *from, size_t size)
{
	void *at = to;
	__asm__ volatile("rep movsb" : "+D"(at), "+S"(from), "+c"(size) : : "memory");
	return to;
}

__attribute__((used)) void *memset(void *to, int byte, size_t size)
{
	void *at = to;
	__asm__ volatile("rep stosb" : "+D"(at), "+c"(size) : "a"(byte) : "memory");
	return to;
}

void cb_machine_preserved(const struct cb_call *call, uint64_t *values)
{
	values[CB_REG_BX] = call->bx;
	for (unsigned i = 0; i < 4; i++)
		values[CB_REG_R12 + i] = call->r12_to_r15[i];
}

void cb_machine_resume(uintptr_t frame, const uint64_t *values, uintptr_t ip)
{
	greg_t *registers = ((ucontext_t *)cb_pointer(frame))->uc_mcontext.gregs;
	registers[REG_RBX] = (greg_t)values[CB_REG_BX];
	registers[REG_RBP] = (greg_t)values[CB_REG_BP];
	for (unsigned i = 0; i < 4; i++)
		registers[REG_R12 + i] = (greg_t)values[CB_REG_R12 + i];
	registers[REG_RSP] = (greg_t)values[CB_REG_SP];
	registers[REG_RIP] = (greg_t)ip;
}

bool cb_machine_signal_rules(const struct cb_loaded *module, uintptr_t address,
			     struct cb_unwind_rules *ret)
{
	(void)module, (void)address, (void)ret;
	return false;
}

/* The vector registers follow the context, and the handler's return address precedes it. */
bool cb_machine_signal_frame(uintptr_t frame, struct cb_unwind_rules *ret)
{
	const ucontext_t *context = cb_pointer(frame);
	if (context->uc_link ||
	    (uintptr_t)context->uc_mcontext.fpregs - frame > CB_SIGNAL_FRAME_HEAD)
		return false;
	uintptr_t call = ((const uintptr_t *)context)[-1] - 1;
	return cb_loaded_rules(cb_modules_find(call), call, ret) && ret->signal;
}

/* The first such trampolines had no frame pointer. */
void cb_machine_describe_jitted(struct cb_site *site)
{
	const char *code = cb_pointer(site->address);
	bool pops = cb_after(code, "\x5d\xc3");		      /* pop %rbp; ret */
	if (!pops && !cb_after(code, "\x48\x83\xc4\x08\xc3")) /* add $8, %rsp; ret */
		return;
	site->shape = CB_FROM_SP;
	site->cfa_offset = 16;
	site->bp_offset = pops ? -16 : 0;
}

void cb_machine_add_distance(uint8_t *field, uint64_t amount)
{
	uint32_t distance;
	__builtin_memcpy(&distance, field, sizeof(distance));
	distance += (uint32_t)amount;
	__builtin_memcpy(field, &distance, sizeof(distance));
}

void cb_machine_flush(void *code, size_t size)
{
	(void)code, (void)size;
}

int cb_machine_code_protection(const struct cb_loaded *module)
{
	(void)module;
	return 0;
}

const unsigned cb_machine_mangling_rotation = 17;

struct cb_addresses cb_machine_descriptor(uintptr_t tp)
{
	const uintptr_t *words = cb_pointer(tp);
	bool found = cb_probe(tp) && words[0] == tp && cb_probe(tp + DESCRIPTOR_SIZE - 1) &&
		     words[SELF_WORD] == tp;
	return found ? (struct cb_addresses){ tp, tp + DESCRIPTOR_SIZE }
		     : (struct cb_addresses){ 0 };
}
