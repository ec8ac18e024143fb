#include "base/size.h"

#include <inttypes.h>

void cb_buf_size(struct cb_buf *buf, uint64_t bytes)
{
	if (bytes < 1024) {
		cb_buf_printf(buf, "%" PRIu64 " B", bytes);
		return;
	}
	const char *prefix = "KMGTPE";
	double tenths = (double)bytes * 10 / 1024;
	for (; tenths >= 10239.5; prefix++)
		tenths /= 1024;
	unsigned rounded = (unsigned)(tenths * 2 + 1) / 2;
	cb_buf_printf(buf, "%u.%u %ciB", rounded / 10, rounded % 10, *prefix);
}
