/* How the command and the recorder share a scan for lost blocks. The recorder scans, inside the
 * process. The command holds the other threads with ptrace, and writes a brief. */
#ifndef CALLBLAME_SCAN_H
#define CALLBLAME_SCAN_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

enum cb_scan_result {
	CB_SCAN_NONE,
	CB_SCAN_DONE,
	CB_SCAN_UNTRACEABLE, /* ptrace is not allowed */
	CB_SCAN_UNSTOPPED,   /* a thread did not stop, or the process ended */
	CB_SCAN_NAMESPACE,   /* the command does not know its pid */
	CB_SCAN_SECCOMP,
	CB_SCAN_NO_PROC,
	CB_SCAN_NO_ROOM,
	CB_SCAN_TOO_WIDE,   /* too much is mapped to ask which pages were touched */
	CB_SCAN_UNANSWERED, /* the command was stopped */
	CB_SCAN_IN_FLIGHT,  /* the kernel may hold pointers that it does not show */
	CB_SCAN_QUEUED,	    /* a message waits where the scan cannot peek */
	CB_SCAN_RESULTS
};

/* Part of a process's chunk. */
struct cb_scan_control {
	/* Where a stopped thread can be sent to scan, and the top of a stack for it; or 0. */
	uint64_t entry, stack;
	uint32_t exiting; /* the tid of the thread that does */
	uint8_t alone;	  /* there is no other */
	/* The brief: its offset in the shared file, or 0 if it is empty. The threads come first. */
	uint64_t brief;
	uint32_t thread_count, heap_count, own_count, value_count;
	_Atomic uint32_t result; /* enum cb_scan_result */
};

/* Room for the general registers, and for x86-64's XSAVE area up to the end of AVX-512's, or
 * arm64's SVE registers of up to 512 bits. */
#define CB_GENERAL_WORDS 34
#define CB_REGISTER_WORDS (CB_GENERAL_WORDS + 336)

struct cb_held_thread {
	uintptr_t sp, tp; /* its stack pointer, less any red zone, and its thread pointer */
	bool is_main;
	uintptr_t registers[CB_REGISTER_WORDS];
};

/* After the threads come the allocators' mappings, and then the program's own, each by address.
 * Last come the values of the signals that wait for those threads. */
struct cb_addresses {
	uintptr_t start, end;
};

static inline uint64_t cb_brief_size(uint64_t threads, uint64_t spans, uint64_t values)
{
	return threads * sizeof(struct cb_held_thread) + spans * sizeof(struct cb_addresses) +
	       values * sizeof(uintptr_t);
}

#endif
