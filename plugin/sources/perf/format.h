/* The kernel's description of a trace event: where a probe's values lie in its raw data. */
#ifndef CALLBLAME_PERF_FORMAT_H
#define CALLBLAME_PERF_FORMAT_H

#include "sources/heap_step.h"

enum cb_probe_field {
	CB_FIELD_ADDRESS,  /* of the probe; only in an entry probe */
	CB_FIELD_FUNCTION, /* that returned; only in a return probe */
	CB_FIELD_CALLER,
	CB_FIELD_SIZE,
	CB_FIELD_COUNT,
	CB_FIELD_SYMBOL_CRC, /* which of the function's names was probed */
	/* For lifetimes: see cb_heap_step. */
	CB_FIELD_FRAME, /* the stack pointer */
	CB_FIELD_BLOCK,
	CB_FIELD_PLACE,
	CB_FIELD_RESULT,
	CB_FIELD_POOL,	   /* its number among those of WATCH, or 0 */
	CB_FIELD_LENGTH,   /* that munmap frees */
	CB_FIELD_FORWARDS, /* as in the free's cb_heap_rule */
	CB_FIELDS,
};

struct cb_probe_format {
	uint64_t id; /* the event's attr.config */
	struct {
		uint32_t offset, width; /* the width of a missing field is 0 */
	} fields[CB_FIELDS];
};

struct cb_probe_formats {
	struct cb_probe_format *items;
	size_t count, capacity;
};

/* Adds each format that stands among these bytes: a tracefs file, or perf's tracing data. */
struct cb_error *cb_probe_formats_parse(struct cb_probe_formats *formats, const char *bytes,
					size_t length);

/* The same for a tracefs file, if it can be read. */
struct cb_error *cb_probe_formats_read(struct cb_probe_formats *formats, const char *path);

/* The result, which may be NULL, lasts until the next change. */
const struct cb_probe_format *cb_probe_formats_find(const struct cb_probe_formats *formats,
						    uint64_t id);

/* False if the probe has no such field, or the raw data is too short for it. */
bool cb_probe_value(const struct cb_probe_format *format, enum cb_probe_field field,
		    const void *raw, size_t length, uint64_t *ret);

/* What the probe's hits do to the heap, by the fields that it has. */
enum cb_step_kind cb_probe_step(const struct cb_probe_format *format);

#endif
