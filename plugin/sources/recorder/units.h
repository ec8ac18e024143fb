/* Hands out the units of the shared file, lowest first, so that the file stays as small as what is
 * in use. It takes no lock: the command and every recorder use one bitmap. */
#ifndef CALLBLAME_RECORDER_UNITS_H
#define CALLBLAME_RECORDER_UNITS_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

struct cb_units {
	_Atomic uint64_t *taken;
	uint64_t words; /* in `taken` */
	uint64_t unit;	/* bytes */
};

/* Takes the units that hold a range of bytes: all of them, or none if any is taken or absent. */
bool cb_units_take_at(const struct cb_units *units, uint64_t offset, uint64_t size);

/* Returns an offset that is aligned to the size's next power of two, or 0 if none is free. */
uint64_t cb_units_take(const struct cb_units *units, uint64_t size);

/* Their bytes must be zero again. */
void cb_units_give(const struct cb_units *units, uint64_t offset, uint64_t size);

#endif
