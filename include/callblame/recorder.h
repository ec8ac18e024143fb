/* The memory that the command shares with the recorder in each process of a run. Both come from
 * one build, and nothing here is ever stored. docs/recorder.md argues why the sharing is right.
 *
 * It is one sparse file: a header, then chunks. A process takes a chunk's units from the header's
 * bitmap, maps it, fills it in and pushes it on a list. The command drains that list, and gives
 * the units back when it is done with them. It reads no bool here, since a stray write could
 * make that neither true nor false. */
#ifndef CALLBLAME_RECORDER_H
#define CALLBLAME_RECORDER_H

#include <linux/limits.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

#include "callblame/hook.h"
#include "callblame/reaping.h"
#include "callblame/scan.h"

#define CB_SHARED_MAGIC "callblame recorder " CB_VERSION
#define CB_SHARED_FILE "/memfd:callblame " /* in /proc/PID/maps */
#define CB_BUILD_ID_SIZE 20
#define CB_COMMAND_SIZE 16
#define CB_CACHE_LINE 64

/* Chunks are made of units of this size, or of pages where those are larger. */
#define CB_SMALLEST_UNIT (16u << 10)
#define CB_LARGEST_CHUNK (1u << 20)

/* The command copies a tree, names it and makes views of it, so each byte of one is charged this
 * many times against `room`. */
#define CB_TREE_CHARGE 4

struct cb_shared {
	char magic[48];
	uint64_t size;	      /* of this header, with its bitmap */
	uint64_t unit, words; /* the bytes of a unit, and the length of the bitmap */
	uint64_t page_size;
	bool keep_sizes;	  /* each context counts its calls by size */
	uint64_t sampling_period; /* in bytes, or 0 to count every allocation */
	uint32_t pools;
	bool focuses;		/* the blocks that FOCUS and EXCLUDE keep get a peak of their own */
	uint32_t most_tasks;	/* so many of a process's threads get a tree of their own */
	char path[48];		/* by which a new program opens this memory */
	char library[PATH_MAX]; /* the recorder, as LD_PRELOAD can take it */
	/* A robust futex that holds the command's tid, so the kernel clears it if that is killed.
	 */
	_Atomic uint32_t command;
	_Atomic uint8_t out_of_room; /* so calls went uncounted */
	_Atomic uint8_t forbidden;   /* a seccomp filter forbade a system call that was needed */
	_Atomic uint32_t tick;	     /* the command's clock, in milliseconds */
	_Atomic uint32_t doorbell;   /* a futex that the command sleeps on */
	_Atomic uint8_t exiting;     /* some process has become CB_EXITING */
	_Atomic uint32_t serial;     /* the last that a process took */
	_Atomic uint64_t seed;	     /* for each thread's random numbers */
	/* With --every: the command's process group, and a futex that is 1 while a process that is
	 * about to kill that group waits for a save. */
	_Atomic uint32_t saving_group, save_wanted;
	_Atomic int64_t room;	 /* bytes that the recorders may still take, shared or private */
	_Atomic uint64_t newest; /* the offset of the chunk last pushed, or 0 */
	/* Execs that libc did not make, less the programs that then started the recorder. */
	_Atomic int64_t raw_execs;
	_Atomic uint32_t raw_exec_file; /* the program that made the last */
	struct cb_reaping reaping;
	_Atomic uint64_t taken[]; /* a bit for each unit */
};

enum cb_chunk_kind { CB_CHUNK_PROCESS = 1, CB_CHUNK_REQUEST, CB_CHUNK_EXEC, CB_CHUNK_MAPPINGS };

struct cb_chunk {
	uint64_t next; /* the chunk pushed before it */
	uint64_t offset, size;
	uint64_t kind;
};

/* A thread may reserve up to this many bytes ahead, so that it seldom writes to the cb_level. */
#define CB_MOST_CREDIT 4096

/* Where a process's heap stands against its peak. A new peak changes both words at once. */
struct cb_level {
	/* The peak, less the live bytes and the threads' credit. */
	_Alignas(16) _Atomic int64_t headroom;
	_Atomic uint64_t peaks; /* how many there have been; see cb_tally */
};

/* A process waits in _exit() while it is CB_EXITING, so the command can look at it a last time. It
 * then scans for lost blocks if the command makes it CB_SCANNING. */
enum cb_process_state { CB_RUNNING, CB_EXITING, CB_SCANNING, CB_DISMISSED };

