/* What caller recovery needs to know about an instruction set. To support another, write one of
 * these and list it in arch.c. */
#ifndef CALLBLAME_PERF_ARCH_H
#define CALLBLAME_PERF_ARCH_H

#include "callblame/util.h"

/* The most bytes that a look at one place in the code needs. */
#define CB_GLANCE 8

/* A kernel may add the caller to a probe's chain, going by the probed instruction. */
enum cb_opening {
	CB_OPENS_OTHERWISE, /* no kernel adds it */
	CB_OPENS_FRAME,	    /* Linux 6.12 and later do, and some patched ones before */
	CB_OPENS_LANDING,   /* it depends on how the kernel was built */
	CB_OPENINGS,
};

/* What a function's code shows at first sight. */
struct cb_shape {
	size_t entry_end;   /* up to this offset, the stack is as the call left it */
	size_t framed_from; /* where its frame pointer is set up, or 0 if it never is */
	bool indirect;	    /* it may call through a pointer */
	bool imports;	    /* it may call another module without a stub */
};

struct cb_branch {
	int64_t target; /* from the function's start */
	bool call;	/* or else a jump */
};

struct cb_arch {
	const char *name; /* as uname prints it */
	/* Given the bytes before a return address: whether they end in a direct call, and how
	 * far from the return address it goes. */
	bool (*call_before)(const uint8_t code[CB_GLANCE], int64_t *distance);
	/* These three are given the bytes from an instruction on. */
	bool (*is_stub)(const uint8_t code[CB_GLANCE]);
	bool (*is_return)(const uint8_t code[CB_GLANCE]);
	enum cb_opening (*opening)(const uint8_t code[CB_GLANCE]);
	struct cb_shape (*shape)(const uint8_t *code, size_t length);
	/* Whether a direct branch may start at an offset. Saying so wrongly is harmless, since
	 * only a branch to a function's very start is believed. */
	bool (*branch_at)(const uint8_t *code, size_t length, size_t offset, struct cb_branch *ret);
};

extern const struct cb_arch cb_arch_x86_64;

/* NULL if callers cannot be recovered there. */
const struct cb_arch *cb_arch_find(const char *name);

#endif
