#include "passes/recorded_accounts.h"

#include "passes/recorded.h"
#include "sources/recorder/proc.h"

/* A new high is one that is larger by this fraction. */
#define STEP 50
/* A process has stopped growing if it rose by less than a step in this long. */
#define PLATEAU (8 * CB_MILLISECOND)
/* The next account waits for this many times the last one's cost: at a new high that has stopped
 * growing, at one that has not, and otherwise. */
#define PLATEAU_REST 4
#define GROWING_REST 20
#define ROUTINE_REST 50
/* A sampled run is meant to go unnoticed, so its accounts count as this much dearer. */
#define SAMPLED_COST 4
#define FIRST_INTERVAL (5 * CB_MILLISECOND)
#define MOST_ACCOUNTS 128
/* Of a small heap's peak, this much may never have been touched, as C++'s reserve for exceptions.
 */
#define UNTOUCHED (UINT64_C(128) << 10)

static bool is_higher(uint64_t bytes, uint64_t than)
{
	return bytes > than + than / STEP;
}

static bool has_stopped_growing(struct cb_process_accounts *accounts, uint64_t resident,
				uint64_t age)
{
	if (age < accounts->seen_at + PLATEAU)
		return false;
	bool stopped = !is_higher(resident, accounts->seen);
	accounts->seen = resident;
	accounts->seen_at = age;
	return stopped;
}

/* Of the thousands of short processes in a script, few can be the largest, and the others cost one
 * reading of statm. */
static bool is_due(const struct cb_accountant *accountant, struct cb_process_accounts *accounts,
		   uint64_t resident, uint64_t age, enum cb_occasion occasion)
{
	bool is_high = is_higher(resident, accounts->accounted) &&
		       (accountant->every_process ||
			is_higher(resident, accountant->highest + accountant->least_recorder));
	size_t count = accounts->series.count;
	if (occasion != CB_IF_DUE)
		return occasion == CB_FOR_SNAPSHOT || is_high || count;
	uint64_t rest = cb_clock_now() - accountant->last_end;
	bool stopped = has_stopped_growing(accounts, resident, age);
	if (is_high)
		return rest >= (stopped ? PLATEAU_REST : GROWING_REST) * accountant->last_cost;
	return rest >= ROUTINE_REST * accountant->last_cost &&
	       age >= (count ? accounts->series.items[count - 1].time : 0) +
			       MAX(accounts->interval, FIRST_INTERVAL);
}

/* When the series is full, the higher of each two stays. */
static struct cb_error *add_to_series(struct cb_process_accounts *accounts,
				      const struct cb_account *account)
{
	struct cb_account *series = accounts->series.items;
	if (accounts->series.count == MOST_ACCOUNTS) {
		accounts->series.count /= 2;
		accounts->interval = account->time / accounts->series.count;
		for (size_t i = 0; i < accounts->series.count; i++)
			series[i] = series[2 * i + (cb_account_total(&series[2 * i + 1]) >
						    cb_account_total(&series[2 * i]))];
	}
	return CB_PUSH(&accounts->series, *account);
}

static struct cb_error *replace(struct cb_blamed_account *kept,
				const struct cb_blamed_account *taken)
{
	kept->account = taken->account;
	kept->shares.count = 0;
	CB_EACH (share, &taken->shares)
		CB_TRY(CB_PUSH(&kept->shares, *share));
	return NULL;
}

/* Of highs that are nearly equal the first stays. It shows what the memory was needed for, where a
 * later one may show only that the allocator has not returned it. */
static struct cb_error *keep(struct cb_accountant *accountant, struct cb_process_accounts *accounts,
			     const struct cb_blamed_account *taken, uint64_t trees)
{
	uint64_t total = cb_account_total(&taken->account), recorder = taken->account.recorder;
	uint64_t highest = cb_account_total(&accounts->highest.account);
	accounts->recorder = recorder;
	recorder -= MIN(recorder, trees);
	accountant->highest = MAX(accountant->highest, total);
	if (!accountant->least_recorder || recorder < accountant->least_recorder)
		accountant->least_recorder = recorder;
	if (total > highest + highest / STEP / 2)
		CB_TRY(replace(&accounts->highest, taken));
	return add_to_series(accounts, &taken->account);
}

/* A program that tidies up may go from its peak to its exit between two looks. If the allocator
 * still holds all of that peak, the blocks of the peak are what the memory was needed for. */
