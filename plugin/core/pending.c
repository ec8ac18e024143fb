/* Parts that are not written yet. */
#include "callblame/reader.h"
#include "callblame/writer.h"

#pragma GCC diagnostic ignored "-Wunused-parameter"

struct cb_error *cb_write_html(FILE *out, const struct cb_views *views, const struct cb_views *old)
{
	return cb_error_new("html is not written yet");
}
