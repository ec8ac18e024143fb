/* Parts that are not written yet. */
#include "cli/cli.h"

#pragma GCC diagnostic ignored "-Wunused-parameter"

struct cb_error *cb_command_check(struct cb_command *command, int *status)
{
	return cb_error_new("check is not written yet");
}
