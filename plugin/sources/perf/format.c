#include "sources/perf/format.h"

static const struct {
	const char *name;
	enum cb_probe_field field;
} known[] = {
	{ "__probe_ip", CB_FIELD_ADDRESS },
	{ "__probe_func", CB_FIELD_FUNCTION },
	{ "caller", CB_FIELD_CALLER },
	{ "size", CB_FIELD_SIZE },
	{ "bytes", CB_FIELD_SIZE },
	{ "count", CB_FIELD_COUNT },
	{ "bytes_req", CB_FIELD_SIZE },
	{ "nmemb", CB_FIELD_COUNT },
	{ "symbol_crc", CB_FIELD_SYMBOL_CRC },
	{ "frame", CB_FIELD_FRAME },
	{ "block", CB_FIELD_BLOCK },
	{ "place", CB_FIELD_PLACE },
	{ "result", CB_FIELD_RESULT },
	{ "pool", CB_FIELD_POOL },
	{ "length", CB_FIELD_LENGTH },
	{ "forwards", CB_FIELD_FORWARDS },
};

static uint64_t number_after(const char *line, const char *key)
{
	const char *found = strstr(line, key);
	return found ? strtoull(found + strlen(key), NULL, 10) : 0;
}

/* "\tfield:u64 caller;\toffset:16;\tsize:8;\tsigned:0;" */
static void read_field(struct cb_probe_format *format, char *line)
{
	char *place = line;
	const char *declaration = strsep(&place, ";");
	const char *name = strrchr(declaration, ' ');
	if (!place || !name || strchr(declaration, '['))
		return;
	uint64_t offset = number_after(place, "offset:"), width = number_after(place, "size:");
	if (offset > UINT16_MAX || (width != 1 && width != 2 && width != 4 && width != 8))
		return;
	for (size_t i = 0; i < CB_COUNT(known); i++) {
		if (strcmp(name + 1, known[i].name))
			continue;
		format->fields[known[i].field].offset = (uint32_t)offset;
		format->fields[known[i].field].width = (uint32_t)width;
	}
}

struct cb_error *cb_probe_formats_parse(struct cb_probe_formats *formats, const char *bytes,
					size_t length)
{
	struct cb_probe_format *format = NULL;
	const char *end;
	while (length && (end = memchr(bytes, '\n', length))) {
		char line[256] = "";
		size_t width = (size_t)(end - bytes);
		if (width < sizeof(line))
			memcpy(line, bytes, width);
		bytes += width + 1;
		length -= width + 1;

		uint64_t id;
		if (cb_starts_with(line, "ID: ") && cb_parse_u64(line + strlen("ID: "), &id)) {
			CB_TRY(CB_PUSH(formats, (struct cb_probe_format){ .id = id }));
			format = &formats->items[formats->count - 1];
		} else if (format && cb_starts_with(line, "\tfield:")) {
			read_field(format, line);
		}
	}
	return NULL;
}

struct cb_error *cb_probe_formats_read(struct cb_probe_formats *formats, const char *path)
{
	char text[8192];
	CB_AUTO_CLOSE FILE *file = fopen(path, "re");
	return file ? cb_probe_formats_parse(formats, text, fread(text, 1, sizeof(text), file))
		    : NULL;
}

const struct cb_probe_format *cb_probe_formats_find(const struct cb_probe_formats *formats,
						    uint64_t id)
{
	CB_EACH (format, formats)
		if (format->id == id)
			return format;
	return NULL;
}

enum cb_step_kind cb_probe_step(const struct cb_probe_format *format)
{
	if (!format->fields[CB_FIELD_FRAME].width)
		return CB_NO_STEP;
	if (format->fields[CB_FIELD_RESULT].width)
		return CB_STEP_RETURN;
	if (format->fields[CB_FIELD_SIZE].width)
		return CB_STEP_ALLOCATE;
	return format->fields[CB_FIELD_BLOCK].width ? CB_STEP_FREE : CB_NO_STEP;
}

bool cb_probe_value(const struct cb_probe_format *format, enum cb_probe_field field,
		    const void *raw, size_t length, uint64_t *ret)
{
	size_t offset = format->fields[field].offset, width = format->fields[field].width;
	if (!width || offset + width > length)
		return false;
	union {
		uint8_t u8;
		uint16_t u16;
		uint32_t u32;
		uint64_t u64;
	} value = { .u64 = 0 };
	memcpy(&value, (const char *)raw + offset, width);
	*ret = width == 8 ? value.u64 : width == 4 ? value.u32 : width == 2 ? value.u16 : value.u8;
	return true;
}
