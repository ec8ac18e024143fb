/* A module is patched before any of its code has run, so no thread can be inside a patch. */
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>

#include "recorder/modules.h"
#include "recorder/x86_64/handler.h"

#define PAGE 4096
#define REACH INT32_MAX
#define SEARCH_STEP (256 << 10)

const bool cb_can_patch = true;

static uintptr_t end_of(const struct cb_loaded *module)
{
	uintptr_t end = 0;
	for (size_t i = 0; i < module->segment_count; i++)
		if (module->segments[i].p_type == PT_LOAD)
			end = module->bias + module->segments[i].p_vaddr +
			      module->segments[i].p_memsz;
	return end;
}

/* Maps memory within a 32-bit jump of the whole module, but not just above it, where brk grows. */
static long map_near(const struct cb_loaded *module, size_t size)
{
	uintptr_t start = module->start & -(uintptr_t)PAGE, end = end_of(module);
	for (uintptr_t hint = 0, below = size; below < start && below < REACH;
	     hint = start - below, below += SEARCH_STEP) {
		long result = CB_SYSCALL(mmap, hint, size, PROT_READ | PROT_WRITE,
					 MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
		uintptr_t address = (uintptr_t)cb_mapped(result);
		if (!address || MAX(address + size, end) - MIN(address, start) < REACH)
			return result;
		CB_SYSCALL(munmap, address, size);
	}
	return -ENOMEM;
}

static void add_to(uint8_t *field, size_t size, uint64_t amount)
{
	uint64_t value = 0;
	memcpy(&value, field, size);
	value += amount;
	memcpy(field, &value, size);
}

static bool is_as_planned(const struct cb_loaded *module, const struct cb_edit *edit)
{
	for (size_t i = 0; i < module->segment_count; i++) {
		const Elf64_Phdr *segment = &module->segments[i];
		if (segment->p_type != PT_LOAD || edit->address < segment->p_vaddr ||
		    edit->address + edit->length > segment->p_vaddr + segment->p_filesz)
			continue;
		const uint8_t *bytes = cb_pointer(module->bias + edit->address);
		for (unsigned at = 0; at < edit->length; at++)
			if (bytes[at] != edit->before[at])
				return false;
		return true;
	}
	return false;
}

/* mprotect covers whole segments, so that no mapping in /proc/self/maps is split. */
static int protect_code(const struct cb_loaded *module, int more)
{
	for (size_t i = 0; i < module->segment_count; i++) {
		const Elf64_Phdr *segment = &module->segments[i];
		if (segment->p_type != PT_LOAD || (segment->p_flags & (PF_X | PF_W)) != PF_X)
			continue;
		uintptr_t start = module->bias + segment->p_vaddr;
		long result =
			CB_SYSCALL(mprotect, start - start % PAGE, start % PAGE + segment->p_memsz,
				   PROT_READ | PROT_EXEC | more);
		if (result)
			return (int)-result;
	}
	return 0;
}

static int place_code(struct cb_loaded *module, const struct cb_plan *plan,
		      const struct cb_fixup *fixups)
{
	module->code_size = roundup(plan->code_size, PAGE);
	long result = map_near(module, module->code_size);
	uint8_t *code = module->code = cb_mapped(result);
	if (!code)
		return (int)-result;
	memcpy(code, fixups + plan->fixup_count, plan->code_size);
	add_to(code, sizeof(uint64_t), (uintptr_t)cb_handler);
	for (const struct cb_fixup *fixup = fixups; fixup < fixups + plan->fixup_count; fixup++) {
		if (fixup->kind == CB_FIX_ADDRESS)
			add_to(code + fixup->offset, sizeof(uint64_t), module->bias);
		else
			add_to(code + fixup->offset, sizeof(uint32_t),
			       module->bias - (uintptr_t)code);
	}
	module->inlined = (const void *)(code + plan->inlined);
	module->inlined_count = plan->inlined_count;
	return (int)-CB_SYSCALL(mprotect, code, module->code_size, PROT_READ | PROT_EXEC);
}

int cb_patch_module(struct cb_loaded *module, const struct cb_plan *plan)
{
	/* The first library that has one would have got the calls; libc's does nothing. */
	if (plan->instrumenter && !cb_next_instrumenter && !module->is_recorder)
		cb_next_instrumenter = cb_pointer(module->bias + plan->instrumenter);
	if (!plan->edit_count && !plan->inlined_count)
		return 0;
	const struct cb_edit *edits = (const void *)(plan + 1), *end = edits + plan->edit_count;
	for (const struct cb_edit *edit = edits; edit < end; edit++)
		if (!is_as_planned(module, edit))
			return ESTALE;
	int failure = place_code(module, plan, (const void *)end);
	if (!failure)
		failure = protect_code(module, PROT_WRITE);
	for (const struct cb_edit *edit = edits; edit < end && !failure; edit++) {
		uint8_t *bytes =
			memcpy(cb_pointer(module->bias + edit->address), edit->after, edit->length);
		if (edit->leads_to_code)
			add_to(bytes + edit->length - sizeof(uint32_t), sizeof(uint32_t),
			       (uintptr_t)module->code - module->bias);
	}
	protect_code(module, 0);
	return failure;
}
