/* The memory that the command shares with the recorder in each process of a run. Both come from
 * one build, and nothing here is ever stored.
 *
 * It is one sparse file: a header, then chunks. A process takes a chunk from the end, maps it,
 * fills in its head and pushes it on a list, which the command drains. Records are written before
 * they are counted as used, so a process may die at any instruction. */
#ifndef CALLBLAME_RECORDER_H
#define CALLBLAME_RECORDER_H

#include <linux/limits.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

#include "callblame/hook.h"

#define CB_SHARED_MAGIC "callblame recorder " CB_VERSION
#define CB_BUILD_ID_SIZE 20
#define CB_COMMAND_SIZE 16

struct cb_shared {
	char magic[48];
	char path[48];		/* by which a new program opens this memory */
	char library[PATH_MAX]; /* the recorder, as LD_PRELOAD can take it */
	uint64_t page_size, file_size;
	uint64_t pid_namespace; /* the command's */
	bool keep_sizes;	/* each context counts its calls by size */
	bool keep_tasks;	/* each thread gets a tree of its own */
	/* The command holds it. It is robust, so the kernel marks it if the command is killed. */
	pthread_mutex_t listener;
	_Atomic uint64_t end;	   /* of the chunks taken so far */
	_Atomic int64_t room;	   /* bytes that chunks may still take */
	_Atomic uint64_t newest;   /* the offset of the chunk last pushed, or 0 */
	_Atomic uint32_t doorbell; /* a futex that the command sleeps on */
	_Atomic uint32_t tick;	   /* the command's clock, in milliseconds */
	atomic_bool abandoned;	   /* the command has failed, and answers no more */
	atomic_bool out_of_room;   /* so calls went uncounted */
};

enum cb_chunk_kind { CB_CHUNK_PROCESS = 1, CB_CHUNK_NODES, CB_CHUNK_REQUEST, CB_CHUNK_EXEC };

struct cb_chunk {
	uint64_t next; /* the chunk pushed before it */
	uint64_t offset, size;
	uint64_t kind;
};

/* One for each program that a process runs, from its first watched call. */
/* NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): the heap has a cache line to itself */
struct cb_process_chunk {
	struct cb_chunk chunk;
	uint32_t pid, start_tick;
	uint32_t program; /* its file */
	bool pid_is_sure; /* when the command finds no such process, this one has ended */
	atomic_bool lifetimes_lost;
	char command[CB_COMMAND_SIZE];
	_Atomic uint64_t untracked; /* blocks that signal handlers took or freed unseen */
	/* The heap. These change under `lock`. */
	_Alignas(64) _Atomic uint32_t lock;
	_Atomic uint32_t peak_setter, peak_tick;
	_Atomic int64_t reserved; /* live bytes, and what each thread has in hand */
	_Atomic int64_t peak;
	_Atomic uint64_t peaks; /* how many there have been; see cb_tally */
};

/* A thread keeps up to this many bytes reserved, so that it seldom takes the heap's lock. */
#define CB_MOST_IN_HAND 4096

/* Records of one thread's tree. A parent precedes its children. */
struct cb_nodes_chunk {
	struct cb_chunk chunk;
	uint64_t process;      /* the offset of its chunk */
	_Atomic uint32_t used; /* bytes, from the start of the chunk */
	uint32_t number;       /* within that process */
};

#define CB_MOST_CHUNKS (1u << 16)
#define CB_RECORD_ALIGNMENT 16
#define CB_LARGEST_NODES_CHUNK (CB_RECORD_ALIGNMENT << 16)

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

