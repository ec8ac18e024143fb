#include "recorder/exit.h"

#include "recorder/thread.h"

/* Signals stay blocked, so no handler runs in a process that would already have ended. */
CB_COLD void cb_exit(const struct cb_call *call)
{
	(void)call;
	struct cb_process *process = cb_own_process();
	if (!process)
		return;
	cb_signals_block();
	struct cb_process_chunk *chunk = process->chunk;
	atomic_compare_exchange_strong(&chunk->state, &(uint32_t){ CB_RUNNING }, CB_EXITING);
	cb_shared->exiting = true;
	cb_shared_wait(&chunk->state, CB_EXITING);
}
