/* When accounts are taken, with a simulated clock and process. The linker's --wrap puts them in. */
#include "tests/unit/test.h"

#include "passes/recorded.h"
#include "passes/recorded_accounts.h"
#include "sources/recorder/proc.h"
#include "tests/unit/recorder/random.h"

#define MIB (UINT64_C(1) << 20)
#define BASE (2 * MIB)
#define HIGH_LASTS (50 * CB_MILLISECOND)

static uint64_t now, worked;
/* From `start` on, the process grows to `bytes` in `rise`, holds them, and gives them back. */
static struct high {
	uint64_t bytes, start, rise;
} high;

static uint64_t resident(void)
{
	if (now < high.start || now > high.start + high.rise + HIGH_LASTS)
		return BASE;
	return BASE + high.bytes * MIN(now - high.start, high.rise) / high.rise;
}

uint64_t clock_now(void) __asm__("__wrap_cb_clock_now");
uint64_t clock_now(void)
{
	return now;
}

uint64_t clock_worked(void) __asm__("__wrap_cb_clock_worked");
uint64_t clock_worked(void)
{
	return worked;
}

struct cb_resident statm(void) __asm__("__wrap_cb_proc_resident");
struct cb_resident statm(void)
{
	return (struct cb_resident){ .all = resident() };
}

/* It costs half a millisecond and 10 ms for each GiB, and is empty if the memory went meanwhile. */
struct cb_error *take(struct cb_blamed_account *taken) __asm__("__wrap_cb_account_take");
struct cb_error *take(struct cb_blamed_account *taken)
{
	uint64_t bytes = resident(),
		 cost = CB_MILLISECOND / 2 + (bytes * 10 * CB_MILLISECOND >> 30);
	now += cost;
	worked += cost;
	taken->account.parts[CB_IN_MAPPINGS] = resident() < bytes ? 0 : bytes;
	return NULL;
}

/* The highest account, if the command looks after each pause. */
static uint64_t highest_found(uint64_t pause)
{
	static const struct cb_recorder_session session = { .files.chooser.allocations = true };
	static const struct cb_process_chunk shared = { .state = CB_RUNNING };
	struct cb_recorded_process process = { .trees.shared = &shared, .pid = 1 };
	struct cb_accountant accountant = { .session = &session };
	CB_SCOPED(cb_process_accounts, accounts);
	for (now = 0; now <= high.start + high.rise + HIGH_LASTS; now += pause)
		ok(cb_accounts_consider(&accountant, &accounts, &process, now, CB_IF_DUE));
	return cb_account_total(&cb_accounts_choose(&accounts)->account);
}

TEST(a_high_that_lasts_50_ms_is_found_within_5_percent)
{
	for (uint64_t seed = 0, round = 0; round < 5000; round++) {
		high.bytes = (1 + random_below(&seed, 256)) * MIB;
		high.start = random_below(&seed, 200 * CB_MILLISECOND);
		high.rise = 1 + random_below(&seed, 500 * CB_MILLISECOND);
		uint64_t pause = (1 + random_below(&seed, 20)) * CB_MILLISECOND;
		uint64_t top = BASE + high.bytes;
		assert_in_range(highest_found(pause), top - top / 20, top);
	}
}
