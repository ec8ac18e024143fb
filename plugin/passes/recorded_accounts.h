/* Decides when to take a process's account, and keeps the highest. An account costs about 10 ms for
 * each resident GiB, so statm's cheap total is watched in between. */
#ifndef CALLBLAME_PASSES_RECORDED_ACCOUNTS_H
#define CALLBLAME_PASSES_RECORDED_ACCOUNTS_H

#include "callblame/heap.h"
#include "sources/recorder/account.h"

/* What all processes share. Zero, given the first two, is ready. Times are in nanoseconds. */
struct cb_accountant {
	const struct cb_recorder_session *session;
	bool every_process;	 /* has its high taken, and not only one that may be the largest */
	uint64_t highest;	 /* total of any account */
	uint64_t least_recorder; /* share of any account, less the trees; or 0 */
	uint64_t last_end;	 /* of the last account, on the monotonic clock */
	uint64_t last_cost;	 /* in processor time, which a busy machine does not stretch */
};

/* One process's. Zero is empty. */
struct cb_process_accounts {
	struct cb_blamed_account highest, snapshot;
	CB_ARRAY(struct cb_account) series;
	uint64_t interval;	/* between those that are taken for the series alone */
	uint64_t accounted;	/* the most that statm said when one was taken, less the trees */
	uint64_t seen, seen_at; /* what it said a little earlier, and the process's age then */
	uint64_t peaks,
		after_peak;  /* the heap's last known peak, and what statm first said after */
	uint64_t high_water; /* see cb_heap */
	uint64_t recorder;   /* its share in the last */
	bool was_high;	     /* the last that was due */
	bool for_snapshot;
};

enum cb_occasion { CB_IF_DUE, CB_AT_EXIT, CB_FOR_SNAPSHOT };

/* `age` is the process's. See cb_account_take(). */
struct cb_error *cb_accounts_consider(struct cb_accountant *accountant,
				      struct cb_process_accounts *accounts,
				      struct cb_recorded_process *process, uint64_t age,
				      enum cb_occasion occasion);

/* The account to report: the last snapshot's if that is wanted and was taken, or else the highest.
 */
const struct cb_blamed_account *cb_accounts_choose(const struct cb_process_accounts *accounts);

/* Forgets what came before the process had this age, and counts the times from there. */
void cb_accounts_begin_at(struct cb_process_accounts *accounts, uint64_t age);

/* Gives a heap that account and the series. The shares are left to the caller. */
struct cb_error *cb_accounts_fill(const struct cb_process_accounts *accounts, struct cb_heap *heap);

void cb_process_accounts_deinit(struct cb_process_accounts *accounts);

#endif
