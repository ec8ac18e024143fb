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

/* Sizes within this fraction of each other count as one. */
#define CB_SIZE_STEP 50

static inline bool cb_is_higher(uint64_t bytes, uint64_t than)
{
	return bytes > than + than / CB_SIZE_STEP;
}

/* Fills an empty account, but for its time. It stays empty if the process cannot be read, or gave
 * up memory meanwhile. The process's trees and mappings are updated.
 * If the heap has only shrunk since its peak, and the allocator still holds that, `at_peak` gets
 * the same bytes with the blocks of the peak. It may be NULL. */
struct cb_error *cb_account_take(struct cb_blamed_account *taken, struct cb_blamed_account *at_peak,
				 const struct cb_recorder_session *session,
				 struct cb_recorded_process *process);

struct cb_error *cb_blamed_account_copy(struct cb_blamed_account *to,
					const struct cb_blamed_account *from);

void cb_blamed_account_deinit(struct cb_blamed_account *taken);

#endif
