/* The highest of many noisy estimates is too high. So there are two independent samples: the
 * counted one gives every amount, and the timing one chooses the moment of the peak. One countdown
 * at twice the rate serves both. */
#include "recorder/sampling.h"

#include <sys/param.h>

#include "callblame/sample_weight.h"
#include "recorder/heap.h"
#include "recorder/rule.h"

enum { COUNTED = 1, TIMING = 2 };

/* In the timing table, where a block needs no tally. */
#define ANY_TALLY 1

static struct sampling {
	/* By CB_FILTER_INDEX(): how many sampled blocks are there. It sticks at its highest. */
	_Atomic uint8_t filter[CB_FILTER_SIZE];
	struct cb_blocks timing, of_classes[2];
} * sampling;

static uint64_t period;

bool cb_sampling_init(void)
{
	period = MIN(cb_shared->sampling_period, CB_LONGEST_PERIOD);
	return !period || (sampling = cb_pages_take(sizeof(*sampling)));
}

const void *cb_sampling_filter(void)
{
	return sampling;
}

/* SplitMix64. */
static uint64_t next_random(void)
{
	uint64_t bits = cb_local.random += UINT64_C(0x9e3779b97f4a7c15);
	bits = (bits ^ bits >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
	bits = (bits ^ bits >> 27) * UINT64_C(0x94d049bb133111eb);
	return bits ^ bits >> 31;
}

/* Exponential, or a periodic program would alias. Each squaring gives a bit of the logarithm. */
static uint64_t draw_interval(void)
{
	const uint64_t half_of_ln2 = 5814540; /* with 24 bits after the point */
	uint64_t uniform = next_random() | 1, whole = (uint64_t)__builtin_clzll(uniform);
	uint64_t mantissa = uniform << whole >> 32, minus_log2 = (whole + 1) << 24;
	for (uint64_t bit = 1 << 23; bit; bit /= 2) {
		mantissa = mantissa * mantissa >> 31;
		minus_log2 -= bit * (mantissa >> 32);
		mantissa >>= mantissa >> 32;
	}
	return (uint64_t)((unsigned __int128)(minus_log2 * half_of_ln2) * period >> 48);
}

/* Counts a block's bytes down, and returns the samples that it is in. */
static uint8_t choose_samples(uint64_t size)
{
	if (size >= CB_NO_SIZE)
		return 0;
	if (cb_local.countdown > size) {
		cb_local.countdown -= size + 1;
		return 0;
	}
	cb_local.countdown = draw_interval();
	/* Of the blocks that are in either, 1 in 2 * weight - 1 is in both. */
	uint64_t one = 1 << CB_WEIGHT_BITS, bits = next_random();
	if (bits / 2 % (2 * cb_sample_weight(size, period) - one) < one)
		return COUNTED | TIMING;
	return bits % 2 ? COUNTED : TIMING;
}

/* Changes with each allocation on this thread. */
static uint32_t progress(void)
{
	return (uint32_t)(cb_local.countdown + cb_local.random);
}

static void change_filter(uintptr_t address, int change)
{
	_Atomic uint8_t *entry = &sampling->filter[CB_FILTER_INDEX(address)];
	for (uint8_t old = *entry;
	     old != UINT8_MAX && !atomic_compare_exchange_weak(entry, &old, old + change);)
		;
}

/* A class's block may start where its arena does, so those are kept apart. */
static struct cb_blocks *table_of(struct cb_thread *thread, const struct cb_call *call,
				  unsigned sample)
{
	if (call->hook->has_own_pool)
		return &sampling->of_classes[sample == TIMING];
	return sample == COUNTED ? &thread->process->blocks : &sampling->timing;
}

static void change_heap(struct cb_thread *thread, unsigned sample, struct cb_block block, int sign)
{
	uint64_t bytes = block.tally ? cb_sample_bytes(block.size, period) : 0;
	if (bytes && sample == COUNTED)
		cb_tally_change(thread, block.tally, sign * (int64_t)bytes);
	else if (bytes)
		cb_credit_change(thread, -sign * (int64_t)bytes, bytes);
}

/* Sets *old to the block, and returns the samples that it was in. */
static uint8_t take_block(struct cb_thread *thread, const struct cb_call *call, uintptr_t address,
			  struct cb_block *old)
{
	uint8_t samples = 0;
	for (unsigned sample = TIMING; sample; sample--) {
		struct cb_block block = cb_cells_take(
			cb_blocks_find(table_of(thread, call, sample), address), address);
		if (!block.tally)
			continue;
		change_heap(thread, sample, *old = block, -1);
		change_filter(address, -1);
		samples |= sample;
	}
	return samples;
}

/* A free in the timing sample is rare, so the peak is marked as the heap rises. */
static void put_block(struct cb_thread *thread, const struct cb_call *call, uintptr_t address,
		      struct cb_block block, unsigned samples)
{
	take_block(thread, call, address, &(struct cb_block){ 0 });
	for (unsigned sample = COUNTED; sample <= TIMING; sample++) {
		struct cb_blocks *table = table_of(thread, call, sample);
		if (!(samples & sample))
			continue;
		if (!cb_blocks_extend(table, &thread->pool, address, block.size)) {
			thread->heap->blocks_lost = true;
			return;
		}
		change_filter(address, 1);
		change_heap(thread, sample,
			    cb_cells_put(cb_blocks_find(table, address), address, block), -1);
		change_heap(thread, sample, block, 1);
	}
	if (samples & TIMING)
		cb_heap_mark_peak(thread);
}

/* Each sample's calls are rounded at random, so that their sum is unbiased. */
static struct cb_tally *count_sample(struct cb_thread *thread, struct cb_call *call)
{
	const struct cb_call *outer = NULL;
	struct cb_tally *tally = (struct cb_tally *)cb_stack_find(thread, call, &outer);
	struct cb_tally *sized = tally && thread->keeps_sizes
					 ? cb_tree_size(&thread->tree, tally, call->size)
					 : NULL;
	uint64_t weight = cb_sample_weight(call->size, period);
	uint64_t calls = (weight + next_random() % (1 << CB_WEIGHT_BITS)) >> CB_WEIGHT_BITS;
	cb_thread_start_change(thread);
	for (struct cb_tally *each = tally; each; each = each == sized ? NULL : sized) {
		CB_ADD_RELAXED(&each->calls, calls);
		CB_ADD_RELAXED(&each->bytes, cb_sample_bytes(call->size, period));
	}
	return sized ? sized : tally;
}

static void free_sampled(struct cb_call *call, uintptr_t address)
{
	struct cb_thread *thread =
		sampling->filter[CB_FILTER_INDEX(address)] ? cb_thread_enter(call) : NULL;
	if (!thread)
		return;
	cb_thread_start_change(thread);
	call->sample.old = take_block(thread, call, address, &call->old);
	cb_thread_leave(thread);
}

CB_APART bool cb_sample_begin(struct cb_call *call, const struct cb_hook *hook)
{
	const struct cb_heap_rule *rule = &hook->rule;
	if (hook->stub_samples && rule->gives)
		cb_local.countdown +=
			1 + cb_argument(call, rule->size) *
				    (rule->count ? cb_argument(call, rule->count) : 1);
	if (!cb_local.random) {
		const uint64_t step = UINT64_C(0xd1342543de82ef95);
		cb_local.random = atomic_fetch_add(&cb_shared->seed, step) + step;
		cb_local.countdown = draw_interval();
	}
	call->hook = hook;
	call->thread = NULL;
	call->sample = (struct cb_sampled_call){ 0 };
	if (!cb_rule_applies(rule, call))
		return false;
	call->operand = cb_rule_operand(rule, call);
	if (rule->frees)
		free_sampled(call, cb_rule_old_block(rule, call));
	if (!rule->gives) {
		if (hook->counted)
			cb_call_count(call);
		return false;
	}
	call->size = cb_rule_size(hook, call);
	call->sample.new = rule->character ? 0 : choose_samples(call->size);
	call->sample.progress = progress();
	return call->sample.new || call->sample.old || rule->character;
}

/* No stub knows if it is beneath another allocator. So the innermost is sampled: if the countdown
 * has moved, this one has called another, which has had its own chance. */
CB_APART void cb_sample_end(struct cb_call *call)
{
	const struct cb_heap_rule *rule = &call->hook->rule;
	uintptr_t address = cb_rule_new_block(rule, call);
	bool is_innermost = call->sample.progress == progress();
	bool restores = !address && call->sample.old && cb_rule_keeps_old_block(rule, call);
	if (rule->character && address && is_innermost)
		call->sample.new = choose_samples(call->size = cb_rule_string_size(rule, address));
	unsigned samples = is_innermost ? call->sample.new : 0;
	struct cb_thread *thread = samples || restores ? cb_thread_enter(call) : NULL;
	if (!thread)
		return;
	struct cb_tally *tally = samples & COUNTED ? count_sample(thread, call) : NULL;
	cb_thread_start_change(thread);
	if (restores && cb_chunk_of(&thread->tree, call->old.tally))
		put_block(thread, call, cb_rule_old_block(rule, call), call->old, call->sample.old);
	else if (address)
		put_block(thread, call, address,
			  (struct cb_block){ tally ? tally->record.reference : ANY_TALLY,
					     call->size },
			  tally ? samples : samples & TIMING);
	cb_thread_leave(thread);
}
