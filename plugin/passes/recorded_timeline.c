#include "passes/recorded_timeline.h"

#define MOST_SAMPLES 128
#define FIRST_INTERVAL 1000000
/* A sample keeps the largest of its tallies; the rest count only in its total. */
#define MOST_SHARES 8192

struct tally_share {
	cb_node node;
	uint32_t tally;
	uint64_t bytes;
};

struct cb_moment_sample {
	struct cb_point point;
	struct tally_share *shares;
	size_t count;
};

bool cb_sampler_is_due(const struct cb_timeline_sampler *sampler, uint64_t time)
{
	size_t count = sampler->samples.count;
	return !count || time >= sampler->samples.items[count - 1].point.time +
					 MAX(sampler->interval, FIRST_INTERVAL);
}

static void thin_samples(struct cb_timeline_sampler *sampler)
{
	struct cb_moment_sample *samples = sampler->samples.items;
	size_t count = sampler->samples.count, kept = 0;
	sampler->interval = 2 * samples[count - 1].point.time / count;
	for (size_t i = 0; i < count; i++) {
		if (i % 2)
			free(samples[i].shares);
		else
			samples[kept++] = samples[i];
	}
	sampler->samples.count = kept;
}

static unsigned bits_of(int64_t bytes)
{
	return bytes ? 64 - (unsigned)__builtin_clzll((uint64_t)bytes) : 0;
}

static struct cb_error *take_largest(struct cb_moment_sample *sample, struct cb_live_bytes bytes)
{
	size_t by_bits[65] = { 0 }, larger = 0;
	for (size_t i = 0; i < bytes.count; i++)
		by_bits[bits_of(bytes.live[i])]++;
	unsigned least = 64;
	for (; least > 1 && larger + by_bits[least] < MOST_SHARES; least--)
		larger += by_bits[least];
	size_t room = MIN(by_bits[least], MOST_SHARES - larger);
	if (!(sample->shares = calloc(larger + room + 1, sizeof(*sample->shares))))
		return &cb_no_memory;
	for (size_t i = 0; i < bytes.count; i++) {
		unsigned bits = bits_of(bytes.live[i]);
		if (bits > least || (bits == least && room && room--))
			sample->shares[sample->count++] =
				(struct tally_share){ bytes.nodes[i], (uint32_t)i,
						      (uint64_t)bytes.live[i] };
	}
	return NULL;
}

struct cb_error *cb_sampler_add(struct cb_timeline_sampler *sampler, struct cb_point point,
				struct cb_live_bytes bytes, bool thin)
{
	if (thin && sampler->samples.count >= MOST_SAMPLES)
		thin_samples(sampler);
	CB_TRY(CB_RESERVE(&sampler->samples, sampler->samples.count + 1));
	struct cb_moment_sample sample = { .point = point }, *first = sampler->samples.items;
	CB_TRY(take_largest(&sample, bytes));
	struct cb_moment_sample *place = first + sampler->samples.count++;
	for (; place > first && place[-1].point.time > point.time; place--)
		place[0] = place[-1];
	/* A process that has ended has no resident memory to ask for. */
	if (!point.resident && place > first)
		sample.point.resident = place[-1].point.resident;
	*place = sample;
	return NULL;
}

void cb_sampler_move(struct cb_timeline_sampler *sampler, const cb_node *nodes)
{
	CB_EACH (sample, &sampler->samples)
		for (size_t i = 0; i < sample->count; i++)
			sample->shares[i].node = nodes[sample->shares[i].tally];
}

struct context {
	cb_node node;
	uint64_t weight; /* its bytes in all samples */
};

struct contexts {
	struct context *items;
	size_t count, capacity;
	cb_node first;
	uint32_t *by_node; /* from `first` on: 1 + the index */
	uint64_t *numbers;
};

static void contexts_deinit(struct contexts *contexts)
{
	free(contexts->items);
	free(contexts->by_node);
	free(contexts->numbers);
}

static int compare_contexts(const void *left, const void *right)
{
	const struct context *a = left, *b = right;
	return a->weight != b->weight ? CB_ORDER(b->weight, a->weight) : CB_ORDER(a->node, b->node);
}

static struct cb_error *choose_contexts(struct contexts *contexts,
					const struct cb_timeline_sampler *sampler)
{
	cb_node first = UINT32_MAX, last = 0;
	CB_EACH (sample, &sampler->samples) {
		for (size_t i = 0; i < sample->count; i++) {
			first = MIN(first, sample->shares[i].node);
			last = MAX(last, sample->shares[i].node);
		}
	}
	contexts->first = first;
	if (!(contexts->by_node = calloc(first <= last ? last - first + 1 : 1, sizeof(uint32_t))))
		return &cb_no_memory;
	CB_EACH (sample, &sampler->samples) {
		for (const struct tally_share *share = sample->shares;
		     share < sample->shares + sample->count; share++) {
			uint32_t *index = &contexts->by_node[share->node - first];
			if (!*index) {
				CB_TRY(CB_PUSH(contexts, (struct context){ .node = share->node }));
				*index = (uint32_t)contexts->count;
			}
			contexts->items[*index - 1].weight += share->bytes;
		}
	}
	CB_SORT(contexts, compare_contexts);
	for (size_t i = 0; i < contexts->count; i++)
		contexts->by_node[contexts->items[i].node - first] =
			i < CB_MAX_SERIES ? (uint32_t)i + 1 : 0;
	contexts->count = MIN(contexts->count, CB_MAX_SERIES);
	return NULL;
}

struct cb_error *cb_sampler_fill(const struct cb_timeline_sampler *sampler, struct cb_heap *heap)
{
	CB_SCOPED(contexts, contexts);
	CB_TRY(choose_contexts(&contexts, sampler));
	size_t points = sampler->samples.count;
	if (!(contexts.numbers = calloc(contexts.count * points + 1, sizeof(uint64_t))))
		return &cb_no_memory;
	for (size_t point = 0; point < points; point++) {
		const struct cb_moment_sample *sample = &sampler->samples.items[point];
		CB_TRY(cb_heap_point(heap, sample->point));
		for (const struct tally_share *share = sample->shares;
		     share < sample->shares + sample->count; share++) {
			uint32_t index = contexts.by_node[share->node - contexts.first];
			if (index)
				contexts.numbers[(index - 1) * points + point] += share->bytes;
		}
	}
	for (size_t i = 0; i < contexts.count; i++)
		CB_TRY(cb_heap_series(heap, contexts.items[i].node, contexts.numbers + i * points));
	return NULL;
}

void cb_sampler_deinit(struct cb_timeline_sampler *sampler)
{
	CB_EACH (sample, &sampler->samples)
		free(sample->shares);
	free(sampler->samples.items);
}
