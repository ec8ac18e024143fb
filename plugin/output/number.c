#include "output/number.h"

#include <inttypes.h>

#include "base/size.h"

void cb_add_number(struct cb_buf *buf, enum cb_unit unit, struct cb_cell cell)
{
	if (unit == CB_UNIT_ADDRESS) {
		cb_buf_printf(buf, "0x%" PRIx64, cell.number);
	} else if (unit == CB_UNIT_PERCENT) {
		/* Not %f, whose decimal point follows the host's locale. */
		uint64_t hundredths = (uint64_t)(cell.percent * 200 + 1) / 2;
		cb_buf_printf(buf, "%" PRIu64 ".%02" PRIu64, hundredths / 100, hundredths % 100);
	} else {
		cb_buf_printf(buf, "%s%" PRIu64, cell.sign < 0 ? "-" : "", cell.number);
	}
}

static void add_time(struct cb_buf *buf, uint64_t ns)
{
	static const char *const units[] = { "us", "ms", " s" };
	size_t unit = 0;
	for (; ns >= 1000000 && unit + 1 < CB_COUNT(units); unit++)
		ns /= 1000;
	cb_buf_printf(buf, "%" PRIu64 ".%03" PRIu64 " %s", ns / 1000, ns % 1000, units[unit]);
}

void cb_add_readable(struct cb_buf *buf, enum cb_unit unit, struct cb_cell cell)
{
	cb_buf_puts(buf, cell.sign > 0 ? "+" : cell.sign < 0 ? "-" : "");
	cell.sign = 0;
	if (unit == CB_UNIT_TIME)
		add_time(buf, cell.number);
	else if (unit == CB_UNIT_BYTES)
		cb_buf_size(buf, cell.number);
	else
		cb_add_number(buf, unit, cell);
	cb_buf_puts(buf, unit == CB_UNIT_PERCENT ? "%" : "");
}
