#include "recorder/machine.h"

/* The linters read every file with the host's headers. */
#ifdef __aarch64__
#include <linux/futex.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>

#include "recorder/lost/machine.h"
#include "recorder/modules.h"
#include "recorder/sites.h"

#define FIRST_PRESERVED 19
#define LINK_REGISTER 30
/* In a struct pthread: the head of its list of robust futexes, and what that says of a mutex. */
#define ROBUST_HEAD 0xe0
#define FUTEX_OFFSET (-32)

/* What the kernel puts on the stack for a signal's handler. */
struct signal_frame {
	siginfo_t info;
	ucontext_t context;
};

#define SAVED_AT(field) offsetof(struct signal_frame, context.uc_mcontext.field)

/* The compiler calls these on its own. libc's use vector registers, and may be watched. The empty
 * asm keeps it from making these loops into calls again. */
__asm__(".hidden memcpy, memset");
typedef uint64_t __attribute__((may_alias, aligned(1))) any_word;

__attribute__((used)) void *memcpy(void *to, const void *from, size_t size)
{
	size_t at = 0;
	for (; at + sizeof(any_word) <= size; at += sizeof(any_word)) {
		*(any_word *)((char *)to + at) = *(const any_word *)((const char *)from + at);
		__asm__("" : "+r"(at));
	}
	for (; at < size; at++)
		((volatile char *)to)[at] = ((const char *)from)[at];
	return to;
}

__attribute__((used)) void *memset(void *to, int byte, size_t size)
{
	size_t at = 0;
	for (; at + sizeof(any_word) <= size; at += sizeof(any_word)) {
		*(any_word *)((char *)to + at) = (uint8_t)byte * (UINT64_MAX / UINT8_MAX);
		__asm__("" : "+r"(at));
	}
	for (; at < size; at++)
		((volatile char *)to)[at] = (char)byte;
	return to;
}

void cb_machine_preserved(const struct cb_call *call, uint64_t *values)
{
	for (unsigned i = 0; i < sizeof(call->x19_to_x28) / sizeof(uintptr_t); i++)
		values[cb_arm64_unwind.registers[FIRST_PRESERVED + i]] = call->x19_to_x28[i];
}

void cb_machine_resume(uintptr_t frame, const uint64_t *values, uintptr_t ip)
{
	mcontext_t *saved = &((struct signal_frame *)cb_pointer(frame))->context.uc_mcontext;
	for (unsigned number = FIRST_PRESERVED; number < LINK_REGISTER; number++)
		saved->regs[number] = values[cb_arm64_unwind.registers[number]];
	saved->sp = values[CB_REG_SP];
	saved->pc = ip;
}

static struct cb_unwind_rule saved_at(size_t offset)
{
	return (struct cb_unwind_rule){ CB_REG_CFA, true, .offset = (int32_t)offset };
}

static void set_signal_rules(struct cb_unwind_rules *ret)
{
	cb_unwind_assume_frame(&cb_arm64_unwind, ret);
	ret->signal = true;
	ret->cfa = (struct cb_unwind_rule){ .base = CB_REG_SP };
	for (unsigned number = 0; number <= LINK_REGISTER; number++)
		if (cb_arm64_unwind.registers[number] < CB_REGISTERS)
			ret->registers[cb_arm64_unwind.registers[number]] =
				saved_at(SAVED_AT(regs) + number * sizeof(uint64_t));
	ret->registers[CB_REG_SP] = saved_at(SAVED_AT(sp));
	ret->registers[CB_REG_IP] = saved_at(SAVED_AT(pc));
}

/* The vDSO has no tables for its "mov x8, #139; svc #0". */
bool cb_machine_signal_rules(const struct cb_loaded *module, uintptr_t address,
			     struct cb_unwind_rules *ret)
{
	const uint32_t *code = cb_pointer((address + 1) & -sizeof(*code));
	if ((uintptr_t)(code + 2) > module->end || (uintptr_t)code <= module->start)
		return false;
	code -= code[0] == 0xd4000001;
	if (code[0] != 0xd2801168 || code[1] != 0xd4000001)
		return false;
	set_signal_rules(ret);
	return true;
}

/* The record of the vector registers comes first after the context's general ones. */
bool cb_machine_signal_frame(uintptr_t frame, struct cb_unwind_rules *ret)
{
	const ucontext_t *context = &((const struct signal_frame *)cb_pointer(frame))->context;
	const struct _aarch64_ctx *first = (const void *)context->uc_mcontext.__reserved;
	if (context->uc_link || first->magic != FPSIMD_MAGIC ||
	    first->size != sizeof(struct fpsimd_context))
		return false;
	set_signal_rules(ret);
	return true;
}

void cb_machine_describe_jitted(struct cb_site *site)
{
	if (!cb_after(cb_pointer(site->address), "\xfd\x7b\xc1\xa8")) /* ldp x29, x30, [sp], #16 */
		return;
	site->shape = CB_FROM_SP;
	site->cfa_offset = 16;
	site->bp_offset = -16;
}

/* The instruction is an adrp, which counts in 4 KiB, or a b. */
void cb_machine_add_distance(uint8_t *field, uint64_t amount)
{
	uint32_t word;
	memcpy(&word, field, sizeof(word));
	if (word >> 31) {
		uint32_t pages =
			((word >> 3 & 0x1ffffc) | (word >> 29 & 3)) + (uint32_t)(amount >> 12);
		word = (word & 0x9f00001f) | (pages & 3) << 29 | (pages & 0x1ffffc) << 3;
	} else {
		word = (word & 0xfc000000) | ((word + (uint32_t)(amount >> 2)) & 0x03ffffff);
	}
	memcpy(field, &word, sizeof(word));
}

void cb_machine_flush(void *code, size_t size)
{
	__builtin___clear_cache(code, (char *)code + size);
}

/* Linkers put the property with the BTI bit first in its note. */
int cb_machine_code_protection(const struct cb_loaded *module)
{
	const struct {
		ElfW(Nhdr) header;
		char name[sizeof(ELF_NOTE_GNU)];
		uint32_t type, size, bits;
	} *note = NULL;
	for (size_t i = 0; i < module->segment_count; i++)
		if (module->segments[i].p_type == PT_GNU_PROPERTY &&
		    module->segments[i].p_filesz >= sizeof(*note))
			note = cb_pointer(module->bias + module->segments[i].p_vaddr);
	return note && note->type == GNU_PROPERTY_AARCH64_FEATURE_1_AND &&
			       note->bits & GNU_PROPERTY_AARCH64_FEATURE_1_BTI
		       ? PROT_BTI
		       : 0;
}

const unsigned cb_machine_mangling_rotation = 0;

/* Its size varies with glibc's version, but the kernel knows where this thread's list is. */
struct cb_addresses cb_machine_descriptor(uintptr_t tp)
{
	static uintptr_t size;
	uintptr_t own = 0;
	if (!size && !CB_SYSCALL(get_robust_list, 0, &own, &(size_t){ 0 }) &&
	    cb_thread_pointer() - own < CB_PAGE - ROBUST_HEAD)
		size = cb_thread_pointer() - own + ROBUST_HEAD;
	const struct robust_list_head *head = cb_pointer(tp - size + ROBUST_HEAD);
	bool found =
		size && cb_probe(tp - size) && cb_probe(tp) && head->futex_offset == FUTEX_OFFSET;
	return found ? (struct cb_addresses){ tp - size, tp } : (struct cb_addresses){ 0 };
}
#endif
