/* The account: one process's resident memory at one moment, split by what holds it. */
#ifndef CALLBLAME_ACCOUNT_H
#define CALLBLAME_ACCOUNT_H

#include <stdbool.h>
#include <stdint.h>

/* The title of the table of the program's own mappings. */
#define CB_MAPPINGS "mappings"

/* Below this many bytes, code and libraries fill a process, and that is not worth a word. */
#define CB_NOTABLE_MEMORY (UINT64_C(16) << 20)

/* Saved profiles hold the parts in this order. */
enum cb_memory_part {
	CB_IN_ALLOCATIONS, /* live blocks */
	CB_IN_ALLOCATOR,   /* what it holds beyond them: free space and headers */
	CB_IN_MAPPINGS,	   /* the program's own anonymous mappings */
	CB_IN_STACKS,
	CB_IN_FILES, /* code, static data and mapped files */
	CB_IN_OTHER, /* what no recorded call explains */
	CB_MEMORY_PARTS,
};

extern const char *const cb_memory_part_names[CB_MEMORY_PARTS];

/* The parts and the recorder's share add up to the kernel's total. */
struct cb_account {
	uint64_t time; /* nanoseconds since the process started */
	uint64_t parts[CB_MEMORY_PARTS];
	uint64_t recorder;
};

/* Without the recorder's share. It is 0 only where there is no account. */
static inline uint64_t cb_account_total(const struct cb_account *account)
{
	uint64_t total = 0;
	for (enum cb_memory_part part = 0; part < CB_MEMORY_PARTS; part++)
		total += account->parts[part];
	return total;
}

/* The largest part. */
enum cb_memory_part cb_account_most(const struct cb_account *account);

/* Whether the process is of notable size, and most of it is outside its live blocks. */
bool cb_account_is_elsewhere(const struct cb_account *account);

#endif
