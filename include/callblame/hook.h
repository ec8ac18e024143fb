/* What the command tells the recorder about each function that it hooks. */
#ifndef CALLBLAME_HOOK_H
#define CALLBLAME_HOOK_H

#include <stdbool.h>
#include <stdint.h>

/* How a function hands over a block. */
enum cb_handover {
	CB_NO_BLOCK,
	CB_RETURNS_BLOCK,
	CB_STORES_BLOCK,  /* through its first argument, if it returns 0 */
	CB_RESIZES_BLOCK, /* in place, if it returns at least the size that was asked for */
};

/* Which of a function's calls do what its rule says. The others are not counted. */
enum cb_condition {
	CB_EVERY_CALL,
	CB_IF_NO_BUFFER,   /* `subject` is NULL, as for realpath */
	CB_IF_ARENA_RESET, /* `subject` is mallctl's "arena.N.reset" or "arena.N.destroy" */
};

/* What a function does to the heap. Arguments count from 1, and 0 is none. Zero does nothing. */
struct cb_heap_rule {
	uint8_t gives; /* enum cb_handover */
	/* The argument with the block that it frees or, if it gives one too, replaces. For
	 * CB_STORES_BLOCK, the argument points to the block's address. */
	uint8_t frees;
	uint8_t size, count; /* the arguments whose product is the size in bytes */
	/* If not 0, the size is that of the string in the block, whose characters are this wide. */
	uint8_t character;
	uint8_t condition, subject; /* enum cb_condition, and the argument that it tests */
	bool frees_on_failure : 1;  /* as reallocf */
	bool frees_many : 1;	    /* blocks that no argument names, as mi_heap_destroy */
	/* The allocators that it calls are counted too, as malloc is beneath operator new. */
	bool forwards : 1;
};

static inline bool cb_rule_uses_heap(const struct cb_heap_rule *rule)
{
	return rule->gives || rule->frees;
}

/* What the recorder needs a function of libc or the loader for. */
enum cb_service {
	CB_NO_SERVICE,
	CB_SERVICE_INSTRUMENTED, /* its first argument is a function that was entered */
	CB_SERVICE_LOADER,	 /* the list of modules may have changed */
	CB_SERVICE_START,	 /* the program itself is about to start */
	CB_SERVICE_EXECVE,
	CB_SERVICE_EXECVEAT,
	CB_SERVICE_FEXECVE,
	CB_SERVICE_SYSCALL,
	CB_SERVICE_FORK,
	CB_SERVICE_PRCTL,
	CB_SERVICE_SIGALTSTACK,
	CB_SERVICE_EXIT, /* exit(), which has yet to run the destructors */
	CB_SERVICE_END,	 /* _exit() */
	CB_SERVICE_MMAP,
	CB_SERVICE_MREMAP,
	CB_SERVICE_MUNMAP,
	CB_SERVICE_BRK,
	CB_SERVICE_SAMPLE, /* an allocator or a free, under `run --sample` */
	CB_SERVICE_MAKECONTEXT,
	CB_SERVICE_KILL, /* under `run --every` */
	CB_SERVICE_WAIT4,
	CB_SERVICE_WAITID,
	CB_SERVICE_CLONE,
	CB_SERVICE_RAW_EXIT, /* an exit with no scan for lost blocks */
	CB_SERVICE_RAW_EXEC, /* an exec without libc */
};

/* Whether the hook may be in Go's code or in mid-function. */
static inline bool cb_service_is_raw(enum cb_service service)
{
	return service == CB_SERVICE_RAW_EXIT || service == CB_SERVICE_RAW_EXEC;
}

#define CB_MOST_POOLS 8

struct cb_hook {
	uint64_t key; /* of the function's node */
	struct cb_heap_rule rule;
	uint8_t service; /* enum cb_service */
	bool counted;
	bool leaf;		/* it calls no other allocator */
	uint8_t spare_bits;	/* above a narrow size, which may hold anything */
	bool stub_samples : 1;	/* the stub counts down and filters, as the patcher tells */
	bool is_runtime : 1;	/* so no caller keeps a value in its scratch registers */
	bool has_own_pool : 1;	/* it is a class's operator, which calls no allocator */
	uint16_t function_size; /* or less */
	uint8_t heap;		/* that the rule is about: 0 for malloc's, or a pool's number */
};

#endif
