/* The part of perf's dlfilter interface that callblame uses. Not every distribution ships perf's
 * own header; dlfilter_abi_test.c holds these offsets to it. */
#ifndef CALLBLAME_PERF_DLFILTER_ABI_H
#define CALLBLAME_PERF_DLFILTER_ABI_H

#include <linux/perf_event.h>
#include <stdint.h>

struct cb_dlfilter_sample {
	uint32_t size, unused_0;
	uint64_t ip;
	int32_t pid, tid;
	uint64_t time;
	uint64_t unused_1[3];
	uint64_t period;
	uint64_t unused_2[4];
	int32_t cpu; /* -1 if it was not recorded */
	uint32_t unused_3;
	uint64_t unused_4;
	uint64_t physical_address;
	uint64_t unused_5[3];
	uint8_t cpu_mode, unused_6[3];
	uint32_t raw_length;
	const void *raw;
	uint64_t branch_count;
	const struct perf_branch_entry *branches;
	uint64_t chain_length;
	const uint64_t *chain;
	const char *event;
};

/* What an address resolves to. The texts may be NULL, and last only until the callback returns.
 * Later versions of perf have a longer struct, but need no clean-up call for this one. */
struct cb_dlfilter_place {
	uint32_t size, symbol_offset;
	const char *symbol;
	uint64_t address, symbol_start, symbol_end; /* within the module */
	const char *module;
	uint8_t unused_0, is_64_bit, in_kernel;
	uint32_t build_id_length;
	const uint8_t *build_id;
	uint8_t unused_1;
	const char *command; /* only from resolve_ip() */
};

struct cb_dlfilter_calls {
	const struct cb_dlfilter_place *(*resolve_ip)(void *context);
	void (*unused_0)(void);
	char **(*arguments)(void *context, int *count);
	int32_t (*resolve)(void *context, uint64_t address, struct cb_dlfilter_place *place);
	void (*unused_1[2])(void);
	const struct perf_event_attr *(*attr)(void *context);
	int32_t (*read_code)(void *context, uint64_t address, void *buffer, uint32_t length);
	void (*unused_2[120])(void); /* perf writes all of these too */
};

#endif
