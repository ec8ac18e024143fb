#include "output/page_data.h"

#include "callblame/escape.h"
#include "page.h"

#define PIECE (1u << 20)

struct cb_error *cb_page_data_init(struct cb_page_data *data)
{
	if (!(data->memory = open_memstream(&data->packed, &data->packed_size)))
		return &cb_no_memory;
	return cb_gzip_init(&data->gzip, data->memory);
}

void cb_page_data_deinit(struct cb_page_data *data)
{
	cb_buf_deinit(&data->json);
	cb_gzip_deinit(&data->gzip);
	if (data->memory)
		fclose(data->memory);
	free(data->packed);
}

static void flush(struct cb_page_data *data)
{
	if (data->json.failed)
		return;
	cb_gzip_write(&data->gzip, data->json.data, (uint32_t)data->json.length);
	cb_buf_truncate(&data->json, 0);
}

static void begin(struct cb_page_data *data, const char *key)
{
	struct cb_buf *json = &data->json;
	if (json->length && !strchr("[{", json->data[json->length - 1]))
		cb_buf_puts(json, ",");
	if (json->length > PIECE)
		flush(data);
	if (key)
		cb_buf_printf(json, "\"%s\":", key);
}

void cb_page_raw(struct cb_page_data *data, const char *key, const char *json)
{
	begin(data, key);
	cb_buf_puts(&data->json, json);
}

void cb_page_flag(struct cb_page_data *data, const char *key, bool flag)
{
	cb_page_raw(data, key, flag ? "true" : "false");
}

void cb_page_number(struct cb_page_data *data, const char *key, uint64_t number)
{
	begin(data, key);
	cb_buf_number(&data->json, number);
}

void cb_page_text(struct cb_page_data *data, const char *key, const char *text)
{
	begin(data, key);
	cb_escape_json(&data->json, text ? text : "");
}

static void add_zeros(struct cb_page_data *data)
{
	if (!data->zeros)
		return;
	cb_page_raw(data, NULL, "-");
	cb_buf_number(&data->json, data->zeros);
	data->zeros = 0;
}

void cb_page_column_add(struct cb_page_data *data, uint64_t number)
{
	if (!number) {
		data->zeros++;
		return;
	}
	add_zeros(data);
	cb_page_number(data, NULL, number);
}

void cb_page_column_close(struct cb_page_data *data)
{
	add_zeros(data);
	cb_page_close(data, "]");
}

static void write_base64(FILE *out, const uint8_t *bytes, size_t size)
{
	static const char digits[] =
		"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
	for (size_t at = 0; at < size; at += 3) {
		uint32_t bits = 0;
		for (size_t i = at; i < at + 3; i++)
			bits = bits << 8 | (i < size ? bytes[i] : 0);
		for (size_t i = 0; i < 4; i++)
			putc_unlocked(at + i <= size ? digits[bits >> (18 - 6 * i) & 63] : '=',
				      out);
	}
}

struct cb_error *cb_page_finish(struct cb_page_data *data, FILE *out)
{
	CB_TRY(cb_buf_check(&data->json));
	flush(data);
	cb_gzip_finish(&data->gzip);
	/* A memory stream that cannot grow drops bytes, and does not set its error flag. */
	if (fflush(data->memory) || data->packed_size != data->gzip.stream.total_out)
		return &cb_no_memory;
	fwrite(page_head, 1, sizeof(page_head), out);
	write_base64(out, (const uint8_t *)data->packed, data->packed_size);
	fwrite(page_tail, 1, sizeof(page_tail), out);
	return NULL;
}
