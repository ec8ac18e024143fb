/* What a source knows about the memory of a recorded process. */
#ifndef CALLBLAME_SOURCES_ADDRESS_SPACE_H
#define CALLBLAME_SOURCES_ADDRESS_SPACE_H

#include "callblame/arch.h"

/* A return address belongs to the call before it, which may end its function. */
enum cb_address_kind { CB_EXACT_ADDRESS, CB_RETURN_ADDRESS, CB_ADDRESS_KINDS };

/* Where an address lies. Its pointers need last only until the next look-up. */
struct cb_place {
	const char *path; /* of the module */
	const uint8_t *build_id;
	size_t build_id_length;
	uint64_t offset; /* in the module's file; for the kernel and a JIT, any number that is fixed
			  */
	const struct cb_arch *arch; /* if it is 64-bit user code of one that is known */
	bool jitted;		    /* the module is a JIT's list of symbols */
	/* Whether the source names this module's functions. If not, the module's file does. */
	bool symbolised;
	const char *symbol;		     /* NULL if it has none here */
	uint64_t symbol_offset, symbol_size; /* the first is that of the address in the function */
};

struct cb_address_space {
	/* Fills in a zeroed place. False if nothing is mapped there. */
	bool (*find)(void *context, uint64_t address, struct cb_place *ret);
	/* For code with no file to read, such as the vDSO's. May be NULL. */
	bool (*read)(void *context, uint64_t address, void *buffer, size_t size);
	void *context;
	/* Spaces with the same version have the same mappings. 0 promises nothing. */
	uint64_t version;
};

#endif
