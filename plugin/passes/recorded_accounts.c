#include "passes/recorded_accounts.h"

#include "passes/recorded.h"
#include "sources/recorder/proc.h"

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

static bool has_stopped_growing(struct cb_process_accounts *accounts, uint64_t resident,
				uint64_t age)
{
	if (age < accounts->seen_at + PLATEAU)
		return false;
	bool stopped = !cb_is_higher(resident, accounts->seen);
	accounts->seen = resident;
	accounts->seen_at = age;
	return stopped;
}

/* Of the thousands of short processes in a script, few can be the largest, and the others cost one
 * reading of statm. */
static bool is_new_high(const struct cb_accountant *accountant,
			const struct cb_process_accounts *accounts, uint64_t resident)
{
	return cb_is_higher(resident, accounts->accounted) &&
	       (accountant->every_process ||
		cb_is_higher(resident, accountant->highest + accountant->least_recorder));
}

struct look {
	uint64_t resident, age;
	bool is_high, has_stopped;
};

static bool is_due(const struct cb_accountant *accountant,
		   const struct cb_process_accounts *accounts, struct look look,
		   enum cb_occasion occasion)
{
	size_t count = accounts->series.count;
	if (occasion != CB_IF_DUE)
		return occasion == CB_FOR_SNAPSHOT || look.is_high || count;
	uint64_t rest = cb_clock_now() - accountant->last_end, needed = ROUTINE_REST;
	/* The account of a high may have come just before its top. */
	if (look.is_high ||
	    (accounts->was_high && look.has_stopped && look.resident > accounts->accounted))
		needed = look.has_stopped ? PLATEAU_REST : GROWING_REST;
	else if (look.age < (count ? accounts->series.items[count - 1].time : 0) +
				    MAX(accounts->interval, FIRST_INTERVAL))
		return false;
	return rest >= needed * accountant->last_cost;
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

static uint64_t blamed_bytes(const struct cb_blamed_account *taken)
{
	return taken->account.parts[CB_IN_ALLOCATIONS] + taken->account.parts[CB_IN_MAPPINGS];
}

/* Of highs that are nearly equal the first stays if it blames more. It shows what the memory was
 * needed for, where the later one shows only that the allocator has not returned it. */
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
	bool blames_less = blamed_bytes(taken) < blamed_bytes(&accounts->highest);
	return total > highest + (blames_less ? highest / CB_SIZE_STEP / 2 : 0)
		       ? cb_blamed_account_copy(&accounts->highest, taken)
		       : NULL;
}

/* Less the trees. */
static uint64_t read_resident(struct cb_process_accounts *accounts,
			      const struct cb_recorded_process *process)
{
	uint64_t peaks = process->trees.shared->level.peaks;
	uint64_t resident = cb_proc_resident(process->pid).all;
	resident -= MIN(resident, process->trees.bytes);
	if (accounts->peaks != peaks)
		accounts->after_peak = resident;
	accounts->peaks = peaks;
	return resident;
}

struct cb_error *cb_accounts_consider(struct cb_accountant *accountant,
				      struct cb_process_accounts *accounts,
				      struct cb_recorded_process *process, uint64_t age,
				      enum cb_occasion occasion)
{
	bool too_young = occasion == CB_IF_DUE && age < FIRST_INTERVAL;
	if (!accountant->session->files.chooser.allocations || !process->pid || process->ended ||
	    too_young || (occasion != CB_AT_EXIT && process->trees.shared->state != CB_RUNNING))
		return NULL;
	uint64_t resident = read_resident(accounts, process), kib;
	if (!resident)
		return NULL;
	struct look look = { resident, age, is_new_high(accountant, accounts, resident),
			     occasion == CB_IF_DUE &&
				     has_stopped_growing(accounts, resident, age) };
	if (!is_due(accountant, accounts, look, occasion))
		return NULL;
	if (occasion == CB_IF_DUE)
		accounts->was_high = look.is_high;
	CB_SCOPED(cb_blamed_account, taken);
	CB_SCOPED(cb_blamed_account, at_peak);
	uint64_t began = cb_clock_worked();
	CB_TRY(cb_account_take(&taken, resident > accounts->accounted ? &at_peak : NULL,
			       accountant->session, process));
	accountant->last_end = cb_clock_now();
	bool samples = accountant->session->files.chooser.samples;
	accountant->last_cost = (cb_clock_worked() - began) * (samples ? SAMPLED_COST : 1);
	taken.account.time = age;
	if (occasion == CB_FOR_SNAPSHOT)
		CB_TRY(cb_blamed_account_copy(&accounts->snapshot, &taken));
	if (!cb_account_total(&taken.account))
		return NULL;
	accounts->accounted = MAX(accounts->accounted, resident);
	if (occasion != CB_IF_DUE && cb_proc_status(process->pid, "VmHWM:", 10, &kib))
		accounts->high_water = (kib << 10) - MIN(kib << 10, taken.account.recorder);
	/* The heap may fall between two looks. Unless the process was seen to grow after its peak,
	 * the blocks of that peak are what the memory was needed for. */
	const struct cb_process_chunk *shared = process->trees.shared;
	bool looks_back = cb_account_total(&at_peak.account) &&
			  (shared->level.peaks != accounts->peaks ||
			   !cb_is_higher(resident, accounts->after_peak));
	uint32_t ticks = shared->peak_tick - process->head.start_tick;
	at_peak.account.time = MIN(ticks * CB_MILLISECOND + 1, age - 1);
	CB_TRY(keep(accountant, accounts, looks_back ? &at_peak : &taken, process->trees.bytes));
	return add_to_series(accounts, &taken.account);
}

const struct cb_blamed_account *cb_accounts_choose(const struct cb_process_accounts *accounts)
{
	return accounts->for_snapshot && cb_account_total(&accounts->snapshot.account)
		       ? &accounts->snapshot
		       : &accounts->highest;
}

void cb_accounts_begin_at(struct cb_process_accounts *accounts, uint64_t age)
{
	size_t kept = 0;
	CB_EACH (account, &accounts->series) {
		if (account->time < age)
			continue;
		account->time -= age;
		accounts->series.items[kept++] = *account;
	}
	accounts->series.count = kept;
	accounts->highest.account.time -= MIN(accounts->highest.account.time, age);
	accounts->snapshot.account.time -= MIN(accounts->snapshot.account.time, age);
	accounts->high_water = 0;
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
