/* The programs and libraries in this process. */
#ifndef CALLBLAME_RECORDER_MODULES_H
#define CALLBLAME_RECORDER_MODULES_H

#include <link.h>

#include "recorder/machine.h"
#include "recorder/shared.h"

struct cb_loaded {
	_Atomic uintptr_t start, end; /* `end` is 0 while the entry is unused */
	uintptr_t bias;
	uint32_t file; /* the command's number for it */
	bool is_loader, is_recorder;
	struct cb_unwind_tables tables;
	const ElfW(Phdr) * segments;
	size_t segment_count;
	/* The plan's code, as it was placed. */
	uint8_t *code;
	size_t code_size;
	const struct cb_hook *inlined;
	size_t inlined_count;
	/* For cb_modules_update(). */
	const struct link_map *map; /* NULL while the entry is unused */
	const void *dynamic;
	bool seen;
	struct cb_loaded *next;
};

/* Rises when a module is unloaded, after which its addresses may mean something else. */
extern _Atomic uint64_t cb_modules_generation;

/* `auxiliary` is the vector that the kernel gave the program, and `exec` the id of its exec. */
void cb_modules_init(const ElfW(auxv_t) * auxiliary, uint64_t exec);

/* Reads the loader's link maps, and patches the new modules. Call it only while no other thread
 * can change them, as under the loader's lock. False if they are not RT_CONSISTENT. */
bool cb_modules_update(void);

/* The command's number for the program's own file. */
uint32_t cb_modules_program(void);

/* The module that holds an address, or NULL. It takes no lock. */
const struct cb_loaded *cb_modules_find(uintptr_t address);

/* The key for an address. It is that of a gap if no code can be there. */
static inline uint64_t cb_loaded_key(const struct cb_loaded *module, enum cb_key_kind kind,
				     uintptr_t address)
{
	if (module)
		return cb_location_key(kind, module->file, address - module->bias);
	return address < CB_NO_FILE && cb_is_readable(address) ? cb_key(kind, CB_NO_FILE | address)
							       : cb_key(CB_KEY_GAP, 0);
}

/* As cb_unwind_rules_at(). `module` may be NULL. */
static inline bool cb_loaded_rules(const struct cb_loaded *module, uintptr_t address,
				   struct cb_unwind_rules *ret)
{
	return module && (cb_unwind_rules_at(&module->tables, address, ret) ||
			  cb_machine_signal_rules(module, address, ret));
}

/* Carries out a plan, all of it or none. Returns 0 or an errno. */
int cb_patch_module(struct cb_loaded *module, const struct cb_plan *plan);

#endif
