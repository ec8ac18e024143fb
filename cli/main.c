#include <malloc.h>

#include "cli/command.h"

int main(int argc, char **argv)
{
	/* Left to adapt, glibc puts large arrays in its heap, where they leave holes as they grow.
	 * The buffer of a text file stays there, so that the next file's is not faulted in anew. */
	mallopt(M_MMAP_THRESHOLD, 5 << 18);
	/* Else each scratch array is given back to the kernel, and the next is faulted in anew. */
	mallopt(M_TRIM_THRESHOLD, 4 << 20);
	/* The heap grows in fewer calls to brk(). */
	mallopt(M_TOP_PAD, 1 << 20);
	CB_SCOPED(cb_command, command);
	const struct cb_subcommand *subcommand = NULL;
	int status = CB_EXIT_DONE;
	struct cb_error *err = cb_command_parse(&command, argv + 1, (size_t)argc - 1, &subcommand);
	if (!err)
		err = subcommand->run(&command, &status);
	return err ? (int)cb_say_error(err) : status;
}
