/* Chooses the functions of a file that the recorder hooks. */
#ifndef CALLBLAME_RECORDER_TARGETS_H
#define CALLBLAME_RECORDER_TARGETS_H

#include "callblame/binary.h"
#include "callblame/recorder.h"
#include "sources/recorder/sieve.h"

/* Zero is ready for cb_chooser_init(). */
struct cb_chooser {
	const struct cb_watches *watches;
	bool allocations;		      /* some allocator is watched, and so all are hooked */
	bool samples;			      /* they are hooked for CB_SERVICE_SAMPLE */
	bool saves;			      /* the run has --every */
	struct cb_sieve sieve, runtime_sieve; /* the second is for libc and the loader, beside it */
	struct cb_names names;
	bool *matched; /* by watch: some file has had such a function */
};

struct cb_error *cb_chooser_init(struct cb_chooser *chooser, const struct cb_watches *watches);
void cb_chooser_deinit(struct cb_chooser *chooser);

struct cb_target {
	struct cb_range function;
	const struct cb_symbol *symbol; /* the name that it is hooked for */
	const struct cb_name *name;	/* the same, or malloc for what hides one */
	struct cb_hook hook;		/* with no key */
	unsigned rank;			/* see cb_symbol_rank() */
	bool is_unusable;		/* it is a pool's, but its arguments cannot be found */
	bool instrumented;		/* it calls CB_INSTRUMENTER, wherever it is inlined too */
};

/* Whether the recorder needs the hook for more than counting its calls. */
static inline bool cb_target_is_needed(const struct cb_target *target)
{
	return target->hook.service || cb_rule_uses_heap(&target->hook.rule);
}

/* By address. */
struct cb_targets {
	struct cb_target *items;
	size_t count, capacity;
	uint64_t instrumenter; /* the CB_INSTRUMENTER of a library other than libc, or 0 */
};

struct cb_error *cb_targets_choose(struct cb_targets *targets, struct cb_chooser *chooser,
				   const char *path, struct cb_binary *binary);

/* NULL if there is none. */
const struct cb_target *cb_targets_find(const struct cb_targets *targets, uint64_t address);

#endif