/* The same for the blocks that FOCUS and EXCLUDE keep. No thread has credit here. */
struct cb_focus_level {
	struct cb_level level;
	_Atomic uint32_t peak_tick;
	/* A thread that needs a verdict raises the first, and waits for the second, a futex. */
	_Atomic uint32_t asked, answered;
	_Atomic uint8_t gave_up; /* a thread got none, so this level is too low */
};

/* One for each program that a process runs, from its first watched call. Its first chunk of nodes
 * follows, one segment from its start. */
/* NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): the level has a cache line to itself */
struct cb_process_chunk {
	struct cb_chunk chunk;
	uint32_t serial; /* rises with each program that starts */
	uint32_t pid;	 /* in its own namespace, or 0 if it may not ask */
	/* The process that really owns this memory if `pid` is only the child of a vfork, or 0. */
	uint32_t parent;
	uint32_t outer_pid;	/* in the command's namespace, if that is another; or 0 */
	uint64_t pid_namespace; /* or 0 */
	uint32_t heap;		/* 0, or the pool that this second chunk of the process is for */
	uint8_t inherits;	/* it was forked from a process that had made watched calls */
	uint32_t start_tick;
	uint32_t program; /* its file */
	char command[CB_COMMAND_SIZE];
	_Atomic int64_t private_bytes; /* that the recorder has charged against `room` */
	/* Hooks that were changing the counts when a signal came, and that have not gone on. */
	_Atomic int32_t interrupted;
	_Atomic uint8_t blocks_lost; /* the table of blocks had no room */
	_Atomic uint32_t state;	     /* enum cb_process_state; a futex */
	_Atomic uint32_t executing;  /* the execs that are under way, or that replaced it */
	/* The key of an allocator that handed out a block which no hook had seen freed, or 0. */
	_Atomic uint64_t reusing_allocator;
	struct cb_scan_control scan;
	uint64_t address;     /* of this chunk, in the process */
	uint64_t block_table; /* the address of its cb_blocks */
	/* The offset of the log last pushed, and the last event's number: see mapping_log.h. */
	_Atomic uint64_t mapping_logs, mapping_events;
	_Alignas(CB_CACHE_LINE) struct cb_level level;
	_Atomic uint32_t peak_setter, peak_tick;
	_Alignas(CB_CACHE_LINE) struct cb_focus_level focus;
};

/* A chunk of nodes is cut into segments, each of which holds records of one thread. A record is
 * there once its key is. A parent precedes its children. */
#define CB_SEGMENT_SIZE 1024u

struct cb_nodes_chunk {
	_Atomic uint64_t next;	  /* the offset of the process's next chunk of nodes, or 0 */
	_Atomic uint32_t claimed; /* segments; it may rise past those that there are */
	uint32_t owners[];	  /* by segment; for the recorder alone */
};

#define CB_MOST_CHUNKS (1u << 14)
#define CB_RECORD_ALIGNMENT 16

/* The bytes of a process's chunk of nodes, by its number. */
static inline uint32_t cb_nodes_size(uint32_t number)
{
	if (!number)
		return CB_SMALLEST_UNIT - CB_SEGMENT_SIZE;
	return number < 6 ? CB_SMALLEST_UNIT << number : CB_LARGEST_CHUNK;
}

/* Where the segment that was claimed `index`th starts, which may be past the chunk's end. */
static inline uint64_t cb_segment_offset(uint32_t number, uint32_t index)
{
	uint32_t head = sizeof(struct cb_nodes_chunk) +
			cb_nodes_size(number) / CB_SEGMENT_SIZE * sizeof(uint32_t);
	return (head / CB_SEGMENT_SIZE + 1 + (uint64_t)index) * CB_SEGMENT_SIZE;
}

/* A reference finds a record within its process. It is never 0. */
static inline uint32_t cb_reference(uint32_t chunk, uint32_t offset)
{
	return chunk << 16 | offset / CB_RECORD_ALIGNMENT;
}

static inline uint32_t cb_reference_chunk(uint32_t reference)
{
	return reference >> 16;
}

static inline uint32_t cb_reference_offset(uint32_t reference)
{
	return (reference & 0xffff) * CB_RECORD_ALIGNMENT;
}

/* A node's key is a kind and a number. It is never 0. */
enum cb_key_kind {
	/* The number is a location: see cb_location_key(). */
	CB_KEY_RETURN = 1, /* a return address */
	CB_KEY_GUESSED,	   /* the same, but found by a frame pointer: frames may be missing */
	CB_KEY_EXACT,	   /* where a signal arrived, or a function that nothing called */
	CB_KEY_ENTRY,	   /* a watched function */
	CB_KEY_INLINED,	   /* one that -finstrument-functions reported, inlined or not */