static struct cb_error *look_back(const struct cb_accountant *accountant,
				  struct cb_blamed_account *highest,
				  struct cb_recorded_process *process)
{
	const uint64_t *parts = highest->account.parts;
	uint64_t held = parts[CB_IN_ALLOCATIONS] + parts[CB_IN_ALLOCATOR];
	CB_AUTO_FREE int64_t *live = calloc(process->trees.tallies.count + 1, sizeof(*live));
	if (!live)
		return &cb_no_memory;
	uint64_t now = cb_trees_live(&process->trees, CB_NOW, live);
	uint64_t peak = cb_trees_live(&process->trees, CB_AT_PEAK, live);
	if (peak <= now + now / 4 || peak > held + held / 4 + UNTOUCHED)
		return NULL;
	CB_SCOPED(cb_blamed_account, taken);
	CB_TRY(cb_account_take(&taken, accountant->session, process, CB_AT_PEAK));
	uint32_t ticks = process->trees.shared->peak_tick - process->head.start_tick;
	taken.account.time = MIN(ticks * CB_MILLISECOND + 1, highest->account.time - 1);
	return cb_account_total(&taken.account) ? replace(highest, &taken) : NULL;
}

struct cb_error *cb_accounts_consider(struct cb_accountant *accountant,
				      struct cb_process_accounts *accounts,
				      struct cb_recorded_process *process, uint64_t age,
				      enum cb_occasion occasion)
{
	bool too_young = occasion == CB_IF_DUE && age < FIRST_INTERVAL;
	if (!accountant->session->files.chooser.allocations || !process->is_local ||
	    process->ended || too_young ||
	    (occasion != CB_AT_EXIT && process->trees.shared->state != CB_RUNNING))
		return NULL;
	pid_t pid = (pid_t)process->head.pid;
	uint64_t resident = cb_proc_resident(pid).all, began = cb_clock_now(), kib;
	resident -= MIN(resident, process->trees.bytes);
	if (!resident || !is_due(accountant, accounts, resident, age, occasion))
		return NULL;
	CB_SCOPED(cb_blamed_account, taken);
	CB_TRY(cb_account_take(&taken, accountant->session, process, CB_NOW));
	accountant->last_end = cb_clock_now();
	bool samples = accountant->session->files.chooser.samples;
	accountant->last_cost = (accountant->last_end - began) * (samples ? SAMPLED_COST : 1);
	taken.account.time = age;
	if (occasion == CB_FOR_SNAPSHOT)
		CB_TRY(replace(&accounts->snapshot, &taken));
	if (!cb_account_total(&taken.account))
		return NULL;
	accounts->accounted = MAX(accounts->accounted, resident);
	if (occasion != CB_IF_DUE && cb_proc_status(pid, "VmHWM:", 10, &kib))
		accounts->high_water = (kib << 10) - MIN(kib << 10, taken.account.recorder);
	CB_TRY(keep(accountant, accounts, &taken, process->trees.bytes));
	bool is_last_high = occasion == CB_AT_EXIT && age && accounts->highest.account.time == age;
	return is_last_high ? look_back(accountant, &accounts->highest, process) : NULL;
}

const struct cb_blamed_account *cb_accounts_choose(const struct cb_process_accounts *accounts)
{
	return accounts->for_snapshot && cb_account_total(&accounts->snapshot.account)
		       ? &accounts->snapshot
		       : &accounts->highest;
}

struct cb_error *cb_accounts_fill(const struct cb_process_accounts *accounts, struct cb_heap *heap)
{
	const struct cb_account *chosen = &cb_accounts_choose(accounts)->account;
	heap->account = *chosen;
	heap->high_water = accounts->high_water;
	bool listed = false;
	CB_EACH (account, &accounts->series) {
		/* Thinning may have dropped it. */
		if (!listed && account->time > chosen->time)
			CB_TRY(CB_PUSH(&heap->accounts, *chosen));
		listed |= account->time >= chosen->time;
		CB_TRY(CB_PUSH(&heap->accounts, *account));
	}
	return NULL;
}

void cb_process_accounts_deinit(struct cb_process_accounts *accounts)
{
	cb_blamed_account_deinit(&accounts->highest);
	cb_blamed_account_deinit(&accounts->snapshot);
	free(accounts->series.items);
}