/* A node's key is a kind and a number. */
enum cb_key_kind {
	/* The number is a location: see cb_location_key(). */
	CB_KEY_RETURN,	/* a return address */
	CB_KEY_GUESSED, /* the same, but found by a frame pointer: frames may be missing */
	CB_KEY_EXACT,	/* where a signal arrived, or a function that nothing called */
	/* These three are a cb_tally. */
	CB_KEY_ENTRY,	/* a watched function */
	CB_KEY_INLINED, /* one that told of its own entry, as -finstrument-functions makes it */
	CB_KEY_FREED,	/* no location: what this thread freed of the tally with this reference */
	CB_KEY_GAP,	/* frames that cannot be had */
	CB_KEY_TASK,	/* a root, in a cb_task_record; the number is a tid, or 0 */
	/* These are a cb_tally for some of their parent's calls, and for those calls' blocks. */
	CB_KEY_UNSIZED,
	CB_KEY_SIZE,  /* those that asked for this many bytes */
	CB_KEY_RANGE, /* those whose size has this many bits */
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

static inline uint64_t cb_key_number(uint64_t key)
{
	return key & ((UINT64_C(1) << CB_KEY_BITS) - 1);
}

/* A file, as the command numbered it, and an address as that file was linked. So a tree does not
 * depend on where libraries were loaded, or on whether they still are. */
static inline uint64_t cb_location_key(enum cb_key_kind kind, uint32_t file, uint64_t address)
{
	return cb_key(kind, (uint64_t)file << CB_ADDRESS_BITS | address);
}

static inline uint32_t cb_key_file(uint64_t key)
{
	return (uint32_t)(cb_key_number(key) >> CB_ADDRESS_BITS);
}

static inline uint64_t cb_key_address(uint64_t key)
{
	return key & ((UINT64_C(1) << CB_ADDRESS_BITS) - 1);
}

struct cb_record {
	uint64_t key;
	uint32_t parent, reference;
	/* For the recorder alone. */
	struct cb_record *last; /* the child last asked for */
	uint32_t children;
	uint32_t child_bits; /* one for the hash of each child's key */
};

struct cb_task_record {
	struct cb_record record;
	char command[CB_COMMAND_SIZE];
};

/* Before `live` first changes after a new peak, it is saved in `share`. So the tally's part of the
 * peak is `share` if `peaks` equals the process's, and `live` otherwise. */
struct cb_tally {
	struct cb_record record;
	uint64_t calls, bytes, temporary;
	int64_t live, share;
	uint64_t peaks;
};

static inline bool cb_key_is_size(uint64_t key)
{
	return cb_key_kind(key) >= CB_KEY_UNSIZED;
}

static inline bool cb_key_is_tally(uint64_t key)
{
	return (cb_key_kind(key) >= CB_KEY_ENTRY && cb_key_kind(key) <= CB_KEY_FREED) ||
	       cb_key_is_size(key);
}

static inline unsigned cb_record_size(uint64_t key)
{
	if (cb_key_is_tally(key))
		return sizeof(struct cb_tally);
	return cb_key_kind(key) < CB_KEY_TASK ? sizeof(struct cb_record)
					      : sizeof(struct cb_task_record);
}

/* Asks what to patch in a module that was just loaded. */
struct cb_module_request {
	char path[PATH_MAX - 128];
	uint8_t build_id[CB_BUILD_ID_SIZE];
	uint32_t build_id_size;
	bool is_program, can_patch;
	uint64_t plan, plan_size; /* the answer: where its cb_plan lies, or 0 */
	int32_t failure; /* the recorder's reply: 0, or the errno that stopped the patching */
};

enum cb_request_state { CB_ASKED, CB_ANSWERED, CB_APPLIED };

struct cb_request_chunk {
	struct cb_chunk chunk;
	_Atomic uint32_t state; /* a futex */
	uint32_t pid, count;
	struct cb_module_request modules[];
};

/* A hook is followed by this code, and that by the instructions that its patch displaced:
 *	lea UNDO(%rsp), %rsp; call *HANDLER(%rip); jz 1f; ret; 1:
 * The handler clears ZF if it has itself run the function. Its address starts the plan's code. */
#define CB_STUB_CALL_END 14
#define CB_STUB_SIZE 17

/* A plan is written as if its code lay at address 0 of the module. */
enum cb_fixup_kind { CB_FIX_DISTANCE, CB_FIX_ADDRESS };

/* A place in the plan's code that refers to the module: 4 bytes of distance, or 8 of address. */
struct cb_fixup {
	uint32_t offset, kind;
};

/* Bytes of the module to replace. */
struct cb_edit {
	uint64_t address;
	uint8_t length;
	bool leads_to_code; /* the last four bytes are a distance to the plan's code */
	uint8_t before[7], after[7];
};

/* Followed by its edits, its fixups and its code. */
struct cb_plan {
	uint32_t file;
	uint32_t edit_count, fixup_count, code_size;
	/* The hooks of instrumented functions, by key, at this offset in the code. */
	uint32_t inlined, inlined_count;
	uint64_t instrumenter; /* the __cyg_profile_func_enter that it exports, or 0 */
};

/* Why a program cannot take the recorder. */
enum cb_obstacle {
	CB_NO_OBSTACLE,
	CB_NO_SUCH_FILE, /* exec will fail */
	CB_STATIC,
	CB_SET_ID,
	CB_FOREIGN,   /* for another machine or C library */
	CB_NO_ACCESS, /* to the recorder or its memory */
	CB_OTHER_RUN, /* it is under a `callblame run` of its own */
};

/* Written before an exec, and settled by the new program's recorder or by the exec's failure. */
struct cb_exec_chunk {
	struct cb_chunk chunk;
	atomic_bool settled;
	uint32_t obstacle;
	char path[PATH_MAX - 64];
};

#endif