	CB_KEY_FREED, /* what this thread freed of the tally with this reference */
	CB_KEY_GAP,   /* frames that cannot be had */
	CB_KEY_TASK,  /* a root, in a cb_task_record; the number is a tid, or 0 */
	/* Some of their parent's calls, and those calls' blocks. */
	CB_KEY_UNSIZED,
	CB_KEY_SIZE,  /* those that asked for this many bytes */
	CB_KEY_RANGE, /* those whose size has this many bits */
};

/* Sets of kinds, for cb_key_is(). */
enum {
	CB_KEYS_CALLER = 1 << CB_KEY_RETURN | 1 << CB_KEY_GUESSED,
	CB_KEYS_ENTRY = 1 << CB_KEY_ENTRY | 1 << CB_KEY_INLINED,
	CB_KEYS_LOCATION = CB_KEYS_CALLER | 1 << CB_KEY_EXACT | CB_KEYS_ENTRY,
	CB_KEYS_SIZE = 1 << CB_KEY_UNSIZED | 1 << CB_KEY_SIZE | 1 << CB_KEY_RANGE,
	CB_KEYS_TALLY = CB_KEYS_ENTRY | 1 << CB_KEY_FREED | CB_KEYS_SIZE, /* in a cb_tally */
};

/* No process has this much address space, so a request for it can only fail. */
#define CB_NO_SIZE (UINT64_C(1) << 47)
#define CB_KEY_BITS 60
#define CB_ADDRESS_BITS 40
/* A context has exact sizes for this many, and ranges for all others. */
#define CB_MOST_SIZES 1024

static inline uint64_t cb_key(enum cb_key_kind kind, uint64_t number)
{
	return (uint64_t)kind << CB_KEY_BITS | number;
}

static inline enum cb_key_kind cb_key_kind(uint64_t key)
{
	return (enum cb_key_kind)(key >> CB_KEY_BITS);
}

static inline bool cb_key_is(uint64_t key, unsigned kinds)
{
	return kinds >> cb_key_kind(key) & 1;
}

static inline uint64_t cb_key_number(uint64_t key)
{
	return key & ((UINT64_C(1) << CB_KEY_BITS) - 1);
}

/* With this bit, a CB_KEY_FREED tally holds all that its thread added to and took from the other
 * tally, and its share is of the focus's peak. */
#define CB_IN_FOCUS (UINT64_C(1) << 32)

static inline bool cb_key_is_in_focus(uint64_t key)
{
	return cb_key_kind(key) == CB_KEY_FREED && key & CB_IN_FOCUS;
}

/* Whether FOCUS and EXCLUDE keep a tally. Only the command can tell. */
enum cb_focus_verdict { CB_NO_VERDICT, CB_KEPT, CB_DROPPED };

/* A file, as the command numbered it, and an address as that file was linked. So a tree does not
 * depend on where libraries were loaded, or on whether they still are. Only the address's low
 * bits are kept, since the file tells the others. */
static inline uint64_t cb_location_key(enum cb_key_kind kind, uint32_t file, uint64_t address)
{
	return cb_key(kind, (uint64_t)file << CB_ADDRESS_BITS |
				    address % (UINT64_C(1) << CB_ADDRESS_BITS));
}

/* Marks the number of a location in no file, such as a JIT's code. The rest is its address. */
#define CB_NO_FILE (UINT64_C(1) << (CB_KEY_BITS - 1))

static inline uint32_t cb_key_file(uint64_t key)
{
	return (uint32_t)(cb_key_number(key) >> CB_ADDRESS_BITS);
}

/* `base` is where the key's file starts, as it was linked. */
static inline uint64_t cb_key_address(uint64_t key, uint64_t base)
{
	return base + (key - base) % (UINT64_C(1) << CB_ADDRESS_BITS);
}

struct cb_record {
	_Atomic uint64_t key;
	uint32_t parent, reference; /* a parent's is lower than its children's */
};

struct cb_task_record {
	struct cb_record record;
	char command[CB_COMMAND_SIZE];
};

/* Only its thread writes to it. Before `live` first changes after a new peak, it is saved in
 * `share`. So the tally's part of the peak is `share` if `peaks` equals the level's, and `live`
 * otherwise. */
