/* Writes the page around its JSON, which is gzipped and then spelt in base64. It is compressed a
 * piece at a time, since it may be too large to hold. page/data.js reads it back. */
#ifndef CALLBLAME_OUTPUT_PAGE_DATA_H
#define CALLBLAME_OUTPUT_PAGE_DATA_H

#include "callblame/util.h"
#include "pprof/gzip.h"

/* Zero is closed. It must not move while it is open. */
struct cb_page_data {
	struct cb_buf json; /* the part that is not compressed yet */
	uint64_t zeros;	    /* of the open column, that are not in `json` yet */
	struct cb_gzip gzip;
	FILE *memory; /* open_memstream() on the next two */
	char *packed;
	size_t packed_size;
};

struct cb_error *cb_page_data_init(struct cb_page_data *data);
void cb_page_data_deinit(struct cb_page_data *data);

/* Each starts a member, or with a NULL key an item of a list. */
void cb_page_raw(struct cb_page_data *data, const char *key, const char *json);
void cb_page_flag(struct cb_page_data *data, const char *key, bool flag);
void cb_page_number(struct cb_page_data *data, const char *key, uint64_t number);
void cb_page_text(struct cb_page_data *data, const char *key, const char *text); /* NULL is "" */

/* A column is a list of numbers in which -N stands for N zeros. It opens like any list. */
void cb_page_column_add(struct cb_page_data *data, uint64_t number);
void cb_page_column_close(struct cb_page_data *data);

/* Appends closing brackets. */
static inline void cb_page_close(struct cb_page_data *data, const char *brackets)
{
	cb_buf_puts(&data->json, brackets);
}

/* Writes the whole page. */
struct cb_error *cb_page_finish(struct cb_page_data *data, FILE *out);

#endif
