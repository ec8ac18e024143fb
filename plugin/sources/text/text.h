/* What the readers of text formats share. */
#ifndef CALLBLAME_TEXT_H
#define CALLBLAME_TEXT_H

#include "callblame/limits.h"
#include "callblame/read_text.h"
#include "sources/text/cache.h"

/* A frame of the stack last counted, and its node. */
struct cb_text_step {
	cb_frame frame;
	cb_node node;
};

/* One input, being read. */
struct cb_text {
	struct cb_profile *profile;
	struct cb_lines *lines;
	const struct cb_text_code *code; /* or NULL */
	struct cb_cache cache;
	CB_ARRAY(cb_frame) stack; /* the one being read, leaf first */
	struct cb_task task;	  /* its thread */
	uint64_t stacks;	  /* how many came before it */
	bool cut;		  /* the input ended inside it */
	bool at_entry;		  /* its latest frame is at the first instruction of a function */
	/* The previous stack, root first: the next one mostly starts the same way. */
	CB_ARRAY(struct cb_text_step) path;
	const struct cb_event *path_event;
	cb_node path_base;
	/* Lines that were passed over, though the format has no place for them. */
	uint64_t skipped, first_skipped;
	bool loss_reported;
};

/* One of the formats. */
struct cb_text_format {
	/* Whether a line could only be of this format. `after` is some of the text that follows. */
	bool (*recognise)(struct cb_span line, struct cb_span after);
	struct cb_error *(*read)(struct cb_text *text);
};

/* The start of the input, until the first line is read. */
struct cb_span cb_text_preview(const struct cb_text *text);

/* Calls `line` for each line and then `end`, which may be NULL, and adds the place to their errors.
 */
struct cb_error *cb_text_each_line(struct cb_text *text, void *context,
				   struct cb_error *(*line)(void *context, struct cb_span line),
				   struct cb_error *(*end)(void *context));

/* Deals with a line that is not the `expected` thing: an error, unless the input was cut there. */
struct cb_error *cb_text_refuse(struct cb_text *text, struct cb_span line, const char *expected);

/* Passes over a line that is not part of a stack, such as a title. The user is told. */
void cb_text_skip(struct cb_text *text, uint64_t number);

/* The same for the line last read. It cannot fail, and serves as a handler's result. */
static inline struct cb_error *cb_text_skip_line(struct cb_text *text)
{
	cb_text_skip(text, text->lines->number);
	return NULL;
}

/* Tells the user that the tracer reported a loss in this line. */
struct cb_error *cb_text_lost(struct cb_text *text, struct cb_span line);

struct cb_error *cb_text_parse_count(struct cb_span digits, uint64_t *ret);

#endif
