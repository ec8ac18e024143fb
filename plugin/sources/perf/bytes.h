/* A checked cursor over the bytes of a recording, and the layout of its records. */
#ifndef CALLBLAME_PERF_BYTES_H
#define CALLBLAME_PERF_BYTES_H

#include <linux/perf_event.h>

#include "callblame/util.h"

/* The records that perf adds to the kernel's. */
enum {
	CB_RECORD_ATTR = 64,
	CB_RECORD_TRACING_DATA = 66,
	CB_RECORD_BUILD_ID = 67,
	CB_RECORD_FINISHED_ROUND = 68,
	CB_RECORD_AUXTRACE_INFO = 70,
	CB_RECORD_AUXTRACE = 71,
	CB_RECORD_EVENT_UPDATE = 78,
	CB_RECORD_FEATURE = 80,
	CB_RECORD_COMPRESSED = 81,
	CB_RECORD_COMPRESSED2 = 83,
};

/* Unread bytes. Reading past their end gives zeros and sets `overrun`. */
struct cb_bytes {
	const uint8_t *at;
	size_t left;
	bool overrun;
};

static inline struct cb_bytes cb_bytes_of(const void *start, size_t length)
{
	return (struct cb_bytes){ start, length, false };
}

static inline struct cb_bytes cb_take(struct cb_bytes *bytes, uint64_t length)
{
	struct cb_bytes part = { bytes->at, MIN(length, bytes->left), bytes->left < length };
	bytes->overrun |= part.overrun;
	bytes->at += part.left;
	bytes->left -= part.left;
	return part;
}

static inline struct cb_bytes cb_take_words(struct cb_bytes *bytes, uint64_t count)
{
	return cb_take(bytes, MIN(count, UINT32_MAX) * sizeof(uint64_t));
}

static inline void cb_take_into(struct cb_bytes *bytes, void *value, size_t size)
{
	struct cb_bytes part = cb_take(bytes, size);
	if (part.overrun)
		memset(value, 0, size);
	else
		memcpy(value, part.at, size);
}

static inline uint32_t cb_take_u32(struct cb_bytes *bytes)
{
	uint32_t value;
	cb_take_into(bytes, &value, sizeof(value));
	return value;
}

static inline uint64_t cb_take_u64(struct cb_bytes *bytes)
{
	uint64_t value;
	cb_take_into(bytes, &value, sizeof(value));
	return value;
}

/* The length of the text that starts here. */
static inline size_t cb_text_length(struct cb_bytes bytes)
{
	return strnlen((const char *)bytes.at, bytes.left);
}

struct cb_raw_record {
	struct perf_event_header header;
	struct cb_bytes body; /* overrun if the record goes on past the bytes at hand */
};

/* False if the size is one that no record has. */
static inline bool cb_take_record(struct cb_bytes *bytes, struct cb_raw_record *ret)
{
	cb_take_into(bytes, &ret->header, sizeof(ret->header));
	ret->body = cb_take(bytes, (uint64_t)ret->header.size - sizeof(ret->header));
	return ret->header.size >= sizeof(ret->header);
}

static inline void cb_put_record(struct cb_buf *buf, const struct cb_raw_record *record)
{
	cb_buf_add(buf, (const char *)&record->header, sizeof(record->header));
	cb_buf_add(buf, (const char *)record->body.at, record->body.left);
}

#endif
