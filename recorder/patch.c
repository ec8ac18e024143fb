/* A module is patched before any of its code has run, so no thread can be inside a patch. */
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>

#include "recorder/handler.h"
#include "recorder/modules.h"
#include "recorder/sampling.h"

#define SEARCH_STEP (256 << 10)

/* Where the part of a module ends that jumps must reach. arm64 reaches data by another way. */
static uintptr_t end_of(const struct cb_loaded *module)
{
	uintptr_t end = 0;
	for (size_t i = 0; i < module->segment_count; i++) {
		const Elf64_Phdr *segment = &module->segments[i];
		if (segment->p_type == PT_LOAD && (!CB_LINKS || segment->p_flags & PF_X))
			end = module->bias + segment->p_vaddr + segment->p_memsz;
	}
	return MAX(end, module->start);
}

/* Returns -EAGAIN unless the kernel's choice is within a jump of all from `start` to `end`. */
static long map_at(uintptr_t hint, size_t size, uintptr_t start, uintptr_t end)
{
	long result = CB_SYSCALL(mmap, hint, size, PROT_READ | PROT_WRITE,
				 MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	uintptr_t address = (uintptr_t)cb_mapped(result);
	if (!address || MAX(address + size, end) - MIN(address, start) < CB_REACH)
		return result;
	CB_SYSCALL(munmap, address, size);
	return -EAGAIN;
}

/* Maps memory within a jump of the module. Above it is the last resort, and there the farthest
 * place comes first, since brk grows that way. */
static long map_near(const struct cb_loaded *module, size_t size)
{
	uintptr_t start = module->start & -cb_page_size, end = end_of(module);
	long result = map_at(0, size, start, end);
	for (uintptr_t below = size; result == -EAGAIN && below < MIN(start, CB_REACH);
	     below += SEARCH_STEP)
		result = map_at(start - below, size, start, end);
	for (uintptr_t hint = (start + CB_REACH - size - 1) & -cb_page_size;
	     result == -EAGAIN && hint > end; hint -= SEARCH_STEP)
		result = map_at(hint, size, start, end);
	return result == -EAGAIN ? -ENOMEM : result;
}

static void add_address(uint8_t *field, uint64_t amount)
{
	uint64_t value;
	memcpy(&value, field, sizeof(value));
	value += amount;
	memcpy(field, &value, sizeof(value));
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
		uintptr_t within = start % cb_page_size;
		long result = CB_SYSCALL(mprotect, start - within, within + segment->p_memsz,
					 PROT_READ | PROT_EXEC | more);
		if (result)
			return (int)-result;
	}
	return 0;
}

static int place_code(struct cb_loaded *module, const struct cb_plan *plan,
		      const struct cb_fixup *fixups)
{
	module->code_size = roundup(plan->code_size, cb_page_size);
	long result = map_near(module, module->code_size);
	uint8_t *code = module->code = cb_mapped(result);
	if (!code)
		return (int)-result;
	memcpy(code, fixups + plan->fixup_count, plan->code_size);
	add_address(code, (uintptr_t)cb_handler);
	for (const struct cb_fixup *fixup = fixups; fixup < fixups + plan->fixup_count; fixup++) {
		if (fixup->kind == CB_FIX_ADDRESS)
			add_address(code + fixup->offset, module->bias);
		else if (fixup->kind == CB_FIX_FILTER)
			add_address(code + fixup->offset, (uintptr_t)cb_sampling_filter());
		else if (fixup->kind == CB_FIX_KEEPER)
			add_address(code + fixup->offset, (uintptr_t)cb_keeper);
		else if (fixup->kind == CB_FIX_COUNTDOWN)
			memcpy(code + fixup->offset,
			       &(int32_t){ (int32_t)((uintptr_t)&cb_local.countdown -
						     (uintptr_t)__builtin_thread_pointer()) },
			       sizeof(int32_t));
		else
			cb_machine_add_distance(code + fixup->offset,
						module->bias - (uintptr_t)code);
	}
	cb_machine_flush(code, plan->code_size);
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
			cb_machine_add_distance(bytes + edit->length - sizeof(uint32_t),
						(uintptr_t)module->code - module->bias);
		cb_machine_flush(bytes, edit->length);
	}
	if (protect_code(module, cb_machine_code_protection(module)))
		protect_code(module, 0);
	return failure;
}
