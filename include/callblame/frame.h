/* What a node of a tree stands for: a function at a place in the code, or a label. */
#ifndef CALLBLAME_FRAME_H
#define CALLBLAME_FRAME_H

#include "callblame/function.h"
#include "callblame/name.h"

/* A thread. Whatever is not known is 0 or NULL. */
struct cb_task {
	uint64_t pid, tid;
	const char *command;
};

/* The bytes that each call asked for: one size, or a range from a power of two to the next. */
struct cb_size {
	uint64_t least, most;
};

/* The NUMA nodes of a memory access. */
struct cb_access {
	uint64_t cpu_node, memory_node;
};

enum cb_frame_kind {
	CB_FRAME_FUNCTION, /* named CB_UNKNOWN if it has no symbol */
	CB_FRAME_GAP,	   /* one or more frames that the source lost; named CB_UNKNOWN */
	/* Labels are nodes too, so that filtering and merging carry them along. */
	CB_FRAME_TASK,	 /* under the root */
	CB_FRAME_SIZE,	 /* a leaf that holds CB_SIZED and CB_BYTES */
	CB_FRAME_ACCESS, /* a leaf that holds CB_LOCATED */
	CB_FRAME_BLOCKS, /* a leaf that stands for a heap profile's blocks of unknown sizes */
};

enum cb_frame_flag {
	CB_INLINED = 1 << 0, /* into its parent's function */
	CB_HAS_ADDRESS = 1 << 1,
	CB_HAS_OFFSET = 1 << 2,
	CB_QUALIFIED = 1 << 3,	   /* the source spelt it module`function */
	CB_WHOLE_CALL = 1 << 4,	   /* never a later stage of its parent's call */
	CB_FILE_LOCAL = 1 << 5,	   /* another file may have a function of its name */
	CB_HAS_TWIN = 1 << 6,	   /* another function had the same code, and the two became one */
	CB_INDIRECT = 1 << 7,	   /* a tail call may have hidden the function that it called */
	CB_LACKS_INLINES = 1 << 8, /* its file has debug information that could not be read */
};

/* Has no padding: its bytes are its key. */
struct cb_frame_info {
	struct cb_function function; /* zero in a label */
	/* The offset in the module's file of a byte of the instruction: in a caller, of the call.
	 */
	uint64_t address;
	uint64_t offset; /* from the symbol's start, as the source gave it */
	uint32_t line;	 /* in the function's file, or 0 */
	uint16_t kind;	 /* enum cb_frame_kind */
	uint16_t flags;	 /* enum cb_frame_flag */
	union {
		struct cb_task task;
		struct cb_size size;
		struct cb_access access;
	};
};

static inline bool cb_frame_is_label(const struct cb_frame_info *info)
{
	return info->kind != CB_FRAME_FUNCTION && info->kind != CB_FRAME_GAP;
}

/* The path of its module, or NULL. */
static inline const char *cb_frame_path(const struct cb_frame_info *info)
{
	return info->function.module ? info->function.module->path : NULL;
}

static inline bool cb_frame_in_runtime_module(const struct cb_frame_info *info)
{
	return info->function.module && info->function.module->runtime;
}

static inline bool cb_frame_in_loader(const struct cb_frame_info *info)
{
	return info->function.module && info->function.module->loader;
}

/* The loader counts as a part of libc. */
static inline bool cb_frame_in_libc(const struct cb_frame_info *info)
{
	return cb_frame_in_loader(info) || (info->function.module && info->function.module->libc);
}

/* Whether a function is known to lie outside the standard libraries and the allocators. */
bool cb_frame_in_own_module(const struct cb_frame_info *info);

/* Whether a function belongs to a standard library or an allocator. */
bool cb_frame_is_runtime(const struct cb_frame_info *info);

/* Whether a function's name is only a file and an address, or CB_UNKNOWN. */
static inline bool cb_frame_lacks_symbol(const struct cb_frame_info *info)
{
	const char *name = info->function.name->raw, *path = cb_frame_path(info);
	const char *file = path ? cb_basename(path) : "";
	return info->function.name->unknown ||
	       (cb_starts_with(name, file) && cb_starts_with(name + strlen(file), "+0x"));
}

#endif
