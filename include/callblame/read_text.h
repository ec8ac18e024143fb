/* Adds stacks in text to a profile. After an error the profile is fit only to be freed. */
#ifndef CALLBLAME_READ_TEXT_H
#define CALLBLAME_READ_TEXT_H

#include "callblame/lines.h"
#include "callblame/profile.h"

struct cb_frames;

/* A frame as `perf script` prints it. */
struct cb_printed_frame {
	const struct cb_function *function;
	uint64_t address; /* in the file, or in the process */
	uint64_t offset;  /* from the symbol's start */
	bool has_offset;
	bool exact; /* the CPU was there; else it may be a return address */
};

/* What the frame's file says about it. */
struct cb_examined_frame {
	const void *site; /* NULL if the file is not at hand, or is another build */
	bool frameless;	  /* a frame-pointer chain skips its caller */
	bool after_call;
};

/* The code of the files that a text names; see passes/recover/printed.h. */
struct cb_text_code {
	struct cb_error *(*examine)(void *context, const struct cb_printed_frame *frame,
				    struct cb_examined_frame *ret);
	/* Appends the frames that a chain skipped between two sites, from the inside out. */
	struct cb_error *(*recover)(void *context, const void *inner, const void *outer,
				    struct cb_frames *frames);
	void *context;
	bool blames; /* a report may name callers, so the user is told if they cannot be checked */
};

/* Stacks as text, from the first line. CB_SOURCE_AUTO recognises the format by its content. With no
 * `code`, sampled stacks are taken as they stand. */
struct cb_error *cb_read_text(struct cb_profile *profile, struct cb_lines *lines,
			      enum cb_source source, const struct cb_text_code *code);

#endif