struct cb_tally {
	struct cb_record record;
	union {
		_Atomic uint64_t calls;
		_Atomic uint64_t verdict; /* with CB_IN_FOCUS; the command writes it */
		_Atomic uint64_t lost;	  /* in any other CB_KEY_FREED tally: what a scan found */
	};
	union {
		_Atomic uint64_t bytes;
		_Atomic uint64_t direct; /* the part of `lost` that no other lost block leads to */
	};
	_Atomic uint64_t temporary;
	_Atomic int64_t live, share;
	_Atomic uint64_t peaks;
	/* For hints. The tally of a size leaves these to its parent. */
	_Atomic uint64_t regrown;   /* calls whose block replaced a smaller one */
	_Atomic uint32_t last_size; /* the low half of the last call's */
	_Atomic uint8_t sizes_vary;
	/* For the recorder alone. */
	uint8_t shrunk;		  /* see cb_is_regrowth() */
	uint16_t may_replace : 1; /* none of its blocks was freed since its last call */
	uint16_t sizes : 15;	  /* its children that are sizes, up to CB_MOST_SIZES */
};

static inline unsigned cb_record_size(uint64_t key)
{
	if (cb_key_is(key, CB_KEYS_TALLY))
		return sizeof(struct cb_tally);
	return cb_key_kind(key) == CB_KEY_TASK ? sizeof(struct cb_task_record)
					       : sizeof(struct cb_record);
}

/* Whether another record may start at this offset, within the segment that it has reached. A
 * segment ends in zeros, so what follows a record can always be read. */
static inline bool cb_segment_has_room(uint32_t offset)
{
	return -offset % CB_SEGMENT_SIZE > sizeof(struct cb_tally);
}

/* Asks what to patch in a module that was just loaded. */
struct cb_module_request {
	uint8_t build_id[CB_BUILD_ID_SIZE];
	uint32_t build_id_size;
	uint8_t is_program;
	uint32_t file;		  /* the answer: its number, */
	uint64_t plan, plan_size; /* and where its cb_plan lies, or 0 if it needs none */
	int32_t failure; /* the recorder's reply: 0, or the errno that stopped the patching */
	char path[PATH_MAX - 128];
};

enum cb_request_state { CB_ASKED, CB_ANSWERED, CB_APPLIED };

struct cb_request_chunk {
	struct cb_chunk chunk;
	_Atomic uint32_t state; /* a futex */
	uint32_t pid, count;
	uint64_t exec; /* the id of the exec that started this program, in its first request */
	struct cb_module_request modules[];
};

/* A plan is written as if its code lay at address 0 of the module. */
enum cb_fixup_kind {
	CB_FIX_DISTANCE,  /* 4 bytes, to an address of the module */
	CB_FIX_ADDRESS,	  /* 8 bytes, in the module */
	CB_FIX_COUNTDOWN, /* 4 bytes, from the thread pointer to the bytes until the next sample */
	CB_FIX_FILTER,	  /* 8 bytes: an array whose byte is 0 where no sampled block starts */
	CB_FIX_KEEPER,	  /* 8 bytes: the address of cb_keeper */
};

#define CB_FILTER_SIZE (1u << 18)
#define CB_FILTER_SHIFT 4
#define CB_FILTER_INDEX(address) (((address) >> CB_FILTER_SHIFT) % CB_FILTER_SIZE)

/* A place in the plan's code that refers to the module: 4 bytes that hold a distance, or 8 of
 * address. */
struct cb_fixup {
	uint32_t offset, kind;
};

/* Bytes of the module to replace. */
struct cb_edit {
	uint64_t address;
	uint8_t length;
	bool leads_to_code; /* the last four bytes hold a distance to the plan's code */
	uint8_t before[7], after[7];
};

/* Followed by its edits, its fixups and its code. */
struct cb_plan {
	uint32_t edit_count, fixup_count, code_size;
	/* The hooks of instrumented functions, by key, at this offset in the code. */
	uint32_t inlined, inlined_count;
	uint64_t instrumenter; /* the __cyg_profile_func_enter that it exports, or 0 */
};

/* Why the recorder cannot be loaded into a program. */
enum cb_skip_reason {
	CB_NOT_SKIPPED,
	CB_NO_SUCH_FILE, /* exec will fail */
	CB_STATIC,
	CB_SET_ID,
	CB_FOREIGN,   /* for another machine or C library */
	CB_NO_ACCESS, /* to the recorder or its memory */
	CB_OTHER_RUN, /* it is under a `callblame run` of its own */
	CB_SECCOMP,   /* a filter forbids what the recorder needs to start */
};

/* Announces an exec, or takes that back if it failed. One that is left over at the end, with no
 * request from its program, was not recorded. */
struct cb_exec_chunk {
	struct cb_chunk chunk;
	uint64_t id; /* see cb_exec_id() */
	uint8_t failed;
	uint32_t skip_reason;
	char path[PATH_MAX - 64];
};

#endif
