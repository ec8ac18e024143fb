/* Takes the account of a process that still runs. smaps gives the kernel's total for each area. The
 * recorded mappings and blocks cut the areas into pieces, and pagemap shares each total out. */
#ifndef CALLBLAME_RECORDER_ACCOUNT_H
#define CALLBLAME_RECORDER_ACCOUNT_H

#include "callblame/account.h"
#include "callblame/value.h"
#include "sources/recorder/session.h"

struct cb_tally_share {
	uint32_t tally;
	enum cb_value value; /* CB_RESIDENT, its part CB_MAP_FILES, or CB_UNTOUCHED */
	uint64_t bytes;
};

/* Zero is empty. */
struct cb_blamed_account {
	struct cb_account account;
	CB_ARRAY(struct cb_tally_share) shares;
};

/* Fills an empty account, but for its time. It stays empty if the process cannot be read, or gave
 * up memory meanwhile. The process's trees and mappings are updated. The allocator's memory goes to
 * the blocks that were live at `moment`. */
struct cb_error *cb_account_take(struct cb_blamed_account *taken,
				 const struct cb_recorder_session *session,
				 struct cb_recorded_process *process, enum cb_moment moment);

void cb_blamed_account_deinit(struct cb_blamed_account *taken);

#endif
