/* ELF programs and libraries. Addresses are those that the file was linked at. */
#ifndef CALLBLAME_BINARY_H
#define CALLBLAME_BINARY_H

#include <sys/stat.h>

#include "callblame/arch.h"
#include "callblame/map.h"

enum cb_binding { CB_BIND_GLOBAL, CB_BIND_WEAK, CB_BIND_LOCAL };

struct cb_symbol {
	const char *name; /* raw: mangled, with any clone suffix */
	uint64_t address;
	uint64_t size; /* 0 if the file does not say */
	enum cb_binding binding;
	bool indirect;	    /* an IFUNC: this code only chooses the function that runs */
	bool keeps_vectors; /* on arm64, it has a calling convention for SVE or SIMD code */
	const char *file;   /* the name of a static function's source file, or NULL */
};

/* A PT_LOAD. */
struct cb_segment {
	uint64_t address, memory_size;
	uint64_t offset, file_size; /* cut to what the file holds */
	bool executable, writable;
};

struct cb_range {
	uint64_t start, size;
};

static inline bool cb_range_holds(struct cb_range range, uint64_t address)
{
	return address - range.start < range.size;
}

/* An entry of the global offset table. Unlike other pointers, it always holds one function. */
struct cb_got_slot {
	uint64_t address;
	const char *name; /* raw; NULL if the file gives `target` instead */
	uint64_t target;
	uint64_t definition; /* the file's own function of that name, or 0 */
	const char *library; /* the file that its symbol version names, or NULL */
};

/* What cb_heap_functions_find() has learnt of a file, for the passes that come later. */
struct cb_heap_facts {
	CB_ARRAY(uint64_t) proven;	   /* the allocators that are not known by their names */
	CB_ARRAY(struct cb_range) mappers; /* where an allocator that it holds calls mmap */
	/* What the file allocates or frees with, though no hook or probe sees all of it; or NULL.
	 */
	char *inlined;
	char *holder;		  /* a function that has a copy of it, or NULL */
	bool is_rust;		  /* of `inlined` */
	uint64_t inlined_mapping; /* its `first_mapping` */
	char *doubted_free;	  /* one that may have been inlined without a trace, or NULL */
	/* What it may hold with no symbols: a bit for each of cb_allocator_families, and Rust's. */
	uint32_t stripped_families;
	bool stripped_rust;
	uint64_t largest_mapping; /* that its code made in a run, and that was of no file */
	bool reuses;	   /* in a run, its allocator handed out a block that seemed to be live */
	bool misses_frees; /* in a run, one of its frees could not be patched */
};

/* Tells a file from others, and from itself before a write. Has no padding. */
struct cb_file_version {
	uint64_t device, inode, size;
	struct timespec modified;
};

static inline struct cb_file_version cb_file_version(const struct stat *status)
{
	return (struct cb_file_version){ status->st_dev, status->st_ino, (uint64_t)status->st_size,
					 status->st_mtim };
}

/* Zero is closed. Opening maps the file and reads only its headers. Every pointer that it hands
 * out lasts until cb_binary_deinit(). */
struct cb_binary {
	struct Elf *elf;
	char *path;	      /* NULL if it has none */
	const uint8_t *image; /* the whole file */
	size_t size;
	const struct cb_arch *arch; /* NULL if its code cannot be decoded */
	bool fixed;		    /* ET_EXEC: it is loaded where it was linked */
	bool stripped;		    /* it has no .symtab, so only exports have names */
	bool has_dwarf;
	const char *interpreter; /* NULL in a static program, and in most libraries */
	char build_id[41];	 /* in hex, up to 20 bytes of it; or "" */
	uint64_t entry;
	CB_ARRAY(struct cb_segment) segments;
	struct cb_range eh_frame_hdr, eh_frame, got, rodata;
	CB_ARRAY(struct cb_range) plts; /* .plt, .plt.sec and the like */

	/* Empty until cb_binary_load_symbols(). Functions come from .symtab and .dynsym, each
	 * once, by address. Aliases are adjacent, the most public name first. */
	CB_ARRAY(struct cb_symbol) functions;
	CB_ARRAY(const char *) imports; /* the raw names that it leaves to other files */
	struct cb_range libc;		/* its part of a static program */
	/* Empty until cb_binary_load_got(). By address; it needs an architecture. */
	CB_ARRAY(struct cb_got_slot) got_slots;
	/* Empty until cb_binary_load_unwind(); it needs an architecture. */
	struct cb_unwind_tables unwind;
	struct cb_unwind_entry *unwind_index; /* if the file has none of its own */
	/* NULL until cb_binary_load_debug_file() finds its separate debug file. */
	struct cb_binary *debug;
	struct {
		struct cb_range section; /* in the file */
		void *image;
		struct Elf *elf;
	} mini_debug;		/* see cb_binary_load_mini_debug() */
	struct cb_dwarf *dwarf; /* see cb_binary_load_dwarf() */
	struct cb_heap_facts heap;
	bool symbols_loaded, got_loaded, unwind_loaded, debug_loaded;

	/* Set by the cache that opened it, if one did. */
	struct cb_binary_cache *cache;
	struct cb_file_version version;
	bool copied; /* `image` is in the cache's spool */
	uint64_t spool_offset;
	bool queued; /* see cb_binary_touch() */
	uint8_t evictions;
};

/* For a file that is not ELF, the error's os_code is ENOEXEC. It keeps no descriptor. */
struct cb_error *cb_binary_open(struct cb_binary *binary, const char *path);

/* The same for a file in memory, which must be aligned for any type and outlast `binary`. `path`
 * is where it came from, or NULL. */
struct cb_error *cb_binary_parse(struct cb_binary *binary, const char *path, const void *image,
				 size_t size);

/* Whether a path still leads to the file that a cache opened, unchanged. */
bool cb_binary_is_at(const struct cb_binary *binary, const char *path);

/* Whether it leads to the file that is mapped, and that has been written to since. */
bool cb_binary_was_overwritten(const struct cb_binary *binary, const char *path);

/* Frees the symbols and the debug information, which can be loaded again. */
void cb_binary_unload(struct cb_binary *binary);

void cb_binary_deinit(struct cb_binary *binary);

bool cb_binary_in_plt(const struct cb_binary *binary, uint64_t address);

/* The bytes at an address, and in *available how many its segment has from there on. NULL and 0
 * if the file holds none. */
const uint8_t *cb_binary_bytes(const struct cb_binary *binary, uint64_t address, size_t *available);

/* As much of a range as the file holds. */
struct cb_code cb_binary_code(const struct cb_binary *binary, struct cb_range range);

/* Between addresses and file offsets, which perf and uprobes count in. False if not loaded. */
bool cb_binary_address_of(const struct cb_binary *binary, uint64_t offset, uint64_t *ret);
bool cb_binary_offset_of(const struct cb_binary *binary, uint64_t address, uint64_t *ret);

#endif
