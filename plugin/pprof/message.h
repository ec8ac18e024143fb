/* A pprof message, held compactly.
 *
 * Unpacked whole, a message can take protobuf-c fifty times its size. But each of its top-level
 * fields is a valid message too, so protobuf-c is given one such record at a time. */
#ifndef CALLBLAME_PPROF_MESSAGE_H
#define CALLBLAME_PPROF_MESSAGE_H

#include "callblame/lines.h"
#include "pprof/format.h"

struct cb_pprof_type {
	int64_t type, unit;
};

/* These three start with their ids. */
struct cb_pprof_mapping {
	uint64_t id;
	uint64_t bias; /* an address less this is an offset in the file */
	int64_t filename, build_id;
};

struct cb_pprof_function {
	uint64_t id;
	int64_t name, system_name, filename, start_line;
};

struct cb_pprof_location {
	uint64_t id, mapping_id, address;
	uint32_t first_line, line_count;
	bool gap;
};

struct cb_pprof_line {
	uint64_t function_id, symbol_start, offset;
	uint32_t line, marks;
};

/* It gets its shares and series from the samples. */
struct cb_pprof_heap {
	uint64_t sample_type;
	int64_t command;
	struct cb_heap heap;
};

/* Zero is empty. */
struct cb_pprof {
	CB_ARRAY(struct cb_pprof_type) types;
	CB_ARRAY(struct cb_pprof_mapping) mappings;
	CB_ARRAY(struct cb_pprof_function) functions;
	CB_ARRAY(struct cb_pprof_location) locations;
	CB_ARRAY(struct cb_pprof_line) lines;
	CB_ARRAY(struct cb_pprof_heap) heaps;
	CB_ARRAY(int64_t) comments;
	CB_ARRAY(uint32_t) strings; /* offsets in `text` */
	struct cb_buf text;
	/* Still packed: they may come before the tables that they refer to. */
	struct cb_buf samples;
	size_t sample_count;
	bool drops_frames;
	uint64_t time, duration, period; /* 0 if absent or negative */
};

/* 0 for a number that can be no line's, such as Java's -1. */
static inline uint32_t cb_pprof_line_number(int64_t number)
{
	return number > 0 && number <= UINT32_MAX ? (uint32_t)number : 0;
}

/* Reads to the end of the input. */
struct cb_error *cb_pprof_load(struct cb_pprof *pprof, struct cb_lines *input);
void cb_pprof_deinit(struct cb_pprof *pprof);

struct cb_error *cb_pprof_string(const struct cb_pprof *pprof, int64_t index, const char **ret);

/* The same, but NULL for an empty string. */
struct cb_error *cb_pprof_optional(const struct cb_pprof *pprof, int64_t index, const char **ret);

/* Sets *ret to the index of the mapping, function or location that has an id. */
#define CB_PPROF_FIND(table, what, id, ret)                                                        \
	cb_pprof_find((table)->items, (table)->count, sizeof(*(table)->items), what, id, ret)
struct cb_error *cb_pprof_find(const void *items, size_t count, size_t size, const char *what,
			       uint64_t id, size_t *ret);

/* Calls `handle` for each sample, and adds the sample's number to its errors. */
struct cb_error *cb_pprof_samples(const struct cb_pprof *pprof,
				  struct cb_error *(*handle)(void *context,
							     const CbPb__Sample *sample),
				  void *context);

#endif
