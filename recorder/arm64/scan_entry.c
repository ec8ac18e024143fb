/* arm64 has no scan: it makes no cb_scan_offer, so the command asks for none. */
#include "recorder/scan_entry.h"

#include "recorder/exit.h"

void cb_scan_note_exit(const struct cb_call *call)
{
	(void)call;
}

void cb_scan_note_context(const struct cb_call *call)
{
	(void)call;
}

void cb_scan_at_exit(struct cb_call *call)
{
	(void)call;
	cb_exit();
}
